"""Candidates' features as tables: gathered from the collection on the CPU, kept resident for the GPU."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from logoseek.indexer.describe import PARTS, Column, table
from logoseek.indexer.member import Device
from logoseek.query.collection import Collection
from logoseek.query.kernel import Matcher


@dataclass(frozen=True)
class _Boxes:
    column: str = PARTS
    dtype: np.dtype = np.dtype(np.float32)  # noqa: RUF009
    width: int = 4


BOXES = _Boxes()


@dataclass(frozen=True)
class Tables:
    collection: Collection
    device: Device

    def rows(self, column: Column, numbers: np.ndarray, on_host: bool = False) -> tuple[Any, np.ndarray, np.ndarray]:
        """A table that holds these marks' rows, and where each mark's rows start and how many they are."""
        if self.device == "cuda" and self.collection.identity is not None and not on_host:
            from logoseek.query import resident

            if found := resident.rows(self.collection, column, numbers, on_device=isinstance(column, Matcher)):
                return found
        fresh = np.ones(len(numbers), bool)
        fresh[1:] = numbers[1:] != numbers[:-1]
        rows, starts = table(column, self.collection.blobs(column.column, numbers[fresh]))
        place = np.cumsum(fresh) - 1
        return rows, starts[place], (starts[1:] - starts[:-1])[place]
