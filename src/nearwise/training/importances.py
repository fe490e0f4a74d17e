"""Which columns tell the classes apart, as the learned distance weighs them."""

import numpy as np
import pandas as pd

from nearwise.arrays import generator
from nearwise.data.schema import NUMERIC
from nearwise.features.views import Features
from nearwise.kernel.distances import Sample
from nearwise.pairwise.kernels import column_moments
from nearwise.pairwise.matrices import as_matrix
from nearwise.pairwise.space import Space
from nearwise.pairwise.tasks import serial_blas
from nearwise.runtime.inputs import Inputs
from nearwise.types import Array, Matrix


@serial_blas()
def importances(inputs: Inputs, codes: Array, most_rows: int = 2000) -> pd.Series:
    """Shares that add up to 1, the largest first. Rows that are only text get one for each word."""
    some = np.sort(generator(None).permutation(len(codes))[:most_rows])
    sample, features = inputs.take(some), inputs.features
    assert features is not None
    schema = features.schema
    if schema.images:
        shares = pd.Series({"image": 1.0})
    elif schema.is_text:
        view, ngrams = next(pair for pair in enumerate(features.encoders) if pair[1].vocabulary)
        words = np.flatnonzero(ngrams.word_terms)
        names = [ngrams.vocabulary[place].strip("\t") for place in words]
        shares = pd.Series(_variance_that_counts(as_matrix(sample.views[view][:, words]), codes[some]), names)
    else:
        shares = _by_column(_variance_that_counts(sample.space.X, codes[some]), features)
    shares = np.sqrt(shares)  # on the scale of a distance, not of its square
    return (shares / (shares.sum() or 1)).sort_values(ascending=False, kind="stable").rename("importance")


def _variance_that_counts(X: Matrix, codes: Array) -> Array:
    """Each feature's variance, times the mean square of a fitted function's gradient along it."""
    if not X.shape[1]:
        return np.zeros(0)
    sample = Sample(X, codes, np.ones(len(codes)))
    scales = sample.focused(sample.centred).scales
    assert scales is not None
    return np.maximum(column_moments(Space(X))[1], 0) * scales**2


def _by_column(shares: Array, features: Features) -> pd.Series:
    """A vector, a nominal column's flags and a text's encoding each count as one column."""
    schema = features.schema
    if features.components is not None:
        by_gene = np.zeros(schema.n_features)
        by_gene[features.genes] = shares @ features.components**2
        shares = by_gene
    if not schema.columns:
        return pd.Series(shares)
    name_of = {each.name: each.name if schema.named else place for place, each in enumerate(schema.features)}
    names = [name_of[each.name] for each in schema.of_kind(*NUMERIC) for _ in range(each.width)]
    flags = (values for values in features.categories if values is not None)
    names += [name_of[each.name] for each, own in zip(schema.of_kind("category"), flags, strict=True) for _ in own]
    found, start = [pd.Series(shares[: len(names)], names, float)], len(names)
    texts = [each.name for each in schema.of_kind("text")]  # they are encoded together, and share equally
    for encoder in features.for_joining.encoders:
        own = [name_of[name] for name in (texts if encoder.column is None else [encoder.column])]
        found.append(pd.Series(shares[start : start + encoder.width].sum() / len(own), own, float))
        start += encoder.width
    return pd.concat([each for each in found if len(each)]).groupby(level=0, sort=False).sum()
