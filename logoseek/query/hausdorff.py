"""The Hausdorff distance between corner sets, augmented with log-polar patches (Cyganek, section 4.4)."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from logoseek.errors import UsageError
from logoseek.indexer.corners import census, find_corners, log_polar
from logoseek.indexer.matcher import DISTANCE, EVIDENCE, SIMILARITY, Matcher, is_mirrored, pair_kernel, turn_of
from logoseek.indexer.options import CLOSE_SIDE, PAPER_SIDE, check_choices, check_ranges
from logoseek.indexer.part import Part
from logoseek.indexer.tensor import GRADIENTS, structure_tensor
from logoseek.runtime.jit import barrier, shared
from logoseek.runtime.kernel import Block, Kernel, strided

MEASURES = ("covar", "census", "sad")
DIRECTED = ("min", "max", "mean", "quantile")
"""Equations (26) to (29)."""
UNDIRECTED = ("min", "max", "mean", "weighted")
"""Equations (30) to (33)."""
MARGIN = 4
SPACING = 1 / 24
"""The least distance between corners, as a share of the picture's side."""
STEPS = 200
"""Positions are stored in a byte, in this many steps across the unit frame."""
FLAT = 1.0
"""Added to both variances and the covariance in (36), so that two blank patches are equal rather than 0 / 0."""
LANES = 32

_COVAR, _CENSUS, _SAD = range(3)
_MOST, _ANGLES, _RINGS, _SCALES, _MEASURE, _QUANTILE, _AVERAGE, _UNDIRECTED, _W1, _W2, _HALF_DISTANCE = range(11)
# The scratch array holds two ranked distances for each set, the template's variance, each lane's best, the template,
# its mask, and last the distance from each corner to the other set.
_RANKED, _VARIANCE, _BESTS, _TEMPLATE = 0, 4, 5, 5 + LANES


@dataclass(frozen=True, kw_only=True)
class Hausdorff(Matcher):
    """Invariant to position and scale. Patches match at any turn, but positions follow a turn only when aligned.

    The features are the number of corners in two bytes, their positions, and their patches.
    """

    name: ClassVar[str] = "hausdorff"
    evidence: ClassVar[int] = 4
    """For the query and then the mark: how far its worst corner is from any partner, and the share that have none."""
    comparison_options: ClassVar[tuple[str, ...]] = (
        *("scales", "directed", "quantile", "undirected"),
        *("position_weight", "patch_weight", "half_distance"),
    )

    corners: int = 13
    """The most corners in each tile."""
    tiles: int = 1
    """The tiles along each side."""
    patch: int = 23
    measure: str = "covar"
    directed: str = "quantile"
    quantile: float = 0.5
    undirected: str = "max"
    position_weight: float = 1.0
    """w1 in (35), for each pixel of a picture of the paper's size."""
    patch_weight: float = 100.0
    """w2 in (35)."""
    gradient: str = "simoncelli"
    side: int = PAPER_SIDE
    angles: int = 32
    rings: int = 8
    scales: int = 1
    """How many rings a patch may slide each way in the search over scale."""
    half_distance: float = 1.0
    """The distance at which the similarity is a half; 1 gives (37)."""

    def __post_init__(self) -> None:
        check_choices(self, measure=MEASURES, directed=DIRECTED, undirected=UNDIRECTED, gradient=GRADIENTS)
        check_ranges(self, corners=(1, 33), tiles=(1, 10), patch=(7, 55), side=(48, 512), quantile=(0.0, 1.0))
        check_ranges(self, angles=(4, 64), rings=(2, 16), scales=(0, 7), half_distance=(1e-3, 1e3))
        check_ranges(self, position_weight=(0.0, 1e4), patch_weight=(0.0, 1e4))
        if self.rings <= 2 * self.scales:
            raise UsageError(f"hausdorff: {self.rings} rings are too few to slide by {self.scales} each way")

    @property
    def most(self) -> int:
        return self.corners * self.tiles**2

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(np.uint8)

    @property
    def width(self) -> int:
        return 2 + self.most * (2 + self.angles * self.rings)

    @property
    def kernel(self) -> Kernel:
        template = (2 * self.angles + 1) * self.rings
        reals = _TEMPLATE + 2 * template + 2 * self.most
        return pair_kernel(compare, lanes=LANES, reals=reals, microseconds=self.most * template / 150)

    def describe(self, part: Part) -> np.ndarray:
        ink = part.square(self.side, MARGIN)
        points = find_corners(structure_tensor(ink, self.gradient), self.corners, self.tiles, self.side * SPACING)
        patches = log_polar(ink, points, self.patch, self.angles, self.rings)
        if self.measure == "census":
            patches = census(patches)
        steps, start = STEPS / (self.side - 2 * MARGIN), 2 + 2 * self.most
        features = np.zeros(self.width, np.uint8)
        features[1], features[0] = divmod(len(points), 256)
        features[2 : 2 + points.size] = points.ravel() * steps + (128.5 - steps * (self.side - 1) / 2)
        features[start : start + patches.size] = patches.ravel()
        return features

    @cached_property
    def options(self) -> np.ndarray:
        shape = self.most, self.angles, self.rings, self.scales, MEASURES.index(self.measure)
        quantile = {"min": 0.0, "max": 1.0}.get(self.directed, self.quantile)
        sets = quantile, self.directed == "mean", UNDIRECTED.index(self.undirected)
        weights = self.position_weight * (PAPER_SIDE - 2 * MARGIN), self.patch_weight
        return np.array([*shape, *sets, *weights, self.half_distance], np.float32)


