"""Model files: a zip archive of one JSON document and plain arrays. Opening one runs no code from it.

An estimator is stored as its kind, its parameters and its attributes that end in `_`. Those names are the
format: renaming one needs a new version, and a migration in `migrations`.
"""

import io
import json
import math
import os
import pickle
import re
import zipfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils.validation import check_is_fitted

import nearwise
from nearwise.data.encoder import Encoder
from nearwise.data.rows import Rows
from nearwise.data.schema import Column, Schema
from nearwise.errors import InputError, MissingExtraError
from nearwise.io.atomic import atomic_write
from nearwise.io.migrations import from_version_1
from nearwise.kernel.machine import KernelMachine
from nearwise.kernel.maps import Map
from nearwise.limits import check_width
from nearwise.model.baselines import Boosting, LargestClass, Logistic
from nearwise.model.calibration import Calibration
from nearwise.model.estimate import Estimate
from nearwise.model.examples import Examples
from nearwise.prototypes.medoids import Medoids
from nearwise.types import Array, Data, Json, is_sparse

FORMAT, VERSION = "nearwise model", 2
KINDS = (
    *("Model", "Preprocessor", "Eigenfaces", "GradientHistograms", "HubnessKNN", "HubnessGraph"),
    *("OutputCodeSVC", "OutputCodeSVCCV", "ShortlistSVC"),
    *("NPBasirClassifier", "HubPrototypeClassifier", "InsightClassifier", "CondensedClassifier"),
    *("LearnedDistance", "LearnedKernelClassifier"),
)
_RECORDS = {
    "Schema": Schema,
    "Column": Column,
    "Encoder": Encoder,
    "Map": Map,
    "Estimate": Estimate,
    "Calibration": Calibration,
    "Examples": Examples,
}
_PARTS = {
    each.__name__: each for each in (KernelMachine, LargestClass, Logistic, Boosting, Medoids)
}  # these are not public, and are saved only as parts of other estimators
_DOCUMENT = "model.json"
_ATTRIBUTE = re.compile(r"[A-Za-z]\w*_")


class _Foreign(Exception):
    """A value that a model file cannot hold."""


