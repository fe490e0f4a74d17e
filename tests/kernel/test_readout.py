import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

import nearwise as nw
from nearwise.kernel.linear import fit_linear
from nearwise.kernel.readout import Moments, fit_ridge, gradient_products, targets_for
from nearwise.pairwise.linalg import solve_positive
from nearwise.pairwise.space import Space
from nearwise.softmax import softmax

RNG = np.random.default_rng(0)
X, CODES, WEIGHTS = RNG.normal(size=(40, 3)), np.arange(40) % 3, RNG.uniform(0.5, 2, 40)
TARGETS, DISTANCES = targets_for(CODES, 3), cdist(X, X)
KERNEL = np.exp(-(DISTANCES**2))


def test_ridge_is_scikit_learns():
    readout = fit_ridge(KERNEL, TARGETS, 0.1, WEIGHTS)
    expected = KernelRidge(0.1, kernel="precomputed").fit(KERNEL, TARGETS.T - readout.intercepts, WEIGHTS)
    assert_allclose(readout.weights.T, expected.dual_coef_, atol=1e-10)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_softmax_loss_is_scikit_learns_logistic_regression(n_classes):
    codes, scale = CODES % n_classes, np.sqrt(2 * X.var(axis=0).sum())
    machine = fit_linear(Space(X), codes, WEIGHTS, 0.1)
    expected = LogisticRegression(C=10, tol=1e-8).fit(X / scale, codes, WEIGHTS).predict_proba(X / scale)
    assert_allclose(softmax(machine.scores(X).T), expected, atol=2e-3)


def test_batches_and_weights_of_a_read_out_with_few_centres():
    near, twice = KERNEL[:10], np.r_[:40, :5]
    whole = Moments().add(near[:, twice], TARGETS[:, twice]).solve(near[:, :10], 0.1)
    parts = Moments().add(near[:, :5], TARGETS[:, :5], np.full(5, 2.0)).add(near[:, 5:], TARGETS[:, 5:])
    assert_allclose(parts.solve(near[:, :10], 0.1).scores(near), whole.scores(near), atol=1e-10)


@pytest.mark.parametrize("probes", [40, 15])
def test_gradient_products_are_those_of_finite_differences(probes):
    width = 2 * np.sqrt(np.mean(DISTANCES**2))
    weights = fit_ridge(np.exp(-DISTANCES / width), TARGETS, 1e-3, np.ones(40)).weights

    def function(rows):
        return weights @ np.exp(-cdist(X, rows) / width)

    slopes = np.array([function(X[:probes] + step) - function(X[:probes] - step) for step in 1e-6 * np.eye(3)]) / 2e-6
    found = X.T @ gradient_products(DISTANCES, TARGETS, np.ones(40), probes) @ X / width**2
    assert_allclose(found, np.einsum("icn,jcn->ij", slopes, slopes), rtol=1e-4)


def test_a_matrix_that_rounding_made_singular_is_solved():
    assert np.isfinite(solve_positive(np.ones((50, 50), np.float32), np.ones((50, 1)))).all()


def test_the_exponential_kernel_gives_libsvms_machine():
    ours = nw.OutputCodeSVC(kernel="exponential", gamma=0.7, tol=1e-6).fit(X, CODES > 0)
    theirs = SVC(kernel="precomputed", tol=1e-6).fit(np.exp(-0.7 * DISTANCES), CODES > 0)
    assert_allclose(
        ours.decision_function(X + 0.1), theirs.decision_function(np.exp(-0.7 * cdist(X + 0.1, X))), atol=1e-3
    )
