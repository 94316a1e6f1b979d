"""Neumann's negative-shape matcher (section 4): each component against the most similar one of the other mark."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from logoseek.errors import UsageError
from logoseek.indexer.components import COLUMNS, FEATURES, SIZE, X, Y, describe_components
from logoseek.indexer.matcher import DISTANCE, EVIDENCE, SIMILARITY, Matcher, pair_kernel
from logoseek.indexer.normalise import normalise
from logoseek.indexer.options import CLOSE_SIDE, PAPER_SIDE, check_choices, check_ranges
from logoseek.indexer.part import Part
from logoseek.runtime.jit import barrier, compiled, shared
from logoseek.runtime.kernel import Block, Kernel, f32, strided

FIXED_RANGES = (0.25, 8.0, 20.0, 1.0, 3.0, 25.0, 25.0)
"""Where the features stop growing when no collection sets their ranges. Few components of real marks go further."""
HALF_DISTANCE = 0.2
"""The distance at which the similarity is a half."""
NO_CEILING = 1e30
UNPARTNERED, SMALL = 0.5, 0.05
"""The mismatch at which a component has no partner, and the size in the unit frame under which it counts for less."""

_COUNT = len(FEATURES)
_SCALES, _CEILING, _BOTH_WAYS, _PLACES_AT = 0, _COUNT, _COUNT + 1, _COUNT + 2
_PLACE = COLUMNS - _COUNT


@dataclass(frozen=True, kw_only=True)
class Negative(Matcher):
    """Invariant to position, scale, turn and mirror, and blind to where the components lie.

    The features are the number of components, and then seven values for each.
    With `places`, each one's place and size follow.
    """

    name: ClassVar[str] = "negative"
    comparison_options: ClassVar[tuple[str, ...]] = ("ranges", "both_ways")
    evidence: ClassVar[int] = 4
    """For the query and then the mark: its worst component's mismatch, and the share that have no partner."""

    side: int = PAPER_SIDE
    threshold: float = 0.5
    components: int = 128
    """How many of the largest components are kept."""
    smallest: int = 1
    """The fewest pixels that make a component."""
    ranges: str | tuple[float, ...] = "collection"
    """What each feature is divided by: its range over the "collection", "fixed" ranges, or seven numbers."""
    both_ways: bool = False
    """Average with the distance from the mark to the query, so that the mark's spare components count too."""
    places: bool = False
    """Also pair the components of aligned marks one to one, by where they lie, as evidence for a judge."""

    def __post_init__(self) -> None:
        check_ranges(self, side=(32, 512), threshold=(0.01, 0.99), components=(1, 2048), smallest=(1, 10_000))
        check_choices(self, both_ways=(False, True), places=(False, True))
        if not isinstance(self.ranges, tuple | list):
            check_choices(self, ranges=("collection", "fixed"))
        elif len(self.ranges) == _COUNT and all(isinstance(span, int | float) and span > 0 for span in self.ranges):
            object.__setattr__(self, "ranges", tuple(self.ranges))
        else:
            raise UsageError(f"negative: ranges must be {_COUNT} positive numbers, not {self.ranges!r}")

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(np.float32)

    @property
    def width(self) -> int:
        return 1 + (COLUMNS if self.places else _COUNT) * self.components

    @property
    def kernel(self) -> Kernel:
        return pair_kernel(
            compare, lanes=32, reals=4 * self.components, ints=2 * self.components, microseconds=self.components / 4
        )

    @property
    def needs_collection(self) -> bool:
        return self.ranges == "collection"

    def fitted(self, features: np.ndarray) -> Self:
        if not self.needs_collection or len(features) == 0:
            return self
        real = np.arange(self.components) < features[:, :1]
        spans = np.ptp(features[:, 1 : 1 + _COUNT * self.components].reshape(len(features), -1, _COUNT)[real], axis=0)
        return replace(self, ranges=tuple(np.where(spans > 0, spans, FIXED_RANGES).tolist()))

    def describe(self, part: Part) -> np.ndarray:
        normalised = normalise(part, self.side, self.threshold)
        found = describe_components(normalised.pixels, self.components, self.smallest)
        features = np.zeros(self.width, np.float32)
        features[0], features[1 : 1 + _COUNT * len(found)] = len(found), found[:, :_COUNT].ravel()
        if self.places:
            _place(found, normalised.to_unit, features[1 + _COUNT * self.components :])
        return features

    @cached_property
    def options(self) -> np.ndarray:
        spans, ceiling = (FIXED_RANGES, 1.0) if isinstance(self.ranges, str) else (self.ranges, NO_CEILING)
        return np.array(
            [*(1 / span for span in spans), ceiling, self.both_ways, self.places * (1 + _COUNT * self.components)],
            np.float32,
        )


