"""The blend of a small set. Every row is held out in some fold, and those folds choose the members too."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nearwise.data.rows import Rows
from nearwise.pairwise.kernels import spread
from nearwise.pairwise.space import Space
from nearwise.pairwise.tasks import run
from nearwise.progress import announce
from nearwise.runtime.blend import Blend
from nearwise.selection.folds import Fitted, Fold, HeldOut, cross_fit
from nearwise.selection.halving import Ranking, Trials, rounds_of_folds, successive_halving
from nearwise.selection.learner import Candidate, Learner, Plan, Scores
from nearwise.selection.problem import Problem
from nearwise.selection.weights import Weighting, ensemble_selection, fit_weighting, parts_of
from nearwise.training.trained import Request, Trained
from nearwise.training.unlabelled import with_guesses
from nearwise.types import Array, Matrix

_ROWS_TO_CHOOSE_BY = 20


class Choice(NamedTuple):
    candidates: list[Candidate]
    weighting: Weighting


def train_on_folds(problem: Problem, learners: Sequence[Learner], request: Request | None) -> Trained:
    """Without a `request`, nothing is tested."""
    owners = {candidate: learner for learner in learners for candidate in learner.candidates(problem)}
    unlabelled = None if request is None else request.unlabelled
    rounds, plain = rounds_of_folds(problem), _plainest(problem, list(owners))
    if not rounds:  # such as one row of each class
        contrasts = np.array([_contrast(problem.views[each.view]) for each in plain])
        return Trained(_fit(Choice(plain, Weighting.untested(contrasts)), owners, problem, unlabelled))
    if _trusts_its_encoder(problem):
        owners = {each: owners[each] for each in plain}

    def try_out(candidates: Sequence[Candidate], folds: Sequence[Fold]) -> Scores:
        found = (each.try_out([c for c in candidates if owners[c] is each], folds) for each in learners)
        return {candidate: scores for own in found for candidate, scores in own.items()}

    trials = Trials(problem, parts_of(problem.data))
    blind_spots = [None, *(np.unique(trials.parts[problem.data.own]).tolist() if request else [])]
    rankings = successive_halving(trials, list(owners), try_out, rounds, blind_spots, protected=plain)
    choice, *blind_choices = run(lambda ranking: _choose(ranking, plain), rankings)
    announce("Fitting on all rows")
    fitted = _fit(choice, owners, problem, unlabelled)
    if request is None:
        return Trained(fitted)
    by_part = dict(zip(blind_spots[1:], blind_choices, strict=True))
    if unlabelled is not None:
        return Trained(fitted, _held_out_with_guesses(trials, by_part, owners, request))
    lines = np.sort(np.unique(trials.rows, return_index=True)[1])  # the first scores of each row
    logits = _blind_logits(trials, lines, by_part)
    familiarity = _familiarity(trials, choice, request.most_landmarks)[lines]
    return Trained(fitted, HeldOut.of_logits(problem.data, trials.rows[lines], logits, familiarity))


def _plainest(problem: Problem, candidates: list[Candidate]) -> list[Candidate]:
    """What serves where no rows can choose: the first candidate of a pretrained view, or else of each view."""
    firsts = {each.view: each for each in candidates[::-1]}
    pretrained = _pretrained_view(problem)
    return [firsts[pretrained]] if pretrained in firsts else [firsts[view] for view in sorted(firsts)]


def _contrast(X: Matrix) -> float:
    """How much the rows differ, beside their size. A view in which they all look alike can tell little."""
    return spread(Space(X)) / ((X * X).sum() / X.shape[0] or 1)


def _pretrained_view(problem: Problem) -> int | None:
    """Of images or bare texts, which a pretrained encoder sees whole."""
    features = problem.inputs.features
    if features is None or not (features.schema.images or features.schema.is_text):
        return None
    return int(features.schema.images) if features.encoders and features.encoders[0].source else None


def _trusts_its_encoder(problem: Problem) -> bool:
    """A handful of held-out rows would choose by chance, and a face's vector needs no help from its pixels."""
    if _pretrained_view(problem) is None:
        return False
    n_testable = len(problem.data.own) - len(problem.data.untestable)
    return n_testable < _ROWS_TO_CHOOSE_BY or problem.features.same_within is not None


