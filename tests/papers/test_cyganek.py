"""Cyganek's signatures, each against a plain version written from the paper."""

import colorsys

import numpy as np
import pytest
from drawn import between, distance, draw, part_of
from numpy.lib.stride_tricks import sliding_window_view

from logoseek.indexer import histograms
from logoseek.indexer.ami import Ami, invariants
from logoseek.indexer.colour import Colour, hsi
from logoseek.indexer.part import Part
from logoseek.indexer.phase import BLANK, Phase
from logoseek.indexer.tensor import GRADIENTS, structure_tensor

MEASURES = {
    "bhattacharyya": lambda a, b: 1 - np.sqrt(a * b).sum(),
    "chi2": lambda a, b: sum((p - q) ** 2 / (p + q) for p, q in zip(a, b, strict=True) if p + q),
    "modified-chi2": lambda a, b: sum((p - q) ** 2 / (p + q) ** 2 for p, q in zip(a, b, strict=True) if p + q),
}


def shares(features):
    return histograms.roots(features).astype(float) ** 2


def windows(picture, side, **padding):
    return sliding_window_view(np.pad(picture, side // 2, **padding), (side, side))


def plain_tensor(ink, gradient):
    smooth, derive = GRADIENTS[gradient].astype(float)
    around = windows(np.pad(ink.astype(float), 2), 5)
    gx, gy = ((around * np.outer(*taps)).sum((2, 3)) for taps in ((smooth, derive), (derive, smooth)))
    gaussian = np.outer([1, 4, 6, 4, 1], [1, 4, 6, 4, 1]) / 256
    return np.array([(windows(p, 5) * gaussian).sum((2, 3))[2:-2, 2:-2] for p in (gx * gx, gx * gy, gy * gy)])


@pytest.mark.parametrize("gradient", GRADIENTS)
def test_structure_tensor(gradient):
    ink = np.random.default_rng(0).integers(0, 256, (19, 31), np.uint8)
    np.testing.assert_allclose(structure_tensor(ink, gradient), plain_tensor(ink, gradient), rtol=1e-4, atol=0.01)


@pytest.mark.parametrize("gradient", GRADIENTS)
def test_the_filters_measure_a_ramps_slope(gradient):
    y, x = np.mgrid[:20, :20]
    tensor = structure_tensor((3 * x + 4 * y).astype(np.uint8), gradient)
    assert tensor[:, 10, 10] == pytest.approx([9, 12, 16], rel=0.02)


@pytest.mark.parametrize(("erosions", "dilations", "region", "bins"), [(2, 2, 3, 720), (1, 5, 1, 360), (5, 1, 7, 360)])
def test_phase_histogram_over_the_scale_space(erosions, dilations, region, bins):
    member, part = Phase(side=96, erosions=erosions, dilations=dilations, region=region, bins=bins), draw("flag")
    ink, counts = next(member.scale_space(part)), np.zeros(bins)
    for scale in range(-erosions, dilations + 1):
        y, x = np.mgrid[-abs(scale) : abs(scale) + 1, -abs(scale) : abs(scale) + 1]
        under_disc = windows(ink, len(x))[:, :, np.hypot(x, y) <= abs(scale)]
        t11, t12, t22 = plain_tensor(under_disc.max(2) if scale > 0 else under_disc.min(2), "simoncelli")
        low, high = np.linalg.eigvalsh(np.array([[t11, t12], [t12, t22]]).transpose(2, 3, 0, 1)).transpose(2, 0, 1)
        coherent = (high + low > BLANK) & ((high - low) ** 2 >= 0.5 * (high + low) ** 2)
        strong = t11 + t22 >= 0.05 * (t11 + t22).max()
        seeds = strong & windows(coherent, region, constant_values=True).all((2, 3))
        taken = (strong & coherent) | windows(seeds, region).any((2, 3))
        np.add.at(counts, np.rint(np.arctan2(2 * t12, t11 - t22)[taken] * bins / (2 * np.pi)).astype(int), 1)
    assert np.abs(shares(member.describe(part)) - counts / counts.sum()).sum() < 0.005


def test_a_turn_shifts_the_phase_twice_as_far():
    y, x = np.mgrid[:200, :200]
    stripes = 127 + 127 * np.sin((x * np.cos(np.radians(20)) + y * np.sin(np.radians(20))) / 3)
    assert Phase(bins=360).describe(part_of(stripes)).argmax() == pytest.approx(40, abs=1)


@pytest.mark.parametrize("measure", MEASURES)
def test_phase_takes_the_best_circular_shift(measure):
    member = Phase(bins=90, measure=measure)
    counts = np.random.default_rng(0).poisson(1.0, (2, 1, 90)).astype(np.float32)
    (a, b), (p, q) = map(histograms.encode, counts), counts[:, 0] / counts.sum(2)
    expected = min(MEASURES[measure](np.roll(p, shift), q) for shift in range(90))
    assert between(member, a, b) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("bins", [16, 64, 256])
@pytest.mark.parametrize("measure", MEASURES)
def test_colour_multiplies_the_channels_similarities(measure, bins):
    pictures = (np.random.default_rng(bins).random((2, 30, 40, 3)) ** [[[[1]]], [[[1.3]]]] * 256).astype(np.uint8)
    expected = 1
    for channel in range(3):
        apart = MEASURES[measure](*(np.histogram(p[..., channel], bins, (0, 256))[0] / 1200 for p in pictures))
        expected *= 1 - apart if measure == "bhattacharyya" else 1 / (1 + apart)
    parts = (Part(np.zeros((30, 40), np.uint8), rgb) for rgb in pictures)
    assert 1 - distance(Colour(bins=bins, measure=measure), *parts) == pytest.approx(expected, rel=1e-3, abs=1e-6)


@pytest.mark.parametrize("space", ["rgb", "hsi", "lab"])
def test_one_channel_that_agrees_is_no_match(space):
    assert distance(Colour(space=space), draw("box", colour=(200, 0, 0)), draw("box", colour=(0, 0, 200))) > 0.5


def test_hsi():
    rgb = np.random.default_rng(1).integers(1, 256, (1, 200, 3), np.uint8)
    red, green, blue = rgb[0].T.astype(float)
    theta = np.arccos((red - (green + blue) / 2) / np.sqrt((red - green) ** 2 + (red - blue) * (green - blue)))
    hue = np.where(blue <= green, theta, 2 * np.pi - theta) / (2 * np.pi) * 256
    expected = np.column_stack([hue, 255 * (1 - rgb[0].min(1) / rgb[0].mean(1)), rgb[0].mean(1)])
    assert np.abs((hsi(rgb)[0] - expected + 128) % 256 - 128).max() <= 0.51


def test_soft_votes_cross_a_bins_edge_and_the_end_of_the_hues():
    near_reds = (np.multiply(colorsys.hsv_to_rgb(hue, 1, 1), 255) for hue in (0.01, 0.99))
    for space, colours in (("rgb", [(126, 0, 0), (130, 0, 0)]), ("hsi", near_reds)):
        parts = [part_of(np.full((9, 9), 255), colour) for colour in colours]
        hard, soft = (distance(Colour(space=space, bins=16, soft=soft), *parts) for soft in (False, True))
        assert soft < 0.25 < 0.6 < hard


def test_invariants_equal_their_definitions_by_cross_products():
    """Each of (21) is a sum, over tuples of pixels, of products of the triangles they span with the centroid."""
    ink = np.random.default_rng(2).integers(0, 256, (4, 5), np.uint8)
    y, x = np.indices(ink.shape).reshape(2, -1)
    w = ink.ravel() / ink.max()
    x, y, area = x - np.average(x, weights=w), y - np.average(y, weights=w), w.sum()
    c = np.outer(x, y) - np.outer(y, x)
    c20, c11, c02 = w @ (x * x), w @ (x * y), w @ (y * y)
    # The fourth also needs the pixels' inner products, in the metric of the second moments.
    metric = np.column_stack([x, y]) @ np.array([[c02, -c11], [-c11, c20]]) @ np.array([x, y])
    first = np.einsum("i,j,ij", w, w, c**2) / 2 / area**4
    second = -np.einsum("i,j,k,l,ij,ik,jl,kl", w, w, w, w, c**2, c, c, c**2) / 2 / area**10
    third = np.einsum("i,j,k,ij,ik,jk", w, w, w, c, c, c**2) / 2 / area**7
    fourth = np.einsum("i,j,ij", w, w, metric**3) / area**11 - 6 * first * third
    assert invariants(ink) == pytest.approx([first, second, third, fourth], rel=1e-6, abs=0)


def test_ami_scales_by_the_marks_exponents():
    query, mark = np.float32([[3e-2, 5e-6, -2e-3, 4e-9], [2e-2, -4e-5, -3e-4, 1e-12]])
    a, b = np.array([3, 0.5, -20, 4e-3]), np.array([2, -4, -3, 1e-6])
    expected = np.linalg.norm(a - b) / (np.linalg.norm(a) + np.linalg.norm(b))
    assert between(Ami(), query, mark) == pytest.approx(expected, rel=1e-5)
    assert between(Ami(), -mark, mark) == pytest.approx(1)


def test_ami_ignores_the_noise_in_a_symmetric_marks_invariants():
    assert distance(Ami(), draw("box", np.array([[1, 0.4], [0.2, 0.7]])), draw("box")) < 0.01


def test_ami_is_invariant_to_shear_and_to_the_strength_of_ink():
    sheared = draw("flag", np.array([[1.2, 0.5], [0.1, -0.7]]))
    assert distance(Ami(), part_of(sheared.ink // 2), draw("flag")) < 0.03
