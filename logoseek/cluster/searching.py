"""A search over shards that gives what one index would.

Merging each shard's own best hits would not: a shortlist and a sieve each keep a fixed number of the whole collection.
So the first round merges the shards' nearest rows into one shortlist. In the second, each shard scores its share of
that shortlist, and the sieves are then applied here to all the scores together.
"""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import cast

import cloudpickle
import numpy as np

from logoseek.cluster.fleet import Fleet
from logoseek.cluster.shard import Conditions, Packed, Scored, Share, Survey, scoring_members
from logoseek.errors import ShardsAway, StoreError, UsageError
from logoseek.indexer.describe import PARTS
from logoseek.indexer.member import Outcome
from logoseek.query.collection import Collection, Described
from logoseek.query.ensemble import Ensemble, Shortlist
from logoseek.query.presets import PRESETS
from logoseek.query.probe import Query, finish
from logoseek.query.rank import Cut, Links, Ranker, cuts, sieve
from logoseek.query.request import Request
from logoseek.query.search import Searcher, best_hits
from logoseek.query.shortlist import candidates
from logoseek.results import Hit, PartialHits
from logoseek.store.cache import ResultCache
from logoseek.store.vectors.engine import Neighbours
from logoseek.store.vectors.exact import merge
from logoseek.where import UnknownField

UNCOUNTED_HITS = 100
"""A search for more first asks how many marks there are, so that a huge k takes no more memory than they do."""
ATTEMPTS = 8


class ShardedSearcher(Searcher):
    def __init__(self, fleet: Fleet, cache: ResultCache | None, device: str, exact: bool) -> None:
        super().__init__(cache, "cpu", exact)
        self._fleet, self._mode = fleet, f"{device} {exact}".encode()

    def prepare(self, ensemble: Ensemble, jobs: int | None) -> None:
        self._fleet.all("prepare_packed", _pack(ensemble))

    def check(self, request: Request) -> None:
        self._hits([], request)

    def _stamp(self) -> str | None:
        try:
            return " ".join(self._fleet.all("stamp"))
        except ShardsAway:
            return None

    def _hits(self, queries: Sequence[Query], request: Request) -> tuple[list[list[Hit]], str | None]:
        finish(queries, request.ensemble)
        places, missing = self._fleet.places, dict[str, str]()
        while True:
            present = [shard for shard, place in enumerate(places) if place.name not in missing]
            try:
                search = _Search(self._fleet, present, queries, request)
                found = best_hits(search.rank, len(queries), search.available, request)
            except ShardsAway as away:
                missing |= away.causes
                if not request.partial or len(missing) == len(places):
                    raise ShardsAway(missing) from None
            else:
                if missing:
                    return [PartialHits(hits, tuple(missing)) for hits in found], None
                return found, search.stamp()


