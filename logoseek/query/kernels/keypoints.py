"""The arithmetic of the `keypoints` matcher, for the CPU and CUDA alike.

Each of the query's keypoints is matched to its nearest in the mark. A match alone implies a shift, a scale and a turn,
so each is tried as the pose. An affine map is then fitted to the matches that agree with the best one.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from logoseek.indexer.keypoints import DIMENSIONS, LEVELS
from logoseek.indexer.matcher import DISTANCE, EVIDENCE, SIMILARITY, TRANSFORM_LENGTH
from logoseek.runtime.jit import barrier, shared
from logoseek.runtime.kernel import Block, f32, strided

POINTS = 64
COUNT_AT = 0
X_AT, Y_AT, FINE_X_AT, FINE_Y_AT, SCALE_AT, ANGLE_AT, DESCRIPTORS_AT = (1 + plane * POINTS for plane in range(7))
"""A row of int8 is the count, these planes, and then the descriptors, with a plane for each dimension."""
WIDTH = DESCRIPTORS_AT + DIMENSIONS * POINTS
PLACE_STEPS, SCALE_STEPS, ANGLE_STEPS = 160, 16, 128 / math.pi
"""Steps to a unit of the unit frame, of a scale's logarithm, and of an angle."""

# The evidence. A judge is fitted to this order.
SUPPORT, INLIERS, MEAN_COSINE, QUERY_SHARE, MARK_SHARE, QUERY_SPREAD, MARK_SPREAD = range(7)
LOG_SCALE, TURN, SKEW, RESIDUAL, NEAREST, EVIDENCE_COUNT = range(7, 13)

# Scratch. For each match: both places, the ratio of the two frames as a complex number, and more.
QX, QY, MX, MY, RX, RY, SIZE, WEIGHT, COSINE, VOTES, KEPT, UNPACKED = (plane * POINTS for plane in range(12))
PRODUCTS = UNPACKED + DIMENSIONS * POINTS
REALS = PRODUCTS + POINTS * POINTS
LEAST_COSINE = f32(0.6)
TURN_COST = 0.08
"""What a turn of 45° or more takes off a cosine in choosing a match. A symmetric mark has equals at other turns."""
POSE_SLACK, POSE_DRIFT, FRAME_SLACK, FIT_SLACK = f32(2.5), f32(0.22), f32(0.55), f32(2.2)
"""A match agrees with a pose if it lands within so many of its own pixels, plus a share of the way from the pose's
match; and if its frame differs by no more than a share. It agrees with a fitted map within `FIT_SLACK` pixels."""
FRAME_WEIGHT, REFITS, LEAST_INLIERS = f32(5), 3, 3
ONE, HALF, ZERO = f32(1), f32(0.5), f32(0)


@shared
def compare(block: Block, query: Any, mark: Any, transform: Any, aligned: bool, options: Any, out: Any) -> None:
    reals, count = block.reals, np.int64(query[COUNT_AT])
    for n in strided(block, DIMENSIONS * POINTS):
        reals[UNPACKED + n] = mark[DESCRIPTORS_AT + n]
    barrier()
    for n in strided(block, count):
        _match(query, mark, n, reals)
    barrier()
    for n in strided(block, count):
        votes = ZERO
        for other in range(count):
            votes += reals[WEIGHT + other] * f32(_agrees(reals, n, other))
        reals[VOTES + n] = votes + f32(0.01) * reals[WEIGHT + n]
    barrier()
    if block.lane == 0:
        best, fitted = 0, out[EVIDENCE + EVIDENCE_COUNT :]
        for n in range(count):
            best = n if reals[VOTES + n] > reals[VOTES + best] else best
        for n in range(count):
            reals[KEPT + n] = reals[WEIGHT + n] * f32(_agrees(reals, best, n))
        for _ in range(REFITS):
            _fit(reals, count, fitted)
            _reweigh(reals, count, fitted)
        _conclude(reals, count, mark, fitted, out)


@shared
def place(row: Any, n: int) -> tuple[float, float]:
    x, y = (
        f32(row[X_AT + n]) + f32(row[FINE_X_AT + n]) / f32(256),
        f32(row[Y_AT + n]) + f32(row[FINE_Y_AT + n]) / f32(256),
    )
    return x / f32(PLACE_STEPS), y / f32(PLACE_STEPS)


@shared
def _four(values: Any, planes: Any, m: int) -> float:
    a, b, c, d = values
    return a * planes[m] + b * planes[POINTS + m] + c * planes[2 * POINTS + m] + d * planes[3 * POINTS + m]