@shared
def _apart(query: Any, i: int, mark: Any, j: int, transform: Any) -> Any:
    """(25) between corner i of the query, moved, and corner j of the mark, in the mark's unit frame."""
    middle, steps = np.float32(128), np.float32(STEPS)
    x, y = np.float32(query[2 + 2 * i]) - middle, np.float32(query[3 + 2 * i]) - middle
    dx = transform[0] * x + transform[1] * y + transform[2] * steps - (np.float32(mark[2 + 2 * j]) - middle)
    dy = transform[3] * x + transform[4] * y + transform[5] * steps - (np.float32(mark[3 + 2 * j]) - middle)
    return np.float32(math.sqrt(dx * dx + dy * dy)) / steps


@shared
def _stage(block: Block, source: Any, corner: int, mirrored: bool, options: Any, reals: Any) -> None:
    """Copy a patch into the template twice over, so that every turn and scale of it is one unbroken slice.

    The mask is 0 on the rings at each end, which a change of scale would slide off the other patch.
    """
    angles, rings, scales = int(options[_ANGLES]), int(options[_RINGS]), int(options[_SCALES])
    start = 2 + 2 * int(options[_MOST]) + corner * angles * rings
    mask, mean = _TEMPLATE + (2 * angles + 1) * rings, np.float32(0)
    if options[_MEASURE] == _COVAR:
        total = squares = 0
        for angle in range(angles):
            for ring in range(scales, rings - scales):
                sample = int(source[np.uint64(start + angle * rings + ring)])
                total, squares = total + sample, squares + sample * sample
        count = angles * (rings - 2 * scales)
        mean = np.float32(total) / np.float32(count)
        if block.lane == 0:
            reals[_VARIANCE] = np.float32(squares * count - total * total) / np.float32(count)
    for row in strided(block, 2 * angles + 1):
        angle = row if row < angles else row - angles if row < 2 * angles else 0
        angle = angles - angle if mirrored and angle > 0 else angle
        for ring in range(rings):
            inside = np.float32(1) if scales <= ring < rings - scales else np.float32(0)
            value = np.float32(source[np.uint64(start + angle * rings + ring)])
            # A mirror also reverses the order of a census's neighbours.
            if mirrored and options[_MEASURE] == _CENSUS:
                bits = int(value)
                value = np.float32((bits & 7) << 5 | bits & 24 | bits >> 5)
            reals[np.uint64(_TEMPLATE + row * rings + ring)] = (value - mean) * inside
            reals[np.uint64(mask + row * rings + ring)] = inside


