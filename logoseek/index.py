"""The index that users hold.

Describing and ranking are imported on first use: counting, listing and removing marks need neither Numba nor FAISS.
"""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from logoseek.errors import LogoseekError, ShardsAway, StoreError, UnknownMark, UsageError
from logoseek.indexer.sizes import wrong_sizes
from logoseek.results import Comparison, Hit, Reading
from logoseek.runtime import devices
from logoseek.store.cache import ResultCache
from logoseek.store.catalogue import Catalogue, Changes
from logoseek.store.facets import Facet, Question, facet
from logoseek.store.folder import CACHE
from logoseek.store.listing import Listing, joined
from logoseek.store.marks import Added, Mark, NewMark, Progress, Record, no_progress
from logoseek.store.store import COMMIT_MARKS, Store
from logoseek.where import Where, conditions

if TYPE_CHECKING:
    from concurrent.futures import Future

    from logoseek.indexer.decode import Source
    from logoseek.indexer.picture import Crop
    from logoseek.query.ensemble import Ensemble
    from logoseek.query.find.batch import Page
    from logoseek.query.find.scan import Scan
    from logoseek.query.probe import Named, Query
    from logoseek.query.request import Request
    from logoseek.query.search import Found, Searcher

    Preset = str | os.PathLike | Ensemble

LEARNED_COLUMNS = ("lettering/", "embedding/", "figures/")


