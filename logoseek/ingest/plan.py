"""Work out which marks each file should have, without changing the index."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from logoseek.errors import LogoseekError, UsageError
from logoseek.indexer.decode import READER_VERSION
from logoseek.ingest.fingerprints import Fingerprints
from logoseek.ingest.ids import Ids, RowsById, merge_rows, own_marks, source
from logoseek.ingest.ledger import Entry, Ledger
from logoseek.ingest.pages import count_pages
from logoseek.ingest.report import Report
from logoseek.ingest.table import Row
from logoseek.ingest.walk import File
from logoseek.store.marks import Progress, page_name

ByPage = dict[int, Entry]


@dataclass(slots=True)
class Step:
    """A page to describe, and store as a mark."""

    entry: Entry
    file: File
    note: str = ""  # what to tell the user, if it takes the place of another mark or picture


class Plan:
    """Changes to details and origins gather in the ledger, and the rest here."""

    def __init__(self, ledger: Ledger, fingerprints: Fingerprints, report: Report, replace: bool) -> None:
        self.ledger, self.fingerprints, self.report, self.replace = ledger, fingerprints, report, replace
        self.ids = Ids(ledger, fingerprints, report)
        self.pages: dict[str, int] = {}  # by path, of the files that can be opened
        self.steps: list[Step] = []
        self.removals: list[tuple[Entry, str]] = []  # each waits until the mark with this id is stored
        self.renamed: dict[str, Entry] = {}  # by new id
        self.updated: set[str] = set()  # the ids of marks that change
        self.refused: set[str] = set()  # the paths of files with a row that cannot be used

    def make(
        self, files: Mapping[str, File], rows: Mapping[str, Sequence[Row]], jobs: int | None, progress: Progress
    ) -> None:
        self._compare(self._count_pages(files, jobs, progress))
        merged = {}
        for path in filter(self.pages.__contains__, rows):
            try:
                merged[path] = merge_rows(rows[path])
            except UsageError as error:
                self.report.fail(files[path].shown, error)
        self._compare(self.ids.settle(files, self.pages, merged, self.replace))
        self.refused = {path for path in rows for row in rows[path] if row.id not in merged.get(path, ())}
        for path, file in files.items():
            if path in self.pages and (path not in rows or merged.get(path)):
                self._include(file, merged.get(path, {}))

    def origin(self, step: Step) -> dict[str, Any]:
        for key, value in self._reading(step.file).items():
            setattr(step.entry, key, value)
        return step.entry.origin()

    def fail(self, subject: str, error: Exception, kept: Sequence[str]) -> None:
        """Report a file or page that cannot be read, with the marks that stay as they were."""
        message = str(error)
        if kept:
            command = ["logoseek", "remove", str(self.ledger.index.path), *["--"] * kept[0].startswith("-"), *kept]
            message += f"; its earlier mark is kept until you run: {shlex.join(command)}"
        self.report.fail(subject, message)

    def _count_pages(self, files: Mapping[str, File], jobs: int | None, progress: Progress) -> list[File]:
        """Returns the files that have a mark from other content or from an older reader."""
        stale = {}
        for path, file in files.items():
            for entry in self.ledger.at(path):
                if entry.is_current(file):
                    self.pages[path] = entry.pages
                else:
                    stale[path] = file
        unknown = [path for path in files if path not in self.pages]
        for path, count in count_pages(unknown, jobs=jobs, progress=progress).items():
            if isinstance(count, LogoseekError):
                self.fail(files[path].shown, count, [entry.id for entry in self.ledger.at(path)])
            else:
                self.pages[path] = count
        return [file for path, file in stale.items() if path in self.pages]

    def _compare(self, files: Iterable[File]) -> None:
        """Read the files whose pictures may be stored already. An edited file of one page is simply described."""
        files = [
            file
            for file in files
            if self.pages[file.path] > 1 or any(e.pages != 1 or e.shows(file) for e in self.ledger.at(file.path))
        ]
        self.fingerprints.read((file.path, page) for file in files for page in range(self.pages[file.path]))

    def _include(self, file: File, rows: RowsById) -> None:
        pages, entries = self.pages[file.path], self.ledger.by_path.get(file.path, [])
        if pages == len(entries) == 1 and entries[0].is_current(file) and not entries[0].superseded:
            row = rows.get(entries[0].file_id) or rows.get(None)
            if len(rows) == bool(row):  # The usual case of a rerun needs none of what follows.
                return self._keep(entries[0], file, row)

        grouped: dict[str, list[Entry]] = {entry.file_id: [] for entry in own_marks(self.ledger, file, rows)}
        for entry in entries:
            if entry.file_id in grouped:
                grouped[entry.file_id].append(entry)
            elif not entry.superseded:
                self._supersede(entry, file, "has new content and a new id")
        marks = {file_id: self._by_page(group, file) for file_id, group in grouped.items()}
        earlier = self._rename(marks, file, rows) if marks and None not in rows else {}
        for file_id in filter(None, rows):
            marks.setdefault(file_id, {})
        if not marks or (None in rows and marks.keys() <= rows.keys()):
            marks[self.ids.from_path(file, pages)] = {}

        for file_id, by_page in marks.items():
            row = rows.get(file_id) or rows.get(None)
            from_table = file_id in rows or any(entry.id_from_table for entry in by_page.values())
            shared = _shared_details(by_page.values())
            for page in range(pages):
                if page in by_page:
                    self._keep(by_page[page], file, row)
                # One page that `Index.add` stored is no reason to store the others twice.
                elif from_table or not by_page or not any(page in others for others in marks.values()):
                    id = self.ids.for_page(file, file_id, page)
                    if old := earlier.get((file_id, page)):
                        self.renamed[id] = old
                    holder = self.ledger.by_id.get(id)
                    if holder in self.ids.word_marks:
                        old, note = holder, f"gives the word mark {id} a picture"
                    else:
                        note = f"takes the id {id} from {source(holder)}" if holder else ""
                    meta = with_row(old.meta if old else shared, row)
                    entry = Entry(id, meta, page=page, file_id=file_id, id_from_table=from_table)
                    self.steps.append(Step(entry, file, note))

    def _by_page(self, entries: Sequence[Entry], file: File) -> ByPage:
        """Pair the marks of one file id with the file's pages: by their pictures first, and then by their numbers."""
        paired = {entry.page: entry for entry in entries if not entry.superseded and entry.is_current(file)}
        stale = [entry for entry in entries if paired.get(entry.page) is not entry]
        free: dict[bytes, list[int]] = {}
        for page in range(self.pages[file.path]):
            if page not in paired and (fingerprint := self.fingerprints.of_page.get((file.path, page))):
                free.setdefault(fingerprint, []).append(page)
        unpaired = []
        for entry in sorted(stale, key=lambda entry: (entry.superseded, entry.page)):
            if free and (alike := free.get(self.fingerprints.of_mark(entry.id))):
                alike.remove(page := entry.page if entry.page in alike else alike[0])
                paired[page] = entry
                self.ledger.update(entry, page=page, superseded=False, **self._reading(file))
            elif not entry.superseded:
                unpaired.append(entry)
        for entry in unpaired:
            if entry.page >= self.pages[file.path] or paired.setdefault(entry.page, entry) is not entry:
                self._supersede(entry, file, "has lost a page")
        return paired

    def _rename(self, marks: dict[str, ByPage], file: File, rows: RowsById) -> dict[tuple[str, int], Entry]:
        """Take out of `marks` those that make way for the table's ids. Returns them by new file id and page.

        An id made from a path makes way for a new one. An id from an earlier table does so only under `replace`.
        """
        new_ids = [id for id in rows if id and id not in marks]
        earlier: dict[tuple[str, int], Entry] = {}
        for file_id in [file_id for file_id in marks if file_id not in rows]:
            entries = marks[file_id].values()
            target = next((entry.renamed_to for entry in entries if entry.renamed_to in marks), None)
            if not target and new_ids and (self.replace or not any(entry.id_from_table for entry in entries)):
                target = new_ids.pop(0)
            if not target and self.replace:
                target = next(iter(rows), None)
            if target:
                for page, entry in marks.pop(file_id).items():
                    self.ledger.update(entry, renamed_to=target)
                    self.removals.append((entry, page_name(target, page)))
                    earlier.setdefault((target, page), entry)
            elif new_ids:
                self.report.warn(file.shown, f"is also the mark {file_id}, which is kept; --replace would drop it")
        return earlier

    def _keep(self, entry: Entry, file: File, row: Row | None) -> None:
        if row and (meta := with_row(entry.meta, row)) != entry.meta:
            self.ledger.update(entry, meta=meta)
            self.updated.add(entry.id)
        if row and row.id and not entry.id_from_table:
            self.ledger.update(entry, id_from_table=True)
        if not entry.is_current(file):
            cause = "is now read differently" if entry.shows(file) else "has changed"
            self.steps.append(Step(entry, file, f"{cause}, so the mark {entry.id} has a new picture"))
            return
        if entry.stamp != file.stamp:
            self.ledger.update(entry, **self.ledger.place(file))
        self.report.unchanged += entry.id not in self.updated

    def _supersede(self, entry: Entry, file: File, cause: str) -> None:
        self.ledger.update(entry, superseded=True)
        self.report.warn(file.shown, f"{cause}; the earlier mark {entry.id} is kept")

    def _reading(self, file: File) -> dict[str, Any]:
        """The part of an origin that says what was read, where, and by which reader."""
        content = {"digest": file.digest, "pages": self.pages[file.path], "reader": READER_VERSION}
        return self.ledger.place(file) | content


def with_row(meta: dict[str, Any], row: Row | None) -> dict[str, Any]:
    """A row sets the fields that it has columns for, and an empty cell clears its field."""
    if row is None:
        return meta
    if meta.keys() <= row.fields:
        return row.meta
    return {name: value for name, value in meta.items() if name not in row.fields} | row.meta


def _shared_details(pages: Iterable[Entry]) -> dict[str, Any]:
    """A new page starts with the fields on which the file's other pages agree."""
    first, *others = [entry.meta for entry in pages] or [{}]
    return {name: value for name, value in first.items() if all(meta.get(name) == value for meta in others)}
