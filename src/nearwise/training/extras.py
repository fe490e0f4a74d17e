"""More to learn from when examples are few: the classes' names, and shifted copies of images."""

import re
from dataclasses import replace

import numpy as np

from nearwise.data.origins import Origin, as_words, name_numbers
from nearwise.data.rows import Rows
from nearwise.data.training import TrainingData
from nearwise.features.gradients import shifted_copies
from nearwise.selection.problem import Problem
from nearwise.types import Array

_FEW_EXAMPLES = 50  # of a class; beside more, its name adds nothing


def augmented(problem: Problem) -> Problem:
    data, rows = problem.data, problem.data.rows
    if rows.gradients is not None and not rows.schema.colour:
        images, sources = (each[len(data) :] for each in shifted_copies(rows.numbers))
        shifted = replace(rows.take(sources), numbers=images, gradients=None)
        return problem.extended(shifted, data.codes[sources], data.numbers[sources], Origin.SHIFTED, sources)
    codes, names = class_names(data)
    if not len(codes):
        return problem
    firsts = np.unique(data.codes, return_index=True)[1][codes]
    return problem.extended(
        Rows.of_texts(rows.schema, names), codes, name_numbers(data.numbers[firsts]), Origin.CLASS_NAME
    )


def class_names(data: TrainingData) -> tuple[Array, list[str]]:
    """Where the rows are only text, a name such as card_not_working is one more example of its class."""
    if not data.rows.schema.is_text:
        return np.zeros(0, int), []
    names = [as_words(name) for name in data.classes]
    wordy = np.array([_is_wordy(name) for name in names])
    codes = np.flatnonzero(wordy & (np.bincount(data.codes) < _FEW_EXAMPLES) & (wordy.mean() >= 0.5))
    codes = np.setdiff1d(codes, data.codes[data.origins == Origin.CLASS_NAME])  # the user may have given it as a row
    return codes, [names[code] for code in codes]


def _is_wordy(name: str) -> bool:
    """Codes such as "c12" and "ab" say nothing. Two letters of other scripts may be a whole word."""
    return len(name) > (2 if name.isascii() else 1) and not re.search(r"\d", name)
