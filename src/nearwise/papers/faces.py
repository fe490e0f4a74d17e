"""The experiment of Ko (2005): code designs against decoders, on eigenfaces."""

import numpy as np
import pandas as pd

from nearwise.arrays import generator
from nearwise.coding.code import describe_code
from nearwise.coding.svc import OutputCodeSVC
from nearwise.coding.tuning import OutputCodeSVCCV
from nearwise.data.images import as_grey
from nearwise.data.training import TrainingData, training_data
from nearwise.errors import InputError
from nearwise.features.faces import Eigenfaces
from nearwise.papers.reproduction import Reproduction
from nearwise.study.runner import score
from nearwise.study.splits import Protocol, resampled
from nearwise.types import Array, Data, Progress

DESIGNS = ["opc", "n_shift", "tree", "cc", "all_pairs"]
DECODERS = ["hamming", "margin", "relative_distance", "weighted_margin"]
CS = tuple(range(1, 11))
GAMMAS = tuple(1 / (2 * sigma**2) for sigma in (0.2, 0.4, 0.6, 0.8, 1.0))
SPLITS = 5  # in one run of the paper's protocol
COMPLEXITY = "Designs, and accuracy under margin decoding"
GAIN = "Gain of weighted over plain margin decoding, points"
_NOISE = 0.5


def paper_protocol(images: Array, y: Array, per_class: int = 5, runs: int = 4) -> pd.DataFrame:
    """Designs x decoders accuracy, %, with PCA fitted on all images and the best grid point on the test images."""
    rng = generator(None)
    data = training_data(images, y)
    splits = [data.draw(per_class, rng) for _ in range(SPLITS * runs)]
    search = OutputCodeSVCCV(Cs=CS, gammas=GAMMAS, cv=splits, code=DESIGNS, decoding=DECODERS)
    results = search.fit(Eigenfaces().fit_transform(images), y).cv_results_
    by_run = pd.DataFrame(results["fold_scores"].reshape(-1, runs, SPLITS).mean(axis=2))
    best = by_run.groupby([np.array(results["param_code"]), np.array(results["param_decoding"])]).max().mean(axis=1)
    return 100 * best.unstack().loc[DESIGNS, DECODERS].rename_axis("design")


def _leak_free(images: Array, y: Array, per_class: int, runs: int, progress: Progress | None) -> pd.DataFrame:
    methods = {
        f"{design} {decoder}": OutputCodeSVCCV(
            Cs=(1, 10), gammas=GAMMAS[1:], cv=3, code=design, decoding=decoder, random_state=0
        )
        for design in DESIGNS
        for decoder in DECODERS
    }
    protocol = Protocol(repeats=SPLITS * runs, per_class=per_class, scaling="eigenfaces")
    found = score({"faces": (images, y)}, methods, protocol, progress).accuracies[list(methods)]
    return pd.DataFrame(100 * found.to_numpy().reshape(len(DESIGNS), -1), pd.Index(DESIGNS, name="design"), DECODERS)


