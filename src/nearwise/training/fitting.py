"""From raw rows to a model, in one call."""

from contextlib import nullcontext

from sklearn.base import BaseEstimator

from nearwise.data.dataset import Dataset
from nearwise.progress import listening
from nearwise.training.model import Model
from nearwise.types import Data, Progress


def fit_model(
    X: Data | Dataset,
    y: Data | None = None,
    *,
    method: str | BaseEstimator | None = None,
    goal: str = "accuracy",
    encoder: str = "auto",
    unlabelled: Data | Dataset | None = None,
    reject: float | None = None,
    groups: Data | None = None,
    scaling: str = "auto",
    approximate: bool = False,
    progress: Progress | None = None,
) -> Model:
    """Fit a model of raw rows, and estimate how well it will do on new ones.

    Parameters
    ----------
    X : array-like, DataFrame, sparse matrix or Dataset
        The rows, a list of texts, a stack of images, or what `read_dataset` gives.
    y : array-like, optional
        The labels. A `Dataset` brings its own.
    method : str or estimator, default="kernel"
        A name from `nearwise methods`, or any scikit-learn classifier.
    goal : {"accuracy", "balanced"}, default="accuracy"
        Whether each row counts the same, or each class.
    encoder : str, default="auto"
        For texts and images. "auto" adds a pretrained encoder to the built-in features where its extra is
        installed, and "builtin" adds none. Or name a model on the Hugging Face hub, or a folder of weights.
    unlabelled : array-like, DataFrame or Dataset, optional
        More rows like `X`, without labels. They help where each class has few examples.
    reject : float, optional
        The share of known-class rows to answer "unknown", so that rows of no known class get that answer.
    groups : array-like, optional
        Rows of one group are held out together.
    scaling : str, default="auto"
        As in `Preprocessor`.
    approximate : bool, default=False
        Whether neighbour methods search only nearby cells.
    progress : callable, optional
        Is told, for each step, the counts of its finished and of all its parts.

    Returns
    -------
    Model
        The fitted model. Its `verdict` says in words how good it is.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> model = fit_model(*load_iris(return_X_y=True))
    >>> model.predict([[5.0, 3.4, 1.5, 0.2]]).tolist(), model.estimate_ > 0.9
    ([0], True)
    """
    model = Model(
        "kernel" if method is None else method,
        goal=goal,
        encoder=encoder,
        scaling=scaling,
        reject=reject,
        approximate=approximate,
    )
    with listening(lambda _, done, total: progress(done, total)) if progress else nullcontext():
        return model.fit(X, y, groups, unlabelled)
