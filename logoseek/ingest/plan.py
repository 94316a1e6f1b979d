"""Work out what a run has to do to an index, without doing any of it."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from logoseek.errors import UsageError
from logoseek.ingest.ledger import Ledger, gives_way
from logoseek.ingest.report import Report
from logoseek.ingest.table import Row
from logoseek.ingest.walk import File, Listing, is_gone
from logoseek.marks import page_name


@dataclass(slots=True)
class Wanted:
    """A mark as it should be."""

    id: str
    meta: dict[str, Any]
    file: File
    page: int
    pages: int


@dataclass
class Plan:
    ledger: Ledger
    rows: Mapping[str, Sequence[Row]]  # by path
    report: Report
    replace: bool = False
    describe: list[Wanted] = field(default_factory=list)
    amend: list[Wanted] = field(default_factory=list)  # the picture is as it was
    outdated: dict[str, list[str]] = field(default_factory=dict)  # by path: ids to drop once the new ones are in

    def __post_init__(self) -> None:
        self._table_ids = {row.id: row for rows in self.rows.values() for row in rows if row.id is not None}

    def include(self, file: File, pages: int) -> None:
        """Raises UsageError, and leaves the file's marks as they are, if its ids are in dispute."""
        wanted = [
            Wanted(page_name(id, page), meta, file, page, pages)
            for id, meta in self._details(file, pages).items()
            for page in range(pages)
        ]
        for mark in wanted:
            self._settle_id(mark)
        own = {held.id: held for held in self.ledger.by_path.get(file.path, ())}
        for mark in wanted:
            self.ledger.claimed[mark.id] = file
            held = own.pop(mark.id, None)
            if held is None or not held.shows(file):
                self.describe.append(mark)
                continue
            if held.meta != mark.meta or (held.path, held.stamp) != (file.path, file.stamp):
                self.amend.append(mark)
            if held.meta == mark.meta:
                self.report.unchanged += 1
        if own:
            self.outdated[file.path] = list(own)

    def _details(self, file: File, pages: int) -> dict[str, dict[str, Any]]:
        """The file's metadata under each of its ids. Without a row, it keeps what it has."""
        kept = {held.file_id: held.meta for held in reversed(self.ledger.by_path.get(file.path, ()))}
        rows = self.rows.get(file.path)
        if not rows:
            return kept or {self._new_id(file, pages): {}}
        own_id = None
        if any(row.id is None for row in rows):
            own_id = next((id for id in kept if id not in self._table_ids), None) or self._new_id(file, pages)
        chosen: dict[str, Row] = {}
        for row in rows:
            first = chosen.setdefault(row.id or own_id or "", row)
            if first.meta != row.meta:
                raise UsageError(f"{first.place} and {row.place} of the table differ; drop one, or give each an id")
        return {id: row.meta for id, row in chosen.items()}

    def _new_id(self, file: File, pages: int) -> str:
        id = self.ledger.free_id(file, pages, self._table_ids)
        if id != file.name:
            self.report.warn(file.shown, f"another mark has the id {file.name}, so this one is {id}")
        return id

    def _settle_id(self, mark: Wanted) -> None:
        if other := self.ledger.claimed.get(mark.id):
            raise UsageError(f"its id, {mark.id}, is also the id of {other.shown}")
        held = self.ledger.rival(mark.id, mark.file)
        if held is None:
            return
        holder = held.path or "a mark that was added without a file"
        if not (self.replace or gives_way(held, self.rows)):
            raise UsageError(f"its id, {mark.id}, belongs to {holder}; change the id, or pass --replace")
        self.report.warn(mark.file.shown, f"takes over the id {mark.id} from {holder}")


def refuse_unsafe_prune(paths: Sequence[str], listing: Listing) -> None:
    """A folder that is missing or empty is more often an unmounted drive than a wish to drop every mark."""
    for path in paths:
        real = os.path.realpath(path)
        if real in listing.folders and not _holds_pictures(real, listing) and not _linked_pictures(path, listing):
            raise UsageError(f"{path} holds no pictures, so --prune refuses to drop all of its marks")
        if is_gone(real):
            raise UsageError(f"{path} is missing, so --prune refuses to drop its marks")


def gone_ids(ledger: Ledger, listing: Listing) -> list[str]:
    """Marks whose files lay in the walked folders and are surely no longer there."""
    missing = [path for path in ledger.by_path if path not in listing.files]
    if not missing:
        return []
    inside = tuple(_prefix(folder) for folder in listing.folders if _holds_pictures(folder, listing))
    unread = tuple(map(_prefix, listing.unread))
    gone = (path for path in missing if path.startswith(inside) and not path.startswith(unread) and is_gone(path))
    return [held.id for path in gone for held in ledger.by_path[path] if held.id not in ledger.claimed]


def _prefix(folder: str) -> str:
    return folder.rstrip(os.sep) + os.sep


def _holds_pictures(folder: str, listing: Listing) -> bool:
    prefix = _prefix(folder)
    return any(path.startswith(prefix) for path in listing.files)


def _linked_pictures(shown: str, listing: Listing) -> bool:
    prefix = _prefix(shown)
    return any(file.shown.startswith(prefix) for file in listing.files.values())
