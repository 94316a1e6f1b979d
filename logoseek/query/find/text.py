"""How far a box is a piece of a line of text. Lengths are in heights of the box."""

from __future__ import annotations

from typing import NamedTuple

import cv2
import numpy as np

from logoseek.indexer.ground import border_ground, contrast
from logoseek.indexer.part import resize

REACH, HEADROOM = 8, 0.15
WORKING_HEIGHT = 32
GROUND_TOLERANCE = 20
INK_LEVEL = 0.4
LETTER_GAP, WORD_GAP = 0.3, 1.1
SHORTEST_WORD = 1.3
"""A row of icons has nothing so long between its gaps."""
STROKE_RATIO, LEAST_HEIGHT, COLOUR_SHARE = 1.45, 0.62, 0.35
MOST_CROSSINGS = 2.4
"""An upright line through letters crosses fewer strokes than this on average, and one through a crest crosses more."""


class Style(NamedTuple):
    stroke: float
    """The ink's area over its outline."""
    height: float
    """Of its tallest run of rows."""
    crossings: float
    colour: np.ndarray


def writing_beside(rgb: np.ndarray, box: np.ndarray) -> float:
    """The length of the writing, in the box's own colour, height and stroke, that goes on to its left and right."""
    left, top, right, bottom = box.tolist()
    height = bottom - top
    x, y = max(0, left - REACH * height), max(0, top - 1 - round(HEADROOM * height))
    line, scale = rgb[y : bottom + top - y, x : right + REACH * height], WORKING_HEIGHT / height
    line = resize(line, max(1, round(line.shape[1] * scale)), max(1, round(line.shape[0] * scale)))
    start, end = round((left - x) * scale), round((right - x) * scale) + 1
    if start >= line.shape[1]:
        return 0.0
    ink = contrast(line, border_ground(line[:, start:end], GROUND_TOLERANCE)[0])
    strongest = int(ink[:, start:end].max())
    mask = (ink > INK_LEVEL * strongest).view(np.uint8)
    if not mask[:, start:end].any():
        return 0.0
    own, total = _style(line[:, start:end], mask[:, start:end]), 0
    for side in (np.s_[:, end:], np.s_[:, max(start - 2, 0) :: -1]):
        if length := _next_word(mask[side].max(0)):
            other = _style(line[side][:, :length], mask[side][:, :length])
            if (
                1 / STROKE_RATIO < other.stroke / own.stroke < STROKE_RATIO
                and other.height > LEAST_HEIGHT
                and max(own.crossings, other.crossings) < MOST_CROSSINGS
                and np.abs(other.colour - own.colour).max() < COLOUR_SHARE * strongest
            ):
                total += length
    return total / WORKING_HEIGHT


def _next_word(inked: np.ndarray) -> int:
    """How far the line goes on, if it does so with a word or with the rest of one; or else 0."""
    columns = np.flatnonzero(inked)
    gaps = np.diff(columns, prepend=-1) / WORKING_HEIGHT
    count = np.append(gaps > WORD_GAP, True).argmax()
    words = np.split(columns[:count], np.flatnonzero(gaps[:count] > LETTER_GAP))
    lengths = [np.ptp(word) / WORKING_HEIGHT if len(word) else 0 for word in words]
    return int(columns[count - 1]) + 1 if lengths[0] > LETTER_GAP or max(lengths) > SHORTEST_WORD else 0


def _style(rgb: np.ndarray, mask: np.ndarray) -> Style:
    outline = cv2.countNonZero(cv2.morphologyEx(mask, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)))
    clear_rows = np.flatnonzero(np.pad(mask.max(1), 1) == 0)
    strokes = np.count_nonzero(mask[0]) + np.count_nonzero(mask[1:] > mask[:-1])
    return Style(
        cv2.countNonZero(mask) / max(outline, 1),
        (np.diff(clear_rows).max() - 1) / WORKING_HEIGHT,
        float(strokes / np.count_nonzero(mask.max(0))),
        rgb[mask > 0].mean(0),
    )
