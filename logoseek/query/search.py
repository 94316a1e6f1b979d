"""From pictures to hits: the cache, describing, ranking, grouping, and batches that keep every core busy."""

from __future__ import annotations

import hashlib
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from logoseek.errors import LogoseekError
from logoseek.query import tasks
from logoseek.query.device import choose
from logoseek.query.ensemble import Ensemble
from logoseek.query.probe import Query
from logoseek.query.rank import rank
from logoseek.query.request import Content, Request
from logoseek.query.stored import Catalogue, StoredCollection
from logoseek.results import Comparison, Hit
from logoseek.store import codec
from logoseek.store.cache import ResultCache
from logoseek.store.fields import group_of
from logoseek.store.selection import require_field
from logoseek.store.snapshot import Snapshot
from logoseek.workers import cores

BATCH = {"cpu": 8, "cuda": 64}
CUDA_THREADS = 6
"""While one thread waits for the GPU, the others prepare its next batches."""
GROUP_WIDENING = 4

Answer = list[Hit] | LogoseekError


@dataclass
class _Slot:
    """One query on its way through a batch."""

    content: Content | None = None
    query: Query | None = None
    answer: Answer | None = None


class Searcher(ABC):
    """All of a search that is the same wherever the marks are."""

    def __init__(self, cache: ResultCache | None, device: str, exact: bool) -> None:
        self._cache, self._device = cache, device
        self._mode = f"{device} {exact}".encode()

    def search(self, picture: Any, request: Request) -> list[Hit]:
        slot, source = self._look_up(picture, request)
        if slot.answer is None:
            slot.query = tasks.describe_source(request.ensemble, request.crop, source)
        [answer] = self._answer([slot], request)
        if isinstance(answer, LogoseekError):
            raise answer
        return answer

    def search_described(self, queries: Sequence[Query], request: Request) -> list[list[Hit]]:
        return self._hits(queries, request)[0]

    def iter_search(self, pictures: Iterable[Any], request: Request, jobs: int | None) -> Iterator[Answer]:
        """Workers describe while threads rank. Answers come in order, and few queries are in hand at a time."""
        device = choose(self._device)
        threads = min(cores() if jobs is None else max(jobs, 1), CUDA_THREADS if device == "cuda" else cores())
        describe = partial(tasks.describe_source, request.ensemble, request.crop)
        looked_up = (self._look_up(picture, request) for picture in pictures)
        running: deque[Future[list[Answer]]] = deque()
        batch: list[_Slot] = []
        with ThreadPoolExecutor(threads, "logoseek-rank") as pool:
            for slot, described in tasks.in_order(describe, looked_up, request.ensemble.members, jobs=jobs):
                if isinstance(described, LogoseekError):
                    slot.answer = described
                else:
                    slot.query = described
                batch.append(slot)
                if len(batch) == BATCH[device]:
                    running.append(pool.submit(self._answer, batch, request))
                    batch = []
                while running and (running[0].done() or len(running) > 2 * threads):
                    yield from running.popleft().result()
            last = self._answer(batch, request)
            for future in running:
                yield from future.result()
            yield from last

    @abstractmethod
    def prepare(self, ensemble: Ensemble, jobs: int | None) -> None: ...

    @abstractmethod
    def check(self, request: Request) -> None:
        """Raise now what would otherwise fail every query of a batch, and compute the features that it needs."""

    @abstractmethod
    def _stamp(self) -> str | None:
        """Names the marks as they are now."""

    @abstractmethod
    def _hits(self, queries: Sequence[Query], request: Request) -> tuple[list[list[Hit]], str | None]:
        """Each query's hits, and the stamp that they are true of, if there is one."""

    def _look_up(self, picture: Any, request: Request) -> tuple[_Slot, Any]:
        """A slot for the picture, and the source to describe unless the slot already has its answer."""
        try:
            source = tasks.sendable(picture)
        except LogoseekError as error:
            return _Slot(answer=error), None
        content = Content.of(source) if self._cache else None
        if self._cache and content and (stamp := self._stamp()):
            cached = self._cache.get(self._key(content, request, stamp))
            if cached is not None:
                return _Slot(answer=[Hit.from_json(hit) for hit in codec.from_json(cached)]), None
        return _Slot(content), source

    def _key(self, content: Content, request: Request, stamp: str) -> bytes:
        return hashlib.sha256(stamp.encode() + request.key + self._mode + content.digest).digest()

    def _answer(self, slots: list[_Slot], request: Request) -> list[Answer]:
        if described := [(slot, slot.query) for slot in slots if slot.query is not None]:
            found, stamp = self._hits([query for _, query in described], request)
            for (slot, _), hits in zip(described, found, strict=True):
                slot.answer = hits
                if self._cache and stamp and slot.content and slot.content.is_unchanged():
                    value = codec.to_json([hit.to_json() for hit in hits])
                    self._cache.put(self._key(slot.content, request, stamp), value)
        return [slot.answer for slot in slots if slot.answer is not None]


