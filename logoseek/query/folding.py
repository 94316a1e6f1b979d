"""Folds the copies of one mark into its best hit, so that they do not fill a list."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from logoseek.errors import UnknownMark
from logoseek.query.probe import Query, read_query
from logoseek.query.request import Request
from logoseek.results import Hit, PartialHits, missing_shards

WIDENING, WIDEST = 4, 64
"""A search is widened by this factor until it has k marks, up to `WIDEST` times k."""
ALIKE = 0.15
"""Copies look alike to a query, so only hits whose scores are this close are compared."""

Search = Callable[[Request, Query], list[Hit]]


def folded(search: Search, picture_of: Callable[[str], bytes], request: Request, query: Query) -> list[Hit]:
    described: dict[str, Query] = {}

    def copies_of(hit: Hit, others: Sequence[Hit]) -> set[str]:
        ids = [
            other.id for other in others if hit.score - other.score < ALIKE or hit.relation == other.relation == "copy"
        ]
        if not ids:
            return set()
        comparing = Request(len(ids), among=ids, partial=request.partial)
        try:
            described[hit.id] = described.get(hit.id) or read_query(comparing.ensemble, None, picture_of(hit.id))
        except UnknownMark:
            return set()
        return {other.id for other in search(comparing, described[hit.id]) if other.relation == "copy"}

    wanted = request.k
    while True:
        wanted *= WIDENING
        left = found = search(replace(request, k=wanted, fold_copies=False), query)
        hits: list[Hit] = []
        while left and len(hits) < request.k:
            hit, *left = left
            copies = copies_of(hit, left)
            hits.append(replace(hit, copies=tuple(other.id for other in left if other.id in copies)))
            left = [other for other in left if other.id not in copies]
        if len(hits) == request.k or len(found) < wanted or wanted >= WIDEST * request.k:
            return PartialHits(hits, missing) if (missing := missing_shards(found)) else hits
