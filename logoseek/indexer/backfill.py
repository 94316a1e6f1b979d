"""Features that stored marks lack, computed from their stored pictures: for a new preset, or a changed member."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from logoseek.errors import LogoseekError, StoreError
from logoseek.indexer.describe import PARTS, describe_heavy, describe_stored, warm
from logoseek.indexer.member import PARTS_VERSION, Member
from logoseek.indexer.picture import Picture
from logoseek.runtime.workers import in_order
from logoseek.store.marks import Progress, no_progress
from logoseek.store.snapshot import Snapshot
from logoseek.store.store import Store
from logoseek.store.vectors import drop_shortlists

COMMIT_MARKS = 128
WORKERS_FROM = 64
TASK = "Computing features"

Features = dict[str, bytes]


@dataclass(frozen=True)
class _Lacking:
    number: int
    png: bytes
    heavy: list[Member]


def is_complete(snapshot: Snapshot, members: Sequence[Member]) -> bool:
    return _complete_below(snapshot, members) == snapshot.head.next_number


class Backfill:
    def __init__(self, store: Store, progress: Progress) -> None:
        self._store, self._progress = store, progress
        self.unsaved: dict[int, Features] = {}
        """By mark number, what could not be stored: the index is read-only, or the mark has only just come."""
        self._examined: dict[tuple[str, ...], np.ndarray] = {}
        self._lock = threading.Lock()

    def snapshot(self, members: Sequence[Member], jobs: int | None = None) -> Snapshot:
        """A snapshot in which every mark has these members' features, on disk or in `unsaved`."""
        snapshot = self._store.read()
        if not is_complete(snapshot, members) and self._store.writable:
            snapshot.close()
            self._save(members, jobs)
            snapshot = self._store.read()
        if not is_complete(snapshot, members):
            try:
                self._hold(snapshot, members)
            except BaseException:
                with snapshot:
                    raise
        return snapshot

    def remember(self, snapshot: Snapshot, members: Sequence[Member]) -> None:
        """Record that an index has these features, though it has had no mark to compute them for."""
        if self._store.writable and not snapshot.head.complete.keys() >= set(_names(members)):
            self._commit({}, members, 0)

    def _save(self, members: Sequence[Member], jobs: int | None) -> None:
        """Each commit records how far it got, so a later call resumes."""
        with self._lock:
            with self._store.read() as snapshot:
                start, end = _complete_below(snapshot, members), snapshot.head.next_number
                numbers = start + np.flatnonzero(snapshot.live()[start:])
            if start < end:
                for batch in self._compute(self._lacking_now(numbers, members), numbers, members, jobs):
                    self._commit(batch, members, max(batch) + 1)
                self._commit({}, members, end)

    def _hold(self, snapshot: Snapshot, members: Sequence[Member]) -> None:
        start, names, live = _complete_below(snapshot, members), _names(members), snapshot.live()
        with self._lock:
            examined = self._examined.get(names, np.zeros(0, bool))
            examined = np.pad(examined, (0, max(0, len(live) - len(examined))))
            numbers = start + np.flatnonzero(live[start:] & ~examined[start : len(live)])
            for batch in self._compute(_lacking(snapshot, numbers, members), numbers, members, None):
                for number, features in batch.items():
                    self.unsaved[number] = self.unsaved.get(number, {}) | features
            examined[numbers] = True
            self._examined[names] = examined

    def _lacking_now(self, numbers: np.ndarray, members: Sequence[Member]) -> Iterator[tuple[_Lacking, tuple]]:
        """Short snapshots, since a long one would keep LMDB from reusing the pages of rewritten records."""
        for start in range(0, len(numbers), COMMIT_MARKS):
            with self._store.read() as snapshot:
                some = numbers[start : start + COMMIT_MARKS]
                found = list(_lacking(snapshot, some[snapshot.live()[some]], members))
            yield from found

    def _compute(
        self, tasks: Iterator[tuple[_Lacking, tuple]], numbers: np.ndarray, members: Sequence[Member], jobs: int | None
    ) -> Iterator[dict[int, Features]]:
        few = len(numbers) < WORKERS_FROM
        progress = no_progress if few else self._progress
        batch: list[tuple[_Lacking, Features]] = []
        light = [member for member in members if not member.heavy]
        described = in_order(partial(describe_stored, light), tasks, jobs=0 if few else jobs, warm=partial(warm, light))
        for mark, features in described:
            if isinstance(features, LogoseekError):
                with self._store.read() as snapshot:
                    raise StoreError(f"the mark {snapshot.name(mark.number)} cannot be described: {features}")
            batch.append((mark, features))
            if len(batch) == COMMIT_MARKS:
                yield _with_heavy(batch)
                progress(TASK, int(np.searchsorted(numbers, mark.number)), len(numbers))
                batch = []
        if batch:
            yield _with_heavy(batch)
        progress(TASK, len(numbers), len(numbers))

    def _commit(self, batch: dict[int, Features], members: Sequence[Member], end: int) -> None:
        is_outdated = partial(_is_outdated, members)
        with self._store.write() as change:
            outdated = list(filter(is_outdated, change.head.complete))
            for number, features in batch.items():
                change.add_features(number, features, is_outdated)
            for column in outdated:
                change.head.complete.pop(column, None)
            for column in _names(members):
                change.head.complete[column] = max(end, change.head.complete.get(column, 0))
        if outdated:
            drop_shortlists(self._store.folder)


def _lacking(snapshot: Snapshot, numbers: np.ndarray, members: Sequence[Member]) -> Iterator[tuple[_Lacking, tuple]]:
    for number in numbers.tolist():
        stored = snapshot.features(number)
        missing = [member for member in members if member.column not in stored]
        if missing or PARTS not in stored:
            png = snapshot.picture(number)
            yield _Lacking(number, png, [member for member in missing if member.heavy]), (png, set(stored))


def _with_heavy(batch: list[tuple[_Lacking, Features]]) -> dict[int, Features]:
    for member in dict.fromkeys(member for mark, _ in batch for member in mark.heavy):
        wanting = [(mark, features) for mark, features in batch if member in mark.heavy]
        blobs = describe_heavy([Picture.from_bytes(mark.png) for mark, _ in wanting], member)
        for (_, features), blob in zip(wanting, blobs, strict=True):
            features[member.column] = blob
    return {mark.number: features for mark, features in batch}


def _names(members: Sequence[Member]) -> tuple[str, ...]:
    return (PARTS, *(member.column for member in members))


def _complete_below(snapshot: Snapshot, members: Sequence[Member]) -> int:
    """The number below which every mark has these members' features on disk."""
    return min(snapshot.head.complete.get(column, 0) for column in _names(members))


def _is_outdated(members: Sequence[Member], column: str) -> bool:
    """Whether a stored column comes from another way of cutting parts, or from another version of a member."""
    name, _, version = column.partition("/")
    current = tuple(member.column_prefix for member in members if member.name == name)
    other_parts = bool(version) and version.partition(".")[0] != str(PARTS_VERSION)
    return other_parts or (bool(current) and not column.startswith(current))
