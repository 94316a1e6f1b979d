"""Values in a filter that no mark has. Without a word on them, a slip of the hand would read as "nothing like it"."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

import numpy as np

from logoseek.store import codec, fields
from logoseek.store.column import Column
from logoseek.store.snapshot import Snapshot
from logoseek.where.values import Value, fold, scalars, spans, spellings

VALUES_SHOWN = 5
NEAREST_SHOWN = 5
CANDIDATES = 50
LONGEST_SHOWN = 60


@dataclass(frozen=True)
class Absent:
    field: str
    value: str
    nearest: tuple[tuple[float, str], ...] = ()
    """Values that marks do have, each after its distance from this one."""


def sentences(*shards: Sequence[Absent]) -> list[str]:
    """What to tell the user, given what `Selections.absent` found in an index, or in each shard of one."""
    reports: dict[tuple[str, str], list[Absent]] = defaultdict(list)
    for shard in shards:
        for key, absent in {(absent.field, absent.value): absent for absent in shard}.items():
            reports[key].append(absent)
    found = []
    for (field, value), each in reports.items():
        if len(each) == len(shards):
            ranked = sorted(near for absent in each for near in absent.nearest)
            nearest = list(dict.fromkeys(repr(_short(text)) for _, text in ranked))[:NEAREST_SHOWN]
            hint = f"; the nearest {'is' if len(nearest) == 1 else 'are'} {', '.join(nearest)}" if nearest else ""
            found.append(f"no mark has the value {_short(value)!r} in {field!r}{hint}")
    more = len(found) - VALUES_SHOWN
    return found[:VALUES_SHOWN] + [f"no mark has {more:,} more of the filter's values"] * (more > 0)


def absent_values(snapshot: Snapshot, column: Column, field: str, values: Sequence[str]) -> list[Absent]:
    return [
        Absent(field, value, _nearest(snapshot, column, value) if place < VALUES_SHOWN else ())
        for place, value in enumerate(values)
    ]


def _nearest(snapshot: Snapshot, column: Column, typed: str) -> tuple[tuple[float, str], ...]:
    """By size among numbers or dates, and otherwise by spelling."""
    entries, text = column.entries, fold(typed)[:LONGEST_SHOWN]
    span = next((span for span in spans(typed) if column.holds(span.kind)), None)
    if span:
        distances = np.where(entries["kind"] == int(span.kind), abs(entries["order"] - span.low), np.inf)
    else:
        distances = np.where(entries["kind"] == fields.NO_VALUE, np.inf, -column.texts.likeness(codec.text_bytes(text)))
    found = []
    for row in _least_distinct(distances, entries["text"]):
        if shown := _as_stored(snapshot, column.field, entries[row]):
            unlike = 1 - SequenceMatcher(None, text, fold(shown)[:LONGEST_SHOWN]).ratio()
            found.append((float(distances[row]) if span else unlike, shown))
    return tuple(sorted(found)[:NEAREST_SHOWN])


def _least_distinct(distances: np.ndarray, digests: np.ndarray) -> list[int]:
    """A row for each of the nearest different values."""
    rows = np.flatnonzero(np.isfinite(distances))
    rows = rows[np.unique(digests[rows], return_index=True)[1]]
    if len(rows) > CANDIDATES:
        rows = rows[np.argpartition(distances[rows], CANDIDATES)[:CANDIDATES]]
    return rows.tolist()


def _as_stored(snapshot: Snapshot, field: str, entry: np.void) -> str:
    stored = scalars(snapshot.details(int(entry["number"]))[1].get(field))
    found = (each for text in stored for each in spellings(text))
    return next((each.strip() for each in found if fields.digest(Value.of(each)) == int(entry["text"])), "")


def _short(text: str) -> str:
    return text if len(text) <= LONGEST_SHOWN else text[:LONGEST_SHOWN] + "..."
