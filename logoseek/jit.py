"""Numba compilation for the CPU, with one set of options for the whole package."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numba
from numba.extending import register_jitable

FAST_MATH = {"reassoc", "contract", "nsz", "arcp", "afn"}


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first call, without the GIL, and keep the code on disk where a cache folder is writable."""
    decorate = numba.njit
    options: dict[str, Any] = {"nogil": True, "fastmath": FAST_MATH, "error_model": "numpy"}
    try:
        return decorate(cache=True, **options)(function)
    except RuntimeError:
        return decorate(**options)(function)


def shared(function: Callable[..., Any]) -> Callable[..., Any]:
    """Arithmetic that CPU and CUDA kernels both call. It may not allocate."""
    return register_jitable(_nrt=False, forceinline=True)(function)
