"""A search over shards that gives what one index would.

Merging each shard's own best hits would not: a shortlist and a sieve each keep a fixed number of the whole collection.
So the first round merges the shards' nearest rows into one shortlist. In the second, each shard scores its share of
that shortlist, and the sieves are then applied here to all the scores together.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING

import cloudpickle
import numpy as np

from logoseek.cluster.fleet import Fleet
from logoseek.cluster.shard import Conditions, Packed, Share, Survey
from logoseek.errors import ShardsAway, StoreError, UsageError
from logoseek.indexer.matcher import MARK
from logoseek.query.ensemble import Ensemble, Shortlist
from logoseek.query.hits import make_hits
from logoseek.query.presets import PRESETS
from logoseek.query.probe import Query, finish
from logoseek.query.rank import cuts, merge
from logoseek.query.request import Request
from logoseek.query.search import Found, Result, Searcher, as_batch, best_of_groups
from logoseek.query.shortlist import shortlist
from logoseek.results import Hit, PartialHits
from logoseek.runtime.kernel import CPU
from logoseek.store.cache import ResultCache
from logoseek.store.catalogue import Catalogue
from logoseek.store.vectors import neighbours
from logoseek.store.vectors.engine import Neighbours
from logoseek.where import UnknownField, field_meant

if TYPE_CHECKING:
    from logoseek.query.clearance.brief import Brief
    from logoseek.query.clearance.weighing import Weighed

UNCOUNTED_HITS = 100
"""A search for more first asks how many marks there are, so that a huge k takes no more memory than they do."""
ATTEMPTS = 8


class ShardedSearcher(Searcher):
    def __init__(self, fleet: Fleet, catalogue: Catalogue, cache: ResultCache | None, exact: bool) -> None:
        super().__init__(catalogue, cache, f"{fleet.device} {exact}")
        self._fleet = fleet

    def prepare(self, ensemble: Ensemble, jobs: int | None, *, load: bool) -> None:
        self._fleet.all("prepare", _pack(ensemble), load)

    def stamp(self) -> str | None:
        try:
            return " ".join(self._fleet.all("searcher.stamp"))
        except ShardsAway:
            return None

    def nearest(self, request: Request, probes: np.ndarray, k: int) -> Neighbours:
        search = _Search(self._fleet, list(range(len(self._fleet))), request, survey=False)
        if not search.available:
            return neighbours.no_neighbours(len(probes), k)
        return search.nearest(request.ensemble.shortlists[0], probes, k)

    def _find(self, request: Request, queries: Sequence[Query]) -> list[Found]:
        finish(queries, request.ensemble)

        def ranked(search: _Search) -> tuple[list[list[Hit]], str | None]:
            return best_of_groups(search.best, queries, search.available, request), search.stamp()

        (found, stamp), missing = self._on_those_present(request, ranked, survey=not queries)
        return as_batch([PartialHits(hits, missing) for hits in found], None) if missing else as_batch(found, stamp)

    def weigh(
        self, request: Request, brief: Brief, count: int, ids: Sequence[str]
    ) -> tuple[list[Weighed], int, tuple[str, ...]]:
        def weighed(search: _Search) -> tuple[list[Weighed], int]:
            return search.weigh(brief, count, ids), search.available

        found, missing = self._on_those_present(request, weighed, survey=False)
        return *found, missing

    def _on_those_present(
        self, request: Request, work: Callable[[_Search], Result], *, survey: bool
    ) -> tuple[Result, tuple[str, ...]]:
        """Also gives the names of the shards that a partial search had to go without."""
        places, missing = self._fleet.places, dict[str, str]()
        while True:
            present = [shard for shard, place in enumerate(places) if place.name not in missing]
            try:
                return work(_Search(self._fleet, present, request, survey=survey)), tuple(missing)
            except ShardsAway as away:
                missing |= away.causes
                if not request.partial or len(missing) == len(places):
                    raise ShardsAway(missing) from None


class _Search:
    """One batch of queries against some shards. Here, global_number = local_number * shard_count + shard."""

    def __init__(self, fleet: Fleet, shards: list[int], request: Request, *, survey: bool) -> None:
        self._fleet, self._request = fleet, request
        self._packed = _pack(request.ensemble)
        self._filters: dict[int, Conditions] = dict.fromkeys(shards, ())
        self._stamps: dict[int, set[str]] = {shard: set() for shard in range(len(fleet))}
        self.available = sys.maxsize
        if request.conditions or request.group_by is not None or request.k > UNCOUNTED_HITS or survey:
            self._survey(shards)

    def stamp(self) -> str | None:
        """What the hits are true of. None if a shard changed on the way."""
        steady = all(len(seen) == 1 for seen in self._stamps.values())
        return " ".join(stamp for seen in self._stamps.values() for stamp in seen) if steady else None

    def nearest(self, shortlist: Shortlist, probes: np.ndarray, k: int) -> Neighbours:
        calls = {shard: (self._packed, shortlist.key, probes, k, own) for shard, own in self._filters.items()}
        found = []
        for shard, ((distances, numbers), stamp) in self._fleet.each("nearest", calls).items():
            found.append((distances, np.where(numbers < 0, -1, numbers * len(self._fleet) + shard)))
            self._stamps[shard].add(stamp)
        return neighbours.merge(found)

    def weigh(self, brief: Brief, count: int, ids: Sequence[str]) -> list[Weighed]:
        calls = {shard: (self._packed, brief, count, ids, own) for shard, own in self._filters.items()}
        return [mark for marks in self._fleet.each("weigh", calls).values() for mark in marks]

    def best(self, queries: Sequence[Query], k: int, narrow: bool) -> tuple[list[list[Hit]], np.ndarray]:
        ensemble, numbers, narrowed = self._request.ensemble, None, np.zeros(len(queries), bool)
        for _ in range(ATTEMPTS):
            if self._request.among is None and ensemble.shortlists:
                numbers, narrowed = shortlist(queries, self.nearest, ensemble, k, CPU, narrow=narrow)
            shares = self._score(queries, k, numbers)
            if not any(share.outdated for share in shares):
                return self._merge(shares, len(queries), k), narrowed
        raise StoreError("the marks that this search found were replaced faster than they could be scored; try again")

    def _score(self, queries: Sequence[Query], k: int, numbers: np.ndarray | None) -> list[Share]:
        among, count = self._request.among, len(self._fleet)
        light = [replace(query, probes={}) for query in queries]
        calls = {}
        for shard, conditions in self._filters.items():
            own = (
                None if numbers is None else np.where((numbers >= 0) & (numbers % count == shard), numbers // count, -1)
            )
            if own is None or own.max() >= 0:
                calls[shard] = (self._packed, light, k, conditions, own, among)
        shares = self._fleet.each("score", calls)
        for shard, share in shares.items():
            self._stamps[shard].add(share.stamp)
        return list(shares.values())

    def _merge(self, shares: list[Share], queries: int, k: int) -> list[list[Hit]]:
        """Make every cut over all the shards' marks, which are numbered afresh in the order of their arrival."""
        order = sorted((mark[0], n, number) for n, share in enumerate(shares) for number, mark in share.marks.items())
        places, rankings = {(n, number): place for place, (_, n, number) in enumerate(order)}, []
        for n, share in enumerate(shares):
            if share.ranked:
                numbers = share.ranked.pairs[..., MARK]
                numbers.flat[:] = [places.get((n, number), -1) for number in numbers.ravel().tolist()]
                rankings.append(share.ranked)
        if not rankings:
            return [[] for _ in range(queries)]
        ensemble, details = self._request.ensemble, [shares[n].marks[number][1:] for _, n, number in order]
        ranked = merge(rankings, ensemble, cuts(ensemble, k, floors=self._request.among is None))
        return make_hits(ranked, ensemble, details.__getitem__)

    def _survey(self, shards: list[int]) -> None:
        """A field is unknown only if no shard has it."""
        request = self._request
        surveys: list[Survey] = self._fleet.all(
            "survey", self._packed, request.conditions, request.among, shards=shards
        )
        fields = {field for survey in surveys for field in survey.fields}
        for condition in request.conditions:
            if (field := field_meant(condition.field, fields.__contains__)) not in fields:
                raise UnknownField.among(condition.field, fields)
            if all(condition in survey.faults for survey in surveys):
                raise next(survey.faults[condition] for survey in surveys if field in survey.fields)
        if request.group_by is not None and request.group_by not in fields:
            raise UnknownField.among(request.group_by, fields)
        self.available = sum(survey.count for survey in surveys)
        self._filters = {}
        for shard, survey in zip(shards, surveys, strict=True):
            self._stamps[shard].add(survey.stamp)
            if survey.count:
                self._filters[shard] = survey.conditions


@lru_cache(maxsize=16)
def _pack(ensemble: Ensemble) -> Packed:
    if ensemble.needs_collection:
        raise UsageError(
            f"the preset {ensemble.name!r} cannot search a sharded index: "
            "its scores depend on the whole collection, and no shard holds that"
        )
    return ensemble.key, ensemble.name if PRESETS.get(ensemble.name) is ensemble else cloudpickle.dumps(ensemble)
