"""The arithmetic of the close look, for the CPU and CUDA alike.

The mark's raster of edges is laid on the query's, and the two are compared in small overlapping windows. Where both
have edges that run different ways, they *conflict*. Edges are *busy* where they do not run straight through a window,
as those of lettering do and those of a frame do not. Busy edges with no partner are *extra* in the query, or *missing*
from it. Straight ones count for little, since they come and go with the ground that a mark stands on.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from logoseek.indexer.detail import (
    ACROSS,
    COLUMNS,
    CONTRAST,
    DOWN,
    ENERGY,
    HEADER,
    LEVELS,
    ROWS,
    SCALE_STEPS,
    ZERO,
    header,
)
from logoseek.indexer.matcher import DISTANCE, EVIDENCE, SIMILARITY, TRANSFORM_LENGTH, is_mirrored, turn_of
from logoseek.query.kernels.frames import PROPOSAL, bend_of
from logoseek.runtime.jit import barrier, shared
from logoseek.runtime.kernel import Block, f32, strided

# The evidence. A judge is fitted to this order.
WORST_CONFLICT, MEAN_CONFLICT, CONFLICT_SHARE, WORST_EXTRA, WORST_MISSING, WORST_BOTH, SECOND_PLACE = range(7)
FIT, QUERY_FIT, MARK_FIT, QUERY_BUSY_FIT, MARK_BUSY_FIT, SHARED_BUSY_FIT, AGREEMENT, BEST_WINDOW = range(7, 15)
MARK_COVERED, QUERY_BUSY, MARK_BUSY, QUERY_CONTRAST, LOG_SCALE, BY_KEYPOINTS, EVIDENCE_COUNT = range(15, 22)
# After it come boxes in the query's unit frame, as left, top, right and bottom; then the transform that was used.
MOST_DIFFERENCES = 3
SHARED_BOX, DIFFERENCE_BOXES = EVIDENCE_COUNT, EVIDENCE_COUNT + 4
TRANSFORM = DIFFERENCE_BOXES + 4 * MOST_DIFFERENCES
RESULTS = TRANSFORM + TRANSFORM_LENGTH

CELL, MOST_CELLS, LEAST_MARGIN = 4, 1200, 2
"""A window is two cells by two. The grid reaches beyond the query to hold the mark, or else by `LEAST_MARGIN` cells."""
# Scratch: a plane for each of a cell's sums, one for how much each window differs, and the results of one attempt.
AA, BB, AB, AX, AY, BX, BY, DIFFERS, ATTEMPT = (plane * MOST_CELLS for plane in range(9))
REALS = ATTEMPT + RESULTS
PER_WINDOW = f32(1 / (4 * CELL * CELL * LEVELS * LEVELS))
QUIET, CONFLICTING, AGREEING = f32(0.06), f32(0.3), f32(0.75)
"""Energy far under `QUIET` is too little to conflict."""
GOOD_FIT, BETTER = f32(0.8), f32(1.15)
"""The keypoints' proposal is tried unless the first fit is good, and wins if it explains this much more."""
MISSING_WEIGHT, EXTRA_WEIGHT = f32(1.3), f32(1.1)
SAME_PLACE, FURTHER_PLACE = f32(0.6), f32(0.8)
"""Against the worst window, how much one must differ to join a place, or to start another."""
ONE, HALF, NONE = f32(1), f32(0.5), f32(0)


@shared
def compare(block: Block, query: Any, mark: Any, alignment: Any, aligned: bool, options: Any, out: Any) -> None:
    attempt, kept = block.reals[ATTEMPT:], out[EVIDENCE:]
    for number in range(2):
        transform = alignment[PROPOSAL * number :]
        if number and (len(alignment) <= PROPOSAL or _determinant(transform) <= 0 or kept[FIT] > GOOD_FIT):
            break
        grid = _grid(query, mark, transform)
        _sum_cells(block, query, mark, transform, number == 0 and len(alignment) > PROPOSAL, grid)
        barrier()
        if block.lane == 0:
            _weigh_windows(block.reals, query, mark, transform, grid, attempt)
            if number == 0 or attempt[AGREEMENT] > kept[AGREEMENT] + math.log(BETTER):
                _find_differences(block.reals[DIFFERS:], query, grid, attempt)
                for n in range(RESULTS):
                    kept[n] = attempt[n] if n < TRANSFORM else transform[n - TRANSFORM]
                kept[BY_KEYPOINTS] = number
                out[DISTANCE], out[SIMILARITY] = max(ONE - kept[FIT], NONE), min(max(kept[FIT], f32(0.01)), ONE)
        barrier()


