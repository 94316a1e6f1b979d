"""Read a metadata table: find its header, its file and id columns, and each row's values."""

from __future__ import annotations

import io
import itertools
import json
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from logoseek.errors import UsageError
from logoseek.ingest import grid
from logoseek.ingest.columns import KINDS, Reader, code, column_reader
from logoseek.names import name_fields, name_of
from logoseek.where.values import field_name

FILE_FIELDS = (
    *("file", "filename", "filepath", "path", "imagefile", "imagefilename", "imagepath", "logofile", "logopath"),
    *("image", "picture", "logo", "artwork", "imagename"),
)
ID_FIELDS = ("id", "markid")
TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".xlsx", ".xlsm")
HEADER_WITHIN = 50  # lines with content
PICTURE_NAME = re.compile(r".+\.(png|jpe?g|gif|svgz?|tiff?|pdf|ai|webp|avif|bmp|ico|jp2|heic)", re.IGNORECASE)

Record = tuple[str, dict[str, Any], frozenset[str]]
"""Where a row is, its non-empty cells by field, and the fields that it has columns for."""


@dataclass(frozen=True)
class Row:
    place: str  # "line 7", for messages
    file: str  # as the table spells it; empty if the row names none
    id: str | None
    meta: dict[str, Any]
    fields: frozenset[str]  # the keys of `meta`, and those whose cell is empty; not the file or id column


@dataclass(frozen=True)
class Table:
    path: Path
    rows: list[Row]


def read_table(
    path: str | os.PathLike[str], *, columns: Mapping[str, str] | None = None, encoding: str = "utf-8-sig"
) -> Table:
    """Read CSV, TSV, JSON Lines or xlsx. `columns` maps a header to "file", "id" or one of `columns.KINDS`.

    Raises UsageError, naming the line and the fix, for a table that could be read in more than one way.
    """
    path = Path(path)
    kinds = {field_name(header): kind for header, kind in (columns or {}).items()}
    if unknown := set(kinds.values()) - {"file", "id", *KINDS}:
        raise UsageError(f"a column cannot be {unknown.pop()!r}; the kinds are file, id, {', '.join(KINDS)}")
    try:
        if path.suffix.lower() in (".xlsx", ".xlsm", ".xls", ".ods"):
            return Table(path, _workbook_rows(path, kinds))
        text = grid.read_text(path, encoding)
        if text.lstrip().startswith(("{", "[{", "[\n", "[\r")) or path.suffix.lower() in (".jsonl", ".ndjson"):
            return Table(path, _json_rows(text, kinds))
        return Table(path, _delimited_rows(text, kinds))
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None


def is_table(path: str) -> bool:
    return path.lower().endswith(TABLE_SUFFIXES) and not os.path.isdir(path)


def _no_file_column() -> UsageError:
    return UsageError(
        "no column names the picture files; head one 'file', or name it with --column HEADER=file, "
        "or for word marks head one 'name'"
    )


def _has_names(fields: Iterable[str], kinds: Mapping[str, str]) -> bool:
    """Whether a table with no file column can still be one of word marks."""
    return "file" not in kinds.values() and bool(name_fields(fields))


def _column_of_pictures(rows: Iterable[Iterable[tuple[str, Any]]], kinds: Mapping[str, str]) -> str:
    """The first field in which most cells name pictures, or none. A mark may be called Acme.ai."""
    votes = Counter[str]()
    for field, cell in itertools.chain.from_iterable(rows):
        if field and cell and field not in kinds:
            votes[field] += 1 if PICTURE_NAME.fullmatch(str(cell)) else -1
    return next((field for field, vote in votes.items() if vote > 0), "")


