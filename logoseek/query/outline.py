"""The `outline` member: aligns two sets of oriented edge points, and scores how much of each the other explains.

From the right pose, give or take 15°, it undoes shift, scale, stretch, perspective and gentle bending. Colour and
polarity do not matter.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from logoseek.errors import UsageError
from logoseek.indexer import outline as features
from logoseek.indexer.matcher import Matcher, pair_kernel
from logoseek.indexer.part import Part
from logoseek.query.kernels import outline as arithmetic
from logoseek.query.kernels.outline_evidence import EVIDENCE_COUNT
from logoseek.runtime.kernel import Kernel

EFFORTS = {
    "quick": np.array([3, 32, 96, 48, 6, 0.09, 0.04], np.float32),
    "full": np.array([5, arithmetic.MOST_ROUND_POINTS, features.POINTS, features.POINTS, 10, 0.06, 0.02], np.float32),
}
"""The kernel's options for each effort."""
MICROSECONDS = {"quick": 12, "full": 60}


@dataclass(frozen=True, kw_only=True)
class Outline(Matcher):
    name: ClassVar[str] = "outline"
    comparison_options: ClassVar[tuple[str, ...]] = ("effort",)
    evidence: ClassVar[int] = EVIDENCE_COUNT
    extras: ClassVar[int] = arithmetic.BEND_LENGTH
    threaded: ClassVar[bool] = True
    aligns: ClassVar[bool] = True

    effort: str = "full"
    """`quick` is for sieving a shortlist: a fifth of the work, on a sample of the points."""

    def __post_init__(self) -> None:
        if self.effort not in EFFORTS:
            raise UsageError(f"outline: effort is {' or '.join(EFFORTS)}, not {self.effort!r}")

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(np.uint8)

    @property
    def width(self) -> int:
        return features.WIDTH

    def describe(self, part: Part) -> np.ndarray:
        return self.describe_many([part])[0]

    def describe_many(self, parts: Sequence[Part]) -> np.ndarray:
        return features.outlines(parts)

    @property
    def kernel(self) -> Kernel:
        scratch = {"reals": arithmetic.REALS, "ints": arithmetic.INTS}
        return pair_kernel(arithmetic.compare, lanes=128, microseconds=MICROSECONDS[self.effort], **scratch)

    @property
    def options(self) -> np.ndarray:
        return EFFORTS[self.effort]
