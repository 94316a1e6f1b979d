"""A whole picture, and the places in it, at sizes that suit a report."""

from __future__ import annotations

import cv2

from logoseek.errors import PictureError
from logoseek.indexer.part import resize
from logoseek.indexer.picture import Picture
from logoseek.report.images import data_uri
from logoseek.results import Box

OVERVIEW_WIDTH, OVERVIEW_HEIGHT = 1400, 16_000
JPEG_QUALITY = 82
CLOSE_MARGIN = 0.1


def overview(picture: Picture) -> str:
    """A data URI."""
    rows, columns, _ = picture.rgb.shape
    scale = min(1, OVERVIEW_WIDTH / columns, OVERVIEW_HEIGHT / rows)
    small = resize(picture.rgb, max(1, round(columns * scale)), max(1, round(rows * scale)))
    jpeg = cv2.imencode(".jpg", cv2.cvtColor(small, cv2.COLOR_RGB2BGR), (cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY))[1]
    return data_uri(jpeg.tobytes(), "jpeg")


def close_up(picture: Picture | None, box: Box) -> Picture | None:
    margin = 1 + round(CLOSE_MARGIN * min(box.width, box.height))
    crop = box.x - margin, box.y - margin, box.width + 2 * margin, box.height + 2 * margin
    try:
        return picture and Picture.read(picture, crop=crop)
    except PictureError:
        return None  # The file has changed since the find.
