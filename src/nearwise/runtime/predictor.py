"""A fitted model: from typed rows to answers. `Model` documents these methods for users."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from nearwise.arrays import spans
from nearwise.checks import check_count
from nearwise.data.rows import Rows
from nearwise.data.values import label_codes
from nearwise.errors import InputError
from nearwise.features.views import Features, blank_row
from nearwise.runtime.answers import class_sets, ranked_classes
from nearwise.runtime.decision import Decision
from nearwise.runtime.examples import Examples
from nearwise.runtime.familiarity import Surroundings
from nearwise.runtime.inputs import Inputs
from nearwise.runtime.record import Record
from nearwise.runtime.scorer import Scorer
from nearwise.types import Array, Data, Matrix

_MOST_CELLS = 2**24  # rows x classes that are held at once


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

    def blank(self) -> Inputs:
        """One row that says nothing. Its answers show the form of all others."""
        return self.inputs(blank_row(self.features.schema, self.features.encoders))

    def predict(self, inputs: Inputs) -> Array:
        if self.decision.least_familiarity is None:
            return self.scorer.winners(inputs)
        return np.concatenate([self._known_or_not(inputs.take(cut)) for cut in self.batches(len(inputs))])

    def batches(self, count: int) -> list[slice]:
        return spans(count, _MOST_CELLS // len(self.classes))

    def _known_or_not(self, inputs: Inputs) -> Array:
        probabilities, familiarity = self._assess(inputs)
        labels = self.classes[probabilities.argmax(axis=1)].astype(object)
        return np.where(familiarity < self.decision.least_familiarity, self.unknown, labels)

    def probabilities(self, inputs: Inputs) -> Array:
        return self._assess(inputs)[0]

    def sets(self, inputs: Inputs, coverage: float) -> Array:
        return self.probabilities(inputs) >= self._least_shares(coverage)

    def familiarity(self, inputs: Inputs) -> Array:
        return self._assess(inputs)[1]

    def explain(self, inputs: Inputs, top: int = 5) -> pd.DataFrame:
        return self.scorer.reasons(inputs, self.examples, check_count("top", top))

    def answer(
        self, inputs: Inputs, top: int, precision: float | None, coverage: float | None, reject: float | None
    ) -> pd.DataFrame:
        decision = self.decision
        least = decision.least_familiarity if reject is None else decision.threshold_for(reject)
        probabilities, familiarity = self._assess(inputs)
        table = ranked_classes(probabilities, self.classes, check_count("top", top))
        if precision is not None or least is not None:
            refused = familiarity < (-np.inf if least is None else least)
            if precision is not None:
                unsure = table["confidence"].to_numpy() < decision.calibrated().least_confidence(precision)
                refused |= unsure | (familiarity < decision.edge)
            table["best_guess"] = table["prediction"]
            table["prediction"] = table["prediction"].astype(object).mask(refused, self.unknown)
        if coverage is not None:
            table["set"] = class_sets(probabilities, self.classes, self._least_shares(coverage))
        return table

    def correct(self, answers: Data, y: Data) -> Array:
        truth, answered = label_codes(self.classes, y), pd.Index(self.classes, object).get_indexer(answers)
        if len(truth) != len(answered):
            raise InputError(f"There are {len(answered)} rows, but {len(truth)} labels.")
        return answered == truth

    def _assess(self, inputs: Inputs) -> tuple[Array, Array]:
        """Each row's calibrated probabilities, and its familiarity."""
        probabilities, fits = self.scorer.assess(inputs)
        familiarity = self._surroundings.familiarity(fits, inputs)
        if self.decision.calibration is not None:
            probabilities = self.decision.calibration.probabilities(probabilities)
        return self.decision.faded(probabilities, familiarity), familiarity

    def _least_shares(self, coverage: float) -> Array:
        return self.decision.calibrated().least_shares(coverage, len(self.classes))

    @cached_property
    def _surroundings(self) -> Surroundings:
        def training() -> Matrix:
            assert self.examples is not None
            return self.examples.space(self.features, self.decision.most_landmarks).X

        return Surroundings(self.scorer.landmarks(training), self.features)
