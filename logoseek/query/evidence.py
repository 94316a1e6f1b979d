"""Turns the arrays that ranking ends with into the results that users read."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from logoseek.results import Box, Comparison, Pose, verdict

DECIMALS = 4


def comparisons(
    scores: np.ndarray,
    members: Mapping[str, np.ndarray],
    transforms: np.ndarray,
    query_boxes: np.ndarray,
    mark_boxes: np.ndarray,
) -> list[Comparison]:
    """`transforms` map between the unit frames of the boxes."""
    a, b, c, d, e, f = transforms.T.astype(float)
    mirrored = a * e < b * d
    flip = np.where(mirrored, -1, 1)
    degrees = np.degrees(np.arctan2(d - flip * b, flip * a + e)).round(1) + 0.0

    query_x, query_y = (query_boxes[:, :2] + query_boxes[:, 2:] / 2).T
    mark_x, mark_y = (mark_boxes[:, :2] + mark_boxes[:, 2:] / 2).T
    side = mark_boxes[:, 2:].max(1)
    a, b, d, e = np.array([a, b, d, e]) * (side / query_boxes[:, 2:].max(1))
    c, f = mark_x + side * c - a * query_x - b * query_y, mark_y + side * f - d * query_x - e * query_y

    names = list(members)
    rows = zip(
        scores.round(DECIMALS).tolist(),
        np.array(list(members.values()), float).T.round(DECIMALS).tolist(),
        map(Pose, degrees.tolist(), mirrored.tolist()),
        map(Box._make, _pixels(query_boxes)),
        map(Box._make, _pixels(mark_boxes)),
        map(tuple, np.array([a, b, c, d, e, f]).T.round(6).tolist()),
        strict=True,
    )
    return [Comparison(score, verdict(score), dict(zip(names, own, strict=True)), *rest) for score, own, *rest in rows]


def _pixels(boxes: np.ndarray) -> list[list[int]]:
    return np.maximum(np.rint(boxes), (0, 0, 1, 1)).astype(int).tolist()
