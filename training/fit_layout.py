"""Fits the network that reduces `layout` histograms.

Two views of one part should land nearer each other than any other part of the batch. Views differ first as pictures
(damage, photography, redrawing), and then, afresh for every batch, as edge points (bending, cutting, clutter).
"""

from __future__ import annotations

import math
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numba
import numpy as np

from logoseek.errors import PictureError
from logoseek.indexer.layout import DIMENSIONS, HISTOGRAM, histogram
from logoseek.indexer.parts import split
from logoseek.indexer.picture import Picture
from training import cases, contrastive, sources, wear
from training.artwork import SIDE, Design, scaled

HIDDEN = (512, 256)
BATCHES, BATCH_SIZE, EPOCHS = 1000, 1024, 3
TEMPERATURE = 0.08
DROPOUT = 0.1


def views(folder: Path, number: int) -> list[list[np.ndarray]]:
    """Groups of edge sets that show the same thing; the first of each is the cleanest."""
    design, rng = Design.numbered(folder, number), np.random.default_rng([4, number])
    if design is None:
        return []
    drawn = design.drawn()
    try:
        parts = split(Picture.read(drawn).rgb)
        others = [wear.damaged(drawn, rng, any_pose=False) for _ in range(3)]
        others += [cases.photo(design, folder, rng, turn=7) for _ in range(2)]
        if design.kind == "lockup":
            others.append(cases.banner(design.drawn(rng), rng))
        else:
            others += [cases.redrawn(design, folder, rng), scaled(drawn, rng.uniform(22, 48) / drawn.shape[0])]
        if design.kind == "icon" and (alike := sources.namesakes(folder, design.icon)):
            others += [pixels for pixels in [alike[rng.integers(len(alike))].render(SIDE)] if pixels is not None]
        groups = [[parts[0].edges, *map(_whole, others)]]
        if cases.has_silhouette(design):
            groups.append([_whole(cases.silhouette(design, rng, any_pose=False)) for _ in range(6)])
    except PictureError:
        return []
    if len(parts) > 1 and rng.random() < 0.3:
        groups.append([parts[rng.integers(1, len(parts))].edges])
    return [[edges.astype(np.float16) for edges in group if len(edges) > 20] for group in groups if len(group[0]) > 20]


def _whole(pixels: np.ndarray) -> np.ndarray:
    return split(Picture.read(pixels).rgb, most=1)[0].edges


@numba.njit(nogil=True, fastmath=True)
def _moved(edges: np.ndarray, other: np.ndarray, turn: float, mirror: bool, strength: float) -> np.ndarray:
    """The edges under a random smooth warp, perhaps with a hole, a cut side or some of `other` as clutter."""
    noise = np.random.standard_normal(16) * strength * np.random.random()  # noqa: NPY002
    luck = np.random.random(10)  # noqa: NPY002
    turn += (luck[0] - 0.5) * 0.3 * strength
    cos, sin = math.cos(turn), math.sin(turn)
    hole = 0.1 + 0.15 * luck[1] if luck[2] < 0.15 * strength else 0.0
    reach = 0.3 + 0.2 * luck[3] if luck[4] < 0.15 * strength else 9.0
    clutter = len(other) if luck[5] < 0.15 * strength else 0
    out = np.empty((len(edges) + clutter, 4), np.float32)
    count = 0
    for n in range(len(out)):
        x, y, angle, weight = edges[n] if n < len(edges) else other[n - len(edges)]
        in_spot = max(abs(x - luck[6] + 0.5), abs(y - (luck[7] - 0.5) * 0.6))
        if in_spot < hole if n < len(edges) else in_spot > 0.22:
            continue
        if (x if luck[8] < 0.5 else y) * (1 if luck[9] < 0.5 else -1) > reach:
            continue
        if mirror:
            x, angle = -x, math.pi - angle
        x, y, angle = cos * x - sin * y, sin * x + cos * y, angle + turn
        xx, xy = (
            1 + 0.16 * noise[0] + 0.3 * noise[4] * x + 0.2 * noise[5] * y,
            0.1 * noise[1] + 0.2 * noise[5] * x + 0.2 * noise[6] * y,
        )
        yx, yy = (
            0.05 * noise[2] + 0.12 * noise[7] * x + 0.2 * noise[8] * y,
            1 + 0.16 * noise[3] + 0.2 * noise[8] * x + 0.3 * noise[9] * y,
        )
        out[count, 0] = 0.5 * ((xx + 1 + 0.16 * noise[0]) * x + (xy + 0.1 * noise[1]) * y)
        out[count, 1] = 0.5 * ((yx + 0.05 * noise[2]) * x + (yy + 1 + 0.16 * noise[3]) * y)
        out[count, 2] = (
            angle + (yx - xy) / 2 + (yy - xx) / 2 * math.sin(2 * angle) - (xy + yx) / 2 * math.cos(2 * angle)
        )
        out[count, 3] = weight
        count += 1
    return out[:count] if count > 20 else edges


@numba.njit(nogil=True)
def _batch(points: np.ndarray, starts: np.ndarray, firsts: np.ndarray, groups: np.ndarray, seed: int) -> np.ndarray:
    np.random.seed(seed)  # noqa: NPY002
    out = np.empty((2, len(groups), HISTOGRAM), np.float32)
    for n, group in enumerate(groups):
        luck = np.random.random(7)  # noqa: NPY002
        turn = 0.0 if luck[0] < 0.6 else luck[1] * 2 * math.pi
        other = np.int64(luck[2] * (len(starts) - 1))
        for side in range(2):
            clean = side == 0 and luck[3] < 0.7
            view = firsts[group] + (0 if clean else np.int64(luck[4 + side] * (firsts[group + 1] - firsts[group])))
            edges, clutter = points[starts[view] : starts[view + 1]], points[starts[other] : starts[other + 1]]
            strength = 0.2 if side == 0 else 1.3 if view == firsts[group] else 0.8
            out[side, n] = histogram(_moved(edges, clutter, turn, luck[6] < 0.3, strength), 0.0)
    return out


class Corpus:
    def __init__(self, groups: list[list[np.ndarray]]) -> None:
        sets = [edges for group in groups for edges in group]
        self.points = np.concatenate(sets, dtype=np.float32)
        self.starts = np.cumsum([0, *map(len, sets)])
        self.firsts = np.cumsum([0, *map(len, groups)])

    def batch(self, size: int, seed: int) -> np.ndarray:
        groups = np.random.default_rng(seed).choice(len(self.firsts) - 1, size, replace=False)
        return _batch(self.points, self.starts, self.firsts, groups, seed)

    def batches(self, size: int, count: int, jobs: int) -> list[np.ndarray]:
        with ThreadPoolExecutor(jobs) as pool:
            return list(pool.map(lambda seed: self.batch(size, seed).astype(np.float16), range(count)))


def run(folder: Path, jobs: int) -> dict[str, int]:
    made = cases.in_parallel(partial(views, folder), range(len(sources.shares(folder)[0])), jobs)
    corpus = Corpus(cases.kept(folder / "views.pickle", lambda: [group for groups in made for group in groups]))
    batches, sizes = corpus.batches(BATCH_SIZE, BATCHES, jobs) * EPOCHS, (HISTOGRAM, *HIDDEN, DIMENSIONS)
    contrastive.fit(iter(batches), len(batches), sizes, TEMPERATURE, DROPOUT).save("layout")
    return {"designs": len(sources.shares(folder)[0]), "views": len(corpus.starts) - 1}
