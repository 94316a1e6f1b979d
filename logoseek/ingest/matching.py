"""Pair a table's rows with files."""

from __future__ import annotations

import os
import unicodedata
from collections.abc import Container, Sequence
from functools import cache

from logoseek.errors import UsageError
from logoseek.ingest.ledger import Ledger
from logoseek.ingest.report import Report
from logoseek.ingest.table import Row, Table
from logoseek.ingest.walk import File, Listing

Steps = tuple[str, ...]


def match_rows(table: Table, listing: Listing, ledger: Ledger, report: Report) -> dict[str, list[Row]]:
    """Each file's rows, by its path. Rows with no file are reported.

    A path is first taken as it stands, from the table's folder. Failing that, it may be the end of just one file's
    path, whatever its case and with or without the extension, unless something shows that file to be a namesake.
    """
    folder = os.path.join(os.path.realpath(table.path.parent), "")
    real_folder = cache(os.path.realpath)
    matched: dict[str, list[Row]] = {}
    loose = []
    for number, row in enumerate(table.rows):
        path = folder + row.file
        if path not in listing.files:
            path = os.path.join(folder, row.file.replace("\0", ""))
        if path not in listing.files:
            parent, name = os.path.split(path.replace("\\", "/"))
            path = os.path.join(real_folder(parent), name)
        if path in listing.files:
            matched.setdefault(path, []).append(row)
        else:
            loose.append((number, row, path))

    endings = _Endings(listing, [row.file for row in table.rows] if loose else [])
    found = [(number, row, path, endings.find(row.file)) for number, row, path in loose]
    ledger.load(
        paths=(meant for _, row, path, files in found for file in files[:1] for meant in _meant(row, path, file))
    )
    present = {path for _, _, path in loose if os.path.isfile(path)}
    confirmed = {os.path.dirname(path) for path in (*present, *matched)} if loose else set()
    elsewhere = 0
    unmatched = {}
    contenders: dict[str, list[tuple[int, Row]]] = {}
    for number, row, path, files in found:
        if path in present and not (len(files) == 1 and os.path.samefile(files[0].path, path)):
            elsewhere += 1
        elif len(files) > 1:
            unmatched[number] = f"{row.file} could be {files[0].shown} or {files[1].shown}; give more of its path"
        elif files and (path in present or not _is_namesake(files[0], row, path, ledger, confirmed)):
            contenders.setdefault(files[0].path, []).append((number, row))
        else:
            unmatched[number] = f"no picture file matches {row.file}" if row.file else "the row names no file"

    for path, rows in contenders.items():
        if len(rows) == 1 and path not in matched:
            matched[path] = [rows[0][1]]
            continue
        spellings = _best_spellings(path, [row for _, row in rows], matched.get(path, ()))
        for number, row in rows:
            if len(spellings) == 1 and _steps(row.file) in spellings:
                matched.setdefault(path, []).append(row)
            elif _steps(row.file) in spellings:
                unmatched[number] = f"{listing.files[path].shown} could be {row.file} or the file of another row"
            else:
                unmatched[number] = f"no picture file matches {row.file}"

    for number, message in sorted(unmatched.items()):
        row = table.rows[number]
        is_footnote = not os.path.splitext(row.file)[1] and (row.id is None or not row.file)
        report.warn(f"{table.path}, {row.place}", message, failed=not is_footnote)
    if elsewhere:
        report.warn(str(table.path), f"{elsewhere:,} of its rows name files outside the paths given, and are not used")
    if listing.files and not matched and not elsewhere:
        raise UsageError(f"{table.path}: no row names any of the files, so nothing was added")
    return matched


def _best_spellings(path: str, rows: Sequence[Row], exact: Sequence[Row]) -> set[Steps]:
    """Of the ways in which rows spell one file, those that agree with most of its path."""
    spellings = {_steps(row.file) for row in exact[:1] or rows}
    if len(spellings) == 1:
        return spellings
    agreement = {steps: _common_ending(steps, _steps(path)) for steps in spellings}
    return {steps for steps in spellings if agreement[steps] == max(agreement.values())}


