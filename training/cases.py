"""The kinds of query that users bring, made from invented marks."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from threadpoolctl import threadpool_limits

from training import sources, wear
from training.artwork import SIDE, Design, badge, lockup, painted, scaled, word
from training.sources import IN_COLOUR


def _one_thread() -> None:
    cv2.setNumThreads(1)
    threadpool_limits(1)


def in_parallel(function: Callable, items: Iterable, jobs: int) -> Iterator:
    with ProcessPoolExecutor(jobs, get_context("spawn"), _one_thread) as pool:
        yield from pool.map(function, items, chunksize=16)


def kept(path: Path, make: Callable[[], Any]) -> Any:
    """What `make` gives, from a file if an earlier run got so far."""
    if not path.exists():
        path.with_suffix(".partial").write_bytes(pickle.dumps(make()))
        path.with_suffix(".partial").rename(path)
    return pickle.loads(path.read_bytes())


def photo(design: Design, folder: Path, rng: Generator, turn: float = 11, varied: bool = False) -> np.ndarray:
    drawn = design.drawn(rng) if rng.random() < 0.7 or design.kind == "word" else dressed(design, folder, rng)
    return wear.photographed(
        drawn if varied else design.drawn(), folder, rng, np.random.default_rng([3, design.seed]), turn=turn
    )


def banner(rgba: np.ndarray, rng: Generator) -> np.ndarray:
    """At the size that a web page shows it."""
    return scaled(rgba, min(rng.uniform(110, 260) / rgba.shape[1], rng.uniform(40, 90) / rgba.shape[0]))


def redrawn(design: Design, folder: Path, rng: Generator) -> np.ndarray:
    """Another collection's drawing of the emblem where there is one, and otherwise a restyled copy."""
    if (
        design.kind == "icon"
        and (other := sources.twin(folder, design.icon))
        and (drawn := other.render(SIDE)) is not None
    ):
        return drawn
    rgba = cv2.copyMakeBorder(design.drawn(), 10, 10, 10, 10, cv2.BORDER_CONSTANT)
    if design.icon.collection in IN_COLOUR or design.kind == "badge":
        rgba = one_colour(rgba, rng)
    else:
        weight = np.ones((int(rng.integers(1, 6)),) * 2, np.uint8)
        rgba[..., 3] = (
            cv2.dilate(rgba[..., 3], weight) if rng.random() < 0.6 else cv2.erode(rgba[..., 3], weight[::2, ::2])
        )
        rgba = painted(rgba, rng)
    return wear.bent(rgba, rng.uniform(0, 0.012), rng, (0,) * 4)


def one_colour(rgba: np.ndarray, rng: Generator) -> np.ndarray:
    """Black ink, with light areas left out and, often, a gap where two colours met."""
    rgb = wear.over(rgba, wear.WHITE)
    ink = rgb.min(2) < rng.uniform(150, 220)
    if rng.random() < 0.6:
        seams = cv2.morphologyEx(rgb, cv2.MORPH_GRADIENT, np.ones((int(rng.integers(3, 6)),) * 2, np.uint8)).max(2) > 50
        ink &= ~seams
    out = np.zeros_like(rgba)
    out[..., 3] = cv2.GaussianBlur(ink * np.uint8(255), (3, 3), 0)
    return out


def dressed(design: Design, folder: Path, rng: Generator) -> np.ndarray:
    """The emblem with lettering beside it, or on a badge."""
    emblem = redrawn(design, folder, rng) if rng.random() < 0.6 else design.emblem
    if design.kind == "icon" and rng.random() < 0.25:
        return badge(emblem, rng, design.icon.collection not in IN_COLOUR)
    return lockup(scaled(emblem, 0.5), word(folder, rng), word(folder, rng) if rng.random() < 0.2 else None, rng)


def _filled(design: Design, closing: int) -> np.ndarray:
    alpha = cv2.copyMakeBorder(design.emblem[..., 3].copy(), 40, 40, 40, 40, cv2.BORDER_CONSTANT)
    alpha = cv2.dilate((alpha > 100) * np.uint8(255), np.ones((closing, closing), np.uint8))
    outlines = cv2.findContours(alpha, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    return cv2.drawContours(np.zeros_like(alpha), sorted(outlines, key=cv2.contourArea)[-1:], -1, 255, cv2.FILLED)


def has_silhouette(design: Design) -> bool:
    """Whether the emblem's filled outline is large and more telling than a blob."""
    filled = _filled(design, 3)
    area = cv2.countNonZero(filled)
    return design.kind == "icon" and 0.2 * SIDE**2 < area < 0.85 * cv2.contourArea(
        cv2.convexHull(cv2.findNonZero(filled))
    )


def _flexed(filled: np.ndarray, rng: Generator) -> np.ndarray:
    """Swing one side about a joint, as a limb or a tail moves."""
    y, x = np.indices(filled.shape, np.float32)
    joint_x, joint_y = rng.uniform(0.35, 0.65, 2) * filled.shape[::-1]
    dx, dy, heading = x - np.float32(joint_x), y - np.float32(joint_y), rng.uniform(0, 7)
    swing = ((dx * np.cos(heading) + dy * np.sin(heading)) / 50).clip(0, 1) * rng.normal(0, 0.2)
    return cv2.remap(filled, np.float32(x - swing * dy), np.float32(y + swing * dx), cv2.INTER_LINEAR)


def silhouette(design: Design, rng: Generator, *, any_pose: bool) -> np.ndarray:
    """The filled outline, bent as another specimen of the same kind of thing would be."""
    filled = wear.bent(_filled(design, int(rng.integers(3, 7))), rng.uniform(0.01, 0.06), rng, (0,))
    for _ in range(rng.integers(3)):
        filled = _flexed(filled, rng)
    if rng.random() < 0.4:
        rough = (
            cv2.GaussianBlur(filled, (0, 0), rng.uniform(2, 5))
            + wear.field(filled.shape, int(rng.integers(8, 45)), rng) * 30
        )
        filled = (rough > 128) * np.uint8(255)
    filled = filled[:, ::-1].copy() if any_pose and rng.random() < 0.2 else filled
    degrees = rng.uniform(-180, 180) if any_pose and rng.random() < 0.4 else rng.normal(0, 4)
    return np.dstack([255 - wear.projected(filled, degrees, 0.05, rng, (0,))] * 3)
