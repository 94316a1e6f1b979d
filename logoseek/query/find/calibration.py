"""From a search's score for a place to a find's.

A search is told that its query is a mark. A find tries many places that are not, and the plain ones, the words and the
pieces of words each resemble some mark by chance. A place with much detail seldom does, so it needs less likeness.
The result depends on the picture and the mark, and not on what else is indexed.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import get_args

import numpy as np

from logoseek.indexer.picture import Picture
from logoseek.query.find.boxes import area, in_pixels
from logoseek.query.find.glance import detail, glance
from logoseek.query.find.text import writing_beside
from logoseek.query.hits import DECIMALS
from logoseek.results import MATCH_SCORE, SIMILAR_SCORE, Hit, Relation, Verdict, verdict

PLAIN_PENALTY, LEAST_DETAIL, AMPLE_DETAIL = 0.11, 0.05, 6.0
SMALL_PENALTY, AMPLE_SIDE = 0.085, 80
MISFIT_PENALTY = 0.12
WRITING, TEXT_PENALTIES = (0, 0.5, 3, 8), (0, 0.06, 0.18, 0.55)
"""By the length of the writing beside the place. A word after a wordmark is forgiven, and a sentence is not."""
SIMILAR_AT, MATCH_AT = 0.41, 0.49
"""The score, less its penalties, at which each verdict begins."""
LIKENESSES, SCORES = (0, SIMILAR_AT, MATCH_AT, 1), (0, SIMILAR_SCORE, MATCH_SCORE, 1)
UNFITTING: dict[tuple[Verdict, Relation], Relation] = {("match", "other"): "part", ("similar", "copy"): "other"}
UNFITTING |= {("weak", relation): "other" for relation in get_args(Relation)}
"""What a relation becomes when the verdict changes to one that it cannot have."""


def least_likeness(score: float) -> float:
    """The lowest search score that can give a find this score."""
    return float(np.interp(score, SCORES, LIKENESSES))


def calibrated(hit: Hit, picture: Picture) -> Hit:
    box = in_pixels(hit.query_box, picture)
    amount = min(LEAST_DETAIL + detail(glance(picture.rgb, box.tolist()).edges), AMPLE_DETAIL)
    penalty = (
        PLAIN_PENALTY * math.log(AMPLE_DETAIL / amount)
        + SMALL_PENALTY * math.log(AMPLE_SIDE / min(math.sqrt(area(box)), AMPLE_SIDE))
        + MISFIT_PENALTY * (1 - hit.members.get("outline", hit.score))
        + np.interp(writing_beside(picture.rgb, box), WRITING, TEXT_PENALTIES)
    )
    score = round(float(np.interp(hit.score - penalty, LIKENESSES, SCORES)), DECIMALS)
    said = verdict(score)
    relation = hit.relation and UNFITTING.get((said, hit.relation), hit.relation)
    return replace(
        hit, score=score, verdict=said, relation=relation, differences=hit.differences * (relation == "variant")
    )
