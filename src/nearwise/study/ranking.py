"""Which method is best in a table of scores, and which others cannot be told apart from it."""

import html
import math
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd

from nearwise.errors import InputError
from nearwise.study import significance
from nearwise.study.scoretable import checked_scores, compare_pairs, ranks_of
from nearwise.study.significance import Significance
from nearwise.types import Data


@dataclass(frozen=True, eq=False, repr=False)
class Ranking:
    """Methods in order of merit, and the tests that say how far to trust that order.

    `rank` makes one, and a `Study` has one as its `ranking`. Printing it shows the verdict and the tables, and
    `plot_ranking` draws it.

    Parameters
    ----------
    mean_ranks : Series
        Each method's mean rank, the best first. Rank 1 is best.
    mean_scores : Series
        Each method's mean score, the best first.
    friedman, iman_davenport : Significance or None
        Whether the methods differ at all: `statistic` and `pvalue`. None for one data set or one method.
    holm : DataFrame
        The tested pairs, clearest first: `a` (which the test favours), `b`, `pvalue` and Holm's `adjusted`.
    test : str
        The test of pairs, in words.
    alpha : float
        A pair differs when its adjusted p-value is at most this.
    winner : str
        The best by mean rank over several data sets, and by mean score on one. A study of one data set
        puts its own choice here.
    evidence : str
        What the scores came from, such as "12 data sets".
    all_equal : bool
        Whether the methods scored the same everywhere.
    control : str or None
        If given, only the pairs with this method were tested.
    sizes : Series or None
        Model sizes by method name.

    Attributes
    ----------
    verdict : str
        The result in plain sentences.
    level : list of str
        The other methods that cannot be told apart from the winner, best first.
    standing : Series
        The measure that chose the winner: `mean_ranks` or `mean_scores`.
    tables : dict of DataFrame
        The means and the tests, by title.

    Examples
    --------
    >>> ranking = rank({"svm": [0.9, 0.8, 0.7, 0.9], "knn": [0.8, 0.9, 0.6, 0.7]})
    >>> ranking.mean_ranks.to_dict(), ranking.level
    ({'svm': 1.25, 'knn': 1.75}, ['knn'])
    """

    mean_ranks: pd.Series
    mean_scores: pd.Series
    friedman: Significance | None
    iman_davenport: Significance | None
    holm: pd.DataFrame
    test: str
    alpha: float
    winner: str
    evidence: str
    all_equal: bool
    control: str | None
    sizes: pd.Series | None

    @property
    def standing(self) -> pd.Series:
        """The measure that chose the winner, best first: `mean_ranks` or `mean_scores`."""
        return self.mean_ranks if self.friedman else self.mean_scores

    @property
    def level(self) -> list[str]:
        """The other methods that cannot be told apart from the winner, best first."""
        return self.alike(self.winner)

    def alike(self, method: str) -> list[str]:
        """The methods that were tested against `method` and cannot be told apart from it, best first."""
        pairs = self.holm[self.holm.adjusted > self.alpha]
        return self._in_order({*pairs.a[pairs.b == method], *pairs.b[pairs.a == method]})

    @property
    def verdict(self) -> str:
        """The result in plain sentences."""
        if self.holm.empty:
            return f"{self.winner} is the only method, so there is nothing to compare."
        if self.all_equal:
            sentences = [f"There is no difference: the methods score the same on all {self.evidence}."]
        else:
            sentences = [self._who_leads(), self._who_differs(), self._doubt()]
        return " ".join(filter(None, [*sentences, self._who_is_smallest()]))

    def to_dict(self) -> dict[str, Any]:
        """The result as strict JSON values. An infinite statistic becomes None."""
        return {
            "verdict": self.verdict,
            "winner": self.winner,
            "level": self.level,
            "test": self.test,
            "alpha": self.alpha,
            "control": self.control,
            "mean_ranks": self.mean_ranks.to_dict(),
            "mean_scores": self.mean_scores.to_dict(),
            "friedman": _as_json(self.friedman),
            "iman_davenport": _as_json(self.iman_davenport),
            "holm": self.holm.to_dict("records"),
        }

    def __repr__(self) -> str:
        tables = [
            f"{title}\n{table.to_string(index=False, float_format=_number)}" for title, table in self.tables.items()
        ]
        return "\n\n".join([self.verdict, *tables])

    def _repr_html_(self) -> str:
        tables = [
            f"<h4>{html.escape(title)}</h4>\n{table.to_html(index=False, float_format=_number)}"
            for title, table in self.tables.items()
        ]
        return "\n".join([f"<p>{html.escape(self.verdict)}</p>", *tables])

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The means, the tests of any difference and the tested pairs, by title."""
        means = pd.concat([self.mean_ranks, self.mean_scores], axis=1).loc[self.standing.index]
        tables = {f"Means over {self.evidence}": means.rename_axis("method").reset_index()}
        if self.friedman and self.iman_davenport:
            tables["Tests of any difference"] = pd.DataFrame(
                [("Friedman", *self.friedman), ("Iman-Davenport", *self.iman_davenport)],
                columns=["test", *Significance._fields],
            )
        if not self.holm.empty:
            tables[f"Pairs, by the {self.test}"] = self.holm
        return tables

    def _in_order(self, methods: set[str]) -> list[str]:
        return [method for method in self.standing.index if method in methods]

    def _who_leads(self) -> str:
        first = self.standing.index[np.isclose(self.standing, self.standing.iloc[0], significance.ROUNDING, 0)]
        verb = "has" if len(first) == 1 else "share"
        best = f"{self.standing.name} ({_number(self.standing.iloc[0])})"
        return f"{_listed(list(first))} {verb} the best {best} over {self.evidence}."

    def _who_differs(self) -> str:
        subject = self.control or self.winner
        clear = self.holm[self.holm.adjusted <= self.alpha]
        relations = {
            "is significantly better than": self._in_order(set(clear.b[clear.a == subject])),
            "is significantly worse than": self._in_order(set(clear.a[clear.b == subject])),
            "cannot be told apart from": self.alike(subject),
        }
        claims = "; it ".join(f"{words} {_listed(others)}" for words, others in relations.items() if others)
        name = f"The control, {subject}," if self.control else subject
        return f"{name} {claims} ({self.test}, α = {self.alpha:g})."

    def _doubt(self) -> str:
        # Holm's procedure is valid without an omnibus test, so that test qualifies its findings only.
        if not self.iman_davenport or self.iman_davenport.pvalue <= self.alpha:
            return ""
        advice = ", so treat that as tentative" if (self.holm.adjusted <= self.alpha).any() else ""
        pvalue = f"{self.iman_davenport.pvalue:.2g}"
        return f"The Iman-Davenport test finds no significant difference overall (p = {pvalue}){advice}."

    def _who_is_smallest(self) -> str:
        if self.sizes is None:
            return ""
        sizes = self.sizes.reindex([self.winner, *self.level]).dropna()
        if len(sizes) < 2:
            return ""
        return f"Of the winner and those level with it, {sizes.idxmin()} has the smallest model."


def rank(
    table: Data,
    *,
    test: Literal["holm", "wilcoxon"] = "holm",
    control: str | None = None,
    alpha: float = 0.05,
    sizes: Data | None = None,
) -> Ranking:
    """Rank methods by their scores on several data sets, and test which differences are real.

    The tests are those of Demšar (2006) and García and Herrera (2008). One departure: when all data sets agree on
    the order, Iman and Davenport's F is infinite, and its p-value is the exact chance of such agreement rather than 0.

    Parameters
    ----------
    table : DataFrame, dict or array-like of shape (n_datasets, n_methods)
        The scores on at least two data sets; higher is better. Column names are read as text. Folds are not
        independent, so average them into one row for each data set.
    test : {"holm", "wilcoxon"}, default="holm"
        Test pairs by their mean ranks, or by Wilcoxon's signed ranks, whose p-value for a pair does not
        depend on the other methods. Holm's correction follows either.
    control : str, optional
        Test only the pairs with this method, which gives more power.
    alpha : float, default=0.05
        The accepted chance of any false finding.
    sizes : Series or dict, optional
        Model size by method. The verdict then names the smallest model that is level with the winner.

    Returns
    -------
    Ranking
        The `mean_ranks`, the tests `friedman`, `iman_davenport` and `holm`, and a `verdict` in words.

    Examples
    --------
    >>> table = pd.DataFrame({"svm": [0.9, 0.8, 0.7] * 4, "knn": [0.8, 0.9, 0.6] * 4, "stump": 0.5})
    >>> ranking = rank(table)
    >>> ranking.winner, ranking.level
    ('svm', ['knn'])
    """
    scores = checked_scores(table, "data set")
    if scores.index.has_duplicates:
        raise InputError(
            f"The data set '{scores.index[scores.index.duplicated()][0]}' has more than one row. "
            "Folds and repeats are not independent: average them into one row for each data set."
        )
    if test not in ("holm", "wilcoxon"):
        raise InputError(f"Unknown test {test!r}. Choose 'holm' or 'wilcoxon'.")
    control = None if control is None else str(control)
    if control is not None and control not in scores.columns:
        raise InputError(f"The control {control!r} is not among the methods: {', '.join(scores.columns)}.")
    if test == "wilcoxon":
        name = "Wilcoxon signed-rank test"
        values = scores
        pair_test = partial(significance.wilcoxon)
    else:
        name, values = "z-test on mean ranks", ranks_of(scores)
        pair_test = partial(significance.mean_rank_z, n_methods=scores.shape[1])
    pairs = compare_pairs(values, pair_test, control)
    return _summarise(scores, pairs, name, alpha, sizes, control=control, omnibus=scores.shape[1] > 1)


def rank_folds(table: Data, test_share: float, *, alpha: float = 0.05, sizes: Data | None = None) -> Ranking:
    """Compare methods on one data set, by the corrected resampled t-test (Nadeau and Bengio 2003).

    `table` is folds x methods, and `test_share` is a fold's test rows divided by its training rows.
    Folds share training rows, so Friedman's test does not apply. The rest is as in `rank`.

    >>> folds = pd.DataFrame({"svm": [0.95, 0.91, 0.93], "knn": [0.94, 0.92, 0.90]})
    >>> rank_folds(folds, test_share=1 / 2).level
    ['knn']
    """
    if not 0 <= test_share < math.inf:
        raise InputError(f"test_share is test rows divided by training rows; it cannot be {test_share}.")
    scores = checked_scores(table, "fold")
    pairs = compare_pairs(scores, partial(significance.corrected_t, test_share=test_share))
    return _summarise(scores, pairs, "corrected resampled t-test", alpha, sizes)


def rank_rows(correct: Data, *, alpha: float = 0.05, sizes: Data | None = None) -> Ranking:
    """Compare methods on one fixed test set, by McNemar's exact test (Dietterich 1998).

    `correct` is test rows x methods, True where the answer was right. The rest is as in `rank`.

    >>> ranking = rank_rows(pd.DataFrame({"svm": [True] * 20, "knn": [True, False] * 10}))
    >>> ranking.winner, ranking.level
    ('svm', [])
    """
    scores = checked_scores(correct, "test row")
    if not np.isin(scores, (0, 1)).all():
        raise InputError("Each cell must be True or False: whether the method got that test row right.")
    return _summarise(scores, compare_pairs(scores, significance.mcnemar), "exact McNemar test", alpha, sizes)


def _summarise(
    scores: pd.DataFrame,
    pairs: pd.DataFrame,
    test: str,
    alpha: float,
    sizes: Data,
    *,
    control: str | None = None,
    omnibus: bool = False,
) -> Ranking:
    if not 0 < alpha < 1:
        raise InputError(f"alpha must lie between 0 and 1, such as 0.05; it is {alpha}.")
    ranks = ranks_of(scores)
    means = scores.mean()
    # Stable sorts: equal scores keep the table's order, and equal ranks go to the better score.
    mean_scores = means.iloc[np.argsort(significance.shared_ranks(means.to_numpy()), kind="stable")]
    mean_ranks = ranks.mean().loc[mean_scores.index].sort_values(kind="stable")
    friedman, iman_davenport = significance.friedman(ranks.to_numpy()) if omnibus else (None, None)
    return Ranking(
        mean_ranks=mean_ranks.rename("mean rank"),
        mean_scores=mean_scores.rename("mean score"),
        friedman=friedman,
        iman_davenport=iman_davenport,
        holm=pairs,
        test=f"{test} with Holm's correction",
        alpha=float(alpha),
        winner=(mean_ranks if omnibus else mean_scores).index[0],
        evidence=f"{len(scores):,} {scores.index.name}s",
        all_equal=bool(np.ptp(ranks.to_numpy()) == 0),
        control=control,
        sizes=None if sizes is None else pd.Series(sizes, dtype=float).rename(index=str),
    )


def _as_json(outcome: Significance | None) -> dict[str, float | None] | None:
    if outcome is None:
        return None
    return {name: value if math.isfinite(value) else None for name, value in outcome._asdict().items()}


def _listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _number(value: float) -> str:
    return f"{value:.4g}"
