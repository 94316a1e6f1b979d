"""Histograms of the three colour channels (Cyganek, section 4.2)."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import cv2
import numpy as np

from logoseek.indexer import histograms
from logoseek.indexer.histograms import BHATTACHARYYA, distance
from logoseek.indexer.matcher import DISTANCE, SIMILARITY, Matcher, pair_kernel
from logoseek.indexer.member import Signature
from logoseek.indexer.options import LEAST_SIMILARITY, PAPER_SIDE, check_choices, check_ranges
from logoseek.indexer.part import Part
from logoseek.runtime.jit import compiled, shared
from logoseek.runtime.kernel import Block, Kernel, f32

SPACES = ("rgb", "hsi", "lab")
VECTOR_SCALE = 0.85


@dataclass(frozen=True, kw_only=True)
class Colour(Signature, Matcher):
    """Blind to shape. With `ink_only` it is invariant to turns too, which otherwise change the share of ground."""

    name: ClassVar[str] = "colour"
    comparison_options: ClassVar[tuple[str, ...]] = ("measure", "harmonics")

    space: str = "rgb"
    bins: int = 64
    measure: str = "chi2"
    side: int = PAPER_SIDE
    """Pixels are skipped until about a square of this side is left."""
    ink_only: bool = False
    """Weigh each pixel by its ink, so that the ground does not count."""
    soft: bool = False
    """Share each vote between two bins, so that a flat colour does not jump at a bin's edge."""
    harmonics: int = 8
    """The dimensions that each channel takes in `vectors`."""

    def __post_init__(self) -> None:
        check_choices(self, space=SPACES, measure=histograms.MEASURES, ink_only=(False, True), soft=(False, True))
        check_ranges(self, bins=(4, 256), side=(8, 512), harmonics=(1, 64))

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(np.uint16)

    @property
    def width(self) -> int:
        return 3 * self.bins

    def describe(self, part: Part) -> np.ndarray:
        step = max(1, int(part.ink.size**0.5 / self.side))
        rgb, ink = part.rgb[::step, ::step].copy(), part.ink[::step, ::step].copy()
        if not self.ink_only:
            ink.fill(1)
        channels = rgb if self.space == "rgb" else hsi(rgb) if self.space == "hsi" else lab(rgb)
        return histograms.encode(_count(channels, ink, self.bins, bool(self.soft), self.space == "hsi"))

    @property
    def kernel(self) -> Kernel:
        return pair_kernel(compare, reals=3 * self.bins)

    @cached_property
    def options(self) -> np.ndarray:
        return np.array([histograms.MEASURES.index(self.measure)], np.float32)

    def vectors(self, features: np.ndarray) -> np.ndarray:
        """The lowest cosine coefficients of each channel's histogram. The first follows the channel's mean."""
        shares = histograms.roots(features).reshape(-1, self.bins) ** 2
        spectra = shares @ histograms.cosines(self.bins, self.harmonics + 1)[:, 1:]
        return spectra.reshape(len(features), 3 * self.harmonics) * np.float32(VECTOR_SCALE / self.harmonics**0.5)


@shared
def compare(block: Block, query: Any, mark: Any, transform: Any, aligned: bool, options: Any, out: Any) -> None:
    """(19), the product of the channels' similarities. The distance is 1 minus that."""
    bins, measure, product = len(mark) // 3, int(options[0]), f32(1)
    for start in range(0, 3 * bins, bins):
        apart = distance(query[start : start + bins], mark[start : start + bins], measure, 0, 1, False, block.reals)
        product *= max(f32(1) - apart, f32(0)) if measure == BHATTACHARYYA else f32(1) / (f32(1) + apart)
    out[DISTANCE], out[SIMILARITY] = f32(1) - product, max(product, f32(LEAST_SIMILARITY))


def hsi(rgb: np.ndarray) -> np.ndarray:
    """Hue, saturation and intensity as uint8. Greys have hue 0."""
    red, green, blue = np.moveaxis(rgb.astype(np.float32), 2, 0)
    intensity = (red + green + blue) / 3
    hue = np.rint(np.arctan2(3**0.5 * (green - blue), 2 * red - green - blue) * (128 / np.pi)) % 256
    saturation = 255 * (intensity - rgb.min(2)) / np.maximum(intensity, 1e-6)
    return np.rint(np.dstack([hue, saturation, intensity])).astype(np.uint8)


def lab(rgb: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2Lab)


@compiled
def _count(channels: np.ndarray, ink: np.ndarray, bins: int, soft: bool, has_hue: bool) -> np.ndarray:
    """(3, bins) votes. A vote is the square of the ink, so the blend at an edge counts for little."""
    counts = np.zeros((3, bins), np.float32)
    for y in range(ink.shape[0]):
        for x in range(ink.shape[1]):
            vote = np.float32(ink[y, x]) ** 2
            for channel in range(3 if vote else 0):
                place = channels[y, x, channel] * bins
                if not soft:
                    counts[channel, place >> 8] += vote
                    continue
                below, share = (place - 128) >> 8, np.float32((place - 128) & 255) / np.float32(256)
                circular = has_hue and channel == 0
                counts[channel, below % bins if circular else max(below, 0)] += vote * (np.float32(1) - share)
                counts[channel, (below + 1) % bins if circular else min(below + 1, bins - 1)] += vote * share
    return counts


QUICK = Colour(bins=8, measure="bhattacharyya", side=20, ink_only=True, soft=True, harmonics=1)
