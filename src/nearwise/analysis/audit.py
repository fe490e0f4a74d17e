"""Look through labelled rows for what is wrong with them."""

import numpy as np
import pandas as pd
from scipy import sparse

from nearwise.analysis.asking import worth_labelling
from nearwise.analysis.findings import BAD_HUB, CONFLICT, OUTLIER, WRONG, Audit
from nearwise.arrays import renumbered
from nearwise.data.corrections import row_keys
from nearwise.data.dataset import Dataset
from nearwise.data.groups import groups_per_class
from nearwise.data.rows import Rows, later_dataset
from nearwise.data.training import TrainingData
from nearwise.features.fitting import with_encoder
from nearwise.hubness.occurrence import Occurrence, outliers
from nearwise.kernel.leaveout import NEIGHBOURS, LeftOut, chosen_members, left_out
from nearwise.pairwise.neighbors import neighbors
from nearwise.pairwise.space import Space
from nearwise.pairwise.tasks import serial_blas
from nearwise.progress import announce, listening
from nearwise.runtime.inputs import Inputs
from nearwise.selection.problem import Problem
from nearwise.types import Array, Data

_K = 5
_WRONG_ODDS, _LIKELY = 5, 0.5  # of the suggested class against the given one, and its least probability
_OVERLAP, _MIXING, _LEAST_ROWS = 0.7, 0.7, 5


def audit(
    X: Data | Dataset,
    y: Data | None = None,
    *,
    unlabelled: Data | Dataset | None = None,
    groups: Data | None = None,
    encoder: str = "auto",
    scaling: str = "auto",
) -> Audit:
    """Find probable wrong labels, copies that disagree, outliers, bad hubs, and classes that are really one.

    Each row is scored by the default model's read-out with that row, its copies and its group left out. The cost
    is one neighbour graph, and beyond that linear in the rows.

    Parameters
    ----------
    X : array-like, DataFrame, sparse matrix or Dataset
        The rows, a list of texts, a stack of images, or what `read_dataset` gives.
    y : array-like, optional
        The labels. A `Dataset` brings its own.
    unlabelled : array-like, DataFrame or Dataset, optional
        More rows like `X`, without labels. They are put in the order in which they are worth labelling.
    groups : array-like, optional
        Rows of one group do not vouch for each other.
    encoder : str, default="auto"
        As in `fit_model`.
    scaling : str, default="auto"
        As in `Preprocessor`.

    Returns
    -------
    Audit
        Its `rows` has a line for each row, and its `findings` lists those worth a look.

    Examples
    --------
    >>> rows = [[0], [1], [2], [3], [4], [5], [20], [21], [22], [23], [24], [25]]
    >>> audit(rows, list("aabaaabbbbbb")).findings[["row", "label", "suggested", "finding"]]
       row label suggested      finding
    0    2     b         a  wrong label
    """
    data = with_encoder(TrainingData.of(X, y, groups), encoder, scaling)
    given = None if unlabelled is None else later_dataset(unlabelled, data.rows.schema)
    problem = Problem.of(data, scaling)
    inputs = problem.inputs_of(data)
    found = audit_rows(data, inputs, inputs.space)
    if given is not None:
        found.to_label = worth_labelling(problem, Rows.of_dataset(given))
    return found


@serial_blas()
def audit_rows(data: TrainingData, inputs: Inputs, space: Space) -> Audit:
    """`audit`, for rows that are scaled already. `space` gives their neighbours."""
    announce("Auditing the labels")
    distances, lists = neighbors(space, min(NEIGHBOURS, len(space) - 1))
    with listening(None):
        members = chosen_members(Problem(data, None, inputs))
    judged = left_out(members, space, data.codes, data.groups)
    counts = Occurrence.of(lists[:, :_K], data.codes, len(data.classes))
    # A class that is all in one group has nothing left to speak for it.
    fair = _spread_over_groups(data)[data.codes]
    beaten = fair & (judged.lead > 0)
    findings = {
        CONFLICT: _conflicts(data),
        WRONG: fair & (judged.lead > np.log(_WRONG_ODDS)) & (judged.rival_share > _LIKELY),
        OUTLIER: fair & _unexplained(judged, distances[:, :_K].mean(axis=1)) & (counts.total == 0),
        BAD_HUB: np.isin(np.arange(len(data)), outliers(counts.bad)) & (counts.bad > np.maximum(counts.good, _K)),
    }
    suggested = np.where(beaten, judged.rival, data.codes)
    table = data.rows.described() | {
        "label": data.labels,
        "suggested": data.classes[suggested],
        "score": np.where(fair, judged.lead, np.minimum(judged.lead, 0)),
        "finding": np.select(list(findings.values()), list(findings), ""),
    }
    flagged = np.flatnonzero(table["finding"] != "")
    keys = pd.Series(row_keys(data.rows.take(flagged), data.labels[flagged]) if len(flagged) else [], flagged, object)
    return Audit(pd.DataFrame(table), _same_classes(data, suggested, counts), notes=list(data.notes), keys=keys)


def _spread_over_groups(data: TrainingData) -> Array:
    return groups_per_class(data.units, data.codes) > 1


def _conflicts(data: TrainingData) -> Array:
    if data.copies is None:
        return np.zeros(len(data), bool)
    copies = renumbered(data.copies)
    return groups_per_class(data.codes, copies)[copies] > 1


def _unexplained(judged: LeftOut, distances: Array) -> Array:
    """Far beyond the usual distance from their neighbours, by Tukey's fences; or beyond it, with no good class."""
    low, high = np.quantile(distances, [0.25, 0.75])
    poor = judged.best_score < np.median(judged.best_score) / 2
    return distances > high + np.where(poor, 1.5, 3) * (high - low)


def _same_classes(data: TrainingData, answers: Array, counts: Occurrence) -> pd.DataFrame:
    """Pairs whose rows are taken for each other, and are each other's neighbours, about as often as by chance.

    The overlap adds the share of each class that is taken for the other. Two halves of one class would have 1.
    """
    sizes, shape = counts.class_sizes, (len(data.classes),) * 2
    taken = sparse.csr_array((1 / sizes[data.codes], (data.codes, answers)), shape)
    overlap = sparse.triu(taken + taken.T, 1, "coo")
    chosen = (overlap.data >= _OVERLAP) & (np.minimum(sizes[overlap.row], sizes[overlap.col]) >= _LEAST_ROWS)
    links, pairs = counts.between_classes, []
    for a, b, share in zip(overlap.row[chosen], overlap.col[chosen], overlap.data[chosen], strict=True):
        across = links[a, b] + links[b, a]
        by_chance = 2 * sizes[a] * sizes[b] / (sizes[a] + sizes[b]) ** 2
        if across >= _MIXING * by_chance * (across + links[a, a] + links[b, b]):
            smaller, larger = (a, b) if sizes[a] < sizes[b] else (b, a)
            pairs.append((data.classes[smaller], data.classes[larger], min(share, 1.0)))
    table = pd.DataFrame(pairs, columns=["label", "suggested", "score"])
    return table.sort_values("score", ascending=False, kind="stable", ignore_index=True)
