"""TF-IDF weighting, for columns of counts and for the n-grams of free text."""

import numpy as np
from scipy import sparse

from nearwise.arrays import reciprocal
from nearwise.errors import InputError
from nearwise.features.columns import fill_gaps
from nearwise.pairwise.matrices import as_matrix
from nearwise.types import Array, Matrix, Sparse


def sublinear(counts: Matrix) -> Sparse:
    """A sparse copy with 1 + log(count) for each count. Values below 1 stay as they are, and gaps become 0."""
    X: Sparse = as_matrix(fill_gaps(sparse.csr_array(counts, dtype=np.float64, copy=True), np.zeros(0)))
    X.eliminate_zeros()
    if X.nnz and X.data.min() < 0:
        raise InputError('TF-IDF needs counts, but a value is negative. Choose the scaling "none".')
    X.data = np.minimum(X.data, 1) + np.log(np.maximum(X.data, 1))
    return X


def inverse_frequencies(X: Sparse) -> Array:
    """Each column's smoothed inverse document frequency."""
    return 1 + np.log((1 + X.shape[0]) / (1 + np.bincount(X.indices, minlength=X.shape[1])))


def weighted_counts(counts: Matrix, weights: Array) -> Sparse:
    X = sublinear(counts)
    X.data *= weights[X.indices]
    return X


def weighted_ngrams(counts: Sparse, weights: Array, is_word: Array) -> Sparse:
    """TF-IDF rows in which the word n-grams and the letter n-grams each have a squared length of one half."""
    X = weighted_counts(counts, weights)
    halves = 2 * np.repeat(np.arange(X.shape[0]), np.diff(X.indptr)) + is_word[X.indices]
    X.data *= reciprocal(np.sqrt(2 * np.bincount(halves, X.data**2)))[halves]
    X.eliminate_zeros()
    return X
