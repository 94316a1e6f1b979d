"""Dates as people write them, turned into ISO 8601 text, which sorts and compares as dates do."""

from __future__ import annotations

import datetime
import re
from collections.abc import Iterable

MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905

_CLOCK = r"(?:[T, ]+(?P<clock>\d\d?:\d\d(?::\d\d(?:\.\d+)?)?) ?(?P<half>[ap]m)?(?P<zone>Z|[+-]\d\d:?\d\d)?)?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_MONTH = rf"(?P<month>{'|'.join(f'{name}|{name[:3]}' for name in MONTHS)}|sept)\.?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_FORMS = [
    re.compile(form + _CLOCK, re.IGNORECASE)
    for form in (
        r"(?P<year>\d{4})(?P<gap>[-/.])(?P<month>\d\d?)(?P=gap)(?P<day>\d\d?)",
        rf"(?P<first>\d\d?)(?P<gap>[-/.])(?P<second>\d\d?)(?P=gap){_YEAR}",
        rf"{_DAY}[- /]{_MONTH}[-, /]+{_YEAR}",
        rf"{_MONTH} {_DAY},? {_YEAR}",
    )
]
_COMPACT = re.compile(r"(?P<year>(?:1[6-9]|2[01])\d\d)(?P<month>[01]\d)(?P<day>[0-3]\d)")
_PERIODS = [
    re.compile(form, re.IGNORECASE | re.ASCII)
    for form in (
        r"(?P<year>[12]\d{3})(?:[-/](?P<month>0[1-9]|1[0-2]))?",
        r"(?P<month>0?[1-9]|1[0-2])/(?P<year>[12]\d{3})",
        rf"{_MONTH}[- ](?P<year>[12]\d{{3}})",
    )
]


def year_and_month(text: str) -> tuple[int, int] | None:
    """Of 2015-07, 7/2015 or July 2015. The month of a bare year is 0."""
    for form in _PERIODS:
        if match := form.fullmatch(text):
            return int(match["year"]), _month_number(match["month"] or "0")
    return None


def date_parts(text: str, *, compact: bool = False) -> dict[str, str] | None:
    """The pieces of a date, or None for other text. `compact` admits 20240131."""
    for form in [*_FORMS, _COMPACT] if compact else _FORMS:
        if match := form.fullmatch(text):
            return match.groupdict()
    return None


def day_order(column: Iterable[dict[str, str]]) -> str | None:
    """The order, dmy or mdy, where a column's own dates settle it. Dates with dots are written day first."""
    numeric = [parts for parts in column if "first" in parts]
    day_first = any(int(parts["first"]) > 12 for parts in numeric)
    month_first = any(int(parts["second"]) > 12 for parts in numeric)
    if day_first != month_first:
        return "dmy" if day_first else "mdy"
    return "dmy" if not day_first and all(parts["gap"] == "." for parts in numeric) else None


def iso_date(parts: dict[str, str], order: str | None, field: str) -> str:
    """Raises ValueError with the cause and the fix."""
    keep = f"or keep the column as it is with --column {field}=text"
    if len(parts["year"]) == 2:
        raise ValueError(f"does not say which century; write years in full, {keep}")
    if "first" not in parts:
        day, month = parts["day"], parts["month"]
    elif order is None and int(parts["first"]) != int(parts["second"]):
        raise ValueError(f"may have the day or the month first; pass --column {field}=dmy or --column {field}=mdy")
    else:
        day, month = (parts["second"], parts["first"]) if order == "mdy" else (parts["first"], parts["second"])
    try:
        date = datetime.date(int(parts["year"]), _month_number(month), int(day))
        moment = datetime.datetime.combine(date, _time(parts))
    except ValueError:
        raise ValueError(f"is not a date in the calendar; correct it, {keep}") from None
    return moment.isoformat().removesuffix("T00:00:00")


def _month_number(month: str) -> int:
    return int(month) if month.isdigit() else [name[:3] for name in MONTHS].index(month[:3].lower()) + 1


def _time(parts: dict[str, str]) -> datetime.time:
    if not parts.get("clock"):
        return datetime.time()
    hours, rest = parts["clock"].split(":", 1)
    hour = int(hours) % 12 + (12 if parts["half"].lower() == "pm" else 0) if parts["half"] else int(hours)
    return datetime.time.fromisoformat(f"{hour:02}:{rest}{(parts['zone'] or '').upper()}")
