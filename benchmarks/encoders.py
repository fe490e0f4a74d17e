"""Raw texts, photos and cells, beside the usual way to learn from each."""

import os
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import SVC, LinearSVC

import nearwise as nw
from benchmarks import data
from benchmarks.timing import Table, clock, ours, percent
from nearwise.io.read import read_test_set
from nearwise.training import unlabelled

FEW = [(name, f"train_{count}") for name in ("banking77", "clinc150") for count in (5, 10)]


def texts(name, part):
    table = pd.read_csv(Path(data.FOLDER, "text", name, f"{part}.csv.gz"), keep_default_na=False)
    table = table[table["label"] != "NO_NODES_DETECTED"]
    return table[["text"]], table["label"].to_numpy(str)


def embedded(model, X):
    """The vectors of the model's pretrained encoder alone."""
    return model.preprocessor_.transform(X)


def text():
    """All training texts: accuracy with the text extra, with none, and of LinearSVC on n-grams."""
    table = Table("set", "with the encoder", "seconds", "built in", "seconds", "LinearSVC")
    for name in data.names(["banking77", "clinc150"]):
        (X, y), (queries, truth), cells = texts(name, "train"), texts(name, "test"), []
        for encoder in ("auto", "builtin"):
            seconds, model = clock(lambda: nw.fit_model(X, y, encoder=encoder), 1e-9)
            cells += [percent(model.score(queries, truth)), seconds]
        words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
        letters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
        peer = make_pipeline(make_union(words, letters), LinearSVC()).fit(X["text"], y)
        table.add(name, *cells, percent(peer.score(queries["text"], truth)))


def _others(name, X):
    everything = texts(name, "train")[0]
    return everything[~everything["text"].isin(X["text"])].sample(4000, random_state=0)


def few_examples():
    """Few texts of each class, beside logistic regression (C = 100) on the same encoder."""
    table = Table("set", "logistic", "nearwise", "seconds", "with 4,000 unlabelled")
    for name, part in [*FEW, ("hint3-sofmattress", "train")]:
        (X, y), (queries, truth) = texts(name, part), texts(name, "test")
        seconds, model = clock(lambda: nw.fit_model(X, y), 1e-9)
        peer = (
            LogisticRegression(C=100, max_iter=1000).fit(embedded(model, X), y).score(embedded(model, queries), truth)
        )
        more = percent(nw.fit_model(X, y, unlabelled=_others(name, X)).score(queries, truth)) if part != "train" else ""
        table.add(f"{name} {part}", percent(peer), percent(model.score(queries, truth)), seconds, more)


def spreading():
    """Spreading labels over the graph of each hubness reduction: mean accuracy on the four splits."""
    table = Table("reduction", "accuracy")
    for reduction in (None, "nicdm", "csls", "mutual_proximity"):
        found = []
        for name, part in FEW:
            X, y = texts(name, part)
            with patch.object(unlabelled, "REDUCTION", reduction):
                found.append(nw.fit_model(X, y, unlabelled=_others(name, X)).score(*texts(name, "test")))
        table.add(reduction or "none", percent(np.mean(found)))


def encoding():
    """Encoding 3,080 texts with no cache, beside sentence-transformers; and answering one."""
    from sentence_transformers import SentenceTransformer

    model, (queries, _) = nw.fit_model(*texts("banking77", "train")), texts("banking77", "test")
    peer = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu")
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, NEARWISE_CACHE=folder):
        mine = clock(lambda: embedded(model, queries), 1e-9)[0]
    theirs = clock(lambda: peer.encode(queries["text"].tolist()), 1e-9)[0]
    one = ours(lambda: [model.predict([each]) for each in queries["text"][:100]])[0] * 10
    Table("nearwise, s", "sentence-transformers, s", "ratio", "one answer, ms").add(mine, theirs, theirs / mine, one)


def photos():
    """Photos and faces. Set DLIB_WEIGHTS to the folder of dlib's weights."""
    table = Table("set", "encoder", "accuracy", "seconds", "SVC on the pixels")
    runs = [("caltech", "auto"), ("caltech", "builtin"), ("cifar", "builtin"), ("lfw", "builtin")]
    for name, encoder in runs + [("lfw", folder) for folder in [os.environ.get("DLIB_WEIGHTS")] if folder]:
        start, faces = time.perf_counter(), os.sep in encoder
        rows = nw.read_dataset(data.find(name), faces=faces)
        model = nw.fit_model(rows, encoder=encoder)
        seconds, answers = time.perf_counter() - start, nw.FilePrediction(model, data.find(name))
        list(answers)
        peer = ""
        if name == "cifar":
            flat, queries = (each.X.reshape(len(each.X), -1) / 255 for each in (rows, rows.test))
            peer = percent(SVC(C=10).fit(flat, rows.y).score(queries, rows.test.y))
        table.add(name, "dlib" if faces else encoder, percent(answers.accuracy), seconds, peer)


def cells():
    """Single cells: every third cell of baron_mouse1 is tested, and rnamix goes from one protocol to the other."""
    import anndata

    table = Table("training", "accuracy", "seconds")
    with tempfile.TemporaryDirectory() as folder:
        whole, parts = (
            anndata.read_h5ad(data.find("baron_mouse1")),
            [Path(folder, f"{n}.h5ad") for n in ("baron", "test")],
        )
        for path, tested in zip(parts, (False, True), strict=True):
            whole[(np.arange(len(whole)) % 3 == 0) == tested].write_h5ad(path)
        protocols = sorted(Path(data.FOLDER).glob("cells/rnamix_*.h5ad"))
        for train, test in (parts, protocols, protocols[::-1]):
            rows = nw.read_dataset(train)
            seconds, model = ours(lambda: nw.fit_model(rows))
            later = read_test_set(test, model.schema_)
            table.add(train.stem, percent(model.score(later.X, later.y)), seconds)


SECTIONS = [text, few_examples, spreading, encoding, photos, cells]
