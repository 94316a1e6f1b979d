"""Metadata as columns: for each field, an entry and a text for every value that a filter can find."""

from __future__ import annotations

import struct
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np

from logoseek.store import codec
from logoseek.where.values import Value, fold, scalars, spellings

BLOCK = 1024
"""The marks whose values of one field, or whose live bits, share an LMDB value."""
ENTRY = np.dtype([("number", "<u4"), ("text", "<u8"), ("order", "<f8"), ("kind", "u1")])
NO_VALUE = 255
"""The kind of an entry that records only that a mark has the field: it is null, an empty list or a dict."""
END = b"\xff"
"""Ends each text. UTF-8 never has this byte."""
LONGEST_CACHED = 100

_AFTER_NUMBER = struct.Struct("<QdB")
_NOTHING = ([b"", _AFTER_NUMBER.pack(0, 0.0, NO_VALUE)], END)


@lru_cache(maxsize=1024)
def field_key(field: str) -> bytes:
    return codec.short_key(codec.text_bytes(field))


def digest(value: Value) -> int:
    return codec.checksum(codec.text_bytes(value.text))


def pack(metas: Iterable[tuple[int, dict[str, Any]]]) -> dict[str, tuple[bytearray, bytearray]]:
    """Each field's entries, and their texts in the same order, from pairs of a mark's number and its metadata."""
    packed: dict[str, tuple[bytearray, bytearray]] = defaultdict(lambda: (bytearray(), bytearray()))
    for number, meta in metas:
        start = number.to_bytes(4, "little")
        for field, value in meta.items():
            entries, texts = packed[field]
            found = [_packed(text) if len(text) > LONGEST_CACHED else _cached(text) for text in scalars(value)]
            for rests, words in found or [_NOTHING]:
                entries += start.join(rests)
                texts += words
    return packed


def _packed(text: str) -> tuple[list[bytes], bytes]:
    """What joining with a mark's number makes into the entries of one text, and the texts of those entries."""
    found = spellings(text)
    rests = [_AFTER_NUMBER.pack(digest(value), value.order, value.kind) for value in map(Value.of, found)]
    return [b"", *rests], END.join([codec.text_bytes(fold(each)) for each in found]) + END


_cached = lru_cache(maxsize=1 << 14)(_packed)


def group_of(meta: dict[str, Any], field: str) -> frozenset[Value]:
    """What marks of one group have in common. It is empty for a mark that belongs to no group."""
    return frozenset(value for value in map(Value.of, scalars(meta.get(field))) if value.text)
