"""The critical-difference diagram.

Bars come from the table of tested pairs, not from a critical distance, so the two cannot disagree. Lines fan
out from the axis to evenly spaced stems, so that a bar can tell apart methods of (nearly) the same rank.
"""

import textwrap
from itertools import combinations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from nearwise.report.style import ACCENT, INK, MUTED, new_axes, plain
from nearwise.study.ranking import Ranking
from nearwise.types import Array

# Lengths in inches. The y coordinate is the depth below the axis.
_FAN = 0.35
_BAR_GAP = 0.13
_TEXT_LINE = 0.16
_LETTER = 0.085
_LINE_LETTERS = 30


def plot_ranking(ranking: Ranking, ax: Axes | None = None) -> Axes:
    """Draw the methods from best to worst, and join those that cannot be told apart.

    This is the critical-difference diagram of Demšar (2006), but its bars come from the tested pairs rather than
    from a critical distance. The axis shows mean ranks, or mean scores for one data set. A bar has a dot for each
    of its methods, and is dotted if it passes others. With a control, the one bar holds the methods level with the
    control.

    Parameters
    ----------
    ranking : Ranking
        What `rank` gives, or the `ranking` of a `Study`.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is made, of a size that fits the names.

    Returns
    -------
    matplotlib.axes.Axes
        The axes. Save the picture with `ax.figure.savefig(path)`.

    Examples
    --------
    >>> from nearwise import rank
    >>> plot_ranking(rank({"svm": [0.9, 0.8, 0.7], "knn": [0.8, 0.9, 0.6]})).get_xlabel()
    'Mean rank over 3 data sets'
    """
    labels = [_label(ranking, method) for method in ranking.standing.index]
    groups = _groups(ranking)
    lanes = _lanes(groups)
    lines = [label.splitlines() for label in labels]
    row_height = _TEXT_LINE * max(map(len, lines)) + 0.07
    first_row = _FAN + _BAR_GAP * (max(lanes, default=0) + 1) + row_height / 2 + 0.05
    n_left = (len(labels) + 1) // 2
    depth = first_row + row_height * (n_left - 0.5)
    label_width = _LETTER * max(len(line) for label in lines for line in label)
    ax = new_axes(ax, max(3.8, 0.22 * len(labels)) + 2 * label_width, depth + 1.0)

    best, worst = _draw_axis(ax, ranking, depth)
    stems = np.linspace(best, worst, 2 * len(labels) + 1)[1::2]
    for place, (method, value) in enumerate(ranking.standing.items()):
        left = place < n_left
        edge = best if left else worst
        y = first_row + row_height * (place if left else len(labels) - 1 - place)
        colour = ACCENT if method == ranking.winner else INK
        path = [value, stems[place], stems[place], edge], [0, _FAN, y, y]
        ax.plot(*path, color=colour, linewidth=0.8, marker="o", markersize=3, markevery=[0], clip_on=False)
        ax.annotate(
            labels[place],
            (edge, y),
            xytext=(-4 if left else 4, 0),
            textcoords="offset points",
            ha="right" if left else "left",
            va="center",
            color=colour,
            fontsize=9,
            annotation_clip=False,
        )
    for group, lane in zip(groups, lanes, strict=True):
        _draw_bar(ax, stems, group, _FAN + _BAR_GAP * (lane + 0.7))
    _draw_caption(ax, ranking, any_bars=bool(groups))
    return ax


def _label(ranking: Ranking, method: str) -> str:
    role = "control, " if method == ranking.control else ""
    value = format(ranking.standing[method], ".2f" if ranking.friedman else "#.4g")
    lines = textwrap.wrap(f"{method} ({role}{value})", _LINE_LETTERS)
    return "\n".join(map(plain, lines))


def _groups(ranking: Ranking) -> list[list[int]]:
    """The places of the methods on each bar. Two share a bar if they are alike, and never if they differ."""
    place = {method: index for index, method in enumerate(ranking.standing.index)}
    alike = [{place[other] for other in ranking.alike(method)} for method in place]
    if ranking.control is not None:
        control = place[ranking.control]
        return [sorted({control, *alike[control]})] if alike[control] else []
    groups = []
    unjoined = {(a, b) for a, others in enumerate(alike) for b in others if a < b}
    while unjoined:
        # Start from the widest pair and fill it in first, which finds unbroken runs where they exist.
        first, last = min(unjoined, key=lambda pair: (pair[0], -pair[1]))
        group = {first, last}
        for other in [*range(first, len(place)), *range(first)]:
            if group <= alike[other]:
                group.add(other)
        groups.append(sorted(group))
        unjoined -= set(combinations(groups[-1], 2))
    return sorted(groups)


def _lanes(groups: list[list[int]]) -> list[int]:
    """For groups sorted by their start, the highest lane in which each touches no other."""
    ends: dict[int, int] = {}
    lanes = []
    for group in groups:
        lanes.append(next((lane for lane, end in ends.items() if end < group[0]), len(ends)))
        ends[lanes[-1]] = group[-1]
    return lanes


def _draw_axis(ax: Axes, ranking: Ranking, depth: float) -> tuple[float, float]:
    """Put the scale on top, the best end on the left, and return its two ends."""
    if ranking.friedman:
        best, worst = 1, len(ranking.standing)
        ticks = np.arange(best, worst + 1, 1 + worst // 25)
    else:
        locator = MaxNLocator(5)
        ticks = np.asarray(locator.tick_values(*locator.nonsingular(*ranking.standing.iloc[[-1, 0]])))
        best, worst = ticks[-1], ticks[0]
    ax.set(xticks=ticks, yticks=[], xlim=(best, worst), ylim=(depth, 0))
    ax.set_xlabel(f"{ranking.standing.name} over {ranking.evidence}".capitalize())
    ax.xaxis.tick_top()
    ax.xaxis.set_label_position("top")
    ax.spines[:].set_visible(False)
    ax.spines["top"].set_visible(True)
    return best, worst


def _draw_bar(ax: Axes, stems: Array, group: list[int], y: float) -> None:
    unbroken = group[-1] - group[0] + 1 == len(group)
    ax.plot(
        stems[group],
        [y] * len(group),
        color=INK,
        linestyle="-" if unbroken else ":",
        linewidth=2.5 if unbroken else 1.2,
        marker="o",
        markersize=5,
        label="_bar",
    )


def _draw_caption(ax: Axes, ranking: Ranking, *, any_bars: bool) -> None:
    if ranking.holm.empty:
        return
    if any_bars:
        meaning = "Methods with dots on one bar cannot be told apart"
        if ranking.control:
            meaning += " from the control"
    else:
        meaning = "Every method differs from " + ("the control" if ranking.control else "every other")
    ax.annotate(
        f"{meaning}\n({ranking.test}, α = {ranking.alpha:g})",
        (0.5, 0),
        xycoords="axes fraction",
        xytext=(0, -6),
        textcoords="offset points",
        ha="center",
        va="top",
        color=MUTED,
        fontsize=8,
    )
