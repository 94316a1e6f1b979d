"""Groups of copies and near-copies within an index.

Marks are taken in the order they were added. One that is in no group yet claims the later marks that match it
directly, whole against whole. No mark joins through another, so neither a drift of small changes nor a picture that
holds two marks can merge unrelated ones.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from logoseek import signatures
from logoseek.errors import LogoseekError, StoreError, UnknownMark
from logoseek.indexer.describe import warm
from logoseek.query.presets import resolve
from logoseek.query.probe import Query, read_query
from logoseek.results import MATCH_SCORE, Hit
from logoseek.runtime.workers import in_order
from logoseek.store.marks import Mark, Progress, no_progress
from logoseek.store.vectors.engine import faiss

if TYPE_CHECKING:
    from logoseek.index import Index

NEAR = 0.2
"""Only pairs whose stored vectors lie within this squared distance are compared. Unrelated marks are about 1 apart."""
ROUND = 8
"""A mark's nearest candidates are compared this many at first, and four times as many while copies keep turning up."""
WHOLE_SHARE, SAME = 0.7, 0.1
"""The parts that matched must take this much of each mark's box, unless the whole marks' vectors are this close."""
EXACT_MARKS = 10_000
LISTS_PER_ROOT = 2
LISTS_VISITED = 12
LOOKUPS_AT_ONCE = 256


@dataclass(frozen=True)
class Group:
    """The earliest mark of a group, and its copies as hits of a search for it."""

    id: str
    meta: dict[str, Any]
    copies: list[Hit]

    @property
    def ids(self) -> list[str]:
        return [self.id, *(hit.id for hit in self.copies)]

    def to_json(self) -> dict[str, Any]:
        return {"ids": self.ids, "meta": self.meta, "copies": [hit.to_json() for hit in self.copies]}


def find_duplicates(
    index: Index,
    *,
    min_score: float = MATCH_SCORE,
    thorough: bool = False,
    jobs: int | None = None,
    progress: Progress = no_progress,
) -> Iterator[Group]:
    """Each group as it is found. `thorough` runs a full search for each mark, and so finds turned copies too."""
    index.prepare()
    finder = _Finder(index, min_score, progress)
    total = len(finder.ids)
    suspects = ((place, None) for place in range(total)) if thorough else finder.suspects()
    for place, near, mark, query in finder.described(suspects, jobs):
        progress("Comparing", place, total)
        if not finder.taken[place]:
            copies = finder.search(place, query) if near is None else finder.verify(place, query, near)
            if copies:
                yield Group(mark.id, mark.meta, sorted(copies, key=lambda hit: -hit.score))
    progress("Comparing", total, total)


class _Finder:
    """Marks are known here by their place in `ids`."""

    def __init__(self, index: Index, min_score: float, progress: Progress) -> None:
        self._index, self._min_score = index, min_score
        self.ids: list[str] = []
        vectors, self._areas, total = bytearray(), [], len(index)
        for mark in signatures.stored(index):
            self.ids.append(mark.id)
            vectors += mark.vectors[0].tobytes()
            self._areas.append(float(mark.boxes[0, 2] * mark.boxes[0, 3]))
            progress("Reading features", len(self.ids), total)
        self._vectors = np.frombuffer(vectors, np.float32).reshape(-1, signatures.shortlist().dims)
        self._places = {id: place for place, id in enumerate(self.ids)}
        self.taken = np.zeros(len(self.ids), bool)

    def suspects(self) -> Iterator[tuple[int, np.ndarray]]:
        """Each free mark that has free later marks near it, with those, nearest first."""
        lookup = _lookup(self._vectors)
        for start in range(0, len(self.ids), LOOKUPS_AT_ONCE):
            places = start + np.flatnonzero(~self.taken[start : start + LOOKUPS_AT_ONCE])
            bounds, distances, found = lookup.range_search(self._vectors[places], NEAR)
            for place, low, high in zip(places.tolist(), bounds, bounds[1:], strict=False):
                near = found[low:high][np.argsort(distances[low:high], kind="stable")]
                if len(near := near[(near > place) & ~self.taken[near]]):
                    yield place, near

    def described(
        self, suspects: Iterable[tuple[int, np.ndarray | None]], jobs: int | None
    ) -> Iterator[tuple[int, np.ndarray | None, Mark, Query]]:
        def work() -> Iterator[tuple[tuple[int, np.ndarray | None, Mark], bytes]]:
            for place, near in suspects:
                if not self.taken[place] and (mark := self._mark(place)):
                    yield (place, near, mark), mark.picture

        members = resolve("default").members
        for (place, near, mark), query in in_order(_describe, work(), jobs=jobs, warm=partial(warm, members)):
            if isinstance(query, LogoseekError):
                raise StoreError(f"the mark {mark.id!r} cannot be described: {query}")
            yield place, near, mark, query

    def verify(self, place: int, query: Query, near: np.ndarray) -> list[Hit]:
        copies: list[Hit] = []
        near, count = near[~self.taken[near]], ROUND
        while len(near):
            among = [self.ids[other] for other in near[:count]]
            [hits] = self._index.search_described([query], count, among=among, min_score=self._min_score)
            claimed = self._claim(place, hits)
            copies += claimed
            near, count = near[count:] if claimed else near[:0], 4 * count
        return copies

    def search(self, place: int, query: Query) -> list[Hit]:
        copies: list[Hit] = []
        count = ROUND
        while True:
            [hits] = self._index.search_described([query], count, min_score=self._min_score)
            claimed = self._claim(place, hits)
            copies += claimed
            if len(hits) < count or (not claimed and count > ROUND):
                return copies
            count *= 4

    def _claim(self, place: int, hits: list[Hit]) -> list[Hit]:
        claimed = []
        for hit in hits:
            other = self._places.get(hit.id, -1)
            if other > place and not self.taken[other] and self._is_whole(hit, place, other):
                self.taken[other] = True
                claimed.append(hit)
        return claimed

    def _is_whole(self, hit: Hit, place: int, other: int) -> bool:
        if np.square(self._vectors[place] - self._vectors[other]).sum() < SAME:
            return True
        sides = ((hit.query_box, place), (hit.mark_box, other))
        return all((box.width + 1) * (box.height + 1) >= WHOLE_SHARE * self._areas[own] for box, own in sides)

    def _mark(self, place: int) -> Mark | None:
        try:
            return self._index.get(self.ids[place])
        except UnknownMark:
            return None  # Removed since the features were read.


def _describe(png: bytes) -> Query:
    return read_query(resolve("default"), None, png)


def _lookup(vectors: np.ndarray) -> Any:
    count, dims = vectors.shape
    if count <= EXACT_MARKS:
        lookup = faiss.IndexFlatL2(dims)
    else:
        lookup = faiss.index_factory(dims, f"IVF{round(LISTS_PER_ROOT * math.sqrt(count))},Flat")
        lookup.nprobe, lookup.cp.max_points_per_centroid = LISTS_VISITED, 40
        lookup.train(vectors)
    lookup.add(vectors)
    return lookup
