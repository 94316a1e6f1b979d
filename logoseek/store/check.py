"""Reading every record of an index, and naming what is wrong with it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import lmdb
import numpy as np

from logoseek.errors import StoreError
from logoseek.store import codec, fields
from logoseek.store.codec import Damaged
from logoseek.store.marks import Progress
from logoseek.store.snapshot import Snapshot
from logoseek.store.store import Store
from logoseek.store.transaction import SnapshotExpired

_SMALL_TABLES = ("state", "layouts", "fields", "history", "live", "values")


def check(store: Store, progress: Progress) -> list[str]:
    """One line for each problem. A check that breaks off is itself a problem, and the others still run."""
    checks: list[Callable[[Snapshot], Iterator[str]]] = [_tables, _ids, lambda snapshot: _marks(snapshot, progress)]
    problems: list[str] = []
    for run in checks:
        try:
            with store.read() as snapshot:
                for problem in run(snapshot):
                    problems.append(problem)
        except SnapshotExpired:
            raise
        except StoreError as error:
            problems.append(str(error))
    return list(dict.fromkeys(problems))


def _tables(snapshot: Snapshot) -> Iterator[str]:
    for table in _SMALL_TABLES + (("texts", "origins") if snapshot.is_upgraded else ()):
        for key, sealed in snapshot.scan(table):
            try:
                codec.unseal(key, sealed)
            except Damaged:
                yield f"the entry {key.hex()} of the table {table!r} is damaged"
    for table in ("ids", "details", "records"):
        if (count := snapshot.entry_count(table)) != snapshot.head.count:
            yield f"the table {table!r} has {count} entries for {snapshot.head.count} marks"


def _ids(snapshot: Snapshot) -> Iterator[str]:
    live = snapshot.live()
    for key, sealed in snapshot.scan("ids"):
        try:
            number = codec.key_number(codec.unseal(key, sealed))
        except Damaged:
            yield f"the entry for the id {key.decode(errors='replace')!r} is damaged"
            continue
        if number >= len(live) or not live[number]:
            yield f"the id {key.decode(errors='replace')!r} leads to no mark"


def _marks(snapshot: Snapshot, progress: Progress) -> Iterator[str]:
    live, done = snapshot.live(), 0
    totals: Counter[bytes] = Counter()
    origins = np.zeros(len(live), np.int64)
    for start in range(0, len(live), fields.BLOCK):
        metas: dict[int, dict[str, Any]] = {}
        unread: list[int] = []
        for number in (start + np.flatnonzero(live[start : start + fields.BLOCK])).tolist():
            done += 1
            try:
                id, metas[number], origin = snapshot.details(number)
            except StoreError as error:
                unread.append(number)
                origins[number] = -1
                yield str(error)
                continue
            keys = codec.origin_keys(number, origin)
            origins[number] = len(keys)
            yield from _mark(snapshot, number, id, keys)
        if snapshot.is_upgraded:
            yield from _filter_columns(snapshot, start // fields.BLOCK, metas, unread, totals)
        progress("Checking", done, snapshot.head.count)
    if done != snapshot.head.count:
        yield f"the index counts {snapshot.head.count} marks and holds {done}"
    if snapshot.is_upgraded:
        if totals != {key: snapshot.json("fields", key)[1] for key, _ in snapshot.scan("fields")}:
            yield "the list of fields does not agree with the marks"
        if origins.min(initial=0) >= 0 and origins.sum() != snapshot.entry_count("origins"):
            yield "the list of origins does not agree with the marks"


def _mark(snapshot: Snapshot, number: int, id: str, origin_keys: list[bytes]) -> Iterator[str]:
    try:
        if snapshot.number(id) != number:
            raise Damaged
        if snapshot.is_upgraded and any(snapshot.value("origins", key) is None for key in origin_keys):
            raise Damaged
        snapshot.picture(number)
        features = snapshot.features(number)
    except StoreError as error:
        yield str(error)
    except Damaged:
        yield f"the mark {id!r} cannot be found by its id or its origin"
    except lmdb.Error:
        yield f"the mark {id!r} lies on a damaged page"
        raise
    else:
        if any(number < end and column not in features for column, end in snapshot.head.complete.items()):
            yield f"the mark {id!r} lacks some of its features; remove it and add it again"


def _filter_columns(
    snapshot: Snapshot, block: int, metas: dict[int, dict[str, Any]], unread: list[int], totals: Counter[bytes]
) -> Iterator[str]:
    prefix, stored = codec.number_key(block), {}
    for key, sealed in snapshot.scan("values", prefix):
        try:
            entries, texts = codec.unseal(key, sealed), snapshot.value("texts", key) or b""
        except Damaged:
            continue
        totals[key[len(prefix) :]] += len(entries) // fields.ENTRY.itemsize
        if rows := [row for row in _rows(entries, texts) if row[0] not in unread]:
            stored[key[len(prefix) :]] = rows
    if stored != {fields.field_key(field): _rows(*packed) for field, packed in fields.pack(metas.items()).items()}:
        first = block * fields.BLOCK
        yield f"the filter values of marks {first} to {first + fields.BLOCK - 1} do not agree with their metadata"


def _rows(entries: codec.Buffer | bytearray, texts: codec.Buffer | bytearray) -> list[tuple]:
    pairs = zip(np.frombuffer(entries, fields.ENTRY).tolist(), bytes(texts).split(fields.END), strict=False)
    return sorted((*entry, text) for entry, text in pairs)
