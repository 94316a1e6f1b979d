"""Turns the tables that ranking ends with into the results that users read."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, get_args

import numpy as np

from logoseek.indexer.matcher import MARK, SIMILARITY
from logoseek.query.ensemble import Ensemble
from logoseek.query.geometry import place_hits
from logoseek.query.plan import plan_of
from logoseek.query.rank import Ranked
from logoseek.results import Box, Difference, Hit, Pose, Relation, verdict

DECIMALS = 4
RELATIONS: tuple[Relation, ...] = get_args(Relation)
"""In the order of a judge's outputs."""
SURE_COPY = 0.6
"""The least chance at which a hit is called a copy, since people delete copies."""

Details = Callable[[int], Sequence[Any]]
"""From a mark's number to its id and metadata, first in a sequence."""


def make_hits(ranked: Ranked, ensemble: Ensemble, details: Details) -> list[list[Hit]]:
    plan, filled = plan_of(ensemble), ranked.pairs[..., MARK] >= 0
    values, similarities = (
        ranked.values[filled],
        {member.name: at + SIMILARITY for member, at in plan.outputs_at.items()},
    )
    transforms, boxes = place_hits(values, plan.transform_at, plan.proposal_at, plan.detail_at)
    rows = zip(
        filled.nonzero()[0].tolist(),
        map(details, ranked.pairs[..., MARK][filled].tolist()),
        ensemble.calibrated(values[:, plan.stages[-1].score_at]).round(DECIMALS).tolist(),
        values[:, list(similarities.values())].astype(float).round(DECIMALS).tolist(),
        _poses(transforms),
        *(map(Box._make, boxes[:, 0, side].tolist()) for side in range(2)),
        map(tuple, transforms.round(6).tolist()),
        strict=True,
    )
    hits: list[list[Hit]] = [[] for _ in filled]
    for place, (query, mark, score, members, *geometry) in enumerate(rows):
        said, relation, differences = verdict(score), None, tuple[Difference, ...]()
        if plan.relations_at >= 0:
            relation = (
                "other"
                if said == "weak"
                else _relation(values[place, plan.relations_at :][: len(RELATIONS)].tolist(), said == "match")
            )
        if relation == "variant":
            differences = tuple(Difference(Box(*a), Box(*b)) for a, b in boxes[place, 1:].tolist() if a[2])
        named = dict(zip(similarities, members, strict=True))
        hits[query].append(Hit(score, said, named, *geometry, *mark[:2], relation=relation, differences=differences))
    return hits


def _relation(log_odds: Sequence[float], match: bool) -> Relation:
    """A copy is always a match, and a match is never unrelated. A pair that had no close look has zeros."""
    odds = {relation: math.exp(min(each, 80)) for relation, each in zip(RELATIONS, log_odds, strict=True)}
    if match and odds["copy"] > SURE_COPY * sum(odds.values()):
        return "copy"
    return max(RELATIONS[match:-1], key=odds.__getitem__)


def _poses(transforms: np.ndarray) -> list[Pose]:
    a, b, _, d, e, _ = transforms.T
    mirrored = a * e < b * d
    flip = 1 - 2 * mirrored
    degrees = np.degrees(np.arctan2(d - flip * b, flip * a + e)).round(1) + 0.0
    return list(map(Pose, degrees.tolist(), mirrored.tolist()))
