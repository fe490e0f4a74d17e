"""However a model came by its rows, it is the model that a fresh fit of them gives."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_blobs

import nearwise as nw
from nearwise.kernel import learner

QUICK = nw.LearnedKernelClassifier(distance=["plain", "weighted"], kernel="exponential")
TOPICS = ["card", "parcel", "refund", "invoice", "password", "address", "voucher", "warranty"]


class World:
    """Makes rows, and keeps the table that a careful person would keep beside the model."""

    def __init__(self, kind, seed):
        self.kind, self.rng, self.count = kind, np.random.default_rng(seed), 0
        self.table = self.rows(self.rng.integers(3, size=45))

    def rows(self, topics):
        rng, numbers = self.rng, self.count + np.arange(len(topics))
        self.count += len(topics)
        blurred = np.where(rng.random(len(topics)) < 0.2, rng.integers(8, size=len(topics)), topics)
        filler = ["".join(each) for each in rng.choice(list("abcdefgh"), (len(topics), 5))]
        features = {
            "numbers": dict(zip("abc", (topics + rng.normal(0, 0.5, (3, len(topics)))).round(4), strict=True)),
            "categories": {"desk": [TOPICS[each] for each in blurred], "site": rng.choice(["x", "y"], len(topics))},
            "texts": {
                "text": [f"please see to my {TOPICS[t]} {word}" for t, word in zip(blurred, filler, strict=True)]
            },
        }[self.kind]
        labels = [f"about_{TOPICS[each]}" for each in topics]
        return pd.DataFrame({"id": [f"T{n}" for n in numbers], **features, "label": labels})

    def some_class(self):
        return self.rng.choice(self.table["label"].unique())

    def add(self, model):
        new = self.rows(self.rng.choice(self.rng.integers(8, size=2), self.rng.integers(1, 15)))
        self.table = pd.concat([self.table, new], ignore_index=True)
        model.update(new.drop(columns="label"), new["label"])
        assert (model.changes_.added, model.changes_.corrected) == (len(new), 0)

    def correct(self, model):
        label = self.some_class()
        wrong = self.rng.choice(self.table.index[self.table["label"] != label], 2, replace=False)
        self.table.loc[wrong, "label"] = label
        columns = ["id"] if self.rng.random() < 0.5 else self.table.columns[:-1]
        model.update(self.table.loc[wrong, columns], [label] * 2)
        assert (model.changes_.added, model.changes_.corrected) == (0, 2)

    def merge(self, model):
        if len(model.classes_) > 2:
            old, new = self.rng.choice(model.classes_, 2, replace=False)
            self.table["label"] = self.table["label"].replace(old, new)
            model.rename({old: new})

    def rename_and_add(self, model):
        old = self.some_class()
        self.table["label"] = self.table["label"].replace(old, f"a_{old}")
        self.add(model.rename({old: f"a_{old}"}))

    def forget(self, model):
        if len(model.classes_) > 2:
            label = self.some_class()
            self.table = self.table[self.table["label"] != label].reset_index(drop=True)
            model.forget(label)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", ["numbers", "categories", "texts"])
def test_any_sequence_of_changes(kind, seed, tmp_path):
    world = World(kind, seed)
    queries = world.rows(np.arange(24) % 8).drop(columns="label")

    def fresh():
        return nw.fit_model(world.table.drop(columns="label"), world.table["label"], method=QUICK, reject=0.1)

    model = fresh()
    for change in world.rng.choice([world.add, world.correct, world.merge, world.rename_and_add, world.forget], 6):
        change(model)
        nw.save(model, tmp_path / "m.nw")
        model, expected = nw.load(tmp_path / "m.nw"), fresh()
        assert_array_equal(model.classes_, expected.classes_)
        assert_allclose(model.predict_proba(queries), expected.predict_proba(queries), atol=1e-3)
        assert model.verdict == expected.verdict
        assert model.threshold_ == pytest.approx(expected.threshold_, abs=1e-3)


def test_a_large_model_keeps_its_tuning_and_stays_as_good(solver, monkeypatch, tmp_path):
    X, y = make_blobs(4000, 10, centers=14, cluster_std=3.5, random_state=0)
    first, new = np.arange(4000) < 1000, y == 5
    method = nw.LearnedKernelClassifier(distance=["plain", "whitened"], kernel="rbf")
    whole = nw.fit_model(X[first], y[first], method=method).score(X[~first], y[~first])
    nw.save(nw.fit_model(X[first & ~new], y[first & ~new], method=method), tmp_path / "m.nw")
    model = nw.load(tmp_path / "m.nw")
    monkeypatch.setattr(learner, "search", None)
    if solver.name in ("one per class", "shortlist"):
        monkeypatch.setattr(learner, "solver_for", None)  # these go on from their old machines
    assert model.update(X[first & new], y[first & new].astype(str)) is model
    nw.save(model, tmp_path / "m.nw")
    answers = nw.load(tmp_path / "m.nw").answer(X[~first])
    right = answers["prediction"] == y[~first]
    assert right.mean() > whole - 0.015
    assert right[new[~first]].mean() > 0.8
    assert answers["confidence"].mean() == pytest.approx(right.mean(), abs=0.03)
    assert_array_equal(model.explain([X[new].mean(axis=0)], top=1)["label"], [5])


@pytest.mark.parametrize("cause", ["growth", "a category value", "a wild value", "nothing"])
def test_a_large_model_is_tuned_anew_when_its_tuning_no_longer_suits(monkeypatch, cause):
    monkeypatch.setattr("nearwise.kernel.sizes.MOST_FOLDED", 100)
    rows, y = make_blobs(500, 3, centers=3, random_state=0)
    X, groups = pd.DataFrame(rows).add_prefix("m").assign(site="x"), np.arange(500)
    model = nw.fit_model(X[:300], y[:300], groups=groups[:300], method=QUICK)
    stop = 500 if cause == "growth" else 310
    if cause == "a category value":
        X.loc[300, "site"] = "y"
    if cause == "a wild value":
        X.loc[300, "m0"] = 999_999
    model.update(X[300:stop], y[300:stop], groups[300:stop])
    assert (model.tuning_.n_rows == 300) == (cause == "nothing")


@pytest.mark.parametrize("label", [3, 0], ids=["a new class", "a new kind of an old class"])
def test_new_rows_may_differ_in_a_column_that_the_distance_has_dropped(monkeypatch, label):
    monkeypatch.setattr("nearwise.kernel.sizes.MOST_FOLDED", 100)
    rng, y = np.random.default_rng(0), np.arange(1100) % 3
    X = rng.normal(size=(1100, 8)) + np.outer(4 * y, np.eye(8)[0])
    X[800:, 5] += 6
    model = nw.fit_model(X[:800], y[:800], method=nw.LearnedKernelClassifier(distance="focused", kernel="rbf"))
    assert model.update(X[800:950], [label] * 150).score(X[950:], [label] * 150) > 0.9


def test_a_held_out_row_that_gets_linked_to_the_others_tests_no_more(monkeypatch):
    """The new row is a copy of a held-out one, in the group of a row that made the choice."""
    monkeypatch.setattr("nearwise.kernel.sizes.MOST_FOLDED", 100)
    X, y = make_blobs(300, 3, centers=3, random_state=0)
    model = nw.fit_model(X, y, groups=np.arange(300), method=QUICK)
    held = model.tuning_.held
    model.update(X[[held[0]] * 2], y[[held[0]] * 2], [held[0], np.setdiff1d(range(300), held)[0]])
    assert_array_equal(model.tuning_.held, held[1:])
