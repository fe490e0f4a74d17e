"""The hubness-aware nearest-neighbour classifier."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone

from nearwise.data.training import TrainingData, training_data
from nearwise.estimator import Classifier, Needs, check_choice, check_count, derived, explanation
from nearwise.hubness.ballots import Ballots
from nearwise.hubness.occurrence import Occurrence, class_occurrence
from nearwise.hubness.reductions import REDUCTIONS, SHARED_NEIGHBORS, Finder
from nearwise.hubness.remedies import AUTO_NEIGHBORS, Attempt, attempts, usable_reductions
from nearwise.hubness.votes import VOTES, Rule, poll, probabilities
from nearwise.pairwise.approximate import measure_recall
from nearwise.pairwise.metrics import Metric
from nearwise.pairwise.space import Space
from nearwise.pairwise.validation import check_queries, check_rows
from nearwise.types import Array, Data


class HubnessKNN(Classifier):
    """Nearest-neighbour votes that use how each training row has behaved as a neighbour.

    A fit costs one neighbour graph, about half an n x n matrix product. The model keeps all training rows.

    Parameters
    ----------
    n_neighbors : int or "auto"
        One k serves for counting and voting, and is capped at n − 1. Each "auto", here and below, is chosen
        by leave-one-out accuracy.
    vote : "majority", "hw", "hfnn", "dwhfnn", "nhbnn", "hiknn" or "auto"
    metric, p
        As in `kneighbors`.
    reduction : None, "auto" or a name
        "mutual_proximity", "mutual_proximity_empiric", "local_scaling", "nicdm", "csls", "dissim_local",
        "shared_neighbors" or "simhub".
    theta : int or None
        A row listed this often or less is an anti-hub to the fuzzy votes (default 0) and to "nhbnn" (default:
        no row is).
    estimate : "crisp" or "global"
        Whether, in the fuzzy votes, an anti-hub votes for its label or as its whole class does.
    weighted : bool
        Whether "hiknn" weighs by 1/d².
    approximate : bool
        Search only nearby cells. Needs the `approximate` extra; `recall_` is then measured on a sample.

    Attributes
    ----------
    n_neighbors_, vote_, reduction_ : what was used.
    class_occurrence_ : sparse rows x classes counts. The majority vote needs none, and leaves them 0.

    Examples
    --------
    >>> HubnessKNN(2).fit([[0], [1], [8], [9]], list("aabb")).predict([[2]]).tolist()
    ['a']
    """

    def __init__(
        self,
        n_neighbors: int | str = 5,
        *,
        vote: str = "hiknn",
        metric: str = "euclidean",
        p: float = 2.0,
        reduction: str | None = None,
        theta: int | None = None,
        estimate: str = "crisp",
        weighted: bool = True,
        approximate: bool = False,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.vote = vote
        self.reduction = reduction
        self.metric, self.p, self.approximate = metric, p, approximate
        self.theta, self.estimate, self.weighted = theta, estimate, weighted

    def needs(self) -> Needs:
        widest = self.n_neighbors if isinstance(self.n_neighbors, int) else max(AUTO_NEIGHBORS)
        shared = 0 if self.approximate else max(widest, SHARED_NEIGHBORS if self.reduction else 0)
        return Needs(
            metric=self.metric,
            p=self.p,
            neighbors=shared,
            tunes="auto" in (self.n_neighbors, self.vote, self.reduction),
        )

    def frozen(self) -> Self:
        return clone(self).set_params(n_neighbors=self.n_neighbors_, vote=self.vote_, reduction=self.reduction_)

    def fit(self, X: Data, y: Data, groups: Data | None = None) -> Self:
        """Keep the rows, and count how often each is listed by each class.

        While "auto" is chosen, a row's copies and the rows of its one of `groups` do not vote for it.
        """
        self._reset()
        check_choice("vote", self.vote, (*VOTES, "auto"))
        check_choice("reduction", self.reduction, (None, *REDUCTIONS, "auto"))
        check_choice("estimate", self.estimate, ("crisp", "global"))
        check_count("theta", self.theta or 0, 0)
        ks = AUTO_NEIGHBORS if self.n_neighbors == "auto" else [check_count("n_neighbors", self.n_neighbors)]
        space = check_rows(X, Metric.named(self.metric, self.p), self.approximate, self)
        chooses = "auto" in (self.n_neighbors, self.vote, self.reduction)
        data = training_data(space.X, y, groups, copies=chooses)
        classes, labels, counts = data.classes, data.codes, None
        self.n_neighbors_, self.vote_, self.reduction_ = min(ks[0], len(space) - 1), self.vote, self.reduction
        if chooses:
            best = self._best_attempt(space, data, ks)
            self.n_neighbors_, self.vote_, self.reduction_, counts = best.k, best.rule.vote, best.reduction, best.counts
        self._finder = Finder(space, self.reduction_, labels)
        if counts is not None:
            self.class_occurrence_ = counts.by_class
        elif self.vote_ == "majority":
            self.class_occurrence_ = sparse.csr_array((len(space), len(classes)))
        else:
            self.class_occurrence_ = class_occurrence(self._finder.lists(self.n_neighbors_)[1], labels, len(classes))
        self.rows_ = space.X
        self.labels_ = labels
        self.surroundings_ = self._finder.surroundings
        self.recall_, self.classes_ = measure_recall(space, self.n_neighbors_), classes
        return self

    def _best_attempt(self, space: Space, data: TrainingData, ks: Sequence[int]) -> Attempt:
        reductions = usable_reductions(space) if self.reduction == "auto" else [self.reduction]
        # Equal accuracies go to the first, so the usual best comes first.
        votes = list(VOTES)[::-1] if self.vote == "auto" else [self.vote]
        tried = attempts(space, data, reductions, ks, [replace(self._rule(), vote=vote) for vote in votes])
        return max(tried, key=lambda attempt: attempt.right.sum())

    def _rule(self) -> Rule:
        return Rule(self.vote_, self.theta, self.estimate, self.weighted)

    @derived
    def _finder(self) -> Finder:
        space = Space(self.rows_, Metric.named(self.metric, self.p), self.approximate)
        return Finder(space, self.reduction_, self.labels_, self.surroundings_)

    @derived
    def _counts(self) -> Occurrence:
        return Occurrence(self.class_occurrence_, self.labels_, self.n_neighbors_)

    def _voters(self, X: Data) -> tuple[Array, Array]:
        queries = check_queries(X, self)
        return self._finder.voters(self.n_neighbors_, queries)[::-1]

    def predict_proba(self, X: Data) -> Array:
        """Each class's share of the vote."""
        voters = self._voters(X)
        return poll(lambda ballots: probabilities(ballots, self._rule()), self._counts, *voters)

    def predict(self, X: Data) -> Array:
        """The class with the largest share. A tie goes to the class of the nearer neighbour."""
        voters = self._voters(X)
        return self.classes_[poll(lambda b: probabilities(b, self._rule()).argmax(axis=1), self._counts, *voters)]

    def familiarity(self, X: Data) -> Array:
        """How near each row is to the training rows: minus its least distance."""
        return -self._voters(X)[1].min(axis=1)

    def explain(self, X: Data) -> pd.DataFrame:
        """A DataFrame with a line for each query and neighbour.

        `contribution` is how far the predicted class's probability would fall without that neighbour.
        """
        rows, distances = self._voters(X)
        rule, k = self._rule(), rows.shape[1]

        def weigh(b: Ballots) -> Array:
            shares = probabilities(b, rule)
            chosen = np.arange(len(shares)), shares.argmax(axis=1)
            others = (Ballots(b.counts, np.delete(b.rows, j, 1), np.delete(b.distances, j, 1)) for j in range(k))
            without = [probabilities(rest, rule)[chosen] if k > 1 else 0.0 for rest in others]
            return np.column_stack([chosen[1], *(shares[chosen] - share for share in without)])

        weighed = poll(weigh, self._counts, rows, distances)
        return explanation(
            self.classes_[weighed[:, 0].astype(int)],
            row=rows, label=self.classes_[self.labels_[rows]], distance=distances, contribution=weighed[:, 1:],
        )  # fmt: skip
