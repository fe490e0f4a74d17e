"""AnnData files of single cells: counts of genes, with the labels in `obs`."""

import re
import warnings
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from nearwise.data import cells, roles
from nearwise.data.schema import Schema
from nearwise.data.table import Arrays
from nearwise.errors import InputError, import_extra
from nearwise.io.source import Request
from nearwise.types import Sparse
from nearwise.words import listing

if TYPE_CHECKING:
    from anndata import AnnData

_LABEL = re.compile(r"(?i)cell[ ._]?types?|class|label|target|annotation")
_COUNTS = re.compile(r"(?i)count|raw|umi")  # in the name of a layer; others, such as "unspliced", hold something else
_SYMBOLS = re.compile(r"(?i)_index|features?|(feature|gene)[ _.]?(name|symbol)s?|symbols?")
_NO_SYMBOL = re.compile(r"\d+|ENS[A-Z]*\d+(\.\d+)?")
_SAMPLE = 200
_LARGEST_LOG = 20  # log2 of counts per million stays below this
_EVEN = 0.02  # the cells' totals vary by less than this share after normalising, even if rare genes were dropped


def read_h5ad(request: Request) -> Arrays:
    with warnings.catch_warnings(action="ignore"):  # of old layouts, and of names that repeat
        data = import_extra("anndata", "cells").read_h5ad(request.path)
    X, var, where = _counts(data)
    genes = _gene_names(var, request.schema)
    choices, facts = request.choices, data.obs.rename(columns=str)
    names = list(facts.columns)
    label = _label(facts, request)
    groups = None if choices.groups is None else facts.iloc[:, roles.chosen_column(names, choices.groups)]
    ids = [names[j] for j in roles.named_like_ids(names, True, range(len(names))) if names[j] != label]
    ids = [name for name in ids if not name.endswith("ontology_term_id")]  # CELLxGENE's codes for sex, tissue and so on
    return Arrays(
        X,
        None if label is None else facts[label].to_numpy(object),
        label,
        [
            pd.Series(data.obs_names.astype(str), name="cell"),
            *(
                facts[name].astype(str).reset_index(drop=True)
                for name in ids
                if roles.is_named_id(name, True, facts[name])
            ),
        ],
        None if groups is None else groups.to_numpy(object),
        genes=tuple(genes),
        notes=[f"counts from {where}"],
    )


def _counts(data: "AnnData") -> tuple[Sparse, pd.DataFrame, str]:
    """The soundest counts in the file, with the table of their genes: whole ones first, and then the most genes."""
    places = {f"layers[{name!r}]": (data.layers[name], data.var) for name in data.layers if _COUNTS.search(str(name))}
    places |= {"X": (data.X, data.var)} | ({} if data.raw is None else {"raw": (data.raw.X, data.raw.var)})
    found = [(_as_counts(sparse.csr_array(X)), var, where) for where, (X, var) in places.items() if X is not None]
    usable = [(counts, var, where) for counts, var, where in found if counts is not None]
    if not usable:
        raise InputError("it holds no counts, only scaled values. Keep the counts in layers['counts'] or in raw.")
    counts, var, where = min(usable, key=lambda each: (each[0].doubtful, -len(each[1]), each[0].base is not None))
    if counts.base is None:
        return counts.X, var, where
    return (counts.X.astype(np.float64) * np.log(counts.base)).expm1(), var, f"{where}, with its logarithm undone"


class _Counts(NamedTuple):
    X: Sparse
    base: float | None = None  # of the logarithm that was taken of them
    doubtful: bool = False  # they are fractions that no usual normalisation gives, so they may have been scaled


def _as_counts(X: Sparse) -> _Counts | None:
    """A log-normalised cell sums to the same total as any other once the right logarithm is undone."""
    if not X.nnz or X.data.min() < 0:
        return None
    sample = X[:: X.shape[0] // _SAMPLE + 1].astype(np.float64)
    if not (sample.data % 1).any():
        return _Counts(X)
    if X.data.max() >= _LARGEST_LOG:
        return _Counts(X, None, _variation(sample) > _EVEN)
    variations = {base: _variation((sample * np.log(base)).expm1()) for base in (np.e, 2, 10)}
    base = min(variations, key=variations.__getitem__)
    return _Counts(X, base) if variations[base] <= _EVEN else _Counts(X, np.e, doubtful=True)


def _variation(X: Sparse) -> float:
    totals = X.sum(axis=1)
    return float(totals[totals > 0].std() / totals[totals > 0].mean())


def _gene_names(var: pd.DataFrame, schema: Schema | None) -> list[str]:
    """The index or a column of `var`: whichever names most of the model's genes, or else the symbols."""
    columns = [var[name] for name in var if var[name].dtype.kind == "O"]
    index, *others = ([*map(cells.text, names)] for names in (var.index, *columns))
    if schema is not None:
        known = {name.casefold() for name in schema.feature_names}
        return max([index, *others], key=lambda names: len(known.intersection(map(str.casefold, names))))
    symbols = [names for column, names in zip(columns, others, strict=True) if _SYMBOLS.fullmatch(str(column.name))]
    return symbols[0] if symbols and all(_NO_SYMBOL.fullmatch(name) for name in index[:_SAMPLE]) else index


def _label(facts: pd.DataFrame, request: Request) -> str | None:
    names, schema = list(facts.columns), request.schema
    if request.choices.label is not None:
        return names[roles.chosen_column(names, request.choices.label)]
    if not request.choices.labelled or (schema and schema.label in names):
        return schema.label if schema else None
    named = [name for name in names if _LABEL.fullmatch(name)]
    fitting = named or [name for name in names if not roles.why_not_label(cells.to_categories(facts[name]))]
    if len(fitting) > 1 and schema is None:
        raise InputError(f"the label may be {listing(fitting)}. Choose one with --label.")
    return fitting[0] if len(fitting) == 1 and (named or schema is None) else None
