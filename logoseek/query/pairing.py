"""Which part of a query to compare with which part of a mark, and in what pose. It depends on the pair alone."""

from __future__ import annotations

import numpy as np

from logoseek.indexer.poses import PENALTIES, POSES, TURNS
from logoseek.jit import compiled

MOST_PAIRINGS = 3
LEAST_BEND, LEAST_SHIFT = 0.04, 0.15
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
) -> tuple[np.ndarray, np.ndarray]:
    """The (n, 3) candidate, probe and mark part of each candidate's nearest few pairings, and their turns in steps.

    A turn lies between the probes' own, where a parabola through three neighbours is least.

    `probes` and `rows` are a posed member's features, whose squared differences times `scale` are its distances.
    """
    found = np.empty((len(queries) * MOST_PAIRINGS, 3), np.int64)
    turns = np.zeros(len(found), np.float32)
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
            costs[best_part, best_probe] = 2e9
            if best_probe < POSES:
                row, ring = rows[row_starts[candidate] + best_part], best_probe // TURNS * TURNS
                before, after = ring + (best_probe - 1) % TURNS, ring + (best_probe + 1) % TURNS
                costs[best_part, before] = costs[best_part, after] = 2e9
                low, high = (
                    _squared_distance(probes[first + before], row),
                    _squared_distance(probes[first + after], row),
                )
                bend = low + high - 2 * _squared_distance(probes[first + best_probe], row)
                shift = min(max((low - high) / (2 * bend), -0.7), 0.7) if bend * scale > LEAST_BEND else 0.0
                turns[count] = best_probe + (shift if abs(shift) > LEAST_SHIFT else 0.0)
            count += 1
    return found[:count], turns[:count]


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
