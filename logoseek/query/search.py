"""From a picture to its hits: look in the cache, describe, shortlist, rank, and keep the best of each group."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from logoseek.errors import LogoseekError
from logoseek.indexer.describe import warm
from logoseek.indexer.picture import sendable
from logoseek.names import name_fields
from logoseek.query.cache import Entry
from logoseek.query.collection import Collection, View
from logoseek.query.ensemble import Ensemble
from logoseek.query.folding import folded
from logoseek.query.hits import make_hits
from logoseek.query.pictureless import listed, stored_query
from logoseek.query.plan import plan_of
from logoseek.query.probe import Named, Query, finish, read_query
from logoseek.query.rank import Ranked, Ranker, cuts, merge, rank
from logoseek.query.request import Request
from logoseek.query.shortlist import shortlist
from logoseek.results import Hit
from logoseek.runtime import devices
from logoseek.runtime.batching import Batcher
from logoseek.runtime.kernel import CPU, Array, Device
from logoseek.runtime.threads import cores
from logoseek.runtime.workers import in_order
from logoseek.store.cache import ResultCache
from logoseek.store.catalogue import Catalogue
from logoseek.store.fields import group_of
from logoseek.store.selection import require_field
from logoseek.store.vectors.engine import Neighbours
from logoseek.store.vectors.neighbours import no_neighbours

if TYPE_CHECKING:
    from logoseek.query.clearance.brief import Brief
    from logoseek.query.clearance.weighing import Weighed

Result = TypeVar("Result")
Best = Callable[[Sequence[Query], int, bool], tuple[list[list[Hit]], np.ndarray]]
"""Gives some queries' best k marks, perhaps from narrowed shortlists, and says whose were."""

LARGEST_BATCH = 64
RANKING_THREADS, WORTH_A_THREAD = 8, 8
QUERIES_AHEAD = 4 * LARGEST_BATCH
PAIRS_AT_ONCE = 32_768
GROUP_WIDENING = 4


class Found(NamedTuple):
    hits: list[Hit]
    stamp: str | None
    """Names the state of the index that the hits are true of, if there was just one."""
    batch: int
    """For the first query of a batch, how many were ranked together. For the others, 0."""


def as_batch(hits: Sequence[list[Hit]], stamp: str | None) -> list[Found]:
    return [Found(each, stamp, 0 if place else len(hits)) for place, each in enumerate(hits)]


class Searcher(ABC):
    """All of a search that is the same wherever the marks are."""

    def __init__(self, catalogue: Catalogue, cache: ResultCache | None, mode: str) -> None:
        self.catalogue, self._cache, self._mode = catalogue, cache, mode
        threads = min(cores(), RANKING_THREADS)
        self._batcher = Batcher(threads=threads, largest=LARGEST_BATCH, worth_a_thread=WORTH_A_THREAD)

    def search(self, picture: Any, request: Request) -> list[Hit]:
        if picture is None:
            return self.find(request, [None])[0].hits
        entry, hits = self._look_up(source := sendable(picture), request)
        if hits is not None:
            return hits
        [found] = self.find(request, [read_query(request.ensemble, request.crop, source, cores())])
        return _remember(entry, found)

    def submit(self, query: Query | None, request: Request) -> Future[Found]:
        """Rank a query in a batch with any others that are waiting and have the same options."""
        return self._batcher.submit(request.key, partial(self.find, request), query)

    def iter_search(self, pictures: Iterable[Any], request: Request, jobs: int | None) -> Iterator[Any]:
        """Workers describe while threads rank. Each picture's hits or error come in order."""

        def tasks() -> Iterator[tuple[tuple[Entry | None, Any, str | None], Any]]:
            for item in pictures:
                picture, name = item if isinstance(item, Named) else (item, None)
                try:
                    if picture is None and name:
                        yield (None, Query.of_words(name), name), None
                        continue
                    source = sendable(picture)
                    entry, hits = (None, None) if name else self._look_up(source, request)
                    yield (entry, hits, name), source if hits is None else None
                except LogoseekError as error:
                    yield (None, error, None), None

        def answer(entry: Entry | None, outcome: Any) -> Any:
            return _remember(entry, outcome.result()) if isinstance(outcome, Future) else outcome

        describe = partial(read_query, request.ensemble, request.crop)
        pending: deque[tuple[Entry | None, Any]] = deque()
        try:
            for (entry, known, name), described in in_order(
                describe, tasks(), jobs=jobs, warm=partial(warm, request.ensemble.members)
            ):
                if isinstance(outcome := described or known, Query):
                    outcome = self.submit(replace(outcome, name=name), request)
                pending.append((entry, outcome))
                while pending and (len(pending) > QUERIES_AHEAD or not _is_running(pending[0][1])):
                    yield answer(*pending.popleft())
            while pending:
                yield answer(*pending.popleft())
        finally:  # The caller may close the index next, so no thread may go on reading it.
            for future in [outcome for _, outcome in pending if _is_running(outcome) and not outcome.cancel()]:
                future.exception()

    def _look_up(self, source: Any, request: Request) -> tuple[Entry | None, list[Hit] | None]:
        entry = Entry.of(self._cache, source, request, self._mode) if self._cache else None
        stamp = entry and self.stamp()
        return entry, entry.get(stamp) if entry and stamp else None

    def find(self, request: Request, given: Sequence[Query | None]) -> list[Found]:
        """Rank one batch. With no queries, it still raises what would fail them all, and computes missing features.

        A query of None stands for what the request itself gives: a stored mark, words, or only a filter.
        """
        if None in given and not (request.id or request.name or request.describe):
            return as_batch([listed(self.catalogue, request)] * len(given), None)
        queries = [query or stored_query(self.catalogue, request) for query in given]
        if not (request.fold_copies and queries):
            return self._rank(request, queries)
        fold = partial(
            folded, lambda asked, query: self._rank(asked, [query])[0].hits, lambda id: self.catalogue.get(id).picture
        )
        return as_batch([fold(request, query) for query in queries], None)

    def _rank(self, request: Request, queries: Sequence[Query]) -> list[Found]:
        if request.name or request.describe or request.ensemble.carried or any(query.name for query in queries):
            from logoseek.query.clearance.search import search_on_grounds

            return search_on_grounds(self, request, queries)
        return self._find(request, queries)

    @abstractmethod
    def _find(self, request: Request, queries: Sequence[Query]) -> list[Found]: ...

    @abstractmethod
    def weigh(
        self, request: Request, brief: Brief, count: int, ids: Sequence[str]
    ) -> tuple[list[Weighed], int, tuple[str, ...]]:
        """As `clearance.weighing.weigh`; then how many marks could be hits, and the names of any missing shards."""

    @abstractmethod
    def nearest(self, request: Request, probes: np.ndarray, k: int) -> Neighbours:
        """Look probes up in the request's first shortlist: squared distances and mark numbers, or -1, on the host."""

    @abstractmethod
    def stamp(self) -> str | None:
        """Names the marks as they are now."""

    @abstractmethod
    def prepare(self, ensemble: Ensemble, jobs: int | None, *, load: bool) -> None:
        """`load` puts the features on the GPU too, where there is one."""

    def close(self) -> None:  # noqa: B027
        pass


