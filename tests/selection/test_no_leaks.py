"""Nothing that scored a row was fitted on it, its copies or its group: for every solver, and every way to a model."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression

import nearwise as nw
from nearwise.data.training import TrainingData
from nearwise.features.fitting import with_encoder
from nearwise.kernel import candidates, sizes
from nearwise.kernel.candidates import Head
from nearwise.runtime.machines import LinearMachine
from nearwise.runtime.maps import Map
from nearwise.runtime.members import Member
from nearwise.selection.folds import Fold
from nearwise.selection.halving import Ranking
from nearwise.selection.learner import Members
from nearwise.selection.problem import Problem
from nearwise.selection.weights import Weighting, parts_of
from nearwise.training import model, on_folds, on_held_rows
from nearwise.training.blending import BlendTrainer
from nearwise.training.trained import Request

LEARNT = nw.LearnedKernelClassifier(distance="whitened")
N_OLD, N_ROWS = 400, 430


def visits():
    """Two rows of each patient. The last old rows are copies of others, under new patient ids."""
    rng, patient = np.random.default_rng(0), np.arange(N_ROWS) // 2
    y = patient % 5
    X = 1.5 * np.eye(5, 6)[y] + rng.normal(size=(N_ROWS, 6))[patient] + 0.3 * rng.normal(size=(N_ROWS, 6))
    X[N_OLD - 20 : N_OLD], belongs_with = X[:20], np.r_[patient[: N_OLD - 20], patient[:20], patient[N_OLD:]]
    y[N_OLD - 2] = 0  # one copy has another label
    table = pd.DataFrame(X).add_prefix("m").assign(patient_id=[f"P{each}" for each in patient])
    return table, y, belongs_with


def fitted(X, y, method=LEARNT, **options):
    return nw.fit_model(X[:N_OLD], y[:N_OLD], method=method, reject=0.1, **options)


def unlabelled_like(X):
    """One more row of each patient."""
    noise = 0.3 * np.random.default_rng(1).normal(size=(N_ROWS // 2, 6))
    return pd.concat([X[::2].iloc[:, :6] + noise, X[::2].iloc[:, 6:]], axis=1)


WAYS = {
    "fit": fitted,
    "unlabelled": lambda X, y: fitted(X, y, unlabelled=unlabelled_like(X)),
    "add": lambda X, y: fitted(X, y).update(X[N_OLD:], np.where(y[N_OLD:] == 4, 7, y[N_OLD:])),
    "correct": lambda X, y: fitted(X, y).update(X[["patient_id"]][40:50:2], (y[40:50:2] + 1) % 5),
    "merge": lambda X, y: fitted(X, y).rename({1: 0}),
    "forget": lambda X, y: fitted(X, y).forget(3),
    "study": lambda X, y: nw.compare({"v": (X, y)}, methods={"it": LEARNT}, folds=2, repeats=1),
}


class Watched(NamedTuple):
    held_out: object
    folds: list  # the numbers of each one's training rows and test rows


@pytest.fixture
def watch(monkeypatch):
    """Runs a way to a model, and shows its last held-out scores. With one candidate at a fixed weight, nothing is
    chosen, so a row's score depends on what was fitted and on nothing else."""
    monkeypatch.setattr(candidates, "HEADS", (Head("rbf", 2, 0.03),))
    monkeypatch.setattr("nearwise.kernel.search._finalists", lambda _, among: list(among))
    for module in (on_folds, on_held_rows):
        monkeypatch.setattr(module, "fit_weighting", lambda *_: Weighting(np.ones(1), None))
    held_outs, folds, decide, start_fold = [], [], model.decide, Fold.__init__

    def decide_watched(decision, data, held_out, goal):
        held_outs.append(held_out)
        return decide(decision, data, held_out, goal)

    def start_watched(fold, problem, split):
        folds.append([problem.data.numbers[rows] for rows in split])
        start_fold(fold, problem, split)

    monkeypatch.setattr(model, "decide", decide_watched)
    monkeypatch.setattr(Fold, "__init__", start_watched)

    def run(way, X, y):
        folds.clear()
        way(X, y)
        return Watched(held_outs[-1], list(folds))

    return run


def check_no_leak(watch, way, tolerance):
    """Move one row of each patient of a fold. The patient's other row must keep its scores."""
    X, y, belongs_with = visits()
    before = watch(way, X, y)
    scored = before.held_out.numbers
    assert len(set(scored)) == len(scored)
    for train, test in before.folds:
        assert not set(belongs_with[train[train >= 0]]) & set(belongs_with[test])

    fold = [test for _, test in before.folds if np.array_equal(test, scored[: len(test)])][-1]
    moved = fold[(fold % 2 == 1) & (fold >= 20) & ~np.isin(fold, range(N_OLD - 20, N_OLD))]
    X.iloc[moved, :6] += 3 * np.random.default_rng(2).normal(size=(len(moved), 6))
    after = watch(way, X, y).held_out
    assert_array_equal(after.numbers, scored)
    mates, changed = np.isin(scored, moved - 1), np.isin(scored, moved)
    assert mates.sum() >= 8
    assert_allclose(after.probabilities[mates], before.held_out.probabilities[mates], atol=tolerance)
    assert np.abs(after.probabilities[changed] - before.held_out.probabilities[changed]).max() > 0.05
    return before.held_out, after, mates


