"""How many cores this process has, and the one pool of threads that shares them."""

from __future__ import annotations

import math
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache, cached_property
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar

Result = TypeVar("Result")

CGROUPS, OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
QUOTA_FILES = (("", "cpu.max"), ("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us"))
"""For cgroups v2 and v1: the hierarchy's folder, and the files that hold a quota and its period."""


def cores() -> int:
    """The cores that this process may use, within its affinity mask and its container's quota."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([count, *_quotas()])


@cache
def _quotas() -> list[int]:
    """The CPU quota of each control group that holds this process, in cores."""
    groups, quotas = {PurePosixPath("/")}, []
    with suppress(OSError):
        for line in OWN_CGROUPS.read_text().splitlines():
            own = PurePosixPath(line.split(":", 2)[2])
            groups |= {own, *own.parents}
    for group in groups:
        for hierarchy, *names in QUOTA_FILES:
            with suppress(OSError, ValueError):
                texts = (CGROUPS.joinpath(hierarchy, *group.parts[1:], name).read_text() for name in names)
                quota, period = map(int, " ".join(texts).split())
                quotas += [math.ceil(quota / period)] if quota > 0 else []
    return quotas


@cache
def pool() -> ThreadPoolExecutor:
    """Threads start on demand. There may be more than cores, since many only wait for a worker, a shard or a GPU."""
    return ThreadPoolExecutor(4 * cores() + 8, "logoseek")


_spreading = threading.Lock()


def spread(work: Callable[[int, int], Result], most: int) -> list[Result]:
    """`work(share, shares)` for up to `most` shares at once, or for one if another caller has the spare cores."""
    shares = most if most < 2 else min(most, cores())
    if shares < 2 or not _spreading.acquire(blocking=False):
        return [work(0, 1)]
    try:
        others = {share: pool().submit(work, share, shares) for share in range(1, shares)}
        first = work(0, shares)
        return [first, *(work(share, shares) if other.cancel() else other.result() for share, other in others.items())]
    finally:
        _spreading.release()


@contextmanager
def aside(work: Callable[[], object], threads: int) -> Iterator[None]:
    """Do some work on another thread during a block, or else after it."""
    other = pool().submit(work) if threads > 1 else None
    yield
    work() if other is None or other.cancel() else other.result()


class _OneBlasThread:
    """While any thread is in this block, NumPy's matrix products start no threads, which would spin beside ours."""

    def __init__(self) -> None:
        self._lock, self._inside = threading.Lock(), 0

    @cached_property
    def _libraries(self) -> Any:
        from threadpoolctl import ThreadpoolController

        return ThreadpoolController()

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                self._limits = self._libraries.limit(limits=1, user_api="blas")
            self._inside += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                self._limits.restore_original_limits()


one_blas_thread = _OneBlasThread()


def _after_fork() -> None:
    """A forked child has none of its parent's threads."""
    global _spreading
    _spreading = threading.Lock()
    pool.cache_clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
