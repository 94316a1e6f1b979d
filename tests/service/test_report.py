import dataclasses
import io
import json
import re
from html.parser import HTMLParser

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps
from serving import HOSTILE, beside, drawn, saved
from typer.testing import CliRunner

import logoseek
from logoseek.cli import app
from logoseek.indexer.picture import Picture
from logoseek.report import Cover, Finding, search_report, watch_report
from logoseek.report.labels import title_of
from logoseek.report.overlay import MARK_ONLY, QUERY_ONLY, SHARED, draw
from logoseek.results import Grounds


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def count(self, name):
        return sum(tag == name for tag, _ in self.tags)


def line_shares(query, mark):
    """The shares of the overlay's outlines that are in both, only in the query and only in the mark."""
    a, b = Picture.read(query), Picture.read(mark)
    pixels = draw(a, b, logoseek.compare(a, b)).astype(int)
    counts = np.array([(abs(pixels - colour).max(2) < 30).sum() for colour in (SHARED, QUERY_ONLY, MARK_ONLY)])
    return counts / counts.sum()


@pytest.mark.parametrize(
    "change",
    [
        lambda image: image.resize((700, 640)),
        lambda image: ImageOps.expand(image, (300, 40, 10, 90), "white"),
        lambda image: ImageOps.mirror(image).rotate(60, Image.Resampling.BICUBIC, True, fillcolor="white"),
        ImageOps.invert,
    ],
    ids=["scaled", "moved", "mirrored and turned", "inverted"],
)
def test_a_copy_lies_on_its_mark(change):
    assert line_shares(change(drawn("puma")), drawn("puma"))[0] > 0.9


def test_a_difference_takes_the_colour_of_its_side():
    plain, holed = drawn("apple"), drawn("apple")
    ImageDraw.Draw(holed).ellipse((80, 110, 130, 160), "white")
    shared, query_only, mark_only = line_shares(holed, plain)
    assert shared > 0.6 and query_only > 0.1 and mark_only < 0.02
    shared, query_only, mark_only = line_shares(plain, holed)
    assert shared > 0.6 and query_only < 0.02 and mark_only > 0.1


def test_the_three_kinds_of_line_differ_in_grey():
    holed = drawn("apple")
    ImageDraw.Draw(holed).ellipse((80, 110, 130, 160), "white")
    a, b = Picture.read(holed), Picture.read(drawn("apple"))

    def pieces(query, mark, colour):
        pixels = draw(query, mark, logoseek.compare(query, mark)).astype(int)
        return cv2.connectedComponents((abs(pixels - colour).max(2) < 30).view(np.uint8))[0] - 1

    assert pieces(a, b, QUERY_ONLY) > 20 and pieces(b, a, MARK_ONLY) < 5
    black, pale = (Image.new("RGB", (1, 1), colour).convert("L").getpixel((0, 0)) for colour in (SHARED, MARK_ONLY))
    assert black < 40 and 130 < pale < 180


def test_a_report_is_self_contained_and_keeps_text_as_text(served):
    served.add(drawn("spotify"), HOSTILE, {HOSTILE: HOSTILE, "name": "caf\udce9\u202e"})
    query = Picture.read(drawn("spotify"))
    hits = served.search(query, 3)
    findings = [Finding(HOSTILE, query, hits, notes={0: HOSTILE}), Finding("broken.png", None, error=HOSTILE)]
    cover = Cover(HOSTILE, HOSTILE, HOSTILE)
    page = Page("".join(search_report(served, findings, {"Filter": HOSTILE}, cover)).encode().decode())
    assert page.text.count(HOSTILE) == 12
    assert "caf\\xe9\\u202e" in page.text
    assert (page.count("article"), page.count("img"), page.count("script"), page.count("link")) == (3, 3, 0, 0)
    links = [value for _, attributes in page.tags for name, value in attributes.items() if name in ("src", "href")]
    assert sorted(link[:11] for link in links) == ["#query-1"] * 3 + ["data:image/"] * 7

    served.remove(HOSTILE)
    assert "no longer available" in "".join(search_report(served, findings))


def test_it_opens_with_query_scope_and_summary_and_hides_paths_and_members_unless_asked(served):
    meta = {"scan": "C:\\Users\\private\\a.tif", "folder": "/srv/private/2027", "no": "2027/114"}
    served.add(drawn("spotify"), "/srv/private/waves.png", meta)
    query = Picture.read(drawn("spotify"))
    finding = Finding("../private/scan.jpg", query, served.search(query, 2))
    client, technical = (
        Page("".join(search_report(served, [finding], None, Cover(technical=asked)))).text for asked in (False, True)
    )
    served.remove("/srv/private/waves.png")
    order = ["The query", "scan.jpg", "Scope of the search", "Summary", "1 match", "waves", "2027/114", "How to read"]
    assert sorted(order, key=client.index) == order
    assert "the same artwork as the query" in client and "The same artwork throughout" in client
    assert not any(word in client for word in ("private", "hausdorff", "keypoints", "default"))
    assert technical.count("private") == 4 and all(member in technical for member in finding.hits[0].members)


