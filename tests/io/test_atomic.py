"""A model file is replaced whole, by one writer at a time."""

import stat
import threading

import pytest
from sklearn.datasets import make_blobs

import nearwise as nw
from nearwise.cli import main
from nearwise.io.atomic import sole_writer


@pytest.fixture
def path(tmp_path):
    method = nw.LearnedKernelClassifier(distance="plain", kernel="rbf")
    nw.save(nw.fit_model(*make_blobs(40, centers=4, random_state=0), method=method), tmp_path / "m.nw")
    return tmp_path / "m.nw"


def test_the_file_keeps_its_mode_and_a_killed_saves_draft_goes(path):
    path.chmod(0o600)
    with sole_writer(path) as draft:
        draft.write_bytes(path.read_bytes())
    nw.save(nw.load(path), path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert list(path.parent.iterdir()) == [path]


def test_a_second_update_starts_from_the_first_ones_result(path):
    second = threading.Thread(target=main, args=[["update", str(path), "--forget", "0", "-o", str(path)]])
    with sole_writer(path):
        model = nw.load(path)
        second.start()
        second.join(1)  # without the lock, it would have read the file by now
        nw.save(model.forget(1), path)
    second.join()
    assert nw.load(path).classes_.tolist() == [2, 3]
