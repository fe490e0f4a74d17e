import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from nearwise import NPBasirClassifier, diagnose, similarity_quality


def similarity(A, B, X):
    return np.maximum(1 - np.abs(A[:, None] - B) / np.ptp(X, axis=0), 0).mean(axis=2)


@pytest.mark.parametrize("same_class", [True, False])
@pytest.mark.parametrize("mode", ["generate", "select"])
def test_the_loop_as_the_paper_states_it(blobs, mode, same_class):
    X, y = blobs[:2]
    F, unused, expected = similarity(X, X, X), np.ones(len(y), bool), []
    while unused.any():
        first = unused.argmax()
        group = np.flatnonzero((F[first] >= 0.85) & ((y == y[first]) | (not same_class)))
        unused[group] = False
        central = group[F[np.ix_(group, group)].sum(axis=1).round(9).argmax()]
        made = (
            (*X[central], y[central]) if mode == "select" else (*X[group].mean(axis=0), np.bincount(y[group]).argmax())
        )
        expected += [made] * (made not in expected)
    model = NPBasirClassifier(mode=mode, threshold=0.85, same_class=same_class).fit(X, y)
    assert_allclose(np.c_[model.prototypes_, model.prototype_labels_], expected)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_similarity_stops_at_zero_outside_the_range(blobs, form):
    X, y, queries, _ = blobs
    queries = queries * np.where(np.random.default_rng(0).random(queries.shape) < 0.3, 8, 1)
    model = NPBasirClassifier(threshold=0.9).fit(form(X + 50), y)
    F = similarity(queries + 50, sparse.csr_array(model.prototypes_).toarray(), X)
    assert_allclose(1 - model.explain(form(queries + 50))["distance"], F.max(axis=1))


def test_nominal_features_take_the_most_frequent_value():
    X = pd.DataFrame({"size": [1, 2, np.nan, 9, 11], "colour": ["red", "red", "blue", "green", "green"]})
    model = NPBasirClassifier(threshold=0).fit(X, list("aaabb"))
    assert model.prototypes_.to_dict("list") == {"size": [pytest.approx(35 / 12), 10], "colour": ["red", "green"]}
    query = pd.DataFrame({"size": [10], "colour": ["red"]})
    assert model.explain(query)["distance"].item() == pytest.approx((10 - 35 / 12) / 10 / 2)
    assert model.predict(query.assign(colour="unseen")) == ["b"]


def test_auto_keeps_at_most_half_and_a_budget_is_nearly_spent(digits):
    model = NPBasirClassifier().fit(*digits[:2])
    assert len(model.prototypes_) <= len(digits[1]) / 2
    assert model.score(*digits[2:]) > 0.95
    assert 80 <= len(NPBasirClassifier(budget=100).fit(*digits[:2]).prototypes_) <= 100


def test_the_swarm_finds_the_feature_that_matters():
    rng, y = np.random.default_rng(0), np.arange(200) % 2
    X = rng.normal(size=(200, 8))
    X[:, 3] += 4 * y
    weights = NPBasirClassifier(weights="swarm", threshold=0.8).fit(X, y).feature_weights_
    assert weights.argmax() == 3
    assert similarity_quality(X, y, 0.8, weights) > similarity_quality(X, y, 0.8) + 0.1


def test_quality_is_the_mean_overlap(blobs):
    X, y = blobs[:2]
    similar, kin = similarity(X, X, X) >= 0.8, y[:, None] == y
    assert similarity_quality(X, y, 0.8) == pytest.approx(
        np.mean(2 * (similar & kin).sum(1) / (similar.sum(1) + kin.sum(1)))
    )


def test_the_proposal_leaves_out_bad_hubs_and_starts_from_no_antihub(hubby):
    X, y = hubby[:2]
    found = diagnose(X / np.ptp(X, axis=0), y, metric="manhattan")
    kept = NPBasirClassifier(mode="select", threshold=1, drop_bad_hubs=True).fit(X, y).sample_indices_
    assert_array_equal(kept, np.setdiff1d(range(len(y)), np.r_[found.bad_hubs, found.antihubs]))
