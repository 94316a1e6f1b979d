"""The four affine moment invariants, compared by mantissa and exponent (Cyganek, section 4.3)."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import cv2
import numpy as np

from logoseek.indexer.matcher import DISTANCE, SIMILARITY, Matcher, pair_kernel
from logoseek.indexer.member import Signature
from logoseek.indexer.normalise import reduced
from logoseek.indexer.options import LEAST_SIMILARITY, PAPER_SIDE, QUICK_SIDE, check_ranges
from logoseek.indexer.part import Part
from logoseek.runtime.jit import shared
from logoseek.runtime.kernel import Block, Kernel

FLOORS = (1e-3, 1e-7, 1e-5, 1e-6)
"""The least power of ten for each invariant. Symmetry makes the last three vanish, and leaves only noise."""
CEILING = 1e30
VECTOR_SCALE = np.array([2.0, 0.4, 0.5, 0.5])


@dataclass(frozen=True, kw_only=True)
class Ami(Signature, Matcher):
    """Invariant to every affine map, mirrors included, and to the ink's strength. Easily upset by occlusion."""

    name: ClassVar[str] = "ami"

    side: int = PAPER_SIDE

    def __post_init__(self) -> None:
        check_ranges(self, side=(16, 512))

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(np.float32)

    @property
    def width(self) -> int:
        return 4

    def describe(self, part: Part) -> np.ndarray:
        return np.array([max(-CEILING, min(value, CEILING)) for value in invariants(reduced(part, self.side))], "f")

    @property
    def kernel(self) -> Kernel:
        return pair_kernel(compare, microseconds=0.2)

    def vectors(self, features: np.ndarray) -> np.ndarray:
        """The signed number of decades above the floor: exponent and mantissa in one."""
        return (np.sign(features) * np.log10(1 + np.abs(features) / FLOORS) * VECTOR_SCALE).astype(np.float32)


@shared
def compare(block: Block, query: Any, mark: Any, transform: Any, aligned: bool, options: Any, out: Any) -> None:
    """From 0 to 1. The mark's exponents scale both sides, so this is not symmetric."""
    apart = query_length = mark_length = 0.0
    for n in range(4):
        power = 10.0 ** math.floor(math.log10(max(abs(np.float64(mark[n])), FLOORS[n])) + 1e-9)
        a, b = np.float64(query[n]) / power, np.float64(mark[n]) / power
        apart, query_length, mark_length = apart + (a - b) ** 2, query_length + a * a, mark_length + b * b
    distance = math.sqrt(apart) / max(math.sqrt(query_length) + math.sqrt(mark_length), 1e-9)
    out[DISTANCE], out[SIMILARITY] = distance, max(1 - distance, LEAST_SIMILARITY)


def invariants(ink: np.ndarray) -> tuple[float, float, float, float]:
    """Cyganek (21) of a uint8 picture, with its strongest ink counted as 1."""
    moments, peak = cv2.moments(ink), float(ink.max())
    if peak == 0:
        return 0.0, 0.0, 0.0, 0.0
    c00, c20, c11, c02, c30, c21, c12, c03 = (
        moments[key] / peak for key in ("m00", "mu20", "mu11", "mu02", "mu30", "mu21", "mu12", "mu03")
    )
    first = c20 * c02 - c11**2
    second = c30**2 * c03**2 - 6 * c30 * c21 * c12 * c03 + 4 * c30 * c12**3 + 4 * c03 * c21**3 - 3 * c21**2 * c12**2
    third = c20 * (c21 * c03 - c12**2) - c11 * (c30 * c03 - c21 * c12) + c02 * (c30 * c12 - c21**2)
    fourth = (
        c20**3 * c03**2
        - 6 * c20**2 * c11 * c12 * c03
        - 6 * c20**2 * c02 * c21 * c03
        + 9 * c20**2 * c02 * c12**2
        + 12 * c20 * c11**2 * c21 * c03
        + 6 * c20 * c11 * c02 * c30 * c03
        - 18 * c20 * c11 * c02 * c21 * c12
        - 8 * c11**3 * c30 * c03
        - 6 * c20 * c02**2 * c30 * c12
        + 9 * c20 * c02**2 * c21**2
        + 12 * c11**2 * c02 * c30 * c12
        - 6 * c11 * c02**2 * c30 * c21
        + c02**3 * c30**2
    )
    return first / c00**4, second / c00**10, third / c00**7, fourth / c00**11


QUICK = Ami(first_part=True, side=QUICK_SIDE)