def _common_ending(a: Steps, b: Steps) -> int:
    return sum(a[-n:] == b[-n:] for n in range(1, len(a) + 1))


def _meant(row: Row, path: str, file: File) -> set[str]:
    """The other paths that a row would name, if they were there: from the table's folder, and from the given one."""
    return {path, os.path.normpath(os.path.join(*_given_folder(file), row.file.replace("\\", "/")))} - {file.path}


def _is_namesake(file: File, row: Row, path: str, ledger: Ledger, confirmed: Container[str]) -> bool:
    """Whether the row is for a file of this machine that is missing, and only its name is like this one's.

    `confirmed` holds the folders in which other rows have found their files.
    """
    if any(ledger.at(meant) and not os.path.exists(meant) for meant in _meant(row, path, file)):
        return True
    folder = os.path.dirname(path)
    if os.path.isabs(row.file):
        return os.path.isdir(folder) and _steps(os.path.dirname(file.path)) != _steps(folder)
    return folder in confirmed and not file.path.startswith(os.path.join(folder, ""))


def _is_full(spelled: str) -> bool:
    return spelled.lstrip(' "').startswith(("/", "\\")) or spelled.lstrip(' "')[1:2] == ":"


def _steps(path: str) -> Steps:
    folded = unicodedata.normalize("NFC", path.strip(' "')).casefold().replace("\\", "/")
    return tuple(step for step in folded.split("/") if step not in ("", ".", ".."))


class _Endings:
    """Files by the last steps of their paths. Each table is made when a row first needs it."""

    def __init__(self, listing: Listing, spellings: Sequence[str]) -> None:
        self.files = listing.files.values()
        self.below: dict[str, list[File]] = {}
        for file in self.files if spellings else ():
            self.below.setdefault(file.name.partition("/")[2], []).append(file)
        self.table = cache(self._table)
        self.counterparts = cache(self._counterparts)
        self.full_paths = [_steps(spelled) for spelled in spellings if _is_full(spelled)]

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
        for start in range(1, len(steps) if _is_full(spelled) else 0):
            files = self.table("below", 0).get(steps[start:], ())
            if found := [file for file in files if steps[:start] in self.counterparts(*_given_folder(file))]:
                return found
        return []

    def _counterparts(self, parent: str, name: str) -> set[Steps]:
        """The folders of another machine that can be the given one: best, those whose paths end most like its own."""
        folders = {folder[:n] for folder in {path[:-1] for path in self.full_paths} for n in range(len(folder) + 1)}
        agreement = {folder: _common_ending(folder, _steps(parent) + _steps(name)) for folder in folders}
        if best := max(agreement.values()):
            return {folder for folder in folders if agreement[folder] == best}
        # It had another name there. Rule out the folders that lie beside it, above it or below it.
        below = self.table("below", 0)
        roots = {next((path[:n] for n in range(len(path)) if path[n:] in below), path[:-1]) for path in self.full_paths}
        beside = {_steps(other) for other in os.listdir(parent)} if os.access(parent, os.R_OK) else set()
        return {
            root
            for root in roots
            if root[-1:] not in beside
            and set(root[-2:]).isdisjoint(_steps(parent)[-1:])
            and not any(root[:n] in roots for n in range(len(root)))
        }

    def _table(self, form: str, length: int) -> dict[Steps, list[File]]:
        table: dict[Steps, list[File]] = {}
        for file in self.files:
            if form == "below":
                key = _steps(file.name)[1:]
            else:
                whole = {"path": file.path, "name": file.name, "stem": os.path.splitext(file.path)[0]}[form]
                key = _steps(whole)[-length:]
            table.setdefault(key, []).append(file)
        return table


def _given_folder(file: File) -> tuple[str, str]:
    """The path of the given folder's parent, which is empty for a file reached by a link, and the folder's name."""
    name = file.name.replace("/", os.sep)
    return file.path.removesuffix(name) if file.path.endswith(name) else "", file.name.partition("/")[0]
