"""Neumann's negative-shape matcher (section 4): each component against the most similar one of the other mark."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from logoseek.errors import UsageError
from logoseek.indexer.components import FEATURES, describe_components
from logoseek.indexer.matcher import DISTANCE, SIMILARITY, Matcher, pair_kernel
from logoseek.indexer.normalise import normalise
from logoseek.indexer.options import PAPER_SIDE, QUICK_SIDE, check_choices, check_ranges
from logoseek.indexer.part import Part
from logoseek.runtime.jit import barrier, shared
from logoseek.runtime.kernel import Block, Kernel, strided

FIXED_RANGES = (0.25, 8.0, 20.0, 1.0, 3.0, 25.0, 25.0)
"""Where the features stop growing when no collection sets their ranges. Few components of real marks go further."""
HALF_DISTANCE = 0.2
"""The distance at which the similarity is a half."""
NO_CEILING = 1e30

_COUNT = len(FEATURES)
_SCALES, _CEILING, _BOTH_WAYS = 0, _COUNT, _COUNT + 1


@dataclass(frozen=True, kw_only=True)
class Negative(Matcher):
    """Invariant to position, scale, turn and mirror, and blind to where the components lie.

    The features are the number of components, and then seven values for each.
    """

    name: ClassVar[str] = "negative"
    comparison_options: ClassVar[tuple[str, ...]] = ("ranges", "both_ways")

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

    def __post_init__(self) -> None:
        check_ranges(self, side=(32, 512), threshold=(0.01, 0.99), components=(1, 2048), smallest=(1, 10_000))
        check_choices(self, both_ways=(False, True))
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
        return 1 + _COUNT * self.components

    @property
    def kernel(self) -> Kernel:
        return pair_kernel(compare, lanes=32, reals=2 * self.components, microseconds=self.components / 16)

    @property
    def needs_collection(self) -> bool:
        return self.ranges == "collection"

    def fitted(self, features: np.ndarray) -> Self:
        if not self.needs_collection or len(features) == 0:
            return self
        real = np.arange(self.components) < features[:, :1]
        spans = np.ptp(features[:, 1:].reshape(len(features), -1, _COUNT)[real], axis=0)
        return replace(self, ranges=tuple(np.where(spans > 0, spans, FIXED_RANGES).tolist()))

    def describe(self, part: Part) -> np.ndarray:
        found = describe_components(normalise(part, self.side, self.threshold).pixels, self.components, self.smallest)
        features = np.zeros(self.width, np.float32)
        features[0], features[1 : 1 + found.size] = len(found), found.ravel()
        return features

    @cached_property
    def options(self) -> np.ndarray:
        spans, ceiling = (FIXED_RANGES, 1.0) if isinstance(self.ranges, str) else (self.ranges, NO_CEILING)
        return np.array([*(1 / span for span in spans), ceiling, self.both_ways], np.float32)


@shared
def _nearest(source: Any, component: int, target: Any, options: Any) -> Any:
    """The Euclidean distance from one component to the nearest in `target`."""
    least, ceiling = np.float32(math.inf), options[_CEILING]
    for other in range(int(target[0])):
        squares = np.float32(0)
        for k in range(_COUNT):
            own, theirs = source[1 + component * _COUNT + k], target[1 + other * _COUNT + k]
            apart = min(own * options[_SCALES + k], ceiling) - min(theirs * options[_SCALES + k], ceiling)
            squares += apart * apart
        least = min(least, squares)
    return np.float32(math.sqrt(least))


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
    barrier()
    if block.lane == 0:
        total = np.float32(0)
        for i in range(count):
            total += block.reals[i]
        out[DISTANCE], out[SIMILARITY] = total, 1 / (1 + total / HALF_DISTANCE)


QUICK = Negative(side=QUICK_SIDE, components=8, smallest=4, ranges="fixed", both_ways=True)
