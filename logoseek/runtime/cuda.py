"""An NVIDIA GPU as a device that runs kernels.

Numba compiles. Allocations, copies and launches go straight to the driver, which spares the host Numba's checks on
every array.
"""

from __future__ import annotations

import math
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import numpy as np
from cuda.bindings import driver
from cuda.core import LaunchConfig, Stream, launch

from logoseek.runtime.cuda_kernel import compiled, cuda
from logoseek.runtime.jit import shared
from logoseek.runtime.kernel import Array, Block, Device, Kernel

WORKSPACE_BYTES, STAGING_BYTES, ALIGNMENT = 128 << 20, 16 << 20, 256
KEPT_CONSTANTS = 1024


class DeviceArray:
    """A C-ordered array in the GPU's memory."""

    __slots__ = ("__weakref__", "address", "dtype", "parameters", "shape", "size")

    def __init__(self, shape: tuple[int, ...], dtype: np.dtype, address: int) -> None:
        self.shape, self.dtype, self.address = tuple(map(int, shape)), dtype, address
        self.size = math.prod(self.shape)
        strides = [dtype.itemsize * math.prod(self.shape[axis + 1 :]) for axis in range(len(shape))]
        self.parameters = (0, 0, self.size, dtype.itemsize, address, *self.shape, *strides)
        """As Numba's kernels take an array. The first two are pointers that only the CPU uses."""

    def __len__(self) -> int:
        return self.shape[0]


def flatten(arguments: tuple, parameters: list) -> tuple:
    """Append the arguments to a launch's parameters, and return a key for their types."""
    types: list[Any] = []
    for value in arguments:
        if isinstance(value, DeviceArray):
            parameters += value.parameters
            types.append((value.dtype, len(value.shape)))
        elif isinstance(value, tuple):
            types.append(flatten(value, parameters))
        else:
            parameters.append(value)
            types.append(type(value))
    return tuple(types)


