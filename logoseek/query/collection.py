"""An open index as a search reads it: the marks that pass a filter, their FAISS indexes and their features."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from logoseek.errors import StoreError
from logoseek.indexer.backfill import Backfill
from logoseek.indexer.describe import BOXES
from logoseek.indexer.member import Member
from logoseek.indexer.sizes import wrong_size
from logoseek.query.ensemble import Ensemble, Shortlist
from logoseek.query.plan import plan_of
from logoseek.query.rank import on_device
from logoseek.query.resident import Resident
from logoseek.runtime.kernel import CPU, Array, Device
from logoseek.store.catalogue import Catalogue
from logoseek.store.features import Table, WrongSize
from logoseek.store.gather import gather
from logoseek.store.selection import Selection, sample_of
from logoseek.store.snapshot import Snapshot
from logoseek.store.vectors import plan
from logoseek.store.vectors.exact import Rows
from logoseek.store.vectors.index import VectorIndex
from logoseek.where import Condition

if TYPE_CHECKING:
    from logoseek.query.wording.shortlist import WordShortlist

REFERENCE_MARKS = 1000
"""Statistics "over the collection" are taken over at most this many of its marks."""


class Collection:
    """What an open index keeps between searches."""

    def __init__(self, catalogue: Catalogue, exact: bool) -> None:
        self.store, self.progress, self._catalogue = catalogue.store, catalogue.progress, catalogue
        self.backfill, self._exact = Backfill(self.store, self.progress), exact
        self._vectors: dict[str, VectorIndex] = {}
        self._resident: dict[tuple[str, ...], Resident] = {}
        self._lock = threading.Lock()

    @contextmanager
    def view(
        self,
        ensemble: Ensemble,
        conditions: tuple[Condition, ...] = (),
        jobs: int | None = None,
        members: Sequence[Member] | None = None,
    ) -> Iterator[View]:
        """Every mark has the features of `members`, or else of the whole ensemble."""
        with self.backfill.snapshot(ensemble.members if members is None else members, jobs) as snapshot:
            yield View(self, ensemble, snapshot, self._catalogue.selections.select(snapshot, conditions))

    @cached_property
    def words(self) -> WordShortlist:
        from logoseek.query.wording.shortlist import WordShortlist

        return WordShortlist(self.store, self.progress)

    def vectors(self, shortlist: Shortlist) -> VectorIndex:
        key = " ".join((shortlist.key, *(member.column for member in shortlist.members)))
        with self._lock:
            if key not in self._vectors:
                usual = plan.EMBEDDINGS if shortlist.members[0].heavy else plan.SIGNATURES
                effort = plan.LOCAL_FEATURES if shortlist.local else usual
                self._vectors[key] = VectorIndex(
                    self.store, key, shortlist.dims, exact=self._exact, effort=effort, progress=self.progress
                )
            return self._vectors[key]

    def resident(self, ensemble: Ensemble) -> Resident:
        members = plan_of(ensemble).stored
        return self._resident.setdefault(tuple(member.column for member in members), Resident(members, self.progress))

    def forget(self) -> None:
        """Let go of everything that holds memory, on the host or on a GPU."""
        self._resident.clear()
        self._vectors.clear()
        self._catalogue.selections.clear()


@dataclass(frozen=True)
class View:
    """The marks of one snapshot that pass one filter. Each has the features that the ensemble needs."""

    collection: Collection
    ensemble: Ensemble
    snapshot: Snapshot
    selection: Selection

    def among(self, ids: Sequence[str]) -> np.ndarray:
        """The numbers of the marks with these ids that pass the filter."""
        numbers = np.array(sorted({n for id in ids if (n := self.snapshot.number(id)) is not None}), np.int64)
        return numbers[self.selection.mask[numbers]]

    def nearest(self, device: Device, shortlist: Shortlist, probes: np.ndarray, k: int) -> tuple[Array, Array]:
        vectors, rows = self.collection.vectors(shortlist), partial(self._rows, shortlist)
        return vectors.nearest(self.snapshot, self.selection, rows, probes, k, device)

    def table(self, candidates: Array, device: Device) -> tuple[Table, Array]:
        """A table on the device that has these marks' features, and the marks' places in it."""
        if resident := self._resident(device):
            return resident, device.upload(candidates) if isinstance(candidates, np.ndarray) else candidates
        numbers = candidates if isinstance(candidates, np.ndarray) else device.download(candidates)[0]
        table = self.read(
            plan_of(self.ensemble).stored, wanted := np.array(sorted(set(numbers[numbers >= 0].tolist())), np.int64)
        )
        places = np.where(numbers < 0, -1, np.searchsorted(wanted, numbers))
        return on_device(table, device), device.upload(places)

    def reference(self) -> Table | None:
        """A repeatable sample of all the marks, whatever the filter, if the ensemble needs one."""
        if not self.ensemble.needs_collection:
            return None
        return self.read(plan_of(self.ensemble).stored, sample_of(np.flatnonzero(self.selection.live), REFERENCE_MARKS))

    def read(self, members: Sequence[Member], numbers: np.ndarray) -> Table:
        snapshot, unsaved = self.snapshot, self.collection.backfill.unsaved
        try:
            if not unsaved:
                return gather(snapshot, [BOXES, *members], numbers)
            marks = [snapshot.features(number) | unsaved.get(number, {}) for number in numbers.tolist()]
            return Table.of([BOXES, *members], marks, numbers)
        except WrongSize as wrong:
            raise StoreError(wrong_size(snapshot.name(int(numbers[wrong.place])), wrong.column.column)) from None

    def prepare(self, device: Device) -> None:
        """Bring the FAISS files up to date, and put on the device what a search will want there."""
        for shortlist in self.ensemble.shortlists:
            self.refresh(shortlist)
            if device is not CPU and self.selection.count:
                self.nearest(device, shortlist, np.zeros((1, shortlist.dims), np.float32), 1)
        self._resident(device)

    def refresh(self, shortlist: Shortlist) -> None:
        rows = partial(self._rows, shortlist)
        self.collection.vectors(shortlist).refresh(self.snapshot, self.selection.live, rows, eager=True)

    def _resident(self, device: Device) -> Table | None:
        if device is CPU:
            return None
        return self.collection.resident(self.ensemble).table(self.snapshot.head, self.selection.live, self.read, device)

    def _rows(self, shortlist: Shortlist, numbers: np.ndarray) -> Rows:
        table = self.read(shortlist.members, numbers)
        return Rows(shortlist.vectors(table.columns), shortlist.owners(table))
