"""The rows that the default model keeps: on their way into the model, and back out for an update."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from nearwise.arrays import evenly
from nearwise.data.images import SHRUNK_SIDE
from nearwise.data.origins import Origin, unlabelled_numbers
from nearwise.data.rows import Rows, stacked
from nearwise.data.training import TrainingData
from nearwise.runtime.examples import Examples, StoredRows
from nearwise.runtime.predictor import Predictor
from nearwise.types import is_sparse

MOST_BYTES = 2**27
SAMPLE = 2000  # rows that are kept of a larger set, to explain answers and to tell remote rows


class Kept(NamedTuple):
    data: TrainingData  # the user's labelled rows, with all their copies
    unlabelled: Rows | None = None


def is_too_large(kept: Kept) -> bool:
    parts = [kept.data.rows] if kept.unlabelled is None else [kept.data.rows, kept.unlabelled]
    return len(kept.data) > SAMPLE and sum(map(_bytes, parts)) > MOST_BYTES


def _bytes(rows: Rows) -> int:
    vectors = sum(each.nbytes for each in rows.encoded.values() if not is_sparse(each))
    if rows.schema.images:
        return vectors + len(rows) * SHRUNK_SIDE**2
    return vectors + (rows.numbers.data if is_sparse(rows.numbers) else rows.numbers).nbytes


def examples_of(kept: Kept, fitted: TrainingData, whole: bool) -> Examples:
    """`fitted` has the rows that trained, with the classes' names and the guessed labels."""
    if len(fitted.classes) < len(kept.data.classes):  # a class with a weight of 0 is as if it were not there
        kept = kept._replace(data=kept.data.subset(np.flatnonzero(np.isin(kept.data.labels, fitted.classes))))
    if not whole:
        some = evenly(np.flatnonzero((fitted.numbers >= 0) & (fitted.origins != Origin.SHIFTED)), SAMPLE)
        sample = StoredRows.of(fitted.rows.take(some))
        return Examples(
            sample, fitted.codes[some], fitted.numbers[some], fitted.origins[some], np.ones(len(some), bool), False
        )
    parts = [(kept.data.rows, kept.data.numbers, Origin.GIVEN)]
    if kept.unlabelled is not None:
        parts.append((kept.unlabelled, unlabelled_numbers(len(kept.unlabelled)), Origin.UNLABELLED))
    if len(names := np.flatnonzero((fitted.origins == Origin.CLASS_NAME) & (fitted.numbers < 0))):
        parts.append((fitted.rows.take(names), fitted.numbers[names], Origin.CLASS_NAME))
    numbers = np.concatenate([own for _, own, _ in parts])
    origins = np.concatenate([np.full(len(rows), origin, np.int8) for rows, _, origin in parts])
    unshifted = np.flatnonzero(fitted.origins != Origin.SHIFTED)
    places = pd.Index(fitted.numbers[unshifted]).get_indexer(numbers)
    codes = fitted.codes[unshifted][places]
    codes[: len(kept.data)] = kept.data.codes
    rows = stacked([rows for rows, _, _ in parts]) if len(parts) > 1 else kept.data.rows
    return Examples(StoredRows.of(rows), codes, numbers, origins, places >= 0, True)


def kept_by(predictor: Predictor) -> Kept:
    """Texts come back without their n-grams, and all rows without their groups joined."""
    examples = predictor.examples
    assert examples is not None
    rows = examples.rows.restored(predictor.features)
    given, unlabelled = (np.flatnonzero(examples.origins == each) for each in (Origin.GIVEN, Origin.UNLABELLED))
    own_rows = rows if len(given) == len(rows) else rows.take(given)
    data = TrainingData.given(own_rows, predictor.classes, examples.codes[given], examples.numbers[given])
    return Kept(data, rows.take(unlabelled) if len(unlabelled) else None)
