"""The methods that `compare`, `fit_model` and the command line know by name."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from sklearn.base import BaseEstimator

from nearwise.checks import check_choice
from nearwise.coding.shortlist import ShortlistSVC
from nearwise.coding.svc import OutputCodeSVC
from nearwise.coding.tuning import OutputCodeSVCCV
from nearwise.errors import InputError
from nearwise.estimator import Classifier, Needs, takes_precomputed
from nearwise.hubness.knn import HubnessKNN
from nearwise.prototypes.baselines import CondensedClassifier, InsightClassifier
from nearwise.prototypes.learned import MOST_PROTOTYPES, HubPrototypeClassifier
from nearwise.prototypes.medoids import Medoids
from nearwise.prototypes.npbasir import NPBasirClassifier
from nearwise.selection.problem import Problem
from nearwise.training.baselines import Boosting, LargestClass, Logistic
from nearwise.training.classifier import LearnedKernelClassifier
from nearwise.training.foreign import adapted
from nearwise.training.single import SingleTrainer
from nearwise.training.trained import Trainer

_SHAPE_ROWS = 100  # that suffice to show how wide rows are once they are scaled


class Shape(NamedTuple):
    """What a method may know of the data before it is fitted."""

    rows: int
    features: int
    classes: int
    images: bool = False

    @classmethod
    def of(cls, problem: Problem) -> "Shape":
        """The width is judged by a sample, so that a large set is not scaled for this alone."""
        sample = problem
        if len(problem) > 2 * _SHAPE_ROWS:
            sample = Problem(
                problem.data.subset(np.arange(0, len(problem), len(problem) // _SHAPE_ROWS)), problem.scaling
            )
        pretrained = any(encoder.source for encoder in sample.features.encoders)
        images = sample.features.scaling == "gradients" and not pretrained
        return cls(len(problem), sample.inputs.space.shape[1], len(problem.data.classes), images)


@dataclass(frozen=True)
class Method:
    """`affordable` says whether the data's size allows it, unless it is asked for by its own name."""

    description: str
    build: Callable[[Shape], Classifier]
    affordable: Callable[[Shape], bool] = lambda _: True
    searches: bool = False  # looks for neighbours, and so can do that approximately
    weighs_classes: bool = False  # takes `class_weight`
    reduces: bool = False  # makes prototypes within a budget
    augments: bool = False  # learns from shifted images and classes' names too; neighbour counts would only meet those
    yardstick: str = ""  # its everyday name, if a study's verdict measures the winner against it
    preference: int = 0  # a study chooses the highest of those that it ran, unless another is probably ahead


@dataclass(frozen=True)
class Recipe:
    """A method, resolved once for a data set. Every fold and the final model follow it."""

    method: str | BaseEstimator  # as it was asked for
    trainer: Trainer
    needs: Needs


def _vote(vote: str, description: str) -> Method:
    return Method(
        description, lambda _: HubnessKNN(vote=vote), affordable=lambda shape: shape.rows <= 300_000, searches=True
    )


def _npbasir(description: str, mode: str = "generate", weights: str = "uniform") -> Method:
    def affordable(shape: Shape) -> bool:
        return shape.rows**2 * min(shape.features, 1000) <= 10**12 and shape.rows <= 10_000 * shape.classes

    return Method(description, lambda _: NPBasirClassifier(mode=mode, weights=weights), affordable, reduces=True)


def _svm(shape: Shape, code: str = "opc") -> OutputCodeSVCCV:
    if shape.images:  # too few images of each person to tune on; a nearly linear machine suits these features
        return OutputCodeSVCCV(code=code, Cs=(100.0,), widths=(0.05,), random_state=0)
    small = shape.rows <= 1000
    # On a few features of mixed meaning, Manhattan distances often do better.
    kernels = ("rbf", "laplacian") if shape.features <= 40 or (small and shape.features <= 300) else "rbf"
    Cs = (0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 1000.0) if small else (1.0, 10.0, 100.0)
    model = OutputCodeSVCCV(code=code, kernel=kernels, Cs=Cs, cv=5 if small else 3, scoring="log_loss", random_state=0)
    return model.set_params(tuning_rows=max(2500, 20 * shape.classes))


def _svm_affordable(shape: Shape) -> bool:
    return shape.rows <= 23_000 and shape.rows * shape.classes <= 10**7


