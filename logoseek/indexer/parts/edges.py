"""Oriented edge points, from the colour structure tensor."""

from __future__ import annotations

import math

import numpy as np

from logoseek.runtime.jit import compiled, shared

STRONG_SHARE = 0.12
"""The strongest edge points, this share of them, set the scale of the weights."""
FULL_WEIGHT = 0.5
WEAKEST = 0.22
NOISE_FLOOR = 10.0


@compiled
def blurred(rgb: np.ndarray) -> np.ndarray:
    """By (1, 2, 1) each way, but for the outermost pixels. OpenCV would wake its threads for so small a picture."""
    out, width = rgb.copy(), 3 * rgb.shape[1]
    sums = np.empty(width, np.uint16)
    for y in range(1, len(rgb) - 1):
        above, here, below, target = rgb[y - 1].ravel(), rgb[y].ravel(), rgb[y + 1].ravel(), out[y].ravel()[3:]
        for i in range(width):
            sums[i] = above[i] + 2 * here[i] + below[i]
        for i in range(width - 6):
            target[i] = np.uint16(sums[i] + 2 * sums[i + 3] + sums[i + 6] + 8) >> 4
    return out


@compiled
def edge_points(rgb: np.ndarray, red: int, green: int, blue: int) -> np.ndarray:
    """(n, 4) float32: x and y in pixels, the angle of the normal that points away from the ground, and a weight.

    Points are the ridges of the tensor's larger eigenvalue, placed to a fraction of a pixel. Weights run up to 1
    and do not change with the picture's contrast or polarity.
    """
    height, width = rgb.shape[:2]
    flat = rgb.reshape(-1)
    size, row = height * width, 3 * width
    across, down = np.zeros(3 * size, np.float32), np.zeros(3 * size, np.float32)
    inner = max(0, 3 * size - 2 * row - 6)
    nw, n, ne = flat[0:], flat[3:], flat[6:]
    w, e = flat[row:], flat[row + 6 :]
    sw, s, se = flat[2 * row :], flat[2 * row + 3 :], flat[2 * row + 6 :]
    across_out, down_out = across[row + 3 :], down[row + 3 :]
    for i in range(inner):
        falling, rising = np.float32(se[i]) - np.float32(nw[i]), np.float32(ne[i]) - np.float32(sw[i])
        across_out[i] = np.float32(0.1875) * (falling + rising) + np.float32(0.625) * (
            np.float32(e[i]) - np.float32(w[i])
        )
        down_out[i] = np.float32(0.1875) * (falling - rising) + np.float32(0.625) * (
            np.float32(s[i]) - np.float32(n[i])
        )

    strength, cosines, sines = np.empty(size, np.float32), np.empty(size, np.float32), np.empty(size, np.float32)
    for i in range(size):
        rx, gx, bx = across[3 * i], across[3 * i + 1], across[3 * i + 2]
        ry, gy, by = down[3 * i], down[3 * i + 1], down[3 * i + 2]
        xx, yy = rx * rx + gx * gx + bx * bx, ry * ry + gy * gy + by * by
        cosines[i], sines[i] = xx - yy, np.float32(2) * (rx * ry + gx * gy + bx * by)
        strength[i] = math.sqrt(np.float32(0.5) * (xx + yy + math.sqrt(cosines[i] ** 2 + sines[i] ** 2)))

    points = np.empty((size, 4), np.float32)
    levels = np.zeros(128, np.int32)
    count = 0
    for y in range(2, height - 2):
        for x in range(2, width - 2):
            i = y * width + x
            here = strength[i]
            if here < NOISE_FLOOR:
                continue
            upright = cosines[i] >= 0
            stride = 1 if upright else width
            before, after = strength[i - stride], strength[i + stride]
            if here <= before or here < after:
                continue
            angle = 0.5 * quick_angle(sines[i], cosines[i])
            half = math.sqrt(cosines[i] ** 2 + sines[i] ** 2)
            nx, ny = (half + cosines[i], sines[i]) if upright else (sines[i], half - cosines[i])
            outward = 0.0
            for c, ground in enumerate((red, green, blue)):
                outward += (across[3 * i + c] * nx + down[3 * i + c] * ny) * (np.float32(flat[3 * i + c]) - ground)
            if (outward < 0) != (not upright and angle < 0):
                angle += math.pi
            shift = 0.5 * (before - after) / (before - 2 * here + after)
            points[count, 0] = x + 0.5 + (shift if upright else 0.0)
            points[count, 1] = y + 0.5 + (0.0 if upright else shift)
            points[count, 2] = angle
            points[count, 3] = here
            levels[min(127, int(here / 4))] += 1
            count += 1

    level, seen = 127, levels[127]
    while level > 0 and seen < STRONG_SHARE * count:
        level -= 1
        seen += levels[level]
    full = FULL_WEIGHT * 4 * (level + 0.5)
    kept = 0
    for i in range(count):
        weight = min(1.0, points[i, 3] / full)
        if weight >= WEAKEST:
            points[kept, 0], points[kept, 1], points[kept, 2] = points[i, 0], points[i, 1], points[i, 2]
            points[kept, 3] = weight
            kept += 1
    return points[:kept].copy()


@shared
def quick_angle(y: float, x: float) -> float:
    """atan2 to within 0.002 radians, at a fraction of its cost."""
    ratio = min(abs(x), abs(y)) / max(abs(x), abs(y), 1e-12)
    angle = ratio * (0.785398 + (1 - ratio) * (0.2447 + 0.0663 * ratio))
    if abs(y) > abs(x):
        angle = math.pi / 2 - angle
    if x < 0:
        angle = math.pi - angle
    return -angle if y < 0 else angle
