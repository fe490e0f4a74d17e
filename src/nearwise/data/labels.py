"""Labels, groups and row weights, checked in one place for every estimator."""

from numbers import Integral

import numpy as np
import pandas as pd
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d

from nearwise.data import cells
from nearwise.data.values import UNSEEN, label_codes, usual_spellings, whole_number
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


def missing_labels(y: Data, n_rows: int) -> Array:
    """Whether each row has no label. Labels of the wrong shape, or none at all, are left to `encode_labels`."""
    labels = np.asarray(y, object) if isinstance(y, list | tuple) else np.asarray(y)
    if labels.shape != (n_rows,) or labels.dtype.kind not in "fOU":
        return np.zeros(n_rows, bool)
    missing = pd.isna(labels) | pd.Series(labels).isin(cells.TEXT_GAPS).to_numpy()
    return missing & ~missing.all()


def respelled(classes: Array, codes: Array) -> tuple[Array, Array]:
    """Classes that are one label, typed in several ways, become the most frequent of them."""
    if classes.dtype.kind not in "OU" or not (usual := usual_spellings(classes.tolist(), np.bincount(codes))):
        return classes, codes
    merged, places = np.unique([usual.get(name, name) for name in classes.tolist()], return_inverse=True)
    return merged.astype(classes.dtype), places[codes]


def joined_labels(classes: Array, y: Data, n_rows: int) -> tuple[Array, Array, Array]:
    """The classes with any new ones, each old class's place among them, and the codes of `y`.

    One label that is text turns classes that were numbers into text, and so changes their order.
    """
    given, codes = respelled(*encode_labels(y, n_rows, least=1))
    known = label_codes(classes, given)
    new = given[known == UNSEEN].tolist()
    numbers = [whole_number(cells.text(label)) for label in new]
    if not new:
        everything = classes
    elif classes.dtype.kind in "iuf" and None not in numbers:
        everything = np.array([*classes.tolist(), *numbers])
    elif not len(classes):
        everything = given
    else:
        everything = np.array([*classes.astype(str), *map(cells.text, new)])
    joined, places = np.unique(everything, return_inverse=True)
    known[known == UNSEEN] = len(classes) + np.arange(len(new))
    return joined, places[: len(classes)], places[known][codes]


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
