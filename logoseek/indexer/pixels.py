"""The `pixels` member: whether two pictures are the very same. No judge can outweigh that."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from xxhash import xxh3_64_digest

from logoseek.indexer.matcher import DISTANCE, LOG_ODDS, SIMILARITY, Matcher, pair_kernel
from logoseek.indexer.options import LEAST_SIMILARITY
from logoseek.indexer.part import Part
from logoseek.runtime.jit import shared
from logoseek.runtime.kernel import Block, Kernel

CERTAIN = 1000
"""Log odds that give a score of exactly 1."""


@dataclass(frozen=True, kw_only=True)
class Pixels(Matcher):
    name: ClassVar[str] = "pixels"

    first_part: bool = True

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(np.int64)

    @property
    def width(self) -> int:
        return 1

    def describe(self, part: Part) -> np.ndarray:
        return np.frombuffer(xxh3_64_digest(np.ascontiguousarray(part.framed).data, len(part.framed)), np.int64)

    @property
    def kernel(self) -> Kernel:
        return pair_kernel(compare, microseconds=0.02)


@shared
def compare(block: Block, query: Any, mark: Any, transform: Any, aligned: bool, options: Any, out: Any) -> None:
    same = query[0] == mark[0]
    out[DISTANCE], out[SIMILARITY], out[LOG_ODDS] = not same, 1 if same else LEAST_SIMILARITY, CERTAIN * same
