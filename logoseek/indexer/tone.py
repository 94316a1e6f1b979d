"""The `tone` member: where a part is light, dark and coloured, compared after alignment.

Edges say little about a blotchy scan or a blurred photograph; a thumbnail still does. Correlations ignore brightness
and contrast. Without an alignment, the two boxes are simply laid on each other. The member's own score is of the
ink; lightness and hue are evidence for a judge.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import ClassVar

import cv2
import numpy as np

from logoseek.indexer.member import Member, Outcome, Pairs
from logoseek.indexer.part import Part, resize
from logoseek.jit import compiled

INK_CELLS, COLOUR_CELLS = 16, 7
INK_AT = 2
COLOUR_AT = INK_AT + INK_CELLS**2
"""A row is the box's width and height, a thumbnail of the ink, and a smaller one in YCrCb."""
FLAT = 2
EVIDENCE = 8


@dataclass(frozen=True, kw_only=True)
class Tone(Member):
    name: ClassVar[str] = "tone"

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

    def compare(self, pairs: Pairs) -> Outcome:
        queries, marks = pairs.queries[pairs.query_rows], pairs.marks[pairs.mark_rows]
        evidence = _agreement(queries, marks, np.array(pairs.transforms, np.float32), pairs.aligned)
        return Outcome(1 - np.abs(evidence[:, 0]), evidence)

    def distances(self, pairs: Pairs) -> np.ndarray:
        return self.compare(pairs).distances

    def similarities(self, distances: np.ndarray) -> np.ndarray:
        return np.clip(1 - distances, np.float32(0.01), 1)


def _thumbnail(pixels: np.ndarray, cells: int) -> np.ndarray:
    return cv2.resize(resize(pixels, 4 * cells, 4 * cells), (cells, cells), interpolation=cv2.INTER_AREA)


@compiled
def _agreement(queries: np.ndarray, marks: np.ndarray, transforms: np.ndarray, aligned: bool) -> np.ndarray:
    """(n, EVIDENCE): how the inks correlate, in all and in detail, differ and overlap; then the same for colours."""
    evidence = np.zeros((len(queries), EVIDENCE), np.float32)
    ink, colour = np.empty((2, INK_CELLS**2), np.float32), np.empty((2, 3 * COLOUR_CELLS**2), np.float32)
    detail = np.zeros((2, INK_CELLS**2), np.float32)
    for n in range(len(queries)):
        query, mark, out = queries[n], marks[n], evidence[n]
        a, b, c, d, e, f = 1.0, 0.0, 0.0, 0.0, 1.0, 0.0
        if aligned:
            t = transforms[n]
            a, b, c = t[0] * query[0] / mark[0], t[1] * query[1] / mark[0], t[2] * 255 / mark[0]
            d, e, f = t[3] * query[0] / mark[1], t[4] * query[1] / mark[1], t[5] * 255 / mark[1]
        det = a * e - b * d if abs(a * e - b * d) > 1e-6 else 1e-6
        back = (e / det, -b / det, (b * f - c * e) / det, -d / det, a / det, (c * d - a * f) / det)
        _overlay(query[INK_AT:], mark[INK_AT:], INK_CELLS, 1, back, ink)
        _overlay(query[COLOUR_AT:], mark[COLOUR_AT:], COLOUR_CELLS, 3, back, colour)

        common = either = 1e-3
        for cell in range(INK_CELLS**2):
            common, either = common + min(ink[0, cell], ink[1, cell]), either + max(ink[0, cell], ink[1, cell])
        for side in range(2):
            for cell in range(INK_CELLS, INK_CELLS**2 - INK_CELLS):
                around = (
                    ink[side, cell - 1]
                    + ink[side, cell + 1]
                    + ink[side, cell - INK_CELLS]
                    + ink[side, cell + INK_CELLS]
                )
                detail[side, cell] = ink[side, cell] - around / 4 if 0 < cell % INK_CELLS < INK_CELLS - 1 else 0
        out[0], out[1] = _correlation(ink, 0, INK_CELLS**2), _correlation(detail, 0, INK_CELLS**2)
        out[2], out[3] = (either - common) / (255 * INK_CELLS**2), common / either

        plane = COLOUR_CELLS**2
        apart = vivid_query = vivid_mark = 0.0
        for cell in range(plane, 3 * plane):
            apart += abs(colour[0, cell] - colour[1, cell])
            vivid_query, vivid_mark = vivid_query + abs(colour[0, cell] - 128), vivid_mark + abs(colour[1, cell] - 128)
        out[4] = _correlation(colour, 0, plane)
        out[5] = (_correlation(colour, plane, plane) + _correlation(colour, 2 * plane, plane)) / 2
        out[6] = 1 - (apart + 4 * plane) / (vivid_query + vivid_mark + 8 * plane)
        out[7] = math.sqrt(min(vivid_query, vivid_mark) / (128 * plane))
    return evidence


@compiled
def _overlay(query: np.ndarray, mark: np.ndarray, cells: int, channels: int, back: tuple, out: np.ndarray) -> None:
    """Write the query's thumbnail, resampled onto the mark's cells, and the mark's, a plane for each channel."""
    for row in range(cells):
        for column in range(cells):
            u, v = (column + 0.5) / cells - 0.5, (row + 0.5) / cells - 0.5
            x = (back[0] * u + back[1] * v + back[2] + 0.5) * cells - 0.5
            y = (back[3] * u + back[4] * v + back[5] + 0.5) * cells - 0.5
            beyond = max(-x, -y, x - cells + 1, y - cells + 1, 0.0)
            fade = max(0.0, 1 - beyond) if channels == 1 else 1.0
            x, y = min(max(x, 0.0), cells - 1.0001), min(max(y, 0.0), cells - 1.0001)
            corner, x, y = (int(y) * cells + int(x)) * channels, x - int(x), y - int(y)
            for channel in range(channels):
                at, cell = corner + channel, row * cells + column
                upper = query[at] * (1 - x) + query[at + channels] * x
                lower = query[at + cells * channels] * (1 - x) + query[at + (cells + 1) * channels] * x
                out[0, channel * cells * cells + cell] = fade * (upper * (1 - y) + lower * y)
                out[1, channel * cells * cells + cell] = mark[cell * channels + channel]


@compiled
def _correlation(pair: np.ndarray, start: int, count: int) -> float:
    """Pearson's r, drawn towards 0 where the values vary by little more than FLAT."""
    a = b = aa = bb = ab = 0.0
    for n in range(start, start + count):
        x, y = pair[0, n], pair[1, n]
        a, b, aa, bb, ab = a + x, b + y, aa + x * x, bb + y * y, ab + x * y
    floor = count * FLAT * FLAT
    return (ab - a * b / count) / math.sqrt((aa - a * a / count + floor) * (bb - b * b / count + floor))
