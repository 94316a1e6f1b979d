"""One call's stream of items: cut into chunks, spread over workers, and put back in order."""

from __future__ import annotations

import pickle
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import cloudpickle

from logoseek.errors import LogoseekError
from logoseek.runtime.workers import wire
from logoseek.runtime.workers.pool import POOL
from logoseek.runtime.workers.process import Lost, Worker

CHUNK_SECONDS = 0.1
CHUNK_ITEMS = 64
CHUNK_BYTES = 4 << 20
CHUNKS_AHEAD = 4
BYTES_AHEAD = 256 << 20


class Batch:
    def __init__(self, function: Callable[[Any], Any], *, limit: int, seconds: float) -> None:
        self._task = wire.Task(cloudpickle.dumps(function), str(Path.cwd()), tuple(map(str, sys.path)))
        self._limit = limit
        self._seconds = seconds
        self._chunks: SimpleQueue[tuple[list[bytes], Future[list[bytes]]] | None] = SimpleQueue()
        self._lanes = 0
        self._chunk_items = 1
        self._working: set[Worker] = set()
        self._lock = threading.Lock()
        self._closed = False
        self.grace = 0.0

    def start(self, lanes: int) -> None:
        """Start a thread for each worker. An empty chunk makes the worker import what the function needs."""
        self._lanes = lanes
        for _ in range(lanes):
            self._chunks.put(([], Future()))
            threading.Thread(target=self._lane, name="logoseek-lane", daemon=True).start()

    def results(self, items: Iterator[Any]) -> Iterator[Any]:
        """Items are drawn in the caller's thread, a bounded way ahead of the results."""
        pending: deque[tuple[int, Future[list[bytes]]]] = deque()
        ahead = 0
        while chunk := self._next_chunk(items):
            size = sum(map(len, chunk))
            pending.append((size, Future()))
            self._chunks.put((chunk, pending[-1][1]))
            ahead += size
            while pending and (len(pending) >= CHUNKS_AHEAD * self._lanes or ahead > BYTES_AHEAD):
                size, future = pending.popleft()
                ahead -= size
                yield from map(unpack, future.result())
        while pending:
            yield from map(unpack, pending.popleft()[1].result())

    def run(self, items: list[bytes]) -> list[bytes]:
        """The outcomes of a chunk. If an item takes its worker down, the others are run again without it."""
        try:
            return self._run_once(items)
        except Lost as lost:
            at = lost.position
            if at < 0:
                raise LogoseekError("a worker process ended before it could start work") from None
            outcome = pickle.dumps(lost.error)
        before, after = items[:at], items[at + 1 :]
        return [*(before and self.run(before)), outcome, *(after and self.run(after))]

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for worker in self._working:
                worker.kill()
        for _ in range(self._lanes):
            self._chunks.put(None)

    def _next_chunk(self, items: Iterator[Any]) -> list[bytes]:
        chunk, size = [], 0
        for item in items:
            chunk.append(cloudpickle.dumps(item))
            size += len(chunk[-1])
            if len(chunk) >= self._chunk_items or size >= CHUNK_BYTES:
                break
        return chunk

    def _lane(self) -> None:
        while (order := self._chunks.get()) is not None:
            chunk, future = order
            began = time.monotonic()
            try:
                future.set_result(self.run(chunk))
            except Exception as error:
                future.set_exception(error)
            if chunk:
                fitting = int(len(chunk) * CHUNK_SECONDS / max(time.monotonic() - began, 1e-6))
                self._chunk_items = max(1, min(fitting, 2 * len(chunk), CHUNK_ITEMS))

    def _run_once(self, items: list[bytes]) -> list[bytes]:
        if self._closed:
            raise CancelledError
        with POOL.worker(self._limit) as worker:
            with self._lock:
                if self._closed:
                    raise CancelledError
                if items:
                    self._working.add(worker)
            try:
                return worker.run(self._task, items, self._seconds, self.grace)
            finally:
                with self._lock:
                    self._working.discard(worker)
                    if self._closed and items:
                        worker.close()


def unpack(outcome: bytes) -> Any:
    result = pickle.loads(outcome)
    if isinstance(result, wire.Fault):
        raise result.error
    return result
