"""Accuracy on the suite: stratified 5-fold cross-validation, the same folds for every method."""

from contextlib import ExitStack
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC

from benchmarks import data
from benchmarks.timing import Table
from nearwise import (
    CondensedClassifier,
    HubnessKNN,
    HubPrototypeClassifier,
    InsightClassifier,
    NPBasirClassifier,
    reduce_dataset,
)
from nearwise.hubness.occurrence import Occurrence, outliers
from nearwise.hubness.reductions import REDUCTIONS
from nearwise.hubness.votes import VOTES
from nearwise.pairwise.neighbors import neighbors
from nearwise.pairwise.validation import check_rows
from nearwise.prototypes import learned, placement

OUTSIDE = ["banking77", "clinc150", "satimage", "pendigits", "lymphoma", "la1", "vowel"]


def scores(methods, names, measure=None):
    """Sets x methods, in percent. A method is a function from a space and labels to a fitted model."""
    found = {}
    for name in names:
        (X, y), folds = data.suite_set(name), []
        for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(X, y):
            space, queries = check_rows(X[train]), check_rows(X[test])
            models = (fit(space, y[train]) for fit in methods.values())
            folds.append([measure(m, train) if measure else np.mean(m.predict(queries) == y[test]) for m in models])
        found[name] = 100 * np.mean(folds, axis=0)
    return pd.DataFrame(found, list(methods)).T


def show(table, first="set"):
    printed = Table(first, *table.columns)
    for name, line in table.iterrows():
        printed.add(name, *(f"{value:.2f}" for value in line))


def with_mean(table):
    return pd.concat([table, table.mean().to_frame("mean").T])


def votes():
    """Every vote under every reduction, k = 5: mean points above plain 5-NN."""
    methods = {(r or "none", v): HubnessKNN(vote=v, reduction=r).fit for r in (None, *REDUCTIONS) for v in VOTES}
    found = scores(methods, data.names(data.SUITE))
    gains = found.sub(found["none", "majority"], axis=0)
    print(f"Plain 5-NN: {found['none', 'majority'].mean():.2f}\n")
    show(
        pd.DataFrame(gains.mean().to_numpy().reshape(-1, len(VOTES)), ["none", *REDUCTIONS], list(VOTES)),
        "reduction",
    )


def prototypes(sets=data.SUITE, baselines=True):
    """Our prototypes and the baselines, beside HIKNN on all rows."""
    methods = {
        "HIKNN": HubnessKNN().fit,
        "generate 10%": HubPrototypeClassifier().fit,
        "generate 2%": HubPrototypeClassifier(0.02).fit,
        "select 10%": HubPrototypeClassifier(mode="select").fit,
    }
    methods |= {"INSIGHT 10%": InsightClassifier().fit, "condensed": CondensedClassifier().fit} if baselines else {}
    show(with_mean(scores(methods, data.names(sets))))


def prototypes_outside():
    """The same on sets outside the suite."""
    prototypes(OUTSIDE, baselines=False)


def _centres_without_bad_hubs(points, labels, budget, rng):
    counts = Occurrence.of(neighbors(check_rows(points), 5)[1], labels, labels.max() + 1)
    kept, suspects = np.ones(len(labels), bool), outliers(counts.bad)
    kept[suspects[counts.bad[suspects] > counts.good[suspects]]] = False
    kept |= np.bincount(labels, kept)[labels] == 0
    return placement.class_centres(points[kept], labels[kept], budget, rng)


def ablation():
    """Our prototypes, step by step: mean accuracy."""
    still = [(placement, "_MOST_STEPS", 1), (placement, "_LEAST_STEPS", 1), (placement, "_PACE", 0.0)]
    rigid = [(learned, "_STRETCHING_ROWS", np.inf)]
    plain = [(module, "targets_for", lambda y, count, _=None: np.eye(count)[:, y]) for module in (learned, placement)]
    steps = {
        "k-means in each class, nearest centre": still + rigid + plain,
        "+ ridge read-out": still + rigid + plain,
        "+ moving the prototypes": rigid + plain,
        "+ no penalty beyond the target": rigid,
        "+ feature scales (the method)": [],
        "+ bad hubs left out of the k-means": [(learned, "class_centres", _centres_without_bad_hubs)],
    }

    def variant(step, budget):
        def fit(space, y):
            with ExitStack() as stack:
                for change in steps[step]:
                    stack.enter_context(patch.object(*change))
                model = HubPrototypeClassifier(budget).fit(space, y)
            return (
                HubnessKNN(1, vote="majority").fit(model.prototypes_, model.prototype_labels_)
                if "nearest" in step
                else model
            )

        return fit

    found = scores({(step, b): variant(step, b) for step in steps for b in (0.1, 0.02)}, data.names(data.SUITE))
    show(pd.DataFrame(found.mean().to_numpy().reshape(-1, 2), list(steps), ["10% kept", "2% kept"]), "step")


def npbasir():
    """NPBASIR on the nine UCI sets: mean accuracy, and share of rows kept."""
    variants = {
        "default": {},
        "without bad hubs": {"drop_bad_hubs": True},
        "swarm": {"weights": "swarm"},
        "any class": {"same_class": False},
    }
    methods = {"5-NN": HubnessKNN(vote="majority").fit} | {
        f"{mode}, {name}": NPBasirClassifier(mode=mode, **options).fit
        for mode in ("generate", "select")
        for name, options in variants.items()
    }
    names = data.names(data.UCI)
    kept = scores(methods, names, lambda model, train: len(getattr(model, "prototype_labels_", train)) / len(train))
    show(pd.DataFrame({"accuracy": scores(methods, names).mean(), "kept": kept.mean()}), "method")


def reduced():
    """A tenth of the rows as a training set for scikit-learn's 1-NN and linear SVM: mean accuracy."""

    def after(method, peer):
        def fit(space, y):
            if method == "random":
                rows, labels = data.sample(space.X, y, len(y) // 10)
            else:
                rows, labels = reduce_dataset(space.X, y, method=method, scaling="none")
            model = clone(peer).fit(rows, labels)
            return SimpleNamespace(predict=lambda queries: model.predict(queries.X))

        return fit

    selectors, peers = ["random", "prototypes-select", "medoids"], [KNeighborsClassifier(1), LinearSVC()]
    methods = {f"{method}, {type(peer).__name__}": after(method, peer) for method in selectors for peer in peers}
    sets = {"dense": ["usps", "coil20", "isolet", "mfeat-factors", "segment"], "sparse": data.TEXT}
    show(pd.DataFrame({kind: scores(methods, names).mean() for kind, names in sets.items()}), "rows, tool")


SECTIONS = [votes, prototypes, prototypes_outside, ablation, npbasir, reduced]