def _choose(ranking: Ranking, plain: list[Candidate]) -> Choice:
    open_choice = ranking.beats_chance() and not _encoder_is_flawless(ranking, plain)
    members = ensemble_selection(ranking) if open_choice else dict.fromkeys(plain, 1.0)
    scores = [ranking.trials.scores[each][ranking.lines] for each in members]
    weighting = fit_weighting(ranking.trials.problem, ranking.rows, scores, np.array(list(members.values())))
    return Choice(list(members), weighting)


def _encoder_is_flawless(ranking: Ranking, plain: list[Candidate]) -> bool:
    """Then photos cannot show that their pixels help. If those look even surer, the photos are likely a burst."""
    problem = ranking.trials.problem
    if _pretrained_view(problem) is None or not problem.features.schema.images:
        return False
    answers = ranking.trials.scores[plain[0]][ranking.lines].argmax(axis=1)
    return bool((answers == problem.data.codes[ranking.rows]).all())


def _fit(
    choice: Choice,
    owners: dict[Candidate, Learner],
    problem: Problem,
    unlabelled: Rows | None,
    tested: Rows | None = None,
) -> Fitted:
    """Unlabelled rows that belong with the rows to be `tested` are left out."""
    plans: dict[Candidate, Plan] = {}
    for learner in dict.fromkeys(owners[each] for each in choice.candidates):
        own = [each for each in choice.candidates if owners[each] is learner]
        plans |= dict(zip(own, learner.plans(own, problem), strict=True))

    def blend_of(rows: Problem) -> Blend:
        return Blend(rows.data.classes, [plans[each].fit(rows).final for each in choice.candidates], *choice.weighting)

    if unlabelled is not None:
        usable = np.arange(len(unlabelled)) if tested is None else np.flatnonzero(~unlabelled.related_to(tested))
        problem = with_guesses(problem, np.arange(len(problem)), blend_of(problem), unlabelled, usable)
    return Fitted(blend_of(problem), problem)


def _blind_logits(trials: Trials, lines: Array, by_part: dict[int | None, Choice]) -> Array:
    """Each row's scores, blended as the choice that was blind to its part would blend them."""
    logits = np.empty((len(lines), len(trials.problem.data.classes)))
    for part, choice in by_part.items():
        own = trials.parts[trials.rows[lines]] == part
        logits[own] = choice.weighting.logits([trials.scores[each][lines[own]] for each in choice.candidates])
    return logits


def _familiarity(trials: Trials, choice: Choice, most_landmarks: int) -> Array:
    """For each line of the scores. It comes from the final members, since others have another scale."""
    fits = np.mean([each.fits(trials.scores[each]) for each in choice.candidates], axis=0)
    by_fold = np.split(fits, np.cumsum([len(fold.rows) for fold in trials.folds])[:-1])
    pairs = zip(trials.folds, by_fold, strict=True)
    return np.concatenate(run(lambda pair: pair[0].familiarity(pair[1], most_landmarks), pairs))


def _held_out_with_guesses(
    trials: Trials, by_part: dict[int | None, Choice], owners: dict[Candidate, Learner], request: Request
) -> HeldOut:
    """The folds knew no guessed labels. So each part is tested anew, by the choice that was blind to it."""
    problem, splits, choices = trials.problem, [], []
    for part, choice in by_part.items():
        test = np.unique(trials.rows[trials.parts[trials.rows] == part])
        train = problem.data.without(np.intersect1d(np.flatnonzero(trials.parts == part), problem.data.own))
        if len(test) and np.ptp(problem.data.codes[train]):
            splits.append((train, test))
            choices.append(choice)

    def fit(fold: Fold, number: int) -> Fitted:
        choice = choices[number]
        present = np.unique(problem.data.codes[fold.train_rows])
        choice = choice._replace(weighting=choice.weighting.of_classes(present))
        return _fit(choice, owners, fold.train, request.unlabelled, fold.held)

    return cross_fit(problem, splits, fit, request.most_landmarks)
