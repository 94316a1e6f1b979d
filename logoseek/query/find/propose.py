"""Where a mark might be, from the picture alone: boxes round clumps that stand apart from their surroundings.

The picture is cut at several levels of grey and of colour, and at its edges. Each cut is clumped on its own. A box is
likelier the more cuts give it, as a maximally stable region is.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import cv2
import numpy as np

from logoseek.query.find.boxes import BOTTOM, LEFT, RIGHT, TOP, overlap
from logoseek.query.find.clumps import clumps, components, overlapping
from logoseek.runtime.jit import compiled

DOUBLED_BELOW, HALVED_ABOVE = 120_000, 1_500_000
"""Boxes are sought at twice the size in a picture of fewer pixels, and at half the size in one of more."""
GREY_LEVELS = (50, 95, 140, 185, 225)
CHROMA_LEVELS = (112, 144)
EDGE_THRESHOLDS = (80, 200)
SHORTEST_SIDE, SHORTEST_LONG_SIDE = 9, 18
WIDEST, TALLEST = 12, 4
"""The most that one side may be of the other."""
LEAST_APART, MOST_APART = 1.05, 3.0
"""The cost that ends a clump, over the cost that formed it."""
AMPLE_SIDE, AMPLE_CLEARANCE = 70, 24
"""A clump counts for less while its short side, with the clear space round it, is shorter."""
WHOLE_PRIOR = 5.0
SAME_BOX, FURTHEST_CENTRES = 0.85, 64
BOXES, BOXES_PER_MEGAPIXEL = 120, 70
BOXES_COMPARED = 8
"""Support is counted among this many times the boxes that are wanted."""


def propose(rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(n, 4) boxes, likeliest first, and their positive priors. The whole picture is among them."""
    height, width = rgb.shape[:2]
    zoom = 2 if height * width < DOUBLED_BELOW else 0.5 if height * width > HALVED_ABOVE else 1
    wanted = round(BOXES + BOXES_PER_MEGAPIXEL * height * width / 1e6)
    found = [(np.array([[0, 0, width, height]], float), np.array([WHOLE_PRIOR]))]
    for cut in _cuts(rgb if zoom == 1 else cv2.resize(rgb, None, fx=zoom, fy=zoom)):
        boxes, formed, ended = clumps(cut)
        priors = _priors(boxes, formed, ended, 1 / min(zoom, 1))
        found.append((boxes[priors > 0] / zoom, priors[priors > 0]))
    boxes, priors = map(np.concatenate, zip(*found, strict=True))
    boxes, priors = _best(boxes, priors, BOXES_COMPARED * wanted)
    boxes = np.minimum(np.ceil(boxes - (0.5, 0.5, 0, 0)), (width, height) * 2).astype(np.int32)
    return _best(boxes, priors * _support(boxes), wanted)


def _best(boxes: np.ndarray, priors: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    order = np.argsort(-priors, kind="stable")[: min(most, int(np.count_nonzero(priors)))]
    return boxes[order], priors[order]


def _cuts(rgb: np.ndarray) -> Iterator[np.ndarray]:
    """The components of each cut."""
    grey, *chromas = cv2.split(cv2.cvtColor(rgb, cv2.COLOR_RGB2YCrCb))
    for level in GREY_LEVELS:
        yield from components(grey, level)
    for chroma in chromas:
        yield components(chroma, CHROMA_LEVELS[0])[1]
        yield components(chroma, CHROMA_LEVELS[1])[0]
    yield components(cv2.Canny(grey, *EDGE_THRESHOLDS), 0)[0]


@compiled
def _priors(boxes: np.ndarray, formed: np.ndarray, ended: np.ndarray, pixel: float) -> np.ndarray:
    """How far apart each clump stands, with less for a small one, and 0 for one that cannot be a mark."""
    priors = np.zeros(len(boxes))
    for n in range(len(boxes)):
        width, height = pixel * (boxes[n, RIGHT] - boxes[n, LEFT]), pixel * (boxes[n, BOTTOM] - boxes[n, TOP])
        short, apart = min(width, height), (pixel * ended[n] + 1) / (pixel * formed[n] + 1)
        large = short >= SHORTEST_SIDE and max(width, height) >= SHORTEST_LONG_SIDE
        if large and width <= WIDEST * height and height <= TALLEST * width and apart > LEAST_APART:
            room = short + min(pixel * ended[n], AMPLE_CLEARANCE)
            priors[n] = math.log(min(apart, MOST_APART)) * min(room / AMPLE_SIDE, 1.0)
    return priors


def _support(boxes: np.ndarray) -> np.ndarray:
    """How many boxes each stands for, or 0 if an earlier one stands for it."""
    # Boxes that are about the same have near centres, so only small boxes round the centres need be paired.
    centres, reach = (boxes[:, :2] + boxes[:, 2:]) // 2, (boxes[:, 2:] - boxes[:, :2]) * (1 - SAME_BOX) / 2 + 1
    reach = np.minimum(reach, FURTHEST_CENTRES / 2)
    earlier, later = overlapping(np.hstack([centres - reach, centres + reach]).clip(0).astype(np.int32)).T
    same = overlap(boxes[earlier], boxes[later]) > SAME_BOX
    order = np.argsort(earlier[same], kind="stable")
    return _absorb(earlier[same][order], later[same][order], len(boxes))


@compiled
def _absorb(earlier: np.ndarray, later: np.ndarray, count: int) -> np.ndarray:
    support = np.ones(count)
    for n in range(len(earlier)):
        if support[earlier[n]] and support[later[n]]:
            support[earlier[n]], support[later[n]] = support[earlier[n]] + 1, 0
    return support
