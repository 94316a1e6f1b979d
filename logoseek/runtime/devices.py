"""Which device runs a search, and what happens when the GPU fails."""

from __future__ import annotations

import logging
import os
import threading
from collections.abc import Callable
from ctypes import CDLL
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

from logoseek.errors import DeviceError, LogoseekError, UsageError

if TYPE_CHECKING:
    from logoseek.runtime.kernel import Device

Result = TypeVar("Result")

NO_DRIVER = "no NVIDIA driver was found"
HIDDEN = "CUDA_VISIBLE_DEVICES hides every GPU"

_failures: dict[str, str] = {}
"""Why `auto` has given up on CUDA in this process, once it has."""
_starting = threading.Lock()


def check_name(name: str) -> None:
    if name not in ("auto", "cpu", "cuda"):
        raise UsageError(f"the device is auto, cpu or cuda, not {name!r}")


def choose(name: str) -> Device:
    """`auto` is CUDA for as long as that works, and otherwise the CPU."""
    from logoseek.runtime.kernel import CPU

    check_name(name)
    if name == "cpu" or (name == "auto" and _failures):
        return CPU
    with _starting:
        gpu = _start_gpu()
    if not isinstance(gpu, str):
        return gpu
    _fail(name, gpu)
    return CPU


def on_device(name: str, work: Callable[[Device], Result]) -> Result:
    """`work` on the chosen device. If a GPU that `auto` chose fails, the work is done again on the CPU."""
    device = choose(name)
    try:
        with device.session():
            return work(device)
    except Exception as error:  # Numba, FAISS and the driver share no base class for their errors.
        if device.name == "cpu" or isinstance(error, LogoseekError):
            raise
        _fail(name, _cause(error), error)
    return on_device("cpu", work)


def describe(name: str) -> dict[str, Any]:
    device: Any = choose(name)
    gpu: Any = _failures.get("cuda") or _start_gpu()
    about = {"gpu": None, "no_gpu_because": gpu} if isinstance(gpu, str) else {"gpu": gpu.model()}
    return {"device": device.name, **about}


def why_no_driver() -> str | None:
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return HIDDEN
    try:
        CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return NO_DRIVER
    return None


@cache
def _start_gpu() -> Device | str:
    """The GPU, or why there is none."""
    if cause := why_no_driver():
        return cause
    try:
        from logoseek.runtime.cuda import Cuda

        return Cuda()
    except Exception as error:
        return _cause(error) + "; is the `cuda` extra installed?" * isinstance(error, ImportError)


def _fail(name: str, cause: str, error: Exception | None = None) -> None:
    if name == "cuda":
        raise DeviceError(f"cannot use CUDA: {cause}") from error
    if _failures.setdefault("cuda", cause) is cause and cause not in (NO_DRIVER, HIDDEN):
        logging.getLogger("logoseek").warning("The GPU cannot be used, so searches run on the CPU: %s", cause)


def _cause(error: Exception) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"


def _after_fork() -> None:
    """CUDA does not survive a fork, and another thread may have held the GPU's lock."""
    global _starting
    _starting = threading.Lock()
    _start_gpu.cache_clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
