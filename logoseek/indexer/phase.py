"""The histogram of the structure tensor's phase over the morphological scale-space (Cyganek, section 4.1)."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, ClassVar

import cv2
import numpy as np

from logoseek.indexer import histograms
from logoseek.indexer.histograms import distance
from logoseek.indexer.matcher import DISTANCE, SIMILARITY, Matcher, is_mirrored, pair_kernel, turn_of
from logoseek.indexer.member import Signature
from logoseek.indexer.options import PAPER_SIDE, QUICK_SIDE, check_choices, check_ranges
from logoseek.indexer.part import Part
from logoseek.indexer.tensor import GRADIENTS, structure_tensor
from logoseek.runtime.jit import compiled, shared
from logoseek.runtime.kernel import Block, Kernel, f32

VECTOR_SCALE = 4.0
BLANK = 1e-6
"""A magnitude under this is rounding error, and has no phase."""
MEASURE, MIRRORS, HALF_DISTANCE = range(3)
"""The kernel's options."""


@dataclass(frozen=True, kw_only=True)
class Phase(Signature, Matcher):
    """Invariant to position, scale and turn. The phase is a doubled angle, so a turn shifts it twice as far."""

    name: ClassVar[str] = "phase"
    comparison_options: ClassVar[tuple[str, ...]] = ("measure", "mirrors", "half_distance", "harmonics")

    erosions: int = 2
    dilations: int = 2
    gradient: str = "simoncelli"
    bins: int = 720
    measure: str = "modified-chi2"
    magnitude: float = 0.05
    """The least magnitude (11), as a share of the picture's greatest."""
    coherence: float = 0.5
    """The least coherence (10)."""
    region: int = 3
    """The side of the square in (12), which joins a strong pixel if all of it is coherent."""
    side: int = PAPER_SIDE
    soft: bool = False
    """Spread each vote over its neighbouring bins, so that a coarse histogram turns smoothly."""
    mirrors: bool = False
    """Try the mirror image too, when the parts are not aligned."""
    half_distance: float = 1.0
    """The distance at which the similarity is a half; 1 gives (37)."""
    harmonics: int = 32
    """The most dimensions of `vectors`."""

    def __post_init__(self) -> None:
        check_choices(self, gradient=GRADIENTS, measure=histograms.MEASURES, soft=(False, True), mirrors=(False, True))
        check_ranges(self, erosions=(0, 5), dilations=(0, 5), bins=(8, 720), region=(1, 15), side=(32, 512))
        check_ranges(self, magnitude=(0.0, 1.0), coherence=(0.0, 1.0), half_distance=(1e-3, 1e3), harmonics=(1, 360))

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(np.uint16)

    @property
    def width(self) -> int:
        return self.bins

    def describe(self, part: Part) -> np.ndarray:
        counts = np.zeros((1, self.bins), np.float32)
        for level in self.scale_space(part):
            tensor = structure_tensor(level, self.gradient)
            coherent, taken = _structured(tensor, float(self.magnitude), float(self.coherence))
            if self.region > 1:
                square, far = np.ones((self.region, self.region), np.uint8), (self.region - 1) // 2
                taken |= cv2.dilate(taken & cv2.erode(coherent, square), square, anchor=(far, far))
            _vote(tensor, taken, bool(self.soft), counts[0])
        return histograms.encode(counts)

    def scale_space(self, part: Part) -> Iterator[np.ndarray]:
        """The levels of (13), with flat discs of radius 1, 2, 3... as the structuring elements."""
        ink = part.square(self.side, max(4, self.dilations + 2))
        yield ink
        yield from (cv2.erode(ink, _disc(radius)) for radius in range(1, self.erosions + 1))
        yield from (cv2.dilate(ink, _disc(radius)) for radius in range(1, self.dilations + 1))

    @property
    def kernel(self) -> Kernel:
        return pair_kernel(compare, reals=3 * self.bins, microseconds=self.bins**2 / 5000)

    @cached_property
    def options(self) -> np.ndarray:
        return np.array([histograms.MEASURES.index(self.measure), self.mirrors, self.half_distance], np.float32)

    def vectors(self, features: np.ndarray) -> np.ndarray:
        """The Fourier magnitudes of the histogram's square roots, which neither a shift nor a mirror changes."""
        spectra = np.fft.rfft(histograms.roots(features), norm="ortho")[:, 1 : self.harmonics + 1]
        return (np.abs(spectra) * VECTOR_SCALE).astype(np.float32)


