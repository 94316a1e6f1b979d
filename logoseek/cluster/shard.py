"""An index as one shard among several: its half of each round of a search, and listings in pages."""

from __future__ import annotations

import pickle
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import islice
from typing import Any

import numpy as np

from logoseek.calls import Changes
from logoseek.cluster.manifest import Place
from logoseek.errors import StoreError
from logoseek.index import Index, apply_changes
from logoseek.indexer.describe import PARTS
from logoseek.indexer.member import Member, Outcome
from logoseek.marks import Mark, Record
from logoseek.query.device import choose
from logoseek.query.ensemble import Ensemble
from logoseek.query.presets import resolve
from logoseek.query.probe import Query
from logoseek.query.rank import Cut, Links, cuts, queries_at_once, sieved
from logoseek.query.search import numbers_among
from logoseek.query.stored import StoredCollection
from logoseek.store.vectors.engine import Neighbours
from logoseek.store.vectors.exact import no_neighbours
from logoseek.where import AnyOf, Condition, UnknownField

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
    """Marks of one shard that may be among the best. Hits are made only for those that prove to be."""

    links: Links
    """Without their outcomes, whose members need not be picklable. Queries are numbered over the whole batch."""
    outcomes: list[Outcome]
    """In the order of `scoring_members`."""
    arrivals: Sequence[bytes]
    boxes: Sequence[bytes]
    details: list[tuple[str, dict[str, Any]]]


@dataclass(frozen=True)
class Scored:
    stamp: str
    outdated: bool
    """Whether a candidate has been replaced, removed or filtered out since it was shortlisted."""
    shares: list[Share] = field(default_factory=list)


class _Rehearsed(Exception):
    pass


class Shard(Index):
    def stamp(self) -> str:
        with self._store.read() as snapshot:
            return snapshot.head.stamp

    def get_generation(self) -> int:
        return self.generation

    def prepare_packed(self, packed: Packed) -> None:
        self.prepare(_unpack(packed))

    def rehearse_update(self, changes: Changes) -> None:
        """Raise what `update_many` would, and change nothing."""
        with suppress(_Rehearsed), self._store.write() as change:
            apply_changes(change, changes)
            raise _Rehearsed

    def marks_page(self, after: str | None, size: int, pictures: bool) -> list[Mark]:
        return list(islice(self.marks(pictures=pictures, after=after), size))

    def records_page(self, start: int, size: int) -> tuple[list[Record], int]:
        """Records from the number `start` on, and where the next page starts."""
        with self._store.read() as snapshot:
            numbers = (start + np.flatnonzero(snapshot.live()[start:])[:size]).tolist()
            return [snapshot.record(number) for number in numbers], numbers[-1] + 1 if numbers else start

    def backup_to(self, place: Place) -> None:
        self.backup(place.folder)
        place.write_label()

    def survey(self, packed: Packed, conditions: Conditions, among: Sequence[str] | None) -> Survey:
        ensemble, stamp, faults = _unpack(packed), self.stamp(), {}
        try:
            return Survey(conditions, self._count(ensemble, conditions, among), {}, self.fields(), stamp)
        except UnknownField:
            for condition in conditions:
                try:
                    self._count(ensemble, (condition,), None)
                except UnknownField as fault:
                    faults[condition] = fault
        usable = tuple(condition for condition in conditions if condition not in faults)
        met_by_absence = all(isinstance(condition, AnyOf) and condition.negated for condition in faults)
        count = self._count(ensemble, usable, among) if met_by_absence else 0
        return Survey(usable, count, faults, self.fields(), stamp)

    def nearest(
        self, packed: Packed, key: str, probes: np.ndarray, k: int, conditions: Conditions
    ) -> tuple[Neighbours, str]:
        ensemble = _unpack(packed)
        shortlist = next(shortlist for shortlist in ensemble.shortlists if shortlist.key == key)
        with self._collection(ensemble, conditions) as collection:
            empty = collection.selection.count == 0
            found = no_neighbours(len(probes), k) if empty else collection.nearest(shortlist, probes, k)
            return found, collection.snapshot.head.stamp

    def score(
        self,
        packed: Packed,
        queries: Sequence[Query],
        k: int,
        conditions: Conditions,
        candidates: Sequence[np.ndarray] | None,
        among: Sequence[str] | None,
    ) -> Scored:
        """Run each query's candidates through the stages: or the marks `among`, or else all that pass the filter."""
        ensemble = _unpack(packed)
        with self._collection(ensemble, conditions) as collection:
            snapshot, mask = collection.snapshot, collection.selection.mask
            if candidates is None:
                candidates = [collection.numbers() if among is None else numbers_among(collection, among)] * len(
                    queries
                )
            numbers = [some[mask[some]] for some in candidates]
            scored = Scored(snapshot.head.stamp, sum(map(len, numbers)) < sum(map(len, candidates)))
            if not any(map(len, numbers)):
                return scored
            safe, step = _safe(cuts(ensemble, k, floors=among is None)), queries_at_once(numbers)
            batches = sieved(queries, numbers, collection, ensemble, safe, choose(self._device))
            for batch, (_, links) in enumerate(batches):
                links.places[0] += batch * step
                if len(links.number):
                    scored.shares.append(_share(links, collection, ensemble))
            return scored

    def _collection(self, ensemble: Ensemble, conditions: Conditions) -> AbstractContextManager[StoredCollection]:
        return self._searching().catalogue.collection(ensemble, conditions, choose(self._device))

    def _count(self, ensemble: Ensemble, conditions: Conditions, among: Sequence[str] | None) -> int:
        with self._collection(ensemble, conditions) as collection:
            return collection.selection.count if among is None else len(numbers_among(collection, among))


def scoring_members(ensemble: Ensemble) -> list[Member]:
    return list(dict.fromkeys(member for stage in ensemble.stages for member in stage.members))


def _share(links: Links, collection: StoredCollection, ensemble: Ensemble) -> Share:
    try:
        arrivals = collection.blobs(ARRIVAL, links.number)
    except KeyError:  # Some mark was added to the shard's folder as to an ordinary index.
        arrivals = [b""] * len(links.number)
    return Share(
        replace(links, outcomes={}),
        [links.outcomes[member] for member in scoring_members(ensemble)],
        arrivals,
        collection.blobs(PARTS, links.number),
        [collection.snapshot.details(number)[:2] for number in links.number.tolist()],
    )


def _safe(whole: Sequence[Cut]) -> list[Cut]:
    """The cuts that a shard may make alone: those up to the first that keeps a fixed number.

    That one passes marks which lose to other shards' marks, and in a later cut they could displace true survivors.
    """
    last = next((place for place, cut in enumerate(whole) if cut.keep is not None), len(whole))
    return [cut if place <= last else replace(cut, keep=None, floor=-np.inf) for place, cut in enumerate(whole)]


@lru_cache(maxsize=16)
def _unpack(packed: Packed) -> Ensemble:
    key, form = packed
    if isinstance(form, bytes):
        return pickle.loads(form)
    if (ensemble := resolve(form)).key != key:
        raise StoreError(f"a shard has another version of the preset {form!r}; run one logoseek on every node")
    return ensemble
