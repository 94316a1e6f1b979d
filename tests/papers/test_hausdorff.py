"""Corners, log-polar patches and the augmented Hausdorff distance, against plain versions written from the paper."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from drawn import OUTLINES, between, draw, laying, linear, part_of

from logoseek.indexer.corners import INNERMOST, census, find_corners, log_polar
from logoseek.indexer.tensor import structure_tensor
from logoseek.query.hausdorff import MEASURES, STEPS, Hausdorff

DIRECTED = {"min": np.min, "max": np.max, "mean": np.mean, "quantile": lambda found: np.quantile(found, 0.3)}
UNDIRECTED = {
    "min": lambda distances, sizes: min(distances),
    "max": lambda distances, sizes: max(distances),
    "mean": lambda distances, sizes: sum(distances) / 2,
    "weighted": lambda distances, sizes: np.dot(distances, sizes) / sum(sizes),
}


def unpacked(member, features):
    count, start = features[:2].view("<u2")[0], 2 + 2 * member.most
    points = (features[2:start].reshape(-1, 2) - 128.0) / STEPS * 248
    return points[:count], features[start:].reshape(-1, member.angles, member.rings)[:count]


def patch_distance(measure, a, b):
    if measure == "census":
        return np.unpackbits(a ^ b).mean()
    if measure == "sad":
        return np.abs(a.astype(float) - b).mean() / 255
    return min(1, 1 - np.corrcoef(a.ravel(), b.ravel())[0, 1])


def best_fit(measure, a, b):
    placings = (np.roll(b, turn, 0)[:, scale : scale + 4] for turn in range(len(b)) for scale in range(3))
    return min(patch_distance(measure, a[:, 1:-1], placed) for placed in placings)


@cache
def plain_search(measure):
    """The member, two rows of features, and each corner's distance (24) to the other set."""
    member = Hausdorff(measure=measure, angles=12, rings=6, quantile=0.3)
    table = member.describe_many([draw("flag"), draw("bolt")])
    sets = [list(zip(*unpacked(member, row), strict=True)) for row in table]
    found = [
        [min(np.linalg.norm(p - q) + 100 * best_fit(measure, a, b) for q, b in target) for p, a in source]
        for source, target in (sets, sets[::-1])
    ]
    return member, table, found


@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize("directed", DIRECTED)
@pytest.mark.parametrize("undirected", UNDIRECTED)
def test_every_distance_of_table_1(measure, directed, undirected):
    member, table, found = plain_search(measure)
    assert len(found[0]) != len(found[1])
    expected = UNDIRECTED[undirected]([DIRECTED[directed](way) for way in found], [len(way) for way in found])
    chosen = replace(member, directed=directed, undirected=undirected)
    assert between(chosen, *table) == pytest.approx(expected, rel=1e-3)


def test_without_patches_it_is_the_classical_hausdorff_distance():
    member = Hausdorff(directed="max", patch_weight=0)
    table = member.describe_many([draw("pieces"), draw("box")])
    a, b = (unpacked(member, row)[0] for row in table)
    apart = np.linalg.norm(a[:, None] - b, axis=2)
    assert between(member, *table) == pytest.approx(max(apart.min(0).max(), apart.min(1).max()), rel=1e-4)


def test_corners_are_the_outlines_vertices():
    part, member = draw("pieces"), Hausdorff()
    points = unpacked(member, member.describe(part))[0]
    vertices = np.concatenate(OUTLINES["pieces"]) * (248 / 18)
    assert len(points) == len(vertices)
    assert np.linalg.norm(points[:, None] - vertices, axis=2).min(0).max() < 6


def test_tiles_keep_weak_corners_that_strong_ones_would_crowd_out():
    ink = np.zeros((80, 80), np.uint8)
    ink[10:30, 10:30], ink[50:70, 50:70] = 255, 120
    tensor = structure_tensor(ink, "sobel")
    assert (find_corners(tensor, 4, 1, 5.0) < 40).all(1).tolist() == [True] * 4
    assert (find_corners(tensor, 2, 2, 5.0) < 40).all(1).tolist() == [True, True, False, False]


def test_log_polar_samples_lie_where_equation_34_puts_them():
    y, x = np.mgrid[:64, :64]
    across, down = (log_polar((4 * v).astype(np.uint8), np.array([[30.0, 33.0]]), 55, 16, 5)[0] / 4 for v in (x, y))
    offsets = (across - 30) + 1j * (down - 33)
    assert np.abs(np.angle(offsets / np.exp(2j * np.pi * np.arange(16) / 16)[:, None])).max() < 0.03
    assert np.abs(np.log(np.abs(offsets) / 27) - np.log(INNERMOST) * np.arange(4, -1, -1) / 5).max() < 0.03


def test_census_counts_the_neighbours_with_more_ink():
    patch = np.random.default_rng(0).integers(0, 256, (1, 6, 5), np.uint8)
    for angle in range(6):
        around = np.roll(patch[0], 1 - angle, 0)[:3, 1:4]
        assert np.bitwise_count(census(patch)[0, angle, 2]) == np.sum(around > patch[0, angle, 2])


@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize("mirrored", [False, True])
def test_an_alignment_gives_the_patches_their_turn(measure, mirrored):
    member, mark = Hausdorff(measure=measure, directed="max"), draw("flag")
    mark = part_of(mark.square(248, 0))
    query = part_of(np.rot90(mark.ink[::-1] if mirrored else mark.ink))
    transform = np.column_stack([np.linalg.inv(linear(-90, mirrored)), [0, 0]]).ravel().astype(np.float32)
    assert between(member, member.describe(query), member.describe(mark), transform) < 1.5


@pytest.mark.parametrize("aligned", [False, True])
def test_many_lanes_give_what_one_does(aligned, monkeypatch):
    def by_lanes(kernel, pairs, options, phases):
        reals, out = np.full(kernel.reals, np.nan, np.float32), np.zeros((1, 1), np.float32)
        for phase in range(phases):
            for lane in reversed(range(5)):
                pair = pairs.queries[0], pairs.marks[0], pairs.transforms[0]
                kernel.step(phase, lane, 5, *pair, options, reals, None, out[0])
        return out

    member, matrix = Hausdorff(corners=4, angles=8, rings=3), linear(40, mirrored=True)
    query, mark = draw("flag", matrix), draw("bolt")
    arguments = member, member.describe(query), member.describe(mark), laying(query, mark, matrix) if aligned else None
    expected = between(*arguments)
    monkeypatch.setattr(type(member.kernel), "__call__", by_lanes)
    assert between(*arguments) == pytest.approx(expected, rel=1e-4)


def test_the_largest_options_work_and_fit_a_blocks_shared_memory():
    member = Hausdorff(corners=33, tiles=10, patch=55, angles=64, rings=16)
    noise = member.describe(part_of(np.random.default_rng(0).integers(0, 256, (200, 200))))
    assert len(unpacked(member, noise)[0]) > 256
    assert between(member, noise, noise) == 0
    assert 4 * (member.kernel.reals + member.kernel.ints) < 48 * 1024
