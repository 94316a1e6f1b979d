"""The `detail` member: the close look. It finds where two aligned marks differ, down to a digit or an accent."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from logoseek.indexer import detail as features
from logoseek.indexer.matcher import Matcher, pair_kernel
from logoseek.indexer.part import Part
from logoseek.query.kernels import detail as arithmetic
from logoseek.runtime.kernel import Kernel


@dataclass(frozen=True, kw_only=True)
class Detail(Matcher):
    name: ClassVar[str] = "detail"
    evidence: ClassVar[int] = arithmetic.EVIDENCE_COUNT
    extras: ClassVar[int] = arithmetic.RESULTS - arithmetic.EVIDENCE_COUNT

    first_part: bool = True

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(np.uint8)

    @property
    def width(self) -> int:
        return features.WIDTH

    def describe(self, part: Part) -> np.ndarray:
        return features.detail(part)

    @property
    def kernel(self) -> Kernel:
        return pair_kernel(arithmetic.compare, lanes=256, reals=arithmetic.REALS, microseconds=40)
