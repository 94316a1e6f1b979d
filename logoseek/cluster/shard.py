"""One shard: an ordinary index's catalogue and searcher, with its half of each round of a search."""

from __future__ import annotations

import pickle
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from logoseek.cluster.manifest import Place
from logoseek.errors import StoreError
from logoseek.indexer.matcher import MARK
from logoseek.query.ensemble import Ensemble
from logoseek.query.presets import resolve
from logoseek.query.probe import Query
from logoseek.query.rank import Ranked
from logoseek.query.search import LocalSearcher, rank_view
from logoseek.store.catalogue import Catalogue
from logoseek.store.marks import Mark, Progress, Record
from logoseek.store.store import Store
from logoseek.store.vectors.engine import Neighbours
from logoseek.store.vectors.neighbours import no_neighbours
from logoseek.where import AnyOf, Condition, UnknownField

if TYPE_CHECKING:
    from logoseek.query.clearance.brief import Brief
    from logoseek.query.clearance.weighing import Weighed

ARRIVAL = "arrival"
"""A column with each mark's place in the order of adding, over all shards. One index breaks ties in that order."""

Packed = tuple[str, str | bytes]
"""An ensemble's key, and a preset's name or else the pickled ensemble."""
Conditions = tuple[Condition, ...]


@dataclass(frozen=True)
class Survey:
    """What a filter means on one shard, which may lack fields that others have."""

    conditions: Conditions
    """The part of the filter that this shard can apply."""
    count: int
    faults: dict[Condition, UnknownField]
    fields: list[str]
    stamp: str


@dataclass(frozen=True)
class Share:
    """The marks of one shard that may be among the best."""

    stamp: str
    outdated: bool
    """Whether a candidate has been replaced, removed or filtered out since it was shortlisted."""
    ranked: Ranked | None = None
    marks: dict[int, tuple[bytes, str, dict[str, Any]]] = field(default_factory=dict)
    """By number: the arrival, id and metadata."""


class Shard:
    def __init__(self, folder: Path, device: str, exact: bool, progress: Progress) -> None:
        self.catalogue = Catalogue(Store(folder, progress=progress), progress)
        self.searcher = LocalSearcher(self.catalogue, None, device, exact)
        self._view = self.searcher.collection.view

    def close(self) -> None:
        self.searcher.close()
        self.catalogue.close()

    def prepare(self, packed: Packed, load: bool) -> None:
        self.searcher.prepare(_unpack(packed), None, load=load)

    def marks_page(self, after: str | None, size: int, pictures: bool) -> list[Mark]:
        return list(islice(self.catalogue.marks(pictures, after), size))

    def records_page(self, start: int, size: int) -> tuple[list[Record], int]:
        """Records from the number `start` on, and where the next page starts."""
        with self.catalogue.store.read() as snapshot:
            numbers = (start + np.flatnonzero(snapshot.live()[start:])[:size]).tolist()
            return [snapshot.record(number) for number in numbers], numbers[-1] + 1 if numbers else start

    def backup(self, place: Place) -> None:
        self.catalogue.backup(place.folder)
        place.write_label()

    def survey(self, packed: Packed, conditions: Conditions, among: Sequence[str] | None) -> Survey:
        ensemble, stamp, fields, faults = _unpack(packed), self.searcher.stamp(), self.catalogue.fields(), {}
        try:
            return Survey(conditions, self._count(ensemble, conditions, among), {}, fields, stamp)
        except UnknownField:
            for condition in conditions:
                try:
                    self._count(ensemble, (condition,), None)
                except UnknownField as fault:
                    faults[condition] = fault
        usable = tuple(condition for condition in conditions if condition not in faults)
        met_by_absence = all(isinstance(condition, AnyOf) and condition.negated for condition in faults)
        return Survey(usable, self._count(ensemble, usable, among) if met_by_absence else 0, faults, fields, stamp)

    def nearest(
        self, packed: Packed, key: str, probes: np.ndarray, k: int, conditions: Conditions
    ) -> tuple[Neighbours, str]:
        ensemble = _unpack(packed)
        shortlist = next(shortlist for shortlist in ensemble.shortlists if shortlist.key == key)
        with self._view(ensemble, conditions) as view:
            found: Any = no_neighbours(len(probes), k)
            if view.selection.count:
                found = self.searcher.on_device(
                    ensemble, lambda on: on.download(*view.nearest(on, shortlist, probes, k))
                )
            return found, view.snapshot.head.stamp

    def score(
        self,
        packed: Packed,
        queries: Sequence[Query],
        k: int,
        conditions: Conditions,
        candidates: np.ndarray | None,
        ids: Sequence[str] | None,
    ) -> Share:
        """Rank each query's candidates, or the marks with these ids, or else all that pass the filter."""
        ensemble = _unpack(packed)
        with self._view(ensemble, conditions) as view:
            snapshot, among = view.snapshot, None if ids is None else view.among(ids)
            outdated = candidates is not None and not view.selection.mask[candidates[candidates >= 0]].all()
            if outdated or not (view.selection.count if among is None else len(among)):
                return Share(snapshot.head.stamp, outdated)
            work = partial(rank_view, view, queries, k, among, candidates=candidates, share=True)
            ranked = self.searcher.on_device(ensemble, work)
            # A mark that was added to the shard's folder as to an ordinary index has no arrival.
            marks = {
                number: (snapshot.features(number).get(ARRIVAL, b""), *snapshot.details(number)[:2])
                for number in set(ranked.pairs[..., MARK].ravel().tolist()) - {-1}
            }
            return Share(snapshot.head.stamp, False, ranked, marks)

    def weigh(
        self, packed: Packed, brief: Brief, count: int, ids: Sequence[str], conditions: Conditions
    ) -> list[Weighed]:
        from logoseek.query.clearance.weighing import weigh

        with self._view(_unpack(packed), conditions, members=brief.basis.members) as view:
            return weigh(view, brief, count, ids, lambda number: view.snapshot.features(number).get(ARRIVAL, b""))

    def _count(self, ensemble: Ensemble, conditions: Conditions, among: Sequence[str] | None) -> int:
        with self._view(ensemble, conditions) as view:
            return view.selection.count if among is None else len(view.among(among))


@lru_cache(maxsize=16)
def _unpack(packed: Packed) -> Ensemble:
    key, form = packed
    if isinstance(form, bytes):
        return pickle.loads(form)
    if (ensemble := resolve(form)).key != key:
        raise StoreError(f"a shard has another version of the preset {form!r}; run one logoseek on every node")
    return ensemble
