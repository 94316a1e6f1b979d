"""The web page, in Chromium. LOGOSEEK_CHROMIUM names the browser if it is not `chromium` on the path."""

import base64
import io
import os
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from serving import HOSTILE, beside, drawn, missing, running, saved

from logoseek import Index

pytestmark = pytest.mark.system

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
QUIET += ["--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
QUERY = saved(drawn("aircanada"))
GIVE_FILE = """([type, content]) => {
  const files = new DataTransfer();
  files.items.add(new File([Uint8Array.from(atob(content), (c) => c.charCodeAt(0))], "given.png"));
  const options = { bubbles: true, cancelable: true, clipboardData: files, dataTransfer: files };
  document.body.dispatchEvent(type === "paste" ? new ClipboardEvent(type, options) : new DragEvent(type, options));
}"""

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    path = shutil.which(os.environ.get("LOGOSEEK_CHROMIUM", "chromium")) or missing("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture(scope="module")
def url(served):
    served.add(drawn("spotify"), HOSTILE, {HOSTILE: HOSTILE, "name": "x" * 300})
    with running(served) as url:
        yield url


@pytest.fixture
def page(browser, url):
    """Fails its test on a script error, or on a request to anywhere but loopback."""
    with browser.new_context() as context:
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: request.url.startswith("http://127.0.0.1:") or faults.append(request.url))
        page.goto(url)
        yield page
        assert faults == []


def pick(page, content, name="query.png"):
    page.set_input_files("#file", {"name": name, "mimeType": "application/octet-stream", "buffer": content})


def expect_first(page, id):
    expect(page.locator(".hit .id").first).to_have_text(id)


def test_from_an_empty_page_to_evidence_a_new_search_and_the_report(page):
    expect(page.get_by_text("Find a mark by its picture")).to_be_visible()
    pick(page, QUERY)
    expect_first(page, "aircanada")
    expect(page.locator(".hit .verdict").first).to_have_text("match")
    second = page.locator(".hit .id").nth(1).inner_text()

    page.locator(".hit").first.click()
    expect(page.get_by_alt_text("The two marks, aligned")).to_be_visible()
    expect(page.locator("#members")).to_contain_text("outline")
    page.get_by_role("button", name="Next").click()
    page.get_by_role("button", name="Search with this mark").click()
    expect_first(page, second)

    with page.expect_download() as download:
        page.get_by_role("button", name="Download report").click()
    assert download.value.path().read_text().count("<article>") == 12


@pytest.mark.parametrize("way", ["drop", "paste"])
def test_a_picture_can_be_dropped_or_pasted(page, way):
    page.evaluate(GIVE_FILE, [way, base64.b64encode(QUERY).decode()])
    expect_first(page, "aircanada")


def test_a_dragged_crop_chooses_the_mark_in_a_large_file_that_browsers_cannot_show(page):
    scan = Image.new("RGB", (3000, 2000), "white")
    scan.paste(beside(drawn("aircanada"), drawn("spotify")), (2200, 1500))
    pick(page, saved(scan, "TIFF", compression="tiff_lzw"))
    expect(page.locator(".hit").first).to_be_visible()
    box = page.locator("#canvas").bounding_box()
    for edge, id in ((0.01, "aircanada"), (0.99, HOSTILE)):
        page.mouse.move(box["x"] + edge * box["width"], box["y"] + 2)
        page.mouse.down()
        page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] + 30, steps=3)
        with page.expect_response("**/v1/search"):
            page.mouse.up()
        expect_first(page, id)
    page.get_by_role("button", name="Clear crop").click()
    expect(page.locator("#crop")).to_be_hidden()


def test_presets_and_filters(page):
    pick(page, QUERY)
    expect_first(page, "aircanada")
    with page.expect_response("**/v1/search") as searched:
        page.get_by_label("Preset").select_option("shape")
    assert "colour" not in searched.value.json()["hits"][0]["members"]
    page.get_by_role("button", name="Add a filter").click()
    page.get_by_label("Field").select_option("name")
    for value, status in (("Acer", "closest marks"), ("Nobody", "No hits")):
        page.get_by_label("Value").fill(value)
        page.keyboard.press("Enter")
        expect(page.locator("#status")).to_contain_text(status)
        expect(page.locator(".hit .id")).to_have_text(["acer"] if value == "Acer" else [])


