"""The working picture: a mark on an opaque ground, trimmed and small. Every feature is a function of it alone."""

from __future__ import annotations

import math
import struct
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from logoseek.errors import PictureError
from logoseek.indexer import png
from logoseek.indexer.decode import Source, decode, portable
from logoseek.indexer.ground import border_ground, flatten
from logoseek.indexer.part import resize

Crop = tuple[int, int, int, int]

AREA = 168 * 168
LONGEST_SIDE = 448
MARGIN = 6
FLAT_TOLERANCE = 12
FLAT_SHARE, EXACT_SHARE = 0.9, 0.3
"""A ground is flat when this much of the border is about one colour, or this much is exactly one."""
EXACT_TOLERANCE, BLANK_RANGE = 3, 5
SHADE_STEP = 5
"""Channels are rounded to multiples of this, which no member notices, so that most marks fit a palette."""

# A private PNG chunk, marked unsafe to copy so that editors drop it, straight after the header.
_PLACE = struct.Struct(">4d2I")
_PLACE_NAME = b"lsPL"
_PLACE_HEAD = struct.pack(">I", _PLACE.size) + _PLACE_NAME
_PLACE_AT = png.AFTER_HEADER + len(_PLACE_HEAD)
_SMALL_FILE = 1 << 20
_SHADES = (np.rint(np.arange(256) / SHADE_STEP) * SHADE_STEP).astype(np.uint8)


@dataclass(frozen=True, eq=False)
class Picture:
    rgb: np.ndarray
    """(height, width, 3) uint8."""
    region: tuple[float, float, float, float]
    """The x, y, width and height that `rgb` covers, in the original's pixels."""
    size: tuple[int, int]
    """The original's width and height."""
    pages: int = 1

    @classmethod
    def read(cls, source: Source | Picture, *, crop: Crop | None = None, page: int = 0) -> Picture:
        if isinstance(source, Picture):
            if page != 0:
                raise PictureError("a Picture is one page; choose the page when you read it from its file")
            return source if crop is None else source._cropped(*crop)
        source = _loaded(portable(source))
        if crop is None and page == 0 and isinstance(source, bytes) and _is_working(source):
            return cls.from_bytes(source)
        decoded = decode(source, crop=crop, page=page)
        rgb, (x, y, width, height) = _reduce(decoded.pixels)
        rgb = cv2.LUT(rgb, _SHADES)
        left, top, covered_width, covered_height = decoded.region
        across, down = covered_width / decoded.pixels.shape[1], covered_height / decoded.pixels.shape[0]
        return cls(rgb, (left + x * across, top + y * down, width * across, height * down), decoded.size, decoded.pages)

    def _cropped(self, x: int, y: int, width: int, height: int) -> Picture:
        """The crop is in the original's pixels, as it is for a file."""
        left, top, covered_width, covered_height = self.region
        across, down = covered_width / self.rgb.shape[1], covered_height / self.rgb.shape[0]
        x0, x1 = max(0, math.floor((x - left) / across)), max(0, math.ceil((x + width - left) / across))
        y0, y1 = max(0, math.floor((y - top) / down)), max(0, math.ceil((y + height - top) / down))
        if width < 1 or height < 1 or self.rgb[y0:y1, x0:x1].size == 0:
            raise PictureError("the crop holds nothing of the picture")
        piece = Picture.read(self.rgb[y0:y1, x0:x1])
        u, v, w, h = piece.region
        return replace(
            self, rgb=piece.rgb, region=(left + (x0 + u) * across, top + (y0 + v) * down, w * across, h * down)
        )

    def to_bytes(self) -> bytes:
        """An ordinary PNG that also records the picture's place in the original."""
        return png.encode(self.rgb, png.chunk(_PLACE_NAME, _PLACE.pack(*self.region, *self.size)))

    @classmethod
    def from_bytes(cls, data: bytes) -> Picture:
        rgb = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR_RGB) if _is_working(data) else None
        if rgb is None:
            raise PictureError("the picture is damaged")
        x, y, width, height, original_width, original_height = _PLACE.unpack_from(data, _PLACE_AT)
        if not (1e-3 < width < 1e9 and 1e-3 < height < 1e9 and abs(x) < 1e9 and abs(y) < 1e9):
            raise PictureError("the picture is damaged")
        return cls(rgb, (x, y, width, height), (original_width, original_height))


