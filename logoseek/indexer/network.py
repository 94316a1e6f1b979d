"""The small fully connected networks that ship with the package. The scripts in training/ make them."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from logoseek.runtime.jit import compiled

FOLDER = Path(__file__).parent.parent / "fitted"
LEVELS = 127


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


@dataclass(frozen=True, eq=False)
class Network:
    """Layers with a rectifier between them. A row's output never depends on the other rows of its batch."""

    layers: Sequence[Layer]

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        rows = np.ascontiguousarray(rows, np.float32)
        for layer in self.layers:
            least = -np.inf if layer is self.layers[-1] else 0.0
            rows = _apply(rows, layer.weights, layer.input_scales, layer.output_scales, layer.biases, least)
        return rows

    def save(self, name: str) -> None:
        arrays = {f"{key}{n}": value for n, layer in enumerate(self.layers) for key, value in vars(layer).items()}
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
def _apply(
    rows: np.ndarray,
    weights: np.ndarray,
    input_scales: np.ndarray,
    output_scales: np.ndarray,
    biases: np.ndarray,
    least: float,
) -> np.ndarray:
    """Skips zero inputs, which are about half of them. BLAS would be no faster here, and its threads spin."""
    inputs, outputs = weights.shape
    out = np.zeros((len(rows), outputs), np.float32)
    live, values = np.zeros(inputs + 4, np.int64), np.zeros(inputs + 4, np.float32)
    for n in range(len(rows)):
        count, sums = 0, out[n]
        for i in range(inputs):
            live[count], values[count] = i, rows[n, i] * input_scales[i]
            count += rows[n, i] != 0
        values[count] = values[count + 1] = values[count + 2] = 0
        for i in range(0, count, 4):
            a, b, c, d = values[i], values[i + 1], values[i + 2], values[i + 3]
            p, q, r, s = weights[live[i]], weights[live[i + 1]], weights[live[i + 2]], weights[live[i + 3]]
            for j in range(outputs):
                sums[j] += a * np.float32(p[j]) + b * np.float32(q[j]) + c * np.float32(r[j]) + d * np.float32(s[j])
        for j in range(outputs):
            sums[j] = max(sums[j] * output_scales[j] + biases[j], np.float32(least))
    return out
