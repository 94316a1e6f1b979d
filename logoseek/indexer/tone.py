"""The `tone` member: where a part is light, dark and coloured, compared after alignment.

Edges say little about a blotchy scan or a blurred photograph; a thumbnail still does. Correlations ignore brightness
and contrast. Without an alignment, the two boxes are simply laid on each other. The member's own score is of the
ink; lightness and hue are evidence for a judge.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import cv2
import numpy as np

from logoseek.indexer.matcher import DISTANCE, EVIDENCE, SIMILARITY, Matcher, pair_kernel
from logoseek.indexer.part import Part, resize
from logoseek.runtime.jit import barrier, shared
from logoseek.runtime.kernel import Block, Kernel, f32, strided

INK_CELLS, COLOUR_CELLS = 16, 7
INK_AT = 2
COLOUR_AT = INK_AT + INK_CELLS**2
"""A row is the box's width and height, a thumbnail of the ink, and a smaller one in YCrCb."""
FLAT = 2
INK_FIT, DETAIL_FIT, INK_GAP, INK_OVERLAP, LIGHTNESS_FIT, HUE_FIT, HUE_LIKENESS, VIVIDNESS = range(
    EVIDENCE, EVIDENCE + 8
)

# Scratch. The query's thumbnails, resampled onto the mark's cells, are followed by the mark's in the same order.
INK_PLANE, COLOUR_PLANE = INK_CELLS**2, COLOUR_CELLS**2
INK, DETAIL, LIGHTNESS = 0, INK_PLANE, 2 * INK_PLANE
RED, BLUE, MARK = (LIGHTNESS + n * COLOUR_PLANE for n in (1, 2, 3))


