"""Decide what a column holds (text, numbers, dates or lists) from its name and all of its cells."""

from __future__ import annotations

import json
import re
import unicodedata
from collections.abc import Callable, Sequence
from typing import Any

from logoseek.ingest.dates import date_parts, day_order, iso_date

Reader = Callable[[Any], Any]
"""Turns one cell into its value. Raises ValueError with the cause and the fix."""

KINDS = ("text", "list", "dmy", "mdy", "point", "comma")
LONGEST_NUMBER = 15  # digits that a float, and so a spreadsheet or a JSON client, keeps exactly


def _named(words: str) -> Callable[[str], Any]:
    return re.compile(rf"(?:^|[^a-z])(?:{words})(?:$|[^a-z])").search


_names_classes = _named("nice|ncl|(?:nice|intl?)?class(?:es|ification)?|klassen?|clases?")
_names_figures = _named("vienna|locarno")
_names_list = _named("vienna|locarno|codes|tags|keywords|labels|colou?rs|countries|categories|designations|territories")
_names_date = _named(
    "(?:filing|reg|registration|expiry)?dates?|datum|filed|registered|expiry|expires|renewal|renewed|created|updated|published"
)
_names_code = _named("id|no|nr|num|[a-z]*number|code|ref|reference|serial|reg(?:no)?|registration|application|zip|sku")
_names_words = _named("(?:name|brand|title|mark|owner|description|heading|text)$")

_WHOLE = re.compile(r"[-+]?[0-9]+")
_NUMBER = {
    "point": re.compile(r"[-+]?(?:\d+|[1-9]\d{0,2}(?:[, ']\d{3})+)(?:\.\d+)?(?:[eE][-+]\d\d?)?", re.ASCII),
    "comma": re.compile(r"[-+]?(?:\d+|[1-9]\d{0,2}(?:[. ']\d{3})+)(?:,\d+)?(?:[eE][-+]\d\d?)?", re.ASCII),
}
_CURRENCY = re.compile("[$€£¥₹]")
_ROUNDED = re.compile(r"\d(?:[.,]\d+)?[eE]\+\d+")
_CLASS_NUMBERS = re.compile(r"(?:(?:class(?:es)?|cl\.?) ?)?\d{1,3}(?:(?:[,;|/&\s]|and|class)+\d{1,3})*[,;]?", re.I)
_NUMBER_LIST = re.compile(r"\d+(?:(?: ?[;|] ?|, )\d+)+")


def column_reader(field: str, cells: Sequence[Any], kind: str | None = None, *, typed: bool = False) -> Reader:
    """How to read a column's non-empty cells. In a `typed` table, JSON, text is never taken for a number."""
    texts = [cell for cell in cells if isinstance(cell, str)]
    if kind == "text":
        return str
    if kind in _NUMBER:
        return _number_reader(field, texts, kind)
    if kind == "list":
        return _list_reader(field, texts, always=True)
    if kind:
        return _date_reader(field, texts, kind)
    if _names_words(field):
        return str
    if _names_classes(field) or _names_list(field):
        return _list_reader(field, texts)
    dates = [parts for text in texts if (parts := date_parts(text))]
    if _names_date(field) and (dates or not _names_code(field) or "date" in field):
        return _date_reader(field, texts, None)
    if _names_code(field):
        return code
    if 2 * sum(len(parts["year"]) == 4 or "first" not in parts or parts["gap"] == "/" for parts in dates) > len(texts):
        return _date_reader(field, texts, None)
    if texts and all(_json_list(text) is not None for text in texts):
        return _json_list
    if any(map(_NUMBER_LIST.fullmatch, texts)) and all(map(_CLASS_NUMBERS.fullmatch, texts)):
        return _list_reader(field, texts)
    return str if typed else _number_reader(field, texts)


def code(cell: Any) -> str:
    """An identifier, which stays text so that it keeps its leading zeros."""
    if _ROUNDED.fullmatch(str(cell)) or (isinstance(cell, float) and abs(cell) >= 10**LONGEST_NUMBER):
        raise ValueError("has lost digits in a spreadsheet; format the column as text and enter the numbers again")
    return str(cell)


