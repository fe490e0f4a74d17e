"""Code designs. Each gives a classes x machines matrix over {−1, 0, +1}; 0 leaves a class out of a machine.

`n_shift`, `tree` and `n_division` are reconstructions from the text of Ko (2005).
"""

import inspect
from collections.abc import Callable, Iterable
from itertools import product
from math import ceil, log2
from typing import Any

import numpy as np

from nearwise.arrays import generator
from nearwise.checks import check_choice, check_count
from nearwise.errors import InputError
from nearwise.types import Array, Data, Seed

MOST_ENTRIES = 2**28  # all pairs of 800 classes, or one machine for each of 16,000
MOST_MACHINES = 2**19


def _blank(classes: int, machines: int, fill: int) -> Array:
    if machines > MOST_MACHINES or classes * machines > MOST_ENTRIES:
        size = f"{machines:,}" if machines < 10**18 else f"about 10^{machines.bit_length() * 3 // 10}"
        raise InputError(
            f"This design needs {size} machines for {classes:,} classes, past the limit of {MOST_MACHINES:,} "
            f'machines or {MOST_ENTRIES:,} entries. Use code="opc", or ShortlistSVC.'
        )
    return np.full((classes, machines), fill, np.int8)


def _against_rest(classes: int, groups: list[Any]) -> Array:
    code = _blank(classes, len(groups), -1)
    for column, members in enumerate(groups):
        code[members, column] = 1
    return code


