"""Whether the stated rates hold over many splits, with few rows and with a long tail; and small galleries of faces."""

import multiprocessing
import os
from functools import cache
from itertools import product

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

import nearwise as nw
from benchmarks import data
from benchmarks.encoders import embedded, texts
from benchmarks.timing import CORES, Table, percent

KINDS = {
    "numbers": ["letter", "pendigits"],
    "categories": ["kr-vs-k", "nursery"],
    "texts": ["banking77", "clinc150", "sst2"],
}
SIZES = [3, 10, 100, "long tail"]
PATHS = ["plain", "unlabelled", "update"]
SPLITS = int(os.environ.get("SPLITS", "30"))
PRECISION, COVERAGE, REJECT = 0.95, 0.95, 0.05
_CLASSES, _TAIL_CLASSES, _TAIL_HEAD = 6, 24, 40  # in a long tail, the class of rank r has about 40 / r rows
_TEST_ROWS, _UNLABELLED_ROWS = 1200, 150
_LEAST_SPARE = 80  # rows of a class that must be left over, so that the test rows show the truth


@cache
def _rows(kind, name):
    if kind == "texts":
        parts = [texts(name, part) for part in ("train", "test")]
        return pd.concat([X for X, _ in parts], ignore_index=True), np.concatenate([y for _, y in parts])
    rows = nw.read_dataset(data.find(name))
    return pd.DataFrame(rows.X), rows.y


def _usable_classes(y, size):
    classes, counts = np.unique(y, return_counts=True)
    classes = classes[counts >= _LEAST_SPARE + (_TAIL_HEAD if size == "long tail" else size)]
    return classes if len(classes) >= (10 if size == "long tail" else 2) else []


def _split(y, size, rng):
    """Training rows, unlabelled rows and test rows, all in one mix of classes."""
    classes = rng.permutation(_usable_classes(y, size))[: _TAIL_CLASSES if size == "long tail" else _CLASSES]
    ranks = np.arange(1, len(classes) + 1)
    sizes = np.maximum(_TAIL_HEAD // ranks, 1) if size == "long tail" else np.full(len(classes), size)
    train, unlabelled, test = [], [], []
    for label, count in zip(classes, sizes, strict=True):
        own, share = rng.permutation(np.flatnonzero(y == label)), count / sizes.sum()
        n_unlabelled = min(round(share * _UNLABELLED_ROWS), (len(own) - count) // 4)
        train.append(own[:count])
        unlabelled.append(own[count : count + n_unlabelled])
        test.append(np.resize(own[count + n_unlabelled :], round(share * _TEST_ROWS)))  # a small class repeats its rows
    return [rng.permutation(np.concatenate(part)) for part in (train, unlabelled, test)]


def _model(X, y, train, unlabelled, path):
    if path != "update":
        return nw.fit_model(X.iloc[train], y[train], unlabelled=X.iloc[unlabelled] if path == "unlabelled" else None)
    # A third of the rows come later, and so does a whole class if there are more than two.
    late = (np.arange(len(train)) % 3 == 0) | ((y[train] == y[train[0]]) & (len(set(y[train])) > 2))
    if len(set(y[train[~late]])) < 2:
        late[:] = np.arange(len(train)) == 0
    return nw.fit_model(X.iloc[train[~late]], y[train[~late]]).update(X.iloc[train[late]], y[train[late]])


def _trial(cell):
    kind, size, path, seed = cell
    sets = [rows for name in KINDS[kind] if len(_usable_classes((rows := _rows(kind, name))[1], size))]
    X, y = sets[seed % len(sets)]
    train, unlabelled, test = _split(y, size, np.random.default_rng([seed, PATHS.index(path)]))
    with nw.config(threads=1):
        model = _model(X, y, train, unlabelled, path)
        precise = model.answer(X.iloc[test], precision=PRECISION, coverage=COVERAGE)
        rejected = model.answer(X.iloc[test], reject=REJECT)["prediction"] == "unknown"
    given, right = precise["prediction"] != "unknown", precise["best_guess"] == y[test]
    estimate = model.predictor_.decision.estimate
    return {
        "misses the precision": given.any() and right[given].mean() < PRECISION,
        "answered": given.mean(),
        "coverage": np.mean([label in own for label, own in zip(y[test], precise["set"], strict=True)]),
        "interval above": estimate is not None and estimate.interval[0] > right.mean(),
        "turned away": rejected.mean(),
        "estimate": np.nan if estimate is None else estimate.score,
        "accuracy": right.mean(),
    }


def rates():
    """Precision 95, coverage 95 and reject 5, as met over 30 splits for each cell, in percent; then pooled."""
    cells = list(product(KINDS, SIZES, PATHS, range(SPLITS)))
    with multiprocessing.get_context("spawn").Pool(CORES, _in_worker, [data.FOLDER]) as pool:
        found = pd.DataFrame(pool.map(_trial, cells, 2)).astype(float)
    found[["kind", "rows a class", "path"]] = [[str(each) for each in cell[:3]] for cell in cells]
    for keys in (["kind", "rows a class", "path"], ["kind"], ["rows a class"], ["path"]):
        means = found.groupby(keys, sort=False).mean(numeric_only=True)
        table = Table(", ".join(keys), *means)
        for key, line in means.iterrows():
            table.add(", ".join(np.ravel(key)), *map(percent, line))
        print()


def _in_worker(folder):
    import warnings

    warnings.simplefilter("ignore")
    data.FOLDER = folder


def galleries():
    """LFW galleries with reject 0.05, beside a plain limit of 0.6 on the distance. It needs DLIB_WEIGHTS."""
    rows, encoder = nw.read_dataset(data.find("lfw"), faces=True), os.environ["DLIB_WEIGHTS"]
    whole = nw.fit_model(rows.X, rows.y, encoder=encoder)
    vectors, asked = embedded(whole, rows.X), embedded(whole, rows.test.X)
    shots = pd.Series(rows.y).groupby(rows.y).cumcount().to_numpy()
    table = Table("people", "photos", "turned away", "by the limit", "strangers let in", "by the limit", "named right")
    for people, photos in product((2, 10, 50), (1, 5)):
        found = []
        for seed in range(20 if people < 50 else 5):
            enrolled = np.random.default_rng(seed).permutation(np.unique(rows.y))[:people]
            gallery, known = np.isin(rows.y, enrolled) & (shots < photos), np.isin(rows.test.y, enrolled)
            model = nw.fit_model(rows.X[gallery], rows.y[gallery], encoder=encoder, reject=REJECT)
            answers = model.predict(rows.test.X)
            ours, limit = answers != "unknown", cdist(asked, vectors[gallery]).min(axis=1) <= 0.6
            named = (answers == rows.test.y)[known & ours].mean()
            found.append(
                [*(1 - each[known].mean() for each in (ours, limit)), ours[~known].mean(), limit[~known].mean(), named]
            )
        table.add(people, photos, *map(percent, np.mean(found, axis=0)))


SECTIONS = [rates, galleries]
