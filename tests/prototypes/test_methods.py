import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import make_blobs, make_classification
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neighbors import KNeighborsClassifier

from nearwise import (
    CondensedClassifier,
    HubnessKNN,
    HubPrototypeClassifier,
    InputError,
    InsightClassifier,
    NPBasirClassifier,
    config,
)
from nearwise.io.modelfile import stored_size

BUDGETED = [
    HubPrototypeClassifier(), HubPrototypeClassifier(mode="select"), InsightClassifier(),
    NPBasirClassifier(), NPBasirClassifier(mode="select"), NPBasirClassifier(same_class=False),
]  # fmt: skip


@pytest.mark.parametrize("model", BUDGETED, ids=repr)
@pytest.mark.parametrize(("budget", "most"), [(0.01, 10), (25, 25), (0.2, 60), (1.0, 300)])
def test_budgets_hold_and_no_class_is_dropped(model, budget, most):
    X, y = make_blobs([120, *[20] * 9], 4, cluster_std=8.0, random_state=0)
    rows, labels = model.set_params(budget=budget).fit_resample(pd.DataFrame(X, columns=list("abcd")), y)
    assert len(rows) == len(labels) <= most
    assert set(labels) == set(y)
    assert list(rows.columns) == list("abcd")
    if hasattr(model, "sample_indices_"):
        assert_array_equal(np.c_[model.prototypes_, labels], np.c_[X, y][model.sample_indices_])


@pytest.mark.parametrize("budget", [0, 1.5, -3, "10%", True])
def test_bad_budgets(blobs, budget):
    with pytest.raises(InputError, match="budget"):
        HubPrototypeClassifier(budget).fit(*blobs[:2])


def test_a_few_prototypes_beat_all_rows_under_hubness(hubby):
    X, y, queries, truth = hubby
    model = HubPrototypeClassifier(0.02).fit(X, y)
    assert model.score(queries, truth) > HubnessKNN().fit(X, y).score(queries, truth) + 0.04
    assert stored_size(model) < 0.03 * X.nbytes


def test_scores_come_from_the_prototypes_alone_and_explain_adds_up(digits):
    X, y, queries, truth = digits
    model = HubPrototypeClassifier(40, distance="plain").fit(X, y)
    scores = rbf_kernel(queries, model.prototypes_, gamma=model.gamma_) @ model.coef_.T + model.intercept_
    assert_allclose(model.decision_function(queries), scores, atol=1e-8)
    first, second = np.argsort(-scores[0])[:2]
    lead = model.explain(queries[:1], top=40)["contribution"].sum() + model.intercept_[first] - model.intercept_[second]
    assert lead == pytest.approx(scores[0, first] - scores[0, second])
    assert model.predict_proba(queries).max(axis=1).mean() == pytest.approx(model.score(queries, truth), abs=0.03)
    assert KNeighborsClassifier(1).fit(model.prototypes_, model.prototype_labels_).score(queries, truth) > 0.9


@pytest.mark.parametrize("mode", ["generate", "select"])
def test_units_and_offsets_do_not_matter(blobs, mode):
    X, y, queries, _ = blobs
    plain, moved = (HubPrototypeClassifier(mode=mode).fit(rows, y) for rows in (X, X * 1e4 + 1e9))
    assert_allclose(moved.predict_proba(queries * 1e4 + 1e9), plain.predict_proba(queries), atol=1e-3)


def test_feature_scales_favour_informative_features_also_on_a_sample():
    X, y = make_classification(3000, 12, n_informative=3, n_redundant=0, shuffle=False, random_state=0)
    with config(memory="1MB"):
        model = HubPrototypeClassifier(20, distance="plain").fit(X, y)
    assert model.feature_scales_[:3].mean() > 1.5 * model.feature_scales_[3:].mean()
    assert model.score(X, y) > 0.85


def test_wide_sparse_rows_give_sparse_prototypes():
    rng, y = np.random.default_rng(0), np.arange(400) % 4
    words = np.where(
        rng.random((400, 20)) < 0.3, rng.integers(0, 20, (400, 20)) + 20 * y[:, None], rng.integers(0, 2**20, (400, 20))
    )
    X = sparse.csr_array((np.ones(8000), (np.arange(8000) // 20, words.ravel())), (400, 2**20))
    model = HubPrototypeClassifier(8).fit(X[:300], y[:300])
    assert model.prototypes_.nnz < X.nnz / 2
    assert model.score(X[300:], y[300:]) > 0.95


def test_the_condensed_set_gets_every_training_row_right(blobs):
    model = CondensedClassifier().fit(*blobs[:2])
    assert model.score(*blobs[:2]) == 1
    assert len(model.prototypes_) < 150


@pytest.mark.parametrize("model", [HubPrototypeClassifier(), NPBasirClassifier()], ids=repr)
def test_a_constant_timestamp_changes_nothing(blobs, model):
    X, y = blobs[:2]
    stamped = sparse.csr_array(np.c_[X, np.full(len(y), 2.0**40)])
    assert_allclose(clone(model).fit(stamped, y).predict_proba(stamped), model.fit(X, y).predict_proba(X), atol=1e-3)
