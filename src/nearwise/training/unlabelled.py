"""Self-training: guess labels for unlabelled rows, and learn from those too."""

import numpy as np
from scipy import sparse

from nearwise.data.copies import find_copies
from nearwise.data.origins import Origin, unlabelled_numbers
from nearwise.data.rows import Rows, stacked
from nearwise.hubness.reductions import Finder
from nearwise.pairwise.space import Space
from nearwise.progress import announce
from nearwise.runtime.blend import Blend
from nearwise.runtime.inputs import Inputs
from nearwise.runtime.members import aligned
from nearwise.selection.problem import Problem
from nearwise.types import Array

_NEIGHBOURS, _STEPS, _PASSED_ON = 10, 20, 0.7
_DOUBTFUL = 0.1  # the share of unlabelled rows that are left out
REDUCTION: str | None = None


def without_labelled(unlabelled: Rows, labelled: Rows) -> Rows | None:
    """A row whose true label is known needs no guess. It is a copy of a labelled row, or equals the one of its id."""
    copies = find_copies(stacked([labelled, unlabelled]))
    same = copies.equal if copies.groups is None else copies.groups
    known = np.isin(same[len(labelled) :], same[: len(labelled)])
    if copies.groups is None:
        known &= unlabelled.related_to(labelled)
    return None if known.all() else unlabelled.take(np.flatnonzero(~known))


def with_guesses(problem: Problem, teachers: Array, blend: Blend, unlabelled: Rows, usable: Array) -> Problem:
    """With those `usable` unlabelled rows that get a clear label. Only the rows of `teachers` pass theirs on."""
    if not len(usable):
        return problem
    announce("Spreading labels")
    others, known = Inputs(unlabelled.take(usable), problem.features), problem.inputs.take(teachers)
    both = Inputs(stacked([known.rows, others.rows]), problem.features)
    guesses = aligned(blend.probabilities(others), blend.classes, problem.data.classes, absent=0)
    probabilities = spread_labels(both.space, problem.data.codes[teachers], guesses)
    confidences = probabilities.max(axis=1)
    clear = np.flatnonzero(confidences >= np.quantile(confidences, _DOUBTFUL))
    codes, numbers = probabilities[clear].argmax(axis=1), unlabelled_numbers(len(unlabelled))[usable[clear]]
    return problem.under(problem.features).extended(others.rows.take(clear), codes, numbers, Origin.UNLABELLED)


def spread_labels(space: Space, known: Array, guesses: Array) -> Array:
    """Probabilities for the rows after the `known` ones: the model's `guesses`, passed on over the neighbour graph."""
    k = min(_NEIGHBOURS, len(space) - 1)
    lists = Finder(space, REDUCTION, None).lists(k)[1]
    links = sparse.csr_array((np.ones(lists.size), lists.ravel(), np.arange(0, lists.size + 1, k)), (len(space),) * 2)
    links = links + links.T + 2 * links.multiply(links.T)  # mutual neighbours count most
    links = sparse.diags_array(1 / links.sum(axis=1)) @ links
    shares = start = np.vstack([np.eye(guesses.shape[1])[known], guesses])
    for _ in range(_STEPS):
        shares = _PASSED_ON * (links @ shares) + (1 - _PASSED_ON) * start
        shares[: len(known)] = start[: len(known)]
    return shares[len(known) :]
