"""Gathers concurrent calls into batches. Nothing waits on a timer: a batch is whatever came while the last one ran."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import partial
from typing import Any

Work = Callable[[list[Any]], Sequence[Any]]
"""Gives a result for each item. A result that is an exception is raised to that item's caller alone."""


@dataclass
class _Line:
    work: Work
    waiting: list[tuple[Any, asyncio.Future]] = field(default_factory=list)
    running: int = 0


class Batcher:
    """Items with one key share batches of at most `largest`, of which at most `lanes` run at once.

    A batch starts beside a running one only when `worth_a_lane` items wait, so that batches stay large.
    """

    def __init__(self, threads: Executor, *, lanes: int, largest: int, worth_a_lane: int) -> None:
        self._threads, self._lanes, self._largest, self._worth_a_lane = threads, lanes, largest, worth_a_lane
        self._lines: dict[Hashable, _Line] = {}

    async def submit(self, key: Hashable, work: Work, item: Any) -> Any:
        """`work` must be the same for every item with this key."""
        line = self._lines.setdefault(key, _Line(work))
        answer = asyncio.get_running_loop().create_future()
        line.waiting.append((item, answer))
        self._dispatch(key, line)
        return await answer

    def _dispatch(self, key: Hashable, line: _Line) -> None:
        while line.running < self._lanes and len(line.waiting) >= (self._worth_a_lane if line.running else 1):
            batch, line.waiting = line.waiting[: self._largest], line.waiting[self._largest :]
            line.running += 1
            running = asyncio.get_running_loop().run_in_executor(self._threads, line.work, [item for item, _ in batch])
            running.add_done_callback(partial(self._finish, key, line, [answer for _, answer in batch]))
        if not line.running:
            del self._lines[key]

    def _finish(self, key: Hashable, line: _Line, answers: list[asyncio.Future], done: asyncio.Future) -> None:
        line.running -= 1
        self._dispatch(key, line)
        error = done.exception()
        for answer, result in zip(answers, [error] * len(answers) if error else done.result(), strict=True):
            if not answer.cancelled():
                answer.set_exception(result) if isinstance(result, BaseException) else answer.set_result(result)