class _Search:
    """One batch of queries against some shards. A mark's number here is its shard's plus the count times its own."""

    def __init__(self, fleet: Fleet, shards: list[int], queries: Sequence[Query], request: Request) -> None:
        self._fleet, self._queries, self._request = fleet, queries, request
        self._packed = _pack(request.ensemble)
        self._filters: dict[int, Conditions] = dict.fromkeys(shards, ())
        self._stamps: dict[int, set[str]] = {shard: set() for shard in range(len(fleet))}
        self.available = sys.maxsize
        if request.conditions or request.group_by is not None or request.k > UNCOUNTED_HITS or not queries:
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
        return merge(found, k)

    def rank(self, places: list[int], k: int) -> list[list[Hit]]:
        queries, request = [self._queries[place] for place in places], self._request
        for _ in range(ATTEMPTS):
            scored = self._score(queries, k)
            if not any(each.outdated for each in scored):
                whole = cuts(request.ensemble, k, floors=request.among is None)
                return _finish([share for each in scored for share in each.shares], queries, request.ensemble, whole)
        raise StoreError("the marks that this search found were replaced faster than they could be scored; try again")

    def _score(self, queries: list[Query], k: int) -> list[Scored]:
        ensemble, among, count = self._request.ensemble, self._request.among, len(self._fleet)
        listed = among is None and ensemble.shortlists
        numbers = candidates(queries, cast(Collection, self), ensemble, k) if listed else []
        light = [replace(query, probes={}) for query in queries]
        calls = {}
        for shard, conditions in self._filters.items():
            own = [some[some % count == shard] // count for some in numbers] if listed else None
            if own is None or any(map(len, own)):
                calls[shard] = (self._packed, light, k, conditions, own, among)
        scored = self._fleet.each("score", calls)
        for shard, each in scored.items():
            self._stamps[shard].add(each.stamp)
        return list(scored.values())

    def _survey(self, shards: list[int]) -> None:
        """A field is unknown only if no shard has it."""
        request = self._request
        surveys: list[Survey] = self._fleet.all(
            "survey", self._packed, request.conditions, request.among, shards=shards
        )
        fields = {field for survey in surveys for field in survey.fields}
        for condition in request.conditions:
            if condition.field not in fields:
                raise UnknownField.among(condition.field, fields)
            if all(condition in survey.faults for survey in surveys):
                raise next(survey.faults[condition] for survey in surveys if condition.field in survey.fields)
        if request.group_by is not None and request.group_by not in fields:
            raise UnknownField.among(request.group_by, fields)
        self.available = sum(survey.count for survey in surveys)
        self._filters = {}
        for shard, survey in zip(shards, surveys, strict=True):
            self._stamps[shard].add(survey.stamp)
            if survey.count:
                self._filters[shard] = survey.conditions


def _finish(shares: list[Share], queries: list[Query], ensemble: Ensemble, whole: list[Cut]) -> list[list[Hit]]:
    """Make every cut over all the shards' marks, which are numbered afresh in the order of their arrival."""
    if not shares:
        return [[] for _ in queries]
    entries = [entry for share in shares for entry in zip(share.arrivals, share.boxes, share.details, strict=True)]
    order = sorted(range(len(entries)), key=lambda row: entries[row][0])
    links = _joined(shares, ensemble).take(np.array(order))
    links.places[1], scores = np.arange(len(order)), links.scores
    for stage, cut in zip(scores, whole, strict=True):
        links = sieve(replace(links, scores=(stage[links.number],)), cut.keep, cut.floor)
    boxes = Described([{PARTS: entries[row][1]} for row in order])
    rankings = Ranker(queries, boxes, ensemble, "cpu").report(links)
    details = [entries[row][2] for row in order]
    return [[Hit(**vars(found), id=details[n][0], meta=details[n][1]) for n, found in ranking] for ranking in rankings]


def _joined(shares: list[Share], ensemble: Ensemble) -> Links:
    outcomes = {}
    for member, *each in zip(scoring_members(ensemble), *(share.outcomes for share in shares), strict=True):
        evidence = None if each[0].evidence is None else np.concatenate([outcome.evidence for outcome in each])
        outcomes[member] = Outcome(np.concatenate([outcome.distances for outcome in each]), evidence)
    pieces = [share.links for share in shares]
    return Links(
        np.concatenate([links.places for links in pieces], axis=1),
        np.concatenate([links.transforms for links in pieces]),
        pieces[0].aligned,
        outcomes,
        tuple(np.concatenate([links.scores for links in pieces], axis=1)),
    )


@lru_cache(maxsize=16)
def _pack(ensemble: Ensemble) -> Packed:
    if ensemble.needs_collection:
        raise UsageError(
            f"the preset {ensemble.name!r} cannot search a sharded index: "
            "its scores depend on the whole collection, and no shard holds that"
        )
    return ensemble.key, ensemble.name if PRESETS.get(ensemble.name) is ensemble else cloudpickle.dumps(ensemble)
