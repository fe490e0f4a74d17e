"""More to learn from when examples are few: the classes' names, and rows without labels."""

import re

import numpy as np
from scipy import sparse

from nearwise.data.rows import Rows, stacked
from nearwise.data.training import TrainingData
from nearwise.features.encoders.table import encoded_by
from nearwise.hubness.reductions import Finder
from nearwise.kernel.classifier import LearnedKernelClassifier
from nearwise.model.inputs import Inputs
from nearwise.pairwise.space import Space
from nearwise.progress import announce
from nearwise.types import Array

_FEW_EXAMPLES = 50  # of a class; beside more, its name adds nothing
_NEIGHBOURS, _STEPS, _PASSED_ON = 10, 20, 0.7
_DOUBTFUL = 0.1  # the share of unlabelled rows that are left out
REDUCTION: str | None = None


def with_class_names(data: TrainingData) -> TrainingData:
    """Where the rows are only text, a name such as card_not_working is one more example of its class."""
    rows = data.rows
    if not rows.texts.size or rows.numbers.shape[1] or rows.categories.size:
        return data
    names = [re.sub(r"[_\W]+|(?<=[a-z])(?=[A-Z])", " ", str(name)).strip().lower() for name in data.classes]
    wordy = np.array(
        [len(name) > 1 and not re.search(r"\d", name) and (len(name) > 2 or not name.isascii()) for name in names]
    )
    sizes = np.bincount(data.codes, minlength=len(names))
    codes = np.flatnonzero(wordy & (sizes > 0) & (sizes < _FEW_EXAMPLES))
    if not len(codes) or wordy.mean() < 0.5:
        return data
    texts = np.full((len(codes), rows.texts.shape[1]), "", object)
    texts[:, 0] = [names[code] for code in codes]
    named = Rows(rows.schema, np.empty((len(codes), 0)), np.empty((len(codes), 0), int), texts)
    return data.with_extras(encoded_by(named, list(rows.encoded)), codes)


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


def learn_from_unlabelled(
    estimator: LearnedKernelClassifier, inputs: Inputs, data: TrainingData, others: Inputs
) -> TrainingData:
    """Label other rows by spreading, and fit the members again with those that got a clear label."""
    announce("Spreading labels")
    both = Inputs(stacked([inputs.rows, others.rows]), inputs.preprocessor)
    shares = spread_labels(both.space, data.codes, estimator.predict_proba(others.views))
    clear = np.flatnonzero(shares.max(axis=1) >= np.quantile(shares.max(axis=1), _DOUBTFUL))
    more = data.with_extras(others.rows.take(clear), shares[clear].argmax(axis=1))
    estimator.refit(both.views[np.r_[: len(data), len(data) + clear]], more)
    return more
