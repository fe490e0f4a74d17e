"""From format version 2 to 3, in which a model is one `Predictor`, and the default method a `Blend`."""

import re
from dataclasses import fields, replace
from types import SimpleNamespace
from typing import Any

import numpy as np

from nearwise.coding.shortlist import ShortlistSVC
from nearwise.data.origins import Origin, as_words, unlabelled_numbers
from nearwise.data.schema import Schema
from nearwise.features.views import Features
from nearwise.kernel.candidates import Candidate, Head
from nearwise.kernel.learner import member_of
from nearwise.kernel.solvers import Solved, coded_machine
from nearwise.pairwise.kernels import Kernel
from nearwise.runtime.blend import Blend
from nearwise.runtime.decision import Decision
from nearwise.runtime.examples import Examples, StoredRows
from nearwise.runtime.machines import KernelMachine, LinearMachine
from nearwise.runtime.predictor import Predictor
from nearwise.training.classifier import LearnedKernelClassifier
from nearwise.training.single import Single
from nearwise.types import Array, Json

RETIRED = ("KernelMachine", "Examples")  # these kinds had other fields, and are read as plain namespaces


def from_version_2(kind: str, state: Json) -> Json:
    """An estimator's attributes. Its parts have been changed already."""
    change = {"Preprocessor": _preprocessor, "LearnedKernelClassifier": _kernel_classifier, "Model": _model}.get(kind)
    if change is None or not state:  # a method that was given as a parameter is not fitted
        return state
    return {name: state[name] for name in ("n_features_in_", "feature_names_in_") if name in state} | change(state)


def _preprocessor(state: Json) -> Json:
    names = [each.name for each in fields(Features) if f"{each.name}_" in state]
    features = Features(**{name: state[f"{name}_"] for name in names})
    weights = [state["term_weights_"] if each.vocabulary else np.zeros(0) for each in features.encoders]
    features = replace(features, term_weights=weights)
    if features.scaling == "eigenfaces":
        features = replace(features, eigenfaces=state["descriptor_"])
    return {"features_": features}


def _kernel_classifier(state: Json) -> Json:
    classes, members, weights = state["classes_"], [], []
    for (view, distance, head), mapping, machine, factor in zip(
        state["members_"], state["maps_"], state["machines_"], state["factors_"], strict=True
    ):
        solved, scale = _solved(machine)
        places = np.arange(0 if solved.support is None else solved.support.max() + 1)
        members.append(member_of(Candidate(view, distance, Head(*head)), mapping, solved, classes, places))
        weights.append(factor * scale)
    blend = Blend(classes, members, np.array(weights), state["offsets_"])
    return {"blend_": blend, "estimate_": state["estimate_"], "classes_": classes}


def _solved(old: Any) -> tuple[Solved, float]:
    """The machine, and the factor that turns its scores into the old ones, up to a constant for each row."""
    if isinstance(old, ShortlistSVC):
        return Solved(old.machine, old.support_), 1
    if not isinstance(old, SimpleNamespace):
        kernel = Kernel(old.kernel_, old.gamma_)
        machine = coded_machine(old.code_, old.support_vectors_, kernel, old.dual_coef_, old.intercept_)
        one_per_class = old.code_.all() and old.code_.shape[1] > 1  # margin decoding counted each output twice
        return Solved(machine, old.support_), 2 if one_per_class else 1
    if old.kernel_ == "linear":
        return Solved(LinearMachine(old.centres_, old.intercept_)), 1
    # A ridge's scores ran from 0 to 1.
    machine = KernelMachine(old.centres_, old.kernel_, old.gamma_, 2 * old.coef_, 2 * old.intercept_ - 1)
    return Solved(machine, np.arange(old.coef_.shape[1]) if old.all_rows_ else None), 0.5


def _model(state: Json) -> Json:
    features, estimator, weights = state["preprocessor_"].features_, state["estimator_"], state["class_weights_"]
    estimate, calibration = state["evidence_"], state["calibration_"]
    if estimate is not None and calibration is not None:
        n_scores, n_rows = len(calibration.right), _distinct_rows(state)
        calibration = replace(calibration, design_effect=max(n_scores / min(estimate.rows, n_rows), 1))
    decision = Decision(estimate, calibration, state["threshold_"])
    if isinstance(estimator, LearnedKernelClassifier):
        examples = _examples(state["examples_"], features.schema, estimator.classes_)
        predictor = Predictor(features, _blend(estimator.blend_, examples, weights), decision, examples)
    else:
        form, numbers = state["form_"], state["kept_rows_"]
        single = Single(estimator, estimator.classes_, form, weights, numbers, has_landmarks=state["weighs_distance_"])
        predictor = Predictor(features, single, decision, None)
    return {"predictor_": predictor, "tuning_": None} | {name: state[name] for name in ("kept_importances_", "notes_")}


def _distinct_rows(state: Json) -> float:
    """A small set's rows were each scored twice, but count once."""
    examples = state["examples_"]
    return np.inf if examples is None or not getattr(examples, "whole", True) else np.sum(examples.source >= 0)


def _blend(blend: Blend, examples: Examples, class_weights: Array | None) -> Blend:
    """Its members knew their centres by their places among the examples."""
    members = [
        replace(each, support=examples.numbers[each.support] if examples.whole and each.support is not None else None)
        for each in blend.members
    ]
    offsets = blend.offsets
    if class_weights is not None:
        offsets = np.log(class_weights) + (0 if offsets is None else offsets)
    return replace(blend, members=members, offsets=offsets)


def _examples(old: SimpleNamespace, schema: Schema, classes: Array) -> Examples:
    given = old.source >= 0
    numbers = old.source.copy()
    numbers[~given] = unlabelled_numbers(int(np.sum(~given)))
    origins = np.where(given, Origin.GIVEN, Origin.UNLABELLED).astype(np.int8)
    if schema.is_text:
        names = np.array([as_words(name) for name in classes], object)
        origins[~given & (names[old.codes] == np.array(old.texts[0], object))] = Origin.CLASS_NAME
    groups = None
    if old.groups is not None:
        sizes = np.bincount(old.groups, given)[old.groups]
        origins[~given & (sizes > 0)] = Origin.SHIFTED
        if (sizes > 1).any():  # their names were not kept
            groups = [
                f"earlier group {group}" if size > 1 else "" for group, size in zip(old.groups, sizes, strict=True)
            ]
    id_columns = {} if old.ids is None else {_id_name(schema): old.ids}
    vectors = [each for each in old.vectors if each is not None]
    rows = StoredRows(old.numbers, old.gaps, old.categories, old.texts, vectors, id_columns, groups)
    return Examples(rows, old.codes, numbers, origins, np.ones(len(given), bool), getattr(old, "whole", True))


def _id_name(schema: Schema) -> str:
    named = [column.name for column in schema.of_kind("id") if not re.fullmatch(r"column \d+", column.name)]
    return named[0] if named else "file" if schema.images else "cell" if schema.cells else "id"
