"""Reading every record of an index, and naming what is wrong with it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator

import lmdb
import numpy as np

from logoseek.errors import StoreError
from logoseek.marks import Progress
from logoseek.store import codec, fields
from logoseek.store.codec import Damaged
from logoseek.store.sizes import RowSizes, misfit
from logoseek.store.snapshot import Snapshot
from logoseek.store.store import Store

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
        except StoreError as error:
            problems.append(str(error))
    return list(dict.fromkeys(problems))


def _tables(snapshot: Snapshot) -> Iterator[str]:
    for table in _SMALL_TABLES:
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
    sizes = RowSizes()
    for start in range(0, len(live), fields.BLOCK):
        expected: dict[bytes, list[fields.Entry]] = defaultdict(list)
        unread: list[int] = []
        for number in (start + np.flatnonzero(live[start : start + fields.BLOCK])).tolist():
            yield from _mark(snapshot, number, expected, unread, sizes)
            done += 1
        yield from _filter_columns(snapshot, start // fields.BLOCK, expected, unread, totals)
        progress("Checking", done, snapshot.head.count)
    yield from (misfit(snapshot.name(number), column) for number, column in sizes.misfits())
    if done != snapshot.head.count:
        yield f"the index counts {snapshot.head.count} marks and holds {done}"
    if totals != {key: snapshot.json("fields", key)[1] for key, _ in snapshot.scan("fields")}:
        yield "the list of fields does not agree with the marks"


def _mark(
    snapshot: Snapshot, number: int, expected: dict[bytes, list], unread: list[int], sizes: RowSizes
) -> Iterator[str]:
    try:
        id, meta, _ = snapshot.details(number)
        for field, entries in fields.entries(number, meta):
            expected[fields.field_key(field)] += entries
    except StoreError as error:
        unread.append(number)
        yield str(error)
        return
    try:
        if snapshot.number(id) != number:
            raise Damaged
        snapshot.picture(number)
        features = snapshot.features(number)
    except StoreError as error:
        yield str(error)
    except Damaged:
        yield f"the mark {id!r} cannot be found by its id"
    except lmdb.Error:
        yield f"the mark {id!r} lies on a damaged page"
        raise
    else:
        sizes.note(number, features)
        if any(number < end and column not in features for column, end in snapshot.head.complete.items()):
            yield f"the mark {id!r} lacks some of its features; remove it and add it again"


def _filter_columns(
    snapshot: Snapshot, block: int, expected: dict[bytes, list], unread: list[int], totals: Counter[bytes]
) -> Iterator[str]:
    prefix, stored = codec.number_key(block), {}
    for key, sealed in snapshot.scan("values", prefix):
        if not key.startswith(prefix):
            break
        try:
            entries = np.frombuffer(codec.unseal(key, sealed), fields.ENTRY)
        except Damaged:
            continue
        totals[key[len(prefix) :]] += len(entries)
        stored[key[len(prefix) :]] = entries[~np.isin(entries["number"], unread)].tolist()
    if any(sorted(stored.get(key, [])) != sorted(expected.get(key, [])) for key in {*stored, *expected}):
        first = block * fields.BLOCK
        yield f"the filter values of marks {first} to {first + fields.BLOCK - 1} do not agree with their metadata"
