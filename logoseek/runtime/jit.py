"""Numba compilation, with one set of options for the whole package."""

from __future__ import annotations

import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.extending import overload, register_jitable

FAST_MATH = {"reassoc", "contract", "nsz", "arcp", "afn"}


class _QuickCache(FunctionCache):
    """Loads cached code without first importing the whole compiler, which takes half a second of every command.

    It rests on Numba's private names, so pyproject.toml admits only the releases that it has been tested with.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile for the CPU on first call, without the GIL, and keep the code on disk where a folder is writable.

    Callers inline it. Otherwise each would bring a copy that rounds in its own way, and the first to load would win.
    """
    dispatcher: Any = numba.njit(nogil=True, fastmath=FAST_MATH, error_model="numpy", forceinline=True)(function)
    with suppress(RuntimeError):
        dispatcher._cache = _QuickCache(function)
    return dispatcher


def is_kept(dispatcher: Any) -> bool:
    """Whether a function's compiled code goes to disk, where other processes find it."""
    return isinstance(getattr(dispatcher, "_cache", None), _QuickCache)


def shared(function: Callable[..., Any]) -> Callable[..., Any]:
    """Arithmetic that CPU and CUDA kernels both call. It may not allocate."""
    return register_jitable(_nrt=False, forceinline=True)(function)


def barrier() -> None:
    """Wait for the other lanes of the block. This body runs only in Numba's CUDA simulator."""
    threading.current_thread().syncthreads()  # type: ignore[attr-defined]


@overload(barrier, target="cpu", jit_options={"forceinline": True})
def _one_lane_never_waits() -> Callable[[], None]:
    return lambda: None
