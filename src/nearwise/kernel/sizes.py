"""The sizes at which one solver gives way to the next. They depend on the data alone, never on the memory budget."""

MOST_FOLDED = 1500  # rows that are cut into folds; larger sets can spare some that only ever test
MOST_EXACT = 4000  # rows that are all centres of a ridge
MOST_WHOLE = 19_000  # rows whose whole kernel matrix fits the usual budget
MOST_SVM_ROWS = 80_000
CENTRES = 2000  # of the ridge that serves beyond that


def has_many_classes(n_rows: int, n_classes: int) -> bool:
    """Whether a machine for each class would be too slow without a shortlist."""
    return n_classes > CENTRES or (n_classes > 200 and n_rows * n_classes > 5e6 and n_rows <= 500 * n_classes)


def kernels_for(n_rows: int, n_classes: int) -> tuple[str, ...]:
    """The kernels that the solvers for this size are quick with."""
    if n_rows <= MOST_EXACT:
        return "rbf", "exponential", "laplacian", "linear"
    return ("rbf",) if has_many_classes(n_rows, n_classes) else ("rbf", "exponential", "laplacian")