def _pick(fields: Iterable[str], role: str, kinds: Mapping[str, str]) -> str | None:
    """The field that plays the role "file" or "id"."""
    if chosen := [field for field, kind in kinds.items() if kind == role]:
        return chosen[0] if chosen[0] in fields else None
    spelled = {field.replace("_", ""): field for field in fields if field not in kinds}
    return next((spelled[name] for name in (FILE_FIELDS if role == "file" else ID_FIELDS) if name in spelled), None)


@dataclass(frozen=True)
class _Header:
    position: int
    fields: list[str]
    file_field: str  # empty in a table of word marks alone


def _find_header(lines: Sequence[grid.Line], kinds: Mapping[str, str]) -> _Header | None:
    """The widest line above the first picture's name that has a file column, or else one that has a name column.

    Failing both, it is the line just above that picture's name.
    """
    with_files: _Header | None = None
    with_names: _Header | None = None
    above = _Header(-1, [], "")
    for position, (_, cells) in enumerate(lines[:HEADER_WITHIN]):
        if pictures := [column for column, cell in enumerate(cells) if PICTURE_NAME.fullmatch(cell)]:
            if with_files or _width(with_names) >= max(1, _width(above)):
                break
            file_field = "".join(above.fields[pictures[0] : pictures[0] + 1])
            return replace(above, file_field=file_field) if file_field and "file" not in kinds.values() else None
        fields = [field_name(cell) for cell in cells]
        above = _Header(position, fields, _pick(fields, "file", kinds) or "")
        if above.file_field and _width(above) > _width(with_files):
            with_files = above
        if _has_names(fields, kinds) and _width(above) > _width(with_names):
            with_names = above
    if with_files or not with_names:
        return with_files
    rows = (zip(with_names.fields, cells, strict=False) for _, cells in lines[with_names.position + 1 :])
    return replace(with_names, file_field=_column_of_pictures(rows, kinds))


def _width(header: _Header | None) -> int:
    return sum(map(bool, header.fields)) if header else 0


def _delimited_rows(text: str, kinds: Mapping[str, str]) -> list[Row]:
    headers = {}
    broken = None
    for delimiter in grid.DELIMITERS:
        top: list[grid.Line] = []
        try:
            top.extend(itertools.islice(grid.delimited_lines(text, delimiter), HEADER_WITHIN))
        except UsageError as error:
            broken = broken or error
        if header := _find_header(top, kinds):
            headers[delimiter] = header
    if not headers:
        raise broken or _no_file_column()
    delimiter = max(
        headers, key=lambda each: (bool(_pick(headers[each].fields, "file", kinds)), len(headers[each].fields))
    )
    lines = list(grid.delimited_lines(text, delimiter))
    header = _find_header(lines, kinds) or headers[delimiter]
    for number, cells in lines[header.position + 1 :]:
        if any(cells[len(header.fields) :]):
            raise UsageError(f"line {number} has more cells than the header; put quotes round cells with {delimiter!r}")
    return _rows(_records(lines, header, "line"), header.fields, header.file_field, kinds)


def _workbook_rows(path: Path, kinds: Mapping[str, str]) -> list[Row]:
    records: list[Record] = []
    fields: list[str] = []
    sheets = [
        (name, lines, found) for name, lines in grid.workbook_sheets(path) if (found := _find_header(lines, kinds))
    ]
    file_field = next((header.file_field for *_, header in sheets if header.file_field), "")
    for name, lines, header in sheets:
        # Beside a sheet of pictures, a sheet with only names is as likely to list owners as word marks.
        if header.file_field or not file_field:
            fields += header.fields
            for place, cells, headed in _records(lines, header, f"sheet {name}, row"):
                cells[file_field] = cells.pop(header.file_field, "")
                records.append((place, cells, headed))
    if not sheets:
        raise _no_file_column()
    return _rows(records, fields, file_field, kinds)


