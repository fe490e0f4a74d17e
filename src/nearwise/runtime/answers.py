"""Answers as tables: the likeliest classes, and sets of classes."""

import numpy as np
import pandas as pd

from nearwise.types import Array

SET_SEPARATOR = " | "


def ranked_classes(shares: Array, classes: Array, top: int) -> pd.DataFrame:
    left, numbers, columns = shares.copy(), np.arange(len(shares)), {}
    for place in range(1, min(top, len(classes)) + 1):
        best, suffix = left.argmax(axis=1), f"_{place}" if place > 1 else ""
        columns["prediction" + suffix], columns["confidence" + suffix] = classes[best], shares[numbers, best]
        left[numbers, best] = -1
    return pd.DataFrame(columns)


def class_sets(shares: Array, classes: Array, least: Array) -> list[list[object]]:
    """Each row's classes that have at least their `least` probability, the likeliest first."""
    members = (np.flatnonzero(row >= least) for row in shares)
    return [
        classes[own[np.argsort(-row[own], kind="stable")]].tolist() for row, own in zip(shares, members, strict=True)
    ]
