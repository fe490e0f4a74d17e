"""Users' own estimators, and what a folder keeps of each method."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

import nearwise as nw
from nearwise.study.signatures import signature

GROUPED = GridSearchCV(LogisticRegression(), {"C": [1, 10]}, cv=GroupKFold(3))
OWN = {
    "columns by name": make_pipeline(
        make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["colour"])), LogisticRegression()
    ),
    "no pickling": make_pipeline(FunctionTransformer(lambda rows: rows), LogisticRegression()),
    "groups": GROUPED,
    "groups inside": make_pipeline(FunctionTransformer(), GROUPED),
    "positive values": MultinomialNB(),
    "a Model": nw.Model("knn"),
}


@pytest.mark.parametrize("name", OWN)
def test_a_users_estimator_takes_part(table, name):
    study = nw.compare({"t": (*table, np.arange(90) // 2)}, methods={name: OWN[name]}, repeats=1)
    assert study.table["accuracy"].min() > 0.6
    assert study.best_model.score(*table) > 0.6
    assert name in repr(study)


def test_a_title_says_nothing_of_the_method_behind_it(blobs, tmp_path):
    def verdict(title, out=None):
        methods = {title: LogisticRegression(C=1e-6), "knn": GaussianNB()}
        return nw.compare({"b": blobs[:2]}, methods=methods, repeats=1, out=out).verdict

    assert verdict("svm", tmp_path).replace("svm", "mine") == verdict("mine")
    assert "SVM" not in nw.open_study(tmp_path).verdict
    assert "the majority of 5" in nw.compare({"b": blobs[:2]}, methods={"mine": "knn"}, repeats=1).verdict


def test_sparse_rows_are_filled_for_an_estimator_that_needs_it(blobs):
    assert nw.Model(GaussianNB()).fit(sparse.csr_array(blobs[0]), blobs[1]).score(*blobs[2:]) > 0.8


def test_npbasir_gets_nominal_columns(table):
    assert nw.Model("npbasir").fit(*table).estimator_.feature_weights_.shape == (3,)


def test_the_saved_model_is_the_one_that_was_scored(monkeypatch):
    """The default SVM searches a smaller grid past 1,000 rows, which the whole set has and its folds do not."""
    grids, fit = set(), nw.OutputCodeSVCCV.fit
    monkeypatch.setattr(nw.OutputCodeSVCCV, "fit", lambda self, *args: grids.add(tuple(self.Cs)) or fit(self, *args))
    y = np.arange(1010) % 2
    nw.compare(
        {"d": (np.random.default_rng(0).normal(size=(1010, 2)) + 9 * y[:, None], y)}, methods="svm", folds=2, repeats=1
    )
    assert len([grid for grid in grids if len(grid) > 1]) == 1  # the others are its one choice, frozen


def test_only_new_edited_and_failed_methods_run(table, tmp_path, monkeypatch):
    fitted, failing, fit = [], {3.0}, LogisticRegression.fit

    def watched(self, X, y):
        fitted.extend([self.C] if len(y) == 45 else [])  # on a fold, and not for the final model
        if self.C in failing:
            raise MemoryError
        return fit(self, X, y)

    def study(**Cs):
        fitted.clear()
        methods = {"svm": "knn"} | {name: LogisticRegression(C=C) for name, C in Cs.items()}
        return nw.compare({"t": table}, methods=methods, folds=2, repeats=1, out=tmp_path)

    monkeypatch.setattr(LogisticRegression, "fit", watched)
    assert "b failed" in study(a=1.0, b=3.0).notes[-1]
    failing.clear()
    assert "Reused from the folder: svm, a." in study(a=1.0, b=3.0, c=4.0).notes[-1]
    assert fitted == [3, 4, 3, 4]
    study(a=2.0, c=4.0)
    assert fitted == [2, 2]
    assert list(nw.open_study(tmp_path).accuracies) == ["svm", "a", "c"]


def test_a_signature_follows_the_users_code():
    def signed(factor, answer):
        names = {"GaussianNB": GaussianNB, "__name__": "mine"}
        exec(f"K = {factor}\ndef helper(X): return K * X", names)
        exec(f"class Mine(GaussianNB):\n def predict(self, X): return {answer}", names)
        return signature(names["Mine"]())

    assert signed(1, "helper(X)") == signed(1, "helper(X)")
    assert len({signed(1, "helper(X)"), signed(2, "helper(X)"), signed(1, "helper(-X)")}) == 3


def test_a_folder_in_use_is_locked(table, tmp_path):
    def second_run(*_):
        nw.compare({"t": table}, methods="knn", out=tmp_path, overwrite=True)

    with pytest.raises(nw.InputError, match="Another study"):
        nw.compare({"t": table}, methods="knn", out=tmp_path, progress=second_run)
    second_run()


@pytest.mark.parametrize("name", ["scores.csv", "report.html", "model.nw", "study.json"])
def test_a_foreign_file_is_never_replaced(table, tmp_path, name):
    nw.compare({"t": table}, methods="knn", out=tmp_path)
    (tmp_path / name).write_text("mine")
    with pytest.raises(nw.InputError, match="not part of a study"):
        nw.compare({"t": table}, methods="knn", out=tmp_path, overwrite=True)
    assert (tmp_path / name).read_text() == "mine"
