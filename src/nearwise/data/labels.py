"""Labels, groups and row weights, checked in one place for every estimator."""

from numbers import Integral, Real

import numpy as np
import pandas as pd
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d

from nearwise.data.values import usual_spellings
from nearwise.errors import InputError
from nearwise.types import Array, ClassWeight, Data


def encode_labels(y: Data, n_rows: int, least: int = 2) -> tuple[Array, Array]:
    """The sorted classes, and each row's place among them."""
    if y is None:
        raise InputError("This requires y to be passed, but the target y is None.")
    if isinstance(y, pd.Series) and y.dtype.kind in "iub" and not y.isna().any():
        y = np.array(y.tolist())  # pandas' nullable integers would become floats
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


def respelled(classes: Array, codes: Array) -> tuple[Array, Array]:
    """Classes that are one label, typed in several ways, become the most frequent of them."""
    if classes.dtype.kind not in "OU" or not (usual := usual_spellings(classes.tolist(), np.bincount(codes))):
        return classes, codes
    merged, places = np.unique([usual.get(name, name) for name in classes.tolist()], return_inverse=True)
    return merged.astype(classes.dtype), places[codes]


def encode_groups(groups: Data | None, n_rows: int) -> Array | None:
    """A number for each row's group, or None without groups."""
    if groups is None:
        return None
    values = np.ravel(groups)
    if len(values) != n_rows:
        raise InputError(f"There are {n_rows} rows, but {len(values)} groups.")
    if values.dtype.kind in "fO" and not all(isinstance(each, str | Real) and each == each for each in values.tolist()):
        raise InputError("Some rows have no group. Give each of those a group of its own.")
    return np.unique(values.astype(str) if values.dtype == object else values, return_inverse=True)[1]


def row_weights(sample_weight: Data | None, class_weight: ClassWeight, classes: Array, codes: Array) -> Array:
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
