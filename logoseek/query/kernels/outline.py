"""The arithmetic of the `outline` matcher, for the CPU and CUDA alike.

The query's points are warped onto the mark's by rounds of robust point-to-line alignment, with nearest points sought
both ways. The warp is a polynomial whose higher terms are damped. A last pass measures how much of each outline
the other explains. Lengths are in units of the mark's mean side.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from logoseek.indexer.matcher import EVIDENCE
from logoseek.indexer.outline import (
    ANGLE_AT,
    HEIGHT_AT,
    LENGTH_AT,
    LENGTH_LEVELS,
    OVERHANG,
    POINTS,
    WEIGHT_AT,
    WIDTH_AT,
    X_AT,
    Y_AT,
)
from logoseek.query.kernels.outline_evidence import (
    BEND_COARSE,
    BEND_FINE,
    BENT,
    EVIDENCE_COUNT,
    FIT_COARSE,
    FIT_FINE,
    FIT_MEDIUM,
    INSIDE,
    PARALLEL,
    POLARITY,
    QUARTERS,
    SUMS,
    WEIGHT,
    conclude,
)
from logoseek.runtime.jit import barrier, shared
from logoseek.runtime.kernel import Block, f32, strided

ONE, HALF, ZERO = f32(1), f32(0.5), f32(0)

# Options: the number of rounds; the points that seek a partner in a round, and those that they choose among; the points
# that seek one in the last pass; the polynomial's terms; and the tolerance of the first and last rounds.
ROUNDS, ROUND_POINTS, ROUND_TARGETS, FINAL_POINTS, TERMS, FIRST_TOLERANCE, LAST_TOLERANCE = range(7)
MOST_TERMS, MOST_ROUND_POINTS = 10, 96
UNKNOWNS = 2 * MOST_TERMS
BEND_LENGTH = UNKNOWNS - 6
"""The warp's terms beyond the affine ones, for x and y in turn."""
ANGLE_REACH = f32(0.075)
"""Perpendicular edges are twice this far apart in the search for the nearest point."""
AFFINE_DAMPING, BEND_DAMPING = f32(0.004), f32(0.01)
FINE, MEDIUM, COARSE = f32(0.008), f32(0.02), f32(0.05)

# Scratch. A set of points is eight planes; the query's warped set is first, then the mark's, then the query's own.
X, Y, COS2, SIN2, NORM, NX, NY, MASS = (plane * POINTS for plane in range(8))
SET = 8 * POINTS
MARK, SOURCE = SET, 2 * SET
ROWS = 3 * SET
"""In a round, the least-squares problem with a plane for each unknown. In the last pass, a plane for each measure."""
ROW, MEASURE_ROW = 2 * MOST_ROUND_POINTS, 2 * POINTS
SIDE = UNKNOWNS + 1
RESIDUALS, WEIGHTS = ROWS + UNKNOWNS * ROW, ROWS + SIDE * ROW
NORMAL = max(WEIGHTS + ROW, ROWS + (QUARTERS + 1) * MEASURE_ROW)
WARP = NORMAL + SIDE * (SIDE + 1)
START = WARP + UNKNOWNS
TOTALS = START + UNKNOWNS
REALS = TOTALS + 2 * SUMS
PARTNERS = 2 * POINTS
"""Pair n is the query's point `ints[n]` and the mark's point `ints[PARTNERS + n]`."""
INTS = 2 * PARTNERS


