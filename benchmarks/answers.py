"""Whether confidence, precision, sets and unknowns hold what they promise, and what an update costs."""

import os
import tempfile
from copy import deepcopy
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import normalize

import nearwise as nw
from benchmarks import data
from benchmarks.default import CHECK_SETS, splits
from benchmarks.encoders import embedded, texts
from benchmarks.timing import Table, clock, percent
from nearwise.training.methods import METHODS

FIVE = ["banana", "letter", "satimage", "pendigits", "banking77"]


def calibration():
    """Mean confidence less accuracy, in points, on five sets of 1,000 training rows."""
    table = Table("method", *FIVE)
    for method in METHODS:
        gaps = []
        for X, y, queries, truth in (splits(name)[0] for name in FIVE):
            answers = nw.fit_model(X, y, method=method).answer(queries)
            gaps.append(percent(answers["confidence"].mean() - np.mean(answers["prediction"] == truth)))
        table.add(method, *gaps)


def promises():
    """Coverage and precision as met, and the sets' mean size beside MAPIE's on logistic regression."""
    from mapie.classification import CrossConformalClassifier

    table = Table(
        "set", "coverage 95", "size", "MAPIE's", "size", "precision 95", "answered", "precision 99", "answered"
    )
    for name in FIVE:
        found = []
        for X, y, queries, truth in splits(name):
            model = nw.fit_model(X, y)
            peer = CrossConformalClassifier(LogisticRegression(C=10, max_iter=300), 0.95, random_state=0)
            peer.fit_conformalize(model.preprocessor_.transform(X), y)
            line = []
            for sets in (
                model.predict_set(queries),
                peer.predict_set(model.preprocessor_.transform(queries))[1][..., 0],
            ):
                line += [100 * sets[np.arange(len(truth)), truth].mean(), sets.sum(axis=1).mean()]
            for precision in (0.95, 0.99):
                answers = model.answer(queries, precision=precision)["prediction"].to_numpy()
                given = answers != "unknown"
                line += [100 * np.mean(answers[given] == truth[given]) if given.any() else np.nan, 100 * given.mean()]
            found.append(line)
        table.add(name, *(f"{value:.2f}" for value in np.nanmean(found, axis=0)))


def _open_sets():
    """Each set's training rows and labels, its known and its unknown queries, and its encoder."""
    for name, strangers in (("banking77-oos", "id-oos_test"), ("clinc150", "oos_test")):
        yield name, *texts(name, "train"), texts(name, "test")[0], texts(name, strangers)[0], "auto"
    asked = pd.read_csv(Path(data.FOLDER, "text/hint3-sofmattress/test.csv.gz"))
    off_topic = asked[asked["label"] == "NO_NODES_DETECTED"][["text"]]
    yield "sofmattress", *texts("hint3-sofmattress", "train"), texts("hint3-sofmattress", "test")[0], off_topic, "auto"
    if folder := os.environ.get("DLIB_WEIGHTS"):
        rows = nw.read_dataset(data.find("lfw"), faces=True)
        seen, asked = (~np.isin(part.y, np.unique(rows.y)[:15]) for part in (rows, rows.test))
        yield "lfw", rows.X[seen], rows.y[seen], rows.test.X[asked], rows.test.X[~asked], folder


def unknowns():
    """Area under the ROC curve for rows of no known class, beside two scores on the same encoder."""
    table = Table("set", "familiarity", "nearest row's cosine", "logistic top probability")
    for name, X, y, known, strangers, encoder in _open_sets():
        model = nw.fit_model(X, y, encoder=encoder)
        rows = normalize(embedded(model, X))
        peer = LogisticRegression(C=100, max_iter=1000).fit(rows, y)
        scores = [
            model.familiarity,
            lambda asked: (normalize(embedded(model, asked)) @ rows.T).max(axis=1),
            lambda asked: peer.predict_proba(normalize(embedded(model, asked))).max(axis=1),
        ]
        truth = np.arange(len(known) + len(strangers)) < len(known)
        table.add(name, *(roc_auc_score(truth, np.r_[score(known), score(strangers)]) for score in scores))


