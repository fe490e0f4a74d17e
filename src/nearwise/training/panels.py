"""A model of cells, for a file that has only some of its genes."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nearwise.data.dataset import Dataset
from nearwise.data.rows import Rows
from nearwise.data.training import TrainingData
from nearwise.errors import InputError
from nearwise.runtime.predictor import Predictor
from nearwise.training.keeping import kept_by
from nearwise.types import Array

# A file lists only the genes that it found, so a few rare ones are missing and are true zeros. Where the missing ones
# have more than this share of the training counts, they were never measured.
_MOST_MISSING = 0.01
_MOST_UNUSABLE = 0.5  # of the variable genes; a model that cannot be fitted again is wrong too often without more


class Panel(NamedTuple):
    """The model's cells under the genes of a later file."""

    data: TrainingData
    genes: Array  # their places among the model's

    def rows_of(self, later: Dataset) -> Rows:
        return Rows.of(self.data.rows.schema, later.X[:, self.genes])


def panel_for(predictor: Predictor, absent: Array | None) -> Panel | None:
    """None if the model serves as it is. One that lacks the cells of some class cannot be fitted again."""
    examples, used = predictor.examples, predictor.features.genes
    if absent is None:
        return None
    if examples is None or len(np.unique(examples.codes)) < len(predictor.classes):
        if used is not None and absent[used].mean() > _MOST_UNUSABLE:
            raise InputError(
                f"The cells lack {absent[used].sum():,} of the {len(used):,} genes that the model goes by. "
                "Fit it on the genes that they have, or use the default method, which does that itself."
            )
        return None
    totals = np.asarray(examples.rows.numbers.sum(axis=0)).ravel()
    if totals[absent].sum() <= _MOST_MISSING * totals.sum():
        return None
    data, genes = kept_by(predictor).data, np.flatnonzero(~absent)
    schema = data.rows.schema
    schema = replace(schema, n_features=len(genes), columns=tuple(schema.columns[place] for place in genes))
    rows = replace(data.rows, schema=schema, numbers=data.rows.numbers[:, genes])
    return Panel(replace(data, rows=rows).with_groups(), genes)