@shared
def compare(block: Block, query: Any, mark: Any, pose: Any, aligned: bool, options: Any, out: Any) -> None:
    lane, _, reals, ints = block
    rounds, count, first_fit = int(options[ROUNDS]), 0, ZERO
    scale = _mark_scale(mark) / f32(255)
    _unpack(block, query, reals[SOURCE:], ONE / f32(query[WIDTH_AT]), ONE / f32(query[HEIGHT_AT]))
    _unpack(block, mark, reals[MARK:], scale, scale)
    barrier()
    if lane == 0:
        _start(query, mark, pose, aligned, reals)
    for number in range(rounds + 1):
        count = int(options[FINAL_POINTS] if number == rounds else options[ROUND_POINTS])
        targets = POINTS if number == rounds else int(options[ROUND_TARGETS])
        barrier()
        _warp(block, targets, reals)
        barrier()
        _find_nearest(block, count, targets, reals, ints)
        barrier()
        if number < rounds:
            terms, progress = _terms(number, int(options[TERMS])), f32(number) / f32(max(1, rounds - 1))
            tolerance = options[FIRST_TOLERANCE] * (options[LAST_TOLERANCE] / options[FIRST_TOLERANCE]) ** progress
            _linearise(block, count, tolerance, reals, ints)
            barrier()
            _accumulate(block, count, terms, reals)
            barrier()
            if lane == 0:
                if number == 0:
                    first_fit = _total(reals[WEIGHTS:], 2 * count) / f32(2 * count)
                _solve(terms, f32(count), reals)
    _measure(block, count, query, mark, reals, ints)
    barrier()
    _add_up(block, count, reals)
    barrier()
    if lane == 0:
        bend, transform = out[EVIDENCE + EVIDENCE_COUNT :], out[EVIDENCE + EVIDENCE_COUNT + BEND_LENGTH :]
        bending = _split_warp(query, mark, reals[WARP:], bend, transform)
        conclude(reals[TOTALS:], query, mark, transform, first_fit, bending, out)


@shared
def _terms(number: int, terms: int) -> int:
    """Early rounds are stiffer, so that the warp does not bend to fit a poor start."""
    return min(terms, 3 if number == 0 else 6 if number < 3 else MOST_TERMS)


@shared
def _mark_scale(mark: Any) -> float:
    return f32(255) / f32(math.sqrt(f32(mark[WIDTH_AT]) * f32(mark[HEIGHT_AT])))


@shared
def _total(values: Any, count: int) -> float:
    total = ZERO
    for n in range(count):
        total += values[n]
    return total


@shared
def _unpack(block: Block, row: Any, points: Any, across: float, down: float) -> None:
    """Read a row's points, scaled on each axis. Normals are those of the scaled outline."""
    width, height = f32(row[WIDTH_AT]) * across * f32(OVERHANG / 256), f32(row[HEIGHT_AT]) * down * f32(OVERHANG / 256)
    for n in strided(block, POINTS):
        x, y = (f32(row[X_AT + n]) - f32(127.5)) * width, (f32(row[Y_AT + n]) - f32(127.5)) * height
        angle = f32(row[ANGLE_AT + n]) * f32(1 / 128)
        cos, sin = _sine(angle + HALF if angle < f32(1.5) else angle - f32(1.5)), _sine(angle)
        _place(points, n, x, y, cos * down, sin * across)
        points[MASS + n] = f32(row[WEIGHT_AT + n] >> 4) * f32(1 / 15)


@shared
def _sine(half_turns: float) -> float:
    """sin(πt) for t from 0 to 2, to within 0.002, in a form that vectorises."""
    t = ONE - half_turns
    parabola = f32(4) * t * (ONE - abs(t))
    return parabola * (f32(0.775) + f32(0.225) * abs(parabola))


@shared
def _place(points: Any, n: int, x: float, y: float, nx: float, ny: float) -> None:
    shrink = ONE / f32(math.sqrt(nx * nx + ny * ny + f32(1e-20)))
    nx, ny = nx * shrink, ny * shrink
    points[X + n], points[Y + n], points[NX + n], points[NY + n] = x, y, nx, ny
    points[COS2 + n], points[SIN2 + n] = ANGLE_REACH * (nx * nx - ny * ny), ANGLE_REACH * f32(2) * nx * ny
    points[NORM + n] = x * x + y * y + ANGLE_REACH * ANGLE_REACH