@compiled
def _place(found: np.ndarray, to_unit: np.ndarray, out: np.ndarray) -> None:
    for n in range(len(found)):
        for axis in range(2):
            out[_PLACE * n + axis] = to_unit[axis, 0] * found[n, X] + to_unit[axis, 1] * found[n, Y] + to_unit[axis, 2]
        out[_PLACE * n + 2] = found[n, SIZE] * math.hypot(to_unit[0, 0], to_unit[0, 1])


@shared
def _apart(source: Any, component: int, target: Any, other: int, options: Any) -> Any:
    """The squared Euclidean distance between two components' features."""
    squares, ceiling = f32(0), options[_CEILING]
    for k in range(_COUNT):
        own, theirs = source[1 + component * _COUNT + k], target[1 + other * _COUNT + k]
        apart = min(own * options[_SCALES + k], ceiling) - min(theirs * options[_SCALES + k], ceiling)
        squares += apart * apart
    return squares


@shared
def _nearest(source: Any, component: int, target: Any, options: Any) -> Any:
    least = f32(math.inf)
    for other in range(int(target[0])):
        least = min(least, _apart(source, component, target, other, options))
    return f32(math.sqrt(least))


@shared
def _misplaced(query: Any, mark: Any, t: Any, zoom: float) -> float:
    """How far two components lie apart and differ in size, squared, against their size."""
    x, y = t[0] * query[0] + t[1] * query[1] + t[2] - mark[0], t[3] * query[0] + t[4] * query[1] + t[5] - mark[1]
    return (x * x + y * y + (zoom * query[2] - mark[2]) ** 2) / (zoom * query[2] * mark[2] + f32(SMALL**2))


@shared
def _pair_up(block: Block, query: Any, mark: Any, t: Any, options: Any, mismatches: Any) -> None:
    """Each component's best placed partner, in `ints`, and their mismatch. The query's come first."""
    in_query, in_mark, at = int(query[0]), int(mark[0]), int(options[_PLACES_AT])
    zoom = f32(math.sqrt(abs(t[0] * t[4] - t[1] * t[3])))
    for n in strided(block, in_query + in_mark):
        least, own, best = f32(1e9), n if n < in_query else n - in_query, 0
        for other in range(in_mark if n < in_query else in_query):
            q, m = (own, other) if n < in_query else (other, own)
            misplaced = _misplaced(query[at + _PLACE * q :], mark[at + _PLACE * m :], t, zoom)
            if misplaced < least:
                least, best = misplaced, other
        q, m = (own, best) if n < in_query else (best, own)
        block.ints[n] = m + in_query if n < in_query else q
        mismatches[n] = math.sqrt(least + _apart(query, q, mark, m, options))


@shared
def _unpartnered(places: Any, first: int, count: int, partners: Any, mismatches: Any, out: Any) -> None:
    worst, alone, total = f32(0), f32(0), f32(1e-6)
    for n in range(first, first + count):
        weight = min(places[_PLACE * (n - first) + 2] / f32(SMALL), f32(1))
        mismatch = min(mismatches[n], f32(1)) if partners[partners[n]] == n else f32(1)
        worst, alone, total = (
            max(worst, weight * mismatch),
            alone + weight * f32(mismatch > UNPARTNERED),
            total + weight,
        )
    out[0], out[1] = worst, alone / total


@shared
def compare(block: Block, query: Any, mark: Any, transform: Any, aligned: bool, options: Any, out: Any) -> None:
    """The lanes find each component's share of the distance, and the first adds them up."""
    ways = np.float32(1) + options[_BOTH_WAYS]
    forward = int(query[0])
    count = forward + int(mark[0] * options[_BOTH_WAYS])
    for i in strided(block, count):
        if i < forward:
            block.reals[i] = _nearest(query, i, mark, options) / (query[0] * ways)
        else:
            block.reals[i] = _nearest(mark, i - forward, query, options) / (mark[0] * ways)
    places_at, mismatches = int(options[_PLACES_AT]), block.reals[forward + int(mark[0]) :]
    if places_at:
        _pair_up(block, query, mark, transform, options, mismatches)
    barrier()
    if block.lane == 0:
        _unpartnered(query[places_at:], 0, forward if places_at else 0, block.ints, mismatches, out[EVIDENCE:])
        _unpartnered(
            mark[places_at:], forward, int(mark[0]) if places_at else 0, block.ints, mismatches, out[EVIDENCE + 2 :]
        )
        total = np.float32(0)
        for i in range(count):
            total += block.reals[i]
        out[DISTANCE], out[SIMILARITY] = total, 1 / (1 + total / HALF_DISTANCE)


QUICK = Negative(
    first_part=True, side=CLOSE_SIDE, components=16, smallest=6, ranges="fixed", both_ways=True, places=True
)
