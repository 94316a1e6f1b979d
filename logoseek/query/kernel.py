"""Runs a matcher's arithmetic over a batch of pairs, on the CPU or on CUDA.

A matcher is one `shared` function,

    step(phase, lane, lanes, query, mark, transform, options, reals, ints, out)

which is called with phase 0, 1, 2... for each pair. On CUDA a block of threads works on the pair: each is one of
`lanes`, they share the scratch arrays `reals` and `ints`, and they wait for each other between phases. On the CPU
there is one lane. So a step splits its loops as `range(lane, n, lanes)`, and reads only what earlier phases wrote.
"""

from __future__ import annotations

import hashlib
import inspect
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from logoseek.indexer.member import Member, Pairs
from logoseek.jit import compiled

PAIRS_PER_THREAD = 32


@dataclass(frozen=True, kw_only=True)
class Matcher(Member):
    """A member that compares in a `Kernel`, so that its table of marks can stay on the GPU."""


@dataclass(frozen=True)
class Kernel:
    step: Callable[..., None]
    reals: int
    """The length of the float32 scratch array."""
    ints: int
    """The length of the int32 scratch array."""
    outputs: int
    lanes: int = 128

    def __call__(self, pairs: Pairs, options: np.ndarray, phases: int) -> np.ndarray:
        """(n, outputs) float32. `options` is a float32 array that every step sees."""
        if len(pairs.query_rows) == 0:
            return np.empty((0, self.outputs), np.float32)
        if pairs.device == "cuda":
            from logoseek.query import cuda

            return cuda.launch(self, pairs, options, phases)
        out = np.zeros((len(pairs.query_rows), self.outputs), np.float32)
        tables = _frozen(pairs.queries), _frozen(pairs.marks)
        rows = (np.asarray(r, np.int64) for r in (pairs.query_rows, pairs.mark_rows))
        arguments = (*tables, *map(_frozen, (*rows, pairs.transforms, options)), phases, self.reals, self.ints, out)
        _spread(lambda first, last: self._on_cpu(first, last, *arguments), len(out))
        return out

    @cached_property
    def _on_cpu(self) -> Callable[..., None]:
        return _compile_for_cpu(self.step)


def _frozen(array: np.ndarray) -> np.ndarray:
    """A read-only view, because Numba compiles anew for each mix of writable and read-only arguments."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def source_digest(step: Callable[..., None]) -> int:
    """Numba's cache sees only the file of the kernel's outer loop. Closing over this makes it see the step's too."""
    return int.from_bytes(hashlib.sha256(Path(inspect.getfile(step)).read_bytes()).digest()[:7])


@cache
def _compile_for_cpu(step: Callable[..., None]) -> Callable[..., None]:
    digest = source_digest(step)

    def run(
        first: int,
        last: int,
        queries: Any,
        marks: Any,
        query_rows: Any,
        mark_rows: Any,
        transforms: Any,
        options: Any,
        phases: int,
        real_count: int,
        int_count: int,
        out: Any,
    ) -> int:
        reals, ints = np.zeros(real_count + 16, np.float32), np.zeros(int_count, np.int32)
        reals = reals[(16 - np.int64(reals.ctypes.data) // 4 % 16) :]  # Start on a cache line.
        for pair in range(first, last):
            query, mark = queries[query_rows[pair]], marks[mark_rows[pair]]
            for phase in range(phases):
                step(phase, 0, 1, query, mark, transforms[pair], options, reals, ints, out[pair])
        return digest

    run.__qualname__ = f"{step.__module__}.{step.__name__}"
    return compiled(run)


@cache
def _helpers() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(thread_name_prefix="logoseek-kernel")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


_spreading = threading.Lock()


def _spread(work: Callable[[int, int], Any], count: int) -> None:
    """Share `count` items among the cores, unless another caller is using them already."""
    threads = min(cores(), count // PAIRS_PER_THREAD)
    if threads < 2 or not _spreading.acquire(blocking=False):
        work(0, count)
        return
    try:
        cuts = [count * n // threads for n in range(threads + 1)]
        others = [_helpers().submit(work, cuts[n], cuts[n + 1]) for n in range(1, threads)]
        work(0, cuts[1])
        for other in others:
            other.result()
    finally:
        _spreading.release()