METHODS: dict[str, Method] = {
    "kernel": Method(
        "a learned distance with a kernel read-out",
        lambda _: LearnedKernelClassifier(),
        weighs_classes=True,
        preference=4,
    ),
    "knn": _vote("majority", "the majority of 5 neighbours"),
    "hw": _vote("hw", "neighbours weighted by how seldom they mislead"),
    "hfnn": _vote("hfnn", "the fuzzy hubness vote"),
    "dwhfnn": _vote("dwhfnn", "the fuzzy hubness vote, weighted by distance"),
    "nhbnn": _vote("nhbnn", "the Bayesian hubness vote"),
    "hiknn": _vote("hiknn", "the hubness information vote"),
    "reduction": Method(
        "the hubness reduction and vote that do best by leave-one-out",
        lambda _: HubnessKNN(vote="auto", reduction="auto"),
        affordable=lambda shape: shape.rows <= 25_000,
        searches=True,
    ),
    "npbasir": _npbasir("NPBASIR-CLASS: a mean for each similarity class"),
    "npbasir-select": _npbasir("NPBASIR SEL-CLASS: a row for each similarity class", mode="select"),
    "npbasir-swarm": _npbasir("npbasir with feature weights by particle swarm", weights="swarm"),
    "npbasir-select-swarm": _npbasir("npbasir-select with those weights", mode="select", weights="swarm"),
    "prototypes": Method(
        "learnt prototypes, a tenth as many as rows",
        lambda _: HubPrototypeClassifier(),
        affordable=lambda shape: shape.classes <= MOST_PROTOTYPES,
        reduces=True,
        preference=1,
    ),
    "prototypes-select": Method(
        "the same with real rows only", lambda _: HubPrototypeClassifier(mode="select"), reduces=True
    ),
    "medoids": Method("the tenth of rows that are nearest to k-means centres", lambda _: Medoids(), reduces=True),
    "insight": Method(
        "the tenth of rows that are most often good neighbours", lambda _: InsightClassifier(), reduces=True
    ),
    "condensed": Method("Hart's condensed rule", lambda _: CondensedClassifier()),
    "svm": Method(
        "the tuned one-per-class SVM",
        _svm,
        affordable=_svm_affordable,
        weighs_classes=True,
        augments=True,
        preference=3,
    ),
    "svm-all-pairs": Method(
        "the tuned all-pairs SVM", lambda s: _svm(s, "all_pairs"), _svm_affordable, weighs_classes=True, augments=True
    ),
    "shortlist": Method(
        "an SVM that asks only the 16 nearest classes",
        lambda _: ShortlistSVC(C=10.0),
        affordable=lambda shape: shape.rows <= 500 * shape.classes,
        weighs_classes=True,
        preference=2,
    ),
    "class-tree": Method(
        "an SVM that walks a tree of classes",
        lambda _: OutputCodeSVC(code="class_tree", C=10.0, beam=4, probability=True),
        affordable=lambda shape: shape.rows <= 20_000,
        weighs_classes=True,
    ),
    "largest-class": Method("always the largest class", lambda _: LargestClass(), weighs_classes=True),
    "logistic": Method(
        "tuned logistic regression",
        lambda _: Logistic(),
        affordable=lambda shape: max(shape.rows, shape.features) * shape.classes <= 2 * 10**7,
        weighs_classes=True,
        yardstick="logistic regression",
    ),
    "boosting": Method(
        "gradient-boosted trees",
        lambda _: Boosting(),
        # Each tree reads every feature's rows and histograms.
        affordable=lambda shape: shape.classes * (shape.features + 20) * (shape.rows + 5000) <= 2 * 10**7,
        weighs_classes=True,
        yardstick="gradient boosting",
    ),
}
# Names for several methods at once
SETS = {
    "usual": ("largest-class", "logistic", "boosting", "knn", "reduction", "npbasir", "prototypes", "svm", "kernel"),
    "papers": (
        *("knn", "hw", "hfnn", "dwhfnn", "nhbnn", "hiknn", "reduction"),
        *("npbasir", "npbasir-select", "npbasir-swarm", "npbasir-select-swarm", "prototypes"),
        *("svm", "svm-all-pairs", "class-tree"),
    ),
}


def check_method(method: str | BaseEstimator) -> None:
    if isinstance(method, str) and ":" in method:
        raise InputError(f"Only `nearwise compare` takes {method!r}: a model file cannot hold your own code.")
    if isinstance(method, str):
        check_choice("method", method, METHODS)
    elif isinstance(method, type) or not callable(getattr(method, "fit", None)):
        raise InputError(f"A method is a name or a scikit-learn estimator, not {method!r}.")
    elif takes_precomputed(method):
        raise InputError("Rows of features are split and scaled for a method, so it cannot take precomputed input.")


def method_named(name: str | None) -> Method:
    """The row of the table; for a user's own estimator, which has no name there, a row that claims nothing."""
    return METHODS[name] if name is not None else Method("your own", lambda _: Classifier())


def resolve(method: str | BaseEstimator, shape: Shape, approximate: bool = False, goal: str = "accuracy") -> Recipe:
    check_method(method)
    row = method_named(method if isinstance(method, str) else None)
    estimator = row.build(shape) if isinstance(method, str) else adapted(method)
    if approximate and row.searches:
        estimator.set_params(approximate=True)
    if goal == "balanced" and row.weighs_classes:
        estimator.set_params(class_weight="balanced")
    if own_trainer := getattr(estimator, "trainer", None):
        return Recipe(method, own_trainer(), Needs())
    rebalanced = goal == "balanced" and not row.weighs_classes and isinstance(method, str)
    return Recipe(method, SingleTrainer(estimator, row.augments, rebalanced), estimator.needs())
