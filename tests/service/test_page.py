"""The web page's tasks, in Chromium and in Firefox."""

import io
import re

import numpy as np
import pytest
from PIL import Image
from selenium.webdriver import Keys
from selenium.webdriver.support.select import Select
from serving import HOSTILE, beside, drawn, running, saved

pytestmark = pytest.mark.system

QUERY = saved(drawn("aircanada"))
PAIR = saved(beside(drawn("aircanada"), drawn("acer")))


@pytest.fixture(scope="module")
def url(served):
    served.add(drawn("spotify"), HOSTILE, {HOSTILE: HOSTILE, "owner": "x" * 300})
    served.add(drawn("nike"), "a/long/path/to/swoosh.png", {"filed": "1971-06-18", "owner": "A*B"})
    served.add(drawn("puma"), "cat", {"filed": "2015-07-24", "owner": "A and B"})
    with running(served) as url:
        yield url


def at(box, across, down):
    return box[0] + across * box[2], box[1] + down * box[3]


def crop_of(page):
    return page.run("return history.state.crop")


def test_from_an_empty_page_to_evidence_and_a_search_with_a_hit(page):
    page.one("#notice", "Which mark is this?")
    page.pick(QUERY)
    page.expect_first("Aircanada")
    assert "Copy: the same artwork" in page.text(".hit") and page.texts(".hit .verdict")[0] == "match"
    second = page.titles()[1]

    page.click(".hit")
    page.one("img[alt='The two marks, aligned']")
    page.click("summary")
    page.one("#members th", "outline")
    page.click("#next")
    page.click("#again")
    page.one("#picture-name", second)
    assert second not in page.until(page.titles)


@pytest.mark.parametrize("way", ["drop", "paste"])
def test_a_picture_can_be_dropped_or_pasted_and_is_named_by_its_stem(page, way):
    page.give(way, [("given.png", saved(drawn("nike")))])
    page.expect_first("swoosh")


def test_a_crop_is_drawn_moved_and_resized_and_the_dialog_shows_it(page):
    scan = Image.new("RGB", (3000, 2000), "white")
    scan.paste(Image.open(io.BytesIO(PAIR)), (2200, 1500))
    page.pick(saved(scan, "TIFF", compression="tiff_lzw"), "scan.tif")
    page.one(".hit")
    canvas = page.box("#canvas")
    assert canvas[2] > 400

    page.drag(at(canvas, 0.01, 0.02), at(canvas, 0.5, 0.98))
    page.expect_first("Aircanada")
    drawn_box = crop_of(page)
    page.drag(at(canvas, 0.25, 0.5), at(canvas, 0.9, 0.5))
    page.expect_first("Acer")
    assert crop_of(page)[2:] == drawn_box[2:] and crop_of(page)[0] > drawn_box[0]

    page.click(".hit")
    shown = page.one("img[alt='The query']")
    assert page.until(lambda: shown.get_property("naturalWidth")) <= drawn_box[2]
    page.press(Keys.ESCAPE)

    right = sum(crop_of(page)[::2])
    page.drag(at(page.box("[data-handle=w]"), 0.5, 0.5), at(canvas, 0.02, 0.5))
    assert crop_of(page)[2] > 1.8 * drawn_box[2] and sum(crop_of(page)[::2]) == right
    page.click("#uncrop")
    assert crop_of(page) is None and not page.all("#crop")


def test_a_small_mark_in_a_large_picture_is_zoomed_cropped_and_found(page):
    large = Image.new("RGB", (4000, 2400), "white")
    large.paste("black", (0, 0, 4000, 30))
    large.paste("black", (0, 2370, 4000, 2400))
    large.paste(drawn("aircanada", 70), (1945, 1145))
    page.pick(saved(large))
    page.one(".hit")
    canvas = page.box("#canvas")
    page.drag(at(canvas, 0.487, 0.477), at(canvas, 0.513, 0.523))
    page.expect_first("Aircanada")
    assert crop_of(page)[2] < 0.03 * large.width

    for _ in range(4):
        page.click("#zoom-in")
    assert page.box("#canvas")[2] > 6 * canvas[2]
    assert np.allclose(at(page.box("#crop"), 0.5, 0.5), at(page.box("#stage"), 0.5, 0.5), atol=25)
    page.until(lambda: page.one("#sharp").get_property("naturalWidth") / page.box("#sharp")[2], lambda ratio: ratio > 1)
    page.click("#zoom-fit")
    assert page.box("#canvas") == pytest.approx(canvas, abs=1)


