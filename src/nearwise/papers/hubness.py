"""The experiment of Rodríguez Alvarez et al. (2017): five votes against two prototype methods."""

import pandas as pd
from sklearn.base import BaseEstimator

from nearwise.analysis.diagnose import diagnose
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
    """Repeat the experiment of Rodríguez Alvarez et al. (2017): five neighbour votes against two prototype methods.

    All seven use k = 5. The votes use the Manhattan distance on unscaled features. NPBASIR, which is partly our
    reconstruction, scales by itself and takes its weights from the swarm. The methods are ranked twice: alone, and
    with `HubPrototypeClassifier` added on the same folds. The cost is eight fits for each fold of each data set.

    Parameters
    ----------
    datasets : dict, Dataset or list of Dataset
        As in `compare`: `{name: (X, y)}`, `{name: (X, y, groups)}`, or what `read_dataset` gives. Several data sets
        are ranked as in `rank`. A single one is judged on its folds, by the corrected resampled t-test.
    folds : int, default=10
        The count of stratified folds.
    progress : callable, optional
        Is called with the counts of finished and of all folds: first for the paper's methods, then for ours.

    Returns
    -------
    Reproduction
        Its `findings` give the verdicts, and its `rankings` the two `Ranking` objects. Its `tables` are DataFrames
        by title: the data's properties, accuracies in percent, ranks and tests. `write_report` takes it.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> result = reproduce_hubness({"iris": (X[::3], y[::3])}, folds=2)
    >>> accuracy = result.tables["Accuracy, %"]
    >>> accuracy.shape, bool(accuracy.loc["iris", "HIKNN"] > 85)
    ((1, 8), True)
    """
    named = {name: unpack(name, data) for name, data in by_name(datasets).items()}
    methods: dict[str, BaseEstimator] = {
        name: HubnessKNN(vote=vote, metric="manhattan", theta=2 if vote == "nhbnn" else None)
        for name, vote in _VOTES.items()
    }
    methods["NPBASIR-CLASS"] = NPBasirClassifier(n_neighbors=5, weights="swarm")
    methods["NPBASIR SEL-CLASS"] = NPBasirClassifier(mode="select", n_neighbors=5, weights="swarm")
    # Features stay unscaled, as in the paper, but images must first be turned into features.
    scaling = "auto" if any(data.schema.images for data, _, _ in named.values()) else "none"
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
