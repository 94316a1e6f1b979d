"""A candidate part: some of the pixels of a scene."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from logoseek.indexer.parts.scene import AREA, BOTTOM, LEFT, RIGHT, TOP, Scene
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
    chosen: np.ndarray | None = None
    """Which components belong. None takes the pixels as they are."""
    mask: np.ndarray | None = None
    """Which pixels belong, where components are cut through."""

    @property
    def size(self) -> tuple[int, int]:
        left, top, right, bottom = self.bounds
        return right - left, bottom - top


def whole(scene: Scene) -> Region:
    live = scene.components[:, AREA] > 0
    if not live.any():
        return Region(scene, (0, 0, scene.ink.shape[1], scene.ink.shape[0]), 1.0)
    return Region(scene, bounds_of(scene.components, live), 1.0)


@compiled
def bounds_of(components: np.ndarray, chosen: np.ndarray) -> Bounds:
    left = top = 1 << 30
    right = bottom = 0
    for n in range(len(components)):
        if chosen[n]:
            left, top = min(left, components[n, LEFT]), min(top, components[n, TOP])
            right, bottom = max(right, components[n, RIGHT]), max(bottom, components[n, BOTTOM])
    return left, top, right, bottom


def group(scene: Scene, chosen: np.ndarray, prior: float) -> Region:
    return Region(scene, bounds_of(scene.components, chosen), prior, chosen)


def masked(scene: Scene, mask: np.ndarray, prior: float) -> Iterator[Region]:
    x, y, width, height = cv2.boundingRect(mask)
    if width:
        yield Region(scene, (x, y, x + width, y + height), prior, mask=mask)
