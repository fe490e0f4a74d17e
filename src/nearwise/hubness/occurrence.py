"""How often each row is a neighbour, and of which classes (Radovanović, Nanopoulos and Ivanović 2010)."""

from functools import cached_property

import numpy as np
from scipy import sparse

from nearwise.types import Array


def class_occurrence(lists: Array, labels: Array, n_classes: int) -> sparse.csr_array:
    """Rows x classes: how many rows of each class have the row in their list."""
    listers = np.repeat(labels, lists.shape[1])
    return sparse.csr_array((np.ones(lists.size), (lists.ravel(), listers)), (len(labels), n_classes))


class Occurrence:
    """The class occurrence at one k, and what follows from it."""

    def __init__(self, by_class: sparse.csr_array, labels: Array, k: int) -> None:
        self.by_class, self.labels, self.k = by_class, labels, k
        self.n_rows, self.n_classes = by_class.shape
        self.total = by_class.sum(axis=1)
        self.good = (by_class * self._own).sum(axis=1)
        self.bad = self.total - self.good
        self.class_sizes = np.bincount(labels, minlength=self.n_classes)

    @classmethod
    def of(cls, lists: Array, labels: Array, n_classes: int) -> "Occurrence":
        return cls(class_occurrence(lists, labels, n_classes), labels, lists.shape[1])

    @cached_property
    def _own(self) -> sparse.csr_array:
        rows = np.arange(self.n_rows + 1)
        return sparse.csr_array((np.ones(self.n_rows), self.labels, rows), self.by_class.shape)

    @cached_property
    def with_self(self) -> sparse.csr_array:
        """The class occurrence with each row counted once as its own neighbour."""
        return self.by_class + self._own

    @cached_property
    def between_classes(self) -> sparse.csr_array:
        """[a, c]: how often rows of class a are listed by rows of class c."""
        return sparse.csr_array(self._own.T @ self.by_class)

    @cached_property
    def bad_moments(self) -> tuple[float, float]:
        return float(self.bad.mean()), float(self.bad.std())

    @cached_property
    def most(self) -> float:
        return float(self.total.max())


def outliers(counts: Array) -> Array:
    """Rows more than two standard deviations above the mean, the highest first: hubs, or bad hubs."""
    rows = np.flatnonzero(counts > counts.mean() + 2 * counts.std())
    return rows[np.argsort(-counts[rows], kind="stable")]


def inequality(counts: Array, k: int) -> dict[str, float]:
    """Measures of how unevenly the places in neighbour lists are shared out."""
    n, excess = len(counts), counts - float(k)
    variance = np.mean(excess**2)
    return {
        "skewness": float(np.mean(excess**3) / variance**1.5) if variance else 0.0,
        "robin_hood": float(np.abs(excess).mean() / (2 * k)),
        "gini": float(np.arange(1.0 - n, n, 2) @ np.sort(counts) / (n * n * k)),
        "atkinson": float(1 - np.sqrt(counts).mean() ** 2 / k),
        "antihub_share": float(np.mean(counts == 0)),
        "hub_occurrence": float(counts[counts >= 2 * k].sum() / (n * k)),
    }


def imbalance(class_sizes: Array) -> dict[str, float]:
    shares, classes = class_sizes / class_sizes.sum(), len(class_sizes)
    return {
        "majority_share": float(shares.max()),
        "relative_imbalance": float(np.sqrt(np.sum((shares - 1 / classes) ** 2) * classes / (classes - 1))),
    }