class LocalSearcher(Searcher):
    def __init__(self, catalogue: Catalogue, cache: ResultCache | None, device: str, exact: bool) -> None:
        super().__init__(catalogue, cache, f"{device} {exact}")
        self.collection, self._device = Collection(catalogue, exact), device
        self._gpu: Any = None

    def _find(self, request: Request, queries: Sequence[Query]) -> list[Found]:
        ensemble = request.ensemble
        finish(queries, ensemble)
        with self.collection.view(ensemble, request.conditions) as view:
            if request.group_by is not None:
                require_field(view.snapshot, request.group_by)
            among = None if request.among is None else view.among(request.among)

            def ranked(some: Sequence[Query], k: int, narrow: bool, device: Device) -> tuple[Ranked, np.ndarray]:
                numbers, narrowed = None, np.zeros(len(some), bool)
                if among is None and ensemble.shortlists:
                    numbers, narrowed = shortlist(
                        some, partial(view.nearest, device), ensemble, k, device, narrow=narrow
                    )
                return rank_view(view, some, k, among, device, numbers), narrowed

            def best(some: Sequence[Query], k: int, narrow: bool) -> tuple[list[list[Hit]], np.ndarray]:
                tables, narrowed = self.on_device(ensemble, partial(ranked, some, k, narrow))
                return make_hits(tables, ensemble, view.snapshot.details), narrowed

            hits = best_of_groups(best, queries, view.selection.count if among is None else len(among), request)
            return as_batch(hits, view.snapshot.head.stamp)

    def nearest(self, request: Request, probes: np.ndarray, k: int) -> Neighbours:
        with self.collection.view(request.ensemble, request.conditions) as view:
            if not view.selection.count:
                return no_neighbours(len(probes), k)
            look_up = partial(view.nearest, shortlist=request.ensemble.shortlists[0], probes=probes, k=k)
            distances, numbers = self.on_device(request.ensemble, lambda device: device.download(*look_up(device)))
            return distances, numbers

    def weigh(
        self, request: Request, brief: Brief, count: int, ids: Sequence[str]
    ) -> tuple[list[Weighed], int, tuple[str, ...]]:
        from logoseek.query.clearance.weighing import weigh

        with self.collection.view(request.ensemble, request.conditions, members=brief.basis.members) as view:
            if request.group_by is not None:
                require_field(view.snapshot, request.group_by)
            return weigh(view, brief, count, ids), view.selection.count, ()

    def on_device(self, ensemble: Ensemble, work: Callable[[Device], Result]) -> Result:
        def noting(device: Device) -> Result:
            if device is not CPU:
                self._gpu = device
            elif plan_of(ensemble).has_kernels:
                self.close()  # The GPU has failed, if there was one.
            return work(device)

        return devices.on_device(self._device if plan_of(ensemble).has_kernels else "cpu", noting)

    def stamp(self) -> str:
        with self.collection.store.read() as snapshot:
            return snapshot.head.stamp

    def prepare(self, ensemble: Ensemble, jobs: int | None, *, load: bool) -> None:
        with self.collection.view(ensemble, jobs=jobs) as view:
            self.collection.backfill.remember(view.snapshot, ensemble.members)
            view.prepare(CPU)
            if ensemble.carried or name_fields(view.snapshot.field_names()):
                from logoseek.query.clearance.weighing import prepare

                prepare(view)
            if load:
                self.on_device(ensemble, view.prepare)

    def close(self) -> None:
        gpu, self._gpu = self._gpu, None
        if gpu:
            with gpu.session():
                self.collection.forget()
                with suppress(Exception):  # A GPU that has failed may fail again.
                    gpu.release()


