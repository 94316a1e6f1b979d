import numpy as np
import pytest

from logoseek.errors import UsageError
from logoseek.evaluation.damage import DAMAGES, conditions

GROUND = 200


def damaged(name, strength, rgb):
    return DAMAGES[name].apply(rgb, strength, np.random.default_rng(0))


def ink(rgb):
    return np.sum(GROUND - rgb[..., 0].astype(float))


@pytest.fixture
def bar():
    rgb = np.full((60, 200, 3), GROUND, np.uint8)
    rgb[6:-6, 6:-6] = 100
    rgb.flags.writeable = False
    return rgb


def test_noise_has_the_psnr_of_cyganeks_41(bar):
    error = damaged("noise", 5, bar) - bar.astype(float)
    assert 20 * np.log10(255 / error.std()) == pytest.approx(48.13 - 20 * np.log10(0.05 * 255), abs=0.2)


def test_resolution_divides_both_sides(bar):
    assert damaged("resolution", 4, bar).shape == (15, 50, 3)


def test_occlusion_covers_its_share_in_black(bar):
    assert np.mean(damaged("occlusion", 25, bar) == 0) == 0.25


def test_swirl_slides_whole_rows_by_up_to_its_share(bar):
    weights = GROUND - damaged("swirl", 10, bar)[6:-6, :, 0].astype(float)
    shifts = weights @ np.arange(240) / weights.sum(1) - 119.5
    assert np.abs(shifts).max() == pytest.approx(20, abs=0.2)
    assert weights.sum(1) == pytest.approx(188 * 100, abs=2)


def test_only_the_cropped_rotation_loses_ink(bar):
    assert ink(damaged("rotation", 30, bar)) == pytest.approx(ink(bar), rel=0.01)
    assert ink(damaged("cropped-rotation", 30, bar)) < 0.8 * ink(bar)
    assert np.array_equal(damaged("rotation", 90, bar), np.rot90(bar))


def test_scale_keeps_the_pictures_size(bar):
    assert ink(damaged("scale", 0.5, bar)) == pytest.approx(ink(bar) / 4, rel=0.02)
    assert (damaged("scale", 1.3, bar) == 100).all()


@pytest.mark.parametrize("name", DAMAGES)
def test_both_limits_give_a_picture(name, bar):
    for strength in DAMAGES[name].limits:
        copy = damaged(name, strength, bar)
        assert copy.dtype == np.uint8
        assert copy.shape[2] == 3
        assert copy.size


def test_conditions_fill_in_the_usual_strengths():
    assert conditions({"noise": [30, 10, 30], "rotation": []}) == [
        *(("noise", 10), ("noise", 30)),
        *(("rotation", 10), ("rotation", 20), ("rotation", 30)),
    ]
    assert {name for name, _ in conditions(None)} == set(DAMAGES)


@pytest.mark.parametrize("wanted", [{"rain": []}, {"resolution": [0]}, {"noise": [float("nan")]}])
def test_bad_conditions_are_refused(wanted):
    with pytest.raises(UsageError, match=next(iter(wanted))):
        conditions(wanted)