def sendable(picture: Any) -> Any:
    """A source that stays as it is now, though the caller may fill the same array with its next picture."""
    source = picture if isinstance(picture, Picture) else portable(picture)
    return source.copy() if isinstance(source, np.ndarray) else source


def _is_working(data: bytes) -> bool:
    """Whether `to_bytes` wrote this, so that it must come back unchanged."""
    if not data.startswith(png.SIGNATURE) or data[png.AFTER_HEADER : _PLACE_AT] != _PLACE_HEAD:
        return False
    return max(struct.unpack_from(">II", data, 16)) <= LONGEST_SIDE + 2 * MARGIN


def _loaded(source: str | bytes | np.ndarray) -> str | bytes | np.ndarray:
    """A small file's bytes. The decoder deals with other files, and names what is wrong with them."""
    if isinstance(source, str):
        with suppress(OSError, ValueError):
            path = Path(source)
            if 0 < path.stat().st_size < _SMALL_FILE:
                return path.read_bytes()
    return source


def _reduce(pixels: np.ndarray) -> tuple[np.ndarray, tuple[float, float, float, float]]:
    """The working picture, and the rectangle of `pixels` that it covers."""
    x = y = 0
    ground = None
    if pixels.shape[2] == 4:
        alpha = cv2.extractChannel(pixels, 3)
        faintest, strongest = cv2.minMaxLoc(alpha)[:2]
        if faintest < min(250, strongest / 2 + 1):
            x, y, width, height = cv2.boundingRect(cv2.threshold(alpha, strongest / 16, 255, cv2.THRESH_BINARY)[1])
            if width == 0:
                raise PictureError("the picture is blank: every pixel is transparent")
            pixels = cv2.cvtColor(pixels[y : y + height, x : x + width], cv2.COLOR_RGBA2mRGBA)
            rgb, ground = flatten(_shrink(pixels))
        else:
            pixels = cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB)
    if ground is None:
        x, y, width, height, ground = _content(pixels)
        rgb = _shrink(pixels[y : y + height, x : x + width])
    if ground is None:
        return rgb, (x, y, width, height)
    margin = max(2, round(MARGIN * min(1, (rgb.shape[0] * rgb.shape[1] / AREA) ** 0.5)))
    across, down = margin * width / rgb.shape[1], margin * height / rgb.shape[0]
    rgb = cv2.copyMakeBorder(rgb, margin, margin, margin, margin, cv2.BORDER_CONSTANT, value=ground)
    return rgb, (x - across, y - down, width + 2 * across, height + 2 * down)


def _content(rgb: np.ndarray) -> tuple[int, int, int, int, tuple[int, ...] | None]:
    """The box around what differs from a flat ground, and that ground; the whole picture if there is none."""
    ground, share = border_ground(rgb, FLAT_TOLERANCE)
    flat = share >= FLAT_SHARE or border_ground(rgb, EXACT_TOLERANCE)[1] >= max(EXACT_SHARE, 0.8 * share)
    for tolerance in (FLAT_TOLERANCE, BLANK_RANGE):
        low, high = tuple(c - tolerance for c in ground), tuple(c + tolerance for c in ground)
        x, y, width, height = cv2.boundingRect(cv2.bitwise_not(cv2.inRange(rgb, low, high)))  # type: ignore[call-overload]
        if width:
            return (x, y, width, height, ground) if flat else (0, 0, rgb.shape[1], rgb.shape[0], None)
    raise PictureError("the picture is blank: it has only one colour")


def _shrink(pixels: np.ndarray) -> np.ndarray:
    height, width = pixels.shape[:2]
    scale = min((AREA / (height * width)) ** 0.5, LONGEST_SIDE / max(height, width))
    if scale >= 1:
        return pixels
    return resize(pixels, max(1, round(width * scale)), max(1, round(height * scale)))
