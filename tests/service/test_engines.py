"""Search engines. The system tests start the OpenSearch in the conda prefix that LOGOSEEK_OPENSEARCH names."""

import dataclasses
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pytest
from opensearchpy import OpenSearch
from serving import HOSTILE, drawn, missing, running
from typer.testing import CliRunner

from logoseek import Index, UsageError, signatures
from logoseek.cli import app
from logoseek.ingest import bulk
from logoseek.opensearch import Bridge, picture_query

ROOT = Path(__file__).parents[2]
START_SECONDS = 300
NOBODY = 65534
JAVA_OPTIONS = ["-Xms256m", "-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
JAVA_OPTIONS += ["-Djava.io.tmpdir=${OPENSEARCH_TMPDIR}", "-javaagent:agent/opensearch-agent.jar"]
AWKWARD = {
    "spotify": {"name": 7, "filed": "2001-02-03", "fee": 1, "reg.no": "1", "reg": 1, "": 1, "mixed": {"a": 1}},
    HOSTILE: {"filed": "2011-02-03T04:05:06", "fee": 1.5, "mixed": "text", "live": True, "none": None},
    "long" * 200: {"class": [], "mixed": [1, {"a": "b"}]},
}
QUERY = drawn("aircanada")


@pytest.fixture(scope="module")
def marks(served):
    for (id, meta), name in zip(AWKWARD.items(), ("spotify", "puma", "bmw"), strict=True):
        served.add(drawn(name), id, meta)
    return served


@pytest.fixture(scope="module")
def exported(marks, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bulk")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(bulk, "FILE_BYTES", 50_000)
        assert CliRunner().invoke(app, ["export", str(marks.path), str(folder), "--ndjson"]).exit_code == 0
    return folder


def test_exported_vectors_find_the_mark(exported, marks):
    files = sorted(exported.glob("bulk-*.ndjson"))
    documents = [json.loads(line) for file in files for line in file.read_text().splitlines()[1::2]]
    assert len(files) > 1
    assert sorted(document["id"] for document in documents) == sorted(marks)
    probe = signatures.probes(QUERY)[0]
    nearest = min(documents, key=lambda found: min(np.linalg.norm(probe - part["vector"]) for part in found["parts"]))
    assert nearest["id"] == "aircanada"
    for engine, size in (("opensearch", "dimension"), ("elasticsearch", "dims")):
        properties = json.loads((exported / f"{engine}.json").read_text())["mappings"]["properties"]
        assert properties["parts"]["properties"]["vector"][size] == len(probe)
    types = {field: mapped["type"] for field, mapped in properties["meta"]["properties"].items()}
    assert (
        types.items() >= {"name": "text", "class": "long", "fee": "double", "filed": "date", "reg_no": "text"}.items()
    )
    with pytest.raises(UsageError, match="not an empty folder"):
        bulk.export_ndjson(marks, exported)


def test_vectors_are_computed_where_the_stored_features_are_outdated(marks, tmp_path):
    record = next(marks.records())
    with Index.open(tmp_path / "index", create=True) as old:
        old.add_records([dataclasses.replace(record, features={})])
        assert np.allclose(next(signatures.stored(old)).vectors, next(signatures.stored(marks)).vectors, atol=1e-5)


@pytest.fixture(scope="module")
def address():
    prefix = Path(os.environ.get("LOGOSEEK_OPENSEARCH") or missing("LOGOSEEK_OPENSEARCH is not set"))
    home = prefix / "libexec/opensearch"
    if not home.is_dir():
        missing(f"there is no OpenSearch in {prefix}")
    (home / "plugins").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shutil.copytree(home / "config", folder / "config")
        (folder / "config/jvm.options").write_text("\n".join(JAVA_OPTIONS))
        user = {"user": NOBODY, "group": NOBODY} if os.geteuid() == 0 else {}  # OpenSearch refuses to run as root.
        for path in (folder, *folder.rglob("*")) if user else ():
            os.chown(path, NOBODY, NOBODY)
        settings = ["discovery.type=single-node", "network.host=127.0.0.1", "http.port=0", "transport.port=0"]
        settings += [f"path.data={folder}/data", f"path.logs={folder}/logs", "node.portsfile=true"]
        settings += ["cluster.routing.allocation.disk.threshold_enabled=false"]
        environment = {"PATH": os.environ["PATH"], "JAVA_HOME": str(prefix / "lib/jvm")}
        environment |= {"OPENSEARCH_PATH_CONF": str(folder / "config"), "OPENSEARCH_TMPDIR": name}
        command = [home / "bin/opensearch", *(f"-E{setting}" for setting in settings)]
        with subprocess.Popen(command, env=environment, cwd=folder, **user) as process:
            try:
                ports, deadline = folder / "logs/http.ports", time.monotonic() + START_SECONDS
                while not ports.exists():
                    assert process.poll() is None and time.monotonic() < deadline, "OpenSearch did not start"
                    time.sleep(0.2)
                address = f"http://{ports.read_text().split()[0]}"
                OpenSearch(address, timeout=60).cluster.health(wait_for_status="yellow")
                yield address
            finally:
                process.kill()


@pytest.fixture(scope="module")
def bridge(marks, address):
    bridge = Bridge(marks, OpenSearch(address, timeout=60), "marks")
    assert bridge.copy_marks() == len(marks)
    return bridge


def ids(response):
    return [hit["_source"]["id"] for hit in response["hits"]["hits"]]


@pytest.mark.system
def test_the_engines_hits_are_reranked_by_picture(bridge, marks):
    body = {"query": {"range": {"meta.class": {"lte": 3}}}, "size": 5}
    expected = [hit.id for hit in marks.search(QUERY, 100, where={"class": {"<=": 3}})]
    assert expected[0] == "aircanada"
    assert ids(bridge.rerank(QUERY, body)) == expected[:5]
    assert ids(bridge.rerank(QUERY, body | {"from": 5})) == expected[5:10]
    assert ids(bridge.rerank(QUERY, {"query": {"match": {"meta.name": "acer"}}})) == ["acer"]
    assert ids(bridge.rerank(QUERY, {"query": {"match_none": {}}})) == []
    assert ids(dataclasses.replace(bridge, id_field="_id").rerank(QUERY, body)) == expected[:5]
    with pytest.raises(UsageError, match="set id_field"):
        dataclasses.replace(bridge, id_field="serial").rerank(QUERY, body)
    with pytest.raises(UsageError, match="past the window"):
        bridge.rerank(QUERY, {"from": 195})


@pytest.mark.system
def test_a_document_with_no_mark_comes_last(bridge):
    bridge.client.index(index="marks", id="stray", body={"id": "stray"}, refresh=True)
    last = bridge.rerank(QUERY, {"query": {"ids": {"values": ["stray", "aircanada"]}}})["hits"]["hits"][-1]
    assert (last["_id"], last["_score"], last["logoseek"]) == ("stray", 0, None)


@pytest.mark.system
def test_picture_hits_take_the_engines_filters_facets_and_paging(bridge, marks):
    hits = [hit for hit in marks.search(QUERY, 20) if set(hit.meta.get("class", ())) & {1, 2, 3}]
    body = {"query": {"terms": {"meta.class": [1, 2, 3]}}, "aggs": {"classes": {"terms": {"field": "meta.class"}}}}
    response = bridge.search(QUERY, body | {"from": 1, "size": 3}, k=20)
    found = response["hits"]["hits"]
    assert [hit["_score"] for hit in found] == pytest.approx([hit.score for hit in hits[1:4]])
    assert [hit["logoseek"]["id"] for hit in found] == ids(response)
    assert response["aggregations"]["classes"]["buckets"][0] == {"key": 42, "doc_count": len(hits)}
    assert ids(bridge.search(QUERY, where={"name": "Nobody"})) == []


@pytest.mark.system
def test_awkward_ids_and_long_hit_lists_work_in_a_query(bridge, marks):
    assert [ids(bridge.search(drawn(name), k=1)) for name in ("puma", "bmw")] == [[HOSTILE], ["long" * 200]]
    [hit] = marks.search(QUERY, 1)
    many = [hit, *(dataclasses.replace(hit, id=f"absent {n}") for n in range(3000))]
    assert ids(bridge.client.search(index="marks", body={"query": picture_query(many)})) == ["aircanada"]


@pytest.mark.system
def test_the_bulk_files_load(bridge, exported, marks):
    """This build has no k-NN plugin, so the vectors go in as plain numbers."""
    mappings = json.loads((exported / "opensearch.json").read_text())["mappings"]
    mappings["properties"]["parts"]["properties"]["vector"] = {"type": "float"}
    bridge.client.indices.create(index="loaded", body={"mappings": mappings})
    for file in exported.glob("bulk-*.ndjson"):
        assert not bridge.client.bulk(index="loaded", body=file.read_text(), refresh=True)["errors"]
    assert bridge.client.count(index="loaded")["count"] == len(marks)


@pytest.mark.system
def test_two_calls_rerank_with_no_plugin(bridge, marks, address):
    with running(marks) as service:
        arguments = [f"{address}/marks", service, "id:aircanada", json.dumps({"range": {"meta.class": {"lte": 3}}})]
        output = subprocess.check_output([sys.executable, ROOT / "examples/rerank_hits.py", *arguments], text=True)
    expected = marks.search(marks.get("aircanada").picture, 100, where={"class": {"<=": 3}})[:10]
    assert [json.loads(line)["id"] for line in output.splitlines()] == [hit.id for hit in expected]


@pytest.mark.system
def test_the_example_runs(address):
    output = subprocess.check_output([sys.executable, ROOT / "examples/opensearch_marks.py", address], text=True)
    assert output.count("match   Toyota") == 2
    assert "cars: " in output
