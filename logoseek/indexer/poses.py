"""The poses that a query tries. Marks are stored upright; the query is turned and mirrored to meet them."""

from __future__ import annotations

from functools import cache

import numpy as np

TURNS = 24
POSES = 2 * TURNS
"""Pose p mirrors the query left to right if p >= TURNS, and then turns it clockwise by p steps."""


def transforms(steps: np.ndarray, mirrored: np.ndarray) -> np.ndarray:
    """(n, 6) float32 affine maps that mirror, or not, and then turn by any number of steps."""
    angles, flips = steps * (2 * np.pi / TURNS), np.where(mirrored, -1.0, 1.0)
    maps = np.zeros((len(steps), 6), np.float32)
    maps[:, 4], maps[:, 1] = np.cos(angles), -np.sin(angles)
    maps[:, 0], maps[:, 3] = maps[:, 4] * flips, -maps[:, 1] * flips
    return maps


_poses = np.arange(POSES)
TRANSFORMS = transforms(_poses, _poses >= TURNS)

TURNED, MIRRORED = 0.06, 0.03
"""What an unusual pose adds to a squared distance in the shortlist."""
PENALTIES = (TURNED * np.minimum(np.arccos(TRANSFORMS[:, 4]) / 0.8, 1) + MIRRORED * (_poses >= TURNS)).astype(
    np.float32
)

LOOKED_UP = np.union1d(_poses[::2], [1, TURNS - 1])
"""Every second turn is enough to find a mark in FAISS. Pairing then tries them all."""


@cache
def lookups(parts: int) -> tuple[np.ndarray, np.ndarray]:
    """Which probes go to FAISS, and their parts. Probes are the whole in every pose, then each other part upright."""
    probes = np.append(LOOKED_UP, np.arange(POSES, POSES + parts - 1))
    return probes, np.maximum(probes - POSES + 1, 0)


@cache
def penalties(parts: int) -> np.ndarray:
    """One for each lookup."""
    return np.append(PENALTIES[LOOKED_UP], np.zeros(parts - 1, np.float32))