class StoredSearcher(Searcher):
    def __init__(self, catalogue: Catalogue, cache: ResultCache | None, device: str, exact: bool) -> None:
        super().__init__(cache, device, exact)
        self.catalogue = catalogue

    def prepare(self, ensemble: Ensemble, jobs: int | None) -> None:
        self.catalogue.prepare(ensemble, jobs)

    def check(self, request: Request) -> None:
        self._hits([], request)

    def _stamp(self) -> str:
        with self.catalogue.store.read() as snapshot:
            return snapshot.head.stamp

    def _hits(self, queries: Sequence[Query], request: Request) -> tuple[list[list[Hit]], str]:
        device = choose(self._device)
        with self.catalogue.collection(request.ensemble, request.conditions, device) as collection:
            snapshot = collection.snapshot
            if request.group_by is not None:
                require_field(snapshot, request.group_by)
            among = None if request.among is None else numbers_among(collection, request.among)
            available = collection.selection.count if among is None else len(among)

            def ranked(places: list[int], k: int) -> list[list[Hit]]:
                some = [queries[place] for place in places]
                rankings = rank(some, collection, request.ensemble, k=k, device=device, among=among)
                return [[stored_hit(snapshot, *found) for found in ranking] for ranking in rankings]

            return best_hits(ranked, len(queries), available, request), snapshot.head.stamp


def best_hits(
    ranked: Callable[[list[int], int], list[list[Hit]]], queries: int, available: int, request: Request
) -> list[list[Hit]]:
    """Each query's answer. `ranked` gives some queries' best k marks, and is asked for more until groups are enough."""
    found: list[list[Hit]] = [[] for _ in range(queries)]
    unsettled = list(range(queries)) if available else []
    wanted = request.k if request.group_by is None else request.k * GROUP_WIDENING
    while unsettled:
        wanted, short = min(wanted, available), []
        for place, ranking in zip(unsettled, ranked(unsettled, wanted), strict=True):
            found[place] = _best(ranking, request)
            more = len(ranking) == wanted < available and ranking[-1].score >= request.min_score
            if more and len(found[place]) < request.k:
                short.append(place)
        unsettled, wanted = short, wanted * GROUP_WIDENING
    return found


def stored_hit(snapshot: Snapshot, number: int, comparison: Comparison) -> Hit:
    id, meta, _ = snapshot.details(number)
    return Hit(**vars(comparison), id=id, meta=meta)


def numbers_among(collection: StoredCollection, ids: Sequence[str]) -> np.ndarray:
    """The marks with these ids that pass the filter."""
    known = {collection.snapshot.number(id) for id in ids} - {None}
    numbers = np.array(sorted(known), np.int64)  # type: ignore[type-var]
    return numbers[collection.selection.mask[numbers]]


def _best(ranking: list[Hit], request: Request) -> list[Hit]:
    """The first k that score well enough, with only the first of each group."""
    hits: list[Hit] = []
    groups = set()
    for hit in ranking:
        if len(hits) == request.k or hit.score < request.min_score:
            break
        if request.group_by is not None and (group := group_of(hit.meta, request.group_by)):
            if group in groups:
                continue
            groups.add(group)
        hits.append(hit)
    return hits
