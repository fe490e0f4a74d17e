"""Class probabilities by coupling: a sigmoid for each machine, then the distribution that fits them best."""

import numpy as np
from scipy.special import expit

from nearwise.coding.code import Code
from nearwise.types import Array

_EDGE = 1e-7


def fit_sigmoids(count: int, machine: Array, output: Array, positive: Array) -> Array:
    """Platt's (slope, offset) for each machine, from its held-out outputs. No slope is negative."""

    def total(values: Array) -> Array:
        return np.bincount(machine, values, count)

    ups, downs = total(positive), total(~positive)
    target = np.where(positive, ((ups + 1) / (ups + 2))[machine], (1 / (downs + 2))[machine])

    def loss(slope: Array, offset: Array) -> Array:
        z = slope[machine] * output + offset[machine]
        return total(np.logaddexp(0, z) - target * z)

    slope = np.full(count, 1e-3)
    offset = np.log((ups + 1) / (downs + 1))
    pace = np.ones(count)
    best = loss(slope, offset)
    for _ in range(50):  # Newton's method for all machines at once; a step that does not help is halved
        p = expit(slope[machine] * output + offset[machine])
        weight, miss = p * (1 - p), p - target
        aa = total(weight * output**2) + 1e-9
        ab = total(weight * output)
        bb = total(weight) + 1e-9
        ga, gb = total(miss * output), total(miss)
        new_slope = np.maximum(slope - pace * (bb * ga - ab * gb) / (aa * bb - ab**2), 1e-3)
        new_offset = offset - (pace * gb + ab * (new_slope - slope)) / bb
        if max(np.abs(new_slope - slope).max(), np.abs(new_offset - offset).max()) < 1e-4:
            break
        better = (new := loss(new_slope, new_offset)) <= best
        slope[better] = new_slope[better]
        offset[better] = new_offset[better]
        best[better] = new[better]
        pace = np.where(better, 1.0, pace / 2)
    return np.stack([slope, offset], axis=1)


def couple(code: Code, chances: Array, class_counts: Array) -> Array:
    """Classes x queries probabilities from each machine's chance of +1, machines x queries."""
    chances = np.clip(chances, _EDGE, 1 - _EDGE)
    if code.is_all_pairs:
        return wu_lin_weng(code, chances)
    return hastie_tibshirani(code, chances, class_counts @ np.abs(code.matrix))


def hastie_tibshirani(code: Code, chances: Array, machine_rows: Array) -> Array:
    """Iterative scaling (Hastie and Tibshirani 1998), for any code as in Zadrozny (2001)."""
    (positive, negative), rows = code.sides, machine_rows[:, None]
    ups = np.maximum(code.matrix.T, 0.0)
    downs = np.maximum(-code.matrix.T, 0.0)

    def credit(shares: Array) -> Array:
        return positive @ (rows * shares) + negative @ (rows * (1 - shares))

    wanted = credit(chances)
    p = np.full(wanted.shape, 1 / len(wanted))
    moving = np.arange(chances.shape[1])  # each query stops by itself, so that the batch does not matter
    for _ in range(1000):
        now = p[:, moving]
        up = ups @ now
        new = np.maximum(now * wanted[:, moving] / credit(up / (up + downs @ now)), 1e-200)
        p[:, moving] = new = new / new.sum(axis=0)
        if not len(moving := moving[np.abs(new - now).max(axis=0) > 1e-7]):
            break
    return p


def wu_lin_weng(code: Code, chances: Array) -> Array:
    """The second method of Wu, Lin and Weng (2004): one linear solve for each query."""
    classes = len(code.matrix)
    first = code.matrix.argmax(axis=0)
    second = code.matrix.argmin(axis=0)
    beats = np.zeros((chances.shape[1], classes, classes))
    beats[:, first, second] = chances.T
    beats[:, second, first] = 1 - chances.T
    Q = -beats * beats.transpose(0, 2, 1)
    Q[:, np.arange(classes), np.arange(classes)] = (beats**2).sum(axis=1)
    # Adding 1 to every entry leaves the minimum on Σp = 1 where it is, and makes Q invertible.
    p = np.maximum(np.linalg.solve(Q + 1, np.ones((classes, 1)))[..., 0], 1e-200)
    return (p / p.sum(axis=1, keepdims=True)).T
