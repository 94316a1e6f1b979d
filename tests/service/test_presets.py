"""Who may start computing a preset's features."""

import dataclasses

import pytest
from serving import drawn, saved
from starlette.testclient import TestClient
from typer.testing import CliRunner

from logoseek import Index, NewMark
from logoseek.cli import app
from logoseek.report.images import data_uri
from logoseek.server import Settings, create_app, engine

ACER = {"image": data_uri(saved(drawn("acer")))}
ROUTES = {"search": ACER, "report": ACER, "rerank": {"query": "id:acer", "documents": ["acer"]}}


@pytest.fixture
def index(small_paths, tmp_path):
    with Index.open(tmp_path / "index", create=True) as index:
        index.add_many([NewMark(path, path.stem) for path in small_paths[:3]], jobs=0)
        yield index


def serving(index, **settings):
    return TestClient(create_app(index, Settings(**settings)), base_url="http://localhost")


def ask(client, preset, route="search"):
    return client.post(f"/v1/{route}", json=ROUTES[route] | {"preset": preset})


@pytest.mark.parametrize(("readonly", "few"), [(True, 1000), (False, 2)], ids=["read-only", "large"])
def test_only_the_operator_can_have_every_record_rewritten(index, monkeypatch, readonly, few):
    monkeypatch.setattr(engine, "FEW_MARKS", few)
    before = [record.features for record in index.records()]
    with serving(index, readonly=readonly) as client:
        for route in ROUTES:
            reply = ask(client, "neumann", route)
            assert reply.status_code == 422
            assert "logoseek prepare INDEX --preset neumann" in reply.json()["error"]
        assert client.get("/v1/info").json()["presets"] == ["default", "shape", "colour"]
        assert ask(client, "shape").is_success
        assert client.post("/v1/compare", json={"a_id": "acer", "b_id": "acer", "preset": "neumann"}).is_success
        assert [record.features for record in index.records()] == before

        done = CliRunner().invoke(app, ["prepare", str(index.path), "--preset", "neumann"])
        assert done.stdout == "3 marks prepared for neumann.\n"
        assert ask(client, "neumann").json()["hits"][0]["id"] == "acer"

        index.add(drawn("bmw"), "bmw")
        assert ask(client, "neumann").status_code == 422


def test_a_small_writable_index_is_prepared_on_request(index):
    with serving(index) as client:
        assert ask(client, "neumann").json()["hits"][0]["id"] == "acer"


@pytest.mark.parametrize("preset", ["default", "neumann"])
def test_the_services_own_preset_is_prepared_at_the_start_and_kept_up(index, preset):
    index.add_records([dataclasses.replace(record, features={}) for record in index.records()])
    assert not index.is_prepared(preset)
    with Index.open(index.path, readonly=True) as reader, serving(reader, readonly=True, preset=preset) as client:
        assert index.is_prepared(preset)
        index.add(drawn("bmw"), "bmw")
        assert client.post("/v1/search", content=saved(drawn("bmw"))).json()["hits"][0]["id"] == "bmw"
