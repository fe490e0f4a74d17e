import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits, make_blobs
from sklearn.metrics import average_precision_score

from nearwise import OutputCodeSVC, audit, diagnose, fit_model, load, save
from nearwise.kernel.candidates import Head
from nearwise.kernel.leaveout import _scores
from nearwise.kernel.readout import targets_for
from nearwise.pairwise.space import Space


def spoilt(y, share=0.1):
    rng = np.random.default_rng(0)
    moved = rng.random(len(y)) < share
    return np.where(moved, (y + rng.integers(1, y.max() + 1, len(y))) % (y.max() + 1), y), moved


@pytest.mark.parametrize("groups", [None, np.arange(40) // 3])
def test_left_out_scores_are_those_of_a_fit_without_the_group(groups):
    X, y = make_blobs(40, 3, cluster_std=4, random_state=0)
    head, targets = Head("rbf", 1.5, 0.3), targets_for(y, 3).T
    kernel = np.exp(-head.scaled(Space(X)).gamma * ((X[:, None] - X) ** 2).sum(axis=2))
    found, units = _scores(Space(X), head, targets, groups), np.arange(40) if groups is None else groups
    for out in units == np.unique(units)[:, None]:
        weights = np.linalg.solve(kernel[~out][:, ~out] + 0.3 * np.eye(sum(~out)), (targets - targets.mean(0))[~out])
        assert found[out] == pytest.approx(kernel[out][:, ~out] @ weights + targets.mean(0), abs=1e-4)


@pytest.mark.parametrize("large", [False, True], ids=["one cell", "several cells"])
def test_moved_labels_come_first_with_their_true_class(large):
    X, y = make_blobs(4500, 20, centers=30, cluster_std=4, random_state=0) if large else load_digits(return_X_y=True)
    given, moved = spoilt(y)
    rows = audit(X, given).rows
    found = (rows["finding"] == "wrong label").to_numpy()
    assert average_precision_score(moved, rows["score"]) > 0.95
    assert min(found[moved].mean(), moved[found].mean()) > 0.85
    assert np.mean(rows["suggested"][found & moved] == y[found & moved]) > 0.95
    assert rows["label"].tolist() == given.tolist()


def test_a_diagnosis_names_the_same_suspects():
    X, y = make_blobs(300, 5, random_state=0)
    y = spoilt(y)[0]
    assert diagnose(X, y, scaling="auto").suspect_labels.tolist() == audit(X, y).wrong_labels.tolist() != []


def test_each_other_kind_of_finding():
    X, y = make_blobs(400, 10, centers=4, random_state=1)
    y = np.array(list("abcd"), object)[y]
    y[np.flatnonzero(y == "d")[::3]] = "d again"
    X, y = np.vstack([X, X[y == "a"][0], X[0] + 9, X[1] - 0.01]), np.r_[y, ["b", y[0], "alone"]]
    found = audit(X, y)
    findings = found.rows["finding"]
    assert np.flatnonzero(findings == "copy with another label").tolist() == [np.argmax(y == "a"), 400]
    assert findings[[401, 402]].tolist() == ["outlier", ""]  # a class's only row cannot be judged
    assert found.rows["suggested"][400] == "a"
    assert found.same_classes[["label", "suggested"]].to_numpy().tolist() == [["d again", "d"]]
    assert "1 pair of classes" in found.verdict


def test_copies_do_not_vouch_for_a_wrong_label():
    X, y = make_blobs(200, 10, random_state=0)
    y[0] = (y[0] + 1) % 3
    rows = np.r_[:200, [0] * 6]
    assert set(audit(X[rows], y[rows]).wrong_labels) == {0, *range(200, 206)}


def test_the_rows_asked_for_teach_more_than_random_ones():
    X, y = load_digits(return_X_y=True)
    gains = []
    for seed in range(3):
        order = np.random.default_rng(seed).permutation(1200)
        known, pool = order[:40], order[40:]
        asked = audit(X[known], y[known], unlabelled=X[pool]).to_label["row"].to_numpy()
        assert sorted(asked) == list(range(len(pool)))
        chosen, random = (np.r_[known, more[:150]] for more in (pool[asked], pool))
        scores = [OutputCodeSVC(C=10).fit(X[rows], y[rows]).score(X[1200:], y[1200:]) for rows in (chosen, random)]
        gains.append(scores[0] - scores[1])
    assert np.mean(gains) > 0.01


@pytest.mark.parametrize("method", ["kernel", "knn"])
def test_importances_find_the_columns_that_decide(method, tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(300, 20))).add_prefix("noise")
    X = X.assign(size=rng.normal(size=300), colour=rng.choice(["red", "blue"], 300), day=rng.choice(list("abc"), 300))
    save(fit_model(X, (X["size"] > 0) ^ (X["colour"] == "red"), method=method), tmp_path / "m.nw")
    shares = load(tmp_path / "m.nw").importances_
    assert (set(shares.index[:2]), set(shares.index)) == ({"size", "colour"}, set(X))
    assert shares.sum() == pytest.approx(1)
