import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special

from nearwise.kernel.candidates import USUAL, Candidate
from nearwise.selection.folds import Fold
from nearwise.selection.halving import Ranking, Trials
from nearwise.selection.losses import best_temperatures, loss_table
from nearwise.selection.problem import Problem
from nearwise.selection.weights import ensemble_selection, small_class_offsets


@pytest.mark.parametrize("scale", [0.05, 1, 3])
def test_the_table_finds_the_least_brier_score(scale):
    rng = np.random.default_rng(0)
    truth, weights = rng.integers(4, size=300), rng.uniform(0.5, 2, 300)
    scores = scale * (np.eye(4)[truth] + 0.6 * rng.normal(size=(300, 4)))

    def loss(factor):
        p = special.softmax(factor * scores, axis=1)
        return np.average(1 + (p**2).sum(axis=1) - 2 * 300 / 301 * p[np.arange(300), truth], weights=weights)

    exact = optimize.minimize_scalar(loss, bounds=(0.1, 200))
    table = loss_table(scores[None], truth, weights[:, None])[..., 0]
    (least,), (factor,) = best_temperatures(table, weights.sum(), 300)
    assert least == pytest.approx(exact.fun, rel=3e-3)
    assert factor == pytest.approx(exact.x, rel=0.03)


def test_a_small_class_is_raised_only_as_far_as_the_others_can_bear():
    truth, sizes = np.arange(2000) % 2, np.array([100, 100, 5])
    logits = np.column_stack([5 * np.eye(2)[truth], np.zeros(2000)])
    assert_allclose(small_class_offsets(logits, truth, sizes), [0, 0, np.log(20)])
    logits[:, 2] = np.linspace(2, 4.999, 2000)
    offsets = small_class_offsets(logits, truth, sizes)
    assert 1 <= np.sum((logits + offsets).argmax(axis=1) != truth) <= 4
    assert small_class_offsets(logits, truth, np.array([100, 100, 70])) is None


def test_a_view_whose_scores_hardly_move_displaces_no_other():
    """An SVM on a useless column gives nearly constant scores, which fit a huge weight."""
    rng, y = np.random.default_rng(0), np.arange(200) % 4
    problem = Problem.of_matrix(rng.normal(size=(200, 2)), y)
    problem.inputs.views = problem.views * 2
    good, flat = (Candidate(view, "plain", USUAL) for view in (0, 1))
    noise = rng.normal(size=(2, 200, 4))
    trials = Trials(problem)
    scores = {good: np.eye(4)[y] + 0.3 * noise[0], flat: 1e-5 * (0.1 * np.eye(4)[y] + noise[1])}
    trials.add([Fold(problem, (np.arange(0), np.arange(200)))], scores)
    assert list(ensemble_selection(Ranking(trials, [good, flat]))) == [good]
