"""Exact nearest neighbours among a set of rows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from logoseek.store.vectors.engine import GPU_LIMIT, GpuIndex, Neighbours, faiss, spread


@dataclass(frozen=True)
class Rows:
    vectors: np.ndarray
    """(n, dims) float32."""
    numbers: np.ndarray
    """(n,) int64: the mark that each row is a part of."""

    @classmethod
    def join(cls, pieces: Sequence[Rows], dims: int) -> Rows:
        filled = [piece for piece in pieces if len(piece)]
        if len(filled) <= 1:
            return filled[0] if filled else cls(np.empty((0, dims), np.float32), np.empty(0, np.int64))
        return cls(np.concatenate([p.vectors for p in filled]), np.concatenate([p.numbers for p in filled]))

    def __len__(self) -> int:
        return len(self.numbers)

    def of(self, mask: np.ndarray) -> Rows:
        """The rows of the marks in a mask that reaches past every row's number."""
        kept = mask[self.numbers]
        return self if kept.all() else Rows(self.vectors[kept], self.numbers[kept])

    def to_faiss(self) -> Any:
        index = faiss.IndexIDMap(faiss.IndexFlatL2(self.vectors.shape[1]))
        index.add_with_ids(self.vectors, self.numbers)
        return index

    @classmethod
    def from_faiss(cls, index: Any) -> Rows:
        return cls(index.index.reconstruct_n(0, index.ntotal), faiss.vector_to_array(index.id_map))


RowSource = Callable[[np.ndarray], Rows]
"""Gives the rows of some marks, from their stored features."""


def no_neighbours(probes: int, k: int) -> Neighbours:
    return np.full((probes, k), np.inf, np.float32), np.full((probes, k), -1, np.int64)


def merge(found: Sequence[Neighbours], k: int) -> Neighbours:
    if len(found) == 1:
        return found[0]
    distances, numbers = (np.concatenate(side, axis=1) for side in zip(*found, strict=True))
    order = np.argsort(distances, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(distances, order, 1), np.take_along_axis(numbers, order, 1)


class ExactSearch:
    """Searches by inner product, which FAISS does faster than L2: q.x - |x|²/2 ranks rows as |q - x|² does."""

    def __init__(self, rows: Rows) -> None:
        self._numbers = rows.numbers
        self._table = np.column_stack((rows.vectors, np.einsum("ij,ij->i", rows.vectors, rows.vectors) * -0.5))

    @cached_property
    def _on_gpu(self) -> GpuIndex:
        index = faiss.IndexFlatIP(self._table.shape[1])
        index.add(self._table)
        return GpuIndex(index)

    def search(self, probes: np.ndarray, k: int, gpu: bool) -> Neighbours:
        distances, numbers = no_neighbours(len(probes), k)
        k = min(k, len(self._numbers))
        if k:
            extended = np.column_stack((probes, np.ones(len(probes), np.float32)))
            if gpu and k <= GPU_LIMIT:
                products, rows = self._on_gpu.search(extended, k)
            else:
                search = partial(faiss.knn, xb=self._table, k=k, metric=faiss.METRIC_INNER_PRODUCT)
                products, rows = spread(search, extended, len(self._table))
            found = rows >= 0
            squares = np.einsum("ij,ij->i", probes, probes)[:, None] - 2 * np.where(found, products, -np.inf)
            distances[:, :k] = np.maximum(squares, 0)
            numbers[:, :k] = np.where(found, self._numbers[rows], -1)
        return distances, numbers
