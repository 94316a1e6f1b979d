import io
import os
import struct
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import numpy as np
import pypdfium2
import pytest
import saved_forms as forms
from PIL import Image, ImageCms, TiffImagePlugin
from saved_forms import NAVY, RED, clean, mark, on, pdf, placed, raw_png, saved, svg, turned

from logoseek.errors import PictureError
from logoseek.indexer.decode import decode, is_picture, may_have_pages, page_count, portable


def ink(pixels):
    """The picture on white, cut to its ink, at a fixed size."""
    flat = on("white", Image.fromarray(np.asarray(pixels)))
    box = forms.bilevel(flat).convert("L").point(lambda level: 255 - level).getbbox()
    return np.asarray(flat.resize((48, 48), Image.Resampling.BOX, box), float), (box[2] - box[0]) / (box[3] - box[1])


@pytest.mark.parametrize("form", forms.SAME_COLOURS)
def test_a_form_keeps_shape_and_colours(form):
    (found, aspect), (wanted, _) = ink(decode(forms.SAME_COLOURS[form]()).pixels), ink(clean())
    assert np.abs(found - wanted).mean() < 4
    assert aspect == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize("form", forms.SAME_SHAPE)
def test_a_colourless_form_keeps_the_shape(form):
    (found, aspect), (wanted, _) = ink(decode(forms.SAME_SHAPE[form]()).pixels), ink(clean())
    assert ((found.mean(axis=2) < 170) != (wanted.mean(axis=2) < 170)).mean() < 0.03
    assert found.max() == 255
    assert aspect == pytest.approx(1, abs=0.03)


def test_every_kind_of_source_gives_the_same_pixels(tmp_path):
    image, data = mark(), saved(mark())
    path = tmp_path / "商標 é 🙂.JPG"
    path.write_bytes(data)
    array = np.asarray(image)
    used = io.BytesIO(data)
    used.read()
    sources = [path, str(path), data, bytearray(data), used, image, Image.open(io.BytesIO(data)), array]
    for source in [*sources, array / 255, array.astype(np.uint16) * 257, array.astype(int), np.asfortranarray(array)]:
        assert np.array_equal(decode(source).pixels, array)
        assert np.array_equal(decode(portable(source)).pixels, array)


@pytest.mark.skipif(sys.platform != "linux", reason="needs names of arbitrary bytes")
def test_an_undecodable_name_reaches_a_worker(tmp_path):
    path = tmp_path / os.fsdecode(b"caf\xe9")
    path.write_bytes(svg())
    assert is_picture(path)
    assert decode(path).size == (240, 240)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", range(2, 9))
def test_a_crop_is_in_upright_pixels(orientation, format):
    data = turned(placed((400, 300), (130, 10)), orientation, format, quality=95)
    decoded = decode(data, crop=(130, 10, 240, 240))
    assert (decoded.size, decoded.region) == ((400, 300), (130, 10, 240, 240))
    assert np.abs(decoded.pixels - np.asarray(clean(), int)).mean() < 2


def test_a_pil_image_is_turned_upright_and_left_alone():
    image = Image.open(io.BytesIO(turned(placed((1400, 300), (0, 0)), 6, "JPEG")))
    assert decode(image).size == (1400, 300)
    assert image.size == (300, 1400)
    assert image.getpixel((0, 0)) == (255, 255, 255)


BIG_PAGES = {
    "png": lambda: saved(placed((4000, 3000), (3000, 500))),
    "transparent png": lambda: saved(placed((4000, 3000), (3000, 500), mark(), 0), compress_level=1),
    "sideways jpeg": lambda: turned(placed((4000, 3000), (3000, 500)), 7, "JPEG", quality=90),
    "svg": lambda: svg(size='viewBox="-3000 -500 4000 3000"'),
    "pdf": lambda: pdf(b"1 0 0 1 3000 2260 cm " + forms.pdf_shapes(), size=(4000, 3000)),
}


@pytest.mark.parametrize("form", BIG_PAGES)
def test_a_small_mark_on_a_big_page_keeps_its_detail_and_its_place(form):
    data = BIG_PAGES[form]()
    decoded = decode(data)
    x, y, width, height = decoded.region
    assert decoded.size == (4000, 3000)
    assert 2970 < x < 3020 and 470 < y < 520 and 3220 < x + width < 3270 and 720 < y + height < 770
    assert decoded.pixels.shape[1] >= width - 1
    disc = decoded.pixels[
        int((635 - y) / height * len(decoded.pixels)), int((3185 - x) / width * decoded.pixels.shape[1])
    ]
    assert disc[:3].tolist() == pytest.approx(RED, abs=6)
    assert decode(data, crop=(3170, 620, 30, 30)).pixels[..., :3].mean(axis=(0, 1)) == pytest.approx(RED, abs=6)


