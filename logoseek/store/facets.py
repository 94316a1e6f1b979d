"""The values that a field has among the marks that pass a filter, and how many marks have each."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cached_property
from typing import Literal

import numpy as np

from logoseek.store import codec, fields
from logoseek.store.passing import Faults, passing, raise_shared
from logoseek.store.selection import Selections
from logoseek.store.snapshot import Snapshot
from logoseek.store.texts import Texts
from logoseek.where import Condition, UnknownField, field_meant
from logoseek.where.values import Kind, Value, fold, items, scalars, spellings

KEPT_FIELDS = 4
SPARE = 4
"""So many times the wanted number of values are looked at, since whole lists are passed over for their items."""
LONGEST_VALUE = 300
MOSTLY = 0.8
EPOCH = datetime(1970, 1, 1)


@dataclass(frozen=True)
class Facet:
    field: str
    kind: Literal["text", "number", "date"]
    values: list[tuple[str, int]]
    """Each with the number of marks that have it, commonest first. A list counts by its items."""
    more: bool
    """Whether there are other values."""
    low: float | str | None = None
    high: float | str | None = None
    """The ends of the field's numbers or dates, among all marks."""


@dataclass(frozen=True)
class Question:
    field: str
    conditions: tuple[Condition, ...]
    containing: str
    limit: int
    digests: tuple[int, ...] | None = None
    """Count these values, in place of finding the commonest."""


@dataclass(frozen=True)
class Tally:
    """One store's answer. Values go by their digests."""

    faults: Faults
    fields: list[str]
    counts: dict[int, int] = field(default_factory=dict)
    spellings: dict[int, str] = field(default_factory=dict)
    more: bool = False
    kinds: dict[Kind, tuple[int, float, float]] = field(default_factory=dict)
    """For each kind of value: how many there are, the least and the greatest."""


def facet(ask: Callable[[Question], Sequence[Tally]], question: Question) -> Facet:
    """`ask` puts a question to every store. Shards each propose values and then count all those that were proposed."""
    tallies = ask(question)
    known = {name for tally in tallies for name in tally.fields}
    if (name := field_meant(question.field, known.__contains__)) not in known:
        raise UnknownField.among(name, known)
    raise_shared([tally.faults for tally in tallies])
    spelt = {digest: text for tally in reversed(tallies) for digest, text in tally.spellings.items()}
    counts: Counter[int] = Counter()
    for tally in ask(replace(question, digests=tuple(spelt))) if len(tallies) > 1 else tallies:
        counts.update(tally.counts)
    commonest = sorted(spelt, key=lambda digest: (-counts[digest], digest))[: question.limit]
    values = sorted(((spelt[digest], counts[digest]) for digest in commonest), key=_by_count_and_value)
    more = len(spelt) > question.limit or any(tally.more for tally in tallies)
    return _with_range(Facet(name, "text", values, more), tallies)


def _by_count_and_value(entry: tuple[str, int]) -> tuple[int, float, str]:
    value = Value.of(entry[0])
    return -entry[1], value.order, value.text


def _with_range(found: Facet, tallies: Sequence[Tally]) -> Facet:
    total = sum(count for tally in tallies for count, _, _ in tally.kinds.values())
    for kind in (Kind.DATE, Kind.NUMBER):
        parts = [tally.kinds[kind] for tally in tallies if kind in tally.kinds]
        if parts and sum(count for count, _, _ in parts) >= MOSTLY * total:
            low, high = min(part[1] for part in parts), max(part[2] for part in parts)
            if kind is Kind.DATE:
                return replace(found, kind="date", low=_day(low), high=_day(high))
            return replace(found, kind="number", low=low, high=high)
    return found


