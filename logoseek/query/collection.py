"""What ranking needs of a set of marks, and the plainest thing that provides it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np

from logoseek.indexer.describe import table
from logoseek.query.ensemble import Shortlist


class Collection(Protocol):
    """Marks, known by number. A number is never used again for another mark of the same `identity`."""

    @property
    def identity(self) -> str | None:
        """Names the collection among all others. None means that nothing of it is worth keeping on a GPU."""

    def numbers(self) -> np.ndarray:
        """Every mark that passes the search's filter."""

    def sample(self, size: int) -> np.ndarray:
        """A repeatable sample of all the marks, whatever the filter."""

    def blobs(self, column: str, numbers: np.ndarray) -> Sequence[bytes]: ...

    def nearest(self, shortlist: Shortlist, probes: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Squared distances and mark numbers, (probes, k), among marks that pass; -1 where there are too few."""


class Described:
    """Marks held in memory, numbered from 0. Searches see the first `visible`; the rest only join the sample."""

    identity = None

    def __init__(self, marks: Sequence[Mapping[str, bytes]], visible: int | None = None) -> None:
        self._marks = marks
        self._visible = len(marks) if visible is None else visible
        self._rows: dict[str, tuple[np.ndarray, np.ndarray]] = {}

    def numbers(self) -> np.ndarray:
        return np.arange(self._visible)

    def sample(self, size: int) -> np.ndarray:
        return np.linspace(0, len(self._marks) - 1, min(size, len(self._marks))).astype(np.int64)

    def blobs(self, column: str, numbers: np.ndarray) -> Sequence[bytes]:
        return [self._marks[number][column] for number in numbers.tolist()]

    def nearest(self, shortlist: Shortlist, probes: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        import faiss

        if shortlist.key not in self._rows:
            tables = {m.column: table(m, self.blobs(m.column, self.numbers())) for m in shortlist.members}
            owners = np.repeat(self.numbers(), np.diff(tables[shortlist.members[0].column][1]))
            self._rows[shortlist.key] = shortlist.vectors({c: t[0] for c, t in tables.items()}), np.append(owners, -1)
        vectors, owners = self._rows[shortlist.key]
        distances, rows = faiss.knn(probes, vectors, k)
        return distances, owners[rows]
