"""Confidence, precision, sets and unknowns hold what they promise, under every method."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine, make_blobs
from sklearn.linear_model import LogisticRegression

import nearwise as nw
from nearwise.cli import main

X, Y = make_blobs(5000, 10, centers=6, cluster_std=5.5, random_state=0)
METHODS = ["kernel", "svm", "knn", "nhbnn", "npbasir", "shortlist", "insight", LogisticRegression()]


@pytest.fixture(scope="module")
def model():
    return nw.fit_model(X[:1000], Y[:1000], method=nw.LearnedKernelClassifier(distance="plain", kernel="rbf"))


@pytest.mark.parametrize("method", METHODS[1:], ids=str)
def test_confidence_is_accuracy(method):
    answers = nw.fit_model(X[:900], Y[:900], method=method).answer(X[1000:])
    assert answers["confidence"].mean() == pytest.approx(np.mean(answers["prediction"] == Y[1000:]), abs=0.035)


def test_a_bare_vote_keeps_its_raw_shares():
    assert set((5 * nw.HubnessKNN(vote="majority").fit(X[:99], Y[:99]).predict_proba(X[99:])).round(3).ravel()) <= set(
        range(6)
    )


@pytest.mark.parametrize("method", [*METHODS, "prototypes"], ids=str)
def test_far_rows_are_unknown(method):
    rows, y = load_wine(return_X_y=True)
    method = nw.LearnedKernelClassifier(distance="ranked") if method == "kernel" else method
    far = rows.mean(axis=0) + 20 * rows.std(axis=0) * np.random.default_rng(0).normal(size=(200, 13))
    assert np.mean(nw.fit_model(rows[::2], y[::2], method=method, reject=0.05).predict(far) == "unknown") > 0.99


@pytest.mark.parametrize("wanted", [0.9, 0.97])
def test_precision_and_coverage_are_met(model, wanted):
    answers = model.answer(X[1000:], precision=wanted, coverage=wanted)
    given = answers["prediction"] != "unknown"
    assert 0.1 < given.mean() < 1
    assert np.mean(answers["prediction"][given] == Y[1000:][given]) == pytest.approx(wanted + 0.01, abs=0.02)
    assert (answers["best_guess"] == model.predict(X[1000:])).all()
    sets = model.predict_set(X[1000:], wanted)
    assert sets[np.arange(4000), Y[1000:]].mean() == pytest.approx(wanted, abs=0.02)
    assert answers["set"].map(sorted).tolist() == [np.flatnonzero(row).tolist() for row in sets]


def test_the_command_tells_refusals_from_errors(model, tmp_path, capsys):
    nw.save(model, path := str(tmp_path / "m.nw"))
    np.savez(data := str(tmp_path / "new.npz"), X=X[1000:1400], y=Y[1000:1400])
    assert main(["predict", path, data, "--precision", "0.95", "--coverage", "0.9", "--explain"]) == 0
    out, err = capsys.readouterr()
    assert out.startswith("prediction,confidence,best_guess,set,because\n")
    assert f"Refusals of known classes: {out.count('unknown,')}." in err
    assert main(["predict", path, data, "--precision", "0.9999"]) == 0
    assert "out of reach" in capsys.readouterr().err
    assert main(["predict", path, data, "--coverage", "95"]) == 2


def test_an_explanation_names_rows_by_id_and_in_their_own_words(tickets):
    texts, y, queries, _ = tickets
    model = nw.fit_model(pd.DataFrame({"ticket_id": [f"T{i}" for i in range(160)], "text": texts}), y)
    reasons = model.explain(pd.DataFrame({"text": queries}), top=2).query("row >= 0")
    assert (reasons["id"] == "T" + reasons["row"].astype(str)).all()
    assert (reasons["text"] == np.array(texts)[reasons["row"]]).all()
    assert np.mean(reasons["label"] == reasons["prediction"]) > 0.9


def test_contributions_add_up_to_the_lead(model):
    scores = np.sort(model.estimator_.decision_function(model.preprocessor_.transform(X[1000:1020])), axis=1)
    sums = model.explain(X[1000:1020], top=1000).groupby("query")["contribution"].sum()
    assert np.corrcoef(sums, scores[:, -1] - scores[:, -2])[0, 1] > 0.9
