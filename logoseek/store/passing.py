"""A filter applied to one store, which may be a shard that lacks fields that the others have."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from logoseek.store.selection import Selections
from logoseek.store.snapshot import Snapshot
from logoseek.where import AnyOf, Condition, UnknownField

Faults = dict[Condition, UnknownField]


def passing(selections: Selections, snapshot: Snapshot, conditions: tuple[Condition, ...]) -> tuple[np.ndarray, Faults]:
    """(next_number,) bool: the marks that pass. With them, the conditions that this store cannot apply."""
    try:
        return selections.select(snapshot, conditions).mask, {}
    except UnknownField:
        mask, faults = selections.select(snapshot, ()).mask, {}
    for condition in conditions:
        try:
            mask = mask & selections.select(snapshot, (condition,)).mask
        except UnknownField as fault:
            faults[condition] = fault
            mask = mask & (isinstance(condition, AnyOf) and condition.negated)
    return mask, faults


def raise_shared(faults: Sequence[Faults]) -> None:
    """A condition is wrong only if no store can apply it."""
    for condition, fault in faults[0].items():
        if all(condition in others for others in faults):
            raise fault
