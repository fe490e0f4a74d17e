from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings
from sklearn.datasets import load_digits, make_blobs

from nearwise.kernel import sizes

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def blobs():
    """Five overlapping classes: training rows, labels, test rows, labels."""
    X, y = make_blobs(500, 12, centers=5, cluster_std=6.0, random_state=0)
    return X[:350], y[:350], X[350:], y[350:]


@pytest.fixture(scope="session")
def digits():
    X, y = load_digits(return_X_y=True)
    return X[::2], y[::2], X[1::2], y[1::2]


@pytest.fixture(scope="session")
def hubby():
    """Two Gaussian classes of unlike spread in 150 dimensions, where the tighter one supplies the hubs."""
    rng, y = np.random.default_rng(0), np.arange(3600) % 2
    X = rng.normal(size=(3600, 150)) * (1 + 0.12 * y[:, None]) + 0.25 * y[:, None]
    return X[:600], y[:600], X[600:], y[600:]


@pytest.fixture
def table():
    """Mixed units, a nominal column and gaps."""
    rng, y = np.random.default_rng(0), np.array(["low", "mid", "top"]).repeat(30)
    level = np.repeat([0, 1, 2], 30)
    X = pd.DataFrame(
        {
            "salary": 30_000 + 9000 * rng.normal(size=90),
            "ratio": level + 0.2 * rng.normal(size=90),
            "colour": np.array(["red", "green", "blue"])[(level + (rng.random(90) < 0.1)) % 3],
        }
    )
    X.loc[[3, 50], "salary"] = np.nan
    X.loc[7, "colour"] = None
    return X, y


@pytest.fixture(scope="session")
def faces():
    """Eight images each of six people: a pattern of their own, under changing light."""
    from scipy.ndimage import gaussian_filter

    rng, y = np.random.default_rng(0), np.arange(6).repeat(8)
    patterns = gaussian_filter(rng.normal(size=(6, 32, 28)), (0, 2, 2))
    light = rng.uniform(0.5, 1, (48, 1, 1))
    return np.clip(light * (0.5 + patterns[y]) + 0.02 * rng.normal(size=(48, 32, 28)), 0, 1).astype(np.float32), y


@pytest.fixture(scope="session")
def tickets():
    """Short texts of four classes: 160 to learn from, and 80 new ones."""
    rng = np.random.default_rng(0)
    topics = {
        "card_lost": "card stolen lost wallet missing",
        "late_parcel": "parcel late courier waiting delivery",
        "refund": "refund money back returned charged",
        "注册账户": "注册 账户 密码 登录 邮箱",
    }
    filler = ["please", "my", "help", "the", "today", "again", "why", "is", "hello", "thanks", "still", "now"]
    y = np.array(list(topics) * 60)
    X = [" ".join(rng.permutation([*rng.choice(topics[label].split(), 2), *rng.choice(filler, 5)])) for label in y]
    return X[:160], y[:160], X[160:], y[160:]


_LARGE = {"MOST_FOLDED": 100, "MOST_EXACT": 100}
# For each solver: the limits at which a few hundred rows reach it, and the kind of machine that it then makes
SOLVERS = {
    "ridge on folds": ({}, "KernelMachine"),
    "ridge": ({"MOST_FOLDED": 100}, "KernelMachine"),
    "one per class": (_LARGE, "KernelMachine"),
    "all pairs": (_LARGE | {"MOST_WHOLE": 100}, "PairMachine"),
    "shortlist": (_LARGE | {"CENTRES": 3}, "ShortlistMachine"),
    "few centres": (_LARGE | {"MOST_SVM_ROWS": 100, "CENTRES": 60}, "KernelMachine"),
}


@pytest.fixture(params=SOLVERS)
def solver(request, monkeypatch):
    """Each solver of the default model in turn."""
    limits, machine = SOLVERS[request.param]
    for name, value in limits.items():
        monkeypatch.setattr(sizes, name, value)
    return SimpleNamespace(name=request.param, machine=machine)
