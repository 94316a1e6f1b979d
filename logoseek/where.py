"""Filters on metadata: how they are written, and when two values are the same."""

from __future__ import annotations

import csv
import math
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from enum import IntEnum
from typing import Any

from logoseek.errors import UsageError

Where = Mapping[str, Any]

COMPARISONS = ("<", "<=", ">", ">=")
DAY = 86_400
FIELDS_SHOWN = 50

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_DATE = re.compile(r"\d{4}-\d\d-\d\d($|[T ]\d\d)", re.ASCII)
_TERM = re.compile(r"(.+?)(!=|<=|>=|==?|<|>)(.*)", re.DOTALL)


class UnknownField(UsageError):
    """No mark has a field that a filter or a grouping names, or none has a value there that a range can compare."""

    @classmethod
    def among(cls, field: str, known: Iterable[str]) -> UnknownField:
        names = sorted(known)
        listed = ", ".join(map(repr, names[:FIELDS_SHOWN])) + (", ..." if len(names) > FIELDS_SHOWN else "")
        return cls(f"no mark has the field {field!r}; " + (f"the fields are {listed}" if names else "there are none"))


class Kind(IntEnum):
    TEXT = 0
    NUMBER = 1
    DATE = 2


@dataclass(frozen=True)
class Value:
    """A value as filters see it. Equality compares `text`; ranges compare `order` within a kind."""

    text: str
    kind: Kind = Kind.TEXT
    order: float = 0.0

    @classmethod
    def of(cls, value: Any) -> Value:
        if isinstance(value, bool):
            return cls("true" if value else "false")
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        text = unicodedata.normalize("NFC", str(value).strip())
        if _NUMBER.fullmatch(text):
            return cls(text, Kind.NUMBER, float(text))
        if _DATE.match(text) and (moment := _moment(text)):
            midnight = moment.tzinfo is None and moment.time() == time()
            seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
            return cls((moment.date() if midnight else moment).isoformat(), Kind.DATE, seconds)
        return cls(text.lower() if text.lower() in ("true", "false") else text)


def _moment(text: str) -> datetime | None:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        return None


def field_values(value: Any) -> list[Value]:
    """What a filter can match in a stored field: the value, or each item of a list."""
    if isinstance(value, list | tuple):
        return [each for item in value for each in field_values(item)]
    return [] if value is None or isinstance(value, dict) else [Value.of(value)]


@dataclass(frozen=True)
class AnyOf:
    field: str
    texts: tuple[str, ...]
    negated: bool = False


@dataclass(frozen=True)
class Between:
    """Some value of this kind is at least `low` and at most `high`."""

    field: str
    kind: Kind
    low: float
    high: float


Condition = AnyOf | Between


def conditions(where: Where | None) -> tuple[Condition, ...]:
    """A filter as the conditions that a mark must all meet."""
    if where is None:
        return ()
    if not isinstance(where, Mapping) or not all(isinstance(field, str) for field in where):
        raise UsageError("a filter maps field names to values, as in {'class': 9}")
    return tuple(condition for field, wanted in sorted(where.items()) for condition in _conditions(field, wanted))


def _conditions(field: str, wanted: Any) -> list[Condition]:
    if not isinstance(wanted, Mapping):
        return [_any_of(field, wanted)]
    if not wanted:
        raise UsageError(f"the filter on {field!r} is empty")
    found: list[Condition] = []
    for operator, operand in wanted.items():
        if operator == "not":
            found.append(_any_of(field, operand, negated=True))
        elif operator == "all":
            found += [_any_of(field, item) for item in _items(operand)]
        elif operator not in COMPARISONS:
            raise UsageError(f"the filter on {field!r} has {operator!r}; it takes not, all, {', '.join(COMPARISONS)}")
    if bounds := {operator: wanted[operator] for operator in COMPARISONS if operator in wanted}:
        found.append(_between(field, bounds))
    return found


def _items(wanted: Any) -> list[Any]:
    if hasattr(wanted, "tolist"):
        wanted = wanted.tolist()
    return list(wanted) if isinstance(wanted, list | tuple | set | frozenset | range) else [wanted]


def _value(field: str, wanted: Any) -> Value:
    wanted = wanted.tolist() if hasattr(wanted, "tolist") else wanted
    if not isinstance(wanted, str | int | float | date):
        raise UsageError(f"the filter on {field!r} takes text, numbers and dates, not {wanted!r}")
    return Value.of(wanted)


def _any_of(field: str, wanted: Any, negated: bool = False) -> AnyOf:
    return AnyOf(field, tuple(sorted({_value(field, item).text for item in _items(wanted)})), negated)


def _between(field: str, bounds: dict[str, Any]) -> Between:
    low, high, kinds = -math.inf, math.inf, set()
    for operator, bound in bounds.items():
        value = _value(field, bound)
        if value.kind is Kind.TEXT:
            raise UsageError(f"{field}{operator}{value.text}: a range takes a number or a date such as 2001-12-31")
        kinds.add(value.kind)
        first = last = value.order
        if value.kind is Kind.DATE and len(str(bound).strip()) == len("2001-12-31"):
            last = math.nextafter(first + DAY, -math.inf)
        if operator[0] == ">":
            low = max(low, first if operator == ">=" else math.nextafter(last, math.inf))
        else:
            high = min(high, last if operator == "<=" else math.nextafter(first, -math.inf))
    if len(kinds) > 1:
        raise UsageError(f"the range on {field!r} mixes a number and a date")
    return Between(field, kinds.pop(), low, high)


def parse_where(terms: Sequence[str]) -> dict[str, Any]:
    """A filter from terms such as `class=9`, `class=9,42`, `status!=dead` and `filed>=2001-01-01`. All must hold."""
    operators: dict[str, dict[str, Any]] = {}
    for term in terms:
        match = _TERM.fullmatch(term)
        if not match or not match[1].strip() or not match[3].strip():
            raise UsageError(f"{term!r} is not a filter; write FIELD=VALUE, or use !=, <, <=, > or >=")
        field, operator, text = match[1].strip(), match[2], match[3].strip()
        wanted = operators.setdefault(field, {})
        if operator in ("=", "=="):
            choices = _choices(term, text)
            wanted.setdefault("all", []).append(choices)
        elif operator == "!=":
            choices = _choices(term, text)
            wanted["not"] = _items(wanted["not"]) + _items(choices) if "not" in wanted else choices
        elif operator in wanted:
            raise UsageError(f"the filter has {field}{operator} twice")
        else:
            wanted[operator] = text
    where = {
        field: wanted["all"][0] if list(wanted) == ["all"] and len(wanted["all"]) == 1 else wanted
        for field, wanted in operators.items()
    }
    conditions(where)
    return where


def _choices(term: str, text: str) -> str | list[str]:
    try:
        pieces = [piece.strip() for piece in next(csv.reader([text], skipinitialspace=True))]
    except csv.Error:
        raise UsageError(f"{term!r} is not a filter: its value is too long or has a line break") from None
    if ", " in text and '"' not in text:
        pieces.append(text)  # "Acme, Inc." may well be one name.
    return pieces[0] if len(pieces) == 1 else pieces