def specimen(value: Any) -> Any:
    """A value on the host that Numba gives the same type."""
    if isinstance(value, DeviceArray):
        return np.empty((0,) * len(value.shape), value.dtype)
    return tuple(map(specimen, value)) if isinstance(value, tuple) else value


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
        self._gpu = cuda.gpus[0]  # FAISS uses the first too, whichever the calling program has made current.
        self._context = self._gpu.get_primary_context()
        self._kernels: dict[tuple[Kernel, tuple], Any] = {}
        self._constants = lru_cache(KEPT_CONSTANTS)(
            lambda data, dtype, shape: self.hold(np.ndarray(shape, dtype, data))
        )
        self._dropped: list[int] = []
        self._lock = threading.RLock()
        self._sessions = 0
        with self._current():
            self._workspace = _Arena(self.allocate((WORKSPACE_BYTES,), np.uint8))
            self._staging = _Arena(cuda.pinned_array(STAGING_BYTES, np.uint8))
            self._stream = Stream.from_handle(driver.CU_STREAM_LEGACY)
        with self.session():
            self.run(Kernel(_trial), 2, (True, 0.5, -3), table := self.upload(np.ones((2, 3), np.float32)))
            if self.download(table)[0].tolist() != [[1, 1, -2.5]] * 2:
                raise RuntimeError("a test kernel gave the wrong answer")

    @contextmanager
    def session(self) -> Iterator[None]:
        with self._lock, self._current():
            self._sessions += 1
            try:
                yield
            finally:
                self._sessions -= 1
                if not self._sessions:
                    self._workspace.used = 0
                    self.release()

    @contextmanager
    def _current(self) -> Iterator[None]:
        """Never raises, since a failed GPU's tables are dropped in a session. The next call reports the failure."""
        _, before = driver.cuCtxGetCurrent()
        driver.cuCtxSetCurrent(self._context.handle)
        try:
            yield
        finally:
            if before is not None:
                driver.cuCtxSetCurrent(before)

    def upload(self, array: np.ndarray) -> Array:
        """From page-locked memory, so that the host need not wait for the copy."""
        staged, target = self._staged(array.shape, array.dtype), self.empty(array.shape, array.dtype)
        staged[...] = array
        self.write(target, 0, staged)
        return target

    def constant(self, array: np.ndarray) -> Array:
        return self._constants(array.tobytes(), array.dtype, array.shape)

    def empty(self, shape: tuple[int, ...], dtype: Any) -> Array:
        dtype, memory = np.dtype(dtype), self._workspace.memory
        start = self._workspace.take(int(math.prod(shape)) * dtype.itemsize)
        return self.allocate(shape, dtype) if start is None else DeviceArray(shape, dtype, memory.address + start)

    def download(self, *arrays: Array) -> list[np.ndarray]:
        staged = [self._staged(array.shape, array.dtype) for array in arrays]
        for array, target in zip(arrays, staged, strict=True):
            if array.size:
                _check(driver.cuMemcpyDtoHAsync(target.ctypes.data, array.address, target.nbytes, self._stream.handle))
        self._stream.sync()
        self._staging.used = 0
        return [np.array(target) for target in staged]

    def run(self, kernel: Kernel, items: int, *arguments: Any) -> None:
        if items:
            parameters: list[Any] = []
            key = kernel, flatten(arguments, parameters)
            function = self._kernels.get(key) or self._kernels.setdefault(key, compiled(kernel, specimen(arguments)))
            launch(self._stream, LaunchConfig(grid=int(items), block=kernel.lanes), function.kernel, *parameters)

    def allocate(self, shape: tuple[int, ...], dtype: Any) -> Array:
        """An array that outlives the session."""
        self.release()
        dtype = np.dtype(dtype)
        address = int(*_check(driver.cuMemAlloc(max(1, int(math.prod(shape)) * dtype.itemsize))))
        weakref.finalize(array := DeviceArray(shape, dtype, address), self._dropped.append, address)
        return array

    def hold(self, array: np.ndarray) -> Array:
        """A copy that outlives the session."""
        self.write(copy := self.allocate(array.shape, array.dtype), 0, array)
        return copy

    def write(self, target: Array, start: int, rows: np.ndarray) -> None:
        """Unless the rows are page-locked, the driver has read them by the time that this returns."""
        if (rows.dtype, rows.shape[1:]) != (target.dtype, target.shape[1:]) or start + len(rows) > len(target):
            raise ValueError("the rows do not fit the array")
        if rows.size:
            rows, address = np.ascontiguousarray(rows), target.address + int(start) * (rows.nbytes // len(rows))
            _check(driver.cuMemcpyHtoDAsync(address, rows.ctypes.data, rows.nbytes, self._stream.handle))

    def address(self, array: Array) -> int:
        return array.address

    def free_bytes(self) -> int:
        return _check(driver.cuMemGetInfo())[0]

    def release(self) -> None:
        """Free the arrays that have been dropped, once no kernel can be using them. Call it within a session."""
        while self._dropped:
            address = self._dropped.pop()
            driver.cuStreamSynchronize(self._stream.handle)
            driver.cuMemFree(address)

    def model(self) -> str:
        return self._gpu.name

    def _staged(self, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
        start = self._staging.take(math.prod(shape) * dtype.itemsize)
        return np.empty(shape, dtype) if start is None else np.ndarray(shape, dtype, self._staging.memory, start)


@shared
def _trial(item: int, block: Block, scalars: tuple, table: Any) -> None:
    """Takes each kind of argument, so that a change in how Numba passes them shows before any search."""
    table[item, table.shape[1] - 1] = scalars[1] + scalars[2] if scalars[0] else 0


def _check(result: tuple) -> tuple:
    """What a call to the driver returned, less its status."""
    if result[0] != driver.CUresult.CUDA_SUCCESS:
        raise RuntimeError(result[0].name)
    return result[1:]
