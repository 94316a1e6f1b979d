"""Many marks' terms as flat arrays, with a list of the terms that have each run of two or three sounds."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from logoseek.query.wording.terms import LONGEST_TERM, Wording
from logoseek.runtime.jit import compiled, shared

BITS = 5
"""A sound is one of the capitals, and 0 stands for either end of the term."""
PAIRS_AT = 1 << 3 * BITS
GRAMS = PAIRS_AT + (1 << 2 * BITS)
SHORT = 6
"""One changed letter leaves a short term few of its triples, so terms up to this length are listed by pairs too."""
SPELLED, SOUND, WEIGHT, STRENGTH, DILUTION, IS_RUN, FACTS = range(7)
"""The bytes that describe a term: the lengths of its two forms, three shares of 255, and a flag."""


@dataclass(frozen=True)
class Terms:
    owners: np.ndarray
    """(n,) uint32 mark numbers."""
    facts: np.ndarray
    """(n, FACTS) uint8."""
    letters: np.ndarray
    """uint8: each term's spelling and then its sound."""

    @classmethod
    def of(cls, marks: Iterable[tuple[int, Wording]]) -> Terms:
        owners, facts, letters = [], bytearray(), list[str]()
        for number, wording in marks:
            for _, spelled, sound, weight, strength, dilution, is_run in wording.terms:
                sound = sound[:LONGEST_TERM]
                owners.append(number)
                shares = int(255 * weight), int(255 * strength), int(255 * dilution)
                facts += bytes((len(spelled), len(sound), *shares, is_run))
                letters += spelled, sound
        joined = np.frombuffer(bytearray("".join(letters), "ascii"), np.uint8)
        return cls(np.array(owners, np.uint32), np.frombuffer(facts, np.uint8).reshape(-1, FACTS), joined)

    @classmethod
    def join(cls, pieces: Sequence[Terms]) -> Terms:
        columns = zip(*((each.owners, each.facts, each.letters) for each in (cls.of([]), *pieces)), strict=True)
        return cls(*map(np.concatenate, columns))

    @property
    def sizes(self) -> np.ndarray:
        return self.facts[:, SPELLED] + self.facts[:, SOUND]

    def without(self, marks: np.ndarray) -> Terms:
        """`marks` is bool by number."""
        kept = ~marks[self.owners]
        return Terms(self.owners[kept], self.facts[kept], self.letters[np.repeat(kept, self.sizes)])


@dataclass(frozen=True)
class Postings(Terms):
    starts: np.ndarray
    """(n,) int64: where each term's letters begin."""
    bounds: np.ndarray
    """(GRAMS + 1,) int64: where each gram's list begins in `lists`."""
    lists: np.ndarray
    """uint32 rows of terms, in order."""
    heavier: np.ndarray
    """(257,) int64: how many terms have at least each weight. The weightiest come first, so a search can stop early."""

    @classmethod
    def over(cls, terms: Terms) -> Postings:
        order = np.argsort(255 - terms.facts[:, WEIGHT], kind="stable")
        owners, facts = terms.owners[order], terms.facts[order]
        starts, letters = _reordered(terms.letters, terms.sizes, order)
        heavier = np.cumsum(np.bincount(facts[:, WEIGHT], minlength=257)[::-1])[::-1].copy()
        arrays = (owners, facts, letters, starts, *_invert(facts, letters, starts), heavier)
        for array in arrays:
            array.flags.writeable = False  # As they are in a mapped file, so that one compiled search serves both.
        return cls(*arrays)


@shared
def grams_of(sound: Any, pairs: bool, out: Any) -> int:
    """Write a sound's distinct pairs or triples to `out`, and return how many there are."""
    window = count = 0
    for place in range(len(sound) + 1):
        window = (window << BITS | (sound[place] & 31 if place < len(sound) else 0)) % PAIRS_AT
        if pairs or place > 0:
            out[count] = PAIRS_AT + window % (GRAMS - PAIRS_AT) if pairs else window
            first = 0
            while out[first] != out[count]:
                first += 1
            count += first == count
    return count


@compiled
def _reordered(letters: np.ndarray, sizes: np.ndarray, order: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each term's letters start, and the letters, once the terms are in this order."""
    ends, starts, moved = np.cumsum(sizes.astype(np.int64)), np.empty(len(order), np.int64), np.empty_like(letters)
    at = 0
    for place, row in enumerate(order):
        starts[place] = at
        for letter in letters[ends[row] - sizes[row] : ends[row]]:
            moved[at] = letter
            at += 1
    return starts, moved


@compiled
def _invert(facts: np.ndarray, letters: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A counting sort: the first pass sizes the lists, and the second fills them."""
    bounds, grams = np.zeros(GRAMS + 1, np.int64), np.empty(LONGEST_TERM + 1, np.int64)
    ends, lists = bounds[1:], np.empty(0, np.uint32)
    for filling in range(2):
        for row in range(len(facts)):
            start = starts[row] + facts[row, SPELLED]
            sound = letters[start : start + facts[row, SOUND]]
            for kind in range(1 + (len(sound) <= SHORT)):
                for gram in grams[: grams_of(sound, kind == 1, grams)]:
                    if filling:
                        lists[ends[gram]] = row
                    ends[gram] += 1
        if not filling:
            bounds = np.cumsum(bounds)
            ends, lists = bounds.copy(), np.empty(bounds[-1], np.uint32)
    return bounds, lists
