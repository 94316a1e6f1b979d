"""A Gaussian pyramid with two levels to the octave. It is one compiled call, so it needs no GIL between levels."""

from __future__ import annotations

import math

import numpy as np

from logoseek.runtime.jit import compiled

OFFSET, ROWS, WIDTH = range(3)
"""The columns of a table of levels."""
STEP = math.sqrt(2)
FIRST_BLUR, BLUR, SMALLEST_LEVEL = 1.1, 0.85, 9


@compiled
def pyramid(grey: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every level's float32 pixels, one level after another, and the table of levels."""
    count = 1
    while round(min(grey.shape) / STEP**count) >= SMALLEST_LEVEL:
        count += 1
    levels, size = np.empty((count, 3), np.int64), 0
    for n in range(count):
        levels[n, OFFSET], levels[n, ROWS], levels[n, WIDTH] = (
            size,
            round(len(grey) / STEP**n),
            round(grey.shape[1] / STEP**n),
        )
        size += levels[n, ROWS] * levels[n, WIDTH]
    pixels, sharp, flat = np.empty(size, np.float32), np.empty(grey.size, np.float32), grey.ravel()
    for i in range(len(flat)):
        sharp[i] = flat[i]
    for n in range(count):
        if n:
            _shrink(pixels[levels[n - 1, OFFSET] :], levels[n - 1], sharp, levels[n])
        _blur(sharp, levels[n, ROWS], levels[n, WIDTH], BLUR if n else FIRST_BLUR, pixels[levels[n, OFFSET] :])
    return pixels, levels


@compiled
def _shrink(source: np.ndarray, before: np.ndarray, out: np.ndarray, after: np.ndarray) -> None:
    """Bilinear, with the pixels' centres kept in place."""
    rows, width = after[ROWS], after[WIDTH]
    line, lefts, shares = np.empty(before[WIDTH], np.float32), np.empty(width, np.uint32), np.empty(width, np.float32)
    for x in range(width):
        place = (x + 0.5) * before[WIDTH] / width - 0.5
        lefts[x], shares[x] = int(place), place - int(place)
    for y in range(rows):
        place = (y + 0.5) * before[ROWS] / rows - 0.5
        above, below, share = (
            source[int(place) * before[WIDTH] :],
            source[int(place + 1) * before[WIDTH] :],
            np.float32(place % 1),
        )
        for x in range(len(line)):
            line[x] = above[x] + share * (below[x] - above[x])
        target, right = out[y * width :], line[1:]
        for x in range(width):
            target[x] = line[lefts[x]] + shares[x] * (right[lefts[x]] - line[lefts[x]])


@compiled
def _mirrored(place: int, length: int) -> int:
    return max(0, min(abs(place), 2 * (length - 1) - abs(place)))


@compiled
def _blur(source: np.ndarray, rows: int, width: int, sigma: float, out: np.ndarray) -> None:
    """Five taps each way. The picture is mirrored at its borders."""
    one, two = math.exp(-0.5 / sigma**2), math.exp(-2 / sigma**2)
    total = 1 + 2 * (one + two)
    middle, near, far = np.float32(1 / total), np.float32(one / total), np.float32(two / total)
    line = np.empty(width + 4, np.float32)
    inner = line[2:]
    for y in range(rows):
        a, b, c = (
            source[_mirrored(y - 2, rows) * width :],
            source[_mirrored(y - 1, rows) * width :],
            source[y * width :],
        )
        d, e, target = (
            source[_mirrored(y + 1, rows) * width :],
            source[_mirrored(y + 2, rows) * width :],
            out[y * width :],
        )
        for x in range(width):
            inner[x] = middle * c[x] + near * (b[x] + d[x]) + far * (a[x] + e[x])
        for x in (-2, -1, width, width + 1):
            line[x + 2] = inner[_mirrored(x, width)]
        for x in range(width):
            target[x] = middle * line[x + 2] + near * (line[x + 1] + line[x + 3]) + far * (line[x] + line[x + 4])
