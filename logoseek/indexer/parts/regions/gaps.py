"""Regions that space sets apart: either side of a gap, the largest component, the ends of a line."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np

from logoseek.indexer.parts.regions.region import WIDE, Bounds, Region, bounds_of, group, masked
from logoseek.indexer.parts.scene import AREA, BOTTOM, COLOUR, LEFT, RIGHT, TOP, Scene
from logoseek.runtime.jit import compiled

RAISED = 0.45
NEAR_CUT = 0.4
EMBLEM_MERIT, STACKED_MERIT = 0.1, 0.06
MOST_COMPONENTS = 400


@compiled
def _cuts(components: np.ndarray, chosen: np.ndarray, axis: int, cross: int) -> np.ndarray:
    """(n, 2): the position and merit of each cut between components along an axis.

    A cut is good where the gap is wide, and where the ink just either side of it differs in height or colour, as an
    emblem does from its lettering. Components may overlap a little, as italics do.
    """
    cuts = np.zeros((len(components), 2))
    near = np.empty((2, COLOUR + 3))  # The ink just before and just after the cut, as two components.
    count = 0
    for n in range(len(components)):
        if not chosen[n]:
            continue
        position = components[n, LEFT + axis] + components[n, RIGHT + axis]
        end, start = -1, 1 << 30
        for m in range(len(components)):
            if chosen[m] and components[m, LEFT + axis] + components[m, RIGHT + axis] <= position:
                end = max(end, components[m, RIGHT + axis])
            elif chosen[m]:
                start = min(start, components[m, LEFT + axis])
        gap = (start - end) / cross
        if start == 1 << 30 or gap < (-0.3 if axis == 0 else -0.02):
            continue
        near[:] = 0
        near[0, TOP] = near[1, TOP] = 1e9
        for m in range(len(components)):
            side = int(components[m, LEFT + axis] + components[m, RIGHT + axis] > position)
            if (
                chosen[m]
                and (components[m, LEFT + axis] - start if side else end - components[m, RIGHT + axis])
                < NEAR_CUT * cross
            ):
                near[side, TOP], near[side, BOTTOM] = (
                    min(near[side, TOP], components[m, TOP - axis]),
                    max(near[side, BOTTOM], components[m, BOTTOM - axis]),
                )
                near[side, AREA] += components[m, AREA]
                for c in range(3):
                    near[side, COLOUR + c] += components[m, AREA] * components[m, COLOUR + c]
        step = (abs(near[0, TOP] - near[1, TOP]) + abs(near[0, BOTTOM] - near[1, BOTTOM])) / cross
        change = 0.0
        for c in range(COLOUR, COLOUR + 3):
            change = max(change, abs(near[0, c] / near[0, AREA] - near[1, c] / near[1, AREA]))
        merit = min(gap, 0.25) * (0.8 if gap > 0 else 0.5) + 0.3 * min(step, 0.5) + 0.15 * min(change / 100, 1)
        cuts[count, 0], cuts[count, 1] = position / 2, merit
        count += 1
    return cuts[:count]


def at_gaps(scene: Scene, chosen: np.ndarray, outer: Bounds, prior: float, deeper: bool) -> Iterator[Region]:
    """Both sides of the best cut along each axis, and the compact sides of the next best."""
    components = scene.components
    if not 1 < np.count_nonzero(chosen) < MOST_COMPONENTS:
        return
    width, height = outer[2] - outer[0], outer[3] - outer[1]
    for axis, elongation in enumerate((min(width / height / WIDE, 1.0), 1.0 if deeper else 0.8)):
        middles = components[:, LEFT + axis] + components[:, RIGHT + axis]
        cuts = sorted(
            {(merit, at) for at, merit in _cuts(components, chosen, axis, min(width, height)).tolist()}, reverse=True
        )
        options = []
        for merit, at in cuts[: 2 if axis else 5]:
            before = middles <= 2 * at
            sides = sorted((group(scene, chosen & side, 0) for side in (before, ~before)), key=lambda r: r.size[0])
            w, h = sides[0].size
            emblem = axis == 0 and 0.6 * h < w < 2.6 * h and h > 0.85 * height
            options.append(((merit + STACKED_MERIT if axis else merit) + EMBLEM_MERIT * emblem, sides))
        options.sort(key=lambda option: -option[0])
        for place, (merit, (small, large)) in enumerate(options[: 1 if not deeper else 2 if axis else 3]):
            strength = prior * elongation * min(1.0, 0.35 + 2 * merit) * 0.85**place
            for side in (small, large) if place == 0 or axis else (small,):
                w, h = side.size
                minor = h < 0.4 * height or w < 0.4 * h
                yield replace(side, prior=strength * (0.55 if minor else 1.0 if w < 2.6 * h else 0.85))
                if place == 0 and deeper and w > WIDE * h and not minor and side.chosen is not None:
                    yield from at_gaps(scene, side.chosen, side.bounds, strength * (0.9 if axis else 0.7), False)


def by_size(scene: Scene, live: np.ndarray, outer: Bounds) -> Iterator[Region]:
    """The component with the largest box and what lies within that box; and the rest."""
    components = scene.components
    if np.count_nonzero(live) < 2:
        return
    left, top, right, bottom = components[:, :AREA].T
    largest = int(np.argmax((right - left) * (bottom - top) * np.sqrt(components[:, AREA])))
    x0, y0, x1, y1 = components[largest, :AREA].tolist()
    slack = 0.15 * max(x1 - x0, y1 - y0)
    within = live & (left >= x0 - slack) & (top >= y0 - slack) & (right <= x1 + slack) & (bottom <= y1 + slack)
    rest = live & ~within
    if rest.any():
        yield group(scene, within, 0.7 if y1 - y0 > 1.3 * np.median((bottom - top)[rest]) else 0.4)
        yield group(scene, rest, 0.45)
    else:
        rest = live.copy()
        rest[largest] = False
        yield group(scene, live & ~rest, 0.3)
        yield group(scene, rest, 0.5)


def off_the_line(scene: Scene, live: np.ndarray, outer: Bounds) -> Iterator[Region]:
    """What rises well above a line of lettering: an emblem set into the words, or over them."""
    if np.count_nonzero(live) < 5 or outer[2] - outer[0] < 1.2 * (outer[3] - outer[1]):
        return
    tops, bottoms, areas = scene.components[:, TOP], scene.components[:, BOTTOM], scene.components[:, AREA]
    letters = np.flatnonzero(areas > 0.3 * areas.sum() / np.count_nonzero(live))
    line = np.sort(tops[letters])[len(letters) // 3]
    height = np.sort((bottoms - tops)[letters])[len(letters) // 2]
    raised = live & (tops < line - RAISED * height)
    if raised.any():
        yield group(scene, raised, 0.72)


def ends(scene: Scene, outer: Bounds) -> Iterator[Region]:
    """Both ends of a wide mark, cut at the thinnest column: an emblem that touches its lettering."""
    left, top, right, bottom = outer
    width, height = right - left, bottom - top
    if width < 2.2 * height or height < 8:
        return
    columns = cv2.reduce(scene.mask[top:bottom, left:right], 0, cv2.REDUCE_SUM, dtype=cv2.CV_32S)[0] / (255 * height)
    near, far = int(0.6 * height), min(int(2.0 * height), width // 2)
    cost = 0.12 * np.abs(np.arange(near, far) / height - 1.1)
    first = left + near + int(np.argmin(columns[near:far] + cost))
    last = right - near - int(np.argmin(columns[::-1][near:far] + cost))
    for start, stop, prior in ((left, first, 0.65), (last, right, 0.55)):
        mask = np.zeros_like(scene.mask)
        mask[:, start:stop] = scene.mask[:, start:stop]
        yield from masked(scene, mask, prior)


def clear_of_border(scene: Scene, live: np.ndarray) -> Iterator[Region]:
    """In a photograph, what runs out of the picture is seldom the mark."""
    height, width = scene.ink.shape
    left, top, right, bottom = scene.components[:, :AREA].T
    clear = live & ((left == 0).astype(int) + (top == 0) + (right == width) + (bottom == height) == 0)
    if clear.any():
        yield Region(scene, bounds_of(scene.components, clear), 0.8)
    yield Region(scene, (0, 0, width, height), 0.6)
