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
from logoseek.indexer.part import Part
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
DIMENSIONS = 104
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
        return _reduce(np.array([histogram(part.edges, 0.0) for part in parts]), [_penalty(part) for part in parts])

    def describe_poses(self, parts: Sequence[Part]) -> np.ndarray:
        turned = np.array([histogram(parts[0].edges, 2 * math.pi * step / TURNS) for step in range(TURNS // 4)])
        histograms = np.vstack([turned.take(_pose_order()), *(histogram(part.edges, 0.0) for part in parts[1:])])
        return _reduce(histograms, [0.0] * POSES + [-_penalty(part) for part in parts[1:]])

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


def _reduce(histograms: np.ndarray, penalties: Sequence[float]) -> np.ndarray:
    vectors = network.load("layout")(histograms)
    vectors *= LEVELS / np.sqrt(np.einsum("ij,ij->i", vectors, vectors) + 1e-12)[:, None]
    return np.rint(np.column_stack([vectors, np.array(penalties, np.float32)]).clip(-127, 127)).astype(np.int8)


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
    return np.array(order + [order[-pose % TURNS][mirror] for pose in range(TURNS, POSES)])


@compiled
def histogram(edges: np.ndarray, turn: float) -> np.ndarray:
    """(HISTOGRAM,) float32 for edge points turned clockwise by `turn` radians."""
    out = np.zeros(HISTOGRAM, np.float32)
    count = len(edges)
    if count == 0:
        return out
    xs, ys = np.empty(count, np.float32), np.empty(count, np.float32)
    cos, sin = math.cos(turn), math.sin(turn)
    for n in range(count):
        xs[n], ys[n] = cos * edges[n, 0] - sin * edges[n, 1], sin * edges[n, 0] + cos * edges[n, 1]
    box_x, half_width, mean_x, spread_x = _extent(xs, edges)
    box_y, half_height, mean_y, spread_y = _extent(ys, edges)
    _pool(out[:BOX_SIZE], BOX_CELLS, BOX_BINS, xs, ys, edges, turn, box_x, box_y, half_width, half_height)
    _pool(out[BOX_SIZE:-3], SPREAD_CELLS, SPREAD_BINS, xs, ys, edges, turn, mean_x, mean_y, spread_x, spread_y)
    aspect = math.log(half_width / half_height)
    out[-3], out[-2], out[-1] = max(aspect, 0), max(-aspect, 0), math.log(count / 500)
    return out


@compiled
def _extent(values: np.ndarray, edges: np.ndarray) -> tuple[float, float, float, float]:
    """The middle and half the length of the range that holds nearly all the weight; the mean and the spread."""
    bins = np.zeros(512, np.float32)
    total = first = second = 0.0
    for n in range(len(values)):
        weight = edges[n, 3]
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
    total = 1e-9
    across, down, last = (cells - 0.5) / (2 * reach_x), (cells - 0.5) / (2 * reach_y), cells - 1.001
    for n in range(len(xs)):
        x = min(last, max(0.0, (xs[n] - middle_x) * across + (cells - 1) / 2))
        y = min(last, max(0.0, (ys[n] - middle_y) * down + (cells - 1) / 2))
        angle = (edges[n, 2] + turn) * (1 / math.pi)
        angle = min((angle - math.floor(angle)) * bins, bins - 1e-4)
        column, row, low = int(x), int(y), int(angle)
        high = low + 1 if low + 1 < bins else 0
        x, y, angle = x - column, y - row, angle - low
        total += edges[n, 3]
        for corner in range(4):
            weight = edges[n, 3] * (x if corner & 1 else 1 - x) * (y if corner & 2 else 1 - y)
            cell = ((row + (corner >> 1)) * cells + column + (corner & 1)) * bins
            out[np.uint32(cell + low)] += weight * (1 - angle)
            out[np.uint32(cell + high)] += weight * angle
    scale = np.float32(len(out) / total / 4)
    for n in range(len(out)):
        out[n] = math.sqrt(out[n] * scale)
