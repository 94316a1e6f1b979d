"""The shortlist by words: for each source a saved file of postings, and beside it the marks that have changed since."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from logoseek.indexer.describe import BOXES
from logoseek.indexer.lettering import Lettering
from logoseek.query.wording.lookup import lookup
from logoseek.query.wording.postings import Postings, Terms
from logoseek.query.wording.saved import Saved
from logoseek.query.wording.sources import Names, Read, Source, StoredLettering
from logoseek.query.wording.terms import Wording
from logoseek.store.codec import checksum
from logoseek.store.fields import BLOCK
from logoseek.store.folder import SHORTLISTS
from logoseek.store.gather import gather
from logoseek.store.marks import Progress, no_progress
from logoseek.store.selection import Selection
from logoseek.store.snapshot import Snapshot
from logoseek.store.store import Store

QUERY_TERMS = 10
"""Of a query with more, such as a slogan, only the weightiest are looked up."""
LAG_BLOCKS, EAGER_LAG_SHARE = 8, 1 / 256
"""A search rewrites the file once so many blocks differ from it, and `refresh` once this share of them does."""
TASK = "Listing the words"


class WordShortlist:
    """Kept for an open index. Any number of threads may search it, each at its own snapshot."""

    def __init__(self, store: Store, progress: Progress = no_progress) -> None:
        self._layers = {source.name: _Layer(store, source.name, progress) for source in (Names, StoredLettering)}

    def nearest(
        self,
        snapshot: Snapshot,
        selection: Selection,
        query: Wording,
        k: int,
        *,
        lettering: Lettering | None = None,
        read: Read | None = None,
    ) -> np.ndarray:
        """Up to k numbers of marks that pass the filter and are worth a `compare`, the likeliest first.

        Names are always searched. To search the stored lettering too, give the member, which every mark must have:
        `nearest(view.snapshot, view.selection, query, k, lettering=member, read=view.read)`. Without `read`, the rows
        come from the snapshot alone. Twice as many as are wanted, and at least 60, seldom miss a good hit.
        """
        if not query or k < 1 or not selection.count:
            return np.zeros(0, np.int64)
        weightiest = sorted(query.terms, key=lambda term: -term.weight * term.strength)[:QUERY_TERMS]
        layers = [
            layer
            for source in _sources(snapshot, selection.live, lettering, read)
            for layer in self._layers[source.name].at(source).searchable(selection.mask)
        ]
        numbers, scores = np.zeros(0, np.int64), np.zeros(0, np.float32)
        for term in sorted(weightiest, key=lambda term: term.is_run):  # Single words are quickest to raise the floor.
            packed = Terms.of([(0, Wording((term,)))])
            for postings, passing in layers:
                floor = float(scores[-1]) if len(scores) == k else 0.0
                numbers, scores = _best([(numbers, scores), *lookup(postings, packed, passing, k, floor)], k)
        return numbers

    def refresh(
        self, snapshot: Snapshot, live: np.ndarray, *, lettering: Lettering | None = None, read: Read | None = None
    ) -> None:
        """Bring the files up to date now, so that no search has to. `live` is `Selection.live`."""
        for source in _sources(snapshot, live, lettering, read):
            self._layers[source.name].at(source, eager=True)


def _sources(snapshot: Snapshot, live: np.ndarray, member: Lettering | None, read: Read | None) -> Iterator[Source]:
    yield Names(snapshot, live)
    if member is not None:
        read = read or (lambda members, numbers: gather(snapshot, [BOXES, *members], numbers))
        yield StoredLettering(snapshot, live, member, read)


def _best(found: list[tuple[np.ndarray, np.ndarray]], k: int) -> tuple[np.ndarray, np.ndarray]:
    """The best k marks and their scores: each once, and the older of two that tie."""
    numbers, scores = map(np.concatenate, zip(*found, strict=True))
    order = np.flatnonzero(scores > 0)
    order = order[np.lexsort((numbers[order], -scores[order]))]
    order = order[np.sort(np.unique(numbers[order], return_index=True)[1])[:k]]
    return numbers[order], scores[order]


@dataclass(frozen=True)
class _State:
    saved: Saved
    later: Saved
    """The terms of the marks that have changed, with the texts and digests of all."""
    changed: np.ndarray | None = None
    """bool by mark number: whose terms in `saved` no longer hold."""

    @classmethod
    def of(cls, saved: Saved) -> _State:
        return cls(saved, Saved(_nothing(), saved.texts, saved.digests, saved.generation, saved.stamp))

    def searchable(self, mask: np.ndarray) -> Iterator[tuple[Postings, np.ndarray]]:
        if len(self.saved.postings.owners):
            yield self.saved.postings, mask if self.changed is None else mask & ~self.changed[: len(mask)]
        if len(self.later.postings.owners):
            yield self.later.postings, mask

    def lag(self) -> int:
        """How many blocks a new process would have to read again."""
        return len(_differing(self.saved.digests, self.later.digests))


class _Layer:
    """One source's postings. They follow the words of whichever snapshot comes, even an older one."""

    def __init__(self, store: Store, name: str, progress: Progress) -> None:
        self._store, self._progress = store, progress
        self._path = store.folder / SHORTLISTS / f"{name}.words"
        self._states: dict[str, _State] = {}
        self._lock = threading.Lock()

    def at(self, source: Source, eager: bool = False) -> _State:
        with self._lock:
            state = self._states.get(source.key)
            if state is None or state.later.stamp != source.snapshot.head.stamp:
                digests = np.array(source.digests(), np.uint64)
                state = self._caught_up(self._closest(state, source.key, digests), source, digests)
            allowed = min(LAG_BLOCKS, len(state.saved.digests) * (EAGER_LAG_SHARE if eager else 1))
            if state.changed is not None and state.lag() > allowed:
                state = self._merged(state, source.key)
            self._states[source.key] = state
            return state

    def _closest(self, state: _State | None, key: str, digests: np.ndarray) -> _State:
        """What is in memory, or the file if that is nearer: another process may have written it since."""
        if state and len(_differing(state.later.digests, digests)) <= LAG_BLOCKS:
            return state
        states = [state or _State.of(Saved(_nothing(), np.zeros(0, np.uint64), np.zeros(0, np.uint64), -1, ""))]
        if saved := Saved.read(self._path, key):
            with self._store.read() as newest:  # The records may have been restored from a backup.
                states += [_State.of(saved)] * newest.descends_from(saved.generation, saved.stamp)
        return min(states, key=lambda each: len(_differing(each.later.digests, digests)))

    def _caught_up(self, state: _State, source: Source, digests: np.ndarray) -> _State:
        old, head, blocks = state.later, source.snapshot.head, _differing(state.later.digests, digests)
        size = max(len(source.live), len(old.texts))
        if not blocks and state.changed is None:
            return _State(state.saved, Saved(old.postings, old.texts, digests, head.generation, head.stamp))
        texts, before, pieces = _sized(old.texts, size), _sized(old.texts, size), []
        for done, block in enumerate(blocks, 1):
            span = slice(block * BLOCK, (block + 1) * BLOCK)
            numbers = span.start + np.flatnonzero(source.live[span])
            found = source.texts(numbers)
            texts[span] = 0
            texts[numbers] = np.array([checksum(text) if text else 0 for text in found], np.uint64)
            new = np.flatnonzero(texts[numbers] != before[numbers]).tolist()
            pieces.append(Terms.of((numbers[place], source.wording(found[place])) for place in new))
            if len(blocks) > LAG_BLOCKS:
                self._progress(TASK, done * head.count // len(blocks), head.count)
        changed = texts != before
        later = Postings.over(Terms.join([old.postings.without(changed), *pieces]))
        if state.changed is not None:
            changed |= _sized(state.changed, size)
        return _State(state.saved, Saved(later, texts, digests, head.generation, head.stamp), changed)

    def _merged(self, state: _State, key: str) -> _State:
        assert state.changed is not None
        later = state.later
        kept = state.saved.postings.without(state.changed)
        postings = Postings.over(Terms.join([kept, later.postings])) if len(kept.owners) else later.postings
        saved = Saved(postings, later.texts, later.digests, later.generation, later.stamp)
        if self._store.writable:
            with suppress(OSError):
                saved.write(self._path, key)
                mapped = Saved.read(self._path, key)
                saved = mapped if mapped and mapped.stamp == saved.stamp else saved
        return _State.of(saved)


def _nothing() -> Postings:
    """No terms, made without the compiled code, which an index with no names never needs."""
    terms, none = Terms.of([]), np.zeros(0, np.int64)
    return Postings(terms.owners, terms.facts, terms.letters, none, none, np.zeros(0, np.uint32), none)


def _differing(a: np.ndarray, b: np.ndarray) -> list[int]:
    size = max(len(a), len(b))
    return np.flatnonzero(_sized(a, size) != _sized(b, size)).tolist()


def _sized(array: np.ndarray, size: int) -> np.ndarray:
    """A copy, with zeros added."""
    return np.concatenate([array, np.zeros(size - len(array), array.dtype)])
