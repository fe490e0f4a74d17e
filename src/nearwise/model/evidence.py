"""What held-out rows say of a fitted method. The same code serves every method."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nearwise.data.training import TrainingData
from nearwise.errors import InputError
from nearwise.estimator import Needs
from nearwise.model.calibration import Calibration
from nearwise.model.estimate import Estimate, goal_weights
from nearwise.model.fitted import Fitted
from nearwise.model.inputs import Inputs
from nearwise.model.methods import Recipe
from nearwise.model.training import Prepared
from nearwise.softmax import softmax
from nearwise.types import Array

ENOUGH_ROWS, _FEW_ROWS = 2000, 50
Folds = Iterable[tuple[Fitted, Array]]  # a method that was fitted without some rows, and those rows


class Evidence(NamedTuple):
    estimate: Estimate | None = None
    calibration: Calibration | None = None


def evidence_for(goal: str, prepared: Prepared, recipe: Recipe, fitted: Fitted) -> Evidence:
    """From the rows that the method held out itself, or else from folds in which it does all its tuning again."""
    if own := fitted.estimator.held_out():
        rows = prepared.augmented[2][own.rows] if recipe.augments else own.rows
        return _weighed(goal, prepared.data, rows, softmax(own.logits), own.right)
    count, enough = (3, 1000) if recipe.needs.tunes and len(prepared.data) < ENOUGH_ROWS else (5, ENOUGH_ROWS)
    if len(prepared.data) < min(ENOUGH_ROWS, _FEW_ROWS * len(prepared.data.classes)):
        count = 10  # with so few rows of each class, a model that lacks a fifth of them is a much worse one
    return evidence_of(goal, prepared.data, prepared.inputs, prepared.folds(recipe, count, enough))


def evidence_of(goal: str, data: TrainingData, inputs: Inputs, folds: Folds) -> Evidence:
    rows, shares, right = [np.zeros(0, int)], [], [np.zeros(0, bool)]
    for fitted, test in folds:
        queries, known = inputs.take(test), np.searchsorted(data.classes, fitted.estimator.classes_)
        if fitted.estimator.gives_probabilities():
            shares.append(np.zeros((len(test), len(data.classes)), np.float32))
            shares[-1][:, known] = fitted.probabilities(queries)
        answers = data.classes[shares[-1].argmax(axis=1)] if shares else fitted.predict(queries)
        rows.append(test)
        right.append(answers == data.labels[test])
    return _weighed(goal, data, np.concatenate(rows), np.vstack(shares) if shares else None, np.concatenate(right))


def _weighed(goal: str, data: TrainingData, rows: Array, shares: Array | None, right: Array) -> Evidence:
    if not len(rows):
        return Evidence()
    truth = data.codes[rows]
    estimate = Estimate.of(goal, truth, right, rows if data.groups is None else data.groups[rows], data.codes)
    return Evidence(
        estimate,
        None if shares is None else Calibration.fit(shares.astype(np.float64), truth, goal_weights(goal, truth)),
    )


def frozen_folds(prepared: Prepared, recipe: Recipe, fitted: Fitted) -> Folds:
    """Tuning again in each fold would change the scale of the scores."""
    frozen = replace(recipe, estimator=fitted.estimator.frozen(), needs=Needs((fitted.form,)))
    return prepared.folds(frozen, 5 if len(prepared.data) > ENOUGH_ROWS else 10, ENOUGH_ROWS)


def reject_threshold(inputs: Inputs, folds: Folds, rate: float) -> float:
    """The quantile of familiarity among held-out rows of known classes."""
    found = [fitted.familiarity(inputs.take(test)) for fitted, test in folds]
    if not found:
        raise InputError("To set a reject threshold, some classes need at least two different rows.")
    return float(np.quantile(np.concatenate(found), rate, method="lower"))
