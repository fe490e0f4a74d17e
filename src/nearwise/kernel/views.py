"""Several sets of features of the same rows, such as a table's numbers and its text's vectors."""

from dataclasses import dataclass

from nearwise.types import Array, Matrix


@dataclass(frozen=True)
class Views:
    parts: list[Matrix]

    @property
    def shape(self) -> tuple[int, int]:
        return self.parts[0].shape[0], sum(X.shape[1] for X in self.parts)

    def __getitem__(self, rows: Array | slice) -> "Views":
        return Views([X[rows] for X in self.parts])
