import io
import json
import subprocess
import sys
import zipfile
from dataclasses import fields, is_dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold

import nearwise as nw
from nearwise.io.kinds import PUBLIC_ESTIMATORS as KINDS

# Written once by a release, and never again: every later release must read them.
RELEASED = Path(__file__).parent / "version1"
Y = np.array(list("abc") * 8)
ROWS = np.sin(np.arange(24)[:, None] * np.arange(1, 5)) + np.arange(24)[:, None] % 3
INPUTS = {
    "rows": ROWS,
    "sparse": sparse.csr_array(np.rint(np.abs(ROWS))),
    "table": pd.DataFrame({"size": np.where(ROWS[:, 0] > 2.8, np.nan, ROWS[:, 0]), "kind": list("xyzy") * 6}),
    "images": np.abs(np.sin(ROWS[:, :1, None] * np.arange(30).reshape(6, 5))),
}
MODELS = {
    "rows-knn": nw.HubnessKNN(reduction="simhub", metric="minkowski", p=np.inf),
    "sparse-graph": nw.HubnessGraph(reduction="mutual_proximity"),
    "rows-svc": nw.OutputCodeSVC(code="all_pairs", probability="coupling", class_weight={"a": 2.0}),
    "sparse-svccv": nw.OutputCodeSVCCV(Cs=[1], widths=[1], cv=KFold(2), decoding="relative_distance"),
    "rows-shortlist": nw.ShortlistSVC(shortlist=2),
    "table-npbasir": nw.NPBasirClassifier(),
    "rows-prototypes": nw.HubPrototypeClassifier(4),
    "sparse-insight": nw.InsightClassifier(),
    "rows-condensed": nw.CondensedClassifier(random_state=np.random.RandomState(0)),
    "table-model": nw.Model("class-tree", reject=0.1),
    "sparse-model": nw.Model(nw.HubnessKNN(3), scaling="tfidf"),
    "images-model": nw.Model("insight"),
    "images-eigenfaces": nw.Model("knn", scaling="eigenfaces"),
}


NEWER = {"table-default": nw.Model(goal="balanced"), "sparse-kernel": nw.LearnedKernelClassifier()}


def rows_for(name):
    return INPUTS[name.split("-")[0]]


def outputs(model, X):
    return model.predict_proba(X) if hasattr(model, "predict") else model.transform(X).toarray()


def same(a, b):
    if hasattr(a, "get_params"):
        a, b = ({name: value for name, value in vars(each).items() if name.endswith("_")} for each in (a, b))
    if is_dataclass(a):
        a, b = ({each.name: getattr(record, each.name) for each in fields(record)} for record in (a, b))
    if isinstance(a, list):
        return len(a) == len(b) and all(map(same, a, b))
    if isinstance(a, dict):
        return a.keys() == b.keys() and all(same(a[name], b[name]) for name in a)
    if sparse.issparse(a):
        return (a != b).nnz == 0
    return np.array_equal(a, b) and a.dtype == b.dtype if isinstance(a, np.ndarray) else a == b


@pytest.mark.parametrize("name", MODELS | NEWER)
def test_round_trip(tmp_path, name):
    model = (MODELS | NEWER)[name].fit(rows_for(name), Y)
    nw.save(model, tmp_path / "model.nw")
    loaded = nw.load(tmp_path / "model.nw")
    assert same(model, loaded)
    # Equal arrays at other addresses may round differently in the last bit.
    assert_allclose(outputs(loaded, rows_for(name)), outputs(model, rows_for(name)), rtol=1e-12)


def test_released_files_open_in_a_new_process():
    code = "import sys, nearwise; [nearwise.load(path) for path in sys.argv[1:]]"
    subprocess.run([sys.executable, "-c", code, *RELEASED.glob("*.nw")], check=True)
    documents = "".join(zipfile.ZipFile(path).read("model.json").decode() for path in RELEASED.glob("*.nw"))
    assert all(f'"{kind}"' in documents for kind in KINDS if "Learned" not in kind)
    assert "nearwise." not in documents


@pytest.mark.parametrize("name", MODELS)
def test_released_files_give_their_scores(name):
    expected = json.loads((RELEASED / "scores.json").read_text())[name]
    assert_allclose(outputs(nw.load(RELEASED / f"{name}.nw"), rows_for(name))[:3], expected, atol=1e-4)


def test_a_foreign_learner_is_refused_and_the_old_file_stays(tmp_path):
    (path := tmp_path / "model.nw").write_text("old")
    for model in (nw.OutputCodeClassifier(LogisticRegression()), nw.Model(LogisticRegression())):
        with pytest.raises(nw.InputError, match="Use pickle"):
            nw.save(model.fit(ROWS, Y), path)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def rewritten(name, path, change):
    with zipfile.ZipFile(RELEASED / f"{name}.nw") as source, zipfile.ZipFile(path, "w") as target:
        for member, content in change({member: source.read(member) for member in source.namelist()}).items():
            target.writestr(member, content)
    return path


def test_newer_foreign_and_missing_files(tmp_path):
    def newer(members):
        return members | {"model.json": members["model.json"].replace(b'"version": 1', b'"version": 99')}

    with pytest.raises(nw.InputError, match="newer nearwise"):
        nw.load(rewritten("rows-knn", tmp_path / "new.nw", newer))
    np.savez(tmp_path / "other.npz", X=ROWS)
    with pytest.raises(nw.InputError, match="not a nearwise model"):
        nw.load(tmp_path / "other.npz")
    with pytest.raises(nw.InputError, match="No such file"):
        nw.load(tmp_path / "absent.nw")


@settings(max_examples=150)
@given(st.sampled_from(list(MODELS)), st.floats(0, 1, exclude_max=True), st.binary(max_size=4), st.booleans())
def test_damage_gives_the_right_model_or_our_error(tmp_path_factory, name, where, noise, cut):
    whole, path = (RELEASED / f"{name}.nw").read_bytes(), tmp_path_factory.getbasetemp() / "damaged.nw"
    place = int(where * len(whole))
    path.write_bytes(whole[:place] + noise + (b"" if cut else whole[place + len(noise) :]))
    try:
        loaded = nw.load(path)
    except nw.InputError:
        return
    assert same(loaded, nw.load(RELEASED / f"{name}.nw"))


CHANGES = [
    lambda a: a[:-1],
    lambda a: a[..., :-1],
    lambda a: a.T,
    lambda a: a.ravel(),
    lambda a: a[None],
    lambda a: a[:0],
]
CHANGES += [lambda a: a.astype(object), lambda a: -a - 7, lambda a: a + np.int32(10**6), lambda a: a.astype(np.int8)]


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=300)
@given(st.sampled_from(list(MODELS)), st.integers(0, 30), st.sampled_from(CHANGES))
def test_arrays_that_do_not_fit_together_never_crash(tmp_path_factory, name, number, change):
    def swap(members):
        member, buffer = f"{number % (len(members) - 1)}.npy", io.BytesIO()
        array = np.load(io.BytesIO(members[member]))
        np.lib.format.write_array(buffer, change(array) if array.dtype.kind in "if" else array[1:], (2, 0))
        return members | {member: buffer.getvalue()}

    try:
        loaded = nw.load(rewritten(name, tmp_path_factory.getbasetemp() / "odd.nw", swap))
    except nw.InputError:
        return
    assert type(loaded) is type(MODELS[name])
