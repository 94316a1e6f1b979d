"""The work that an index hands to worker processes. Workers import this, so it must not import FAISS."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any, TypeVar

from logoseek.errors import LogoseekError
from logoseek.indexer.describe import describe_mark, warm
from logoseek.indexer.member import Member
from logoseek.indexer.picture import Picture
from logoseek.query.ensemble import Ensemble
from logoseek.query.probe import Query, describe_query
from logoseek.workers import parallel_map

Context = TypeVar("Context")
Crop = tuple[int, int, int, int]


def describe_new(members: Sequence[Member], task: tuple[Any, int]) -> tuple[bytes, dict[str, bytes], int]:
    """One page of a source as its working picture, its features, and how many pages the source has."""
    source, page = task
    picture = Picture.read(source, page=page)
    return picture.to_bytes(), describe_mark(picture, members), picture.pages


def describe_stored(task: tuple[bytes, Sequence[Member]]) -> dict[str, bytes]:
    png, members = task
    return describe_mark(Picture.from_bytes(png), members)


def describe_source(ensemble: Ensemble, crop: Crop | None, source: Any) -> Query:
    return describe_query(Picture.read(source, crop=crop), ensemble)


def in_order(
    function: Callable[[Any], Any],
    tasks: Iterable[tuple[Context, Any]],
    members: Sequence[Member],
    *,
    jobs: int | None = None,
    here: bool = False,
) -> Iterator[tuple[Context, Any]]:
    """Each task's context with `function` of its argument, or the error that raised; None for an argument of None.

    Contexts stay in this process. No worker starts before a task needs one, or at all when `here` is set.
    """
    here = here or not all(map(_is_importable, members))
    remaining = iter(tasks)
    for context, argument in remaining:
        if argument is None or here:
            yield context, _attempt(function, argument)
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

    for result in parallel_map(partial(_attempt, function), arguments(), jobs=jobs, warm=partial(warm, members)):
        yield contexts.popleft(), result


def _attempt(function: Callable[[Any], Any], argument: Any) -> Any:
    try:
        return None if argument is None else function(argument)
    except LogoseekError as error:
        return error


def _is_importable(member: Member) -> bool:
    """A member that was defined in a script, a notebook or a function cannot be sent to a worker."""
    return type(member).__module__ != "__main__" and "<locals>" not in type(member).__qualname__
