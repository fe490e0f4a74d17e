import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_blobs

import nearwise as nw
from nearwise.cli import main
from nearwise.kernel import candidates, race, solvers
from nearwise.model import examples

QUICK = nw.LearnedKernelClassifier(distance=["plain", "weighted"], kernel="rbf")


@pytest.mark.parametrize(
    ("exact", "centres"), [(4000, 2000), (500, 2000), (500, 5)], ids=["ridge", "machines", "shortlist"]
)
def test_a_new_class_is_learnt_as_a_new_fit_would(monkeypatch, tmp_path, exact, centres):
    monkeypatch.setattr(solvers, "_CENTRES", centres)
    for module in (candidates, race, solvers):
        monkeypatch.setattr(module, "MOST_EXACT", exact)
    X, y = make_blobs(4200, 10, centers=14, cluster_std=3.5, random_state=0)
    first, new = np.arange(4200) < 1200, y == 5
    nw.save(nw.fit_model(X[first & ~new], y[first & ~new], method=QUICK), tmp_path / "m.nw")
    model = nw.load(tmp_path / "m.nw")
    assert model.update(X[first & new], y[first & new].astype(str)) is model
    nw.save(model, tmp_path / "m.nw")
    answers = nw.load(tmp_path / "m.nw").answer(X[~first])
    accuracy = np.mean(answers["prediction"] == y[~first])
    assert accuracy > nw.fit_model(X[first], y[first], method=QUICK).score(X[~first], y[~first]) - 0.015
    assert answers["confidence"].mean() == pytest.approx(accuracy, abs=0.03)
    assert_array_equal(model.explain(X[first & new][:1], top=1)["label"], [5])


def test_a_corrected_label_replaces_the_old_one(table):
    X, y = table
    model = nw.fit_model(X, np.where(np.arange(90) < 20, "top", y), method=QUICK)
    assert model.update(X[:25], y[:25]).score(X[:20], y[:20]) > 0.9
    assert len(model.examples_.codes) == 90


def test_much_growth_calibrates_again():
    X, y = make_blobs(3000, 5, centers=8, cluster_std=3.5, random_state=3)
    first, early = np.arange(3000) < 800, y < 2
    model = nw.fit_model(X[first & early], y[first & early], method=QUICK, reject=0.1).update(
        X[first & ~early], y[first & ~early]
    )
    answers = model.answer(X[~first])
    assert answers["confidence"].mean() == pytest.approx(np.mean(answers["best_guess"] == y[~first]), abs=0.04)
    assert np.mean(answers["prediction"] == "unknown") == pytest.approx(0.1, abs=0.05)


def test_a_new_class_brings_its_words_and_takes_them_away_again(tickets, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    texts, y, queries, truth = tickets
    pd.DataFrame({"text": texts, "label": y}).to_csv("old.csv", index=False)
    secret = [f"please {word} my xylophone today" for word in ("tune", "mend", "polish", "collect")]
    pd.DataFrame({"text": secret, "label": "music"}).to_csv("new.csv", index=False)
    assert main(["fit", "old.csv", "-o", "m.nw"]) == main(["update", "m.nw", "new.csv", "-o", "m.nw"]) == 0
    assert nw.load("m.nw").predict(["is my xylophone here"]).tolist() == ["music"]
    assert nw.load("m.nw").score(queries, truth) > 0.95
    assert main(["update", "m.nw", "--forget", "Music", "-o", "m.nw"]) == 0
    document = zipfile.ZipFile("m.nw").read("model.json")
    assert b"xylo" not in document and b"music" not in document


def test_forgetting_gives_the_model_that_never_saw_the_class(table, tmp_path):
    X, y = table
    X = X.drop(columns="ratio").assign(
        ratio=X["ratio"].mask(X.index == 9), colour=X["colour"].mask(y == "top", "secret")
    )
    forgot, never = nw.fit_model(X, y, method=QUICK).forget("top"), nw.fit_model(X[:60], y[:60], method=QUICK)
    assert_allclose(forgot.predict_proba(X), never.predict_proba(X), atol=1e-4)
    nw.save(forgot, tmp_path / "m.nw")
    assert b"secret" not in (tmp_path / "m.nw").read_bytes()


def test_photos_are_added(faces):
    (X, y), shown = faces, np.arange(48) % 8 < 3
    model = nw.fit_model(X[shown & (y < 5)], y[shown & (y < 5)], method="kernel").update(X[shown & (y == 5)], [5] * 3)
    assert model.score(X[~shown], y[~shown]) > 0.95
    assert model.forget([0]).score(X[~shown & (y > 0)], y[~shown & (y > 0)]) > 0.95


def test_a_model_that_cannot_change_says_why_and_stays_whole(table, monkeypatch):
    with pytest.raises(nw.InputError, match="Only the method kernel"):
        nw.fit_model(*table, method="knn").update(*table)
    model = nw.fit_model(*table, method=QUICK)
    for classes, message in ((["low", "mid"], "two classes"), ("high", "no class 'high'")):
        with pytest.raises(nw.InputError, match=message):
            model.forget(classes)
    assert model.score(*table) > 0.9
    monkeypatch.setattr(examples, "MOST_BYTES", 10)
    monkeypatch.setattr(examples, "_SAMPLE", 30)
    model.fit(*table)
    with pytest.raises(nw.InputError, match="were not kept"):
        model.update(*table)
    assert len(model.explain(table[0][:2])) == 10
