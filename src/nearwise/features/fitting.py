"""Choose a scaling that suits some training rows, and fit it. No label plays a part."""

from dataclasses import replace

import numpy as np

from nearwise.arrays import reciprocal
from nearwise.checks import check_choice
from nearwise.data.images import as_grey
from nearwise.data.rows import Rows
from nearwise.data.training import TrainingData
from nearwise.errors import InputError
from nearwise.features.cells import log_normalised, principal_components, variable_genes
from nearwise.features.columns import column_summary, fill_gaps
from nearwise.features.encoders.table import same_within, with_encoders
from nearwise.features.faces import Eigenfaces
from nearwise.features.flags import flagged_values, with_flags
from nearwise.features.gaps import gap_shares
from nearwise.features.near import near_copies
from nearwise.features.scaling import Ranges, are_counts, is_flat, share_a_unit, tame_ranges, tamed
from nearwise.features.tfidf import inverse_frequencies, sublinear
from nearwise.features.views import IMAGE_SCALINGS, SCALINGS, Features, gradients_of
from nearwise.pairwise.matrices import as_matrix
from nearwise.pairwise.tiles import sparse_moments
from nearwise.types import Array, Sparse, is_sparse


def with_encoder(data: TrainingData, encoder: str, scaling: str) -> TrainingData:
    """Texts and images are encoded once, before any split. A scaling that the user names for images stands alone."""
    if scaling not in IMAGE_SCALINGS or encoder != "auto":
        rows, notes = with_encoders(data.rows, str(encoder))
        data = replace(data, rows=rows, notes=(*data.notes, *notes))
    return with_dependent_rows_grouped(data, scaling)


def with_dependent_rows_grouped(data: TrainingData, scaling: str) -> TrainingData:
    """For encoded rows: near copies and blocks of time become groups."""
    data = replace(data, rows=with_gradients(data.rows, scaling))
    near = near_copies(data.rows, data.codes)
    return (data if near is None else data.with_near_copies(near)).with_time_blocks()


def with_gradients(rows: Rows, scaling: str) -> Rows:
    """An image's gradient histograms depend on no other row, so they are computed once for all folds."""
    if rows.schema.images and scaling in ("auto", "gradients"):
        return replace(rows, gradients=gradients_of(rows))
    return rows


def fit_features(rows: Rows, scaling: str) -> Features:
    """The rows bring their encoders. `Preprocessor` describes the scalings."""
    check_choice("scaling", scaling, ("auto", *SCALINGS))
    term_weights = [inverse_frequencies(X) if is_sparse(X) else np.zeros(0) for X in rows.encoded.values()]
    features = Features(rows.schema, scaling, flagged_values(rows), list(rows.encoded), term_weights)
    features = replace(features, most_gaps=float(gap_shares(rows).max()), same_within=same_within(features.encoders))
    if rows.schema.images or scaling in IMAGE_SCALINGS:
        return _for_images(features, rows)
    if not rows.numbers.shape[1] and not features.categories:  # there are only texts and photos
        return replace(features, scaling="none")
    if scaling == "cells" or (scaling == "auto" and rows.schema.cells):
        return _for_cells(features, log_normalised(with_flags(rows, features.categories)))
    if scaling == "tfidf" or (scaling == "auto" and not features.categories and are_counts(rows.numbers)):
        counts = sublinear(with_flags(rows, features.categories))
        return replace(features, scaling="tfidf", scale=inverse_frequencies(counts))
    if is_sparse(rows.numbers):
        return _for_sparse_rows(features, as_matrix(fill_gaps(rows.numbers, features.mean)))
    return _for_dense_rows(features, rows.numbers)


def _for_images(features: Features, rows: Rows) -> Features:
    if features.scaling not in ("auto", *IMAGE_SCALINGS) or not rows.schema.images:
        raise InputError(f"Images, and only images, take the scalings {' and '.join(IMAGE_SCALINGS)}.")
    if features.scaling == "eigenfaces":
        return replace(features, eigenfaces=Eigenfaces().set_output(transform="default").fit(as_grey(rows.numbers)))
    return replace(features, scaling="gradients")


def _for_cells(features: Features, X: Sparse) -> Features:
    genes = variable_genes(X)
    mean, components = principal_components(X[:, genes])
    return replace(features, scaling="cells", genes=genes, mean=mean, components=components)


def _for_sparse_rows(features: Features, X: Sparse) -> Features:
    values = X.data[:, None]  # wild values are sought among all stored values, as if in one column
    if features.scaling != "none" and len(values):
        low, high = column_summary(values)[:2]
        features = _with_wild_columns(features, tame_ranges(values, low, high), low, high)
    features = _with_scaling_settled(features, shared_unit=True)
    if features.scaling != "standard":
        return features
    deviations = np.sqrt(sparse_moments(features.tamed(X))[1])
    return replace(features, scale=reciprocal(deviations))  # without centring, which would fill the matrix


def _for_dense_rows(features: Features, X: Array) -> Features:
    low, high, mean, deviation = column_summary(X)
    ranges = tame_ranges(X, low, high) if features.scaling != "none" else Ranges(low, high, high - low, high)
    flat = is_flat(ranges, len(X))
    shared_unit = features.scaling == "shared"
    if features.scaling == "auto" and not features.categories:
        shared_unit = share_a_unit(ranges, mean, flat)
    if shared_unit:  # then a value that is usual in any column is not wild
        ones = np.ones(len(low))
        ranges = Ranges(ranges.low.min() * ones, ranges.high.max() * ones, ranges.span.max() * ones, ranges.distinct)
    features = _with_scaling_settled(_with_wild_columns(features, ranges, low, high), shared_unit)
    if len(wild := features.wild_columns):
        mean[wild], deviation[wild] = column_summary(tamed(X[:, wild], *features.tame_ranges))[2:]
    dates = list(features.schema.date_places.values())
    features = replace(features, date_ranges=np.array([low[dates], high[dates]]) if dates else None)
    start = 0
    for column in features.schema.of_kind("number", "date", "vector"):
        if column.width > 1:  # the places of a vector share one scale, which keeps its geometry
            own = slice(start, start + column.width)
            deviation[own], flat[own] = np.sqrt(np.mean(deviation[own] ** 2)), flat[own].all()
        start += column.width
    # Constant columns and 0/1 flags are not standardised: that would magnify rounding noise and rare categories.
    scale = np.where(flat, 1 / np.maximum(np.abs(mean), 1), reciprocal(deviation))
    flags = np.zeros(sum(len(values or ()) for values in features.categories))
    return replace(
        features, mean=np.r_[mean, flags], scale=np.r_[scale, flags + 1], floor=np.r_[np.minimum(low, 0), flags]
    )


def _with_wild_columns(features: Features, ranges: Ranges, low: Array, high: Array) -> Features:
    wild = np.flatnonzero((low < ranges.low) | (high > ranges.high))
    return replace(features, wild_columns=wild, tame_ranges=np.array(ranges[:3])[:, wild])


def _with_scaling_settled(features: Features, shared_unit: bool) -> Features:
    scaling = features.scaling
    if scaling == "auto":
        scaling = "shared" if shared_unit else "standard"
    if scaling == "shared" and not len(features.wild_columns):
        scaling = "none"
    return replace(features, scaling=scaling)
