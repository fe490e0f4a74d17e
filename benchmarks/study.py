"""The main job beside a scikit-learn script that tunes an SVC and a kNN."""

import subprocess
import sys
import tempfile

import numpy as np
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from benchmarks import data
from benchmarks.timing import CORES, Table, apart, clock, ours
from nearwise import read_dataset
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


SECTIONS = [compare]
