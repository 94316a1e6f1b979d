"""Cuts a region out of its scene, as a part."""

from __future__ import annotations

import numpy as np

from logoseek.indexer.ground import full_strength
from logoseek.indexer.part import WEIGHT, Part, X, Y, resize
from logoseek.indexer.parts.edges import blurred, edge_points
from logoseek.indexer.parts.regions import Bounds, Region
from logoseek.runtime.jit import compiled

RASTER_AREA = 76 * 76
"""Edges are found on each part at this size, so that they do not depend on how large the part was drawn."""
RASTER_SIDE = 220
RASTER_MARGIN = 4
BLOWN_UP = 2.5
"""A part that is enlarged by more is blurred twice."""
NO_MASK, NONE_CHOSEN = np.zeros((0, 0), np.uint8), np.zeros(0, bool)


def cut(region: Region, first: Part | None) -> Part:
    scene, (left, top, _, _), (width, height) = region.scene, region.bounds, region.size
    scale = min((RASTER_AREA / (width * height)) ** 0.5, RASTER_SIDE / max(width, height))
    margin = int(RASTER_MARGIN / scale) + 1
    own = NO_MASK if region.mask is None else region.mask, NONE_CHOSEN if region.chosen is None else region.chosen
    framed, ink = _isolated((scene.rgb, scene.ink, scene.mask, scene.labels), *own, region.bounds, margin, scene.ground)
    raster = resize(framed, max(5, round(framed.shape[1] * scale)), max(5, round(framed.shape[0] * scale)))
    side, rgb = max(width, height), framed[margin:-margin, margin:-margin]
    extent = framed.shape[1] / side, framed.shape[0] / side
    edges, length = _unit_edges(raster, 1 + (scale * scene.zoom > BLOWN_UP), scene.ground, *extent)
    share = 1.0 if first is None else min(0.99, length * side / max(first.length, 1e-6))
    box = (left / scene.zoom, top / scene.zoom, width / scene.zoom, height / scene.zoom)
    return Part(full_strength(ink), rgb, box, edges, length * side, share, region.prior, scene.roughness, framed)


@compiled
def _kept(mask: np.ndarray, labels: np.ndarray, own_mask: np.ndarray, chosen: np.ndarray, window: Bounds) -> np.ndarray:
    """255 on a window's own pixels, and on those beside them that are no other ink, which hold the outline's blend."""
    left, top, right, bottom = window
    width, kept = right - left, np.full((bottom - top, right - left), 255, np.uint8)
    if not (own_mask.size or chosen.size):
        return kept
    own, by_label = np.zeros((bottom - top + 2, width + 2), np.uint8), np.zeros(len(chosen) + 1, np.uint8)
    for n in range(len(chosen)):
        by_label[n + 1] = 255 * chosen[n]
    for y in range(top, bottom):
        target, labelled = own[y - top + 1, 1:], labels[y, left:]
        for x in range(width):
            target[x] = own_mask[y, left + x] if own_mask.size else by_label[labelled[x]]
    for y in range(bottom - top):
        above, here, below, inked, target = own[y], own[y + 1], own[y + 2], mask[top + y, left:], kept[y]
        for x in range(width):
            near = (
                above[x] | above[x + 1] | above[x + 2] | here[x] | here[x + 2] | below[x] | below[x + 1] | below[x + 2]
            )
            target[x] = here[x + 1] | near & ~inked[x]
    return kept


@compiled
def _isolated(
    scene: tuple, own_mask: np.ndarray, chosen: np.ndarray, bounds: Bounds, margin: int, ground: tuple
) -> tuple[np.ndarray, np.ndarray]:
    """The region alone on the ground, with a margin in which the scene's border goes on; and its ink, with none."""
    (rgb, ink, mask, labels), (left, top, right, bottom) = scene, bounds
    x0, y0, x1, y1 = (
        max(0, left - margin),
        max(0, top - margin),
        min(ink.shape[1], right + margin),
        min(len(ink), bottom + margin),
    )
    kept, red, green, blue = (
        _kept(mask, labels, own_mask, chosen, (x0, y0, x1, y1)),
        np.uint8(ground[0]),
        np.uint8(ground[1]),
        np.uint8(ground[2]),
    )
    framed = np.empty((bottom - top + 2 * margin, right - left + 2 * margin, 3), np.uint8)
    before, count = 3 * (x0 - left + margin), x1 - x0
    for row in range(len(framed)):
        y = min(max(top - margin + row, y0), y1 - 1)
        line, source, keep = framed[row].ravel(), rgb[y].ravel()[3 * x0 :], kept[y - y0]
        target = line[before:]
        for x in range(count):
            target[3 * x] = source[3 * x] & keep[x] | red & ~keep[x]
            target[3 * x + 1] = source[3 * x + 1] & keep[x] | green & ~keep[x]
            target[3 * x + 2] = source[3 * x + 2] & keep[x] | blue & ~keep[x]
        for i in range(before - 1, -1, -1):
            line[i] = line[i + 3]
        for i in range(before + 3 * count, len(line)):
            line[i] = line[i - 3]
    own_ink = np.empty((bottom - top, right - left), np.uint8)
    for y in range(top, bottom):
        source, keep, target = ink[y, left:], kept[y - y0, left - x0 :], own_ink[y - top]
        for x in range(right - left):
            target[x] = source[x] & keep[x]
    return framed, own_ink


@compiled
def _unit_edges(raster: np.ndarray, blurs: int, ground: tuple, width: float, height: float) -> tuple[np.ndarray, float]:
    """The edge points in the unit frame, in which the raster has this size, and the length of the outline there."""
    for _ in range(blurs):
        raster = blurred(raster)
    edges, total = edge_points(raster, ground[0], ground[1], ground[2]), 0.0
    for n in range(len(edges)):
        edges[n, X] = (edges[n, X] / raster.shape[1] - 0.5) * width
        edges[n, Y] = (edges[n, Y] / raster.shape[0] - 0.5) * height
        total += edges[n, WEIGHT]
    return edges, total * width / raster.shape[1]
