import gzip
import io
import struct
import warnings
import zlib

import pytest
from PIL import Image
from saved_forms import COLOURED_SHAPES, clean, pdf, raw_png, saved, svg
from test_svg import embedded

from logoseek.errors import PictureError
from logoseek.indexer.decode import MAX_BYTES, decode

HUGE_PNG = raw_png(30_000, 30_000, 8, 6)


def packed_zeros(mebibytes):
    packer = zlib.compressobj()
    head, block = (packer.compress(bytes(1 << 20)) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    return head + block * mebibytes


def huge(format, at, layout, *size):
    data = bytearray(saved(clean(16), format))
    struct.pack_into(layout, data, at(data), *size)
    return bytes(data)


def nested(levels):
    return svg(embedded(nested(levels - 1))) if levels else svg()


def multiplied(template, first):
    return first + "".join(template(level) for level in range(1, 10))


PAST_A_LIMIT = {
    "png": lambda: HUGE_PNG,
    "thin png": lambda: raw_png(1, 200_000_000, 1, 0),
    "jpeg": lambda: huge("JPEG", lambda data: data.index(b"\xff\xc0") + 5, ">HH", 60_000, 60_000),
    "gif": lambda: huge("GIF", lambda data: 6, "<HH", 60_000, 60_000),
    "bmp": lambda: huge("BMP", lambda data: 18, "<ii", 60_000, 60_000),
    "webp": lambda: huge("WEBP", lambda data: 26, "<HH", 16_000, 16_000),
    "tiff": lambda: huge("TIFF", lambda data: 18, "<I", 90_000_000),
    "png in an icon": lambda: struct.pack("<3H4B2H2I", 0, 1, 1, 16, 16, 0, 0, 1, 32, len(HUGE_PNG), 22) + HUGE_PNG,
    "tiff pages": lambda: saved(tiny := Image.new("1", (1, 1)), "TIFF", save_all=True, append_images=[tiny] * 1000),
    "pdf pages": lambda: pdf(pages=1001),
    "pdf stream": lambda: pdf(packed_zeros(3000), stream="/Filter/FlateDecode"),
    "pdf stream packed twice": lambda: pdf(
        zlib.compress(packed_zeros(3000)), stream="/Filter[/FlateDecode/FlateDecode]"
    ),
    "picture in a pdf": lambda: pdf(
        b"240 0 0 240 0 0 cm /I Do",
        page="/Resources<</XObject<</I 5 0 R>>>>",
        extra="<</Subtype/Image/Width 60000/Height 60000/BitsPerComponent 8/ColorSpace/DeviceGray/Length 1>>"
        "\nstream\n0\nendstream",
    ),
    "svgz": lambda: gzip.compress(b"<svg>") + gzip.compress(b" " * (1 << 20)) * 3000,
    "svgz in an svg": lambda: svg(embedded(PAST_A_LIMIT["svgz"]())),
    "png in an svg": lambda: svg(embedded(HUGE_PNG, "image/png")),
    "many pngs in an svg": lambda: svg(embedded(raw_png(10_000, 10_000, 8, 6), "image/png") * 4),
    "svg in svg": lambda: nested(5),
    "svg elements": lambda: svg("<g/>" * 200_001),
    "svg depth": lambda: svg("<g>" * 5000 + "</g>" * 5000),
    "svg use": lambda: svg(
        multiplied(lambda n: f'<g id="a{n}">' + f'<use href="#a{n - 1}"/>' * 10 + "</g>", '<rect id="a0"/>')
    ),
    "svg entities": lambda: svg(
        "<text>&a9;</text>",
        before="<!DOCTYPE svg ["
        + multiplied(lambda n: f'<!ENTITY a{n} "{f"&a{n - 1};" * 10}">', '<!ENTITY a0 "a">')
        + "]>",
    ),
    "css variables": lambda: svg(
        "<style>svg {" + multiplied(lambda n: f"--a{n}: {f'var(--a{n - 1})' * 10};", "--a0: a;") + "}</style>"
    ),
    "css nesting": lambda: svg("<style>" + "g {" * 5000 + "</style>"),
    "svg long entity": lambda: svg("&a;" * 50_000, before=f'<!DOCTYPE svg [<!ENTITY a "{"a" * 50_000}">]>'),
}


@pytest.mark.parametrize("case", PAST_A_LIMIT)
def test_input_past_a_limit_is_refused(case):
    with pytest.raises(PictureError, match="limit"):
        decode(PAST_A_LIMIT[case]())


def test_a_file_past_the_byte_limit_is_refused_unread(tmp_path):
    path = tmp_path / "long.png"
    with path.open("wb") as file:
        file.write(saved(clean()))
        file.truncate(MAX_BYTES + 1)
    with path.open("rb") as file:
        for source in (path, file):
            with pytest.raises(PictureError, match="limit of 1,024 MiB"):
                decode(source)


def test_250_megapixels_are_read_and_pillows_own_guard_stays_up():
    width, height = 20_000, 12_500
    blank, inked = b"\0" + b"\xff" * 2500, b"\0" + b"\xff" * 1000 + bytes(50) + b"\xff" * 1450
    data = raw_png(width, height, 1, 0, blank * 6000 + inked * 400 + blank * 6100)
    with warnings.catch_warnings(action="error"):
        decoded = decode(data)
    assert decoded.size == (width, height)
    assert (decoded.pixels[..., 0] == 0).sum() == 400 * 400
    with pytest.raises(Image.DecompressionBombError):
        Image.open(io.BytesIO(data))


def test_a_tiff_may_be_larger_than_pillow_allows():
    page = Image.new("1", (20_000, 10_000), 1)
    page.paste(0, (9000, 5000, 9400, 5400))
    assert (decode(saved(page, "TIFF")).pixels[..., 0] == 0).sum() == 400 * 400


def test_a_jpeg_may_be_larger_than_pillow_allows():
    photograph, limit = Image.new("L", (20_000, 10_000), 255), Image.MAX_IMAGE_PIXELS
    photograph.paste(0, (2000, 1000, 18_000, 9000))
    with warnings.catch_warnings(action="error"):
        assert decode(saved(photograph, "JPEG")).size == photograph.size
    assert limit == Image.MAX_IMAGE_PIXELS


def test_a_drawing_that_wants_all_memory_costs_only_itself():
    tile = '<pattern id="p" width="20000" height="20000" patternUnits="userSpaceOnUse"><rect width="9" height="9"/>'
    with pytest.raises(PictureError, match="memory"):
        decode(svg(f'{tile}</pattern><rect width="240" height="240" fill="url(#p)"/>'))
    assert decode(svg(COLOURED_SHAPES)).pixels.any()
