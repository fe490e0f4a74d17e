"""Answers as tables: the likeliest classes, sets of classes, and the reasons for an answer."""

import numpy as np
import pandas as pd

from nearwise.arrays import spans
from nearwise.data.training import TrainingData
from nearwise.model.examples import Examples
from nearwise.model.fitted import Fitted
from nearwise.model.inputs import Inputs
from nearwise.pairwise.device import to_host
from nearwise.types import Array

SET_SEPARATOR = " | "


def ranked_classes(shares: Array, classes: Array, top: int) -> pd.DataFrame:
    left, numbers, columns = shares.copy(), np.arange(len(shares)), {}
    for place in range(1, min(top, len(classes)) + 1):
        best, suffix = left.argmax(axis=1), f"_{place}" if place > 1 else ""
        columns["prediction" + suffix], columns["confidence" + suffix] = classes[best], shares[numbers, best]
        left[numbers, best] = -1
    return pd.DataFrame(columns)


def class_sets(shares: Array, classes: Array, least: float) -> list[list[object]]:
    """Each row's classes that have at least this probability, the likeliest first."""
    members = (np.flatnonzero(row >= least) for row in shares)
    return [
        classes[own[np.argsort(-row[own], kind="stable")]].tolist() for row, own in zip(shares, members, strict=True)
    ]


def explained(fitted: Fitted, examples: Examples, queries: Inputs, top: int, training: TrainingData) -> pd.DataFrame:
    """Rows of the answer's class come first. Where the model's centres are no training rows, the nearest stand in."""
    estimator, tables = fitted.estimator, []
    for cut in spans(len(queries), 2**22 // len(training) + 1):
        some = queries.take(np.arange(cut.start, cut.stop))
        answers = fitted.predict(some)
        parts = estimator.contributions(some.views, len(training)) if examples.whole else None
        order = parts
        if order is None:
            keys = Inputs(training.rows, queries.preprocessor).space.rough_keys(some.space.X)
            order = -to_host(keys).astype(np.float64)
        order = order - 2 * np.ptp(order) * (training.labels != answers[:, None])
        best = np.argsort(-order, axis=1, kind="stable")[:, :top]
        table = pd.DataFrame({"query": np.arange(cut.start, cut.stop), "prediction": answers}).loc[
            np.arange(len(best)).repeat(best.shape[1])
        ]
        shares = np.nan if parts is None else np.take_along_axis(parts, best, axis=1).ravel()
        tables.append(
            table.assign(**examples.described(best.ravel()), label=training.labels[best.ravel()], contribution=shares)
        )
    return pd.concat(tables, ignore_index=True)
