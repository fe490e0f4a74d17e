"""Labels, row weights and folds, checked and made in one place for every estimator."""

from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_random_state
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d

from nearwise.errors import InputError
from nearwise.estimator import check_count
from nearwise.types import Array, Data, Matrix

Split = tuple[Array, Array]  # training rows, test rows


def encode_labels(y: Data, n_rows: int, least: int = 2) -> tuple[Array, Array]:
    """The sorted classes, and each row's place among them."""
    if y is None:
        raise InputError("This requires y to be passed, but the target y is None.")
    if hasattr(getattr(y, "dtype", None), "numpy_dtype") and y.dtype.kind in "iub" and not y.isna().any():
        y = y.to_numpy(y.dtype.numpy_dtype)  # pandas' nullable integers would become floats
    if not (type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "iubU"):
        y = column_or_1d(y, warn=True)
        if y.dtype == object and all(isinstance(label, Integral) for label in y):
            y = np.array(y.tolist())
        if y.dtype.kind == "f" and not np.isfinite(y).all():
            raise InputError("Some labels are missing (NaN) or infinite. Leave those rows out.")
        if y.dtype == object and len(kinds := {isinstance(label, str) for label in y}) > 1:
            raise InputError("Some labels are missing, or text is mixed with numbers. Leave those rows out.")
        if y.dtype.kind not in "iubU" and not (y.dtype == object and kinds == {True}):
            check_classification_targets(y)
    if len(y) != n_rows:
        raise InputError(f"Inconsistent numbers of samples: X has {n_rows} rows, but y has {len(y)} labels.")
    classes, codes = np.unique(y, return_inverse=True)
    if len(classes) < least:
        raise InputError(f"The data has only one class, {str(classes[0])!r}. At least two are needed.")
    return classes, codes


def encode_groups(groups: Data, n_rows: int) -> Any:
    """A number for each row's group, or None without groups."""
    if groups is None:
        return None
    values = np.ravel(groups)
    if len(values) != n_rows:
        raise InputError(f"There are {n_rows} rows, but {len(values)} groups.")
    if values.dtype.kind in "fO" and not all(isinstance(each, str | Real) and each == each for each in values.tolist()):
        raise InputError("Some rows have no group. Give each of those a group of its own.")
    return np.unique(values.astype(str) if values.dtype == object else values, return_inverse=True)[1]


def row_weights(sample_weight: Data, class_weight: Any, classes: Array, codes: Array) -> Array:
    """The product of sample and class weights, as scikit-learn's SVC takes it."""
    weights = np.ones(len(codes))
    if sample_weight is not None:
        if np.isscalar(sample_weight):
            sample_weight = np.full(len(codes), sample_weight)
        weights = check_array(sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
        if weights.shape != codes.shape:
            raise InputError(f"sample_weight has shape {weights.shape}, but {codes.shape} is expected.")
    if class_weight is not None:
        weights = weights * compute_class_weight(class_weight, classes=classes, y=classes[codes])[codes]
    if not weights.min() >= 0:
        raise InputError("Weights cannot be negative.")
    if not weights.any():
        raise InputError("Every weight is zero. At least one row of two classes needs a weight above zero.")
    return weights


def rows_by_class(codes: Array, count: int = 0) -> list[Array]:
    """The rows that have each code, in order, for at least `count` codes."""
    sizes = np.bincount(codes, minlength=count)
    narrow = codes.astype(np.min_scalar_type(len(sizes)))  # sorts in linear time
    return np.split(np.argsort(narrow, kind="stable"), np.cumsum(sizes)[:-1])


def first_places(values: Array) -> Array:
    """Where each distinct value first stands, in rising order."""
    return np.sort(np.unique(values, return_index=True)[1])


def first_of_each_class(codes: Array, order: Array) -> tuple[Array, Array]:
    """The first row of each class in an order of rows, and the others, still in that order."""
    places = np.unique(codes[order], return_index=True)[1]
    return order[places], np.delete(order, places)


def class_means(X: Matrix, codes: Array, n_classes: int) -> Matrix:
    counts = np.bincount(codes, minlength=n_classes)
    shares = sparse.csc_array((1 / counts[codes], codes, np.arange(len(codes) + 1)), (n_classes, len(codes)))
    if sparse.issparse(X):
        means = sparse.csr_array(shares @ X)
        means.sort_indices()
        return means
    step = max(2**22 // X.shape[1], n_classes)  # in pieces, since the product copies its rows to float64
    return sum(shares[:, start : start + step] @ X[start : start + step] for start in range(0, len(codes), step))


def generator(random_state: Any) -> np.random.Generator:
    """None is a fixed seed, so that the same call gives the same answer."""
    if isinstance(random_state, np.random.Generator):
        return random_state
    if random_state is None or isinstance(random_state, Integral):
        return np.random.default_rng(check_count("random_state", random_state or 0, 0))
    return np.random.default_rng(check_random_state(random_state).randint(2**31))


def stratified_folds(codes: Array, count: int, random_state: Any = None, groups: Data = None) -> list[Split]:
    """Shuffled folds that share out each class evenly, however few rows it has. A group stays in one fold."""
    rng, fold = generator(random_state), np.empty(len(codes), int)
    if groups is None:
        order = np.lexsort((rng.random(len(codes)), codes))
        fold[order] = np.arange(len(codes)) % count
    else:
        fold = _fold_of_groups(codes, encode_groups(groups, len(codes)), count, rng)
    splits = [(np.flatnonzero(fold != i), np.flatnonzero(fold == i)) for i in range(count)]
    return [(train, test) for train, test in splits if len(train) and len(test)]


def draw_per_class(codes: Array, count: int, rng: np.random.Generator, groups: Array | None = None) -> Split:
    """`count` random rows of each class to train on. What shares a group with them is not tested."""
    groups = np.arange(len(codes)) if groups is None else groups
    order = np.lexsort((rng.permutation(groups.max() + 1)[groups], codes))
    place = np.arange(len(order)) - np.searchsorted(codes[order], codes[order])
    train = np.sort(order[place < count])
    return train, np.flatnonzero(~np.isin(groups, groups[train]))


def _fold_of_groups(codes: Array, group: Array, count: int, rng: np.random.Generator) -> Array:
    """The largest groups first, each to the fold that has least of its classes."""
    table = sparse.csr_array((np.ones(len(codes)), (group, codes)))
    held = np.zeros((table.shape[1], count))
    totals = np.zeros(count)
    sizes = np.bincount(group)
    place = np.empty(len(sizes), int)
    for g in np.lexsort((rng.random(len(sizes)), -sizes)):
        own = slice(table.indptr[g], table.indptr[g + 1])
        classes, rows = table.indices[own], table.data[own]
        place[g] = best = np.argmin(rows @ held[classes] + totals / (len(codes) + 1))
        held[classes, best] += rows
        totals[best] += sizes[g]
    return place[group]
