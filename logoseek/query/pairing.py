"""Which part of a query to compare with which part of a mark, and in what pose. It depends on the pair alone."""

from __future__ import annotations

import numpy as np

from logoseek.indexer.poses import PENALTIES, POSES, TURNS
from logoseek.jit import compiled

MOST_PAIRINGS = 3
SLACK = 0.1
"""A further pairing is tried only if its distance is within this of the best."""


@compiled
def best_pairings(
    probes: np.ndarray,
    probe_starts: np.ndarray,
    rows: np.ndarray,
    row_starts: np.ndarray,
    row_counts: np.ndarray,
    queries: np.ndarray,
    scale: float,
) -> np.ndarray:
    """(n, 3): the candidate, probe and mark part of the nearest few pairings of each candidate.

    `probes` and `rows` are a posed member's features, whose squared differences times `scale` are its distances.
    """
    found = np.empty((len(queries) * MOST_PAIRINGS, 3), np.int64)
    costs = np.empty((16, POSES + 16), np.float32)
    count = 0
    for candidate in range(len(queries)):
        first = probe_starts[queries[candidate]]
        tried, parts = probe_starts[queries[candidate] + 1] - first, row_counts[candidate]
        for part in range(parts):
            row = rows[row_starts[candidate] + part]
            for probe in range(tried):
                penalty = PENALTIES[probe] if probe < POSES else 0
                costs[part, probe] = _squared_distance(probes[first + probe], row) * scale + penalty
        limit = 1e9
        for _ in range(MOST_PAIRINGS):
            least, best_part, best_probe = limit, -1, 0
            for part in range(parts):
                for probe in range(tried):
                    if costs[part, probe] < least:
                        least, best_part, best_probe = costs[part, probe], part, probe
            if best_part < 0:
                break
            limit = min(limit, least + SLACK)
            found[count, 0], found[count, 1], found[count, 2] = candidate, best_probe, best_part
            count += 1
            costs[best_part, best_probe] = 2e9
            if best_probe < POSES:
                for step in (1, TURNS - 1):
                    costs[best_part, best_probe // TURNS * TURNS + (best_probe + step) % TURNS] = 2e9
    return found[:count]


@compiled
def _squared_distance(a: np.ndarray, b: np.ndarray) -> np.float32:
    total = np.float32(0)
    for n in range(len(a)):
        gap = np.float32(a[n]) - np.float32(b[n])
        total += gap * gap
    return total


def all_pairings(query_parts: np.ndarray, mark_parts: np.ndarray) -> np.ndarray:
    """(n, 3): the candidate, query part and mark part of every way to pair them."""
    counts = query_parts * mark_parts
    candidate = np.repeat(np.arange(len(counts)), counts)
    place = np.arange(len(candidate)) - np.repeat(np.cumsum(counts) - counts, counts)
    return np.stack([candidate, *np.divmod(place, mark_parts[candidate])], 1)
