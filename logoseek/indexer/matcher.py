"""Members that compare in a kernel, and so run on the CPU and on CUDA alike. All the built-in members do.

A matcher's `compare` is a `shared` function that scores one pair of parts:

    compare(block, query, mark, transform, aligned, options, out)

`query` and `mark` are rows of features, and `transform` and `aligned` are as in `Pairs`. It writes `out[DISTANCE]` and
`out[SIMILARITY]`. It may add `out[LOG_ODDS]`, and measurements from `out[EVIDENCE]` on, for a judge to weigh.
"""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from logoseek.indexer.member import Member, Pairs
from logoseek.runtime.jit import barrier, shared
from logoseek.runtime.kernel import CPU, Block, Device, Kernel, f32

QUERY, MARK, QUERY_PART, PROBE, MARK_PART, PAIR_COLUMNS = range(6)
"""The columns of a table of pairs. Each holds a row of some table of features, and MARK is -1 in an empty place."""
DISTANCE, SIMILARITY, LOG_ODDS, EVIDENCE = range(4)
"""A matcher's outputs. One that aligns ends with the transform that it found."""
TRANSFORM_LENGTH = 6
NO_OPTIONS = np.zeros(1, np.float32)


@dataclass(frozen=True, kw_only=True)
class Matcher(Member):
    evidence: ClassVar[int] = 0
    """How many measurements it gives a judge."""
    aligns: ClassVar[bool] = False
    """Whether it finds a better transform than the pair came with. Later members see that one."""
    extras: ClassVar[int] = 0
    """How many further outputs follow the evidence, which no judge weighs."""

    @property
    @abstractmethod
    def kernel(self) -> Kernel:
        """Made by `pair_kernel`."""

    @property
    def options(self) -> np.ndarray:
        """float32 settings for `compare`."""
        return NO_OPTIONS

    @property
    def outputs(self) -> int:
        return EVIDENCE + self.evidence + self.extras + TRANSFORM_LENGTH * self.aligns

    def distances(self, pairs: Pairs) -> np.ndarray:
        return self.scores(pairs)[:, DISTANCE]

    def scores(self, pairs: Pairs, device: Device = CPU) -> np.ndarray:
        """(n, outputs) float32."""
        rows = np.zeros((len(pairs.query_rows), PAIR_COLUMNS), np.int64)
        rows[:, QUERY], rows[:, MARK] = pairs.query_rows, pairs.mark_rows
        values = np.zeros((len(rows), TRANSFORM_LENGTH + self.outputs), np.float32)
        values[:, :TRANSFORM_LENGTH] = pairs.transforms
        with device.session():
            *arrays, out = map(device.upload, (bits(pairs.queries), bits(pairs.marks), self.options, rows, values))
            places = (0, TRANSFORM_LENGTH), pairs.aligned, (TRANSFORM_LENGTH, values.shape[1])
            device.run(self.kernel, len(rows), *arrays, out, QUERY, MARK, *places)
            return device.download(out)[0][:, TRANSFORM_LENGTH:]


def pair_kernel(compare: Callable[..., None], **settings: Any) -> Kernel:
    return Kernel(compare, caller=_compare_pair, **settings)


@shared
def _compare_pair(compare: Any, item: int, block: Block, arguments: tuple) -> None:
    """Row `item` of `values` holds the pair's transform in the span `given`, and gets its outputs in `taken`."""
    queries, marks, options, pairs, values, query_column, mark_column, given, aligned, taken = arguments
    if pairs[item, MARK] >= 0:
        query, mark, row = queries[pairs[item, query_column]], marks[pairs[item, mark_column]], values[item]
        transform, out = row[given[0] : given[1]], row[taken[0] : taken[1]]
        if block.lane == 0:
            out[LOG_ODDS] = 0
        barrier()
        compare(block, query, mark, transform, aligned, options, out)


def bits(features: np.ndarray) -> np.ndarray:
    """Features as a kernel takes them. Numba has no float16 on the CPU, so a kernel gets the bits of those."""
    return features.view(np.uint16) if features.dtype == np.float16 else features


@shared
def is_mirrored(transform: Any) -> bool:
    return transform[0] * transform[4] < transform[1] * transform[3]


@shared
def turn_of(transform: Any) -> float:
    """The turn nearest to an affine map, in radians from x towards y. A mirrored map flips y before it turns."""
    sign = f32(-1) if is_mirrored(transform) else f32(1)
    return f32(math.atan2(transform[3] - sign * transform[1], transform[0] + sign * transform[4]))
