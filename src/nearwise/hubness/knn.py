"""The hubness-aware nearest-neighbour classifier."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone

from nearwise.checks import check_choice, check_count
from nearwise.data.training import TrainingData, training_data
from nearwise.estimator import Classifier, Needs, derived, explanation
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

_MOST_TRIED = 4000


class HubnessKNN(Classifier):
    """Nearest-neighbour votes that use how each training row has behaved as a neighbour.

    In many dimensions a few rows, the hubs, turn up in very many neighbour lists, and may mislead many votes. A
    `vote` corrects for that by which classes list each row, and a `reduction` by changing the distance.

    A fit on n rows costs one neighbour graph, about half an n x n matrix product. The model keeps all training rows.
    Each "auto" is chosen by leave-one-out accuracy, or on five folds where rows form groups.

    Parameters
    ----------
    n_neighbors : int or "auto", default=5
        One k serves for counting and voting, and is capped at n − 1. "auto" tries eight values from 1 to 30.
    vote : {"majority", "hw", "hfnn", "dwhfnn", "nhbnn", "hiknn", "auto"}, default="hiknn"
        What a neighbour at distance d gives:

        - "majority": one vote to its class.
        - "hw": less to its class if other classes often list it (Radovanović et al. 2009).
        - "hfnn": a fuzzy vote, shared among the classes that list it (Tomašev et al. 2014).
        - "dwhfnn": the same, times 1/d².
        - "nhbnn": a naive Bayes factor for how likely each class is to list it (Tomašev et al. 2011).
        - "hiknn": a blend of its label and the classes that list it, which counts for more if it is seldom listed
          (Tomašev and Mladenić 2012).
    metric : {"euclidean", "cosine", "manhattan", "chebyshev", "minkowski", "precomputed"}, default="euclidean"
        The distance. With "precomputed", each row holds its distances to all the training rows.
    p : float, default=2.0
        The order of the "minkowski" metric.
    reduction : str, optional
        Judges each distance against the surroundings of both its ends. By default distances stay as they are.

        - "mutual_proximity": by the chance that a row is farther from both, with distances taken as normal
          (Schnitzer et al. 2012).
        - "mutual_proximity_empiric": the same by counting. It costs n³, and takes at most 5,000 training rows.
        - "local_scaling": by the distance to the tenth neighbour (Zelnik-Manor and Perona 2004).
        - "nicdm": divides by the mean distance to ten neighbours (Jégou et al. 2007).
        - "csls": subtracts that mean (Conneau et al. 2018).
        - "dissim_local": by the distance to the centroid of ten neighbours (Hara et al. 2016). Euclidean only.
        - "shared_neighbors": by the share of 50 neighbours in common.
        - "simhub": the same, with more weight on rare neighbours that few classes list (Tomašev and Mladenić 2014).
        - "auto": the best of these, except for "mutual_proximity_empiric" and "simhub". For a given k, they are
          tried on at most 4,000 rows.
    theta : int, optional
        A row that is listed this often or less is an anti-hub, whose own counts are not trusted. By default it is 0
        for "hfnn" and "dwhfnn", and "nhbnn" treats no row so. The other votes ignore it.
    estimate : {"crisp", "global"}, default="crisp"
        Whether, in "hfnn" and "dwhfnn", an anti-hub votes for its label or as its whole class does.
    weighted : bool, default=True
        Whether "hiknn" weighs each neighbour by 1/d².
    approximate : bool, default=False
        Whether to search only nearby cells, which is quicker on very many rows and aims to find 97.5% of the true
        neighbours. It needs the `approximate` extra, dense rows, and the Euclidean or cosine metric.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    n_neighbors_ : int
        The k that was used.
    vote_ : str
        The vote that was used.
    reduction_ : str or None
        The reduction that was used.
    class_occurrence_ : sparse matrix of shape (n_rows, n_classes)
        How many rows of each class list each training row. The majority vote needs no counts, and may leave them 0.
    recall_ : float or None
        The share of true neighbours that the approximate search found on a sample. None for an exact search.
    n_features_in_ : int
        The count of features seen in `fit`.

    Examples
    --------
    >>> model = HubnessKNN(2).fit([[0], [1], [8], [9]], list("aabb"))
    >>> model.predict([[2]]).tolist()
    ['a']
    >>> model.explain([[2]])["row"].tolist()
    [1, 0]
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

        While "auto" is chosen, a row gets no votes from its copies, nor from rows with the same value of `groups`.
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
        # A tie goes to the vote that is tried first, so start with "hiknn", which is usually the best.
        votes = list(VOTES)[::-1] if self.vote == "auto" else [self.vote]
        sampled = self.reduction == "auto" and self.n_neighbors != "auto" and len(space) > _MOST_TRIED
        if sampled:  # each reduction costs a graph; but the best k depends on the count of rows
            rows = data.sample(_MOST_TRIED)
            space, data = space.subset(rows), data.subset(rows, features=False)
        tried = attempts(space, data, reductions, ks, [replace(self._rule(), vote=vote) for vote in votes])
        best = max(tried, key=lambda attempt: attempt.right.sum())
        return best._replace(counts=None) if sampled else best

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
