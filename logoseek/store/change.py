"""Writing to an index: one atomic, durable commit."""

from __future__ import annotations

import secrets
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from logoseek.errors import StoreError, UsageError
from logoseek.marks import Record
from logoseek.store import codec, fields
from logoseek.store.environment import Environment
from logoseek.store.snapshot import HEAD_KEY, Snapshot

MAX_DETAILS_BYTES = 1 << 20
MAX_NUMBER = np.iinfo(fields.ENTRY["number"]).max


def encode_details(id: Any, meta: Any, origin: Any) -> bytes:
    """A mark's details as they are stored, or a UsageError that says why they cannot be."""
    if not isinstance(id, str) or not id:
        raise UsageError(f"an id must be text and not empty, unlike {id!r}")
    if not isinstance(meta, dict) or not all(isinstance(field, str) for field in meta):
        raise UsageError("metadata must be a dict whose keys are text")
    details = codec.to_json([id, meta, origin])
    if len(details) > MAX_DETAILS_BYTES:
        raise UsageError(f"the id and metadata take {len(details):,} bytes, and the limit is {MAX_DETAILS_BYTES:,}")
    return details


def new_stamp() -> str:
    return secrets.token_hex(16)


class Change(Snapshot):
    """A write transaction. Nothing of it is seen, or survives a crash, until `commit` returns."""

    def __init__(self, folder: Path, environment: Environment) -> None:
        super().__init__(folder, environment, write=True)
        self._page_size = environment.page_size
        self._layout_keys: dict[tuple[str, ...], bytes] = {}
        self._liveness: dict[int, bool] = {}
        self._new_entries: dict[int, list[tuple[str, list[fields.Entry]]]] = {}
        self._old_entries: set[int] = set()
        self._first_new = self.head.next_number

    def add(self, record: Record) -> None:
        """Store a mark under a new number, in place of any mark with its id."""
        details = encode_details(record.id, record.meta, record.origin)
        self.remove(record.id)
        number = self.head.next_number
        if number > MAX_NUMBER:
            raise StoreError(f"{self.folder} has used up its {MAX_NUMBER:,} mark numbers; copy it to a new index")
        self._put("ids", codec.text_key(record.id), codec.number_key(number))
        self._put_details(number, details, append=True)
        self._put_record(number, record.features, record.picture, append=True)
        self._liveness[number] = True
        self.head.next_number += 1
        self.head.count += 1
        for column in record.features:
            if self.head.complete.get(column, 0) == number:
                self.head.complete[column] = number + 1

    def remove(self, id: str) -> bool:
        """Drop a mark without reading it, so that a damaged one can go too."""
        number = self.number(id)
        if number is None:
            return False
        self._delete("ids", codec.text_key(id))
        for table in ("details", "records", "tails"):
            self._delete(table, codec.number_key(number))
        self._liveness[number] = False
        self._old_entries.add(number)
        self._new_entries.pop(number, None)
        self.head.count -= 1
        return True

    def set_details(self, number: int, id: str, meta: dict[str, Any], origin: dict[str, Any] | None) -> None:
        self._old_entries.add(number)
        self._put_details(number, encode_details(id, meta, origin), append=False)

    def add_features(self, number: int, features: dict[str, bytes], is_outdated: Callable[[str], bool]) -> None:
        """Give a mark more columns, if it is still there. No result changes, so the generation stays."""
        if self._get("details", codec.number_key(number)) is not None:
            merged = self.features(number) | features
            for column in list(filter(is_outdated, merged)):
                del merged[column]
                self.head.complete.pop(column, None)
            self._put_record(number, merged, self.picture(number), append=False)

    def commit(self) -> None:
        if self._liveness or self._old_entries:
            self._write_live()
            self._write_entries()
            self.head.generation += 1
            self.head.stamp = new_stamp()
            self._put("history", codec.number_key(self.head.generation), bytes.fromhex(self.head.stamp), append=True)
        if asdict(self.head) != self.json("state", HEAD_KEY):
            self._put("state", HEAD_KEY, codec.to_json(asdict(self.head)))
        self._transaction.commit()

    def _put(self, table: str, key: bytes, value: bytes, append: bool = False) -> None:
        self._put_raw(table, key, codec.seal(key, value), append)

    def _put_raw(self, table: str, key: bytes, value: codec.Buffer, append: bool) -> None:
        if not self._transaction.put(key, value, append=append, db=self._tables[table]):
            raise codec.Damaged

    def _delete(self, table: str, key: bytes) -> None:
        self._transaction.delete(key, db=self._tables[table])

    def _put_details(self, number: int, details: bytes, append: bool) -> None:
        self._put("details", codec.number_key(number), details, append)
        self._new_entries[number] = list(fields.entries(number, codec.from_json(details)[1]))

    def _put_record(self, number: int, features: dict[str, bytes], picture: bytes, append: bool) -> None:
        columns = tuple(features)
        layout = self._layout_keys.get(columns)
        if layout is None:
            names = codec.to_json(columns)
            layout = self._layout_keys[columns] = codec.short_key(names)
            self._put("layouts", layout, names)
        record = memoryview(codec.pack_record(number, layout, list(features.values()), picture))
        key, cut = codec.number_key(number), codec.body_length(len(record), self._page_size)
        self._put_raw("records", key, record[:cut], append)
        if cut < len(record):
            self._put_raw("tails", key, record[cut:], append)
        elif not append:
            self._delete("tails", key)

    def _write_live(self) -> None:
        for block, numbers in _by_block(self._liveness).items():
            key = codec.number_key(block)
            bits = bytearray(self.value("live", key) or fields.BLOCK // 8)
            for number in numbers:
                byte, bit = divmod(number % fields.BLOCK, 8)
                bits[byte] = bits[byte] & ~(1 << bit) | self._liveness[number] << bit
            self._put("live", key, bytes(bits))

    def _write_entries(self) -> None:
        growth: Counter[bytes] = Counter()
        for block, numbers in _by_block(n for n in self._old_entries if n < self._first_new).items():
            self._drop_entries(codec.number_key(block), numbers, growth)
        names = {}
        for block, numbers in _by_block(self._new_entries).items():
            added: dict[str, list[fields.Entry]] = defaultdict(list)
            for number in numbers:
                for field, entries in self._new_entries[number]:
                    added[field] += entries
            for field, entries in added.items():
                names[fields.field_key(field)] = field
                key = codec.number_key(block) + fields.field_key(field)
                packed = np.array(entries, fields.ENTRY).tobytes()
                self._put("values", key, b"".join((self.value("values", key) or b"", packed)))
                growth[fields.field_key(field)] += len(entries)
        for key, more in growth.items():
            stored = self.value("fields", key)
            name, count = codec.from_json(stored) if stored else (names.get(key), 0)
            if count + more > 0:
                self._put("fields", key, codec.to_json([name, count + more]))
            else:
                self._delete("fields", key)

    def _drop_entries(self, block: bytes, numbers: list[int], growth: Counter[bytes]) -> None:
        dropped = np.zeros(fields.BLOCK, bool)
        dropped[np.array(numbers) % fields.BLOCK] = True
        changed = {}
        for key, sealed in self.scan("values", block):
            if not key.startswith(block):
                break
            entries = np.frombuffer(codec.unseal(key, sealed), fields.ENTRY)
            kept = entries[~dropped[entries["number"] % fields.BLOCK]]
            if len(kept) < len(entries):
                changed[key] = kept.tobytes()
                growth[key[len(block) :]] -= len(entries) - len(kept)
        for key, value in changed.items():
            if value:
                self._put("values", key, value)
            else:
                self._delete("values", key)


def _by_block(numbers: Iterable[int]) -> dict[int, list[int]]:
    blocks = defaultdict(list)
    for number in numbers:
        blocks[number // fields.BLOCK].append(number)
    return blocks
