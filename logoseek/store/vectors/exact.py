"""Exact nearest neighbours among a set of rows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from logoseek.runtime.kernel import CPU
from logoseek.store.vectors import engine
from logoseek.store.vectors.engine import GPU_LIMIT, Neighbours, faiss
from logoseek.store.vectors.neighbours import no_neighbours, to_marks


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


class ExactSearch:
    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        self._on_gpu: tuple[Any, Any] | None = None

    def search(self, probes: np.ndarray, k: int, device: Any) -> Neighbours:
        rows, fetch = self._rows, min(k, len(self._rows))
        if device is not CPU and engine.has_gpu() and 0 < fetch <= GPU_LIMIT:
            if self._on_gpu is None:
                index = faiss.IndexFlatL2(rows.vectors.shape[1])
                index.add(rows.vectors)
                self._on_gpu = engine.to_gpu(index), device.hold(rows.numbers)
            index, owners = self._on_gpu
            return to_marks(engine.on_gpu(index, probes, fetch, device), owners, 1.0, k, device)[0]
        distances, numbers = no_neighbours(len(probes), k)
        if fetch:
            found, labels = engine.on_cores(partial(faiss.knn, xb=rows.vectors, k=fetch), probes, len(rows) // 4)
            distances[:, :fetch], numbers[:, :fetch] = found, np.where(labels < 0, -1, rows.numbers[labels])
        return device.upload(distances), device.upload(numbers)
