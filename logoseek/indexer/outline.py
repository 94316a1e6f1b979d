"""The features of the `outline` member: a fixed number of oriented edge points, evenly spread.

A row is HEADER bytes about the part, then four planes of POINTS bytes. Points are in farthest-first order, so any
prefix of them is an even sample too.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import cv2
import numpy as np

from logoseek.indexer.part import Part, joined_edges
from logoseek.runtime.jit import compiled

POINTS = 192
WIDTH_AT, HEIGHT_AT, LENGTH_AT, SHARE_AT, PRIOR_AT, ROUGHNESS_AT, SIZE_AT, FILL_AT = range(8)
HEADER = 8
X_AT, Y_AT, ANGLE_AT, WEIGHT_AT = (HEADER + plane * POINTS for plane in range(4))
"""The last plane has the weight in its high four bits, and in its low four how much the outline bends there."""
WIDTH = HEADER + 4 * POINTS
OVERHANG = 1.1
"""Positions are stored over this multiple of the part's box."""
LENGTH_LEVELS = 48
SIZE_LEVELS = 24
MOST_CANDIDATES = 416
TURN_REACH = 0.02
"""Points with opposite normals count as this far apart, so that both sides of a thin stroke are sampled."""


def outlines(parts: Sequence[Part]) -> np.ndarray:
    return _outlines(np.array([_header(part) for part in parts]), *joined_edges(parts))


def _header(part: Part) -> tuple[float, ...]:
    height, width = part.ink.shape
    side, mean_side = max(height, width), math.sqrt(height * width)
    return (
        255 * width / side + 0.5,
        255 * height / side + 0.5,
        LENGTH_LEVELS * math.log1p(part.length / mean_side),
        255 * part.share,
        255 * part.prior,
        255 * part.roughness,
        SIZE_LEVELS * math.log2(1 + math.sqrt(part.box[2] * part.box[3])),
        cv2.mean(part.ink)[0],
    )


@compiled
def _outlines(headers: np.ndarray, edges: np.ndarray, starts: np.ndarray) -> np.ndarray:
    rows = np.empty((len(headers), WIDTH), np.uint8)
    for part in range(len(rows)):
        for n in range(HEADER):
            rows[part, n] = min(255, max(1, int(headers[part, n])))
        _sample(edges[starts[part] : starts[part + 1]], rows[part])
    return rows


@compiled
def _sample(every: np.ndarray, row: np.ndarray) -> None:
    count = min(len(every), MOST_CANDIDATES)
    for at in range(HEADER, WIDTH):
        row[at] = 0
    if count == 0:
        return
    edges = np.empty((count, 4), np.float32)
    for n in range(count):
        for column in range(4):
            edges[n, column] = every[n * len(every) // count, column]
    width, height = row[WIDTH_AT] / 255, row[HEIGHT_AT] / 255
    unit = 1 / math.sqrt(width * height)
    points = np.empty((5, count), np.float32)
    xs, ys, cosines, sines, weights = points[0], points[1], points[2], points[3], points[4]
    gaps = np.empty(count, np.float32)
    for n in range(count):
        xs[n], ys[n], weights[n], gaps[n] = edges[n, 0] * unit, edges[n, 1] * unit, edges[n, 3] ** 2, 1e3
        cosines[n], sines[n] = TURN_REACH * math.cos(edges[n, 2]), TURN_REACH * math.sin(edges[n, 2])
    chosen = 0
    for slot in range(POINTS):
        x, y, cos, sin = xs[chosen], ys[chosen], cosines[chosen], sines[chosen]
        farthest = np.int32(0)
        near = agreement = np.float32(0)
        for n in range(count):
            apart = (xs[n] - x) ** 2 + (ys[n] - y) ** 2
            gaps[n] = min(gaps[n], (apart + (cosines[n] - cos) ** 2 + (sines[n] - sin) ** 2) * weights[n])
            farthest = max(farthest, np.int32(np.int32(np.float32(gaps[n]).view(np.int32) & ~0x1FFF) | np.int32(n)))
            close = np.float32(apart < np.float32(0.07**2))
            near += close
            agreement += close * (cosines[n] * cos + sines[n] * sin) ** 2
        bend = 1 - agreement / (near * TURN_REACH**4)
        row[X_AT + slot] = min(255, max(0, int(256 * (edges[chosen, 0] / (OVERHANG * width) + 0.5))))
        row[Y_AT + slot] = min(255, max(0, int(256 * (edges[chosen, 1] / (OVERHANG * height) + 0.5))))
        row[ANGLE_AT + slot] = math.floor(edges[chosen, 2] * (128 / math.pi) + 0.5) & 255
        row[WEIGHT_AT + slot] = int(15.4 * edges[chosen, 3]) << 4 | min(15, int(24 * math.sqrt(max(float(bend), 0.0))))
        chosen = min(int(farthest & 0x1FFF), count - 1)
