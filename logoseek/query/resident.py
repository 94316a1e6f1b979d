"""Keeps features that searches have read in memory, and matchers' features on the GPU, while they fit."""

from __future__ import annotations

import threading
from collections import OrderedDict
from typing import Any

import numpy as np

from logoseek.indexer.describe import Column, table
from logoseek.query import cuda
from logoseek.query.collection import Collection

HOST_BYTES = 4 << 30
"""The most that one column may take in main memory."""
DEVICE_SHARE = 0.5
"""A column may grow into this share of the GPU's free memory."""
MOST_COLUMNS = 32

Rows = tuple[Any, np.ndarray, np.ndarray]


class Resident:
    """One column of one collection. It only grows, so a table that it has handed out stays right."""

    def __init__(self, column: Column, on_device: bool) -> None:
        self._column, self._on_device = column, on_device
        self._table: Any = np.empty((0, column.width), column.dtype)
        self._used = 0
        self._starts, self._counts = np.zeros(0, np.int64), np.zeros(0, np.int64)
        self._lock = threading.Lock()

    def rows(self, collection: Collection, numbers: np.ndarray) -> Rows | None:
        """None if the marks do not fit: the caller then streams them."""
        with self._lock:
            if len(numbers) and (lacking := int(numbers.max()) + 1 - len(self._counts)) > 0:
                extra = (0, lacking + len(self._counts) // 2)
                self._starts, self._counts = np.pad(self._starts, extra), np.pad(self._counts, extra)
            counts = self._counts[numbers]
            if not counts.all():
                if not self._load(collection, np.unique(numbers[counts == 0])):
                    return None
                counts = self._counts[numbers]
            found = self._table if self._on_device else _read_only(self._table)
            return found, self._starts[numbers], counts

    def _load(self, collection: Collection, numbers: np.ndarray) -> bool:
        rows, starts = table(self._column, collection.blobs(self._column.column, numbers))
        end = self._used + len(rows)
        if end > len(self._table) and not self._grow(max(2 * end, 4096)) and not self._grow(end + end // 8):
            return False
        if self._on_device:
            self._table[self._used : end].copy_to_device(rows.copy())
        else:
            self._table[self._used : end] = rows
        self._starts[numbers], self._counts[numbers] = self._used + starts[:-1], np.diff(starts)
        self._used = end
        return True

    def _grow(self, length: int) -> bool:
        shape, dtype = (length, self._column.width), self._column.dtype
        if length * shape[1] * dtype.itemsize > (DEVICE_SHARE * cuda.free_memory() if self._on_device else HOST_BYTES):
            return False
        grown = cuda.allocate(shape, dtype) if self._on_device else np.empty(shape, dtype)
        if self._used and self._on_device:
            grown[: self._used].copy_to_device(self._table[: self._used])  # type: ignore[union-attr]
        elif self._used:
            grown[: self._used] = self._table[: self._used]
        self._table = grown
        return True


def _read_only(array: np.ndarray) -> np.ndarray:
    view = array.view()
    view.flags.writeable = False
    return view


_columns: OrderedDict[tuple[str | None, str], Resident] = OrderedDict()
_lock = threading.Lock()


def rows(collection: Collection, column: Column, numbers: np.ndarray, *, on_device: bool) -> Rows | None:
    key = (collection.identity, column.column)
    with _lock:
        resident = _columns[key] = _columns.pop(key) if key in _columns else Resident(column, on_device)
        while len(_columns) > MOST_COLUMNS:
            _columns.popitem(last=False)
    return resident.rows(collection, numbers)
