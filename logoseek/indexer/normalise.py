"""Neumann's normalisation (section 2): threshold, centroid, principal axis and scale."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from logoseek.indexer.part import Part
from logoseek.runtime.jit import compiled

MARGIN = 4
FILL = 0.9
"""How much of the picture's side the normalised mark spans."""


@dataclass(frozen=True)
class Normalised:
    """A mark with its centroid in the middle and its major axis level. It may still be upside down."""

    pixels: np.ndarray
    """(side, side) uint8: 1 on ink, 0 on the ground."""
    axis: float
    """The major axis in the part, in radians from x towards y."""
    to_unit: np.ndarray
    """(2, 3): the affine map from these pixels to the part's unit frame."""


def reduced(part: Part, side: int) -> np.ndarray:
    """The part's ink, made smaller if it is larger than `side`."""
    return part.square(side, MARGIN) if max(part.ink.shape) > side else np.ascontiguousarray(part.ink)


@lru_cache(maxsize=16)
def normalise(part: Part, side: int, threshold: float) -> Normalised:
    """Invariant to position and scale, and to turns up to a half-turn. `threshold` is a share of the strongest ink."""
    ink = reduced(part, side)
    to_ink, axis, level = _frame(ink, side, threshold)
    warped = cv2.warpAffine(ink, to_ink, (side, side), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    to_ink[:, 2] -= (ink.shape[1] - 1) / 2, (ink.shape[0] - 1) / 2
    span = side - 2 * MARGIN if max(part.ink.shape) > side else max(ink.shape)
    return Normalised((warped > level).view(np.uint8), axis, to_ink / span)


@compiled
def _frame(ink: np.ndarray, side: int, threshold: float) -> tuple[np.ndarray, float, int]:
    """The affine map from normalised pixels to the ink's, the major axis, and the level above which ink counts."""
    height, width = ink.shape
    peak = 0
    for y in range(height):
        for x in range(width):
            peak = max(peak, ink[y, x])
    level = int(peak * threshold)

    n = sx = sy = sxx = sxy = syy = 0
    for y in range(height):
        count = first = second = 0
        for x in range(width):
            on = 1 if ink[y, x] > level else 0
            count += on
            first += on * x
            second += on * x * x
        n, sx, sy = n + count, sx + first, sy + count * y
        sxx, sxy, syy = sxx + second, sxy + first * y, syy + count * y * y
    cx, cy = sx / max(n, 1), sy / max(n, 1)
    axis = math.atan2(2.0 * (n * sxy - sx * sy), float(n * (sxx - syy) - sx * sx + sy * sy)) / 2
    cos, sin = math.cos(axis), math.sin(axis)

    reach = 0.0
    for y in range(height):
        left, right = 0, width - 1
        while left < width and ink[y, left] <= level:
            left += 1
        while right > left and ink[y, right] <= level:
            right -= 1
        if left < width:
            for x in (left, right):
                reach = max(reach, abs((x - cx) * cos + (y - cy) * sin), abs((y - cy) * cos - (x - cx) * sin))

    scale, middle = (2 * reach + 1) / (FILL * side), (side - 1) / 2
    to_ink = np.empty((2, 3))
    to_ink[0, 0], to_ink[0, 1], to_ink[0, 2] = scale * cos, -scale * sin, cx - scale * middle * (cos - sin)
    to_ink[1, 0], to_ink[1, 1], to_ink[1, 2] = scale * sin, scale * cos, cy - scale * middle * (sin + cos)
    return to_ink, axis, level
