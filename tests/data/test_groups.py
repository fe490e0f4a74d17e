"""Where labels are noise, any score far above chance is a leak."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import nearwise as nw
from nearwise.data.groups import joined_groups
from nearwise.data.training import TrainingData


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def patients(rng):
    """Eighty patients with four near-equal samples each, and labels drawn by lot."""
    patient = np.arange(80).repeat(4)
    X = rng.normal(size=(80, 8))[patient] + 0.05 * rng.normal(size=(320, 8))
    return X, rng.permutation(np.arange(80) % 2)[patient], patient


def copies_of(X):
    return TrainingData.of(X, np.arange(len(X)) % 2).copies


def test_copies_are_told_from_chance(rng):
    assert copies_of(rng.integers(0, 2, (100, 3))) is None
    assert copies_of(rng.integers(0, 4, (2000, 6))) is None
    assert copies_of(rng.integers(0, 5, (400, 6)).repeat(2, axis=0)) is not None
    groups = copies_of(rng.normal(size=(30, 3))[np.r_[:30, 4]])
    assert (len(set(groups)), groups[4]) == (30, groups[30])
    assert joined_groups([0, 0, 1, 2], list("abbc")).tolist() == [0, 0, 0, 1]


@pytest.mark.parametrize(
    "shorten", [lambda X: X.round(2), np.float32, np.float16, np.vectorize(lambda x: float(f"{x:.4g}"))]
)
@pytest.mark.parametrize("width", [4, 300])
def test_copies_up_to_rounding(rng, shorten, width):
    X = rng.normal(size=(300, width))
    groups = copies_of(np.vstack([X, shorten(X)]))
    assert (groups[:300] == groups[300:]).all()
    assert len(set(groups)) == 300
    assert copies_of(rng.normal(size=(3000, width))) is None


def test_coarse_measurements_that_nearly_agree_are_no_copies():
    groups = copies_of(nw.read_dataset("iris").X.to_numpy())  # rows 7 and 39 differ only in 5.0 and 5.1
    assert len(set(groups)) == 149


@pytest.mark.parametrize("name", ["patient_id", "Subject", "donorID"])
def test_a_repeating_id_marks_groups(patients, name):
    X, y, patient = patients
    study = nw.compare({"p": (pd.DataFrame(X).add_prefix("f").assign(**{name: patient}), y)}, methods="hiknn")
    assert study.table["accuracy"].max() < 0.7
    assert study.only.diagnosis.best_accuracy < 0.7
    assert "marks 80 groups" in study.notes[0]


def test_an_id_that_is_the_class_marks_none(patients):
    X, _, patient = patients
    data = TrainingData.of(pd.DataFrame(X).add_prefix("f").assign(person_id=patient), patient)
    assert (data.groups, data.rows.numbers.shape[1]) == (None, 8)
    assert "marks no groups" in data.notes[0]


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (np.delete(np.arange(5000, 5201), 9), "id"),
        (np.arange(200.0)[::-1], "id"),
        (np.random.default_rng(0).permutation(200) * 10 + 7, "id"),
        (np.random.default_rng(0).integers(20_000, 90_000, 200), "number"),
        (np.sort(np.random.default_rng(0).integers(18, 90, 200)), "number"),
    ],
)
def test_a_counter_is_an_id_wherever_it_starts_and_stands(rng, values, kind):
    data = TrainingData.of(pd.DataFrame({"x": rng.normal(size=200), "n": values}), np.arange(200) % 2)
    assert data.rows.schema.columns[1].kind == kind


@pytest.mark.parametrize(
    "method",
    ["svm", "prototypes", "shortlist", "class-tree", nw.OutputCodeClassifier(nw.HubnessKNN(1), probability=True)],
    ids=str,
)
def test_calibration_keeps_groups_apart(patients, rng, method):
    model = nw.Model(method).fit(*patients)
    assert model.predict_proba(rng.normal(size=(500, 8))).max(axis=1).mean() < 0.75


def test_tuning_and_the_threshold_keep_groups_apart(patients, rng):
    X, y, patient = patients
    assert nw.HubnessKNN("auto").fit(X, X[:, 0] + rng.normal(size=80)[patient] > 0, patient).n_neighbors_ > 5
    answers = nw.Model("hiknn", reject=0.1).fit(X, y, patient).predict(rng.normal(size=(1000, 8)))
    assert np.mean(answers == "unknown") < 0.2


@pytest.mark.parametrize("count", [3, 5])
def test_every_kind_of_split_keeps_groups_whole(rng, count):
    groups = np.r_[rng.integers(0, 30, 200), 100 + np.arange(300)]
    data = TrainingData.of(rng.normal(size=(500, 2)), rng.integers(0, 4, 500), groups)
    held = data.hold_out(50)
    for train, test in [
        *data.folds(count),
        *data.whole_folds(count),
        *data.fair_folds(count),
        data.draw(count),
        (~held, held),
    ]:
        assert len(groups[test])
        assert not set(groups[train]) & set(groups[test])
    assert sorted(np.concatenate([test for _, test in data.folds(count)])) == list(range(500))


def test_known_test_rows_are_left_out(patients):
    X, y, patient = patients
    options = {"methods": [LogisticRegression()]}
    study = nw.compare({"p": (X[:200], y[:200])}, test=(X[100:].round(5), y[100:]), **options)
    assert (study.scores["test_rows"][0], study.notes[0][-4:]) == (120, "100.")
    study = nw.compare({"p": (X[:202], y[:202], patient[:202])}, test=(X[202:], y[202:], patient[202:]), **options)
    assert study.scores["test_rows"][0] == 116
    with pytest.raises(nw.InputError, match="All the test rows"):
        nw.compare({"p": (X, y)}, test=(X[:9], y[:9]), **options)


def test_copies_change_no_model_and_explanations_name_the_users_rows(blobs):
    X, y, queries, _ = blobs
    once, twice = nw.Model("hiknn").fit(X, y), nw.Model("hiknn").fit(X.repeat(2, axis=0), y.repeat(2))
    assert (twice.explain(queries)["row"] == 2 * once.explain(queries)["row"]).all()
