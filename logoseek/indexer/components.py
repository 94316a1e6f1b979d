"""Neumann's seven features (section 4.1) of each component of the ink and of the ground."""

from __future__ import annotations

import math

import numpy as np

from logoseek.runtime.jit import compiled

FEATURES = ("moment", "eccentricity", "circularity", "rectangularity", "holes", "horizontal gaps", "vertical gaps")
X, Y, SIZE, COLUMNS = range(len(FEATURES), len(FEATURES) + 4)
"""After a component's features come its centroid and the root of its area, in pixels."""

_ROW, _START, _END, _INK, _ROOT, _ABOVE, _COVERED = range(7)
_AREA, _X, _Y, _SQUARES, _LEFT, _RIGHT, _BOTTOM, _ROW_GAPS, _COLUMN_GAPS, _HOLES = range(10)


@compiled
def _runs(pixels: np.ndarray) -> np.ndarray:
    """The runs of equal pixels in each row, each pointing at an earlier run of its component, or the first at itself.

    Ink joins across corners and ground does not, so that components nest.
    """
    height, width = pixels.shape
    runs, count, previous = np.empty((height * width, 7), np.int32), 0, 0
    for y in range(height):
        first, start, above = count, 0, previous
        for end in range(1, width + 1):
            if end < width and pixels[y, end] == pixels[y, start]:
                continue
            ink, root, covered = np.int64(pixels[y, start]), count, 0
            while above < first and runs[above, _END] < start:
                above += 1
            runs[count, _ROOT], runs[count, _ABOVE] = count, -1
            for other in range(above, first):
                if runs[other, _START] > end:
                    break
                overlap = min(end, runs[other, _END]) - max(start, runs[other, _START])
                if overlap > 0:
                    runs[count, _ABOVE] = other
                if runs[other, _INK] == ink and overlap + ink > 0:
                    covered += overlap
                    joined = other
                    while runs[joined, _ROOT] != joined:
                        joined = runs[joined, _ROOT]
                    root, later = min(root, joined), max(root, joined)
                    runs[later, _ROOT] = runs[count, _ROOT] = root
            runs[count, _ROW], runs[count, _START], runs[count, _END] = y, start, end
            runs[count, _INK], runs[count, _COVERED] = ink, covered
            count, start = count + 1, end
        previous = first
    return runs[:count]


@compiled
def describe_components(pixels: np.ndarray, most: int, smallest: int) -> np.ndarray:
    """(n, COLUMNS) float32 features of the `most` largest components of a 0/1 picture whose border is ground.

    The largest comes first, and is kept even if it has fewer than `smallest` pixels. The moment is in units of the
    picture's area.
    """
    runs = _runs(pixels)
    sums = np.zeros((len(runs), 10))
    for run in range(len(runs)):
        root = runs[run, _ROOT] = runs[runs[run, _ROOT], _ROOT]
        y, start, end = runs[run, _ROW], runs[run, _START], runs[run, _END]
        length, x = end - start, (start + end - 1) / 2
        sums[root, _AREA] += length
        sums[root, _X] += length * x
        sums[root, _Y] += length * y
        sums[root, _SQUARES] += length * (x * x + y * y + (length * length - 1) / 12)
        sums[root, _LEFT] = start if root == run else min(sums[root, _LEFT], float(start))
        sums[root, _RIGHT] = max(sums[root, _RIGHT], float(end))
        sums[root, _BOTTOM] = y + 1
        sums[root, _ROW_GAPS] += 1
        sums[root, _COLUMN_GAPS] += length - runs[run, _COVERED]
    for run in range(len(runs) - 1, -1, -1):
        if runs[run, _ROOT] == run and runs[run, _ABOVE] >= 0:
            sums[runs[runs[run, _ABOVE], _ROOT], _HOLES] += sums[run, _AREA] + sums[run, _HOLES]

    roots, count = np.empty(len(runs), np.int64), 0
    for run in range(len(runs)):
        roots[count] = run
        count += runs[run, _ROOT] == run
    features = np.empty((most, COLUMNS), np.float32)
    for n in range(most):
        root = 0
        for run in roots[:count]:
            root = run if sums[run, _AREA] > sums[root, _AREA] else root
        area, total = sums[root, _AREA], sums[root]
        if n and area < smallest:
            return features[:n]
        wide, high = total[_RIGHT] - total[_LEFT], total[_BOTTOM] - runs[root, _ROW]
        # Pixel sides overstate a curve's length by 4 / pi, on average over its directions.
        perimeter = 2 * (total[_ROW_GAPS] + total[_COLUMN_GAPS]) * math.pi / 4
        features[n, 0] = (total[_SQUARES] / area - (total[_X] / area) ** 2 - (total[_Y] / area) ** 2) / pixels.size
        features[n, 1] = max(wide, high) / min(wide, high)
        features[n, 2] = perimeter**2 / (4 * math.pi * area)
        features[n, 3] = area / (wide * high)
        features[n, 4] = total[_HOLES] / area
        features[n, 5] = total[_ROW_GAPS] ** 2 / area
        features[n, 6] = total[_COLUMN_GAPS] ** 2 / area
        features[n, X], features[n, Y], features[n, SIZE] = total[_X] / area, total[_Y] / area, math.sqrt(area)
        total[_AREA] = 0
    return features
