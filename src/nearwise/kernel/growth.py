"""Take more rows into a one-per-class SVM, by training again only the machines that they concern."""

from typing import TypeAlias, TypeGuard

import numpy as np
from scipy import sparse

from nearwise.coding.scoring import ScoringClassifier
from nearwise.coding.shortlist import ShortlistSVC
from nearwise.coding.svc import OutputCodeSVC
from nearwise.kernel.solvers import Job
from nearwise.pairwise.device import to_host
from nearwise.pairwise.tasks import run
from nearwise.types import is_sparse

_RIVALS = 200  # and eight for each of its own: the nearest other rows, which a new class's machine learns from
_CLEAR = 0.9  # a row this far on the right side of a margin would hardly move it


Machine: TypeAlias = OutputCodeSVC | ShortlistSVC


def can_grow(machine: ScoringClassifier, n_old: int, n_rows: int) -> TypeGuard[Machine]:
    """For a few rows beside many. Otherwise a new fit is as quick."""
    per_class = isinstance(machine, ShortlistSVC) or (isinstance(machine, OutputCodeSVC) and machine.code == "opc")
    return per_class and len(machine.classes_) > 2 and n_old > 1000 and n_rows - n_old <= n_old / 10


def grown(machine: Machine, job: Job, n_old: int) -> Machine:
    """The first `n_old` rows are those that the machines were trained on. Of those, each needs only its support."""
    space, codes, n_classes = job.space(dtype=np.float32), job.data.codes, len(job.data.classes)
    new = np.arange(n_old, len(space))
    places = np.unique(codes[:n_old])  # of the old classes among the new
    asked = space.X[new][:, : machine.n_features_in_] if is_sparse(space.X) else space.X[new]
    margins = machine.binary_outputs(asked) * np.where(codes[new, None] == places, 1, -1)
    weights, intercepts = machine.dual_coef_, np.zeros(n_classes)
    cuts = zip(weights.indptr[:-1], weights.indptr[1:], strict=True)
    parts = {
        code: (machine.support_[weights.indices[a:b]], weights.data[a:b])
        for code, (a, b) in zip(places.tolist(), cuts, strict=True)
    }
    intercepts[places] = machine.intercept_

    def train(code: int) -> None:
        if code in parts:
            rows = np.union1d(parts[code][0], new)
        else:
            own = np.flatnonzero(codes == code)
            nearness = to_host(space.rough_keys(space.X[own[:50]])).min(axis=0)
            rows = np.union1d(own, np.argsort(nearness, kind="stable")[: _RIVALS + 9 * len(own)])
        binary = OutputCodeSVC(kernel=job.head.kernel, gamma=machine.gamma_, C=machine.C).fit(
            space.subset(rows), codes[rows] == code, job.weights[rows]
        )
        parts[code] = rows[binary.support_[binary.dual_coef_.indices]], binary.dual_coef_.data
        intercepts[code] = binary.intercept_[0]

    run(train, [*np.setdiff1d(np.arange(n_classes), places).tolist(), *places[margins.min(axis=0) < _CLEAR].tolist()])
    rows, values = (np.concatenate(each) for each in zip(*(parts[code] for code in range(n_classes)), strict=True))
    starts = np.cumsum([0, *(len(parts[code][0]) for code in range(n_classes))])
    return machine.with_machines(
        space, job.data, sparse.csr_array((values, rows, starts), (n_classes, len(space))), intercepts
    )
