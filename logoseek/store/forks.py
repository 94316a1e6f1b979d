"""Makes a fork wait until no other thread is inside LMDB, or holds a lock that the child will need."""

from __future__ import annotations

import os
import sys
import threading
from weakref import WeakSet

_locks: WeakSet[threading.RLock] = WeakSet()
_registry = threading.RLock()
_taken: list[threading.RLock] = []


class _NoFork(threading.local):
    """`with no_fork.lock:` keeps forks out. Each thread has its own lock, so threads never wait for each other.

    Take it before any other lock.
    """

    def __init__(self) -> None:
        self.lock = threading.RLock()
        with _registry:
            _locks.add(self.lock)


def _before_fork() -> None:
    _registry.acquire()
    for lock in list(_locks):
        lock.acquire()
        _taken.append(lock)


def _after_fork() -> None:
    while _taken:
        _taken.pop().release()
    _registry.release()


no_fork = _NoFork()

if sys.platform != "win32":
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)
