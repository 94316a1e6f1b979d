import json
import shutil
import threading
from dataclasses import replace
from itertools import count

import pytest
import ray
from fastapi.testclient import TestClient
from PIL import Image
from rays import HEAD, Nodes, isolation, logoseek, when_back

from logoseek import (
    DeviceError,
    Index,
    NewMark,
    PartialHits,
    ShardsAway,
    StoreError,
    UnknownMark,
    UsageError,
    sample,
)
from logoseek.cluster import ShardedIndex, describing
from logoseek.cluster.manifest import shard_of
from logoseek.indexer.picture import Picture
from logoseek.query.presets import resolve, single
from logoseek.query.probe import describe_query
from logoseek.server.app import create_app

PATHS = sample.paths()
QUERIES = PATHS[3::27]
COPIED = QUERIES[0]


def marks():
    """More than a shortlist holds, with copies that tie, and fields that only one shard has."""
    for n, path in enumerate(PATHS):
        meta = {"class": [n % 5 + 1, 42], "owner": f"owner {n % 7}", "filed": f"{1990 + n % 30}-01-01"}
        meta |= {"rare": 1} if n == 5 else {}
        yield NewMark(path, path.stem, meta | {"mixed": 3 if n == 9 else "text"})
    for n in (3, 0, 5, 1, 4, 2):
        yield NewMark(COPIED, f"copy {n}", {"owner": f"owner {n % 2}"})


@pytest.fixture(scope="module")
def nodes():
    with isolation():
        nodes = Nodes()
        try:
            nodes.start("a")
            nodes.start("b")
            yield nodes
        finally:
            ray.shutdown()
            nodes.close()


@pytest.fixture(scope="module")
def one(tmp_path_factory):
    with Index.open(tmp_path_factory.mktemp("one"), create=True, cache=False) as index:
        index.add_many(marks())
        yield index


@pytest.fixture(scope="module")
def sharded(nodes, one, tmp_path_factory):
    """shard-0 is on the node a, and shard-1 on b. Tests leave its marks as they find them."""
    with ShardedIndex.create(tmp_path_factory.mktemp("sharded"), HEAD, shards=2) as index:
        assert not any(added.error for added in index.add_many(marks()))
        yield index


def folder(index, shard):
    [found] = index.path.glob(f"shard-{shard}-*")
    return found


def described(preset="default"):
    return [describe_query(Picture.read(path), resolve(preset)) for path in QUERIES]


def assert_agree(index, one, **options):
    queries = described(options.get("preset", "default"))
    expected = one.search_described(queries, **options)
    for hits, wanted in zip(index.search_described(queries, **options), expected, strict=True):
        assert [(hit.id, hit.meta, hit.verdict) for hit in hits] == [(hit.id, hit.meta, hit.verdict) for hit in wanted]
        assert [hit.score for hit in hits] == pytest.approx([hit.score for hit in wanted], abs=1e-5)
        for hit, other in zip(hits, wanted, strict=True):
            assert (hit.query_box, hit.mark_box, hit.pose) == (other.query_box, other.mark_box, other.pose)
            assert hit.members == pytest.approx(other.members, abs=1e-3)
    return expected


def narrow():
    """Each cut drops most marks, so a shard that cut alone would give other hits."""
    default = resolve("default")
    first, *others = default.stages
    stages = [replace(first, keep=12, floor=0.0), replace(others[-1], keep=6), replace(first, keep=None, floor=0.0)]
    return replace(default, stages=stages, shortlists=[replace(default.shortlists[0], size=20)])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"k": 1},
        {"k": 3},
        {"k": 60},
        {"k": 10**9},
        {"min_score": 0.5},
        {"where": {"class": 2}},
        {"where": {"class": {"not": 2}, "filed": {">=": "2005-01-01"}}},
        {"where": {"rare": 1}},
        {"where": {"Rare": 1}},
        {"where": {"rare": {"not": 1}}},
        {"where": {"mixed": {">": 2}}},
        {"group_by": "owner"},
        {"group_by": "rare"},
        {"group_by": "owner", "k": 3, "where": {"class": 1}},
        {"among": ["copy 1", "nike", "zoom", "apple", "absent", "copy 3"]},
        {"preset": "shape"},
        {"preset": "cyganek"},
        {"preset": narrow(), "k": 4},
        {"preset": single("layout")},
    ],
    ids=lambda options: str({name: getattr(value, "name", value) for name, value in options.items()}),
)
def test_hits_equal_those_of_one_index(sharded, one, options):
    assert any(assert_agree(sharded, one, **options))


