"""From pictures to durable marks: describing in workers, and committing in batches."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from logoseek.errors import LogoseekError, UsageError
from logoseek.indexer.describe import describe_new, warm
from logoseek.indexer.member import Member
from logoseek.indexer.picture import sendable
from logoseek.indexer.wordmark import draw
from logoseek.names import name_of
from logoseek.store.change import encode_details
from logoseek.store.codec import from_json
from logoseek.store.marks import Added, NewMark, Record, page_name, resolved
from logoseek.store.store import COMMIT_MARKS

COMMIT_SECONDS = 0.5


def add_all(
    commit: Callable[[Sequence[Record]], None],
    items: Iterable[Any],
    members: Sequence[Member],
    in_order: Callable[..., Iterator[tuple[Any, Any]]],
    jobs: int | None,
) -> Iterator[Added]:
    """What became of each item, in order, and only once it is on disk. `in_order` works as `workers.in_order` does."""
    light = [member for member in members if not member.heavy]
    described = in_order(partial(describe_new, light), map(_task, items), jobs=jobs, warm=partial(warm, light))
    records: list[Record] = []
    results: list[Added] = []
    due = time.monotonic() + COMMIT_SECONDS
    for details, outcome in described:
        if isinstance(details, Added):
            results.append(details)
        elif isinstance(outcome, LogoseekError):
            results.append(Added(details[0], outcome))
        else:
            id, meta, origin = details
            picture, features, pages = outcome
            records.append(Record(id, meta, origin, picture, features))
            results.append(Added(id, None, pages))
        if len(results) == COMMIT_MARKS or time.monotonic() > due:
            commit(records)
            yield from results
            records, results, due = [], [], time.monotonic() + COMMIT_SECONDS
    commit(records)
    yield from results


def _task(item: Any) -> tuple[Any, tuple[Any, int] | None]:
    """A copy of the mark's id, metadata and origin, with what to describe; or its failure, with nothing."""
    mark = item if isinstance(item, NewMark) else NewMark(item)
    id, origin = mark.id, mark.origin
    try:
        if id is None:
            if not isinstance(mark.picture, str | os.PathLike):
                raise UsageError("a picture that is not a path needs an id")
            path = os.fsdecode(mark.picture)
            id = page_name(os.path.abspath(path), mark.page)  # noqa: PTH100 - Path.absolute keeps ".."
            if origin is None:
                origin = {"path": resolved(path), "page": mark.page}
        details = from_json(encode_details(id, {} if mark.meta is None else mark.meta, origin))
        if mark.picture is not None:
            return details, (sendable(mark.picture), mark.page)
        if not (name := name_of(details[1])):
            raise UsageError("a mark with no picture needs a name in its metadata, as in {'name': 'Acme'}")
        return details, (draw(name), mark.page)
    except LogoseekError as error:
        return Added("" if id is None else str(id), error), None