@pytest.mark.parametrize(
    ("id", "meta", "title"),
    [
        ("a/b/c.svg", {"brand": "Acme"}, "Acme"),
        ("a/b/acme.v2.SVG", {}, "acme.v2"),
        ("book.pdf#page=3", {}, "book, page 3"),
        ("2027/114", {}, "2027/114"),
    ],
)
def test_a_marks_title(id, meta, title):
    assert title_of(id, meta) == title


def with_grounds(hit, **grounds):
    return dataclasses.replace(hit, score=0.74, verdict="similar", relation=None, grounds=Grounds(**grounds))


def test_grounds_are_explained_and_only_the_look_has_an_overlay(served):
    query = Picture.read(drawn("aircanada"))
    first, second = served.search(query, 2)
    hits = [
        with_grounds(first, look=0.7),
        with_grounds(second, words=0.74, figure=0.6, query_words="KWIZZO", mark_words="WIZZO", figures=("lion", "sun")),
    ]
    page = Page("".join(search_report(served, [Finding("query", query, hits)])))
    assert "“WIZZO” reads or sounds like “KWIZZO”. The figure is alike: lion and sun." in page.text
    assert "compared on three grounds" in page.text and page.count("img") == 1


def test_a_watch_report_opens_with_totals_and_groups_its_alerts(served):
    picture = Picture.read(drawn("aircanada"))
    [hit] = served.search(picture, 1)
    worded = with_grounds(hit, words=0.74, query_words="AIR KANADA", mark_words="Aircanada")
    alerts = [
        Finding("/filings/new.png", picture, [hit], meta={"applicant": HOSTILE}),
        Finding("018", None, [worded], meta={"name": "AIR KANADA"}),
    ]
    html = "".join(watch_report(served, [(hit.id, alerts), ("acer", [])], {"Filings checked": 300}))
    page = Page(html)
    assert page.text.index("Alerts2") < page.text.index("Filings checked300") < page.text.index("Watched mark 1")
    assert (page.count("section"), page.count("article"), page.text.count(HOSTILE)) == (1, 2, 1)
    assert "1 match and 1 similar mark" in page.text and "/filings" not in page.text and len(html) < 50_000
    assert "No filing raised an alert" in "".join(watch_report(served, []))


def headings(html):
    return re.findall(r'<span class="rank">\d+</span><bdi>(.*?)</bdi>', html)


def test_the_service_searches_for_a_report(client):
    fields = {"k": 2, "name": "scan 7", "where": ["class=9,42", "class>=1", "name!=Acer"]}
    reply = client.post("/v1/report", files={"image": saved(drawn("aircanada"))}, data=fields)
    page = Page(reply.text)
    assert "Class is 9 or 42; Class is at least 1; Name is not Acer" in page.text
    assert "Marks within these limits39" in page.text and "scan 7" in page.text
    assert len(headings(reply.text)) == 2 and headings(reply.text)[0] == "Aircanada"


def test_the_service_reports_exactly_the_hits_that_it_is_given(client, served):
    files = {"image": saved(drawn("aircanada"))}
    hits = client.post("/v1/search", files=files, data={"thumbnails": True}).json()["hits"]
    served.add(drawn("aircanada"), "newer")
    given = json.dumps([hits[4] | {"note": "Line one\nline two"}, hits[1]])
    html = client.post("/v1/report", files=files, data={"hits": given, "found": 10, "matter": "2027/114"}).text
    served.remove("newer")
    assert headings(html) == [hits[4]["title"], hits[1]["title"]]
    assert all(text in html for text in ("Of the 10 hits", "2027/114", "Line one</p>", "line two</p>"))


@pytest.mark.parametrize(
    ("change", "status"),
    [
        *(({name: value}, 422) for name, value in [("score", "high"), ("verdict", "<b>"), ("note", 7), ("meta", [])]),
        *(({name: value}, 422) for name, value in [("transform", [1]), ("mark_box", [0, 0, 1e99, 1]), ("odd", 1)]),
        ({"grounds": {"figures": [1]}}, 422),
        ({"transform": [0] * 6}, 200),
        ({"transform": [1e8] * 6, "mark_box": [-900, 10**8, 1, 10**8]}, 200),
        ({"id": "removed"}, 200),
    ],
)
def test_an_edited_hit_is_no_fault_of_the_service(client, served, change, status):
    files = {"image": saved(drawn("aircanada"))}
    hit = served.search(files["image"], 1)[0].to_json() | change
    assert client.post("/v1/report", files=files, data={"hits": json.dumps([hit])}).status_code == status
    assert client.post("/v1/evidence", files=files, data={"hit": json.dumps(hit)}).status_code == status


