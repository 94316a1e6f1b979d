"""Turn a column's cells into dates, numbers or lists where that is certain. All other cells stay as they are shown."""

from __future__ import annotations

import json
import re
import unicodedata
from collections.abc import Callable, Sequence
from typing import Any

from logoseek.ingest.cells import ShownNumber
from logoseek.names import name_fields
from logoseek.where.dates import date_parts, day_order, iso_date

Reader = Callable[[str], Any]
"""Turns one cell into its value. Raises ValueError with the cause and the fix."""

KINDS = ("text", "list", "dmy", "mdy", "point", "comma")
MAX_DIGITS = 15  # what a float, and so a spreadsheet or a JSON client, keeps exactly
NICE_CLASSES = 45

_CLASS_HEADER = re.compile(
    r"(nice|nizza|ncl|intl?|international)?_?(class|classes|klassen?|clases?|nice|ncl|nice_classification)"
    r"(_(s|es|nice|nos?|numbers?))?"
)
_EVENT = re.compile(r"(^|_)(filed|registered|expiry|expires|renewal|renewed|created|updated|published)")
_DATE_HEADER = re.compile(rf"(^|_)(filing|reg|registration|expiry)?dates?(_|$)|datum$|{_EVENT.pattern}(_on|_at)?$")
_CODE_HEADER = re.compile(
    r"(^|_)(id|no|nr|num|[a-z]*number|codes?|ref|reference|serial|reg|regno|registration|application|zip|sku"
    r"|version|vienna|locarno)(_|\d|$)"
)
_NAME_HEADER = re.compile(r"(^|_)(name|brand|title|mark|owner|description|heading|text)$")

_CLASSES = re.compile(r"((class(es)?|cl\.?) ?)?\d{1,3}(([,;|/&\s]|and|class)+\d{1,3})*[,;]?", re.IGNORECASE)
_NUMBER = {
    "point": re.compile(r"[-+]?(\d+|[1-9]\d{0,2}([, ']\d{3})+)(\.\d+)?([eE][-+]\d\d?)?", re.ASCII),
    "comma": re.compile(r"[-+]?(\d+|[1-9]\d{0,2}([. ']\d{3})+)(,\d+)?([eE][-+]\d\d?)?", re.ASCII),
}
_CURRENCY = re.compile("[$€£¥₹]")


def column_reader(field: str, cells: Sequence[str], kind: str | None = None, *, typed: bool = False) -> Reader:
    """How to read a column's non-empty cells. In a `typed` table, JSON, text is never taken for a number."""
    if kind in _NUMBER:
        return _number_reader(field, cells, kind)
    if kind in ("dmy", "mdy"):
        return _date_reader(field, cells, kind)
    if kind == "text" or (kind is None and (_NAME_HEADER.search(field) or name_fields([field]))):
        return str
    if _CLASS_HEADER.fullmatch(field) and kind is None:
        return _class_reader(field, cells)
    if kind == "list" or all(_json_list(cell) is not None for cell in cells):
        return _list_reader(field, cells)
    if _DATE_HEADER.search(field):
        return _date_reader(field, cells, None)
    if _CODE_HEADER.search(field) and not _EVENT.search(field):
        return code
    if 2 * sum(len(parts["year"]) == 4 for cell in cells if (parts := date_parts(cell))) > len(cells):
        return _date_reader(field, cells, None)
    if _CODE_HEADER.search(field):
        return code
    return str if typed else _number_reader(field, cells, None)


def code(cell: str) -> str:
    if re.fullmatch(r"\d([.,]\d+)?[eE]\+\d+", cell):
        raise ValueError("has lost digits in a spreadsheet; format the column as text and enter the numbers again")
    return str(cell)


def _date_reader(field: str, cells: Sequence[str], order: str | None) -> Reader:
    parsed = {cell: date_parts(cell, compact=True) for cell in set(cells)}
    order = order or day_order(filter(None, parsed.values()))

    def read(cell: str) -> str:
        if parts := parsed[cell]:
            return iso_date(parts, order, field)
        if re.fullmatch(r"\d{5}(\.\d+)?", cell):
            raise ValueError(
                f"looks like a spreadsheet's day count; format the column as dates, or pass --column {field}=text"
            )
        return str(cell)

    return read


