"""The index that users hold.

Describing and ranking are imported on first use: counting, listing and removing marks need neither Numba nor FAISS.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from logoseek.errors import LogoseekError, StoreError, UnknownMark, UsageError
from logoseek.marks import Added, Mark, NewMark, Progress, Record, no_progress
from logoseek.results import Comparison, Hit
from logoseek.store import codec
from logoseek.store.cache import ResultCache
from logoseek.store.check import check
from logoseek.store.folder import CACHE
from logoseek.store.snapshot import Snapshot
from logoseek.store.store import COMMIT_MARKS, Store
from logoseek.where import Where

if TYPE_CHECKING:
    from logoseek.indexer.decode import Source
    from logoseek.query.ensemble import Ensemble
    from logoseek.query.probe import Query
    from logoseek.query.request import Request
    from logoseek.query.search import Searcher

    Preset = str | os.PathLike | Ensemble


class Index:
    """A folder of marks that can be searched by picture. Any number of threads and processes may use it at once."""

    def __init__(
        self, store: Store, *, readonly: bool, device: str, cache: bool, exact: bool, progress: Progress
    ) -> None:
        self._store, self._readonly, self._exact = store, readonly, exact
        self._device, self._progress = device, progress
        self._cache = ResultCache(store.folder / CACHE) if cache and store.writable else None
        self._searcher: Searcher | None = None
        self._lock = threading.Lock()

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
        if device not in ("auto", "cpu"):
            from logoseek.query.device import choose

            choose(device)
        store = Store(Path(path), create=create)
        return cls(store, readonly=readonly, device=device, cache=cache, exact=exact, progress=progress or no_progress)

    def close(self) -> None:
        self._store.close()
        self._searcher = None
        if self._cache:
            self._cache.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<logoseek.Index {str(self.path)!r}>"

    @property
    def path(self) -> Path:
        return self._store.folder

    @property
    def generation(self) -> int:
        """Grows with every change to the marks or their details, by any process."""
        with self._store.read() as snapshot:
            return snapshot.head.generation

    def add(self, picture: Source, id: str | None = None, meta: dict[str, Any] | None = None, *, page: int = 0) -> str:
        """Store a mark, in place of any with its id, and return the id. It is on disk when this returns."""
        [added] = self._add([NewMark(picture, id, meta, page)], jobs=0)
        if added.error:
            raise added.error
        return added.id

    def add_many(self, items: Iterable[Source | NewMark], *, jobs: int | None = None) -> list[Added]:
        """Add on every core. A picture that fails has an error in its result, and the rest go on."""
        return list(self.iter_add(items, jobs=jobs))

    def iter_add(self, items: Iterable[Source | NewMark], *, jobs: int | None = None) -> Iterator[Added]:
        """The lazy form of `add_many`: each result comes, in order, once its mark is on disk."""
        from logoseek.query.presets import resolve
        from logoseek.query.stored import is_complete

        yield from self._add(_several(items), jobs=jobs)
        with self._store.read() as snapshot:
            ready = is_complete(snapshot, resolve("default"))
        if ready:
            with suppress(StoreError):  # The marks are stored. A search that meets the same fault will report it.
                self.prepare()

    def add_records(self, records: Iterable[Record]) -> int:
        """Store marks that are already described, such as another index's `records`. Returns how many."""
        store, remaining, count = self._writable(), iter(records), 0
        while batch := list(islice(remaining, COMMIT_MARKS)):
            store.add(batch)
            count += len(batch)
        return count

    def update(self, id: str, **details: Any) -> None:
        """Replace a mark's `meta`, its `origin` or both, without describing it again."""
        self.update_many([(id, details)])

    def update_many(self, changes: Iterable[tuple[str, Mapping[str, Any]]]) -> None:
        """Apply pairs of an id and the arguments of `update`: all of them, or none if one is wrong."""
        changes = list(changes)
        with self._writable().write() as change:
            for id, details in changes:
                if unknown := set(details) - {"meta", "origin"}:
                    raise UsageError(f"an update sets meta or origin, not {unknown.pop()!r}")
                number = _number(change, id)
                _, meta, origin = change.details(number)
                meta = details.get("meta", meta)
                change.set_details(number, id, {} if meta is None else meta, details.get("origin", origin))

    def remove(self, id: str) -> None:
        if not self.remove_many([id]):
            raise UnknownMark(id)

    def remove_many(self, ids: Iterable[str]) -> list[str]:
        """Remove marks in one commit, and return the ids that were there."""
        ids = list(_several(ids))
        with self._writable().write() as change:
            return [id for id in ids if change.remove(id)]

    def search(
        self,
        picture: Source,
        k: int = 10,
        *,
        preset: Preset = "default",
        where: Where | None = None,
        crop: Sequence[int] | None = None,
        min_score: float = 0.0,
        group_by: str | None = None,
        among: Sequence[str] | None = None,
    ) -> list[Hit]:
        """The best k marks among those that pass `where`, best first.

        `crop` is x, y, width and height in the picture's pixels. `group_by` keeps the best mark for each value of a
        field. `among` scores exactly the marks with these ids, with no shortlist.
        """
        request = _request(
            k, preset=preset, where=where, crop=crop, min_score=min_score, group_by=group_by, among=among
        )
        return self._searching().search(picture, request)

    def search_many(
        self, pictures: Iterable[Source], k: int = 10, *, jobs: int | None = None, **options: Any
    ) -> list[list[Hit] | LogoseekError]:
        """Search on every core, with the options of `search`. A picture that fails has its error for an answer."""
        return list(self.iter_search(pictures, k, jobs=jobs, **options))

    def iter_search(
        self, pictures: Iterable[Source], k: int = 10, *, jobs: int | None = None, **options: Any
    ) -> Iterator[list[Hit] | LogoseekError]:
        """The lazy form of `search_many`. Wrong options raise at once."""
        request, searcher = _request(k, **options), self._searching()
        searcher.check(request)
        return searcher.iter_search(_several(pictures), request, jobs)

    def search_described(self, queries: Sequence[Query], k: int = 10, **options: Any) -> list[list[Hit]]:
        """Rank, as one batch and past the cache, queries that `describe_query` made for the same preset."""
        return self._searching().search_described(queries, _request(k, **options))

    def compare(self, a: Source, b: Source, *, preset: Preset = "default") -> Comparison:
        return compare(a, b, preset=preset, device=self._device)

    def prepare(self, preset: Preset = "default", *, jobs: int | None = None) -> None:
        """Compute the features and build the FAISS indexes that a preset needs now, rather than on first use."""
        from logoseek.query.presets import resolve

        self._searching().catalogue.prepare(resolve(preset), jobs)

    def get(self, id: str) -> Mark:
        with self._store.read() as snapshot:
            number = _number(snapshot, id)
            return Mark(*snapshot.details(number), snapshot.picture(number))

    def marks(self, *, pictures: bool = True, after: str | None = None) -> Iterator[Mark]:
        """Every mark, in the order of the ids, as the index stood when the first was asked for."""
        with self._store.read() as snapshot:
            for number in snapshot.listing(after):
                yield Mark(*snapshot.details(number), snapshot.picture(number) if pictures else b"")

    def records(self) -> Iterator[Record]:
        """Every mark with its stored features, oldest first, from one snapshot."""
        with self._store.read() as snapshot:
            for number in map(int, snapshot.live().nonzero()[0]):
                yield Record(*snapshot.details(number), snapshot.picture(number), snapshot.features(number))

    def __len__(self) -> int:
        with self._store.read() as snapshot:
            return snapshot.head.count

    def __contains__(self, id: object) -> bool:
        with self._store.read() as snapshot:
            return snapshot.number(id) is not None

    def __iter__(self) -> Iterator[str]:
        return (mark.id for mark in self.marks(pictures=False))

    def fields(self) -> list[str]:
        """The names of the metadata fields that some mark has."""
        with self._store.read() as snapshot:
            return snapshot.field_names()

    def info(self) -> dict[str, Any]:
        from logoseek.query.device import choose, describe_devices

        with self._store.read() as snapshot:
            return {
                "marks": snapshot.head.count,
                "format": codec.FORMAT,
                "generation": snapshot.head.generation,
                "fields": snapshot.field_names(),
                "features": sorted({column.partition("(")[0] for column in snapshot.head.complete}),
                "bytes": self._store.disk_bytes(),
                "writable": self._store.writable and not self._readonly,
                "device": choose(self._device),
                **describe_devices(),
            }

    def check(self) -> list[str]:
        """Read everything, and return a line for each problem. A sound index gives none."""
        return check(self._store, self._progress)

    def backup(self, path: str | os.PathLike) -> None:
        """Make a new or empty folder a compact copy of the index as it is now. Reading and writing may go on."""
        self._store.backup(Path(path))

    def _writable(self) -> Store:
        if self._readonly:
            raise StoreError(f"{self.path} was opened read-only")
        self._store.require_writable()
        return self._store

    def _add(self, items: Iterable[Any], *, jobs: int | None = None) -> Iterator[Added]:
        from logoseek.adding import add_all
        from logoseek.query.presets import resolve

        return add_all(self._writable(), items, resolve("default").members, jobs=jobs)

    def _searching(self) -> Searcher:
        with self._lock:
            if self._searcher is None:
                from logoseek.query.search import Searcher
                from logoseek.query.stored import Catalogue

                catalogue = Catalogue(self._store, exact=self._exact, progress=self._progress)
                self._searcher = Searcher(catalogue, self._cache, self._device, self._exact)
            return self._searcher


def compare(a: Source, b: Source, *, preset: Preset = "default", device: str = "auto") -> Comparison:
    """How alike two pictures are: the score and evidence that `a` would get in a search that found `b`."""
    from logoseek.indexer.picture import Picture
    from logoseek.query import compare as pair
    from logoseek.query.device import choose
    from logoseek.query.presets import resolve

    return pair.compare(Picture.read(a), Picture.read(b), resolve(preset), choose(device))


def _request(k: int, **options: Any) -> Request:
    from logoseek.query.request import Request

    return Request.of(k, **options)


def _number(snapshot: Snapshot, id: str) -> int:
    number = snapshot.number(id)
    if number is None:
        raise UnknownMark(id)
    return number


def _several(items: Any) -> Any:
    """Text is iterable too, and would be taken letter by letter."""
    if isinstance(items, str | bytes | os.PathLike):
        raise UsageError("a batch takes a list; put the one item in brackets")
    return items
