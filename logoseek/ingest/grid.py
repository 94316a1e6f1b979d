"""Spreadsheet files as numbered lines of cells, before anything is known of their header or their columns."""

from __future__ import annotations

import csv
import io
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from logoseek.errors import UsageError
from logoseek.ingest.cells import shown

Line = tuple[int, list[str]]

MAX_TABLE_BYTES = 1 << 30
MAX_WORKBOOK_BYTES = 1 << 27  # unpacked; a loaded workbook takes about ten times as much memory
MAX_WORKBOOK_CELLS = 10_000_000
ERROR_CELLS = {"#N/A", "#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"}
DELIMITERS = ",;\t|"


def read_text(path: Path, encoding: str) -> str:
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise UsageError(f"the table is larger than the limit of {MAX_TABLE_BYTES >> 20} MB")
    try:
        return path.read_bytes().decode(encoding)
    except UnicodeError:
        raise UsageError(
            f"this is not {encoding.removesuffix('-sig')} text; save it as CSV UTF-8 or xlsx, "
            "or name its encoding, as in --encoding cp1252 or --encoding utf-16"
        ) from None
    except LookupError:
        raise UsageError(f"there is no text encoding called {encoding!r}") from None


def delimited_lines(text: str, delimiter: str) -> Iterator[Line]:
    """Lines with any content. An unclosed quote is an error, since it would swallow the rows below it."""
    csv.field_size_limit(MAX_TABLE_BYTES)
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True)
    number = 1
    try:
        for cells in reader:
            cells = list(map(_stripped, cells))
            if any(cells):
                yield number, ["" if cell in ERROR_CELLS else cell for cell in cells]
            number = reader.line_num + 1
    except csv.Error:
        raise UsageError(f"line {number}: a quoted cell is not closed, or has more text after its quote") from None


def workbook_sheets(path: Path) -> Iterator[tuple[str, list[Line]]]:
    """Each visible sheet's name and lines. A merged cell gives its value to every row that it spans."""
    written = _load_workbook(path, data_only=False)
    has_formulas = any(cell.data_type == "f" for sheet in written.worksheets for cell in sheet._cells.values())
    computed = _load_workbook(path, data_only=True) if has_formulas else written
    for sheet in computed.worksheets:
        if sheet.sheet_state != "visible":
            continue
        formulas = written[sheet.title]
        rows: dict[int, dict[int, str]] = {}
        # iter_rows would make every cell up to the last formatted one, which is often the sheet's millionth row.
        # `_cells` is private, so pyproject.toml caps openpyxl's version.
        for (row, column), cell in sheet._cells.items():
            if cell.value is None and cell.data_type == "n" and formulas.cell(row, column).data_type == "f":
                raise UsageError(
                    f"cell {cell.coordinate} has a formula but no saved value; open the workbook and save it again"
                )
            if cell.value is None or cell.data_type == "e":
                continue
            if value := _stripped(shown(cell.value, cell.number_format)):
                rows.setdefault(row, {})[column] = value
        for span in sheet.merged_cells.ranges:
            value = rows.get(span.min_row, {}).get(span.min_col, "")
            for row in range(span.min_row + 1, span.max_row + 1):
                if row in rows:
                    rows[row][span.min_col] = value
        if sum(map(max, rows.values())) > MAX_WORKBOOK_CELLS:
            raise UsageError(f"the sheet spans more than {MAX_WORKBOOK_CELLS:,} cells; save it as CSV")
        lines = [(row, [cells.get(n, "") for n in range(1, max(cells) + 1)]) for row, cells in sorted(rows.items())]
        yield sheet.title, lines


def _load_workbook(path: Path, *, data_only: bool) -> Any:
    import openpyxl

    try:
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            if sum(part.file_size for part in zipfile.ZipFile(file).infolist()) <= MAX_WORKBOOK_BYTES:
                return openpyxl.load_workbook(file, data_only=data_only, keep_links=False)
    except Exception as error:  # openpyxl lets its zip and XML parsers' many errors through
        raise UsageError(f"this is not a readable xlsx workbook ({error}); save it as xlsx or CSV") from None
    raise UsageError(f"the workbook unpacks to more than {MAX_WORKBOOK_BYTES >> 20} MB; save it as CSV")


def _stripped(cell: str) -> str:
    """Without what a spreadsheet does not show. A `ShownNumber` stays one."""
    return type(cell)(cell.replace("\r\n", "\n").replace("\0", "").strip())