def test_a_batch_too_large_to_rank_at_once(sharded):
    queries, options = described(single("layout")) * 120, {"k": 1, "preset": single("layout")}
    found = sharded.search_described(queries, **options)
    assert [hits[0].id for hits in found] == [path.stem for path in QUERIES] * 120


def test_finds_equal_those_of_one_index(sharded, one):
    page = Image.new("RGB", (600, 300), "white")
    for place, path in enumerate(QUERIES[:2]):
        page.paste(Image.fromarray(Picture.read(path).rgb), (40 + 300 * place, 30))
    assert sharded.find(page) == one.find(page) != []
    assert sharded.find_many([page, page], where={"owner": "nobody"}) == [[], []]


def test_a_filter_that_nothing_passes(sharded):
    assert sharded.search(COPIED, where={"owner": "nobody"}) == []
    assert "no mark has the value" in sharded.filter_warnings({"Rare": 5})[0]


@pytest.mark.parametrize("options", [{"where": {"x": 1}}, {"where": {"owner": {">": 1}}}, {"group_by": "x"}, {"k": 0}])
def test_mistakes_get_the_words_of_one_index(sharded, one, options):
    with pytest.raises(UsageError) as expected:
        one.search(COPIED, **options)
    with pytest.raises(UsageError) as raised:
        sharded.iter_search([COPIED], **options)
    assert str(raised.value) == str(expected.value)


def test_refusals(sharded, tmp_path):
    with pytest.raises(UsageError, match="depend on the whole collection"):
        sharded.search(COPIED, preset="neumann")
    with pytest.raises(StoreError, match="is a sharded index"):
        Index.open(sharded.path, create=True)
    with pytest.raises(StoreError, match="not an empty folder"):
        ShardedIndex.create(sharded.path, shards=2)
    with pytest.raises(UsageError, match="the names are a, b"):
        ShardedIndex.create(tmp_path, shards=2, on=["c"])
    with pytest.raises(DeviceError, match="reserve no GPU"):
        ShardedIndex.open(sharded.path, device="cuda")
    with pytest.raises(DeviceError, match="would reserve 64 GPUs"):
        ShardedIndex.create(tmp_path, shards=128, gpus=1)
    with ShardedIndex.open(sharded.path, readonly=True) as index, pytest.raises(StoreError, match="read-only"):
        index.remove("nike")


def test_words_and_figures_give_the_same_hits_as_on_one_index(nodes, tmp_path):
    named = [NewMark(path, path.stem, {"name": f"{path.stem} {n % 3}", "odd": n % 2}) for n, path in enumerate(PATHS)]
    with Index.open(tmp_path / "one", create=True, cache=False) as one:
        one.add_many(named[:8])
        one.prepare("clearance")
        with ShardedIndex.create(tmp_path / "sharded", HEAD, shards=2, source=one) as index:
            for each in (one, index):
                each.add(PATHS[8], "later")
                assert each.is_prepared("clearance")
            for options in (
                {"name": "air kanada"},
                {"name": "airbnb", "where": {"odd": 1}},
                {"describe": "a leaf", "k": 3},
                {"id": "aircanada", "preset": "clearance"},
                {"picture": PATHS[2], "preset": "clearance", "group_by": "odd"},
                {"where": {"odd": 0}, "k": 2},
            ):
                assert index.search(**options) == one.search(**options) != []
            index.stop()


