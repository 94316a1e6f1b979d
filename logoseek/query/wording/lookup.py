"""The terms that are most like a query's: those that share enough grams with it, by an estimate of their score."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from logoseek.query.wording import likeness
from logoseek.query.wording.postings import (
    DILUTION,
    IS_RUN,
    SHORT,
    SOUND,
    SPELLED,
    STRENGTH,
    WEIGHT,
    Postings,
    Terms,
    grams_of,
)
from logoseek.query.wording.terms import LONGEST_TERM
from logoseek.runtime.jit import compiled, shared

EXAMINED = 500
"""For each of the query's terms and each kind of gram, about this many terms have their letters compared."""
STEPS = 256
SAME = 0.999
SPAN = 1 << 16
"""Grams are counted for so many terms at a time, whose counts stay in the processor's cache."""
FEW_PAIRS, FEW_TRIPLES = 4, 6
"""A term must share two of a query's grams, or three if the query has more than these."""
RUN_GRAMS = 8
"""A run of words is looked up by its rarest grams alone, since its words are looked up too."""
WITHIN = 0.8
"""What the grams of a term count for, if another term has them all."""
SCORE = np.interp(np.linspace(0, 1, STEPS + 1), likeness.SIMILARITIES, likeness.SCORES)
NEAR = np.interp(range(LONGEST_TERM + 1), likeness.NEAR_LETTERS, likeness.NEAR_SCORES)
HELD = np.interp(range(LONGEST_TERM + 1), likeness.WITHIN_LETTERS, likeness.WITHIN_SCORES)


