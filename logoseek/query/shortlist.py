"""From each query's probes, through FAISS, to its candidate marks."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from logoseek.indexer import poses
from logoseek.query.ensemble import Ensemble, Shortlist
from logoseek.query.kernels.selection import NEAREST_MARKS
from logoseek.query.probe import Query
from logoseek.runtime.kernel import Array, Device

ROWS_PER_MARK = 0.4
"""With many probes, each fetches this many rows for each mark wanted. One probe alone fetches a row for each."""
DEEPENING = 4
NO_PENALTIES = np.zeros_like(poses.LOOKUP_PENALTIES)

Nearest = Callable[[Shortlist, np.ndarray, int], tuple[Array, Array]]
"""From probes and a depth to squared distances and mark numbers, nearest first, with -1 where there are too few."""


def shortlist(queries: Sequence[Query], nearest: Nearest, ensemble: Ensemble, k: int, device: Device) -> Array:
    """(queries, n) on the device: the numbers of the marks that each query's stages begin with, or -1."""
    sizes = [max(each.size, k) for each in ensemble.shortlists]
    chosen = device.empty((len(queries), sum(sizes)), np.int64)
    seen, counts = device.empty((len(queries), 4 * sum(sizes) + 1), np.int64), device.empty((len(queries),), np.int64)
    first = 0
    for each, size in zip(ensemble.shortlists, sizes, strict=True):
        probes = [query.probes[each.key] for query in queries]
        starts = device.upload(np.cumsum([0, *map(len, probes)]))
        penalties = device.constant(poses.LOOKUP_PENALTIES if each.posed else NO_PENALTIES)
        depth = math.ceil(size * ROWS_PER_MARK) if each.posed else size
        while True:
            found = nearest(each, np.concatenate(probes), depth)
            device.run(
                NEAREST_MARKS, len(queries), found, starts, penalties, chosen, (first, first + size), seen, counts
            )
            # An earlier shortlist has given k marks already, if there are so many.
            if first or not any(0 <= count < k for count in device.download(counts)[0].tolist()):
                break
            depth *= DEEPENING
        first += size
    return chosen
