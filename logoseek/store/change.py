"""Writing to an index: one atomic, durable commit."""

from __future__ import annotations

import secrets
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import asdict
from itertools import compress, islice
from pathlib import Path
from typing import Any

import numpy as np

from logoseek.errors import StoreError, UsageError
from logoseek.store import codec, fields
from logoseek.store.marks import Progress, Record
from logoseek.store.snapshot import HEAD_KEY, Snapshot
from logoseek.store.transaction import MAIN, Transaction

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

    def __init__(self, folder: Path, transaction: Transaction, identity: str) -> None:
        super().__init__(folder, transaction, identity)
        self._page_size = transaction.stat("records")["psize"]
        self._layout_keys: dict[tuple[str, ...], bytes] = {}
        self._liveness: dict[int, bool] = {}
        self._new_metas: dict[int, dict[str, Any]] = {}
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
        """Drop a mark, even a damaged one."""
        number = self.number(id)
        if number is None:
            return False
        self._drop_origin(number)
        self._delete("ids", codec.text_key(id))
        for table in ("details", "records", "tails"):
            self._delete(table, codec.number_key(number))
        self._liveness[number] = False
        self._old_entries.add(number)
        self._new_metas.pop(number, None)
        self.head.count -= 1
        return True

    def set_details(self, number: int, id: str, meta: dict[str, Any], origin: dict[str, Any] | None) -> None:
        details = encode_details(id, meta, origin)
        self._old_entries.add(number)
        self._drop_origin(number)
        self._put_details(number, details, append=False)

    def add_features(self, number: int, features: dict[str, bytes], is_outdated: Callable[[str], bool]) -> None:
        """Give a mark more columns, if it is still there. No result changes, so the generation stays."""
        if self._get("details", codec.number_key(number)) is not None:
            merged = self.features(number) | features
            for column in list(filter(is_outdated, merged)):
                del merged[column]
                self.head.complete.pop(column, None)
            self._put_record(number, merged, self.picture(number), append=False)

    def upgrade(self, progress: Progress) -> None:
        """Bring format 1 up to date: rebuild the filters' tables from the details, and list the origins."""
        if self.head.format == codec.FORMAT:
            return
        for table in ("fields", "values"):
            self._transaction.clear(table)
        marks, done = self.sound_details(), 0
        while batch := list(islice(marks, fields.BLOCK)):
            for number, _, origin in batch:
                self._put_origin(number, origin)
            self._append_entries({number: meta for number, meta, _ in batch})
            done += len(batch)
            progress("Upgrading the index", done, self.head.count)
        self.head.format = codec.FORMAT
        self._transaction.put(MAIN, codec.FORMAT_KEY, b"%d" % codec.FORMAT)

    def commit(self) -> None:
        if self._liveness or self._old_entries:
            self._write_live()
            for block, numbers in _by_block(n for n in self._old_entries if n < self._first_new).items():
                self._drop_entries(codec.number_key(block), numbers)
            self._append_entries(self._new_metas)
            self.head.generation += 1
            self.head.stamp = new_stamp()
            self._put("history", codec.number_key(self.head.generation), bytes.fromhex(self.head.stamp), append=True)
        if asdict(self.head) != self.json("state", HEAD_KEY):
            self._put("state", HEAD_KEY, codec.to_json(asdict(self.head)))
        self._transaction.commit()

    def _put(self, table: str, key: bytes, value: bytes, append: bool = False) -> None:
        self._put_raw(table, key, codec.seal(key, value), append)

    def _put_raw(self, table: str, key: bytes, value: codec.Buffer, append: bool) -> None:
        if not self._transaction.put(table, key, value, append=append):
            raise codec.Damaged

    def _delete(self, table: str, key: bytes) -> None:
        self._transaction.delete(table, key)

    def _put_details(self, number: int, details: bytes, append: bool) -> None:
        self._put("details", codec.number_key(number), details, append)
        _, self._new_metas[number], origin = codec.from_json(details)
        self._put_origin(number, origin)

    def _put_origin(self, number: int, origin: dict[str, Any] | None) -> None:
        for key in codec.origin_keys(number, origin):
            self._put("origins", key, b"")

    def _drop_origin(self, number: int) -> None:
        try:
            keys = codec.origin_keys(number, self.json("details", codec.number_key(number))[2])
        except codec.Damaged:
            keys = [key for key, _ in self.scan("origins") if key.endswith(codec.number_key(number))]
        for key in keys:
            self._delete("origins", key)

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

    def _append_entries(self, metas: dict[int, dict[str, Any]]) -> None:
        for block, numbers in _by_block(metas).items():
            for field, (entries, texts) in fields.pack((number, metas[number]) for number in numbers).items():
                key = codec.number_key(block) + fields.field_key(field)
                for table, more in (("values", entries), ("texts", texts)):
                    self._put(table, key, b"".join((self.value(table, key) or b"", more)))
                self._count_entries(fields.field_key(field), len(entries) // fields.ENTRY.itemsize, field)

    def _drop_entries(self, block: bytes, numbers: list[int]) -> None:
        dropped = np.zeros(fields.BLOCK, bool)
        dropped[np.array(numbers) % fields.BLOCK] = True
        for key in [key for key, _ in self.scan("values", block)]:
            entries = np.frombuffer(codec.unseal(key, self._get("values", key)), fields.ENTRY)
            kept = ~dropped[entries["number"] % fields.BLOCK]
            if kept.all():
                continue
            if kept.any():
                texts = bytes(codec.unseal(key, self._get("texts", key))).split(fields.END)
                self._put("values", key, entries[kept].tobytes())
                self._put("texts", key, fields.END.join([*compress(texts, kept.tolist()), b""]))
            else:
                self._delete("values", key)
                self._delete("texts", key)
            self._count_entries(key[len(block) :], -int(np.count_nonzero(~kept)))

    def _count_entries(self, key: bytes, more: int, field: str | None = None) -> None:
        stored = self.value("fields", key)
        name, count = codec.from_json(stored) if stored else (field, 0)
        if count + more > 0:
            self._put("fields", key, codec.to_json([name, count + more]))
        else:
            self._delete("fields", key)


def _by_block(numbers: Iterable[int]) -> dict[int, list[int]]:
    blocks = defaultdict(list)
    for number in numbers:
        blocks[number // fields.BLOCK].append(number)
    return blocks
