"""Choose the part of a picture to look at: the user's crop, less any wide margins."""

from __future__ import annotations

import math
import operator
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from logoseek.errors import PictureError

LONG_SIDE = 1024
VECTOR_AREA = 400 * 400
FULL_VECTOR_ZOOM, FULL_VECTOR_AREAS = 3, (1e6, 16e6)
"""In full, a vector picture is drawn at so many pixels to its unit, if that gives an area in this range."""
FULL_VECTOR_SIDE = 16_384
WORTH_ZOOMING = 0.7
BORDER = 0.08
MARGIN_LEVELS = 3
NOISIEST_MARGIN = 12
ZOOMS = 3


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float


@dataclass(frozen=True)
class Decoded:
    pixels: np.ndarray
    """uint8 sRGB, (h, w, 3) or (h, w, 4) with straight alpha. Upright, and at most LONG_SIDE a side unless in full."""
    region: tuple[float, float, float, float]
    """The x, y, width and height that `pixels` covers, in the upright original's pixels."""
    size: tuple[int, int]
    """The upright original's width and height."""
    pages: int = 1


@dataclass(frozen=True)
class View:
    """Pixels, the box that they cover, and whether a closer look would show more."""

    pixels: np.ndarray
    box: Box
    reduced: bool


Crop = tuple[int, int, int, int]


class Render(Protocol):
    def __call__(self, box: Box, *, full: bool = False) -> View: ...


def window(size: tuple[float, float], crop: Crop | None) -> Box:
    """The crop, less any part that hangs over the picture's edge."""
    if crop is None:
        return Box(0, 0, *size)
    try:
        x, y, width, height = map(round, crop)
    except (TypeError, ValueError, OverflowError):
        raise PictureError(f"a crop is four numbers, x, y, width and height, not {crop!r}") from None
    named = f"the crop {x},{y},{width},{height}"
    if width <= 0 or height <= 0:
        raise PictureError(f"{named} needs a positive width and height")
    box = _overlap(Box(x, y, width, height), Box(0, 0, *size))
    if box.width <= 0 or box.height <= 0:
        raise PictureError(f"{named} lies outside the picture, which is {size[0]:.0f} x {size[1]:.0f} pixels")
    return box


def page_number(page: int) -> int:
    try:
        return operator.index(page)
    except TypeError:
        raise PictureError(f"a page is a whole number, not {page!r}") from None


def look(render: Render, size: tuple[float, float], crop: Crop | None, pages: int = 1, full: bool = False) -> Decoded:
    """Render the crop. While it shows a small mark within wide margins, render the mark's surroundings instead.

    In `full`, all of the crop is rendered, with all its detail.
    """
    view = render(window(size, crop), full=full)
    for _ in range(0 if full else ZOOMS):
        closer = _around_content(view) if view.reduced else None
        if closer is None:
            break
        view = render(closer)
    x, y, width, height = map(float, view.box)
    return Decoded(view.pixels, (x, y, width, height), (max(1, round(size[0])), max(1, round(size[1]))), pages)


def canvas(box: Box, full: bool = False) -> tuple[int, int]:
    """The columns and rows on which to draw this much of a vector picture."""
    area, (least, most) = box.width * box.height, FULL_VECTOR_AREAS
    wanted = min(max(area * FULL_VECTOR_ZOOM**2, least), most) if full else VECTOR_AREA
    scale = min(math.sqrt(wanted / area), (FULL_VECTOR_SIDE if full else LONG_SIDE) / max(box[2:]))
    return max(1, round(box.width * scale)), max(1, round(box.height * scale))


def extent(mask: np.ndarray) -> tuple[int, int, int, int] | None:
    """The left, top, right and bottom of what is true."""
    rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
    if rows.size == 0:
        return None
    return int(columns[0]), int(rows[0]), int(columns[-1]) + 1, int(rows[-1]) + 1


def _around_content(view: View) -> Box | None:
    found = _content(view.pixels)
    if found is None:
        return None
    left, top, right, bottom = found
    rows, columns = view.pixels.shape[:2]
    border = math.ceil(BORDER * max(right - left, bottom - top)) + 1
    across, down = view.box.width / columns, view.box.height / rows
    wanted = Box(
        view.box.x + (left - border) * across,
        view.box.y + (top - border) * down,
        (right - left + 2 * border) * across,
        (bottom - top + 2 * border) * down,
    )
    box = _overlap(wanted, view.box)
    narrower = max(box[2:]) < WORTH_ZOOMING * max(view.box[2:])
    return box if narrower or box.width * box.height < WORTH_ZOOMING**3 * view.box.width * view.box.height else None


def _content(pixels: np.ndarray) -> tuple[int, int, int, int] | None:
    """The extent of all that differs from the rim, if the rim is transparent or of one colour."""
    rim = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]]).astype(np.int16)
    if pixels.shape[2] == 4 and rim[:, 3].max() == 0:
        return extent(pixels[..., 3] > 0)
    ground = np.median(rim, axis=0).astype(np.int16)
    noise = int(np.abs(rim - ground).max())
    if noise > NOISIEST_MARGIN:
        return None
    tolerance = max(MARGIN_LEVELS, 2 * noise)
    rows, columns, channels = pixels.shape
    low, high = (np.tile(np.clip(ground + t, 0, 255).astype(np.uint8), columns) for t in (-tolerance, tolerance))
    flat = pixels.reshape(rows, -1)
    found = extent((flat < low) | (flat > high))
    return found and (found[0] // channels, found[1], math.ceil(found[2] / channels), found[3])


def _overlap(a: Box, b: Box) -> Box:
    x, y = max(a.x, b.x), max(a.y, b.y)
    return Box(x, y, min(a.x + a.width, b.x + b.width) - x, min(a.y + a.height, b.y + b.height) - y)
