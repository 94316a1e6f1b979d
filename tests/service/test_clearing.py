"""Searches by words and figures, through the service and on its page."""

import json

import pytest
from PIL import Image, ImageDraw
from selenium.webdriver import Keys
from serving import drawn, running, saved
from starlette.testclient import TestClient
from typer.testing import CliRunner

from logoseek import Index, NewMark, sample
from logoseek.cli import app
from logoseek.server import create_app, engine, schemas

NAMES = {"nike": "WIZZO", "puma": "Suave", "peugeot": "Northern Bank", "lufthansa": "Orchid", "audi": "Ringo"}
PREPARE = "logoseek prepare INDEX --preset clearance"


def register(folder, named=True):
    index = Index.open(folder / "index", create=True)
    marks = [NewMark(sample.FOLDER / f"{id}.svg", id, {"name": name} if named else {}) for id, name in NAMES.items()]
    index.add_many(marks, jobs=0)
    return index


def lettered(text):
    picture = Image.new("RGB", (480, 160), "white")
    ImageDraw.Draw(picture).text((240, 80), text, "black", anchor="mm", font_size=90)
    return saved(picture)


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    with register(tmp_path_factory.mktemp("plain")) as index:
        yield index


@pytest.fixture(scope="module")
def url(plain):
    with running(plain) as url:
        yield url


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    with register(tmp_path_factory.mktemp("prepared")) as index:
        index.prepare("clearance")
        with running(index) as url:
            yield index, url


def client_of(index):
    return TestClient(create_app(index), base_url="http://localhost")


def test_a_name_or_a_filter_is_enough(plain):
    client = client_of(plain)
    reply = client.post("/v1/search", data={"name": "Kwizzo", "k": 2}).json()
    assert reply["hits"] == [hit.to_json() for hit in plain.search(name="Kwizzo", k=2)]
    assert schemas.Hits.model_validate(reply).hits[0].grounds.mark_words == "WIZZO"
    assert [hit["id"] for hit in client.post("/v1/search?where=name=Suave").json()["hits"]] == ["puma"]
    both = client.post("/v1/search?name=suavs&k=2", content=saved(drawn("audi"))).json()["hits"]
    assert [hit["id"] for hit in both] == ["audi", "puma"]
    for fields, cause in (({}, "a search needs"), ({"name": "a", "crop": "0,0,5,5"}, "needs an image")):
        assert cause in client.post("/v1/search", json=fields).json()["error"]


def test_reports_of_searches_with_no_picture_say_what_was_compared(plain):
    def reports(fields, *options):
        command = ["search", str(plain.path), *options, "--format"]
        line = CliRunner().invoke(app, [*command, "jsonl"]).stdout
        return (
            client_of(plain).post("/v1/report", data=fields).text,
            CliRunner().invoke(app, [*command, "html"]).stdout,
            CliRunner().invoke(app, ["report", str(plain.path), "-"], input=line).stdout,
        )

    for html in reports({"words": "Kwizzo"}, "--name", "Kwizzo"):
        assert "“WIZZO” reads or sounds like “Kwizzo”" in html and "Shape" not in html and "Overlay" not in html
    for html in reports({"where": "name=Suave"}, "--where", "name=Suave"):
        assert "This is a list of 1 mark. Nothing was compared." in html and "0.000" not in html
    for html in reports({"id": "audi"}, "--id", "audi"):
        assert html.count("<article>") == 4 and html.index("Ringo") < html.index("Scope") and "Overlay" in html


@pytest.mark.parametrize("has_extra", [True, False])
def test_no_request_loads_a_model_until_the_operator_has_prepared(tmp_path, monkeypatch, has_extra):
    monkeypatch.setattr(engine, "has_learned_extra", lambda: has_extra)
    with register(tmp_path, named=False) as index:
        client, before = client_of(index), index.info()["features"]
        info = schemas.Info.model_validate(client.get("/v1/info").json())
        assert (info.clearance.ready, info.clearance.names, "clearance" in info.presets) == (False, False, False)
        assert info.clearance.commands == ['pip install ".[learned]"'] * (not has_extra) + [PREPARE]
        for route, fields in [
            *(("search", fields) for fields in ({"describe": "a lion"}, {"name": "Acme"})),
            *((route, {"id": "audi", "preset": "clearance"}) for route in ("search", "report")),
            ("compare", {"a_id": "audi", "b_id": "nike", "preset": "clearance"}),
            ("read", {"id": "audi"}),
        ]:
            reply = client.post(f"/v1/{route}", json=fields)
            assert reply.status_code == 422 and all(each in reply.json()["error"] for each in info.clearance.commands)
        assert index.info()["features"] == before


@pytest.mark.system
def test_a_prepared_index_is_cleared_against_as_the_library_does(prepared):
    index, picture = prepared[0], lettered("KWIZZO")
    client = client_of(index)
    assert client.get("/v1/info").json()["clearance"] == {"ready": True, "commands": [], "names": True}
    reading = schemas.Reading.model_validate(client.post("/v1/read", content=picture).json())
    assert reading.lettering == "KWIZZO"
    hits = client.post("/v1/search?preset=clearance", content=picture).json()["hits"]
    assert hits == [hit.to_json() for hit in index.search(picture, preset="clearance")] and hits[0]["id"] == "nike"
    assert client.post("/v1/search", json={"describe": "a lion"}).json()["hits"][0]["id"] == "peugeot"
    plates = client.post("/v1/evidence", files={"image": picture}, data={"hit": json.dumps(hits[0])}).json()
    assert plates["query"] and plates["overlay"] is None


@pytest.mark.system
def test_the_page_says_how_to_set_clearing_up_and_searches_by_name_meanwhile(page):
    page.click("#tasks a", "Clear a new mark")
    page.one("#notice pre", PREPARE)
    page.one("#name").send_keys("Kwizzo")
    page.expect_first("WIZZO")
    assert "Wording: WIZZO / Kwizzo" in page.text(".hit")
    page.pick(lettered("KWIZZO"))
    page.one("#notice", "Clearing is not set up yet")
    assert page.titles() == []


@pytest.mark.system
def test_the_page_shows_what_was_read_and_takes_corrections(page, prepared):
    page.open(f"{prepared[1]}/#clear")
    page.pick(lettered("KWIZZO"))
    page.expect_first("WIZZO")
    assert page.one("#name").get_property("value") == "KWIZZO"

    page.one("#name").send_keys(Keys.BACKSPACE * 6)
    page.one("#lettering", "what was read is used")
    page.one("#name").send_keys("Suavs")
    page.expect_first("Suave")
    page.one("#describe").send_keys(Keys.CONTROL, "a")
    page.one("#describe").send_keys("a lion")
    page.one(".reason", "Figure: lion")
    page.reload()
    page.click(".hit", "Suave")
    page.one("#grounds .counts", "Suave / Suavs")
    page.press(Keys.ESCAPE)
    page.click("#report")
    html = page.download("#save")
    assert all(text in html for text in ("<bdi>Suavs</bdi>", "<bdi>a lion</bdi>", "reads or sounds like", "grounds"))

    page.click("#lettering button", "Use that")
    page.one(".reason", "Wording: WIZZO / KWIZZO")
    page.click("#remove")
    page.expect_first("Northern Bank")
