"""The size and the view box of an SVG."""

from __future__ import annotations

import math
import re
from xml.etree.ElementTree import Element

from logoseek.indexer.decode.view import Box

PIXELS_PER_UNIT = {"": 1, "px": 1, "pt": 96 / 72, "pc": 16, "mm": 96 / 25.4, "cm": 96 / 2.54, "in": 96, "q": 96 / 101.6}
PIXELS_PER_UNIT |= {"em": 16, "rem": 16, "ex": 8, "ch": 8}
NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
LENGTH = re.compile(rf"\s*({NUMBER})\s*([a-z]*)\s*")
CSS_LENGTH = re.compile(r"(?:var|calc|min|max|clamp)\(|\d(?:rem|vw|vh)")
LARGEST_LENGTH = 1e12
BROWSER_SIZE = (300.0, 150.0)


def stated_size(root: Element) -> tuple[float, float] | None:
    width, height = _length(root.get("width", "")), _length(root.get("height", ""))
    if width and height:
        return width, height
    if (box := view_box(root)) is None:
        return None
    scale = width / box.width if width else height / box.height if height else 1
    return box.width * scale, box.height * scale


def view_box(element: Element) -> Box | None:
    values = numbers(element.get("viewBox", ""))
    return Box(*values) if len(values) == 4 and all(map(_sensible, values[2:])) else None


def numbers(text: str) -> list[float]:
    return [float(number) for number in re.findall(NUMBER, text)]


def _length(text: str) -> float | None:
    match = LENGTH.fullmatch(text.lower())
    length = float(match[1]) * PIXELS_PER_UNIT.get(match[2], math.nan) if match else math.nan
    return length if _sensible(length) else None


def _sensible(length: float) -> bool:
    return 1 / LARGEST_LENGTH < length < LARGEST_LENGTH
