"""The work that an index hands to worker processes. Workers import this, so it must not import FAISS."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any, TypeVar

import numpy as np

from logoseek.indexer.decode import portable
from logoseek.indexer.describe import describe_mark, warm
from logoseek.indexer.member import Member
from logoseek.indexer.picture import Picture
from logoseek.query.ensemble import Ensemble
from logoseek.query.probe import Query, describe_query
from logoseek.workers import parallel_map

Context = TypeVar("Context")
Crop = tuple[int, int, int, int]


def sendable(picture: Any) -> Any:
    """A source that stays as it is now, though the caller may fill the same array with its next picture."""
    source = picture if isinstance(picture, Picture) else portable(picture)
    return source.copy() if isinstance(source, np.ndarray) else source


def describe_new(members: Sequence[Member], task: tuple[Any, int]) -> tuple[bytes, dict[str, bytes], int]:
    """One page of a source as its working picture, its features, and how many pages the source has."""
    source, page = task
    picture = Picture.read(source, page=page)
    return picture.to_bytes(), describe_mark(picture, members), picture.pages


def describe_stored(members: Sequence[Member], task: tuple[bytes, set[str]]) -> dict[str, bytes]:
    """The features that a stored picture lacks, given the columns that it has."""
    png, held = task
    return describe_mark(Picture.from_bytes(png), [member for member in members if member.column not in held])


def describe_source(ensemble: Ensemble, crop: Crop | None, source: Any) -> Query:
    return describe_query(Picture.read(source, crop=crop), ensemble)


def in_order(
    function: Callable[[Any], Any],
    tasks: Iterable[tuple[Context, Any]],
    members: Sequence[Member],
    *,
    jobs: int | None = None,
) -> Iterator[tuple[Context, Any]]:
    """Each task's context with `function` of its argument, or the error that raised; None for an argument of None.

    Contexts stay in this process. No worker starts before a task needs one, or at all when `jobs` is 0.
    """
    remaining = iter(tasks)
    for context, argument in remaining:
        if argument is None:
            yield context, None
        else:
            yield from _in_workers(function, chain([(context, argument)], remaining), members, jobs)


def _in_workers(
    function: Callable[[Any], Any], tasks: Iterable[tuple[Context, Any]], members: Sequence[Member], jobs: int | None
) -> Iterator[tuple[Context, Any]]:
    contexts: deque[Context] = deque()

    def arguments() -> Iterator[Any]:
        for context, argument in tasks:
            contexts.append(context)
            yield argument

    for result in parallel_map(partial(_unless_none, function), arguments(), jobs=jobs, warm=partial(warm, members)):
        yield contexts.popleft(), result


def _unless_none(function: Callable[[Any], Any], argument: Any) -> Any:
    return None if argument is None else function(argument)
