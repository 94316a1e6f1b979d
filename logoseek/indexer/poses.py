"""The poses that a query tries. Marks are stored upright; the query is turned and mirrored to meet them."""

from __future__ import annotations

from functools import cache

import numpy as np

TURNS = 24
POSES = 2 * TURNS
"""Pose p mirrors the query left to right if p >= TURNS, and then turns it clockwise by p steps."""

_angles = 2 * np.pi * np.arange(POSES) / TURNS
_flips = np.where(np.arange(POSES) < TURNS, 1.0, -1.0)
_cos, _sin, _zero = np.cos(_angles), np.sin(_angles), np.zeros(POSES)
TRANSFORMS = np.stack([_cos * _flips, -_sin, _zero, _sin * _flips, _cos, _zero], 1).astype(np.float32)

TURNED, MIRRORED = 0.06, 0.03
"""What an unusual pose adds to a squared distance in the shortlist."""
PENALTIES = (TURNED * np.minimum(np.arccos(_cos) / 0.8, 1) + MIRRORED * (_flips < 0)).astype(np.float32)


@cache
def probes(parts: int) -> tuple[np.ndarray, np.ndarray]:
    """The part and pose of each probe: the whole mark in every pose, then each other part upright."""
    rows = np.arange(POSES + parts - 1)
    return np.maximum(rows - POSES + 1, 0), np.where(rows < POSES, rows, 0)


@cache
def penalties(parts: int) -> np.ndarray:
    return np.append(PENALTIES, np.zeros(parts - 1, np.float32))
