"""Text for people: messages, aligned columns and progress bars. What users wrote is shown, never obeyed."""

from __future__ import annotations

import sys
import time
from collections.abc import Sequence
from typing import Any

from logoseek.words import counted, plain

BAR_AFTER_SECONDS = 0.5
LOG_EVERY_SECONDS = 10.0


def say(message: str) -> None:
    print(plain(message), file=sys.stderr, flush=True)


def print_columns(rows: Sequence[Sequence[Any]], *, indent: str = "") -> None:
    """Align cells without cutting any short, so that an id can be copied."""
    from rich.cells import cell_len

    texts = [[plain(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*texts, strict=True)]
    for row in texts:
        cells = (text + " " * (width - cell_len(text)) for text, width in zip(row, widths, strict=True))
        print((indent + "  ".join(cells)).rstrip())


class Progress:
    """A callback that shows long work on standard error: a bar in a terminal, an occasional line in a log."""

    def __init__(self) -> None:
        self._shown_at = time.monotonic()
        self._bars: Any = None
        self._tasks: dict[str, Any] = {}
        self._began: dict[str, tuple[float, int]] = {}

    def __enter__(self) -> Progress:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bars is not None:
            self._bars.stop()
            self._bars, self._tasks = None, {}

    def __call__(self, what: str, done: int, total: int) -> None:
        if what not in self._began or done < self._began[what][1]:
            self._began[what] = time.monotonic(), done
        waited = time.monotonic() - self._shown_at
        if self._bars is not None or (waited > BAR_AFTER_SECONDS and sys.stderr.isatty()):
            self._draw(what, done, total)
        elif waited > LOG_EVERY_SECONDS and done != total:
            self._shown_at += waited
            say(f"{what}: {done:,} of {total:,}{self._time_left(what, done, total)}" if total else f"{what}: {done:,}")

    def _time_left(self, what: str, done: int, total: int) -> str:
        since, then = self._began[what]
        minutes = (time.monotonic() - since) / 60 * (total - done) / (done - then) if done > then else 0
        return f", about {counted(round(minutes), 'minute')} left" if minutes >= 1 else ""

    def _draw(self, what: str, done: int, total: int) -> None:
        if self._bars is None:
            self._bars = _start_bars()
        if what not in self._tasks:
            for task in self._tasks.values():
                self._bars.remove_task(task)
            self._tasks = {what: self._bars.add_task(plain(what), total=total or None)}
        self._bars.update(self._tasks[what], completed=done, total=total or None)


def _start_bars() -> Any:
    from rich import console, progress

    bars = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        console=console.Console(stderr=True, soft_wrap=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
    )
    bars.start()
    return bars
