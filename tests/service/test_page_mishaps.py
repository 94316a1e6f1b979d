"""The web page when things go wrong, in Chromium and in Firefox."""

import base64
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import httpx2
import pytest
from browsing import relayed
from selenium.webdriver import Keys
from selenium.webdriver.support.select import Select
from serving import drawn, running, saved

from logoseek import Index
from logoseek.report.images import data_uri

pytestmark = pytest.mark.system

LEAF, ACER = saved(drawn("aircanada")), saved(drawn("acer"))
HURRY = "const wait = setTimeout; window.setTimeout = (call, time) => wait(call, time / arguments[0]);"


@pytest.fixture(scope="module")
def url(served):
    with running(served) as url:
        yield url


@pytest.fixture
def relay(page, url):
    with relayed(url) as relay:
        page.open(relay.url)
        page.one("#size", "marks")
        yield relay


def test_a_picture_that_is_chosen_while_the_service_is_down_is_kept(page, relay):
    page.pick(LEAF)
    page.expect_first("Aircanada")
    relay.mode = "down"
    page.pick(ACER, "second.png")
    page.one("[role=alert]", "cannot be reached")
    assert page.titles() == [] and page.text("#picture-name") == "second.png" and not page.all("#preview")
    relay.mode = "up"
    page.click("#notice button", "Try again")
    page.expect_first("Acer")


def test_a_hung_service_can_be_stopped_and_is_given_up_on(page, relay):
    relay.mode = "hung"
    page.run(HURRY, 30)
    page.pick(LEAF)
    page.click("#stop")
    page.click("#notice button", "Search again")
    page.one("[role=alert]", "did not answer in 60 seconds")


def test_hits_leave_the_screen_as_soon_as_the_query_changes(page, relay):
    page.pick(LEAF)
    page.expect_first("Aircanada")
    page.click(".opener", "Class")
    page.one("#values label")
    relay.mode = "hung"
    page.click("#values input")
    assert page.titles() == [] and not page.all("#report")
    page.click(".chip .close")
    page.pick(ACER, "second.png")
    Select(page.one("#k")).select_by_visible_text("24")
    relay.mode = "up"
    assert page.until(page.titles)[0] == "Acer" and len(page.titles()) == 24


def test_a_query_file_may_be_moved(page):
    file = page.pick(LEAF)
    page.expect_first("Aircanada")
    file.unlink()
    Select(page.one("#k")).select_by_visible_text("24")
    assert len(page.until(page.titles)) == 24


def test_a_file_that_is_no_picture_is_named_as_such(page):
    page.pick(b"words")
    page.one("[role=alert]", "not a picture")


def test_a_link_is_explained_and_a_picture_in_a_link_is_taken(page, url):
    page.give("drop", link=f"{url}/static/icon.svg")
    page.one("#message", "the page opens no links")
    page.give("drop", link=data_uri(LEAF))
    page.expect_first("Aircanada")
    assert not page.all("#message")


def test_a_second_dropped_file_is_offered(page):
    page.give("drop", [("leaf.png", LEAF), ("second.png", ACER)])
    page.expect_first("Aircanada")
    page.click("#message button", "second.png")
    page.expect_first("Acer")


def test_a_token_can_be_declined_mistyped_and_given_and_an_empty_index_says_so(page, tmp_path):
    with Index.open(tmp_path / "index", create=True) as empty, running(empty, token="s3cret") as url:
        page.open(url)
        page.click("#unlock-cancel")
        page.one("#notice", "needs a token")
        page.pick(LEAF)
        page.click("#notice button", "Enter the token")
        for token, note in (("wrong", "Whoever runs"), ("s3cret", "not accepted")):
            page.one("#unlock-note", note)
            page.one("#token").send_keys(token, Keys.ENTER)
        page.one("#notice", "The index is empty")
        assert page.text("#size") == "0 marks"


def test_a_page_of_another_origin_cannot_add_or_show_marks(page, url, served, tmp_path):
    def refusals():
        lines = httpx2.get(f"{url}/metrics", trust_env=False).text.splitlines()
        return sum(float(line.split()[-1]) for line in lines if 'status="403"' in line and "_total" in line)

    (tmp_path / "index.html").write_text("<p>Another site")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as other:
        threading.Thread(target=other.serve_forever).start()
        try:
            page.driver.get(f"http://127.0.0.1:{other.server_port}/")
        finally:
            other.shutdown()
    attempt = """
      const [url, content] = arguments;
      const body = new FormData();
      body.append("image", new Blob([Uint8Array.from(atob(content), (c) => c.charCodeAt(0))]), "planted");
      const picture = () => Object.assign(new Image(), { src: `${url}/v1/thumbnails/acer` }).decode();
      const sent = fetch(`${url}/v1/marks`, { method: "POST", mode: "no-cors", body }).catch(() => {});
      return sent.then(picture).then(() => true, () => false);
    """
    before = refusals()
    assert not page.run(attempt, url, base64.b64encode(LEAF).decode())
    assert "planted" not in served and refusals() == before + 2
