"""Draw the manual's pictures in docs/images, from generated data: python docs/pictures.py"""

from pathlib import Path

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from PIL import Image
from sklearn.datasets import make_blobs, make_moons

import nearwise

COLOURS = np.array(["#1668b3", "#c8501e", "#2e8b57"])
PALE = ListedColormap(["#d3e3f3", "#f6ddd0", "#d4eadd", "#ffffff", "#f7e08c"])  # the classes, no answer, several


def panels(*titles, height=3.0, **options):
    axes = Figure(figsize=(9, height), layout="constrained").subplots(1, len(titles), **options)
    for ax, title in zip(axes, titles, strict=True):
        ax.set_title(title, fontsize=11)
        ax.spines[:].set_color("#9aa5b1")
    return axes


def scatter(ax, X, y, size=9, **style):
    ax.scatter(*X.T, c=COLOURS[y], s=size, **{"linewidths": 0} | style)
    ax.set(xticks=[], yticks=[])


def grid(X, margin):
    """Points all over the plane around the rows, as 250 x 250 x 2."""
    return np.dstack(np.meshgrid(*np.linspace(X.min(axis=0) - margin, X.max(axis=0) + margin, 250).T))


def shade(ax, plane, answer):
    values = np.reshape(answer(plane.reshape(-1, 2)), plane.shape[:2]).astype(int)
    ax.pcolormesh(*np.moveaxis(plane, 2, 0), values, cmap=PALE, vmin=-0.5, vmax=4.5)


def distance():
    rng, y = np.random.default_rng(3), np.arange(90) % 3
    along = rng.uniform(-5, 5, 90)
    X = np.column_stack([along, 0.3 * along + 0.8 * (y - 1) + rng.normal(0, 0.15, 90)])
    query, plane = np.array([[0.0, 0.0]]), grid(X, 0.2)
    axes = panels("Plain distance", "Learned distance", height=2.7)
    for ax, mapped in zip(axes, (np.asarray, nearwise.LearnedDistance("whitened").fit(X, y).transform), strict=True):
        (far,), (near,) = nearwise.kneighbors(mapped(X), 10, queries=mapped(query))
        reach = np.linalg.norm(mapped(plane.reshape(-1, 2)) - mapped(query), axis=1).reshape(plane.shape[:2])
        ax.contourf(*np.moveaxis(plane, 2, 0), reach, [0, 1.03 * far[-1]], colors="#e2e7ec")
        scatter(ax, X, y, 18)
        ax.scatter(*query.T, c="black", marker="*", s=110)
        ax.set(aspect=1, xlabel=f"{np.sum(y[near] == 1)} of the star's 10 nearest rows are of its class, orange")
    return axes


def occurrence():
    axes = panels("1,000 random rows, 3 features", "1,000 random rows, 200 features", height=2.8, sharey=True)
    for ax, width in zip(axes, (3, 200), strict=True):
        nearwise.plot_occurrence(nearwise.diagnose(np.random.default_rng(0).normal(size=(1000, width))), ax=ax)
    axes[0].get_legend().remove()
    return axes


def prototypes():
    X, y = make_moons(600, noise=0.2, random_state=0)
    plane, few = grid(X, 0.2), nearwise.HubPrototypeClassifier(8, distance="plain").fit(X, y)
    axes = panels("A vote among all 600 rows", "8 prototypes")
    for ax, model, alpha in zip(axes, (nearwise.HubnessKNN().fit(X, y), few), (1, 0.25), strict=True):
        shade(ax, plane, model.predict)
        scatter(ax, X, y, alpha=alpha)
    scatter(axes[1], few.prototypes_, few.prototype_labels_, 110, edgecolors="black", linewidths=1)
    return axes


def codes():
    designs = {name: nearwise.code_matrix(name, 5) for name in ("opc", "all_pairs", "tree")}
    axes = panels(*designs, height=2.3, width_ratios=[code.shape[1] for code in designs.values()])
    for ax, code in zip(axes, designs.values(), strict=True):
        ax.pcolor(code, cmap=ListedColormap(["#f6ddd0", "white", COLOURS[0]]), vmin=-1, vmax=1, ec="#9aa5b1")
        for (row, column), side in np.ndenumerate(code):
            colour = "white" if side > 0 else "black"
            ax.text(column + 0.5, row + 0.5, "− +"[side + 1], ha="center", va="center", color=colour)
        ax.set_yticks(np.arange(5) + 0.5, list("ABCDE"))
        ax.set(xticks=[], xlabel=f"{code.shape[1]} machines", ylim=(5, 0))
    axes[0].set_ylabel("class")
    return axes


def answers():
    X, y = make_blobs(600, centers=[(0, 0), (3.4, 0), (1.7, 3)], random_state=0)
    plane, plain, wary = grid(X, 1), nearwise.fit_model(X, y), nearwise.fit_model(X, y, reject=0.05)

    def known(predictions):
        return np.where(predictions == "unknown", 3, predictions)

    def sets(rows):
        held = plain.predict_set(rows, 0.99)
        return np.select([held.sum(axis=1) == 0, held.sum(axis=1) > 1], [3, 4], held.argmax(axis=1))

    axes = panels("reject=0.05", "precision=0.98", "coverage=0.99", height=3.2)
    shade(axes[0], plane, lambda rows: known(wary.predict(rows)))
    shade(axes[1], plane, lambda rows: known(plain.answer(rows, precision=0.98)["prediction"]))
    shade(axes[2], plane, sets)
    for ax, words in zip(axes, ("white: unfamiliar", "white: unsure", "yellow: several classes"), strict=True):
        scatter(ax, X, y, 5)
        ax.set_xlabel(words)
    return axes


if __name__ == "__main__":
    for draw in (distance, occurrence, prototypes, codes, answers):
        path = Path(__file__).parent / "images" / f"{draw.__name__}.png"
        draw()[0].figure.savefig(path, dpi=110)
        Image.open(path).convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE).save(path, optimize=True)
