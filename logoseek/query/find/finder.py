"""A find from end to end. Places are confirmed in rounds, for as long as a round finds something new."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from logoseek.errors import UsageError
from logoseek.query.find.boxes import Place, area, in_pixels, overlap, shared_area
from logoseek.query.find.calibration import calibrated
from logoseek.query.find.confirm import confirm, light_request
from logoseek.query.find.merge import INSIDE, merged, with_rough
from logoseek.query.find.recognition import recognised, recogniser
from logoseek.query.find.scan import Scan
from logoseek.query.find.screen import screen
from logoseek.query.find.votes import voted
from logoseek.query.presets import DEFAULT
from logoseek.query.request import Request
from logoseek.query.search import Searcher
from logoseek.results import MATCH_SCORE, Hit

OPTIONS = ("preset", "where", "crop", "min_score")
ROUND, ROUND_PER_MEGAPIXEL = 4, 0.5
VOTED_SHARE = 0.4
"""A round takes this many places that keypoints propose, for each box."""
LEAST_ROUNDS = 2
SAME_PLACE = 0.75
FRUITLESS_TRIES = 3
"""So many places may suggest one mark in vain. A page repeats its icons and words, which would take every turn."""


def find_request(options: dict[str, Any]) -> Request:
    if unknown := [name for name in options if name not in OPTIONS]:
        raise UsageError(f"a find has no option {unknown[0]!r}; it has {', '.join(OPTIONS)}")
    options = {"min_score": MATCH_SCORE} | options
    if (request := Request(**options)).ensemble.carried:
        raise UsageError(
            f"the preset {request.ensemble.name!r} compares whole marks, so it is for a search and not a find"
        )
    return request


def find_in(searcher: Searcher, scan: Scan, request: Request) -> list[Hit]:
    """A hit for each place where a mark occurs, best first."""
    if embedding := recogniser(request.ensemble):
        # Embedding each place as well would take five times as long, and find hardly more.
        aligned = _aligned(searcher, scan, replace(request, preset=DEFAULT))
        finds = with_rough(aligned, recognised(searcher, scan.picture, embedding, request))
    else:
        finds = _aligned(searcher, scan, request)
    return [hit for hit in finds if hit.score >= request.min_score]


def _aligned(searcher: Searcher, scan: Scan, request: Request) -> list[Hit]:
    light, (rows, columns, _) = light_request(request), scan.picture.rgb.shape
    size = round(ROUND + ROUND_PER_MEGAPIXEL * rows * columns / 1e6)
    boxes, votes = Queue(screen(searcher, scan, request)), Queue(voted(searcher, scan.groups, (rows, columns), request))
    rounds = matches = 0
    finds: list[Hit] = []
    while True:
        fresh = []
        for queue, count in ((votes, round(VOTED_SHARE * size)), (boxes, size)):
            fresh += (places := queue.take(count))
            finds += [calibrated(hit, scan.picture) for hit in confirm(searcher, scan.picture, places, light)]
            found = [in_pixels(hit.query_box, scan.picture) for hit in merged(finds) if hit.verdict == "match"]
            votes.settle(found)
            boxes.settle(found)
        if not fresh or ((rounds := rounds + 1) >= LEAST_ROUNDS and len(found) <= matches):
            return merged(finds)
        matches = len(found)


class Queue:
    """Places in order of prior, less those that another has answered for."""

    def __init__(self, places: Iterable[Place]) -> None:
        self._places = sorted(places, key=lambda place: -place.prior)
        self._boxes = np.array([place.box for place in self._places]).reshape(-1, 4)
        self._nearest = np.array([place.nearest for place in self._places])
        self._waiting, self._tried, self._barred = (np.full(len(self._places), flag) for flag in (True, False, False))
        self._fruitful: set[int | str] = set()

    def take(self, count: int) -> list[Place]:
        taken: list[Place] = []
        while len(taken) < count and (ready := self._waiting & ~self._barred).any():
            taken.append(place := self._places[first := ready.argmax()])
            self._waiting &= overlap(self._boxes, place.box) <= SAME_PLACE
            self._tried[first], alike = True, self._nearest == place.nearest
            if place.nearest not in self._fruitful and np.count_nonzero(self._tried & alike) >= FRUITLESS_TRIES:
                self._barred |= alike
        return taken

    def settle(self, found: Sequence[np.ndarray]) -> None:
        """Drop the places within these boxes of matches, and let the marks that led to them be tried again."""
        for box in found:
            within = shared_area(self._boxes, box) > INSIDE * area(self._boxes)
            self._waiting &= ~within
            self._fruitful.update(self._nearest[within & self._tried].tolist())
        self._barred &= ~np.isin(self._nearest, list(self._fruitful))
