"""A fitted model: from typed rows to answers. `Model` documents these methods for users."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from nearwise.checks import check_count
from nearwise.data.rows import Rows
from nearwise.data.values import label_codes
from nearwise.errors import InputError
from nearwise.features.views import Features
from nearwise.runtime.answers import class_sets, ranked_classes
from nearwise.runtime.decision import Decision
from nearwise.runtime.examples import Examples
from nearwise.runtime.inputs import Inputs
from nearwise.runtime.record import Record
from nearwise.runtime.scorer import Scorer, Surroundings
from nearwise.types import Array, Data, Matrix


@dataclass(frozen=True, eq=False)
class Predictor(Record):
    features: Features
    scorer: Scorer
    decision: Decision
    examples: Examples | None  # only the default model keeps its rows

    @property
    def classes(self) -> Array:
        return self.scorer.classes

    @cached_property
    def unknown(self) -> str:
        """The answer that stands for no class."""
        name = "unknown"
        while name in self.classes.tolist():
            name += "?"
        return name

    def inputs(self, rows: Rows) -> Inputs:
        return Inputs(rows, self.features)

    def predict(self, inputs: Inputs) -> Array:
        labels = self.scorer.winners(inputs)
        if self.decision.least_familiarity is None:
            return labels
        return np.where(self._unfamiliar(inputs), self.unknown, labels.astype(object))

    def probabilities(self, inputs: Inputs) -> Array:
        raw, calibration = self.scorer.probabilities(inputs), self.decision.calibration
        return raw if calibration is None else calibration.probabilities(raw)

    def sets(self, inputs: Inputs, coverage: float) -> Array:
        return self.probabilities(inputs) >= self.decision.calibrated().least_share(coverage)

    def familiarity(self, inputs: Inputs) -> Array:
        return self._surroundings.familiarity(self.scorer.fits(inputs), inputs)

    def explain(self, inputs: Inputs, top: int = 5) -> pd.DataFrame:
        return self.scorer.reasons(inputs, self.examples, check_count("top", top))

    def answer(self, inputs: Inputs, top: int, precision: float | None, coverage: float | None) -> pd.DataFrame:
        probabilities = self.probabilities(inputs)
        table = ranked_classes(probabilities, self.classes, check_count("top", top))
        if precision is not None or self.decision.least_familiarity is not None:
            refused = self._unfamiliar(inputs)
            if precision is not None:
                refused |= table["confidence"].to_numpy() < self.decision.calibrated().least_confidence(precision)
            table["best_guess"] = table["prediction"]
            table["prediction"] = table["prediction"].astype(object).mask(refused, self.unknown)
        if coverage is not None:
            table["set"] = class_sets(probabilities, self.classes, self.decision.calibrated().least_share(coverage))
        return table

    def correct(self, answers: Data, y: Data) -> Array:
        truth, answered = label_codes(self.classes, y), pd.Index(self.classes, object).get_indexer(answers)
        if len(truth) != len(answered):
            raise InputError(f"There are {len(answered)} rows, but {len(truth)} labels.")
        return answered == truth

    def _unfamiliar(self, inputs: Inputs) -> Array:
        if self.decision.least_familiarity is None:
            return np.zeros(len(inputs), bool)
        return self.familiarity(inputs) < self.decision.least_familiarity

    @cached_property
    def _surroundings(self) -> Surroundings:
        def training() -> Matrix:
            assert self.examples is not None
            return self.examples.space(self.features).X

        return Surroundings(self.scorer.landmarks(training))