@pytest.mark.parametrize("way", WAYS)
def test_the_default_model(watch, solver, way):
    before, after, mates = check_no_leak(watch, WAYS[way], 1e-3)  # an SVM's tolerance
    if way != "study":
        assert_allclose(after.familiarity[mates], before.familiarity[mates], atol=5e-3)


@pytest.mark.parametrize("most_folded", [1500, 100])
def test_the_linear_solver(watch, monkeypatch, most_folded):
    monkeypatch.setattr(sizes, "MOST_FOLDED", most_folded)
    monkeypatch.setattr(candidates, "HEADS", (Head("linear", 1, 0.1, "softmax"),))
    check_no_leak(watch, lambda X, y: fitted(X, y, nw.LearnedKernelClassifier(distance="plain")), 1e-6)


@pytest.mark.parametrize("method", ["hiknn", "logistic", "shortlist", LogisticRegression()], ids=str)
def test_other_methods(watch, method):
    check_no_leak(watch, lambda X, y: nw.fit_model(X, y, method=method), 1e-6)


def test_a_held_out_row_is_read_as_a_new_one_would_be(tickets):
    """Words and category values that only the held-out rows have count for nothing."""
    X = pd.DataFrame({"text": [*tickets[0][:40], "zebra near the old mill"], "desk": ["a", "b"] * 20 + ["c"]})
    y = np.arange(41) % 2
    problem = Problem.of(with_encoder(TrainingData.of(X, y), "builtin", "auto"), "auto")
    fold = Fold(problem, (np.arange(40), np.array([40])))
    alone = nw.Preprocessor().fit(X[:40])
    held, train = fold.queries.space.X, fold.train.inputs.space.X
    new, known = alone.transform(X[40:]), alone.transform(X[:40])
    assert_allclose((held @ train.T).toarray(), (new @ known.T).toarray(), atol=1e-12)
    assert_allclose((held @ held.T).toarray(), (new @ new.T).toarray(), atol=1e-12)


@dataclass(frozen=True)
class Direction:
    """A candidate, and its plan, that learns nothing: its scores are a random projection of the row."""

    seed: int
    view = 0

    def fits(self, scores):
        return scores.max(axis=1)

    def member(self, problem):
        slopes = np.random.default_rng(self.seed).normal(size=(3, 8))
        return Member("random", "random", (), problem.data.classes, 0, Map(), LinearMachine(slopes, np.zeros(3)), None)

    def fit(self, problem, trial_rows=None):
        return Members(self.member(problem), self.member(problem))


class Directions:
    name = "random"

    def candidates(self, problem):
        return [Direction(seed) for seed in range(90)]

    def try_out(self, among, folds):
        return {each: np.vstack([each.member(fold.train).scores(fold.queries) for fold in folds]) for each in among}

    def plans(self, among, problem):
        return list(among)

    def search(self, problem, rows):
        return self.candidates(problem)[:3]

    def worth_keeping(self, trial):
        return None


@pytest.mark.parametrize("class_weight", [None, {0: 3, 1: 1, 2: 1}])
@pytest.mark.parametrize("n_rows", [150, 600, 2000], ids=["repeated folds", "halving", "held rows"])
def test_no_row_has_a_say_in_the_blend_that_answers_it(monkeypatch, n_rows, class_weight):
    """The splits are made blind to the labels, so that labels can change while all else stays."""

    def folds(data, count, seed=None):
        fold = data.numbers // (1 + 6 * (seed or 0)) % count
        return [(np.flatnonzero(fold != each), np.flatnonzero(fold == each)) for each in range(count)]

    monkeypatch.setattr(TrainingData, "folds", folds)
    monkeypatch.setattr(Ranking, "beats_chance", lambda _: True)
    monkeypatch.setattr(TrainingData, "hold_out", lambda data, count: data.numbers < count)
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(n_rows, 8)), rng.integers(3, size=n_rows)
    part = parts_of(Problem.of_matrix(X, y).data) == 0

    def held_out(labels):
        problem = Problem.of_matrix(X, labels)
        weights = problem.weights if class_weight is None else pd.Series(y).map(class_weight).to_numpy()
        trainer = BlendTrainer([Directions()], sample_weight=weights)
        return trainer.fit_and_test(problem, Request()).held_out

    # One candidate is right on every row of that part, so any choice that saw the part would favour it.
    favoured = Direction(1).member(Problem.of_matrix(X, y)).machine.scores(X).argmax(axis=0)
    before, after = held_out(y), held_out(np.where(part, favoured, y))
    own = part[before.numbers]
    assert_allclose(after.probabilities[own], before.probabilities[own], atol=1e-6)
    assert np.abs(after.probabilities[~own] - before.probabilities[~own]).max() > 0.05
