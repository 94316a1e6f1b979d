"""Searching a million short texts at once, as array operations on their bytes."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from logoseek.store.fields import END

WORD = 8
SAMPLE_BYTES = 1 << 16


class Texts:
    def __init__(self, joined: bytes) -> None:
        """`joined` has END after each text."""
        self._bytes = np.frombuffer(joined + END * WORD, np.uint8)
        self._words = np.ndarray(len(joined) + 1, "<u8", self._bytes, strides=(1,))
        """The eight bytes that begin at each place."""
        self._ends = np.flatnonzero(self._bytes[: len(joined)] == END[0])
        self._starts = np.concatenate([[0], self._ends[:-1] + 1])[: len(self._ends)]

    def matching(self, pieces: Sequence[bytes]) -> np.ndarray:
        """Which texts, apart from empty ones, are these two or more pieces in order with anything between them."""
        first, *middle, last = pieces
        rows = self._having(first, self._starts)
        rows = rows[self._ends[rows] - self._starts[rows] >= max(1, sum(map(len, pieces)))]
        if last:
            rows = rows[self._having(last, self._ends[rows] - len(last))]
        after = self._starts[rows] + len(first)
        for piece in filter(None, middle):
            if not len(rows):
                break
            places = np.append(self._places(piece), len(self._bytes))
            after = places[np.searchsorted(places, after)] + len(piece)
            fits = after <= self._ends[rows] - len(last)
            rows, after = rows[fits], after[fits]
        return rows

    def likeness(self, text: bytes) -> np.ndarray:
        """For each text, about what share of its pairs of neighbouring bytes it has in common with this one."""
        shared = np.zeros(1 << 16, np.uint8)
        shared[_pairs(np.frombuffer(END + text + END, np.uint8))] = 1
        counts = np.add.reduceat(shared[_pairs(self._bytes)], self._starts, dtype=np.int32)
        return np.minimum(counts, len(text) + 1) / (self._ends - self._starts + len(text) + 1)

    def _having(self, piece: bytes, places: np.ndarray) -> np.ndarray:
        """The indices of the places at which the piece begins."""
        kept = np.arange(len(places))
        for offset in range(0, len(piece), WORD):
            part = piece[offset : offset + WORD]
            words = self._words[places[kept] + offset if offset else places]
            kept = kept[words & np.uint64((1 << 8 * len(part)) - 1) == np.uint64(int.from_bytes(part, "little"))]
        return kept

    def _places(self, piece: bytes) -> np.ndarray:
        """Wherever the piece begins, found by way of its rarest byte."""
        counts = np.bincount(self._bytes[:: 1 + 2 * (len(self._bytes) // SAMPLE_BYTES)], minlength=256)
        rarest = int(np.argmin(counts[list(piece)]))
        places = np.flatnonzero(self._bytes[rarest:] == piece[rarest])
        return places[self._having(piece, places)]


def _pairs(data: np.ndarray) -> np.ndarray:
    return np.ndarray(len(data) - 1, "<u2", data, strides=(1,))
