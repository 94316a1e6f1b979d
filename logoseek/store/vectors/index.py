"""One shortlist's vectors: a saved FAISS index, and beside it the marks that came later."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from logoseek.runtime.kernel import Device
from logoseek.store import codec
from logoseek.store.folder import SHORTLISTS
from logoseek.store.marks import Progress, no_progress
from logoseek.store.selection import Selection, sample_of
from logoseek.store.snapshot import Snapshot
from logoseek.store.store import Store
from logoseek.store.vectors import drop_shortlists, plan
from logoseek.store.vectors.engine import Neighbours
from logoseek.store.vectors.exact import ExactSearch, Rows, RowSource
from logoseek.store.vectors.inverted import TRAINING_ROWS_PER_LIST, Inverted, InvertedSearch
from logoseek.store.vectors.neighbours import merge
from logoseek.store.vectors.saved import Saved

CHUNK_MARKS = 2048
FEW_MARKS = 256
"""A filter that passes no more is served straight from the marks' features."""
ESTIMATE_MARKS = 512
LATER_SHARE = 1 / 2
UNUSED_SECONDS = 30 * 86_400
"""A file that no process has loaded for so long is deleted when another is written."""
TASK = "Building the shortlist"


@dataclass(frozen=True)
class _State:
    saved: Saved
    later: Rows
    known: np.ndarray
    """bool by mark number: who has rows here."""
    filed: Inverted | None = None
    """Later rows that had grown too many to compare one by one."""


