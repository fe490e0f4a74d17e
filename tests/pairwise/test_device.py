"""The device code, on PyTorch's CPU device, gives the answers of NumPy."""

from contextlib import contextmanager

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import nearwise as nw
from nearwise.kernel import sizes
from nearwise.pairwise.backends import torch as device

torch = pytest.importorskip("torch")
torch.set_num_threads(1)  # its idle threads would spin against the other test process
ROWS = np.random.default_rng(0).normal(size=(1500, 24))


class AsOnAGpu(torch.overrides.TorchFunctionMode):
    """On the CPU a tensor mixes with NumPy arrays, and on a GPU it does not. This also notes what is copied back."""

    largest_copy = 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name = function.__name__
        assert name != "__array__"
        if name not in ("tensor", "sparse_coo_tensor", "__getitem__"):
            values = args[2:] if name == "__setitem__" else (*args, *(kwargs or {}).values())
            assert not any(isinstance(each, np.ndarray) for each in values), name
        if name == "cpu":
            self.largest_copy = max(self.largest_copy, args[0].numel())
        return function(*args, **(kwargs or {}))


@contextmanager
def on_device():
    with nw.config(device=torch.device("cpu"), threads=1), AsOnAGpu() as mode:
        yield mode


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize(
    "X", [ROWS, ROWS * np.logspace(-3, 6, 24) + 1e7, np.rint(ROWS[:, :8] / 2)], ids=["plain", "scales", "ties"]
)
def test_device_neighbours_are_the_cpus(monkeypatch, X, metric):
    monkeypatch.setattr(device, "_COLUMNS", 800)
    monkeypatch.setattr(device, "_GROUP", 3)
    queries = np.vstack([X[:30] * 1.01, X[:5] * 1e4])
    expected = [nw.kneighbors(X, 5, queries=asked, metric=metric) for asked in (None, queries)]
    with on_device():
        for asked, lists in zip((None, queries), expected, strict=True):
            assert_array_equal(nw.kneighbors(X, 5, queries=asked, metric=metric), lists)


@pytest.mark.parametrize("options", [{}, {"code": "all_pairs"}, {"kernel": "poly"}, {"kernel": "exponential"}])
def test_device_svm_is_the_cpus(digits, options):
    X, y, queries, _ = digits
    model = nw.OutputCodeSVC(tol=1e-5, **options).fit(X, y)
    outputs, answers = model.binary_outputs(queries), model.predict(queries)
    with on_device():
        assert_allclose(model.binary_outputs(queries), outputs, atol=1e-6)
        assert_array_equal(model.predict(queries), answers)
        assert_allclose(nw.OutputCodeSVC(tol=1e-5, **options).fit(X, y).binary_outputs(queries), outputs, atol=2e-3)


def test_cuda_without_a_gpu_is_a_clear_error():
    if torch.cuda.is_available():
        pytest.skip("there is a GPU")
    with pytest.raises(nw.InputError, match="no CUDA GPU"), nw.config(device="cuda"):
        pass


@pytest.mark.parametrize(
    "model",
    [
        nw.LearnedKernelClassifier(distance=["focused", "projected"], kernel="rbf"),
        nw.HubPrototypeClassifier(30),
        nw.HubPrototypeClassifier(30, mode="select"),
        nw.ShortlistSVC(),
        nw.NPBasirClassifier(),
    ],
    ids=repr,
)
def test_models_are_the_cpus(digits, model):
    X, y, queries, _ = (part[:300] for part in digits)
    expected = clone(model).fit(X, y).predict(queries)
    with on_device():
        assert np.mean(clone(model).fit(X, y).predict(queries) == expected) > 0.98


def test_a_model_explains_grows_and_audits_there(digits):
    X, y = digits[0][:200], digits[1][:200]
    with on_device():
        model = nw.fit_model(X[y > 0], y[y > 0]).update(X[y == 0], y[y == 0])
        assert model.score(X, y) > 0.97
        assert len(model.explain(X[:2], 3)) == 6
        assert len(nw.audit(X, y).rows) == 200


@pytest.mark.parametrize("most_exact", [4000, 100], ids=["all rows", "few centres"])
def test_no_kernel_matrix_is_copied_back(digits, monkeypatch, most_exact):
    monkeypatch.setattr(sizes, "MOST_EXACT", most_exact)
    monkeypatch.setattr(sizes, "MOST_SVM_ROWS", 0)
    X, y, queries, truth = digits
    with on_device() as mode:
        model = nw.LearnedKernelClassifier(distance="projected", kernel="exponential").fit(X, y)
        assert model.score(queries, truth) > 0.9
    assert 0 < mode.largest_copy <= X.size


def test_coarse_products_are_not_used():
    torch.backends.cuda.matmul.allow_tf32 = True
    try:
        assert device._put(torch.device("cpu"), np.ones(1, np.float32)).dtype == torch.float64
    finally:
        torch.backends.cuda.matmul.allow_tf32 = False
