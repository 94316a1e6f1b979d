"""All of a find that needs no index: the picture, decoded once, and a glance at each box proposed in it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from logoseek.indexer.decode import decode
from logoseek.indexer.ground import flatten
from logoseek.indexer.picture import Crop, Picture
from logoseek.query.find.glance import detail, glance
from logoseek.query.find.propose import propose
from logoseek.query.find.votes import groups_of
from logoseek.query.presets import LAYOUT
from logoseek.query.probe import Query

BOXES_AT_ONCE = 256


@dataclass(frozen=True, eq=False)
class Scan:
    picture: Picture
    """Untrimmed and with all its detail, unlike a working picture. Boxes are in the pixels of its `rgb`."""
    boxes: np.ndarray
    priors: np.ndarray
    details: np.ndarray
    layouts: np.ndarray
    """An upright row of `layout` features for each box."""
    groups: list[Query]
    """Of neighbouring keypoints."""


def read_whole(source: Any, crop: Crop | None = None, page: int = 0) -> Picture:
    if isinstance(source, Picture):
        return Picture.read(source, crop=crop, page=page)
    decoded = decode(source, crop=crop, page=page, full=True)
    pixels = decoded.pixels
    if pixels.shape[2] == 4:
        opaque = pixels[..., 3].min() == 255
        pixels = pixels[..., :3] if opaque else flatten(cv2.cvtColor(pixels, cv2.COLOR_RGBA2mRGBA))[0]
    return Picture(np.ascontiguousarray(pixels), decoded.region, decoded.size, decoded.pages)


def scan(source: Any, crop: Crop | None = None, page: int = 0) -> Scan:
    picture = read_whole(source, crop, page)
    boxes, priors = propose(picture.rgb)
    details, layouts = [], []
    for start in range(0, len(boxes), BOXES_AT_ONCE):
        parts = [glance(picture.rgb, box) for box in boxes[start : start + BOXES_AT_ONCE].tolist()]
        details += [detail(part.edges) for part in parts]
        layouts.append(LAYOUT.describe_many(parts))
    return Scan(picture, boxes, priors, np.array(details), np.concatenate(layouts), groups_of(picture.rgb))