def reproduce_faces(
    images: Data, y: Data | None = None, *, per_class: int = 5, runs: int = 4, progress: Progress | None = None
) -> Reproduction:
    """Repeat the experiment of Ko (2005), which compares output codes and decoders on eigenfaces.

    Five designs meet four decoders, under two protocols. The paper's fits PCA on all images, and reports the best C
    and gamma on the test images, which flatters every method. The leak-free one fits and tunes on training images
    alone. Only excerpts of the paper were available, so the features, two of the designs and two of the decoders are
    our reconstructions. The cost is a grid search for each of the 20 pairs on each split.

    Parameters
    ----------
    images : array-like of shape (n_images, height, width), or Dataset
        Cropped faces of at least four people, or what `read_dataset` gives for a folder of them.
    y : array-like of shape (n_images,), optional
        The person in each image. A `Dataset` brings its own.
    per_class : int, default=5
        The count of training images for each person. The other images are tested.
    runs : int, default=4
        One run is the paper's five random splits. A result moves by up to a point between runs, so several are
        averaged.
    progress : callable, optional
        Is called with the counts of finished and of all splits of the leak-free protocol.

    Returns
    -------
    Reproduction
        Its `findings` say whether each of the paper's five claims holds. Its `tables` are DataFrames by title, with
        accuracies in percent. `write_report`, `plot_complexity` and `plot_weighted_gain` take it.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> people = np.repeat(np.arange(4), 4)
    >>> images = rng.random((4, 8, 8))[people] + 0.1 * rng.random((16, 8, 8))
    >>> result = reproduce_faces(images, people, per_class=3, runs=1)
    >>> result.tables["Accuracy under the paper's protocol, %"]["margin"].to_dict()
    {'opc': 100.0, 'n_shift': 100.0, 'tree': 100.0, 'cc': 100.0, 'all_pairs': 100.0}
    """
    data = TrainingData.of(images, y)
    splits = resampled(data, Protocol(repeats=runs, per_class=per_class)).splits
    images, y = as_grey(data.rows.numbers) if data.rows.schema.images else data.rows.numbers, data.codes
    if not data.rows.schema.images or len(data.classes) < 4 or not splits:
        raise InputError(f"This needs a folder of faces: at least 4 people, with more than {per_class} images each.")
    paper = paper_protocol(images, y, per_class, runs)
    fair = _leak_free(images, y, per_class, runs, progress)

    train, lines = splits[0][0], []
    rows = Eigenfaces().fit_transform(images[train])
    for design in DESIGNS:
        code = describe_code(OutputCodeSVC(code=design, C=CS[-1], gamma=GAMMAS[3]).fit(rows, y[train]))
        lines.append([code.machines, code.minimum_distance, code.largest_ipc, code.mean_ipc, np.mean(code.margins)])  # type: ignore[arg-type]
    designs = pd.DataFrame(
        lines, paper.index, ["machines", "minimum distance", "largest IPC", "mean IPC", "margin width"]
    )
    protocols = {"paper's protocol": paper, "leak-free": fair}
    tables = {
        COMPLEXITY: designs.assign(**{name: table["margin"] for name, table in protocols.items()}),
        "Accuracy under the paper's protocol, %": paper,
        "Accuracy with PCA and tuning on training images only, %": fair,
        GAIN: pd.DataFrame({name: table["weighted_margin"] - table["margin"] for name, table in protocols.items()}),
    }
    outcomes = {name: _findings(table, designs) for name, table in protocols.items()}
    findings = [
        f"{number}. {claim}: " + "; ".join(f"{each[claim]} ({name})" for name, each in outcomes.items()) + "."
        for number, claim in enumerate(outcomes["leak-free"], 1)
    ]
    return Reproduction("Output codes for face recognition", findings, tables)


def _findings(table: pd.DataFrame, designs: pd.DataFrame) -> dict[str, str]:
    """Each claim is a set of gaps that should be positive. Gaps under half a point are noise."""
    hamming = table["hamming"]
    margin = table["margin"]
    weighted = table["weighted_margin"]
    distances = designs["minimum distance"].to_numpy()
    harder = ["n_shift", "tree"]
    rises = np.subtract.outer(hamming.to_numpy(), hamming.to_numpy())[distances[:, None] > distances]
    leads = (margin - hamming) * np.where(table.index == "all_pairs", -1, 1)
    gaps = {
        "Under Hamming decoding, accuracy grows with minimum distance": rises,
        "Margin decoding beats Hamming, except for all pairs": leads,
        "Under margin decoding, the designs of higher IPC fall below OPC": margin["opc"] - margin[harder],
        "Weighted margin decoding lifts those designs": (weighted - margin)[harder],
        "OPC with margin decoding is within a point of the best": [margin["opc"] + 1 - table.max(axis=None)],
    }
    return {claim: _outcome(np.asarray(values)) for claim, values in gaps.items()}


def _outcome(gaps: Array) -> str:
    if gaps.min() > 0:
        return "held"
    if gaps.max() >= _NOISE:
        return "held in part"
    return "within noise" if gaps.min() > -_NOISE else "did not hold"
