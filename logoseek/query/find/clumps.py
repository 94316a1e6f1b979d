"""Clumps of connected components: letters into words, and words and emblems into lockups, at every size at once."""

from __future__ import annotations

import numpy as np

from logoseek.query.find.boxes import BOTTOM, LEFT, RIGHT, TOP
from logoseek.runtime.jit import compiled, shared

SMALLEST_COMPONENT = 4
"""In pixels of area."""
SIZE_COST = 0.12
"""A link costs its gap and this share of its larger component's size, so a panel joins late what it holds."""
WIDTH_SHARE = 0.3
"""A component's size is its height, or this share of its width if that is more, as it is for a rule."""
VERTICAL_COST = 1.5
REACH, LONGEST_REACH = 0.8, 24
"""A component reaches this share of its size towards others, up to so many pixels."""
LARGEST_LINKED = 400
"""A larger component stands alone. Nested frames would otherwise make the pairs grow faster than the pixels."""
CELL = 32
COST_STEPS, COSTS = 4, 1024
NEVER = 1e9


@shared
def _root(parents: np.ndarray, node: int) -> int:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@shared
def _enclose(boxes: np.ndarray, outer: int, inner: int) -> None:
    for side in (LEFT, TOP):
        boxes[outer, side] = min(boxes[outer, side], boxes[inner, side])
        boxes[outer, side + 2] = max(boxes[outer, side + 2], boxes[inner, side + 2])


@compiled
def components(plane: np.ndarray, level: int) -> tuple[np.ndarray, np.ndarray]:
    """The boxes of the 8-connected regions of a uint8 plane that are above a level, and those of the rest."""
    height, width = plane.shape
    count = height
    for y in range(height):
        row, next_ = plane[y, :-1], plane[y, 1:]
        for x in range(width - 1):
            count += (row[x] > level) != (next_[x] > level)
    runs, parents = np.empty((count, 4), np.int32), np.arange(count).astype(np.int32)
    above, ends = np.empty(count, np.bool_), np.empty(width + 1, np.int32)
    run = earlier = 0
    for y in range(height):
        row, first, found = plane[y], run, 0
        for x in range(1, width):
            ends[found] = x
            found += (row[x] > level) != (row[x - 1] > level)
        ends[found], start = width, 0
        for end in ends[: found + 1]:
            runs[run, LEFT], runs[run, TOP], runs[run, RIGHT], runs[run, BOTTOM] = start, y, end, y + 1
            above[run] = row[start] > level
            while earlier < first and runs[earlier, RIGHT] < start:
                earlier += 1
            other = earlier
            while other < first and runs[other, LEFT] <= end:
                if above[other] == above[run]:
                    a, b = _root(parents, other), _root(parents, run)
                    parents[max(a, b)] = min(a, b)
                other += 1
            run, start = run + 1, end
        earlier = first
    areas = runs[:, RIGHT] - runs[:, LEFT]
    for run in range(count):
        root = _root(parents, run)
        if root != run:
            _enclose(runs, root, run)
            areas[root] += areas[run]
            areas[run] = 0
    kept = np.flatnonzero(areas >= SMALLEST_COMPONENT)
    return runs[kept[above[kept]]], runs[kept[~above[kept]]]


