"""Finds that SigLIP makes alone: marks in photographs that are too bent, lit or hidden to be aligned.

One pass of the model embeds the picture and each window on it. So a box is only as sharp as a window, and there is no
alignment to show.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from functools import lru_cache

import numpy as np

from logoseek.indexer.embedding import Embedding, padded_square, whitened
from logoseek.indexer.picture import Picture
from logoseek.indexer.siglip import SIDE, WINDOW_BOXES, Siglip
from logoseek.query.ensemble import Ensemble, Shortlist, Stage
from logoseek.query.find.boxes import area, shared_area
from logoseek.query.hits import DECIMALS
from logoseek.query.pictureless import unranked
from logoseek.query.presets import deep
from logoseek.query.probe import Query
from logoseek.query.request import Request
from logoseek.query.search import Searcher
from logoseek.results import MATCH_SCORE, SIMILAR_SCORE, Box, Hit, verdict

HITS = 2
BONUSES = np.interp(np.sqrt(area(WINDOW_BOXES)), (0.3, 0.4, 1), (0, 0.05, 0.1))
"""A larger window holds more besides the mark, and there are fewer such to resemble one by chance."""
COSINES, SCORES = (0, 0.46, 0.53, 1.1), (0, SIMILAR_SCORE, MATCH_SCORE, 0.9)
SAME_PLACE = 0.08
"""A mark's box spans the best of its smallest windows, and those that overlap it and come within this of it."""


def recogniser(ensemble: Ensemble) -> Embedding | None:
    """The embedding of the `deep` preset, if its model is SigLIP."""
    for member in ensemble.members:
        if isinstance(member, Embedding) and ensemble == deep(member.model) and isinstance(member.encoder(), Siglip):
            return member
    return None


def recognised(searcher: Searcher, picture: Picture, embedding: Embedding, request: Request) -> list[Hit]:
    """The one mark that a window is nearest to. Each window knows of the rest, so the next are only its relatives."""
    ensemble, model = _alone(embedding), embedding.encoder()
    assert isinstance(model, Siglip)
    rows = whitened(model.windows([padded_square(picture.rgb, SIDE)])[0]).astype(embedding.dtype)
    inside = [n for n, box in enumerate(WINDOW_BOXES) if min(_in_original(box, picture)[2:]) > 0]
    queries = [_query({embedding.column: rows[n, None]}, ensemble.shortlists[0]) for n in inside]
    answers = searcher.find(Request(HITS, preset=ensemble, where=request.where), queries)
    cosines: dict[str, np.ndarray] = defaultdict(lambda: np.full(len(rows), -1.0))
    metas = {}
    for window, answer in zip(inside, answers, strict=True):
        for hit in answer.hits:
            cosines[hit.id][window], metas[hit.id] = hit.members[embedding.name], hit.meta
    best = sorted(metas, key=lambda id: -(cosines[id] + BONUSES).max())[:1]
    return [_hit(unranked(id, metas[id]), cosines[id], picture) for id in best]


@lru_cache(4)
def _alone(embedding: Embedding) -> Ensemble:
    return Ensemble("recognition", [Stage({embedding: 1})], [Shortlist({embedding: 1}, size=2 * HITS)])


def _query(features: dict[str, np.ndarray], shortlist: Shortlist) -> Query:
    return Query(np.array([[0, 0, SIDE, SIDE]], np.float32), features, {shortlist.key: shortlist.vectors(features)}, {})


def _hit(mark: Hit, cosines: np.ndarray, picture: Picture) -> Hit:
    score = round(float(np.interp((cosines + BONUSES).max(), COSINES, SCORES)), DECIMALS)
    smallest = np.where(BONUSES[cosines > 0].min() == BONUSES, cosines, -1)
    beside = shared_area(WINDOW_BOXES, WINDOW_BOXES[smallest.argmax()]) > 0
    spanned = WINDOW_BOXES[beside & (smallest > smallest.max() - SAME_PLACE)]
    box = _in_original(np.concatenate([spanned[:, :2].min(0), spanned[:, 2:].max(0)]), picture)
    members = {Embedding.name: float(cosines.max())}
    return replace(mark, score=score, verdict=verdict(score), members=members, query_box=box)


def _in_original(shares: np.ndarray, picture: Picture) -> Box:
    """From shares of the padded square."""
    x, y, width, height = picture.region
    size = np.array([width, height] * 2)
    left, top, right, bottom = np.rint(((shares - 0.5) * size.max() + size / 2).clip(0, size) + (x, y) * 2).astype(int)
    return Box(int(left), int(top), int(right - left), int(bottom - top))
