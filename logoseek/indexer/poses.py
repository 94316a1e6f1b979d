"""The poses that a query tries. Marks are stored upright; the query is turned and mirrored to meet them."""

from __future__ import annotations

from functools import cache

import numpy as np

from logoseek.indexer.parts import QUERY_PARTS

TURNS = 24
POSES = 2 * TURNS
"""Pose p mirrors the query left to right if p >= TURNS, and then turns it clockwise by p steps."""

_poses = np.arange(POSES)
_cos, _sin, _flip = np.cos(_poses * 2 * np.pi / TURNS), np.sin(_poses * 2 * np.pi / TURNS), 1 - 2 * (_poses >= TURNS)
TRANSFORMS = np.column_stack([_flip * _cos, -_sin, 0 * _cos, _flip * _sin, _cos, 0 * _cos]).astype(np.float32)

TURNED, MIRRORED = 0.06, 0.03
"""What an unusual pose adds to a squared distance in the shortlist."""
PENALTIES = (TURNED * np.minimum(np.arccos(TRANSFORMS[:, 4]) / 0.8, 1) + MIRRORED * (_poses >= TURNS)).astype(
    np.float32
)

LOOKED_UP = np.sort([*_poses[::2], 1, TURNS - 1])
"""Every second turn is enough to find a mark in FAISS. Pairing then tries them all."""
LOOKUP_PENALTIES = np.append(PENALTIES[LOOKED_UP], np.zeros(QUERY_PARTS - 1, np.float32))


@cache
def lookups(parts: int) -> tuple[np.ndarray, np.ndarray]:
    """Which probes go to FAISS, and their parts. Probes are the whole in every pose, then each other part upright."""
    probes = np.append(LOOKED_UP, np.arange(POSES, POSES + parts - 1))
    return probes, np.maximum(probes - POSES + 1, 0)
