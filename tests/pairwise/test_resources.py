"""Threads, forks, approximate search and clusters give the local answers."""

import multiprocessing
import os
import signal
import socket
import sys
import threading

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_info, threadpool_limits

import nearwise as nw
from nearwise.pairwise import neighbors
from nearwise.pairwise.backends import threads
from nearwise.pairwise.tasks import run, serial_blas

ROWS = np.random.default_rng(0).normal(size=(1500, 24))


def test_tasks_keep_their_order_raise_their_errors_and_give_blas_back():
    before = threadpool_info()
    with nw.config(threads=4):
        assert run(lambda i: sum(run(abs, [i, -i])), range(50)) == list(range(0, 100, 2))
        with pytest.raises(ZeroDivisionError):
            run(lambda i: 1 / i, range(-20, 20))
    assert threadpool_info() == before


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_process_works():
    expected = nw.kneighbors(ROWS, 3)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(nw.kneighbors, (ROWS, 3)).get(60), expected)


@pytest.mark.parametrize("options", [{"threads": 0}, {"memory": "lots"}, {"memory": 5}])
def test_bad_settings(options):
    with pytest.raises(nw.InputError, match=next(iter(options))), nw.config(**options):
        pass


@pytest.mark.parametrize(
    ("module", "extra", "options"),
    [("torch", "gpu", {"device": "cuda"}), ("distributed", "cluster", {"scheduler": "x"})],
)
def test_a_missing_extra_gives_the_install_command(monkeypatch, module, extra, options):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(nw.InputError, match=rf"pip install .*\[{extra}\]"), nw.config(**options):
        pass


def test_missing_faiss_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "faiss", None)
    with pytest.raises(nw.InputError, match=r"pip install .*\[approximate\]"):
        nw.kneighbors(ROWS, 3, approximate=True)


def test_approximate_search_reports_the_recall_that_it_has():
    pytest.importorskip("faiss")
    rng = np.random.default_rng(0)
    X = rng.normal(size=(8000, 6)) @ rng.normal(size=(6, 32))
    exact, found = (nw.kneighbors(X, 5, approximate=flag)[1] for flag in (False, True))
    recall = (exact[:, :, None] == found[:, None]).any(axis=2).mean()
    assert 0.95 < recall < 1
    assert nw.diagnose(X, approximate=True).recall == pytest.approx(recall, abs=0.02)
    model = nw.HubnessKNN(reduction="nicdm", approximate=True).fit(X[:7000], X[:7000, 0] > 0)
    assert model.recall_ > 0.95
    assert model.score(X[7000:], X[7000:, 0] > 0) > 0.9


def test_no_scheduler_is_a_clear_error():
    pytest.importorskip("distributed")
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(nw.InputError, match="No Dask scheduler"), nw.config(scheduler=address):
            pass


def test_a_cluster_gives_the_local_results_even_when_a_worker_dies(monkeypatch, digits):
    distributed = pytest.importorskip("distributed")
    datasets, options = (
        {"digits": (digits[0][:300], digits[1][:300])},
        {"methods": ["hiknn", "svm"], "folds": 3, "repeats": 1},
    )
    scores, lists = nw.compare(datasets, **options).scores["accuracy"], nw.kneighbors(ROWS.repeat(4, axis=0), 5)
    monkeypatch.setattr(neighbors, "_CLUSTER_ROWS", 100)
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        with nw.config(scheduler=cluster.scheduler_address):
            assert_array_equal(nw.kneighbors(ROWS.repeat(4, axis=0), 5), lists)
        victims = list(client.run(os.getpid).values())[:1]

        def kill_one(done, _):
            if done == 2:  # the last fold is under way
                while victims:
                    os.kill(victims.pop(), signal.SIGKILL)

        with nw.config(scheduler=client):
            assert_array_equal(nw.compare(datasets, progress=kill_one, **options).scores["accuracy"], scores)
        assert not victims


def test_the_blas_limit_is_given_back_after_overlapping_calls():
    def limits():
        return [library.num_threads for library in threads._libraries()]

    first_in, second_in, first_out = (threading.Event() for _ in range(3))

    def first():
        with serial_blas():
            first_in.set()
            second_in.wait()
        first_out.set()

    with threadpool_limits(2):
        before = limits()
        (thread := threading.Thread(target=first)).start()
        first_in.wait()
        with serial_blas():
            second_in.set()
            first_out.wait()
            assert set(limits()) == {1}
        thread.join()
        assert limits() == before


def test_scikit_learns_settings_reach_our_threads():
    with sklearn.config_context(transform_output="pandas"), nw.config(threads=2):
        assert set(run(lambda _: sklearn.get_config()["transform_output"], range(200))) == {"pandas"}


def test_the_memory_budget_changes_no_prototype(digits):
    expected = nw.HubPrototypeClassifier(40).fit(*digits[:2]).prototypes_
    with nw.config(memory="1MB"):
        assert_allclose(nw.HubPrototypeClassifier(40).fit(*digits[:2]).prototypes_, expected, atol=1e-6)
