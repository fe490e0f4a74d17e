"""The real encoders. They need their extras and the network, so only `pytest -m pretrained` runs them."""

from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from matplotlib.cbook import get_sample_data
from numpy.testing import assert_allclose
from PIL import Image
from sklearn.datasets import load_sample_images

import nearwise as nw
from nearwise.features.encoders.sentences import torch_encoder
from nearwise.features.encoders.weights import locate

pytestmark = pytest.mark.pretrained
TEXTS = ["my dog barks at night", "the puppy chewed a shoe", "the train leaves at noon", "we boarded the bus early"]


def vectors(model, X):
    return model.preprocessor_.transform(X)


def test_the_onnx_encoder_knows_meanings_and_agrees_with_pytorchs(tmp_path):
    nw.save(nw.fit_model(TEXTS, list("aabb")), tmp_path / "m.nw")
    model = nw.load(tmp_path / "m.nw")
    assert model.predict(["a kitten", "an aeroplane"]).tolist() == ["a", "b"]
    assert len(model.predictor_.features.encoders[0].revision) == 40
    folder = locate("sentence-transformers/all-MiniLM-L6-v2", "", "model*.safetensors", ["tokenizer.json"], "deep")
    queries = np.array([*TEXTS, "", "word " * 700], object)
    assert_allclose(vectors(model, queries), torch_encoder(folder)(queries), atol=1e-4)


def test_the_end_of_a_long_text_counts():
    model = nw.fit_model(TEXTS, list("aabb"))
    assert model.predict(["and so on " * 150 + f"{end} " * 150 for end in ("kitten", "aeroplane")]).tolist() == [
        "a",
        "b",
    ]


def test_dinov2_tells_scenes_apart():
    photos = np.array(
        [image[top : top + 200, 200:400] for image in load_sample_images().images for top in range(0, 200, 25)]
    )
    y = np.arange(16) // 8
    model = nw.fit_model(photos[::2], y[::2], method="hiknn")
    assert "dinov2" in model.summary
    assert model.score(photos[1::2], y[1::2]) == 1


def test_faces_are_found_in_photos(tmp_path):
    weights = Path(find_spec("face_recognition_models").origin).parent / "models"
    with get_sample_data("grace_hopper.jpg") as file:
        portrait = Image.open(file).convert("RGB")
    people = {"grace": portrait, "other": portrait.resize((760, 500)).transpose(Image.Transpose.FLIP_LEFT_RIGHT)}
    for name, photo in people.items():
        for turn in (0, 5):
            photo.rotate(turn).save(tmp_path / f"{name}_{turn}.jpg")
    model = nw.fit_model(nw.read_dataset(tmp_path, faces=True), encoder=str(weights), method="hiknn")
    (new := tmp_path / "new").mkdir()
    Image.fromarray(np.hstack([portrait, portrait])).save(new / "1.jpg")
    portrait.crop((160, 110, 370, 350)).save(new / "2.jpg")
    Image.fromarray(load_sample_images().images[1]).save(new / "3.jpg")
    (answers,) = nw.FilePrediction(model, new)
    assert answers["file"].tolist() == ["1.jpg", "1.jpg", "2.jpg", "3.jpg"]
    assert answers["prediction"].tolist() == ["grace", "grace", "grace", "no face"]
    assert sorted(int(box.split()[0]) // 512 for box in answers["box"][:2]) == [0, 1]
