"""FAISS, loaded and tuned once, and how it is called on the CPU and on a GPU."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from llvmlite.binding import get_host_cpu_features

from logoseek.runtime.kernel import Array
from logoseek.runtime.threads import spread

Neighbours = tuple[Array, Array]
"""Squared distances and mark numbers, each (probes, k), nearest first; inf and -1 where there are fewer."""

THREAD_COMPARISONS = 15_000
"""The fewest comparisons of a probe with a row that are worth waking another thread for."""
THREAD_PROBES = 8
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
    name_core = get_host_cpu_features().get("avx512vl") and "OPENBLAS_CORETYPE" not in os.environ
    if name_core:
        os.environ["OPENBLAS_CORETYPE"] = "SkylakeX"
    try:
        import faiss
    finally:
        if name_core:
            os.environ.pop("OPENBLAS_CORETYPE", None)
    faiss.cvar.distance_compute_blas_threshold = BLAS_FROM_VALUES
    faiss.cvar.distance_compute_blas_database_bs = BLAS_ROWS
    if hasattr(os, "register_at_fork"):  # A forked child would wait for ever for its parent's OpenMP threads.
        os.register_at_fork(after_in_child=lambda: faiss.omp_set_num_threads(1))
    return faiss


faiss = _load()


def on_cores(search: Callable[[np.ndarray], Neighbours], probes: np.ndarray, rows: int) -> Neighbours:
    """Share out probes that each meet about `rows` rows. OpenMP's threads would spin, and starve other searches."""

    def alone(share: int, shares: int) -> Neighbours:
        before = faiss.omp_get_max_threads()
        faiss.omp_set_num_threads(1)
        try:
            return search(probes[len(probes) * share // shares : len(probes) * (share + 1) // shares])
        finally:
            faiss.omp_set_num_threads(before)

    worth = min(len(probes) // THREAD_PROBES, len(probes) * rows // THREAD_COMPARISONS)
    distances, labels = zip(*spread(alone, worth), strict=True)
    return np.concatenate(distances), np.concatenate(labels)


@cache
def has_gpu() -> bool:
    return faiss.get_num_gpus() > 0


@cache
def _gpu_resources() -> Any:
    resources = faiss.StandardGpuResources()
    resources.setTempMemory(GPU_SCRATCH_BYTES)
    resources.setDefaultNullStreamAllDevices()
    return resources


def to_gpu(index: Any) -> Any:
    return faiss.index_cpu_to_gpu(_gpu_resources(), 0, index)


def on_gpu(index: Any, probes: np.ndarray, k: int, gpu: Any, lists: int | None = None) -> Neighbours:
    """Search an index that `to_gpu` made, within a session of the GPU. The results stay there."""
    points = gpu.upload(probes)
    distances, labels = gpu.empty((len(probes), k), np.float32), gpu.empty((len(probes), k), np.int64)
    step = max(1, min(GPU_PROBES, GPU_RESULTS // (k * (lists or 1))))
    if lists:
        index.nprobe = lists

    def row(array: Array, number: int) -> int:
        return gpu.address(array) + number * array.shape[1] * array.dtype.itemsize

    for start in range(0, len(probes), step):
        source, target = (faiss.cast_integer_to_float_ptr(row(array, start)) for array in (points, distances))
        index.search_c(
            min(step, len(probes) - start), source, k, target, faiss.cast_integer_to_idx_t_ptr(row(labels, start))
        )
    return distances, labels
