"""An index's marks as the collection that ranking reads."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from logoseek.indexer.describe import table
from logoseek.marks import Progress
from logoseek.query.columns import Columns, complete_below
from logoseek.query.ensemble import Ensemble, Shortlist
from logoseek.store.selection import Selection, Selections, sample_of
from logoseek.store.snapshot import Snapshot
from logoseek.store.store import Store
from logoseek.where import Condition

if TYPE_CHECKING:
    from logoseek.store.vectors.exact import Rows
    from logoseek.store.vectors.index import VectorIndex


class Catalogue:
    """What an open index keeps between searches: buffered features, filters' answers and FAISS indexes."""

    def __init__(self, store: Store, *, exact: bool, progress: Progress) -> None:
        self.store, self.columns = store, Columns(store, progress)
        self._exact, self._progress = exact, progress
        self._selections = Selections()
        self._vectors: dict[Sequence[str], VectorIndex] = {}
        self._lock = threading.Lock()

    @contextmanager
    def collection(
        self, ensemble: Ensemble, conditions: tuple[Condition, ...] = (), device: str = "cpu"
    ) -> Iterator[StoredCollection]:
        """The marks that pass a filter, as they are now, each with the features that the ensemble needs."""
        self.columns.expect(ensemble.members)
        with self._snapshot(ensemble) as snapshot:
            selection = self._selections.select(snapshot, conditions)
            if not is_complete(snapshot, ensemble):
                self.columns.hold_missing(snapshot, selection.live, ensemble.members)
            yield StoredCollection(self, snapshot, selection, device)

    def prepare(self, ensemble: Ensemble, jobs: int | None = None) -> None:
        if self.store.writable:
            self.columns.save_missing(ensemble.members, jobs)
        with self.collection(ensemble) as collection:
            for shortlist in ensemble.shortlists:
                rows = partial(collection.rows, shortlist)
                self.vectors(shortlist).refresh(collection.snapshot, collection.selection.live, rows, eager=True)

    def vectors(self, shortlist: Shortlist) -> VectorIndex:
        key = (shortlist.key, *(member.column for member in shortlist.members))
        with self._lock:
            if key not in self._vectors:
                from logoseek.store.vectors.index import VectorIndex

                self._vectors[key] = VectorIndex(
                    self.store, " ".join(key), shortlist.dims, exact=self._exact, progress=self._progress
                )
            return self._vectors[key]

    def _snapshot(self, ensemble: Ensemble) -> Snapshot:
        snapshot = self.store.read()
        if is_complete(snapshot, ensemble) or not self.store.writable:
            return snapshot
        snapshot.close()
        self.columns.save_missing(ensemble.members)
        return self.store.read()


def is_complete(snapshot: Snapshot, ensemble: Ensemble) -> bool:
    return complete_below(snapshot, ensemble.members) == snapshot.head.next_number


class StoredCollection:
    """A `Collection` over one snapshot and one filter."""

    def __init__(self, catalogue: Catalogue, snapshot: Snapshot, selection: Selection, device: str) -> None:
        self._catalogue, self.snapshot, self.selection, self._device = catalogue, snapshot, selection, device
        self.identity = snapshot.identity
        self.generation = snapshot.head.generation

    def numbers(self) -> np.ndarray:
        return self.selection.numbers

    def sample(self, size: int) -> np.ndarray:
        return sample_of(np.flatnonzero(self.selection.live), size)

    def blobs(self, column: str, numbers: np.ndarray) -> Sequence[bytes]:
        return self._catalogue.columns.blobs(self.snapshot, column, numbers)

    def nearest(self, shortlist: Shortlist, probes: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        vectors, rows = self._catalogue.vectors(shortlist), partial(self.rows, shortlist)
        return vectors.nearest(self.snapshot, self.selection, rows, probes, k, self._device)

    def rows(self, shortlist: Shortlist, numbers: np.ndarray) -> Rows:
        """The shortlist's vectors for some marks, with the number that each belongs to."""
        from logoseek.store.vectors.exact import Rows

        marks = [self._catalogue.columns.read(self.snapshot, number) for number in numbers.tolist()]
        tables = {m.column: table(m, [features[m.column] for features in marks]) for m in shortlist.members}
        vectors = shortlist.vectors({column: rows for column, (rows, _) in tables.items()})
        starts = tables[shortlist.members[0].column][1]
        return Rows(np.ascontiguousarray(vectors, np.float32), np.repeat(numbers, np.diff(starts)))
