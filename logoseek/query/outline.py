"""The `outline` member: aligns two sets of oriented edge points, and scores how much of each the other explains.

From the right pose, give or take 15°, it undoes shift, scale, stretch, perspective and gentle bending. Colour and
polarity do not matter.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from logoseek.errors import UsageError
from logoseek.indexer import outline as features
from logoseek.indexer.member import Outcome, Pairs
from logoseek.indexer.outline import HEADER, HEIGHT_AT, LENGTH_AT, POINTS, SHARE_AT, WIDTH_AT
from logoseek.indexer.part import Part
from logoseek.jit import compiled
from logoseek.query import outline_kernel as arithmetic
from logoseek.query.kernel import Kernel, Matcher
from logoseek.query.outline_kernel import (
    BEND_COARSE,
    BEND_FINE,
    BENDING_OUT,
    BENT,
    FIT_FINE,
    FIT_MEDIUM,
    HEADERS_OUT,
    MEASURES,
    MEASURES_OUT,
    POLARITY,
    QUARTERS,
    START_OUT,
    WEIGHT,
)

KERNEL = Kernel(arithmetic.step, arithmetic.REALS, 2 * arithmetic.ROW, arithmetic.OUTPUTS)
EFFORTS = {"quick": (3, 32, 64, 6, 0.09, 0.04), "full": (5, 96, POINTS, 10, 0.06, 0.02)}
"""The kernel's options for each effort."""
PER_DIRECTION = QUARTERS + 4 + HEADER - 1
EVIDENCE = 2 * PER_DIRECTION + 8
SHARE, LENGTH = (QUARTERS + 3 + at for at in (SHARE_AT, LENGTH_AT))
CERTAINTY, CERTAIN_FROM = 7.0, 0.55
PLAIN_DOUBT, DISC, INTRICATE = 3.0, 0.27, 0.4


@dataclass(frozen=True, kw_only=True)
class Outline(Matcher):
    name: ClassVar[str] = "outline"
    comparison_options: ClassVar[tuple[str, ...]] = ("effort",)
    kernel: ClassVar[Kernel] = KERNEL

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
        return features.outline(part)

    def compare(self, pairs: Pairs) -> Outcome:
        options = EFFORTS[self.effort]
        out = KERNEL(pairs, np.array([*options, pairs.aligned], np.float32), arithmetic.phases(options[0]))
        evidence = _evidence(out)
        fit = np.sqrt(evidence[:, FIT_MEDIUM] * evidence[:, PER_DIRECTION + FIT_MEDIUM])
        return Outcome(np.maximum(1 - fit, 0), evidence, out[:, :6].copy())

    def distances(self, pairs: Pairs) -> np.ndarray:
        return self.compare(pairs).distances

    def certainty(self, outcome: Outcome) -> np.ndarray | float:
        """Two things that judges under-rate, having learnt from invented marks.

        Whole marks that agree to a hair are the same mark. A plain part, such as a disc, proves little.
        """
        query, mark = np.hsplit(np.asarray(outcome.evidence), [PER_DIRECTION])
        excess = np.maximum(np.sqrt(query[:, FIT_FINE] * mark[:, FIT_FINE]) - CERTAIN_FROM, 0) / (1 - CERTAIN_FROM)
        shares = query[:, SHARE] * mark[:, SHARE]
        plain = ((INTRICATE - np.maximum(query[:, LENGTH], mark[:, LENGTH])) / (INTRICATE - DISC)).clip(0, 1)
        return CERTAINTY * excess * shares - PLAIN_DOUBT * plain * (shares < 1)

    def similarities(self, distances: np.ndarray) -> np.ndarray:
        return np.maximum(1 - distances, np.float32(0.01))


@compiled
def _evidence(out: np.ndarray) -> np.ndarray:
    """Turn the kernel's sums into shares, and its transform into how turned, stretched and shifted the query is."""
    evidence = np.empty((len(out), EVIDENCE), np.float32)
    for n in range(len(out)):
        for direction in range(2):
            sums, header = out[n, MEASURES_OUT + direction * MEASURES :], out[n, HEADERS_OUT + direction * HEADER :]
            shares = evidence[n, direction * PER_DIRECTION :]
            for measure in range(QUARTERS):
                shares[measure] = sums[measure] / (sums[WEIGHT] + 1e-6)
            shares[WEIGHT] = sums[WEIGHT]
            shares[POLARITY] = sums[POLARITY] / (sums[FIT_MEDIUM] + 1e-3)
            for measure in (BEND_FINE, BEND_COARSE):
                shares[measure] = (sums[measure] + 0.005) / (sums[BENT] + 0.01)
            for quarter in range(4):
                at = QUARTERS + quarter
                fit = (sums[at] + 0.01 * shares[FIT_MEDIUM]) / (sums[at + 4] + 0.01)
                while at > QUARTERS and shares[at - 1] > fit:
                    shares[at] = shares[at - 1]
                    at -= 1
                shares[at] = fit
            shares[QUARTERS + 4] = abs(math.log(header[WIDTH_AT] / header[HEIGHT_AT]))
            for at in range(2, HEADER):
                shares[QUARTERS + 3 + at] = header[at]
        a, b, c, d, e, f = out[n, 0], out[n, 1], out[n, 2], out[n, 3], out[n, 4], out[n, 5]
        mirrored = a * e < b * d
        if mirrored:
            a, d = -a, -d
        similar, skew = math.hypot(a + e, d - b) / 2 + 1e-6, math.hypot(a - e, d + b) / 2
        turn = abs(math.atan2(d - b, a + e))
        rest = evidence[n, 2 * PER_DIRECTION :]
        rest[0], rest[1], rest[2], rest[3] = mirrored, min(turn, 0.8), min(turn, 0.1), min(skew / similar, 1.0)
        rest[4], rest[5] = min(max(math.log(similar), -1.0), 1.0), min(math.hypot(c, f), 0.5)
        rest[6], rest[7] = out[n, START_OUT], min(out[n, BENDING_OUT], 0.5)
    return evidence
