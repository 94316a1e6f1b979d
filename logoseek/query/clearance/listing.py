"""From the marks that each ground puts forward to one list, in which no ground crowds out the others."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from operator import attrgetter

import numpy as np

from logoseek.indexer import vocabulary
from logoseek.indexer.figures import CHANCE, named
from logoseek.query.clearance import scoring
from logoseek.query.clearance.brief import Brief
from logoseek.query.clearance.weighing import Weighed
from logoseek.results import SIMILAR_SCORE, Grounds, Hit, verdict

LEAST_CANDIDATES = 30
"""Each ground puts forward so many marks, or as many as the search asks for."""
RESERVED_SHARE = 0.2
"""Of a list's places, this share is kept for each ground's best hits, if they are good enough."""
MOST_SHARED = 3
GROUNDS: tuple[Callable[[Weighed], float], ...] = tuple(map(attrgetter, ("resemblance", "words.score", "figure")))


def finalists(marks: Sequence[Weighed], count: int, k: int) -> list[Weighed]:
    """Those worth the ranker's time. Each ground keeps its best `count`, however many shards put theirs forward."""
    marks = sorted(marks, key=attrgetter("age"))
    leaders = [[mark for mark in sorted(marks, key=ground, reverse=True)[:count] if ground(mark)] for ground in GROUNDS]
    pool = {mark.id for each in leaders for mark in each}
    best = sorted((mark for mark in marks if mark.id in pool), key=lambda mark: _score(0.0, mark), reverse=True)
    reserved = (mark for each in leaders for mark in each[: _reserved(k)])
    return list({mark.id: mark for mark in (*best[:count], *reserved)}.values())


def on_grounds(hit: Hit, mark: Weighed, brief: Brief) -> Hit:
    """The ranker's hit, with all the grounds joined."""
    score, words = _score(hit.score, mark), mark.words
    grounds = Grounds(
        scoring.score(hit.score, mark.lettered, mark.resemblance),
        words.score,
        mark.figure,
        words.query_words,
        words.mark_words,
        _shared_figures(brief, mark),
    )
    return replace(hit, score=score, verdict=verdict(score), grounds=grounds)


def chosen(hits: Sequence[Hit], k: int) -> list[Hit]:
    """The best k, best first, though each ground's best few have a place. Hits that tie stay in their order."""
    ranking = sorted(hits, key=attrgetter("score"), reverse=True)
    kept = {hit.id for hit in ranking if hit.verdict == "match"}
    for ground in map(attrgetter, ("grounds.look", "grounds.words", "grounds.figure")):
        leaders = sorted(ranking, key=ground, reverse=True)[: _reserved(k)]
        kept |= {hit.id for hit in leaders if ground(hit) >= SIMILAR_SCORE}
    places = {hit.id for hit in sorted(ranking, key=lambda hit: hit.id not in kept)[:k]}
    return [hit for hit in ranking if hit.id in places]


def _reserved(k: int) -> int:
    return int(RESERVED_SHARE * k)


def _score(ranked: float, mark: Weighed) -> float:
    return scoring.score(ranked, mark.lettered, mark.resemblance, mark.words.score, mark.figure)


def _shared_figures(brief: Brief, mark: Weighed) -> tuple[str, ...]:
    """A figure that is a reason for the hit is named even if neither mark shows it plainly."""
    if mark.figures is None or not mark.figure:
        return ()
    if brief.description:
        best = int((brief.description.shares * mark.figures).argmax())
        return (vocabulary.NAMES[best],) if mark.figure >= SIMILAR_SCORE and brief.description.is_known else ()
    assert brief.figures is not None
    both = np.minimum(brief.figures, mark.figures)
    figures = named(both)[:MOST_SHARED] or (named(both, CHANCE)[:1] if mark.figure >= SIMILAR_SCORE else ())
    return tuple(figure.name for figure in figures)