def test_it_offers_every_call_of_index(sharded, one):
    assert {name for name in dir(Index) if name[0] != "_"} <= set(dir(ShardedIndex))
    assert list(sharded.marks()) == list(one.marks())
    assert list(sharded.marks(pictures=False, after="nike")) == list(one.marks(pictures=False, after="nike"))
    assert [record.id for record in sharded.records()] == [record.id for record in one.records()]
    assert (len(sharded), sharded.fields(), sharded.get("nike")) == (len(one), one.fields(), one.get("nike"))
    assert sharded.browse(after="nike", limit=5) == one.browse(after="nike", limit=5)
    assert all(sharded.facet(field, limit=1000) == one.facet(field, limit=1000) for field in one.fields())
    assert "nike" in sharded and "absent" not in sharded and 7 not in sharded
    assert sharded.check() == []
    shards = sharded.info()["shards"]
    assert [shard["node"] for shard in shards.values()] == ["a", "b"]
    assert shards["shard-1"]["marks"] == sum(shard_of(id, 2) for id in one)
    found, failed = sharded.search_many([COPIED, b"not a picture"], 2)
    assert [hit.id for hit in found] == [COPIED.stem, "copy 3"] and isinstance(failed, ValueError)


def test_changes_show_past_the_cache(sharded, one):
    ids = [next(f"new {n}" for n in count() if shard_of(f"new {n}", 2) == shard) for shard in (0, 1)]
    query = QUERIES[1]
    before = sharded.search(query, 3)
    assert sharded.search(query, 3) == before
    for id in ids:
        sharded.add(query, id)
    assert [hit.id for hit in sharded.search(query, 3)] == [query.stem, *ids]
    with pytest.raises(UnknownMark):
        sharded.update_many([(id, {"meta": {"x": 1}}) for id in [*ids, "absent"]])
    assert "x" not in sharded.fields()
    sharded.update_many([(id, {"meta": {"x": 1}}) for id in ids])
    assert [hit.id for hit in sharded.search(query, where={"x": 1})] == ids
    assert sharded.remove_many([*ids, "absent"]) == ids
    assert sharded.search(query, 3) == before


def test_bad_files_fail_alone_in_the_words_of_one_index(sharded, one, tmp_path):
    (tmp_path / "bad.png").write_text("not a picture")
    items = [tmp_path / "bad.png", tmp_path / "absent.png", tmp_path, b"no id"]
    causes = [str(added.error) for added in sharded.add_many(items)]
    assert causes == [str(added.error) for added in one.add_many(items)] and "None" not in causes


def test_adding_reads_only_a_bounded_way_ahead(sharded):
    drawn = count()
    results = sharded.iter_add(NewMark(b"broken", f"{next(drawn)}") for _ in range(10**6))
    assert next(results).error
    results.close()
    assert next(drawn) < 2000


def test_splitting_and_changing_the_number_of_shards(sharded, one, tmp_path):
    def interrupt(task, done, total):
        if task == "Copying":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ShardedIndex.create(tmp_path / "split", shards=1, source=one, progress=interrupt)
    with pytest.raises(StoreError, match="interrupted"):
        ShardedIndex.open(tmp_path / "split")
    with ShardedIndex.create(tmp_path / "split", shards=1, source=one) as split:
        assert list(split.records()) == list(one.records())
        split.stop()
    with ShardedIndex.create(tmp_path / "three", shards=3, source=sharded, data=tmp_path / "data") as three:
        assert len(list((tmp_path / "data").iterdir())) == 3
        assert_agree(three, one, k=3)
        three.backup(tmp_path / "backup")
        three.stop()
    with Index.open(next((tmp_path / "backup").glob("shard-2-*"))) as ordinary:
        assert list(ordinary) == [id for id in one if shard_of(id, 3) == 2]


def test_a_shard_without_its_folder_is_away_and_not_empty(sharded, one):
    gone = folder(sharded, 1)
    moved = gone.rename(gone.with_name("elsewhere"))
    with pytest.raises(ShardsAway, match="shard-1 is away: it cannot see its folder"):
        sharded.search(COPIED)
    assert not gone.exists()
    shutil.copytree(folder(sharded, 0), gone)
    with pytest.raises(ShardsAway, match="shard-1"):
        len(sharded)
    shutil.rmtree(gone)
    moved.rename(gone)
    assert_agree(sharded, one)


