"""Approximate nearest neighbours in an inverted file of one-byte coordinates."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from logoseek.runtime.kernel import CPU, Array
from logoseek.store.vectors import engine
from logoseek.store.vectors.engine import GPU_LIMIT, Neighbours, faiss
from logoseek.store.vectors.exact import Rows
from logoseek.store.vectors.neighbours import to_marks
from logoseek.store.vectors.plan import Effort

TRAINING_ROWS_PER_LIST = 32
TRAINING_ROUNDS = 6
UNCLIPPED_QUANTILE = 0.9999
GRID_SAMPLE_ROWS = 8192
SIMD_WIDTH = 32
GPU_FETCH_SIGMAS = 4
WIDENING = 4
FEW_NEIGHBOURS = 64
"""With no filter, a probe's lists hold many times more, so the host need not wait to see that it got them."""


@dataclass(frozen=True)
class Grid:
    """Maps vectors to whole numbers from 0 to 255.

    Probes go on the same grid as rows, so distances are integers: the CPU finds them in integer SIMD, nearly
    twice as fast as it decodes FAISS's own 8-bit codes, and the GPU gets the very same values.
    """

    centre: list[float]
    scale: float

    @classmethod
    def fit(cls, vectors: np.ndarray) -> Grid:
        centre = vectors.mean(axis=0)
        sample = vectors[:: max(1, len(vectors) // GRID_SAMPLE_ROWS)]
        reach = float(np.quantile(np.abs(sample - centre), UNCLIPPED_QUANTILE))
        return cls(centre.tolist(), 127 / (reach or 1.0))

    @cached_property
    def _offset(self) -> np.ndarray:
        return (128 - np.array(self.centre) * self.scale).astype(np.float32)

    def encode(self, vectors: np.ndarray) -> np.ndarray:
        """(n, dims) to float32 whole numbers, padded with zeros to a width that suits SIMD."""
        dims = len(self.centre)
        points = np.zeros((len(vectors), -(-dims // SIMD_WIDTH) * SIMD_WIDTH), np.float32)
        np.clip(np.rint(vectors * self.scale + self._offset), 0, 255, out=points[:, :dims])
        return points

    def decode(self, codes: np.ndarray) -> np.ndarray:
        return (codes[:, : len(self.centre)] - self._offset) * np.float32(1 / self.scale)


class Inverted:
    """A FAISS IVF index whose ids are mark numbers. It never changes once it is being searched."""

    def __init__(self, index: Any, grid: Grid, backing: object = None) -> None:
        self.index, self.grid = index, grid
        self._backing = backing
        self.on_gpu: Any = None

    @classmethod
    def train(cls, vectors: np.ndarray, lists: int) -> Inverted:
        """An empty index whose lists suit a sample of vectors."""
        grid = Grid.fit(vectors)
        points = grid.encode(vectors)
        kmeans = faiss.Kmeans(points.shape[1], lists, niter=TRAINING_ROUNDS, min_points_per_centroid=1)
        kmeans.train(points)
        return cls._empty(kmeans.centroids, grid)

    @classmethod
    def _empty(cls, centroids: np.ndarray, grid: Grid) -> Inverted:
        lists, width = centroids.shape
        quantizer = faiss.IndexFlatL2(width)
        quantizer.add(centroids)
        code = faiss.ScalarQuantizer.QT_8bit_direct
        index = faiss.IndexIVFScalarQuantizer(quantizer, width, lists, code, faiss.METRIC_L2, False)
        index.is_trained = True
        return cls(index, grid)

    def __len__(self) -> int:
        return self.index.ntotal

    @property
    def lists(self) -> int:
        return self.index.nlist

    def _contents(self) -> Iterable[tuple[int, np.ndarray, np.ndarray]]:
        """Each list's place, codes and mark numbers, as views into the index."""
        lists, width = self.index.invlists, self.index.code_size
        for place in range(self.lists):
            if size := lists.list_size(place):
                codes = faiss.rev_swig_ptr(lists.get_codes(place), size * width).reshape(size, width)
                yield place, codes, faiss.rev_swig_ptr(lists.get_ids(place), size)

    def emptied(self) -> Inverted:
        return self._empty(self.index.quantizer.reconstruct_n(0, self.lists), self.grid)

    def copy_of(self, mask: np.ndarray) -> Inverted:
        """A new index with the same lists and only the marks in the mask."""
        copy = self.emptied()
        for place, codes, numbers in self._contents():
            kept = mask[numbers]
            codes, numbers = codes[kept], numbers[kept]
            if len(numbers):
                copy.index.invlists.add_entries(place, len(numbers), faiss.swig_ptr(numbers), faiss.swig_ptr(codes))
                copy.index.ntotal += len(numbers)
        return copy

    def add(self, rows: Rows) -> None:
        self.index.add_with_ids(self.grid.encode(rows.vectors), rows.numbers)

    @cached_property
    def _directory(self) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
        """Every row's mark number, list after list; where each list starts in that; and the lists' codes."""
        _, codes, numbers = zip(*self._contents(), strict=True)
        return np.concatenate(numbers), np.cumsum([0, *map(len, numbers)]), list(codes)

    def of(self, mask: np.ndarray) -> Rows:
        """The rows of the marks in the mask, decoded."""
        numbers, starts, codes = self._directory
        rows = np.flatnonzero(mask[numbers])
        cuts = np.searchsorted(rows, starts)
        places = rows - np.repeat(starts[:-1], np.diff(cuts))
        spans = zip(codes, cuts.tolist(), cuts[1:].tolist(), strict=False)
        taken = [block.take(places[first:last], axis=0) for block, first, last in spans if first < last]
        return Rows(self.grid.decode(np.concatenate(taken or [codes[0][:0]])), numbers[rows])


class InvertedSearch:
    """Searches the marks in a mask, who own about the share `passing` of an inverted file's rows."""

    def __init__(self, inverted: Inverted, mask: np.ndarray, passing: float, effort: Effort) -> None:
        self._inverted, self._passing = inverted, passing
        self._mask = mask
        self._owners_on_gpu: Array = None
        self._bits = np.packbits(mask, bitorder="little")
        self._selector = faiss.IDSelectorBitmap(len(self._bits), faiss.swig_ptr(self._bits)) if passing < 1 else None
        self._lists = effort.probe_count(len(inverted), inverted.lists, passing)

    def search(self, probes: np.ndarray, k: int, device: Any) -> Neighbours:
        """A GPU cannot filter, so it fetches extra rows. Probes for which too few of them pass go to the CPU."""
        inverted, points = self._inverted, self._inverted.grid.encode(probes)
        fetch = math.ceil((k + GPU_FETCH_SIGMAS * math.sqrt(k * (1 - self._passing))) / self._passing)
        if device is CPU or not engine.has_gpu() or max(fetch, self._lists) > GPU_LIMIT:
            distances, numbers = self._on_cpu(points, k)
            return device.upload(distances), device.upload(numbers)
        if inverted.on_gpu is None:
            inverted.on_gpu = engine.to_gpu(inverted.index)
        if self._owners_on_gpu is None:
            self._owners_on_gpu = device.hold(np.where(self._mask, np.arange(len(self._mask)), -1))
        # FAISS rounds k up to a power of two for its own work, so the rest of that is nearly free.
        fetched = engine.on_gpu(inverted.on_gpu, points, 1 << (fetch - 1).bit_length(), device, self._lists)
        found, counts = to_marks(fetched, self._owners_on_gpu, inverted.grid.scale**-2, k, device)
        if (self._passing == 1 and k <= FEW_NEIGHBOURS) or not (short := device.download(counts)[0] < k).any():
            return found
        distances, numbers = device.download(*found)
        distances[short], numbers[short] = self._on_cpu(points[short], k)
        return device.upload(distances), device.upload(numbers)

    def _on_cpu(self, points: np.ndarray, k: int) -> Neighbours:
        """Probes that find fewer than k rows in their nearest lists look in more, up to all of them."""
        lists = self._lists
        distances, numbers = self._scan(points, k, lists)
        while lists < self._inverted.lists and (short := numbers[:, -1] < 0).any():
            lists = min(self._inverted.lists, lists * WIDENING)
            distances[short], numbers[short] = self._scan(points[short], k, lists)
        distances[numbers < 0] = np.inf
        distances *= np.float32(self._inverted.grid.scale**-2)
        return distances, numbers

    def _scan(self, points: np.ndarray, k: int, lists: int) -> Neighbours:
        options = faiss.SearchParametersIVF(nprobe=lists)
        options.sel = self._selector
        search = partial(self._inverted.index.search, k=k, params=options)
        return engine.on_cores(search, points, len(self._inverted) * lists // self._inverted.lists)
