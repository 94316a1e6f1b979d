"""The `outline` kernel against a plain NumPy version."""

import cv2
import numpy as np
import plain_outline
import pytest

from logoseek.indexer.matcher import DISTANCE, EVIDENCE, SIMILARITY
from logoseek.indexer.member import Pairs
from logoseek.indexer.parts import split
from logoseek.indexer.picture import Picture
from logoseek.indexer.poses import TRANSFORMS, TURNS
from logoseek.query.kernels.outline_evidence import EVIDENCE_COUNT, FIT_MEDIUM, PER_DIRECTION
from logoseek.query.outline import Outline

MARKS = 12
POSES = np.array([0, 2, 6, 13, TURNS, TURNS + 5] * 2)
WHITE = (255, 255, 255)


def distorted(rgb, pose, rng):
    """A stretched and bent copy, which the pose brings back to within a few degrees."""
    y, x = np.indices((420, 420)) - 210
    linear = TRANSFORMS[pose].reshape(2, 3)[:, :2] @ (np.eye(2) + rng.uniform(-0.07, 0.07, (2, 2)))
    places = np.dstack([x, y]) @ linear.T + np.dstack([y * y, x * y]) * rng.uniform(-3e-4, 3e-4, 2)
    places += np.array(rgb.shape[1::-1]) / 2
    return cv2.remap(rgb, places.astype(np.float32), None, cv2.INTER_LINEAR, borderValue=WHITE)


def described(pictures):
    return Outline().describe_many([split(rgb, most=1)[0] for rgb in pictures])


@pytest.fixture(scope="module")
def features(sample_paths):
    rng, pictures = np.random.default_rng(0), [Picture.read(path).rgb for path in sample_paths[3::13][:MARKS]]
    return described(distorted(rgb, pose, rng) for rgb, pose in zip(pictures, POSES, strict=True)), described(pictures)


def both_versions(member, queries, marks, transforms, aligned):
    """The kernel's outputs, and how far each pair's evidence and transform lie from the plain version's."""
    rows = np.arange(len(queries))
    scores = member.scores(Pairs(queries, marks, rows, rows, transforms, aligned))
    plain = [
        plain_outline.compare(*pair, aligned, member.options) for pair in zip(queries, marks, transforms, strict=True)
    ]
    return scores, np.abs(
        np.delete(scores, np.s_[EVIDENCE + EVIDENCE_COUNT : -6], 1)[:, EVIDENCE:]
        - [np.append(*outputs) for outputs in plain]
    )


@pytest.mark.parametrize("effort", ["quick", "full"])
@pytest.mark.parametrize("aligned", [False, True])
@pytest.mark.parametrize("related", [True, False])
def test_the_evidence_and_transform_are_the_plain_versions(features, effort, aligned, related):
    queries, marks, transforms = features[0], np.roll(features[1], 0 if related else 1, 0), TRANSFORMS[POSES]
    if aligned:
        transforms = both_versions(Outline(effort="quick"), queries, marks, transforms, False)[0][:, -6:]
    _, gaps = both_versions(Outline(effort=effort), queries, marks, transforms, aligned)
    # Rounding can tip the choice of a nearest point, so a few pairs differ by more than the rest.
    assert np.median(gaps, axis=0).max() < 0.003
    assert gaps.max() < (0.05 if related else 0.2)


def test_the_similarity_is_the_geometric_mean_of_the_two_fits(features):
    queries, marks = features
    query_rows, mark_rows = np.indices((MARKS, MARKS)).reshape(2, -1)
    scores = Outline().scores(Pairs(queries, marks, query_rows, mark_rows, TRANSFORMS[POSES[query_rows]]))
    fit = np.sqrt(scores[:, EVIDENCE + FIT_MEDIUM] * scores[:, EVIDENCE + PER_DIRECTION + FIT_MEDIUM])
    np.testing.assert_allclose(scores[:, [SIMILARITY, DISTANCE]], np.column_stack([fit, 1 - fit]), atol=1e-4)
    assert fit.reshape(MARKS, MARKS).argmax(1).tolist() == list(range(MARKS))
    assert fit[query_rows == mark_rows].min() > 0.7


@pytest.mark.parametrize("effort", ["quick", "full"])
def test_a_part_with_no_edges_matches_nothing(features, effort):
    table = np.vstack([described([np.full((50, 50, 3), 255, np.uint8)]), features[1][:1]])
    pairs = Pairs(table, table, np.array([0, 0, 1]), np.array([0, 1, 0]), TRANSFORMS[[0] * 3])
    scores = Outline(effort=effort).scores(pairs)
    assert np.isfinite(scores[:, : EVIDENCE + EVIDENCE_COUNT]).all()
    assert scores[:, SIMILARITY].max() < 0.05
