"""The `layout` member: which way the edges run, where.

Edge orientations, modulo 180°, are pooled on two grids: one over the part's bounding box, which inner detail does not
move, and one over its centroid and spread, which stray marks do not. A small network reduces both to a unit vector.
It ignores position, size, colour and polarity, and bears stretching, bending and small turns. Larger turns and
mirroring are met by probing.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, ClassVar

import numpy as np

from logoseek.indexer import network
from logoseek.indexer.matcher import DISTANCE, SIMILARITY, Matcher, pair_kernel
from logoseek.indexer.member import Signature
from logoseek.indexer.part import ANGLE, WEIGHT, Part, X, Y, joined_edges
from logoseek.indexer.poses import POSES, TURNS
from logoseek.runtime.jit import compiled, shared
from logoseek.runtime.kernel import Block, Kernel, f32

BOX_CELLS, BOX_BINS = 9, 8
SPREAD_CELLS, SPREAD_BINS = 6, 6
BOX_SIZE, SPREAD_SIZE = BOX_CELLS**2 * BOX_BINS, SPREAD_CELLS**2 * SPREAD_BINS
HISTOGRAM = BOX_SIZE + SPREAD_SIZE + 3
"""Both grids, then how wide, how tall and how dense the part is."""
OUTLIERS = 0.008
SPREAD = 1.9
"""The second grid reaches this many standard deviations each way."""
DIMENSIONS = 95
"""With the penalty, a whole number of SIMD vectors."""
PENALTY = 0.2
LEVELS = 300
"""A unit vector is stored as int8 after multiplying by this."""
SQUARED_STEP = f32(0.5 / LEVELS**2)
"""What a difference of one level adds to a distance."""
LEAST_SIMILARITY = f32(0.01)


@dataclass(frozen=True, kw_only=True)
class Layout(Signature, Matcher):
    name: ClassVar[str] = "layout"
    posed: ClassVar[bool] = True
    threaded: ClassVar[bool] = True

    @cached_property
    def column_prefix(self) -> str:
        return f"{super().column_prefix}{network.digest('layout')},"

    @property
    def kernel(self) -> Kernel:
        return pair_kernel(compare, microseconds=0.05)

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(np.int8)

    @property
    def width(self) -> int:
        return DIMENSIONS + 1

    def describe(self, part: Part) -> np.ndarray:
        return self.describe_many([part])[0]

    def describe_many(self, parts: Sequence[Part]) -> np.ndarray:
        return _describe(*joined_edges(parts), np.array([_penalty(part) for part in parts]), *_tables(posed=False))

    def describe_poses(self, first: Part) -> np.ndarray:
        return _describe(*joined_edges([first]), np.zeros(POSES), *_tables(posed=True))

    def describe_others(self, parts: Sequence[Part]) -> np.ndarray:
        return _describe(*joined_edges(parts), np.array([-_penalty(part) for part in parts]), *_tables(posed=False))

    def vectors(self, features: np.ndarray) -> np.ndarray:
        return features * np.float32(math.sqrt(0.5) / LEVELS)


@shared
def compare(block: Block, query: Any, mark: Any, transform: Any, aligned: bool, options: Any, out: Any) -> None:
    """The similarity is the cosine between the two vectors."""
    out[DISTANCE] = squared_distance(query, mark, DIMENSIONS)
    out[SIMILARITY] = max(f32(1) - out[DISTANCE], LEAST_SIMILARITY)


@shared
def squared_distance(a: Any, b: Any, length: int) -> float:
    """Between the vectors of two rows of features, over their first `length` dimensions."""
    total = f32(0)
    for n in range(length):
        gap = f32(a[n]) - f32(b[n])
        total += gap * gap
    return total * SQUARED_STEP


def _penalty(part: Part) -> float:
    """The last dimension, which keeps poor parts down the shortlist.

    A query stores it negated, so two poor parts, such as a letter from each of two words, are far apart.
    """
    return 0.0 if part.share == 1 else PENALTY * (2.2 - part.prior - part.share) * LEVELS


def _tables(posed: bool) -> tuple[np.ndarray, tuple]:
    return _pose_order()[: POSES if posed else 1], network.load("layout").arrays


@compiled
def _describe(
    edges: np.ndarray, starts: np.ndarray, penalties: np.ndarray, order: np.ndarray, layers: tuple
) -> np.ndarray:
    """A row for the first part in each pose of `order`, and then one for each other part."""
    poses = len(order)
    turned, rows = (
        np.empty((min(poses, TURNS // 4), HISTOGRAM), np.float32),
        np.empty((len(penalties), HISTOGRAM), np.float32),
    )
    for step in range(len(turned)):
        _histogram(edges[: starts[1]], 2 * math.pi * step / TURNS, turned[step])
    flat = turned.reshape(-1)
    for pose in range(poses):
        for n in range(HISTOGRAM):
            rows[pose, n] = flat[order[pose, n]]
    for part in range(1, len(starts) - 1):
        _histogram(edges[starts[part] : starts[part + 1]], 0.0, rows[poses + part - 1])
    vectors, features = network.unit_vectors(rows, layers, LEVELS), np.empty((len(rows), DIMENSIONS + 1), np.int8)
    for row in range(len(rows)):
        for n in range(DIMENSIONS):
            features[row, n] = vectors[row, n]
        features[row, DIMENSIONS] = np.int32(min(max(np.rint(penalties[row]), -127.0), 127.0))
    return features


@cache
def _pose_order() -> np.ndarray:
    """(POSES, HISTOGRAM) indices into the histograms of the first quarter turn.

    Quarter turns and mirroring only shuffle cells and bins, so six histograms give all 48.
    """
    quarter, mirror = [], []
    for start, cells, bins in ((0, BOX_CELLS, BOX_BINS), (BOX_SIZE, SPREAD_CELLS, SPREAD_BINS)):
        grid = start + np.arange(cells * cells * bins).reshape(cells, cells, bins)
        quarter += np.roll(np.rot90(grid, -1), bins // 2, axis=2).ravel().tolist()
        mirror += np.roll(grid[:, ::-1, ::-1], 1, axis=2).ravel().tolist()
    wide, tall, dense = range(HISTOGRAM - 3, HISTOGRAM)
    quarter += [tall, wide, dense]
    mirror += [wide, tall, dense]
    order = list(np.arange(TURNS // 4 * HISTOGRAM).reshape(-1, HISTOGRAM))
    for pose in range(TURNS // 4, TURNS):
        order.append(order[pose - TURNS // 4][quarter])
    return np.array(order + [order[-pose % TURNS][mirror] for pose in range(TURNS, POSES)], np.uint16)


@compiled
def histogram(edges: np.ndarray, turn: float) -> np.ndarray:
    """(HISTOGRAM,) float32 for edge points turned clockwise by `turn` radians: the network's input."""
    out = np.empty(HISTOGRAM, np.float32)
    _histogram(edges, turn, out)
    return out


