"""Turns the tables that ranking ends with into the results that users read."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from logoseek.indexer.matcher import MARK, QUERY_PART, SIMILARITY, TRANSFORM_LENGTH
from logoseek.query.ensemble import Ensemble
from logoseek.query.kernels.pairing import MARK_BOX_AT
from logoseek.query.plan import plan_of
from logoseek.query.probe import Query
from logoseek.query.rank import Ranked
from logoseek.results import Box, Hit, Pose, verdict

DECIMALS = 4

Details = Callable[[int], Sequence[Any]]
"""From a mark's number to its id and metadata, first in a sequence."""


def make_hits(ranked: Ranked, queries: Sequence[Query], ensemble: Ensemble, details: Details) -> list[list[Hit]]:
    plan, filled = plan_of(ensemble), ranked.pairs[..., MARK] >= 0
    pairs, values = ranked.pairs[filled], ranked.values[filled].astype(float)
    query_boxes = np.concatenate([query.boxes for query in queries])[pairs[:, QUERY_PART]]
    mark_boxes = values[:, MARK_BOX_AT : MARK_BOX_AT + 4]
    transforms = values[:, plan.transform_at : plan.transform_at + TRANSFORM_LENGTH]
    similarities = {member.name: at + SIMILARITY for member, at in plan.outputs_at.items()}
    rows = zip(
        filled.nonzero()[0].tolist(),
        map(details, pairs[:, MARK].tolist()),
        ensemble.calibrated(values[:, plan.stages[-1].score_at]).round(DECIMALS).tolist(),
        values[:, list(similarities.values())].round(DECIMALS).tolist(),
        _poses(transforms),
        _pixels(query_boxes),
        _pixels(mark_boxes),
        map(tuple, _between_pixels(transforms, query_boxes, mark_boxes).round(6).tolist()),
        strict=True,
    )
    hits: list[list[Hit]] = [[] for _ in queries]
    for query, mark, score, members, *geometry in rows:
        named = dict(zip(similarities, members, strict=True))
        hits[query].append(Hit(score, verdict(score), named, *geometry, mark[0], mark[1]))  # type: ignore[call-arg]
    return hits


def _poses(transforms: np.ndarray) -> list[Pose]:
    a, b, _, d, e, _ = transforms.T
    mirrored = a * e < b * d
    flip = 1 - 2 * mirrored
    degrees = np.degrees(np.arctan2(d - flip * b, flip * a + e)).round(1) + 0.0
    return list(map(Pose, degrees.tolist(), mirrored.tolist()))


def _between_pixels(transforms: np.ndarray, query_boxes: np.ndarray, mark_boxes: np.ndarray) -> np.ndarray:
    """From transforms between the unit frames of the boxes, to transforms between the pixels of the originals."""
    maps = transforms.reshape(-1, 2, 3) * mark_boxes[:, 2:].max(1)[:, None, None]
    maps[..., :2] /= query_boxes[:, 2:].max(1)[:, None, None]
    query_middles, mark_middles = (boxes[:, :2] + boxes[:, 2:] / 2 for boxes in (query_boxes, mark_boxes))
    maps[..., 2] += mark_middles - (maps[..., :2] * query_middles[:, None]).sum(2)
    return maps.reshape(-1, TRANSFORM_LENGTH)


def _pixels(boxes: np.ndarray) -> list[Box]:
    return list(map(Box._make, np.maximum(np.rint(boxes), (0, 0, 1, 1)).astype(int).tolist()))
