"""Plots of hubness, of the methods, and of the papers' experiments."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, NullFormatter

from nearwise.hubness.diagnosis import Diagnosis
from nearwise.papers.faces import COMPLEXITY, GAIN
from nearwise.papers.reproduction import Reproduction
from nearwise.report.style import ACCENT, INK, MUTED, WARN, new_axes, plain
from nearwise.study.curve import REFERENCE
from nearwise.study.results import Study
from nearwise.study.tables import file_size


def plot_occurrence(diagnosis: Diagnosis, ax: Axes | None = None) -> Axes:
    """Draw how many rows are in how many neighbour lists. Without hubness, the counts huddle around k.

    Parameters
    ----------
    diagnosis : Diagnosis
        What `diagnose` gives.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The axes.

    Examples
    --------
    >>> from nearwise import diagnose, read_dataset
    >>> iris = read_dataset("iris")
    >>> plot_occurrence(diagnose(iris.X)).get_ylabel()
    'rows'
    """
    ax, counts = new_axes(ax, 6.4, 2.8), diagnosis.occurrence
    edges = np.arange(-0.5, counts.max() + 1 + (step := counts.max() // 80 + 1), step)
    ax.stairs(np.histogram(counts, edges)[0], edges, fill=True, color=ACCENT, label="rows")
    if len(diagnosis.hubs):
        ax.stairs(np.histogram(counts[diagnosis.hubs], edges)[0], edges, fill=True, color=WARN, label="hubs")
    ax.axvline(diagnosis.k, color=INK, linewidth=1, linestyle=":", label=f"mean, k = {diagnosis.k}")
    ax.set(xlabel="neighbour lists that a row is in", ylabel="rows", yscale="log", ylim=(0.6, None))
    ax.yaxis.set(major_formatter=FuncFormatter(lambda value, _: f"{value:,.0f}"), minor_formatter=NullFormatter())
    ax.legend(frameon=False)
    return ax


def plot_sizes(study: Study, ax: Axes | None = None) -> Axes:
    """Draw accuracy against model size. Filled points are the methods that no smaller one matches.

    Parameters
    ----------
    study : Study
        What `compare` gives.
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
    >>> plot_sizes(compare(iris, methods=["knn", "insight"])).get_xlabel()
    'model size'
    """
    ax = new_axes(ax, 6.4, 3.6)
    scores = study.scores[study.scores["method"].isin(study.accuracies.dropna(axis=1).columns)]
    means = scores.groupby(["method", "dataset"])[["model_bytes", "accuracy"]].mean().groupby("method").mean()
    means = means.sort_values("accuracy", ascending=False, kind="stable")
    sizes, accuracies = means["model_bytes"], 100 * means["accuracy"]
    best = sizes <= sizes.cummin()
    ax.scatter(
        sizes,
        accuracies,
        edgecolors=ACCENT,
        facecolors=[ACCENT if each else "white" for each in best],
        zorder=3,
    )
    # Methods often share a size, so their names stand in a column, in order, each with a line to its point.
    for place, name in enumerate(means.index):
        ax.annotate(
            plain(name), (sizes[name], accuracies[name]), (1.03, 1 - (place + 0.5) / len(means)),
            textcoords="axes fraction", va="center", fontsize=9, color=INK, zorder=1,
            arrowprops={"arrowstyle": "-", "color": MUTED, "linewidth": 0.4, "alpha": 0.6, "relpos": (0, 0.5)},
        )  # fmt: skip
    ax.set(xscale="log", xlabel="model size", ylabel="accuracy, %")
    if len(means):
        ax.set_xlim(10 ** np.floor(np.log10(sizes.min()) - 0.05), 10 ** np.ceil(np.log10(sizes.max()) + 0.05))
    ax.xaxis.set(major_formatter=FuncFormatter(lambda value, _: file_size(value)), minor_formatter=NullFormatter())
    return ax


def plot_budget_curve(curve: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Draw accuracy against the prototypes' budget, with a line for each method.

    Parameters
    ----------
    curve : DataFrame
        What `budget_curve` gives.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The axes.

    Examples
    --------
    >>> curve = pd.DataFrame({"method": "prototypes", "budget": [0.01, 0.1], "accuracy": [0.9, 0.95]})
    >>> plot_budget_curve(curve).get_xlabel()
    'budget'
    """
    ax = new_axes(ax, 6.4, 3.4)
    budgets = curve["budget"].dropna().unique()
    for method, points in curve.groupby("method", sort=False):
        if method == REFERENCE:
            ax.axhline(100 * points["accuracy"].iloc[0], color=INK, linestyle=":", label=REFERENCE)
        else:
            ax.plot(points["budget"], 100 * points["accuracy"], "o-", label=plain(method))
    ax.set(xscale="log", xlabel="budget", ylabel="accuracy, %")
    ax.set_xticks(budgets, [f"{100 * budget:g}%" if budget < 1 else f"{budget:g}" for budget in budgets])
    ax.set_xticks([], minor=True)
    ax.legend(frameon=False)
    return ax


def plot_complexity(faces: Reproduction, measure: str = "mean IPC", ax: Axes | None = None) -> Axes:
    """Draw each code design's accuracy under margin decoding against a measure of its complexity.

    Parameters
    ----------
    faces : Reproduction
        What `reproduce_faces` gives.
    measure : str, default="mean IPC"
        A column of its table of complexity.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The axes.

    Examples
    --------
    >>> plot_complexity(reproduce_faces(read_dataset("orl"))).figure.savefig("complexity.png")  # doctest: +SKIP
    """
    ax, table = new_axes(ax, 6.4, 3.0), faces.tables[COMPLEXITY]
    for protocol, colour in zip(table.columns[-2:], (ACCENT, WARN), strict=True):
        ax.scatter(table[measure], table[protocol], color=colour, label=protocol)
    for design, (x, high, low) in table[[measure, *table.columns[-2:]]].iterrows():
        ax.plot([x, x], [low, high], color=MUTED, linewidth=0.5, zorder=0)
        ax.annotate(str(design), (x, high), (5, 2), textcoords="offset points", fontsize=9, color=INK)
    ax.set(xlabel=measure, ylabel="accuracy, %", xmargin=0.12, ymargin=0.12)
    ax.legend(frameon=False)
    return ax


def plot_weighted_gain(faces: Reproduction, ax: Axes | None = None) -> Axes:
    """Draw what weighted margin decoding adds to each code design.

    Parameters
    ----------
    faces : Reproduction
        What `reproduce_faces` gives.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The axes.

    Examples
    --------
    >>> plot_weighted_gain(reproduce_faces(read_dataset("orl"))).figure.savefig("gain.png")  # doctest: +SKIP
    """
    ax, table = new_axes(ax, 6.4, 2.6), faces.tables[GAIN]
    for protocol, shift, colour in zip(table.columns, (-0.2, 0.2), (ACCENT, WARN), strict=True):
        ax.bar(np.arange(len(table)) + shift, table[protocol], 0.38, color=colour, label=protocol)
    ax.axhline(0, color=INK, linewidth=0.6)
    ax.set_xticks(range(len(table)), table.index)
    ax.set_ylabel("gain, points")
    ax.legend(frameon=False)
    return ax
