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
from logoseek.runtime.kernel import Block, f32

ONE, HALF, ZERO = f32(1), f32(0.5), f32(0)

# Options: the number of rounds, the points that each round and the last pass use, the polynomial's terms, and the
# tolerance of the first and last rounds.
ROUNDS, ROUND_POINTS, FINAL_POINTS, TERMS, FIRST_TOLERANCE, LAST_TOLERANCE = range(6)
MOST_TERMS, MOST_ROUND_POINTS = 10, 96
UNKNOWNS = 2 * MOST_TERMS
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
NORMAL = ROWS + max((SIDE + 1) * ROW, (QUARTERS + 1) * MEASURE_ROW)
WARP = NORMAL + SIDE * SIDE
START = WARP + UNKNOWNS
TOTALS = START + UNKNOWNS
REALS = TOTALS + 2 * SUMS
PARTNERS = 2 * POINTS
"""Pair n is the query's point `ints[n]` and the mark's point `ints[PARTNERS + n]`."""
INTS = 2 * PARTNERS


@shared
def compare(block: Block, query: Any, mark: Any, pose: Any, aligned: bool, options: Any, out: Any) -> None:
    lane, lanes, reals, ints = block
    rounds, count, first_fit = int(options[ROUNDS]), 0, ZERO
    scale = _mark_scale(mark) / f32(255)
    _unpack(lane, lanes, query, reals[SOURCE:], ONE / f32(query[WIDTH_AT]), ONE / f32(query[HEIGHT_AT]))
    _unpack(lane, lanes, mark, reals[MARK:], scale, scale)
    barrier()
    if lane == 0:
        _start(query, mark, pose, aligned, reals)
    for number in range(rounds + 1):
        count = int(options[FINAL_POINTS] if number == rounds else options[ROUND_POINTS])
        barrier()
        _warp(lane, lanes, reals)
        barrier()
        _find_nearest(lane, lanes, count, reals, ints)
        barrier()
        if number < rounds:
            terms, progress = _terms(number, int(options[TERMS])), f32(number) / f32(max(1, rounds - 1))
            tolerance = options[FIRST_TOLERANCE] * (options[LAST_TOLERANCE] / options[FIRST_TOLERANCE]) ** progress
            _linearise(lane, lanes, count, terms, tolerance, reals, ints)
            barrier()
            _accumulate(lane, lanes, count, 2 * terms, reals)
            barrier()
            if lane == 0:
                if number == 0:
                    first_fit = _total(reals[ROWS + SIDE * ROW :], 2 * count) / f32(2 * count)
                _solve(terms, f32(count), reals)
    _measure(lane, lanes, count, query, mark, reals, ints)
    barrier()
    _add_up(lane, lanes, count, reals)
    barrier()
    if lane == 0:
        transform = out[EVIDENCE + EVIDENCE_COUNT :]
        bending = _split_warp(query, mark, reals[WARP:], transform)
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
def _unpack(lane: int, lanes: int, row: Any, points: Any, across: float, down: float) -> None:
    """Read a row's points, scaled on each axis. Normals are those of the scaled outline."""
    width, height = f32(row[WIDTH_AT]) * across * f32(OVERHANG / 256), f32(row[HEIGHT_AT]) * down * f32(OVERHANG / 256)
    for k in range((POINTS - lane + lanes - 1) // lanes):
        n = lane + k * lanes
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
def _basis(x: float, y: float) -> tuple[float, ...]:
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
    _, _, _, xx, xy, yy, xxx, xxy, xyy, yyy = _basis(x, y)
    value = c0 + c1 * x + c2 * y + c3 * xx + c4 * xy + c5 * yy + c6 * xxx + c7 * xxy + c8 * xyy + c9 * yyy
    by_x = c1 + f32(4) * c3 * x + f32(2) * c4 * y + c6 * (f32(12) * xx + f32(0.8)) + f32(6) * c7 * xy + f32(3) * c8 * yy
    by_y = c2 + f32(4) * c5 * y + f32(2) * c4 * x + c9 * (f32(12) * yy + f32(0.8)) + f32(6) * c8 * xy + f32(3) * c7 * xx
    return value, by_x, by_y


@shared
def _warp(lane: int, lanes: int, reals: Any) -> None:
    across, down = _coefficients(reals[WARP:]), _coefficients(reals[WARP + 1 :])
    sign = ONE if across[1] * down[2] >= down[1] * across[2] else -ONE
    for k in range((POINTS - lane + lanes - 1) // lanes):
        n = lane + k * lanes
        x, y, nx, ny = reals[SOURCE + X + n], reals[SOURCE + Y + n], reals[SOURCE + NX + n], reals[SOURCE + NY + n]
        u, ux, uy = _evaluate(across, x, y)
        v, vx, vy = _evaluate(down, x, y)
        _place(reals, n, u, v, sign * (vy * nx - vx * ny), sign * (ux * ny - uy * nx))
        reals[MASS + n] = reals[SOURCE + MASS + n]


@shared
def _find_nearest(lane: int, lanes: int, count: int, reals: Any, ints: Any) -> None:
    """Pair the first `count` points of each set with their nearest in the other. Two seek at once, to share loads."""
    for n in range(2 * lane, 2 * count, 2 * lanes):
        forward = n < count
        own = n if forward else n - count
        these, others = (reals[own:], reals[MARK:]) if forward else (reals[MARK + own :], reals[0:])
        one, two = _seeker(these, 0), _seeker(these, 1)
        first = second = np.int32(0x7FFFFFFF)
        for m in range(POINTS):
            first, second = min(first, _key(one, others, m)), min(second, _key(two, others, m))
        own_at, other_at = (n, PARTNERS + n) if forward else (PARTNERS + n, n)
        ints[own_at], ints[own_at + 1] = own, own + 1
        ints[other_at], ints[other_at + 1] = min(first & 255, POINTS - 1), min(second & 255, POINTS - 1)


@shared
def _seeker(points: Any, n: int) -> tuple[float, ...]:
    x, y, cos, sin = points[X + n], points[Y + n], points[COS2 + n], points[SIN2 + n]
    return f32(-2) * x, f32(-2) * y, f32(-2) * cos, f32(-2) * sin, points[NORM + n] + f32(1e-4)


@shared
def _key(seeker: tuple[float, ...], others: Any, m: int) -> Any:
    """A positive float sorts like its bits, so the index rides in the lowest eight and one minimum finds both."""
    x, y, cos, sin, norm = seeker
    gap = (
        others[NORM + m]
        + norm
        + x * others[X + m]
        + y * others[Y + m]
        + cos * others[COS2 + m]
        + sin * others[SIN2 + m]
    )
    return np.int32(np.int32(f32(gap).view(np.int32) & ~255) | np.int32(m))


@shared
def _offsets(reals: Any, q: int, m: int) -> tuple[float, float, float, float, float]:
    """The mean normal of two points, their gap along it and across it, and the cosine between their normals."""
    qx, qy, mx, my = reals[NX + q], reals[NY + q], reals[MARK + NX + m], reals[MARK + NY + m]
    cosine = qx * mx + qy * my
    sign = ONE if cosine >= ZERO else -ONE
    nx, ny = HALF * (mx + sign * qx), HALF * (my + sign * qy)
    dx, dy = reals[MARK + X + m] - reals[X + q], reals[MARK + Y + m] - reals[Y + q]
    return nx, ny, dx * nx + dy * ny, dx * ny - dy * nx, cosine


@shared
def _closeness(gap: float, tolerance: float) -> float:
    """1 at no gap, a quarter at the tolerance; both are squared."""
    ratio = tolerance / (tolerance + gap)
    return ratio * ratio


@shared
def _linearise(lane: int, lanes: int, count: int, terms: int, tolerance: float, reals: Any, ints: Any) -> None:
    """Write each pair's row of the weighted least-squares problem: its derivatives, then its residual."""
    for n in range(lane, 2 * count, lanes):
        q, m = ints[n], ints[PARTNERS + n]
        nx, ny, gap, slip, cosine = _offsets(reals, q, m)
        miss = gap * gap + f32(0.1) * slip * slip + f32(0.004) * (ONE - cosine * cosine)
        root = tolerance * tolerance / (tolerance * tolerance + miss) * min(reals[MASS + q], reals[MARK + MASS + m])
        basis = _basis(reals[SOURCE + X + q], reals[SOURCE + Y + q])
        for term in range(MOST_TERMS):
            if term < terms:
                reals[ROWS + 2 * term * ROW + n] = root * nx * basis[term]
                reals[ROWS + (2 * term + 1) * ROW + n] = root * ny * basis[term]
        reals[ROWS + 2 * terms * ROW + n] = root * gap
        reals[ROWS + SIDE * ROW + n] = root * root


@shared
def _accumulate(lane: int, lanes: int, count: int, unknowns: int, reals: Any) -> None:
    """The lower triangle of the normal equations, with the right-hand side as its last row."""
    for entry in range(lane, (unknowns + 1) * unknowns, lanes):
        i, j = np.uint32(entry) // np.uint32(unknowns), np.uint32(entry) % np.uint32(unknowns)
        if j <= i:
            left, right = reals[ROWS + i * ROW :], reals[ROWS + j * ROW :]
            total = ZERO
            for n in range(2 * count):
                total += left[n] * right[n]
            reals[NORMAL + i * SIDE + j] = total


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
        pivot = ONE
        for i in range(j, unknowns + 1):
            total = matrix[i * SIDE + j]
            for k in range(j):
                total -= matrix[np.uint32(i * SIDE + k)] * matrix[np.uint32(j * SIDE + k)]
            if i == j:
                pivot = ONE / f32(math.sqrt(max(total, f32(1e-9))))
            matrix[i * SIDE + j] = total * pivot
    for i in range(unknowns - 1, -1, -1):
        total = right[i]
        for k in range(i + 1, unknowns):
            total -= matrix[np.uint32(k * SIDE + i)] * right[np.uint32(k)]
        right[i] = total / matrix[i * SIDE + i]
        reals[WARP + i] += right[i]


@shared
def _measure(lane: int, lanes: int, count: int, query: Any, mark: Any, reals: Any, ints: Any) -> None:
    """Write each point's share of every measure. Slip along an edge is free up to the spacing of the points."""
    length = f32(math.exp(f32(max(query[LENGTH_AT], mark[LENGTH_AT])) / f32(LENGTH_LEVELS)))
    spacing = f32(0.7) * length / f32(POINTS)
    half_width = _mark_scale(mark) * f32(mark[WIDTH_AT]) / f32(510) + MEDIUM
    half_height = _mark_scale(mark) * f32(mark[HEIGHT_AT]) / f32(510) + MEDIUM
    warp = reals[WARP:]
    inverse = ONE / max(abs(warp[2] * warp[5] - warp[3] * warp[4]), f32(1e-6))
    for n in range(lane, 2 * count, lanes):
        q, m = ints[n], ints[PARTNERS + n]
        _, _, gap, slip, cosine = _offsets(reals, q, m)
        slip = max(abs(slip) - spacing, ZERO)
        gap = gap * gap + HALF * slip * slip
        if n < count:
            weight, bend = reals[MASS + q], f32(query[WEIGHT_AT + q] & 15)
            x, y = reals[SOURCE + X + q], reals[SOURCE + Y + q]
            inside = abs(reals[X + q]) < half_width and abs(reals[Y + q]) < half_height
        else:
            weight, bend = reals[MARK + MASS + m], f32(mark[WEIGHT_AT + m] & 15)
            x, y = reals[MARK + X + m], reals[MARK + Y + m]
            u, v = x - warp[0], y - warp[1]
            inside = max(abs(warp[5] * u - warp[4] * v), abs(warp[2] * v - warp[3] * u)) * inverse < f32(0.52)
        parallel = cosine * cosine
        fine = weight * parallel * parallel * _closeness(gap, f32(2) * FINE * FINE)
        medium = weight * parallel * _closeness(gap, f32(2) * MEDIUM * MEDIUM)
        coarse = weight * parallel * _closeness(gap, f32(2) * COARSE * COARSE)
        bend *= f32(1 / 15)
        rows, row = reals[ROWS + n :], MEASURE_ROW
        rows[FIT_FINE * row], rows[FIT_MEDIUM * row], rows[FIT_COARSE * row] = fine, medium, coarse
        rows[BEND_FINE * row], rows[BEND_COARSE * row], rows[BENT * row] = bend * fine, bend * coarse, bend * weight
        rows[POLARITY * row], rows[INSIDE * row] = medium * cosine, weight if inside else ZERO
        rows[WEIGHT * row], rows[PARALLEL * row] = weight, weight * parallel
        rows[QUARTERS * row] = (x > ZERO) + 2 * (y > ZERO)


@shared
def _add_up(lane: int, lanes: int, count: int, reals: Any) -> None:
    """Each direction's mean of every measure, then of the fit and the weight within each quarter of the part."""
    for n in range(lane, 2 * SUMS, lanes):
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
def _split_warp(query: Any, mark: Any, warp: Any, transform: Any) -> float:
    """Write the warp's affine part as a transform between unit frames, and return the size of the rest."""
    shrink, bending = ONE / _mark_scale(mark), ZERO
    for axis in range(2):
        transform[3 * axis] = warp[2 + axis] * shrink * f32(255) / f32(query[WIDTH_AT])
        transform[3 * axis + 1] = warp[4 + axis] * shrink * f32(255) / f32(query[HEIGHT_AT])
        transform[3 * axis + 2] = warp[axis] * shrink
    for n in range(6, UNKNOWNS):
        bending += warp[n] * warp[n]
    return f32(math.sqrt(bending))