def _class_reader(field: str, cells: Sequence[str]) -> Reader:
    """Nice classes are whole numbers, so here a comma or a space can only separate them."""
    several = any(_json_list(cell) or (_CLASSES.fullmatch(cell) and re.search(r"\d\D+\d", cell)) for cell in set(cells))

    def read(cell: str) -> Any:
        if re.fullmatch(r"\d+\.\d*[1-9]\d*", cell):
            raise ValueError(
                f"is a fraction, perhaps a list that a spreadsheet took for a number; write lists as 9; 42, "
                f"or pass --column {field}=text"
            )
        if _CLASSES.fullmatch(whole := re.sub(r"^(\d+)\.0+$", r"\1", cell)):
            classes = [int(number) for number in re.findall(r"\d+", whole)]
            return classes if several else classes[0]
        return str(cell) if (listed := _json_list(cell)) is None else listed

    return read


def _json_list(cell: str) -> list[Any] | None:
    try:
        return json.loads(cell, parse_constant=str, parse_float=_exact) if cell.startswith("[") else None
    except (ValueError, RecursionError):
        return None


def _list_reader(field: str, cells: Sequence[str]) -> Reader:
    """Commas separate items only in a column that has no other separator."""
    separator = r"[;|\n]" if re.search(r"[;|\n]", "".join(cells)) else ","
    number = int if _CLASS_HEADER.fullmatch(field) else str if _CODE_HEADER.search(field) else _exact

    def read(cell: str) -> list[Any]:
        if (listed := _json_list(cell)) is not None:
            return listed
        items = re.split(r"[\s,;|/]" if re.fullmatch(r"[\d.\s,;|/]+", cell) else separator, cell)
        return [number(item) if re.fullmatch(r"\d{1,9}", item) else item for item in map(str.strip, items) if item]

    return read


def _number_reader(field: str, cells: Sequence[str], mark: str | None) -> Reader:
    """`mark` is the decimal mark, if the user named it. Words such as n/a stay."""
    numbers = {cell: unicodedata.normalize("NFKC", cell) for cell in cells}
    if priced := len(set(_CURRENCY.findall("".join(numbers)))) == 1:
        numbers = {cell: _CURRENCY.sub("", text).strip() for cell, text in numbers.items()}
    numbers = {cell: text for cell, text in numbers.items() if any(form.fullmatch(text) for form in _NUMBER.values())}
    marks = [each for each, form in _NUMBER.items() if all(map(form.fullmatch, numbers.values()))]
    if "point" in marks and any(isinstance(cell, ShownNumber) for cell in cells):
        marks = ["point"]
    if mark:
        marks = [mark]
    elif not marks or 2 * sum(cell in numbers for cell in cells) < len(cells) or any(map(_is_code, numbers.values())):
        return str
    elif any(cell not in numbers and re.fullmatch(r"\d[\d,; ]*", cell) for cell in cells):
        return str  # Beside 9,35,50 the cell 9,50 is a list too.
    elif not priced and not _are_amounts(list(numbers.values()), marks):
        return str if any(isinstance(_exact(cell), str) for cell in numbers) else _exact

    def read(cell: str) -> Any:
        if cell not in numbers:
            return str(cell)
        value, *others = {_number(numbers[cell], each, field) for each in marks}
        if others:
            raise ValueError(
                f"may be thousands or a fraction; name the decimal mark with --column {field}=point or "
                f"--column {field}=comma, or pass --column {field}=list or --column {field}=text"
            )
        return value

    return read


def _is_code(number: str) -> bool:
    return bool(re.match(r"\+|-?0\d", number)) or sum(map(str.isdigit, number)) > MAX_DIGITS


def _are_amounts(numbers: Sequence[str], marks: Sequence[str]) -> bool:
    """Whether the separators are those of amounts, as in 1,250.50 or 9,99, not of a code (1.10) or classes (9,42)."""
    separators = set(re.findall("[., ']", "".join(numbers)))
    if marks == ["comma"]:
        pairs = [pair.groups() for number in numbers if (pair := re.search(r"(\d+),(\d\d?)$", number))]
        return any(not 1 <= int(side) <= NICE_CLASSES for pair in pairs for side in pair) or separators > {","}
    return "," in separators or ("." in separators and (len(separators) > 1 or len(marks) > 1))


def _exact(text: str) -> int | float | str:
    """The number that prints as this very text, or else the text."""
    if re.fullmatch(r"-?\d+(\.\d*[1-9])?", text) and not _is_code(text):
        number = float(text) if "." in text else int(text)
        if str(number) == text:
            return number
    return str(text)


def _number(text: str, mark: str, field: str) -> int | float:
    if not _NUMBER[mark].fullmatch(text):
        raise ValueError(f"is not a number with a decimal {mark}; correct it, or pass --column {field}=text")
    text = re.sub("[, ']", "", text if mark == "point" else text.replace(".", "").replace(",", "."))
    return int(text) if text.lstrip("+-").isdigit() else float(text)
