"""Corners of the structure tensor, and the log-polar patches around them (Cyganek, sections 4.1 and 4.4)."""

from __future__ import annotations

import math
from functools import cache

import numpy as np

from logoseek.runtime.jit import compiled

LEAST_STRENGTH = 0.05
"""The threshold in (17), as a share of the strongest corner. It keeps out the steps along a slanted edge."""
INNERMOST = 0.16
"""The share of a patch's radius that its rings leave out, because there they would all sample one pixel."""


@compiled
def find_corners(tensor: np.ndarray, per_tile: int, tiles: int, spacing: float) -> np.ndarray:
    """(n, 2) x and y of the strongest peaks of the smaller eigenvalue in each tile, more than `spacing` apart.

    A picture without corners gives its middle, so no set of corners is empty.
    """
    _, height, width = tensor.shape
    t11, t12, t22 = tensor[0].ravel(), tensor[1].ravel(), tensor[2].ravel()
    smaller = np.empty(height * width, np.float32)
    for i in range(len(smaller)):
        smaller[i] = t11[i] + t22[i] - math.sqrt((t11[i] - t22[i]) ** 2 + (t12[i] + t12[i]) ** 2)
    least = np.float32(0)
    for i in range(len(smaller)):
        least = max(least, smaller[i] * np.float32(LEAST_STRENGTH))

    peaks, left = np.empty(len(smaller), np.int64), 0
    for y in range(1, height - 1):
        for i in range(y * width + 1, y * width + width - 1):
            if smaller[i] > least:
                around = max(smaller[i - 1], smaller[i + 1])
                for j in range(i - 1, i + 2):
                    around = max(around, max(smaller[j - width], smaller[j + width]))
                peaks[left] = i
                left += smaller[i] >= around

    corners, taken, found = np.empty((per_tile * tiles * tiles, 2)), np.zeros((tiles, tiles), np.int64), 0
    corners[0, 0], corners[0, 1] = (width - 1) / 2, (height - 1) / 2
    while left and found < len(corners):
        best = 0
        for k in range(left):
            best = k if smaller[peaks[k]] > smaller[peaks[best]] else best
        y, x = peaks[best] // width, peaks[best] % width
        corners[found, 0], corners[found, 1] = x, y
        found += 1
        taken[y * tiles // height, x * tiles // width] += 1
        kept = 0
        for k in range(left):
            v, u = peaks[k] // width, peaks[k] % width
            if (u - x) ** 2 + (v - y) ** 2 > spacing**2 and taken[v * tiles // height, u * tiles // width] < per_tile:
                peaks[kept] = peaks[k]
                kept += 1
        left = kept
    return corners[: max(found, 1)]


def log_polar(ink: np.ndarray, corners: np.ndarray, patch: int, angles: int, rings: int) -> np.ndarray:
    """(corners, angles, rings) uint8: (34) around each corner. A turn shifts the angles, and a zoom the rings."""
    return _sample(ink, corners, _grid(patch, angles, rings)).reshape(-1, angles, rings)


def census(patches: np.ndarray) -> np.ndarray:
    """Each sample as eight bits, which say which of its neighbours in log-polar space have more ink."""
    _, angles, rings = patches.shape
    padded = np.pad(np.pad(patches, ((0, 0), (1, 1), (0, 0)), "wrap"), ((0, 0), (0, 0), (1, 1)), "edge")
    neighbours = [padded[:, a : a + angles, r : r + rings] for a in range(3) for r in range(3) if (a, r) != (1, 1)]
    return np.packbits(np.stack(neighbours, 3) > patches[..., None], axis=3, bitorder="little")[..., 0]


@cache
def _grid(patch: int, angles: int, rings: int) -> np.ndarray:
    radii = INNERMOST ** (1 - np.arange(1, rings + 1) / rings) * (patch - 1) / 2
    points = np.outer(np.exp(2j * np.pi * np.arange(angles) / angles), radii).ravel()
    return np.column_stack([points.real, points.imag])


@compiled
def _sample(ink: np.ndarray, corners: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """Bilinear samples. Beyond the picture its border goes on."""
    height, width = ink.shape
    samples = np.empty((len(corners), len(grid)), np.uint8)
    for corner in range(len(corners)):
        for k in range(len(grid)):
            x = min(max(corners[corner, 0] + grid[k, 0], 0.0), width - 1.001)
            y = min(max(corners[corner, 1] + grid[k, 1], 0.0), height - 1.001)
            u, v = int(x), int(y)
            above = ink[v, u] * (u + 1 - x) + ink[v, u + 1] * (x - u)
            below = ink[v + 1, u] * (u + 1 - x) + ink[v + 1, u + 1] * (x - u)
            samples[corner, k] = int(above * (v + 1 - y) + below * (y - v) + 0.5)
    return samples
