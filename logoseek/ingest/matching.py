"""Pair a table's rows with files."""

from __future__ import annotations

import os
import unicodedata
from functools import cache

from logoseek.errors import UsageError
from logoseek.ingest.report import Report
from logoseek.ingest.table import Row, Table
from logoseek.ingest.walk import File, Listing


def match_rows(table: Table, listing: Listing, report: Report) -> dict[str, list[Row]]:
    """Each file's rows, by its path. Rows with no file are reported.

    A path is first taken as it stands, from the table's folder. Failing that, it may be the end of just one file's
    path, whatever its case and with or without the extension.
    """
    folder = os.path.realpath(table.path.parent)
    real_folder = cache(os.path.realpath)
    matched: dict[str, list[Row]] = {}
    loose = []
    elsewhere = 0
    for number, row in enumerate(table.rows):
        path = os.path.join(folder, row.file.replace("\0", ""))
        if path not in listing.files:
            parent, name = os.path.split(path.replace("\\", "/"))
            path = os.path.join(real_folder(parent), name)
        if path in listing.files:
            matched.setdefault(path, []).append(row)
        else:
            loose.append((number, row, path))

    endings = _Endings(listing)
    unmatched = {}
    # Fuller paths choose first, so that the row of a deleted a.png cannot land on sub/a.png, which has its own.
    for number, row, path in sorted(loose, key=lambda entry: -len(_steps(entry[1].file))):
        files = endings.find(row.file)
        if os.path.isfile(path) and not (len(files) == 1 and os.path.samefile(files[0].path, path)):
            elsewhere += 1
        elif len(files) == 1 and _spelled_alike(row, matched.get(files[0].path, [row])[0]):
            matched.setdefault(files[0].path, []).append(row)
        elif len(files) > 1:
            unmatched[number] = f"{row.file} could be {files[0].shown} or {files[1].shown}; give more of its path"
        else:
            unmatched[number] = f"no picture file matches {row.file}" if row.file else "the row names no file"

    for number, message in sorted(unmatched.items()):
        row = table.rows[number]
        is_footnote = not os.path.splitext(row.file)[1] and (row.id is None or not row.file)
        report.warn(f"{table.path}, {row.place}", message, failed=not is_footnote)
    if elsewhere:
        report.warn(str(table.path), f"{elsewhere:,} of its rows name files outside the paths given, and are not used")
    if listing.files and not matched and not elsewhere:
        raise UsageError(f"{table.path}: no row names any of the files, so nothing was added")
    return matched


def _spelled_alike(a: Row, b: Row) -> bool:
    return a is b or _steps(a.file) == _steps(b.file)


def _steps(path: str) -> tuple[str, ...]:
    folded = unicodedata.normalize("NFC", path.strip(' "')).casefold().replace("\\", "/")
    return tuple(step for step in folded.split("/") if step not in ("", ".", ".."))


class _Endings:
    """Files by the last steps of their paths. Each table is made when a row first needs it."""

    def __init__(self, listing: Listing) -> None:
        self.files = listing.files.values()
        self.below: dict[str, list[File]] = {}
        for file in self.files:
            self.below.setdefault(file.name.partition("/")[2], []).append(file)
        self.table = cache(self._table)

    def find(self, spelled: str) -> list[File]:
        steps = _steps(spelled)
        if not steps:
            return []
        if found := self.below.get(spelled.replace("\\", "/")):
            return found
        for form in ("below", "path", "name", "stem"):
            if found := self.table(form, 0 if form == "below" else len(steps)).get(steps):
                return found
        # A path from another machine: its end must be the file's whole path below the given folder.
        if spelled.startswith(("/", "\\")) or spelled[1:2] == ":":
            for start in range(1, len(steps)):
                if found := self.table("below", 0).get(steps[start:]):
                    return found
        return []

    def _table(self, form: str, length: int) -> dict[tuple[str, ...], list[File]]:
        table: dict[tuple[str, ...], list[File]] = {}
        for file in self.files:
            if form == "below":
                key = _steps(file.name)[1:]
            else:
                whole = {"path": file.path, "name": file.name, "stem": os.path.splitext(file.path)[0]}[form]
                key = _steps(whole)[-length:]
            table.setdefault(key, []).append(file)
        return table
