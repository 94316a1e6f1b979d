import base64
import gzip
import io
import socket
from urllib.parse import quote

import numpy as np
import pytest
import resvg_py
from PIL import Image
from saved_forms import COLOURED_SHAPES, RED, clean, saved, svg

from logoseek.errors import PictureError
from logoseek.indexer.decode import decode
from logoseek.indexer.decode.svg import decode_svg

FULL = 'width="240" height="240"'
GREEN = (0, 255, 0)


def embedded(data, media="image/svg+xml", size=FULL):
    return f'<image {size} href="data:{media};base64,{base64.b64encode(data).decode()}"/>'


def filtered(target):
    return f'<filter id="f"><feImage href="{target}"/></filter><rect {FULL} filter="url(#f)"/>'


def shows_green(data):
    return (decode(data).pixels == (*GREEN, 255)).all(axis=2).any()


@pytest.fixture
def local(tmp_path, monkeypatch):
    """A green picture on disk, also under names that look like a fragment and a data: URI."""
    for name in ("green.png", "#green", "data:green"):
        Image.new("RGB", (8, 8), GREEN).save(tmp_path / name, "PNG")
    (tmp_path / "green.svg").write_bytes(svg(f'<rect id="r" {FULL} fill="lime"/>'))
    (tmp_path / "green.xml").write_text(f'<rect {FULL} fill="lime"/>')
    (tmp_path / "green.css").write_text("* {fill: lime}")
    monkeypatch.chdir(tmp_path)
    return tmp_path


LINKS = {
    "href": lambda at: svg(f'<image {FULL} href="{at}/green.png"/>'),
    "xlink": lambda at: svg(f'<image {FULL} xlink:href="{at}/green.png"/>'),
    "other prefix": lambda at: svg(f'<image xmlns:q="http://www.w3.org/1999/xlink" {FULL} q:href="{at}/green.png"/>'),
    "prefixed tag": lambda at: svg(f'<s:image xmlns:s="http://www.w3.org/2000/svg" {FULL} href="{at}/green.png"/>'),
    "relative": lambda at: svg(f'<image {FULL} href="green.png"/>'),
    "file uri": lambda at: svg(f'<image {FULL} href="file://{at}/green.png"/>'),
    "svg": lambda at: svg(f'<image {FULL} href="{at}/green.svg"/>'),
    "use": lambda at: svg(f'<use href="{at}/green.svg#r"/>'),
    "fragment": lambda at: svg(f'<image {FULL} href="#green"/>'),
    "bad data uri": lambda at: svg(f'<image {FULL} href="data:green"/>'),
    "filter": lambda at: svg(filtered(f"{at}/green.png")),
    "filter fragment": lambda at: svg('<unknown id="green"/>' + filtered("#green")),
    "entity": lambda at: svg(f'<image {FULL} href="&p;"/>', before=f'<!DOCTYPE svg [<!ENTITY p "{at}/green.png">]>'),
    "external entity": lambda at: svg("&x;", before=f'<!DOCTYPE svg [<!ENTITY x SYSTEM "{at}/green.xml">]>'),
    "css": lambda at: svg(f'<style>@import url("{at}/green.css");</style>'),
    "nested": lambda at: svg(embedded(gzip.compress(LINKS["href"](at)))),
}


@pytest.mark.parametrize("link", LINKS)
def test_local_files_are_not_read(link, local):
    assert not shows_green(LINKS[link](local).replace(b"</svg>", COLOURED_SHAPES.encode() + b"</svg>"))


def test_resvg_by_itself_would_read_them(local):
    png = resvg_py.svg_to_bytes(LINKS["xlink"](local).decode())
    assert Image.open(io.BytesIO(png)).getpixel((120, 120)) == (*GREEN, 255)


def test_the_same_picture_shows_when_it_is_embedded(local):
    assert shows_green(svg(embedded((local / "green.png").read_bytes(), "image/png")))
    assert shows_green(svg(embedded(svg(embedded((local / "green.svg").read_bytes())))))
    assert shows_green(svg(f'<image {FULL} href="data:image/svg+xml,{quote((local / "green.svg").read_bytes())}"/>'))


def test_the_network_is_not_used():
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/x"
        body = f'<style>@import url("{url}");</style><image {FULL} href="{url}"/>{COLOURED_SHAPES}'
        decode(svg(body, before=f'<!DOCTYPE svg SYSTEM "{url}">'))
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_an_svg_that_is_only_a_link_says_so(local):
    with pytest.raises(PictureError, match="links to other files"):
        decode(LINKS["href"](local))


def test_an_embedded_picture_keeps_its_own_size_and_colours():
    pixels = decode(svg(embedded(saved(clean().convert("CMYK"), "JPEG"), "image/png", size=""))).pixels
    assert pixels[len(pixels) * 135 // 240, len(pixels) * 185 // 240].tolist() == pytest.approx((*RED, 255), abs=5)


@pytest.mark.parametrize(
    ("size", "wanted"),
    [
        ('width="25.4mm" height="2in" viewBox="0 0 240 240"', (96, 192)),
        ('width="72pt" viewBox="0,0,240,480"', (96, 192)),
        ('width="100%" viewBox="0 0 240 120"', (240, 120)),
        ('width="1e6" height="1e6" viewBox="0 0 240 240"', (10**6, 10**6)),
    ],
)
def test_sizes(size, wanted):
    decoded = decode(svg(size=size))
    assert decoded.size == wanted
    assert decoded.pixels[..., 3].any()


def test_a_background_style_is_painted():
    assert shows_green(svg(size=f'{FULL} style="background-color: #0f0"'))


@pytest.fixture
def no_system_fonts(monkeypatch):
    draw = resvg_py.svg_to_bytes
    monkeypatch.setattr(resvg_py, "svg_to_bytes", lambda text, **kw: draw(text, **kw | {"skip_system_fonts": True}))


def lettering(text, family="sans-serif"):
    return svg(f'<text x="10" y="130" font-size="60" font-family="{family}">{text}</text>')


@pytest.mark.parametrize("family", ["No Such Face", "serif", "monospace", "'Helvetica Neue', Arial, sans-serif"])
@pytest.mark.parametrize(("word", "other"), [("Acme", "Bolt"), ("Ωμέγα", "Знак!")])
def test_text_shows_without_system_fonts(no_system_fonts, family, word, other):
    first, second = (decode_svg(lettering(text, family), None).pixels for text in (word, other))
    assert first[..., 3].mean() > 3
    assert not np.array_equal(first, second)


def test_text_shows_in_a_nested_svg(no_system_fonts):
    assert decode_svg(svg(embedded(lettering("A&amp;B"))), None).pixels[..., 3].mean() > 3


@pytest.mark.parametrize("text", ["商標", "🚀", "\uf1d8"])
def test_letters_that_no_font_holds_are_named(no_system_fonts, text):
    with pytest.raises(PictureError, match=f"letter {text[0]}"):
        decode_svg(lettering(text), None)
