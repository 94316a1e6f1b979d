"""A budget for the memory of large pictures, shared by every thread of a process and by its workers."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol

LARGEST_BUDGET = 1536 << 20
SHARE_OF_MACHINE = 0.25
UNCOUNTED = 16 << 20
CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


class Lender(Protocol):
    def take(self, size: int) -> None: ...
    def give(self, size: int) -> None: ...


class Budget:
    """Bytes lent in order of asking. A request for more than the whole budget is served once it is alone."""

    def __init__(self, total: int) -> None:
        self.total = total
        self._lent = 0
        self._turn = threading.Lock()
        self._changed = threading.Condition()

    def take(self, size: int) -> None:
        with self._turn, self._changed:
            self._changed.wait_for(lambda: self._lent == 0 or self._lent + size <= self.total)
            self._lent += size

    def give(self, size: int) -> None:
        with self._changed:
            self._lent -= size
            self._changed.notify()


def _total() -> int:
    limits = [LARGEST_BUDGET / SHARE_OF_MACHINE]
    if sys.platform != "win32":
        import resource

        limits += [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), resource.getrlimit(resource.RLIMIT_AS)[0]]
    for name in CGROUP_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(name).read_text()))
    return int(SHARE_OF_MACHINE * min(limit for limit in limits if limit > 0))


lender: Lender = Budget(_total())
"""A worker replaces this with a line to its parent's budget."""


@contextmanager
def reserved(size: int) -> Iterator[None]:
    """Wait until `size` bytes are free in the budget, and hold them. Reservations must not nest."""
    if size <= UNCOUNTED:
        yield
        return
    lender.take(size)
    try:
        yield
    finally:
        lender.give(size)


@contextmanager
def capped(growth: int) -> Iterator[None]:
    """On Linux, make allocations fail once the process has grown by `growth` bytes. For workers only."""
    if sys.platform != "linux":
        yield
        return
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_AS)
    cap = int(Path("/proc/self/statm").read_bytes().split()[0]) * resource.getpagesize() + growth
    resource.setrlimit(resource.RLIMIT_AS, (cap if soft == resource.RLIM_INFINITY else min(cap, soft), hard))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, (soft, hard))
