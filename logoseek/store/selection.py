"""Which marks a search may return."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np

from logoseek.store.absent import Absent, absent_values
from logoseek.store.column import Column, has_wildcard
from logoseek.store.forks import no_fork
from logoseek.store.snapshot import Snapshot
from logoseek.where import AnyOf, Condition, UnknownField, field_meant

KEPT_FILTERS = 8
KEPT_FIELDS = 8

T = TypeVar("T")


class Selection:
    """The marks of one generation that pass one filter."""

    def __init__(self, mask: np.ndarray, live: np.ndarray) -> None:
        self.mask, self.live = mask, live
        self.count = int(np.count_nonzero(mask))
        self.searchers: dict[Hashable, Any] = {}
        """What has been prepared to search these marks. It lives as long as the selection does."""
        self._numbers: np.ndarray | None = None

    @property
    def numbers(self) -> np.ndarray:
        if self._numbers is None:
            self._numbers = np.flatnonzero(self.mask)
            self._numbers.flags.writeable = False
        return self._numbers


def sample_of(numbers: np.ndarray, size: int) -> np.ndarray:
    """A repeatable random sample, in order."""
    if len(numbers) <= size:
        return numbers
    return np.sort(np.random.default_rng(0).choice(numbers, size, replace=False))


def require_field(snapshot: Snapshot, field: str) -> None:
    if not snapshot.has_field(field):
        raise UnknownField.among(field, snapshot.field_names())


class Selections:
    """Recent filters' answers, kept until the index changes."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._current: _Generation | None = None

    def select(self, snapshot: Snapshot, conditions: tuple[Condition, ...]) -> Selection:
        return self._ask(snapshot, lambda generation: generation.select(snapshot, conditions))

    def absent(self, snapshot: Snapshot, conditions: tuple[Condition, ...]) -> list[Absent]:
        """The values in a filter that no mark has, each with the nearest that some mark has."""
        return self._ask(snapshot, lambda generation: generation.absent(snapshot, conditions))

    def clear(self) -> None:
        with no_fork.lock, self._lock:
            self._current = None

    def _ask(self, snapshot: Snapshot, question: Callable[[_Generation], T]) -> T:
        with no_fork.lock, self._lock:
            if self._current is None or self._current.number < snapshot.head.generation:
                self._current = _Generation(snapshot)
            if self._current.number == snapshot.head.generation:
                return question(self._current)
        return question(_Generation(snapshot))


class _Generation:
    def __init__(self, snapshot: Snapshot) -> None:
        self.number = snapshot.head.generation
        live = snapshot.live()
        self._everything = Selection(live, live)
        self._filters: dict[tuple[Condition, ...], Selection] = {}
        self._absent: dict[tuple[Condition, ...], list[Absent]] = {}
        self._columns: dict[str, Column] = {}

    def select(self, snapshot: Snapshot, conditions: tuple[Condition, ...]) -> Selection:
        if not conditions:
            return self._everything
        selection = self._filters.pop(conditions, None)
        if selection is None:
            mask = live = self._everything.live
            for condition in conditions:
                mask = mask & self._column(snapshot, condition).passing(condition)
            selection = Selection(mask, live)
        _keep(self._filters, conditions, selection, KEPT_FILTERS)
        return selection

    def absent(self, snapshot: Snapshot, conditions: tuple[Condition, ...]) -> list[Absent]:
        found = self._absent.pop(conditions, None)
        if found is None:
            found = []
            for condition in (condition for condition in conditions if isinstance(condition, AnyOf)):
                if not snapshot.has_field(field_meant(condition.field, snapshot.has_field)):
                    found += [Absent(condition.field, value) for value in condition.values]
                elif values := self._column(snapshot, condition).lacking(condition.values):
                    column = self._column(snapshot, condition, texts=True)
                    found += absent_values(snapshot, column, condition.field, values)
        _keep(self._absent, conditions, found, KEPT_FILTERS)
        return list(found)

    def _column(self, snapshot: Snapshot, condition: Condition, *, texts: bool = False) -> Column:
        field = field_meant(condition.field, snapshot.has_field)
        texts = texts or (isinstance(condition, AnyOf) and any(map(has_wildcard, condition.values)))
        column = self._columns.pop(field, None)
        if column is None or (texts and not column.has_texts):
            require_field(snapshot, field)
            column = Column(field, *snapshot.field_column(field, texts=texts), snapshot.head.next_number)
        _keep(self._columns, field, column, KEPT_FIELDS)
        return column


def _keep(recent: dict, key: Hashable, value: object, limit: int) -> None:
    recent[key] = value
    if len(recent) > limit:
        del recent[next(iter(recent))]
