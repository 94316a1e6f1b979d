"""A kernel as Numba compiles it for CUDA, or runs it in its simulator."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numba
import numba.cuda
import numpy as np
from numba.extending import overload

from logoseek.runtime.jit import barrier
from logoseek.runtime.kernel import Block, Kernel, source_digest

cuda: Any = numba.cuda

if not numba.config.ENABLE_CUDASIM:  # type: ignore[attr-defined]
    overload(barrier, target="cuda")(lambda: lambda: cuda.syncthreads())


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


def compiled(kernel: Kernel, arguments: tuple) -> Any:
    """The kernel, loaded on the GPU, for arguments of the same types as these.

    The way to the loaded function is undocumented, so pyproject.toml admits only the tested series of numba-cuda.
    """
    try:
        dispatcher = cuda.jit(entry(kernel), cache=True, fastmath=True)
    except RuntimeError:  # No folder for the cache is writable.
        dispatcher = cuda.jit(entry(kernel), fastmath=True)
    return dispatcher.compile((numba.typeof(arguments),)).library.get_cufunc()
