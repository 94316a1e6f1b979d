"""The small fully connected networks that ship with the package. The scripts in training/ make them."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from logoseek.runtime.jit import compiled
from logoseek.runtime.simd import BLOCK_COLUMNS, BLOCK_ROWS, VECTOR, dot_products

FOLDER = Path(__file__).parent.parent / "fitted"
LEVELS = 127
INPUT_LEVELS = 16_000
"""A layer's inputs are rounded to so many levels each way. Sums of 1,024 products then fit in 32 bits."""


@dataclass(frozen=True, eq=False)
class Layer:
    weights: np.ndarray
    """(inputs, outputs) int8, so that a whole network stays in a core's cache."""
    input_scales: np.ndarray
    output_scales: np.ndarray
    biases: np.ndarray

    @classmethod
    def rounded(cls, weights: np.ndarray, biases: np.ndarray) -> Layer:
        rows = np.abs(weights).max(1) + np.float32(1e-20)
        columns = np.abs(weights / rows[:, None]).max(0) / LEVELS + np.float32(1e-20)
        whole = np.round(weights / rows[:, None] / columns).astype(np.int8)
        return cls(np.ascontiguousarray(whole), rows, columns, biases)

    @cached_property
    def arrays(self) -> tuple[np.ndarray, ...]:
        """For `forward`: the weights with a row for each output, padded with zeros to whole blocks; then the rest."""
        inputs, outputs = self.weights.shape
        padded = np.pad(self.weights.T, ((0, -outputs % BLOCK_COLUMNS), (0, -inputs % VECTOR)))
        return np.ascontiguousarray(padded), self.input_scales, self.output_scales, self.biases


@dataclass(frozen=True, eq=False)
class Network:
    """Layers with a rectifier between them. A row's output never depends on the other rows of its batch."""

    layers: Sequence[Layer]

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        return forward(np.ascontiguousarray(rows, np.float32), self.arrays)

    @cached_property
    def arrays(self) -> tuple[tuple[np.ndarray, ...], ...]:
        return tuple(layer.arrays for layer in self.layers)

    def save(self, name: str) -> None:
        arrays = {f"{key}{n}": value for n, layer in enumerate(self.layers) for key, value in asdict(layer).items()}
        np.savez(FOLDER / f"{name}.npz", allow_pickle=False, **arrays)
        load.cache_clear()
        digest.cache_clear()


@cache
def load(name: str) -> Network:
    keys = list(Layer.__dataclass_fields__)
    with np.load(FOLDER / f"{name}.npz") as arrays:
        return Network([Layer(*(arrays[f"{key}{n}"] for key in keys)) for n in range(len(arrays) // len(keys))])


@cache
def digest(name: str) -> str:
    return hashlib.sha256((FOLDER / f"{name}.npz").read_bytes()).hexdigest()[:8]


@compiled
def forward(rows: np.ndarray, layers: tuple) -> np.ndarray:
    """A network's outputs, given its `arrays`. Whole numbers are thrice as quick as BLAS, whose threads would spin."""
    for number in range(len(layers)):
        weights, input_scales, output_scales, biases = layers[number]
        whole, steps = _rounded(rows, input_scales, weights.shape[1])
        sums = np.empty((len(whole), len(weights)), np.int32)
        for column in range(0, len(weights), BLOCK_COLUMNS):
            for row in range(0, len(whole), BLOCK_ROWS):
                dot_products(whole, weights, sums, row, column)  # type: ignore[call-arg]
        rows, least = (
            np.empty((len(rows), len(biases)), np.float32),
            np.float32(0 if number < len(layers) - 1 else -np.inf),
        )
        for n in range(len(rows)):
            for j in range(len(biases)):
                rows[n, j] = max(np.float32(sums[n, j]) * steps[n] * output_scales[j] + biases[j], least)
    return rows


@compiled
def unit_vectors(rows: np.ndarray, layers: tuple, levels: int) -> np.ndarray:
    """A network's outputs at unit length, as int8 after multiplying by `levels`."""
    vectors = forward(rows, layers)
    out = np.empty(vectors.shape, np.int8)
    for row in range(len(rows)):
        squares = np.float32(1e-12)
        for n in range(out.shape[1]):
            squares += vectors[row, n] * vectors[row, n]
        scale = np.float32(levels / np.sqrt(squares))
        for n in range(out.shape[1]):
            out[row, n] = np.int32(min(max(np.rint(vectors[row, n] * scale), np.float32(-127)), np.float32(127)))
    return out


@compiled
def _rounded(rows: np.ndarray, scales: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """The scaled rows as int16, padded to whole blocks, and the size of each row's step."""
    whole, steps = np.zeros((len(rows) + -len(rows) % BLOCK_ROWS, width), np.int16), np.empty(len(rows), np.float32)
    for n in range(len(rows)):
        largest = np.int32(1 << 24)
        for i in range(len(scales)):  # A positive float sorts like its bits, and a maximum of those vectorises.
            largest = max(largest, np.float32(abs(rows[n, i] * scales[i])).view(np.int32))
        steps[n] = np.int32(largest).view(np.float32) / np.float32(INPUT_LEVELS)
        per_step = np.float32(1) / steps[n]
        for i in range(len(scales)):
            whole[n, i] = np.int32(np.rint(rows[n, i] * scales[i] * per_step))
    return whole, steps
