"""Fits the network that turns a keypoint's patch into its descriptor.

Keypoints are found afresh in a mark and in a worn copy of it, and those that land on each other make a pair. So the
descriptor learns to bear the detector's own errors of place, scale and angle.
"""

from __future__ import annotations

from functools import partial
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from logoseek.indexer.keypoints import ANGLE, DIMENSIONS, PATCH_SIZE, SCALE, X, Y, find_patches
from training import cases, contrastive, sources, wear
from training.artwork import Design, colour

DESIGNS, COPIES, POINTS = 7000, 2, 96
HIDDEN = (160, 96)
STEPS, BATCH_SIZE, TEMPERATURE = 3000, 768, 0.07
NEAR, SCALE_RATIO, TURN = 1.8, 1.45, 0.5
"""A pair may differ by this many patch pixels, this ratio of scales, and these radians."""


def _worn(rgba: np.ndarray, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    """A grey copy, and the affine map onto it."""
    rgba = wear.painted(rgba, rng) if rng.random() < 0.15 else rgba
    rgb = wear.over(rgba, wear.WHITE if rng.random() < 0.7 else colour(rng))
    if rng.random() < 0.2:
        rgb = (cv2.erode if rng.random() < 0.5 else cv2.dilate)(rgb, np.ones((3, 3), np.uint8))
    linear = cv2.getRotationMatrix2D((0, 0), rng.normal(0, 12), np.exp(rng.uniform(-0.7, 0.2)))[:, :2]
    linear = linear @ (np.eye(2) + rng.normal(0, rng.choice([0.01, 0.12]), (2, 2)))
    corners = np.array([(0, 0), (1, 0), (0, 1), (1, 1)]) * rgb.shape[1::-1] @ linear.T
    affine, size = np.column_stack([linear, -corners.min(0)]), np.ptp(corners, axis=0).astype(int) + 8
    rgb = cv2.GaussianBlur(rgb, (0, 0), rng.uniform(0.5, 1.6))
    rgb = cv2.warpAffine(rgb, affine, size.tolist(), borderMode=cv2.BORDER_REPLICATE)
    grey = (wear.shaded(rgb, rng) if rng.random() < 0.3 else rgb) @ np.float32(rng.dirichlet((6, 10, 3)))
    if rng.random() < 0.15:
        grey = np.where(grey + wear.field(grey.shape, 60, rng) * 20 < rng.uniform(110, 200), 0, 255)
    grey = wear.as_bytes(grey + rng.standard_normal(grey.shape, np.float32) * rng.exponential(4))
    return cv2.imdecode(cv2.imencode(".jpg", grey, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(25, 95))])[1], 0), affine


def pairs(folder: Path, number: int) -> np.ndarray:
    """(n, 2, PATCH_SIZE) float16."""
    design, rng = Design.numbered(folder, number), np.random.default_rng([7, number])
    found = [np.empty((0, 2, PATCH_SIZE))]
    if design is not None:
        rgba = cv2.copyMakeBorder(design.drawn(), *[12] * 4, cv2.BORDER_CONSTANT)
        points, patches = find_patches(cv2.cvtColor(wear.over(rgba, wear.WHITE), cv2.COLOR_RGB2GRAY), POINTS)
        for grey, affine in (_worn(rgba, rng) for _ in range(COPIES)):
            others, other_patches = find_patches(grey, POINTS)
            (a, b, _), (d, e, _) = affine
            places = points[:, [X, Y]] @ affine[:, :2].T + affine[:, 2]
            near = np.linalg.norm(places[:, None] - others[:, [X, Y]], axis=2) < NEAR * others[:, SCALE]
            sized = np.abs(np.log(points[:, [SCALE]] * np.hypot(a + e, d - b) / 2 / others[:, SCALE])) < np.log(
                SCALE_RATIO
            )
            turned = np.cos(points[:, [ANGLE]] + np.arctan2(d - b, a + e) - others[:, ANGLE]) > np.cos(TURN)
            own, other = np.nonzero(near & sized & turned)
            found.append(np.stack([patches[own], other_patches[other]], 1))
    return np.concatenate(found).astype(np.float16)


def run(folder: Path, jobs: int) -> dict[str, int]:
    numbers = np.linspace(0, len(sources.shares(folder)[0]) - 1, DESIGNS).astype(int).tolist()
    every, rng = (
        np.concatenate(list(cases.in_parallel(partial(pairs, folder), numbers, jobs))),
        np.random.default_rng(8),
    )
    batches = (every[rng.integers(len(every), size=BATCH_SIZE)].swapaxes(0, 1) for _ in range(STEPS))
    contrastive.fit(batches, STEPS, (PATCH_SIZE, *HIDDEN, DIMENSIONS), TEMPERATURE, dropout=0).save("keypoints")
    return {"designs": DESIGNS, "pairs": len(every)}
