"""Exit statuses, and one line in place of a traceback when the cause lies outside logoseek."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Callable
from typing import Any

import typer

from logoseek.cli.terminal import say
from logoseek.errors import LogoseekError

SOME_FAILED = 1
NOTHING_DONE = 2
INTERRUPTED = 130  # as a shell reports SIGINT
PIPE_CLOSED = 141  # and SIGPIPE


def finish(*, done: int, failed: int) -> None:
    if failed:
        raise typer.Exit(SOME_FAILED if done else NOTHING_DONE)


def guarded(command: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(command)
    def run(*args: Any, **options: Any) -> None:
        try:
            try:
                command(*args, **options)
            finally:
                _flush_results()
        except BrokenPipeError:
            raise typer.Exit(PIPE_CLOSED) from None
        except KeyboardInterrupt:
            say("logoseek: interrupted")
            raise typer.Exit(INTERRUPTED) from None
        except (LogoseekError, OSError, MemoryError) as error:
            say(f"logoseek: {_cause(error)}")
            raise typer.Exit(NOTHING_DONE) from None

    return run


def _cause(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return "out of memory" if isinstance(error, MemoryError) else str(error)


def _flush_results() -> None:
    try:
        sys.stdout.flush()
    except OSError:
        # Python flushes again as it exits, and would print the same error as a traceback.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise
