"""Neumann's formulas, each against a plain version written from the paper."""

import cv2
import numpy as np
import pytest
from drawn import between, distance, draw, linear, part_of

from logoseek.indexer.components import describe_components
from logoseek.indexer.normalise import FILL, normalise
from logoseek.indexer.wavelet import LOW_PASS, Wavelet
from logoseek.query.negative import FIXED_RANGES, Negative


@pytest.mark.parametrize(("degrees", "scale"), [(0, 1), (37, 0.6), (115, 1.4)])
def test_normalising_centres_levels_and_scales(degrees, scale):
    y, x = np.nonzero(normalise(draw("flag", linear(degrees, scale=scale)), 256, 0.5).pixels)
    covariance = np.cov(x, y)
    assert (x.mean(), y.mean()) == pytest.approx((127.5, 127.5), abs=0.5)
    assert abs(covariance[0, 1]) < 0.01 * covariance[1, 1] < 0.01 * covariance[0, 0]
    assert np.abs(np.r_[x, y] - 127.5).max() == pytest.approx(FILL * 128, abs=2.5)


def test_the_threshold_drops_faint_ink():
    ink = np.full((60, 200), 80)
    ink[:, :60] = 255
    areas = [normalise(part_of(ink), 256, threshold).pixels.mean() for threshold in (0.5, 0.2)]
    assert areas == pytest.approx([FILL**2, 0.3 * FILL**2], abs=0.02)


def test_haar_signature_is_repeated_averaging_of_the_projections():
    part = draw("flag")
    pixels = normalise(part, 256, 0.5).pixels
    projections = np.array([pixels.sum(0), pixels.sum(1)], float)
    for _ in range(4):
        projections = (projections[:, ::2] + projections[:, 1::2]) / 2
    np.testing.assert_allclose(Wavelet().describe(part)[:32] * 256, projections.ravel(), atol=1e-3)


def test_s8_is_orthonormal_with_four_vanishing_moments():
    taps, k = np.array(LOW_PASS["daubechies"]), np.arange(8)
    np.testing.assert_allclose(np.correlate(taps, taps, "full")[7::2], [1, 0, 0, 0], atol=1e-9)
    np.testing.assert_allclose([np.sum((-1.0) ** k * k**power * taps) for power in range(4)], 0, atol=1e-8)


def test_daubechies_signature_is_four_rounds_of_filtering_and_halving():
    part = draw("bolt")
    pixels = normalise(part, 256, 0.5).pixels
    expected = []
    for signal in (pixels.sum(0), pixels.sum(1)):
        for _ in range(4):
            signal = np.correlate(np.pad(signal, 3, "wrap"), LOW_PASS["daubechies"])[::2] / np.sqrt(2)
        expected.extend(signal)
    np.testing.assert_allclose(Wavelet(family="daubechies").describe(part)[:32] * 256, expected, atol=1e-3)


def test_signatures_are_compared_by_l1_either_way_up():
    a, b = (Wavelet().describe(draw(name)) for name in ("flag", "pieces"))
    upside_down = np.r_[a[:16][::-1], a[16:32][::-1]]
    expected = min(np.abs(a[:32] - b[:32]).sum(), np.abs(upside_down - b[:32]).sum())
    assert between(Wavelet(), a, b) * 32 == pytest.approx(expected)


def plain_components(pixels):
    rows = []
    for value, connectivity in ((1, 8), (0, 4)):
        count, labels = cv2.connectedComponents((pixels == value).astype(np.uint8), connectivity=connectivity)
        for label in range(1, count):
            inside = np.pad(labels == label, 1)
            y, x = np.nonzero(inside)
            area, sides = len(x), (np.ptp(x) + 1, np.ptp(y) + 1)
            around = cv2.connectedComponents((~inside).astype(np.uint8), connectivity=12 - connectivity)[1]
            holes = np.sum(~inside & (around != around[0, 0]))
            perimeter = (np.diff(inside, axis=0).sum() + np.diff(inside, axis=1).sum()) * np.pi / 4
            gaps = np.sum(~inside[y, x + 1]), np.sum(~inside[y + 1, x])
            shape = max(sides) / min(sides), perimeter**2 / (4 * np.pi * area), area / np.prod(sides), holes / area
            rows.append([(x.var() + y.var()) / pixels.size, *shape, gaps[0] ** 2 / area, gaps[1] ** 2 / area])
    return np.array(rows)


@pytest.mark.parametrize("seed", range(6))
def test_seven_features_of_ink_and_ground(seed):
    blobs = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=(36, 44)), (0, 0), 0.3 + seed / 4) > 0
    pixels = np.pad(blobs, 1).astype(np.uint8)
    found, expected = describe_components(pixels, 500, 1)[:, :7], plain_components(pixels)
    assert len(found) == len(expected)
    assert np.isclose(found[:, None], expected, rtol=1e-5, atol=1e-9).all(2).any(0).all()


def test_only_the_largest_components_are_kept():
    pixels = np.zeros((40, 40), np.uint8)
    pixels[2:12, 2:22] = pixels[20:23, 2:11] = pixels[30, 30] = 1
    assert describe_components(pixels, 9, 2)[:, 1].tolist() == [1, 2, 3]
    assert describe_components(pixels, 2, 1)[:, 1].tolist() == [1, 2]


def unpacked(features):
    return features[1:].reshape(-1, 7)[: int(features[0])]


def test_negative_distance_averages_nearest_components_over_the_collections_ranges():
    table = Negative().describe_many([draw(name) for name in ("pieces", "flag", "bolt", "box")])
    spans = np.ptp(np.concatenate([unpacked(row) for row in table]), axis=0)
    apart = np.linalg.norm((unpacked(table[0])[:, None] - unpacked(table[1])) / spans, axis=2)
    fitted = Negative().fitted(table)
    assert Negative().needs_collection
    assert fitted.column == Negative().column
    assert between(fitted, table[0], table[1]) == pytest.approx(apart.min(1).mean(), rel=1e-4)


def test_fixed_ranges_ignore_the_collection():
    member = Negative(ranges="fixed", both_ways=True)
    table = member.describe_many([draw("pieces"), draw("flag")])
    a, b = (np.minimum(unpacked(row) / FIXED_RANGES, 1) for row in table)
    apart = np.linalg.norm(a[:, None] - b, axis=2)
    assert not member.needs_collection
    expected = (apart.min(0).mean() + apart.min(1).mean()) / 2
    assert between(member.fitted(table), *table) == pytest.approx(expected, rel=1e-4)


def test_a_collection_of_one_plain_mark_has_usable_ranges():
    table = Negative(components=1).describe_many([draw("box")])
    assert 0 < distance(Negative(components=1).fitted(table), draw("flag"), draw("box")) < 10
