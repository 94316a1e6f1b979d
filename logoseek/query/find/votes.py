"""Places that local features propose, for marks that no clean box holds.

A picture's keypoints are dealt into groups of neighbours, and again, in wider groups, from each larger scale up. Each
group is a query with keypoints alone. Where its matches agree on a map, the mark's box, mapped back, is a place.
"""

from __future__ import annotations

from collections.abc import Iterator

import cv2
import numpy as np

from logoseek.indexer.keypoints import SCALE, X, Y, find_keypoints
from logoseek.query.ensemble import Ensemble, Shortlist, Stage
from logoseek.query.find.boxes import Place, area, corners
from logoseek.query.kernels.keypoints import POINTS
from logoseek.query.keypoints import packed
from logoseek.query.presets import KEYPOINTS
from logoseek.query.probe import Query
from logoseek.query.request import Request
from logoseek.query.search import LARGEST_BATCH, Searcher
from logoseek.results import Hit

HALVED_ABOVE = 1_500_000
KEYPOINTS_EACH, KEYPOINTS_PER_MEGAPIXEL = 600, 500
SCALE_STEP = 2
VOTES = Shortlist({KEYPOINTS: 1}, size=4)
VOTING = Ensemble("voting", [Stage({KEYPOINTS: 1})], [VOTES])
LEAST_SUPPORT = 2.5
LEAST_INSIDE, LEAST_SIDE = 0.25, 12
"""A place needs this share of its mark inside the picture, and a side of so many pixels."""


def groups_of(rgb: np.ndarray) -> list[Query]:
    grey, zoom = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), 2 if rgb.shape[0] * rgb.shape[1] > HALVED_ABOVE else 1
    if zoom > 1:
        grey = cv2.resize(
            grey, (max(1, grey.shape[1] // zoom), max(1, len(grey) // zoom)), interpolation=cv2.INTER_AREA
        )
    points, descriptors = find_keypoints(grey, round(KEYPOINTS_EACH + KEYPOINTS_PER_MEGAPIXEL * rgb.size / 3e6))
    points[:, [X, Y, SCALE]] *= zoom
    queries, rows, scale = [], np.arange(len(points)), zoom * SCALE_STEP
    while len(rows):
        queries += [_query(points[group], descriptors[group]) for group in _neighbours(points, rows)]
        rows, scale = rows[points[rows, SCALE] >= scale] if len(rows) > POINTS else rows[:0], scale * SCALE_STEP
    return queries


def _neighbours(points: np.ndarray, rows: np.ndarray) -> Iterator[np.ndarray]:
    """Cut across the longer side, into whole numbers of groups, until each is one."""
    if (groups := -(-len(rows) // POINTS)) == 1:
        yield rows
        return
    places = points[rows][:, [X, Y]]
    rows = rows[np.argsort(places[:, np.ptp(places, axis=0).argmax()], kind="stable")]
    for half in np.split(rows, [len(rows) * (groups // 2) // groups]):
        yield from _neighbours(points, half)


def _query(points: np.ndarray, descriptors: np.ndarray) -> Query:
    low = points[:, [X, Y]].min(0)
    side = float(np.ptp(points[:, [X, Y]], axis=0).max() + 1)
    points[:, [X, Y]] -= low
    features = {KEYPOINTS.column: packed(points, descriptors, side, side, 1.0, 1.0)[None]}
    return Query(np.array([[*low, side, side]], np.float32), features, {VOTES.key: VOTES.vectors(features)}, {})


def voted(searcher: Searcher, groups: list[Query], shape: tuple[int, ...], request: Request) -> list[Place]:
    """A place's prior is its support: about how many good matches agree on it."""
    voting, found = Request(2, preset=VOTING, where=request.where), []
    for start in range(0, len(groups), LARGEST_BATCH):
        some = groups[start : start + LARGEST_BATCH]
        for group, answer in zip(some, searcher.find(voting, some), strict=True):
            for hit in answer.hits:
                support = hit.members[KEYPOINTS.name] * len(group.probes[VOTES.key])
                if support >= LEAST_SUPPORT and (box := _mapped_back(hit, shape)) is not None:
                    found.append(Place(box, support, hit.id))
    return found


def _mapped_back(hit: Hit, shape: tuple[int, ...]) -> np.ndarray | None:
    left, top, right, bottom = corners(hit.mark_box)
    back = cv2.invertAffineTransform(np.reshape(hit.transform, (2, 3)))
    points = back @ [(left, right, left, right), (top, top, bottom, bottom), (1, 1, 1, 1)]
    whole = np.concatenate([points.min(1), points.max(1)])
    box = whole.clip(0, (shape[1], shape[0]) * 2).round().astype(np.int32)
    return box if area(box) > LEAST_INSIDE * area(whole) and min(box[2:] - box[:2]) >= LEAST_SIDE else None
