"""Rows as a model sees them."""

from functools import cached_property

from nearwise.data.rows import Rows
from nearwise.features.encoders.table import encoded_by
from nearwise.features.views import Features
from nearwise.pairwise.matrices import as_matrix
from nearwise.pairwise.space import Space
from nearwise.types import Array, Matrix


class Inputs:
    """Rows with their views, which are made once, on first use. Without `features`, the numbers are the one view."""

    def __init__(self, rows: Rows, features: Features | None) -> None:
        self.rows = rows if features is None else encoded_by(rows, features.encoders)
        self.features = features

    @classmethod
    def of_matrix(cls, X: Matrix) -> "Inputs":
        """For numbers that are checked already."""
        return cls(Rows.of_matrix(X), None)

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def views(self) -> list[Matrix]:
        if self.features is None:
            return [self.rows.numbers]
        return [as_matrix(X) for X in self.features.views(self.rows)]

    @cached_property
    def space(self) -> Space:
        """All views as one matrix, for methods that cannot weigh them."""
        if self.features is None or len(self.views) == 1:
            return Space(self.views[0])
        return Space(as_matrix(self.features.joined(self.views)))

    def take(self, rows: Array | slice) -> "Inputs":
        part = Inputs(self.rows.take(rows), self.features)
        if "views" in vars(self):
            part.views = [part.rows.numbers if X is self.rows.numbers else X[rows] for X in self.views]
        return part