def _pairs(classes: int, second: int, others: int) -> Array:
    code = _blank(classes, classes * (classes - 1) // 2, others)
    i, j = np.nonzero(np.arange(classes)[:, None] < np.arange(classes))
    code[i, np.arange(len(i))], code[j, np.arange(len(j))] = 1, second
    return code


def opc(classes: int) -> Array:
    return _against_rest(classes, list(range(classes)))


def all_pairs(classes: int) -> Array:
    return _pairs(classes, -1, 0)


def cc(classes: int) -> Array:
    return _pairs(classes, 1, -1)


def n_shift(classes: int, n: int = 2) -> Array:
    _check_below("n", n, classes)
    return np.hstack([opc(classes), _against_rest(classes, [(k + np.arange(n)) % classes for k in range(classes)])])


def tree(classes: int) -> Array:
    nodes = [np.arange(classes)]
    for node in nodes:  # the loop also visits the nodes that it appends, so the tree grows breadth first
        if len(node) > 1:
            nodes += np.array_split(node, 2)
    return _against_rest(classes, nodes[1:])


def n_division(classes: int, n: int = 2) -> Array:
    _check_below("n", n, classes)
    code = _blank(classes, classes * n, 0)
    for k in range(classes):
        for part, others in enumerate(np.array_split(np.arange(k + 1, k + classes) % classes, n)):
            code[k, k * n + part], code[others, k * n + part] = 1, -1
    return code


def exhaustive(classes: int) -> Array:
    code = _blank(classes, 2 ** (classes - 1) - 1, 1)
    code[1:] = 2 * (np.arange(code.shape[1]) >> np.arange(classes - 1)[::-1, None] & 1) - 1
    return code


def ternary_complete(classes: int) -> Array:
    code = _blank(classes, (3**classes - 2 ** (classes + 1) + 1) // 2, 0)
    columns = np.array(list(product((1, -1, 0), repeat=classes)), np.int8)
    code[:] = columns[(first_signs(columns) > 0) & (columns.min(axis=1) < 0)].T
    return code


def ordinal(classes: int) -> Array:
    return _against_rest(classes, [slice(j + 1, None) for j in range(classes - 1)])


def hadamard(classes: int) -> Array:
    code = _blank(classes, 2 ** ceil(log2(classes)) - 1, 1)
    columns = np.arange(1, code.shape[1] + 1)
    for k in range(classes):
        code[k, np.bitwise_count(k & columns) % 2 == 1] = -1
    return code


def dense_random(classes: int, size: int | None = None, random_state: Seed = None) -> Array:
    size = ceil(10 * log2(classes)) if size is None else size
    return _best_draw(classes, size, (1, -1), exhaustive, random_state)


def sparse_random(classes: int, size: int | None = None, random_state: Seed = None) -> Array:
    size = ceil(15 * log2(classes)) if size is None else size
    return _best_draw(classes, size, (1, -1, 0, 0), ternary_complete, random_state)


def _best_draw(classes: int, size: int, entries: tuple, complete: Callable, random_state: Seed) -> Array:
    """Of many draws of distinct columns, the one whose nearest two rows are farthest apart."""
    _blank(classes, check_count("size", size), 0)
    rng = generator(random_state)
    splits = complete(classes).T if len(set(entries)) ** min(classes, 20) < 64 * size else None

    def draw() -> Array:
        if splits is not None:  # there are so few possible columns that random ones would mostly repeat
            return splits[np.sort(rng.permutation(len(splits))[:size])].T
        columns = np.empty((0, classes), np.int8)
        while len(columns) < size:
            fresh = rng.choice(np.array(entries, np.int8), (size + 8, classes))
            columns = np.vstack([columns, fresh[(fresh.max(axis=1) > 0) & (fresh.min(axis=1) < 0)]])
            columns = columns[distinct_columns(columns)[0]]
        return columns[:size].T

    draws = [draw() for _ in range(int(np.clip(2**28 // (classes**2 * size), 4, 64)))]
    if not (valid := [code for code in draws if _flaw(code) is None]):
        raise InputError(f"{size} random machines are too few to tell {classes} classes apart. Raise size.")
    return np.ascontiguousarray(max(valid, key=minimum_distance))


def class_tree(classes: int, centroids: Data | None = None) -> Array:
    if centroids is None or np.ndim(centroids) != 2 or len(centroids) != classes:
        raise InputError("class_tree comes from the data: give centroids=, with one row for each class.")
    code, nodes = _blank(classes, classes - 1, 0), [np.arange(classes)]
    centroids = np.asarray(centroids, np.float64)
    for column, node in enumerate(nodes):
        left, right = (node[half] for half in _halves(centroids[node]))
        code[left, column], code[right, column] = 1, -1
        nodes += [half for half in (left, right) if len(half) > 1]
    return code


def _halves(points: Array) -> list[Array]:
    """Balanced 2-means, started along the direction of most spread."""
    points = points - points.mean(axis=0)
    side = points @ points[np.argmax(np.einsum("ij,ij->i", points, points))]
    if len(points) > 2:
        for _ in range(6):  # power iteration finds the direction of most spread
            side = points @ ((side / (np.abs(side).max() or 1)) @ points)
        for _ in range(6):  # each step turns the direction towards the mean of the upper half
            side = points @ ((side > np.median(side)) @ points)
    return np.array_split(np.argsort(-side, kind="stable"), 2)


DESIGNS: dict[str, Callable[..., Array]] = {
    design.__name__: design
    for design in (
        *(opc, all_pairs, cc, n_shift, tree, n_division, exhaustive, ternary_complete),
        *(ordinal, dense_random, sparse_random, hadamard, class_tree),
    )
}


def code_matrix(code: str | Data, n_classes: int, **options: Any) -> Array:
    """Build the matrix of a named output code, or check a matrix of your own.

    The matrix has a row for each class and a column for each binary machine. +1 and −1 are the machine's two sides,
    and 0 leaves a class out. "n_shift", "tree" and "n_division" are our reconstructions from the text of Ko (2005).
    A design of more than 524,288 machines or 2²⁸ entries is refused.

    Parameters
    ----------
    code : str or array-like of shape (n_classes, n_machines)
        A matrix over {−1, 0, +1}, or a design. In a matrix, each column needs a +1 and a −1, and the rows must
        differ and not be all 0. For K classes, each machine of a design separates:

        - "opc": one class from the rest. K machines.
        - "all_pairs": one class from one other. K(K − 1)/2 machines.
        - "cc": a pair of classes from the rest. K(K − 1)/2 machines.
        - "n_shift": one class, or `n` consecutive classes, from the rest. 2K machines.
        - "tree": a node of a tree that halves the classes, from the rest. 2K − 2 machines.
        - "n_division": one class from one of `n` runs of the others. nK machines.
        - "exhaustive": any two-way split. 2^(K − 1) − 1 machines.
        - "ternary_complete": any split that may leave classes out. (3^K − 2^(K + 1) + 1)/2 machines.
        - "ordinal": the classes up to one from those after it. K − 1 machines.
        - "dense_random": a random split of all classes. Up to ⌈10·log₂ K⌉ machines.
        - "sparse_random": a random split of about half the classes. Up to ⌈15·log₂ K⌉ machines.
        - "hadamard": the two signs of a column of a Sylvester matrix. 2^⌈log₂ K⌉ − 1 machines.
        - "class_tree": the two halves of a group of nearby classes. K − 1 machines.
    n_classes : int
        The count of classes, at least 2. With two, every design is one machine, positive for the second class.
    **options : dict
        "n_shift" and "n_division" take `n`, which is 2 by default. The random designs take `size`, their count of
        machines, and `random_state`; of many draws they keep the one whose nearest two rows are farthest apart.
        "class_tree" needs `centroids`, with a row for each class.

    Returns
    -------
    ndarray of shape (n_classes, n_machines)
        The code, as int8.

    Examples
    --------
    >>> code_matrix("all_pairs", 3).tolist()
    [[1, 1, 0], [-1, 0, 1], [0, -1, -1]]
    """
    n_classes = check_count("n_classes", n_classes, 2)
    if not isinstance(code, str):
        return _checked(code, n_classes)
    if unknown := options and set(options) - set(design_options(code)):
        allowed = ", ".join(design_options(code)) or "none"
        raise InputError(f"The design {code} has no option {min(unknown)!r}. Its options: {allowed}.")
    check_choice("code", code, DESIGNS)
    return np.array([[-1], [1]], np.int8) if n_classes == 2 else DESIGNS[code](n_classes, **options)


def design_options(name: str) -> Iterable[str]:
    check_choice("code", name, DESIGNS)
    design = inspect.unwrap(DESIGNS[name]).__code__
    return design.co_varnames[1 : design.co_argcount]


def _check_below(name: str, value: int, classes: int) -> None:
    if check_count(name, value) >= classes:
        raise InputError(f"{name} must be below the count of classes, {classes}, not {value}.")


def _checked(code: Data, classes: int) -> Array:
    matrix = np.asarray(code, object if np.ndim(code) == 0 else None)
    if matrix.ndim != 2 or len(matrix) != classes or not matrix.size:
        raise InputError(f"A code needs one row for each of the {classes} classes, not shape {matrix.shape}.")
    if not np.isin(matrix, (-1, 0, 1)).all():
        raise InputError("A code's entries must be -1, 0 or +1.")
    if flaw := _flaw(matrix := matrix.astype(np.int8)):
        raise InputError(f"This code cannot be used: {flaw}.")
    return matrix


def _flaw(code: Array) -> str | None:
    if len(bad := np.flatnonzero((code.max(axis=0) < 1) | (code.min(axis=0) > -1))):
        return f"column {bad[0]} needs both a +1 and a -1"
    if len(bad := np.flatnonzero(~code.any(axis=1))):
        return f"row {bad[0]} is all 0, so no machine learns that class"
    seen: dict[bytes, int] = {}
    for k, word in enumerate(code):
        if (first := seen.setdefault(word.tobytes(), k)) != k:
            return f"rows {first} and {k} are equal, so those classes cannot be told apart"
    return None


def first_signs(columns: Array) -> Array:
    return columns[np.arange(len(columns)), (columns != 0).argmax(axis=1)]


def distinct_columns(columns: Array) -> tuple[Array, Array]:
    """Of machines x classes signs: the first of each set of repeated or mirrored machines, and each one's set."""
    upright = np.ascontiguousarray(columns * first_signs(columns)[:, None])
    words = upright.view(f"V{upright.shape[1]}").ravel().tolist()
    seen = dict[bytes, int]()
    same_as = np.array([seen.setdefault(word, place) for place, word in enumerate(words)])
    firsts = np.flatnonzero(same_as == np.arange(len(words)))
    return firsts, np.searchsorted(firsts, same_as)


def minimum_distance(code: Array) -> float:
    """The least distance between two rows. A position with a 0 counts one half."""
    words = code.astype(np.float32)
    agreement = words @ words.T
    np.fill_diagonal(agreement, -np.inf)
    return float(code.shape[1] - agreement.max()) / 2
