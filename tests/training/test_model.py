import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import make_blobs
from sklearn.linear_model import LogisticRegression

from nearwise import InputError, Model, fit_model, reduce_dataset
from nearwise.training.methods import METHODS, SETS, Shape


@pytest.mark.parametrize("method", [*METHODS, LogisticRegression()], ids=str)
def test_every_method_learns_a_raw_table(table, method):
    X, y = table
    model = fit_model(X[::2], y[::2], method=method)
    answers = model.answer(X[1::2][["colour", "ratio", "salary"]], top=2)
    assert np.mean(answers["prediction"] == y[1::2]) > (0.3 if method == "largest-class" else 0.75)
    assert_array_equal(answers["prediction"], model.predict(X[1::2]))
    assert (answers["confidence"] >= answers["confidence_2"]).all()


@pytest.mark.parametrize("method", ["svm", "hiknn", "prototypes", "shortlist", "npbasir"])
def test_reject_turns_away_the_asked_share_and_most_strangers(method):
    X, y = make_blobs(2400, 20, centers=12, cluster_std=3.0, random_state=0)
    known, first = y < 10, np.arange(2400) < 1200
    model = fit_model(X[known & first], y[known & first], method=method, reject=0.1)
    assert np.mean(model.predict(X[known & ~first]) == "unknown") == pytest.approx(0.1, abs=0.05)
    assert model.score(X[~known], y[~known]) > 0.85


def test_unknown_never_clashes_with_a_class(table):
    assert (
        Model("knn", reject=0.1).fit(table[0], np.where(table[1] == "low", "unknown", "known")).unknown_ == "unknown?"
    )


@pytest.mark.parametrize("count", [1, 2, 5])
def test_faces_with_few_images_each(faces, count):
    (X, y), enrolled = faces, np.arange(48) % 8 < count
    model = fit_model(X[enrolled], y[enrolled])
    assert model.score(X[~enrolled], y[~enrolled]) > 0.95
    assert model.score(X[~enrolled].repeat(2, axis=1).repeat(2, axis=2), y[~enrolled]) > 0.95


def test_reject_needs_rows_to_hold_out(faces):
    with pytest.raises(InputError, match="two different rows"):
        fit_model(faces[0][::8], faces[1][::8], reject=0.05)


def test_size_decides_which_methods_run():
    def costly(*shape):
        return {name for name in SETS["usual"] if not METHODS[name].affordable(Shape(*shape))}

    assert costly(3000, 30, 4) == set()
    assert costly(15_000, 384, 150) == {"boosting"}
    assert set(SETS["usual"]) - costly(1_000_000, 128, 10) == {"largest-class", "logistic", "prototypes", "kernel"}


def test_reduced_rows_are_in_the_raw_units(table):
    rows, labels = reduce_dataset(*table, 9)
    assert rows["salary"].between(0, 70_000).all()
    assert fit_model(rows, labels, method="npbasir").score(*table) > 0.85
    counts = np.random.default_rng(0).poisson(0.1, (90, 300))
    assert {*map(tuple, reduce_dataset(counts, table[1], 9)[0])} <= {*map(tuple, counts)}
    with pytest.raises(InputError, match="method that selects"):
        reduce_dataset(counts, table[1], method="prototypes")


def test_reduced_images_are_typical_ones(faces):
    images, people = faces
    rows, labels = reduce_dataset(images, people, 0.3)
    assert_array_equal(rows, reduce_dataset(images, people, 0.3, method="medoids")[0])
    assert len(np.unique(rows, axis=0)) == len(labels) == int(0.3 * len(people))


def test_medoids_are_one_for_each_cluster(monkeypatch):
    monkeypatch.setattr("nearwise.prototypes.medoids._CELL", 100)
    centres = 20.0 * np.array([[0, 0], [0, 1], [5, 0], [5, 1], [9, 9], [9, 10], [14, 9], [14, 10]])
    X, cluster = make_blobs(400, centers=centres, random_state=0)
    rows, labels = reduce_dataset(X, cluster // 4, 8, method="medoids", scaling="none")
    assert np.linalg.norm(centres[:, None] - rows, axis=2).min(axis=1).max() < 0.7
    assert labels.tolist().count(0) == 4


def test_one_row_for_each_class(blobs):
    assert fit_model(blobs[0][:20], np.arange(20)).score(blobs[0][:20], np.arange(20)) == 1
