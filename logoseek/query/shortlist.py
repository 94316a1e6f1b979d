"""From each query's probes, through FAISS, to its candidate marks."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from logoseek.indexer import poses
from logoseek.query.ensemble import Ensemble, Shortlist
from logoseek.query.kernels.selection import NEAREST_MARKS, VOTED_MARKS
from logoseek.query.probe import Query
from logoseek.runtime.kernel import Array, Device

ROWS_PER_MARK = 0.3
"""With many probes, each fetches this many rows for each mark wanted. One probe alone fetches a row for each."""
DEEPENING = 4
VOTERS = 6
"""The neighbours that each local feature fetches."""
NO_PENALTIES = np.zeros_like(poses.LOOKUP_PENALTIES)

Nearest = Callable[[Shortlist, np.ndarray, int], tuple[Array, Array]]
"""From probes and a depth to squared distances and mark numbers, nearest first, with -1 where there are too few."""
LookUp = Callable[[np.ndarray, int], tuple[Array, Array]]


class Candidates(NamedTuple):
    numbers: Array
    """(queries, n) on the device: the marks that each query's stages begin with, or -1."""
    narrowed: np.ndarray
    """For each query, whether a few marks stood out so clearly that the rest, and the votes, were left out."""


def shortlist(
    queries: Sequence[Query], nearest: Nearest, ensemble: Ensemble, k: int, device: Device, *, narrow: bool = False
) -> Candidates:
    sizes = [each.size if each.local else max(each.size, k) for each in ensemble.shortlists]
    chosen, narrowed, first = device.empty((len(queries), sum(sizes)), np.int64), np.zeros(len(queries), bool), 0
    for each, size in zip(ensemble.shortlists, sizes, strict=True):
        probes, look_up = [query.probes[each.key] for query in queries], partial(nearest, each)
        if not each.local:
            least = min(max(k, each.least), size) if narrow and each.least else size
            within = _take_nearest(probes, look_up, each.posed, (first, first + least, first + size), k, chosen, device)
            narrowed |= narrow and each.least is not None and within is not None and within < each.least
        elif not narrowed.all():
            _take_voted(
                [own[:0] if sure else own for own, sure in zip(probes, narrowed, strict=True)],
                look_up,
                first,
                chosen,
                device,
            )
        first += size
    return Candidates(chosen, narrowed)


def _take_nearest(
    probes: list[np.ndarray],
    look_up: LookUp,
    posed: bool,
    columns: tuple[int, int, int],
    k: int,
    chosen: Array,
    device: Device,
) -> np.ndarray | None:
    """For the first shortlist, returns how many marks were within each query's reach."""
    (first, _, last), starts = columns, device.upload(np.cumsum([0, *map(len, probes)]))
    seen, counts = device.empty((len(probes), 4 * last + 1), np.int64), device.empty((len(probes), 2), np.int64)
    penalties = device.constant(poses.LOOKUP_PENALTIES if posed else NO_PENALTIES)
    depth = math.ceil((last - first) * (ROWS_PER_MARK if posed else 1))
    while True:
        found = look_up(np.concatenate(probes), depth)
        device.run(NEAREST_MARKS, len(probes), found, starts, penalties, chosen, columns, seen, counts)
        if first:  # An earlier shortlist has given k marks already, if there are so many.
            return None
        taken, within = device.download(counts)[0].T
        if not any(0 <= count < k for count in taken.tolist()):
            return within
        depth *= DEEPENING


def _take_voted(probes: list[np.ndarray], look_up: LookUp, first: int, chosen: Array, device: Device) -> None:
    starts, slots = (
        device.upload(np.cumsum([0, *map(len, probes)])),
        (len(probes), 2 * VOTERS * max(map(len, probes)) + 1),
    )
    scratch = device.empty(slots, np.int64), device.empty(slots, np.float32)
    device.run(VOTED_MARKS, len(probes), look_up(np.concatenate(probes), VOTERS), starts, chosen, first, *scratch)
