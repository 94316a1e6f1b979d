from math import inf

import pytest

from logoseek.evaluation import Trial
from logoseek.evaluation.metrics import Threshold, average_precision, normalised_average_rank, suggest_threshold


def test_a_trials_figures():
    trial = Trial("default", "noise", 5, dict(zip("abcde", [1, 1, 3, 6, inf], strict=True)), 100)
    assert trial.median_rank == 3
    assert trial.by_tolerance == [0.4, 0.4, 0.6, 0.6, 0.6, 0.8]


def test_a_median_past_the_depth_is_null_in_json():
    fields = Trial("default", "noise", 5, {"a": 1, "b": inf}, 100).to_json()
    assert (fields["median_rank"], fields["ranks"]) == (None, {"a": 1, "b": None})


def test_average_precision():
    assert average_precision([2, 1]) == 1
    assert average_precision([4, inf, 1]) == pytest.approx((1 + 2 / 4) / 3)


def test_normalised_average_rank():
    assert normalised_average_rank([2, 1], 100) == 0
    assert normalised_average_rank([11, 2], 100) == pytest.approx(10 / 200)
    assert normalised_average_rank([inf, inf], 100) == normalised_average_rank([99, 100], 100) == pytest.approx(0.98)


def test_the_threshold_is_the_lowest_that_keeps_to_the_false_rate():
    right, wrong = [0.9, 0.8, 0.65, 0.3], [0.7, 0.6, 0.2, 0.1]
    assert suggest_threshold(right, wrong, 0.25) == Threshold(0.601, found=0.75, false=0.25)
    assert suggest_threshold(right, wrong, 0) == Threshold(0.701, found=0.5, false=0)


def test_no_threshold_parts_a_mark_from_its_unlabelled_twin():
    assert suggest_threshold([1.0], [1.0], 0.01) is None
