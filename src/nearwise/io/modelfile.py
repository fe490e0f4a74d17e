"""Model files: a zip archive of one JSON document and plain arrays. Opening one runs no code from it."""

import json
import math
import os
import pickle
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

import nearwise
from nearwise.errors import InputError, MissingExtraError
from nearwise.features.views import Features, blank_row
from nearwise.io.atomic import atomic_write, sole_writer
from nearwise.io.document import VERSION, Foreign, Reader, describe
from nearwise.limits import check_width
from nearwise.runtime.predictor import Predictor
from nearwise.types import Array, Json

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator

FORMAT = "nearwise model"
_DOCUMENT = "model.json"


def save(model: "BaseEstimator", path: str | os.PathLike[str]) -> None:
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
    from sklearn.utils.validation import check_is_fitted

    arrays: list[Array] = []
    check_is_fitted(model)
    try:
        tree = describe(model, arrays)
    except Foreign as error:
        raise InputError(
            f"A model file holds only nearwise's own estimators, and no code, so it cannot hold {error}. Use pickle."
        ) from None
    if not all(np.isfinite(array).all() for array in arrays if array.dtype.kind == "f"):
        raise InputError("The model holds numbers that are not finite, so it could not be opened again.")
    document = {"format": FORMAT, "version": VERSION, "written_by": nearwise.__version__, "model": tree}
    with sole_writer(path) as draft, atomic_write(path, draft) as file, zipfile.ZipFile(file, "w") as archive:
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


def can_be_saved(model: "BaseEstimator") -> bool:
    try:
        describe(model, [])
    except Foreign:
        return False
    return True


def stored_size(model: object) -> int | None:
    """About how many bytes a saved model takes; for a foreign one, as a pickle, or None if it has none."""
    arrays: list[Array] = []
    try:
        return len(json.dumps(describe(model, arrays))) + sum(array.nbytes for array in arrays)
    except Foreign:
        with suppress(pickle.PicklingError, AttributeError, TypeError):
            return len(pickle.dumps(model))
    return None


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
    return _opened(path, _whole)


def load_predictor(path: str | os.PathLike[str]) -> Predictor:
    """Only the part of a saved `Model` that answers. For the default method, that imports no scikit-learn."""
    found = _opened(path, _part_that_answers)
    return predictor_of(found)


def predictor_of(model: object) -> Predictor:
    if isinstance(model, Predictor):
        return model
    if (predictor := getattr(model, "predictor_", None)) is None:
        raise InputError(
            f"This is a bare {type(model).__name__}, which knows nothing of files. "
            "Save a model from fit_model, which also takes an estimator as its method."
        )
    return predictor


def _whole(reader: Reader, tree: Json) -> object:
    return reader.restore(tree)


def _part_that_answers(reader: Reader, tree: Json) -> object:
    _, _, attributes = tree["estimator"]
    return reader.restore(attributes.get("predictor_", tree))


def _opened(path: str | os.PathLike[str], read: Callable[[Reader, Json], object]) -> Any:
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
                model = read(Reader(archive, document["version"]), document["model"])
                _try_out(model)
                return model
    except MissingExtraError:
        raise
    except Exception as error:  # damaged bytes surface as errors of nearly every type
        cause = " ".join(str(error).split()).rstrip(".")[:200] or type(error).__name__
        raise InputError(f"{path} is not a nearwise model file, or is damaged ({cause}).") from error
    raise InputError(f"{path} has format version {document['version']}, from a newer nearwise. Upgrade to read it.")


def _try_out(model: Any) -> None:
    """Run one blank row through it, so that parts that do not fit together show now."""
    predictor = getattr(model, "predictor_", model)
    with np.errstate(all="ignore"):
        if isinstance(predictor, Predictor):
            predictor.predict(predictor.blank())
        else:
            (model.predict if hasattr(model, "predict") else model.transform)(_blank_for(model))


def _blank_for(estimator: Any) -> object:
    if isinstance(features := getattr(estimator, "features_", None), Features):
        return blank_row(features.schema, features.encoders)
    shape = [*getattr(estimator, "image_shape_", [estimator.n_features_in_])]
    check_width(math.prod(map(int, shape)))
    if (schema := getattr(estimator, "schema_", None)) is not None:
        return blank_row(schema, [])
    row = np.zeros((1, *shape))
    return pd.DataFrame(row, columns=estimator.feature_names_in_) if hasattr(estimator, "feature_names_in_") else row
