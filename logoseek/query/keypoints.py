"""The `keypoints` member: local features, which find a piece of a mark or an element that two marks share."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import cv2
import numpy as np

from logoseek.indexer import keypoints, network
from logoseek.indexer.keypoints import ANGLE, DIMENSIONS, LEVELS, SCALE, X, Y
from logoseek.indexer.matcher import TRANSFORM_LENGTH, Matcher, pair_kernel
from logoseek.indexer.member import Signature
from logoseek.indexer.part import Part, resize
from logoseek.query.kernels import keypoints as layout
from logoseek.query.kernels.keypoints import COUNT_AT, DESCRIPTORS_AT, POINTS
from logoseek.runtime.jit import compiled
from logoseek.runtime.kernel import Kernel

AREA, LONGEST_SIDE = 136 * 136, 400


@dataclass(frozen=True, kw_only=True)
class Keypoints(Signature, Matcher):
    name: ClassVar[str] = "keypoints"
    local: ClassVar[bool] = True
    threaded: ClassVar[bool] = True
    evidence: ClassVar[int] = layout.EVIDENCE_COUNT
    extras: ClassVar[int] = TRANSFORM_LENGTH
    """The map that the matches agree on, or zeros if they are too few."""

    first_part: bool = True

    @cached_property
    def column_prefix(self) -> str:
        return f"{super().column_prefix}{network.digest('keypoints')},"

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(np.int8)

    @property
    def width(self) -> int:
        return layout.WIDTH

    def describe(self, part: Part) -> np.ndarray:
        height, width = part.framed.shape[:2]
        scale = min(math.sqrt(AREA / (height * width)), LONGEST_SIDE / max(height, width))
        columns, rows = max(1, round(width * scale)), max(1, round(height * scale))
        points, descriptors = keypoints.find_keypoints(
            resize(cv2.cvtColor(part.framed, cv2.COLOR_RGB2GRAY), columns, rows), POINTS
        )
        side = max(part.ink.shape)
        return packed(points, descriptors, float(columns), float(rows), width / side, height / side)

    @property
    def kernel(self) -> Kernel:
        return pair_kernel(layout.compare, lanes=POINTS, reals=layout.REALS, microseconds=20)

    def counts(self, features: np.ndarray) -> np.ndarray:
        return features[:, COUNT_AT]

    def vectors(self, features: np.ndarray) -> np.ndarray:
        descriptors = features[:, DESCRIPTORS_AT:].reshape(-1, DIMENSIONS, POINTS).swapaxes(1, 2)
        return descriptors[np.arange(POINTS) < features[:, [COUNT_AT]]] * np.float32(1 / LEVELS)


@compiled
def packed(
    points: np.ndarray, descriptors: np.ndarray, columns: float, rows: float, width: float, height: float
) -> np.ndarray:
    """`width` and `height` are the picture's in the unit frame. A blank part has one blank keypoint."""
    row = np.zeros(layout.WIDTH, np.int8)
    row[COUNT_AT] = max(len(points), 1)
    for n in range(len(points)):
        for coarse_at, fine_at, place in (
            (layout.X_AT, layout.FINE_X_AT, (points[n, X] / columns - 0.5) * width * layout.PLACE_STEPS),
            (layout.Y_AT, layout.FINE_Y_AT, (points[n, Y] / rows - 0.5) * height * layout.PLACE_STEPS),
        ):
            coarse = min(max(round(place), -127), 127)
            row[coarse_at + n], row[fine_at + n] = coarse, min(max(round(256 * (place - coarse)), -127), 127)
        row[layout.SCALE_AT + n] = max(round(layout.SCALE_STEPS * math.log(points[n, SCALE] * width / columns)), -127)
        row[layout.ANGLE_AT + n] = (round(points[n, ANGLE] * layout.ANGLE_STEPS) + 128) % 256 - 128
        for dimension in range(DIMENSIONS):
            row[DESCRIPTORS_AT + dimension * POINTS + n] = descriptors[n, dimension]
    return row
