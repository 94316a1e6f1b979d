"""Pages of the marks that pass a filter, in the order of their ids."""

from __future__ import annotations

import heapq
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from logoseek.store import codec
from logoseek.store.marks import Mark
from logoseek.store.passing import Faults, passing, raise_shared
from logoseek.store.selection import Selections
from logoseek.store.snapshot import Snapshot
from logoseek.where import Condition

STEPS_PER_READ = 4
"""Reading one mark's details costs about as much as stepping over so many ids."""


@dataclass(frozen=True)
class Listing:
    marks: list[Mark]
    """Without their pictures."""
    total: int
    """How many marks pass the filter, on all pages."""
    next: str | None
    """The `after` of the next page, if there is one."""


@dataclass(frozen=True)
class Page:
    """One store's part of a listing. It has one mark more than was asked for, if there is one."""

    marks: list[Mark]
    total: int
    faults: Faults


def page_of(
    selections: Selections, snapshot: Snapshot, conditions: tuple[Condition, ...], after: str | None, limit: int
) -> Page:
    mask, faults = passing(selections, snapshot, conditions)
    total = int(np.count_nonzero(mask))
    numbers = _first(snapshot, mask, after, min(limit + 1, total), STEPS_PER_READ * total) if limit else []
    return Page([Mark(*snapshot.details(number), b"") for number in numbers], total, faults)


def _first(snapshot: Snapshot, mask: np.ndarray, after: str | None, wanted: int, steps: int) -> list[int]:
    """Step through the ids, until it would have been quicker to read every mark that passes and sort those."""
    ids, passes = snapshot.listing(after), mask.tobytes()
    found = list(islice((number for number in islice(ids, steps) if passes[number]), wanted))
    if len(found) == wanted or next(ids, None) is None:
        return found
    start = codec.text_key(after) if after else b""
    keyed = ((codec.text_key(snapshot.details(number)[0]), number) for number in np.flatnonzero(mask).tolist())
    return [number for _, number in heapq.nsmallest(wanted, (entry for entry in keyed if entry[0] > start))]


def joined(pages: Sequence[Page], limit: int) -> Listing:
    raise_shared([page.faults for page in pages])
    marks = list(heapq.merge(*(page.marks for page in pages), key=lambda mark: codec.text_key(mark.id)))
    return Listing(marks[:limit], sum(page.total for page in pages), marks[limit - 1].id if marks[limit:] else None)
