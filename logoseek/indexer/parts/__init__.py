"""Cuts a mark into the parts that another picture might show on their own."""

from __future__ import annotations

import cv2
import numpy as np

from logoseek.indexer.ground import full_strength
from logoseek.indexer.part import Part, resize
from logoseek.indexer.parts.edges import edge_points
from logoseek.indexer.parts.regions import Bounds, Region, proposals, whole
from logoseek.indexer.parts.scene import AREA, read_scene
from logoseek.runtime.jit import compiled

MARK_PARTS, MARK_PRIOR = 7, 0.48
QUERY_PARTS, QUERY_PRIOR = 8, 0.28
RASTER_AREA = 76 * 76
"""Edges are found on each part at this size, so that they do not depend on how large the part was drawn."""
RASTER_SIDE = 220
RASTER_MARGIN = 4
SMALLEST_PART = 0.1
"""The least side of a part, against the whole mark's mean side."""
SAME_BOX = 0.86
LEAST_FILL = 0.06
BLOWN_UP = 2.5


def split(rgb: np.ndarray, *, most: int = MARK_PARTS, least_prior: float = MARK_PRIOR) -> list[Part]:
    """The whole mark, then its likeliest parts. A query tries more of them than an index stores."""
    scene = read_scene(rgb)
    everything = whole(scene)
    first = _cut(everything, None)
    if most == 1:
        return [first]
    parts, taken = [first], [(everything.bounds, _area(everything), everything.scene)]
    least_side = max(6.0, SMALLEST_PART * (first.ink.shape[0] * first.ink.shape[1]) ** 0.5)
    for region in sorted(proposals(scene, everything.bounds), key=lambda r: -r.prior):
        if len(parts) == most or region.prior < least_prior:
            break
        left, top, right, bottom = region.bounds
        if min(right - left, bottom - top) < least_side:
            continue
        area = _area(region)
        if area < LEAST_FILL * (right - left) * (bottom - top) or any(
            _repeats(region, area, *other) for other in taken
        ):
            continue
        taken.append((region.bounds, area, region.scene))
        part = _cut(region, first)
        if len(part.edges) >= 24:
            parts.append(part)
    return parts


def _area(region: Region) -> float:
    if region.mask is not None:
        return cv2.countNonZero(region.mask)
    areas = region.scene.components[:, AREA]
    return float(areas.sum() if region.chosen is None else areas @ region.chosen)


def _repeats(region: Region, area: float, bounds: Bounds, other_area: float, scene: object) -> bool:
    (a, b, c, d), (e, f, g, h) = region.bounds, bounds
    shared = max(0, min(c, g) - max(a, e)) * max(0, min(d, h) - max(b, f))
    overlap = shared / ((c - a) * (d - b) + (g - e) * (h - f) - shared)
    return overlap > SAME_BOX and (scene is not region.scene or min(area, other_area) > 0.6 * max(area, other_area))


@compiled
def _selected(labels: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    mask = np.zeros(labels.shape, np.uint8)
    for y in range(labels.shape[0]):
        for x in range(labels.shape[1]):
            if labels[y, x] and chosen[labels[y, x] - 1]:
                mask[y, x] = 255
    return mask


def _cut(region: Region, first: Part | None) -> Part:
    scene = region.scene
    left, top, right, bottom = region.bounds
    width, height = right - left, bottom - top
    scale = min((RASTER_AREA / (width * height)) ** 0.5, RASTER_SIDE / max(width, height))
    margin = int(RASTER_MARGIN / scale) + 1
    x0, y0 = max(0, left - margin), max(0, top - margin)
    x1, y1 = min(scene.ink.shape[1], right + margin), min(scene.ink.shape[0], bottom + margin)
    window = np.s_[y0:y1, x0:x1]
    rgb, ink = scene.rgb[window], scene.ink[window]
    if region.chosen is not None or region.mask is not None:
        own = _selected(scene.labels[window].copy(), region.chosen) if region.mask is None else region.mask[window]
        halo = cv2.subtract(cv2.dilate(own, np.ones((3, 3), np.uint8)), scene.mask[window])
        keep = cv2.bitwise_or(own, halo)
        rgb = cv2.copyTo(rgb, keep, cv2.rectangle(np.empty_like(rgb), (0, 0, x1, y1), scene.ground, cv2.FILLED))
        ink = cv2.bitwise_and(ink, keep)
    inner = np.s_[top - y0 : bottom - y0, left - x0 : right - x0]
    sides = (margin - top + y0, margin - y1 + bottom, margin - left + x0, margin - x1 + right)
    padded = cv2.copyMakeBorder(rgb, *sides, cv2.BORDER_REPLICATE) if any(sides) else rgb
    raster = resize(padded, max(5, round(padded.shape[1] * scale)), max(5, round(padded.shape[0] * scale)))
    blur = 5 if scale * scene.zoom > BLOWN_UP else 3
    edges = edge_points(cv2.GaussianBlur(raster, (blur, blur), 0), *scene.ground)
    side = max(width, height)
    length = _to_unit_frame(edges, *raster.shape[:2], padded.shape[0] / side, padded.shape[1] / side) * side
    share = 1.0 if first is None else min(0.99, length / max(first.length, 1e-6))
    box = (left / scene.zoom, top / scene.zoom, width / scene.zoom, height / scene.zoom)
    return Part(full_strength(ink[inner]), rgb[inner], box, edges, length, share, region.prior, scene.roughness)


@compiled
def _to_unit_frame(edges: np.ndarray, rows: int, columns: int, height: float, width: float) -> float:
    """Move points from a raster's pixels to the unit frame, and return the length of the outline there."""
    total = 0.0
    for n in range(len(edges)):
        edges[n, 0] = (edges[n, 0] / columns - 0.5) * width
        edges[n, 1] = (edges[n, 1] / rows - 0.5) * height
        total += edges[n, 3]
    return total * width / columns
