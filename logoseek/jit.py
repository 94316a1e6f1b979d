"""Numba compilation for the CPU, with one set of options for the whole package."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.extending import register_jitable

FAST_MATH = {"reassoc", "contract", "nsz", "arcp", "afn"}


class _QuickCache(FunctionCache):
    """Loads cached code without first importing the whole compiler, which takes half a second of every command."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        try:
            return self._load_overload(sig, target_context)
        except (AttributeError, OSError):
            return super().load_overload(sig, target_context)


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first call, without the GIL, and keep the code on disk where a cache folder is writable."""
    dispatcher: Any = numba.njit(nogil=True, fastmath=FAST_MATH, error_model="numpy")(function)
    with suppress(RuntimeError):
        dispatcher._cache = _QuickCache(function)
    return dispatcher


def shared(function: Callable[..., Any]) -> Callable[..., Any]:
    """Arithmetic that CPU and CUDA kernels both call. It may not allocate."""
    return register_jitable(_nrt=False, forceinline=True)(function)
