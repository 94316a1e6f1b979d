import csv
import io
import json
import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw
from typer.testing import CliRunner

from logoseek import Index, PictureError, UsageError, sample
from logoseek.cli import app
from logoseek.indexer.picture import Picture
from logoseek.query.find.batch import Page
from logoseek.query.find.boxes import Place, corners, overlap, shared_area
from logoseek.query.find.clumps import SMALLEST_COMPONENT, components, overlapping
from logoseek.query.find.finder import FRUITLESS_TRIES, Queue
from logoseek.query.presets import PRESETS, deep
from logoseek.report.images import data_uri

MARKS = ["starbucks", "airbnb", "docker", "puma", "spotify", "nike", "dropbox", "toyota", "hsbc", "reddit"]
PROSE = (
    "We wrote to share more about your account and the terms that\napply to it. Please read them and share them too."
)


def paste(page, name, x, y, side):
    """Returns the box of the mark's ink."""
    rgb = Picture.read(sample.FOLDER / f"{name}.svg").rgb
    left, top, width, height = cv2.boundingRect((rgb.min(2) < 200).view(np.uint8))
    mark = Image.fromarray(rgb[top : top + height, left : left + width])
    mark.thumbnail((side, side), Image.Resampling.LANCZOS)
    page.paste(mark, (x, y))
    return np.array([x, y, x + mark.width, y + mark.height])


def written(size=(900, 600)):
    page = Image.new("RGB", size, "white")
    pen = ImageDraw.Draw(page)
    for y in range(200, size[1] - 150, 260):
        pen.line((0, y - 20, size[0], y - 20), "grey")
        for x in range(60, size[0] - 700, 760):
            pen.multiline_text((x, y), PROSE, "black", font_size=22)
    return page


