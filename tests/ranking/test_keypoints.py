"""Local features: their invariances, the map that they agree on, and what a search finds by them."""

import cv2
import numpy as np
import pytest

from logoseek import Index, compare
from logoseek.indexer.keypoints import ANGLE, LEVELS, SCALE, X, Y, find_keypoints
from logoseek.indexer.matcher import EVIDENCE
from logoseek.indexer.member import Pairs
from logoseek.indexer.parts import split
from logoseek.indexer.poses import TRANSFORMS
from logoseek.query.kernels import keypoints as names
from logoseek.query.keypoints import Keypoints

MARKS = 12


def collage(seed):
    """Overlapping shapes, which no gap or colour cuts into parts."""
    rng, rgb = np.random.default_rng(seed), np.full((240, 240, 3), 255, np.uint8)
    for _ in range(28):
        corners = rng.integers(45, 195, 2) + rng.integers(-36, 37, (rng.integers(3, 6), 2))
        cv2.fillPoly(rgb, [corners.astype(np.int32)], rng.integers(0, 256, 3).tolist(), cv2.LINE_AA)
    return rgb


@pytest.mark.parametrize(
    ("degrees", "zoom", "inverted"), [(0, 1, True), (90, 1, False), (35, 0.7, False), (200, 1.3, True)]
)
def test_keypoints_follow_the_picture(degrees, zoom, inverted):
    grey, move = (
        cv2.cvtColor(collage(0), cv2.COLOR_RGB2GRAY),
        cv2.getRotationMatrix2D((120, 120), degrees, zoom) + np.array([[0, 0, 60]]),
    )
    moved = cv2.warpAffine(grey, move, (360, 360), borderValue=255)
    (points, descriptors), (others, theirs) = (
        find_keypoints(grey, 60),
        find_keypoints(255 - moved if inverted else moved, 150),
    )
    np.testing.assert_allclose(np.linalg.norm(descriptors.astype(float), axis=1), LEVELS, rtol=0.05)
    nearest = others[(descriptors.astype(int) @ theirs.T).argmax(1)]
    right = (
        np.linalg.norm(points[:, [X, Y]] @ move[:, :2].T + move[:, 2] - nearest[:, [X, Y]], axis=1)
        < 2 * nearest[:, SCALE]
    )
    assert right.mean() > 0.55
    assert np.median((nearest[:, SCALE] / points[:, SCALE])[right]) == pytest.approx(zoom, rel=0.1)
    assert np.median(np.cos(nearest[:, ANGLE] - points[:, ANGLE] + np.radians(degrees))[right]) > 0.98


def test_the_matches_agree_on_the_true_map_and_unrelated_marks_on_little():
    rgb = collage(1)
    parts = [split(each)[0] for each in (np.rot90(rgb[40:170, 60:200]).copy(), rgb, collage(2))]
    rows = Keypoints().describe_many(parts)
    related, unrelated = Keypoints().scores(Pairs(rows, rows, np.array([0, 0]), np.array([1, 2]), TRANSFORMS[[0, 0]]))[
        :, EVIDENCE:
    ]
    assert np.expm1(related[names.INLIERS]) > 10 > 2 * np.expm1(unrelated[names.SUPPORT])
    (x, y, width, height), (u, v, wide, high) = parts[0].box, parts[1].box
    middle = np.array([200 - (y + height / 2) - u - wide / 2, 40 + x + width / 2 - v - high / 2]) / max(wide, high)
    zoom = max(width, height) / max(wide, high)
    np.testing.assert_allclose(related[-6:], [0, -zoom, middle[0], zoom, 0, middle[1]], atol=0.02)


@pytest.fixture(scope="module")
def index(tmp_path_factory, small_index):
    with Index.open(tmp_path_factory.mktemp("collages"), create=True) as index:
        index.add_records(type(r)(**vars(r) | {"id": f"{r.id} {n}"}) for r in small_index.records() for n in range(3))
        for seed in range(MARKS):
            index.add(collage(seed), str(seed))
        yield index


@pytest.mark.parametrize("seed", range(MARKS))
def test_a_piece_finds_its_mark_and_its_place_with_the_score_of_a_comparison(index, seed):
    x, y = np.random.default_rng(seed).integers(45, 85, 2)
    piece = cv2.resize(collage(seed)[y : y + 110, x : x + 110], None, fx=1.5, fy=1.5)
    [hit] = index.search(piece, 1)
    assert (hit.id, hit.verdict, hit.relation) == (str(seed), "match", "part")
    np.testing.assert_allclose(np.reshape(hit.transform, (2, 3)) @ (82, 82, 1), (x + 55, y + 55), atol=3)
    assert x - 8 < hit.mark_box.x < hit.mark_box.x + hit.mark_box.width < x + 118
    assert compare(piece, collage(seed)).score == hit.score
