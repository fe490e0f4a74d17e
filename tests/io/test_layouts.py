import bz2
import gzip
import lzma
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from PIL import Image
from scipy import sparse
from scipy.io import savemat

import nearwise as nw
from nearwise import limits

Y = np.array(["ill", "well"] * 12)
GENES = pd.DataFrame(
    (np.random.default_rng(0).normal(size=(24, 5)) + 4 * (Y == "ill")[:, None]).round(3),
    [f"GSM{i}" for i in range(24)],
    ["TP53", "EGFR", "MYC", "KRAS", "BRCA1"],
)
CSV = GENES.assign(label=Y).to_csv(index=False).encode()


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def assert_whole(data):
    assert_allclose(np.asarray(data.X, float), GENES)
    assert data.y.tolist() == Y.tolist()


def test_genes_as_rows_with_a_sample_sheet():
    GENES.T.to_csv("genes.tsv", sep="\t")
    sheet = pd.DataFrame(
        {"patient_id": np.arange(24) // 4, "accession": GENES.index, "state": Y, "lab": list("xyz") * 8}
    )
    sheet[::-1].to_csv("sheet.csv", index=False)
    data = nw.read_dataset("genes.tsv", transpose=True, label="sheet.csv:state", groups="lab")
    assert_whole(data)
    assert [ids.name for ids in data.id_columns] == ["sample", "patient_id"]
    assert data.groups.tolist() == list("xyz") * 8
    model = nw.fit_model(data, method="knn")
    GENES.to_csv("samples.csv")
    for later in ("genes.tsv", "samples.csv"):
        answers = nw.FilePrediction(model, later, label="sheet.csv:state")
        assert next(iter(answers)).iloc[:, 0].tolist() == GENES.index.tolist()
        assert answers.accuracy == 1
    with pytest.raises(nw.InputError, match="'state', 'lab'"):
        nw.read_dataset("samples.csv", label="sheet.csv")
    with pytest.raises(nw.InputError, match="--transpose"):
        nw.read_dataset("genes.tsv", label="sheet.csv")
    sheet[1:].to_csv("sheet.csv", index=False)
    with pytest.raises(nw.InputError, match="no line for 'GSM0'"):
        nw.read_dataset("samples.csv", label="sheet.csv:state")


def test_a_transposed_table_may_hold_its_labels():
    GENES.assign(label=Y).T.to_csv("genes.csv")
    assert_whole(nw.read_dataset("genes.csv", transpose=True))


@pytest.mark.parametrize("name", ["t.csv.gz", "t.bz2", "t.csv.xz", "t.zip", "t.2024", "t.csv"])
def test_content_decides(name):
    packers = {".gz": gzip.compress, ".bz2": bz2.compress, ".xz": lzma.compress}
    Path(name).write_bytes(packers.get(Path(name).suffix, bytes)(CSV))
    if name == "t.zip":
        with zipfile.ZipFile(name, "w") as archive:
            archive.writestr("README.txt", "About")
            archive.writestr("data/t.csv", CSV)
    if name == "t.csv":
        GENES.assign(label=Y).to_parquet(name, index=False)
    assert_whole(nw.read_dataset(name))


def test_archives_that_are_cut_off_or_too_large(monkeypatch):
    Path("t.csv.gz").write_bytes(gzip.compress(CSV)[:-30])
    with pytest.raises(nw.InputError, match="cut off"):
        nw.read_dataset("t.csv.gz")
    Path("t.csv.xz").write_bytes(lzma.compress(CSV))
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 10)
    with pytest.raises(nw.InputError, match="unpack"):
        nw.read_dataset("t.csv.xz")


def test_other_tools_headers():
    np.savetxt("numpy.txt", np.c_[Y == "ill", GENES], header="made by me\nlabel a b c d e")
    data = nw.read_dataset("numpy.txt")
    assert (list(data.X), data.y[:2].tolist()) == (list("abcde"), [1, 0])
    Path("orange.tab").write_text(
        "name\tstate\tsite\tx\nstring\td\td\tc\nmeta\tclass\t\t\n" + "n\till\t1\t2\nm\twell\t2\t3\n"
    )
    data = nw.read_dataset("orange.tab")
    assert (data.X.to_dict("list"), data.y.tolist()) == ({"site": ["1", "2"], "x": [2, 3]}, ["ill", "well"])
    words = "".join(f"@attribute {word} numeric\n" for word in ("class", "buy"))
    Path("weka.arff").write_text(
        "@relation r\n@attribute @@class@@ {ham,spam}\n" + words + "@data\n{0 spam,2 1}\n{1 1}\n"
    )
    assert nw.read_dataset("weka.arff").y.tolist() == ["spam", "ham"]


@pytest.mark.parametrize(
    "form",
    [
        np.array,
        np.transpose,
        sparse.csc_matrix,
        lambda flags: 2 * flags - 1,
        lambda flags: sparse.csc_matrix(flags @ [[1], [2]]),
    ],
)
def test_matlabs_labels(form):
    savemat("t.mat", {"X": GENES.to_numpy(), "Y": form(np.eye(2)[np.arange(24) % 2])})
    assert nw.read_dataset("t.mat").y.tolist() == [1, 2] * 12


def test_a_parquet_folder():
    GENES.assign(part=0, state=Y).to_parquet("parts", partition_cols=["part"], index=False)
    Path("parts/_SUCCESS").touch()
    data = nw.read_dataset("parts", ignore="part")
    assert_whole(data)


def test_a_folder_that_is_split_is_tested_on_its_test_part(faces):
    for i, (image, person) in enumerate(zip(*faces, strict=True)):
        (folder := Path("people", "test" if i % 8 > 4 else "train", f"p{person}")).mkdir(parents=True, exist_ok=True)
        Image.fromarray((255 * image).astype("uint8")).save(folder / f"{i}.png")
    study = nw.compare(nw.read_dataset("people"), methods="knn")
    assert study.scores[["training_rows", "test_rows"]].to_numpy().tolist() == [[30, 18]]
    answers = nw.FilePrediction(study.best_model, "people")
    assert (len(next(iter(answers))), answers.labelled) == (18, 18)
