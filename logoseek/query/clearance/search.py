"""A search on grounds, from described queries to their hits, wherever the marks are."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter

import numpy as np

from logoseek.query.clearance.brief import Basis, Brief
from logoseek.query.clearance.listing import LEAST_CANDIDATES, chosen, finalists, on_grounds
from logoseek.query.clearance.weighing import weighed
from logoseek.query.ensemble import Ensemble
from logoseek.query.pictureless import unranked
from logoseek.query.probe import Query, finish
from logoseek.query.request import Request
from logoseek.query.search import Found, Searcher, as_batch, best_of_groups
from logoseek.results import Hit, PartialHits, missing_shards
from logoseek.store.features import Table


def search_on_grounds(searcher: Searcher, request: Request, queries: Sequence[Query]) -> list[Found]:
    named = bool(request.name or any(query.name for query in queries))
    basis, stamp = Basis.needed(request, searcher.catalogue, named), searcher.stamp()
    finish(queries, request.ensemble)
    # With nothing to weigh, this still computes missing features, and raises what would fail every query.
    _, available, missing = searcher.weigh(request, Brief.of(Query.of_words(None), basis), 0, request.among or ())
    search = _Search(searcher, request, basis, set(missing))
    found = best_of_groups(search.best, queries, available, request)
    if search.missing:
        return as_batch([PartialHits(hits, tuple(sorted(search.missing))) for hits in found], None)
    return as_batch(found, stamp if stamp == searcher.stamp() else None)


def pair_on_grounds(hit: Hit, query: Query, mark: Table, ensemble: Ensemble) -> Hit:
    """For one mark that is in no index."""
    brief = Brief.of(query, Basis.of(ensemble.carried))
    return on_grounds(hit, weighed(brief, [(hit.id, hit.meta, 0)], mark.columns)[0], brief)


class _Search:
    def __init__(self, searcher: Searcher, request: Request, basis: Basis, missing: set[str]) -> None:
        self._searcher, self._request, self._basis, self.missing = searcher, request, basis, missing

    def best(self, queries: Sequence[Query], k: int, narrow: bool) -> tuple[list[list[Hit]], np.ndarray]:
        ranked = iter(self._ranked([query for query in queries if query.has_picture], k, self._request.among))
        hits = [self._list(query, next(ranked) if query.has_picture else {}, k) for query in queries]
        return hits, np.zeros(len(queries), bool)

    def _list(self, query: Query, ranked: dict[str, Hit], k: int) -> list[Hit]:
        request = self._request
        brief, count = Brief.of(query, self._basis, request.name, request.describe), max(k, LEAST_CANDIDATES)
        if request.among is None:
            every, _, missing = self._searcher.weigh(request, brief, count, list(ranked))
            wanted = {mark.id for mark in finalists(every, count, k)} | ranked.keys()
            marks = [mark for mark in every if mark.id in wanted]
        else:
            marks, _, missing = self._searcher.weigh(request, brief, 0, request.among)
        self.missing.update(missing)
        if query.has_picture and (others := [mark.id for mark in marks if mark.id not in ranked]):
            ranked |= self._ranked([query], len(others), others)[0]
        marks.sort(key=attrgetter("age"))
        return chosen([on_grounds(ranked.get(m.id) or unranked(m.id, m.meta), m, brief) for m in marks], k)

    def _ranked(self, queries: Sequence[Query], k: int, among: Sequence[str] | None) -> list[dict[str, Hit]]:
        """The ranker's own hits, by id."""
        if not queries:
            return []
        request = self._request
        plain = Request(k, request.ensemble.bare.wide, request.where, among=among, partial=request.partial)
        found = [each.hits for each in self._searcher.find(plain, [replace(query, name=None) for query in queries])]
        self.missing.update(name for hits in found for name in missing_shards(hits))
        return [{hit.id: hit for hit in hits} for hits in found]
