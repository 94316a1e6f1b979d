"""Which marks belong together.

Marks with the very same picture are joined first. Then each group's earliest mark, its leader, claims the later groups
whose leaders are copies of it. No mark joins through another, so a drift of small changes cannot join its ends.
Groups only ever merge, so each further step finds all that the last one did.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from logoseek import signatures
from logoseek.errors import LogoseekError, StoreError, UnknownMark
from logoseek.indexer.describe import warm
from logoseek.query.presets import DEFAULT
from logoseek.query.probe import Query, read_query
from logoseek.results import Hit
from logoseek.runtime.workers import in_order
from logoseek.store.marks import Mark, Progress
from logoseek.store.vectors.engine import faiss

if TYPE_CHECKING:
    from logoseek.index import Index

NEAR, NEIGHBOURS = 0.12, 32
"""A mark is compared with at most so many others, within this squared distance. Unrelated marks are about 1 apart."""
ROUND = 8
"""Candidates are compared this many at first, and four times as many while copies keep turning up."""
EXACT_MARKS, LISTS_PER_ROOT, LISTS_VISITED = 10_000, 4, 8
BRIDGE = 2
"""Two families join only if this many of each one's groups match the other, so one mixed picture cannot join them."""


class Grouping:
    """Marks are known here by their place in `ids`, which is the order in which they were added."""

    def __init__(self, index: Index, min_score: float, jobs: int | None, progress: Progress) -> None:
        self._index, self._min_score, self._jobs, self._progress = index, min_score, jobs, progress
        self._ids: list[str] = []
        self._members: dict[int, list[int]] = defaultdict(list)
        """By leader."""
        vectors, firsts, total = bytearray(), dict[bytes, int](), len(index)
        for place, mark in enumerate(signatures.stored(index)):
            self._ids.append(mark.id)
            vectors += mark.vectors[0].tobytes()
            self._members[firsts.setdefault(mark.digest, place)].append(place)
            progress("Reading features", place + 1, total)
        self._vectors = np.frombuffer(vectors, np.float32).reshape(-1, signatures.shortlist().dims)
        self._places = {id: place for place, id in enumerate(self._ids)}

    def join_near_copies(self) -> None:
        """One lookup among the stored vectors finds the marks that have a near neighbour. Only those are described."""
        leaders = np.array(list(self._members), np.int64)
        lookup = _lookup(self._vectors[leaders])
        distances, found = lookup.search(self._vectors[leaders], NEIGHBOURS)
        near = (distances < NEAR) & (found > np.arange(len(leaders))[:, None])
        rows = {int(leaders[row]): row for row in np.flatnonzero(near.any(1))}
        for place, _, query in self._described("Comparing", rows):
            row, count = rows[place], ROUND
            others = leaders[found[row, near[row]]].tolist()
            if distances[row, -1] < NEAR:  # A crowd, of which the lookup gave only some.
                _, apart, every = lookup.range_search(self._vectors[[place]], NEAR)
                others = [other for other in leaders[every[np.argsort(apart)]].tolist() if other > place]
            while others := [other for other in others if other in self._members]:
                claimed = self._claim(place, self._search(query, count, others[:count], self._min_score))
                others, count = others[count:] if claimed else [], 4 * count

    def join_by_search(self, *, families: bool) -> None:
        matches = []
        for place, _, query in self._described("Searching", list(self._members)):
            count = ROUND + len(self._members[place])
            while len(hits := self._search(query, count, None, self._min_score)) == count and count < len(self._ids):
                count *= 4
            self._claim(place, hits)
            matches += [(hit.score, place, self._places[hit.id]) for hit in hits if families and hit.id in self._places]
        self._join_families(sorted(matches, reverse=True))

    def groups(self) -> Iterator[tuple[Mark, list[Hit]]]:
        """Each leader that is not alone, with the rest of its group as its hits."""
        leaders = sorted(place for place, members in self._members.items() if len(members) > 1)
        for place, mark, query in self._described("Listing", leaders):
            others = [other for other in self._members[place] if other != place]
            if hits := self._search(query, len(others), others, 0):
                yield mark, hits

    def _claim(self, leader: int, hits: list[Hit]) -> bool:
        copies = (self._places.get(hit.id, leader) for hit in hits if hit.relation == "copy")
        claimed = [other for other in copies if other != leader and other in self._members]
        for other in claimed:
            self._members[leader] += self._members.pop(other)
        return bool(claimed)

    def _join_families(self, matches: list[tuple[float, int, int]]) -> None:
        group_of = {place: leader for leader, members in self._members.items() for place in members}
        family_of, sizes = {leader: leader for leader in self._members}, dict.fromkeys(self._members, 1)
        pairs, joined = [(group_of[a], group_of[b]) for _, a, b in matches], True

        def family(group: int) -> int:
            while family_of[group] != group:
                group = family_of[group]
            return group

        while joined:
            ends: dict[tuple[int, int], set[int]] = defaultdict(set)
            pairs, joined = [(a, b) for a, b in pairs if family(a) != family(b)], False
            for a, b in pairs:
                if (first := family(a)) != (second := family(b)):
                    ends[first, second].add(a)
                    ends[second, first].add(b)
                    if all(len(ends[x, y]) >= min(BRIDGE, sizes[x]) for x, y in ((first, second), (second, first))):
                        first, second = sorted((first, second), key=lambda each: -sizes[each])
                        family_of[second], sizes[first], joined = first, sizes[first] + sizes[second], True
        merged: dict[int, list[int]] = defaultdict(list)
        for leader, members in self._members.items():
            merged[family(leader)] += members
        self._members = {min(members): members for members in merged.values()}

    def _search(self, query: Query, k: int, among: list[int] | None, min_score: float) -> list[Hit]:
        ids = None if among is None else [self._ids[place] for place in among]
        return self._index.search_described([query], k, preset=DEFAULT.wide, among=ids, min_score=min_score)[0]

    def _described(self, task: str, places: Iterable[int]) -> Iterator[tuple[int, Mark, Query]]:
        """Those that are still leaders when their turn comes."""

        def work() -> Iterator[tuple[tuple[int, Mark], bytes]]:
            for place in filter(self._members.__contains__, places):
                with suppress(UnknownMark):  # Removed since the features were read.
                    mark = self._index.get(self._ids[place])
                    yield (place, mark), mark.picture

        for (place, mark), query in in_order(_describe, work(), jobs=self._jobs, warm=partial(warm, DEFAULT.members)):
            if isinstance(query, LogoseekError):
                raise StoreError(f"the mark {mark.id!r} cannot be described: {query}")
            self._progress(task, place, len(self._ids))
            if place in self._members:
                yield place, mark, query
        self._progress(task, len(self._ids), len(self._ids))


def _describe(png: bytes) -> Query:
    return read_query(DEFAULT, None, png)


def _lookup(vectors: np.ndarray) -> Any:
    count, dims = vectors.shape
    if count <= EXACT_MARKS:
        lookup = faiss.IndexFlatL2(dims)
    else:
        lookup = faiss.index_factory(dims, f"IVF{round(LISTS_PER_ROOT * math.sqrt(count))},Flat")
        lookup.nprobe, lookup.cp.niter, lookup.cp.min_points_per_centroid, lookup.cp.max_points_per_centroid = (
            LISTS_VISITED,
            6,
            1,
            32,
        )
        lookup.train(vectors)
    lookup.add(vectors)
    return lookup
