"""Work spread over processes, so that every core is used and a bad file costs nothing but its own result."""

from __future__ import annotations

import itertools
import math
import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, TypeVar

import cloudpickle

from logoseek.errors import LogoseekError, UsageError
from logoseek.workers import child
from logoseek.workers.batch import Batch, unpack

__all__ = ["cores", "isolated", "parallel_map"]

Result = TypeVar("Result")

ITEM_SECONDS = 30.0
GRACE_PER_WARM_SECOND = 4
CPU_QUOTA = "/sys/fs/cgroup/cpu.max"


def cores() -> int:
    """The cores that this process may use, within its affinity mask and its container's quota."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError, ValueError):
        quota, period = map(int, Path(CPU_QUOTA).read_text().split())
        count = min(count, math.ceil(quota / period))
    return count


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


def isolated(function: Callable[[Any], Result], item: Any) -> Result:
    """`function(item)` in a worker, or here if this is one. A crash or a hang is raised as a PictureError."""
    if child.serving:
        return function(item)
    batch = Batch(function, limit=cores() + 1, seconds=ITEM_SECONDS)
    result = unpack(batch.run([cloudpickle.dumps(item)])[0])
    if isinstance(result, LogoseekError):
        raise result
    return result
