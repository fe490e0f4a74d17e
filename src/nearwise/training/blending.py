"""The default method: a blend of members, chosen among the candidates of some learners."""

from collections.abc import Sequence
from dataclasses import dataclass

from nearwise.kernel import sizes
from nearwise.pairwise.tasks import serial_blas
from nearwise.runtime.blend import Blend
from nearwise.runtime.scorer import Scorer
from nearwise.selection.folds import Fitted
from nearwise.selection.learner import Learner, Members
from nearwise.selection.problem import Problem
from nearwise.training.extras import augmented
from nearwise.training.on_folds import train_on_folds
from nearwise.training.on_held_rows import train_on_held_rows
from nearwise.training.trained import Request, Trained
from nearwise.types import ClassWeight, Data


@dataclass(frozen=True)
class BlendTrainer:
    learners: Sequence[Learner]
    class_weight: ClassWeight = None
    sample_weight: Data | None = None

    keeps_rows = True

    def fit(self, problem: Problem) -> Fitted:
        return self._train(problem, None).fitted

    def fit_and_test(self, problem: Problem, request: Request) -> Trained:
        return self._train(problem, request)

    @serial_blas()
    def fit_like(self, problem: Problem, scorer: Scorer) -> Fitted:
        assert isinstance(scorer, Blend)
        problem, by_name = (
            augmented(problem.weighted(self.class_weight if isinstance(self.class_weight, str) else None)),
            {each.name: each for each in self.learners},
        )
        plans = [by_name[each.learner].resume(Members(each), None).relearnt(problem) for each in scorer.members]
        return Fitted(
            Blend(problem.data.classes, [plan.fit(problem).final for plan in plans], scorer.weights, None), problem
        )

    @serial_blas()
    def _train(self, problem: Problem, request: Request | None) -> Trained:
        problem = augmented(problem.weighted(self.class_weight, self.sample_weight))
        if request and request.unlabelled is not None:
            problem, unlabelled = problem.sharing_terms_with(request.unlabelled)
            request = request._replace(unlabelled=unlabelled)
        train = train_on_folds if len(problem) <= sizes.MOST_FOLDED else train_on_held_rows
        return train(problem, self.learners, request)
