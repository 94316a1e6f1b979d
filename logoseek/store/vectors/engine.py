"""FAISS, loaded and tuned once, and the one door to its GPU."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numpy as np
from numpy._core._multiarray_umath import __cpu_features__  # type: ignore[attr-defined]

from logoseek.workers import cores

Neighbours = tuple[np.ndarray, np.ndarray]
"""Squared distances and mark numbers, each (probes, k), nearest first; inf and -1 where there are fewer."""

THREAD_PROBES = 12
THREAD_COMPARISONS = 100_000
"""A thread's share of a search is at least so many probes, and so many comparisons of a probe with a row."""
GPU_LIMIT = 2048
"""FAISS on a GPU takes no k and no nprobe above this."""
GPU_RESULTS = 1 << 25
"""The most results, over all probes and lists, that one GPU call may hold in its scratch memory."""
GPU_PROBES = 16_384
GPU_SCRATCH_BYTES = 1 << 30
BLAS_FROM_VALUES = 1024
"""Probes times dimensions. Below FAISS's own threshold, 128,000, a query's probes take three times as long."""
BLAS_ROWS = 512


def _load() -> Any:
    # The OpenBLAS in FAISS's wheels predates AMD's AVX-512 processors and would give them its slower AVX2 kernels.
    name_core = __cpu_features__.get("AVX512_SKX") and "OPENBLAS_CORETYPE" not in os.environ
    if name_core:
        os.environ["OPENBLAS_CORETYPE"] = "SkylakeX"
    try:
        import faiss
    finally:
        if name_core:
            os.environ.pop("OPENBLAS_CORETYPE", None)
    faiss.cvar.distance_compute_blas_threshold = BLAS_FROM_VALUES
    faiss.cvar.distance_compute_blas_database_bs = BLAS_ROWS
    return faiss


faiss = _load()
_gpu_lock = threading.RLock()
_searching: set[int] = set()
"""The threads that are searching on the CPU now, and share its cores."""


@cache
def _pool(process: int) -> tuple[ThreadPoolExecutor, int]:
    """One pool for each process, since a forked child has none of its parent's threads."""
    return ThreadPoolExecutor(cores(), "logoseek-faiss"), cores()


def spread(search: Callable[[np.ndarray], Neighbours], probes: np.ndarray, rows: int) -> Neighbours:
    """Search over the cores, for probes that each meet about `rows` rows.

    OpenMP is kept out of it: its threads spin while they wait, which starves other searches, and hang after a fork.
    """

    def alone(some: np.ndarray) -> Neighbours:
        before = faiss.omp_get_max_threads()
        faiss.omp_set_num_threads(1)
        try:
            return search(some)
        finally:
            faiss.omp_set_num_threads(before)

    pool, threads = _pool(os.getpid())
    _searching.add(threading.get_ident())
    try:
        worth = min(len(probes) // THREAD_PROBES, len(probes) * rows // THREAD_COMPARISONS)
        first, *others = np.array_split(probes, max(1, min(threads // len(_searching), worth)))
        running = [pool.submit(alone, some) for some in others]
        distances, labels = zip(alone(first), *(future.result() for future in running), strict=True)
    finally:
        _searching.discard(threading.get_ident())
    return np.concatenate(distances), np.concatenate(labels)


@cache
def has_gpu() -> bool:
    return faiss.get_num_gpus() > 0


@cache
def _gpu_resources() -> Any:
    resources = faiss.StandardGpuResources()
    resources.setTempMemory(GPU_SCRATCH_BYTES)
    return resources


class GpuIndex:
    """A copy of a FAISS index on the GPU. FAISS is not thread-safe there, so every use takes one lock."""

    _index: Any = None

    def __init__(self, index: Any) -> None:
        with _gpu_lock:
            self._index = faiss.index_cpu_to_gpu(_gpu_resources(), 0, index)

    def search(self, probes: np.ndarray, k: int, lists: int | None = None) -> Neighbours:
        step = max(1, min(GPU_PROBES, GPU_RESULTS // (k * (lists or 1))))
        distances, labels = np.empty((len(probes), k), np.float32), np.empty((len(probes), k), np.int64)
        with _gpu_lock:
            if lists:
                self._index.nprobe = lists
            for start in range(0, len(probes), step):
                part = slice(start, start + step)
                self._index.search(probes[part], k, D=distances[part], I=labels[part])
        return distances, labels

    def __del__(self) -> None:
        with _gpu_lock:
            self._index = None