@shared
def _frame(points: Any, a: float, b: float) -> tuple[float, float]:
    """The middle and size of the points along a direction: halfway between those of their box and their moments."""
    low, high = f32(1e9), f32(-1e9)
    mass, first, second = f32(1e-6), ZERO, ZERO
    for n in range(POINTS):
        value, weight = a * points[X + n] + b * points[Y + n], points[MASS + n]
        mass, first, second = mass + weight, first + weight * value, second + weight * value * value
    for n in range(POINTS // 4):
        value = a * points[X + n] + b * points[Y + n]
        low, high = min(low, value), max(high, value)
    mean = first / mass
    spread = f32(math.sqrt(max(second / mass - mean * mean, f32(1e-5))))
    return f32(0.7) * HALF * (low + high) + f32(0.3) * mean, f32(0.7) * (high - low) + f32(0.3 * 3.3) * spread


@shared
def _start(query: Any, mark: Any, pose: Any, aligned: bool, reals: Any) -> None:
    """Begin from an earlier alignment, or else from the pose, stretched to the mark's extent."""
    width, height = f32(query[WIDTH_AT]) / f32(255), f32(query[HEIGHT_AT]) / f32(255)
    for n in range(UNKNOWNS):
        reals[WARP + n] = ZERO
    for axis in range(2):
        a, b = pose[3 * axis] * width, pose[3 * axis + 1] * height
        scale = _mark_scale(mark)
        shift = pose[3 * axis + 2] * scale
        if not aligned:
            middle, size = _frame(reals[SOURCE:], a, b)
            target_middle, target_size = _frame(reals[MARK:], f32(1 - axis), f32(axis))
            scale = target_size / size
            shift = target_middle - scale * middle
        reals[WARP + axis], reals[WARP + 2 + axis], reals[WARP + 4 + axis] = shift, a * scale, b * scale
    for n in range(UNKNOWNS):
        reals[START + n] = reals[WARP + n]


@shared
def basis(x: float, y: float) -> tuple[float, ...]:
    """Legendre-like terms on the box from -1/2 to 1/2, so that bending leaves the affine part alone."""
    xx, yy = f32(2) * x * x - f32(1 / 6), f32(2) * y * y - f32(1 / 6)
    xxx, yyy = x * (f32(8) * x * x - f32(1.2)), y * (f32(8) * y * y - f32(1.2))
    return ONE, x, y, xx, f32(2) * x * y, yy, xxx, f32(3) * xx * y, f32(3) * x * yy, yyy


@shared
def _coefficients(c: Any) -> tuple[float, ...]:
    return c[0], c[2], c[4], c[6], c[8], c[10], c[12], c[14], c[16], c[18]


@shared
def _evaluate(coefficients: tuple[float, ...], x: float, y: float) -> tuple[float, float, float]:
    """One coordinate of the warped point, and its derivatives in x and y."""
    c0, c1, c2, c3, c4, c5, c6, c7, c8, c9 = coefficients
    _, _, _, xx, xy, yy, xxx, xxy, xyy, yyy = basis(x, y)
    value = c0 + c1 * x + c2 * y + c3 * xx + c4 * xy + c5 * yy + c6 * xxx + c7 * xxy + c8 * xyy + c9 * yyy
    by_x = c1 + f32(4) * c3 * x + f32(2) * c4 * y + c6 * (f32(12) * xx + f32(0.8)) + f32(6) * c7 * xy + f32(3) * c8 * yy
    by_y = c2 + f32(4) * c5 * y + f32(2) * c4 * x + c9 * (f32(12) * yy + f32(0.8)) + f32(6) * c8 * xy + f32(3) * c7 * xx
    return value, by_x, by_y


@shared
def _warp(block: Block, count: int, reals: Any) -> None:
    across, down = _coefficients(reals[WARP:]), _coefficients(reals[WARP + 1 :])
    sign = ONE if across[1] * down[2] >= down[1] * across[2] else -ONE
    for n in strided(block, count):
        x, y, nx, ny = reals[SOURCE + X + n], reals[SOURCE + Y + n], reals[SOURCE + NX + n], reals[SOURCE + NY + n]
        u, ux, uy = _evaluate(across, x, y)
        v, vx, vy = _evaluate(down, x, y)
        _place(reals, n, u, v, sign * (vy * nx - vx * ny), sign * (ux * ny - uy * nx))
        reals[MASS + n] = reals[SOURCE + MASS + n]


@shared
def _find_nearest(block: Block, count: int, targets: int, reals: Any, ints: Any) -> None:
    """Pair the first `count` points of each set with their nearest among the first `targets` of the other."""
    for n in strided(block, 2 * count):
        forward = n < count
        own = n if forward else n - count
        these, others = (reals[own:], reals[MARK:]) if forward else (reals[MARK + own :], reals[0:])
        x, y, cos, sin = f32(-2) * these[X], f32(-2) * these[Y], f32(-2) * these[COS2], f32(-2) * these[SIN2]
        norm, least = these[NORM] + f32(1e-4), np.int32(0x7FFFFFFF)
        for m in range(targets):
            gap = others[NORM + m] + norm + x * others[X + m] + y * others[Y + m]
            gap += cos * others[COS2 + m] + sin * others[SIN2 + m]
            # A positive float sorts like its bits, so the index rides in the lowest eight and one minimum finds both.
            least = min(least, np.int32(np.int32(f32(gap).view(np.int32) & ~255) | np.int32(m)))
        ints[n if forward else PARTNERS + n] = own
        ints[PARTNERS + n if forward else n] = min(least & 255, targets - 1)


@shared
def _offsets(reals: Any, q: Any, m: Any) -> tuple[float, float, float, float, float]:
    """The mean normal of two points, their gap along it and across it, and the cosine between their normals."""
    qx, qy, mx, my = reals[NX + q], reals[NY + q], reals[MARK + NX + m], reals[MARK + NY + m]
    cosine = qx * mx + qy * my
    sign = f32(math.copysign(ONE, cosine))
    nx, ny = HALF * (mx + sign * qx), HALF * (my + sign * qy)
    dx, dy = reals[MARK + X + m] - reals[X + q], reals[MARK + Y + m] - reals[Y + q]
    return nx, ny, dx * nx + dy * ny, dx * ny - dy * nx, cosine


@shared
def _closeness(gap: float, tolerance: float) -> float:
    """1 at no gap, a quarter at the tolerance; both are squared."""
    ratio = tolerance / (tolerance + gap)
    return ratio * ratio


@shared
def _linearise(block: Block, count: int, tolerance: float, reals: Any, ints: Any) -> None:
    """Write each pair's row of the weighted least-squares problem: its derivatives, its residual and its weight."""
    for n in strided(block, 2 * count):
        q, m = ints[n] & 255, ints[PARTNERS + n] & 255
        nx, ny, gap, slip, cosine = _offsets(reals, q, m)
        miss = gap * gap + f32(0.1) * slip * slip + f32(0.004) * (ONE - cosine * cosine)
        root = tolerance * tolerance / (tolerance * tolerance + miss) * min(reals[MASS + q], reals[MARK + MASS + m])
        reals[ROWS + n], reals[ROWS + ROW + n], reals[RESIDUALS + n] = root * nx, root * ny, root * gap
        reals[ROWS + 2 * ROW + n], reals[ROWS + 3 * ROW + n] = reals[SOURCE + X + q], reals[SOURCE + Y + q]
        reals[WEIGHTS + n] = root * root
    for n in strided(block, 2 * count):  # Apart from the lookups above, so that it vectorises.
        nx, ny = reals[ROWS + n], reals[ROWS + ROW + n]
        _, x, y, xx, xy, yy, xxx, xxy, xyy, yyy = basis(reals[ROWS + 2 * ROW + n], reals[ROWS + 3 * ROW + n])
        _derive(reals, n, nx, ny, 1, x, y, xx)
        _derive(reals, n, nx, ny, 4, xy, yy, xxx)
        _derive(reals, n, nx, ny, 7, xxy, xyy, yyy)


@shared
def _derive(reals: Any, n: int, nx: float, ny: float, term: int, a: float, b: float, c: float) -> None:
    """A pair's derivatives in the six unknowns of three successive terms."""
    at = ROWS + 2 * term * ROW + n
    reals[at], reals[at + 2 * ROW], reals[at + 4 * ROW] = nx * a, nx * b, nx * c
    reals[at + ROW], reals[at + 3 * ROW], reals[at + 5 * ROW] = ny * a, ny * b, ny * c


@shared
def _accumulate(block: Block, count: int, terms: int, reals: Any) -> None:
    """The lower triangle of the normal equations, two rows by two columns at a time, and last the right-hand side."""
    for entry in strided(block, (terms + 1) * terms):
        i, j = 2 * np.int64(np.uint32(entry) // np.uint32(terms)), 2 * np.int64(np.uint32(entry) % np.uint32(terms))
        if j <= i:
            left, right = reals[ROWS + i * ROW if i < 2 * terms else RESIDUALS :], reals[ROWS + j * ROW :]
            a = b = c = d = ZERO
            for n in range(2 * count):
                a, b = a + left[n] * right[n], b + left[n] * right[ROW + n]
                c, d = c + left[ROW + n] * right[n], d + left[ROW + n] * right[ROW + n]
            corner = reals[NORMAL + i * SIDE + j :]
            corner[0], corner[1], corner[SIDE], corner[SIDE + 1] = a, b, c, d


@shared
def _solve(terms: int, count: float, reals: Any) -> None:
    """Add the damping, which pulls the warp towards its start, and take the Gauss-Newton step by Cholesky's method."""
    unknowns = 2 * terms
    matrix, right = reals[NORMAL:], reals[NORMAL + unknowns * SIDE :]
    for i in range(unknowns):
        damping = count * (BEND_DAMPING if i >= 6 else AFFINE_DAMPING)
        matrix[i * SIDE + i] += damping
        right[i] += damping * (reals[START + i] - reals[WARP + i])
    for j in range(unknowns):
        pivot, upper = ONE, matrix[j * SIDE :]
        for i in range(j, unknowns + 1):
            lower = matrix[i * SIDE :]
            total = lower[j]
            for k in range(j):
                total -= lower[k] * upper[k]
            if i == j:
                pivot = ONE / f32(math.sqrt(max(total, f32(1e-9))))
            lower[j] = total * pivot
    for i in range(unknowns - 1, -1, -1):
        lower = matrix[i * SIDE :]
        step = right[i] / lower[i]
        for k in range(i):
            right[k] -= lower[k] * step
        reals[WARP + i] += step


@shared
def _measure(block: Block, count: int, query: Any, mark: Any, reals: Any, ints: Any) -> None:
    """Write each point's share of every measure. Slip along an edge is free up to the spacing of the points."""
    length = f32(math.exp(f32(max(query[LENGTH_AT], mark[LENGTH_AT])) / f32(LENGTH_LEVELS)))
    spacing = f32(0.7) * length / f32(POINTS)
    half_width = _mark_scale(mark) * f32(mark[WIDTH_AT]) / f32(510) + MEDIUM
    half_height = _mark_scale(mark) * f32(mark[HEIGHT_AT]) / f32(510) + MEDIUM
    warp = reals[WARP:]
    inverse = ONE / max(abs(warp[2] * warp[5] - warp[3] * warp[4]), f32(1e-6))
    rows, row = reals[ROWS:], MEASURE_ROW
    for n in strided(block, 2 * count):
        q, m = ints[n] & 255, ints[PARTNERS + n] & 255
        _, _, gap, slip, cosine = _offsets(reals, q, m)
        if n < count:
            weight, bend = reals[MASS + q], f32(query[WEIGHT_AT + q] & 15)
            x, y = reals[SOURCE + X + q], reals[SOURCE + Y + q]
            inside = (abs(reals[X + q]) < half_width) & (abs(reals[Y + q]) < half_height)
        else:
            weight, bend = reals[MARK + MASS + m], f32(mark[WEIGHT_AT + m] & 15)
            x, y = reals[MARK + X + m], reals[MARK + Y + m]
            u, v = x - warp[0], y - warp[1]
            inside = max(abs(warp[5] * u - warp[4] * v), abs(warp[2] * v - warp[3] * u)) * inverse < f32(0.52)
        rows[WEIGHT * row + n], rows[INSIDE * row + n], rows[BENT * row + n] = weight, weight * f32(inside), bend
        rows[QUARTERS * row + n] = f32(x > ZERO) + f32(2) * f32(y > ZERO)
        rows[FIT_FINE * row + n], rows[FIT_MEDIUM * row + n], rows[POLARITY * row + n] = gap, slip, cosine
    for n in strided(block, 2 * count):  # The loop above left the offsets where their measures go.
        gap, slip = rows[FIT_FINE * row + n], max(abs(rows[FIT_MEDIUM * row + n]) - spacing, ZERO)
        weight, cosine, bend = rows[WEIGHT * row + n], rows[POLARITY * row + n], rows[BENT * row + n] * f32(1 / 15)
        gap, parallel = gap * gap + HALF * slip * slip, cosine * cosine
        fine = weight * parallel * parallel * _closeness(gap, f32(2) * FINE * FINE)
        medium = weight * parallel * _closeness(gap, f32(2) * MEDIUM * MEDIUM)
        coarse = weight * parallel * _closeness(gap, f32(2) * COARSE * COARSE)
        rows[FIT_FINE * row + n], rows[FIT_MEDIUM * row + n], rows[FIT_COARSE * row + n] = fine, medium, coarse
        rows[BEND_FINE * row + n], rows[BEND_COARSE * row + n] = bend * fine, bend * coarse
        rows[BENT * row + n], rows[POLARITY * row + n] = bend * weight, medium * cosine
        rows[PARALLEL * row + n] = weight * parallel


@shared
def _add_up(block: Block, count: int, reals: Any) -> None:
    """Each direction's mean of every measure, then of the fit and the weight within each quarter of the part."""
    for n in strided(block, 2 * SUMS):
        rows, which = reals[ROWS + n // SUMS * count :], n % SUMS
        if which < QUARTERS:
            total = _total(rows[which * MEASURE_ROW :], count)
        else:
            values = rows[(FIT_MEDIUM if which < QUARTERS + 4 else WEIGHT) * MEASURE_ROW :]
            total, quarter = ZERO, f32((which - QUARTERS) % 4)
            for point in range(count):
                total += values[point] * f32(rows[QUARTERS * MEASURE_ROW + point] == quarter)
        reals[TOTALS + n] = total / f32(count)


@shared
def _split_warp(query: Any, mark: Any, warp: Any, bend: Any, transform: Any) -> float:
    """Write the warp's affine part as a transform between unit frames, and the rest as a bend. Returns its size."""
    shrink, bending = ONE / _mark_scale(mark), ZERO
    for axis in range(2):
        transform[3 * axis] = warp[2 + axis] * shrink * f32(255) / f32(query[WIDTH_AT])
        transform[3 * axis + 1] = warp[4 + axis] * shrink * f32(255) / f32(query[HEIGHT_AT])
        transform[3 * axis + 2] = warp[axis] * shrink
    for n in range(6, UNKNOWNS):
        bend[n - 6], bending = warp[n] * shrink, bending + warp[n] * warp[n]
    return f32(math.sqrt(bending))
