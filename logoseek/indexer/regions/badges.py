"""What a badge or a frame encloses."""

from __future__ import annotations

import cv2
import numpy as np

from logoseek.indexer.ground import contrast
from logoseek.indexer.regions.colours import main_colours
from logoseek.indexer.regions.region import Bounds
from logoseek.indexer.scene import FAINTEST_INK, Scene, separate

BADGE_EXTENT = 0.6
BADGE_FILL = 0.6


def enclosed(scene: Scene, outer: Bounds, members: np.ndarray | None) -> Scene | None:
    """What a badge or frame holds, as a scene of its own on the colour that surrounds it there."""
    boxes = scene.boxes
    extents = (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1]) * members
    largest = int(np.argmax(extents))
    if extents[largest] < BADGE_EXTENT * (outer[2] - outer[0]) * (outer[3] - outer[1]):
        return None
    component = cv2.compare(scene.labels, largest + 1, cv2.CMP_EQ)  # type: ignore[call-overload]
    contour = max(cv2.findContours(component, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], key=len)
    hull = cv2.convexHull(contour)
    area = cv2.contourArea(hull)
    if cv2.contourArea(contour) < BADGE_FILL * area or area < 0.5 * extents[largest] or area < 400:
        return None
    filled = np.zeros_like(component)
    cv2.fillConvexPoly(filled, hull, (255,))
    inset = 2 * max(2, round(0.025 * area**0.5)) + 1
    inside = cv2.erode(filled, np.ones((inset, inset), np.uint8), borderValue=(0,))
    rim = cv2.subtract(inside, cv2.erode(inside, np.ones((2 * inset + 1, 2 * inset + 1), np.uint8)))
    colours = main_colours(scene.rgb, rim)
    if len(colours) == 0 or colours[0, 3] < 0.45:
        return None
    ground = tuple(int(c) for c in colours[0, :3])
    ink = cv2.bitwise_and(contrast(scene.rgb, ground), inside)
    strongest = cv2.minMaxLoc(ink)[1]
    if strongest < 2 * FAINTEST_INK:
        return None
    inner = separate(scene.rgb, ground, ink, strongest * 0.3, scene.zoom, scene.roughness)
    _drop_rim(inner, cv2.subtract(inside, cv2.erode(inside, np.ones((5, 5), np.uint8))), rim)
    return inner if inner.boxes[:, 4].any() else None


def _drop_rim(scene: Scene, edge: np.ndarray, rim: np.ndarray) -> None:
    """Discard components that lie mostly along the badge's rim: they are what is left of its border."""
    count = len(scene.boxes) + 1
    touching = np.bincount(scene.labels[edge > 0], minlength=count)[1:] > 0
    if touching.any():
        on_rim = np.bincount(scene.labels[rim > 0], minlength=count)[1:]
        scene.boxes[touching & (on_rim > 0.7 * scene.boxes[:, 4]), 4] = 0
