"""One store's part of a search on grounds: a shortlist for each, and every ground's score for all who are on one."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from logoseek.indexer.figures import profiles, sureness
from logoseek.indexer.member import Signature
from logoseek.indexer.siglip import unit
from logoseek.names import name_of
from logoseek.query.clearance.brief import Basis, Brief
from logoseek.query.clearance.scoring import figure_scores, resemblances
from logoseek.query.collection import View
from logoseek.query.ensemble import Shortlist
from logoseek.query.wording import Likeness, compare, wording
from logoseek.runtime.kernel import CPU

WORDS_WIDENING = 2
"""Words are shortlisted by a rougher measure than they are scored by."""


@dataclass(frozen=True)
class Weighed:
    """A mark's scores on all that ranking does not see."""

    id: str
    meta: dict[str, Any]
    age: Any
    """Sorts marks in the order of adding, which breaks ties."""
    lettered: float
    """How surely both pictures show words."""
    resemblance: float
    """By the embedding. With the ranker's score, it makes the look."""
    words: Likeness
    figure: float
    figures: np.ndarray | None
    """Its row of that member, where figures were compared."""


def weigh(view: View, brief: Brief, count: int, ids: Sequence[str], age: Callable[[int], Any] = int) -> list[Weighed]:
    """The marks with these ids, and about `count` more for each ground."""
    found = [view.among(ids), *(_shortlists(view, brief, count) if count and view.selection.count else ())]
    numbers = np.unique(np.concatenate(found))
    numbers = numbers[numbers >= 0]
    details = [view.snapshot.details(number) for number in numbers.tolist()]
    columns = view.read(brief.basis.members, numbers).columns if brief.basis.members and len(numbers) else {}
    return weighed(
        brief, [(id, meta, age(n)) for n, (id, meta, _) in zip(numbers.tolist(), details, strict=True)], columns
    )


def weighed(
    brief: Brief, marks: Sequence[tuple[str, dict[str, Any], Any]], columns: Mapping[str, np.ndarray]
) -> list[Weighed]:
    """`marks` are ids, details and ages, and `columns` their features."""
    if not marks:
        return []
    basis, nothing = brief.basis, [None] * len(marks)
    letterings, embeddings, figures = (
        columns[member.column] if member else nothing for member in (basis.lettering, basis.embedding, basis.figures)
    )
    named = zip(marks, letterings, strict=True)
    words = compare(
        brief.wording, [wording(name_of(meta), row) if brief.wording else brief.wording for (_, meta, _), row in named]
    )
    resemblance = figure = np.zeros(len(marks))
    if brief.embedding is not None:
        resemblance = resemblances(brief.embedding, np.asarray(embeddings))
    if brief.description:
        figure = brief.description.scores(np.asarray(embeddings), np.asarray(figures))
    elif brief.figures is not None:
        figure = figure_scores(brief.figures, np.asarray(figures))
    lettered = [brief.lettered and brief.lettered * wording(None, row).strength for row in letterings]
    rows = zip(marks, lettered, resemblance.round(4).tolist(), words, figure.round(4).tolist(), figures, strict=True)
    return [Weighed(*mark, *scores) for mark, *scores in rows]


def prepare(view: View) -> None:
    """Bring the files of the shortlists up to date."""
    basis = Basis.of(view.ensemble.carried)
    view.collection.words.refresh(view.snapshot, view.selection.live, lettering=basis.lettering, read=view.read)
    for member in filter(None, (basis.embedding, basis.figures)):
        view.refresh(_shortlist(member))


def _shortlists(view: View, brief: Brief, count: int) -> Iterator[np.ndarray]:
    basis, words = brief.basis, view.collection.words

    def nearest(member: Signature | None, probe: np.ndarray, *rest: float) -> np.ndarray:
        assert member
        scaled = np.append(probe, rest).astype(np.float32)[None] * np.float32(0.5**0.5)
        return view.nearest(CPU, _shortlist(member), scaled, min(count, view.selection.count))[1][0]

    if brief.wording:
        wanted = WORDS_WIDENING * count
        yield words.nearest(
            view.snapshot, view.selection, brief.wording, wanted, lettering=basis.lettering, read=view.read
        )
    if brief.embedding is not None:
        yield nearest(basis.embedding, brief.embedding)
    if brief.description:
        yield nearest(basis.embedding, brief.description.direction)
        yield nearest(basis.figures, unit(brief.description.shares), 0)
    elif brief.figures is not None and sureness(brief.figures) > 0:
        yield nearest(basis.figures, profiles(brief.figures), 0)


@lru_cache(16)
def _shortlist(member: Signature) -> Shortlist:
    return Shortlist({member: 1})
