"""A part of a mark, as members see it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate

import cv2
import numpy as np

X, Y, ANGLE, WEIGHT = range(4)
"""The columns of a table of edge points."""
NO_EDGES = np.zeros((0, 4), np.float32)


@dataclass(frozen=True, eq=False)
class Part:
    """A whole mark or a piece of one, cut to its bounding box.

    Positions that a member stores should be in the part's *unit frame*: the origin is the middle of the box,
    x runs right, y runs down, and the longer side is 1. Transforms between parts are given in these frames.
    """

    ink: np.ndarray
    """(height, width) uint8: 0 on the ground and outside the part, up to 255 on ink."""
    rgb: np.ndarray
    """(height, width, 3) uint8."""
    place: tuple[float, float, float, float] | None = None
    """The x, y, width and height in the working picture, unless the part is that picture."""
    edges: np.ndarray = field(default_factory=lambda: NO_EDGES)
    """(n, 4) float32 edge points: x and y in the unit frame, the normal's angle towards the ink, and a weight."""
    length: float = 0.0
    """The length of the outline, in the pixels of `ink`."""
    share: float = 1.0
    """How much of the whole mark's outline is in this part."""
    prior: float = 1.0
    """How cleanly the part came away from the rest, up to 1."""
    roughness: float = 0.0
    """0 for artwork on a flat ground, towards 1 for a photograph."""
    surround: np.ndarray | None = None
    """`rgb` with an equal margin on every side, so that the outermost edges show."""
    _squares: dict[int, np.ndarray] = field(default_factory=dict, repr=False)

    @property
    def box(self) -> tuple[float, float, float, float]:
        return self.place or (0, 0, self.ink.shape[1], self.ink.shape[0])

    @property
    def framed(self) -> np.ndarray:
        return self.rgb if self.surround is None else self.surround

    def square(self, side: int, margin: int = 4) -> np.ndarray:
        """The ink, unstretched, in the middle of a (side, side) picture. The unit frame spans side - 2 margin."""
        key = side * 1000 + margin
        if key not in self._squares:
            height, width = self.ink.shape
            scale = (side - 2 * margin) / max(height, width)
            w, h = (max(2, 2 * round(length * scale / 2)) for length in (width, height))
            square = np.zeros((side, side), np.uint8)
            x, y = (side - w) // 2, (side - h) // 2
            square[y : y + h, x : x + w] = resize(self.ink, w, h)
            self._squares[key] = square
        return self._squares[key]


def joined_edges(parts: Sequence[Part]) -> tuple[np.ndarray, np.ndarray]:
    """The parts' edge points in one table, and where each part's start. The last start is the end."""
    starts = np.array([0, *accumulate(len(part.edges) for part in parts)])
    return np.concatenate([part.edges for part in parts]), starts


def resize(pixels: np.ndarray, width: int, height: int) -> np.ndarray:
    """Resize without aliasing. Exact halvings and one bilinear step are several times quicker than area sampling."""
    while pixels.shape[1] >= 2 * width and pixels.shape[0] >= 2 * height:
        pixels = cv2.resize(pixels, (pixels.shape[1] // 2, pixels.shape[0] // 2), interpolation=cv2.INTER_LINEAR)
    enlarged = width > 1.3 * pixels.shape[1]
    return cv2.resize(pixels, (width, height), interpolation=cv2.INTER_CUBIC if enlarged else cv2.INTER_LINEAR)