def _date_reader(field: str, texts: Sequence[str], order: str | None) -> Reader:
    parsed = {text: date_parts(text, compact=True) for text in texts}
    order = order or day_order(filter(None, parsed.values()))

    def read(cell: Any) -> Any:
        if parts := parsed.get(cell):
            return iso_date(parts, order, field)
        if re.fullmatch(r"\d{5}(?:\.\d+)?", str(cell)):
            raise ValueError(
                f"looks like a spreadsheet's day count; format the column as dates, or pass --column {field}=text"
            )
        return cell

    return read


def _json_list(text: str) -> list[Any] | None:
    try:
        return json.loads(text, parse_constant=str) if text.startswith("[") else None
    except (ValueError, RecursionError):
        return None


def _list_reader(field: str, texts: Sequence[str], *, always: bool = False) -> Reader:
    counts = not _names_figures(field) and (_names_classes(field) or not _names_list(field))

    def items(text: str) -> list[Any]:
        if (listed := _json_list(text)) is not None:
            return listed
        if counts and _CLASS_NUMBERS.fullmatch(text):
            return [int(number) for number in re.findall(r"\d+", text)]
        separator = r"[;|\n]" if re.search(r"[;|\n]", text) else ","
        if re.fullmatch(r"[\d. ]+", text):
            separator = " "
        return [item.strip() for item in re.split(separator, text) if item.strip()]

    split = {text: items(text) for text in set(texts)}
    several = always or any(len(found) != 1 or text.startswith("[") for text, found in split.items())

    def read(cell: Any) -> Any:
        if counts and re.fullmatch(r"\d+\.\d*[1-9]\d*", str(cell)):
            raise ValueError(
                f"is a fraction, perhaps a list that a spreadsheet took for a number; write lists as 9; 42, "
                f"or pass --column {field}=text"
            )
        found = split[cell] if isinstance(cell, str) else [cell]
        if counts and re.fullmatch(r"\d+\.0+", str(cell)):
            found = [int(float(cell))]
        return list(found) if several else found[0]

    return read


def _number_reader(field: str, texts: Sequence[str], chosen: str | None = None) -> Reader:
    """Numbers, if most cells are and none would lose a leading zero or a digit by it. Words such as n/a stay."""
    currencies = set(_CURRENCY.findall("".join(texts)))
    bare = {text: unicodedata.normalize("NFKC", text) for text in set(texts)}
    if len(currencies) == 1:
        bare = {text: _CURRENCY.sub("", digits).strip() for text, digits in bare.items()}
    numbers = {
        text: digits for text, digits in bare.items() if any(form.fullmatch(digits) for form in _NUMBER.values())
    }
    marks = [mark for mark, form in _NUMBER.items() if all(map(form.fullmatch, numbers.values()))]
    if chosen:
        marks = [chosen]
    elif 2 * sum(text in numbers for text in texts) < len(texts):
        return lambda cell: cell
    elif any(re.match(r"\+|-?0\d", text) or sum(map(str.isdigit, text)) > LONGEST_NUMBER for text in numbers.values()):
        return str

    def read(cell: Any) -> Any:
        if cell not in numbers:
            return cell
        possible = marks or [mark for mark, form in _NUMBER.items() if form.fullmatch(numbers[cell])]
        value, *others = {_number(numbers[cell], mark, field) for mark in possible}
        if others:
            raise ValueError(
                f"may be thousands or a fraction; name the decimal mark with --column {field}=point or "
                f"--column {field}=comma, or pass --column {field}=list or --column {field}=text"
            )
        return value

    return read


def _number(digits: str, mark: str, field: str) -> int | float:
    if not _NUMBER[mark].fullmatch(digits):
        raise ValueError(f"is not a number with a decimal {mark}; correct it, or pass --column {field}=text")
    digits = re.sub("[, ']", "", digits if mark == "point" else digits.replace(".", "").replace(",", "."))
    return int(digits) if _WHOLE.fullmatch(digits) else float(digits)
