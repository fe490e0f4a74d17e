"""Face recognition, and the speed of the face paper's experiment."""

from itertools import product
from pathlib import Path

import numpy as np
from sklearn.svm import SVC

from benchmarks import data
from benchmarks.timing import CORES, Table, clock, ours, percent
from nearwise import Eigenfaces, code_matrix, fit_model, read_dataset
from nearwise.data.training import TrainingData
from nearwise.papers import faces as paper


def _faces(name):
    found = read_dataset(Path(data.FOLDER) / "faces" / name)
    return found.X, np.unique(found.y, return_inverse=True)[1]


def recognition():
    """Default `fit_model`, mean accuracy of 10 random splits. Copies of a training image are never tested."""
    table = Table("set", "5 images each", "2", "1")
    for name in ("orl", "yale"):
        (X, y), rng, means = _faces(name), np.random.default_rng(1), []
        for count in (5, 2, 1):
            data = TrainingData.of(X, y)
            splits = [data.draw(count, rng) for _ in range(10)]
            means.append(percent(np.mean([fit_model(X[a], y[a]).score(X[b], y[b]) for a, b in splits])))
        table.add(name, *means)


def face_experiment():
    """Five splits of the design x decoder x grid experiment on ORL; SVC is timed on every 25th machine."""
    X, y = _faces("orl")
    seconds = ours(lambda: paper.paper_protocol(X, y, runs=1))[0]
    rows = Eigenfaces().fit_transform(X)
    (train, test) = TrainingData.of(X, y).draw(5, np.random.default_rng(0))
    columns = np.hstack([code_matrix(design, 40) for design in paper.DESIGNS]).T

    def loop():
        for column, C, gamma in product(columns[::25], paper.CS, paper.GAMMAS):
            own = train[column[y[train]] != 0]
            SVC(C=C, gamma=gamma).fit(rows[own], column[y[own]]).decision_function(rows[np.r_[train, test]])

    peer = clock(loop)[0] * len(columns) / len(columns[::25]) * paper.SPLITS / CORES
    Table("nearwise, s", "SVC, if shared perfectly over the cores, s", "ratio").add(seconds, peer, peer / seconds)


SECTIONS = [recognition, face_experiment]
