"""SVG, drawn by resvg at 96 pixels to the inch. For workers only."""

from __future__ import annotations

import io
import math
import os
import re
import unicodedata
from functools import lru_cache
from pathlib import Path
from xml.etree.ElementTree import Element, tostring

import numpy as np
import resvg_py
from PIL import Image

from logoseek import memory
from logoseek.errors import PictureError
from logoseek.indexer.decode import limits
from logoseek.indexer.decode.svg_embedded import rewrite_embedded
from logoseek.indexer.decode.svg_tree import SVG_NAMESPACE, Allowance, parse
from logoseek.indexer.decode.view import Box, Crop, Decoded, View, canvas, extent, look

FONT_FILE = Path(__file__).with_name("fonts") / "DejaVuSans.ttf"
FONT_FAMILY = "DejaVu Sans"
FAMILY_OPTIONS = ("font", "serif", "sans_serif", "cursive", "fantasy", "monospace")
LAST_SURE_CHARACTER = "\u024f"
NO_CHARACTER = "\U0010fffd"
CHARACTERS_CHECKED = 16

PIXELS_PER_UNIT = {"": 1, "px": 1, "pt": 96 / 72, "pc": 16, "mm": 96 / 25.4, "cm": 96 / 2.54, "in": 96, "em": 16}
NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
LENGTH = re.compile(rf"\s*({NUMBER})\s*([a-z]*)\s*")
LARGEST_LENGTH = 1e12
BROWSER_SIZE = (300.0, 150.0)
UNSIZED_REACH = 8192

VARIABLE = re.compile(r"(?<![\w-])(--[\w-]+)\s*:([^;}]{1,64})(?=[;}]|\Z)")
VARIABLE_USE = re.compile(r"var\(\s*(--[\w-]+)\s*(?:,((?:[^()]|\([^()]{0,64}\)){0,64}))?\)")
BACKGROUND = re.compile(r"background(?:-color)?\s*:\s*(#[0-9a-fA-F]+|[a-zA-Z]+(?:\([\d\s.,%]*\))?)")


def decode_svg(data: bytes, crop: Crop | None) -> Decoded:
    used = Allowance()
    root = parse(data, used)
    _resolve_variables(root, used)
    documents = [root, *rewrite_embedded(root, used)]
    text = "".join(piece for document in documents for each in document.iter("text") for piece in each.itertext())
    with memory.capped(limits.MAX_DRAWING_MEMORY):
        _check_fonts(text)
        drawing = _Drawing(root, lettered=bool(text.strip()))
        decoded = look(drawing.render, drawing.size, crop)
    if used.links and not decoded.pixels[..., 3].any():
        raise PictureError("the SVG only links to other files, which are never read: embed the picture")
    return decoded


class _Drawing:
    """The document, placed inside an outer <svg> whose view box picks the part to draw."""

    def __init__(self, root: Element, lettered: bool) -> None:
        self._root = root
        self._lettered = lettered
        background = BACKGROUND.search(root.get("style", ""))
        self._background = background[1] if background and background[1] != "none" else None
        self.size = _stated_size(root) or self._measured_size()
        self._content = self._placed(self.size)

    def render(self, box: Box) -> View:
        content = self._content
        if self._background:
            ground = f'<rect x="{box.x}" y="{box.y}" width="100%" height="100%" style="fill:{self._background}"/>'
            content = ground + content
        return View(_draw(content, box, canvas(box), self._lettered), box, reduced=True)

    def _placed(self, size: tuple[float, float]) -> str:
        self._root.attrib.update(x="0", y="0", width=repr(size[0]), height=repr(size[1]), overflow="visible")
        return tostring(self._root, "unicode")

    def _measured_size(self) -> tuple[float, float]:
        """A browser's default size, grown to hold what is drawn."""
        reach = Box(0, 0, UNSIZED_REACH, UNSIZED_REACH)
        pixels = _draw(self._placed(BROWSER_SIZE), reach, canvas(reach), self._lettered)
        _, _, right, bottom = extent(pixels[..., 3] > 0) or (0, 0, 0, 0)
        step = UNSIZED_REACH / len(pixels)
        return max(BROWSER_SIZE[0], (right + 1) * step), max(BROWSER_SIZE[1], (bottom + 1) * step)


