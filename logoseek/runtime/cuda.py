"""An NVIDIA GPU as a device that runs kernels. The only module that imports numba.cuda."""

from __future__ import annotations

import math
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from typing import Any

import numba
import numba.cuda
import numpy as np
from numba.extending import overload

from logoseek.runtime.jit import barrier, shared
from logoseek.runtime.kernel import Array, Block, Device, Kernel, source_digest

cuda: Any = numba.cuda
SIMULATED = bool(numba.config.ENABLE_CUDASIM)  # type: ignore[attr-defined]
WORKSPACE_BYTES, STAGING_BYTES, ALIGNMENT = 128 << 20, 16 << 20, 256
KEPT_CONSTANTS = 1024

warnings.filterwarnings("ignore", message=".*Grid size .* will likely result in GPU under-utilization")

if not SIMULATED:
    overload(barrier, target="cuda")(lambda: lambda: cuda.syncthreads())


class _Arena:
    """Hands out pieces of one allocation. Allocating and freeing for each array would wait for the GPU."""

    def __init__(self, memory: Any) -> None:
        self.memory, self.used = memory, 0

    def take(self, size: int) -> int | None:
        """Where `size` free bytes start, or None if there are not so many."""
        start = self.used
        if start + size > self.memory.size:
            return None
        self.used += size + -size % ALIGNMENT
        return start


class Cuda(Device):
    """All work goes, in order, on the default stream, which FAISS uses too. One thread has the GPU at a time."""

    name = "cuda"

    def __init__(self) -> None:
        if not cuda.is_available():
            raise RuntimeError("no GPU is visible")
        self._stream = cuda.legacy_default_stream()
        self._workspace = _Arena(self.allocate((0 if SIMULATED else WORKSPACE_BYTES,), np.uint8))
        self._staging = _Arena(cuda.pinned_array(STAGING_BYTES, np.uint8))
        self._start = 0 if SIMULATED else self.address(self._workspace.memory)
        self._lock = threading.RLock()
        self._sessions = 0
        with self.session():
            self.run(Kernel(_set_to_one), 1, trial := self.upload(np.zeros(1, np.float32)))
            if self.download(trial)[0][0] != 1:
                raise RuntimeError("a test kernel gave the wrong answer")

    @contextmanager
    def session(self) -> Iterator[None]:
        with self._lock:
            self._sessions += 1
            try:
                yield
            finally:
                self._sessions -= 1
                if not self._sessions:
                    self._workspace.used = 0

    def upload(self, array: np.ndarray) -> Array:
        """From page-locked memory, so that the host need not wait for the copy."""
        staged, target = self._staged(array.shape, array.dtype), self.empty(array.shape, array.dtype)
        staged[...] = array
        target.copy_to_device(staged, stream=self._stream)
        return target

    def constant(self, array: np.ndarray) -> Array:
        return _constant(array.tobytes(), array.dtype, array.shape)

    def empty(self, shape: tuple[int, ...], dtype: Any) -> Array:
        dtype = np.dtype(dtype)
        start = self._workspace.take(math.prod(shape) * dtype.itemsize)
        if start is None or SIMULATED:
            return self.allocate(shape, dtype)
        interface = {"shape": shape, "typestr": dtype.str, "data": (self._start + start, False), "version": 3}
        return cuda.from_cuda_array_interface(interface, owner=self._workspace.memory)

    def download(self, *arrays: Array) -> list[np.ndarray]:
        staged = [self._staged(tuple(array.shape), array.dtype) for array in arrays]
        for array, target in zip(arrays, staged, strict=True):
            array.copy_to_host(target, stream=self._stream)
        self._stream.synchronize()
        self._staging.used = 0
        return [np.array(target) for target in staged]

    def run(self, kernel: Kernel, items: int, *arguments: Any) -> None:
        if items:
            _compiled(kernel)[items, kernel.lanes, self._stream](arguments)

    def allocate(self, shape: tuple[int, ...], dtype: Any) -> Array:
        """An array that outlives the session."""
        return cuda.device_array(shape, dtype)

    def hold(self, array: np.ndarray) -> Array:
        """A copy that outlives the session."""
        self.write(copy := self.allocate(array.shape, array.dtype), 0, array)
        return copy

    def write(self, target: Array, start: int, rows: np.ndarray) -> None:
        if len(rows):
            target[start : start + len(rows)].copy_to_device(np.array(rows), stream=self._stream)

    def address(self, array: Array) -> int:
        return array.__cuda_array_interface__["data"][0]

    def free_bytes(self) -> int:
        return cuda.current_context().get_memory_info()[0]

    def release(self) -> None:
        """Give the memory of dropped arrays back to the driver now. Numba would wait until there are more of them."""
        with self._lock:
            if not SIMULATED:
                cuda.current_context().deallocations.clear()

    def model(self) -> str:
        name = cuda.get_current_device().name
        return name.decode() if isinstance(name, bytes) else name

    def _staged(self, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
        start = self._staging.take(math.prod(shape) * dtype.itemsize)
        return np.empty(shape, dtype) if start is None else np.ndarray(shape, dtype, self._staging.memory, start)


@shared
def _set_to_one(item: int, block: Block, array: Any) -> None:
    array[item] = 1


@lru_cache(KEPT_CONSTANTS)
def _constant(data: bytes, dtype: np.dtype, shape: tuple[int, ...]) -> Array:
    return cuda.to_device(np.frombuffer(data, dtype).reshape(shape).copy())


def entry(kernel: Kernel) -> Callable[..., None]:
    """The kernel as a function for `cuda.jit`, with a block for each item."""
    body, caller, real_count, int_count = kernel.body, kernel.caller, kernel.reals, kernel.ints
    digest = source_digest(body, caller)

    def run(arguments: tuple) -> None:
        reals = cuda.shared.array(real_count, np.float32)
        ints = cuda.shared.array(int_count, np.int32)
        lane, lanes = np.int64(cuda.threadIdx.x) + (digest & 0), np.int64(cuda.blockDim.x)
        caller(body, np.int64(cuda.blockIdx.x), Block(lane, lanes, reals, ints), arguments)

    run.__qualname__ = f"{body.__module__}.{body.__name__}".replace(".", "_")
    return run


@cache
def _compiled(kernel: Kernel) -> Any:
    try:
        return cuda.jit(entry(kernel), cache=True, fastmath=True)
    except RuntimeError:  # No folder for the cache is writable.
        return cuda.jit(entry(kernel), fastmath=True)
