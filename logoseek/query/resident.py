"""Every mark's features on the GPU, in one table that is indexed by mark number."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from logoseek.indexer.describe import BOXES
from logoseek.indexer.matcher import bits
from logoseek.indexer.member import Member
from logoseek.store.features import Column, Table
from logoseek.store.marks import Progress
from logoseek.store.selection import sample_of
from logoseek.store.snapshot import Head

DEVICE_SHARE = 0.75
"""A table may take this share of the GPU's free memory."""
ROOM, LEAST_ROOM = 1.15, 4096
"""A table is made this many times, and this many rows, longer than it needs to be, for marks that come later."""
CHUNK_MARKS = 4096
TASK = "Loading features onto the GPU"

Read = Callable[[Sequence[Member], np.ndarray], Table]


class Resident:
    """A number's features never change, so the table only grows. Use it within a session of the device."""

    def __init__(self, members: Sequence[Member], progress: Progress) -> None:
        self._members, self._progress = members, progress
        self._columns: list[Column] = [BOXES, *members]
        self._table: Table | None = None
        self._fits = True
        self._marks = self._rows = self._generation = 0

    def table(self, head: Head, live: np.ndarray, read: Read, gpu: Any) -> Table | None:
        """The table, with all of a snapshot's marks. None if the caller must stream the features instead."""
        if head.generation < self._generation:
            return None  # An older snapshot may have marks that were gone when the table was filled.
        if self._fits and (self._table is None or not self._extend(head, live, read, gpu)):
            self._table, self._marks, self._rows = None, 0, 0
            gpu.release()
            self._allocate(live, read, gpu)
            if self._table is None or not self._extend(head, live, read, gpu):
                self._table, self._fits = None, False
        return self._table

    def _allocate(self, live: np.ndarray, read: Read, gpu: Any) -> None:
        sample = read(self._members, sample_of(np.flatnonzero(live), CHUNK_MARKS))
        parts = np.count_nonzero(live) * sample.starts[-1] / max(1, len(sample.starts) - 1)
        marks, rows = (int(ROOM * count) + LEAST_ROOM for count in (len(live), parts))
        shapes = {column: (marks if column.one_row else rows, column.width) for column in self._columns}
        size = sum(shape[0] * shape[1] * column.dtype.itemsize for column, shape in shapes.items())
        if size <= DEVICE_SHARE * gpu.free_bytes():
            arrays = {
                c.column: gpu.allocate(shape, bits(sample.columns[c.column]).dtype) for c, shape in shapes.items()
            }
            self._table = Table(gpu.allocate((marks + 1,), np.int64), arrays)

    def _extend(self, head: Head, live: np.ndarray, read: Read, gpu: Any) -> bool:
        """Copy in the marks that have come since the last call. False if there is no room for them."""
        assert self._table
        many = len(live) - self._marks > CHUNK_MARKS
        while self._marks < len(live):
            present = live[self._marks : self._marks + CHUNK_MARKS]
            chunk = read(self._members, self._marks + np.flatnonzero(present))
            starts = self._rows + chunk.starts[np.concatenate([[0], np.cumsum(present)])]
            if self._marks + len(starts) > len(self._table.starts) or starts[-1] > len(
                self._table.columns[BOXES.column]
            ):
                return False
            gpu.write(self._table.starts, self._marks, starts)
            for column in self._columns:
                rows = bits(chunk.columns[column.column])
                if column.one_row:
                    spaced = np.zeros((len(present), column.width), rows.dtype)
                    spaced[present] = rows
                    gpu.write(self._table.columns[column.column], self._marks, spaced)
                else:
                    gpu.write(self._table.columns[column.column], self._rows, rows)
            self._marks, self._rows, self._generation = self._marks + len(present), int(starts[-1]), head.generation
            if many:
                self._progress(TASK, self._marks, len(live))
        return True
