"""An index's marks, by id. A sharded index has a class with the same calls."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from logoseek.errors import StoreError, UnknownMark, UsageError
from logoseek.runtime import devices
from logoseek.store.absent import Absent, sentences
from logoseek.store.check import check
from logoseek.store.facets import Facets, Question, Tally
from logoseek.store.listing import Page, page_of
from logoseek.store.marks import Mark, Progress, Record
from logoseek.store.selection import Selections
from logoseek.store.snapshot import Snapshot
from logoseek.store.store import Store
from logoseek.where import Condition

Changes = Iterable[tuple[str, Mapping[str, Any]]]
"""Pairs of an id and a new `meta`, `origin` or both."""
FeatureSizes = list[tuple[dict[str, int], list[str]]]
"""The bytes in each column of features, with the ids of all the marks that have those sizes."""


class _Rehearsed(Exception):
    pass


class Catalogue:
    def __init__(self, store: Store, progress: Progress) -> None:
        self.store, self.folder, self.progress, self.selections = store, store.folder, progress, Selections()
        self._facets = Facets(self.selections)

    def add(self, records: Sequence[Record]) -> None:
        self.store.add(records)

    def update(self, changes: Changes, rehearse: bool = False) -> None:
        """A rehearsal raises what the update would, and changes nothing."""
        with suppress(_Rehearsed), self.store.write() as change:
            for id, details in changes:
                if unknown := set(details) - {"meta", "origin"}:
                    raise UsageError(f"an update sets meta or origin, not {unknown.pop()!r}")
                _, meta, origin = change.details(number := _number(change, id))
                meta = details.get("meta", meta)
                change.set_details(number, id, {} if meta is None else meta, details.get("origin", origin))
            if rehearse:
                raise _Rehearsed

    def remove(self, ids: Sequence[str]) -> list[str]:
        with self.store.write() as change:
            return [id for id in ids if change.remove(id)]

    def get(self, id: str) -> Mark:
        with self.store.read() as snapshot:
            number = _number(snapshot, id)
            return Mark(*snapshot.details(number), snapshot.picture(number))

    def has(self, id: object) -> bool:
        with self.store.read() as snapshot:
            return snapshot.number(id) is not None

    def marks(self, pictures: bool, after: str | None) -> Iterator[Mark]:
        with self.store.read() as snapshot:
            for number in snapshot.listing(after):
                yield Mark(*snapshot.details(number), snapshot.picture(number) if pictures else b"")

    def marks_from(self, paths: Sequence[str], digests: Sequence[str]) -> list[Mark]:
        with self.store.read() as snapshot:
            numbers = {*snapshot.numbers_from("path", paths), *snapshot.numbers_from("digest", digests)}
            return sorted((Mark(*snapshot.details(number), b"") for number in numbers), key=lambda mark: mark.id)

    def records(self) -> Iterator[Record]:
        with self.store.read() as snapshot:
            yield from map(snapshot.record, map(int, snapshot.live().nonzero()[0]))

    def count(self) -> int:
        with self.store.read() as snapshot:
            return snapshot.head.count

    def generation(self) -> int:
        with self.store.read() as snapshot:
            return snapshot.head.generation

    def fields(self) -> list[str]:
        with self.store.read() as snapshot:
            return snapshot.field_names()

    def absent(self, conditions: tuple[Condition, ...]) -> list[Absent]:
        with self.store.read() as snapshot:
            return self.selections.absent(snapshot, conditions)

    def absent_values(self, conditions: tuple[Condition, ...]) -> list[str]:
        return sentences(self.absent(conditions))

    def pages(self, conditions: tuple[Condition, ...], after: str | None, limit: int) -> list[Page]:
        """One from each store, as for `tallies`."""
        with self.store.read() as snapshot:
            return [page_of(self.selections, snapshot, conditions, after, limit)]

    def tallies(self, question: Question) -> list[Tally]:
        with self.store.read() as snapshot:
            return [self._facets.tally(snapshot, question)]

    def columns(self) -> list[str]:
        """The columns of features that some marks have."""
        with self.store.read() as snapshot:
            return sorted(snapshot.head.complete)

    def has_columns(self, columns: Sequence[str]) -> bool:
        """Whether every mark has these columns of features."""
        with self.store.read() as snapshot:
            return all(snapshot.head.complete.get(column, 0) == snapshot.head.next_number for column in columns)

    def info(self, device: str) -> dict[str, Any]:
        with self.store.read() as snapshot:
            return {
                "marks": snapshot.head.count,
                "format": snapshot.head.format,
                "generation": snapshot.head.generation,
                "fields": snapshot.field_names(),
                "features": sorted(snapshot.head.complete),
                "bytes": self.store.disk_bytes(),
                "writable": self.store.writable,
                **devices.describe(device),
            }

    def check(self) -> list[str]:
        return check(self.store, self.progress)

    def feature_sizes(self) -> FeatureSizes:
        """Of the marks that can be read."""
        groups = defaultdict(list)
        with suppress(StoreError), self.store.read() as snapshot:
            for number in snapshot.live().nonzero()[0].tolist():
                with suppress(StoreError):
                    sizes = tuple((column, len(blob)) for column, blob in snapshot.features(number).items())
                    groups[sizes].append(snapshot.details(number)[0])
        return [(dict(sizes), ids) for sizes, ids in groups.items()]

    def backup(self, folder: Path) -> None:
        self.store.backup(folder)

    def require_writable(self) -> None:
        self.store.require_writable()

    def close(self) -> None:
        self.store.close()


def _number(snapshot: Snapshot, id: str) -> int:
    number = snapshot.number(id)
    if number is None:
        raise UnknownMark(id)
    return number
