"""The table of encoders, and the choice among them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

import numpy as np
from scipy import sparse

from nearwise.arrays import spans
from nearwise.data.encoder import Encoder
from nearwise.data.images import as_colour
from nearwise.data.rows import Rows, stacked
from nearwise.errors import InputError, MissingExtraError, how_to_install
from nearwise.features.encoders import colour, dlib, networks, sentences
from nearwise.features.encoders.ngrams import count_ngrams, learn_ngrams
from nearwise.features.encoders.store import stored
from nearwise.features.encoders.weights import Unreachable, identity, locate, verify
from nearwise.pairwise.tasks import run
from nearwise.types import Array, Matrix, is_sparse


@dataclass(frozen=True)
class Pretrained:
    """`load` turns a folder into a function from texts, or photos, to vectors."""

    takes: Literal["texts", "photos"]
    load: Callable[[Path], Callable[[Array], Array]]
    extra: str
    modules: tuple[str, ...]
    weights: str  # a pattern of file names
    other_files: tuple[str, ...] = ()
    usual: str | None = None  # what "auto" takes
    same_within: float | None = None  # where it was trained so: the distance within which two vectors are of one thing

    @property
    def installed(self) -> bool:
        return all(map(find_spec, self.modules))


# For a source that the user names, the first that it has weights for is taken.
PRETRAINED = {
    "onnx": Pretrained(
        "texts", sentences.onnx_encoder, "text", ("onnxruntime", "tokenizers", "huggingface_hub"),
        "onnx/model.onnx", ("tokenizer.json",), "Xenova/all-MiniLM-L6-v2",
    ),
    "sentences": Pretrained(
        "texts", sentences.torch_encoder, "deep", ("torch", "transformers"), "model*.safetensors", ("tokenizer.json",)
    ),
    "faces": Pretrained("photos", dlib.face_encoder, "faces", ("dlib",), dlib.NETWORK, same_within=0.6),
    "photos": Pretrained(
        "photos", networks.photo_encoder, "deep", ("torch", "transformers"), "model*.safetensors", (),
        "facebook/dinov2-small",
    ),
}  # fmt: skip
BUILT_IN: dict[str, tuple[str, Callable[[Encoder, Rows], Matrix]]] = {
    "ngrams": ("word and letter n-grams", lambda encoder, rows: count_ngrams(encoder, _texts(rows))),
    "colour": (
        "colour and texture",
        lambda _, rows: np.vstack(
            run(lambda cut: colour.describe_colour(_photos(rows.take(cut))), spans(len(rows), 16))
        ),
    ),
}


def _texts(rows: Rows) -> Array:
    """The text columns of a row are read as one text."""
    return np.array(["\n".join(filter(None, each)) for each in rows.texts], object)


def _photos(rows: Rows) -> Array:
    return rows.numbers if rows.numbers.ndim == 4 else as_colour(rows.numbers)


def names_faces(choice: str) -> bool:
    return (Path(choice) / dlib.NETWORK).is_file()


def with_encoders(rows: Rows, choice: str = "builtin") -> tuple[Rows, list[str]]:
    """Training rows with the vectors of each encoder that suits them, and any advice on a better one."""
    takes = "photos" if rows.schema.images else "texts" if rows.texts.size else None
    if takes is None and choice not in ("auto", "builtin"):
        raise InputError(f"The encoder {choice} has nothing to read: the data has no free text and no images.")
    if takes is None or rows.encoded:
        return rows, []
    encoded: dict[Encoder, Matrix] = {}
    notes = []
    if choice == "auto":
        name, kind = next((name, kind) for name, kind in PRETRAINED.items() if kind.takes == takes and kind.usual)
        if not kind.installed:
            notes.append(f"A pretrained encoder of {takes} would do better. {how_to_install(kind.extra)}")
        else:
            try:
                encoded[_pretrained(name, kind.usual or "", rows)] = np.zeros(0)
            except Unreachable as error:
                notes.append(f"Only the built-in features are used. {error}")
    elif choice != "builtin":
        encoded[_named(choice, takes, rows)] = np.zeros(0)
    encoded = {encoder: _encode(encoder, rows) for encoder in encoded}
    if takes == "texts":
        return with_ngrams(replace(rows, encoded=encoded)), notes
    if rows.schema.colour and not names_faces(choice):
        encoder = Encoder("colour", colour.WIDTH)
        encoded[encoder] = _encode(encoder, rows)
    faces = rows.schema.faces or any(encoder.kind == "faces" for encoder in encoded)
    return replace(rows, schema=replace(rows.schema, faces=True) if faces else rows.schema, encoded=encoded), notes


def _named(source: str, takes: str, rows: Rows) -> Encoder:
    kinds = {
        name: kind
        for name, kind in PRETRAINED.items()
        if kind.takes == takes and (name == "faces") == names_faces(source)
    }
    if not kinds:
        raise InputError(f"The encoder {source} reads faces, but the data has {takes}.")
    for name, kind in kinds.items():
        if kind.installed and any(locate(source, "", kind.weights, kind.other_files, kind.extra).glob(kind.weights)):
            return _pretrained(name, source, rows)
    if absent := [kind.extra for kind in kinds.values() if not kind.installed]:
        raise MissingExtraError(f"The encoder {source} needs an extra. {how_to_install(absent[0])}")
    raise InputError(f"The encoder {source} has no weights in ONNX or safetensors form, nor dlib's.")


def _pretrained(name: str, source: str, rows: Rows) -> Encoder:
    kind = PRETRAINED[name]
    encoder = Encoder(
        name, 0, **identity(source, locate(source, "", kind.weights, kind.other_files, kind.extra), kind.weights)
    )
    try:
        return replace(encoder, width=_encode(encoder, rows.take(slice(1))).shape[1])
    except InputError:
        raise
    except Exception as error:  # a network of another kind fails in its own way
        raise InputError(f"{source} is no encoder of {kind.takes} ({' '.join(str(error).split())[:120]}).") from error


@lru_cache(2)
def _network(name: str, source: str, revision: str, checksum: str) -> Callable[[Array], Array]:
    kind = PRETRAINED[name]
    folder = locate(source, revision, kind.weights, kind.other_files, kind.extra)
    verify(Encoder(name, 0, source, revision, checksum), folder, kind.weights)
    return kind.load(folder)


def _encode(encoder: Encoder, rows: Rows) -> Matrix:
    if encoder.kind in BUILT_IN:
        return BUILT_IN[encoder.kind][1](encoder, rows)
    takes, key = PRETRAINED[encoder.kind].takes, (encoder.kind, encoder.source, encoder.revision, encoder.checksum)
    items, batch = (_texts(rows), 2048) if takes == "texts" else (_photos(rows), 32)
    return stored(
        f"{encoder.kind} {encoder.checksum}", items, lambda some: _network(*key)(some), f"Encoding {takes}", batch
    )


def encoded_by(rows: Rows, encoders: Sequence[Encoder]) -> Rows:
    """Later rows, with the vectors of a model's encoders."""
    if list(rows.encoded) == list(encoders):
        return rows
    return replace(
        rows, encoded={each: rows.encoded[each] if each in rows.encoded else _encode(each, rows) for each in encoders}
    )