def test_a_hairline_far_from_the_mark_is_not_trimmed_away():
    page = placed((4000, 3000), (300, 500))
    page.paste((0, 0, 0), (1500, 600, 1501, 700))
    x, _, width, _ = decode(page).region
    assert x < 320 and 1501 < x + width < 2000


def test_hidden_colour_does_not_bleed_into_a_reduced_picture():
    noisy, plain = decode(forms.hidden_noise(1500)), decode(mark(side=1500))
    assert max(noisy.pixels.shape) <= 1024
    assert np.array_equal(noisy.pixels, plain.pixels)


@pytest.mark.parametrize(
    ("depth", "colour_type", "row", "clear"),
    [
        (4, 0, b"\x5f", b"\0\x05"),
        (16, 0, b"\x12\x34\xff\xff", b"\x12\x34"),
        (16, 2, b"\x12\x34" * 3 + b"\xff" * 6, b"\x12\x34" * 3),
    ],
)
def test_a_transparent_colour_works_at_any_depth(depth, colour_type, row, clear):
    assert decode(raw_png(2, 1, depth, colour_type, b"\0" + row, clear)).pixels[0, :, 3].tolist() == [0, 255]


def test_a_colour_profile_is_applied_and_a_broken_one_ignored():
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = profile.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")
    swapped = swapped.replace("sRGB".encode("utf-16-be"), "sBGR".encode("utf-16-be"))
    assert decode(saved(mark(), icc_profile=swapped)).pixels[135, 185].tolist() == pytest.approx(
        (*RED[::-1], 255), abs=2
    )
    assert decode(saved(mark(), icc_profile=swapped[:200])).pixels[135, 185].tolist() == [*RED, 255]


def press_profile():
    """A CMYK profile whose inks are all grey: paper is white, and any ink at full strength has a lightness of 50."""
    ramps, corners = bytes(range(256)), bytes([255, 128, 128]) + bytes([128, 128, 128]) * 15
    identity = struct.pack(">9i", *(65536 * np.eye(3, dtype=int).ravel()))
    table = b"mft1" + struct.pack(">4x4B", 4, 3, 2, 0) + identity + ramps * 4 + corners + ramps * 3
    header = struct.pack(">I4xI", 144 + len(table), 0x02100000) + b"prtrCMYKLab " + bytes(12) + b"acsp"
    return header.ljust(128, b"\0") + struct.pack(">I4sII", 1, b"A2B0", 144, len(table)) + table


@pytest.mark.parametrize("format", ["JPEG", "TIFF"])
def test_cmyk_is_converted_by_its_profile(format):
    cyan = placed((64, 64), (0, 0), Image.new("CMYK", (32, 64), (255, 0, 0, 0)), (0, 0, 0, 0))
    assert decode(saved(cyan, format)).pixels[9, 9].tolist() == pytest.approx((0, 255, 255), abs=2)
    pixels = decode(saved(cyan, format, icc_profile=press_profile())).pixels
    assert pixels[9, 55].tolist() == pytest.approx((255, 255, 255), abs=2)
    assert np.ptp(pixels[9, 9]) < 4 and pixels[9, 9, 0] < 130


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("selections", [0, 1])
def test_a_photoshop_file_keeps_true_transparency(selections, packed):
    faint = mark((*NAVY, 128), RED)
    planes = [*on("white", faint).split(), faint.getchannel("A"), *[forms.selection()] * selections]
    pixels = decode(forms.photoshop(planes, layers=-1, packed=packed)).pixels
    assert np.array_equal(pixels[..., 3], np.asarray(faint)[..., 3])
    assert pixels[50, 60].tolist() == pytest.approx((*NAVY, 128), abs=3)


def test_an_icons_mask_stands_in_for_unused_alpha():
    assert np.array_equal(decode(forms.icon_with_unused_alpha()).pixels[..., 3] > 0, np.asarray(mark())[..., 3] > 0)


JPEG_KINDS = [{}, {"progressive": True}, {"optimize": True, "subsampling": 0}, {"restart_marker_rows": 1}]


