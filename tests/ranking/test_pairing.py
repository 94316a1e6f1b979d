"""The pairing kernels against brute force."""

from itertools import product

import numpy as np
import pytest

from logoseek.indexer import wavelet
from logoseek.indexer.describe import PARTS
from logoseek.indexer.matcher import MARK, MARK_PART, PROBE, QUERY, QUERY_PART
from logoseek.indexer.parts import MARK_PARTS, QUERY_PARTS
from logoseek.indexer.poses import PENALTIES, POSES, TRANSFORMS, TURNS
from logoseek.query.ensemble import Ensemble, Stage
from logoseek.query.kernels import pairing
from logoseek.query.presets import LAYOUT
from logoseek.query.probe import Query
from logoseek.query.rank import Ranker, on_device
from logoseek.store.features import Table

IN_QUERIES, IN_MARKS = [1, QUERY_PARTS, 3], [2, MARK_PARTS, 1, 4]
QUERY_STARTS, MARK_STARTS = np.cumsum([0, *IN_QUERIES]), np.cumsum([0, *IN_MARKS])
BOXES = np.arange(4 * MARK_STARTS[-1], dtype=np.float32).reshape(-1, 4)
CANDIDATES = np.array([[3, 0, -1], [1, 2, 3], [-1, 1, 0]])


def paired(gpu, member, queries, marks):
    """For each candidate: its query, its mark, and its rows of `pairs` and `values` that are filled."""
    described = [
        Query(np.zeros((parts, 4)), {member.column: rows}, {}, {})
        for parts, rows in zip(IN_QUERIES, queries, strict=True)
    ]
    table = on_device(Table(MARK_STARTS, {PARTS: BOXES, member.column: marks}), gpu)
    scored = Ranker(described, table, Ensemble("", [Stage({member: 1})]), gpu).pair(gpu.upload(CANDIDATES))
    pairs, values = (table.reshape(*CANDIDATES.shape, -1, table.shape[1]) for table in gpu.download(*scored))
    for place, mark in np.ndenumerate(CANDIDATES):
        filled = pairs[place][:, MARK] >= 0
        own, rows = pairs[place][filled], values[place][filled]
        assert filled.any() == (mark >= 0)
        assert (own[:, [QUERY, MARK]] == (place[0], mark)).all()
        assert (rows[:, pairing.MARK_BOX_AT :][:, :4] == BOXES[own[:, MARK_PART]]).all()
        assert (rows[:, pairing.IDENTITY_AT :][:, :6] == TRANSFORMS[0]).all()
        if mark >= 0:
            yield place[0], mark, own, rows[:, pairing.POSE_AT :][:, :6]


def brute_force(probes, parts):
    """The part, probe and transform of each pairing."""
    distances = ((LAYOUT.vectors(parts)[:, None] - LAYOUT.vectors(probes)) ** 2).sum(2)
    costs = distances + np.pad(PENALTIES, (0, len(probes) - POSES))
    chosen, used = [], set()
    for part, probe in sorted(np.ndindex(costs.shape), key=costs.__getitem__):
        if (part, probe) in used or costs[part, probe] >= costs.min() + pairing.SLACK:
            continue
        transform = TRANSFORMS[0]
        if probe < POSES:
            around = probe - probe % TURNS + (probe + np.array([-1, 0, 1])) % TURNS
            used |= {(part, other) for other in around}
            square, slope, _ = np.polyfit([-1, 0, 1], distances[part, around], 2)
            shift = -slope / (2 * square) if 2 * square > pairing.LEAST_CURVATURE else 0
            shift = np.clip(shift, -pairing.MOST_SHIFT, pairing.MOST_SHIFT) * (abs(shift) > pairing.LEAST_SHIFT)
            cos, sin = np.cos(shift * 2 * np.pi / TURNS), np.sin(shift * 2 * np.pi / TURNS)
            transform = ([[cos, -sin], [sin, cos]] @ TRANSFORMS[probe].reshape(2, 3)).ravel()
        chosen.append((part, probe, transform))
    return chosen[: pairing.MOST_PAIRINGS]


@pytest.mark.parametrize("seed", range(8))
def test_the_nearest_pairings_are_those_of_brute_force(gpu, seed):
    """Some parts of marks lie between two of a query's probes, and some near none."""
    rng = np.random.default_rng(seed)
    probes = rng.normal(0, 28, (QUERY_STARTS[-1] + len(IN_QUERIES) * (POSES - 1), LAYOUT.width))
    firsts = QUERY_STARTS + np.arange(len(QUERY_STARTS)) * (POSES - 1)
    edges = np.add.outer(firsts[:-1], [0, TURNS - 1, TURNS, POSES - 1, POSES]).ravel()
    near, blend = rng.choice(edges, len(BOXES)), rng.random((len(BOXES), 1))
    marks = (blend * probes[near] + (1 - blend) * probes[near - 1]).clip(-127, 127).astype(np.int8)
    queries = np.split(probes.clip(-127, 127).astype(np.int8), firsts[1:-1])
    for query, mark, pairs, transforms in paired(gpu, LAYOUT, queries, marks):
        expected = brute_force(queries[query], marks[MARK_STARTS[mark] : MARK_STARTS[mark + 1]])
        found = pairs[:, [MARK_PART, PROBE, QUERY_PART]] - (MARK_STARTS[mark], firsts[query], QUERY_STARTS[query])
        assert found.tolist() == [[part, probe, max(0, probe - POSES + 1)] for part, probe, _ in expected]
        np.testing.assert_allclose(transforms, [transform for *_, transform in expected], atol=1e-3)


@pytest.mark.parametrize("member", [wavelet.Wavelet(), wavelet.Wavelet(whole=True)], ids=["parts", "whole"])
def test_without_layout_every_part_meets_every_part_upright(gpu, member):
    *queries, marks = (np.zeros((rows, member.width), member.dtype) for rows in (*IN_QUERIES, len(BOXES)))
    for query, mark, pairs, transforms in paired(gpu, member, queries, marks):
        every = list(product(range(*QUERY_STARTS[query : query + 2]), range(*MARK_STARTS[mark : mark + 2])))
        assert sorted(map(tuple, pairs[:, [QUERY_PART, MARK_PART]].tolist())) == every[: 1 if member.whole else None]
        assert (transforms == TRANSFORMS[0]).all()
