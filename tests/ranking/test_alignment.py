"""Parts, poses, `layout` and `outline`."""

import cv2
import numpy as np
import pytest
from PIL import Image

import logoseek
from logoseek.indexer import layout
from logoseek.indexer.member import Pairs
from logoseek.indexer.part import Part
from logoseek.indexer.parts import split
from logoseek.indexer.parts.edges import edge_points
from logoseek.indexer.picture import Picture
from logoseek.indexer.poses import POSES, TRANSFORMS
from logoseek.query.outline import Outline

WHITE = (255, 255, 255)


@pytest.fixture(scope="module")
def puma(sample_paths):
    rgb = Picture.read(next(path for path in sample_paths if path.stem == "puma")).rgb
    return cv2.copyMakeBorder(rgb, 20, 20, 20, 20, cv2.BORDER_CONSTANT, value=WHITE)


def moved(part, transform):
    a, b, _, d, e, _ = transform
    x, y, angle, weight = part.edges.T
    cos, sin = np.cos(angle), np.sin(angle)
    edges = np.stack([a * x + b * y, d * x + e * y, np.arctan2(d * cos + e * sin, a * cos + b * sin), weight], 1)
    return Part(part.ink, part.rgb, edges=edges.astype(np.float32))


def test_edges_lie_on_a_circle_and_point_into_it():
    y, x = np.indices((80, 80)) + 0.5 - 40
    rgb = np.dstack([(np.clip((np.hypot(x, y) - 25) / 2 + 0.5, 0, 1) * 255).astype(np.uint8)] * 3)
    px, py, angle, _ = (edge_points(rgb, *WHITE) - [40, 40, 0, 0]).T
    assert len(px) > 120
    assert np.abs(np.hypot(px, py) - 25).max() < 0.3
    assert ((np.cos(angle) * px + np.sin(angle) * py) / 25).max() < -0.99


def test_every_probe_is_the_layout_of_the_turned_part(puma):
    part, member = split(puma)[0], layout.Layout()
    turned = member.vectors(member.describe_many([moved(part, transform) for transform in TRANSFORMS]))
    gaps = ((member.vectors(member.describe_poses(part))[:, None] - turned) ** 2).sum(2)
    np.testing.assert_array_equal(gaps.argmin(1), np.arange(POSES))
    assert gaps.diagonal().max() < 0.005


@pytest.mark.parametrize("seed", range(6))
def test_outline_recovers_an_affine_map(puma, seed):
    rng = np.random.default_rng(seed)
    matrix = np.column_stack([np.eye(2) + rng.uniform(-0.12, 0.12, (2, 2)), rng.uniform(30, 50, 2)])
    query = cv2.warpAffine(puma, matrix, (340, 340), borderValue=WHITE)
    found = logoseek.compare(query, puma)
    ink = np.argwhere(puma.min(2) < 128)[:, ::-1]
    there = ink @ matrix[:, :2].T + matrix[:, 2]
    back = np.column_stack([there, np.ones(len(there))]) @ np.reshape(found.transform, (2, 3)).T
    assert np.abs(back - ink).max() < 3
    assert found.members["outline"] > 0.9


def test_outline_scores_a_half_explained_mark_lower(puma):
    half = puma.copy()
    half[:, : puma.shape[1] * 2 // 5] = 255
    features = Outline().describe_many([split(puma)[0], split(half)[0]])
    same, partial = Outline().distances(Pairs(features, features, np.arange(2), np.zeros(2, int), TRANSFORMS[[0, 0]]))
    assert same < 0.01 < 0.2 < partial


@pytest.mark.parametrize(("degrees", "mirrored"), [(0, False), (37, False), (-100, False), (0, True), (142, True)])
def test_the_pose_is_reported(puma, degrees, mirrored):
    query = Image.fromarray(puma[:, ::-1] if mirrored else puma).rotate(degrees, Image.BICUBIC, True, fillcolor=WHITE)
    found = logoseek.compare(query, puma)
    assert found.pose.mirrored == mirrored
    assert found.score >= (0.7 if mirrored and degrees else 0.8)  # So plain a shape in so odd a pose is in doubt.
    assert found.pose.degrees == pytest.approx(degrees, abs=2)


def test_light_on_dark_matches_dark_on_light(puma):
    assert logoseek.compare(255 - puma // 2, puma).verdict == "match"


def test_an_emblem_is_found_beside_lettering_and_its_box_is_given(puma):
    height, width = puma.shape[:2]
    lockup = cv2.copyMakeBorder(puma, 0, 0, 600, 0, cv2.BORDER_CONSTANT, value=WHITE)
    cv2.putText(lockup, "Kalimo", (60, height * 2 // 3), cv2.FONT_HERSHEY_DUPLEX, 4, (20, 20, 20), 10)
    x, y, w, h = cv2.boundingRect((puma.min(2) < 128).astype(np.uint8))
    for box in (logoseek.compare(lockup, puma).query_box, logoseek.compare(puma, lockup).mark_box):
        assert box == pytest.approx((x + 600, y, w, h), abs=0.03 * width)


def test_what_a_badge_encloses_is_a_part(puma):
    badge = np.full((400, 400, 3), 255, np.uint8)
    cv2.circle(badge, (200, 200), 190, (0, 90, 200), cv2.FILLED)
    y, x = np.nonzero(puma.min(2) < 128)
    badge[y + 200 - puma.shape[0] // 2, x + 200 - puma.shape[1] // 2] = 255
    found = logoseek.compare(badge, puma)
    assert found.members["outline"] > 0.9
    assert found.query_box.width < 250


def test_a_score_depends_on_the_pair_alone(small_index, small_paths):
    query = np.rot90(Picture.read(small_paths[4]).rgb).copy()
    for hit in small_index.search(query, 6):
        alone = logoseek.compare(query, small_index.get(hit.id).picture)
        assert (alone.score, alone.mark_box) == (pytest.approx(hit.score, abs=2e-4), hit.mark_box)


def test_a_working_picture_survives_its_png(sample_paths):
    picture = Picture.read(sample_paths[0])
    again = Picture.read(picture.to_bytes())
    np.testing.assert_array_equal(again.rgb, picture.rgb)
    assert (again.region, again.size) == (picture.region, picture.size)


def test_a_picture_is_cropped_as_its_file_is_and_has_one_page(small_index, small_paths):
    sheet = np.full((500, 900, 3), 255, np.uint8)
    for path, x in zip(small_paths[1:3], (100, 600), strict=True):
        rgb = Picture.read(path).rgb[:, :260]
        sheet[150 : 150 + rgb.shape[0], x : x + rgb.shape[1]] = rgb
    for path, crop in zip(small_paths[1:3], [(0, 0, 450, 500), (450, 0, 450, 500)], strict=True):
        [from_file], [hit] = (small_index.search(query, 1, crop=crop) for query in (sheet, Picture.read(sheet)))
        assert hit.id == from_file.id == path.stem
        assert hit.query_box == pytest.approx(from_file.query_box, abs=4)
    with pytest.raises(logoseek.PictureError, match="crop"):
        small_index.search(Picture.read(sheet), crop=(2000, 0, 10, 10))
    with pytest.raises(logoseek.PictureError, match="one page"):
        Picture.read(Picture.read(sheet), page=1)
