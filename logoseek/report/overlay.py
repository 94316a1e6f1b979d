"""The query laid on a mark, drawn to show where their outlines agree and where they differ."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from logoseek.indexer.ground import border_ground, contrast, full_strength
from logoseek.indexer.picture import FLAT_TOLERANCE, Picture
from logoseek.report.images import data_uri, png
from logoseek.results import Comparison

SIDE = 480
MARGIN = 0.05
REACH = 1.5
"""The view goes at most this many lengths of the matched part beyond it, so a part of a large picture stays legible."""
AGREEMENT = 0.02
"""Outlines agree when they lie within this share of the matched part's length."""
HEADINGS = 8
EDGE_LEVELS = (24, 60)
FILL = 0.16

# Orange and blue stay apart for colour-blind readers. In a grey print the lines are black, dotted and pale.
SHARED, QUERY_ONLY, MARK_ONLY = (17, 24, 39), (217, 84, 0), (90, 162, 250)
DOT_RADIUS, DOT_GAP = 4, 13
DIFFERENCE = (220, 20, 60)


@dataclass(frozen=True)
class _Layer:
    ink: np.ndarray
    """float32, from 0 to 1."""
    edges: np.ndarray
    headings: np.ndarray
    """Which way the outline runs at each pixel, in steps of a half-turn over HEADINGS."""

    def along(self, other: _Layer, distance: float) -> np.ndarray:
        """The edges that run close beside one of the other's. Those that only cross one do not count."""
        found, ours, theirs = np.zeros_like(self.edges), np.flatnonzero(self.edges), np.flatnonzero(other.edges)
        for heading in np.unique(self.headings.flat[ours]).tolist():
            clear, own = np.ones(found.shape, np.uint8), ours[self.headings.flat[ours] == heading]
            clear.flat[theirs[(other.headings.flat[theirs] + (HEADINGS + 1 - heading)) % HEADINGS <= 2]] = 0
            found.flat[own] = cv2.distanceTransform(clear, cv2.DIST_L2, 3).flat[own] <= distance
        return found


def overlay(query: Picture, mark: Picture, comparison: Comparison) -> bytes:
    """A PNG in the mark's frame: shared outlines dark, the query's dotted, the mark's blue, differences boxed."""
    return png(draw(query, mark, comparison), palette=True)


def overlay_uri(query: Picture | None, mark: Picture | None, comparison: Comparison) -> str | None:
    """None if a picture is gone, or has changed so much since the search that the alignment leads nowhere."""
    try:
        return data_uri(overlay(query, mark, comparison)) if query and mark else None
    except (cv2.error, ValueError, ArithmeticError):
        return None


def draw(query: Picture, mark: Picture, comparison: Comparison) -> np.ndarray:
    onto_mark = np.vstack([np.reshape(comparison.transform, (2, 3)), (0, 0, 1)])
    placed = [(query, onto_mark @ _to_original(query)), (mark, _to_original(mark))]
    view, size = _view(placed, comparison)
    ours, theirs = (_layer(picture, view @ place, size) for picture, place in placed)

    canvas = np.full((size[1], size[0], 3), 255, np.float32)
    x, y, width, height = comparison.mark_box
    left, top, right, bottom = (view @ [(x, x + width), (y, y + height), (1, 1)])[:2].T.ravel().clip(0).astype(int)
    if _same_polarity(ours.ink[top:bottom, left:right], theirs.ink[top:bottom, left:right]):
        both = np.minimum(ours.ink, theirs.ink)
        for ink, colour in ((both, SHARED), (ours.ink - both, QUERY_ONLY), (theirs.ink - both, MARK_ONLY)):
            _paint(canvas, FILL * ink, colour)
    tolerance = max(2.0, AGREEMENT * max(right - left, bottom - top))
    shared = theirs.along(ours, tolerance)
    _paint(canvas, _dots(ours.edges & ~ours.along(theirs, tolerance)), QUERY_ONLY)
    for edges, colour in ((theirs.edges & ~shared, MARK_ONLY), (shared, SHARED)):
        _paint(canvas, np.minimum(8 * cv2.GaussianBlur(edges.astype(np.float32), (0, 0), 1.1), 1), colour)
    drawn = canvas.round().astype(np.uint8)
    for _, (x, y, width, height) in comparison.differences:
        corners = (view @ [(x, x + width), (y, y + height), (1, 1)])[:2].T.round().clip(1, np.subtract(size, 2))
        cv2.rectangle(drawn, corners[0].astype(int).tolist(), corners[1].astype(int).tolist(), DIFFERENCE, 2)
    return drawn