@pytest.mark.parametrize("options", JPEG_KINDS, ids=str)
def test_a_jpeg_may_lack_its_end_marker_but_no_pixels(options):
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (48, 48, 3), np.uint8))
    for image in (clean(), noise):
        data = saved(image, "JPEG", **options)
        for lost in (1, 2):
            assert np.array_equal(decode(data[:-lost]).pixels, decode(data).pixels)
        markers = [at for at in range(len(data) // 2, len(data) - 2) if data[at] == 0xFF and data[at + 1]]
        for length in [len(data) - 9, *markers]:
            with pytest.raises(PictureError, match="cut off"):
                decode(data[:length])
        with pytest.raises(PictureError, match="cut off"):
            decode(data[: len(data) * 3 // 4] + bytes(len(data)))


@pytest.mark.parametrize("format", ["PNG", "JPEG", "WEBP", "TIFF"])
@pytest.mark.parametrize("damage", ["stray bytes", "as text"])
def test_a_damaged_signature_is_named_as_damage(format, damage):
    data = saved(clean(), format)
    data = b"\r\n" + data if damage == "stray bytes" else data.decode(errors="replace").encode()
    with pytest.raises(PictureError, match=f"(?i)the {format} .*(damaged|cut off)"):
        decode(data)


def test_any_change_to_a_pngs_signature_is_named_as_damage():
    data = saved(clean())
    changed = [data[:at] + b"?" + data[at + 1 :] for at in range(8)]
    for damaged in [*changed, data[:5], data[1:], data.replace(b"\r\n", b"\n"), data.replace(b"\n", b"\r\n")]:
        with pytest.raises(PictureError, match="PNG file is damaged"):
            decode(damaged)


def lettered_pdf(words, creator, shapes=b""):
    font = "/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    data = pdf(b"BT /F 5 Tf 9 99 Td (%b) Tj ET %b" % (words, shapes), page=font, extra=f"<</Creator({creator})>>")
    return data.replace(b"/Root 1 0 R", b"/Root 1 0 R/Info 5 0 R")


def test_illustrators_notice_is_not_taken_for_artwork():
    english = b"This is an Adobe Illustrator File that was saved without PDF Content."
    german = b"Diese Adobe Illustrator-Datei wurde ohne PDF-Inhalt gespeichert."
    for notice in (lettered_pdf(english, "Other"), lettered_pdf(german, "Adobe Illustrator 27")):
        with pytest.raises(PictureError, match="without PDF content"):
            decode(notice)
    assert decode(lettered_pdf(b"Acme", "Adobe Illustrator 27")).pixels.any()
    assert decode(lettered_pdf(german, "Adobe Illustrator 27", forms.pdf_shapes())).pixels.any()


@pytest.mark.parametrize(
    ("make", "parser", "most_calls"),
    [
        (forms.long_pdf, (pypdfium2.PdfDocument, "__init__"), 1),
        (forms.long_tiff, (TiffImagePlugin.ImageFileDirectory_v2, "load"), 5 * 40),
    ],
    ids=["PDF", "TIFF"],
)
def test_a_long_file_is_not_parsed_again_for_each_page(make, parser, most_calls, tmp_path, monkeypatch):
    path, padding = tmp_path / "long", b" " * 70_000
    path.write_bytes(make(40) + padding)
    shorter = make(3) + padding
    monkeypatch.setattr("logoseek.runtime.workers.child.serving", True)
    with mock.patch.object(*parser, autospec=True, side_effect=getattr(*parser)) as parse:
        assert [decode(path, page=page).size[0] for page in range(40)] == list(range(240, 280))
    assert 0 < parse.call_count <= most_calls
    path.write_bytes(shorter)
    assert page_count(path) == 3


def test_an_icon_is_read_at_its_largest_size():
    assert decode(forms.SAME_COLOURS["ico"]()).size == (128, 128)


@pytest.mark.parametrize("format", ["TIFF", "PDF"])
def test_pages(format, tmp_path):
    path = tmp_path / "pages"
    path.write_bytes(saved(clean(), format, save_all=True, append_images=[clean(100), clean(60)]))
    assert may_have_pages(path)
    assert page_count(path) == decode(path).pages == 3
    assert [decode(path, page=page).size[0] for page in range(3)] == [240, 100, 60]
    with pytest.raises(PictureError, match="no page 4: the file has 3 pages"):
        decode(path, page=3)


def test_thumbnails_and_animation_frames_are_not_pages():
    thumbnail = clean(30)
    thumbnail.encoderinfo = {"tiffinfo": {254: 1}}
    assert page_count(saved(clean(), "TIFF", save_all=True, append_images=[thumbnail])) == 1
    assert decode(forms.animation("GIF")).pages == 1


def test_a_pdf_page_is_transparent_unless_the_artwork_has_a_white_backing():
    assert decode(pdf()).pixels[0, 0, 3] == 0
    assert decode(forms.SAME_MARK["white pdf"]()).pixels[0, 0, 3] == 0
    backed = decode(forms.SAME_MARK["pdf on a white box"]()).pixels
    assert backed[0, 0].tolist() == [255, 255, 255]
    assert (np.abs(backed - np.array(NAVY)).max(axis=2) < 3).any()


@pytest.mark.parametrize("format", ["PNG", "JPEG", "GIF", "WEBP", "TIFF", "BMP", "AVIF", "JPEG2000", "PDF", "ICO"])
def test_a_cut_off_file_is_named_as_such(format):
    data = saved(clean(), format)
    with pytest.raises(PictureError, match="cut off"):
        decode(data[: len(data) // 2])


@pytest.mark.parametrize(
    ("source", "options", "cause"),
    [
        (b"", {}, "empty"),
        (b"<!DOCTYPE html>\n<html><body><svg></svg></body></html>", {}, "web page"),
        (b"%!PS-Adobe-3.0 EPSF-3.0", {}, "save it as PDF or SVG"),
        (b"BMW service notes, kept since 1998", {}, "not a picture"),
        (
            forms.photoshop(resources=b"8BIM" + struct.pack(">HHI", 1057, 0, 6) + b"\0\0\0\1\0\0"),
            {},
            "no flattened copy",
        ),
        (b"8BPS" + struct.pack(">H6xHIIHH", 1, 3, 9, 9, 16, 3), {}, "16 or 32 bits"),
        (svg()[:-20], {}, "cut off"),
        ("no such file.png", {}, "no such file"),
        (".", {}, "folder"),
        (42, {}, "not int"),
        (io.StringIO("text"), {}, "binary file"),
        (np.zeros((3, 64, 64), np.uint8), {}, "height, width"),
        (np.zeros((0, 4)), {}, "empty"),
        (np.eye(9), {"crop": (9, 0, 5, 5)}, "outside the picture, which is 9 x 9"),
        (np.eye(9), {"crop": (0, 0, 0, 5)}, "positive"),
        (np.eye(9), {"crop": (1, 2, 3)}, "four numbers"),
        (np.eye(9), {"page": 1}, "no page 2"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_its_cause(source, options, cause):
    with pytest.raises(PictureError, match=cause):
        decode(source, **options)


def test_a_crop_that_overhangs_is_cut_to_the_picture():
    assert decode(clean(), crop=(-10, 200, 100, 100)).region == (0, 200, 90, 40)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_named_pipe_is_refused_without_waiting(tmp_path):
    os.mkfifo(tmp_path / "pipe.png")
    with pytest.raises(PictureError, match="not a regular file"):
        decode(tmp_path / "pipe.png")


def test_heic_is_read_upright():
    """The file holds the test mark at 64 pixels. It is kept ready-made, since the extra has no encoder."""
    pytest.importorskip("pi_heif")
    decoded = decode(Path(__file__).with_name("sideways.heic"))
    assert decoded.size == (96, 72)
    assert decoded.pixels[36, 49].tolist() == pytest.approx(RED, abs=6)


def test_heic_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pi_heif", None)
    monkeypatch.setattr("logoseek.runtime.workers.child.serving", True)
    with pytest.raises(PictureError, match=r"logoseek\[heic\]"):
        decode(struct.pack(">I", 24) + b"ftypheic\0\0\0\0mif1heic")


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_damaged_files_decode_or_raise_picture_error():
    random = np.random.default_rng(1)
    refused = 0
    for data in [*(saved(clean(48), format) for format in ("PNG", "JPEG", "GIF", "WEBP", "ICO")), svg(), pdf()]:
        for _ in range(12):
            damaged = np.frombuffer(data, np.uint8).copy()
            damaged[random.integers(12, len(data), 3)] = random.integers(0, 256, 3)
            try:
                assert decode(damaged.tobytes()).pixels.dtype == np.uint8
            except PictureError as error:
                refused += 1
                assert "\n" not in str(error)
    assert refused > 10


def test_threads_get_what_one_thread_gets():
    files = [pdf(), svg(), saved(mark()), saved(clean(), "TIFF"), saved(clean(), "JPEG")] * 4
    with ThreadPoolExecutor(6) as threads:
        for data, decoded in zip(files, threads.map(decode, files), strict=True):
            assert np.array_equal(decoded.pixels, decode(data).pixels)


@pytest.mark.parametrize(
    ("name", "content", "wanted"),
    [
        ("no extension", saved(clean(8)), True),
        ("drawing.txt", svg(), True),
        ("broken.PNG", b"<html>", True),
        ("._logo.png", b"\0\x05\x16\x07\0\x02\0\0", False),
        (".DS_Store", b"\0\0\0\x01Bud1", False),
        ("Thumbs.db", b"\xd0\xcf\x11\xe0", False),
        ("page.html", b"<html><svg/></html>", False),
        ("notes.txt", b"BMW", False),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_is_picture(tmp_path, name, content, wanted):
    (tmp_path / name).write_bytes(content)
    assert is_picture(tmp_path / name) == wanted
