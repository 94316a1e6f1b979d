"""A quick look at a box: its edge points, with no cleaning and no parts, and how much they say."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from logoseek.indexer.part import ANGLE, WEIGHT, Part, X, Y, resize
from logoseek.indexer.parts.cutting import RASTER_AREA, RASTER_MARGIN, RASTER_SIDE
from logoseek.indexer.parts.edges import blurred, edge_points
from logoseek.runtime.jit import compiled

SLACK = 1.5
"""Edge points so many raster pixels outside the box still belong to it."""
OVERSAMPLING = 5
"""A very large box is read at about so many pixels to the raster's one, which bounds the cost of any box."""
DIRECTIONS = 24
HULL_DEPTH = 0.035
RADIAL = 0.99
REGULAR_WEIGHT = 0.15


def glance(rgb: np.ndarray, box: Sequence[int]) -> Part:
    """The box as a part that has its edges, which is all that `layout` reads."""
    left, top, right, bottom = box
    width, height = right - left, bottom - top
    scale = min((RASTER_AREA / (width * height)) ** 0.5, RASTER_SIDE / max(width, height))
    margin = int(RASTER_MARGIN / scale) + 1
    x, y = max(0, left - margin), max(0, top - margin)
    window = rgb[y : bottom + margin, x : right + margin]
    rows, columns = (max(5, round(length * scale)) for length in window.shape[:2])
    step = max(1, int(1 / (scale * OVERSAMPLING)))
    edges = edge_points(blurred(resize(window[::step, ::step], columns, rows)), 0, 0, 0)
    across, down = columns / window.shape[1], rows / window.shape[0]
    edges = _inside(edges, (left - x) * across, (top - y) * down, width * across, height * down)
    return Part(window[..., 0], window, edges=edges)


@compiled
def _inside(edges: np.ndarray, left: float, top: float, width: float, height: float) -> np.ndarray:
    """The points in a box of the raster, moved to its unit frame."""
    side, count = max(width, height), 0
    for n in range(len(edges)):
        x, y = edges[n, X] - left - width / 2, edges[n, Y] - top - height / 2
        if abs(x) <= width / 2 + SLACK and abs(y) <= height / 2 + SLACK:
            edges[count, X], edges[count, Y] = x / side, y / side
            edges[count, ANGLE], edges[count, WEIGHT] = edges[n, ANGLE], edges[n, WEIGHT]
            count += 1
    return edges[:count]


@compiled
def detail(edges: np.ndarray) -> float:
    """The length, in mean sides of the box, of the edges inside the hull. A disc, a bar or a triangle has none.

    Edges that circle the middle, or run level or upright, count for little, since rings and frames are everywhere.
    """
    cosines, sines = np.empty(DIRECTIONS, np.float32), np.empty(DIRECTIONS, np.float32)
    for d in range(DIRECTIONS):
        cosines[d], sines[d] = math.cos(d * math.pi / DIRECTIONS), math.sin(d * math.pi / DIRECTIONS)
    low, high = np.full(DIRECTIONS, np.float32(1)), np.full(DIRECTIONS, np.float32(-1))
    for n in range(len(edges)):
        for d in range(DIRECTIONS):
            along = edges[n, X] * cosines[d] + edges[n, Y] * sines[d]
            low[d], high[d] = min(low[d], along), max(high[d], along)
    total = 0.0
    for n in range(len(edges)):
        x, y, d = edges[n, X], edges[n, Y], round(edges[n, ANGLE] * DIRECTIONS / math.pi) % DIRECTIONS
        along = x * cosines[d] + y * sines[d]
        if min(high[d] - along, along - low[d]) > HULL_DEPTH * (high[d] - low[d]):
            regular = along**2 > RADIAL**2 * (x * x + y * y) or d % (DIRECTIONS // 2) == 0
            total += edges[n, WEIGHT] * (REGULAR_WEIGHT if regular else 1.0)
    return total / RASTER_AREA**0.5
