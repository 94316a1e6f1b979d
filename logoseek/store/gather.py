"""Reads many marks' features into a table in one compiled pass, which is most of what a query asks of LMDB."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from logoseek.runtime.jit import compiled
from logoseek.store.codec import BOUNDS_AT
from logoseek.store.features import Column, Table, WrongSize
from logoseek.store.snapshot import Snapshot

PLACE, ROW_BYTES, ONE_ROW = range(3)
"""What is known of each wanted column. Its place among a record's columns is -1 if it is not there."""
ALIGNMENT = 64


def gather(snapshot: Snapshot, columns: Sequence[Column], numbers: np.ndarray) -> Table:
    """The same as `Table.of` these marks' features."""
    layouts: dict[tuple[str, ...], int] = {}
    records, kinds = [], []
    for number in numbers.tolist():
        layout, record = snapshot.packed_features(number)
        records.append(record)
        kinds.append(layouts.setdefault(layout, len(layouts)))
    wanted = np.array([_wanted(layout, tuple[Any, ...](columns)) for layout in layouts or [()]])
    sizes = np.fromiter(map(len, records), np.int64, len(records))
    data, spans, starts, wrong = _unpack(
        np.frombuffer(b"".join(records), np.uint8), sizes, np.array(kinds, np.int64), wanted
    )
    if wrong >= 0:
        raise WrongSize(wrong // len(columns), columns[wrong % len(columns)])
    pieces = zip(columns, spans.tolist(), strict=True)
    return Table(starts, {c.column: data[a:b].view(c.dtype).reshape(-1, c.width) for c, (a, b) in pieces}, numbers)


@lru_cache(64)
def _wanted(layout: tuple[str, ...], columns: tuple) -> np.ndarray:
    places = {name: place for place, name in enumerate(layout)}
    return np.array([(places.get(c.column, -1), c.width * c.dtype.itemsize, c.one_row) for c in columns])


@compiled
def _bound(record: np.ndarray, place: int) -> int:
    at = BOUNDS_AT + 4 * place
    return int(record[at]) | int(record[at + 1]) << 8 | int(record[at + 2]) << 16 | int(record[at + 3]) << 24


@compiled
def _unpack(joined: np.ndarray, sizes: np.ndarray, kinds: np.ndarray, wanted: np.ndarray) -> tuple:
    """The columns end to end, the span of each, where each mark's rows start, and the first wrong piece or -1."""
    marks, count = len(sizes), wanted.shape[1]
    pieces, spans, starts = (
        np.zeros((marks, count, 2), np.int64),
        np.zeros((count, 2), np.int64),
        np.zeros(marks + 1, np.int64),
    )
    offset = end = 0
    for mark in range(marks):
        for n in range(count):
            place, row_bytes = wanted[kinds[mark], n, PLACE], wanted[0, n, ROW_BYTES]
            first, last = (_bound(joined[offset:], place), _bound(joined[offset:], place + 1)) if place >= 0 else (0, 0)
            if n == 0:
                starts[mark + 1] = starts[mark] + max((last - first) // row_bytes, 1)
            if last > sizes[mark] or last - first != row_bytes * (
                1 if wanted[0, n, ONE_ROW] else starts[mark + 1] - starts[mark]
            ):
                return np.empty(0, np.uint8), spans, starts, mark * count + n
            pieces[mark, n, 0], pieces[mark, n, 1] = offset + first, last - first
        offset += sizes[mark]
    for n in range(count):
        spans[n, 0] = end + -end % ALIGNMENT
        spans[n, 1] = end = spans[n, 0] + wanted[0, n, ROW_BYTES] * (marks if wanted[0, n, ONE_ROW] else starts[marks])
    data = np.empty(end, np.uint8)
    for n in range(count):
        at = spans[n, 0]
        for mark in range(marks):
            source, target = joined[pieces[mark, n, 0] :], data[at:]
            for i in range(pieces[mark, n, 1]):
                target[i] = source[i]
            at += pieces[mark, n, 1]
    return data, spans, starts, -1
