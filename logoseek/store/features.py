"""Some marks' features as flat arrays that a kernel can index."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np


class Column(Protocol):
    """The name and form of stored features. Every member is one."""

    @property
    def column(self) -> str: ...

    @property
    def dtype(self) -> np.dtype: ...

    @property
    def width(self) -> int: ...

    @property
    def one_row(self) -> bool:
        """Whether a mark has one row. Otherwise it has as many as in the table's first column."""


class WrongSize(Exception):
    def __init__(self, place: int, column: Column) -> None:
        self.place, self.column = place, column


@dataclass(frozen=True)
class Table:
    starts: Any
    """(marks + 1,): where each mark's rows start, and where the last one's end."""
    columns: dict[str, Any]
    numbers: np.ndarray | None = None
    """Each mark's number, unless that is its place in the table."""

    @classmethod
    def of(
        cls, columns: Sequence[Column], marks: Sequence[Mapping[str, bytes]], numbers: np.ndarray | None = None
    ) -> Table:
        arrays, counts = {}, None
        for column in columns:
            blobs, row_bytes = [mark[column.column] for mark in marks], column.width * column.dtype.itemsize
            sizes = np.fromiter(map(len, blobs), np.int64, len(blobs))
            counts = np.maximum(sizes // row_bytes, 1) if counts is None else counts
            if (wrong := sizes != (row_bytes if column.one_row else counts * row_bytes)).any():
                raise WrongSize(int(wrong.argmax()), column)
            arrays[column.column] = np.frombuffer(bytearray().join(blobs), column.dtype).reshape(-1, column.width)
        return cls(np.concatenate([[0], np.cumsum(counts)]), arrays, numbers)  # type: ignore[arg-type]

    def wholes(self, column: Column) -> np.ndarray:
        """Each mark's first row."""
        rows = self.columns[column.column]
        return rows if column.one_row else rows[self.starts[:-1]]

    def owners(self, column: Column) -> np.ndarray:
        """The number of the mark that each row belongs to."""
        numbers = np.arange(len(self.starts) - 1) if self.numbers is None else self.numbers
        return numbers if column.one_row else np.repeat(numbers, np.diff(self.starts))
