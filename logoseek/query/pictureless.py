"""Searches that come with no picture: by a stored mark, by words, or by a filter alone."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from logoseek.errors import UsageError
from logoseek.indexer.wordmark import is_drawn
from logoseek.names import name_of
from logoseek.query.probe import Query, read_query
from logoseek.query.request import Request
from logoseek.results import Box, Hit, Pose
from logoseek.runtime.threads import cores
from logoseek.store.catalogue import Catalogue
from logoseek.store.listing import joined

NO_BOX = Box(0, 0, 0, 0)
IDENTITY = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0)


def unranked(id: str, meta: dict[str, Any]) -> Hit:
    """A hit that no picture was laid on."""
    return Hit(0.0, "weak", {}, Pose(0.0, False), NO_BOX, NO_BOX, IDENTITY, id, meta)


def stored_query(catalogue: Catalogue, request: Request) -> Query:
    """A word mark has no look, since its picture is only its name, drawn."""
    if request.id is None:
        return Query.of_words(None)
    mark = catalogue.get(request.id)
    if is_drawn(mark.picture):
        return Query.of_words(name_of(mark.meta))
    query = read_query(request.ensemble, request.crop, mark.picture, cores())
    return replace(query, name=name_of(mark.meta)) if request.ensemble.carried else query


def listed(catalogue: Catalogue, request: Request) -> list[Hit]:
    """The first k marks that pass the filter, in the order of their ids, with a score of 0."""
    if not request.conditions:
        raise UsageError("a search needs a picture, a name, a description, an id or a filter")
    if request.group_by is not None or request.fold_copies or request.among is not None or request.min_score:
        raise UsageError("a filter alone lists marks without scoring them, so it takes no option but k")
    return [
        unranked(mark.id, mark.meta)
        for mark in joined(catalogue.pages(request.conditions, None, request.k), request.k).marks
    ]
