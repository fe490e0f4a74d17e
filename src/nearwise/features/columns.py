"""Tables with nominal columns and gaps, as plain numbers."""

import unicodedata
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_array, validate_data

from nearwise.errors import InputError
from nearwise.pairwise.executor import spans
from nearwise.types import Array, Data, Matrix

MOST_CATEGORIES = 256  # a column's rarer values count as unseen
Categories = list[list[str] | None]  # for each column, its values; None if it holds numbers


def check_table(estimator: Any, X: Data, reset: bool) -> Data:
    """A DataFrame, a numeric array or a CSR matrix, with its width and names recorded or checked."""
    if hasattr(X, "iloc") and X.ndim == 2:
        if not X.size:
            raise InputError(f"The table is empty: its shape is {X.shape}.")
        if not reset and hasattr(estimator, "feature_names_in_"):
            X = _by_name(X, list(estimator.feature_names_in_))
        return validate_data(estimator, X, reset=reset, skip_check_array=True)
    if not sparse.issparse(X) and not isinstance(X, np.ndarray):
        X = np.asarray(X) if np.asarray(X).dtype.kind not in "US" else np.asarray(X, object)
    kept = isinstance(X, np.memmap) and X.ndim == 2 and X.size > 0 and X.dtype.kind in "fiub"
    if not kept:
        X = check_array(X, accept_sparse="csr", dtype=None, ensure_all_finite=False)
    if reset or X.shape[1] != estimator.n_features_in_:
        validate_data(estimator, X, reset=reset, skip_check_array=True)
    if X.dtype.kind in "OUS":
        if not any(isinstance(value, str) for value in X.flat):
            return X.astype(np.float64)
        import pandas as pd

        return pd.DataFrame(X).infer_objects()
    return X


def _by_name(frame: Any, names: list[str]) -> Any:
    if list(frame.columns) == names or not all(isinstance(name, str) for name in frame.columns):
        return frame
    if missing := [name for name in names if name not in frame.columns]:
        raise InputError(f"These columns are missing: {', '.join(missing[:10])}{', ...' * (len(missing) > 10)}.")
    return frame[names]


def learn_categories(X: Data) -> Categories:
    """The values of each nominal column. A gap, spelled "", is a value of its own."""
    if not hasattr(X, "iloc"):
        return []
    found: Categories = [None] * X.shape[1]
    for place, dtype in enumerate(X.dtypes):
        if dtype.kind not in "fiubmM" and (dtype.name == "category" or _has_text(X.iloc[:, place])):
            spellings, codes = _spell(X.iloc[:, place])
            counts = np.bincount(codes, minlength=len(spellings))
            common = np.lexsort((spellings, -counts))[: min(MOST_CATEGORIES, np.count_nonzero(counts))]
            found[place] = sorted(set(spellings[common].tolist()))
    return found if any(found) else []


def _has_text(column: Any) -> bool:
    return any(isinstance(value, str) for value in column.unique())


def _spell(column: Any) -> tuple[Array, Array]:
    """The distinct values as text, and each row's place among them. 1, 1.0 and True are one value."""
    codes, values = column.factorize()
    whole = (int(value) if isinstance(value, float | bool | np.bool_) and value % 1 == 0 else value for value in values)
    return np.array([*map(str, whole), ""]), codes % (len(values) + 1)


def plain_spelling(text: str) -> str:
    """Without what typing varies: letter case, letter width and a final full stop."""
    return unicodedata.normalize("NFKC", text).lower().rstrip(".")


def _flags(spellings: Array, values: list[str]) -> Array:
    """Spellings x values. One that is unseen counts as the only value that differs from it just in typing."""
    flags = spellings[:, None] == np.array(values)
    plain = np.array([plain_spelling(value) for value in values])
    for unseen in np.flatnonzero(~flags.any(axis=1)):
        alike = plain == plain_spelling(spellings[unseen])
        flags[unseen] = alike & (alike.sum() == 1)
    return flags


