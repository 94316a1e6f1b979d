"""The structure tensor (Cyganek (7)), from which both the phase histograms and the corners come."""

from __future__ import annotations

import numpy as np

from logoseek.runtime.jit import compiled

GRADIENTS = {
    "simoncelli": np.array(
        [[0.037659, 0.249153, 0.426375, 0.249153, 0.037659], [-0.109604, -0.276691, 0, 0.276691, 0.109604]], np.float32
    ),
    "sobel": np.array([[0, 0.25, 0.5, 0.25, 0], [0, -0.5, 0, 0.5, 0]], np.float32),
}
"""Each filter's smoothing taps and derivative taps."""
WINDOW = np.array([1, 4, 6, 4, 1], np.float32) / 16
"""A Gaussian of one pixel's deviation."""
REACH = 4


def structure_tensor(ink: np.ndarray, gradient: str) -> np.ndarray:
    """(3, height, width) float32 T11, T12 and T22 of a uint8 picture that has no ink beyond its borders."""
    return _tensor(ink, GRADIENTS[gradient], WINDOW)


@compiled
def _filter(source: np.ndarray, taps: np.ndarray, step: int, out: np.ndarray) -> None:
    """Five taps, `step` apart, along a flat array. The result moves two steps towards the start."""
    b, c, d, e = source[step:], source[2 * step :], source[3 * step :], source[4 * step :]
    t0, t1, t2, t3, t4 = taps[0], taps[1], taps[2], taps[3], taps[4]
    for i in range(len(e)):
        out[i] = t0 * source[i] + t1 * b[i] + t2 * c[i] + t3 * d[i] + t4 * e[i]


@compiled
def _tensor(ink: np.ndarray, taps: np.ndarray, window: np.ndarray) -> np.ndarray:
    """The rows lie end to end with blank pixels between them, so each filter is one long loop that vectorises."""
    height, width = ink.shape
    row, column = width + REACH, np.int64(1)
    work = np.zeros((4, (height + 2 * REACH + 1) * row), np.float32)
    flat, half, gx, gy = work[0], work[1], work[2], work[3]
    for y in range(height):
        line = flat[(y + REACH) * row + REACH :]
        for x in range(width):
            line[x] = ink[y, x]
    _filter(flat, taps[1], column, half)
    _filter(half, taps[0], row, gx)
    _filter(flat, taps[0], column, half)
    _filter(half, taps[1], row, gy)

    tensor = np.empty((3, height, width), np.float32)
    for component in range(3):
        first, second = gx if component < 2 else gy, gx if component < 1 else gy
        for i in range(len(flat)):
            flat[i] = first[i] * second[i]
        _filter(flat, window, column, half)
        _filter(half, window, row, flat)
        for y in range(height):
            line = flat[y * row :]
            for x in range(width):
                tensor[component, y, x] = line[x]
    return tensor
