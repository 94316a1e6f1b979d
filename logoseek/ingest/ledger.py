"""Which file each mark of an index came from."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from logoseek.errors import PictureError, StoreError
from logoseek.index import Index
from logoseek.indexer.decode import READER_VERSION
from logoseek.indexer.wordmark import is_drawn
from logoseek.ingest.walk import File
from logoseek.store.marks import Mark, page_name, resolved


@dataclass(slots=True, eq=False)
class Entry:
    """A mark's id and metadata, then the keys of its origin. A mark that came from no file has no path."""

    id: str
    meta: dict[str, Any]
    path: str = ""
    stamp: list[int] | None = None
    digest: str | None = None
    page: int = 0
    pages: int = 0
    reader: int = 0
    mount: str = ""  # where the file's drive was mounted, unless at the root
    file_id: str = ""  # the id that the pages of a file share, without a page number
    id_from_table: bool = False
    superseded: bool = False  # the file now has other content, or no longer has this page
    renamed_to: str = ""  # a file id; stored before renaming starts, so that an interrupted run can finish it

    def shows(self, file: File) -> bool:
        """Whether the mark was made from the file's present content."""
        return (self.path, self.stamp) == (file.path, file.stamp) or (bool(self.digest) and self.digest == file.digest)

    def is_current(self, file: File) -> bool:
        return self.reader >= READER_VERSION and self.shows(file)

    def origin(self) -> dict[str, Any]:
        """Keys that say nothing are left out, since every rerun reads every origin."""
        origin = {key: value for key in ORIGIN_KEYS if (value := getattr(self, key)) or key in ("stamp", "page")}
        if page_name(self.file_id, self.page) == self.id:
            del origin["file_id"]
        return origin


ORIGIN_KEYS = dict.fromkeys(Entry.__slots__[2:]).keys()


def _entry(mark: Mark) -> Entry:
    origin = mark.origin or {}
    if not (
        isinstance(origin.get("path"), str) and isinstance(origin.get("page"), int) and origin.keys() <= ORIGIN_KEYS
    ):
        return Entry(mark.id, mark.meta)
    entry = Entry(mark.id, mark.meta, **origin)
    entry.file_id = entry.file_id or mark.id.removesuffix(page_name("", entry.page))
    if not entry.reader:
        # Until `add` has read the file with a numbered reader, only its form shows where an id came from.
        folder, name = os.path.split(entry.file_id)
        entry.id_from_table |= not folder or name != os.path.basename(entry.path)
    if "stamp" not in origin:  # `Index.add` wrote it
        if entry.id_from_table or not os.path.isabs(entry.file_id):
            return Entry(mark.id, mark.meta)
        entry.path = resolved(entry.path)
    return entry


class Ledger:
    """The marks that concern a run, with the changes that it means to store.

    With `whole` it reads every mark once. Otherwise it asks the index for those that it needs.
    """

    def __init__(self, index: Index, *, whole: bool) -> None:
        self.index, self.whole = index, whole
        self.by_id: dict[str, Entry] = {}
        self.by_path: dict[str, list[Entry]] = {}
        self.changed: dict[str, Entry] = {}
        self.mount_of = lru_cache(maxsize=None)(self._mount_of)
        if whole:
            self._enter(index.marks(pictures=False))

    def load(self, *, paths: Iterable[str] = (), digests: Iterable[str] = ()) -> None:
        if not self.whole:
            paths, digests = list(paths), list(digests)
            if paths or digests:
                self._enter(self.index.marks_from(paths=paths, digests=digests))

    def get(self, id: str) -> Entry | None:
        if not self.whole and id not in self.by_id and id in self.index:
            self._enter([self.index.get(id)])
        return self.by_id.get(id)

    def at(self, path: str) -> list[Entry]:
        """The marks that follow the file at a path."""
        return [entry for entry in self.by_path.get(path, ()) if not entry.superseded]

    def is_word_mark(self, entry: Entry) -> bool:
        """Whether the mark's picture was drawn from its name. False for a damaged mark."""
        try:
            return is_drawn(self.index.get(entry.id).picture)
        except (PictureError, StoreError):
            return False

    def with_content_of(self, files: Collection[File]) -> list[Entry]:
        """Files are hashed only if some mark could have come from one of their size."""
        if self.whole:
            sizes = {entry.stamp[0] for entry in self.by_id.values() if entry.stamp}
            files = [file for file in files if file.stamp[0] in sizes]
        digests = {file.digest for file in files if file.digest}
        self.load(digests=digests)
        return [entry for entry in self.by_id.values() if entry.digest in digests] if digests else []

    def update(self, entry: Entry, **values: Any) -> None:
        for key, value in values.items():
            if getattr(entry, key) != value:
                setattr(entry, key, value)
                self.changed[entry.id] = entry

    def attach(self, entry: Entry, file: File) -> None:
        """Make a mark follow a file that has its content."""
        self.detach(entry)
        self.by_path.setdefault(file.path, []).append(entry)
        self.update(entry, superseded=False, **self.place(file))

    def detach(self, entry: Entry) -> None:
        if entry in (entries := self.by_path.get(entry.path, [])):
            entries.remove(entry)

    def place(self, file: File) -> dict[str, Any]:
        """The part of an origin that says where a file is."""
        return {"path": file.path, "stamp": file.stamp, "mount": self.mount_of(os.path.dirname(file.path))}

    def _mount_of(self, folder: str) -> str:
        if (parent := os.path.dirname(folder)) == folder:
            return ""
        return folder if os.path.ismount(folder) else self.mount_of(parent)

    def _enter(self, marks: Iterable[Mark]) -> None:
        for mark in marks:
            if mark.id not in self.by_id:
                entry = self.by_id[mark.id] = _entry(mark)
                if entry.path:
                    self.by_path.setdefault(entry.path, []).append(entry)