def updates():
    """Adding classes to a model of embeddings, beside fitting it again."""
    table = Table("job", "update", "peer")
    X, y, queries, truth = data.split("banking77")
    seconds, whole = clock(lambda: nw.fit_model(X, y), 5)
    found = []
    for new in (5, 25, 45, 65):
        model = nw.fit_model(X[y != new], y[y != new])
        few = np.r_[np.flatnonzero(y != new), np.flatnonzero(y == new)[:10]]
        peer = LogisticRegression(C=10, max_iter=1000, class_weight="balanced").fit(X[few], y[few])
        recalls = [
            np.mean(each.predict(queries[truth == new]) == new)
            for each in (deepcopy(model).update(X[few[-10:]], y[few[-10:]]), peer)
        ]
        taken = clock(lambda: model.update(X[y == new], y[y == new]), 1e-9)[0]
        found.append([taken, model.score(queries, truth), *recalls])
    taken, accuracy, *recalls = np.mean(found, axis=0)
    table.add("banking77, one class, against a new fit: seconds", taken, seconds)
    table.add("accuracy", percent(accuracy), percent(whole.score(queries, truth)))
    table.add("recall from 10 examples, against class-weighted logistic regression", *map(percent, recalls))
    X, y, queries, truth = data.split("clinc150")
    model = nw.fit_model(X[y < 100], y[y < 100])
    for new in range(100, 150):
        model.update(X[y == new], y[y == new])
    table.add(
        "clinc150, 50 classes one by one: accuracy",
        *(percent(each.score(queries, truth)) for each in (model, nw.fit_model(X, y))),
    )
    X, y, _, _ = data.blobs(1005, 5, 128, noise=0.7)
    with tempfile.TemporaryDirectory() as folder:
        nw.save(nw.fit_model(X[y < 1000], y[y < 1000]), f"{folder}/gallery.nw")
        model = nw.load(f"{folder}/gallery.nw")
    times = [1000 * clock(lambda: model.update(X[y == new], y[y == new]), 1e-9)[0] for new in range(1000, 1005)]
    table.add("enrolling in a loaded gallery of 1,000: ms, first and median", times[0], float(np.median(times)))


def growth():
    """A model that grew from half the rows by four updates, one of them with a new class, beside a fresh fit of all."""
    table = Table("set", "rows", "grown", "fresh fit", "gap", "its estimate")
    for name in data.names(CHECK_SETS):
        X, y, queries, truth = splits(name)[0]
        table.add(name, len(y), *_grown_and_fresh(X, y, queries, truth))
    for name in data.names(["satimage", "pendigits", "letter", "banking77", "clinc150"]):
        X, y, queries, truth = data.split(name)
        table.add(name, len(y), *_grown_and_fresh(X, y, queries, truth, first_share=0.85))
    table.add("mean", "", *(f"{np.mean([float(line[j]) for line in table.lines]):.2f}" for j in (2, 3, 4, 5)))


def _grown_and_fresh(X, y, queries, truth, first_share=0.5):
    """The third update brings the smallest class, unless only two are known."""
    take, sizes = X.iloc if hasattr(X, "iloc") else X, np.bincount(y)
    late = (y == np.where(sizes > 1, sizes, len(y)).argmin()) & (np.count_nonzero(sizes) > 2)
    others = np.random.default_rng(0).permutation(np.flatnonzero(~late))
    first, rest = np.split(others, [int(first_share * len(others))])
    batches = np.array_split(rest, 4)
    batches[2] = np.r_[batches[2], np.flatnonzero(late)]
    model = nw.fit_model(take[first], y[first])
    for batch in batches:
        model.update(take[batch], y[batch])
    grown, fresh = model.score(queries, truth), nw.fit_model(X, y).score(queries, truth)
    return percent(grown), percent(fresh), percent(grown - fresh), percent(model.estimate_)


SECTIONS = [calibration, promises, unknowns, updates, growth]
