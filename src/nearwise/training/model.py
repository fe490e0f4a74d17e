"""Preprocessing, a method and its calibration as one: how they are fitted and updated."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from nearwise.checks import check_choice
from nearwise.data.dataset import Dataset
from nearwise.data.rows import Rows, later_dataset
from nearwise.data.training import TrainingData
from nearwise.errors import InputError
from nearwise.estimator import Needs, derived
from nearwise.features.encoders.table import encoded_by
from nearwise.features.fitting import with_dependent_rows_grouped, with_encoder
from nearwise.runtime.decision import Decision, check_reject
from nearwise.runtime.estimate import GOALS
from nearwise.runtime.familiarity import MOST_LANDMARKS
from nearwise.runtime.predictor import Predictor
from nearwise.selection.problem import Problem
from nearwise.training import keeping
from nearwise.training.answering import Answering
from nearwise.training.decision import decide
from nearwise.training.importances import importances
from nearwise.training.keeping import Kept, examples_of, is_too_large
from nearwise.training.methods import Recipe, Shape, check_method, resolve
from nearwise.training.strangers import stranger_familiarities
from nearwise.training.trained import Request, Start, Tuning
from nearwise.training.unlabelled import without_labelled
from nearwise.training.updating import Changes, Wishes, renamed_in_place, revised
from nearwise.types import Data

_KEPT_IMPORTANCES = 1000  # rows that they are found on, and columns that keep theirs, where a model keeps no rows


class Model(Answering):
    """A classifier of raw rows: tables with nominal columns and gaps, texts, term counts, embeddings, images or cells.

    Parameters
    ----------
    method : str or estimator, default="kernel"
        A name from `nearwise methods`, or any scikit-learn classifier.
    goal : {"accuracy", "balanced"}, default="accuracy"
        Whether each row counts the same, or each class.
    encoder : str, default="auto"
        For texts and images: "auto", "builtin", a hub name or a folder. See `fit_model`.
    scaling : str, default="auto"
        As in `Preprocessor`.
    reject : float, optional
        The share of known-class queries to turn away. `predict` then answers `unknown_` for rows that are as
        unfamiliar as those, which is how rows of no known class look.
    approximate : bool, default=False
        Whether neighbour methods search only nearby cells.

    Attributes
    ----------
    classes_ : ndarray
        The sorted labels.
    estimate_ : float or None
        Its accuracy, or balanced accuracy, on held-out rows.
    verdict : str
        The same in words, with an interval, beside what guessing would score.
    importances_ : Series
        How much each column tells the classes apart under a learned distance, as shares of 1, the largest first.
        Rows that are only text get a share for each word. Methods other than the default keep the top 1,000.
    preprocessor_ : Preprocessor
        The fitted scaling and encoders.
    estimator_ : estimator
        The fitted method.
    threshold_ : float or None
        With `reject`, the least `familiarity` that gets a class.
    unknown_ : str
        The answer that stands for no class: "unknown", unless a class has that name.
    notes_ : list of str
        What was assumed in reading, and what was found of groups, copies and columns that give the label away.
    changes_ : Changes or None
        What the last `update`, `rename` or `forget` did: the counts `added`, `corrected`, `unchanged`, `removed`
        and `renamed`, and `new_classes`, `gone_classes` and `notes`. Its `str` says it in words. It is not saved.
    schema_ : Schema
        Each column's kind and values, for reading more rows like the training rows.

    Examples
    --------
    >>> rows = [[1.0, "red"], [2.0, "red"], [8.0, "blue"], [None, "blue"]]
    >>> Model("hiknn").fit(rows, list("aabb")).predict([[7.0, "blue"]]).tolist()
    ['b']
    """

    tuning_: Tuning | None

    def __init__(
        self,
        method: str | BaseEstimator = "kernel",
        *,
        goal: str = "accuracy",
        encoder: str = "auto",
        scaling: str = "auto",
        reject: float | None = None,
        approximate: bool = False,
    ) -> None:
        self.method = method
        self.goal = goal
        self.encoder = encoder
        self.scaling = scaling
        self.reject = reject
        self.approximate = approximate

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def needs(self) -> Needs:
        return Needs("rows")

    def fit(
        self,
        X: Data | Dataset,
        y: Data | None = None,
        groups: Data | None = None,
        unlabelled: Data | Dataset | None = None,
    ) -> Self:
        """Fit the preprocessing and the method, and calibrate them on held-out rows.

        Parameters
        ----------
        X : array-like, DataFrame, sparse matrix or Dataset
            The rows, a list of texts, a stack of images, or what `read_dataset` gives.
        y : array-like, optional
            The labels. A `Dataset` brings its own.
        groups : array-like, optional
            Rows of one group are held out together, as copies and rows with one id are.
        unlabelled : array-like, DataFrame or Dataset, optional
            More rows like `X`, without labels.

        Returns
        -------
        Model
            Itself.
        """
        self._reset()
        check_reject(self.reject)
        check_method(self.method)
        check_choice("goal", self.goal, GOALS)
        data = y if isinstance(y, TrainingData) else TrainingData.of(X, y, groups, partly_labelled=True)
        data = with_encoder(data, self.encoder, self.scaling)
        others = None
        if unlabelled is not None:
            others = Rows.of_dataset(later_dataset(unlabelled, data.rows.schema))
            others = encoded_by(others, [each for each in data.rows.encoded if not each.vocabulary])
        problem = Problem.of(data, self.scaling)
        recipe = self._recipe(problem)
        if others is not None and not recipe.trainer.keeps_rows:
            raise InputError("Only the default method can learn from unlabelled rows.")
        return self.train(Kept(data, others and without_labelled(others, data.rows)), problem, recipe)

    def _recipe(self, problem: Problem) -> Recipe:
        return resolve(self.method, Shape.of(problem), self.approximate, self.goal)

    def train(self, kept: Kept, problem: Problem, recipe: Recipe, start: Start | None = None) -> Self:
        """The one way to a model: for `fit`, every update and a study's winner. If it fails, nothing changes."""
        # A model that has kept its rows goes on keeping them, however many it gets.
        whole = self.__sklearn_is_fitted__() or not is_too_large(kept)
        request = Request(MOST_LANDMARKS if whole else keeping.SAMPLE, kept.unlabelled, start)
        (scorer, fitted), held_out, tuning = recipe.trainer.fit_and_test(problem, request)
        known = Decision(
            same_within=fitted.features.same_within, most_landmarks=request.most_landmarks, n_rows=len(problem)
        )
        decision = decide(known, fitted.data, held_out, self.goal)
        if self.reject is not None:
            decision = replace(decision, least_familiarity=decision.threshold_for(self.reject))
            if tuning is None or not tuning.n_changed:
                strangers = stranger_familiarities(problem, recipe.trainer, scorer, request.most_landmarks)
            else:  # the members are the same, and so is the scale
                strangers = self.predictor_.decision.strangers
            decision = replace(decision, strangers=strangers)
        examples, kept_importances, notes = None, None, list(kept.data.notes)
        if recipe.trainer.keeps_rows:
            examples = examples_of(kept, fitted.data, whole)
            if not whole:
                tuning = None
                notes.append(
                    f"The rows take over {keeping.MOST_BYTES >> 20} MB and are not kept, so it takes no updates."
                )
        else:
            shares = importances(problem.inputs, problem.data.codes, _KEPT_IMPORTANCES)
            kept_importances = shares.head(_KEPT_IMPORTANCES).to_dict()
        self._reset()
        self.predictor_, self.tuning_ = Predictor(fitted.features, scorer, decision, examples), tuning
        self.kept_importances_, self.notes_ = kept_importances, notes
        self.n_features_in_ = self.schema_.n_features
        if self.schema_.named:
            self.feature_names_in_ = np.array(self.schema_.feature_names, object)
        return self

    def update(self, X: Data | Dataset, y: Data | None = None, groups: Data | None = None) -> Self:
        """Add rows, of known classes or new ones, and correct labels. The result is as good as a fit of all the rows.

        Parameters
        ----------
        X : array-like, DataFrame, sparse matrix or Dataset
            The new rows. One that has the id of a training row, or is a true copy of one, corrects it. To correct
            labels alone, give a table of only ids and labels, or the audit's `findings` with their labels edited.
        y : array-like, optional
            The labels. A `Dataset` and a table of corrections bring their own.
        groups : array-like, optional
            The group of each new row, by the same names as in `fit`.

        Returns
        -------
        Model
            Itself, changed in place. `changes_` says what was done.
        """
        return self.revise(Wishes(X, [y] if isinstance(y, str | int) else y, groups))

    def rename(self, names: Mapping[object, object]) -> Self:
        """Rename classes. Those that end with one name merge.

        Parameters
        ----------
        names : dict
            The new name for each old one.

        Returns
        -------
        Model
            Itself, changed in place.
        """
        return self.revise(Wishes(rename=names))

    def forget(self, classes: Data) -> Self:
        """Remove classes, and every trace of their rows. All is learnt again from the rows that stay.

        Parameters
        ----------
        classes : label or list of labels
            The classes to remove.

        Returns
        -------
        Model
            Itself, changed in place.
        """
        return self.revise(Wishes(forget=classes))

    def revise(self, wishes: Wishes) -> Self:
        """`forget`, `rename` and `update` at once, for the price of one."""
        check_is_fitted(self)
        examples = self.predictor_.examples
        if examples is None:
            raise InputError("Only the default method keeps its rows, so this model cannot be changed. Fit it again.")
        if renamed := renamed_in_place(self.predictor_, self.tuning_, wishes):
            self.predictor_, self.tuning_, self._changes = renamed
            return self
        if not examples.whole:
            raise InputError(
                f"Its rows took over {keeping.MOST_BYTES >> 20} MB and were not kept, so it cannot be changed. "
                "Fit it again."
            )
        kept, changes, start = revised(self.predictor_, self.tuning_, wishes)
        if changes.added or changes.corrected or changes.renamed or changes.removed:
            kept = kept._replace(data=with_dependent_rows_grouped(kept.data, self.scaling))
            problem = Problem.of(kept.data, self.scaling)
            self.train(kept, problem, self._recipe(problem), start)
        self._changes = changes
        return self

    @derived
    def _changes(self) -> Changes | None:
        return None  # it names classes that were forgotten, so it must never reach a file

    @property
    def changes_(self) -> Changes | None:
        check_is_fitted(self)
        return self._changes