def lookup(
    postings: Postings, term: Terms, passing: np.ndarray, k: int, floor: float
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For one term, numbers of marks that are `passing`, with scores near to those of `compare`.

    A mark may come several times. Terms that are too light to score above `floor` are never looked at.
    """
    facts = term.facts[0]
    spelled, sound = term.letters[: facts[SPELLED]], term.letters[facts[SPELLED] :]
    lightest = 1 + int(floor * 255**3 / max(1, int(facts[WEIGHT]) * int(facts[STRENGTH])))
    if lightest > 255:
        return
    end = postings.heavier[lightest]
    for pairs in (False, True)[: 1 + (len(sound) <= SHORT)]:
        rows, counts, tried = _sharing(sound, pairs, facts[IS_RUN], postings.bounds, postings.lists, end)
        rows = _likeliest(rows, counts, tried, facts, pairs, postings.facts, postings.owners, passing, EXAMINED + 2 * k)
        terms = postings.facts, postings.starts, postings.letters
        yield postings.owners[rows], _estimates(spelled, sound, facts, rows, *terms, SCORE, NEAR, HELD)


@compiled
def _sharing(
    sound: np.ndarray, pairs: bool, is_run: int, bounds: np.ndarray, lists: np.ndarray, end: int
) -> tuple[np.ndarray, np.ndarray, float]:
    """The terms before `end` that have a few of a sound's grams, how many each has, and the share that were tried."""
    grams = np.empty(LONGEST_TERM + 1, np.int64)
    total = grams_of(sound, pairs, grams)
    starts, sizes = bounds[grams[:total]], np.empty(total, np.int64)
    for n in range(total):
        sizes[n] = np.searchsorted(lists[starts[n] : bounds[grams[n] + 1]], end)
    tried = np.argsort(sizes)[: RUN_GRAMS if is_run else total]
    enough = min(total, 2 + (total > (FEW_PAIRS if pairs else FEW_TRIPLES)))
    room, stops = sizes[tried].sum() // enough + 1, starts + sizes
    rows, common, counts = np.empty(room, np.uint32), np.empty(room, np.uint8), np.empty(SPAN, np.uint8)
    found = np.uint64(0)
    for span_end in range(SPAN, end + SPAN, SPAN):
        counts[:], first = 0, found
        for n in tried:
            at, stop = np.uint64(starts[n]), np.uint64(stops[n])
            while at < stop and lists[at] < span_end:
                row = lists[at]
                count = counts[np.uint16(row)] + 1
                counts[np.uint16(row)], rows[found] = count, row
                found += np.uint64(count == enough)
                at += np.uint64(1)
            starts[n] = at
        for place in range(first, found):
            common[place] = counts[np.uint16(rows[place])]
    return rows[:found], common[:found], len(tried) / total


@compiled
def _likeliest(
    rows: np.ndarray,
    counts: np.ndarray,
    tried: float,
    query: np.ndarray,
    pairs: bool,
    facts: np.ndarray,
    owners: np.ndarray,
    passing: np.ndarray,
    most: int,
) -> np.ndarray:
    """About `most` of these terms, by their share of grams and their weight. The bar rises as better ones are met."""
    tally, kept, steps = np.zeros(STEPS + 1, np.int64), np.empty(len(rows), np.uint32), np.empty(len(rows), np.int32)
    mine, bar, above, found = query[SOUND] + pairs, 0, 0, 0
    commons = np.minimum(np.arange(LONGEST_TERM + 2) / tried, mine)
    ceilings = np.maximum(2 * commons / (mine + commons), commons / (mine + commons) + WITHIN / 2) * query[STRENGTH]
    for n, row in enumerate(rows):
        if ceilings[counts[n]] * facts[row - row % SPAN, WEIGHT] < 255 * bar:
            continue
        theirs = facts[row, SOUND] + pairs
        common = min(commons[counts[n]], theirs)
        share = 2 * common / (mine + theirs)
        if not (query[IS_RUN] if mine > theirs else facts[row, IS_RUN]):
            share = max(share, (share + WITHIN * common / min(mine, theirs)) / 2)
        share = _undiluted(share, query, facts[row])
        step = int(share * facts[row, WEIGHT] * min(query[STRENGTH], facts[row, STRENGTH]) / 255)
        if step >= bar + (above >= 2 * most) and owners[row] < len(passing) and passing[owners[row]]:
            kept[found], steps[found] = row, step
            found += 1
            tally[step] += 1
            above += 1
            while above - tally[bar] >= most:
                above -= tally[bar]
                bar += 1
    return kept[:found][steps[:found] >= bar]


@compiled
def _estimates(
    spelled: np.ndarray,
    sound: np.ndarray,
    query: np.ndarray,
    rows: np.ndarray,
    facts: np.ndarray,
    starts: np.ndarray,
    letters: np.ndarray,
    score: np.ndarray,
    near: np.ndarray,
    within: np.ndarray,
) -> np.ndarray:
    """`likeness` without its shapes and Metaphone, and with the common letters in place of the edit distance."""
    places = np.zeros((2, 128), np.uint64)
    for form, text in enumerate((spelled, sound)):
        for place in range(len(text)):
            places[form, text[place]] |= np.uint64(1) << np.uint64(place)
    estimates = np.empty(len(rows), np.float32)
    for n, row in enumerate(rows):
        middle = starts[row] + facts[row, SPELLED]
        other = letters[starts[row] : middle]
        by_eye = _alike(places[0], len(spelled), other)
        by_ear = _alike(places[1], len(sound), letters[middle : middle + facts[row, SOUND]])
        similarity = max(by_eye, by_ear) - likeness.LESSER_SENSE * abs(by_eye - by_ear)
        similarity = max(similarity, likeness.SAME_SOUND * (by_ear > SAME))
        beginning = min(_agreeing(spelled, other, 0), likeness.BEGINNING_LETTERS)
        similarity += (1 - similarity) * likeness.BEGINNING * beginning
        alike = score[round(_undiluted(similarity, query, facts[row]) * STEPS)]
        alike *= 1.0 if by_eye > SAME else near[min(len(spelled), len(other))]
        if len(spelled) < len(other):
            held = _held(spelled, other, facts[row, IS_RUN], within)
        else:
            held = _held(other, spelled, query[IS_RUN], within)
        alike = max(alike, held * (1 - likeness.DILUTION / 255 * min(query[DILUTION], facts[row, DILUTION])))
        estimates[n] = alike * query[WEIGHT] * facts[row, WEIGHT] * min(query[STRENGTH], facts[row, STRENGTH]) / 255**3
    return estimates


@shared
def _undiluted(similarity: float, a: Any, b: Any) -> float:
    given = likeness.DILUTION / 255 * max(a[DILUTION], b[DILUTION])
    return max(0.0, (similarity - given) / (1 - given)) if given else similarity


@shared
def _alike(places: Any, length: int, other: Any) -> float:
    """From the longest common subsequence, by Hyyrö's bit-parallel method. `places` has a bit for each letter's."""
    unmatched = ~np.uint64(0)
    for letter in other:
        matches = unmatched & places[letter]
        unmatched = (unmatched + matches) | (unmatched - matches)
    common, matched = 0, ~unmatched
    while matched:
        matched &= matched - np.uint64(1)
        common += 1
    return common / (length + len(other)) + common / (2 * max(length, len(other)))


@shared
def _agreeing(a: Any, b: Any, offset: int) -> int:
    """How many of a's first letters are b's from the offset on."""
    count = 0
    while count < min(len(a), len(b) - offset) and a[count] == b[offset + count]:
        count += 1
    return count


@shared
def _held(short: Any, long: Any, is_run: int, within: Any) -> float:
    last, place = len(long) - len(short), 0.0
    for offset in range(0 if is_run or not last else last + 1):
        if _agreeing(short, long, offset) == len(short):
            place = max(place, 1.0 if offset == 0 else likeness.AT_END if offset == last else likeness.IN_MIDDLE)
    for cut in range(likeness.SWAPPED_LETTERS, 0 if last else len(short) - likeness.SWAPPED_LETTERS + 1):
        if _agreeing(short, long, cut) == len(short) - cut and _agreeing(long, short, len(short) - cut) == cut:
            place = likeness.SWAPPED
    return place * within[len(short)] * (len(short) / len(long)) ** likeness.WITHIN_POWER if place else 0.0