def _records(lines: Sequence[grid.Line], header: _Header, unit: str) -> list[Record]:
    records = []
    headed = frozenset(header.fields) - {"", header.file_field}
    for number, cells in lines[header.position + 1 :]:
        if cells == lines[header.position][1]:
            continue
        record: dict[str, Any] = {}
        for column, (field, cell) in enumerate(itertools.zip_longest(header.fields, cells, fillvalue=""), 1):
            if cell != "" and record.setdefault(field or f"column_{column}", cell) != cell:
                raise UsageError(f"{unit} {number}: two columns are headed {field!r} and differ; rename one")
        records.append((f"{unit} {number}", record, headed))
    return records


def _json_rows(text: str, kinds: Mapping[str, str]) -> list[Row]:
    """A line's "meta" object, as `export` writes it, is taken exactly as it stands."""
    records: list[Record] = []
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if not line.strip():
            continue
        try:
            fields = json.loads(line, parse_constant=lambda _: None)
        except (ValueError, RecursionError):
            fields = None
        if not isinstance(fields, dict):
            raise UsageError(f"line {number} is not a JSON object; JSON Lines has one whole object on each line")
        if len(set(map(field_name, fields))) < len(fields):
            raise UsageError(f"line {number}: two keys differ only in case or punctuation; rename one")
        cells = {field_name(key): value for key, value in fields.items() if value is not None and str(value).strip()}
        records.append((f"line {number}", cells, frozenset(map(field_name, fields))))
    names = list({field: None for _, cells, _ in records for field in cells})
    if not (file_field := _pick(names, "file", kinds)):
        inner = [field for _, cells, _ in records if isinstance(cells.get("meta"), dict) for field in cells["meta"]]
        if not _has_names({*names, *inner}, kinds):
            raise _no_file_column()
        file_field = _column_of_pictures((cells.items() for _, cells, _ in records), kinds)
    exact: list[dict[str, Any]] = [
        cells.pop("meta") if isinstance(cells.get("meta"), dict) else {} for _, cells, _ in records
    ]
    return [
        Row(row.place, row.file, row.id, row.meta | meta, (row.fields - {"meta"}).union(row.meta, meta))
        for row, meta in zip(_rows(records, names, file_field, kinds, typed=True), exact, strict=True)
    ]


def _rows(
    records: Sequence[Record], fields: Sequence[str], file_field: str, kinds: Mapping[str, str], *, typed: bool = False
) -> list[Row]:
    if missing := kinds.keys() - set(fields):
        raise UsageError(f"there is no column {missing.pop()!r}; the columns are {', '.join(filter(None, fields))}")
    id_field = _pick(fields, "id", kinds) or ""
    # Totals and footnotes are no marks, and have no say in what a column holds.
    has_ids = any(id_field in cells for _, cells, _ in records)
    footnotes = {
        place
        for place, cells, _ in records
        if not cells.get(file_field) and not (name_of(cells) and (id_field in cells or not has_ids))
    }
    columns: dict[str, list[Record]] = {}
    for record in records:
        for field, cell in record[1].items():
            if field != file_field and isinstance(cell, str):
                columns.setdefault(field, []).append(record)
    for field, holders in columns.items():
        if field == id_field:
            read: Reader = str if typed else code
        else:
            holders = [record for record in holders if record[0] not in footnotes]
            for _, cells, _ in holders:
                text = unicodedata.normalize("NFC", cells[field]).replace("\xa0", " ").strip()
                cells[field] = type(cells[field])(text)  # A ShownNumber stays one.
            read = column_reader(field, [cells[field] for _, cells, _ in holders], kinds.get(field), typed=typed)
        for place, cells, _ in holders:
            try:
                cells[field] = read(cells[field])
            except ValueError as error:
                raise UsageError(f"{place}: {cells[field]!r} in column {field} {error}") from None
    rows = []
    for place, cells, headed in records:
        file, id = str(cells.pop(file_field, "")), cells.pop(id_field, None)
        rows.append(
            Row(place, file, id if id is None else str(id), cells, headed.union(cells) - {file_field, id_field})
        )
    return rows