def test_finds_are_boxed_on_the_picture_and_in_the_report(page):
    page.click("#tasks a", "Find marks")
    page.pick(PAIR)
    titles = page.until(page.titles)
    assert sorted(titles) == ["Acer", "Aircanada"] and len(page.all(".find")) == 2
    middle = at(page.box("#canvas"), 0.5, 0.5)[0]
    assert (page.box(".find")[0] < middle) == (titles[0] == "Aircanada")
    page.click(".find button", "2")
    page.one("#detail-title", titles[1])
    assert page.until(lambda: page.one("img[alt='The query']").get_property("naturalWidth")) < 260
    page.press(Keys.ESCAPE)
    page.click("#report")
    assert "Marks were found in 2 places" in page.download("#save")


def test_filters_offer_values_with_counts_and_apply_at_once(page, served):
    page.pick(QUERY)
    page.expect_first("Aircanada")
    Select(page.one("#preset")).select_by_visible_text("Shape alone")
    page.click(".opener", "Class")
    count = served.browse({"class": 3}).total
    assert page.until(lambda: page.texts("#values label"))[2] == f"3{count}"
    page.click("#values label:nth-child(3) input")
    assert page.texts(".chip.set .opener") == ["Class: 3"]
    names = sorted(mark.meta["name"] for mark in served.browse({"class": 3}).marks)
    assert sorted(page.until(page.titles)) == names
    page.click("#exclude")
    assert not set(page.until(page.titles)) & set(names)

    page.click(".chip .close")
    page.click(".opener", "Owner")
    page.one("#narrow").send_keys("a")
    page.until(lambda: sorted(page.texts("#values bdi")), ["A and B", "A*B"].__eq__)
    page.click("#values label", "A*B")
    assert page.until(page.titles) == ["swoosh"]


def test_browsing_by_date_to_a_mark_and_a_search_with_it(page, served):
    page.click("#tasks a", "Browse")
    assert len(page.until(page.titles)) == len(served)
    page.click(".opener", "Filed")
    assert page.one("#from").get_attribute("type") == "date"
    page.one("#from").send_keys("01012001" if page.driver.name == "chrome" else "2001-01-01")
    page.one("#status", "1 mark within the filters")
    page.click("#picker-done")
    page.click(".hit", "cat")
    page.one("#details dd", "2015-07-24")
    page.click("#again")
    page.one("#preview")
    page.one("#notice", "within the filters")
    page.click(".chip .close")
    assert "cat" not in page.until(page.titles)


def test_a_long_listing_has_pages(page, served):
    record = next(served.records())
    copies = [type(record)(f"zz{n:02}", {}, None, record.picture, record.features) for n in range(20)]
    served.add_records(copies)
    try:
        page.click("#tasks a", "Browse")
        page.click("#turning button", "Next page")
        page.one("#status", f"49 to {len(served)} of {len(served)} marks")
        assert page.titles()[-1] == "zz19"
    finally:
        served.remove_many(copy.id for copy in copies)


def test_the_report_holds_the_hits_on_screen_with_the_users_words(page, served):
    page.pick(QUERY, "scan 7.png")
    titles = page.until(page.titles)
    served.add(drawn("aircanada"), "added since")
    try:
        page.click("#report")
        assert re.findall(r'"rank">\d+</span><bdi>(\w+)', page.download("#save")) == [t for t in titles if t.isalnum()]

        page.click("#hits li:nth-child(3) input")
        page.click(".hit")
        page.click("#for-report input")
        page.one("#for-report textarea").send_keys("Oppose <this>")
        page.press(Keys.ESCAPE)
        page.click("#report", "2 hits")
        page.one("#title").send_keys("Leaf search")
        page.one("#matter").send_keys("2027/114")
        html = page.download("#save")
    finally:
        served.remove("added since")
    assert html.count("<article>") == 2 and "added since" not in html
    assert all(text in html for text in ("Leaf search", "2027/114", "Oppose &lt;this&gt;", "scan 7.png", "Of the 12"))


