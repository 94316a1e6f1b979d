"""SVG, drawn at 96 pixels to the inch as a browser shows it in light mode. For workers only."""

from __future__ import annotations

import re
from xml.etree.ElementTree import Element, tostring

import numpy as np

from logoseek.errors import PictureError
from logoseek.indexer.decode import limits
from logoseek.indexer.decode.svg.embedded import rewrite_embedded
from logoseek.indexer.decode.svg.geometry import BROWSER_SIZE, CSS_LENGTH, stated_size
from logoseek.indexer.decode.svg.resvg import check_fonts, draw
from logoseek.indexer.decode.svg.tree import Allowance, check_repeats, parse
from logoseek.indexer.decode.view import Box, Crop, Decoded, View, canvas, extent, look
from logoseek.runtime import memory

UNSIZED_REACH = 8192
STYLED_TAGS = {"style", "foreignObject", "set", "animate", "animateTransform"}
PLAIN_COLOUR = re.compile(
    r"#(?:[\da-fA-F]{3}){1,2}|rgb\(\d+(?:, ?\d+){2}\)|none|black|white|currentColor|url\(#[\w.-]+\)"
)
PLAIN_NUMBER, NEVER = re.compile(r"[\d.]+(?:px|%)?"), re.compile(r"(?!)")
PLAIN = {
    **dict.fromkeys(("fill", "stroke", "color", "stop-color", "flood-color", "lighting-color"), PLAIN_COLOUR),
    **dict.fromkeys(("opacity", "fill-opacity", "stroke-opacity", "stroke-width", "font-size"), PLAIN_NUMBER),
    **dict.fromkeys(("clip-path", "mask", "filter"), PLAIN_COLOUR),
    **dict.fromkeys(("style", "vector-effect", "pathLength"), NEVER),
    **dict.fromkeys(("display", "visibility"), re.compile(r"[a-z]+")),
}
"""Attribute values that resvg reads as a browser does. A file with no others skips the CSS libraries."""
BULKY = {"d", "points", "href", "transform"}


def decode_svg(data: bytes, crop: Crop | None, full: bool = False) -> Decoded:
    used = Allowance()
    root = _document(data, used)
    documents = [root, *rewrite_embedded(root, used, _document)]
    text = "".join(piece for document in documents for each in document.iter("text") for piece in each.itertext())
    lettered = bool(text.strip())
    with memory.capped(limits.MAX_DRAWING_MEMORY):
        check_fonts(text)
        for document in documents if used.undrawable else []:
            _check_undrawable(document, used.undrawable, lettered)
        drawing = _Drawing(root, lettered)
        decoded = look(drawing.render, drawing.size, crop, full=full)
    if used.links and not decoded.pixels[..., 3].any():
        raise PictureError("the SVG only links to other files, which are never read: embed the picture")
    return decoded


def _document(data: bytes, used: Allowance) -> Element:
    root = parse(data, used)
    if root.attrib.keys() & {"transform", "display"} or any(map(_styled, root.iter())):
        from logoseek.indexer.decode.svg.css import resolve

        with memory.capped(limits.MAX_DRAWING_MEMORY):
            resolve(root, used)
    else:
        check_repeats(root)
    return root


def _styled(element: Element) -> bool:
    return element.tag in STYLED_TAGS or any(
        not PLAIN[key].fullmatch(value) if key in PLAIN else key not in BULKY and CSS_LENGTH.search(value)
        for key, value in element.attrib.items()
    )


def _check_undrawable(root: Element, causes: dict[Element, str], lettered: bool) -> None:
    """Refuse the picture if any element that cannot be drawn rightly would show in it."""
    elements = [element for element in root.iter() if element in causes]
    if not elements:
        return
    before = _Drawing(root, lettered)
    for element in elements:
        element.set("display", "none")
    whole = Box(0, 0, *before.size)
    if root in causes or not np.array_equal(before.render(whole).pixels, _Drawing(root, lettered).render(whole).pixels):
        named = " and ".join(dict.fromkeys(causes[element] for element in elements))
        raise PictureError(f"the SVG's {named} cannot be drawn: save the picture as PNG or PDF")


class _Drawing:
    """The document, placed inside an outer <svg> whose view box picks the part to draw."""

    def __init__(self, root: Element, lettered: bool) -> None:
        self._root = root
        self._lettered = lettered
        self.size = stated_size(root) or self._measured_size()
        self._content = self._placed(self.size)

    def render(self, box: Box, *, full: bool = False) -> View:
        return View(draw(self._content, box, canvas(box, full), self._lettered), box, reduced=True)

    def _placed(self, size: tuple[float, float]) -> str:
        self._root.attrib.update(x="0", y="0", width=repr(size[0]), height=repr(size[1]), overflow="visible")
        return tostring(self._root, "unicode")

    def _measured_size(self) -> tuple[float, float]:
        """A browser's default size, grown to hold what is drawn."""
        reach = Box(0, 0, UNSIZED_REACH, UNSIZED_REACH)
        pixels = draw(self._placed(BROWSER_SIZE), reach, canvas(reach), self._lettered)
        _, _, right, bottom = extent(pixels[..., 3] > 0) or (0, 0, 0, 0)
        step = UNSIZED_REACH / len(pixels)
        return max(BROWSER_SIZE[0], (right + 1) * step), max(BROWSER_SIZE[1], (bottom + 1) * step)
