"""Boxes as rows of left, top, right and bottom. The last two are just outside the box."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from logoseek.indexer.picture import Picture
from logoseek.results import Box

LEFT, TOP, RIGHT, BOTTOM = range(4)


@dataclass(frozen=True, eq=False)
class Place:
    """Somewhere worth confirming."""

    box: np.ndarray
    """In the pixels of the scan's picture."""
    prior: float
    nearest: int | str
    """The mark that it suggests: by number for a box, and by id where keypoints have named it."""


def corners(box: Box) -> np.ndarray:
    return np.array([box.x, box.y, box.x + box.width, box.y + box.height])


def in_pixels(box: Box, picture: Picture) -> np.ndarray:
    """From the original's pixels to those of the picture's `rgb`."""
    (x, y, width, height), (rows, columns, _) = picture.region, picture.rgb.shape
    scaled = (corners(box) - (x, y, x, y)) * ((columns / width, rows / height) * 2)
    left, top, right, bottom = np.rint(scaled).astype(int).clip(0, (columns - 1, rows - 1, columns, rows))
    return np.array([left, top, max(right, left + 1), max(bottom, top + 1)])


def overlap(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Intersection over union, for boxes that broadcast."""
    common = shared_area(a, b)
    return common / (area(a) + area(b) - common)


def shared_area(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return (np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])).clip(0).prod(-1)


def area(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., 2:] - boxes[..., :2]).prod(-1)
