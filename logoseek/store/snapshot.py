"""Reading an index as it stood at one moment."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import starmap, takewhile
from pathlib import Path
from types import TracebackType
from typing import Any, Self

import lmdb
import numpy as np

from logoseek.errors import StoreError
from logoseek.store import codec, fields
from logoseek.store.codec import Buffer, Damaged
from logoseek.store.environment import store_error
from logoseek.store.marks import Record
from logoseek.store.transaction import Transaction

HEAD_KEY = b"head"
IDS_AT_ONCE = 256


@dataclass
class Head:
    generation: int
    """How many commits have changed marks or their details."""
    stamp: str
    """Random, and new with each generation: copies of an index that have gone different ways never share one."""
    next_number: int
    count: int
    complete: dict[str, int]
    """For each feature column, a number below which every mark has it."""
    format: int = 1
    """A release that knows only format 1 fails on this key, so it cannot write to an index that was upgraded."""


def require_known_format(folder: Path, format: int) -> None:
    if format > codec.FORMAT:
        raise StoreError(
            f"{folder} was written by a newer logoseek, in format {format}; "
            f"this one reads up to format {codec.FORMAT}, so upgrade it"
        )


class Snapshot:
    """One LMDB transaction. Every value is checked against its checksum as it is read."""

    def __init__(self, folder: Path, transaction: Transaction, identity: str) -> None:
        self.folder, self.identity = folder, identity
        self._transaction, self._get = transaction, transaction.get
        self._layouts: dict[bytes, tuple[str, ...]] = {}
        try:
            head = self.json("state", HEAD_KEY)
            require_known_format(folder, head.get("format", 1))
            self.head = Head(**head)
        except BaseException as error:
            self._end(error)
            raise

    @property
    def is_upgraded(self) -> bool:
        """Whether filters and origins have today's tables. If not, they are answered from the marks' details."""
        return self.head.format == codec.FORMAT and self._transaction.has_table("origins")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        self._end(error)

    def close(self) -> None:
        self._end(None)

    def _end(self, error: BaseException | None) -> None:
        self._transaction.close()
        if isinstance(error, lmdb.Error):
            raise store_error(self.folder, error) from None
        if isinstance(error, Damaged):
            raise StoreError(f"{self.folder} is damaged; `logoseek check` says where") from None

    def value(self, table: str, key: bytes) -> Buffer | None:
        sealed = self._get(table, key)
        return None if sealed is None else codec.unseal(key, sealed)

    def json(self, table: str, key: bytes) -> Any:
        return codec.from_json(codec.unseal(key, self._get(table, key)))

    def scan(self, table: str, prefix: bytes = b"") -> Iterator[tuple[bytes, Buffer]]:
        """A table's keys that begin with `prefix`, with values still sealed."""
        return takewhile(lambda entry: entry[0].startswith(prefix), self._transaction.scan(table, prefix))

    def entry_count(self, table: str) -> int:
        return self._transaction.stat(table)["entries"]

    def number(self, id: object) -> int | None:
        found = self.value("ids", codec.text_key(id)) if isinstance(id, str) and id else None
        return None if found is None else codec.key_number(found)

    def listing(self, after: str | None = None) -> Iterator[int]:
        """Mark numbers in the order of their ids."""
        start = codec.text_key(after) + b"\0" if after else b""
        while entries := self._transaction.run("ids", start, IDS_AT_ONCE):
            start = bytes(entries[-1][0]) + b"\0"
            yield from np.frombuffer(b"".join(starmap(codec.unseal, entries)), ">u8").tolist()

    def numbers_from(self, key: str, values: Iterable[str]) -> list[int]:
        """The marks, oldest first, whose origin has one of these values as its `path` or its `digest`."""
        if key not in codec.ORIGIN_KEYS:
            raise ValueError(f"marks are not listed by their origin's {key!r}")
        prefixes = {codec.origin_key(key, value) for value in values}
        if not prefixes:
            return []
        if self.is_upgraded:
            entries = [entry for prefix in prefixes for entry in self.scan("origins", prefix)]
            for found, sealed in entries:
                codec.unseal(found, sealed)
            keys = [found for found, _ in entries]
        else:
            keys = [found for number, _, origin in self.sound_details() for found in codec.origin_keys(number, origin)]
        return sorted(codec.key_number(found[-8:]) for found in keys if found[:-8] in prefixes)

    def sound_details(self) -> Iterator[tuple[int, dict[str, Any], dict[str, Any] | None]]:
        """The number, metadata and origin of each mark whose details are not damaged, oldest first."""
        for key, sealed in self._transaction.scan("details"):
            with suppress(Damaged):
                _, meta, origin = codec.from_json(codec.unseal(key, sealed))
                yield codec.key_number(key), meta, origin

    def details(self, number: int) -> tuple[str, dict[str, Any], dict[str, Any] | None]:
        """A mark's id, metadata and origin."""
        try:
            return self.json("details", codec.number_key(number))
        except Damaged:
            raise self._damaged(number, "details") from None

    def picture(self, number: int) -> bytes:
        try:
            return codec.record_picture(number, self._record(number, whole=True))
        except Damaged:
            raise self._damaged(number, "picture") from None

    def features(self, number: int) -> dict[str, bytes]:
        columns, record = self.packed_features(number)
        bounds = codec.record_bounds(record, len(columns))
        return {
            column: bytes(record[start:end]) for column, start, end in zip(columns, bounds, bounds[1:], strict=False)
        }

    def packed_features(self, number: int) -> tuple[tuple[str, ...], Buffer]:
        """The names of a mark's columns, and its record as far as its picture."""
        try:
            record = self._record(number, whole=False)
            layout, end = codec.record_layout(number, record)
            if layout not in self._layouts:
                self._layouts[layout] = tuple(self.json("layouts", layout))
        except Damaged:
            raise self._damaged(number, "features") from None
        return self._layouts[layout], record[:end]

    def record(self, number: int) -> Record:
        return Record(*self.details(number), self.picture(number), self.features(number))

    def _record(self, number: int, whole: bool) -> Buffer:
        key = codec.number_key(number)
        body = self._get("records", key) or b""
        if codec.picture_start(body) > len(body) or whole:
            return b"".join((body, self._get("tails", key) or b""))
        return body

    def _damaged(self, number: int, what: str) -> StoreError:
        return StoreError(f"the mark {self.name(number)} is damaged (its {what}); remove it and add it again")

    def name(self, number: int) -> str:
        """A mark's id for a message, even when its details cannot be read."""
        key = codec.number_key(number)
        try:
            return repr(self.json("details", key)[0])
        except Damaged:
            ids = (id for id, sealed in self.scan("ids") if sealed[-len(key) :] == key)
            return next((repr(id.decode(errors="replace")) for id in ids), f"number {number}")

    def live(self) -> np.ndarray:
        """(next_number,) bool: which numbers belong to a mark."""
        blocks = range(-(-self.head.next_number // fields.BLOCK))
        bits = b"".join(codec.unseal(key, self._get("live", key)) for key in map(codec.number_key, blocks))
        return np.unpackbits(np.frombuffer(bits, np.uint8), count=self.head.next_number, bitorder="little").view(bool)

    def field_names(self) -> list[str]:
        return sorted(codec.from_json(codec.unseal(key, sealed))[0] for key, sealed in self.scan("fields"))

    def has_field(self, field: str) -> bool:
        return self.value("fields", fields.field_key(field)) is not None

    def field_column(self, field: str, *, texts: bool) -> tuple[np.ndarray, bytes | None]:
        """Every entry of one field, and their texts if those are asked for or cost nothing more."""
        if not self.is_upgraded:
            metas = ((number, {field: meta[field]}) for number, meta, _ in self.sound_details() if field in meta)
            packed, words = fields.pack(metas)[field]
            return np.frombuffer(packed, fields.ENTRY), bytes(words)
        key = fields.field_key(field)
        blocks = [codec.number_key(block) + key for block in range(-(-self.head.next_number // fields.BLOCK))]
        stored = {block: value for block in blocks if (value := self.value("values", block))}
        entries = np.frombuffer(b"".join(stored.values()), fields.ENTRY)
        if len(entries) != self.json("fields", key)[1]:
            raise Damaged
        return entries, b"".join(codec.unseal(block, self._get("texts", block)) for block in stored) if texts else None

    def field_checksums(self, field: str) -> list[bytes]:
        """For each block of marks, bytes that change when any value of the field does, without reading the values."""
        blocks = map(codec.number_key, range(-(-self.head.next_number // fields.BLOCK)))
        if not self.is_upgraded:
            return [self.head.stamp.encode() for _ in blocks]
        keys = [block + fields.field_key(field) for block in blocks]
        return [b"".join((self._get(table, key) or b"")[:8] for table in ("values", "texts")) for key in keys]

    def descends_from(self, generation: int, stamp: str) -> bool:
        return self.value("history", codec.number_key(generation)) == bytes.fromhex(stamp)
