"""Which ids a file may take: those that a table gives it, or one made from its path."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from logoseek.errors import UsageError
from logoseek.ingest.fingerprints import Fingerprints
from logoseek.ingest.ledger import Entry, Ledger
from logoseek.ingest.report import Report
from logoseek.ingest.table import Row
from logoseek.ingest.walk import File, is_gone
from logoseek.store.marks import page_name

RowsById = dict[str | None, Row]


def merge_rows(rows: Sequence[Row]) -> RowsById:
    """One row for each id of a file. Raises UsageError if two of them disagree about a field."""
    merged: RowsById = {}
    for row in rows:
        first = merged.setdefault(row.id, row)
        if first is not row:
            if any(first.meta.get(field) != row.meta.get(field) for field in first.fields & row.fields):
                raise UsageError(f"{first.place} and {row.place} of the table differ; drop one, or give each an id")
            merged[row.id] = replace(first, meta=first.meta | row.meta, fields=first.fields | row.fields)
    return merged


def own_marks(ledger: Ledger, file: File, rows: RowsById) -> list[Entry]:
    """The marks that go on following a file. New content under a new id is a reused name, and not an edit."""
    entries = ledger.at(file.path)
    if rows and not rows.keys() <= {None, *(entry.file_id for entry in entries)}:
        return [entry for entry in entries if entry.shows(file)]
    return entries


class Ids:
    def __init__(self, ledger: Ledger, fingerprints: Fingerprints, report: Report) -> None:
        self.ledger, self.fingerprints, self.report = ledger, fingerprints, report
        self.given: dict[str, File] = {}  # the ids given out in this run
        self.word_marks: set[Entry] = set()  # those that a row with their id now gives a picture

    def settle(
        self, files: Mapping[str, File], pages: Mapping[str, int], rows: dict[str, RowsById], replace: bool
    ) -> list[File]:
        """Give files their rows' ids. A row whose id belongs to another mark is reported, and taken out of `rows`.

        Returns the files that have gained a mark which has their picture, and has to be read again.
        """
        taken: list[tuple[File, Row, int, Entry]] = []
        refused: dict[tuple[str, str | None], str] = {}
        for path in sorted(rows, key=lambda path: not self.ledger.by_path.get(path)):
            file, by_id = files[path], rows[path]
            for row in by_id.values():
                for page in range(pages[path] if row.id else 0):
                    id = page_name(row.id or "", page)
                    if (other := self.given.setdefault(id, file)) is not file:
                        refused.setdefault((path, row.id), f"its id, {id}, is also the id of {other.shown}")
                    elif (holder := self.ledger.get(id)) and not self._is_own(holder, file, by_id):
                        taken.append((file, row, page, holder))

        fileless = {holder for *_, holder in taken if not holder.path or holder.superseded or is_gone(holder.path)}
        self.fingerprints.read((file.path, page) for file, _, page, holder in taken if holder in fileless)
        same = {
            holder
            for file, _, page, holder in taken
            if holder.shows(file) or (holder in fileless and self.fingerprints.same(holder.id, (file.path, page)))
        }
        self.word_marks = {holder for *_, holder in taken if holder not in same and self.ledger.is_word_mark(holder)}
        disputed = [
            (file, row, holder)
            for file, row, _, holder in taken
            if holder not in same and holder not in self.word_marks
        ]
        if not replace and (refused or not all(_renumbered(holder, row, files, rows) for _, row, holder in disputed)):
            for file, row, holder in disputed:
                message = f"its id, {holder.id}, belongs to {source(holder)}; change the id, or pass --replace"
                refused.setdefault((file.path, row.id), message)

        for (path, file_id), message in refused.items():
            self.report.fail(files[path].shown, message)
            del rows[path][file_id]
        for file, row, page, holder in taken:
            if (file.path, row.id) in refused:
                continue
            if holder in same:
                if not holder.shows(file):
                    self.ledger.update(holder, digest=file.digest, page=page, pages=pages[file.path], reader=0)
                self.ledger.attach(holder, file)
                self.ledger.update(holder, file_id=row.id, id_from_table=True)
            else:
                self.ledger.detach(holder)
        return [file for file, _, _, holder in taken if holder in same and not holder.is_current(file)]

    def from_path(self, file: File, pages: int) -> str:
        """The file's usual id, or else the shortest longer end of its path that no other mark has."""
        steps = file.path.split(os.sep)
        longer = ("/".join(steps[-count:]) for count in range(file.name.count("/") + 2, len(steps)))
        numbered = (f"{number}/{file.name}" for number in itertools.count(2))
        candidates = itertools.chain([file.name], longer, numbered)
        id = next(id for id in candidates if self._take((page_name(id, page) for page in range(pages)), file))
        if id != file.name:
            self.report.warn(file.shown, f"another mark has the id {file.name}, so this one is {id}")
        return id

    def for_page(self, file: File, file_id: str, page: int) -> str:
        """The id for a new page. The usual one is taken if the page that had it has moved."""
        usual = page_name(file_id, page)
        holder = self.ledger.get(usual)
        if self.given.get(usual) is file and holder not in self.ledger.by_path.get(file.path, ()):
            return usual
        numbered = (f"{file_id}#page={page + 1}-{number}" for number in itertools.count(2))
        return next(id for id in itertools.chain([usual], numbered) if self._take([id], file))

    def _is_own(self, holder: Entry, file: File, rows: RowsById) -> bool:
        if holder.path != file.path:
            return False
        if holder.shows(file) and not holder.superseded:
            return True
        return any(entry.file_id == holder.file_id for entry in own_marks(self.ledger, file, rows))

    def _take(self, ids: Iterable[str], file: File) -> bool:
        ids = list(ids)
        if any(id in self.given or self.ledger.get(id) for id in ids):
            return False
        self.given.update(dict.fromkeys(ids, file))
        return True


def _renumbered(holder: Entry, row: Row, files: Mapping[str, File], rows: Mapping[str, RowsById]) -> bool:
    """Whether a mark's id can pass with nothing lost: the table gives its file another, and sets all its fields."""
    others = rows.get(holder.path)
    if not others or None in others or holder.file_id in others:
        return False
    return holder.shows(files[holder.path]) and holder.meta.keys() <= row.fields


def source(entry: Entry) -> str:
    return f"a mark from {entry.path}" if entry.path else "a mark that was added without a file"