def with_ngrams(rows: Rows) -> Rows:
    """Rows of text, with n-grams that are learnt from them in place of any that they had."""
    if not rows.texts.size:
        return rows
    encoded = {encoder: vectors for encoder, vectors in rows.encoded.items() if not encoder.vocabulary}
    encoder, counts = learn_ngrams(_texts(rows))
    return replace(rows, encoded=encoded | {encoder: counts})


def with_more_rows(rows: Rows, more: Rows) -> Rows:
    """Both, one after the other. The vocabulary gains the n-grams that only the later ones have."""
    encoders = [with_terms_of(each, more) for each in rows.encoded]
    widened = {
        each: sparse.csr_array((X.data, X.indices, X.indptr), (len(rows), each.width)) if is_sparse(X) else X
        for each, X in zip(encoders, rows.encoded.values(), strict=True)
    }
    return stacked([replace(rows, encoded=widened), encoded_by(more, encoders)])


def with_terms_of(encoder: Encoder, rows: Rows) -> Encoder:
    """An encoder of n-grams that has, after its own, those of these rows. Any other stays, and so does their own."""
    if not encoder.vocabulary or encoder in rows.encoded:
        return encoder
    new = tuple(term for term in learn_ngrams(_texts(rows))[0].vocabulary if term not in encoder.places)
    return replace(encoder, width=encoder.width + len(new), vocabulary=encoder.vocabulary + new) if new else encoder


def same_within(encoders: Sequence[Encoder]) -> float | None:
    return next((PRETRAINED[each.kind].same_within for each in encoders if each.kind in PRETRAINED), None)


def title(encoder: Encoder) -> str:
    if encoder.kind in BUILT_IN:
        return BUILT_IN[encoder.kind][0]
    return "dlib's face network" if encoder.kind == "faces" else encoder.source
