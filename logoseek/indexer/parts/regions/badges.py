"""What a badge or a frame encloses."""

from __future__ import annotations

import cv2
import numpy as np

from logoseek.indexer.ground import contrast
from logoseek.indexer.parts.regions.colours import main_colours
from logoseek.indexer.parts.regions.region import Bounds
from logoseek.indexer.parts.scene import AREA, BOTTOM, FAINTEST_INK, LEFT, RIGHT, TOP, Scene, separate
from logoseek.runtime.jit import compiled

BADGE_EXTENT = 0.6
BADGE_FILL = 0.6
RIM_SHARE = 0.7


def enclosed(scene: Scene, outer: Bounds, chosen: np.ndarray | None) -> Scene | None:
    """What a badge or frame holds, as a scene of its own on the colour that surrounds it there."""
    components = scene.components
    extents = (components[:, RIGHT] - components[:, LEFT]) * (components[:, BOTTOM] - components[:, TOP]) * chosen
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
    _drop_rim(inner.labels, inner.components, cv2.subtract(inside, cv2.erode(inside, np.ones((5, 5), np.uint8))), rim)
    return inner if inner.components[:, AREA].any() else None


@compiled
def _drop_rim(labels: np.ndarray, components: np.ndarray, edge: np.ndarray, rim: np.ndarray) -> None:
    """Discard components that lie mostly along the badge's rim: they are what is left of its border."""
    touching, on_rim = np.zeros(len(components) + 1, np.int64), np.zeros(len(components) + 1, np.int64)
    for y in range(labels.shape[0]):
        for x in range(labels.shape[1]):
            if rim[y, x] and labels[y, x]:
                on_rim[labels[y, x]] += 1
                touching[labels[y, x]] += edge[y, x]
    for n in range(len(components)):
        if touching[n + 1] and on_rim[n + 1] > RIM_SHARE * components[n, AREA]:
            components[n, AREA] = 0
