"""Where a mark may come apart: at gaps, between colours, and inside a badge or frame."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np

from logoseek.indexer.ground import contrast
from logoseek.indexer.scene import FAINTEST_INK, Scene, separate
from logoseek.jit import compiled

Bounds = tuple[int, int, int, int]

WIDE = 1.7
"""From this aspect ratio on, a mark is likely an emblem beside lettering."""
BADGE_EXTENT = 0.6
BADGE_FILL = 0.6
COLOUR_GAP = 70
STRAY_SHARE = 0.15
RAISED = 0.45
NEAR_CUT = 0.4
EMBLEM_MERIT, STACKED_MERIT = 0.1, 0.06
MOST_COMPONENTS = 400


@dataclass(frozen=True, eq=False)
class Region:
    scene: Scene
    bounds: Bounds
    """Left, top, right and bottom."""
    promise: float
    """How likely it is that another picture shows this region alone."""
    members: np.ndarray | None = None
    """Which components belong. None takes the pixels as they are."""
    mask: np.ndarray | None = None
    """Which pixels belong, where components are cut through."""


def whole(scene: Scene) -> Region:
    live = scene.boxes[:, 4] > 0
    if not live.any():
        return Region(scene, (0, 0, scene.ink.shape[1], scene.ink.shape[0]), 1.0)
    return Region(scene, _bounds(scene.boxes, live), 1.0)


def proposals(scene: Scene, outer: Bounds) -> list[Region]:
    live = scene.boxes[:, 4] > 0
    if not live.any():
        return []
    found = [*_at_gaps(scene, live, outer, 1.0, True), *_components(scene, live, outer), *_ends(scene, outer)]
    found += _off_the_line(scene, live, outer)
    found += _by_colour(scene, outer)
    if scene.roughness:
        found += _clear_of_border(scene, live)
    if outer[2] - outer[0] > WIDE * (outer[3] - outer[1]):
        compact = (r for r in found if r.members is not None and r.promise > 0.6 and _size(r)[0] < 1.3 * _size(r)[1])
        emblem = max(compact, key=lambda region: region.promise, default=None)
        if emblem and (inner := _enclosed(scene, emblem.bounds, emblem.members)):
            found.append(Region(inner, whole(inner).bounds, 0.55 * emblem.promise, inner.boxes[:, 4] > 0))
    inner = _enclosed(scene, outer, live)
    if inner is not None:
        region = whole(inner)
        left, top, right, bottom = region.bounds
        inside = inner.boxes[:, 4] > 0
        found.append(Region(inner, region.bounds, 0.95, inside))
        if max(right - left, bottom - top) > WIDE * min(right - left, bottom - top):
            found += _at_gaps(inner, inside, region.bounds, 0.8, False)
    return found


@compiled
def _bounds(boxes: np.ndarray, members: np.ndarray) -> Bounds:
    left = top = 1 << 30
    right = bottom = 0
    for n in range(len(boxes)):
        if members[n]:
            left, top = min(left, boxes[n, 0]), min(top, boxes[n, 1])
            right, bottom = max(right, boxes[n, 2]), max(bottom, boxes[n, 3])
    return left, top, right, bottom


def _group(scene: Scene, members: np.ndarray, promise: float) -> Region:
    return Region(scene, _bounds(scene.boxes, members), promise, members)


@compiled
def _cuts(boxes: np.ndarray, members: np.ndarray, axis: int, cross: int) -> np.ndarray:
    """(n, 2): the position and merit of each cut between components along an axis.

    A cut is good where the gap is wide, and where the ink just either side of it differs in height or colour, as an
    emblem does from its lettering. Components may overlap a little, as italics do.
    """
    cuts = np.zeros((len(boxes), 2))
    near = np.empty((2, 6))
    count = 0
    for n in range(len(boxes)):
        if not members[n]:
            continue
        position = boxes[n, axis] + boxes[n, axis + 2]
        end, start = -1, 1 << 30
        for m in range(len(boxes)):
            if members[m] and boxes[m, axis] + boxes[m, axis + 2] <= position:
                end = max(end, boxes[m, axis + 2])
            elif members[m]:
                start = min(start, boxes[m, axis])
        gap = (start - end) / cross
        if start == 1 << 30 or gap < (-0.3 if axis == 0 else -0.02):
            continue
        for side in range(2):
            near[side, 0], near[side, 1], near[side, 2], near[side, 3], near[side, 4], near[side, 5] = 1e9, 0, 0, 0, 0, 0
        for m in range(len(boxes)):
            side = int(boxes[m, axis] + boxes[m, axis + 2] > position)
            if members[m] and (boxes[m, axis] - start if side else end - boxes[m, axis + 2]) < NEAR_CUT * cross:
                near[side, 0], near[side, 1] = min(near[side, 0], boxes[m, 1 - axis]), max(near[side, 1], boxes[m, 3 - axis])
                near[side, 2] += boxes[m, 4]
                for c in range(3):
                    near[side, 3 + c] += boxes[m, 4] * boxes[m, 5 + c]
        step = (abs(near[0, 0] - near[1, 0]) + abs(near[0, 1] - near[1, 1])) / cross
        change = 0.0
        for c in range(3, 6):
            change = max(change, abs(near[0, c] / near[0, 2] - near[1, c] / near[1, 2]))
        merit = min(gap, 0.25) * (0.8 if gap > 0 else 0.5) + 0.3 * min(step, 0.5) + 0.15 * min(change / 100, 1)
        cuts[count, 0], cuts[count, 1] = position / 2, merit
        count += 1
    return cuts[:count]


def _size(region: Region) -> tuple[int, int]:
    left, top, right, bottom = region.bounds
    return right - left, bottom - top


def _at_gaps(scene: Scene, members: np.ndarray, outer: Bounds, promise: float, deeper: bool) -> Iterator[Region]:
    """Both sides of the best cut along each axis, and the compact sides of the next best."""
    boxes = scene.boxes
    if not 1 < np.count_nonzero(members) < MOST_COMPONENTS:
        return
    width, height = outer[2] - outer[0], outer[3] - outer[1]
    for axis, elongation in enumerate((min(width / height / WIDE, 1.0), 1.0 if deeper else 0.8)):
        middles = boxes[:, axis] + boxes[:, axis + 2]
        cuts = sorted({(merit, at) for at, merit in _cuts(boxes, members, axis, min(width, height)).tolist()}, reverse=True)
        options = []
        for merit, at in cuts[: 2 if axis else 5]:
            before = middles <= 2 * at
            sides = sorted((_group(scene, members & side, 0) for side in (before, ~before)), key=lambda r: _size(r)[0])
            w, h = _size(sides[0])
            emblem = axis == 0 and 0.6 * h < w < 2.6 * h and h > 0.85 * height
            options.append(((merit + STACKED_MERIT if axis else merit) + EMBLEM_MERIT * emblem, sides))
        options.sort(key=lambda option: -option[0])
        for place, (merit, (small, large)) in enumerate(options[: 1 if not deeper else 2 if axis else 3]):
            strength = promise * elongation * min(1.0, 0.35 + 2 * merit) * 0.85**place
            for side in (small, large) if place == 0 or axis else (small,):
                w, h = _size(side)
                minor = h < 0.4 * height or w < 0.4 * h
                yield replace(side, promise=strength * (0.55 if minor else 1.0 if w < 2.6 * h else 0.85))
                if place == 0 and deeper and w > WIDE * h and not minor and side.members is not None:
                    yield from _at_gaps(scene, side.members, side.bounds, strength * (0.9 if axis else 0.7), False)


def _components(scene: Scene, live: np.ndarray, outer: Bounds) -> Iterator[Region]:
    """The component with the largest box and what lies within that box; and the rest."""
    boxes = scene.boxes
    if np.count_nonzero(live) < 2:
        return
    left, top, right, bottom = boxes[:, :4].T
    largest = int(np.argmax((right - left) * (bottom - top) * np.sqrt(boxes[:, 4])))
    x0, y0, x1, y1 = boxes[largest, :4].tolist()
    slack = 0.15 * max(x1 - x0, y1 - y0)
    within = live & (left >= x0 - slack) & (top >= y0 - slack) & (right <= x1 + slack) & (bottom <= y1 + slack)
    rest = live & ~within
    if rest.any():
        yield _group(scene, within, 0.7 if y1 - y0 > 1.3 * np.median((bottom - top)[rest]) else 0.4)
        yield _group(scene, rest, 0.45)
    else:
        rest = live.copy()
        rest[largest] = False
        yield _group(scene, live & ~rest, 0.3)
        yield _group(scene, rest, 0.5)


def _off_the_line(scene: Scene, live: np.ndarray, outer: Bounds) -> Iterator[Region]:
    """What rises well above a line of lettering: an emblem set into the words, or over them."""
    if np.count_nonzero(live) < 5 or outer[2] - outer[0] < 1.2 * (outer[3] - outer[1]):
        return
    tops, bottoms, areas = scene.boxes[:, 1], scene.boxes[:, 3], scene.boxes[:, 4]
    letters = np.flatnonzero(areas > 0.3 * areas.sum() / np.count_nonzero(live))
    line = np.sort(tops[letters])[len(letters) // 3]
    height = np.sort((bottoms - tops)[letters])[len(letters) // 2]
    raised = live & (tops < line - RAISED * height)
    if raised.any():
        yield _group(scene, raised, 0.72)


def _ends(scene: Scene, outer: Bounds) -> Iterator[Region]:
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
    for start, stop, promise in ((left, first, 0.65), (last, right, 0.55)):
        mask = np.zeros_like(scene.mask)
        mask[:, start:stop] = scene.mask[:, start:stop]
        yield from _masked(scene, mask, promise)


def _masked(scene: Scene, mask: np.ndarray, promise: float) -> Iterator[Region]:
    x, y, width, height = cv2.boundingRect(mask)
    if width:
        yield Region(scene, (x, y, x + width, y + height), promise, mask=mask)


def _clear_of_border(scene: Scene, live: np.ndarray) -> Iterator[Region]:
    """In a photograph, what runs out of the picture is seldom the mark."""
    height, width = scene.ink.shape
    left, top, right, bottom = scene.boxes[:, :4].T
    clear = live & ((left == 0).astype(int) + (top == 0) + (right == width) + (bottom == height) == 0)
    if clear.any():
        yield Region(scene, _bounds(scene.boxes, clear), 0.8)
    yield Region(scene, (0, 0, width, height), 0.6)


@compiled
def _main_colours(rgb: np.ndarray, core: np.ndarray) -> np.ndarray:
    """(n, 4): up to four distinct colours of the pixels in `core`, commonest first, with their shares."""
    bins = np.zeros((216, 4))
    total = 1e-9
    for y in range(0, core.shape[0], 2):
        for x in range(y // 2 % 2, core.shape[1], 2):
            if core[y, x]:
                n = rgb[y, x, 0] // 43 * 36 + rgb[y, x, 1] // 43 * 6 + rgb[y, x, 2] // 43
                for c in range(3):
                    bins[n, c] += rgb[y, x, c]
                bins[n, 3] += 1
                total += 1
    colours = np.zeros((4, 4))
    count = 0
    while count < 4:
        best = 0
        for n in range(216):
            if bins[n, 3] > bins[best, 3]:
                best = n
        if bins[best, 3] < 0.02 * total:
            break
        for c in range(3):
            colours[count, c] = bins[best, c] / bins[best, 3]
        for n in range(216):
            if bins[n, 3]:
                gap = 0.0
                for c in range(3):
                    gap = max(gap, abs(bins[n, c] / bins[n, 3] - colours[count, c]))
                if gap < COLOUR_GAP:
                    colours[count, 3] += bins[n, 3] / total
                    bins[n, 3] = 0
        count += 1
    return colours[:count]


@compiled
def _nearest_colour(rgb: np.ndarray, mask: np.ndarray, colours: np.ndarray, ground: np.ndarray) -> np.ndarray:
    """1 + the index of the colour that each ink pixel is, allowing for a blend with the ground; 0 elsewhere."""
    out = np.zeros(mask.shape, np.uint8)
    for y in range(mask.shape[0]):
        for x in range(mask.shape[1]):
            if mask[y, x]:
                r, g, b = rgb[y, x, 0] - ground[0], rgb[y, x, 1] - ground[1], rgb[y, x, 2] - ground[2]
                least = 1e9
                for n in range(len(colours)):
                    cr, cg, cb = colours[n, 0] - ground[0], colours[n, 1] - ground[1], colours[n, 2] - ground[2]
                    blend = min(1.0, max(0.6, (r * cr + g * cg + b * cb) / (cr * cr + cg * cg + cb * cb + 1)))
                    miss = (r - blend * cr) ** 2 + (g - blend * cg) ** 2 + (b - blend * cb) ** 2 + 3000 * (1 - blend)
                    if miss < least:
                        least, out[y, x] = miss, n + 1
    return out


def _main_body(mask: np.ndarray) -> np.ndarray:
    """Drop, in place, the stray columns at either end that a wide gap cuts off from nearly all the ink."""
    columns = cv2.reduce(mask, 0, cv2.REDUCE_SUM, dtype=cv2.CV_32S)[0]
    first, last = _body_columns(columns, mask.shape[0] // 6 + 1)
    mask[:, :first] = mask[:, last:] = 0
    return mask


@compiled
def _body_columns(columns: np.ndarray, gap: int) -> tuple[int, int]:
    total = seen = empty = first = 0
    for x in range(len(columns)):
        total += columns[x]
    for x in range(len(columns)):
        seen += columns[x]
        empty = 0 if columns[x] else empty + 1
        if empty == gap and seen < STRAY_SHARE * total:
            first = x
        elif empty == gap and seen > (1 - STRAY_SHARE) * total:
            return first, x
    return first, len(columns)


def _by_colour(scene: Scene, outer: Bounds) -> Iterator[Region]:
    """Each main colour of the ink against the rest."""
    square = np.ones((3, 3), np.uint8)
    colours = _main_colours(scene.rgb, cv2.erode(scene.mask, square))
    if len(colours) < 2:
        return
    nearest = _nearest_colour(scene.rgb, scene.mask, colours, np.array(scene.ground, float))
    wide = outer[2] - outer[0] > WIDE * (outer[3] - outer[1])
    for number in range(min(2, len(colours) - 1)):
        this = cv2.compare(nearest, number + 1, cv2.CMP_EQ)  # type: ignore[call-overload]
        for mask, promise in ((cv2.subtract(scene.mask, this), 0.8), (this, 0.6)):
            mask = cv2.bitwise_and(mask, cv2.dilate(_main_body(cv2.erode(mask, square)), square, iterations=2))
            yield from _masked(scene, mask, promise * (1 if wide else 0.6) * 0.7**number)


def _enclosed(scene: Scene, outer: Bounds, members: np.ndarray | None) -> Scene | None:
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
    colours = _main_colours(scene.rgb, rim)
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
