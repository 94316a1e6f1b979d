"""The working picture: a mark on an opaque ground, trimmed and small. Every feature is a function of it alone."""

from __future__ import annotations

import struct
import zlib
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from logoseek.errors import PictureError
from logoseek.indexer.decode import Source, decode, portable
from logoseek.indexer.ground import border_ground, flatten
from logoseek.indexer.part import resize

AREA = 168 * 168
LONGEST_SIDE = 448
MARGIN = 6
FLAT_TOLERANCE = 12
FLAT_SHARE, EXACT_SHARE = 0.9, 0.3
"""A ground is flat when this much of the border is about one colour, or this much is exactly one."""
BLANK_RANGE = 3

# A private PNG chunk, marked unsafe to copy so that editors drop it, straight after the header.
_PLACE = struct.Struct(">4d3I")
_CHUNK_AT, _CHUNK_NAME = 33, b"lsPL"
_CHUNK_HEAD = struct.pack(">I", _PLACE.size) + _CHUNK_NAME
_PNG_OPTIONS = (cv2.IMWRITE_PNG_COMPRESSION, 1, cv2.IMWRITE_PNG_STRATEGY, cv2.IMWRITE_PNG_STRATEGY_RLE)
_PNG_OPTIONS += (cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_FILTER_UP)  # type: ignore[assignment]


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
    def read(cls, source: Source | Picture, *, crop: tuple[int, int, int, int] | None = None, page: int = 0) -> Picture:
        if isinstance(source, Picture):
            return source
        source = portable(source)
        if crop is None and page == 0 and (png := _working_png(source)):
            return cls.from_bytes(png)
        decoded = decode(source, crop=crop, page=page)
        rgb, (x, y, width, height) = _reduce(decoded.pixels)
        left, top, covered_width, covered_height = decoded.region
        across, down = covered_width / decoded.pixels.shape[1], covered_height / decoded.pixels.shape[0]
        return cls(rgb, (left + x * across, top + y * down, width * across, height * down), decoded.size, decoded.pages)

    def to_bytes(self) -> bytes:
        """An ordinary PNG that also records the picture's place in the original."""
        red, green, blue = cv2.split(self.rgb)
        grey = not (cv2.norm(red, green, cv2.NORM_INF) or cv2.norm(red, blue, cv2.NORM_INF))
        png = cv2.imencode(".png", red if grey else cv2.merge((blue, green, red)), _PNG_OPTIONS)[1].tobytes()
        place = _PLACE.pack(*self.region, *self.size, self.pages)
        chunk = _CHUNK_HEAD + place + struct.pack(">I", zlib.crc32(_CHUNK_NAME + place))
        return png[:_CHUNK_AT] + chunk + png[_CHUNK_AT:]

    @classmethod
    def from_bytes(cls, png: bytes) -> Picture:
        rgb = cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_COLOR_RGB) if _is_working(png) else None
        if rgb is None:
            raise PictureError("the picture is damaged")
        x, y, width, height, original_width, original_height, _ = _PLACE.unpack_from(png, _CHUNK_AT + len(_CHUNK_HEAD))
        if not (1e-3 < width < 1e9 and 1e-3 < height < 1e9 and abs(x) < 1e9 and abs(y) < 1e9):
            raise PictureError("the picture is damaged")
        return cls(rgb, (x, y, width, height), (original_width, original_height))


def _is_working(png: bytes) -> bool:
    if png[_CHUNK_AT : _CHUNK_AT + len(_CHUNK_HEAD)] != _CHUNK_HEAD or not png.startswith(b"\x89PNG"):
        return False
    width, height = struct.unpack_from(">II", png, 16)
    return max(width, height) <= LONGEST_SIDE + 2 * MARGIN


def _working_png(source: str | bytes | np.ndarray) -> bytes | None:
    """The bytes of a picture that `to_bytes` wrote, which must come back unchanged."""
    if isinstance(source, str) and Path(source).is_file():
        try:
            with Path(source).open("rb") as file:
                head = file.read(_CHUNK_AT + len(_CHUNK_HEAD))
                return head + file.read(4 * (LONGEST_SIDE + 2 * MARGIN) ** 2) if _is_working(head) else None
        except OSError:
            return None  # The decoder names the cause.
    return source if isinstance(source, bytes) and _is_working(source) else None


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
        return np.ascontiguousarray(rgb), (x, y, width, height)
    margin = max(2, round(MARGIN * min(1, (rgb.shape[0] * rgb.shape[1] / AREA) ** 0.5)))
    across, down = margin * width / rgb.shape[1], margin * height / rgb.shape[0]
    rgb = cv2.copyMakeBorder(rgb, margin, margin, margin, margin, cv2.BORDER_CONSTANT, value=ground)
    return rgb, (x - across, y - down, width + 2 * across, height + 2 * down)


def _content(rgb: np.ndarray) -> tuple[int, int, int, int, tuple[int, ...] | None]:
    """The box around what differs from a flat ground, and that ground; the whole picture if there is none."""
    ground, share = border_ground(rgb, FLAT_TOLERANCE)
    flat = share >= FLAT_SHARE or border_ground(rgb, BLANK_RANGE)[1] >= max(EXACT_SHARE, 0.8 * share)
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
