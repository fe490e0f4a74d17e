"""A two-dimensional map of the rows under a learned distance."""

import numpy as np
from matplotlib.axes import Axes

from nearwise.arrays import generator
from nearwise.data.dataset import Dataset
from nearwise.data.training import TrainingData
from nearwise.features.fitting import with_encoder
from nearwise.kernel.transformer import LearnedDistance
from nearwise.pairwise.neighbors import neighbors
from nearwise.pairwise.space import Space
from nearwise.pairwise.tasks import openmp_threads
from nearwise.progress import listening
from nearwise.report.style import new_axes, short
from nearwise.runtime.inputs import Inputs
from nearwise.selection.problem import Problem
from nearwise.types import Array, Data

_COLOURED, _MOST_DRAWN, _MOST_LEARNT_FROM = 10, 500, 700


def plot_map(X: Data | Dataset, y: Data | None = None, ax: Axes | None = None) -> Axes:
    """Draw a sample of the rows in two dimensions, by t-SNE under a learned distance.

    The distance is learnt from other rows than those drawn, so the picture does not flatter it. Of more than ten
    classes, those that mix most get colours, and the rest are grey.

    Parameters
    ----------
    X : array-like, DataFrame, sparse matrix or Dataset
        The rows, a list of texts, a stack of images, or what `read_dataset` gives.
    y : array-like, optional
        The labels. A `Dataset` brings its own.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The axes.

    Examples
    --------
    >>> from nearwise import read_dataset
    >>> len(plot_map(read_dataset("iris")).get_legend().texts)
    3
    """
    return draw_map(with_encoder(TrainingData.of(X, y), "auto", "auto"), "auto", ax)


def draw_map(data: TrainingData, scaling: str, ax: Axes | None = None) -> Axes:
    order = generator(None).permutation(len(data))[:20_000]
    problem = Problem.of(data.subset(order), scaling)
    data, codes = problem.data, problem.data.codes
    coloured = _most_mixed(problem.inputs, codes)
    # The coloured classes get most of the room.
    drawn = np.flatnonzero(data.hold_out(len(data) // 2))
    chosen = np.isin(codes[drawn], coloured)
    drawn = np.r_[drawn[chosen][: _MOST_DRAWN * 4 // 5], drawn[~chosen]][:_MOST_DRAWN]
    rows, others = problem.inputs.space.X, np.setdiff1d(np.arange(len(data)), drawn)[:_MOST_LEARNT_FROM]
    if len(drawn) < 10 or not np.ptp(codes[others]):  # too few to split, so they are drawn under the plain distance
        drawn = np.arange(min(len(data), _MOST_DRAWN))
        places = _flattened(Space(rows[drawn]))
    else:
        with listening(None):
            distance = LearnedDistance().set_output(transform="default").fit(rows[others], data.subset(others, False))
        places = _flattened(Space(distance.transform(rows[drawn])))
    ax, codes = new_axes(ax, 5.2, 4.8), codes[drawn]
    across, up = places.T
    rest = ~np.isin(codes, coloured)
    ax.scatter(across[rest], up[rest], s=9, color="#cfd5db", linewidths=0)
    dots = [
        ax.scatter(across[codes == code], up[codes == code], s=14, color=f"C{n}", linewidths=0)
        for n, code in enumerate(coloured)
    ]
    names = [short(name) for name in data.classes[coloured]]
    columns = 2 if max(map(len, names)) > 12 else 4
    ax.legend(dots, names, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=columns, frameon=False, fontsize=9)
    ax.set_axis_off()
    return ax


def _most_mixed(inputs: Inputs, codes: Array) -> Array:
    """The classes whose rows most often have a nearest row of another class."""
    if codes.max() < _COLOURED:
        return np.arange(codes.max() + 1)
    some = inputs.space.subset(np.arange(min(len(codes), 4000)))
    own, nearest = codes[: len(some)], codes[neighbors(some, 1)[1][:, 0]]
    pairs, counts = np.unique(np.sort(np.column_stack([own, nearest])[own != nearest]), axis=0, return_counts=True)
    worst = pairs[np.argsort(-counts, kind="stable")].ravel()
    return np.array(list(dict.fromkeys([*worst, *range(_COLOURED)]))[:_COLOURED])


def _flattened(space: Space) -> Array:
    from sklearn.manifold import TSNE

    distances = np.sqrt(space.keys(space.X))
    layout = TSNE(
        metric="precomputed", init="random", perplexity=min(20, (len(space) - 1) / 3), max_iter=400, random_state=0
    )
    with openmp_threads(len(space)):
        return layout.fit_transform(distances / (distances.mean() or 1))
