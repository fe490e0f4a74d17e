"""The data sets of the benchmarks, from a data folder."""

import gzip
from functools import cache
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import StandardScaler

from nearwise import read_dataset

FOLDER = CHOSEN = None  # set from the command line
FASHION = Path("/usr/share/datasets/fashion-mnist")  # from Debian's dataset-fashion-mnist
UCI = ["diabetes", "ecoli", "glass", "iris", "segment", "sonar", "vehicle", "mfeat-factors", "mfeat-fourier"]
TEXT = ["dexter", "re0", "tr11", "tr41", "wap", "fbis"]
SUITE = [*UCI, "plants100", "tox171", "isolet", "usps", "coil20", "warppie10p", *TEXT]
STANDARDISED = [*UCI, "plants100", "tox171", "letter", "vowel", "satimage", "pendigits"]


def names(usual, generated=("generated-26x240x600", "generated-100x80x384")):
    """The sets that a section runs on."""
    return CHOSEN or (usual if FOLDER else generated)


def find(name):
    if FOLDER is None:
        raise SystemExit("This section needs --data.")
    found = sorted(Path(FOLDER).glob(f"*/{name}.*"))
    if not found:
        raise SystemExit(f"There is no data set {name} under {FOLDER}.")
    return found[0]


def load(name):
    """All rows: standardised, as stored, or as sublinear TF-IDF."""
    if name.startswith(("generated-", "fashion-")):
        return split(name)[:2]
    data = read_dataset(find(name))
    X = data.X.iloc[:, 3:] if name == "vowel" else data.X  # the split, the speaker and the sex
    if hasattr(X, "nnz"):
        X = TfidfTransformer(sublinear_tf=True).fit_transform(X)
        X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)  # all that libsvm takes
    elif name in STANDARDISED:
        X = StandardScaler().fit_transform(np.asarray(X, np.float64))
    return X if hasattr(X, "nnz") else np.asarray(X, np.result_type(np.asarray(X).dtype, np.float32)), data.y


def sample(X, y, count):
    rows = np.sort(np.random.default_rng(0).permutation(len(y))[:count])
    return X[rows], y[rows]


@cache
def suite_set(name):
    X, y = load(name)
    return sample(X, y, 3000) if name in ("isolet", "usps") else (X, y)


def split(name):
    """Training rows, their class numbers, test rows and theirs. `fashion-10000` has that many to train on."""
    if name.startswith("fashion-"):
        count = int(name.removeprefix("fashion-"))
        return *_fashion("train", count), *_fashion("t10k", 10_000)
    if name.startswith("generated-"):
        classes, rows, features = map(int, name.removeprefix("generated-").split("x"))
        return blobs(classes, rows, features)
    X, y = load(name)
    X = X.astype(np.float64 if hasattr(X, "nnz") else np.float32)
    y = np.unique(y, return_inverse=True)[1]
    path = find(name)
    stored = np.load(path) if path.suffix == ".npz" else {}
    train = np.arange(len(y)) < stored["n_train"] if "n_train" in stored else np.arange(len(y)) % 5 > 0
    return X[train], y[train], X[~train], y[~train]


def _fashion(part, count):
    def read(name, header):
        return np.frombuffer(
            gzip.decompress((FASHION / f"{part}-{name}-ubyte.gz").read_bytes()), np.uint8, offset=header
        )

    return read("images-idx3", 16).reshape(-1, 784)[:count] / np.float32(255), read("labels-idx1", 8)[:count]


def blobs(classes, rows, features, noise=None):
    """Gaussian classes whose spread falls off over the features, with a quarter as many rows again to test."""
    rng = np.random.default_rng(0)
    scales = np.float32(np.arange(1, features + 1) ** -0.25)
    centres = rng.standard_normal((classes, features), np.float32)
    y = np.arange(classes * (rows + -(-rows // 4))) % classes
    X = (
        centres[y] + np.float32(noise or features**0.5 / 6.1) * rng.standard_normal((len(y), features), np.float32)
    ) * scales
    return X[: classes * rows], y[: classes * rows], X[classes * rows :], y[classes * rows :]
