"""Tune the output-coded SVM from one matrix of products."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy import special
from sklearn.base import clone

from nearwise.checks import check_choice, check_count, check_number
from nearwise.coding.code import Code
from nearwise.coding.decoders import choose_decoder
from nearwise.coding.svc import WITHOUT_GAMMA, CodedSVM
from nearwise.coding.training import SortedRows, Trainer
from nearwise.errors import InputError
from nearwise.estimator import Needs
from nearwise.pairwise.kernels import Kernel, kernel_metric, resolve_gamma, spread
from nearwise.softmax import fit_inverse_temperature
from nearwise.types import Array, ClassWeight, Data, Seed, Split

_MOST_TRUSTED = 4.0  # the inverse temperature at which a margin of 1 is nearly certain


@dataclass
class GridPoint:
    """One grid point, and how it did on held-out rows."""

    params: dict[str, Any]
    code: Code
    accuracies: list[float]
    inverse_temperature: float
    log_loss: float


class OutputCodeSVCCV(CodedSVM):
    """An `OutputCodeSVC` whose C and gamma are chosen by cross-validation.

    It costs far less than a `GridSearchCV` of the same grid. Distances are computed once, and each gamma's kernel
    once. A fold only sets weights to 0, each C starts from the solution for the one before, and every decoder reads
    the same machines. The best setting is then trained on all rows.

    Parameters
    ----------
    Cs : sequence of float, default=(1.0, 10.0, 100.0)
        The values of C to try.
    gammas : sequence of float, "scale" or "auto", optional
        The values of gamma to try. By default they come from `widths`.
    widths : sequence of float, default=(1/16, 1/4, 1.0, 4.0)
        Without `gammas`, each gamma is a width divided by the mean squared distance from the data's centre, so the
        grid follows the data's scale. The "exponential" kernel takes the square root of that. "laplacian" takes the
        square root of the width, divided by the sum of the features' deviations.
    cv : int, splitter or iterable of splits, default=5
        As in scikit-learn. A count of folds is stratified. It is shuffled only if `random_state` or `groups` is
        given, or a class has fewer rows than there are folds.
    tuning_rows : int, optional
        Of more rows than this, only a random sample is searched, which is far quicker. `cv` must then be a count.
    code : str, list of str, or array-like of shape (n_classes, n_machines), default="opc"
        A design of `code_matrix`, a list of designs to choose among, or a matrix whose rows follow `classes_`.
    decoding : str or list of str, default="auto"
        A decoder of `decode`, or a list to choose among.
    scoring : {"accuracy", "log_loss"}, default="accuracy"
        What the choice rests on. "log_loss" is steadier on few rows: it chooses among the settings whose accuracy is
        within noise of the best. With "accuracy", log loss only breaks ties.
    kernel : str or list of str, default="rbf"
        A kernel of `OutputCodeSVC`, or a list to choose among. "precomputed" cannot stand in a list.
    degree : int, default=3
        The degree of the "poly" kernel.
    coef0 : float, default=0.0
        The constant term of the "poly" kernel.
    tol : float, default=1e-3
        The solver stops when the optimality conditions hold to within this, as in libsvm.
    class_weight : dict or "balanced", optional
        Multiplies C for the rows of each class. "balanced" makes each class count the same.
    probability : bool or "coupling", default=True
        As in `OutputCodeSVC`. True costs nothing here, since the folds give the held-out rows.
    code_options : dict, optional
        The options of the design, such as `{"n": 3}`. See `code_matrix`.
    beam : int, default=1
        How many paths the "path" decoder follows. With more, a mistake near the root of the tree can be undone.
    random_state : int, Generator or RandomState, optional
        Shuffles the folds, and seeds random designs. With None, each fit gives the same result.

    Attributes
    ----------
    best_params_ : dict
        The chosen "C", "gamma", "kernel", "code" and "decoding". A matrix of your own is called "custom".
    best_score_ : float
        Their mean accuracy over the folds. It is optimistic, because the same folds made the choice.
    cv_results_ : dict
        For each setting: its parameters ("param_C" and so on), "mean_test_score", "std_test_score", "fold_scores"
        and "log_loss".
    C_, gamma_ : float
        The chosen values.
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    code_ : ndarray of shape (n_classes, n_machines)
        The code that was used.
    decoding_ : str
        The decoder that was used.
    support_, support_vectors_, dual_coef_, intercept_, margins_ : ndarray or sparse matrix
        The final machines, as in `OutputCodeSVC`.
    n_features_in_ : int
        The count of features seen in `fit`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> model = OutputCodeSVCCV().fit(*load_iris(return_X_y=True))
    >>> len(model.cv_results_["param_C"]), model.best_score_ > 0.95
    (12, True)
    """

    def __init__(
        self,
        *,
        Cs: Sequence[float] = (1.0, 10.0, 100.0),
        gammas: Sequence[float | str] | None = None,
        widths: Sequence[float] = (1 / 16, 1 / 4, 1.0, 4.0),
        cv: Any = 5,
        tuning_rows: int | None = None,
        code: Data = "opc",
        decoding: str | Sequence[str] = "auto",
        scoring: str = "accuracy",
        kernel: str | Sequence[str] = "rbf",
        degree: int = 3,
        coef0: float = 0.0,
        tol: float = 1e-3,
        class_weight: ClassWeight = None,
        probability: bool | str = True,
        code_options: dict[str, Any] | None = None,
        beam: int = 1,
        random_state: Seed = None,
    ) -> None:
        self.Cs = Cs
        self.gammas = gammas
        self.widths = widths
        self.cv = cv
        self.tuning_rows = tuning_rows
        self.scoring = scoring
        self.code = code
        self.decoding = decoding
        self.code_options = code_options
        self.beam = beam
        self.kernel = kernel
        self.degree = degree
        self.coef0 = coef0
        self.tol = tol
        self.class_weight = class_weight
        self.probability = probability
        self.random_state = random_state

    def fit(self, X: Data, y: Data, sample_weight: Data | None = None, groups: Data | None = None) -> Self:
        """Try the grid, then train on all rows. Rows of one of `groups` stay in one fold."""
        data = self._sorted_rows(X, y, sample_weight, groups, _listed("kernel", self.kernel)[0])
        searched = self._sample(data)
        points = self._search(searched)
        # Ties go to the larger C. With one row in each class all points tie, and only a large C fits those rows.
        by_C = sorted(points, key=lambda t: -t.params["C"])
        top = max(np.mean(point.accuracies) for point in points)
        # Log loss decides only among the points whose accuracy is within noise of the best.
        slack = 1.5 * np.sqrt(top * (1 - top) / len(searched.rows)) if self.scoring == "log_loss" else 0
        best = min((t for t in by_C if np.mean(t.accuracies) >= top - slack - 1e-12), key=lambda t: t.log_loss)
        self.best_params_ = best.params
        self.best_score_ = float(np.mean(best.accuracies))
        self.C_ = best.params["C"]
        self.cv_results_: dict[str, Any] = {
            **{f"param_{name}": [point.params[name] for point in points] for name in best.params},
            "mean_test_score": [float(np.mean(point.accuracies)) for point in points],
            "std_test_score": [float(np.std(point.accuracies)) for point in points],
            "fold_scores": np.array([point.accuracies for point in points]),
            "log_loss": [point.log_loss for point in points],
        }
        self._adopt(best.code, best.params["decoding"], data.codes)
        self.inverse_temperature_ = best.inverse_temperature
        trainer = Trainer(
            data, self._kernel(best.params["kernel"], best.params["gamma"]), best.code, self.C_, reused=False
        )
        if self.probability == "coupling":
            self._calibrate(self._held_out(trainer, self.C_, self._splits(data)))
        self._train(trainer, self.C_)
        return self

    def needs(self) -> Needs:
        return Needs(products=True, tunes=True)

    def frozen(self) -> Self:
        best = self.best_params_
        design = {} if best["code"] == "custom" else {"code": best["code"]}
        settled = {"Cs": [best["C"]], "gammas": [best["gamma"]], "kernel": best["kernel"], "decoding": best["decoding"]}
        return clone(self).set_params(cv=2, **settled, **design)

    def _sample(self, data: SortedRows) -> SortedRows:
        if self.tuning_rows is None or len(data.rows) <= check_count("tuning_rows", self.tuning_rows, 2):
            return data
        check_count("With tuning_rows, cv", self.cv, 2)
        places = data.training.subset(data.rows, features=False).sample(self.tuning_rows, self.random_state)
        rows = data.rows[places]
        return SortedRows(data.space.subset(rows), data.training.subset(rows, features=False), data.weights[places])

    def _search(self, data: SortedRows) -> list[GridPoint]:
        check_choice("scoring", self.scoring, ("accuracy", "log_loss"))
        Cs = sorted({check_number("Each of Cs", C) for C in _listed("Cs", self.Cs)})
        several = isinstance(self.code, list | tuple) and all(isinstance(name, str) for name in self.code)
        designs = _listed("code", self.code) if several else [data.own_rows(self.code)]
        codes = [self._design(design, len(data.classes), data.centroids) for design in designs]
        splits = self._splits(data)
        # A cache that computes kernel rows on demand is laid out for one design. Prefer a design that leaves classes
        # out, because the others can read any layout.
        finest = min(codes, key=lambda code: bool(code.matrix.all()))
        points: list[GridPoint] = []
        for kernel in self._kernels(data):
            trainer = Trainer(data, kernel, finest, Cs[-1], reused=True)
            for design, code in zip(designs, codes, strict=True):
                points += self._points(trainer, design if isinstance(design, str) else "custom", code, Cs, splits)
            del trainer  # the next kernel needs its memory
        return points

    def _kernels(self, data: SortedRows) -> Iterator[Kernel]:
        names = _listed("kernel", self.kernel)
        if "precomputed" in names and self.kernel != "precomputed":
            raise InputError('"precomputed" cannot stand in a list of kernels.')
        for name in names:
            space = data.space.under(kernel_metric(name))
            if space.products is None:
                data.space.make_room(8 * len(space) ** 2)
                space.keep_products()
            if name in WITHOUT_GAMMA:
                gammas = [1.0]
            elif self.gammas is None:
                widths = [check_number("Each of widths", width) for width in _listed("widths", self.widths)]
                gammas = [width ** (space.metric.p / 2) / spread(space) for width in widths]
                gammas = [gamma**0.5 for gamma in gammas] if name == "exponential" else gammas
            else:
                gammas = [resolve_gamma(gamma, space, name) for gamma in _listed("gammas", self.gammas)]
            yield from (self._kernel(name, gamma) for gamma in gammas)

    def _splits(self, data: SortedRows) -> list[Split]:
        splits = [data.sorted_split(split) for split in self._folds(data)]
        splits = [(train, test) for train, test in splits if len(train) and len(test)]
        if not splits:
            raise InputError("Cross-validation needs at least one split with rows on both sides.")
        return splits

    def _folds(self, data: SortedRows) -> list[Split]:
        from sklearn.model_selection import check_cv

        cv, codes, groups = self.cv, data.all_codes, data.training.groups
        if isinstance(cv, Integral):
            too_few = np.bincount(codes).min() < check_count("cv", cv, 2)  # scikit-learn would warn or refuse
            if too_few or groups is not None or self.random_state is not None:
                return data.training.folds(int(cv), self.random_state)
        return list(check_cv(cv, codes, classifier=True).split(data.space.X, codes, groups))

    def _points(
        self, trainer: Trainer, name: str, code: Code, Cs: list[float], splits: list[Split]
    ) -> Iterator[GridPoint]:
        decoders = list(dict.fromkeys(choose_decoder(each, code) for each in _listed("decoding", self.decoding)))
        data, folds = trainer.data, []
        # Log loss is taken on a sample of rows, and never on a class that the fold's machines did not see.
        step = max(1, min(sum(len(test) for _, test in splits) // 2000, len(data.rows) * len(data.classes) // 2**18))
        for train, test in splits:
            scores = self._fold_scores(trainer, code, Cs, decoders, train, test)
            sample = np.flatnonzero(np.isin(data.codes[test], data.codes[train]))[::step]
            truth = data.codes[test]
            right = (np.average(s.argmax(axis=1) == truth, weights=data.weights[test]) for s in scores)
            folds.append([(share, s[sample], test[sample]) for share, s in zip(right, scores, strict=True)])
        for (C, decoding), results in zip(product(Cs, decoders), zip(*folds, strict=True), strict=True):
            accuracies, sampled, places = zip(*results, strict=True)
            params = {
                "C": C,
                "gamma": trainer.kernel.gamma,
                "kernel": trainer.kernel.name,
                "code": name,
                "decoding": decoding,
            }
            held_out, rows = np.vstack(sampled), np.concatenate(places)
            inverse_temperature = fit_inverse_temperature(held_out, data.codes[rows])[0]
            # Cap the inverse temperature, so that tiny margins get a high loss. They may rank the held-out rows well,
            # but a small shift of the intercepts in the final fit would then decide every answer.
            logs = special.log_softmax(min(inverse_temperature, _MOST_TRUSTED) * held_out, axis=1)
            loss = (
                -np.average(logs[np.arange(len(rows)), data.codes[rows]], weights=data.weights[rows])
                if len(rows)
                else 0
            )
            yield GridPoint(params, code, list(accuracies), inverse_temperature, float(loss))

    def _fold_scores(
        self, trainer: Trainer, code: Code, Cs: list[float], decoders: list[str], train: Array, test: Array
    ) -> list[Array]:
        """Test rows x classes scores, for each C and decoder."""
        solutions = trainer.solve(code, Cs, self.tol, train)
        templates = [trainer.templates(s, train) if "relative_distance" in decoders else None for s in solutions]

        def decode(i: int, outputs: Array, _: Array) -> list[Array]:
            return [self._decode(code, decoding, outputs, templates[i]).T for decoding in decoders]

        by_C = trainer.outputs(solutions, test, decode)
        return [np.vstack(parts) for strips in by_C for parts in zip(*strips, strict=True)]


def _listed(name: str, values: Any) -> list[Any]:
    values = [values] if np.isscalar(values) else list(values)
    if not values:
        raise InputError(f"{name} is empty.")
    return values
