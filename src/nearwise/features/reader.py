"""What the estimators of raw rows share."""

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from nearwise.data.rows import Rows, later_rows, training_rows
from nearwise.data.schema import Schema
from nearwise.estimator import Estimator
from nearwise.types import Data


class TableReader(Estimator):
    """An estimator that takes tables with nominal columns and gaps, and reads later ones as it read the first."""

    schema_: Schema

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _learn_columns(self, X: Data | Rows) -> Rows:
        rows = training_rows(X)
        self._note_columns(rows.schema)
        return rows

    def _note_columns(self, schema: Schema) -> None:
        self.n_features_in_ = schema.n_features
        if schema.named:
            self.feature_names_in_ = np.array(schema.feature_names, object)

    def _later_rows(self, X: Data | Rows) -> Rows:
        check_is_fitted(self)
        return later_rows(X, self.schema_, type(self).__name__)
