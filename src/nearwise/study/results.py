"""What a study found."""

import os
from functools import cached_property
from html import escape
from pathlib import Path

import pandas as pd

from nearwise.errors import InputError
from nearwise.io.write import csv_text
from nearwise.model.model import Model
from nearwise.study.folder import write_text
from nearwise.study.ranking import Ranking, rank
from nearwise.study.tables import latex, markdown, readable
from nearwise.study.trial import Trial
from nearwise.types import Json


class Study:
    """The result of `compare`.

    Attributes
    ----------
    scores : DataFrame with a line for each data set, method and fold.
    accuracies : DataFrame of mean accuracy (balanced, if that is the goal), data sets x methods.
    table : for one data set, each method's means and costs; for several, `accuracies`.
    ranking, verdict : the statistics, and what they say in words.
    trials : {name: Trial}, each with its `summary`, `diagnosis`, `confusions()` and `notes`.
    best_method, best_model : for one data set, the chosen method, and a `Model` of it fitted on all rows.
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
        self.table = self.only.summary if self.only else self.accuracies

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
    def verdict(self) -> str:
        if self.ranking is None:
            return "There is too little evidence to rank the methods."
        if not self.only or self.best_method == self.ranking.winner:
            return self.ranking.verdict
        usual = self.best_method == self.only.default
        why = "as a strong default that none clearly beats" if usual else "which clearly beats the default"
        return f"{self.ranking.verdict} The choice is {self.best_method}, {why}."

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
        table = readable(self.table)
        for name, text in (("csv", csv_text(self.scores)), ("md", markdown(table)), ("tex", latex(table))):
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
