"""Local features: blobs of the Hessian's determinant, each with a learnt descriptor of the patch around it.

They ignore position, scale, turn, contrast and polarity, but not mirroring.
"""

from __future__ import annotations

import math

import numpy as np

from logoseek.indexer import network
from logoseek.indexer.parts.edges import quick_angle
from logoseek.indexer.pyramid import OFFSET, ROWS, STEP, WIDTH, pyramid
from logoseek.runtime.jit import compiled, shared
from logoseek.runtime.kernel import f32

X, Y, SCALE, ANGLE, STRENGTH, LEVEL, POLARITY, COLUMNS = range(8)
"""A table of keypoints. Places are in the picture's pixels, and a scale is in such pixels for each of the patch's."""

WEAKEST = f32(1.5)
"""The least root of the determinant, in grey levels."""
MOST_ELONGATED = f32(7)
"""The squared trace over the determinant is 4 for a round blob, and grows along a ridge."""
SCALE_BONUS = 0.75
"""Strength grows as this power of the scale, since larger blobs survive more damage."""
TILE = 17
"""Keypoints in one tile of this many pixels crowd each other out, so that every piece of a mark has some."""
PATCH, SPACING = 14, 1.15
PATCH_SIZE = PATCH * PATCH
BINS, REACH = 24, 4
DIMENSIONS, LEVELS = 32, 220
"""A unit descriptor is stored as int8 after multiplying by `LEVELS`."""


