"""Puts places through the ranker as one batch, each as a light query, and gives the hits in the original's pixels."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

import numpy as np

from logoseek.errors import PictureError
from logoseek.indexer import poses
from logoseek.indexer.picture import Picture
from logoseek.query.ensemble import Ensemble
from logoseek.query.find.boxes import Place
from logoseek.query.find.calibration import least_likeness
from logoseek.query.probe import Query, describe_query
from logoseek.query.request import Request
from logoseek.query.search import Searcher
from logoseek.results import MATCH_SCORE, Hit

MARGIN_PIXELS, MARGIN_SHARE = 2, 0.04
SHORTLISTED, VOTED, SIEVED, HITS = 16, 2, 3, 2
"""A place is worth few candidates: screening has shown that it lies near some mark."""


def light_request(request: Request) -> Request:
    """Matches come back whatever the least score, since they decide which places are tried next."""
    least = least_likeness(min(request.min_score, MATCH_SCORE))
    return replace(request, k=HITS, preset=_light(request.ensemble), min_score=least)


@lru_cache(16)
def _light(ensemble: Ensemble) -> Ensemble:
    """The same scores for fewer candidates. Only a posed shortlist is sure enough to be cut so short."""
    if not ensemble.posed:
        return ensemble
    shortlists = [
        replace(each, size=min(each.size, VOTED if each.local else SHORTLISTED), least=None)
        for each in ensemble.shortlists
    ]
    stages = [replace(stage, keep=stage.keep and min(stage.keep, SIEVED)) for stage in ensemble.stages]
    return replace(ensemble, shortlists=shortlists, stages=stages)


def confirm(searcher: Searcher, picture: Picture, places: Sequence[Place], request: Request) -> list[Hit]:
    """The best few marks for each place that is not blank, scored as a search would. `request` is a light one."""
    queries, named = [], sorted({place.nearest for place in places if isinstance(place.nearest, str)})
    for place in places:
        with suppress(PictureError):
            queries.append(_upright(describe_query(_cut(picture, place.box), request.ensemble), request.ensemble))
    answers = searcher.find(replace(request, among=named or None), queries) if queries else []
    return [hit for found in answers for hit in found.hits]


def _cut(picture: Picture, box: np.ndarray) -> Picture:
    """The working picture of a box and a little of its ground."""
    left, top, right, bottom = box.tolist()
    margin = MARGIN_PIXELS + round(MARGIN_SHARE * min(right - left, bottom - top))
    left, top = max(0, left - margin), max(0, top - margin)
    piece = Picture.read(picture.rgb[top : bottom + margin, left : right + margin])
    (x, y, width, height), (u, v, w, h) = picture.region, piece.region
    across, down = width / picture.rgb.shape[1], height / picture.rgb.shape[0]
    return Picture(piece.rgb, (x + (left + u) * across, y + (top + v) * down, w * across, h * down), picture.size)


def _upright(query: Query, ensemble: Ensemble) -> Query:
    """Look only the upright parts up in FAISS. Pairing still tries every pose."""
    for shortlist in ensemble.shortlists:
        if shortlist.posed and shortlist.key in query.probes:
            query.probes[shortlist.key] = np.delete(query.probes[shortlist.key], np.s_[1 : len(poses.LOOKED_UP)], 0)
    return query
