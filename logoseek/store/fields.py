"""Metadata as columns, so that a filter is a few array operations however many marks there are."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np

from logoseek.store import codec
from logoseek.where import AnyOf, Condition, Kind, UnknownField, Value, field_values

BLOCK = 1024
"""The marks whose values of one field, or whose live bits, share an LMDB value."""
ENTRY = np.dtype([("number", "<u4"), ("text", "<u8"), ("order", "<f8"), ("kind", "u1")])
NO_VALUE = 255
"""The kind of an entry that records only that a mark has the field: it is null, an empty list or a dict."""

Entry = tuple[int, int, float, int]


@lru_cache(maxsize=1024)
def field_key(field: str) -> bytes:
    return codec.short_key(codec.text_bytes(field))


def _digest(text: str) -> int:
    return int.from_bytes(codec.short_key(codec.text_bytes(text)), "little")


def entries(number: int, meta: dict[str, Any]) -> Iterator[tuple[str, list[Entry]]]:
    for field, value in meta.items():
        found = [(number, _digest(each.text), each.order, int(each.kind)) for each in field_values(value)]
        yield field, found or [(number, 0, 0.0, NO_VALUE)]


def passing(condition: Condition, column: np.ndarray, size: int) -> np.ndarray:
    """(size,) bool by mark number: who meets a condition, given the entries of its field."""
    if isinstance(condition, AnyOf):
        met = np.isin(column["text"], np.array([_digest(text) for text in condition.texts], np.uint64))
    else:
        met = column["kind"] == condition.kind
        if not met.any():
            example = "dates such as 2001-12-31" if condition.kind is Kind.DATE else "numbers"
            raise UnknownField(f"the range on {condition.field!r} compares {example}, and that field holds none")
        met &= (column["order"] >= condition.low) & (column["order"] <= condition.high)
    mask = np.zeros(size, bool)
    mask[column["number"][met]] = True
    return ~mask if isinstance(condition, AnyOf) and condition.negated else mask


def group_of(meta: dict[str, Any], field: str) -> frozenset[Value]:
    """What marks of one group have in common. It is empty for a mark that belongs to no group."""
    return frozenset(value for value in field_values(meta.get(field)) if value.text)
