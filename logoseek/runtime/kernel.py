"""Kernels with one source for the CPU and CUDA, and the CPU as a device that runs them.

A kernel's body is a `shared` function, `body(item, block, *arguments)`, which is called for each item of a batch. On
CUDA a block of threads works on the item. Each thread is one of the block's lanes, they share its scratch arrays, and
they wait for each other at `barrier()`. On the CPU a block has one lane. So a body splits its loops as
`strided(block, n)`, and reads what another lane wrote only after a barrier, which every lane must reach.
"""

from __future__ import annotations

import hashlib
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from logoseek.runtime.jit import compiled, shared
from logoseek.runtime.threads import spread

f32: Any = np.float32
"""A bare float literal would make a kernel's arithmetic double precision."""

Array = Any
"""An array on a device. Only that device's kernels and `download` can read it."""

THREAD_MICROSECONDS = 150
"""The least work that is worth waking another thread for."""


class Block(NamedTuple):
    lane: Any
    lanes: Any
    reals: Any
    ints: Any


@shared
def strided(block: Block, count: int) -> range:
    """This lane's share of `range(count)`."""
    return range(block.lane, count, block.lanes)


@overload(strided, target="cpu", jit_options={"forceinline": True}, strict=False)
def _one_lane_takes_all(block: Any, count: Any) -> Callable[..., range]:
    """The mask bounds the loop, so that LLVM drops its checks for negative indices and can vectorise it."""
    return lambda block, count: range(count & 0x7FFFFFFF)


@shared
def _call(body: Any, item: int, block: Block, arguments: tuple) -> None:
    body(item, block, *arguments)


@dataclass(frozen=True)
class Kernel:
    body: Callable[..., None]
    lanes: int = 1
    reals: int = 1
    """The length of the float32 scratch array."""
    ints: int = 1
    """The length of the int32 scratch array."""
    microseconds: float = 1.0
    """About what an item takes on a CPU core."""
    caller: Callable[..., None] = _call
    """Calls the body. A family of kernels can use another, to look up an item's arguments."""


class Device:
    """The CPU, whose arrays are NumPy's. `Cuda` has the same calls."""

    name = "cpu"

    @contextmanager
    def session(self) -> Iterator[None]:
        """Arrays from `upload` and `empty` last until the session ends."""
        yield

    def upload(self, array: np.ndarray) -> Array:
        # Numba would compile anew for each mix of writable and read-only arguments.
        return array if array.flags.carray else np.array(array, order="C")

    def constant(self, array: np.ndarray) -> Array:
        """As `upload`, for a small array that later sessions will want again."""
        return array

    def empty(self, shape: tuple[int, ...], dtype: Any) -> Array:
        return np.empty(shape, dtype)

    def download(self, *arrays: Array) -> list[np.ndarray]:
        """The arrays on the host. This is the only call that waits for the device."""
        return list(arrays)

    def run(self, kernel: Kernel, items: int, *arguments: Any) -> None:
        loop = _loop(kernel.body, kernel.caller)
        worth = int(items * kernel.microseconds / THREAD_MICROSECONDS)
        spread(lambda first, step: loop(first, items, step, kernel.reals, kernel.ints, arguments), min(worth, items))


CPU = Device()


@cache
def _loop(body: Callable[..., None], caller: Callable[..., None]) -> Callable[..., None]:
    digest = source_digest(body, caller)

    def loop(first: int, items: int, step: int, real_count: int, int_count: int, arguments: tuple) -> int:
        reals, ints = np.zeros(real_count + 16, np.float32), np.zeros(int_count, np.int32)
        reals = reals[(16 - np.int64(reals.ctypes.data) // 4 % 16) :]  # Start on a cache line.
        for item in range(first, items, step):
            caller(body, item, Block(0, 1, reals, ints), arguments)
        return digest

    loop.__qualname__ = f"{body.__module__}.{body.__name__}"
    return compiled(loop)


def source_digest(*functions: Callable[..., None]) -> int:
    """Numba's cache sees only the file of a kernel's outer loop. Closing over this makes it see what the loop calls."""
    names = [value for function in functions for value in function.__globals__.values()]
    called: list[Any] = [x for x in names if inspect.isfunction(x) and x.__module__.startswith("logoseek")]
    digest = hashlib.sha256(repr([value for value in names if isinstance(value, int | float | np.number)]).encode())
    for file in sorted({function.__code__.co_filename for function in [*functions, *called]}):
        digest.update(Path(file).read_bytes())
    return int.from_bytes(digest.digest()[:7])
