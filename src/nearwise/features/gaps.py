"""Rows that say too little to be judged."""

import numpy as np

from nearwise.data.rows import Rows
from nearwise.data.values import UNSEEN
from nearwise.features.columns import has_gaps
from nearwise.types import Array, is_sparse


def gap_shares(rows: Rows) -> Array:
    """The share of each row's features that are empty, or hold a value or words that the model has never seen."""
    schema, gaps = rows.schema, np.zeros(len(rows))
    if schema.images or is_sparse(rows.numbers):
        return gaps
    dates = list(schema.date_places.values())
    if has_gaps(rows.numbers):
        gaps += np.isnan(np.delete(rows.numbers, dates, axis=1)).sum(axis=1)
    for column, codes in zip(schema.of_kind("category"), rows.categories.T, strict=True):
        gaps += (codes == UNSEEN) | (np.array(column.values, object)[codes] == "")
    if rows.texts.size:
        empty = rows.texts == ""
        if all(encoder.vocabulary for encoder in rows.encoded):  # without a pretrained encoder, only known words count
            for counts in rows.encoded.values():
                empty |= (counts.sum(axis=1) == 0)[:, None]
        gaps += empty.sum(axis=1)
    return gaps / max(schema.n_features - len(dates), 1)
