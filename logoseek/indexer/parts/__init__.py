"""Cuts a mark into the parts that another picture might show on their own."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

import cv2
import numpy as np

from logoseek.indexer.part import Part
from logoseek.indexer.parts.cutting import cut
from logoseek.indexer.parts.regions import Bounds, Region, proposals, whole
from logoseek.indexer.parts.scene import AREA, read_scene

MARK_PARTS, MARK_PRIOR = 7, 0.48
QUERY_PARTS, QUERY_PRIOR = 8, 0.28
SMALLEST_PART = 0.1
"""The least side of a part, against the whole mark's mean side."""
SAME_BOX = 0.86
LEAST_FILL = 0.06


def split(rgb: np.ndarray, *, most: int = MARK_PARTS, least_prior: float = MARK_PRIOR) -> list[Part]:
    """The whole mark, then its likeliest parts. A query tries more of them than an index stores."""
    return list(islice(parts_of(rgb, least_prior), most))


def parts_of(rgb: np.ndarray, least_prior: float) -> Iterator[Part]:
    scene = read_scene(rgb)
    everything = whole(scene)
    yield (first := cut(everything, None))
    taken = [(everything.bounds, _area(everything), everything.scene)]
    least_side = max(6.0, SMALLEST_PART * (first.ink.shape[0] * first.ink.shape[1]) ** 0.5)
    for region in sorted(proposals(scene, everything.bounds), key=lambda r: -r.prior):
        if region.prior < least_prior:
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
        part = cut(region, first)
        if len(part.edges) >= 24:
            yield part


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
