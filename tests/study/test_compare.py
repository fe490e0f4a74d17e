import cProfile
import json
import pstats
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, f1_score

import nearwise as nw
from nearwise.pairwise.search import Search
from nearwise.study.runner import score
from nearwise.study.scorefile import rank_file
from nearwise.study.splits import Protocol

QUICK = {"methods": ["knn", "hiknn"], "repeats": 1}
TRIAL = {"rows": (np.arange(24)[:, None] * np.arange(1, 5) % 7 + np.arange(24)[:, None] % 3 * 4, list("abc") * 8)}


def splits_of(study):
    return study.only.task.splits


def test_each_score_is_that_of_the_public_estimator(blobs):
    X, y = blobs[0][:160], blobs[1][:160]
    study = nw.compare({"blobs": (X, y)}, folds=2, repeats=1)
    assert len(study.table) == 9
    for line in study.scores.itertuples():
        train, test = splits_of(study)[line.fold]
        answers = nw.Model(line.method).fit(X[train], y[train]).predict(X[test])
        expected = (
            np.mean(answers == y[test]),
            balanced_accuracy_score(y[test], answers),
            f1_score(y[test], answers, average="macro"),
        )
        assert_allclose([line.accuracy, line.balanced_accuracy, line.macro_f1], expected, err_msg=line.method)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_a_fold_builds_one_graph_for_all_votes(blobs, monkeypatch, metric):
    searches, graph = [], Search.answer
    monkeypatch.setattr(Search, "answer", lambda self, cut: searches.append(self.own) or graph(self, cut))
    votes = {vote: nw.HubnessKNN(vote=vote, metric=metric) for vote in ("majority", "hw", "hfnn", "nhbnn", "hiknn")}
    score({"blobs": blobs[:2]}, votes, Protocol(folds=2, repeats=1))
    assert searches == [True, False] * 2


def test_the_table_is_converted_and_searched_for_copies_once(table, tmp_path):
    table[0].assign(label=table[1]).to_csv(tmp_path / "t.csv", index=False)
    profile = cProfile.Profile()
    with nw.config(threads=1), profile:
        nw.compare(nw.read_dataset(tmp_path / "t.csv"), folds=2, repeats=1)
    calls = {name: count for (file, _, name), (count, *_) in pstats.Stats(profile).stats.items() if "nearwise" in file}
    assert [calls[name] for name in ("learn", "_numbers", "find_copies", "encode_labels")] == [1, 1, 1, 1]


def test_shuffled_labels_score_at_chance_even_with_copies():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(240, 30)).repeat(2, axis=0), (np.arange(240) % 3).repeat(2)
    study = nw.compare({"noise": (X, y)}, folds=3, repeats=1)
    assert_allclose(study.table["accuracy"], 1 / 3, atol=0.1)
    assert "240; copies stay on one side" in study.notes[0]


def test_groups_per_class_and_a_fixed_test_set(blobs):
    X, y, queries, truth = blobs
    groups = np.arange(len(y)) // 10
    assert all(not set(groups[a]) & set(groups[b]) for a, b in splits_of(nw.compare({"g": (X, y, groups)}, **QUICK)))
    assert all(
        np.bincount(y[a]).tolist() == [4] * 5 for a, _ in splits_of(nw.compare({"n": (X, y)}, per_class=4, **QUICK))
    )
    study = nw.compare({"t": (X, y)}, test=(queries, np.r_[9, truth[1:]]), **QUICK)
    assert study.table.loc["knn", "accuracy"] == nw.Model("knn").fit(X, y).score(queries, np.r_[9, truth[1:]])
    assert "McNemar" in study.ranking.verdict
    assert "±" not in repr(study)
    assert "'9'" in study.notes[0]


def test_tiny_classes_get_a_note(blobs):
    study = nw.compare({"tiny": (blobs[0][:60], np.r_[7, 8, 8, blobs[1][3:60]])}, methods="papers", folds=2, repeats=1)
    assert len(study.table) == 15
    assert "'7', '8'" in study.notes[0]


def test_a_failing_method_is_reported(table):
    study = nw.compare({"t": table}, methods={"broken": LogisticRegression(C=-1), "good": LogisticRegression()})
    assert list(study.table.index) == ["good"]
    assert "broken failed" in study.notes[-1]
    assert study.best_model.score(*table) > 0.9


def test_the_default_stays_unless_another_is_probably_ahead(blobs):
    assert nw.compare({"b": blobs[:2]}, methods={"svm": "knn", "other": "hw"}).best_method == "svm"
    assert nw.compare({"b": blobs[:2]}, methods={"svm": DummyClassifier(), "other": "hw"}).best_method == "other"


def test_several_data_sets_are_ranked_and_the_file_gives_the_same(blobs, table, digits, tmp_path):
    study = nw.compare({"a": blobs[:2], "b": table, "c": digits[:2]}, out=tmp_path, **QUICK)
    assert study.best_model is None
    assert study.ranking.friedman == pytest.approx(rank_file(tmp_path / "scores.csv").friedman)
    assert json.loads(json.dumps(study.to_dict(), allow_nan=False))["verdict"] == study.verdict


