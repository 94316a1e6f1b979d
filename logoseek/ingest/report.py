"""What happened to each input of a run."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple


class Notice(NamedTuple):
    subject: str  # a file, or a line of a table
    message: str
    failed: bool


@dataclass
class Report:
    """Counts of marks, and of files passed over, with a notice for all that a user should hear of."""

    added: int = 0
    updated: int = 0
    unchanged: int = 0
    removed: int = 0
    passed_over: int = 0
    notices: list[Notice] = field(default_factory=list)
    on_notice: Callable[[Notice], None] | None = field(default=None, repr=False, compare=False)

    @property
    def failures(self) -> list[Notice]:
        return [notice for notice in self.notices if notice.failed]

    def warn(self, subject: str, message: str, *, failed: bool = False) -> None:
        self.notices.append(Notice(subject, message, failed))
        if self.on_notice:
            self.on_notice(self.notices[-1])

    def fail(self, subject: str, error: Exception | str) -> None:
        self.warn(subject, getattr(error, "strerror", None) or str(error), failed=True)
