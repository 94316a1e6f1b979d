"""How histograms are stored, and Cyganek's three measures (15) and (16) between them."""

from __future__ import annotations

import math
from functools import cache

import numpy as np

from logoseek.indexer.member import Pairs
from logoseek.jit import compiled

MEASURES = ("bhattacharyya", "chi2", "modified-chi2")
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


def turns_of(transforms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The turn nearest to each affine map, in radians from x towards y, and whether y is flipped before it."""
    a, b, _, d, e, _ = transforms.T
    mirrored = a * e < b * d
    sign = 1 - 2 * mirrored
    return np.arctan2(d - sign * b, a + sign * e), mirrored


def compare(
    pairs: Pairs,
    bins: int,
    measure: str,
    *,
    first_shifts: np.ndarray | int = 0,
    shifts: int = 1,
    mirrored: np.ndarray | bool = False,
) -> np.ndarray:
    """(pairs, channels) distances: (16), or 1 minus (15).

    Each is the least over `shifts` circular shifts of the query from `first_shifts` on. Where `mirrored`, the query's
    bin i first becomes bin -i.
    """
    plan = np.empty((len(pairs.query_rows), 4), np.int64)
    plan[:, 0], plan[:, 1], plan[:, 2], plan[:, 3] = pairs.query_rows, pairs.mark_rows, first_shifts, mirrored
    queries, marks = (np.ascontiguousarray(table).view() for table in (pairs.queries, pairs.marks))
    queries.flags.writeable = marks.flags.writeable = False
    return _compare(queries, marks, plan, bins, shifts, MEASURES.index(measure))


@compiled
def _compare(
    queries: np.ndarray, marks: np.ndarray, plan: np.ndarray, bins: int, shifts: int, measure: int
) -> np.ndarray:
    out = np.empty((len(plan), queries.shape[1] // bins), np.float32)
    twice, mark = np.empty(2 * bins, np.float32), np.empty(bins, np.float32)
    for pair in range(len(plan)):
        for channel in range(out.shape[1]):
            for i in range(bins):
                source = bins - i if plan[pair, 3] and i else i
                a = queries[plan[pair, 0], channel * bins + source] / FULL_SCALE
                b = marks[plan[pair, 1], channel * bins + i] / FULL_SCALE
                twice[i] = twice[bins + i] = a * a if measure else a
                mark[i] = b * b if measure else b
            least = np.float32(np.inf)
            for shift in range(plan[pair, 2], plan[pair, 2] + shifts):
                query, total = twice[-shift % bins :], np.float32(0)
                if measure == 0:
                    # Roots have length 1, so this is 1 minus (15), and exactly 0 for equal histograms.
                    for i in range(bins):
                        total += (query[i] - mark[i]) ** 2 * np.float32(0.5)
                elif measure == 1:
                    for i in range(bins):
                        total += (query[i] - mark[i]) ** 2 / (query[i] + mark[i] + TINY)
                else:
                    for i in range(bins):
                        total += ((query[i] - mark[i]) / (query[i] + mark[i] + TINY)) ** 2
                least = min(least, total)
            out[pair, channel] = least
    return out
