"""A working picture, cleaned and separated into ground and ink."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from logoseek.indexer.ground import border_ground, contrast, full_strength
from logoseek.indexer.part import Part
from logoseek.runtime.jit import compiled

SMALLEST_AREA = 128 * 128
"""Smaller pictures are enlarged to this, so that gaps under a pixel wide still separate components."""
GROUND_TOLERANCE = 20
NOISY = 5.0
SPECKLED = 0.002
FAINTEST_INK = 22
LOCAL_THRESHOLD = 0.45
SPECK_AREA = 0.004
"""Components under this share of the ink are dirt, if they are faint or the ground is rough."""
FAINT_SPECK = 0.3

LEFT, TOP, RIGHT, BOTTOM, AREA, COLOUR = range(6)
"""The columns of a table of components. The mean colour takes the last three."""


@dataclass(frozen=True, eq=False)
class Scene:
    rgb: np.ndarray
    ground: tuple[int, ...]
    ink: np.ndarray
    """(height, width) uint8 contrast with the ground."""
    mask: np.ndarray
    """(height, width) uint8: 255 on ink."""
    labels: np.ndarray
    components: np.ndarray
    """A row for each. Component n has label n + 1, and dirt has area 0."""
    zoom: float
    """Pixels here for each pixel of the working picture."""
    roughness: float
    """0 for artwork on a flat ground, towards 1 for a photograph."""


def plain_part(rgb: np.ndarray) -> Part:
    """The whole picture with no cleaning, as the papers take it."""
    return Part(full_strength(contrast(rgb, border_ground(rgb, GROUND_TOLERANCE)[0])), rgb)


def read_scene(rgb: np.ndarray) -> Scene:
    rgb, noise = _denoise(np.require(rgb, requirements=("C", "W")))
    height, width = rgb.shape[:2]
    zoom = min((SMALLEST_AREA / (height * width)) ** 0.5, 512 / max(height, width))
    if zoom > 1.1:
        rgb = cv2.resize(rgb, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
    else:
        zoom = 1.0
    ground, flat_share = border_ground(rgb, GROUND_TOLERANCE)
    ink = contrast(rgb, ground)
    if flat_share > 0.98 and noise < NOISY / 2:
        return separate(rgb, ground, ink, min(FAINTEST_INK, cv2.minMaxLoc(ink)[1] / 3), zoom, 0.0)
    floor = cv2.threshold(ink, 0, 255, cv2.THRESH_OTSU)[0] * 0.85
    return separate(rgb, ground, ink, floor, zoom, max(0.1, 1 - flat_share))


def separate(
    rgb: np.ndarray, ground: tuple[int, ...], ink: np.ndarray, floor: float, zoom: float, roughness: float
) -> Scene:
    """Threshold against the strongest ink nearby, so that pale and dark ink both keep their true outline."""
    threshold = cv2.convertScaleAbs(cv2.dilate(ink, np.ones((3, 3), np.uint8)), alpha=LOCAL_THRESHOLD)
    mask = cv2.compare(ink, cv2.max(threshold, floor), cv2.CMP_GT)  # type: ignore[call-overload]
    count, labels = cv2.connectedComponents(mask, connectivity=8, ltype=cv2.CV_16U)  # Wider labels would start threads.
    components = _measure_components(labels, count, ink, rgb, roughness > 0)
    return Scene(rgb, ground, ink, mask, labels, components, zoom, roughness)


@compiled
def _measure_components(labels: np.ndarray, count: int, ink: np.ndarray, rgb: np.ndarray, rough: bool) -> np.ndarray:
    height, width = labels.shape
    peaks = np.zeros(count, np.int64)
    components = np.zeros((count - 1, COLOUR + 3), np.int64)
    for y in range(height):
        start = 0
        for x in range(1, width + 1):
            if x == width or labels[y, x] != labels[y, start]:
                n = int(labels[y, start]) - 1
                if n >= 0:
                    if components[n, AREA] == 0:
                        components[n, LEFT], components[n, TOP] = start, y
                    components[n, LEFT], components[n, RIGHT], components[n, BOTTOM] = (
                        min(components[n, LEFT], start),
                        max(components[n, RIGHT], x),
                        y + 1,
                    )
                    components[n, AREA] += x - start
                    peaks[n] = max(peaks[n], ink[y, (start + x) // 2])
                    for c in range(3):
                        components[n, COLOUR + c] += rgb[y, (start + x) // 2, c] * (x - start)
                start = x
    total = largest = strongest = 0
    for n in range(count - 1):
        total, largest, strongest = (
            total + components[n, AREA],
            max(largest, components[n, AREA]),
            max(strongest, peaks[n]),
        )
    for n in range(count - 1):
        for c in range(3):
            components[n, COLOUR + c] //= components[n, AREA]
        suspect = rough or peaks[n] < FAINT_SPECK * strongest
        if components[n, AREA] < min(largest, max(3, total * (SPECK_AREA if suspect else SPECK_AREA / 20))):
            components[n, AREA] = 0
    return components


def _denoise(rgb: np.ndarray) -> tuple[np.ndarray, float]:
    """Smooth only a picture that is grainy or speckled. Also returns the grain's strength."""
    grain, speckle = _noise(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY))
    size = (rgb.shape[0] * rgb.shape[1]) ** 0.5
    if size < 64:
        return rgb, 0.0
    if grain > NOISY:
        return cv2.GaussianBlur(rgb, (0, 0), min(0.35 * grain**0.5, 2.0) * size / 168), grain
    if speckle > SPECKLED:
        return cv2.medianBlur(cv2.GaussianBlur(rgb, (3, 3), 0.6), 3), NOISY
    return rgb, grain


@compiled
def _noise(grey: np.ndarray) -> tuple[float, float]:
    """The grain in the calmer part of the picture, and the share of pixels that stand out from all around them."""
    height, width = grey.shape
    counts = np.zeros(256, np.int32)
    specks = total = 0
    for y in range(2, height - 2, 3):
        above, row, below = grey[y - 1], grey[y], grey[y + 1]
        for x in range(2, width - 2):
            here = np.int32(row[x])
            low = min(
                above[x], below[x], row[x - 1], row[x + 1], above[x - 1], below[x + 1], above[x + 1], below[x - 1]
            )
            high = max(
                above[x], below[x], row[x - 1], row[x + 1], above[x - 1], below[x + 1], above[x + 1], below[x - 1]
            )
            specks += (here < low - 70) | (here > high + 70)
        for x in range(2, width - 2, 3):
            twist = np.int32(row[x]) - np.int32(row[x + 1]) - np.int32(below[x]) + np.int32(below[x + 1])
            counts[min(255, int(abs(twist)))] += 1
            total += 1
    seen = level = 0
    while level < 255 and seen + counts[level] < 0.4 * total:
        seen += counts[level]
        level += 1
    return float(level), specks / max(1, 3 * total)