@shared
def _patch_distance(block: Block, target: Any, corner: int, turn: int, turns: int, options: Any) -> Any:
    """The template against a patch, from 0 to 1: the least over every scale and over this lane's share of the turns."""
    lane, lanes, reals, _ = block
    angles, rings, scales = int(options[_ANGLES]), int(options[_RINGS]), int(options[_SCALES])
    size, count = np.uint64(angles * rings), np.float32(angles * (rings - 2 * scales))
    start = np.uint64(2 + 2 * int(options[_MOST]) + corner * angles * rings)
    to_mask, least = (2 * angles + 1) * rings, np.float32(1)
    for scale in range(-scales, scales + 1):
        spread = np.float32(1)
        if options[_MEASURE] == _COVAR:
            mask, total, squares = np.uint64(_TEMPLATE + to_mask + rings + scale), np.float32(0), np.float32(0)
            for k in range(size):
                total += np.float32(target[start + np.uint64(k)]) * reals[mask + np.uint64(k)]
            for k in range(size):
                off = (np.float32(target[start + np.uint64(k)]) - total / count) * reals[mask + np.uint64(k)]
                squares += off * off
            spread = np.float32(math.sqrt((squares + np.float32(FLAT)) * (reals[_VARIANCE] + np.float32(FLAT))))
        for tried in range(turn + lane, turn + turns, lanes):
            offset = _TEMPLATE + (angles - (tried if tried < angles else tried - angles)) * rings + scale
            template, mask, total = np.uint64(offset), np.uint64(offset + to_mask), np.float32(0)
            if options[_MEASURE] == _COVAR:
                for k in range(size):
                    total += reals[template + np.uint64(k)] * np.float32(target[start + np.uint64(k)])
                least = min(least, np.float32(1) - (total + np.float32(FLAT)) / spread)
            elif options[_MEASURE] == _SAD:
                for k in range(size):
                    gap = reals[template + np.uint64(k)] - np.float32(target[start + np.uint64(k)])
                    total += abs(gap) * reals[mask + np.uint64(k)]
                least = min(least, total / (count * np.float32(255)))
            else:
                for k in range(size):
                    bits = int(reals[template + np.uint64(k)]) ^ int(target[start + np.uint64(k)])
                    bits -= bits >> 1 & 0x55
                    bits = (bits & 0x33) + (bits >> 2 & 0x33)
                    total += np.float32((bits + (bits >> 4)) & 15) * reals[mask + np.uint64(k)]
                least = min(least, total / (count * np.float32(8)))
    return least if least > np.float32(1e-5) else np.float32(0)


@shared
def _search(block: Block, query: Any, mark: Any, point: int, transform: Any, aligned: bool, options: Any) -> Any:
    """(24) with the point distance (35). Points number the query's corners and then the mark's.

    The nearest corner goes first. After it, most are too far away for any patch to make up the difference.
    """
    forward = point < _count(query)
    target, own = (mark, point) if forward else (query, point - _count(query))
    turn, angles = 0, int(options[_ANGLES])
    turns = 2 if aligned else angles
    if aligned:
        radians = turn_of(transform) if forward or is_mirrored(transform) else -turn_of(transform)
        turn = int(radians * np.float32(angles / (2 * math.pi)) + np.float32(angles + 1e-3)) % angles
    others, nearest, least = _count(target), 0, np.float32(math.inf)
    for other in range(others):
        apart = _apart(query, own if forward else other, mark, other if forward else own, transform)
        if apart < least:
            nearest, least = other, apart
    least = np.float32(math.inf)
    for visit in range(nearest, nearest + others):
        other = visit if visit < others else visit - others
        apart = options[_W1] * _apart(query, own if forward else other, mark, other if forward else own, transform)
        if apart < least:
            least = min(least, apart + options[_W2] * _patch_distance(block, target, other, turn, turns, options))
    return least