def saved(page, kind="PNG", **options):
    page.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def run(*args, status=0):
    result = CliRunner().invoke(app, list(map(str, args)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def assert_found(hits, places, zoom=1):
    assert sorted(hit.id for hit in hits) == sorted(name for name, _ in places)
    for name, box in places:
        assert max(overlap(corners(hit.query_box), box * zoom) for hit in hits if hit.id == name) > 0.75


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    word, disc = Image.new("RGB", (300, 120), "white"), Image.new("RGB", (120, 120), "white")
    ImageDraw.Draw(word).text((20, 10), "share", "black", font_size=80)
    ImageDraw.Draw(disc).ellipse((10, 10, 110, 110), "black")
    with Index.open(tmp_path_factory.mktemp("find") / "index", create=True, device="cpu") as index:
        for number, name in enumerate(MARKS):
            index.add(sample.FOLDER / f"{name}.svg", name, {"class": number})
        index.add(word, "word")
        index.add(disc, "disc")
        yield index


@pytest.fixture(scope="module")
def scene():
    page = written()
    places = [("starbucks", 40, 30, 110), ("airbnb", 700, 60, 48), ("airbnb", 100, 480, 70), ("docker", 500, 470, 90)]
    return page, [(name, paste(page, name, *place)) for name, *place in places]


def test_components_are_those_of_opencv():
    plane = cv2.GaussianBlur(np.random.default_rng(0).integers(0, 256, (90, 130), np.uint8), (3, 3), 0)
    for ours, mask in zip(components(plane, 135), (plane > 135, plane <= 135), strict=True):
        stats = cv2.connectedComponentsWithStats(mask.view(np.uint8))[2][1:].tolist()
        expected = [[x, y, x + w, y + h] for x, y, w, h, area in stats if area >= SMALLEST_COMPONENT]
        assert sorted(ours.tolist()) == sorted(expected) != []


def test_the_grid_gives_each_overlapping_pair_once():
    starts, sizes = np.random.default_rng(0).integers(1, [[[400]], [[90]]], (2, 150, 2))
    boxes = np.hstack([starts, starts + sizes]).astype(np.int32)
    expected = np.argwhere(np.triu(shared_area(boxes[:, None], boxes), 1))
    assert sorted(overlapping(boxes).tolist()) == expected.tolist()


def test_several_marks_and_repeats_each_get_one_hit(index, scene):
    hits = index.find(scene[0])
    assert_found(hits, scene[1])
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
    for hit in hits:
        centre, on_mark = (corners(box).reshape(2, 2).mean(0) for box in (hit.query_box, hit.mark_box))
        assert np.abs(np.reshape(hit.transform, (2, 3)) @ (*centre, 1) - on_mark).max() < 0.05 * hit.mark_box.width


def test_a_wall_of_marks_is_found_to_the_end(index):
    page = Image.new("RGB", (900, 400), "white")
    names = MARKS * 3
    places = [(name, paste(page, name, 20 + n % 10 * 88, 30 + n // 10 * 120, 50)) for n, name in enumerate(names)]
    assert_found(index.find(page), places)


def test_a_small_mark_in_a_4k_screenshot(index):
    page = written((3840, 2160))
    box = paste(page, "airbnb", 2501, 1373, 24)
    assert_found(index.find(saved(page, "JPEG", quality=92)), [("airbnb", box)])


def test_running_text_and_discs_are_no_finds_though_a_search_would_give_them(index):
    page = written()
    pen = ImageDraw.Draw(page)
    pen.ellipse((30, 30, 110, 110), "black")
    pen.ellipse((30, 205, 42, 217), "black")
    assert index.find(page) == []
    assert [hit.id for hit in index.search(page, 1, crop=(20, 20, 100, 100), min_score=0.5)] == ["disc"]
    pen.text((400, 60), "share", "black", font_size=30)
    assert [hit.id for hit in index.find(page)] == ["word"]


def test_filters_crops_and_least_scores(index, scene):
    page, places = scene
    assert_found(index.find(page, where={"class": 1}), places[1:3])
    assert_found(index.find(page, crop=(450, 300, 450, 300)), places[3:])
    assert index.find(page, where={"class": 99}) == index.find(page, min_score=1) == []
    assert len(index.find(page, min_score=0)) > len(places)
    with pytest.raises(UsageError, match="no option 'group_by'"):
        index.iter_find([page], group_by="class")


@pytest.mark.parametrize("preset", PRESETS)
def test_every_preset_finds_a_clean_copy(index, scene, preset):
    assert index.find(scene[0], preset=preset, min_score=0, crop=(0, 0, 300, 170))[0].id == "starbucks"


@pytest.mark.system
def test_the_deep_preset_finds(index, scene, tmp_path):
    from test_embedding import save_tiny_model

    preset = deep(save_tiny_model(tmp_path, 0))
    assert index.find(scene[0], preset=preset, min_score=0, crop=(0, 0, 300, 170))[0].id == "starbucks"


def test_a_repeated_icon_does_not_take_every_turn():
    places = [Place(np.array([30 * n, 0, 30 * n + 20, 20]), 1 - n / 100, n // 9) for n in range(10)]
    queue = Queue(places)
    assert queue.take(6) == [*places[:FRUITLESS_TRIES], places[9]]
    queue.settle([places[0].box])
    assert queue.take(9) == places[FRUITLESS_TRIES:9]


def test_the_gpu_finds_the_same(index, scene, gpu):
    with Index.open(index.path, device="cuda") as on_gpu:
        assert_found(on_gpu.find(scene[0]), scene[1])


@pytest.mark.parametrize("shape", [(1, 1), (1, 3000), (3000, 2), (1, 90_000), (200, 200)])
def test_blank_and_thin_pictures_hold_nothing(index, shape):
    assert index.find(np.zeros(shape, np.uint8)) == []
    assert index.find(np.random.default_rng(0).integers(0, 256, shape, np.uint8)) == []


def test_an_empty_index_finds_nothing(tmp_path, scene):
    with Index.open(tmp_path, create=True) as empty:
        assert empty.find(scene[0]) == []


def test_too_many_pixels_are_refused_from_the_header(index):
    png = bytearray(saved(Image.new("L", (8, 8))))
    png[16:24] = struct.pack(">II", 11_000, 11_000)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    with pytest.raises(PictureError, match="past the limit of 100 megapixels"):
        index.find(bytes(png))


def test_a_batch_gives_each_picture_its_own_answer(index, scene):
    tiff = saved(written(), "TIFF", save_all=True, append_images=[scene[0].copy()])
    first, bad, blank, second = index.find_many([scene[0], b"not a picture", tiff, Page(tiff, 1)], jobs=1)
    assert first == second == index.find(tiff, page=1) == index.find(scene[0])
    assert isinstance(bad, PictureError) and blank == []


def test_vector_pictures_give_boxes_in_their_own_units(index, scene):
    assert_found(index.find(saved(scene[0], "PDF", resolution=144, quality=95)), scene[1], zoom=0.5)
    svg = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="900" height="600"><image href="{data_uri(saved(scene[0]))}"/>'
    )
    assert_found(index.find(f"{svg}</svg>".encode()), scene[1])


def test_the_command_reads_every_page_and_prints_every_format(index, scene, tmp_path):
    (file := tmp_path / "<b>.tif").write_bytes(saved(written(), "TIFF", save_all=True, append_images=[scene[0].copy()]))
    hits, command = index.find(scene[0]), ("find", index.path, file, "--jobs", 1, "--device", "cpu")
    answers = [json.loads(line) for line in run(*command, "--format", "jsonl").stdout.splitlines()]
    assert [answer["hits"] for answer in answers] == [[], [hit.to_json() for hit in hits]]
    assert ",".join(map(str, hits[0].query_box)) in run(*command).stdout
    rows = csv.DictReader(io.StringIO(run(*command, "--format", "csv", "--where", "class=1").stdout))
    assert [row["id"] for row in rows] == ["", "airbnb", "airbnb"]
    html = run(*command, "--format", "html").stdout
    assert html.count("data:image/jpeg") == 2 and "<b>.tif" not in html
    assert all('<rect x="{}" y="{}" width="{}" height="{}"/>'.format(*hit.query_box) in html for hit in hits)
    run(*command, tmp_path / "absent.png", status=1)


def test_a_search_of_a_page_says_to_try_find(index, tmp_path):
    written((900, 1200)).save(tmp_path / "page.png")
    assert "logoseek find" in run("search", index.path, tmp_path / "page.png").stderr
    assert "logoseek find" not in run("search", index.path, sample.FOLDER / "visa.svg").stderr


def test_the_service_finds_and_hints(index, scene):
    from starlette.testclient import TestClient

    from logoseek.server import create_app, schemas

    client, image = TestClient(create_app(index), base_url="http://localhost"), saved(scene[0])
    reply = client.post("/v1/find", files={"image": image}, data={"where": "class=1"}).json()
    assert schemas.Hits.model_validate(reply).pages == 1
    assert reply["hits"] == [hit.to_json() for hit in index.find(image, where={"class": 1})] != []
    assert client.post("/v1/find", files={"image": b"no"}).status_code in range(400, 500)
    assert "/v1/find" in client.post("/v1/search", files={"image": saved(written((900, 1200)))}).json()["hint"]
    assert "hint" not in client.post("/v1/search", data={"id": "puma"}).json()