@pytest.fixture
def results(served, tmp_path):
    """The saved results of a search, and a way to report them."""
    drawn("aircanada").save(tmp_path / "scan.png")
    command = ["search", str(served.path), str(tmp_path / "scan.png"), "-k", "6", "--format", "jsonl"]
    (tmp_path / "hits.jsonl").write_text(line := CliRunner().invoke(app, command).stdout)
    report = ["report", str(served.path), str(tmp_path / "hits.jsonl")]
    return json.loads(line)["hits"], lambda *options: CliRunner().invoke(app, [*report, *options])


def test_the_command_reports_the_picked_hits_with_their_notes(results, tmp_path):
    hits, report = results
    notes = ["--note", "3=Same class, a=b", "--note", f"id:{hits[5]['id']}=Expired"]
    done = report("--pick", "1,3-4", "--pick", f"id:{hits[5]['id']}", *notes, "--title", "Leaf", "--matter", "2027/114")
    assert headings(done.stdout) == [hits[n]["meta"]["name"] for n in (0, 2, 3, 5)]
    articles = done.stdout.split("<article>")
    assert "Same class, a=b" in articles[2] and "Expired" in articles[4]
    assert "<title>Leaf</title>" in done.stdout and "2027/114" in articles[0] and "Of the 6 hits" in articles[0]
    assert str(tmp_path) not in done.stdout and str(tmp_path) in report("--technical").stdout

    (tmp_path / "scan.png").unlink()
    done = report()
    assert len(headings(done.stdout)) == 6 and "cannot be read from here" in done.stderr


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--pick", "7"], "there is no hit 7"),
        (["--pick", "acer"], "names no hit"),
        (["--pick", "id:absent"], "no saved hit has the id"),
        (["--note", "words"], "is not a note"),
        (["--pick", "1", "--note", "2=Lost"], "not among the hits that were picked"),
    ],
)
def test_the_command_refuses_what_it_would_have_to_drop(results, options, cause):
    done = results[1](*options)
    assert (done.exit_code, done.stdout) == (2, "") and cause in done.stderr


@pytest.mark.parametrize("text", ["", "scan.png\n  1  0.9  match", "[1]", '{"query": "a", "hits": [{"id": "b"}]}'])
def test_the_command_refuses_what_is_not_saved_results(served, text):
    done = CliRunner().invoke(app, ["report", str(served.path), "-"], input=text)
    assert done.exit_code == 2 and "the results" in done.stderr


def test_the_command_boxes_saved_finds(served, tmp_path):
    beside(drawn("acer"), drawn("aircanada")).save(page := tmp_path / "page.png")
    line = CliRunner().invoke(app, ["find", str(served.path), str(page), "--format", "jsonl"]).stdout
    html = CliRunner().invoke(app, ["report", str(served.path), "-", "--find"], input=line.encode("utf-16")).stdout
    boxes = [hit["query_box"] for hit in json.loads(line)["hits"]]
    assert boxes and all('<rect x="{}" y="{}" width="{}" height="{}"/>'.format(*box) in html for box in boxes)


def test_search_prints_a_report_of_the_cropped_query(served, tmp_path):
    beside(drawn("spotify"), drawn("aircanada")).save(tmp_path / "pair.png")
    (tmp_path / "broken.png").write_text("words")
    command = ["search", str(served.path), str(tmp_path), "-k", "2", "--format", "html", "--crop", "240,0,240,240"]
    result = CliRunner().invoke(app, command, catch_exceptions=False)
    page = Page(result.stdout)
    assert result.exit_code == 1
    assert (page.count("section"), page.count("article")) == (2, 2)
    assert "Not searched" in page.text and "aircanada" in page.text
    shown = next(attributes for tag, attributes in page.tags if tag == "image")
    assert 200 <= int(shown["width"]) <= 240 and str(tmp_path) not in page.text


def test_compare_writes_the_overlay_but_never_over_an_input(tmp_path):
    (mark := tmp_path / "mark.png").write_bytes(saved(drawn("puma")))
    command = ["compare", str(mark), str(mark), "--format", "json", "--overlay"]
    result = CliRunner().invoke(app, [*command, str(tmp_path / "both.png")], catch_exceptions=False)
    assert json.loads(result.stdout)["verdict"] == "match"
    assert Image.open(io.BytesIO((tmp_path / "both.png").read_bytes())).width == 480
    assert CliRunner().invoke(app, [*command, str(mark)]).exit_code == 2
    assert mark.read_bytes() == saved(drawn("puma"))
