"""The index that users hold: the calls of `IndexCalls` over one folder."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from logoseek.calls import Changes, IndexCalls, several
from logoseek.errors import UnknownMark, UsageError
from logoseek.marks import Mark, Progress, Record, no_progress
from logoseek.store import codec
from logoseek.store.cache import ResultCache
from logoseek.store.change import Change
from logoseek.store.check import check
from logoseek.store.folder import CACHE
from logoseek.store.snapshot import Snapshot
from logoseek.store.store import Store

if TYPE_CHECKING:
    from logoseek.query.search import StoredSearcher


class Index(IndexCalls):
    """A folder of marks that can be searched by picture. Any number of threads and processes may use it at once."""

    def __init__(
        self, store: Store, *, readonly: bool, device: str, cache: bool, exact: bool, progress: Progress
    ) -> None:
        self._store, self._readonly, self._exact = store, readonly, exact
        self._device, self._progress = device, progress
        self._cache = ResultCache(store.folder / CACHE) if cache and store.writable else None
        self._searcher: StoredSearcher | None = None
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

    @property
    def path(self) -> Path:
        return self._store.folder

    @property
    def generation(self) -> int:
        """Grows with every change to the marks or their details, by any process."""
        with self._store.read() as snapshot:
            return snapshot.head.generation

    def update_many(self, changes: Changes) -> None:
        """Apply pairs of an id and the arguments of `update`: all of them, or none if one is wrong."""
        changes = list(changes)
        self._require_writable()
        with self._store.write() as change:
            apply_changes(change, changes)

    def remove_many(self, ids: Iterable[str]) -> list[str]:
        """Remove marks in one commit, and return the ids that were there."""
        ids = list(several(ids))
        self._require_writable()
        with self._store.write() as change:
            return [id for id in ids if change.remove(id)]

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
                yield snapshot.record(number)

    def __len__(self) -> int:
        with self._store.read() as snapshot:
            return snapshot.head.count

    def __contains__(self, id: object) -> bool:
        with self._store.read() as snapshot:
            return snapshot.number(id) is not None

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

    def _require_writable(self) -> None:
        super()._require_writable()
        self._store.require_writable()

    def _commit(self, records: Sequence[Record]) -> None:
        self._store.add(records)

    def _spread(self, jobs: int | None) -> Callable[..., Iterator[tuple[Any, Any]]]:
        from logoseek.query.tasks import in_order

        return partial(in_order, jobs=jobs)

    def is_prepared(self, preset: Any = "default") -> bool:
        from logoseek.query.presets import resolve
        from logoseek.query.stored import is_complete

        with self._store.read() as snapshot:
            return is_complete(snapshot, resolve(preset))

    def _refresh(self) -> None:
        if self.is_prepared():
            self.prepare()

    def _searching(self) -> StoredSearcher:
        with self._lock:
            if self._searcher is None:
                from logoseek.query.search import StoredSearcher
                from logoseek.query.stored import Catalogue

                catalogue = Catalogue(self._store, exact=self._exact, progress=self._progress)
                self._searcher = StoredSearcher(catalogue, self._cache, self._device, self._exact)
            return self._searcher


def apply_changes(change: Change, changes: Changes) -> None:
    for id, details in changes:
        if unknown := set(details) - {"meta", "origin"}:
            raise UsageError(f"an update sets meta or origin, not {unknown.pop()!r}")
        number = _number(change, id)
        _, meta, origin = change.details(number)
        meta = details.get("meta", meta)
        change.set_details(number, id, {} if meta is None else meta, details.get("origin", origin))


def _number(snapshot: Snapshot, id: str) -> int:
    number = snapshot.number(id)
    if number is None:
        raise UnknownMark(id)
    return number
