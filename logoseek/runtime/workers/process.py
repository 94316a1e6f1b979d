"""One worker process, as its parent sees it."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
from contextlib import suppress

from logoseek.errors import LogoseekError, PictureError
from logoseek.runtime import memory
from logoseek.runtime.workers import wire

START_SECONDS = 300
EXTRA_SECONDS_PER_BYTE = 120 / (1 << 30)
PIPE_BYTES = 1 << 20
ONE_THREAD = dict.fromkeys(
    [
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "MKL_NUM_THREADS",
        "VECLIB_MAXIMUM_THREADS",
        "NUMBA_NUM_THREADS",
        "OPENCV_FOR_THREADS_NUM",
    ],
    "1",
)
# Left to itself, glibc hands each picture's buffers back to the kernel and faults them in again for the next.
KEEP_HEAP = {"MALLOC_MMAP_THRESHOLD_": str(4 << 20), "MALLOC_TRIM_THRESHOLD_": str(32 << 20)}
PROGRAM = (
    "import sys; sys.path[:] = sys.argv[2:]; from logoseek.runtime.workers.child import serve; serve(int(sys.argv[1]))"
)


class Lost(Exception):
    """The worker died on the item at `position`, or before any item if that is -1."""

    def __init__(self, position: int, error: LogoseekError) -> None:
        self.position = position
        self.error = error


class Worker:
    """A fresh interpreter: it is not forked, and it never imports the user's main script."""

    def __init__(self) -> None:
        theirs, lifeline = os.pipe()
        self._lifeline = os.fdopen(lifeline, "wb", buffering=0)
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-c", PROGRAM, str(theirs), *map(str, sys.path)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env={**KEEP_HEAP, **os.environ, **ONE_THREAD},
                pass_fds=[theirs] if sys.platform == "linux" else [],
                start_new_session=True,
            )
        except OSError as error:
            self._lifeline.close()
            raise LogoseekError(f"a worker process cannot be started: {error.strerror}") from error
        finally:
            os.close(theirs)
        assert self._process.stdin and self._process.stdout
        self._orders, self._replies = self._process.stdin, self._process.stdout
        if sys.platform == "linux":
            import fcntl

            with suppress(OSError):
                fcntl.fcntl(self._replies, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
        self._task: wire.Task | None = None
        self._practised = False
        self._timed_out = False
        self._borrowed = 0
        self._seconds_left = float("inf")

    def run(self, task: wire.Task, items: list[bytes], seconds: float, grace: float) -> list[bytes]:
        """The pickled outcomes. Each item has `seconds`, and a task's first has `grace` more, to compile in."""
        fresh = task != self._task
        if fresh:
            self._practised = False
        position = -1
        self._seconds_left = START_SECONDS
        try:
            wire.send(self._orders, (task if fresh else None, items))
            while (tag := self._replies.read(1)) != wire.DONE:
                if tag == wire.NEXT:
                    position += 1
                    self._seconds_left = seconds + (0 if self._practised else grace)
                    self._practised = True
                elif tag == wire.TAKE:
                    self._lend(wire.receive(self._replies))
                elif tag == wire.GIVE:
                    self._take_back()
                else:
                    raise EOFError
            outcomes, sound = wire.receive(self._replies)
        except (EOFError, OSError):
            self.close()
            raise Lost(position, PictureError(self._cause_of_death())) from None
        finally:
            self._take_back()
            self._seconds_left = float("inf")
        self._task = task if sound else None
        return outcomes

    def tick(self, seconds: float) -> None:
        """Count time against the current item. Ticks, unlike a clock, stop while the parent is suspended."""
        self._seconds_left -= seconds
        if self._seconds_left < 0:
            self._timed_out = True
            self.kill()

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> None:
        self.kill()
        self._process.wait()
        for stream in (self._lifeline, self._orders, self._replies):
            with suppress(OSError):
                stream.close()

    def disown(self) -> None:
        """In a forked copy of the parent, let go of the worker, which must not outlive the real parent."""
        self._lifeline.close()

    def _lend(self, size: int) -> None:
        left, self._seconds_left = self._seconds_left, float("inf")
        memory.lender.take(size)
        self._borrowed = size
        self._seconds_left = left + size * EXTRA_SECONDS_PER_BYTE
        wire.send(self._orders, True)

    def _take_back(self) -> None:
        if self._borrowed:
            memory.lender.give(self._borrowed)
            self._borrowed = 0

    def _cause_of_death(self) -> str:
        if self._timed_out:
            return "the picture took too long to read, and was given up"
        code = self._process.returncode
        how = signal.strsignal(-code) if code < 0 else f"exit status {code}"
        return f"the decoder crashed or ran out of memory ({how})"
