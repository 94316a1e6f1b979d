"""Ground and ink: the colour that a mark stands on, and how far each pixel is from it."""

from __future__ import annotations

import cv2
import numpy as np

from logoseek.runtime.jit import compiled, shared

BACKDROPS = np.array([(255, 255, 255), (0, 0, 0), (128, 128, 128), (255, 0, 255)], np.int32)
HIDDEN_CONTRAST = 28
"""Ink this close to the backdrop is taken to vanish on it."""
HIDDEN_SHARE = 0.12
HALO_SHARE = 0.25
BORDER_SAMPLES = 24
CORNER_VOTES = 4
WHITE_VOTES = 1.5


def flatten(premultiplied: np.ndarray) -> tuple[np.ndarray, tuple[int, ...]]:
    """Lay ink with transparency on white, or on another backdrop where white would hide part of its outline."""
    premultiplied = np.ascontiguousarray(premultiplied)
    hidden = _hidden_shares(premultiplied, BACKDROPS)
    backdrop = BACKDROPS[np.argmax(hidden <= max(HIDDEN_SHARE, hidden.min()))]
    return _composite(premultiplied, backdrop), tuple(backdrop.tolist())


@shared
def _is_hidden(pixels: np.ndarray, y: int, x: int, backdrops: np.ndarray, n: int) -> int:
    contrast = 0.0
    for c in range(3):
        contrast = max(contrast, abs(pixels[y, x, c] * 255.0 / pixels[y, x, 3] - backdrops[n, c]))
    return int(contrast < HIDDEN_CONTRAST)


@compiled
def _hidden_shares(pixels: np.ndarray, backdrops: np.ndarray) -> np.ndarray:
    """For each backdrop, the share of the outline that would vanish on it. A halo round other ink may vanish."""
    height, width = pixels.shape[:2]
    solid = 1
    for y in range(0, height, 2):
        for x in range(width):
            solid = max(solid, pixels[y, x, 3] // 2)
    hidden, outline = np.zeros(len(backdrops)), 1e-9
    for y in range(0, height, 2):
        start = 0
        for x in range(width + 1):
            if x < width and pixels[y, x, 3] >= solid:
                continue
            if x > start:
                outline += 2
                for n in range(len(backdrops)):
                    ends = _is_hidden(pixels, y, start, backdrops, n) + _is_hidden(pixels, y, x - 1, backdrops, n)
                    seen = 0
                    for inner in range(start, x if ends == 2 else start):
                        seen += 1 - _is_hidden(pixels, y, inner, backdrops, n)
                    hidden[n] += ends if seen < HALO_SHARE * (x - start) else 0
            start = x + 1
    for n in range(len(hidden)):
        hidden[n] /= outline
    return hidden


@compiled
def _composite(pixels: np.ndarray, backdrop: np.ndarray) -> np.ndarray:
    rgb = np.empty((pixels.shape[0], pixels.shape[1], 3), np.uint8)
    source, target = pixels.reshape(-1), rgb.reshape(-1)
    red, green, blue = np.float32(backdrop[0] / 255), np.float32(backdrop[1] / 255), np.float32(backdrop[2] / 255)
    for n in range(pixels.shape[0] * pixels.shape[1]):
        clear = np.float32(255 - source[4 * n + 3])
        target[3 * n] = min(255, source[4 * n] + np.int32(clear * red))
        target[3 * n + 1] = min(255, source[4 * n + 1] + np.int32(clear * green))
        target[3 * n + 2] = min(255, source[4 * n + 2] + np.int32(clear * blue))
    return rgb


def border_ground(rgb: np.ndarray, tolerance: int) -> tuple[tuple[int, ...], float]:
    """The commonest colour along the border, and the share of the border within `tolerance` of it."""
    red, green, blue, share = _border_mode(np.require(rgb, requirements=("C", "W")), tolerance)
    return (red, green, blue), share


@compiled
def _border_mode(rgb: np.ndarray, tolerance: int) -> tuple[int, int, int, float]:
    bottom, right = rgb.shape[0] - 1, rgb.shape[1] - 1
    count = 4 * BORDER_SAMPLES
    samples = np.empty((3, count), np.int32)
    votes = np.ones(count, np.int32)
    for n in range(BORDER_SAMPLES):
        x, y = right * n // BORDER_SAMPLES, bottom * n // BORDER_SAMPLES
        for c in range(3):
            samples[c, 4 * n], samples[c, 4 * n + 1] = rgb[0, x, c], rgb[y, right, c]
            samples[c, 4 * n + 2], samples[c, 4 * n + 3] = rgb[bottom, right - x, c], rgb[bottom - y, 0, c]
    for corner in range(4):
        votes[corner] = CORNER_VOTES
    best, best_merit, best_votes = 0, -1.0, 0
    for n in range(count):
        near = exact = 0
        for m in range(count):
            red, green = abs(samples[0, n] - samples[0, m]), abs(samples[1, n] - samples[1, m])
            gap = max(red, green, abs(samples[2, n] - samples[2, m]))
            near += votes[m] * (gap <= tolerance)
            exact += gap <= tolerance // 4
        white = min(samples[0, n], samples[1, n], samples[2, n]) > 240
        merit = near * (WHITE_VOTES if white else 1) + 0.1 * exact
        if merit > best_merit:
            best, best_merit, best_votes = n, merit, near
    return samples[0, best], samples[1, best], samples[2, best], best_votes / (count + 4 * (CORNER_VOTES - 1))


def contrast(rgb: np.ndarray, ground: tuple[int, ...]) -> np.ndarray:
    """(height, width) uint8: the largest difference of any channel from the ground."""
    return _contrast(np.require(rgb, requirements=("C", "W")), *map(np.uint8, ground))


@compiled
def _contrast(rgb: np.ndarray, red: np.uint8, green: np.uint8, blue: np.uint8) -> np.ndarray:
    out = np.empty(rgb.shape[:2], np.uint8)
    source, target = rgb.reshape(-1), out.reshape(-1)
    for n in range(len(target)):
        r, g, b = source[3 * n], source[3 * n + 1], source[3 * n + 2]
        target[n] = max(max(r, red) - min(r, red), max(g, green) - min(g, green), max(b, blue) - min(b, blue))
    return out


def full_strength(ink: np.ndarray) -> np.ndarray:
    """Stretch contrast so that the strongest ink is 255."""
    return cv2.convertScaleAbs(ink, alpha=255 / max(cv2.minMaxLoc(ink)[1], 1))
