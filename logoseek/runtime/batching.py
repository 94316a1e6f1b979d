"""Gathers concurrent calls into batches. Nothing waits on a timer: a batch is whatever came while the last one ran."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from logoseek.runtime.threads import pool

Work = Callable[[list[Any]], Sequence[Any]]
"""Gives a result for each item of a batch."""


@dataclass
class _Queue:
    work: Work
    waiting: deque[tuple[Any, Future]] = field(default_factory=deque)
    threads: int = 0


class Batcher:
    """Items with one key share batches of at most `largest`, on at most `threads` threads.

    A further thread starts only when `worth_a_thread` items wait, so that batches stay large.
    """

    def __init__(self, *, threads: int, largest: int, worth_a_thread: int) -> None:
        self._threads, self._largest, self._worth_a_thread = threads, largest, worth_a_thread
        self._queues: dict[Hashable, _Queue] = {}
        self._lock = threading.Lock()

    def submit(self, key: Hashable, work: Work, item: Any) -> Future:
        """`work` must be the same for every item with this key. If it raises, the whole batch gets the error."""
        future: Future = Future()
        with self._lock:
            queue = self._queues.setdefault(key, _Queue(work))
            queue.waiting.append((item, future))
            if queue.threads < self._threads and len(queue.waiting) >= queue.threads * self._worth_a_thread:
                queue.threads += 1
                pool().submit(self._drain, key, queue)
        return future

    def _drain(self, key: Hashable, queue: _Queue) -> None:
        while batch := self._next_batch(key, queue):
            try:
                for (_, future), result in zip(batch, queue.work([item for item, _ in batch]), strict=True):
                    future.set_result(result)
            except BaseException as error:
                for _, future in batch:
                    if not future.done():
                        future.set_exception(error)

    def _next_batch(self, key: Hashable, queue: _Queue) -> list[tuple[Any, Future]]:
        batch: list[tuple[Any, Future]] = []
        with self._lock:
            while queue.waiting and len(batch) < self._largest:
                item, future = queue.waiting.popleft()
                if future.set_running_or_notify_cancel():
                    batch.append((item, future))
            if not batch:
                queue.threads -= 1
                if not queue.threads:
                    del self._queues[key]
        return batch
