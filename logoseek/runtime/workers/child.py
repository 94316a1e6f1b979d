"""The program that a worker process runs."""

from __future__ import annotations

import os
import pickle
import signal
import sys
import traceback
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import cloudpickle

from logoseek.errors import LogoseekError, PictureError
from logoseek.runtime import memory
from logoseek.runtime.workers import wire

serving = False


class Parent:
    """The pipes to the parent, moved off standard input and output so that a stray print cannot garble them."""

    def __init__(self) -> None:
        self.orders = os.fdopen(os.dup(0), "rb")
        self.replies = os.fdopen(os.dup(1), "wb")
        nothing = os.open(os.devnull, os.O_RDONLY)
        os.dup2(nothing, 0)
        os.dup2(2, 1)

    def say(self, tag: bytes) -> None:
        self.replies.write(tag)
        self.replies.flush()

    def take(self, size: int) -> None:
        wire.send(self.replies, size, wire.TAKE)
        wire.receive(self.orders)

    def give(self, size: int) -> None:
        self.say(wire.GIVE)


def attempt(function: Callable[[Any], Any], item: Any) -> Any:
    """The function's result, or the error that concerns this item alone."""
    try:
        return function(item)
    except LogoseekError as error:
        return error
    except MemoryError:
        return PictureError("there is not enough memory for this picture")


def serve(lifeline: int) -> None:
    global serving
    serving = True
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    warnings.filterwarnings("ignore", module="PIL")
    _die_with_parent(lifeline)
    memory.lender = parent = Parent()
    with suppress(EOFError, BrokenPipeError):
        _follow_orders(parent)
    sys.stdout.flush()
    os._exit(0)


def _die_with_parent(lifeline: int) -> None:
    """Have the kernel send a fatal SIGIO when the parent's end of the pipe closes, even while native code spins."""
    if sys.platform == "linux":
        import fcntl
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        signal.signal(signal.SIGIO, signal.SIG_DFL)
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)


def _follow_orders(parent: Parent) -> None:
    function = None
    while True:
        task, items = wire.receive(parent.orders)
        outcomes = []
        try:
            if task is not None:
                function = _load(task)
            assert function is not None
            for item in items:
                parent.say(wire.NEXT)
                outcomes.append(cloudpickle.dumps(attempt(function, pickle.loads(item))))
        except Exception as error:
            outcomes += [_pickled_fault(error)] * (len(items) - len(outcomes))
            wire.send(parent.replies, (outcomes, False), wire.DONE)
        else:
            wire.send(parent.replies, (outcomes, True), wire.DONE)


def _load(task: wire.Task) -> Callable[[Any], Any]:
    os.chdir(task.folder)
    sys.path[:] = task.path
    function = pickle.loads(task.function)
    if cv2 := sys.modules.get("cv2"):
        cv2.setNumThreads(1)
    return function


def _pickled_fault(error: Exception) -> bytes:
    trace = "In a worker process:\n" + "".join(traceback.format_exception(error))
    error.add_note(trace)
    try:
        data = cloudpickle.dumps(wire.Fault(error))
        pickle.loads(data)
    except Exception:
        return cloudpickle.dumps(wire.Fault(RuntimeError(trace)))
    return data
