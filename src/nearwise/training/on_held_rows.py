"""The blend of a large set. Some rows are set aside before anything is chosen, and test it through updates."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import special

from nearwise.data.rows import Rows
from nearwise.data.training import TrainingData
from nearwise.pairwise.tasks import run
from nearwise.progress import announce
from nearwise.runtime.blend import Blend
from nearwise.runtime.decision import MOST_HELD
from nearwise.selection.folds import Fitted, Fold, HeldOut, cross_fit
from nearwise.selection.learner import Learner, Members, Plan
from nearwise.selection.problem import Problem
from nearwise.selection.weights import Weighting, fit_weighting, parts_of
from nearwise.training.trained import Request, Start, Trained, Tuning
from nearwise.training.unlabelled import with_guesses
from nearwise.types import Array

_HELD_SHARE, _LEAST_HELD = 0.2, 500  # a fifth of the rows are held out, but at least so many
_CLEARLY = 0.05  # the level of a binomial test; a false alarm costs only the time of a new choice
_LEAST_LEFT = 0.8  # of the held rows, which must stay a fair test for the tuning to be kept


def train_on_held_rows(problem: Problem, learners: Sequence[Learner], request: Request | None) -> Trained:
    """Without a `request`, nothing is tested."""
    given, start = problem, request.start if request else None
    by_name = {each.name: each for each in learners}
    # A member that attends only to what told the old rows apart may be blind to new kinds of row.
    selective = start is not None and any(by_name[each.learner].is_selective(each) for each in start.blend.members)
    held = _held_again(problem, start) if start and not (selective and _has_new_class(problem.data, start)) else None
    resumed = held is not None
    if start and held is not None:
        problem = problem.under(start.features.with_terms_of(problem.data.rows))
        plans, tuning = _resumed(start, learners), start.tuning
    else:
        held, n_rows = _held_anew(problem.data), len(problem.data.own)
        if not len(held):
            return _without_held_rows(problem, learners, request)
        rest = problem.data.without(held)
        problem = problem.scaled_by(rest)
        plans = [plan for learner in learners for plan in learner.search(problem, rest)]
        tuning = Tuning(held, min(len(held) / n_rows, _HELD_SHARE), n_rows, 0, [])
    if request and request.unlabelled is not None:
        problem = _with_guesses(problem, plans, held, request.unlabelled)

    announce("Fitting on all rows")
    fold = Fold(problem, (problem.data.without(held), held[:: len(held) // (2 * MOST_HELD) + 1]))
    members = [plan.fit(problem, fold.train_rows) for plan in plans]
    trials = [each.trial for each in members if each.trial is not None]
    scores, fits = zip(*(trial.scores_and_fits(fold.queries) for trial in trials), strict=True)
    blend = Blend(problem.data.classes, [each.final for each in members], *fit_weighting(problem, fold.rows, scores))
    if request is None:
        return Trained(Fitted(blend, problem))
    familiarity = fold.familiarity(np.mean(fits, axis=0), request.most_landmarks)
    held_out = HeldOut.of_logits(problem.data, fold.rows, _blind_logits(problem, fold.rows, scores), familiarity)
    if start and resumed and selective and _fails_the_new_rows(held_out, start):
        return train_on_held_rows(given, learners, request._replace(start=None))
    kept = [by_name[trial.learner].worth_keeping(trial) for trial in trials]
    return Trained(Fitted(blend, problem), held_out, replace(tuning, held=problem.data.numbers[held], trials=kept))


def _held_anew(data: TrainingData) -> Array:
    n_rows = len(data.own)
    count = min(MOST_HELD, max(int(_HELD_SHARE * n_rows), min(_LEAST_HELD, n_rows // 3)))
    if len(held := np.flatnonzero(data.hold_out(count))):
        return held
    # With a few large groups, none may be free of the rows that were spared for their classes.
    return next((test for _, test in data.whole_folds(5)), held)


def _without_held_rows(problem: Problem, learners: Sequence[Learner], request: Request | None) -> Trained:
    """Every group has a class of its own, so a trial would lack one. Then the whole recipe is tested on one fold."""

    def fit(rows: Problem, tested: Rows | None = None) -> Fitted:
        plans = [plan for learner in learners for plan in learner.search(rows, np.arange(len(rows)))]
        if request and request.unlabelled is not None:
            rows = _with_guesses(rows, plans, np.zeros(0, int), request.unlabelled, tested)
        return Fitted(_untested_blend(rows, plans), rows)

    if request is None:
        return Trained(fit(problem))
    splits = problem.data.fair_folds(5)[:1]
    return Trained(
        fit(problem), cross_fit(problem, splits, lambda fold, _: fit(fold.train, fold.held), request.most_landmarks)
    )


def _untested_blend(problem: Problem, plans: list[Plan]) -> Blend:
    members = [plan.fit(problem).final for plan in plans]
    return Blend(problem.data.classes, members, *Weighting.untested(np.ones(len(plans))))


def _has_new_class(data: TrainingData, start: Start) -> bool:
    return len(np.unique(data.codes[np.isin(data.numbers, start.known)])) < len(data.classes)


def _fails_the_new_rows(held_out: HeldOut, start: Start) -> bool:
    """Whether the new held-out rows are answered wrong clearly more often than the old ones."""
    wrong, new = held_out.answers != held_out.truth, ~np.isin(held_out.numbers, start.known)
    if not wrong[new].any():
        return False
    usual = (wrong[~new].sum() + 1) / (np.sum(~new) + 1)
    return bool(special.bdtrc(wrong[new].sum() - 1, new.sum(), usual) < _CLEARLY)


def _held_again(problem: Problem, start: Start) -> Array | None:
    """The rows that were held out before, and the same share of the new ones.

    A row that now shares a group with rows that made the choice is no fair test any more. None if too few are left.
    """
    data = problem.data
    was_held, known = np.isin(data.numbers, start.tuning.held), np.isin(data.numbers, start.known)
    in_held_group, in_chosen_group = (np.isin(data.units, data.units[mask]) for mask in (was_held, known & ~was_held))
    in_known_group = in_held_group | in_chosen_group
    held = np.intersect1d(np.flatnonzero(in_held_group & ~in_chosen_group), data.own)
    if len(held) < _LEAST_LEFT * start.tuning.held_share * len(start.known):
        return None
    if len(free := np.intersect1d(np.flatnonzero(~in_known_group), data.own)):
        share = int(start.tuning.held_share * (len(free) + len(start.known))) - int(
            start.tuning.held_share * len(start.known)
        )
        untrained = np.delete(data.classes, data.codes[known & ~was_held])
        held = np.union1d(held, free[data.subset(free, features=False).hold_out(share, spared=untrained)])
    whole = len(held) and len(np.unique(data.codes[data.without(held)])) == len(data.classes)
    return held if whole else None


def _resumed(start: Start, learners: Sequence[Learner]) -> list[Plan]:
    by_name = {each.name: each for each in learners}
    pairs = zip(start.blend.members, start.tuning.trials, strict=True)
    return [by_name[final.learner].resume(Members(final, trial), start.changed) for final, trial in pairs]


def _with_guesses(
    problem: Problem, plans: list[Plan], held: Array, unlabelled: Rows, tested: Rows | None = None
) -> Problem:
    """The held-out rows have no say in the guesses. Rows that belong with those, or with the `tested`, get none."""
    rest = problem.data.without(held)
    related = unlabelled.related_to(problem.data.rows.take(held) if tested is None else tested)
    return with_guesses(problem, rest, _untested_blend(problem.take(rest), plans), unlabelled, np.flatnonzero(~related))


def _blind_logits(problem: Problem, held: Array, scores: Sequence[Array]) -> Array:
    """Each fifth of the held-out rows is blended by weights that were fitted on the other four."""
    parts, logits = parts_of(problem.data.subset(held, features=False)), np.empty(scores[0].shape)

    def blend(part: int) -> None:
        own = parts == part
        weighting = fit_weighting(problem, held[~own], [each[~own] for each in scores])
        logits[own] = weighting.logits([each[own] for each in scores])

    run(blend, np.unique(parts).tolist())
    return logits