@shared
def _determinant(transform: Any) -> float:
    return transform[0] * transform[4] - transform[1] * transform[3]


@shared
def _scale(row: Any, field: int) -> float:
    return f32(max(header(row, field), 1)) / f32(SCALE_STEPS)


@shared
def _span(length: int, middle: float, reach: float) -> tuple[int, int]:
    """The first cell and the count, on an axis where the mark lies `reach` either side of `middle`."""
    cells, middle = (length + CELL - 1) // CELL, middle + HALF * f32(length)
    low = min(max((middle - reach) / f32(CELL), -f32(cells)), NONE)
    high = max(min((middle + reach) / f32(CELL), f32(2 * cells)), f32(cells))
    return int(low - HALF), int(high + HALF) - int(low - HALF)


@shared
def _grid(query: Any, mark: Any, transform: Any) -> tuple[int, int, int, int]:
    """The left and top cell, counted from the query's corner, and how many there are across and down."""
    a, b, c, d, e, f = transform[0], transform[1], transform[2], transform[3], transform[4], transform[5]
    inverse = ONE / f32(math.copysign(max(abs(_determinant(transform)), f32(1e-6)), _determinant(transform)))
    wide, high = (
        HALF * f32(header(mark, COLUMNS)) / _scale(mark, ACROSS),
        HALF * f32(header(mark, ROWS)) / _scale(mark, DOWN),
    )
    x, y = inverse * _scale(query, ACROSS), inverse * _scale(query, DOWN)
    left, across = _span(header(query, COLUMNS), (b * f - e * c) * x, abs(e * wide * x) + abs(b * high * x))
    top, down = _span(header(query, ROWS), (d * c - a * f) * y, abs(d * wide * y) + abs(a * high * y))
    if 1 < across <= MOST_CELLS and 1 < down <= MOST_CELLS and across * down <= MOST_CELLS:
        return left, top, across, down
    across, down = (header(query, COLUMNS) + CELL - 1) // CELL, (header(query, ROWS) + CELL - 1) // CELL
    return -LEAST_MARGIN, -LEAST_MARGIN, across + 2 * LEAST_MARGIN, down + 2 * LEAST_MARGIN


@shared
def _pair(pixels: Any, at: Any) -> tuple[float, float]:
    return f32(np.int32(pixels[at] & 15)), f32(np.int32(pixels[at] >> 4))


@shared
def _sample(pixels: Any, columns: int, right: float, bottom: float, x: float, y: float) -> tuple[float, float]:
    x, y = min(max(x, NONE), right), min(max(y, NONE), bottom)
    u, v = np.int32(x), np.int32(y)
    across, down, at = x - f32(u), y - f32(v), np.uint32(v * np.int32(columns) + u)
    below = np.uint32(at + np.uint32(columns))
    (a0, a1), (b0, b1) = _pair(pixels, at), _pair(pixels[1:], at)
    (c0, c1), (d0, d1) = _pair(pixels, below), _pair(pixels[1:], below)
    a0, a1, c0, c1 = a0 + across * (b0 - a0), a1 + across * (b1 - a1), c0 + across * (d0 - c0), c1 + across * (d1 - c1)
    return a0 + down * (c0 - a0) - f32(ZERO), a1 + down * (c1 - a1) - f32(ZERO)


