import io
import json
from html.parser import HTMLParser

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps
from serving import HOSTILE, beside, drawn, saved
from typer.testing import CliRunner

import logoseek
from logoseek.cli import app
from logoseek.indexer.picture import Picture
from logoseek.report import Finding, search_report
from logoseek.report.overlay import MARK_ONLY, QUERY_ONLY, SHARED, draw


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


def test_a_report_is_self_contained_and_keeps_text_as_text(served):
    served.add(drawn("spotify"), HOSTILE, {HOSTILE: HOSTILE, "name": "caf\udce9\u202e"})
    query = Picture.read(drawn("spotify"))
    hits = served.search(query, 3)
    findings = [Finding(HOSTILE, query, hits), Finding("broken.png", None, error=HOSTILE)]
    page = Page("".join(search_report(served, findings, {"Filter": HOSTILE})).encode().decode())
    assert page.text.count(HOSTILE) == 6
    assert "caf\\xe9\\u202e" in page.text
    assert (page.count("article"), page.count("img"), page.count("script"), page.count("link")) == (3, 3, 0, 0)
    links = [value for _, attributes in page.tags for name, value in attributes.items() if name in ("src", "href")]
    assert sorted(link.partition(",")[0] for link in links) == ["#query-1"] * 3 + ["data:image/png;base64"] * 7
    assert all(word in page.text for word in (f"{hits[0].score:.3f}", "upright", *hits[0].members))

    served.remove(HOSTILE)
    assert "no longer available" in "".join(search_report(served, findings))


def test_the_service_sends_the_report(client):
    fields = {"k": 2, "name": "scan 7", "where": ["class=9,42", "class>=1", "name!=Acer"]}
    reply = client.post("/v1/report", files={"image": saved(drawn("aircanada"))}, data=fields)
    page = Page(reply.text)
    assert page.count("article") == 2
    assert "class is 9 or 42; class >= 1; name is not Acer" in page.text
    assert "scan 7" in page.text and "aircanada" in page.text


def test_search_prints_a_report_of_the_cropped_query(served, tmp_path):
    beside(drawn("spotify"), drawn("aircanada")).save(tmp_path / "pair.png")
    (tmp_path / "broken.png").write_text("words")
    command = ["search", str(served.path), str(tmp_path), "-k", "2", "--format", "html", "--crop", "240,0,240,240"]
    result = CliRunner().invoke(app, command, catch_exceptions=False)
    page = Page(result.stdout)
    assert result.exit_code == 1
    assert (page.count("section"), page.count("article")) == (2, 2)
    assert "Not searched" in page.text and "aircanada" in page.text
    rows, columns = Picture.read(tmp_path / "pair.png", crop=(240, 0, 240, 240)).rgb.shape[:2]
    assert next(attributes for tag, attributes in page.tags if tag == "svg")["viewbox"] == f"0 0 {columns} {rows}"


def test_compare_writes_the_overlay_but_never_over_an_input(tmp_path):
    (mark := tmp_path / "mark.png").write_bytes(saved(drawn("puma")))
    command = ["compare", str(mark), str(mark), "--format", "json", "--overlay"]
    result = CliRunner().invoke(app, [*command, str(tmp_path / "both.png")], catch_exceptions=False)
    assert json.loads(result.stdout)["verdict"] == "match"
    assert Image.open(io.BytesIO((tmp_path / "both.png").read_bytes())).width == 480
    assert CliRunner().invoke(app, [*command, str(mark)]).exit_code == 2
    assert mark.read_bytes() == saved(drawn("puma"))