def _to_original(picture: Picture) -> np.ndarray:
    x, y, width, height = picture.region
    return np.array([(width / picture.rgb.shape[1], 0, x), (0, height / picture.rgb.shape[0], y), (0, 0, 1)])


def _view(placed: list[tuple[Picture, np.ndarray]], comparison: Comparison) -> tuple[np.ndarray, tuple[int, int]]:
    """The map from the mark's original to the canvas, and the canvas's width and height."""
    points = np.hstack([(place @ _extent(picture))[:2] for picture, place in placed])
    corner, sides = np.reshape(comparison.mark_box, (2, 2))
    low = np.clip(points.min(1), corner - REACH * sides.max(), corner)
    high = np.clip(points.max(1), corner + sides, corner + sides + REACH * sides.max())
    margin = MARGIN * (high - low).max()
    scale = SIDE / ((high - low).max() + 2 * margin)
    (x, y), (width, height) = (margin - low) * scale, ((high - low + 2 * margin) * scale).round().astype(int)
    return np.array([(scale, 0, x), (0, scale, y), (0, 0, 1)]), (int(width), int(height))


def _extent(picture: Picture) -> np.ndarray:
    """(3, n): points around the ink, which after a turn take less room than the picture's corners."""
    ink = _ink(picture)
    points = cv2.findNonZero((ink >= ink.max() // 4).view(np.uint8))
    hull = cv2.convexHull(points).reshape(-1, 2) + 0.5
    return np.vstack([hull.T, np.ones(len(hull))])


def _ink(picture: Picture) -> np.ndarray:
    return contrast(picture.rgb, border_ground(picture.rgb, FLAT_TOLERANCE)[0])


def _layer(picture: Picture, place: np.ndarray, size: tuple[int, int]) -> _Layer:
    ink = _ink(picture)
    centres = place[:2].copy()
    centres[:, 2] += centres[:, :2].sum(1) / 2 - 0.5  # OpenCV counts from the first pixel's centre, not its corner.
    inside = cv2.warpAffine(np.ones_like(ink), centres, size, flags=cv2.INTER_NEAREST) > 0
    rgb, strength = (
        cv2.warpAffine(plane, centres, size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
        for plane in (picture.rgb, full_strength(ink))
    )
    zoom = max(1.0, abs(np.linalg.det(centres[:, :2])) ** 0.5)
    smooth = cv2.GaussianBlur(rgb.astype(np.float32), (0, 0), min(0.6 * zoom + 0.3, 8))
    gain = zoom * 255 / max(int(ink.max()), 1) / 2
    across, down = (cv2.Sobel(smooth, -1, *order, scale=gain).astype(np.int16) for order in ((1, 0), (0, 1)))
    edges = cv2.Canny(across, down, *EDGE_LEVELS, L2gradient=True) > 0
    xs, ys = across[edges].astype(float), down[edges].astype(float)
    strongest = np.arange(len(xs)), np.hypot(xs, ys).argmax(1)
    headings = np.zeros(edges.shape, np.uint8)
    headings[edges] = np.rint(np.arctan2(ys[strongest], xs[strongest]) * HEADINGS / np.pi) % HEADINGS
    return _Layer(np.clip(strength / np.float32(50) - 1, 0, 1) * inside, edges & inside, headings)


def _same_polarity(a: np.ndarray, b: np.ndarray) -> bool:
    """False where one shows the shape cut out of a badge: filling both would then paint agreement as difference."""
    return a.size > 0 and float((a * b).mean()) >= float(a.mean() * b.mean())


def _dots(edges: np.ndarray) -> np.ndarray:
    """How much of each pixel is covered by evenly spaced dots along the edges."""
    taken, dots = np.zeros((2, *edges.shape), np.uint8)
    for y, x in np.argwhere(edges).tolist():
        if not taken[y, x]:
            cv2.circle(taken, (x, y), DOT_GAP, (1,), cv2.FILLED)
            cv2.circle(dots, (x, y), DOT_RADIUS, (255,), cv2.FILLED, cv2.LINE_AA)
    return dots / np.float32(255)


def _paint(canvas: np.ndarray, cover: np.ndarray, colour: tuple[int, int, int]) -> None:
    paint = cv2.merge([np.full_like(cover, level) for level in colour])
    cv2.blendLinear(canvas, paint, 1 - cover, cover, canvas)