@shared
def _coordinates(descriptor: Any) -> tuple[float, ...]:
    return f32(descriptor[0]), f32(descriptor[POINTS]), f32(descriptor[2 * POINTS]), f32(descriptor[3 * POINTS])


@shared
def _turn_cost(query: Any, n: int, mark: Any, m: int) -> float:
    apart = abs(f32(query[ANGLE_AT + n]) - f32(mark[ANGLE_AT + m]))
    return min(min(apart, f32(256) - apart), f32(32)) * f32(TURN_COST * LEVELS * LEVELS / 32)


@shared
def _match(query: Any, mark: Any, n: int, reals: Any) -> None:
    products, most = reals[PRODUCTS + n * POINTS :], np.int32(-(1 << 30))
    for m in range(POINTS):
        products[m] = -_turn_cost(query, n, mark, m) if m < mark[COUNT_AT] else f32(-2 * LEVELS * LEVELS)
    for first in range(0, DIMENSIONS * POINTS, 8 * POINTS):
        low, high = (
            _coordinates(query[DESCRIPTORS_AT + first + n :]),
            _coordinates(query[DESCRIPTORS_AT + first + 4 * POINTS + n :]),
        )
        planes, later = reals[UNPACKED + first :], reals[UNPACKED + first + 4 * POINTS :]
        for m in range(POINTS):
            products[m] += _four(low, planes, m) + _four(high, later, m)
    for m in range(POINTS):  # The index rides in the lowest bits, so that one maximum finds both.
        most = max(most, np.int32(np.int32(products[m]) * np.int32(POINTS) + np.int32(m)))
    nearest = most & (POINTS - 1)
    cosine = (products[nearest] + _turn_cost(query, n, mark, nearest)) / f32(LEVELS * LEVELS)
    reals[QX + n], reals[QY + n] = place(query, n)
    reals[MX + n], reals[MY + n] = place(mark, nearest)
    size = f32(mark[SCALE_AT + nearest]) / f32(SCALE_STEPS)
    ratio = f32(math.exp(size - f32(query[SCALE_AT + n]) / f32(SCALE_STEPS)))
    turn = (f32(mark[ANGLE_AT + nearest]) - f32(query[ANGLE_AT + n])) / f32(ANGLE_STEPS)
    reals[RX + n], reals[RY + n], reals[SIZE + n] = ratio * math.cos(turn), ratio * math.sin(turn), math.exp(size)
    reals[COSINE + n], reals[WEIGHT + n] = cosine, max(cosine - LEAST_COSINE, f32(1e-3)) / (ONE - LEAST_COSINE)


@shared
def _agrees(reals: Any, pose: int, n: int) -> bool:
    rx, ry, x, y = (
        reals[RX + pose],
        reals[RY + pose],
        reals[QX + n] - reals[QX + pose],
        reals[QY + n] - reals[QY + pose],
    )
    u, v = reals[MX + n] - reals[MX + pose], reals[MY + n] - reals[MY + pose]
    miss = (rx * x - ry * y - u) ** 2 + (ry * x + rx * y - v) ** 2
    slack = (POSE_SLACK * reals[SIZE + n]) ** 2 + POSE_DRIFT**2 * (u * u + v * v)
    return (miss < slack) & (
        (reals[RX + n] - rx) ** 2 + (reals[RY + n] - ry) ** 2 < FRAME_SLACK**2 * (rx * rx + ry * ry)
    )


