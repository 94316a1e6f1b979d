"""The CUDA side of `Kernel`: a block of threads for each pair. The only module that imports numba.cuda."""

from __future__ import annotations

import threading
import warnings
from collections.abc import Callable
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

import numba
import numba.cuda
import numpy as np

from logoseek.indexer.member import Pairs
from logoseek.query.kernel import source_digest

if TYPE_CHECKING:
    from logoseek.query.kernel import Kernel

cuda: Any = numba.cuda
SIMULATED = bool(numba.config.ENABLE_CUDASIM)  # type: ignore[attr-defined]
STAGED_PAIRS, STAGING_BYTES, ALIGNMENT = 1024, 1 << 20, 256

warnings.filterwarnings("ignore", message=".*Grid size .* will likely result in GPU under-utilization")
_compiling = threading.Lock()


def obstacle() -> str | None:
    if not cuda.is_available():
        return "no GPU is visible, or the `cuda` extra is not installed"
    probe = cuda.to_device(np.zeros(1, np.float32))
    _jit(_touch)[1, 1](probe)
    return None if probe.copy_to_host()[0] == 1 else "a test kernel gave the wrong answer"


def _touch(array: Any) -> None:
    array[0] = 1


def gpu_name() -> str:
    name = cuda.get_current_device().name
    return name.decode() if isinstance(name, bytes) else name


def free_memory() -> int:
    return int(cuda.current_context().get_memory_info()[0])


def allocate(shape: tuple[int, int], dtype: np.dtype) -> Any:
    return cuda.device_array(shape, dtype)


class _Staging(threading.local):
    """A thread's page-locked memory, which the GPU reads and writes in place. For one query, copies cost more."""

    @cached_property
    def _memory(self) -> Any:
        return cuda.mapped_array(STAGING_BYTES, np.uint8)

    def place(self, arrays: list[Any]) -> tuple[list[Any], np.ndarray]:
        """The arrays as the GPU sees them, and the last as the host does."""
        host, start, placed = np.asarray(self._memory), 0, []
        for array in arrays:
            if isinstance(array, np.ndarray):
                end = start + array.nbytes
                view = host[start:end].view(array.dtype).reshape(array.shape)
                view[...] = array
                data = self._memory.gpu_data.view(start, end)
                array = cuda.cudadrv.devicearray.DeviceNDArray(view.shape, view.strides, view.dtype, gpu_data=data)
                start = end + -end % ALIGNMENT
            placed.append(array)
        return placed, view


_staging = _Staging()


def launch(kernel: Kernel, pairs: Pairs, options: np.ndarray, phases: int) -> np.ndarray:
    count = len(pairs.query_rows)
    stream: Any = 0 if SIMULATED else cuda.per_thread_default_stream()
    rows = np.stack([pairs.query_rows, pairs.mark_rows], 1).astype(np.int64, copy=False)
    settings = np.concatenate([pairs.transforms.ravel(), options], dtype=np.float32)
    arrays = [pairs.queries, pairs.marks, rows, settings, result := np.empty((count, kernel.outputs), np.float32)]
    size = sum(array.nbytes + ALIGNMENT for array in arrays if isinstance(array, np.ndarray))
    staged = not SIMULATED and count <= STAGED_PAIRS and size <= STAGING_BYTES
    if staged:
        (*inputs, out), result = _staging.place(arrays)
    else:
        inputs = [_on_device(array, stream) for array in arrays[:-1]]
        out = cuda.device_array(result.shape, np.float32, stream=stream)
    with _compiling:
        _compiled(kernel)[count, kernel.lanes, stream](*inputs, phases, out)
    if not staged:
        out.copy_to_host(result, stream=stream)
    if stream:
        stream.synchronize()
    return result.copy() if staged else result


def _on_device(array: Any, stream: Any) -> Any:
    return (
        cuda.to_device(np.require(array, requirements=("C", "W")), stream) if isinstance(array, np.ndarray) else array
    )


def _entry(kernel: Kernel) -> Callable[..., None]:
    step, real_count, int_count, digest = (
        kernel.step,
        max(1, kernel.reals),
        max(1, kernel.ints),
        source_digest(kernel.step),
    )

    def run(queries: Any, marks: Any, rows: Any, settings: Any, phases: int, out: Any) -> None:
        reals = cuda.shared.array(real_count, np.float32)
        ints = cuda.shared.array(int_count, np.int32)
        pair, lane, lanes = cuda.blockIdx.x, cuda.threadIdx.x, cuda.blockDim.x
        query, mark, result = queries[rows[pair, 0]], marks[rows[pair, 1]], out[pair]
        transform, options = settings[6 * pair : 6 * pair + 6], settings[6 * len(rows) :]
        for n in range(lane, len(result), lanes):
            result[n] = digest & 0
        cuda.syncthreads()
        for phase in range(phases):
            step(phase, lane, lanes, query, mark, transform, options, reals, ints, result)
            cuda.syncthreads()

    run.__qualname__ = f"{step.__module__}.{step.__name__}".replace(".", "_")
    return run


def _jit(function: Callable[..., None]) -> Any:
    try:
        return cuda.jit(function, cache=True, fastmath=True)
    except RuntimeError:
        return cuda.jit(function, fastmath=True)


@cache
def _compiled(kernel: Kernel) -> Any:
    return _jit(_entry(kernel))


def to_ptx(kernel: Kernel, dtype: np.dtype, capability: tuple[int, int] = (9, 0)) -> str:
    """Compile for a GPU without having one, which checks every type."""
    table, real = numba.from_dtype(dtype)[:, ::1], numba.float32
    signature = numba.void(table, table, numba.int64[:, ::1], real[::1], numba.int64, real[:, ::1])
    return cuda.compile_ptx(_entry(kernel), signature, cc=capability, fastmath=True)[0]
