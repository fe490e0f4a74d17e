"""From held-out scores to the estimate, the probabilities and the thresholds. The same code serves every method."""

from dataclasses import replace

import numpy as np
from scipy import optimize

from nearwise.arrays import evenly
from nearwise.data.training import TrainingData
from nearwise.runtime.calibration import Calibration, calibrated
from nearwise.runtime.decision import Decision
from nearwise.runtime.estimate import Estimate, goal_weights
from nearwise.runtime.familiarity import BLANK
from nearwise.selection.folds import HeldOut
from nearwise.softmax import softmax
from nearwise.types import Array

_FLOORS = (1e-30, 1e-4, 1e-2, 1e-1)  # that are tried under the probabilities
_LEAST_FACTOR, _MOST_FACTOR = 1e-3, 5.0  # on the logits
_MOST_UNTESTED = 0.5  # with more, an estimate would say more about the count of rows than about the model


def decide(decision: Decision, data: TrainingData, held_out: HeldOut, goal: str) -> Decision:
    """Fill in what the held-out rows show. Rows that are alone in their class cannot be tested, and count as wrong."""
    if not len(held_out.truth):
        return decision
    untested = untested_rows(data, len(held_out.truth), goal)
    right = held_out.answers == held_out.truth
    estimate = estimate_of(data, held_out.truth, right, held_out.clusters, untested, goal)
    decision = replace(decision, estimate=estimate if estimate.untested <= _MOST_UNTESTED else None)
    if held_out.probabilities is None or held_out.familiarity is None:
        return decision
    familiarities = np.sort(held_out.familiarity[held_out.familiarity > BLANK])
    decision = replace(decision, familiarities=familiarities if len(familiarities) else None)
    raw = held_out.probabilities.astype(np.float64)
    floor, factor = _floor_and_factor(raw, held_out.truth, goal_weights(goal, held_out.truth))
    probabilities = decision.faded(calibrated(raw, floor, factor), held_out.familiarity)
    confidences, true_shares = probabilities.max(axis=1), probabilities[np.arange(len(raw)), held_out.truth]

    # An untested row is taken to be as confident as the wrong answers were, and to give its own class no chance.
    wrong = np.sort(confidences[~right] if not right.all() else confidences.min(keepdims=True))
    confidences = np.r_[confidences, np.quantile(wrong, (np.arange(len(untested)) + 0.5) / max(len(untested), 1))]
    true_shares, truth = np.r_[true_shares, np.zeros(len(untested))], np.r_[held_out.truth, data.codes[untested]]
    surest, least_likely = np.argsort(-confidences, kind="stable"), np.argsort(true_shares, kind="stable")
    independent = Estimate.of("accuracy", held_out.truth, right, held_out.clusters, held_out.truth).rows
    calibration = Calibration(
        floor,
        factor,
        confidences[surest],
        np.r_[right, np.zeros(len(untested), bool)][surest],
        true_shares[least_likely],
        truth[least_likely] if goal == "balanced" else None,
        design_effect=round(len(right) / independent, 6),
        cluster_size=round(len(right) / independent, 6),
    )
    return replace(decision, calibration=calibration)


def untested_rows(data: TrainingData, n_tested: int, goal: str) -> Array:
    """As large a share of the untestable rows as was tested of the others. If each class counts the same, all."""
    rows = data.untestable
    if goal == "balanced":
        return rows
    return evenly(rows, round(len(rows) * n_tested / max(len(data.own) - len(rows), 1)))


def estimate_of(
    data: TrainingData, truth: Array, right: Array, clusters: Array, untested: Array, goal: str
) -> Estimate:
    truth, right = np.r_[truth, data.codes[untested]], np.r_[right, np.zeros(len(untested), bool)]
    estimate = Estimate.of(goal, truth, right, np.r_[clusters, data.clusters[untested]], data.codes[data.own])
    weights = goal_weights(goal, truth)
    return replace(estimate, untested=float(weights[len(truth) - len(untested) :].sum() / weights.sum()))


def _floor_and_factor(raw: Array, truth: Array, weights: Array) -> tuple[float, float]:
    """The factor on the logits makes the mean confidence the accuracy. The floor is the one with the least log loss."""
    # One more row is taken to be answered by chance, so that no mistakes never give probability 1.
    accuracy = np.average(raw.argmax(axis=1) == truth, weights=weights)
    accuracy = (accuracy * len(truth) + 1 / raw.shape[1]) / (len(truth) + 1)
    tried = []
    for floor in _FLOORS:
        logits = np.log(raw + floor)
        factor = _factor_for(logits, weights, accuracy)
        loss = -np.average(np.log(softmax(logits, factor)[np.arange(len(truth)), truth]), weights=weights)
        tried.append((loss, floor, factor))
    return min(tried)[1:]


def _factor_for(logits: Array, weights: Array, mean_confidence: float) -> float:
    gaps = (logits - logits.max(axis=1, keepdims=True)).astype(np.float32)

    def excess(log_factor: float) -> float:
        confidences = 1 / np.exp(np.float32(np.exp(log_factor)) * gaps).sum(axis=1)
        return float(np.average(confidences, weights=weights) - mean_confidence)

    low, high = np.log([_LEAST_FACTOR, _MOST_FACTOR])
    if excess(low) > 0:
        return _LEAST_FACTOR
    return _MOST_FACTOR if excess(high) < 0 else float(np.exp(optimize.brentq(excess, low, high, xtol=0.01)))
