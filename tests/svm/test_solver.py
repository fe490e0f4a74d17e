"""The solver against libsvm, and against the conditions that define a solution."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_breast_cancer, make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel
from sklearn.svm import SVC

from nearwise import OutputCodeSVC, config
from nearwise.svm import solver


def libsvm_outputs(X, y, queries, weights=None, **options):
    return SVC(decision_function_shape="ovo", tol=1e-6, **options).fit(X, y, weights).decision_function(queries)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"C": 100, "gamma": 0.02},
        {"kernel": "linear", "C": 0.01},
        {"kernel": "poly"},
        {"kernel": "poly", "degree": 2, "coef0": 1},
    ],
    ids=str,
)
def test_outputs_are_libsvms(blobs, options, form):
    X, y, queries, _ = blobs
    ours = OutputCodeSVC(code="all_pairs", **options).fit(form(X), y).binary_outputs(form(queries))
    assert_allclose(ours, libsvm_outputs(X, y, queries, **options), atol=0.01)


@pytest.mark.parametrize(("name", "kernel"), [("rbf", rbf_kernel), ("laplacian", laplacian_kernel)])
def test_precomputed_and_built_in_kernels(blobs, name, kernel):
    X, y, queries, _ = blobs
    gram, cross = kernel(X, gamma=0.004), kernel(queries, X, gamma=0.004)
    expected = libsvm_outputs(gram, y, cross, kernel="precomputed")
    assert_allclose(
        OutputCodeSVC(code="all_pairs", kernel="precomputed").fit(gram, y).binary_outputs(cross), expected, atol=0.01
    )
    assert_allclose(
        OutputCodeSVC(code="all_pairs", kernel=name, gamma=0.004).fit(X, y).binary_outputs(queries), expected, atol=0.01
    )


def test_weights_are_libsvms(blobs):
    X, y, queries, _ = blobs
    weights, options = (
        np.random.default_rng(0).integers(0, 4, len(y)) / 2,
        {"class_weight": {0: 3, 2: 0.5}, "gamma": 0.002},
    )
    ours, used = OutputCodeSVC(code="all_pairs", **options).fit(X, y, weights), weights > 0
    assert_allclose(
        ours.binary_outputs(queries), libsvm_outputs(X[used], y[used], queries, weights[used], **options), atol=0.01
    )


@pytest.mark.parametrize("code", ["opc", "all_pairs"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_kernel_that_does_not_fit_gives_the_same_machines(code, form):
    X, y = make_blobs(2400, 10, centers=4, cluster_std=7.0, random_state=0)
    whole = OutputCodeSVC(code=code, C=5).fit(X, y)
    with config(memory="1MB"):
        assert_allclose(
            OutputCodeSVC(code=code, C=5).fit(form(X), y).binary_outputs(X[:99]),
            whole.binary_outputs(X[:99]),
            atol=0.01,
        )


def hard_problems():
    rng = np.random.default_rng(0)
    plane, skewed = rng.normal(size=(900, 2)), rng.normal(size=(600, 5)) * np.logspace(-1, 3, 5)
    return {
        "unscaled": (*load_breast_cancer(return_X_y=True), {"kernel": "linear", "C": 100}),
        "scales": (skewed, skewed[:, 1] + rng.normal(size=600) > 0, {"kernel": "linear", "C": 10}),
        "offset": (plane + 1e5, plane[:, 0] + rng.normal(size=900) > 0, {"kernel": "linear"}),
        "large C": (plane, plane[:, 0] + rng.normal(size=900) > 0, {"C": 1e5}),
        "tight": (plane, plane[:, 0] + rng.normal(size=900) > 0, {"C": 1000, "tol": 1e-4}),
        "narrow": (skewed, rng.random(600) < 0.5, {"gamma": 1.0, "C": 10}),
        "duplicates": (plane[:60].repeat(6, axis=0), rng.random(360) < 0.5, {"C": 1e6}),
        "constant": (np.ones((40, 3)), np.arange(40) % 2, {"C": 1e3}),
    }


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", hard_problems())
def test_hard_problems_reach_the_kkt_gap(name):
    X, y, options = hard_problems()[name]
    model, signs = OutputCodeSVC(**options).fit(X, y), 2.0 * y - 1
    beta = np.zeros(len(y))
    beta[model.support_] = model.dual_coef_.toarray()[0]
    residual = signs - model.decision_function(X)
    rising, falling = beta < np.maximum(signs * model.C, 0), beta > np.minimum(signs * model.C, 0)
    assert residual[rising].max() - residual[falling].min() < 5e-3
    assert abs(beta.sum()) < 1e-8 * model.C * len(y)


def test_it_never_stops_short_in_silence(monkeypatch):
    monkeypatch.setattr(solver, "_MOST_STEPS", 0)
    monkeypatch.setattr(solver, "_STEPS_PER_ROW", 0)
    monkeypatch.setattr(solver, "_ALLOWANCE", 1)
    X, y, options = hard_problems()["large C"]
    with pytest.warns(ConvergenceWarning, match="KKT gap"):
        OutputCodeSVC(**options).fit(X, y)


def test_margin_width(blobs):
    X, y = blobs[0], blobs[1] == 0
    normal = SVC(kernel="linear", C=0.01, tol=1e-6).fit(X, y).coef_
    assert OutputCodeSVC(kernel="linear", C=0.01).fit(X, y).margins_ == pytest.approx(
        2 / np.linalg.norm(normal), rel=0.01
    )


def test_sparse_rows_with_64_bit_indices(blobs):
    X = sparse.csr_array(blobs[0])
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    assert_array_equal(OutputCodeSVC().fit(X, blobs[1]).predict(X), OutputCodeSVC().fit(*blobs[:2]).predict(blobs[0]))


@pytest.mark.parametrize("wild", [1e12, 9.97e36])
def test_one_wild_cell_spoils_only_its_row(blobs, wild):
    X, y, queries, _ = blobs
    X = np.vstack([np.r_[wild, X[0, 1:]], X[1:]])
    ours = OutputCodeSVC(code="all_pairs", gamma=0.002).fit(X, y).binary_outputs(queries)
    assert_allclose(ours, libsvm_outputs(X, y, queries, gamma=0.002), atol=0.01)


@pytest.mark.parametrize(("options", "offset"), [({"gamma": 0.002}, 1.7e9), ({"kernel": "linear", "C": 0.01}, 1e4)])
def test_a_sparse_column_far_from_zero(blobs, options, offset):
    X, y = np.c_[blobs[0], offset + np.arange(350) % 7], blobs[1]
    ours = OutputCodeSVC(**options).fit(sparse.csr_array(X), y).binary_outputs(X)
    assert_allclose(ours, OutputCodeSVC(**options).fit(X, y).binary_outputs(X), atol=0.01)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_most_rows_a_hair_apart(digits, form):
    X, y = digits[0] * np.where(np.arange(899) % 3, 1e-20, 1)[:, None], digits[1]
    model = OutputCodeSVC(code="all_pairs").fit(form(X), y)
    assert_allclose(model.binary_outputs(X[::3]), libsvm_outputs(X, y, X[::3]), atol=0.01)
    assert_array_equal(model.predict(X[::3]), model.decision_function(X[::3]).argmax(axis=1))
