import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import make_blobs
from sklearn.metrics import balanced_accuracy_score

import nearwise as nw
from nearwise.kernel.distances import DISTANCES


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def hidden_in_noise(rng, rows, width=30):
    """Two of the columns decide the class, as on a chessboard."""
    X = rng.normal(size=(rows, width))
    return X, X[:, 0] * X[:, 1] > 0


def test_it_finds_the_columns_that_matter(rng):
    X, y = hidden_in_noise(rng, 1500, 12)
    model = nw.LearnedKernelClassifier().fit(X[:400], y[:400])
    assert model.score(X[400:], y[400:]) > nw.OutputCodeSVCCV().fit(X[:400], y[:400]).score(X[400:], y[400:]) + 0.05
    assert model.estimate_ == pytest.approx(model.score(X[400:], y[400:]), abs=0.04)


@pytest.mark.parametrize(
    "method", [nw.HubnessKNN(), nw.HubPrototypeClassifier(distance="plain")], ids=["votes", "prototypes"]
)
def test_any_distance_method_gains_from_the_transformer(rng, method):
    X, y = hidden_in_noise(rng, 1200, 12)
    mapped = nw.LearnedDistance().fit(X[:400], y[:400]).transform(X)
    assert method.fit(mapped[:400], y[:400]).score(mapped[400:], y[400:]) > 0.9


def test_heavy_tails(rng):
    y = rng.integers(4, size=1300)
    X = np.exp(rng.normal(size=(1300, 4)) + np.outer(5 * y, [1, 0, 0, 0]))
    assert nw.fit_model(X[:300], y[:300]).score(X[300:], y[300:]) > 0.93


@pytest.mark.parametrize("name", DISTANCES)
@pytest.mark.parametrize("width", [6, 90])
def test_each_distance_alone(name, width):
    X, y = make_blobs(160, width, centers=3, random_state=0)
    X[:, 0] = 7  # a constant column
    model = nw.LearnedKernelClassifier(distance=name).fit(X[:60], y[:60])
    assert model.choice_[0].startswith(name)
    assert model.score(X[60:], y[60:]) > 0.95


@pytest.mark.parametrize("name", ["ranked", "whitened", "focused", "ranked-focused"])
def test_a_map_can_be_undone(blobs, name):
    mapping = nw.LearnedDistance(name).fit(*blobs[:2]).map_
    assert_allclose(mapping.inverse(mapping(blobs[0])), blobs[0], atol=1e-6)


def test_sparse_rows_stay_sparse(rng):
    y = np.arange(300) % 3
    X = sparse.csr_array((rng.random((300, 500)) < 0.01 + 0.4 * (np.arange(500) // 5 == y[:, None])).astype(float))
    assert sparse.issparse(nw.LearnedDistance("weighted").fit_transform(X, y))
    assert nw.LearnedKernelClassifier().fit(X[:150], y[:150]).score(X[150:], y[150:]) > 0.85
    with pytest.raises(nw.InputError, match="does not suit"):
        nw.LearnedDistance("whitened").fit(X, y)


def test_noise_is_called_noise_even_in_groups(rng):
    patient = np.arange(70).repeat(3)
    X, y = (
        rng.normal(size=(70, 6))[patient] + 0.02 * rng.normal(size=(210, 6)),
        rng.permutation(np.arange(70) % 2)[patient],
    )
    model = nw.fit_model(X, y, groups=patient)
    assert model.estimate_ < 0.65
    assert model.verdict.startswith("This model is no better than guessing")


@pytest.mark.parametrize("method", ["kernel", "svm", "hiknn"])
def test_the_balanced_goal_finds_the_rare_class(rng, method):
    y = rng.random(3600) < 0.06
    X = rng.normal(size=(3600, 2)) + 1.3 * y[:, None]
    plain, balanced = (nw.fit_model(X[:600], y[:600], method=method, goal=goal) for goal in ("accuracy", "balanced"))
    found = [balanced_accuracy_score(y[600:], model.predict(X[600:])) for model in (plain, balanced)]
    assert found[1] > found[0] + 0.05
    assert balanced.estimate_ == pytest.approx(found[1], abs=0.1)
    assert "would score 50.0%" in balanced.verdict


def test_rows_without_weight_count_for_nothing(blobs):
    X, y, queries, _ = blobs
    model = nw.LearnedKernelClassifier(distance="plain", kernel="rbf")
    weighted = model.fit(X, y, sample_weight=y < 3).predict(queries)
    assert_array_equal(weighted, model.fit(X[y < 3], y[y < 3]).predict(queries))


def test_every_solver(tmp_path, solver):
    X, y = make_blobs(3900, 8, centers=6, cluster_std=4.5, random_state=0)
    model = nw.LearnedKernelClassifier(distance=["plain", "whitened"], kernel="rbf").fit(X[:900], y[:900])
    nw.save(model, tmp_path / "m.nw")
    shares = nw.load(tmp_path / "m.nw").predict_proba(X[900:])
    accuracy = np.mean(shares.argmax(axis=1) == y[900:])
    assert type(model.blend_.members[0].machine).__name__ == solver.machine
    assert_array_equal(model.predict(X[900:]), shares.argmax(axis=1))
    assert accuracy > nw.OutputCodeSVC().fit(X[:900], y[:900]).score(X[900:], y[900:]) - 0.04
    assert_allclose([model.estimate_, shares.max(axis=1).mean()], accuracy, atol=0.06)


def test_the_svms_tuning_distrusts_tiny_margins():
    """With a tiny C the folds' machines rank well, but one row more in a class tips the final one to that class."""
    rng, y = np.random.default_rng(0), np.arange(1131) % 2
    X = rng.normal(size=(1131, 200)) + 0.15 * y[:, None]
    model = nw.OutputCodeSVCCV(
        Cs=(0.001, 10), widths=(1,), scoring="log_loss", cv=[(np.arange(100), np.arange(100, 131))]
    )
    assert model.fit(X[:131], y[:131]).score(X[131:], y[131:]) > 0.65
