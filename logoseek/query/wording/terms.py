"""A mark's name and lettering as terms: the words and runs of words by which someone might know it.

Saved shortlists hold terms, so raise `saved.VERSION` with any change to them, to the spellings or to the weak words.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from logoseek.indexer.lettering import readings_of
from logoseek.names import LONGEST_NAME
from logoseek.query.wording.spelling import disguised, latin, sound, words_in
from logoseek.query.wording.weak import EMPTY, distinctiveness, stem

MOST_WORDS, LONGEST_TERM = 16, 64
STRENGTH = (0.0, 0.25, 0.65, 1.0)
"""How much an agreement proves, by the number of letters in it. A lone letter is anybody's."""
WEAK_LETTERS = 12
"""A weak word counts for this many letters, times its distinctiveness, however long it is."""
FULL_WORD = 5
"""A longer word is no larger a part of its mark than one of this many letters."""
HEIGHT_POWER = 2
SHARE_POWER = 0.35
"""A term's weight is this power of its share of the mark, so that a mark within another still counts."""
GUESSED, SURE = 0.2, 0.8
"""The reader's confidence at which a line counts for nothing, and in full."""
DISGUISE, STEM, REORDERED = 0.95, 0.72, 0.93
"""What is left of a term's weight when it is read in one of these ways."""


class Term(NamedTuple):
    written: str
    spelled: str
    sound: str
    weight: float
    """The score of a perfect likeness, as far as this side goes."""
    strength: float
    """From 0 to 1: what a likeness proves, given the term's length and how surely it was read."""
    dilution: float
    """The share of its letters that are in weak words, which would make any two banks alike."""
    is_run: bool
    """Whether it joins several words. What lies within it is then a term already, with a weight of its own."""


@dataclass(frozen=True, slots=True)
class Wording:
    """What a mark says. It is false if the mark has no words."""

    terms: tuple[Term, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.terms)

    @property
    def strength(self) -> float:
        """What the same words would score."""
        return max((term.weight * term.strength for term in self.terms), default=0.0)


class _Word(NamedTuple):
    written: str
    spelled: str
    disguised: str
    stem: str
    """Its distinctive part, which is empty for a weak word."""
    worth: float
    letters: float
    mass: float
    """Its part in the mark, before that is taken as a share."""
    sureness: float


def wording(name: str | None, lettering: np.ndarray | None = None) -> Wording:
    """From a name, a row of the `Lettering` member, or both. Each is a complete reading of the mark by itself."""
    readings = [[_words(name[:LONGEST_NAME], 1.0, 1.0)]] if name else []
    for found in () if lettering is None else readings_of(lettering):
        lines = ((line, min(1.0, (line.confidence - GUESSED) / (SURE - GUESSED))) for line in found)
        readings.append([_words(line.text, line.height**HEIGHT_POWER, sure) for line, sure in lines if sure > 0])
    best: dict[str, Term] = {}
    for reading in readings:
        for term in _terms(reading):
            rival = best.setdefault(term.spelled, term)
            if term.weight * term.strength > rival.weight * rival.strength:
                best[term.spelled] = term
    return Wording(tuple(best.values()))


def _words(text: str, size: float, sureness: float) -> list[_Word]:
    words = [word for word in map(_word, words_in(text)[:MOST_WORDS]) if word.spelled]
    if size == sureness == 1:
        return words
    return [_Word(*word[:-2], word.mass * size * sureness, sureness) for word in words]


@lru_cache(maxsize=1 << 12)
def _word(written: str) -> _Word:
    spelled = latin(written)
    other = spelled if written.isascii() and written.isalpha() else disguised(written)
    worth = distinctiveness(spelled)
    letters = min(len(spelled), 2 * len(written) - 1)  # One ideograph is a lone letter, however it is spelled.
    mass = worth * min(letters, FULL_WORD) * _strength(letters)
    if worth < 1:
        return _Word(written, spelled, other, "", worth, min(letters, WEAK_LETTERS * worth), mass, 1.0)
    return _Word(written, spelled, other, stem(spelled), worth, letters, mass, 1.0)


def _terms(lines: Sequence[list[_Word]]) -> Iterator[Term]:
    """Runs of words are joined, since COCA COLA is COCACOLA, and a reader cannot be trusted with spaces."""
    words = [word for line in lines for word in line][:MOST_WORDS]
    if not words:
        return
    total = sum(word.mass for word in words)
    if not any(word.stem for word in words):  # Weak words are all that MINI has, and it is still MINI.
        yield from _readings([word._replace(letters=len(word.spelled)) for word in words], total, 1.0)
    own = [word for word in words if word.stem and word.letters > 1]
    runs: list[Sequence[_Word]] = [words]
    if len(words) > 1:
        runs += [[word] for word in words if word.worth > EMPTY]
        if 1 < len(own) < len(words):
            runs.append(own)
        if len(words) > 2:
            runs += [pair for pair in pairwise(words) if pair[0].stem or pair[1].stem]
        if len(lines) > 1:
            runs += [line for line in lines if len(line) > 1]
    for run in runs:
        yield from _readings(run, total, 1.0)
    if len(own) > 1 and (ordered := sorted(own, key=lambda word: word.spelled)) != own:
        yield from _readings(ordered, total, REORDERED)


def _readings(run: Sequence[_Word], total: float, discount: float) -> Iterator[Term]:
    writtens, spellings, others, stems, _, letters, masses, sureness = zip(*run, strict=True)
    written, spelled, other = " ".join(writtens), "".join(spellings)[:LONGEST_TERM], "".join(others)[:LONGEST_TERM]
    weight = discount * min(1.0, sum(masses) / total) ** SHARE_POWER
    strength, dilution = _strength(sum(letters)) * min(sureness), 1 - sum(map(len, stems)) / sum(map(len, spellings))
    yield Term(written, spelled, sound(spelled), weight, strength, dilution, len(run) > 1)
    if other and other != spelled:
        yield Term(written, other, sound(other), weight * DISGUISE, strength, dilution, len(run) > 1)
    if len(run) == 1 and 0 < dilution < 1:
        yield Term(
            written, stems[0][:LONGEST_TERM], sound(stems[0][:LONGEST_TERM]), weight * STEM, strength, 0.0, False
        )


def _strength(letters: float) -> float:
    whole = int(letters)
    if whole + 1 >= len(STRENGTH):
        return 1.0
    return STRENGTH[whole] + (letters - whole) * (STRENGTH[whole + 1] - STRENGTH[whole])