@shared
def _sum_cells(block: Block, query: Any, mark: Any, transform: Any, bends: bool, grid: tuple) -> None:
    """`a` is the query's vector at a pixel, and `b` the mark's, turned to suit."""
    (left, top, across, down), reals, pixels = grid, block.reals, mark[HEADER:]
    columns, rows, mark_columns = header(query, COLUMNS), header(query, ROWS), header(mark, COLUMNS)
    right, bottom = f32(mark_columns) - f32(1.01), f32(header(mark, ROWS)) - f32(1.01)
    per_column, per_row = ONE / _scale(query, ACROSS), ONE / _scale(query, DOWN)
    to_x, to_y = _scale(mark, ACROSS), _scale(mark, DOWN)
    xx, xy = transform[0] * to_x * per_column, transform[1] * to_x * per_row
    yx, yy = transform[3] * to_y * per_column, transform[4] * to_y * per_row
    turn, flip = f32(2) * turn_of(transform), -ONE if is_mirrored(transform) else ONE
    cos, sin = f32(math.cos(turn)), f32(math.sin(turn))
    own, reach = query[HEADER:], f32(CELL) * max(abs(xx) + abs(xy), abs(yx) + abs(yy))
    for cell in strided(block, across * down):
        row = np.int64(np.uint32(cell) // np.uint32(across))
        x0, y0 = (left + cell - row * across) * CELL, (top + row) * CELL
        u, v = (
            (f32(x0 + CELL // 2) - HALF * f32(columns)) * per_column,
            (f32(y0 + CELL // 2) - HALF * f32(rows)) * per_row,
        )
        du, dv = bend_of(transform, u, v) if bends else (NONE, NONE)
        x = (transform[0] * u + transform[1] * v + transform[2] + du) * to_x + HALF * right - f32(1.5) * (xx + xy)
        y = (transform[3] * u + transform[4] * v + transform[5] + dv) * to_y + HALF * bottom - f32(1.5) * (yx + yy)
        aa = bb = ab = ax = ay = bx = by = NONE
        in_query = 0 <= x0 < columns and 0 <= y0 < rows
        in_mark = -reach < x < right + reach and -reach < y < bottom + reach
        for n in range(CELL * CELL if in_query or in_mark else 0):
            i, j = np.int32(n & 3), np.int32(n >> 2)
            # The outermost pixels are blank, so they stand for all beyond them.
            at = np.uint32(min(max(y0 + j, 0), rows - 1) * columns + min(max(x0 + i, 0), columns - 1))
            a0, a1 = f32(np.int32(own[at] & 15) - ZERO), f32(np.int32(own[at] >> 4) - ZERO)
            b0, b1 = _sample(
                pixels, mark_columns, right, bottom, x + xx * f32(i) + xy * f32(j), y + yx * f32(i) + yy * f32(j)
            )
            a2, b2 = a0 * a0 + a1 * a1, b0 * b0 + b1 * b1
            a, b = f32(math.sqrt(a2)), f32(math.sqrt(b2))
            aa, bb, ab = aa + a2, bb + b2, ab + a0 * (cos * b0 + sin * b1) + flip * a1 * (cos * b1 - sin * b0)
            ax, ay, bx, by = ax + a * a0, ay + a * a1, bx + b * b0, by + b * b1
        reals[AA + cell], reals[BB + cell], reals[AB + cell] = aa, bb, ab
        reals[AX + cell], reals[AY + cell], reals[BX + cell], reals[BY + cell] = ax, ay, bx, by


@shared
def _window(reals: Any, at: int, across: int) -> float:
    first, below = np.uint64(at), np.uint64(at + across)
    return (reals[first] + reals[first + np.uint64(1)] + reals[below] + reals[below + np.uint64(1)]) * PER_WINDOW


@shared
def _busy(reals: Any, energy: float, at: int, across: int) -> float:
    x, y = _window(reals, at, across), _window(reals, at + MOST_CELLS, across)
    return max(energy - f32(math.sqrt(x * x + y * y)), NONE)


@shared
def _weigh_windows(reals: Any, query: Any, mark: Any, transform: Any, grid: tuple, out: Any) -> None:
    _, _, across, down = grid
    in_query = in_mark = in_both = alike = conflicting = query_fit = mark_fit = f32(1e-3)
    query_busy = mark_busy = both_busy = query_busy_fit = mark_busy_fit = agreement = f32(1e-3)
    worst = extra = missing = both = best = NONE
    left, top, right, bottom = across, down, 0, 0
    for row in range(down - 1):
        for column in range(across - 1):
            at = row * across + column
            aa, bb, ab = (
                _window(reals, AA + at, across),
                _window(reals, BB + at, across),
                _window(reals, AB + at, across),
            )
            reals[DIFFERS + at] = 0
            if aa + bb < f32(0.002):
                continue
            a, b, mean = _busy(reals, aa, AX + at, across), _busy(reals, bb, BX + at, across), f32(math.sqrt(aa * bb))
            conflict, fit = max(mean - ab, NONE) / (mean + QUIET), min(max(ab / (mean + f32(0.01)), NONE), ONE)
            miss, sure = (ONE - fit) * (ONE - fit), fit * fit * fit
            reals[DIFFERS + at] = max(
                conflict, max(MISSING_WEIGHT * math.sqrt(b * miss), EXTRA_WEIGHT * math.sqrt(a * miss))
            )
            worst, extra, missing = max(worst, conflict), max(extra, a * miss), max(missing, b * miss)
            both, best = max(both, min(a, b) * miss), max(best, min(a, b) * sure)
            in_query, in_mark, in_both, alike = in_query + aa, in_mark + bb, in_both + mean, alike + ab
            conflicting += mean * f32(conflict > CONFLICTING)
            query_fit, mark_fit, agreement = query_fit + aa * sure, mark_fit + bb * sure, agreement + min(a, b) * sure
            query_busy, mark_busy, both_busy = query_busy + a, mark_busy + b, both_busy + min(a, b)
            query_busy_fit, mark_busy_fit = query_busy_fit + a * sure, mark_busy_fit + b * sure
            if fit > AGREEING and mean > QUIET:
                left, top, right, bottom = min(left, column), min(top, row), max(right, column), max(bottom, row)
    out[WORST_CONFLICT], out[MEAN_CONFLICT] = min(worst, ONE), math.sqrt(min(max(ONE - alike / in_both, NONE), ONE))
    out[CONFLICT_SHARE] = math.sqrt(conflicting / in_both)
    out[WORST_EXTRA], out[WORST_MISSING], out[WORST_BOTH] = math.sqrt(extra), math.sqrt(missing), math.sqrt(both)
    out[FIT], out[QUERY_FIT], out[MARK_FIT] = (
        alike / math.sqrt(in_query * in_mark + f32(0.01)),
        query_fit / in_query,
        mark_fit / in_mark,
    )
    out[QUERY_BUSY_FIT], out[MARK_BUSY_FIT] = query_busy_fit / (query_busy + QUIET), mark_busy_fit / (mark_busy + QUIET)
    out[SHARED_BUSY_FIT], out[AGREEMENT] = agreement / (both_busy + QUIET), math.log(agreement + QUIET)
    out[BEST_WINDOW], out[QUERY_BUSY], out[MARK_BUSY] = (
        math.sqrt(best),
        math.log(query_busy + QUIET),
        math.log(mark_busy + QUIET),
    )
    area = (
        abs(_determinant(transform))
        * _scale(mark, ACROSS)
        * _scale(mark, DOWN)
        / (_scale(query, ACROSS) * _scale(query, DOWN))
    )
    out[MARK_COVERED] = min(in_mark * f32(CELL * CELL) * area / f32(header(mark, ENERGY) + 1), ONE)
    out[LOG_SCALE] = min(max(HALF * math.log(area + f32(1e-6)), f32(-1.5)), f32(1.5))
    out[QUERY_CONTRAST] = math.log(f32(header(query, CONTRAST) + 8))
    _write_box(
        query, grid, (left, top, right, bottom) if left <= right else (0, 0, across - 2, down - 2), out[SHARED_BOX:]
    )


@shared
def _write_box(query: Any, grid: tuple, windows: tuple, out: Any) -> None:
    """The box round the windows from a first column and row to a last."""
    x, y = HALF * f32(header(query, COLUMNS)), HALF * f32(header(query, ROWS))
    for end in range(2):
        out[2 * end] = (f32(CELL * (grid[0] + (windows[2] + 2 if end else windows[0]))) - x) / _scale(query, ACROSS)
        out[2 * end + 1] = (f32(CELL * (grid[1] + (windows[3] + 2 if end else windows[1]))) - y) / _scale(query, DOWN)


@shared
def _find_differences(differs: Any, query: Any, grid: tuple, out: Any) -> None:
    """Grow a box from the worst window over its bad neighbours, clear it, and go on. Unused boxes are empty."""
    (_, _, across, down), worst = grid, NONE
    for place in range(MOST_DIFFERENCES):
        peak, left, top = -ONE, 0, 0
        for row in range(down - 1):
            for column in range(across - 1):
                if differs[row * across + column] > peak:
                    peak, left, top = differs[row * across + column], column, row
        worst, right, bottom, grown = max(worst, peak), left, top, True
        if place == 1:
            out[SECOND_PLACE] = peak
        while grown:
            grown = False
            for row in range(max(top - 1, 0), min(bottom + 2, down - 1)):
                for column in range(max(left - 1, 0), min(right + 2, across - 1)):
                    if differs[row * across + column] > SAME_PLACE * worst:
                        left, top, right, bottom = (
                            min(left, column),
                            min(top, row),
                            max(right, column),
                            max(bottom, row),
                        )
                        grown, differs[row * across + column] = True, 0
        box = out[DIFFERENCE_BOXES + 4 * place :]
        _write_box(query, grid, (left, top, right, bottom), box)
        if peak < FURTHER_PLACE * worst:
            box[2], box[3] = box[0], box[1]
