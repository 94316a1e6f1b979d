"""Choosing the best marks: among FAISS's neighbours for the shortlist, and among scored pairs after a stage.

A kernel's item is a query, except in `gate`.
"""

from __future__ import annotations

import math
from typing import Any

from logoseek.indexer.matcher import MARK
from logoseek.runtime.jit import barrier, shared
from logoseek.runtime.kernel import Block, Kernel, f32, strided

MOST_LOOKUPS = 64
EXHAUSTED = f32(1e30)
REACH_RATIO, REACH, SAME_PICTURE = f32(1.8), f32(0.12), f32(0.003)
"""Marks are within reach up to this ratio of the nearest one's squared distance, and so much more."""
UNRELATED, LEAST_VOTES = f32(1), f32(0.2)
"""The squared distance from which a neighbour has no vote, and the fewest votes that put a mark on the list."""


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
    row now has if a deeper search might give more, and otherwise -1; and then how many were within reach.

    Only the columns up to `least` take marks from beyond reach. The query's own picture does not set the reach.
    """
    distances, numbers = found
    (first, least, last), reach, within = columns, EXHAUSTED, 0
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
    for column in range(first, len(row)):
        row[column] = -1
        while row[column] < 0 and column < last:
            best = 0
            for probe in range(probes):
                if nexts[probe] < nexts[best]:
                    best = probe
            if nexts[best] >= EXHAUSTED or (nexts[best] > reach and column >= least):
                last = column
                break
            if _is_new(known, numbers[start + best, heads[best]]):
                row[column], count = numbers[start + best, heads[best]], count + 1
                if reach >= EXHAUSTED and nexts[best] > SAME_PICTURE:
                    reach = REACH_RATIO * nexts[best] + REACH
                within += nexts[best] <= reach
            heads[best] += 1
            left = heads[best] < depth and numbers[start + best, heads[best]] >= 0
            nexts[best] = distances[start + best, heads[best]] + penalties[best] if left else EXHAUSTED
    counts[query, 0], counts[query, 1] = count if more else -1, within


@shared
def _is_new(known: Any, number: int) -> bool:
    """Add a number to a hash set, and say whether it was absent."""
    slot = _slot(known, number)
    new, known[slot] = known[slot] < 0, number
    return new


@shared
def _slot(known: Any, number: int) -> int:
    slot = number % len(known)
    while known[slot] != number and known[slot] >= 0:
        slot = (slot + 1) % len(known)
    return slot


@shared
def voted_marks(
    query: int, block: Block, found: tuple, starts: Any, chosen: Any, first: int, seen: Any, tallies: Any
) -> None:
    """Fill a row of `chosen`, from column `first` on, with the marks that the query's local features vote for.

    A neighbour votes by how much nearer it is than its probe's last. A mark in an earlier column moves from there.
    """
    (distances, numbers), row, known, votes = found, chosen[query], seen[query], tallies[query]
    for slot in range(len(known)):
        known[slot], votes[slot] = -1, 0
    for probe in range(starts[query], starts[query + 1]):
        last = f32(math.sqrt(min(distances[probe, distances.shape[1] - 1], UNRELATED)))
        for n in range(distances.shape[1]):
            again = numbers[probe, n] < 0
            for earlier in range(n):
                again = again or numbers[probe, earlier] == numbers[probe, n]
            if not again:
                slot = _slot(known, numbers[probe, n])
                known[slot] = numbers[probe, n]
                votes[slot] += max(last - f32(math.sqrt(max(distances[probe, n], f32(0)))), f32(0))
    for column in range(first, len(row)):
        best = 0
        for slot in range(len(known)):
            if votes[slot] > votes[best]:
                best = slot
        row[column], votes[best] = known[best] if votes[best] > LEAST_VOTES else -1, 0
        for earlier in range(first):
            row[earlier] = -1 if row[earlier] == row[column] else row[earlier]


@shared
def gate(item: int, block: Block, scored: tuple, before_at: int, least: float, outputs: tuple, passed: Any) -> None:
    """Copy a pair to `passed` if its last score is high enough. If not, that stands as its next, with no outputs."""
    pairs, values = scored
    for column in range(pairs.shape[1]):
        passed[item, column] = pairs[item, column]
    if pairs[item, MARK] >= 0 and values[item, before_at] < least:
        passed[item, MARK], values[item, before_at + 1] = -1, values[item, before_at]
        for column in range(outputs[0], outputs[1]):
            values[item, column] = 0


@shared
def best_pairs(
    query: int, block: Block, scored: tuple, score_at: int, cut: tuple, order: Any, kept_pairs: Any, kept_values: Any
) -> None:
    """Keep the best pairing of each mark that reaches the cut's floor, for the best marks, best first.

    Marks from the cut's exempt column on have 1 added to their scores, which puts them before all others.
    A query's pairs lie together, and within them each mark's. `order` is scratch, with a column for each mark.
    """
    (pairs, values), (floor, exempt_from) = scored, cut
    own = order[query]
    marks, pairings, keep = len(own), len(pairs) // order.size, len(kept_pairs) // len(order)
    for mark in strided(block, marks):
        own[mark] = -1
        for pair in range((query * marks + mark) * pairings, (query * marks + mark + 1) * pairings):
            if mark >= exempt_from:
                values[pair, score_at] += f32(1)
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
VOTED_MARKS = Kernel(voted_marks, microseconds=15)
GATE = Kernel(gate, microseconds=0.05)
BEST_PAIRS = Kernel(best_pairs, lanes=128, microseconds=15)