@compiled
def clumps(boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Single linkage. The box of every component and of every clump, the cost that formed it and the one that ended it.

    A clump that nothing reaches ends at NEVER.
    """
    count = len(boxes)
    sizes = np.maximum(boxes[:, BOTTOM] - boxes[:, TOP], WIDTH_SHARE * (boxes[:, RIGHT] - boxes[:, LEFT]))
    links = _links(boxes, sizes)
    nodes, parents = np.empty((2 * count, 4), np.int32), np.arange(2 * count)
    formed, ended = np.empty(2 * count), np.full(2 * count, NEVER)
    for n in range(count):
        formed[n] = SIZE_COST * sizes[n]
        for side in range(4):
            nodes[n, side] = boxes[n, side]
    for link in _grouped(links[:, 2].copy(), COSTS)[0]:
        a, b = _root(parents, links[link, 0]), _root(parents, links[link, 1])
        if a != b:
            parents[a] = parents[b] = count
            ended[a] = ended[b] = formed[count] = links[link, 2] / COST_STEPS
            for side in range(4):
                nodes[count, side] = nodes[a, side]
            _enclose(nodes, count, b)
            count += 1
    return nodes[:count], formed[:count], ended[:count]


@compiled
def _links(boxes: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """(n, 3): two components that reach each other, and their link's cost in steps."""
    reached = np.empty_like(boxes)
    for n in range(len(boxes)):
        reach = int(min(REACH * sizes[n], LONGEST_REACH)) + 1
        for side in (LEFT, TOP):
            reached[n, side], reached[n, side + 2] = max(0, boxes[n, side] - reach), boxes[n, side + 2] + reach
            if sizes[n] > LARGEST_LINKED:
                reached[n, side + 2] = reached[n, side]
    pairs = overlapping(reached)
    links = np.empty((len(pairs), 3), np.int32)
    for n in range(len(pairs)):
        a, b = pairs[n, 0], pairs[n, 1]
        across = max(0, boxes[a, LEFT] - boxes[b, RIGHT], boxes[b, LEFT] - boxes[a, RIGHT])
        down = max(0, boxes[a, TOP] - boxes[b, BOTTOM], boxes[b, TOP] - boxes[a, BOTTOM])
        cost = max(across, VERTICAL_COST * down) + SIZE_COST * max(sizes[a], sizes[b])
        links[n, 0], links[n, 1], links[n, 2] = a, b, min(int(cost * COST_STEPS), COSTS - 1)
    return links


@compiled
def overlapping(boxes: np.ndarray) -> np.ndarray:
    """(n, 2): each pair of boxes that overlap, once. A grid keeps the time in proportion to the area."""
    columns = rows = entries = 1
    for n in range(len(boxes)):
        left, top, right, bottom = _cells(boxes, n)
        columns, rows, entries = max(columns, right), max(rows, bottom), entries + (right - left) * (bottom - top)
    cells, owners, entry = np.empty(entries - 1, np.int32), np.empty(entries - 1, np.int32), 0
    for n in range(len(boxes)):
        left, top, right, bottom = _cells(boxes, n)
        for y in range(top, bottom):
            for x in range(left, right):
                cells[entry], owners[entry] = y * columns + x, n
                entry += 1
    order, starts = _grouped(cells, rows * columns)
    most = 1
    for cell in range(rows * columns):
        most += (starts[cell + 1] - starts[cell]) ** 2 // 2
    pairs, count = np.empty((most, 2), np.int32), 0
    for cell in range(rows * columns):
        for first in range(starts[cell], starts[cell + 1]):
            a = owners[order[first]]
            for second in range(first + 1, starts[cell + 1]):
                b = owners[order[second]]
                left, top = max(boxes[a, LEFT], boxes[b, LEFT]), max(boxes[a, TOP], boxes[b, TOP])
                pairs[count, 0], pairs[count, 1] = a, b
                count += (
                    (left < min(boxes[a, RIGHT], boxes[b, RIGHT]))
                    & (top < min(boxes[a, BOTTOM], boxes[b, BOTTOM]))
                    & (top // CELL * columns + left // CELL == cell)
                )
    return pairs[:count]


@shared
def _cells(boxes: np.ndarray, n: int) -> tuple[int, int, int, int]:
    return boxes[n, LEFT] // CELL, boxes[n, TOP] // CELL, boxes[n, RIGHT] // CELL + 1, boxes[n, BOTTOM] // CELL + 1


@compiled
def _grouped(keys: np.ndarray, limit: int) -> tuple[np.ndarray, np.ndarray]:
    """A counting sort of keys below a limit: the order, and where each key's run starts in it."""
    starts, order = np.zeros(limit + 2, np.int64), np.empty(len(keys), np.int32)
    for key in keys:
        starts[key + 2] += 1
    for key in range(2, limit + 2):
        starts[key] += starts[key - 1]
    for n in range(len(keys)):
        order[starts[keys[n] + 1]] = n
        starts[keys[n] + 1] += 1
    return order, starts[:-1]
