"""How alike two marks read and sound: the best pair of their terms decides."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from jellyfish import metaphone
from rapidfuzz.distance import OSA, Indel, LCSseq, Postfix, Prefix
from rapidfuzz.process import cdist

from logoseek.query.wording.spelling import shape
from logoseek.query.wording.terms import Term, Wording

SIMILARITIES = (0.35, 0.55, 0.67, 0.76, 0.85, 1.0)
SCORES = (0.0, 0.1, 0.3, 0.52, 0.75, 1.0)
"""The calibration: what two terms score at each similarity. Unrelated words have about a third in common."""
BY_SHAPE = 0.96
CONSONANTS = 0.2
"""Metaphone's part in the likeness of sound. By itself it makes NIKE of NOOK."""
LESSER_SENSE = 0.35
"""Either spelling or sound may confuse, so the one that agrees less has only this part."""
SAME_SOUND = 0.88
"""The least similarity of terms that sound the same."""
SAME_IN_LATIN = 0.95
"""The most that two terms score whose own letters differ, as do many Chinese names that are romanised alike."""
BEGINNING, BEGINNING_LETTERS = 0.05, 4
"""People heed how a word begins: each of the first letters that agree closes this much of the gap."""
WITHIN_LETTERS = (2, 3, 4, 5, 7)
WITHIN_SCORES = (0.0, 0.45, 0.7, 0.82, 0.9)
"""For a term of so many letters that begins another, before the share that it makes of the other is counted."""
WITHIN_POWER, AT_END, IN_MIDDLE = 0.35, 0.88, 0.7
DILUTION = 0.8
"""The similarity that weak words are taken to give for nothing, as a share of their letters."""
NEAR_LETTERS, NEAR_SCORES = (1, 2, 3, 4, 5), (0.2, 0.35, 0.6, 0.85, 1.0)
"""What is left of a likeness short of sameness, by the letters of the shorter term. Short words meet by chance."""
SWAPPED, SWAPPED_LETTERS = 0.7, 3
"""For terms with the same two halves in another order, such as MEDLIFE and LIFEMED, and the least that a half is."""


@dataclass(frozen=True, slots=True)
class Likeness:
    score: float
    """1 for the same words, about 0.5 where an examiner would begin to look, and near 0 for unrelated ones."""
    query_words: str
    mark_words: str
    """The words that gave the score, as they are written. Both are empty if it is 0."""


UNLIKE = Likeness(0.0, "", "")


def compare(query: Wording, marks: Sequence[Wording]) -> list[Likeness]:
    """One for each mark. A score depends on its pair alone, and is the same either way round."""
    terms = [term for mark in marks for term in mark.terms]
    if not query or not terms:
        return [UNLIKE] * len(marks)
    table = _scores(_Side(query.terms), _Side(terms))
    rows, scores = table.argmax(0).tolist(), table.max(0).round(4).tolist()
    found, start = [], 0
    for mark in marks:
        own = scores[start : start + len(mark.terms)]
        if score := max(own, default=0.0):
            place = start + own.index(score)
            found.append(Likeness(score, query.terms[rows[place]].written, terms[place].written))
        else:
            found.append(UNLIKE)
        start += len(own)
    return found


class _Side:
    """Terms as columns."""

    def __init__(self, terms: Sequence[Term]) -> None:
        written, self.spelled, self.sound, weight, strength, dilution, is_run = zip(*terms, strict=True)
        self.weight, self.strength, self.dilution = np.array(weight), np.array(strength), np.array(dilution)
        self.foreign = {n: text.casefold().replace(" ", "") for n, text in enumerate(written) if not text.isascii()}
        self.is_run = np.array(is_run)
        self.length = np.fromiter(map(len, self.spelled), np.int64, len(terms))
        self.shape = shape(" ".join(self.spelled)).split(" ")
        self.consonants = list(map(metaphone, self.sound))


def _scores(a: _Side, b: _Side) -> np.ndarray:
    """(a's terms, b's terms)."""
    beginning = _table(Prefix.similarity, a.spelled, b.spelled)
    spelling = np.maximum(_spelled_alike(a.spelled, b.spelled), BY_SHAPE * _spelled_alike(a.shape, b.shape))
    consonants = _table(Indel.normalized_similarity, a.consonants, b.consonants)
    sound = (1 - CONSONANTS) * _spelled_alike(a.sound, b.sound) + CONSONANTS * consonants
    similarity = (1 - LESSER_SENSE) * np.maximum(spelling, sound) + LESSER_SENSE * np.minimum(spelling, sound)
    similarity = np.maximum(similarity, SAME_SOUND * (sound > 1 - 1e-9))
    similarity += (1 - similarity) * BEGINNING * np.minimum(beginning, BEGINNING_LETTERS)
    given = DILUTION * np.maximum.outer(a.dilution, b.dilution)
    alike = np.interp((similarity - given) / (1 - given), SIMILARITIES, SCORES)
    alike *= np.where(spelling == 1, 1, np.interp(np.minimum.outer(a.length, b.length), NEAR_LETTERS, NEAR_SCORES))
    within = _within(a, b, beginning) * (1 - DILUTION * np.minimum.outer(a.dilution, b.dilution))
    alike = np.maximum(alike, within)
    for (row, one), (column, other) in product(a.foreign.items(), b.foreign.items()):
        if one != other:
            alike[row, column] = min(alike[row, column], SAME_IN_LATIN)
    return alike * np.outer(a.weight, b.weight) * np.minimum.outer(a.strength, b.strength)


def _spelled_alike(a: Sequence[str], b: Sequence[str]) -> np.ndarray:
    """Midway between the share of letters in common and the share that needs no edit."""
    return (_table(Indel.normalized_similarity, a, b) + _table(OSA.normalized_similarity, a, b)) / 2


def _within(a: _Side, b: _Side, beginning: np.ndarray) -> np.ndarray:
    """The score of each pair in which one term holds the other, whole or with its halves swapped."""
    shorter, longer = np.minimum.outer(a.length, b.length), np.maximum.outer(a.length, b.length)
    place = np.where(beginning == shorter, 1.0, AT_END * (_table(Postfix.similarity, a.spelled, b.spelled) == shorter))
    common = _table(LCSseq.similarity, a.spelled, b.spelled)
    for row, column in np.argwhere((common == shorter) & (shorter > WITHIN_LETTERS[0]) & (place == 0)).tolist():
        if a.spelled[row] in b.spelled[column] or b.spelled[column] in a.spelled[row]:
            place[row, column] = IN_MIDDLE
    place[(shorter == longer) | np.where(a.length[:, None] == longer, a.is_run[:, None], b.is_run)] = 0
    halved = (shorter == longer) & (shorter >= 2 * SWAPPED_LETTERS) & (2 * common >= shorter) & (common < shorter)
    for row, column in np.argwhere(halved).tolist():
        if b.spelled[column] in (2 * a.spelled[row])[SWAPPED_LETTERS:-SWAPPED_LETTERS]:
            place[row, column] = SWAPPED
    return place * np.interp(shorter, WITHIN_LETTERS, WITHIN_SCORES) * (shorter / longer) ** WITHIN_POWER


def _table(scorer: Callable[..., Any], a: Sequence[str], b: Sequence[str]) -> np.ndarray:
    return cdist(a, b, scorer=scorer, dtype=np.float64)