class VectorIndex:
    """Safe to search from many threads, each at its own snapshot. Writers to the index never touch it."""

    def __init__(
        self,
        store: Store,
        key: str,
        dims: int,
        *,
        exact: bool,
        effort: plan.Effort,
        progress: Progress = no_progress,
    ) -> None:
        self._effort = effort
        self._store, self._dims, self._exact, self._progress = store, dims, exact, progress
        name = codec.short_key(codec.to_json([key, dims, exact])).hex()
        self.path: Path = store.folder / SHORTLISTS / f"{name}.faiss"
        self._state: _State | None = None
        self._lock = threading.Lock()
        self._rebuilding = threading.Lock()

    def nearest(
        self, snapshot: Snapshot, selection: Selection, source: RowSource, probes: np.ndarray, k: int, device: Device
    ) -> Neighbours:
        searchers = selection.searchers.get(self.path)
        if searchers is None:
            searchers = selection.searchers[self.path] = self._searchers(snapshot, selection, source)
        probes = np.ascontiguousarray(probes, np.float32)
        return merge([searcher.search(probes, k, device) for searcher in searchers], device)

    def refresh(self, snapshot: Snapshot, live: np.ndarray, source: RowSource, *, eager: bool = False) -> _State:
        """Load the file, and rewrite it if it lags too far. Other threads go on with the old one meanwhile."""
        state = self._state
        if state and not _is_due(state.saved, snapshot, live, eager):
            return state
        if not self._rebuilding.acquire(blocking=state is None or eager):
            assert state
            return state
        try:
            saved = self._state.saved if self._state else None
            if saved is None or _is_due(saved, snapshot, live, eager):
                candidates = (found for found in (saved, self._read()) if found)
                saved = max(candidates, key=lambda found: found.generation, default=None)
            if saved is None or _is_due(saved, snapshot, live, eager):
                saved = self._save(Saved(self._build(saved, live, source), live, *_history(snapshot)))
            with self._lock:
                if self._state is None or self._state.saved is not saved:
                    self._state = _State(saved, Rows.join([], self._dims), saved.held)
                return self._state
        finally:
            self._rebuilding.release()

    def _read(self) -> Saved | None:
        """The file, unless it is of another history: the records may since have been restored from a backup."""
        saved = Saved.read(self.path)
        with suppress(OSError):
            os.utime(self.path)
        with self._store.read() as newest:
            return saved if saved and newest.descends_from(saved.generation, saved.stamp) else None

    def _save(self, saved: Saved) -> Saved:
        if self._store.writable and len(saved.rows):
            with suppress(OSError):
                saved.write(self.path)
                drop_shortlists(self._store.folder, UNUSED_SECONDS)
                mapped = Saved.read(self.path) if isinstance(saved.rows, Inverted) else None
                return mapped if mapped and mapped.stamp == saved.stamp else saved
        return saved

    def _build(self, old: Saved | None, live: np.ndarray, source: RowSource) -> Rows | Inverted:
        numbers = np.flatnonzero(live)
        rows = old.rows if old else None
        current = rows.lists if isinstance(rows, Inverted) else 0
        rows_a_mark = _rows_a_mark(numbers, source)
        lists = 0 if self._exact else self._effort.list_count(round(rows_a_mark * len(numbers)), current)
        reuse = old is not None and lists == current
        if old and reuse:
            numbers = np.flatnonzero(live & ~_sized(old.held, len(live)))
        if lists == 0:
            kept = [rows.of(live)] if reuse and isinstance(rows, Rows) else []
            return Rows.join([*kept, *self._chunks(numbers, source, self._progress)], self._dims)
        if reuse and isinstance(rows, Inverted):
            inverted = rows.copy_of(live)
        else:
            self._progress(TASK, 0, len(numbers))
            sample = sample_of(numbers, round(lists * TRAINING_ROWS_PER_LIST / rows_a_mark))
            inverted = Inverted.train(self._rows(sample, source).vectors, lists)
        for chunk in self._chunks(numbers, source, self._progress):
            inverted.add(chunk)
        return inverted

    def _chunks(self, numbers: np.ndarray, source: RowSource, progress: Progress) -> Iterator[Rows]:
        for start in range(0, len(numbers), CHUNK_MARKS):
            yield source(numbers[start : start + CHUNK_MARKS])
            if len(numbers) > CHUNK_MARKS:
                progress(TASK, min(start + CHUNK_MARKS, len(numbers)), len(numbers))

    def _rows(self, numbers: np.ndarray, source: RowSource) -> Rows:
        return Rows.join(list(self._chunks(numbers, source, no_progress)), self._dims)

    def _caught_up(self, live: np.ndarray, source: RowSource) -> _State:
        with self._lock:
            state = self._state
            assert state
            size = max(len(live), len(state.known))
            known, live = _sized(state.known, size), _sized(live, size)
            missing = np.flatnonzero(live & ~known)
            if len(missing):
                later = Rows.join([state.later, self._rows(missing, source)], self._dims)
                filed, rows = state.filed, state.saved.rows
                if isinstance(rows, Inverted) and len(later) > LATER_SHARE * self._effort.exact_rows:
                    filed = rows.emptied() if filed is None else filed.copy_of(known)
                    filed.add(later)
                    later = Rows.join([], self._dims)
                state = self._state = _State(state.saved, later, known | live, filed)
            return state

    def _searchers(
        self, snapshot: Snapshot, selection: Selection, source: RowSource
    ) -> list[ExactSearch | InvertedSearch]:
        if selection.mask is not selection.live and selection.count <= FEW_MARKS:
            return [ExactSearch(self._rows(selection.numbers, source))]
        self.refresh(snapshot, selection.live, source)
        state = self._caught_up(selection.live, source)
        mask = _sized(selection.mask, max(len(selection.mask), len(state.known)))
        saved, later = state.saved, state.later.of(mask)
        files = [rows for rows in (saved.rows, state.filed) if rows is not None]
        if isinstance(saved.rows, Inverted):
            passing = np.count_nonzero(mask & _sized(state.known, len(mask))) / np.count_nonzero(state.known)
            if passing * sum(map(len, files)) > self._effort.exact_rows or passing == 1:
                approximate = [
                    InvertedSearch(rows, mask, passing, self._effort) for rows in files if isinstance(rows, Inverted)
                ]
                return [*approximate, ExactSearch(later)] if len(later) else [*approximate]
        return [ExactSearch(Rows.join([*(rows.of(mask) for rows in files), later], self._dims))]


def _rows_a_mark(numbers: np.ndarray, source: RowSource) -> float:
    sample = sample_of(numbers, ESTIMATE_MARKS)
    return len(source(sample)) / len(sample) if len(sample) else 0.0


def _history(snapshot: Snapshot) -> tuple[int, str]:
    return snapshot.head.generation, snapshot.head.stamp


def _sized(mask: np.ndarray, size: int) -> np.ndarray:
    return mask if len(mask) == size else np.concatenate((mask, np.zeros(size - len(mask), bool)))


def _is_due(saved: Saved, snapshot: Snapshot, live: np.ndarray, eager: bool) -> bool:
    if saved.generation >= snapshot.head.generation:
        return False
    held, kept = np.count_nonzero(saved.held), np.count_nonzero(saved.held & live[: len(saved.held)])
    return plan.is_due(int(held), snapshot.head.count - int(kept), int(held - kept), eager=eager)
