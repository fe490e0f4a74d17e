"""Rows that say too little to be judged."""

import numpy as np

from nearwise.data.rows import Rows
from nearwise.data.values import UNSEEN
from nearwise.features.columns import has_gaps
from nearwise.types import Array, is_sparse


def gap_shares(rows: Rows) -> Array:
    """The share of each row's features that are empty, or hold a value or words that the model has never seen."""
    schema, gaps = rows.schema, np.zeros(len(rows))
    if schema.images:
        return gaps
    if is_sparse(rows.numbers):  # a zero is a value, but a row of nothing else says nothing
        return gaps + (np.asarray(abs(rows.numbers).sum(axis=1)).ravel() == 0)
    dates = list(schema.date_places.values())
    if has_gaps(rows.numbers):
        gaps += np.isnan(np.delete(rows.numbers, dates, axis=1)).sum(axis=1)
    for column, codes in zip(schema.of_kind("category"), rows.categories.T, strict=True):
        gaps += (codes == UNSEEN) | (np.array(column.values, object)[codes] == "")
    if rows.texts.size:
        empty = rows.texts == ""
        of_all = [vectors for encoder, vectors in rows.encoded.items() if encoder.column is None]
        if of_all and is_sparse(of_all[0]):  # without a pretrained encoder, only known n-grams count
            empty |= (of_all[0].sum(axis=1) == 0)[:, None]
        gaps += empty.sum(axis=1)
    for column in schema.of_kind("photo"):
        vectors = next((own for encoder, own in rows.encoded.items() if encoder.column == column.name), None)
        gaps += 0 if vectors is None else ~vectors.any(axis=1)
    return gaps / max(schema.n_features - len(dates), 1)