class Index:
    """Marks that can be searched by picture. Any number of threads and processes may use an index at once.

    The marks are kept by a catalogue and ranked by a searcher. `ShardedIndex` has its own of each, and the same calls.
    """

    def __init__(
        self, catalogue: Catalogue, cache: ResultCache | None, *, readonly: bool, device: str, exact: bool
    ) -> None:
        self._catalogue, self._cache = catalogue, cache
        self._readonly, self._device, self._exact = readonly, device, exact
        self._searchers: dict[int, Searcher] = {}
        """By process: a forked child shares neither its parent's threads nor its GPU."""

    @classmethod
    def open(
        cls,
        path: str | os.PathLike,
        *,
        create: bool = False,
        readonly: bool = False,
        device: str = "auto",
        cache: bool = True,
        exact: bool = False,
        progress: Progress | None = None,
    ) -> Self:
        """Open the index in a folder. With `create`, start one if the folder is missing or empty.

        `readonly` refuses changes to marks. `exact` makes shortlists by exact search however large the index is.
        """
        if create and readonly:
            raise UsageError("an index cannot be both created and read-only")
        devices.check_name(device)
        if device == "cuda":
            devices.choose(device)
        store = Store(Path(path), create=create, progress=progress or no_progress)
        results = ResultCache(store.folder / CACHE) if cache and store.writable else None
        index = cls(Catalogue(store, progress or no_progress), results, readonly=readonly, device=device, exact=exact)
        if device == "cuda" and index.is_prepared():
            index.prepare()
        return index

    def close(self) -> None:
        if searcher := self._searchers.pop(os.getpid(), None):
            searcher.close()
        self._catalogue.close()
        if self._cache:
            self._cache.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<logoseek.{type(self).__name__} {str(self.path)!r}>"

    # Searching

    def search(self, picture: Source | None = None, k: int = 10, **options: Any) -> list[Hit]:
        """The best k marks, best first. `options` are the fields of `logoseek.query.request.Request`.

        With no picture, the query is the `name`, `describe` or `id` among them. A `where` alone lists marks.
        """
        return self._searcher.search(picture, _request(k, options))

    def search_many(
        self, pictures: Iterable[Source], k: int = 10, *, jobs: int | None = None, **options: Any
    ) -> list[list[Hit] | LogoseekError]:
        """Search on every core. A picture that fails has its error for an answer."""
        return list(self.iter_search(pictures, k, jobs=jobs, **options))

    def iter_search(
        self, pictures: Iterable[Source | Named], k: int = 10, *, jobs: int | None = None, **options: Any
    ) -> Iterator[list[Hit] | LogoseekError]:
        """The lazy form of `search_many`. Wrong options raise at once."""
        self._searcher.find(request := _request(k, options), [])
        return self._searcher.iter_search(several(pictures), request, jobs)

    def search_described(self, queries: Sequence[Query], k: int = 10, **options: Any) -> list[list[Hit]]:
        """Rank, as one batch and past the cache, queries that `describe_query` made for the same preset."""
        return [found.hits for found in self._searcher.find(_request(k, options), queries)]

    def submit(self, query: Query | None, request: Request) -> Future[Found]:
        """Rank a described query on another thread, in one batch with any others that wait with the same options."""
        return self._searcher.submit(query, request)

    def find(self, picture: Source, *, page: int = 0, **options: Any) -> list[Hit]:
        """A hit for each place in a whole picture where a mark occurs, best first, with the place in `query_box`.

        `options` are `preset`, `where`, `crop` and `min_score`, which by default lets only matches through.
        """
        from logoseek.query.find.scan import scan

        return self.find_scanned(scan(picture, _find_request(options).crop, page), **options)

    def find_many(
        self, pictures: Iterable[Source | Page], *, jobs: int | None = None, **options: Any
    ) -> list[list[Hit] | LogoseekError]:
        """Find on every core. A picture that fails has its error for an answer."""
        return list(self.iter_find(pictures, jobs=jobs, **options))

    def iter_find(
        self, pictures: Iterable[Source | Page], *, jobs: int | None = None, **options: Any
    ) -> Iterator[list[Hit] | LogoseekError]:
        """The lazy form of `find_many`. Wrong options raise at once."""
        from logoseek.query.find.batch import iter_find

        if jobs is not None and jobs < 0:
            raise UsageError(f"jobs must not be negative, but is {jobs}")
        self._searcher.find(request := _find_request(options), [])
        return iter_find(self._searcher, several(pictures), request, jobs)

    def find_scanned(self, scan: Scan, **options: Any) -> list[Hit]:
        """Finish a find that `logoseek.query.find.scan.scan` began, perhaps in another process."""
        from logoseek.query.find.finder import find_in

        self._searcher.find(request := _find_request(options), [])
        return find_in(self._searcher, scan, request)

    def compare(self, a: Source, b: Source, *, preset: Preset = "default") -> Comparison:
        from logoseek.query.compare import compare

        return compare(a, b, preset=preset, device=self._device)

    def read(
        self, picture: Source | None = None, *, id: str | None = None, crop: Crop | None = None, page: int = 0
    ) -> Reading:
        """The lettering and the figures of a picture, or of a stored mark. It needs the `learned` extra."""
        from logoseek.query.clearance.reading import read

        if (picture is None) == (id is None):
            raise UsageError("give either a picture or an id")
        return read(self.get(id).picture if picture is None else picture, crop=crop, page=page)  # type: ignore[arg-type]

    def filter_warnings(self, where: Where | None) -> list[str]:
        """A sentence for each value in a filter that no mark has, which names the nearest values."""
        try:
            return self._catalogue.absent_values(conditions(where)) if where else []
        except ShardsAway:
            return []  # The shards that are away may have the values, and a partial answer is marked as such.

    def prepare(self, preset: Preset = "default", *, jobs: int | None = None) -> None:
        """Compute a preset's features, build its FAISS indexes and load any GPU now, rather than on first use."""
        self._searcher.prepare(_ensemble(preset), jobs, load=True)

    def is_prepared(self, preset: Preset = "default") -> bool:
        """Whether the marks have the features that a preset needs, so that a search need not compute them first."""
        return self._catalogue.has_columns([column.column for column in _ensemble(preset).columns])

    # Changing marks

    def add(
        self, picture: Source | None, id: str | None = None, meta: dict[str, Any] | None = None, *, page: int = 0
    ) -> str:
        """Store a mark, in place of any with its id, and return the id. It is on disk when this returns.

        With no picture it is a word mark, which is drawn from the name in its metadata.
        """
        [added] = self._add([NewMark(picture, id, meta, page)], jobs=0)
        if added.error:
            raise added.error
        self._stay_prepared(None)
        return added.id

    def add_many(self, items: Iterable[Source | NewMark], *, jobs: int | None = None) -> list[Added]:
        """Add on every core. A picture that fails has an error in its result, and the rest go on."""
        return list(self.iter_add(items, jobs=jobs))

    def iter_add(self, items: Iterable[Source | NewMark], *, jobs: int | None = None) -> Iterator[Added]:
        """The lazy form of `add_many`: each result comes, in order, once its mark is on disk."""
        yield from self._add(several(items), jobs=jobs)
        with suppress(StoreError):  # The marks are stored. A search that meets the same fault will report it.
            self._refresh(jobs)
        self._stay_prepared(jobs)

    def add_records(self, records: Iterable[Record]) -> int:
        """Store marks that are already described, such as another index's `records`. Returns how many."""
        catalogue, remaining, count = self._writable(), iter(records), 0
        while batch := list(islice(remaining, COMMIT_MARKS)):
            catalogue.add(batch)
            count += len(batch)
        self._stay_prepared(None)
        return count

    def update(self, id: str, **details: Any) -> None:
        """Replace a mark's `meta`, its `origin` or both, without describing it again."""
        self.update_many([(id, details)])

    def update_many(self, changes: Changes) -> None:
        """Apply pairs of an id and the arguments of `update`: all of them, or none if one is wrong."""
        from logoseek.indexer.wordmark import renamed

        self._writable().update(changes := list(changes))
        if redrawn := list(renamed(changes, self.get)):
            self.add_many(redrawn)

    def remove(self, id: str) -> None:
        if not self.remove_many([id]):
            raise UnknownMark(id)

    def remove_many(self, ids: Iterable[str]) -> list[str]:
        """Remove marks in one commit, and return the ids that were there."""
        return self._writable().remove(list(several(ids)))

    # Reading and upkeep

    @property
    def path(self) -> Path:
        return self._catalogue.folder

    @property
    def generation(self) -> int:
        """Grows with every change to the marks or their details, by any process."""
        return self._catalogue.generation()

    def __len__(self) -> int:
        return self._catalogue.count()

    def __contains__(self, id: object) -> bool:
        return self._catalogue.has(id)

    def __iter__(self) -> Iterator[str]:
        return (mark.id for mark in self.marks(pictures=False))

    def get(self, id: str) -> Mark:
        return self._catalogue.get(id)

    def marks(self, *, pictures: bool = True, after: str | None = None) -> Iterator[Mark]:
        """Every mark, in the order of the ids, as the index stood when the first was asked for."""
        return self._catalogue.marks(pictures, after)

    def browse(self, where: Where | None = None, *, after: str | None = None, limit: int = 100) -> Listing:
        """A page of the marks that pass a filter, in the order of their ids. A `limit` of 0 only counts them."""
        if limit < 0:
            raise UsageError(f"limit must not be negative, but is {limit}")
        return joined(self._catalogue.pages(conditions(where), after, limit), limit)

    def facet(self, field: str, where: Where | None = None, *, containing: str = "", limit: int = 20) -> Facet:
        """A field's commonest values among the marks that pass a filter, each with the number that have it."""
        if limit < 1:
            raise UsageError(f"limit must be at least 1, but is {limit}")
        return facet(self._catalogue.tallies, Question(field, conditions(where), containing, limit))

    def marks_from(self, *, paths: Iterable[str] = (), digests: Iterable[str] = ()) -> list[Mark]:
        """The marks, without their pictures, whose origin has one of these values as its `path` or its `digest`."""
        return self._catalogue.marks_from(list(paths), list(digests))

    def records(self) -> Iterator[Record]:
        """Every mark with its stored features, oldest first, from one snapshot."""
        return self._catalogue.records()

    def fields(self) -> list[str]:
        """The names of the metadata fields that some mark has."""
        return self._catalogue.fields()

    def info(self) -> dict[str, Any]:
        facts = self._catalogue.info(self._device)
        features = sorted({column.partition("(")[0] for column in facts["features"]})
        return facts | {"features": features, "writable": facts["writable"] and not self._readonly}

    def check(self) -> list[str]:
        """Read everything, and return a line for each problem. A sound index gives none."""
        return [*self._catalogue.check(), *wrong_sizes(self._catalogue.feature_sizes())]

    def backup(self, path: str | os.PathLike) -> None:
        """Make a new or empty folder a compact copy of the index as it is now. Reading and writing may go on."""
        self._catalogue.backup(Path(path))

    def _writable(self) -> Catalogue:
        if self._readonly:
            raise StoreError(f"{self.path} was opened read-only")
        self._catalogue.require_writable()
        return self._catalogue

    def _add(self, items: Iterable[Any], *, jobs: int | None) -> Iterator[Added]:
        from logoseek.indexer.adding import add_all

        return add_all(self._writable().add, items, _ensemble("default").members, self._workers(jobs), jobs)

    def _refresh(self, jobs: int | None) -> None:
        """Bring the default shortlist up to date, unless features would first have to be computed."""
        if self.is_prepared():
            self._searcher.prepare(_ensemble("default"), jobs, load=False)

    def _stay_prepared(self, jobs: int | None) -> None:
        """Give new marks the learned features that the others have, so that no search has to."""
        try:
            if learned := [column for column in self._catalogue.columns() if column.startswith(LEARNED_COLUMNS)]:
                from logoseek.query.presets import carrying

                self._searcher.prepare(carrying(learned), jobs, load=False)
        except LogoseekError as error:
            logging.getLogger("logoseek").warning("The marks are stored, but not prepared as the others are: %s", error)

    def _workers(self, jobs: int | None) -> Callable[..., Iterator[tuple[Any, Any]]]:
        from logoseek.runtime.workers import in_order

        return in_order

    @property
    def _searcher(self) -> Searcher:
        process = os.getpid()
        return self._searchers.get(process) or self._searchers.setdefault(process, self._new_searcher())

    def _new_searcher(self) -> Searcher:
        from logoseek.query.search import LocalSearcher

        return LocalSearcher(self._catalogue, self._cache, self._device, self._exact)


def several(items: Any) -> Any:
    """Text is iterable too, and would be taken letter by letter."""
    if isinstance(items, str | bytes | os.PathLike):
        raise UsageError("a batch takes a list; put the one item in brackets")
    return items


def _request(k: int, options: dict[str, Any]) -> Request:
    from logoseek.query.request import Request

    return Request(k, **options)


def _find_request(options: dict[str, Any]) -> Request:
    from logoseek.query.find.finder import find_request

    return find_request(options)


def _ensemble(preset: Preset) -> Ensemble:
    from logoseek.query.presets import resolve

    return resolve(preset)