@shared
def _fit(reals: Any, count: int, out: Any) -> None:
    """Weighted least squares. Each match's own frame counts too, so that few matches, or a line of them, are enough."""
    total, x, y, u, v = f32(1e-9), ZERO, ZERO, ZERO, ZERO
    for n in range(count):
        w = reals[KEPT + n]
        total, x, y = total + w, x + w * reals[QX + n], y + w * reals[QY + n]
        u, v = u + w * reals[MX + n], v + w * reals[MY + n]
    x, y, u, v = x / total, y / total, u / total, v / total
    xx = yy = xy = ux = uy = vx = vy = frames = rx = ry = ZERO
    for n in range(count):
        w, dx, dy, du, dv = reals[KEPT + n], reals[QX + n] - x, reals[QY + n] - y, reals[MX + n] - u, reals[MY + n] - v
        xx, xy, yy, ux, uy = xx + w * dx * dx, xy + w * dx * dy, yy + w * dy * dy, ux + w * du * dx, uy + w * du * dy
        frame = w * FRAME_WEIGHT * reals[SIZE + n] ** 2 / (reals[RX + n] ** 2 + reals[RY + n] ** 2)
        vx, vy, frames = vx + w * dv * dx, vy + w * dv * dy, frames + frame
        rx, ry = rx + frame * reals[RX + n], ry + frame * reals[RY + n]
    # The best turn and scale alone, towards which the affine map is drawn.
    cos, sin = (ux + vy + rx) / (xx + yy + frames + f32(1e-12)), (vx - uy + ry) / (xx + yy + frames + f32(1e-12))
    pull = frames + f32(0.02) * (xx + yy) + f32(1e-9)
    xx, yy, ux, uy, vx, vy = xx + pull, yy + pull, ux + pull * cos, uy - pull * sin, vx + pull * sin, vy + pull * cos
    inverse = ONE / (xx * yy - xy * xy)
    out[0], out[1] = (ux * yy - uy * xy) * inverse, (uy * xx - ux * xy) * inverse
    out[3], out[4] = (vx * yy - vy * xy) * inverse, (vy * xx - vx * xy) * inverse
    out[2], out[5] = u - out[0] * x - out[1] * y, v - out[3] * x - out[4] * y


@shared
def _miss(reals: Any, n: int, t: Any) -> float:
    """How far a match lands from its partner, squared, in the partner's pixels."""
    x, y = reals[QX + n], reals[QY + n]
    u, v = t[0] * x + t[1] * y + t[2] - reals[MX + n], t[3] * x + t[4] * y + t[5] - reals[MY + n]
    return (u * u + v * v) / reals[SIZE + n] ** 2


@shared
def _reweigh(reals: Any, count: int, t: Any) -> None:
    rx, ry = HALF * (t[0] + t[4]), HALF * (t[3] - t[1])
    for n in range(count):
        framed = (reals[RX + n] - rx) ** 2 + (reals[RY + n] - ry) ** 2 < FRAME_SLACK**2 * (rx * rx + ry * ry)
        reals[VOTES + n] = miss = _miss(reals, n, t)
        reals[KEPT + n] = reals[WEIGHT + n] * f32(framed) * max(ONE - miss / (f32(2) * FIT_SLACK**2), ZERO)


@shared
def _conclude(reals: Any, count: int, mark: Any, t: Any, out: Any) -> None:
    support, inliers, cosines, misses, nearest = f32(1e-6), ZERO, ZERO, ZERO, ZERO
    x = y = squares = ZERO
    for n in range(count):
        w, kept = reals[KEPT + n], f32(reals[KEPT + n] > 0)
        support, inliers, cosines = support + w, inliers + kept, cosines + kept * reals[COSINE + n]
        misses, nearest = misses + w * reals[VOTES + n], nearest + reals[COSINE + n]
        x, y, squares = (
            x + w * reals[QX + n],
            y + w * reals[QY + n],
            squares + w * (reals[QX + n] ** 2 + reals[QY + n] ** 2),
        )
    spread = f32(math.sqrt(max(squares / support - (x * x + y * y) / (support * support), ZERO)))
    scale = HALF * f32(math.sqrt((t[0] + t[4]) ** 2 + (t[3] - t[1]) ** 2)) + f32(1e-6)
    evidence = out[EVIDENCE:]
    evidence[SUPPORT], evidence[INLIERS] = math.log(ONE + support), math.log(ONE + inliers)
    evidence[MEAN_COSINE], evidence[NEAREST] = (cosines + LEAST_COSINE) / (inliers + ONE), nearest / f32(count)
    evidence[QUERY_SHARE], evidence[MARK_SHARE] = inliers / f32(count), min(inliers / f32(mark[COUNT_AT]), ONE)
    evidence[QUERY_SPREAD], evidence[MARK_SPREAD] = spread, min(spread * scale, HALF)
    evidence[LOG_SCALE] = min(max(math.log(scale), f32(-2)), f32(2))
    evidence[TURN] = min(abs(math.atan2(t[3] - t[1], t[0] + t[4])), f32(0.8))
    evidence[SKEW] = min(HALF * math.sqrt((t[0] - t[4]) ** 2 + (t[3] + t[1]) ** 2) / scale, HALF)
    evidence[RESIDUAL] = math.sqrt(misses / support)
    out[SIMILARITY] = max(min(support / f32(count), ONE), f32(0.01))
    out[DISTANCE] = ONE - out[SIMILARITY]
    for n in range(TRANSFORM_LENGTH if inliers < LEAST_INLIERS else 0):
        t[n] = 0
