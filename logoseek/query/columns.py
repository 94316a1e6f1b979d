"""Stored features for ranking: read through a buffer, and computed from the stored pictures where they are missing."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from logoseek.errors import LogoseekError, StoreError
from logoseek.indexer.describe import PARTS, describe_heavy
from logoseek.indexer.member import Member
from logoseek.indexer.picture import Picture
from logoseek.marks import Progress, no_progress
from logoseek.query import tasks
from logoseek.store.sizes import BOX_BYTES, misfit
from logoseek.store.snapshot import Snapshot
from logoseek.store.store import Store

BUFFER_BYTES = 128 << 20
BUFFERED_READ = 16_384
"""A read of more marks than this is a scan, which would only push useful marks out of the buffer."""
COMMIT_MARKS = 128
WORKERS_FROM = 64
TASK = "Computing features"


@dataclass(frozen=True)
class _Lack:
    number: int
    png: bytes
    heavy: list[Member]


def complete_below(snapshot: Snapshot, members: Sequence[Member]) -> int:
    """The number below which every mark has these members' features on disk."""
    return min(snapshot.head.complete.get(column, 0) for column in _names(members))


class Columns:
    """A number's features never change, so what is buffered here holds for every snapshot."""

    def __init__(self, store: Store, progress: Progress) -> None:
        self._store, self._progress = store, progress
        self._buffer: dict[int, dict[str, bytes]] = {}
        self._buffered_bytes = 0
        self._unsaved: dict[int, dict[str, bytes]] = {}
        self._examined: dict[tuple[str, ...], np.ndarray] = {}
        self._row_bytes: dict[str, tuple[int, bool]] = {}
        self._lock = threading.Lock()

    def expect(self, members: Sequence[Member]) -> None:
        """From now on, refuse a mark whose features do not have the size that these members read."""
        sizes = {member.column: (member.width * member.dtype.itemsize, member.whole) for member in members}
        if not sizes.items() <= self._row_bytes.items():
            self._row_bytes.update(sizes)
            self._buffer, self._buffered_bytes = {}, 0

    def blobs(self, snapshot: Snapshot, column: str, numbers: np.ndarray) -> list[bytes]:
        if len(numbers) > BUFFERED_READ:
            return [self.read(snapshot, number)[column] for number in numbers.tolist()]
        buffer, blobs = self._buffer, []
        for number in numbers.tolist():
            features = buffer.get(number)
            if features is None or column not in features:
                features = buffer[number] = self.read(snapshot, number)
                self._buffered_bytes += sum(map(len, features.values()))
            blobs.append(features[column])
        if self._buffered_bytes > BUFFER_BYTES:
            self._buffer, self._buffered_bytes = {}, 0
        return blobs

    def read(self, snapshot: Snapshot, number: int) -> dict[str, bytes]:
        features = snapshot.features(number)
        if number in self._unsaved:
            features |= self._unsaved[number]
        parts = len(features.get(PARTS, b"")) / BOX_BYTES
        for column, blob in features.items():
            if size := self._row_bytes.get(column):
                row_bytes, whole = size
                if len(blob) != (row_bytes if whole else row_bytes * parts):
                    raise StoreError(misfit(snapshot.name(number), column))
        return features

    def save_missing(self, members: Sequence[Member], jobs: int | None = None) -> None:
        """Store the features that marks lack. Each commit records how far it got, so a later call resumes."""
        with self._lock:
            with self._store.read() as snapshot:
                start, end = complete_below(snapshot, members), snapshot.head.next_number
                numbers = start + np.flatnonzero(snapshot.live()[start:])
            if start == end:
                return
            for batch in self._compute(self._fresh_lacks(numbers, members), numbers, members, jobs):
                self._commit(batch, members, max(batch) + 1)
            self._commit({}, members, end)

    def hold_missing(self, snapshot: Snapshot, live: np.ndarray, members: Sequence[Member]) -> None:
        """Compute into memory what a snapshot's marks lack: the index is read-only, or they have only just come."""
        start, names = complete_below(snapshot, members), _names(members)
        with self._lock:
            examined = self._examined.get(names, np.zeros(0, bool))
            examined = np.pad(examined, (0, max(0, len(live) - len(examined))))
            numbers = start + np.flatnonzero(live[start:] & ~examined[start : len(live)])
            for batch in self._compute(self._lacks(snapshot, numbers, members), numbers, members, None):
                for number, features in batch.items():
                    self._unsaved[number] = self._unsaved.get(number, {}) | features
            examined[numbers] = True
            self._examined[names] = examined

    def _fresh_lacks(self, numbers: np.ndarray, members: Sequence[Member]) -> Iterator[tuple[_Lack, tuple]]:
        """Short snapshots, since a long one would keep LMDB from reusing the pages of rewritten records."""
        for start in range(0, len(numbers), COMMIT_MARKS):
            with self._store.read() as snapshot:
                some = numbers[start : start + COMMIT_MARKS]
                lacks = list(self._lacks(snapshot, some[snapshot.live()[some]], members))
            yield from lacks

    def _lacks(
        self, snapshot: Snapshot, numbers: np.ndarray, members: Sequence[Member]
    ) -> Iterator[tuple[_Lack, tuple]]:
        for number in numbers.tolist():
            held = snapshot.features(number)
            missing = [member for member in members if member.column not in held]
            if missing or PARTS not in held:
                png = snapshot.picture(number)
                yield _Lack(number, png, [m for m in missing if m.heavy]), (png, set(held))

    def _compute(
        self, lacks: Iterator[tuple[_Lack, tuple]], numbers: np.ndarray, members: Sequence[Member], jobs: int | None
    ) -> Iterator[dict[int, dict[str, bytes]]]:
        few = len(numbers) < WORKERS_FROM
        progress = no_progress if few else self._progress
        batch: list[tuple[_Lack, dict[str, bytes]]] = []
        light = [member for member in members if not member.heavy]
        for lack, features in tasks.in_order(
            partial(tasks.describe_stored, light), lacks, light, jobs=0 if few else jobs
        ):
            if isinstance(features, LogoseekError):
                with self._store.read() as snapshot:
                    raise StoreError(f"the mark {snapshot.name(lack.number)} cannot be described: {features}")
            batch.append((lack, features))
            if len(batch) == COMMIT_MARKS:
                yield _with_heavy(batch)
                progress(TASK, int(np.searchsorted(numbers, lack.number)), len(numbers))
                batch = []
        if batch:
            yield _with_heavy(batch)
        progress(TASK, len(numbers), len(numbers))

    def _commit(self, batch: dict[int, dict[str, bytes]], members: Sequence[Member], end: int) -> None:
        names = _names(members)
        with self._store.write() as change:
            for number, features in batch.items():
                change.add_features(number, features, lambda column: _is_outdated(column, names))
            for column in names:
                change.head.complete[column] = max(end, change.head.complete.get(column, 0))


def _with_heavy(batch: list[tuple[_Lack, dict[str, bytes]]]) -> dict[int, dict[str, bytes]]:
    for member in dict.fromkeys(member for lack, _ in batch for member in lack.heavy):
        wanting = [(lack, features) for lack, features in batch if member in lack.heavy]
        blobs = describe_heavy([Picture.from_bytes(lack.png) for lack, _ in wanting], member)
        for (_, features), blob in zip(wanting, blobs, strict=True):
            features[member.column] = blob
    return {lack.number: features for lack, features in batch}


def _names(members: Sequence[Member]) -> tuple[str, ...]:
    return (PARTS, *(member.column for member in members))


def _is_outdated(column: str, wanted: Sequence[str]) -> bool:
    """Whether a stored column, `name/version(options)`, is of a member that is wanted only in another version."""
    versions = {name.partition("(")[0] for name in wanted if name.partition("/")[0] == column.partition("/")[0]}
    return bool(versions) and column.partition("(")[0] not in versions