@dataclass(frozen=True, kw_only=True)
class Tone(Matcher):
    name: ClassVar[str] = "tone"
    evidence: ClassVar[int] = VIVIDNESS + 1 - EVIDENCE

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(np.uint8)

    @property
    def width(self) -> int:
        return COLOUR_AT + 3 * COLOUR_CELLS**2

    def describe(self, part: Part) -> np.ndarray:
        height, width = part.ink.shape
        row = np.empty(self.width, np.uint8)
        row[:INK_AT] = [max(1, 255 * side // max(height, width)) for side in (width, height)]
        row[INK_AT:COLOUR_AT] = _thumbnail(part.ink, INK_CELLS).ravel()
        row[COLOUR_AT:] = cv2.cvtColor(_thumbnail(part.rgb, COLOUR_CELLS), cv2.COLOR_RGB2YCrCb).ravel()
        return row

    @property
    def kernel(self) -> Kernel:
        return pair_kernel(compare, lanes=32, reals=2 * MARK, microseconds=4)


def _thumbnail(pixels: np.ndarray, cells: int) -> np.ndarray:
    return cv2.resize(resize(pixels, 4 * cells, 4 * cells), (cells, cells), interpolation=cv2.INTER_AREA)


@shared
def compare(block: Block, query: Any, mark: Any, transform: Any, aligned: bool, options: Any, out: Any) -> None:
    reals = block.reals
    a, b, c, d, e, f = f32(1), f32(0), f32(0), f32(0), f32(1), f32(0)
    if aligned:
        width, height, across, down = f32(query[0]), f32(query[1]), f32(1) / f32(mark[0]), f32(1) / f32(mark[1])
        a, b, c = transform[0] * width * across, transform[1] * height * across, transform[2] * f32(255) * across
        d, e, f = transform[3] * width * down, transform[4] * height * down, transform[5] * f32(255) * down
    det = a * e - b * d if abs(a * e - b * d) > 1e-6 else f32(1e-6)
    back = (e / det, -b / det, (b * f - c * e) / det, -d / det, a / det, (c * d - a * f) / det)
    _overlay(block, query[INK_AT:], mark[INK_AT:], INK_CELLS, 1, back, reals[INK:])
    _overlay(block, query[COLOUR_AT:], mark[COLOUR_AT:], COLOUR_CELLS, 3, back, reals[LIGHTNESS:])
    barrier()
    for side in (reals[0:], reals[MARK:]):
        for cell in strided(block, INK_PLANE):
            side[DETAIL + cell] = 0
            if 0 < cell % INK_CELLS < INK_CELLS - 1 and INK_CELLS <= cell < INK_PLANE - INK_CELLS:
                around = side[cell - 1] + side[cell + 1] + side[cell - INK_CELLS] + side[cell + INK_CELLS]
                side[DETAIL + cell] = side[cell] - around / f32(4)
    barrier()
    if block.lane == 0:
        _report(reals, out)


@shared
def _report(reals: Any, out: Any) -> None:
    common = either = f32(1e-3)
    for cell in range(INK_PLANE):
        common, either = common + min(reals[cell], reals[MARK + cell]), either + max(reals[cell], reals[MARK + cell])
    out[INK_FIT], out[DETAIL_FIT] = _correlation(reals[INK:], INK_PLANE), _correlation(reals[DETAIL:], INK_PLANE)
    out[INK_GAP], out[INK_OVERLAP] = (either - common) / (255 * INK_PLANE), common / either
    apart = vivid_query = vivid_mark = f32(0)
    for cell in range(RED, MARK):
        apart += abs(reals[cell] - reals[MARK + cell])
        vivid_query += abs(reals[cell] - f32(128))
        vivid_mark += abs(reals[MARK + cell] - f32(128))
    out[LIGHTNESS_FIT] = _correlation(reals[LIGHTNESS:], COLOUR_PLANE)
    out[HUE_FIT] = (_correlation(reals[RED:], COLOUR_PLANE) + _correlation(reals[BLUE:], COLOUR_PLANE)) / 2
    out[HUE_LIKENESS] = 1 - (apart + 4 * COLOUR_PLANE) / (vivid_query + vivid_mark + 8 * COLOUR_PLANE)
    out[VIVIDNESS] = math.sqrt(min(vivid_query, vivid_mark) / (128 * COLOUR_PLANE))
    out[DISTANCE], out[SIMILARITY] = 1 - abs(out[INK_FIT]), min(max(abs(out[INK_FIT]), 0.01), 1.0)


@shared
def _overlay(block: Block, query: Any, mark: Any, cells: int, channels: int, back: tuple, out: Any) -> None:
    """Write the query's thumbnail, resampled onto the mark's cells, and the mark's, a plane for each channel."""
    zero, half, one, side = f32(0), f32(0.5), f32(1), f32(cells)
    for cell in strided(block, cells * cells):
        u, v = (f32(cell % cells) + half) / side - half, (f32(cell // cells) + half) / side - half
        x = (back[0] * u + back[1] * v + back[2] + half) * side - half
        y = (back[3] * u + back[4] * v + back[5] + half) * side - half
        beyond = max(-x, -y, x - side + one, y - side + one, zero)
        fade = max(zero, one - beyond) if channels == 1 else one
        x, y = min(max(x, zero), side - f32(1.0001)), min(max(y, zero), side - f32(1.0001))
        corner, x, y = (int(y) * cells + int(x)) * channels, x - f32(int(x)), y - f32(int(y))
        for channel in range(channels):
            at = corner + channel
            upper = f32(query[at]) * (one - x) + f32(query[at + channels]) * x
            lower = f32(query[at + cells * channels]) * (one - x) + f32(query[at + (cells + 1) * channels]) * x
            out[channel * cells * cells + cell] = fade * (upper * (one - y) + lower * y)
            out[MARK + channel * cells * cells + cell] = mark[cell * channels + channel]


@shared
def _correlation(plane: Any, count: int) -> float:
    """Pearson's r between a plane of the query's and the mark's, drawn towards 0 where they vary by about FLAT."""
    a = b = aa = bb = ab = f32(0)
    for n in range(count):
        x, y = plane[n] - plane[0], plane[MARK + n] - plane[MARK]
        a, b, aa, bb, ab = a + x, b + y, aa + x * x, bb + y * y, ab + x * y
    floor = count * FLAT * FLAT
    return (ab - a * b / count) / math.sqrt((aa - a * a / count + floor) * (bb - b * b / count + floor))
