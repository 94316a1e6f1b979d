"""Filters on metadata: the dict and the command line's terms, as conditions."""

from __future__ import annotations

import csv
import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

from logoseek.errors import UsageError
from logoseek.where.values import Kind, Span, field_name, spans, spelled, split_at_commas

Where = Mapping[str, Any]

COMPARISONS = ("<", "<=", ">", ">=")
FIELDS_SHOWN = 50

_TERM = re.compile(r"(.+?)(!=|<=|>=|==?|<|>)(.*)", re.DOTALL)


class UnknownField(UsageError):
    """No mark has a field that a filter or a grouping names, or none has a value there that a range can compare."""

    @classmethod
    def among(cls, field: str, known: Iterable[str]) -> UnknownField:
        names = sorted(known)
        listed = ", ".join(map(repr, names[:FIELDS_SHOWN])) + (", ..." if len(names) > FIELDS_SHOWN else "")
        return cls(f"no mark has the field {field!r}; " + (f"the fields are {listed}" if names else "there are none"))


class AmbiguousDate(UsageError):
    @classmethod
    def of(cls, field: str, text: str) -> AmbiguousDate:
        return cls(f"{text!r} in the filter on {field!r} may have the day or the month first; write it as 2001-12-31")


@dataclass(frozen=True)
class AnyOf:
    """The field has one of these values, which are kept as they were typed."""

    field: str
    values: tuple[str, ...]
    negated: bool = False


@dataclass(frozen=True)
class Between:
    """The field has a value in one of these spans. Bare years as bounds give two: one of numbers, one of dates."""

    field: str
    spans: tuple[Span, ...]


Condition = AnyOf | Between


def field_meant(typed: str, is_known: Callable[[str], bool]) -> str:
    """A filter may name a field by its table's header, `Reg. No` for `reg_no`, unless that is a field itself."""
    return field_name(typed) if not is_known(typed) and is_known(field_name(typed)) else typed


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


def _text(field: str, wanted: Any) -> str:
    wanted = wanted.tolist() if hasattr(wanted, "tolist") else wanted
    if not isinstance(wanted, str | int | float | date):
        raise UsageError(f"the filter on {field!r} takes text, numbers and dates, not {wanted!r}")
    return spelled(wanted).strip()


def _any_of(field: str, wanted: Any, negated: bool = False) -> AnyOf:
    return AnyOf(field, tuple(sorted({_text(field, item) for item in _items(wanted)})), negated)


def _between(field: str, bounds: dict[str, Any]) -> Between:
    limits = dict.fromkeys((Kind.NUMBER, Kind.DATE), (-math.inf, math.inf))
    for operator, bound in bounds.items():
        text = _text(field, bound)
        readings = spans(text)
        if not readings:
            raise UsageError(f"{field}{operator}{text}: a range takes a number, a year or a date such as 2001-12-31")
        if len({span.kind for span in readings}) < len(readings):
            raise AmbiguousDate.of(field, text)
        limits = {span.kind: _narrowed(*limits[span.kind], operator, span) for span in readings if span.kind in limits}
    if not limits:
        raise UsageError(f"the range on {field!r} mixes a number and a date")
    return Between(field, tuple(Span(kind, low, high) for kind, (low, high) in limits.items()))


def _narrowed(low: float, high: float, operator: str, bound: Span) -> tuple[float, float]:
    if operator[0] == ">":
        return max(low, bound.low if operator == ">=" else math.nextafter(bound.high, math.inf)), high
    return low, min(high, bound.high if operator == "<=" else math.nextafter(bound.low, -math.inf))


def parse_where(terms: Sequence[str]) -> dict[str, Any]:
    """A filter from terms such as `class=9`, `class=9,42`, `status!=dead` and `filed>=2001-01-01`. All must hold."""
    operators: dict[str, dict[str, Any]] = {}
    for term in terms:
        match = _TERM.fullmatch(term)
        if not match or not match[1].strip() or not match[3].replace(",", "").strip():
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
    """The values between a term's commas. A list in brackets, as JSON shows it, is one value."""
    if text[0] + text[-1] == "[]":
        return text
    try:
        pieces = next(csv.reader([text], skipinitialspace=True)) if '"' in text else split_at_commas(text)
    except csv.Error:
        raise UsageError(f"{term!r} is not a filter: its value is too long or has a line break") from None
    return pieces[0].strip() if len(pieces) == 1 else [piece.strip() for piece in pieces if piece.strip()]
