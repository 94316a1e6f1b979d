"""Which part of a query to compare with which part of a mark, and in what pose. It depends on the pair alone.

A kernel's item is one candidate mark of one query. It fills that candidate's rows of `pairs` and `values`.
"""

from __future__ import annotations

import math
from typing import Any

from logoseek.indexer.layout import squared_distance
from logoseek.indexer.matcher import MARK, MARK_PART, PROBE, QUERY, QUERY_PART
from logoseek.indexer.parts import MARK_PARTS, QUERY_PARTS
from logoseek.indexer.poses import POSES, TURNS
from logoseek.runtime.jit import barrier, shared
from logoseek.runtime.kernel import Block, Kernel, f32, strided

POSE_AT, IDENTITY_AT, QUERY_BOX_AT, MARK_BOX_AT, QUERY_WHOLE_AT, MARK_WHOLE_AT, SCORES_AT = 0, 6, 12, 16, 20, 24, 28
"""How a row of values begins: the pose as a transform, the identity transform, and boxes in the originals' pixels."""

MOST_PAIRINGS = 3
SLACK = f32(0.1)
"""A further pairing is tried only if its distance is within this of the best."""
LEAST_CURVATURE, LEAST_SHIFT, MOST_SHIFT = f32(0.04), f32(0.15), f32(0.7)
MOST_PROBES = POSES + QUERY_PARTS - 1
DISTANCES = MARK_PARTS * MOST_PROBES
"""The scratch array has a cost for each part and probe, and from here on the distance without the pose's penalty."""
TAKEN = f32(2e9)


@shared
def nearest_pairings(item: int, block: Block, tables: tuple, probes: Any, layouts: Any, penalties: Any) -> None:
    """The few pairings whose `layout` features are nearest."""
    candidates, query_starts, mark_starts, _, pairs, _ = tables
    query, costs = item // candidates.shape[1], block.reals
    mark = candidates[query, item % candidates.shape[1]]
    first_probe = query_starts[query] + (POSES - 1) * query
    tried = query_starts[query + 1] - query_starts[query] + POSES - 1
    parts = min(mark_starts[mark + 1] - mark_starts[mark], MARK_PARTS) if mark >= 0 else 0
    for part in range(parts):
        row = layouts[mark_starts[mark] + part]
        for probe in strided(block, tried):
            distance = costs[DISTANCES + part * tried + probe] = squared_distance(
                probes[first_probe + probe], row, len(row)
            )
            costs[part * tried + probe] = distance + (penalties[probe] if probe < POSES else f32(0))
    barrier()
    limit = f32(1e9)
    for pair in range(item * MOST_PAIRINGS, (item + 1) * MOST_PAIRINGS if block.lane == 0 else 0):
        least, best = limit, -1
        for place in range(parts * tried):
            if costs[place] < least:
                least, best = costs[place], place
        pairs[pair, MARK] = -1
        if best >= 0:
            limit, costs[best] = min(limit, least + SLACK), TAKEN
            part, probe = best // tried, best % tried
            turn = _refined_turn(costs[part * tried :], probe) if probe < POSES else f32(0)
            _write(tables, pair, query, mark, max(probe - POSES + 1, 0), part, turn, TURNS <= probe < POSES)
            pairs[pair, PROBE] = first_probe + probe


@shared
def _refined_turn(costs: Any, probe: int) -> float:
    """The turn, in steps, at which a parabola through a probe and its neighbours is least. Those are then used up."""
    first = probe // TURNS * TURNS
    before, after = first + (probe + TURNS - 1) % TURNS, first + (probe + 1) % TURNS
    costs[before] = costs[after] = TAKEN
    low, high = costs[DISTANCES + before], costs[DISTANCES + after]
    curvature = low + high - f32(2) * costs[DISTANCES + probe]
    shift = (low - high) / (f32(2) * curvature) if curvature > LEAST_CURVATURE else f32(0)
    return f32(probe) + (min(max(shift, -MOST_SHIFT), MOST_SHIFT) if abs(shift) > LEAST_SHIFT else f32(0))


@shared
def all_pairings(item: int, block: Block, tables: tuple, query_parts: int, mark_parts: int) -> None:
    """Each of the query's first `query_parts` parts with each of the mark's first `mark_parts`, upright."""
    candidates, query_starts, mark_starts, _, pairs, _ = tables
    query = item // candidates.shape[1]
    mark = candidates[query, item % candidates.shape[1]]
    in_query = query_starts[query + 1] - query_starts[query]
    in_mark = mark_starts[mark + 1] - mark_starts[mark] if mark >= 0 else 0
    for way in range(query_parts * mark_parts):
        pair = item * query_parts * mark_parts + way
        pairs[pair, MARK] = -1
        if way // mark_parts < in_query and way % mark_parts < in_mark:
            _write(tables, pair, query, mark, way // mark_parts, way % mark_parts, f32(0), False)


@shared
def _write(
    tables: tuple, pair: int, query: int, mark: int, query_part: int, mark_part: int, turn: float, mirrored: bool
) -> None:
    _, query_starts, mark_starts, (query_boxes, mark_boxes), pairs, values = tables
    pairs[pair, QUERY], pairs[pair, QUERY_PART] = query, query_starts[query] + query_part
    pairs[pair, MARK], pairs[pair, MARK_PART] = mark, mark_starts[mark] + mark_part
    row, angle, flip = values[pair], turn * f32(2 * math.pi / TURNS), f32(-1) if mirrored else f32(1)
    for n in range(QUERY_BOX_AT):
        row[n] = 0
    cos, sin = math.cos(angle), math.sin(angle)
    row[POSE_AT], row[POSE_AT + 1], row[POSE_AT + 3], row[POSE_AT + 4] = flip * cos, -sin, flip * sin, cos
    row[IDENTITY_AT] = row[IDENTITY_AT + 4] = 1
    for n in range(4):
        row[QUERY_BOX_AT + n], row[MARK_BOX_AT + n] = (
            query_boxes[pairs[pair, QUERY_PART], n],
            mark_boxes[pairs[pair, MARK_PART], n],
        )
        row[QUERY_WHOLE_AT + n], row[MARK_WHOLE_AT + n] = (
            query_boxes[query_starts[query], n],
            mark_boxes[mark_starts[mark], n],
        )


NEAREST_PAIRINGS = Kernel(nearest_pairings, lanes=64, reals=2 * DISTANCES, microseconds=3)
ALL_PAIRINGS = Kernel(all_pairings, microseconds=0.2)
