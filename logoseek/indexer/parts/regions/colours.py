"""Regions that colour sets apart."""

from __future__ import annotations

from collections.abc import Iterator

import cv2
import numpy as np

from logoseek.indexer.parts.regions.region import WIDE, Bounds, Region, masked
from logoseek.indexer.parts.scene import Scene
from logoseek.runtime.jit import compiled

COLOUR_GAP = 70
STRAY_SHARE = 0.15


@compiled
def main_colours(rgb: np.ndarray, core: np.ndarray) -> np.ndarray:
    """(n, 4): up to four distinct colours of the pixels in `core`, commonest first, with their shares."""
    bins = np.zeros((216, 4))
    total = 1e-9
    for y in range(0, core.shape[0], 2):
        for x in range(y // 2 % 2, core.shape[1], 2):
            if core[y, x]:
                n = rgb[y, x, 0] // 43 * 36 + rgb[y, x, 1] // 43 * 6 + rgb[y, x, 2] // 43
                for c in range(3):
                    bins[n, c] += rgb[y, x, c]
                bins[n, 3] += 1
                total += 1
    colours = np.zeros((4, 4))
    count = 0
    while count < 4:
        best = 0
        for n in range(216):
            if bins[n, 3] > bins[best, 3]:
                best = n
        if bins[best, 3] < 0.02 * total:
            break
        for c in range(3):
            colours[count, c] = bins[best, c] / bins[best, 3]
        for n in range(216):
            if bins[n, 3]:
                gap = 0.0
                for c in range(3):
                    gap = max(gap, abs(bins[n, c] / bins[n, 3] - colours[count, c]))
                if gap < COLOUR_GAP:
                    colours[count, 3] += bins[n, 3] / total
                    bins[n, 3] = 0
        count += 1
    return colours[:count]


@compiled
def _nearest_colour(rgb: np.ndarray, mask: np.ndarray, colours: np.ndarray, ground: np.ndarray) -> np.ndarray:
    """1 + the index of the colour that each ink pixel is, allowing for a blend with the ground; 0 elsewhere."""
    out = np.zeros(mask.shape, np.uint8)
    for y in range(mask.shape[0]):
        for x in range(mask.shape[1]):
            if mask[y, x]:
                r, g, b = rgb[y, x, 0] - ground[0], rgb[y, x, 1] - ground[1], rgb[y, x, 2] - ground[2]
                least = 1e9
                for n in range(len(colours)):
                    cr, cg, cb = colours[n, 0] - ground[0], colours[n, 1] - ground[1], colours[n, 2] - ground[2]
                    blend = min(1.0, max(0.6, (r * cr + g * cg + b * cb) / (cr * cr + cg * cg + cb * cb + 1)))
                    miss = (r - blend * cr) ** 2 + (g - blend * cg) ** 2 + (b - blend * cb) ** 2 + 3000 * (1 - blend)
                    if miss < least:
                        least, out[y, x] = miss, n + 1
    return out


def _main_body(mask: np.ndarray) -> np.ndarray:
    """Drop, in place, the stray columns at either end that a wide gap cuts off from nearly all the ink."""
    columns = cv2.reduce(mask, 0, cv2.REDUCE_SUM, dtype=cv2.CV_32S)[0]
    first, last = _body_columns(columns, mask.shape[0] // 6 + 1)
    mask[:, :first] = mask[:, last:] = 0
    return mask


@compiled
def _body_columns(columns: np.ndarray, gap: int) -> tuple[int, int]:
    total = seen = empty = first = 0
    for x in range(len(columns)):
        total += columns[x]
    for x in range(len(columns)):
        seen += columns[x]
        empty = 0 if columns[x] else empty + 1
        if empty == gap and seen < STRAY_SHARE * total:
            first = x
        elif empty == gap and seen > (1 - STRAY_SHARE) * total:
            return first, x
    return first, len(columns)


def by_colour(scene: Scene, outer: Bounds) -> Iterator[Region]:
    """Each main colour of the ink against the rest."""
    square = np.ones((3, 3), np.uint8)
    colours = main_colours(scene.rgb, cv2.erode(scene.mask, square))
    if len(colours) < 2:
        return
    nearest = _nearest_colour(scene.rgb, scene.mask, colours, np.array(scene.ground, float))
    wide = outer[2] - outer[0] > WIDE * (outer[3] - outer[1])
    for number in range(min(2, len(colours) - 1)):
        this = cv2.compare(nearest, number + 1, cv2.CMP_EQ)  # type: ignore[call-overload]
        for mask, prior in ((cv2.subtract(scene.mask, this), 0.8), (this, 0.6)):
            mask = cv2.bitwise_and(mask, cv2.dilate(_main_body(cv2.erode(mask, square)), square, iterations=2))
            yield from masked(scene, mask, prior * (1 if wide else 0.6) * 0.7**number)
