"""The linear read-out, with a softmax loss."""

import numpy as np
from scipy import optimize, special

from nearwise.pairwise.kernels import spread
from nearwise.pairwise.space import Space
from nearwise.runtime.machines import LinearMachine
from nearwise.types import Array


def fit_linear(space: Space, codes: Array, weights: Array, ridge: float) -> LinearMachine:
    """Logistic regression by L-BFGS. Stopping early only regularises it more.

    scikit-learn's would warn of that, and a warning cannot be silenced safely from one of several threads.
    """
    centre, scale = space.X.mean(axis=0, dtype=np.float64), np.sqrt(2 * spread(space))
    rows = np.column_stack([(space.X - centre) / scale, np.ones(len(codes))]).astype(np.float32)
    n_classes = codes.max() + 1
    shares, own = (weights / weights.sum()).astype(np.float32), (np.arange(len(codes)), codes)
    penalties = np.r_[np.full(len(centre), ridge * (2 if n_classes == 2 else 1) / weights.sum()), 0]

    def loss(point: Array) -> tuple[float, Array]:
        slopes = point.reshape(n_classes, -1)
        logs = special.log_softmax(rows @ slopes.T.astype(np.float32), axis=1)
        misses, pull = np.exp(logs), penalties * slopes
        misses[own] -= 1
        return np.vdot(pull, slopes) / 2 - shares @ logs[own], (pull + (misses.T * shares) @ rows).ravel()

    options = {"maxiter": 60, "gtol": 1e-4 * ridge**0.5, "ftol": 0}
    start = np.zeros(n_classes * rows.shape[1])
    found = optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options=options).x.reshape(n_classes, -1)
    slopes, intercepts = found[:, :-1] / scale, found[:, -1]
    return LinearMachine(slopes, intercepts - slopes @ centre)
