"""The audit beside cleanlab, the rows that it asks to have labelled, and the features that matter."""

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, pairwise_distances
from sklearn.model_selection import cross_val_predict

import nearwise as nw
from benchmarks import data
from benchmarks.timing import CORES, Table, clock, ours, percent


def _spoilt(name):
    """3,000 rows, their labels, and those with a tenth moved to one of the three nearest classes."""
    X, y = data.sample(*data.load(name), 3000)
    y, rng = np.unique(y, return_inverse=True)[1], np.random.default_rng(0)
    means = np.array([np.ravel(X[y == code].mean(axis=0)) for code in range(y.max() + 1)])
    near = pairwise_distances(means).argsort(axis=1)[:, 1:4]
    return X, y, np.where(rng.random(len(y)) < 0.1, near[y, rng.integers(0, 3, len(y))], y)


def wrong_labels():
    """Average precision for moved labels, against cleanlab on logistic regression at its best of three values of C."""
    from cleanlab.rank import get_label_quality_scores

    table = Table("set", "audit", "cleanlab", "seconds", "its seconds", "ratio", "suggestion right")
    for name in data.names(["banking77", "clinc150", "letter", "pendigits", "satimage"]):
        X, y, given = _spoilt(name)
        scaled = X / np.sqrt(np.mean(np.square(X).sum(axis=1))) if name in ("banking77", "clinc150") else X

        def doubts(C):
            learner = LogisticRegression(C=C, max_iter=1000)
            shares = cross_val_predict(learner, scaled, given, method="predict_proba", n_jobs=CORES)
            return -get_label_quality_scores(given, shares)

        theirs, scores = clock(lambda: [doubts(C) for C in (1, 10, 100)], 10)
        seconds, rows = ours(lambda: nw.audit(X, given).rows)
        found = (rows["finding"] == "wrong label") & (given != y)
        precisions = [average_precision_score(given != y, each) for each in (rows["score"], *scores)]
        right = percent(np.mean(rows["suggested"][found] == y[found]))
        table.add(name, percent(precisions[0]), percent(max(precisions[1:])), seconds, theirs, theirs / seconds, right)


def label_next():
    """From 3 labels a class, four rounds of asking for 2 more, against random labels: 11 and 15.7 a class."""
    table = Table("set", "asked for", "as many at random", "at random, with 30% more to spare")
    for name in data.names(["banking77", "clinc150"]):
        X, y, queries, truth = data.split(name)
        order, classes = np.random.default_rng(1).permutation(len(y)), y.max() + 1
        known = order[: 3 * classes]
        for _ in range(4):
            pool = np.setdiff1d(order, known)
            asked = nw.audit(X[known], y[known], unlabelled=X[pool]).to_label["row"].to_numpy()
            known = np.r_[known, pool[asked[: 2 * classes]]]
        parts = known, order[: len(known)], order[: round(len(known) / 0.7)]
        table.add(name, *(percent(nw.fit_model(X[rows], y[rows]).score(queries, truth)) for rows in parts))


def importances():
    """Segment with 200 columns of noise."""
    rows = nw.read_dataset(data.find("segment"))
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(len(rows.y), 200))).add_prefix("noise")
    shares = nw.fit_model(pd.concat([rows.X, noise], axis=1), rows.y).importances_
    noisy = shares.index.str.startswith("noise")
    Table("real columns before the first of noise", "the noise's share").add(int(noisy.argmax()), shares[noisy].sum())


SECTIONS = [wrong_labels, label_next, importances]
