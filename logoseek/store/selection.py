"""Which marks a search may return."""

from __future__ import annotations

import threading
from collections.abc import Hashable
from functools import cached_property
from typing import Any

import numpy as np

from logoseek.store import fields
from logoseek.store.snapshot import Snapshot
from logoseek.where import Condition, UnknownField

KEPT_FILTERS = 8
KEPT_FIELDS = 8


class Selection:
    """The marks of one generation that pass one filter."""

    def __init__(self, mask: np.ndarray, live: np.ndarray) -> None:
        self.mask, self.live = mask, live
        self.count = int(np.count_nonzero(mask))
        self.searchers: dict[Hashable, Any] = {}
        """What has been prepared to search these marks. It lives as long as the selection does."""

    @cached_property
    def numbers(self) -> np.ndarray:
        numbers = np.flatnonzero(self.mask)
        numbers.flags.writeable = False
        return numbers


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
        with self._lock:
            if self._current is None or self._current.number < snapshot.head.generation:
                self._current = _Generation(snapshot)
            if self._current.number == snapshot.head.generation:
                return self._current.select(snapshot, conditions)
        return _Generation(snapshot).select(snapshot, conditions)


class _Generation:
    def __init__(self, snapshot: Snapshot) -> None:
        self.number = snapshot.head.generation
        live = snapshot.live()
        self._everything = Selection(live, live)
        self._filters: dict[tuple[Condition, ...], Selection] = {}
        self._columns: dict[str, np.ndarray] = {}

    def select(self, snapshot: Snapshot, conditions: tuple[Condition, ...]) -> Selection:
        if not conditions:
            return self._everything
        selection = self._filters.pop(conditions, None)
        if selection is None:
            mask = live = self._everything.live
            for condition in conditions:
                mask = mask & fields.passing(condition, self._column(snapshot, condition.field), len(live))
            selection = Selection(mask, live)
        _keep(self._filters, conditions, selection, KEPT_FILTERS)
        return selection

    def _column(self, snapshot: Snapshot, field: str) -> np.ndarray:
        column = self._columns.pop(field, None)
        if column is None:
            require_field(snapshot, field)
            column = snapshot.field_column(field)
        _keep(self._columns, field, column, KEPT_FIELDS)
        return column


def _keep(recent: dict, key: Hashable, value: object, limit: int) -> None:
    recent[key] = value
    if len(recent) > limit:
        del recent[next(iter(recent))]
