"""Vote among all pairs without asking most machines: a class that wins all its own duels has the most votes.

The machines of one class read about a third of the support vectors, so a good guess at the winner saves the rest.
"""

from functools import partial

import numpy as np
from scipy import sparse

from nearwise.arrays import class_means, rows_by_class, spans
from nearwise.pairwise.block import Block
from nearwise.pairwise.expansion import Expansion
from nearwise.pairwise.tasks import run
from nearwise.pairwise.tiles import TILE
from nearwise.types import Array, Matrix

_ROUNDS, _BATCH = 3, 1024
QUERIES_PER_CLASS = 30  # with fewer, gathering a class's support vectors costs more than it saves


class Duelist:
    """The machines of one class, turned so that a positive output is its win."""

    def __init__(self, own: int, code: Array, expansion: Expansion) -> None:
        self.expansion, self.machines = expansion, np.flatnonzero(code[own])
        signs, weights = code[own, self.machines], sparse.csr_array(expansion.matrix[self.machines])
        self.rivals = (code[:, self.machines] == -signs).argmax(axis=0)
        self.centres = np.unique(weights.indices)
        self.weights = weights[:, self.centres].toarray().astype(np.float32) * signs[:, None]
        self.intercepts = expansion.intercepts[self.machines] * signs

    def least_leads(self, queries: Block, errors: Array) -> Array:
        """Rivals x queries: each lead, less what float32 may have added to it."""
        frame, centres = self.expansion.space.frame, self.expansion.centres(np.float32)
        leads = np.repeat((self.intercepts - errors[self.machines])[:, None], len(queries), axis=1)
        for cut in spans(len(self.centres), TILE**2 // max(len(queries), 128)):
            a = centres[self.centres[cut]]
            leads += self.weights[:, cut] @ self.expansion.kernel.finish(frame, a, queries, frame.product(a, queries))
        return leads


class Duels:
    def __init__(self, code: Array, expansion: Expansion) -> None:
        self.expansion = expansion
        self.duelists = [Duelist(own, code, expansion) for own in range(len(code))]
        # A support vector has the sign of its class in every machine, so that class agrees with it most.
        labels = (code.astype(np.float32) @ expansion.matrix).argmax(axis=0)
        self.means = class_means(expansion.centres(np.float32).values, labels, len(code)).astype(np.float32)

    def winners(self, queries: Matrix) -> Array:
        """−1 where none is proved. The nearest mean's class starts, and a loser hands on to its strongest rival."""
        winners = np.full(queries.shape[0], -1)
        if (screened := self.expansion.screen(queries)) is None:
            return winners
        block, errors = screened
        guesses = np.concatenate(run(partial(self._nearest_means, block), spans(len(block), _BATCH)))

        def challenge(task: tuple[int, Array]) -> None:
            own, numbers = task
            leads = self.duelists[own].least_leads(block[numbers], errors)
            winners[numbers[leads.min(axis=0) > 0]] = own
            guesses[numbers] = self.duelists[own].rivals[leads.argmin(axis=0)]

        for _ in range(_ROUNDS):
            if len(waiting := np.flatnonzero(winners < 0)) < 10 * len(self.duelists):
                break
            groups = enumerate(rows_by_class(guesses[waiting]))
            run(challenge, [(own, waiting[rows[cut]]) for own, rows in groups for cut in spans(len(rows), _BATCH)])
        return winners

    def _nearest_means(self, block: Block, cut: slice) -> Array:
        return np.argmax(block.values[cut] @ self.means.T - (self.means**2).sum(axis=1) / 2, axis=1)
