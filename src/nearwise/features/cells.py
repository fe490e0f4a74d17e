"""Counts of genes in single cells, normalised as the field does."""

import numpy as np
from scipy import sparse

from nearwise.errors import InputError
from nearwise.pairwise.tiles import sparse_moments
from nearwise.types import Array, Matrix, Sparse

MOST_GENES = 2000
_BINS = 20


def log_normalised(counts: Matrix) -> Sparse:
    """log(1 + count for every 10,000 of the cell's)."""
    X = sparse.csr_array(counts, dtype=np.float64, copy=True)
    if X.nnz and not X.data.min() >= 0:
        raise InputError('The scaling "cells" needs counts, but a value is negative or missing.')
    X.data = np.log1p(X.data * np.repeat(1e4 / np.maximum(X.sum(axis=1), 1e-300), np.diff(X.indptr)))
    return X


def variable_genes(X: Sparse) -> Array:
    """The genes that vary most for their level (Satija et al. 2015), among those that three cells have."""
    means, variances = sparse_moments(X)
    genes = np.flatnonzero(np.bincount(X.indices, minlength=X.shape[1]) >= min(3, X.shape[0] // 4))
    if len(genes) <= MOST_GENES:
        return genes if len(genes) else np.arange(min(X.shape[1], MOST_GENES))
    scores = np.empty(len(genes))
    dispersions = np.log(variances[genes] / (means[genes] + 1e-12) + 1e-12)
    for alike in np.array_split(np.argsort(means[genes], kind="stable"), _BINS):
        scores[alike] = (dispersions[alike] - dispersions[alike].mean()) / (dispersions[alike].std() + 1e-12)
    return np.sort(genes[np.argsort(-scores, kind="stable")[:MOST_GENES]])


def principal_components(X: Sparse) -> tuple[Array, Array]:
    """The mean, and 30 leading directions; or 50 among thousands of cells, which can tell more types apart."""
    from sklearn.decomposition import PCA

    sample = X[:: X.shape[0] // 10_000 + 1].astype(np.float32).toarray()
    count = min(30 if len(sample) < 2000 else 50, *sample.shape)
    found = PCA(count, svd_solver="randomized", random_state=0).fit(sample)
    return found.mean_.astype(np.float64), found.components_.astype(np.float64)