def to_numbers(X: Data, categories: Categories) -> Matrix:
    """The number columns, with NaN for gaps, and then a 0/1 column for each category."""
    if not categories:
        return _floats(X) if hasattr(X, "iloc") else X
    if not hasattr(X, "iloc"):
        import pandas as pd

        X = pd.DataFrame(X.toarray() if sparse.issparse(X) else X)
    parts = [_floats(X.iloc[:, [values is None for values in categories]])]
    for place, values in enumerate(categories):
        if values is not None:
            spellings, codes = _spell(X.iloc[:, place])
            parts.append(_flags(spellings, values)[codes])
    return np.hstack(parts, dtype=np.float64)


def _floats(frame: Any) -> Array:
    if all(isinstance(dtype, np.dtype) and dtype.kind in "fiub" for dtype in frame.dtypes):
        values = frame.to_numpy()
        return values.astype(np.float64) if values.dtype == object else values
    values = np.empty(frame.shape)
    for place, (name, column) in enumerate(frame.items()):
        if column.dtype.kind in "mM":  # as seconds, whatever unit the column counts in
            values[:, place] = column.dt.as_unit("us").array.asi8 / 1e6
            values[column.isna().to_numpy(), place] = np.nan
            continue
        try:
            values[:, place] = column.to_numpy(np.float64, na_value=np.nan)
        except (TypeError, ValueError) as error:
            raise InputError(f"Column {name!r} should hold numbers: {error}.") from error
    return values


def from_numbers(numbers: Array, categories: Categories, names: Any) -> Any:
    """The DataFrame that `to_numbers` would turn into the nearest thing to `numbers`."""
    import pandas as pd

    columns, number, start = {}, 0, categories.count(None)
    for place, values in enumerate(categories):
        if values is None:
            columns[place], number = numbers[:, number], number + 1
        else:
            choices = np.array([value or None for value in values], object)
            columns[place] = choices[numbers[:, start : start + len(values)].argmax(axis=1)]
            start += len(values)
    return pd.DataFrame(columns) if names is None else pd.DataFrame(columns).set_axis(names, axis=1)


def column_summary(X: Array) -> tuple[Array, Array, Array, Array]:
    """Each column's least, greatest, mean and standard deviation, past gaps. All 0 for an empty column."""
    low = np.fmin.reduce(X).astype(np.float64)
    high = np.fmax.reduce(X).astype(np.float64)
    if np.isinf(low).any() or np.isinf(high).any():
        raise InputError(f"Feature {np.argmax(np.isinf(low) | np.isinf(high)) + 1} holds an infinite value.")
    low, high = np.nan_to_num(low), np.nan_to_num(high)
    span = np.where(high > low, high - low, 1)
    counts, sums, squares = np.zeros((3, X.shape[1]))
    for cut in spans(len(X), 2**16 // X.shape[1] + 1):
        part = (X[cut] - low) / span
        gaps = np.isnan(part)
        part[gaps] = 0
        counts += len(part) - gaps.sum(axis=0)
        sums += part.sum(axis=0)
        squares += np.einsum("ij,ij->j", part, part)
    mean = sums / np.maximum(counts, 1)
    square = squares / np.maximum(counts, 1)
    return low, high, low + span * mean, span * np.sqrt(np.maximum(square - mean**2, 0))


def has_gaps(X: Matrix) -> bool:
    values = X.data if sparse.issparse(X) else X
    return bool(values.dtype.kind == "f" and values.size and np.isnan(values.min()))


def fill_gaps(X: Matrix, fill: Array) -> Matrix:
    """`X` itself if it has no gaps. A gap in a sparse matrix becomes 0."""
    if not has_gaps(X):
        return X
    if sparse.issparse(X):
        return sparse.csr_array((np.where(np.isnan(X.data), 0, X.data), X.indices, X.indptr), X.shape)
    return np.where(np.isnan(X), fill, X)
