"""A candidate part: some of the pixels of a scene."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from logoseek.indexer.scene import Scene
from logoseek.runtime.jit import compiled

Bounds = tuple[int, int, int, int]

WIDE = 1.7
"""From this aspect ratio on, a mark is likely an emblem beside lettering."""


@dataclass(frozen=True, eq=False)
class Region:
    scene: Scene
    bounds: Bounds
    """Left, top, right and bottom."""
    prior: float
    """How likely it is that another picture shows this region alone."""
    members: np.ndarray | None = None
    """Which components belong. None takes the pixels as they are."""
    mask: np.ndarray | None = None
    """Which pixels belong, where components are cut through."""

    @property
    def size(self) -> tuple[int, int]:
        left, top, right, bottom = self.bounds
        return right - left, bottom - top


def whole(scene: Scene) -> Region:
    live = scene.boxes[:, 4] > 0
    if not live.any():
        return Region(scene, (0, 0, scene.ink.shape[1], scene.ink.shape[0]), 1.0)
    return Region(scene, bounds_of(scene.boxes, live), 1.0)


@compiled
def bounds_of(boxes: np.ndarray, members: np.ndarray) -> Bounds:
    left = top = 1 << 30
    right = bottom = 0
    for n in range(len(boxes)):
        if members[n]:
            left, top = min(left, boxes[n, 0]), min(top, boxes[n, 1])
            right, bottom = max(right, boxes[n, 2]), max(bottom, boxes[n, 3])
    return left, top, right, bottom


def group(scene: Scene, members: np.ndarray, prior: float) -> Region:
    return Region(scene, bounds_of(scene.boxes, members), prior, members)


def masked(scene: Scene, mask: np.ndarray, prior: float) -> Iterator[Region]:
    x, y, width, height = cv2.boundingRect(mask)
    if width:
        yield Region(scene, (x, y, x + width, y + height), prior, mask=mask)