def _draw(content: str, box: Box, size: tuple[int, int], lettered: bool) -> np.ndarray:
    columns, rows = size
    if lettered:
        # resvg loads no fonts unless the outermost document has a text element.
        content += "<text/>"
    document = (
        f'<svg xmlns="{SVG_NAMESPACE}" width="{columns}" height="{rows}" preserveAspectRatio="none"'
        f' viewBox="{" ".join(map(repr, map(float, box)))}">{content}</svg>'
    )
    options: dict = {"skip_system_fonts": not lettered, "resources_dir": os.devnull, "dpi": 96}
    if lettered:
        options |= {f"{name}_family": FONT_FAMILY for name in FAMILY_OPTIONS} | {"font_files": [str(FONT_FILE)]}
    try:
        png = resvg_py.svg_to_bytes(document, width=columns, height=rows, **options)
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # A Rust panic is no Exception.
        raise PictureError(f"the SVG cannot be drawn ({' '.join(str(error).split())})") from None
    return np.asarray(Image.open(io.BytesIO(png), formats=["PNG"]))


def _stated_size(root: Element) -> tuple[float, float] | None:
    width, height = _length(root.get("width", "")), _length(root.get("height", ""))
    numbers = [float(number) for number in re.findall(NUMBER, root.get("viewBox", ""))]
    if width and height:
        return width, height
    if len(numbers) != 4 or not all(map(_sensible, numbers[2:])):
        return None
    scale = width / numbers[2] if width else height / numbers[3] if height else 1
    return numbers[2] * scale, numbers[3] * scale


def _length(text: str) -> float | None:
    match = LENGTH.fullmatch(text.lower())
    length = float(match[1]) * PIXELS_PER_UNIT.get(match[2], math.nan) if match else math.nan
    return length if _sensible(length) else None


def _sensible(length: float) -> bool:
    return 1 / LARGEST_LENGTH < length < LARGEST_LENGTH


def _resolve_variables(root: Element, used: Allowance) -> None:
    """resvg knows no CSS variables. Each takes its first declared value, since dark themes are declared later."""
    sheets = list(root.iter("style"))
    styles = [sheet.text or "" for sheet in sheets] + [element.get("style", "") for element in root.iter()]
    values = dict(reversed([pair for style in styles if "--" in style for pair in VARIABLE.findall(style)]))

    def value(match: re.Match[str]) -> str:
        text = (values.get(match[1]) or match[2] or "currentColor").strip()
        used.spend(len(text))
        return text

    for sheet in sheets:
        sheet.text = VARIABLE_USE.sub(value, sheet.text or "")
    for element in root.iter():
        for key, text in element.attrib.items():
            if key != "href" and "var(" in text:
                element.set(key, VARIABLE_USE.sub(value, text))


def _check_fonts(text: str) -> None:
    """A letter that no font holds is drawn as an empty box, which would make unlike wordmarks match."""
    letters = [c for c in dict.fromkeys(text) if c > LAST_SURE_CHARACTER and unicodedata.category(c)[0] in "LN"]
    for letter in letters[:CHARACTERS_CHECKED]:
        if _glyph(letter) == _glyph(NO_CHARACTER):
            raise PictureError(f"no installed font has the SVG's letter {letter}: install one, or outline the text")


@lru_cache(maxsize=1024)
def _glyph(character: str) -> bytes:
    return _draw(f'<text x="8" y="24">{character}</text>', Box(0, 0, 32, 32), (32, 32), lettered=True).tobytes()
