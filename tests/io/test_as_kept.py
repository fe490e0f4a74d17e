"""Texts, photos and cells go in as people keep them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageDraw

import nearwise as nw
from nearwise.io.formats.images import read_images

QUICK = nw.LearnedKernelClassifier(distance="plain", kernel="exponential")
PAIRS = [(f"{start} my {kind} today", kind) for kind in ("bill", "no") for start in ("see", '"check', "fix, then send")]
RECORDS = [{"text": text, "label": label} for text, label in PAIRS]
BY_CLASS = {kind: [text for text, label in PAIRS if label == kind] for kind in ("bill", "no")}
RASA = "".join(
    f"- intent: {kind}\n  examples: |\n" + "".join(f"    - {text}\n" for text in texts)
    for kind, texts in BY_CLASS.items()
).replace("today", "[today](day)")
FILES = {
    "t.json": json.dumps(RECORDS, indent=1),
    "under.json": json.dumps({"version": 1, "data": RECORDS}),
    "columns.json": pd.DataFrame(RECORDS).to_json(),
    "classes.json": json.dumps(BY_CLASS),
    "t.jsonl": "\n".join(map(json.dumps, RECORDS)),
    "bot.json": json.dumps({"intents": [{"tag": kind, "patterns": texts} for kind, texts in BY_CLASS.items()]}),
    "first.tsv": "".join(f"{label}\t{text}\n" for text, label in PAIRS),
    "fast.txt": "".join(f"__label__{label} {text}\n" for text, label in PAIRS),
    "tabs.txt": "".join(f"{text}\t{label}\n" for text, label in PAIRS),
    "nlu.yml": f"nlu:\n{RASA}- synonym: x\n  examples: |\n    - y\n",
} | {f"mail/{label}/{number}.txt": text for number, (text, label) in enumerate(PAIRS)}


@pytest.fixture(autouse=True)
def in_a_fresh_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def predicted(model, path):
    return pd.concat(nw.FilePrediction(model, path))


@pytest.mark.parametrize("name", dict.fromkeys(name.split("/")[0] for name in FILES))
def test_texts_in_any_layout(name):
    for path, content in FILES.items():
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(content)
    data = nw.read_dataset(name)
    assert list(zip(data.X.iloc[:, 0], data.y, strict=True)) == PAIRS
    model = nw.fit_model(pd.DataFrame(RECORDS)[["text"]], pd.DataFrame(RECORDS)["label"], method="knn")
    list(answers := nw.FilePrediction(model, name))
    assert (answers.labelled, answers.counts["strangers"]) == (6, 0)


def test_damaged_json_names_its_line():
    Path("t.jsonl").write_text(FILES["t.jsonl"][:-9])
    with pytest.raises(nw.InputError, match="line 6 is not sound JSON"):
        nw.read_dataset("t.jsonl")


@pytest.mark.parametrize("first", ["Hi, my bill", "bill", "<p>my bill</p>", '"my bill', "{my bill", "1 2:3"])
def test_a_line_is_a_text_whatever_it_holds(first):
    model, lines = nw.fit_model(*zip(*PAIRS, strict=True), method=QUICK), [first, "Hi, no more", "", "Well, no way"]
    Path("new.txt").write_text("\n".join(lines))
    assert_allclose(predicted(model, "new.txt")["confidence"], model.answer(lines)["confidence"])


def drawing(shape, seed, ink="navy", paper="khaki"):
    image, corner = Image.new("RGBA", (48, 48), paper), np.random.default_rng(seed).integers(4, 10, 2)
    getattr(ImageDraw.Draw(image), shape)([*corner.tolist(), *(corner + 30 + seed % 5).tolist()], ink)
    return image


def album(folder, seeds):
    """The paths of boxes and discs in subfolders, and their labels."""
    shapes = ["rectangle", "ellipse"] * len(seeds)
    paths = [Path(folder, shape, f"{shape[0]}{seeds[number // 2]}.png") for number, shape in enumerate(shapes)]
    for number, (path, shape) in enumerate(zip(paths, shapes, strict=True)):
        path.parent.mkdir(parents=True, exist_ok=True)
        drawing(shape, seeds[0] * 2 + number).save(path)
    return paths, shapes


def test_photos_are_the_same_from_a_folder_a_sheet_and_a_list():
    paths, labels = zip(*sorted(zip(*album("data/all", range(4)), strict=True)), strict=True)
    sheet = pd.DataFrame({"image": [path.relative_to("data") for path in paths], "kind": labels})
    sheet.to_csv("data/s.csv", index=False)
    sheet.assign(image=[path.stem for path in paths])[::-1].to_csv("stems.csv", index=False)
    folder = nw.read_dataset("data/all")
    for data in nw.read_dataset("data/s.csv"), nw.read_dataset("data/all", label="stems.csv"):
        assert_array_equal(data.X, folder.X)
        assert_array_equal(data.y, folder.y)
    model = nw.fit_model(paths, labels, method=QUICK)
    expected = model.answer(folder)["confidence"]
    assert_allclose(predicted(model, "data/s.csv")["confidence"], expected)
    assert_allclose(model.answer([Image.open(path) for path in paths])["confidence"], expected)


def test_photos_and_titles_and_numbers_each_tell_their_part():
    def catalogue(name, seeds):
        paths, shapes = album(name, seeds)
        size, made = np.arange(len(paths)) // 2 % 2, np.array(["wood", "steel"])[np.arange(len(paths)) // 4 % 2]
        titles = [f"made of {stuff} as {number}" for number, stuff in enumerate(made)]
        labels = [f"{a}-{b}-{c[0]}" for a, b, c in zip(shapes, size, made, strict=True)]
        sheet = {"photo": paths, "title": titles, "size": size + 0.5, "label": labels}
        pd.DataFrame(sheet).to_csv(f"{name}.csv", index=False)
        return f"{name}.csv"

    nw.save(nw.fit_model(nw.read_dataset(catalogue("a", range(24))), method=QUICK), "m.nw")
    model = nw.load("m.nw").update(nw.read_dataset(catalogue("b", range(24, 32))))
    assert model.changes_.added == 16
    assert set(model.importances_.index) == {"photo", "title", "size"}
    answers = nw.FilePrediction(model, catalogue("c", range(40, 56)), explain=True)
    assert pd.concat(answers).columns[0] == "photo"
    assert answers.accuracy > 0.9
    Path("c/ellipse/e41.png").unlink()
    with pytest.raises(nw.InputError, match="line 5, column 'photo': there is no file"):
        list(answers)


def test_names_of_files_that_are_not_at_hand_are_ids():
    pd.DataFrame({"image": ["a.png", "b.png"], "x": [0.5, 1], "label": ["a", "b"]}).to_csv("t.csv", index=False)
    assert nw.read_dataset("t.csv").ids.tolist() == ["a.png", "b.png"]
    with pytest.raises(nw.InputError, match=r"there is no file 'a\.png'"):
        nw.read_dataset("t.csv", ignore="x")


@pytest.mark.parametrize("names", [("training_set", "test_set"), ("seg_train", "seg_test"), ("Train Data", "val")])
def test_parts_of_a_split_are_no_classes(names):
    album(f"d/{names[0]}", range(3))
    album(f"d/{names[1]}", range(3, 4))
    Path("d/models").mkdir()
    data = nw.read_dataset("d")
    assert (len(data.y), data.test.y.tolist()) == (6, ["ellipse", "rectangle"])


def test_a_light_drawing_on_a_clear_ground_shows():
    drawing("ellipse", 0, "white", (0, 0, 0, 0)).save("a.png")
    assert np.ptp(read_images("a.png")[0]) == 1


def test_a_phones_photo_is_read():
    (image,) = read_images(Path(__file__).with_name("halves.heic"))[0]
    assert image[:, :8].mean() < 0.1 < 0.9 < image[:, -8:].mean()


def test_a_hidden_sheet_is_passed_over():
    with pd.ExcelWriter("b.xlsx") as book:
        for name, count in ("now", 4), ("old", 40):
            pd.DataFrame({"x": np.arange(count) / 7, "y": np.arange(count) % 2}).to_excel(book, sheet_name=name)
        book.sheets["old"].sheet_state = "hidden"
    assert len(nw.read_dataset("b.xlsx").y) == 4


def cells(seed):
    """Three types, which the first 60 of 600 genes tell apart. Half the counts of the first lie in later genes."""
    anndata, types = pytest.importorskip("anndata"), np.arange(90) % 3
    rates = 1 + 3 * (np.arange(600) // 20 == types[:, None]) + 6 * ((np.arange(600) > 500) & (types[:, None] == 0))
    obs = pd.DataFrame({"cell_type": np.array(list("TBN"))[types]}, [f"c{row}" for row in range(90)])
    counts = np.random.default_rng(seed).poisson(rates).astype(np.float32)
    return anndata.AnnData(counts, obs, pd.DataFrame(index=[f"G{gene}" for gene in range(600)]))


@pytest.mark.parametrize("base", [np.e, 2, 10])
def test_the_sound_counts_are_found_and_their_logarithm_undone(base):
    data = cells(0)
    shares = 1e4 * data.X / data.X.sum(axis=1, keepdims=True)
    data.X = np.log1p(shares) / np.log(base)
    data.raw = data.copy()
    data.X = data.X / data.X.std(axis=0)
    data.obs["sex_ontology_term_id"] = np.where(np.arange(90) < 45, "PATO:1", "PATO:2")
    data.write_h5ad("c.h5ad")
    read = nw.read_dataset("c.h5ad")
    assert_allclose(read.X.toarray(), shares, rtol=1e-3)
    assert len(read.id_columns) == 1


def test_a_panel_of_genes_gets_a_model_of_its_own():
    cells(0).write_h5ad("all.h5ad")
    model, panel = nw.fit_model(nw.read_dataset("all.h5ad"), method=QUICK), cells(1)[:, :100].copy()
    panel.to_df().assign(cell_type=panel.obs["cell_type"]).to_csv("panel.csv")
    panel.var = pd.DataFrame({"feature_name": panel.var_names}, [f"ENSG{gene:011}" for gene in range(100)])
    panel.write_h5ad("panel.h5ad")
    for path in "panel.h5ad", "panel.csv":
        list(answers := nw.FilePrediction(model, path))
        assert (answers.accuracy, "fitted again" in answers.summary) == (1, True)
    assert model.score(nw.read_dataset("panel.h5ad"), panel.obs["cell_type"]) == 1
