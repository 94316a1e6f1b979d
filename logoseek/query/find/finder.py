"""A find from end to end. Places are confirmed in rounds, for as long as a round finds something new."""

from __future__ import annotations

from itertools import compress
from typing import Any

import numpy as np

from logoseek.errors import UsageError
from logoseek.query.find.boxes import area, in_pixels, overlap, shared_area
from logoseek.query.find.calibration import calibrated
from logoseek.query.find.confirm import confirm, light_request
from logoseek.query.find.merge import INSIDE, merged
from logoseek.query.find.scan import Scan
from logoseek.query.find.screen import Place, screen
from logoseek.query.request import Request
from logoseek.query.search import Searcher
from logoseek.results import MATCH_SCORE, Hit

OPTIONS = ("preset", "where", "crop", "min_score")
ROUND, ROUND_PER_MEGAPIXEL = 4, 0.5
LEAST_ROUNDS = 2
SAME_PLACE = 0.75


def find_request(options: dict[str, Any]) -> Request:
    if unknown := [name for name in options if name not in OPTIONS]:
        raise UsageError(f"a find has no option {unknown[0]!r}; it has {', '.join(OPTIONS)}")
    options = {"min_score": MATCH_SCORE} | options
    return Request(**options)


def find_in(searcher: Searcher, scan: Scan, request: Request) -> list[Hit]:
    """A hit for each place where a mark occurs, best first."""
    light, (rows, columns, _) = light_request(request), scan.picture.rgb.shape
    size = round(ROUND + ROUND_PER_MEGAPIXEL * rows * columns / 1e6)
    waiting = sorted(screen(searcher, scan, request), key=lambda place: -place.promise)
    rounds = matches = 0
    finds: list[Hit] = []
    while waiting:
        places, waiting = _next_round(waiting, size)
        for hits in confirm(searcher, scan.picture, places, light):
            finds += [calibrated(hit, scan.picture) for hit in hits]
        found = [in_pixels(hit.query_box, scan.picture) for hit in merged(finds) if hit.verdict == "match"]
        if (rounds := rounds + 1) >= LEAST_ROUNDS and len(found) <= matches:
            break
        matches = len(found)
        waiting = _outside(waiting, found)
    return [hit for hit in merged(finds) if hit.score >= request.min_score]


def _next_round(waiting: list[Place], size: int) -> tuple[list[Place], list[Place]]:
    """The first places, and those left to wait. A place stands for any that are about the same."""
    boxes, left = np.array([place.box for place in waiting]), np.ones(len(waiting), bool)
    places: list[Place] = []
    while left.any() and len(places) < size:
        places.append(waiting[left.argmax()])
        left &= overlap(boxes, places[-1].box) <= SAME_PLACE
    return places, list(compress(waiting, left))


def _outside(places: list[Place], found: list[np.ndarray]) -> list[Place]:
    """The places that do not lie within a find."""
    if not places or not found:
        return places
    boxes = np.array([place.box for place in places])
    within = shared_area(boxes[:, None], np.array(found)).max(1) > INSIDE * area(boxes)
    return list(compress(places, ~within))
