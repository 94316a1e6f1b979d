"""A mark's name and lettering as terms: the words and runs of words by which someone might know it."""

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
from logoseek.query.wording.weak import distinctiveness, stem

MOST_WORDS, LONGEST_TERM = 16, 64
STRENGTH = (0.0, 0.3, 0.75, 1.0)
"""How much an agreement proves, by the number of letters in it. A lone letter is anybody's."""
WEAK_LETTER = 0.35
"""What a letter of a weak word counts for in that number."""
FULL_WORD = 5
"""A longer word is no larger a part of its mark than one of this many letters."""
HEIGHT_POWER = 1.5
SHARE_POWER = 0.3
"""A term's weight is this power of its share of the mark, so that a mark within another still counts."""
GUESSED, SURE = 0.35, 0.9
"""The reader's confidence at which a line counts for nothing, and in full."""
DISGUISE, STEM, REORDERED = 0.95, 0.85, 0.93
"""What is left of a term's weight when it is read in one of these ways."""


class Term(NamedTuple):
    written: str
    spelled: str
    sound: str
    weight: float
    """The score of a perfect likeness, as far as this side goes."""
    strength: float
    """From 0 to 1: what a likeness proves, given the term's length and how surely it was read."""
    diluted: bool
    """It has weak words in it, which would make any two banks alike, so it counts only when all but the same."""


@dataclass(frozen=True, slots=True)
class Wording:
    """What a mark says. It is false if the mark has no words."""

    terms: tuple[Term, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.terms)


class _Word(NamedTuple):
    written: str
    spelled: str
    disguised: str
    distinctive: bool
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
    words = []
    for written in words_in(text)[:MOST_WORDS]:
        spelled, other, worth, letters, mass = _facts(written)
        if spelled:
            words.append(_Word(written, spelled, other, worth == 1, letters, mass * size * sureness, sureness))
    return words


@lru_cache(maxsize=1 << 12)
def _facts(written: str) -> tuple[str, str, float, float, float]:
    spelled = latin(written)
    other = spelled if written.isascii() and written.isalpha() else disguised(written)
    worth = distinctiveness(spelled)
    letters = len(spelled) * (1 if worth == 1 else WEAK_LETTER)
    return spelled, other, worth, letters, worth * min(len(spelled), FULL_WORD) * _strength(len(spelled))


def _terms(lines: Sequence[list[_Word]]) -> Iterator[Term]:
    """Runs of words are joined, since COCA COLA is COCACOLA, and a reader cannot be trusted with spaces."""
    words = [word for line in lines for word in line][:MOST_WORDS]
    if not words:
        return
    total = sum(word.mass for word in words)
    own = [word for word in words if word.distinctive]
    runs: list[Sequence[_Word]] = [words]
    if len(words) > 1:
        runs += [[word] for word in own or words]
        if 1 < len(own) < len(words):
            runs.append(own)
        if len(words) > 2:
            runs += [pair for pair in pairwise(words) if pair[0].distinctive or pair[1].distinctive]
        if len(lines) > 1:
            runs += [line for line in lines if len(line) > 1]
    for run in runs:
        yield from _readings(run, total, 1.0)
    if len(own) > 1 and (ordered := sorted(own, key=lambda word: word.spelled)) != own:
        yield from _readings(ordered, total, REORDERED)


def _readings(run: Sequence[_Word], total: float, discount: float) -> Iterator[Term]:
    writtens, spellings, others, distinctive, letters, masses, sureness = zip(*run, strict=True)
    written, spelled, other = " ".join(writtens), "".join(spellings)[:LONGEST_TERM], "".join(others)[:LONGEST_TERM]
    weight = discount * min(1.0, sum(masses) / total) ** SHARE_POWER
    strength, diluted = _strength(sum(letters)) * min(sureness), not all(distinctive)
    yield Term(written, spelled, sound(spelled), weight, strength, diluted)
    if other and other != spelled:
        yield Term(written, other, sound(other), weight * DISGUISE, strength, diluted)
    if len(run) == 1 and not diluted and (short := stem(spelled)) != spelled:
        yield Term(written, short, sound(short), weight * STEM, strength, False)


def _strength(letters: float) -> float:
    whole = int(letters)
    if whole + 1 >= len(STRENGTH):
        return 1.0
    return STRENGTH[whole] + (letters - whole) * (STRENGTH[whole + 1] - STRENGTH[whole])
