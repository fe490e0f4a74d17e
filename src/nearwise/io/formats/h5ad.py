"""AnnData files of single cells: counts of genes, with the labels in `obs`."""

import re
import warnings
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import sparse

from nearwise.data import cells, roles
from nearwise.data.table import Arrays
from nearwise.errors import InputError, import_extra
from nearwise.io.source import Request
from nearwise.types import Sparse
from nearwise.words import listing

if TYPE_CHECKING:
    from anndata import AnnData

_LABEL = re.compile(r"(?i)cell[ ._]?types?|class|label|target|annotation")


def read_h5ad(request: Request) -> Arrays:
    with warnings.catch_warnings(action="ignore"):  # of old layouts, and of names that repeat
        data = import_extra("anndata", "cells").read_h5ad(request.path)
    X, genes, where = _counts(data)
    choices, facts = request.choices, data.obs.rename(columns=str)
    names = list(facts.columns)
    label = _label(facts, request)
    groups = None if choices.groups is None else facts.iloc[:, roles.chosen_column(names, choices.groups)]
    ids = [names[j] for j in roles.named_like_ids(names, True, range(len(names))) if names[j] != label]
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
        genes=tuple(map(cells.text, genes)),
        notes=[f"counts from {where}"],
    )


def _counts(data: "AnnData") -> tuple[Sparse, pd.Index, str]:
    """The counts, wherever the file keeps them. Values that are log-normalised already serve once that is undone."""
    places = {"layers['counts']": (data.layers.get("counts"), data.var_names), "X": (data.X, data.var_names)}
    places |= {} if data.raw is None else {"raw": (data.raw.X, data.raw.var_names)}
    found = [(sparse.csr_array(X), genes, where) for where, (X, genes) in places.items() if X is not None]
    usable = [each for each in found if each[0].nnz and each[0].data.min() >= 0]
    if not usable:
        raise InputError("it holds no counts, only scaled values. Keep the counts in layers['counts'] or in raw.")
    X, genes, where = min(usable, key=lambda each: bool((each[0].data[:100_000] % 1).any()))
    if (X.data[:100_000] % 1).any() and X.data.max() < 20:
        X, where = X.astype(np.float64).expm1(), f"{where}, with its logarithm undone"
    return X, genes, where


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
