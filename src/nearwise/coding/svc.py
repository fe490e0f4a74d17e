"""The output-coded support vector classifier."""

from collections.abc import Iterator
from functools import partial
from typing import Any, Self

import numpy as np

from nearwise.arrays import spans
from nearwise.checks import check_count, check_number
from nearwise.coding.base import OutputCoded, Outputs
from nearwise.coding.decoders import DOUBTS, walk
from nearwise.coding.duels import QUERIES_PER_CLASS, Duels
from nearwise.coding.training import SortedRows, Trainer, support_of
from nearwise.data.training import training_data
from nearwise.estimator import derived
from nearwise.pairwise.expansion import Expansion
from nearwise.pairwise.kernels import Kernel, kernel_metric, resolve_gamma
from nearwise.pairwise.settings import settings
from nearwise.pairwise.tasks import strips
from nearwise.pairwise.validation import check_rows
from nearwise.svm.solver import Solution
from nearwise.types import Array, ClassWeight, Data, Matrix, Seed, Sparse, Split, is_sparse

WITHOUT_GAMMA = ("linear", "precomputed")
_CALIBRATION_FOLDS = 5
_ENOUGH_ROWS = 3000  # this many held-out rows suffice to fit the softmax's temperature


class CodedSVM(OutputCoded):
    """The fitted machines, whether C and gamma were given or tuned."""

    kernel_: str
    degree: int
    coef0: float
    tol: float
    class_weight: ClassWeight
    gamma_: float
    support_vectors_: Matrix
    dual_coef_: Sparse
    intercept_: Array

    def _sorted_rows(
        self, X: Data, y: Data, sample_weight: Data | None, groups: Data | None, kernel: str
    ) -> SortedRows:
        self._reset()
        check_number("tol", self.tol)
        space = check_rows(X, kernel_metric(kernel), estimator=self)
        return SortedRows(space, training_data(space.X, y, groups), sample_weight, self.class_weight)

    def _kernel(self, name: str, gamma: float) -> Kernel:
        coef0 = check_number("coef0", self.coef0, "of any sign", lambda _: True)
        return Kernel(name, gamma, check_count("degree", self.degree, 0), coef0)

    def _train(self, trainer: Trainer, C: float) -> None:
        self._keep(trainer, trainer.solve(self._code, [C], self.tol)[0])

    def _keep(self, trainer: Trainer, solution: Solution) -> None:
        data = trainer.data
        self.support_, self.dual_coef_ = support_of(data, solution.weights)
        precomputed = data.space.metric.kind == "precomputed"
        self.support_vectors_ = self.support_[:, None] if precomputed else data.space.X[self.support_]
        self.kernel_, self.gamma_ = trainer.kernel.name, trainer.kernel.gamma
        self.intercept_ = trainer.source.raw_intercepts(solution.weights, solution.intercepts)
        self.margins_ = 2 / np.sqrt(np.maximum(solution.squared_norms, 1e-300))
        if self.decoding_ == "relative_distance":
            self.templates_ = trainer.templates(solution, np.arange(len(data.rows)))
        self.classes_ = data.classes

    def _held_out(self, trainer: Trainer, C: float, splits: list[Split]) -> Iterator[Outputs]:
        seen, codes = 0, trainer.data.codes
        for train, test in splits:
            if seen >= _ENOUGH_ROWS and self.probability != "coupling":
                return
            test = test[np.isin(codes[test], codes[train])]  # skip the rows whose class this fold did not train on
            (solution,) = trainer.solve(self._code, [C], self.tol, train)
            templates = trainer.templates(solution, train) if self.decoding_ == "relative_distance" else None
            for cut in strips(len(test), self.code_.shape[1], len(test)):
                for outputs, truth in trainer.outputs([solution], test[cut], lambda _, *part: part)[0]:
                    yield outputs, truth, templates
            seen += len(test)

    @derived
    def _expansion(self) -> Expansion:
        return Expansion(
            self.support_vectors_, self._kernel(self.kernel_, self.gamma_), self.dual_coef_, self.intercept_
        )

    def _strips(self, count: int) -> list[slice]:
        if self.decoding_ == "path":  # each machine should see many queries at once
            return strips(count, len(self.classes_), count)
        return strips(count, self._expansion.width) if count > 1 else spans(1, 1)

    def _outputs(self, queries: Matrix) -> Array:
        return self._expansion(queries)

    def _scores(self, queries: Matrix) -> Array:
        if self.decoding_ != "path" or self.sigmoids_ is not None:
            return super()._scores(queries)
        return walk(self._code, lambda *pairs: self._expansion.chosen(queries, *pairs), queries.shape[0], self.beam)

    def _winners(self, queries: Matrix) -> Array:
        if self.decoding_ not in DOUBTS or self.sigmoids_ is not None:
            return super()._winners(queries)
        score = partial(self._decode, self._code, self.decoding_, templates=None)
        return self._expansion.winners(queries, score, partial(DOUBTS[self.decoding_], self._code))

    @derived
    def _duels(self) -> Duels:
        return Duels(self.code_, self._expansion)

    def _best(self, queries: Matrix) -> Array:
        count, classes = queries.shape[0], len(self.classes_)
        votes = self.decoding_ == "hamming" and self.sigmoids_ is None and self._code.is_all_pairs
        fits = not is_sparse(self.support_vectors_) and classes**2 * len(self.support_) <= settings().memory // 8
        if not (votes and fits and classes > 4 and count >= QUERIES_PER_CLASS * classes):
            return super()._best(queries)
        cuts = spans(count, settings().memory // 32 // queries.shape[1])
        best = np.concatenate([self._duels.winners(queries[cut]) for cut in cuts])
        if len(rest := np.flatnonzero(best < 0)):
            best[rest] = super()._best(queries[rest])
        return best

    def gives_probabilities(self) -> bool:
        return bool(self.probability)

    def landmarks(self) -> Matrix:
        return self.support_vectors_

    def familiarity(self, X: Data) -> Array:
        """How well each row fits its best class: the mean output of the machines that have it alone on +1.

        For a design without such machines, the mean signed output of all that know the class.
        """
        code = self.code_
        alone = (code > 0) & (np.count_nonzero(code > 0, axis=0) == 1)
        voices = alone if alone.any(axis=1).all() and code.all() else code
        voices = voices / np.count_nonzero(voices, axis=1)[:, None]
        return self._by_strip(lambda strip: (voices @ self._outputs(strip)).max(axis=0), X)


class OutputCodeSVC(CodedSVM):
    """Binary support vector machines, combined by an output code.

    The method is that of Allwein et al. (2000) and Ko (2005). Each machine solves libsvm's problem to libsvm's
    tolerance. All machines read one kernel, so a fit on n rows costs at most about half of an n x n matrix product
    while that matrix fits the memory budget of `config`. Beyond that, its rows are computed on demand.

    Parameters
    ----------
    code : str or array-like of shape (n_classes, n_machines), default="opc"
        A design of `code_matrix`, or a matrix over {−1, 0, +1} whose rows follow `classes_`. "opc" has one machine
        for each class. "all_pairs" gives the answers of scikit-learn's `SVC`, and is quicker on a few large classes.
    decoding : str, default="auto"
        A decoder of `decode`. "auto" is "hamming" for all pairs, "path" for a class tree, and otherwise "margin".
    C : float, default=1.0
        The penalty on training errors. Lower it for noisy labels. `OutputCodeSVCCV` chooses it for you.
    kernel : {"rbf", "linear", "poly", "exponential", "laplacian", "precomputed"}, default="rbf"
        "exponential" and "laplacian" are exp(−gamma·distance), for the Euclidean and the Manhattan distance. The
        others are as in `SVC`.
    gamma : float, "scale" or "auto", default="scale"
        A larger gamma makes the kernel narrower. "scale" and "auto" are as in `SVC`, but for "exponential" and
        "laplacian", "scale" follows the deviations of the features rather than their variances.
    degree : int, default=3
        The degree of the "poly" kernel.
    coef0 : float, default=0.0
        The constant term of the "poly" kernel.
    tol : float, default=1e-3
        The solver stops when the optimality conditions hold to within this, as in libsvm.
    class_weight : dict or "balanced", optional
        Multiplies `C` for the rows of each class. "balanced" makes each class count the same.
    probability : bool or "coupling", default=False
        Whether there is a `predict_proba`, at the cost of up to five more fits on the same kernel. True fits a
        softmax of the scores on held-out rows, and changes no prediction. "coupling" fits a sigmoid for each machine
        and couples them; predictions then follow those probabilities. True suits "opc", and "coupling" all pairs.
    code_options : dict, optional
        The options of the design, such as `{"n": 3}`. See `code_matrix`.
    beam : int, default=1
        How many paths the "path" decoder follows. With more, a mistake near the root of the tree can be undone.
    random_state : int, Generator or RandomState, optional
        For random designs and the folds of `probability`. None is a fixed seed.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    code_ : ndarray of shape (n_classes, n_machines)
        The code that was used.
    decoding_ : str
        The decoder that was used.
    gamma_ : float
        The gamma that was used.
    support_ : ndarray of shape (n_support,)
        The numbers of the training rows that some machine uses.
    support_vectors_ : ndarray or sparse matrix
        Those rows.
    dual_coef_ : sparse matrix of shape (n_machines, n_support)
        Each machine's weight on each support vector.
    intercept_ : ndarray of shape (n_machines,)
        Each machine's intercept.
    margins_ : ndarray of shape (n_machines,)
        Each machine's margin width, 2/‖w‖.
    n_features_in_ : int
        The count of features seen in `fit`.

    Examples
    --------
    >>> model = OutputCodeSVC(code="all_pairs").fit([[0], [1], [4], [5], [8], [9]], list("aabbcc"))
    >>> model.predict([[0.5], [8.5]]).tolist()
    ['a', 'c']
    """

    def __init__(
        self,
        *,
        code: Data = "opc",
        decoding: str = "auto",
        C: float = 1.0,
        kernel: str = "rbf",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        tol: float = 1e-3,
        class_weight: ClassWeight = None,
        probability: bool | str = False,
        code_options: dict[str, Any] | None = None,
        beam: int = 1,
        random_state: Seed = None,
    ) -> None:
        self.code = code
        self.decoding = decoding
        self.code_options = code_options
        self.beam = beam
        self.C = C
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.tol = tol
        self.class_weight = class_weight
        self.probability = probability
        self.random_state = random_state

    def fit(self, X: Data, y: Data, sample_weight: Data | None = None, groups: Data | None = None) -> Self:
        """Train the machines. Rows of one of `groups` stay in one fold when probabilities are fitted."""
        trainer = self._trainer(X, y, sample_weight, groups)
        if self.probability:
            splits = trainer.data.training.folds(_CALIBRATION_FOLDS, self.random_state)
            self._calibrate(self._held_out(trainer, self.C, [trainer.data.sorted_split(split) for split in splits]))
        self._train(trainer, self.C)
        return self

    def _trainer(self, X: Data, y: Data, sample_weight: Data | None, groups: Data | None) -> Trainer:
        data = self._sorted_rows(X, y, sample_weight, groups, self.kernel)
        C = check_number("C", self.C)
        code = self._design(data.own_rows(self.code), len(data.classes), data.centroids)
        self._adopt(code, self.decoding, data.codes)
        gamma = resolve_gamma(self.gamma, data.space, self.kernel) if self.kernel not in WITHOUT_GAMMA else 1.0
        return Trainer(data, self._kernel(self.kernel, gamma), self._code, C, reused=bool(self.probability))
