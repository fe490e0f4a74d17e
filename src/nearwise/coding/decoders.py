"""Decoders. Each turns machines x queries outputs into classes x queries scores; the highest score wins.

`weighted_margin` and `relative_distance` are reconstructions from the text of Ko (2005). The five losses are
those of MATLAB's `fitcecoc`.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from nearwise.checks import check_choice
from nearwise.coding.code import Code
from nearwise.errors import InputError
from nearwise.runtime.shortlist import among_all
from nearwise.types import Array, Data

# The third argument holds the templates: each class's mean outputs on its training rows.
Decoder = Callable[[Code, Array, Any], Array]
Ask = Callable[[Array, Array], Array]  # (machines, query numbers) -> those outputs
_PATH_SLOPE = 4.0  # an output on the margin counts as 98% sure
_UNASKED = 10.0  # how far below the last candidate the classes that were never reached score


def hamming(code: Code, outputs: Array, _: Array) -> Array:
    return (code.signed @ np.sign(outputs) - len(outputs)) / 2


def margin(code: Code, outputs: Array, _: Array) -> Array:
    return code.signed @ outputs


def weighted_margin(code: Code, outputs: Array, _: Array) -> Array:
    return code.signed @ (outputs / code.ipc[:, None])


def relative_distance(_: Code, outputs: Array, templates: Array) -> Array:
    squares = (templates**2).sum(axis=1)[:, None] + (outputs**2).sum(axis=0) - 2 * templates @ outputs
    return -np.sqrt(np.maximum(squares, 0))


def _least(loss: Callable[[Array], Array]) -> Decoder:
    def decode_by_loss(code: Code, outputs: Array, _: Array) -> Array:
        positive, negative = code.sides
        return -(positive @ loss(outputs) + negative @ loss(-outputs)) / code.lengths[:, None]

    return decode_by_loss


def path(code: Code, outputs: Array, _: Array | None, beam: int = 1) -> Array:
    return walk(code, lambda machines, numbers: outputs[machines, numbers], outputs.shape[1], beam)


def walk(code: Code, ask: Ask, count: int, beam: int) -> Array:
    """Walk a class tree from its root, asking only the machines on each query's `beam` likeliest paths."""
    assert code.children is not None
    nodes, scores = np.zeros((count, 1), int), np.zeros((count, 1))
    while (inner := (nodes >= 0) & np.isfinite(scores)).any():
        outputs = _PATH_SLOPE * ask(nodes[inner], np.nonzero(inner)[0])
        after = np.stack([nodes, nodes], axis=2)
        totals = np.stack([scores, np.full_like(scores, -np.inf)], axis=2)
        after[inner] = code.children[nodes[inner]]
        totals[inner] = scores[inner, None] - np.logaddexp(0, np.outer(outputs, [-1, 1]))
        best = np.argsort(-totals.reshape(count, -1), axis=1, kind="stable")[:, :beam]
        nodes, scores = (np.take_along_axis(part.reshape(count, -1), best, axis=1) for part in (after, totals))
    return among_all(~nodes, scores, len(code.matrix), _UNASKED)


DECODERS: dict[str, Decoder] = {
    "hamming": hamming,
    "margin": margin,
    "weighted_margin": weighted_margin,
    "relative_distance": relative_distance,
    "hinge": _least(lambda u: np.maximum(0, 1 - u) / 2),
    "exponential": _least(lambda u: np.exp(np.minimum(-u, 200)) / 2),
    "logit": _least(lambda u: np.logaddexp(0, -u) / np.log(4)),
    "deviance": _least(lambda u: np.logaddexp(0, -2 * u) / np.log(4)),
    "quadratic": _least(lambda u: (1 - u) ** 2 / 2),
    "path": path,
}
# For each decoder, a bound on how far its scores move if the outputs are off by `errors`. With such a bound,
# `predict` can work in float32, and repeat only the close calls in float64.
DOUBTS: dict[str, Callable[[Code, Array, Array], Array]] = {
    "hamming": lambda code, outputs, errors: code.unsigned @ (np.abs(outputs) <= errors).astype(np.float32),
    "margin": lambda code, _, errors: code.departures @ errors,
    "hinge": lambda code, _, errors: code.unsigned @ errors / (2 * code.lengths[:, None]),
}


def choose_decoder(decoding: str, code: Code) -> str:
    check_choice("decoding", decoding, ("auto", *DECODERS))
    if code.matrix.shape == (2, 1) and decoding != "relative_distance":
        return "margin"  # with one machine all decoders pick the same class, and the margin says how clearly
    if decoding == "path" and code.children is None:
        raise InputError('decoding="path" needs code="class_tree".')
    if decoding == "auto":
        # Margin decoding suits neither all pairs nor a tree: it would add up machines that never saw the true class.
        return "hamming" if code.is_all_pairs else "path" if code.children is not None else "margin"
    return decoding


def decode(code: Data, outputs: Data, decoding: str = "margin", templates: Data | None = None) -> Array:
    """Turn the outputs of binary machines into class scores.

    Use it for machines of your own: the output-coded classifiers decode for themselves. "weighted_margin" and
    "relative_distance" are our reconstructions from the text of Ko (2005). The five losses are those of MATLAB's
    `fitcecoc`.

    Parameters
    ----------
    code : array-like of shape (n_classes, n_machines)
        A matrix over {−1, 0, +1}, such as `code_matrix` gives.
    outputs : array-like of shape (n_rows, n_machines)
        Each machine's output, positive on its +1 side.
    decoding : str, default="margin"
        What the winning class has:

        - "hamming": the fewest signs that disagree with its row of the code.
        - "margin": the largest sum of outputs, signed by its row.
        - "weighted_margin": the same, with each output divided by the count of classes on its machine's smaller side.
        - "relative_distance": the nearest of `templates`.
        - "hinge", "exponential", "logit", "deviance" or "quadratic": the least mean loss over the machines that
          know the class.
        - "path": the likeliest branch at each node of a class tree. The code must be such a tree.
        - "auto": "hamming" for all pairs, "path" for a class tree, and otherwise "margin".

        With two classes and one machine, every choice but "relative_distance" gives the scores of "margin".
    templates : array-like of shape (n_classes, n_machines), optional
        Each class's mean outputs on its training rows. Only "relative_distance" needs them.

    Returns
    -------
    ndarray of shape (n_rows, n_classes)
        The scores. Distances and losses are negated, so the highest score always wins.

    Examples
    --------
    >>> decode([[1, 1, 0], [-1, 0, 1], [0, -1, -1]], [[0.2, 0.1, 3.0]], "hinge").round(3).tolist()
    [[-0.425, -0.3, -1.275]]
    """
    matrix, outputs = np.asarray(code), np.array(outputs, np.float64, ndmin=2)
    if matrix.ndim != 2 or not np.isin(matrix, (-1, 0, 1)).all():
        raise InputError("A code is a matrix whose entries are -1, 0 or +1.")
    if outputs.shape[1:] != matrix.shape[1:]:
        raise InputError(f"The code has {matrix.shape[1]} machines, but the outputs have the shape {outputs.shape}.")
    prepared = Code(matrix.astype(np.int8))
    if decoding == "relative_distance" and templates is None:
        raise InputError("relative_distance needs templates: each class's mean outputs.")
    decoder = DECODERS[choose_decoder(decoding, prepared)]
    return decoder(prepared, outputs.T, np.asarray(templates)).T
