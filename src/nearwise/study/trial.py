"""The results on one data set."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from sklearn.metrics import precision_recall_fscore_support

from nearwise.analysis.findings import Audit
from nearwise.hubness.diagnosis import Diagnosis
from nearwise.runtime.estimate import Estimate, goal_weights
from nearwise.study.plan import Task
from nearwise.study.ranking import Ranking, rank_folds, rank_rows
from nearwise.study.records import Fold, Outcome, Plan
from nearwise.training.decision import estimate_of
from nearwise.training.methods import Method, method_named
from nearwise.types import Array

COSTS = ["fit_seconds", "predict_seconds", "model_bytes"]
_PROBABLY = 0.2  # the two-sided p-value at which a lead is real 9 times in 10
QUALITIES = ["accuracy", "balanced_accuracy", "macro_f1"]


@dataclass(eq=False)
class Trial:
    """`task` holds the data, and is None in a study that was opened from its folder."""

    plan: Plan
    folds: list[Fold]
    task: Task | None
    diagnosis: Diagnosis | None = None  # of all the rows
    audit: Audit | None = None  # while the study has its data

    @property
    def name(self) -> str:
        return self.plan.name

    @property
    def measure(self) -> str:
        """The column of `scores` that the goal asks for."""
        return "balanced_accuracy" if self.plan.goal == "balanced" else "accuracy"

    @cached_property
    def failures(self) -> dict[str, str]:
        """The first error of each method that failed on some fold."""
        outcomes = ((method, fold.methods[method]) for fold in self.folds[::-1] for method in self.plan.methods)
        return {method: outcome.error for method, outcome in outcomes if outcome.error}

    @property
    def methods(self) -> list[str]:
        return [method for method in self.plan.methods if method not in self.failures]

    @property
    def notes(self) -> list[str]:
        return [
            *self.plan.notes,
            *(f"{method} failed, and is left out: {why}" for method, why in self.failures.items()),
        ]

    def method(self, title: str) -> Method:
        """What stands behind a title. The user chooses those, so the title itself says nothing."""
        return method_named(self.plan.named.get(title))

    @property
    def descriptions(self) -> pd.DataFrame:
        lines = [(name, self.method(name).description) for name in self.methods]
        return pd.DataFrame(lines, columns=["method", "what it is"])

    @cached_property
    def scores(self) -> pd.DataFrame:
        lines = [
            {"dataset": self.name, "method": method, "fold": place, **_measures(fold, fold.methods[method])}
            for method in self.methods
            for place, fold in enumerate(self.folds)
        ]
        return pd.DataFrame(
            lines, columns=["dataset", "method", "fold", *QUALITIES, *COSTS, "training_rows", "test_rows"]
        )

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A line for each method, the best first. Costs are medians: a first fold also compiles."""
        groups = self.scores.groupby("method", sort=False)
        table = pd.concat([groups[QUALITIES].mean(), groups[COSTS].median()], axis=1)
        table.insert(1 + QUALITIES.index(self.measure), "deviation", groups[self.measure].std())
        return table.sort_values(self.measure, ascending=False, kind="stable")

    @cached_property
    def ranking(self) -> Ranking | None:
        """None if there is nothing to rank, or too little evidence for any test. Its winner is `choice`."""
        return self._tests and replace(self._tests, winner=self.choice or self._tests.winner)

    @cached_property
    def _tests(self) -> Ranking | None:
        first, sizes = self.folds[0], self.summary["model_bytes"]
        if not self.methods or (len(self.folds) == 1 and len(first.truth) < 2):
            return None
        if len(self.folds) == 1:
            right = {method: np.equal(first.methods[method].answers, first.truth) for method in self.methods}
            if self.plan.goal == "balanced":
                return _rank_parts(pd.DataFrame(right), np.array(first.truth), sizes)
            return rank_rows(pd.DataFrame(right), sizes=sizes)
        share = sum(len(fold.truth) for fold in self.folds) / sum(fold.training_rows for fold in self.folds)
        return rank_folds(
            self.scores.pivot(index="fold", columns="method", values=self.measure)[self.methods],
            share,
            sizes=sizes,
        )

    @property
    def default(self) -> str | None:
        """The most preferred of the methods that ran."""
        known = {name: self.method(name).preference for name in self.methods}
        return max((name for name in known if known[name]), key=lambda name: known[name], default=None)

    @cached_property
    def choice(self) -> str | None:
        """The strong default, unless another is probably ahead: picking the top score of many overfits the folds."""
        default = self.default
        if default is None:
            return next(iter(self.summary.index), None)
        return next((method for method in self.summary.index if default in self.beaten_by(method, _PROBABLY)), default)

    def beaten_by(self, method: str, alpha: float | None = None) -> set[str]:
        """The methods that it is ahead of, by default clearly, each in a test of that pair alone."""
        if self._tests is None:
            return set()
        pairs = self._tests.holm
        return set(pairs.b[(pairs.a == method) & (pairs.pvalue <= (alpha or self._tests.alpha))])

    def answers(self, method: str | None = None) -> tuple[Array, Array]:
        """The test rows' classes and the answers of a method, by default the winner, as places among the labels."""
        outcomes = [fold.methods[method or self.choice or ""] for fold in self.folds]
        return np.concatenate([fold.truth for fold in self.folds]), np.concatenate([each.answers for each in outcomes])

    def classes(self, method: str | None = None) -> pd.DataFrame:
        """Precision and recall for each tested class, the worst first. One that is never predicted has no precision."""
        truth, answers = self.answers(method)
        tested, given, right = (
            np.bincount(each[each >= 0], minlength=len(self.plan.labels))
            for each in (truth, answers, truth[truth == answers])
        )
        shares = {"precision": pd.Series(right) / given, "recall": pd.Series(right) / tested}
        table = pd.DataFrame({"class": self.plan.labels, **shares, "tested": tested})[tested > 0]
        return table.sort_values(["recall", "precision"], kind="stable", ignore_index=True)

    def never_predicted(self, method: str | None = None) -> list[str]:
        table = self.classes(method)
        return table["class"][table["precision"].isna()].tolist()

    def estimate(self, method: str) -> Estimate:
        """How well a method did on all the test rows. Only while the study still has its data."""
        assert self.task is not None
        rows = np.concatenate([test for _, test in self.task.splits])
        truth, answers = self.answers(method)
        right = answers == truth
        data, goal = self.task.data, self.plan.goal
        if self.task.design.rows is not data.rows:  # the user's own test set
            return Estimate.of(goal, truth, right, rows, data.codes)
        # Repeated folds score a row several times, so an untested one stands as often.
        untested = np.setdiff1d(data.untestable, rows).repeat(len(rows) // len(np.unique(rows)))
        return estimate_of(data, truth, right, data.clusters[rows], untested, goal)

    def confusions(self, method: str | None = None, top: int = 10) -> pd.DataFrame:
        """The most frequent mistakes of a method (by default the chosen one), as shares of the true class."""
        (truth, answers), labels = self.answers(method), np.array([*self.plan.labels, "no class"])
        pairs, counts = np.unique(np.column_stack([truth, answers])[truth != answers], axis=0, return_counts=True)
        order = np.argsort(-counts, kind="stable")[:top]
        (true, taken), counts = pairs[order].T, counts[order]
        shares = counts / np.bincount(truth)[true]
        return pd.DataFrame({"class": labels[true], "taken_for": labels[taken], "times": counts, "share": shares})


def _rank_parts(right: pd.DataFrame, truth: Array, sizes: pd.Series, count: int = 10) -> Ranking:
    """McNemar's test cannot weigh rows. So one test set is cut into parts, whose weighted scores are paired."""
    weights = goal_weights("balanced", truth)
    part = np.argsort(np.argsort(truth, kind="stable")) % min(count, len(truth))
    scores = right.mul(weights / weights.sum(), axis=0).groupby(part).sum()
    return rank_folds(scores * len(scores), 1e-9, sizes=sizes)


def _measures(fold: Fold, outcome: Outcome) -> dict[str, float]:
    truth, answers = np.array(fold.truth), np.array(outcome.answers)
    with warnings.catch_warnings(action="ignore"):  # it takes many classes with few rows for a regression
        _, recall, f1, sizes = precision_recall_fscore_support(truth, answers, zero_division=0)
    return {
        "accuracy": float(np.mean(truth == answers)),
        "balanced_accuracy": recall[sizes > 0].mean(),
        "macro_f1": f1.mean(),
        "fit_seconds": outcome.fit_seconds,
        "predict_seconds": outcome.predict_seconds,
        "model_bytes": np.nan if outcome.model_bytes is None else outcome.model_bytes,
        "training_rows": fold.training_rows,
        "test_rows": len(truth),
    }
