"""The bytes of the format: keys, checksums and the record that holds a mark's features and picture."""

from __future__ import annotations

import hashlib
import json
import struct
from collections.abc import Sequence
from datetime import date
from itertools import accumulate
from typing import Any

from xxhash import xxh3_64_intdigest as checksum

from logoseek.errors import UsageError

FORMAT = 2
FORMAT_1_TABLES = ("ids", "details", "records", "tails", "layouts", "live", "fields", "values", "history", "state")
TABLES = (*FORMAT_1_TABLES, "texts", "origins")
ORIGIN_KEYS = ("path", "digest")
FORMAT_KEY = b"logoseek-format"
LONGEST_PLAIN_KEY = 200
LMDB_PAGE_HEADER = 16
LMDB_NODE_OVERHEAD = 48

Buffer = bytes | memoryview
_SEAL = struct.Struct("<Q")
_RECORD_HEAD = struct.Struct("<QIQ8s")
"""Checksum of all from the next field to the picture; where the picture starts; its checksum; the layout's key."""
BOUNDS_AT = _RECORD_HEAD.size


class Damaged(Exception):
    """Stored bytes are missing or do not agree with their checksum."""


def text_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def number_key(number: int) -> bytes:
    return number.to_bytes(8, "big")


def key_number(key: Buffer) -> int:
    return int.from_bytes(key, "big")


def text_key(text: str) -> bytes:
    """A key that sorts as the text does, up to the length past which a digest stands for the rest."""
    key = text_bytes(text)
    return key if len(key) <= LONGEST_PLAIN_KEY else key[:LONGEST_PLAIN_KEY] + hashlib.sha256(key).digest()


def origin_key(key: str, value: str) -> bytes:
    """How the keys begin under which marks with this value in their origin are listed. A number follows."""
    return key[0].encode() + text_key(value) + b"\xff"


def origin_keys(number: int, origin: Any) -> list[bytes]:
    values = [(key, origin.get(key)) for key in ORIGIN_KEYS] if isinstance(origin, dict) else []
    return [origin_key(key, value) + number_key(number) for key, value in values if isinstance(value, str)]


def short_key(value: bytes) -> bytes:
    return hashlib.sha256(value).digest()[:8]


def _plain(value: Any) -> Any:
    if isinstance(value, date):
        return value.isoformat()
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"it holds a {type(value).__name__}")


_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_plain)


def to_json(value: Any) -> bytes:
    try:
        return text_bytes(_ENCODER.encode(value))
    except (TypeError, ValueError, RecursionError) as error:
        raise UsageError(f"metadata takes text, finite numbers, dates, lists and dicts: {error}") from None


def from_json(value: Buffer) -> Any:
    return json.loads(str(value, "utf-8", "surrogatepass"))


def seal(key: Buffer, value: bytes) -> bytes:
    """The value behind a checksum that also covers its key, so it cannot pass for another key's."""
    return _SEAL.pack(checksum(value, checksum(key))) + value


def unseal(key: Buffer, sealed: Buffer | None) -> Buffer:
    if sealed is None or len(sealed) < _SEAL.size:
        raise Damaged
    value = sealed[_SEAL.size :]
    if _SEAL.unpack_from(sealed)[0] != checksum(value, checksum(key)):
        raise Damaged
    return value


def pack_record(number: int, layout: bytes, features: Sequence[bytes], picture: bytes) -> bytearray:
    start = _RECORD_HEAD.size + 4 * (len(features) + 1)
    bounds = list(accumulate(map(len, features), initial=start))
    head = _RECORD_HEAD.pack(0, bounds[-1], checksum(picture, number), layout)
    record = bytearray().join([head, struct.pack(f"<{len(bounds)}I", *bounds), *features, picture])
    _SEAL.pack_into(record, 0, checksum(memoryview(record)[_SEAL.size : bounds[-1]], number))
    return record


def picture_start(record: Buffer) -> int:
    if len(record) < _RECORD_HEAD.size:
        raise Damaged
    return _RECORD_HEAD.unpack_from(record)[1]


def record_layout(number: int, record: Buffer) -> tuple[bytes, int]:
    """The key of the record's list of columns, and where its features end, once they are found sound."""
    expected, start, _, layout = _RECORD_HEAD.unpack_from(record)
    if checksum(record[_SEAL.size : start], number) != expected:
        raise Damaged
    return layout, start


def record_bounds(record: Buffer, columns: int) -> tuple[int, ...]:
    return struct.unpack_from(f"<{columns + 1}I", record, BOUNDS_AT)


def record_picture(number: int, record: Buffer) -> bytes:
    picture = bytes(record[picture_start(record) :])
    if checksum(picture, number) != _RECORD_HEAD.unpack_from(record)[2]:
        raise Damaged
    return picture


def body_length(length: int, page_size: int) -> int:
    """Where to cut a record so that its body fills whole LMDB pages and its tail shares a page with others."""
    spill = (length + LMDB_PAGE_HEADER) % page_size
    return length - spill if length > page_size and spill <= page_size // 2 - LMDB_NODE_OVERHEAD else length
