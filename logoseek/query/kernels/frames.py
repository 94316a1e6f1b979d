"""Alignments, restated between the whole query and the whole mark, for members that describe only the first part."""

from __future__ import annotations

from typing import Any

from logoseek.indexer.matcher import MARK, TRANSFORM_LENGTH
from logoseek.query.kernels.outline import BEND_LENGTH, basis
from logoseek.query.kernels.pairing import MARK_BOX_AT, MARK_WHOLE_AT, QUERY_BOX_AT, QUERY_WHOLE_AT
from logoseek.runtime.jit import shared
from logoseek.runtime.kernel import Block, Kernel, f32

TO_BOX = TRANSFORM_LENGTH
"""An alignment is a transform, and then a scale and a shift on each axis into the box over which it bends."""
BEND = TO_BOX + 4
PROPOSAL = BEND + BEND_LENGTH
"""Last comes the transform that the keypoints propose, or zeros."""
ALIGNMENT_LENGTH = PROPOSAL + TRANSFORM_LENGTH
BEND_REACH = f32(0.55)
"""Beyond its box, a polynomial would run wild."""


@shared
def between_wholes(item: int, block: Block, pairs: Any, values: Any, sources: tuple, out_at: int) -> None:
    """`sources` says where the parts' transform, its bend and the proposal start. The last two may be -1."""
    if pairs[item, MARK] < 0:
        return
    (transform_at, bend_at, proposal_at), row = sources, values[item]
    transform, out, query, mark = row[transform_at:], row[out_at:], row[QUERY_BOX_AT:], row[MARK_BOX_AT:]
    query_whole, mark_whole = row[QUERY_WHOLE_AT:], row[MARK_WHOLE_AT:]
    zoom, shrink = _side(query_whole) / _side(query), _side(mark) / _side(mark_whole)
    x, y = _offset(query_whole, query, 0) / _side(query), _offset(query_whole, query, 1) / _side(query)
    for axis in range(2):
        a, b, c = transform[3 * axis], transform[3 * axis + 1], transform[3 * axis + 2]
        out[3 * axis], out[3 * axis + 1] = a * zoom * shrink, b * zoom * shrink
        out[3 * axis + 2] = (a * x + b * y + c) * shrink + _offset(mark, mark_whole, axis) / _side(mark_whole)
        out[TO_BOX + 2 * axis] = _side(query_whole) / query[2 + axis]
        out[TO_BOX + 2 * axis + 1] = _offset(query_whole, query, axis) / query[2 + axis]
    for n in range(BEND_LENGTH):
        out[BEND + n] = row[bend_at + n] * shrink if bend_at >= 0 else 0
    for n in range(TRANSFORM_LENGTH):
        out[PROPOSAL + n] = row[proposal_at + n] if proposal_at >= 0 else 0


@shared
def _side(box: Any) -> float:
    return max(box[2], box[3])


@shared
def _offset(box: Any, origin: Any, axis: int) -> float:
    """From the middle of `origin` to the middle of `box`."""
    return box[axis] - origin[axis] + f32(0.5) * (box[2 + axis] - origin[2 + axis])


@shared
def bend_of(alignment: Any, x: float, y: float) -> tuple[float, float]:
    """How far the bend moves a point of the query from where the transform puts it."""
    u = min(max(alignment[TO_BOX] * x + alignment[TO_BOX + 1], -BEND_REACH), BEND_REACH)
    v = min(max(alignment[TO_BOX + 2] * y + alignment[TO_BOX + 3], -BEND_REACH), BEND_REACH)
    _, _, _, xx, xy, yy, xxx, xxy, xyy, yyy = basis(u, v)
    c, d = alignment[BEND:], alignment[BEND + 1 :]
    return (
        c[0] * xx + c[2] * xy + c[4] * yy + c[6] * xxx + c[8] * xxy + c[10] * xyy + c[12] * yyy,
        d[0] * xx + d[2] * xy + d[4] * yy + d[6] * xxx + d[8] * xxy + d[10] * xyy + d[12] * yyy,
    )


BETWEEN_WHOLES = Kernel(between_wholes, microseconds=0.1)
