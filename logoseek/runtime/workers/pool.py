"""The worker processes of this process, shared by all its threads and kept between calls."""

from __future__ import annotations

import atexit
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from logoseek.runtime.workers.process import Worker

TICK_SECONDS = 0.25
IDLE_SECONDS = 120


class Pool:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._idle: dict[Worker, float] = {}
        self._busy: set[Worker] = set()
        self._watched = False

    @contextmanager
    def worker(self, limit: int) -> Iterator[Worker]:
        """Borrow the worker that was used last, or start one, or wait while `limit` of them are busy."""
        with self._changed:
            self._changed.wait_for(lambda: len(self._busy) < limit)
            self._retire()
            worker = self._idle.popitem()[0] if self._idle else Worker()
            self._busy.add(worker)
            if not self._watched:
                self._watched = True
                threading.Thread(target=self._watch, name="logoseek-watch", daemon=True).start()
        try:
            yield worker
        except BaseException:
            worker.close()
            raise
        finally:
            with self._changed:
                self._busy.remove(worker)
                self._idle[worker] = time.monotonic()
                self._changed.notify_all()

    def stop(self) -> None:
        with self._changed:
            for worker in self._busy:
                worker.kill()
            while self._idle:
                self._idle.popitem()[0].close()

    def forget(self) -> None:
        """Start afresh in a forked copy of this process."""
        for worker in (*self._idle, *self._busy):
            worker.disown()
        Pool.__init__(self)

    def _retire(self) -> None:
        now = time.monotonic()
        for worker, since in list(self._idle.items()):
            if now - since > IDLE_SECONDS or not worker.alive:
                del self._idle[worker]
                worker.close()

    def _watch(self) -> None:
        while True:
            time.sleep(TICK_SECONDS)
            with self._changed:
                for worker in self._busy:
                    worker.tick(TICK_SECONDS)
                self._retire()
                if not self._busy and not self._idle:
                    self._watched = False
                    return


POOL = Pool()
atexit.register(POOL.stop)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=POOL.forget)
