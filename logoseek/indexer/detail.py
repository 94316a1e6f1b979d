"""The features of the `detail` member: a small raster of which way the edges run, whatever their colours.

A pixel is a vector at twice the edge's angle, whose length is the edge's strength against the strongest nearby.
A byte holds both coordinates. The raster is centred on the part's unit frame, and its outermost pixels are blank.
"""

from __future__ import annotations

import math
from typing import Any

import cv2
import numpy as np

from logoseek.indexer.part import Part, resize
from logoseek.runtime.jit import compiled, shared
from logoseek.runtime.kernel import f32

AREA, LONGEST_SIDE, SHORTEST_SIDE = 88 * 88, 280, 4
COLUMNS, ROWS, ACROSS, DOWN, ENERGY, CONTRAST, FIELDS = range(7)
"""The header's two-byte fields. ACROSS and DOWN are the pixels to a unit, times `SCALE_STEPS`."""
HEADER, SCALE_STEPS = 2 * FIELDS, 64
WIDTH = HEADER + AREA
LEVELS, ZERO, BLANK = 7, 8, 0x88
CHROMA = f32(0.65)
"""Colour counts for less than lightness, because JPEG blurs it."""
FAINT = 0.3
"""Edges under this share of the picture's strongest are not brought up to full strength, so that noise stays weak."""
NEARBY = np.ones((5, 5), np.uint8)


def detail(part: Part) -> np.ndarray:
    height, width = part.framed.shape[:2]
    scale = min(math.sqrt(AREA / (height * width)), LONGEST_SIDE / max(height, width))
    columns, rows = (max(SHORTEST_SIDE, int(length * scale)) for length in (width, height))
    field = _edge_field(cv2.split(cv2.cvtColor(resize(part.framed, columns, rows), cv2.COLOR_RGB2YCrCb)))
    nearby, strongest = cv2.blur(cv2.dilate(field[2], NEARBY), NEARBY.shape), cv2.minMaxLoc(field[2])[1]
    row, side = np.full(WIDTH, BLANK, np.uint8), SCALE_STEPS * max(part.ink.shape)
    energy = _encode(field, nearby, FAINT * strongest + 1e-3, row[HEADER:])
    row[:HEADER].view("<u2")[:] = columns, rows, side * columns / width, side * rows / height, energy, strongest
    return row


@shared
def header(row: Any, field: int) -> int:
    return int(row[2 * field]) + 256 * int(row[2 * field + 1])


@shared
def _slopes(above: Any, here: Any, below: Any, x: int, weight: float) -> tuple[float, float]:
    """Scharr's filter."""
    falling, rising = f32(below[x + 2]) - f32(above[x]), f32(above[x + 2]) - f32(below[x])
    across = f32(0.1875) * (falling + rising) + f32(0.625) * (f32(here[x + 2]) - f32(here[x]))
    return weight * across, weight * (
        f32(0.1875) * (falling - rising) + f32(0.625) * (f32(below[x + 1]) - f32(above[x + 1]))
    )


@compiled
def _edge_field(channels: tuple) -> np.ndarray:
    """(3, rows, columns): the two coordinates and the strength, from the colour structure tensor."""
    rows, columns = channels[0].shape
    field = np.zeros((3, rows, columns), np.float32)
    for y in range(1, rows - 1):
        cosines, sines, strengths = field[0, y, 1:], field[1, y, 1:], field[2, y, 1:]
        for number in range(3):
            plane, weight = channels[number], CHROMA if number else f32(1)
            above, here, below = plane[y - 1], plane[y], plane[y + 1]
            for x in range(columns - 2):
                dx, dy = _slopes(above, here, below, x, weight)
                cosines[x] += dx * dx - dy * dy
                sines[x] += f32(2) * dx * dy
                strengths[x] += dx * dx + dy * dy
        for x in range(columns - 2):
            strengths[x] = math.sqrt(strengths[x])
    return field


@compiled
def _encode(field: np.ndarray, nearby: np.ndarray, faintest: float, out: np.ndarray) -> float:
    """Write the raster's bytes, and return the sum of its vectors' squared lengths."""
    cosines, sines, strengths, tops = field[0].ravel(), field[1].ravel(), field[2].ravel(), nearby.ravel()
    energy, most = f32(0), f32(LEVELS)
    for i in range(len(tops)):
        gain = most / (max(tops[i], f32(faintest)) * max(strengths[i], f32(1e-3)))
        x, y = min(max(np.rint(cosines[i] * gain), -most), most), min(max(np.rint(sines[i] * gain), -most), most)
        out[i], energy = np.int32(x + f32(16) * y + f32(BLANK)), energy + x * x + y * y
    return energy / LEVELS**2
