"""From the values that ranking ends with to places in the originals' pixels, for a whole batch in one call."""

from __future__ import annotations

import math

import numpy as np

from logoseek.indexer.matcher import TRANSFORM_LENGTH
from logoseek.query.kernels.detail import BY_KEYPOINTS, DIFFERENCE_BOXES, MOST_DIFFERENCES, SHARED_BOX, TRANSFORM
from logoseek.query.kernels.pairing import MARK_BOX_AT, MARK_WHOLE_AT, POSE_AT, QUERY_BOX_AT, QUERY_WHOLE_AT
from logoseek.runtime.jit import compiled

Four = tuple[float, float, float, float]


@compiled
def place_hits(
    values: np.ndarray, transform_at: int, proposal_at: int, detail_at: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's transform, and its pairs of a query's box and a mark's: what matched, and then each difference.

    A difference that is not there has no width. `proposal_at` and `detail_at` are -1 where there is none.
    """
    transforms, boxes = (
        np.empty((len(values), TRANSFORM_LENGTH)),
        np.zeros((len(values), 1 + MOST_DIFFERENCES, 2, 4), np.int64),
    )
    for n in range(len(values)):
        row, transform = values[n], transforms[n]
        query, mark, source = _four(row, QUERY_BOX_AT), _four(row, MARK_BOX_AT), transform_at
        query_whole, mark_whole = _four(row, QUERY_WHOLE_AT), _four(row, MARK_WHOLE_AT)
        by_keypoints = detail_at >= 0 and row[detail_at + BY_KEYPOINTS] > 0
        if by_keypoints:
            query, mark, source = query_whole, mark_whole, detail_at + TRANSFORM
        elif transform_at == POSE_AT and proposal_at >= 0 and (row[proposal_at] != 0 or row[proposal_at + 1] != 0):
            query, mark, source = query_whole, mark_whole, proposal_at
        _between_pixels(row[source:], query, mark, transform)
        if by_keypoints:
            shared = _from_unit_frame(_four(row, detail_at + SHARED_BOX), query_whole)
            query, mark = _within(shared, query_whole), _within(_moved(shared, transform), mark_whole)
        _write(query, mark, boxes[n, 0])
        for place in range(MOST_DIFFERENCES if detail_at >= 0 else 0):
            box = _from_unit_frame(_four(row, detail_at + DIFFERENCE_BOXES + 4 * place), query_whole)
            if box[2] > 0:
                _write(box, _moved(box, transform), boxes[n, 1 + place])
    return transforms, boxes


@compiled
def _four(row: np.ndarray, at: int) -> Four:
    return np.float64(row[at]), np.float64(row[at + 1]), np.float64(row[at + 2]), np.float64(row[at + 3])


@compiled
def _between_pixels(transform: np.ndarray, query: Four, mark: Four, out: np.ndarray) -> None:
    """From a transform between the unit frames of two boxes, to one between the pixels of the originals."""
    (x, y, width, height), (u, v, wide, high), side = query, mark, max(mark[2], mark[3])
    for at, middle in ((0, u + wide / 2), (3, v + high / 2)):
        out[at], out[at + 1] = transform[at] * side / max(width, height), transform[at + 1] * side / max(width, height)
        out[at + 2] = transform[at + 2] * side + middle - out[at] * (x + width / 2) - out[at + 1] * (y + height / 2)


@compiled
def _from_unit_frame(bounds: Four, whole: Four) -> Four:
    (left, top, right, bottom), (x, y, width, height), side = bounds, whole, max(whole[2], whole[3])
    return x + width / 2 + left * side, y + height / 2 + top * side, (right - left) * side, (bottom - top) * side


@compiled
def _moved(box: Four, t: np.ndarray) -> Four:
    """The box round a transformed box."""
    x, y = box[0] + box[2] / 2, box[1] + box[3] / 2
    wide, high = abs(t[0] * box[2]) + abs(t[1] * box[3]), abs(t[3] * box[2]) + abs(t[4] * box[3])
    return t[0] * x + t[1] * y + t[2] - wide / 2, t[3] * x + t[4] * y + t[5] - high / 2, wide, high


@compiled
def _within(box: Four, outer: Four) -> Four:
    right, bottom = outer[0] + outer[2], outer[1] + outer[3]
    x, y = min(max(box[0], outer[0]), right - 1), min(max(box[1], outer[1]), bottom - 1)
    return x, y, min(box[0] + box[2], right) - x, min(box[1] + box[3], bottom) - y


@compiled
def _write(query: Four, mark: Four, out: np.ndarray) -> None:
    for side, (x, y, width, height) in enumerate((query, mark)):
        out[side, 0], out[side, 1] = max(math.floor(x + 0.5), 0), max(math.floor(y + 0.5), 0)
        out[side, 2], out[side, 3] = max(round(width + min(x, 0)), 1), max(round(height + min(y, 0)), 1)