KILLED = """
import os, signal, sys, nearwise, sklearn.datasets
data = {"wine": sklearn.datasets.load_wine(return_X_y=True)}
nearwise.compare(data, methods=["hiknn", "svm"], repeats=1, out=sys.argv[1],
                 progress=lambda done, _: done == 2 and os.kill(os.getpid(), signal.SIGKILL))
"""


def test_a_killed_study_goes_on_where_it_stopped(tmp_path):
    from sklearn.datasets import load_wine

    assert subprocess.run([sys.executable, "-c", KILLED, tmp_path], check=False).returncode == -9
    with pytest.raises(nw.InputError, match="not finished"):
        nw.open_study(tmp_path)
    data, options, done = {"wine": load_wine(return_X_y=True)}, {"methods": ["hiknn", "svm"], "repeats": 1}, []
    resumed = nw.compare(data, out=tmp_path, progress=lambda count, _: done.append(count), **options)
    assert done == [2, 3, 4, 5]
    assert_array_equal(resumed.scores["accuracy"], nw.compare(data, **options).scores["accuracy"])
    pd.testing.assert_frame_equal(nw.open_study(tmp_path).scores, resumed.scores)


def test_other_results_are_neither_reused_nor_overwritten(table, tmp_path):
    X, y = table
    methods = {"fit": LogisticRegression()}
    nw.compare({"t": (X, y)}, methods=methods, out=tmp_path)
    (tmp_path / "mine.txt").write_text("keep")
    before = (tmp_path / "scores.csv").read_bytes()
    others = [(X.replace("red", "pink"), {}), (X.assign(ratio=X["ratio"] + 1e-9), {}), (X, {"seed": 1})]
    for rows, options in others:
        with pytest.raises(nw.InputError, match="other data or settings"):
            nw.compare({"t": (rows, y)}, out=tmp_path, **{"methods": methods} | options)
    assert (tmp_path / "scores.csv").read_bytes() == before
    assert len(nw.compare({"t": (X, y)}, out=tmp_path, overwrite=True, **QUICK).scores) == 10
    assert (tmp_path / "mine.txt").exists()
    (tmp_path / "study.json").unlink()
    with pytest.raises(nw.InputError, match="not part of a study"):
        nw.compare({"t": (X, y)}, out=tmp_path, **QUICK)


def test_a_released_study_folder_opens_and_resumes(tmp_path):
    import shutil

    folder = shutil.copytree(Path(__file__).parent / "version1", tmp_path / "study")
    study = nw.open_study(folder)
    assert_allclose(study.scores["accuracy"], pd.read_csv(folder / "scores.csv")["accuracy"])
    assert (study.only.diagnosis.n_rows, study.best_model.method) == (24, study.best_method)
    done = []
    nw.compare(TRIAL, folds=2, out=folder, progress=lambda count, _: done.append(count), **QUICK)
    assert done == [2]


def test_a_study_folder_of_version_2_opens_whole():
    folder = Path(__file__).parent / "version2"
    study = nw.open_study(folder)
    assert_allclose(study.scores["accuracy"], pd.read_csv(folder / "scores.csv")["accuracy"])
    assert study.verdict.startswith("The winner is kernel: a learned distance with a kernel read-out. Expect 98.0%")
    assert "logistic regression scores 100.0%" in study.verdict
    assert study.best_model.predict([[5.0, 3.4, 1.5, 0.2]]).tolist() == [0]


def test_budget_curve(digits):
    curve = nw.budget_curve(*digits[:2], budgets=[10, 80], folds=2, repeats=1).set_index(["method", "budget"])
    assert curve.loc[("insight", 80), "accuracy"] > curve.loc[("insight", 10), "accuracy"]
    assert curve.loc[("prototypes", 10), "accuracy"] > 0.9
    assert len(nw.plot_budget_curve(curve.reset_index()).lines) == 4


def test_hubness_paper(blobs, table):
    result = nw.reproduce_hubness({"a": (blobs[0][:90], blobs[1][:90]), "b": table}, folds=2)
    assert result.tables["Accuracy, %"].shape == (2, 8)
    assert [len(ranking.mean_ranks) for ranking in result.rankings.values()] == [7, 8]
    assert result.tables["Properties of the data"].loc["b", "rows"] == 90


@pytest.mark.parametrize("kind", [float, "Int64", str])
def test_test_labels_match_by_value(blobs, kind):
    study = nw.compare({"b": blobs[:2]}, test=(blobs[2], pd.Series(blobs[3]).astype(kind)), **QUICK)
    assert study.table["accuracy"].min() > 0.8


@pytest.mark.parametrize("groups", [np.arange(10), ["a", None] * 175])
def test_bad_groups(blobs, groups):
    with pytest.raises(nw.InputError, match="group"):
        nw.compare({"b": (*blobs[:2], groups)})
