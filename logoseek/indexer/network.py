"""The small fully connected networks that ship with the package. The scripts in training/ make them."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

FOLDER = Path(__file__).parent.parent / "fitted"


@dataclass(frozen=True, eq=False)
class Network:
    weights: Sequence[np.ndarray]
    """An (inputs, outputs) matrix for each layer, with a rectifier between layers."""
    biases: Sequence[np.ndarray]

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        for layer, (weights, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            rows = (np.maximum(rows, 0, out=rows) if layer else rows) @ weights
            rows += bias
        return rows

    def save(self, name: str, dtype: type[np.signedinteger] = np.int16) -> None:
        """Weights are kept as integers, with a scale for each output."""
        arrays = {}
        for layer, (weights, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            scale = (np.abs(weights).max(0) / np.iinfo(dtype).max + 1e-20).astype(np.float32)
            arrays |= {f"w{layer}": np.round(weights / scale).astype(dtype), f"s{layer}": scale, f"b{layer}": bias}
        FOLDER.mkdir(exist_ok=True)
        np.savez(FOLDER / f"{name}.npz", allow_pickle=False, **arrays)


@cache
def load(name: str) -> Network:
    with np.load(FOLDER / f"{name}.npz") as arrays:
        layers = range(len(arrays) // 3)
        return Network([arrays[f"w{n}"] * arrays[f"s{n}"] for n in layers], [arrays[f"b{n}"] for n in layers])


@cache
def digest(name: str) -> str:
    return hashlib.sha256((FOLDER / f"{name}.npz").read_bytes()).hexdigest()[:8]