def find_keypoints(grey: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """A table of up to `most` keypoints of a uint8 picture, and their (n, DIMENSIONS) int8 descriptors."""
    points, patches = find_patches(grey, most)
    return points, network.unit_vectors(patches, network.load("keypoints").arrays, LEVELS)


@compiled
def find_patches(grey: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """The strongest keypoints, first, and their patches, which have zero mean and unit variance."""
    pixels, levels = pyramid(grey)
    points = _blobs(pixels, levels)
    points = _strongest(points, _uncrowded(_strongest(points, points[:, STRENGTH].copy(), len(points)), levels), most)
    return points, _patches(pixels, levels, points)


@compiled
def _strongest(points: np.ndarray, strengths: np.ndarray, most: int) -> np.ndarray:
    """Sorts the table in place, and gives its first rows."""
    order, before = np.argsort(strengths), points.copy()
    for n in range(len(points)):
        for column in range(COLUMNS):
            points[n, column] = before[order[len(points) - 1 - n], column]
    return points[:most]


@shared
def _at(pixels: np.ndarray, offset: int, rows: int, width: int, x: float, y: float) -> float:
    """A bilinear sample. Beyond the level its border goes on."""
    x, y = min(max(x, f32(0)), f32(width) - f32(1.001)), min(max(y, f32(0)), f32(rows) - f32(1.001))
    u, v = np.int32(x), np.int32(y)
    at, across = np.uint64(offset + v * width + u), x - f32(u)
    above, below = pixels[at], pixels[at + np.uint64(width)]
    above += across * (pixels[at + np.uint64(1)] - above)
    below += across * (pixels[at + np.uint64(width + 1)] - below)
    return above + (y - f32(v)) * (below - above)


@shared
def _peak(before: float, here: float, after: float) -> float:
    """Where a parabola through three values is highest."""
    return min(max(f32(0.5) * (after - before) / max(here + here - before - after, f32(1e-9)), f32(-0.5)), f32(0.5))


@compiled
def _determinants(pixels: np.ndarray, levels: np.ndarray) -> np.ndarray:
    out = np.zeros(len(pixels), np.float32)
    for offset, rows, width in levels:
        above, row, below = pixels[offset:], pixels[offset + width :], pixels[offset + 2 * width :]
        target = out[offset + width + 1 :]
        for i in range(max(0, (rows - 2) * width - 2)):
            twice = row[i + 1] + row[i + 1]
            xx, yy = row[i] + row[i + 2] - twice, above[i + 1] + below[i + 1] - twice
            xy = f32(0.25) * (above[i] + below[i + 2] - above[i + 2] - below[i])
            target[i] = xx * yy - xy * xy
    return out


@compiled
def _blobs(pixels: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """The determinant's peaks in place and in scale."""
    response, count = _determinants(pixels, levels), 0
    points, peaks = np.empty((len(pixels) // 16 + 1, COLUMNS), np.float32), np.empty(levels[0, WIDTH], np.bool_)
    for level, (offset, rows, width) in enumerate(levels):
        for y in range(2, rows - 2):
            at = offset + y * width
            above, row, below = response[at - width + 1 :], response[at + 1 :], response[at + width + 1 :]
            for x in range(width - 4):
                earlier = max(max(above[x], above[x + 1]), max(above[x + 2], row[x]))
                later = max(max(below[x], below[x + 1]), max(below[x + 2], row[x + 2]))
                peaks[x] = (row[x + 1] > max(earlier, WEAKEST * WEAKEST)) & (row[x + 1] >= later)
            for x in range(width - 4):
                if peaks[x] and count < len(points):
                    count += _blob(pixels, response, levels, level, x + 2, y, points[count])
    return points[:count]


@shared
def _blob(
    pixels: np.ndarray, response: np.ndarray, levels: np.ndarray, level: int, x: int, y: int, out: np.ndarray
) -> bool:
    """Fill a row for a peak of one level, unless it lies on a ridge or is higher on a level beside it."""
    rows, width = levels[level, ROWS], levels[level, WIDTH]
    i = levels[level, OFFSET] + y * width + x
    here, trace = (
        response[i],
        pixels[i - 1] + pixels[i + 1] + pixels[i - width] + pixels[i + width] - f32(4) * pixels[i],
    )
    u = (f32(x + 0.5) + _peak(response[i - 1], here, response[i + 1])) / f32(width)
    v = (f32(y + 0.5) + _peak(response[i - width], here, response[i + width])) / f32(rows)
    finer, coarser = _beside(response, levels, level - 1, u, v), _beside(response, levels, level + 1, u, v)
    if trace * trace > MOST_ELONGATED * here or max(finer, coarser) > here:
        return False
    out[X], out[Y], out[LEVEL], out[POLARITY] = u * levels[0, WIDTH], v * levels[0, ROWS], level, 1 if trace > 0 else -1
    out[SCALE] = STEP ** (level + (_peak(finer, here, coarser) if 0 < level < len(levels) - 1 else 0))
    out[STRENGTH] = math.sqrt(here) * out[SCALE] ** SCALE_BONUS
    return True


@shared
def _beside(response: np.ndarray, levels: np.ndarray, level: int, u: float, v: float) -> float:
    if not 0 <= level < len(levels):
        return f32(0)
    rows, width = levels[level, ROWS], levels[level, WIDTH]
    return _at(response, levels[level, OFFSET], rows, width, u * f32(width) - f32(0.5), v * f32(rows) - f32(0.5))


@compiled
def _uncrowded(points: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Each point's strength over its rank in its tile. The points come strongest first."""
    taken = np.zeros((levels[0, ROWS] // TILE + 1, levels[0, WIDTH] // TILE + 1), np.float32)
    strengths = np.empty(len(points), np.float32)
    for n in range(len(points)):
        row, column = int(points[n, Y] / TILE), int(points[n, X] / TILE)
        taken[row, column] += 1
        strengths[n] = points[n, STRENGTH] / taken[row, column]
    return strengths


@compiled
def _patches(pixels: np.ndarray, levels: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Also gives each point its angle: the way that the picture slopes most around it."""
    patches, votes = np.empty((len(points), PATCH_SIZE), np.float32), np.empty(BINS, np.float32)
    for n in range(len(points)):
        point, patch, level = points[n], patches[n], int(points[n, LEVEL])
        offset, rows, width = levels[level, OFFSET], levels[level, ROWS], levels[level, WIDTH]
        x, y = f32(point[X] * width / levels[0, WIDTH] - 0.5), f32(point[Y] * rows / levels[0, ROWS] - 0.5)
        point[ANGLE] = _direction(pixels[offset:], rows, width, x, y, point[POLARITY], votes)
        step = SPACING * point[SCALE] / STEP**level
        cos, sin = f32(step * math.cos(point[ANGLE])), f32(step * math.sin(point[ANGLE]))
        for i in range(PATCH_SIZE):
            across, down = f32(i % PATCH) - f32((PATCH - 1) / 2), f32(i // PATCH) - f32((PATCH - 1) / 2)
            patch[i] = _at(pixels, offset, rows, width, x + cos * across - sin * down, y + sin * across + cos * down)
        total = squares = f32(0)
        for i in range(PATCH_SIZE):
            total, squares = total + patch[i], squares + patch[i] * patch[i]
        mean = total / f32(PATCH_SIZE)
        gain = point[POLARITY] / f32(math.sqrt(max(squares / f32(PATCH_SIZE) - mean * mean, f32(1))))
        for i in range(PATCH_SIZE):
            patch[i] = (patch[i] - mean) * gain
    return patches


@shared
def _direction(
    level: np.ndarray, rows: int, width: int, x: float, y: float, polarity: float, votes: np.ndarray
) -> float:
    for n in range(BINS):
        votes[n] = 0
    for v in range(max(1, int(y + 0.5) - REACH), min(rows - 1, int(y + 0.5) + REACH + 1)):
        for u in range(max(1, int(x + 0.5) - REACH), min(width - 1, int(x + 0.5) + REACH + 1)):
            nearness, i = f32((REACH + 0.5) ** 2) - (f32(u) - x) ** 2 - (f32(v) - y) ** 2, v * width + u
            dx, dy = polarity * (level[i + 1] - level[i - 1]), polarity * (level[i + width] - level[i - width])
            if nearness > 0:
                place = f32(quick_angle(dy, dx)) * f32(BINS / (2 * math.pi)) + f32(BINS)
                low, weight = np.uint32(place), nearness * f32(math.sqrt(dx * dx + dy * dy))
                votes[low % np.uint32(BINS)] += weight * (f32(low + 1) - place)
                votes[np.uint32(low + 1) % np.uint32(BINS)] += weight * (place - f32(low))
    angle, most = f32(0), f32(-1)
    for n in range(BINS):
        smooth = _smoothed(votes, n)
        if smooth > most:
            angle, most = f32(n) + _peak(_smoothed(votes, n - 1), smooth, _smoothed(votes, n + 1)), smooth
    return angle * f32(2 * math.pi / BINS)


@shared
def _smoothed(votes: np.ndarray, n: int) -> float:
    return votes[(n - 1) % BINS] + f32(1.5) * votes[n % BINS] + votes[(n + 1) % BINS]
