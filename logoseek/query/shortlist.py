"""From FAISS's nearest rows to each query's candidate marks."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from logoseek.indexer import poses
from logoseek.jit import compiled
from logoseek.query.collection import Collection
from logoseek.query.ensemble import Ensemble, Shortlist
from logoseek.query.probe import Query, by_pose

ROWS_PER_MARK = 0.4
"""With many probes, each fetches this many rows for each mark wanted. One probe alone fetches a row for each."""


def candidates(queries: Sequence[Query], collection: Collection, ensemble: Ensemble, k: int) -> list[np.ndarray]:
    """The mark numbers that each query's stages begin with."""
    if not ensemble.shortlists:
        return [collection.numbers()] * len(queries)
    found = [_shortlist(queries, collection, shortlist, k) for shortlist in ensemble.shortlists]
    return found[0] if len(found) == 1 else [np.unique(np.concatenate(lists)) for lists in zip(*found, strict=True)]


def _shortlist(queries: Sequence[Query], collection: Collection, shortlist: Shortlist, k: int) -> list[np.ndarray]:
    size, posed = max(shortlist.size, k), any(map(by_pose, shortlist.members))
    depth = int(np.ceil(size * ROWS_PER_MARK)) if posed else size
    chosen: list[np.ndarray] = [np.empty(0, np.int64)] * len(queries)
    short = list(range(len(queries)))
    while short:
        probes = [queries[n].probes[shortlist.key] for n in short]
        distances, numbers = collection.nearest(shortlist, np.concatenate(probes), depth)
        distances, numbers = np.ascontiguousarray(distances, np.float32), np.ascontiguousarray(numbers, np.int64)
        start, still_short = 0, []
        for n, vectors in zip(short, probes, strict=True):
            rows = slice(start, start := start + len(vectors))
            penalties = poses.penalties(len(queries[n].boxes)) if posed else np.zeros(len(vectors), np.float32)
            chosen[n] = _best_marks(distances[rows], numbers[rows], penalties, size)
            if len(chosen[n]) < k and numbers[rows].min() >= 0:
                still_short.append(n)
        short, depth = still_short, 4 * depth
    return chosen


@compiled
def _best_marks(distances: np.ndarray, numbers: np.ndarray, penalties: np.ndarray, size: int) -> np.ndarray:
    """Merge the probes' sorted lists, nearest first, until there are `size` different marks."""
    probes, depth = distances.shape
    heads = np.zeros(probes, np.int64)
    nexts = np.empty(probes, np.float32)
    for probe in range(probes):
        nexts[probe] = distances[probe, 0] + penalties[probe] if numbers[probe, 0] >= 0 else 1e30
    size = min(size, probes * depth)
    chosen, seen = np.empty(size, np.int64), np.full(4 * size + 1, -1, np.int64)
    count = 0
    while count < size:
        best = 0
        for probe in range(probes):
            if nexts[probe] < nexts[best]:
                best = probe
        if nexts[best] > 1e29:
            break
        number = numbers[best, heads[best]]
        slot = number % len(seen)
        while seen[slot] != number and seen[slot] >= 0:
            slot = (slot + 1) % len(seen)
        if seen[slot] < 0:
            seen[slot] = chosen[count] = number
            count += 1
        heads[best] += 1
        more = heads[best] < depth and numbers[best, heads[best]] >= 0
        nexts[best] = distances[best, heads[best]] + penalties[best] if more else 1e30
    return chosen[:count]
