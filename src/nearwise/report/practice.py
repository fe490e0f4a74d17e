"""Plots of one model and its data: where it errs, how far to trust it, and what it goes by."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee

from nearwise.arrays import spans
from nearwise.errors import InputError
from nearwise.report.style import ACCENT, INK, MUTED, new_axes, short
from nearwise.runtime.calibration import Calibration
from nearwise.study.results import Study
from nearwise.training.model import Model
from nearwise.types import Array

MOST_CLASSES = 20


def plot_confusions(study: Study, method: str | None = None, ax: Axes | None = None) -> Axes:
    """Draw what each class is taken for, in percent of its rows.

    Of more than 20 classes, it shows those with the most frequent mistakes, with confused classes side by side.

    Parameters
    ----------
    study : Study
        What `compare` gives for one data set.
    method : str, optional
        By default the winner.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The axes.

    Examples
    --------
    >>> from nearwise import compare, read_dataset
    >>> iris = read_dataset("iris")
    >>> plot_confusions(compare(iris, methods="knn")).get_ylabel()
    'true class'
    """
    if study.only is None:
        raise InputError("Confusions are drawn for a study of one data set.")
    (truth, answers), labels = study.only.answers(method), study.only.plan.labels
    known = answers >= 0
    counts = sparse.csr_array((np.ones(known.sum()), (truth[known], answers[known])), (len(labels),) * 2)
    shown = np.arange(len(labels)) if len(labels) <= MOST_CLASSES else _most_confused(counts)
    shares = (
        100 * counts[shown][:, shown].toarray() / np.maximum(np.bincount(truth, minlength=len(labels))[shown, None], 1)
    )
    names = [short(labels[place]) for place in shown]
    side, margin = max(2.2, 0.24 * len(shown)), 0.5 + 0.07 * max(map(len, names))
    ax, right = new_axes(ax, side + margin, side + margin), np.eye(len(shown), dtype=bool)
    # Mistakes have a scale of their own, or they would be too pale to see.
    worst = max(shares[~right].max(initial=0), 10)
    for hidden, colours, top in ((~right, "Blues", 250), (right | (shares == 0), "Oranges", 1.6 * worst)):
        ax.pcolor(np.ma.masked_array(shares, hidden), cmap=colours, vmin=0, vmax=top)
    for row, column in zip(*np.nonzero(shares >= 0.5), strict=True):
        ax.text(
            column + 0.5, row + 0.5, f"{shares[row, column]:.0f}", ha="center", va="center", fontsize=7.5, color=INK
        )
    ax.set_xticks(np.arange(len(shown)) + 0.5, names, rotation=90 if max(map(len, names)) > 2 else 0)
    ax.set_yticks(np.arange(len(shown)) + 0.5, names)
    ax.set(xlabel="taken for", ylabel="true class", xlim=(0, len(shown)), ylim=(len(shown), 0))
    return ax


def _most_confused(counts: sparse.csr_array) -> Array:
    pairs = sparse.triu(counts + counts.T, 1, "coo")
    worst = np.column_stack([pairs.row, pairs.col])[np.argsort(-pairs.data, kind="stable")]
    shown = np.array(list(dict.fromkeys([*worst.ravel(), *range(counts.shape[0])]))[:MOST_CLASSES])
    among = (counts + counts.T)[shown][:, shown].toarray()
    frequent = among >= np.sort(pairs.data)[-MOST_CLASSES:].min(initial=np.inf)
    return shown[reverse_cuthill_mckee(sparse.csr_array(frequent), symmetric_mode=True)]


def plot_calibration(model: Model, ax: Axes | None = None) -> Axes:
    """Draw accuracy against confidence, for each tenth of the held-out rows. An honest model follows the diagonal.

    Parameters
    ----------
    model : Model
        What `fit_model` gives, or a study's `best_model`.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The axes.

    Examples
    --------
    >>> from nearwise import fit_model, read_dataset
    >>> iris = read_dataset("iris")
    >>> plot_calibration(fit_model(iris)).get_xlabel()
    'confidence'
    """
    held, ax = _held_out(model), new_axes(ax, 4.2, 3.0)
    tenths = spans(len(held.right), max(20, -(-len(held.right) // 10)))
    confidence, accuracy = ([values[cut].mean() for cut in tenths] for values in (held.confidences, held.right))
    low = min(*confidence, *accuracy, 0.9) - 0.03
    ax.plot([low, 1], [low, 1], color=MUTED, linewidth=0.8, linestyle=":")
    ax.plot(confidence, accuracy, "o-", color=ACCENT, markersize=4)
    return _in_percent(ax, "confidence", "answers that were right")


def plot_precision(model: Model, ax: Axes | None = None) -> Axes:
    """Draw the share of right answers against the share of held-out rows that get one.

    Parameters
    ----------
    model : Model
        What `fit_model` gives, or a study's `best_model`.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The axes.

    Examples
    --------
    >>> from nearwise import fit_model, read_dataset
    >>> iris = read_dataset("iris")
    >>> plot_precision(fit_model(iris)).get_ylabel()
    'answers that were right'
    """
    held, ax = _held_out(model), new_axes(ax, 4.2, 3.0)
    counts = np.unique(np.linspace(len(held.right) / 10, len(held.right), 100).round().clip(1).astype(int))
    ax.plot(counts / len(held.right), np.cumsum(held.right)[counts - 1] / counts, color=ACCENT)
    ax.set_ylim(min(ax.get_ylim()[0], 0.95), 1.003)
    return _in_percent(ax, "rows answered, the surest first", "answers that were right")


def _held_out(model: Model) -> Calibration:
    if model.predictor_.decision.calibration is None:
        raise InputError("This model has no held-out probabilities to draw.")
    return model.predictor_.decision.calibration


def _in_percent(ax: Axes, across: str, up: str) -> Axes:
    ax.set(xlabel=across, ylabel=up)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1, 0))
        axis.get_major_locator().set_params(nbins=5, steps=[1, 2, 5, 10])  # type: ignore[call-arg]
    return ax


def plot_importances(model: Model, top: int = 15, ax: Axes | None = None) -> Axes:
    """Draw the columns, or the words, that matter most.

    Parameters
    ----------
    model : Model
        What `fit_model` gives, or a study's `best_model`.
    top : int, default=15
        How many.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The axes.

    Examples
    --------
    >>> from nearwise import fit_model, read_dataset
    >>> iris = read_dataset("iris")
    >>> len(plot_importances(fit_model(iris), top=3).patches)
    3
    """
    if model.importances_ is None:
        raise InputError("This model was saved without its importances. Fit it again.")
    shares = model.importances_.head(top)
    ax = new_axes(ax, 4.8, 0.7 + 0.22 * len(shares))
    ax.barh(range(len(shares)), 100 * shares.to_numpy(), color=ACCENT)
    ax.set_yticks(range(len(shares)), [short(name) for name in shares.index])
    ax.set(xlabel="share of the learned distance, %", ylim=(len(shares) - 0.4, -0.6))
    return ax