def test_by_keyboard_alone(page):
    def tab_to(selector):
        for _ in range(30):
            if page.locator(selector).first.evaluate("found => found === document.activeElement"):
                return
            page.keyboard.press("Tab")
        pytest.fail(f"Tab never reaches {selector}")

    with page.expect_file_chooser() as chooser:
        tab_to("#drop")
        page.keyboard.press("Enter")
    chooser.value.set_files({"name": "query.png", "mimeType": "image/png", "buffer": QUERY})
    expect_first(page, "aircanada")
    tab_to("#canvas")
    for key in ("ArrowLeft", "Shift+ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("button", name="Clear crop")).to_be_visible()
    page.keyboard.press("Escape")
    expect_first(page, "aircanada")
    tab_to(".hit")
    page.keyboard.press("Enter")
    expect(page.locator("#detail")).to_be_visible()
    page.keyboard.press("Escape")
    expect(page.locator(".hit").first).to_be_focused()


def test_hostile_text_stays_text_and_fits_a_phone(page):
    page.set_viewport_size({"width": 340, "height": 700})
    pick(page, saved(drawn("spotify")), HOSTILE)
    expect_first(page, HOSTILE)
    page.get_by_role("button", name="Add a filter").click()
    page.locator(".hit").first.click()
    expect(page.locator("#details dt", has_text=HOSTILE)).to_be_visible()
    assert page.locator("img[onerror]").count() == 0
    for selector in ("html", "#detail"):
        assert page.locator(selector).evaluate("found => found.scrollWidth <= found.clientWidth")


def test_a_white_mark_is_visible_as_query_and_as_hit(page, served):
    white = Image.new("RGBA", (240, 240), "white")
    white.putalpha(drawn("nike").convert("L").point(lambda level: 255 * (level < 128)))
    served.add(white, "white")
    pick(page, saved(white))
    expect_first(page, "white")
    for selector in ("#canvas", ".hit img"):
        shot = np.asarray(Image.open(io.BytesIO(page.locator(selector).first.screenshot())).convert("L"))
        assert (shot > 250).mean() > 0.03 and (shot < 220).mean() > 0.2


def test_loading_and_error_states(page):
    held = []
    page.route("**/v1/search", lambda route: held.append(route))
    with page.expect_request("**/v1/search"):
        pick(page, QUERY)
    expect(page.locator("#status")).to_have_text("Searching…")
    held[0].abort()
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    pick(page, b"words")
    expect(page.get_by_role("alert")).to_contain_text("not a picture")


def test_a_token_is_asked_for_and_an_empty_index_says_so(page, tmp_path):
    with Index.open(tmp_path / "index", create=True) as empty, running(empty, token="s3cret") as url:
        page.goto(url)
        for token, note in (("wrong", "Whoever runs"), ("s3cret", "not accepted")):
            expect(page.get_by_text(note)).to_be_visible()
            page.locator("#token").fill(token)
            page.keyboard.press("Enter")
        expect(page.locator("#size")).to_have_text("0 marks")
        pick(page, QUERY)
        expect(page.get_by_text("The index is empty")).to_be_visible()


def test_a_page_of_another_origin_cannot_add_or_show_marks(page, url, served, tmp_path):
    (tmp_path / "index.html").write_text("<p>Another site")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as other:
        threading.Thread(target=other.serve_forever).start()
        try:
            page.goto(f"http://127.0.0.1:{other.server_port}/")
        finally:
            other.shutdown()
    attempt = """async ([url, content]) => {
      const body = new FormData();
      body.append("image", new Blob([Uint8Array.from(atob(content), (c) => c.charCodeAt(0))]), "planted");
      await fetch(`${url}/v1/marks`, { method: "POST", mode: "no-cors", body }).catch(() => {});
      return Object.assign(new Image(), { src: `${url}/v1/thumbnails/acer` }).decode().then(() => true, () => false);
    }"""
    assert not page.evaluate(attempt, [url, base64.b64encode(QUERY).decode()])
    assert "planted" not in served
    assert 'logoseek_requests_total{route="other",status="403"} 2' in page.request.get(f"{url}/metrics").text()
