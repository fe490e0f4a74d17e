"""The experiment of Rodríguez Alvarez et al. (2017): five votes against two prototype methods."""

import pandas as pd
from sklearn.base import BaseEstimator

from nearwise.hubness.diagnosis import diagnose
from nearwise.hubness.knn import HubnessKNN
from nearwise.papers.reproduction import Reproduction
from nearwise.prototypes.npbasir import NPBasirClassifier
from nearwise.study.plan import Datasets, by_name, unpack
from nearwise.study.ranking import rank, rank_folds
from nearwise.study.runner import score
from nearwise.study.splits import Protocol
from nearwise.types import Progress

_VOTES = {"kNN": "majority", "hw-kNN": "hw", "h-FNN": "hfnn", "NHBNN": "nhbnn", "HIKNN": "hiknn"}
_PROPERTIES = {
    "rows": "n_rows", "features": "n_features", "classes": "n_classes", "skewness": "skewness",
    "bad share": "bad_share", "max N5": "max_occurrence", "imbalance": "relative_imbalance",
    "majority": "majority_share",
}  # fmt: skip
OURS = "our prototypes"


def reproduce_hubness(datasets: Datasets, *, folds: int = 10, progress: Progress | None = None) -> Reproduction:
    """The data's properties, the seven methods' accuracy and ranks, and the same with our prototypes added.

    All seven use k = 5. The votes use Manhattan distance on unscaled features. NPBASIR scales by itself, and
    takes its weights from the swarm. `datasets` are as in `compare`.
    """
    named = {name: unpack(name, data) for name, data in by_name(datasets).items()}
    methods: dict[str, BaseEstimator] = {
        name: HubnessKNN(vote=vote, metric="manhattan", theta=2 if vote == "nhbnn" else None)
        for name, vote in _VOTES.items()
    }
    methods["NPBASIR-CLASS"] = NPBasirClassifier(n_neighbors=5, weights="swarm")
    methods["NPBASIR SEL-CLASS"] = NPBasirClassifier(mode="select", n_neighbors=5, weights="swarm")
    scaling = "auto" if any(data.schema.images for data, _, _ in named.values()) else "none"  # images need describing
    # The seed is the same, so both studies have the same folds.
    papers = score(named, methods, Protocol(folds, 1, scaling=scaling), progress)
    ours = score(named, {OURS: "prototypes"}, Protocol(folds, 1), progress)
    accuracies = papers.accuracies.join(ours.accuracies)

    found = {name: diagnose(X, y, metric="manhattan", groups=groups) for name, (X, y, groups) in named.items()}
    properties = [{title: getattr(each, name) for title, name in _PROPERTIES.items()} for each in found.values()]
    tables = {
        "Properties of the data": pd.DataFrame(properties, pd.Index(found, name="dataset")),
        "Accuracy, %": 100 * accuracies,
    }
    scores = accuracies.dropna(axis=1)
    if papers.only:
        scores = pd.concat([papers.scores, ours.scores]).pivot(index="fold", columns="method", values="accuracy")
    scores, rankings = 100 * scores, {}
    for title, table in (
        ("The paper's methods", scores.drop(columns=OURS, errors="ignore")),
        ("With ours", scores),
    ):
        rankings[title] = ranking = rank_folds(table, 1 / (folds - 1)) if papers.only else rank(table)
        tables |= {f"{title}: {part[0].lower()}{part[1:]}": table for part, table in ranking.tables.items()}
    findings = [f"{title}: {ranking.verdict}" for title, ranking in rankings.items()]
    return Reproduction("Prototype methods in the face of hubness", findings + papers.notes, tables, rankings)