@shared
def _count(features: Any) -> int:
    return int(features[0]) + 256 * int(features[1])


@shared
def _rank(block: Block, first: int, count: int, slot: int, options: Any, reals: Any) -> None:
    """Put the two distances on either side of the quantile in `slot` and the next."""
    below = int(options[_QUANTILE] * np.float32(count - 1))
    for n in strided(block, count):
        i, rank = first + n, 0
        for j in range(first, first + count):
            rank += 1 if reals[j] < reals[i] or (reals[j] == reals[i] and j < i) else 0
        if rank == below:
            reals[slot] = reals[i]
        if rank == min(below + 1, count - 1):
            reals[slot + 1] = reals[i]


@shared
def _directed(first: int, count: int, slot: int, options: Any, reals: Any) -> Any:
    if options[_AVERAGE]:
        total = np.float32(0)
        for i in range(first, first + count):
            total += reals[i]
        return total / np.float32(count)
    place = options[_QUANTILE] * np.float32(count - 1)
    return reals[slot] + (reals[slot + 1] - reals[slot]) * (place - np.float32(int(place)))


@shared
def compare(block: Block, query: Any, mark: Any, transform: Any, aligned: bool, options: Any, out: Any) -> None:
    """For each corner of either set in turn, the lanes stage its patch and then share the turns to try."""
    lane, lanes, reals, _ = block
    in_query, in_mark = _count(query), _count(mark)
    found = _TEMPLATE + 2 * (2 * int(options[_ANGLES]) + 1) * int(options[_RINGS])
    for point in range(in_query + in_mark):
        source, corner = (query, point) if point < in_query else (mark, point - in_query)
        _stage(block, source, corner, is_mirrored(transform), options, reals)
        barrier()
        reals[_BESTS + lane] = _search(block, query, mark, point, transform, aligned, options)
        barrier()
        if lane == 0:
            least = reals[_BESTS]
            for other in range(1, lanes):
                least = min(least, reals[_BESTS + other])
            reals[found + point] = least
    barrier()
    for side in range(2):
        _rank(block, found + side * in_query, in_mark if side else in_query, _RANKED + 2 * side, options, reals)
    barrier()
    if lane == 0:
        there = _directed(found, in_query, int(_RANKED), options, reals)
        back = _directed(found + in_query, in_mark, _RANKED + 2, options, reals)
        share = np.float32(in_query) / np.float32(in_query + in_mark) if options[_UNDIRECTED] == 3 else np.float32(0.5)
        if options[_UNDIRECTED] < 2:
            out[DISTANCE] = max(there, back) if options[_UNDIRECTED] else min(there, back)
        else:
            out[DISTANCE] = back + (there - back) * share
        out[SIMILARITY] = 1 / (1 + out[DISTANCE] / options[_HALF_DISTANCE])
        _unpartnered(reals[found:], in_query, options[_HALF_DISTANCE], out[EVIDENCE:])
        _unpartnered(reals[found + in_query :], in_mark, options[_HALF_DISTANCE], out[EVIDENCE + 2 :])


@shared
def _unpartnered(distances: Any, count: int, half_distance: float, out: Any) -> None:
    worst = alone = np.float32(0)
    for n in range(count):
        worst, alone = max(worst, distances[n]), alone + np.float32(distances[n] > half_distance)
    out[0], out[1] = worst / (worst + half_distance), alone / np.float32(count)


QUICK = Hausdorff(
    first_part=True,
    corners=20,
    patch=15,
    directed="mean",
    undirected="mean",
    side=CLOSE_SIDE,
    angles=16,
    rings=3,
    scales=0,
    half_distance=50.0,
)