def rank_view(
    view: View,
    queries: Sequence[Query],
    k: int,
    among: np.ndarray | None,
    device: Device,
    candidates: Array | None = None,
    *,
    share: bool = False,
) -> Ranked:
    """Each query's best `k` marks: of those `among`, of its `candidates`, or else of them all.

    With `share`, these are only some of the marks, and the result is for `rank.merge`.
    """
    ensemble, floors = view.ensemble, among is None
    if candidates is None:
        numbers = view.selection.numbers if among is None else among
        candidates = np.broadcast_to(numbers, (len(queries), len(numbers)))
    reference, step = view.reference(), max(1, PAIRS_AT_ONCE // (len(queries) * plan_of(ensemble).pairings))

    exempt_from = candidates.shape[1] - (ensemble.exempt if among is None else 0)

    def ranked(some: Array, start: int, share: bool) -> Ranked:
        table, places = view.table(some, device)
        first, *later = cuts(ensemble, k, floors=floors, share=share)
        ranker = Ranker(queries, table, ensemble, device, reference)
        return rank(ranker, places, [first._replace(exempt_from=exempt_from - start), *later])

    if candidates.shape[1] <= step:
        return ranked(candidates, 0, share)
    numbers = candidates if isinstance(candidates, np.ndarray) else device.download(candidates)[0]
    shares = [ranked(numbers[:, start : start + step], start, True) for start in range(0, numbers.shape[1], step)]
    return merge(shares, ensemble, cuts(ensemble, k, floors=floors, share=share))


def best_of_groups(best: Best, queries: Sequence[Query], available: int, request: Request) -> list[list[Hit]]:
    """Each query's answer. `best` is asked for more marks until the groups are enough."""
    found: list[list[Hit]] = [[] for _ in queries]
    unsettled = list(range(len(queries))) if available else []
    wanted = (request.k if request.group_by is None else request.k * GROUP_WIDENING) + (request.id is not None)
    while unsettled:
        wanted, short = min(wanted, available), []
        for place, ranking in zip(
            unsettled,
            _narrow_first(best, [queries[place] for place in unsettled], wanted, request.id is None),
            strict=True,
        ):
            found[place] = _first_of_groups(ranking, request)
            more = len(ranking) == wanted < available and ranking[-1].score >= request.min_score
            if more and len(found[place]) < request.k:
                short.append(place)
        unsettled, wanted = short, wanted * GROUP_WIDENING
    return found


def _narrow_first(best: Best, queries: Sequence[Query], k: int, narrow: bool) -> list[list[Hit]]:
    """A query whose narrowed shortlist held no match is searched again in full."""
    hits, narrowed = best(queries, k, narrow)
    if again := [n for n in np.flatnonzero(narrowed).tolist() if not (hits[n] and hits[n][0].verdict == "match")]:
        for n, own in zip(again, best([queries[n] for n in again], k, False)[0], strict=True):
            hits[n] = own
    return hits


def _first_of_groups(ranking: list[Hit], request: Request) -> list[Hit]:
    """The first k that score well enough, with only the first of each group."""
    hits: list[Hit] = []
    groups = set()
    for hit in ranking:
        if len(hits) == request.k or hit.score < request.min_score:
            break
        if hit.id == request.id:
            continue
        if request.group_by is not None and (group := group_of(hit.meta, request.group_by)):
            if group in groups:
                continue
            groups.add(group)
        hits.append(hit)
    return hits


def _remember(entry: Entry | None, found: Found) -> list[Hit]:
    if entry and found.stamp:
        entry.put(found.stamp, found.hits)
    return found.hits


def _is_running(outcome: Any) -> bool:
    return isinstance(outcome, Future) and not outcome.done()
