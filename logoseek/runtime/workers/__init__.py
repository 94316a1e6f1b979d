"""Work spread over processes, so that every core is used and a bad file costs nothing but its own result."""

from __future__ import annotations

import itertools
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import partial
from typing import Any, TypeVar

import cloudpickle

from logoseek.errors import LogoseekError, UsageError
from logoseek.runtime.threads import cores
from logoseek.runtime.workers import child
from logoseek.runtime.workers.batch import Batch, unpack

__all__ = ["in_order", "isolated", "parallel_map"]

Result = TypeVar("Result")

ITEM_SECONDS = 30.0
GRACE_PER_WARM_SECOND = 4


def parallel_map(
    function: Callable[[Any], Result],
    items: Iterable[Any],
    *,
    jobs: int | None = None,
    warm: Callable[[], None] | None = None,
) -> Iterator[Result | LogoseekError]:
    """Yield `function(item)` for each item, in order, lazily and in bounded memory.

    An item that raises a LogoseekError, or crashes or hangs its worker, yields an error in its place. Any other
    exception is raised here. `jobs` defaults to every core. A lone item runs in this process, and so does
    everything when `jobs` is 0. `warm` runs here, once, before any worker is given an item.
    """
    if jobs is not None and jobs < 0:
        raise UsageError(f"jobs must not be negative, but is {jobs}")
    return _map(function, iter(items), cores() if jobs is None else jobs, warm)


def _map(function: Callable[[Any], Any], items: Iterator[Any], jobs: int, warm: Callable[[], None] | None) -> Iterator:
    head = list(itertools.islice(items, max(jobs, 2)))
    lanes, alone = min(jobs, len(head)), len(head) < 2
    items = itertools.chain(iter(head), items)
    del head
    if alone or lanes == 0 or child.serving:
        yield from (child.attempt(function, item) for item in items)
        return
    with closing(Batch(function, limit=max(jobs, cores()), seconds=ITEM_SECONDS)) as batch:
        batch.start(lanes)
        if warm is not None:
            began = time.monotonic()
            warm()
            # With no writable cache, each worker has to repeat the compilation that was just timed.
            batch.grace = GRACE_PER_WARM_SECOND * (time.monotonic() - began)
        yield from batch.results(items)


def in_order(function: Callable[[Any], Any], tasks: Iterable[tuple[Any, Any]], **options: Any) -> Iterator[tuple]:
    """`parallel_map` over pairs of a context and an item. It yields each context, which stays here, with the result.

    An item that is None gives None, and no worker starts before an item needs one.
    """
    remaining, contexts = iter(tasks), deque[Any]()

    def items(first: tuple[Any, Any]) -> Iterator[Any]:
        for context, item in itertools.chain([first], remaining):
            contexts.append(context)
            yield item

    for task in remaining:
        if task[1] is None:
            yield task
        else:
            for result in parallel_map(partial(_unless_none, function), items(task), **options):
                yield contexts.popleft(), result


def _unless_none(function: Callable[[Any], Any], item: Any) -> Any:
    return None if item is None else function(item)


def isolated(function: Callable[[Any], Result], item: Any) -> Result:
    """`function(item)` in a worker, or here if this is one. A crash or a hang is raised as a PictureError."""
    if child.serving:
        return function(item)
    batch = Batch(function, limit=cores() + 1, seconds=ITEM_SECONDS)
    result = unpack(batch.run([cloudpickle.dumps(item)])[0])
    if isinstance(result, LogoseekError):
        raise result
    return result
