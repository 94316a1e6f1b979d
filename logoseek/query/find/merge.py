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
        rivals = np.flatnonzero(_same_place(boxes, box)).tolist()
        if all(_completes(hit, kept[n]) for n in rivals):
            kept = [*(other for n, other in enumerate(kept) if n not in rivals), hit]
            boxes = np.vstack([np.delete(boxes, rivals, 0), box])
    return sorted(kept, key=lambda hit: -hit.score)


def with_rough(finds: list[Hit], rough: Iterable[Hit]) -> list[Hit]:
    """Merged finds, and those with rough boxes that are neither of a mark that has a match nor at the place of one."""
    matches = [hit for hit in finds if hit.verdict == "match"]
    ids, boxes = {hit.id for hit in matches}, np.array([corners(hit.query_box) for hit in matches]).reshape(-1, 4)
    fresh = [hit for hit in rough if hit.id not in ids and not _same_place(boxes, corners(hit.query_box)).any()]
    return merged([*finds, *fresh]) if fresh else finds


def _same_place(boxes: np.ndarray, box: np.ndarray) -> np.ndarray:
    return shared_area(boxes, box) > INSIDE * np.minimum(area(boxes), area(box))


def _completes(hit: Hit, piece: Hit) -> bool:
    larger = INSIDE * area(corners(hit.mark_box)) > area(corners(piece.mark_box))
    return hit.id == piece.id and larger and hit.score >= max(MATCH_SCORE, piece.score - WHOLE_SLACK)