@pytest.mark.parametrize("victim", ["actor", "node"])
def test_a_kill_during_ingest_loses_nothing(nodes, sharded, one, victim, monkeypatch):
    monkeypatch.setattr(describing, "CHUNK_ITEMS", 4)
    monkeypatch.setattr("logoseek.indexer.adding.COMMIT_MARKS", 8)
    ids, acknowledged = [f"late {n}" for n in range(64)], []
    restart = threading.Thread(target=nodes.start, args=["b"])
    for added in sharded.iter_add(NewMark(path, id) for path, id in zip(PATHS, ids, strict=False)):
        assert added.error is None
        acknowledged.append(added.id)
        if len(acknowledged) == 16 and victim == "actor":
            nodes.holder("b", folder(sharded, 1)).kill()
        elif len(acknowledged) == 16:
            nodes.kill("b")
            restart.start()
    if victim == "node":
        restart.join()
    assert nodes.holder("b", folder(sharded, 1))
    assert sharded.check() == []
    assert sharded.remove_many(ids) == acknowledged == ids
    assert list(sharded) == list(one)


def test_an_actor_killed_during_searches_gives_whole_answers_or_its_name(nodes, sharded, one):
    queries = described()
    expected = [[hit.id for hit in hits] for hits in one.search_described(queries)]
    threading.Timer(0.2, nodes.holder("b", folder(sharded, 1)).kill).start()
    with pytest.raises(ShardsAway, match="shard-1") as away:
        for _ in range(10_000):
            assert [[hit.id for hit in hits] for hits in sharded.search_described(queries)] == expected
    assert list(away.value.causes) == ["shard-1"]
    when_back(lambda: assert_agree(sharded, one))
    assert nodes.holder("b", folder(sharded, 1))


def test_a_node_killed_during_searches(nodes, sharded, capsys):
    image = {"image": QUERIES[2].read_bytes()}
    with TestClient(create_app(sharded), base_url="http://127.0.0.1") as client:
        whole = client.post("/v1/search", files=image, data={"partial": "true"}).json()
        assert whole["hits"][0]["id"] == QUERIES[2].stem and "missing_shards" not in whole

        queries, killing = described(), threading.Timer(0.2, nodes.kill, ["b"])
        killing.start()
        with pytest.raises(ShardsAway, match="shard-1"):
            for _ in range(10_000):
                sharded.search_described(queries)
        killing.join()

        refused = client.post("/v1/search", files=image)
        assert refused.status_code == 503 and "shard-1" in refused.json()["error"]
        assert client.post("/v1/search", files=image, data={"partial": "true"}).json()["missing_shards"] == ["shard-1"]

    hits = sharded.search(QUERIES[2], partial=True)
    assert isinstance(hits, PartialHits) and hits.missing == ("shard-1",)
    assert len(hits) == 10 and {shard_of(hit.id, 2) for hit in hits} == {0}
    run = logoseek("search", sharded.path, QUERIES[2], "--ray", HEAD, "--partial", "--format", "jsonl")
    assert run.returncode == 1 and json.loads(run.stdout)["missing_shards"] == ["shard-1"], run.stderr
    assert capsys.readouterr().out == ""

    nodes.start("b")
    hits = when_back(lambda: sharded.search(QUERIES[2]))
    assert type(hits) is list and [hit.id for hit in hits] == [hit["id"] for hit in whole["hits"]]


def test_the_command_resumes_an_add(sharded, tmp_path):
    (tmp_path / "first.svg").write_bytes(PATHS[0].read_bytes())
    assert "1 added" in logoseek("add", sharded.path, tmp_path, "--ray", HEAD).stdout
    (tmp_path / "second.svg").write_bytes(PATHS[1].read_bytes())
    assert "1 added, 1 unchanged" in logoseek("add", sharded.path, tmp_path, "--ray", HEAD).stdout
    assert len(sharded.remove_many([mark.id for mark in sharded.marks(pictures=False) if mark.origin])) == 2


def test_the_cluster_wants_its_token(sharded):
    run = logoseek("info", sharded.path, "--ray", HEAD, RAY_AUTH_TOKEN="not the token of this cluster")
    assert run.returncode == 2 and "RAY_AUTH_TOKEN" in run.stderr.splitlines()[-1]
    run = logoseek("node", "--port", 0, RAY_AUTH_TOKEN="")
    assert run.returncode == 2 and "needs a token" in run.stderr
