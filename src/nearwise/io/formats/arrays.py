"""NumPy and MATLAB files. Arrays keep the type that they were stored in, and nothing is unpickled."""

import csv
from collections.abc import Collection, Mapping
from pathlib import Path

import numpy as np
from scipy import sparse

from nearwise.data.table import Arrays
from nearwise.errors import InputError
from nearwise.io.source import Request
from nearwise.limits import check_archive, check_width
from nearwise.types import Array, Matrix, is_sparse
from nearwise.words import listing

FEATURE_NAMES = ("x", "data", "features", "fea", "embeddings")
LABEL_NAMES = ("y", "labels", "label", "target", "class", "gnd", "targets")
SPARSE_PARTS = ("data", "indices", "indptr", "row", "col", "offsets", "shape", "format", "_is_array")


def read_npy(request: Request) -> Arrays:
    X: Array = np.lib.format.open_memmap(request.path, mode="r")
    if X.ndim == 1 and request.schema is not None and len(X) == request.schema.n_features:
        X = X[None]
    X, turned = _turned(X, request)
    path = _labels_path(request)
    if path is None:
        return Arrays(
            X, transposed=turned, notes=["--label names a file of labels"] if request.choices.labelled else []
        )
    if path.suffix.lower() == ".npy":
        return Arrays(X, np.array(np.lib.format.open_memmap(path, mode="r")), path.name, transposed=turned)
    with Request(path, encoding=request.encoding).open_text() as file:
        lines = [line for line in file if line.strip()]
    labels = [row[-1] for row in csv.reader(lines)] if path.suffix.lower() == ".csv" else lines
    has_header = len(labels) == len(X) + 1 and labels[0] not in labels[1:]
    return Arrays(X, np.array(labels[has_header:], dtype=object), path.name, transposed=turned)


def read_npz(request: Request) -> Arrays:
    check_archive(request.path)
    with np.load(request.path, allow_pickle=False) as archive:
        has_parts = "format" in archive and "shape" in archive
        arrays = {name: _load(archive, name) for name in archive if not (has_parts and name in SPARSE_PARTS)}
    if has_parts:
        arrays["X"] = sparse.load_npz(request.path)
    return _choose(arrays, request)


def read_mat(request: Request) -> Arrays:
    from scipy.io import loadmat

    try:
        with request.path.open("rb") as file:
            variables = loadmat(file)
    except NotImplementedError as error:
        raise InputError("it is a MATLAB 7.3 file. Save it again with the option -v7.") from error
    return _choose({name: _uncell(value) for name, value in variables.items() if name[0] != "_"}, request)


def _turned(X: Matrix, request: Request) -> tuple[Matrix, bool]:
    """With a row for each sample, if the user says that it has a column for each, or said so in training."""
    schema = request.schema
    as_trained = schema is not None and schema.transposed and X.shape[0] == schema.n_features
    return (X.T, True) if X.ndim == 2 and (request.transpose or as_trained) else (X, False)


def _plain_labels(y: Matrix, shape: tuple[int, ...]) -> Array:
    """MATLAB's labels are often sparse, or one-hot: then each is the number, from 1, of its column."""
    y = y.toarray() if is_sparse(y) else y
    if y.ndim == 2 and min(y.shape) > 1 and y.dtype.kind in "biuf":
        for flags in (y == 1, y.T == 1):
            if len(flags) in shape and (flags.sum(axis=1) == 1).all() and np.isin(y, (-1, 0, 1)).all():
                return flags.argmax(axis=1) + 1
    return y


def _labels_path(request: Request) -> Path | None:
    path = request.path
    if request.choices.label is not None:
        given = [Path(request.choices.label), request.folder / request.choices.label]
        if found := next(filter(Path.is_file, given), None):
            return found
        raise InputError(f"--label must name its file of labels, and there is no {request.choices.label!r}.")
    stems = [f"{path.stem}_labels", f"{path.stem}.labels"]
    if path.stem == "X" or path.stem.startswith("X_"):
        stems.append(f"y{path.stem[1:]}")
    beside = (request.folder / (stem + suffix) for stem in stems for suffix in (".npy", ".txt", ".csv"))
    return next(filter(Path.is_file, beside), None) if request.choices.labelled else None


def _load(archive: Mapping[str, Array], name: str) -> Array:
    try:
        return archive[name]
    except ValueError as error:
        if "pickle" not in str(error):
            raise
        raise InputError(
            f"the array {name!r} holds pickled objects, which are not safe to load. "
            "Save it with .astype(str) or .astype(float)."
        ) from error


def _uncell(value: Matrix) -> Matrix:
    """A cell array of single values, which is how MATLAB holds text labels, as a plain array."""
    if value.dtype == object and all(np.size(cell) == 1 for cell in value.flat):
        return np.array([np.ravel(cell)[0] for cell in value.flat], dtype=object)
    return value


def _choose(arrays: dict[str, Matrix], request: Request) -> Arrays:
    """Pick the features and the labels by their names or else, if that leaves no choice, by their shapes."""
    for wanted in (request.choices.label, request.choices.groups):
        if wanted is not None and wanted not in arrays:
            raise InputError(f"it has no array {wanted!r}, only {listing(arrays)}.")
    shapes = {name: np.shape(value) for name, value in arrays.items() if name != request.choices.groups}
    matrices = [name for name, shape in shapes.items() if len(shape) > 1 and min(shape[:2]) > 1]
    features = _pick(shapes, FEATURE_NAMES, matrices)
    if features is None:
        raise InputError(f"none of its arrays ({listing(arrays)}) is clearly the features. Name that one X.")
    X, notes = arrays[features], [f"features from {features!r}"]
    if is_sparse(X):
        check_width(max(X.shape))
        if X.format in ("csr", "csc", "bsr"):
            X.check_format()  # compiled code trusts these indices

    X, turned = _turned(X, request)
    label = request.choices.label
    if label is None and request.choices.labelled:
        n = X.shape[0]
        vectors = [name for name in shapes if name != features and shapes[name] in ((n,), (n, 1), (1, n))]
        label = _pick(shapes, LABEL_NAMES, vectors)
    y = None if label is None else _plain_labels(arrays[label], X.shape)
    if y is not None and X.ndim == 2 and X.shape[0] != y.size == X.shape[1]:
        X = X.T
        notes.append("transposed to match the labels")
    if unused := [name for name in shapes if name not in (features, label)]:
        notes.append(f"not used: {listing(unused)}")
    groups = None if request.choices.groups is None else arrays[request.choices.groups]
    return Arrays(X, y, label, groups=groups, transposed=turned, notes=notes)


def _pick(arrays: Collection[str], usual: tuple[str, ...], fitting: list[str]) -> str | None:
    named = (name for wanted in usual for name in arrays if name.lower() == wanted)
    return next(named, fitting[0] if len(fitting) == 1 else None)
