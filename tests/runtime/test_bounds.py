"""The bound on a precision, on answers whose true precision is known."""

import numpy as np
import pytest

from nearwise.runtime.bounds import most_answered, rows_needed


def answered(right, precision=0.95, design_effect=1):
    return most_answered(np.cumsum(~right), np.arange(1, len(right) + 1), precision, design_effect)


@pytest.mark.parametrize(("precision", "least"), [(0.9, 22), (0.95, 45), (0.99, 230)])
def test_the_fewest_rows_that_show_a_precision(precision, least):
    assert answered(np.ones(least - 1, bool), precision) == 0
    assert answered(np.ones(least, bool), precision) == least


@pytest.mark.parametrize("n_rows", [60, 300, 3000])
def test_a_precision_that_just_fails_is_granted_in_at_most_a_tenth(n_rows):
    rng = np.random.default_rng(0)
    assert np.mean([answered(rng.random(n_rows) < 0.949) > 0 for _ in range(1500)]) <= 0.105


def test_one_early_error_does_not_silence_a_good_model():
    assert answered(np.arange(1000) != 3) == 1000


def test_it_stops_where_the_errors_begin():
    right = np.r_[np.ones(600, bool), np.arange(400) % 2 == 0]
    count = answered(right)
    assert 620 < count < 660
    assert right[:count].mean() > 0.955


def test_rows_of_one_group_count_as_fewer():
    assert answered(np.ones(200, bool), design_effect=5) == 0
    assert answered(np.ones(225, bool), design_effect=5) == 225


def test_equal_confidences_are_answered_together():
    right = np.r_[np.ones(100, bool), np.zeros(20, bool)]
    assert most_answered(np.cumsum(~right), np.array([120]), 0.95, 1) == 0


def test_the_rows_that_a_precision_would_take():
    cuts = np.arange(1, 31)
    assert rows_needed(np.zeros(30), cuts, 0.95, 1) == pytest.approx(45, rel=0.06)
    assert rows_needed(cuts // 2 + 1, cuts, 0.95, 1) is None
