"""One hit for each place."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from logoseek.query.find.boxes import area, corners, shared_area
from logoseek.results import MATCH_SCORE, Hit

INSIDE = 0.6
"""Two boxes hold one find when they share this much of the smaller."""
WHOLE_SLACK = 0.08
"""A find gives way to a larger one of the same mark round it, if that is a match and scores within this of it."""


def merged(finds: Iterable[Hit]) -> list[Hit]:
    """The best of each set of overlapping finds, best first."""
    kept: list[Hit] = []
    boxes = np.empty((0, 4))
    for hit in sorted(finds, key=lambda hit: -hit.score):
        box = corners(hit.query_box)
        rivals = np.flatnonzero(shared_area(boxes, box) > INSIDE * np.minimum(area(boxes), area(box))).tolist()
        if all(_completes(hit, kept[n]) for n in rivals):
            kept = [*(other for n, other in enumerate(kept) if n not in rivals), hit]
            boxes = np.vstack([np.delete(boxes, rivals, 0), box])
    return sorted(kept, key=lambda hit: -hit.score)


def _completes(hit: Hit, piece: Hit) -> bool:
    larger = INSIDE * area(corners(hit.mark_box)) > area(corners(piece.mark_box))
    return hit.id == piece.id and larger and hit.score >= max(MATCH_SCORE, piece.score - WHOLE_SLACK)
