"""Neumann's wavelet signature (section 3): low-pass coefficients of both projections, compared by L1."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, ClassVar

import numpy as np

from logoseek.errors import UsageError
from logoseek.indexer.histograms import cosines
from logoseek.indexer.matcher import DISTANCE, SIMILARITY, Matcher, is_mirrored, pair_kernel, turn_of
from logoseek.indexer.member import Signature
from logoseek.indexer.normalise import normalise
from logoseek.indexer.options import PAPER_SIDE, QUICK_SIDE, check_choices, check_ranges
from logoseek.indexer.part import Part
from logoseek.runtime.jit import shared
from logoseek.runtime.kernel import Block, Kernel, f32

LOW_PASS = {
    "haar": (0.7071067811865476, 0.7071067811865476),
    "daubechies": (
        -0.07576571478927333,
        -0.02963552764599851,
        0.49761866763201545,
        0.8037387518059161,
        0.29785779560527736,
        -0.09921954357684722,
        -0.012603967262037833,
        0.0322231006040427,
    ),
}
HALF_DISTANCE = 0.05
"""The distance at which the similarity is a half."""
VECTOR_SCALE = 4.0
LENGTH, MIRRORS, POSES = range(3)
"""The kernel's options. The last is the start of the table that `_poses` gives."""


@dataclass(frozen=True, kw_only=True)
class Wavelet(Signature, Matcher):
    """Invariant to position, scale and turn, except for marks too round to have a principal axis.

    The features are the coefficients of the projections on x and on y, then the major axis. Daubechies' filter is
    not symmetric, so for it the coefficients of the two reversed projections come in between.
    """

    name: ClassVar[str] = "wavelet"
    comparison_options: ClassVar[tuple[str, ...]] = ("mirrors", "harmonics")

    family: str = "haar"
    side: int = PAPER_SIDE
    levels: int = 4
    threshold: float = 0.5
    mirrors: bool = False
    """Try mirror images as well as the half-turn, when the parts are not aligned."""
    harmonics: int = 15
    """The dimensions that each projection takes in `vectors`."""

    def __post_init__(self) -> None:
        check_choices(self, family=LOW_PASS, mirrors=(False, True))
        check_ranges(self, side=(16, 512), levels=(1, 8), threshold=(0.01, 0.99), harmonics=(1, 256))
        if self.side % 2**self.levels:
            raise UsageError(f"wavelet: a side of {self.side} cannot be halved {self.levels} times")

    @property
    def coefficients(self) -> int:
        return self.side >> self.levels

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(np.float32)

    @property
    def width(self) -> int:
        return self.coefficients * (2 if self.family == "haar" else 4) + 1

    def describe(self, part: Part) -> np.ndarray:
        normalised = normalise(part, self.side, self.threshold)
        projections = np.empty((2, self.side), np.float32)
        for axis in (0, 1):
            np.add.reduce(normalised.pixels, axis, np.float32, projections[axis])
        if self.family != "haar":
            projections = np.concatenate([projections, projections[:, ::-1]])
        features = np.empty(self.width, np.float32)
        features[:-1] = (projections @ _low_pass(self.family, self.side, self.levels)).ravel()
        features[-1] = normalised.axis
        return features

    @property
    def kernel(self) -> Kernel:
        return pair_kernel(compare)

    @cached_property
    def options(self) -> np.ndarray:
        return np.array(
            [2 * self.coefficients, self.mirrors, *_poses(self.family, self.coefficients).ravel()], np.float32
        )

    def vectors(self, features: np.ndarray) -> np.ndarray:
        """Each cosine coefficient of a projection or of its reverse, whichever is larger, so flips leave it alone."""
        n, harmonics = self.coefficients, self.harmonics
        both_ways = features[:, _poses(self.family, n)[0:3:2]].reshape(-1, n)
        # The first cosine follows the centroid, which is always in the middle.
        spectra = both_ways @ cosines(n, harmonics + 1)[:, [0, *range(2, harmonics + 1)]]
        spectra = spectra.reshape(len(features), 2, 2 * harmonics)
        return spectra.max(1) * np.float32(VECTOR_SCALE / n)


@shared
def compare(block: Block, query: Any, mark: Any, transform: Any, aligned: bool, options: Any, out: Any) -> None:
    """The L1 norm over the number of coefficients, each a share of the picture's side."""
    length, axis = int(options[LENGTH]), len(query) - 1
    first, last = 0, 6 if options[MIRRORS] else 2
    if aligned:
        mirrored = is_mirrored(transform)
        between = turn_of(transform) + (-query[axis] if mirrored else query[axis]) - mark[axis]
        first = last = int(between * f32(2 / math.pi) + f32(8.5)) % 4 + 4 * mirrored
    least = f32(math.inf)
    for pose in range(first, last + 1, 2):
        total = f32(0)
        for n in range(length):
            total += abs(query[int(options[POSES + pose * length + n])] - mark[n])
        least = min(least, total / f32(length))
    out[DISTANCE], out[SIMILARITY] = least, f32(1) / (f32(1) + least / f32(HALF_DISTANCE))


@cache
def _low_pass(family: str, side: int, levels: int) -> np.ndarray:
    """(side, side >> levels): the periodic decomposition as one matrix, scaled to average and to divide by `side`."""
    taps = np.array(LOW_PASS[family]) / np.sqrt(2)
    matrix = np.eye(side) / side
    for _ in range(levels):
        matrix = np.sum([tap * np.roll(matrix, len(taps) // 2 - 1 - k, 1)[:, ::2] for k, tap in enumerate(taps)], 0)
    return matrix.astype(np.float32)


@cache
def _poses(family: str, n: int) -> np.ndarray:
    """(8, 2n): which features make the signature after 0 to 3 quarter turns, and the same with y flipped first."""
    x, y = np.arange(n), np.arange(n, 2 * n)
    back_x, back_y = (x[::-1], y[::-1]) if family == "haar" else (x + 2 * n, y + 2 * n)
    turned = [(x, y), (back_y, x), (back_x, back_y), (y, back_x)]
    flipped = [(x, back_y), (y, x), (back_x, y), (back_y, back_x)]
    return np.array([np.concatenate(pose) for pose in turned + flipped])


QUICK = Wavelet(first_part=True, side=QUICK_SIDE, levels=2, mirrors=True, harmonics=4)
