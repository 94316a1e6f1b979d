"""Pictures, and the places in them, at sizes that suit a reader."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import cv2

from logoseek.errors import PictureError, UnknownMark
from logoseek.indexer.decode import decode
from logoseek.indexer.ground import flatten
from logoseek.indexer.part import resize
from logoseek.indexer.picture import MARGIN, Crop, Picture
from logoseek.report.images import data_uri, jpeg
from logoseek.results import Box

if TYPE_CHECKING:
    from logoseek.index import Index

OVERVIEW_WIDTH, OVERVIEW_HEIGHT = 1400, 16_000
SHARP_SIDE = 480
CLOSE_MARGIN = 0.1
WHOLE_SHARE = 0.8
"""A matched part that takes less of its picture than this is framed."""


def stored(index: Index, id: str) -> Picture | None:
    try:
        return Picture.from_bytes(index.get(id).picture)
    except UnknownMark:
        return None


def overview(picture: Picture) -> str:
    """A data URI."""
    return data_uri(jpeg(_within(picture, OVERVIEW_WIDTH, OVERVIEW_HEIGHT).rgb), "jpeg")


def sharp(source: Any, picture: Picture, page: int = 0) -> Picture:
    """What a working picture shows, read again from its source in more detail."""
    x, y, width, height = picture.region
    try:
        decoded = decode(source, crop=(math.floor(x), math.floor(y), math.ceil(width), math.ceil(height)), page=page)
    except PictureError:
        return picture
    if decoded.size != picture.size:  # The source is itself a working picture.
        return picture
    pixels = decoded.pixels
    rgb = flatten(cv2.cvtColor(pixels, cv2.COLOR_RGBA2mRGBA))[0] if pixels.shape[2] == 4 else pixels
    return _within(replace(picture, rgb=rgb, region=decoded.region), SHARP_SIDE, SHARP_SIDE)


def _within(picture: Picture, width: int, height: int) -> Picture:
    rows, columns, _ = picture.rgb.shape
    scale = min(1, width / columns, height / rows)
    return replace(picture, rgb=resize(picture.rgb, max(1, round(columns * scale)), max(1, round(rows * scale))))


def around(box: Box) -> Crop:
    margin = 1 + round(CLOSE_MARGIN * min(box.width, box.height))
    return box.x - margin, box.y - margin, box.width + 2 * margin, box.height + 2 * margin


def close_up(picture: Picture | None, box: Box) -> Picture | None:
    try:
        return picture and Picture.read(picture, crop=around(box))
    except PictureError:
        return None  # The file has changed since the find.


def placed(picture: Picture, box: Box) -> tuple[float, ...]:
    """A box of the original, in the pixels of `picture.rgb`."""
    x, y, width, height = picture.region
    across, down = picture.rgb.shape[1] / width, picture.rgb.shape[0] / height
    return tuple(round(n, 1) for n in ((box.x - x) * across, (box.y - y) * down, box.width * across, box.height * down))


def frame(picture: Picture, box: Box) -> tuple[float, ...] | None:
    """The box as `placed` gives it, unless it is about all of the mark."""
    found, (rows, columns, _) = placed(picture, box), picture.rgb.shape
    whole = found[2] >= WHOLE_SHARE * (columns - 2 * MARGIN) and found[3] >= WHOLE_SHARE * (rows - 2 * MARGIN)
    return None if whole else found