def _day(seconds: float) -> str:
    days = min(max(seconds // 86_400, (datetime.min - EPOCH).days), (datetime.max - EPOCH).days)
    return (EPOCH + timedelta(days)).date().isoformat()


class Facets:
    """Answers for one store. The last few fields stay sorted out until the store changes."""

    def __init__(self, selections: Selections) -> None:
        self._selections = selections
        self._kept: list[_Values] = []

    def tally(self, snapshot: Snapshot, question: Question) -> Tally:
        mask, faults = passing(self._selections, snapshot, question.conditions)
        name = field_meant(question.field, snapshot.has_field)
        if not snapshot.has_field(name):
            return Tally(faults, snapshot.field_names())
        values = self._values(snapshot, name)
        counts = np.bincount(values.codes[mask[values.numbers]], minlength=len(values.digests))
        if question.digests is not None:
            codes = np.flatnonzero(np.isin(values.digests, np.array(question.digests, np.uint64)))
            return Tally(faults, [name], dict(zip(values.digests[codes].tolist(), counts[codes].tolist(), strict=True)))
        if text := fold(question.containing):
            counts *= values.containing(snapshot, text)
        codes = _commonest(counts, SPARE * (question.limit + 1))
        found: dict[int, int] = {}
        spelt: dict[int, str] = {}
        for code in codes.tolist():
            if len(found) <= question.limit and (text := values.spelling(snapshot, code)):
                digest = int(values.digests[code])
                found[digest], spelt[digest] = int(counts[code]), text
        return Tally(faults, [name], found, spelt, int(np.count_nonzero(counts)) > len(codes), values.kinds)

    def _values(self, snapshot: Snapshot, name: str) -> _Values:
        """The list is replaced and never changed, so threads need no lock."""
        current = [values for values in self._kept if values.stamp == snapshot.head.stamp]
        values = next((values for values in current if values.field == name), None) or _Values(snapshot, name)
        self._kept = [values, *(other for other in current if other is not values)][:KEPT_FIELDS]
        return values


def _commonest(counts: np.ndarray, size: int) -> np.ndarray:
    """The indices of the largest counts above 0. Among equals the first wins, which on every shard is the same one."""
    codes = np.flatnonzero(counts)
    keys = codes - counts[codes] * len(counts)
    if len(keys) > size:
        keys = np.partition(keys, size)[:size]
    return np.sort(keys) % max(1, len(counts))


class _Values:
    """A field's different values, each with a code, and a pair in `codes` and `numbers` for each mark that has one."""

    def __init__(self, snapshot: Snapshot, name: str) -> None:
        self.stamp, self.field = snapshot.head.stamp, name
        self._entries, _ = snapshot.field_column(name, texts=False)
        self._texts: Texts | None = None
        digests = np.ascontiguousarray(self._entries["text"])
        rows = np.flatnonzero(self._entries["kind"] != fields.NO_VALUE)
        rows = rows[np.argsort(digests[rows])]
        starts = _changes(digests[rows])
        self._rows = np.minimum.reduceat(rows, np.flatnonzero(starts)) if len(rows) else rows
        """The first entry of each value."""
        self.digests = digests[self._rows]
        pairs = np.sort((np.cumsum(starts) - 1) << 32 | self._entries["number"][rows])
        pairs = pairs[_changes(pairs)]
        self.codes, self.numbers = pairs >> 32, pairs & 0xFFFF_FFFF

    @cached_property
    def kinds(self) -> dict[Kind, tuple[int, float, float]]:
        kinds, orders = self._entries["kind"], self._entries["order"]
        of_kind = {kind: orders[(kinds == int(kind)) & np.isfinite(orders)] for kind in Kind}
        return {kind: (len(some), float(some.min()), float(some.max())) for kind, some in of_kind.items() if len(some)}

    def containing(self, snapshot: Snapshot, text: str) -> np.ndarray:
        """Which values hold this folded text."""
        if self._texts is None:
            self._texts = Texts(snapshot.field_column(self.field, texts=True)[1] or b"")
        held = np.zeros(len(self._entries), bool)
        held[self._texts.matching([b"", *map(codec.text_bytes, text.split("*")), b""])] = True
        return held[self._rows]

    def spelling(self, snapshot: Snapshot, code: int) -> str:
        """As the first mark that has the value spells it. Empty for a whole list, or a text too long to offer."""
        stored = scalars(snapshot.details(int(self._entries["number"][self._rows[code]]))[1].get(self.field))
        found = (each.strip() for text in stored for each in spellings(text) if len(each) <= LONGEST_VALUE)
        text = next((each for each in found if fields.digest(Value.of(each)) == int(self.digests[code])), "")
        return text if items(text) == [text] else ""


def _changes(ordered: np.ndarray) -> np.ndarray:
    return np.concatenate([[True], ordered[1:] != ordered[:-1]])[: len(ordered)]