@shared
def compare(block: Block, query: Any, mark: Any, transform: Any, aligned: bool, options: Any, out: Any) -> None:
    """Aligned parts try the three shifts nearest to their turn. Others try every shift."""
    bins, least = len(mark), f32(math.inf)
    first = math.floor(turn_of(transform) * f32(bins / math.pi) + f32(0.5)) - 1 if aligned else 0
    for mirrored in (False, True):
        if mirrored == is_mirrored(transform) if aligned else options[MIRRORS] > 0 or not mirrored:
            shifts, measure = 3 if aligned else bins, int(options[MEASURE])
            least = min(least, distance(query, mark, measure, int(first), shifts, mirrored, block.reals))
    out[DISTANCE], out[SIMILARITY] = least, f32(1) / (f32(1) + least / options[HALF_DISTANCE])


@cache
def _disc(radius: int) -> np.ndarray:
    y, x = np.ogrid[-radius : radius + 1, -radius : radius + 1]
    return (x * x + y * y <= radius * radius).astype(np.uint8)


@compiled
def _structured(tensor: np.ndarray, magnitude: float, coherence: float) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the coherent pixels, and of those that are strong as well."""
    _, height, width = tensor.shape
    t11, t12, t22 = tensor[0].ravel(), tensor[1].ravel(), tensor[2].ravel()
    greatest = np.float32(0)
    for i in range(len(t11)):
        greatest = max(greatest, t11[i] + t22[i])
    least_m, least_c = np.float32(magnitude * greatest), np.float32(coherence)
    coherent, strong = np.empty((height, width), np.uint8), np.empty((height, width), np.uint8)
    flat_coherent, flat_strong = coherent.ravel(), strong.ravel()
    for i in range(len(t11)):
        m = t11[i] + t22[i]
        oriented = (m > np.float32(BLANK)) & ((t11[i] - t22[i]) ** 2 + (t12[i] + t12[i]) ** 2 >= least_c * m * m)
        flat_coherent[i], flat_strong[i] = oriented, oriented & (m >= least_m)
    return coherent, strong


@compiled
def _vote(tensor: np.ndarray, taken: np.ndarray, soft: bool, counts: np.ndarray) -> None:
    """Add the phases (9) of the taken pixels to `counts`, whose bin 0 is centred on phase 0."""
    bins = len(counts)
    t11, t12, t22, votes = tensor[0].ravel(), tensor[1].ravel(), tensor[2].ravel(), taken.ravel()
    places = np.empty(len(votes), np.float32)
    per_radian, quarter = np.float32(bins / (2 * math.pi)), np.float32(bins / 4)
    for i in range(len(votes)):
        # An arctangent that vectorises: an odd polynomial, right to 1e-5 radians.
        x, y = t11[i] - t22[i], t12[i] + t12[i]
        r = (abs(y) - abs(x)) / (abs(y) + abs(x) + np.float32(BLANK**2))
        s = r * r
        series = np.float32(0.180141) + s * (np.float32(-0.085133) + s * np.float32(0.0208351))
        series = np.float32(0.999866) + s * (np.float32(-0.3302995) + s * series)
        place = (np.float32(math.pi / 4) + r * series) * per_radian
        place = place if x >= 0 else quarter + quarter - place
        places[i] = (place if y >= 0 else np.float32(bins) - place) + np.float32(0.5)

    nearest = np.zeros((3, bins + 1), np.float32)
    for i in range(len(votes)):
        if votes[i]:
            place = int(places[i])
            past = places[i] - np.float32(place)
            nearest[0, place] += np.float32(1)
            nearest[1, place] += (np.float32(1) - past) ** 2
            nearest[2, place] += past * past
    for place in range(bins + 1):
        before, after = (nearest[1, place] / 2, nearest[2, place] / 2) if soft else (0.0, 0.0)
        counts[(place - 1) % bins] += before
        counts[place % bins] += nearest[0, place] - before - after
        counts[(place + 1) % bins] += after


QUICK = Phase(
    first_part=True,
    erosions=1,
    dilations=1,
    bins=32,
    measure="chi2",
    region=1,
    side=QUICK_SIDE,
    soft=True,
    mirrors=True,
    half_distance=0.1,
    harmonics=8,
)
