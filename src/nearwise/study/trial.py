"""The results on one data set."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from nearwise.hubness.diagnosis import Diagnosis, diagnose
from nearwise.model.methods import STRONG_DEFAULTS
from nearwise.study.fold import Record
from nearwise.study.folder import Folder
from nearwise.study.plan import Task
from nearwise.study.ranking import Ranking, rank_folds, rank_rows
from nearwise.types import Array

COSTS = ["fit_seconds", "predict_seconds", "model_bytes"]
QUALITIES = ["accuracy", "balanced_accuracy", "macro_f1"]


@dataclass(eq=False)
class Trial:
    """`task` holds the data, and is None in a study that was opened from its folder."""

    plan: dict[str, Any]
    records: list[Record]
    number: int
    folder: Folder | None
    task: Task | None

    @property
    def name(self) -> str:
        return self.plan["name"]

    @cached_property
    def failures(self) -> dict[str, str]:
        """The first error of each method that failed on some fold."""
        outcomes = (pair for record in self.records[::-1] for pair in record["methods"].items())
        return {method: outcome["error"] for method, outcome in outcomes if "error" in outcome}

    @property
    def methods(self) -> list[str]:
        return [method for method in self.plan["methods"] if method not in self.failures]

    @property
    def notes(self) -> list[str]:
        return [
            *self.plan["notes"],
            *(f"{method} failed, and is left out: {why}" for method, why in self.failures.items()),
        ]

    @cached_property
    def scores(self) -> pd.DataFrame:
        lines = []
        for method in self.methods:
            for fold, record in enumerate(self.records):
                outcome = record["methods"][method]
                qualities = _qualities(np.array(record["truth"]), np.array(outcome["answers"]))
                lines.append(
                    [
                        self.name,
                        method,
                        fold,
                        *qualities,
                        *(outcome[cost] for cost in COSTS),
                        record["training_rows"],
                        len(record["truth"]),
                    ]
                )
        return pd.DataFrame(
            lines, columns=["dataset", "method", "fold", *QUALITIES, *COSTS, "training_rows", "test_rows"]
        )

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A line for each method, the most accurate first. Costs are medians: a first fold also compiles."""
        groups = self.scores.groupby("method", sort=False)
        table = pd.concat([groups[QUALITIES].mean(), groups[COSTS].median()], axis=1)
        table.insert(1, "deviation", groups["accuracy"].std().fillna(0))
        return table.sort_values("accuracy", ascending=False, kind="stable")

    @cached_property
    def ranking(self) -> Ranking | None:
        """None if there is nothing to rank, or too little evidence for any test."""
        first, sizes = self.records[0], self.summary["model_bytes"]
        if not self.methods or (len(self.records) == 1 and len(first["truth"]) < 2):
            return None
        if len(self.records) == 1:
            right = {method: np.equal(first["methods"][method]["answers"], first["truth"]) for method in self.methods}
            return rank_rows(pd.DataFrame(right), sizes=sizes)
        share = sum(len(record["truth"]) for record in self.records) / sum(r["training_rows"] for r in self.records)
        return rank_folds(
            self.scores.pivot(index="fold", columns="method", values="accuracy")[self.methods],
            share,
            sizes=sizes,
        )

    @cached_property
    def choice(self) -> str | None:
        """The strong default, unless another is clearly ahead: picking the top score of many overfits the folds."""
        default = next((method for method in STRONG_DEFAULTS if method in self.methods), None)
        if default is None or self.ranking is None:
            return default or next(iter(self.summary.index), None)
        pairs = self.ranking.holm
        ahead = set(pairs.a[(pairs.b == default) & (pairs.pvalue <= self.ranking.alpha)])
        return next((method for method in self.summary.index if method in ahead), default)

    def confusions(self, method: str | None = None, top: int = 10) -> pd.DataFrame:
        """The most frequent mistakes of a method (by default the chosen one), as shares of the true class."""
        method, labels = method or self.choice, np.array(self.plan["labels"])
        truth = np.concatenate([record["truth"] for record in self.records])
        answers = np.concatenate([record["methods"][method]["answers"] for record in self.records])
        pairs, counts = np.unique(np.column_stack([truth, answers])[truth != answers], axis=0, return_counts=True)
        order = np.argsort(-counts, kind="stable")[:top]
        (true, taken), counts = pairs[order].T, counts[order]
        shares = counts / np.bincount(truth)[true]
        return pd.DataFrame({"class": labels[true], "taken_for": labels[taken], "times": counts, "share": shares})

    @cached_property
    def diagnosis(self) -> Diagnosis | None:
        """Of all the rows. None only in an opened study that never had one."""
        if self.folder and (stored := self.folder.get(self.number, "diagnosis")):
            return Diagnosis.from_dict(stored)
        if (task := self.task) is None:
            return None
        options = {"scaling": task.protocol.scaling, "approximate": task.protocol.approximate}
        found = diagnose(task.X, task.classes[task.codes], **options)  # type: ignore[arg-type]
        if self.folder:
            self.folder.put(self.number, "diagnosis", found.to_dict())
        return found


def _qualities(truth: Array, answers: Array) -> tuple:
    size = max(truth.max(), answers.max()) + 1
    hits, actual, claimed = (
        np.bincount(values, minlength=size) for values in (truth[truth == answers], truth, answers)
    )
    present, either = actual > 0, actual + claimed > 0
    f1 = np.mean(2 * hits[either] / (actual + claimed)[either])
    return hits.sum() / len(truth), np.mean(hits[present] / actual[present]), f1
