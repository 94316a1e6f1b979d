"""Choosing the best marks: among FAISS's neighbours for the shortlist, and among scored pairs after a stage.

A kernel's item is a query.
"""

from __future__ import annotations

from typing import Any

from logoseek.indexer.matcher import MARK
from logoseek.runtime.jit import barrier, shared
from logoseek.runtime.kernel import Block, Kernel, f32, strided

MOST_LOOKUPS = 64
EXHAUSTED = f32(1e30)


@shared
def nearest_marks(
    query: int,
    block: Block,
    found: tuple,
    starts: Any,
    penalties: Any,
    chosen: Any,
    columns: tuple,
    seen: Any,
    counts: Any,
) -> None:
    """Merge the sorted neighbours of a query's probes, nearest first, to fill some columns of its row of `chosen`.

    Marks in earlier columns are not chosen again. `seen` is scratch for a hash set. `counts` gets how many marks the
    row now has if a deeper search might give more, and otherwise -1.
    """
    distances, numbers = found
    first, last = columns
    start, probes, depth = starts[query], starts[query + 1] - starts[query], distances.shape[1]
    heads, nexts, row, known, count = block.ints, block.reals, chosen[query], seen[query], 0
    for slot in range(len(known)):
        known[slot] = -1
    for column in range(first):
        count += row[column] >= 0 and _is_new(known, row[column])
    more = True
    for probe in range(probes):
        heads[probe], more = 0, more and numbers[start + probe, depth - 1] >= 0
        nexts[probe] = distances[start + probe, 0] + penalties[probe] if numbers[start + probe, 0] >= 0 else EXHAUSTED
    for column in range(first, last):
        row[column] = -1
        while row[column] < 0:
            best = 0
            for probe in range(probes):
                if nexts[probe] < nexts[best]:
                    best = probe
            if nexts[best] >= EXHAUSTED:
                break
            if _is_new(known, numbers[start + best, heads[best]]):
                row[column], count = numbers[start + best, heads[best]], count + 1
            heads[best] += 1
            left = heads[best] < depth and numbers[start + best, heads[best]] >= 0
            nexts[best] = distances[start + best, heads[best]] + penalties[best] if left else EXHAUSTED
    counts[query] = count if more else -1


@shared
def _is_new(known: Any, number: int) -> bool:
    """Add a number to a hash set, and say whether it was absent."""
    slot = number % len(known)
    while known[slot] != number and known[slot] >= 0:
        slot = (slot + 1) % len(known)
    new, known[slot] = known[slot] < 0, number
    return new


@shared
def best_pairs(
    query: int, block: Block, scored: tuple, score_at: int, floor: float, order: Any, kept_pairs: Any, kept_values: Any
) -> None:
    """Keep the best pairing of each mark that reaches `floor`, for the best marks, best first.

    A query's pairs lie together, and within them each mark's. `order` is scratch, with a column for each mark.
    """
    pairs, values = scored
    own = order[query]
    marks, pairings, keep = len(own), len(pairs) // order.size, len(kept_pairs) // len(order)
    for mark in strided(block, marks):
        own[mark] = -1
        for pair in range((query * marks + mark) * pairings, (query * marks + mark + 1) * pairings):
            if pairs[pair, MARK] >= 0 and values[pair, score_at] >= floor and _beats(scored, score_at, pair, own[mark]):
                own[mark] = pair
    size = 2
    while size < 2 * marks:  # A bitonic sorting network, in the form that needs no padding.
        gap, mask = size // 2, size - 1
        while gap:
            barrier()
            for low in strided(block, marks):
                high = low ^ mask
                if low < high < marks and own[high] >= 0 and _beats(scored, score_at, own[high], own[low]):
                    own[low], own[high] = own[high], own[low]
            gap //= 2
            mask = gap
        size *= 2
    barrier()
    for place in range(keep):
        source, target = own[place], query * keep + place
        for column in strided(block, pairs.shape[1]):
            kept_pairs[target, column] = pairs[source, column] if source >= 0 else -1
        for column in strided(block, values.shape[1] if source >= 0 else 0):
            kept_values[target, column] = values[source, column]


@shared
def _beats(scored: tuple, score_at: int, pair: int, other: int) -> bool:
    """Of two equal scores, the earlier mark's wins. Any pair beats none, which is -1."""
    pairs, values = scored
    if other < 0 or values[pair, score_at] > values[other, score_at]:
        return True
    return values[pair, score_at] == values[other, score_at] and pairs[pair, MARK] < pairs[other, MARK]


NEAREST_MARKS = Kernel(nearest_marks, reals=MOST_LOOKUPS, ints=MOST_LOOKUPS, microseconds=15)
BEST_PAIRS = Kernel(best_pairs, lanes=128, microseconds=15)
