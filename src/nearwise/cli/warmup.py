"""Compile all the usual loops in one go, on two cores, so that an install waits for the compiler once."""

import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import nearwise
from nearwise.cli import output

_WAITING = "Compiling for this processor. That takes about 15 seconds, and happens once."


def compile_once(cache: str | None) -> None:
    from filelock import FileLock

    if cache is None:
        return output.note(
            "Compiling for this processor. To keep the result, set NUMBA_CACHE_DIR to a writable folder."
        )
    done = Path(cache) / f"compiled-{nearwise.__version__}-{version('numba')}-{sys.implementation.cache_tag}"
    if not done.exists():
        output.note(_WAITING)
        with FileLock(done.with_name("compiling.lock")):
            parts = [] if done.exists() else ["solver", "distances"]
            # They share no loop, since numba's cache takes one writer for each. What fails is compiled when needed.
            for child in [
                subprocess.Popen([sys.executable, "-m", __name__, part], stderr=subprocess.DEVNULL) for part in parts
            ]:
                child.wait()
            done.touch()
    return None


def _solver() -> None:
    import numpy as np

    from nearwise.pairwise.cache import KernelCache
    from nearwise.svm.solver import Labels, solve

    cache = KernelCache(np.eye(2, dtype=np.float32), np.ones(2))
    solve(cache, Labels(np.arange(3), np.array([[1, -1]])), [np.ones(2)], 0.1)


def _distances() -> None:
    import numpy as np
    from scipy import sparse

    from nearwise.pairwise.expansion import similarities
    from nearwise.pairwise.kernels import Kernel
    from nearwise.pairwise.kneighbors import kneighbors
    from nearwise.pairwise.linalg import gram
    from nearwise.pairwise.space import Space

    gram(np.eye(2))
    for X in (np.eye(40), np.eye(40, dtype=np.float32), sparse.csr_array(np.eye(40))):
        Space(X).keep_products()
        for metric, kernel in (("euclidean", "rbf"), ("manhattan", "laplacian")):
            kneighbors(X, 1, metric=metric)
            similarities(X, Kernel(kernel), X)


if __name__ == "__main__":
    {"solver": _solver, "distances": _distances}[sys.argv[1]]()
