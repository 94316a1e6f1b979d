"""Where a mark may come apart: at gaps, between colours, and inside a badge or frame."""

from __future__ import annotations

from logoseek.indexer.parts.regions.badges import enclosed
from logoseek.indexer.parts.regions.colours import by_colour
from logoseek.indexer.parts.regions.gaps import at_gaps, by_size, clear_of_border, ends, off_the_line
from logoseek.indexer.parts.regions.region import WIDE, Bounds, Region, whole
from logoseek.indexer.parts.scene import AREA, Scene

__all__ = ["Bounds", "Region", "proposals", "whole"]


def proposals(scene: Scene, outer: Bounds) -> list[Region]:
    live = scene.components[:, AREA] > 0
    if not live.any():
        return []
    found = [*at_gaps(scene, live, outer, 1.0, True), *by_size(scene, live, outer), *ends(scene, outer)]
    found += off_the_line(scene, live, outer)
    found += by_colour(scene, outer)
    if scene.roughness:
        found += clear_of_border(scene, live)
    if outer[2] - outer[0] > WIDE * (outer[3] - outer[1]):
        compact = (r for r in found if r.chosen is not None and r.prior > 0.6 and r.size[0] < 1.3 * r.size[1])
        emblem = max(compact, key=lambda region: region.prior, default=None)
        if emblem and (inner := enclosed(scene, emblem.bounds, emblem.chosen)):
            found.append(Region(inner, whole(inner).bounds, 0.55 * emblem.prior, inner.components[:, AREA] > 0))
    inner = enclosed(scene, outer, live)
    if inner is not None:
        region = whole(inner)
        inside = inner.components[:, AREA] > 0
        found.append(Region(inner, region.bounds, 0.95, inside))
        if max(region.size) > WIDE * min(region.size):
            found += at_gaps(inner, inside, region.bounds, 0.8, False)
    return found
