"""Metadata as filters see it: which spellings are one value, and which items a text lists."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, time
from enum import IntEnum
from functools import lru_cache
from typing import Any, NamedTuple

from logoseek.where.dates import date_parts, day_order, iso_date, year_and_month

DAY = 86_400
LONGEST_DATE = 48

_PLAIN = str.maketrans("\u0131\u2018\u2019\u201c\u201d", "i''\"\"")
_NUMBER = re.compile(
    r"(?:[$€£¥₹] ?)?([+-]?)(?=\.?\d)([1-9]\d{0,2}(?:,\d{3})+|\d*)(?:\.(\d*))?(e[+-]?\d+)?(?: ?[$€£¥₹])?", re.ASCII
)
_DOTTED_CODE = re.compile(r"\d\d?(?:\.\d\d?){2,}", re.ASCII)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d($|[t ]\d\d)", re.ASCII | re.IGNORECASE)
_MAYBE_DATE = re.compile(r"\d\D+\d{4}|^\d{4}[-/.]\d\d?[-/.]", re.ASCII)
_COMPACT_DATE = re.compile(r"([12]\d{3})(\d\d)(\d\d)", re.ASCII)

_CODE = r"\d\d?(?:\.\d\d?)*"
_CODE_LIST = re.compile(rf"(?:class(?:es)? ?|cl\.? ?)?{_CODE}(?:(?:[ ,/&]|and|class)+{_CODE})*", re.IGNORECASE)
_SHORT_DATE = re.compile(r"\d\d?/\d\d?/\d\d")
_SEPARATOR = re.compile(r"[;|\r\n]")
_END_OF_NAME = r"(?:inc|ltd|ll[cp]|plc|gmbh|corp|co\.|[js]r\.|(?:[bclnprsv]\.)+[aclpv]|[^,;|]{0,40}\b(?:of|the))\.?"
_COMMA = re.compile(rf", namely\b,?|,(?! {_END_OF_NAME} *(?:[,;|]|$))", re.IGNORECASE)
"""A comma between items, unlike those of "Acme, Inc." and "Korea, Republic of"."""


class Kind(IntEnum):
    TEXT = 0
    NUMBER = 1
    DATE = 2


class Value(NamedTuple):
    """Spellings of one value share a `text`. Ranges compare `order` within a kind."""

    text: str
    kind: Kind = Kind.TEXT
    order: float = 0.0

    @classmethod
    def of(cls, value: Any) -> Value:
        text = fold(spelled(value))
        if number := _NUMBER.fullmatch(text):
            sign, whole, fraction, exponent = number.groups("")
            whole = whole.replace(",", "").lstrip("0") or "0"
            text = sign.strip("+") + whole + (f".{fraction}" if fraction.strip("0") else "") + exponent
            return cls(text, Kind.NUMBER, float(text))
        if len(moments := _moments(text)) == 1:
            [moment] = moments
            midnight = moment.tzinfo is None and moment.time() == time()
            return cls((moment.date() if midnight else moment).isoformat(), Kind.DATE, _seconds(moment))
        return cls(pad_code(text) if _DOTTED_CODE.fullmatch(text) else text)


class Span(NamedTuple):
    """The values of one kind from `low` to `high`, both included."""

    kind: Kind
    low: float
    high: float


@lru_cache(maxsize=1024)
def field_name(header: str) -> str:
    """`Reg. No` becomes `reg_no`, so that a filter needs no quotes and does not depend on a header's spelling."""
    text = unicodedata.normalize("NFC", header).lower()
    return "_".join("".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in text).split())


def spelled(value: Any) -> str:
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def fold(text: str) -> str:
    """Text without its differences of case, spacing and Unicode form. Turkish i's and curly quotes become plain."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).casefold().replace("i\u0307", "i").translate(_PLAIN)
    return " ".join(text.lower().split())


def pad_code(text: str) -> str:
    """3.1.1 as 03.01.01."""
    return ".".join(part.zfill(2) if part.isdigit() else part for part in text.split("."))


def scalars(value: Any) -> Iterator[str]:
    """A stored value, or each one of a list, as text. Null and dicts hold none."""
    if isinstance(value, list | tuple):
        for item in value:
            yield from scalars(item)
    elif value is not None and not isinstance(value, dict):
        yield spelled(value)


def spellings(text: str) -> list[str]:
    """All that a filter can find in a stored text: the whole, each item, and the usual form of a dotted code."""
    found = [text, *items(text)]
    return list(dict.fromkeys(found + [pad_code(each) for each in found if _DOTTED_CODE.fullmatch(each)]))


def items(text: str) -> list[str]:
    """What a text lists. One that is no list is its own only item."""
    text = text.strip()
    if text[:1] + text[-1:] == "[]" and not text.startswith("[*"):
        text = re.sub("[\"']", "", text[1:-1])
    found: list[str] = []
    for part in map(str.strip, _SEPARATOR.split(text)):
        is_codes = _CODE_LIST.fullmatch(part) and not _SHORT_DATE.fullmatch(part)
        found += re.findall(_CODE, part) if is_codes else split_at_commas(part)
    return list(filter(None, found))


def split_at_commas(text: str) -> list[str]:
    if "," not in text or _NUMBER.fullmatch(text) or _moments(text):
        return [text]
    return [piece.strip() for piece in _COMMA.split(text)]


def spans(text: str) -> list[Span]:
    """Each number or period that a text can stand for: 2015 is a number or a year, and 01/02/2015 one of two days."""
    text, value = fold(text), Value.of(text)
    found = [Span(Kind.NUMBER, value.order, value.order)] if value.kind is Kind.NUMBER else []
    if period := year_and_month(text):
        year, first, last = period[0], period[1] or 1, period[1] or 12
        start, end = datetime(year, first, 1), datetime(year + last // 12, last % 12 + 1, 1)
        return [*found, _period(_seconds(start), _seconds(end))]
    for moment in _moments("-".join(compact.groups()) if (compact := _COMPACT_DATE.fullmatch(text)) else text):
        seconds, is_day = _seconds(moment), moment.time() == time() and ":" not in text
        found.append(_period(seconds, seconds + DAY) if is_day else Span(Kind.DATE, seconds, seconds))
    return found


def _period(start: float, end: float) -> Span:
    return Span(Kind.DATE, start, math.nextafter(end, -math.inf))


def _seconds(moment: datetime) -> float:
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _moments(text: str) -> list[datetime]:
    """The readings of a date in any spelling that a table may use. There are two if the day or month may be first."""
    if len(text) > LONGEST_DATE:
        return []
    if _ISO_DATE.match(text):
        with suppress(ValueError):
            return [datetime.fromisoformat(text.upper())]
    if not _MAYBE_DATE.search(text):
        return []
    found = set()
    if parts := date_parts(text):
        settled = day_order([parts])
        for order in [settled] if settled else ["dmy", "mdy"]:
            with suppress(ValueError):
                found.add(iso_date(parts, order, ""))
    return [datetime.fromisoformat(iso) for iso in sorted(found)]
