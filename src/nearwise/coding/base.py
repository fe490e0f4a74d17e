"""Everything about an output-coded classifier that does not depend on its binary learner."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from scipy.special import expit

from nearwise.checks import check_choice, check_count
from nearwise.coding.code import Code
from nearwise.coding.coupling import couple, fit_sigmoids
from nearwise.coding.decoders import DECODERS, choose_decoder, path
from nearwise.coding.designs import code_matrix, design_options
from nearwise.coding.scoring import ScoringClassifier
from nearwise.estimator import derived
from nearwise.pairwise.tasks import strips
from nearwise.softmax import fit_inverse_temperature
from nearwise.types import Array, Data, Matrix, Seed, is_sparse

# Outputs on some training rows, machines x rows; those rows' classes; and the templates that go with them.
Outputs = tuple[Array, Array, Array | None]


class OutputCoded(ScoringClassifier):
    """A subclass trains the machines, and supplies `_outputs`."""

    code_options: dict[str, Any] | None
    probability: bool | str
    beam: int
    random_state: Seed
    code_: Array
    decoding_: str
    templates_: Array | None
    sigmoids_: Array | None
    class_count_: Array

    def _outputs(self, queries: Matrix) -> Array:
        """Machines x queries."""
        raise NotImplementedError

    @derived
    def _code(self) -> Code:
        return Code(self.code_)

    def _design(self, code: Data, classes: int, centroids: Callable[[], Matrix]) -> Code:
        options = dict(self.code_options or {})
        wanted = design_options(code) if isinstance(code, str) else ()
        if "random_state" in wanted:
            options.setdefault("random_state", self.random_state)
        if "centroids" in wanted and "centroids" not in options:
            points = centroids()
            options["centroids"] = coordinates((points @ points.T).toarray()) if is_sparse(points) else points
        return Code(code_matrix(code, classes, **options))

    def _adopt(self, code: Code, decoding: str, codes: Array) -> None:
        check_choice("probability", self.probability, (False, True, "coupling"))
        check_count("beam", self.beam)
        self._code = code
        self.code_ = code.matrix
        self.decoding_ = choose_decoder(decoding, code)
        self.class_count_ = np.bincount(codes)
        self.templates_ = self.sigmoids_ = None
        self.inverse_temperature_ = 0.5

    def _decode(self, code: Code, decoding: str, outputs: Array, templates: Array | None) -> Array:
        if decoding == "path":
            return path(code, outputs, templates, self.beam)
        return DECODERS[decoding](code, outputs, templates)

    def _calibrate(self, held_out: Iterable[Outputs]) -> None:
        """Fit the probabilities. The outputs come from machines that were trained without those rows."""
        parts: list[tuple] = []
        for outputs, truth, templates in held_out:
            if self.probability == "coupling":
                machine, row = np.nonzero(signs := self.code_[truth].T)
                parts.append((machine, outputs[machine, row], signs[machine, row] > 0))
            else:
                parts.append((self._decode(self._code, self.decoding_, outputs, templates).T, truth))
        columns = [np.concatenate(column) for column in zip(*parts, strict=True)]
        if parts and self.probability == "coupling":
            self.sigmoids_ = fit_sigmoids(self.code_.shape[1], *columns)
            self.inverse_temperature_ = 1.0
        elif parts:
            self.inverse_temperature_ = fit_inverse_temperature(*columns)[0]

    def _strips(self, count: int) -> list[slice]:
        return strips(count, max(self.code_.shape))

    def _scores(self, queries: Matrix) -> Array:
        outputs = self._outputs(queries)
        if self.sigmoids_ is None:
            return self._decode(self._code, self.decoding_, outputs, self.templates_)
        chances = expit(self.sigmoids_[:, :1] * outputs + self.sigmoids_[:, 1:])
        return np.log(couple(self._code, chances, self.class_count_))

    def binary_outputs(self, X: Data) -> Array:
        """Rows x machines outputs, positive on a machine's +1 side."""
        return self._by_strip(lambda strip: self._outputs(strip).T, X)


def class_templates(parts: Iterable[tuple[Array, Array]], shape: tuple[int, ...]) -> Array:
    """Each class's mean outputs, from (machines x rows outputs, those rows' classes)."""
    sums, counts = np.zeros(shape), np.zeros(shape[0])
    for outputs, truth in parts:
        np.add.at(sums, truth, outputs.T)
        counts += np.bincount(truth, minlength=shape[0])
    return sums / np.maximum(counts, 1)[:, None]


def coordinates(products: Array) -> Array:
    """Points that have these inner products."""
    values, vectors = np.linalg.eigh(products)
    return vectors * np.sqrt(np.maximum(values, 0))
