"""The diagnosis of raw rows."""

from nearwise.analysis.audit import audit_rows
from nearwise.checks import check_count
from nearwise.data.rows import Rows, as_dataset
from nearwise.data.training import TrainingData
from nearwise.features.columns import has_gaps
from nearwise.features.encoders.table import with_encoders
from nearwise.features.fitting import fit_features
from nearwise.features.views import IMAGE_SCALINGS
from nearwise.hubness.diagnosis import Diagnosis, diagnose_space
from nearwise.pairwise.matrices import as_matrix
from nearwise.pairwise.metrics import Metric
from nearwise.pairwise.validation import check_rows
from nearwise.runtime.inputs import Inputs
from nearwise.types import Data


def diagnose(
    X: Data,
    y: Data | None = None,
    *,
    k: int = 5,
    metric: str = "euclidean",
    p: float = 2.0,
    scaling: str | None = None,
    approximate: bool = False,
    groups: Data | None = None,
    encoder: str = "auto",
) -> Diagnosis:
    """Measure hubness and, with labels, what it costs and what regains it.

    The gain is cross-validated over the choice of remedy, so it holds on fresh rows. The cost is one neighbour graph;
    with labels, one more for each reduction, and that of `audit`.

    Parameters
    ----------
    X : array-like, DataFrame, sparse matrix or Dataset
        The rows, a list of texts, a stack of images, or what `read_dataset` gives.
    y : array-like, optional
        The labels. A `Dataset` brings its own.
    k : int, default=5
        The length of a neighbour list.
    metric : str, default="euclidean"
        As in `kneighbors`.
    p : float, default=2.0
        The order of the "minkowski" metric.
    scaling : str, optional
        One of `Preprocessor`'s. Without it, numbers are taken as they are; images, texts and cells are always
        described first.
    approximate : bool, default=False
        Whether to search only nearby cells.
    groups : array-like, optional
        No row is judged by the rows of its group, nor by its copies.
    encoder : str, default="auto"
        As in `fit_model`.

    Returns
    -------
    Diagnosis
        The measures and the rows to blame. Its `verdict` says it in words.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> diagnose(rng.normal(size=(500, 200))).verdict[:24]
    'There is strong hubness:'
    """
    check_count("k", k)
    dataset = as_dataset(X)
    labelled = y is not None or dataset.y is not None
    data = TrainingData.of(dataset, y, groups) if labelled else None
    rows = Rows.of(dataset.schema, dataset.X) if data is None else data.rows
    rows = rows if scaling in IMAGE_SCALINGS else with_encoders(rows, encoder)[0]
    scaling = scaling or ("auto" if rows.schema.images or rows.schema.cells or rows.encoded else "none")
    ready = scaling == "none" and rows.schema.is_numeric and not has_gaps(rows.numbers)
    features = None if metric == "precomputed" or ready else fit_features(rows, scaling)
    inputs = Inputs.of_matrix(as_matrix(rows.numbers)) if features is None else Inputs(rows, features)
    space = check_rows(inputs.space.X, Metric.named(metric, p), approximate)
    found = diagnose_space(space, data, rows.schema.n_features, features.scaling if features else "none", k)
    if data is not None:
        found.suspect_labels = audit_rows(data, inputs, space).wrong_labels
    return found
