"""From held-out scores to the estimate, the probabilities and the thresholds. The same code serves every method."""

import numpy as np

from nearwise.data.training import TrainingData
from nearwise.errors import InputError
from nearwise.runtime.calibration import Calibration
from nearwise.runtime.decision import Decision
from nearwise.runtime.estimate import Estimate, goal_weights
from nearwise.selection.folds import HeldOut


def decide(data: TrainingData, held_out: HeldOut, goal: str, reject: float | None) -> Decision:
    if not len(held_out.truth):
        if reject is not None:
            raise InputError("To set a reject threshold, some classes need at least two different rows.")
        return Decision()
    truth = held_out.truth
    estimate = Estimate.of(goal, truth, held_out.answers == truth, held_out.groups, data.codes[data.own])
    calibration = least_familiarity = None
    if held_out.probabilities is not None:
        calibration = Calibration.fit(held_out.probabilities.astype(np.float64), truth, goal_weights(goal, truth))
    if reject is not None and held_out.familiarity is not None:
        least_familiarity = float(np.quantile(held_out.familiarity, reject, method="lower"))
    return Decision(estimate, calibration, least_familiarity)
