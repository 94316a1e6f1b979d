"""Which device runs the search."""

from __future__ import annotations

import os
from ctypes import CDLL
from functools import cache
from typing import Any

from logoseek.errors import DeviceError, UsageError
from logoseek.indexer.member import Device


def choose(device: str) -> Device:
    """`auto` is CUDA where the kernels can run on it, and otherwise the CPU."""
    if device not in ("auto", "cpu", "cuda"):
        raise UsageError(f"the device is auto, cpu or cuda, not {device!r}")
    if device == "cpu":
        return "cpu"
    obstacle = cuda_obstacle()
    if obstacle and device == "cuda":
        raise DeviceError(f"cannot use CUDA: {obstacle}")
    return "cpu" if obstacle else "cuda"


@cache
def cuda_obstacle() -> str | None:
    """Why the kernels cannot run on a GPU, or None if they can."""
    try:
        CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return "no NVIDIA driver was found"
    try:
        from logoseek.query import cuda

        return cuda.obstacle()
    except Exception as error:  # A broken CUDA set-up fails in many ways, and none of them should stop a CPU search.
        return f"{type(error).__name__}: {' '.join(str(error).split())[:200]}; is the `cuda` extra installed?"


def describe_devices() -> dict[str, Any]:
    if obstacle := cuda_obstacle():
        return {"gpu": None, "no_gpu_because": obstacle}
    from logoseek.query import cuda

    return {"gpu": cuda.gpu_name()}
