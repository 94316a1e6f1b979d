"""Decoding and describing new marks on every core of the cluster."""

from __future__ import annotations

import pickle
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from logoseek.cluster.nodes import first_line
from logoseek.errors import LogoseekError, PictureError, UsageError
from logoseek.indexer.decode import file_bytes
from logoseek.runtime.workers import ITEM_SECONDS
from logoseek.runtime.workers.batch import Batch, unpack

CHUNK_ITEMS = 32
CHUNK_BYTES = 4 << 20
CHUNKS_A_CORE = 3
BYTES_AHEAD = 128 << 20
RETRIES = 5

Task = tuple[Any, int]
"""A source and its page."""


@dataclass
class _Chunk:
    contexts: list[Any] = field(default_factory=list)
    tasks: list[Task | PictureError | None] = field(default_factory=list)
    size: int = 0
    outcomes: Any = None


def on_cluster(
    function: Callable[[Task], Any],
    tasks: Iterable[tuple[Any, Task | None]],
    *,
    jobs: int | None,
    warm: Callable[[], None],
) -> Iterator[tuple[Any, Any]]:
    """As `workers.in_order`, with Ray's workers. Files are read here, since other nodes need not see them."""
    cpus = int(ray.cluster_resources().get("CPU", 0))
    if not cpus or (jobs or 0) < 0:
        raise UsageError("adding needs a positive number of jobs, and a cluster with at least one CPU")
    shared = ray.put((function, warm))
    running: deque[_Chunk] = deque()
    try:
        for chunk in _chunks(tasks):
            chunk.outcomes, chunk.tasks = _describe.remote(shared, chunk.tasks), []
            running.append(chunk)
            while len(running) > (jobs or CHUNKS_A_CORE * cpus) or sum(each.size for each in running) > BYTES_AHEAD:
                yield from _finished(running.popleft())
        while running:
            yield from _finished(running.popleft())
    finally:
        for chunk in running if ray.is_initialized() else ():
            ray.cancel(chunk.outcomes)


def _chunks(tasks: Iterable[tuple[Any, Task | None]]) -> Iterator[_Chunk]:
    chunk = _Chunk()
    for context, task in tasks:
        chunk.contexts.append(context)
        try:
            if task is not None:
                source: Any = file_bytes(task[0]) if isinstance(task[0], str) else task[0]
                task = source, task[1]
                chunk.size += len(source) if isinstance(source, bytes) else getattr(source, "rgb", source).nbytes
            chunk.tasks.append(task)
        except PictureError as error:
            chunk.tasks.append(error)
        if len(chunk.tasks) == CHUNK_ITEMS or chunk.size >= CHUNK_BYTES:
            yield chunk
            chunk = _Chunk()
    if chunk.tasks:
        yield chunk


def _finished(chunk: _Chunk) -> Iterator[tuple[Any, Any]]:
    try:
        return zip(chunk.contexts, ray.get(chunk.outcomes), strict=True)
    except RayTaskError:
        raise
    except RayError as error:
        raise LogoseekError(f"the cluster could not describe some pictures: {first_line(error)}") from None


@ray.remote(num_cpus=1, max_retries=RETRIES)
def _describe(shared: tuple[Callable[[Task], Any], Callable[[], None]], tasks: list[Any]) -> list[Any]:
    """A file that crashes or hangs its decoder costs only its own result, as it does on one machine."""
    function, warm = shared
    _warm_once(pickle.dumps(warm))
    batch = Batch(function, limit=1, seconds=ITEM_SECONDS)
    outcomes = map(unpack, batch.run([pickle.dumps(task) for task in tasks if isinstance(task, tuple)]))
    return [next(outcomes) if isinstance(task, tuple) else task for task in tasks]


@cache
def _warm_once(warm: bytes) -> None:
    pickle.loads(warm)()
