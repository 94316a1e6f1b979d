"""How histograms are stored, and Cyganek's three measures (15) and (16) between them."""

from __future__ import annotations

import math
from functools import cache
from typing import Any

import numpy as np

from logoseek.runtime.jit import compiled, shared
from logoseek.runtime.kernel import f32

MEASURES = ("bhattacharyya", "chi2", "modified-chi2")
BHATTACHARYYA, CHI2, MODIFIED_CHI2 = range(3)
FULL_SCALE = 65535
TINY = np.float32(1e-15)


@compiled
def encode(counts: np.ndarray) -> np.ndarray:
    """(channels, bins) counts to the flat uint16 square roots of their shares, which keeps small bins exact."""
    channels, bins = counts.shape
    codes = np.empty(channels * bins, np.uint16)
    for channel in range(channels):
        total = 0.0
        for i in range(bins):
            total += counts[channel, i]
        for i in range(bins):
            share = counts[channel, i] / total if total > 0 else 1 / bins
            codes[channel * bins + i] = int(math.sqrt(share) * FULL_SCALE + 0.5)
    return codes


def roots(codes: np.ndarray) -> np.ndarray:
    """The square roots of the bins' shares, as float32."""
    return codes * np.float32(1 / FULL_SCALE)


@cache
def cosines(length: int, harmonics: int) -> np.ndarray:
    """(length, harmonics): the basis of the discrete cosine transform."""
    return np.cos(np.pi * np.outer(np.arange(length) + 0.5, np.arange(harmonics)) / length).astype(np.float32)


@shared
def distance(query: Any, mark: Any, measure: int, first: int, shifts: int, mirrored: bool, reals: Any) -> float:
    """(16), or 1 minus (15), between two encoded histograms. `reals` is scratch, three histograms long.

    It is the least over `shifts` circular shifts of the query, from `first` on. If `mirrored`, the query's bin i first
    becomes bin -i.
    """
    bins = len(mark)
    twice, other = reals[bins:], reals[:bins]
    for i in range(bins):
        a, b = f32(query[bins - i if mirrored and i else i]) / f32(FULL_SCALE), f32(mark[i]) / f32(FULL_SCALE)
        twice[i] = twice[bins + i] = a if measure == BHATTACHARYYA else a * a
        other[i] = b if measure == BHATTACHARYYA else b * b
    least = f32(math.inf)
    for shift in range(first, first + shifts):
        shifted, total = twice[-shift % bins :], f32(0)
        if measure == BHATTACHARYYA:
            # Roots have length 1, so this is 1 minus (15), and exactly 0 for equal histograms.
            for i in range(bins):
                total += (shifted[i] - other[i]) ** 2 * f32(0.5)
        elif measure == CHI2:
            for i in range(bins):
                total += (shifted[i] - other[i]) ** 2 / (shifted[i] + other[i] + TINY)
        else:
            for i in range(bins):
                total += ((shifted[i] - other[i]) / (shifted[i] + other[i] + TINY)) ** 2
        least = min(least, total)
    return least
