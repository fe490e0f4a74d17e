"""What a study found."""

import os
from functools import cached_property
from html import escape
from pathlib import Path

import pandas as pd

from nearwise.errors import InputError
from nearwise.io.atomic import write_text
from nearwise.io.write import csv_text
from nearwise.runtime.estimate import Estimate
from nearwise.study import advice
from nearwise.study.latex import datasets_table, methods_table
from nearwise.study.ranking import Ranking, rank
from nearwise.study.tables import markdown, readable
from nearwise.study.trial import Trial
from nearwise.training.model import Model
from nearwise.types import Json


class Study:
    """The result of `compare`.

    Parameters
    ----------
    trials : list of Trial
        The results on each data set.
    best_model : Model, optional
        For one data set, the winner, fitted on all rows.

    Attributes
    ----------
    verdict : str
        The winner, how well it will do on new rows, and against what.
    best_method : str or None
        For one data set, the winner: the strongest default that ran, unless another method is probably ahead of it.
    table : DataFrame
        For one data set, each method's means and costs, the winner first. For several, `accuracies`.
    scores : DataFrame
        A line for each data set, method and fold.
    accuracies : DataFrame
        Mean accuracy (balanced, if that is the goal), data sets x methods.
    ranking : Ranking or None
        The statistics. None if there is too little evidence.
    trials : dict
        By data set. Each has its `summary`, `diagnosis`, `audit`, `classes()`, `confusions()` and `notes`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from nearwise import compare
    >>> compare({"iris": load_iris(return_X_y=True)}, methods=["largest-class", "knn"]).best_method
    'knn'
    """

    def __init__(self, trials: list[Trial], best_model: Model | None = None) -> None:
        if not any(trial.methods for trial in trials):
            raise InputError(f"Every method failed. {' '.join(trials[0].notes)}")
        self.trials = {trial.name: trial for trial in trials}
        self.best_model = best_model
        self.only = trials[0] if len(trials) == 1 else None
        self.scores = pd.concat([trial.scores for trial in trials if trial.methods], ignore_index=True)
        means = {trial.name: trial.summary[trial.measure] for trial in trials if trial.methods}
        self.accuracies = pd.DataFrame(means).T[self.scores["method"].unique()].rename_axis("dataset")
        self.table = self.accuracies
        if self.only:
            self.table = self.only.summary.sort_index(key=lambda names: names != self.best_method, kind="stable")

    @cached_property
    def ranking(self) -> Ranking | None:
        """Over several data sets, it covers the methods that ran on all of them."""
        if self.only:
            return self.only.ranking
        complete = self.accuracies.dropna(axis=1)
        if complete.empty or len(complete) < 2:
            return None
        sizes = self.scores.groupby(["method", "dataset"])["model_bytes"].median().groupby("method").mean()
        return rank(complete, sizes=sizes)

    @property
    def _estimate(self) -> Estimate | None:
        return self.best_model.predictor_.decision.estimate if self.best_model else None

    @property
    def verdict(self) -> str:
        if self.only:
            return advice.verdict(self.only, self._estimate)
        return self.ranking.verdict if self.ranking else "There is too little evidence to rank the methods."

    def next_steps(self, model_file: str | None = None) -> list[str]:
        """What to do about the findings on one data set."""
        return advice.next_steps(self.only, self._estimate, model_file) if self.only else []

    @property
    def notes(self) -> list[str]:
        if self.only:
            return self.only.notes
        return [f"{name}: {note}" for name, trial in self.trials.items() for note in trial.notes]

    @property
    def best_method(self) -> str | None:
        return self.only.choice if self.only else None

    def write_tables(self, folder: str | os.PathLike[str]) -> None:
        """Write scores.csv, with every fold, and `table` as scores.md and scores.tex."""
        if self.only:
            tex = methods_table(self.only, self.table)
        else:
            tex = datasets_table((self.trials[name] for name in self.table.index), list(self.table), self.ranking)
        for name, text in (("csv", csv_text(self.scores)), ("md", markdown(readable(self.table))), ("tex", tex)):
            write_text(Path(folder) / f"scores.{name}", text)

    def to_dict(self) -> Json:
        """The findings, as values that JSON can hold."""
        datasets = {
            name: {
                "design": trial.plan.design,
                "methods": trial.summary.to_dict("index"),
                "diagnosis": trial.diagnosis and trial.diagnosis.to_dict(),
            }
            for name, trial in self.trials.items()
        }
        found = {"verdict": self.verdict, "best_method": self.best_method, "notes": self.notes}
        return found | {"ranking": self.ranking and self.ranking.to_dict(), "datasets": datasets}

    def __repr__(self) -> str:
        return "\n\n".join([self.verdict, readable(self.table).to_string(index=False), *self.notes])

    def _repr_html_(self) -> str:
        notes = "".join(f"<p>{escape(note)}</p>" for note in self.notes)
        return f"<p>{escape(self.verdict)}</p>{readable(self.table).to_html(index=False)}{notes}"