def save(model: BaseEstimator, path: str | os.PathLike[str]) -> None:
    """Write a fitted model to a file that holds no code.

    The file is an uncompressed zip archive of one JSON document and plain arrays, and opens in every later release.
    It holds data: the default method and the neighbour votes keep every training row, and an SVM its support
    vectors. Mind that when you share one. Of a pretrained encoder it holds only the name, revision and checksum.

    Parameters
    ----------
    model : Model or estimator
        A fitted `Model`, or one fitted estimator of nearwise. `nearwise predict` needs a `Model`. A `cv` splitter is
        saved as its count of folds, and a `random_state` that is no integer as None.
    path : str or path-like
        Where to write. An older file there stays until the new one is whole.

    Raises
    ------
    InputError
        If the model is or wraps a foreign estimator, which you can pickle instead, or holds an array with numbers
        that are not finite.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(nearwise.HubnessKNN(1).fit([[0], [9]], ["a", "b"]), f"{folder}/model.nw")
    ...     load(f"{folder}/model.nw")
    HubnessKNN(n_neighbors=1)
    """
    arrays: list[Array] = []
    check_is_fitted(model)
    try:
        tree = _describe(model, arrays)
    except _Foreign as error:
        raise InputError(
            f"A model file holds only nearwise's own estimators, and no code, so it cannot hold {error}. Use pickle."
        ) from None
    if not all(np.isfinite(array).all() for array in arrays if array.dtype.kind == "f"):
        raise InputError("The model holds numbers that are not finite, so it could not be opened again.")
    document = {"format": FORMAT, "version": VERSION, "written_by": nearwise.__version__, "model": tree}
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_DOCUMENT), json.dumps(document, allow_nan=False))
        for number, array in enumerate(arrays):
            with archive.open(zipfile.ZipInfo(f"{number}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array, order="C"), (2, 0), allow_pickle=False)


def is_model_file(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive, archive.open(_DOCUMENT) as document:
            return FORMAT.encode() in document.read(100)
    except (OSError, KeyError, zipfile.BadZipFile):
        return False


def can_be_saved(model: BaseEstimator) -> bool:
    try:
        _describe(model, [])
    except _Foreign:
        return False
    return True


def stored_size(model: BaseEstimator) -> int | None:
    """About how many bytes a saved model takes; for a foreign one, as a pickle, or None if it has none."""
    arrays: list[Array] = []
    try:
        return len(json.dumps(_describe(model, arrays))) + sum(array.nbytes for array in arrays)
    except _Foreign:
        with suppress(pickle.PicklingError, AttributeError, TypeError):
            return len(pickle.dumps(model))
    return None


def _class_of(kind: str) -> type[BaseEstimator] | None:
    return getattr(nearwise, kind) if kind in KINDS else _PARTS.get(kind)


def _describe(value: Any, arrays: list[Array]) -> Any:
    """JSON for a value. Anything but a list or a plain value is an object whose first key names its type."""

    def each(values: Any) -> list[Any]:
        return [_describe(item, arrays) for item in values]

    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list | range):
        return each(value)
    if isinstance(value, tuple):
        return {"tuple": each(value)}
    if isinstance(value, dict):
        return {"dict": [each(pair) for pair in value.items()]}
    if is_sparse(value):
        value = value.tocsr()
        return {"csr": each([value.data, value.indices, value.indptr, value.shape])}
    if isinstance(value, np.ndarray):
        if value.dtype == object:
            return {"objects": each(value.tolist())}
        arrays.append(value)
        return {"array": len(arrays) - 1}
    kind = type(value).__name__
    if isinstance(value, Schema | Column | Encoder | Map | Estimate | Calibration | Examples):
        given = {each.name: item for each in fields(value) if (item := getattr(value, each.name)) is not each.default}
        return {"record": [kind, {name: _describe(item, arrays) for name, item in given.items()}]}
    if type(value) is not _class_of(kind):
        raise _Foreign(kind)
    params = value.get_params(deep=False)
    # Splitters and generators are code. They matter only to a new fit, which then gets a plain stand-in.
    if "cv" in params and not isinstance(params["cv"], int | np.integer):
        params["cv"] = getattr(params["cv"], "n_splits", 5)
    if not isinstance(params.get("random_state"), int | np.integer | None):
        params["random_state"] = None
    state = {name: item for name, item in vars(value).items() if _ATTRIBUTE.fullmatch(name)}
    parts = ({name: _describe(item, arrays) for name, item in part.items()} for part in (params, state))
    return {"estimator": [kind, *parts]}


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model from a file that `save` wrote.

    Opening a file runs no code from it. The archive is checked, and one blank row is run through the model, so that
    damage shows at once. The weights of a pretrained encoder are fetched on first use.

    Parameters
    ----------
    path : str or path-like
        The model file, from this release or an earlier one.

    Returns
    -------
    Model or estimator
        What was saved, fitted and ready to use.

    Raises
    ------
    InputError
        If the file cannot be read, is damaged, is no model file, or has a newer format.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(nearwise.HubnessKNN(1).fit([[0], [9]], ["a", "b"]), f"{folder}/model.nw")
    ...     load(f"{folder}/model.nw").predict([[8]]).tolist()
    ['b']
    """
    try:
        file = Path(path).open("rb")  # noqa: SIM115 (errors on opening have a message of their own)
    except OSError as error:
        raise InputError(f"Cannot read the model {path}: {error.strerror}.") from error
    try:
        with file, zipfile.ZipFile(file) as archive:
            members = archive.infolist()
            if sum(member.file_size for member in members) > os.fstat(file.fileno()).st_size:
                raise ValueError("its parts claim more room than it has")
            document = json.loads(archive.read(_DOCUMENT))
            if document["format"] != FORMAT or not document["version"] >= 1:
                raise ValueError("it names another format")
            if document["version"] <= VERSION:
                model = _Reader(archive, document["version"]).restore(document["model"])
                _try_out(model)
                return model
    except MissingExtraError:
        raise
    except Exception as error:  # damaged bytes surface as errors of nearly every type
        cause = " ".join(str(error).split()).rstrip(".")[:200] or type(error).__name__
        raise InputError(f"{path} is not a nearwise model file, or is damaged ({cause}).") from error
    raise InputError(f"{path} has format version {document['version']}, from a newer nearwise. Upgrade to read it.")


class _Reader:
    def __init__(self, archive: zipfile.ZipFile, version: int) -> None:
        self.archive, self.version, self.unread = archive, version, set(archive.namelist())

    def restore(self, node: Any) -> Any:
        if isinstance(node, list):
            return [self.restore(item) for item in node]
        if not isinstance(node, dict):
            return node
        ((tag, content),) = node.items()
        if tag == "array":
            self.unread.remove(name := f"{content}.npy")  # one read each, or a small file could fill memory
            return _read_array(self.archive.read(name))
        if tag == "record":
            return _RECORDS[content[0]](**self._each(content[1]))
        if tag == "estimator":
            return self._estimator(content[0], self._each(content[1]), self._each(content[2]))
        builders: dict[str, Callable[[Any], object]] = {
            "float": float,
            "tuple": tuple,
            "dict": dict,
            "csr": _csr,
            "objects": lambda items: np.array(items, object),
        }
        return builders[tag](self.restore(content))

    def _each(self, values: Json) -> Json:
        return {name: self.restore(item) for name, item in values.items()}

    def _estimator(self, kind: str, params: Json, state: Json) -> BaseEstimator:
        if (build := _class_of(kind)) is None or not all(map(_ATTRIBUTE.fullmatch, state)):
            raise ValueError(f"it holds an unknown kind of {kind!r}")
        if self.version == 1:
            from_version_1(kind, state)
        estimator = build(**params)
        vars(estimator).update(state)
        return estimator


def _read_array(data: bytes) -> Array:
    stream = io.BytesIO(data)
    np.lib.format.read_magic(stream)
    shape, _, dtype = np.lib.format.read_array_header_2_0(stream)
    if dtype.kind not in "biufUSMm" or not dtype.itemsize:
        raise ValueError(f"it holds an array of {dtype}")
    array = np.frombuffer(data, dtype, offset=stream.tell()).reshape(shape).astype(dtype.newbyteorder("="))
    if dtype.kind == "f" and not np.isfinite(array).all():
        raise ValueError("it holds numbers that are not finite")
    return array


def _csr(parts: list[Any]) -> sparse.csr_array:
    matrix = sparse.csr_array(tuple(parts[:3]), parts[3])
    matrix.check_format(full_check=True)  # compiled loops trust the indices
    return matrix


def _try_out(model: BaseEstimator) -> None:
    """Run one blank row through it, so that parts that do not fit together show now."""
    check_is_fitted(model)
    reader = getattr(model, "preprocessor_", model)
    shape = [*getattr(getattr(reader, "descriptor_", None) or reader, "image_shape_", [reader.n_features_in_])]
    check_width(math.prod(map(int, shape)))
    row: Data | Rows = np.zeros((1, *shape))
    if (schema := getattr(reader, "schema_", None)) is not None:
        check_width(sum(column.width for column in schema.columns))
        encoders = getattr(reader, "encoders_", [])  # their weights are fetched only when they are needed
        check_width(sum(each.width for each in encoders))
        blank = {
            each: sparse.csr_array((1, each.width)) if each.vocabulary else np.zeros((1, each.width))
            for each in encoders
        }
        row = replace(Rows.blank(schema, shape), encoded=blank)
    elif hasattr(reader, "feature_names_in_"):
        row = pd.DataFrame(row, columns=reader.feature_names_in_)
    with np.errstate(all="ignore"):
        (model.predict if is_classifier(model) else model.transform)(row)
