"""Telling the user of a search that a find would suit the picture better."""

from __future__ import annotations

from collections.abc import Sequence

import cv2

from logoseek.indexer.picture import Picture
from logoseek.results import Hit

LEAST_SIDES = (300, 480)
LEAST_COMPONENTS = 12
EDGE_THRESHOLDS = (40, 100)


def looks_whole(picture: Picture) -> bool:
    """Whether a working picture is of something large with many things in it, as a page is and a mark seldom is."""
    short, long = sorted(picture.size)
    if short < LEAST_SIDES[0] or long < LEAST_SIDES[1]:
        return False
    return cv2.connectedComponents(cv2.Canny(picture.rgb, *EDGE_THRESHOLDS))[0] > LEAST_COMPONENTS


def has_match(hits: Sequence[Hit]) -> bool:
    return any(hit.verdict == "match" for hit in hits)
