import subprocess
import sys

import numpy as np
import pytest
from css_cases import GREEN, PAIRS, box, filled, html, page
from PIL import Image
from saved_forms import on, svg
from test_svg import embedded

from logoseek.errors import PictureError
from logoseek.indexer.decode import decode


def alike(one, other):
    first, second = (np.asarray(on("#fdb", Image.fromarray(pixels)), int) for pixels in (one, other))
    return (np.abs(first - second).max(axis=2) > 6).mean() < 0.006


@pytest.mark.parametrize("case", PAIRS)
def test_css_is_drawn_as_a_browser_draws_it(case):
    assert alike(*(decode(data).pixels for data in PAIRS[case]))


def test_css_is_resolved_in_an_embedded_svg():
    inner, plain = PAIRS["root background"]
    assert alike(decode(svg(embedded(inner))).pixels, decode(plain).pixels)


def test_html_gives_way_to_its_fallback():
    assert alike(decode(page(f"<switch>{html('', 'Acme')}{GREEN}</switch>")).pixels, decode(filled()).pixels)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (page(html("color: red", "Acme")), "HTML in a <foreignObject>"),
        (page(html("border: 9px solid red")), "HTML in a <foreignObject>"),
        (page(html("background: red; height: 50%")), "HTML in a <foreignObject>"),
        (svg(embedded(page(html("", "Acme")))), "HTML in a <foreignObject>"),
        (page(box('style="clip-path: circle(40%)"')), r"CSS circle\(\)"),
        (page(box(), "rect {mask-image: linear-gradient(red, transparent)}"), r"CSS linear-gradient\(\)"),
        (page(box('style="transform: perspective(9px) rotateY(9deg)"')), r"CSS perspective\(\)"),
        (page(box(), "svg {background: url(data:image/png;base64,AAAA)}"), "CSS background picture"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_drawn_is_named(data, cause):
    with pytest.raises(PictureError, match=f"{cause} cannot be drawn"):
        decode(data)


def test_damaged_css_is_drawn_or_refused():
    random = np.random.default_rng(0)
    drawn = 0
    for data, _ in PAIRS.values():
        damaged = bytearray(data)
        start = data.index(b"viewBox")
        damaged[random.integers(start, len(data) - 8)] = random.choice(list(b"(){},;:% 0-"))
        try:
            drawn += decode(bytes(damaged)).pixels.any()
        except PictureError as error:
            assert "SVG" in str(error)
    assert drawn > len(PAIRS) / 2


def test_a_plain_svg_does_not_load_the_css_libraries():
    script = "from logoseek.indexer.decode.svg import *; import sys; decode_svg(sys.stdin.buffer.read(), None)\n"
    script += "print('tinycss2' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], input=filled()).strip() == b"False"
