"""The main job beside a scikit-learn script that tunes an SVC and a kNN."""

import subprocess
import sys
import tempfile

import numpy as np
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from benchmarks import data
from benchmarks.timing import CORES, Table, apart, clock, ours, percent
from nearwise import fit_model, read_dataset
from nearwise.study.plan import plan_task
from nearwise.study.splits import Protocol

INNER_FOLDS, CS = 3, [0.1, 1, 10, 100]


def _gammas(X):
    variance = X.multiply(X).mean() - X.mean() ** 2 if hasattr(X, "nnz") else X.var()
    return np.array([0.25, 1, 4, 16]) / (X.shape[1] * variance)


def tuned_svc(X, y):
    grid = {"C": CS, "gamma": _gammas(X)}
    return GridSearchCV(SVC(), grid, cv=StratifiedKFold(INNER_FOLDS, shuffle=True, random_state=0), n_jobs=CORES).fit(
        X, y
    )


def tuned_svc_accuracy(X, y, splits):
    """What `tuned_svc` scores, with libsvm reading precomputed kernels to save time."""
    squares = euclidean_distances(X.astype(np.float64), squared=True)
    found = []
    for train, test in splits:
        searches = []
        for gamma in _gammas(X[train]):
            kernel = np.exp(-gamma * squares[:, train])
            inner = StratifiedKFold(INNER_FOLDS, shuffle=True, random_state=0)
            search = GridSearchCV(SVC(kernel="precomputed"), {"C": CS}, cv=inner).fit(kernel[train], y[train])
            searches.append(
                (search.best_score_, -search.best_params_["C"], -gamma, search.score(kernel[test], y[test]))
            )
        found.append(max(searches)[-1])
    return np.mean(found)


def command(*words):
    subprocess.run([sys.executable, "-m", "nearwise", *map(str, words)], check=True, capture_output=True)


def compare():
    """`nearwise compare`, whole process, against the script; on large sets its first fold is timed, times five."""
    table = Table("set", "nearwise, s", "script, s", "ratio")
    for name in data.names(["digits", "usps", "banking77"], ["digits"]):
        path = name if name == "digits" else data.find(name)
        with tempfile.TemporaryDirectory() as out:
            seconds = (ours if name == "digits" else clock)(
                lambda: command("compare", path, "--out", out, "--overwrite")
            )[0]
        rows = read_dataset(path)
        X = np.asarray(rows.X, np.float64)
        y = rows.y
        splits = plan_task(name, rows, None, None, Protocol())[0].splits
        timed = splits if len(y) < 5000 else splits[:1]

        def script():
            for train, test in timed:
                knn = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1, 3, 5, 9]}, cv=INNER_FOLDS, n_jobs=CORES)
                for model in (tuned_svc(X[train], y[train]), knn.fit(X[train], y[train])):
                    model.score(X[test], y[test])

        start_up = clock(lambda: subprocess.run([sys.executable, "-c", "import sklearn.model_selection, sklearn.svm"]))[
            0
        ]
        peer = start_up + apart(lambda: clock(script)[0]) * len(splits) / len(timed)
        table.add(name, seconds, peer, peer / seconds)


def choice():
    """Accuracy of what `fit_model` picks against the script's tuned SVC, on five outer folds."""
    table = Table("set", "fit_model", "tuned SVC", "gap", "picked")
    means = []
    for name in data.names(data.SUITE):
        X, y = data.suite_set(name)
        splits = list(StratifiedKFold(5, shuffle=True, random_state=0).split(X, y))
        models = [fit_model(X[train], y[train]) for train, _ in splits]
        mine = np.mean([model.score(X[test], y[test]) for model, (_, test) in zip(models, splits, strict=True)])
        peer = tuned_svc_accuracy(X, y, splits)
        means.append((mine, peer))
        table.add(
            name,
            percent(mine),
            percent(peer),
            percent(mine - peer),
            ", ".join(sorted({m.method for m in models})),
        )
    mine, peer = np.mean(means, axis=0)
    table.add(
        "mean",
        percent(mine),
        percent(peer),
        percent(mine - peer),
        f"error {1 - (1 - mine) / (1 - peer):.1%} lower",
    )


SECTIONS = [compare, choice]