def test_back_and_reload_keep_the_search(page):
    page.pick(PAIR)
    page.one(".hit")
    canvas = page.box("#canvas")
    page.drag(at(canvas, 0.5, 0.02), at(canvas, 0.99, 0.98))
    page.expect_first("Acer")
    Select(page.one("#k")).select_by_visible_text("24")
    page.until(page.titles, lambda titles: len(titles) == 24)
    page.click("#hits input")
    page.pick(QUERY, "second.png")
    page.expect_first("Aircanada")

    page.driver.back()
    page.expect_first("Acer")
    page.reload()
    page.expect_first("Acer")
    assert len(page.titles()) == 24 and page.all("#crop") and page.text("#report") == "Report 1 hit…"
    page.driver.forward()
    page.expect_first("Aircanada")
    assert page.text("#picture-name") == "second.png"


def test_by_keyboard_alone(page):
    def tab_to(selector):
        for _ in range(40):
            if page.run("return document.activeElement.matches(arguments[0])", selector):
                return
            page.press(Keys.TAB)
        pytest.fail(f"Tab never reaches {selector}")

    tab_to("#drop")
    page.give("paste", [("query.png", QUERY)])
    page.expect_first("Aircanada")
    tab_to("#canvas")
    page.press(Keys.LEFT)
    moved = crop_of(page)
    page.press(Keys.SHIFT, Keys.RIGHT)
    assert crop_of(page)[0] == moved[0] and crop_of(page)[2] > moved[2]
    page.press(Keys.ESCAPE)
    page.expect_first("Aircanada")
    tab_to(".opener[data-field=class]")
    page.press(Keys.ENTER)
    page.one("#values label")
    page.press(Keys.TAB)
    tab_to("#values label:last-child input")
    page.press(Keys.SPACE)
    page.press(Keys.ESCAPE)
    page.expect_first("Aircanada")
    assert page.driver.switch_to.active_element.text == "Class: 42"
    tab_to(".hit")
    page.press(Keys.ENTER)
    page.one("#detail")
    page.press(Keys.ESCAPE)
    assert page.driver.switch_to.active_element == page.one(".hit")


def test_hostile_text_stays_text_and_fits_a_narrow_window(page):
    def fits(selector):
        return page.run("return arguments[0].scrollWidth <= arguments[0].clientWidth", page.one(selector))

    page.resize(500, 700)
    page.give("drop", [(HOSTILE, saved(drawn("spotify")))])
    page.expect_first(HOSTILE)
    page.click(".opener", "onerror")
    page.one("#values bdi", "onerror")
    assert fits("html")
    page.click("#picker-done")
    page.click(".hit")
    page.one("#details dt", HOSTILE)
    assert fits("#detail") and not page.texts("img[onerror]")


def test_a_white_mark_is_visible_as_query_and_as_hit(page, served):
    white = Image.new("RGBA", (240, 240), "white")
    white.putalpha(drawn("apple").convert("L").point(lambda level: 255 * (level < 128)))
    served.add(white, "white")
    try:
        page.pick(saved(white))
        page.expect_first("white")
        for selector in ("#canvas", ".hit img"):
            shot = np.asarray(Image.open(io.BytesIO(page.one(selector).screenshot_as_png)).convert("L"))
            assert (shot > 250).mean() > 0.03 and (shot < 220).mean() > 0.1
    finally:
        served.remove("white")


def test_the_pages_of_a_file_can_be_turned(page):
    page.pick(saved(drawn("acer"), "TIFF", save_all=True, append_images=[drawn("aircanada")]), "two.tif")
    page.expect_first("Acer")
    page.one("#page").send_keys(Keys.UP, Keys.TAB)
    page.expect_first("Aircanada")