@compiled
def _histogram(edges: np.ndarray, turn: float, out: np.ndarray) -> None:
    count = len(edges)
    for n in range(len(out)):
        out[n] = 0
    if count == 0:
        return
    xs, ys = np.empty(count, np.float32), np.empty(count, np.float32)
    cos, sin = math.cos(turn), math.sin(turn)
    for n in range(count):
        xs[n], ys[n] = cos * edges[n, X] - sin * edges[n, Y], sin * edges[n, X] + cos * edges[n, Y]
    box_x, half_width, mean_x, spread_x = _extent(xs, edges)
    box_y, half_height, mean_y, spread_y = _extent(ys, edges)
    _pool(out[:BOX_SIZE], BOX_CELLS, BOX_BINS, xs, ys, edges, turn, box_x, box_y, half_width, half_height)
    _pool(out[BOX_SIZE:-3], SPREAD_CELLS, SPREAD_BINS, xs, ys, edges, turn, mean_x, mean_y, spread_x, spread_y)
    aspect = math.log(half_width / half_height)
    out[-3], out[-2], out[-1] = max(aspect, 0), max(-aspect, 0), math.log(count / 500)


@compiled
def _extent(values: np.ndarray, edges: np.ndarray) -> tuple[float, float, float, float]:
    """The middle and half the length of the range that holds nearly all the weight; the mean and the spread."""
    bins = np.zeros(512, np.float32)
    total = first = second = 0.0
    for n in range(len(values)):
        weight = edges[n, WEIGHT]
        bins[min(511, max(0, int(values[n] * 256 + 256)))] += weight
        total, first, second = total + weight, first + weight * values[n], second + weight * values[n] ** 2
    low, high, below, above = 0, 511, bins[0], bins[511]
    while below <= OUTLIERS * total and low < 511:
        low += 1
        below += bins[low]
    while above <= OUTLIERS * total and high > 0:
        high -= 1
        above += bins[high]
    mean = first / total
    spread = SPREAD * math.sqrt(max(second / total - mean**2, 1e-5))
    return (low + high + 1) / 512 - 1, max(high + 1 - low, 2) / 512, mean, spread


@compiled
def _pool(
    out: np.ndarray,
    cells: int,
    bins: int,
    xs: np.ndarray,
    ys: np.ndarray,
    edges: np.ndarray,
    turn: float,
    middle_x: float,
    middle_y: float,
    reach_x: float,
    reach_y: float,
) -> None:
    """Spread each point over its eight nearest cells and bins, then take square roots of the shares."""
    count, zero, one, total = len(xs), f32(0), f32(1), f32(1e-9)
    across, down, last = f32((cells - 0.5) / (2 * reach_x)), f32((cells - 0.5) / (2 * reach_y)), f32(cells - 1.001)
    places = np.empty((3, count), np.float32)
    for n in range(count):
        places[0, n] = min(last, max(zero, (xs[n] - f32(middle_x)) * across + f32((cells - 1) / 2)))
        places[1, n] = min(last, max(zero, (ys[n] - f32(middle_y)) * down + f32((cells - 1) / 2)))
        angle = (edges[n, ANGLE] + f32(turn)) * f32(1 / math.pi)
        places[2, n] = min((angle - np.floor(angle)) * f32(bins), f32(bins - 1e-4))
    for n in range(count):
        column, row, low = np.int32(places[0, n]), np.int32(places[1, n]), np.int32(places[2, n])
        x, y, angle = places[0, n] - f32(column), places[1, n] - f32(row), places[2, n] - f32(low)
        high = low + 1 if low + 1 < bins else 0
        total += edges[n, WEIGHT]
        for corner in range(4):
            weight = edges[n, WEIGHT] * (x if corner & 1 else one - x) * (y if corner & 2 else one - y)
            cell = ((row + (corner >> 1)) * cells + column + (corner & 1)) * bins
            out[np.uint32(cell + low)] += weight * (one - angle)
            out[np.uint32(cell + high)] += weight * angle
    scale = np.float32(len(out) / total / 4)
    for n in range(len(out)):
        out[n] = math.sqrt(out[n] * scale)
