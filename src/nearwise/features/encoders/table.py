"""The table of encoders, and the choice among them."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

import numpy as np
from scipy import sparse

from nearwise.arrays import spans
from nearwise.data.encoder import Encoder
from nearwise.data.rows import Rows, stacked
from nearwise.errors import InputError, MissingExtraError, how_to_install
from nearwise.features.encoders import colour, dlib, networks, sentences
from nearwise.features.encoders.ngrams import count_ngrams, learn_ngrams
from nearwise.features.encoders.sources import ngram_columns, photo_batches, photo_columns, text_columns, texts_of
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
_PROBES = {"texts": np.array(["a text"], object), "photos": np.zeros((1, 64, 64, 3), np.uint8)}  # these show a width
BUILT_IN = {"ngrams": "word and letter n-grams", "colour": "colour and texture"}


def names_faces(choice: str) -> bool:
    return (Path(choice) / dlib.NETWORK).is_file()


def with_encoders(rows: Rows, choice: str = "builtin") -> tuple[Rows, list[str]]:
    """Training rows with the vectors of each encoder that suits them, and any advice on a better one."""
    schema = rows.schema
    columns = {"texts": text_columns(schema), "photos": photo_columns(schema)}
    columns = {takes: own for takes, own in columns.items() if own}
    if not columns and choice not in ("auto", "builtin"):
        raise InputError(f"The encoder {choice} has nothing to read: the data has no free text and no images.")
    if rows.encoded or not (columns or ngram_columns(schema)):
        return rows, []
    found, notes = _chosen(choice, list(columns))
    encoders = [replace(each, column=column) for takes, each in found.items() for column in columns[takes]]
    if (schema.colour or not schema.images) and not names_faces(choice):
        encoders += [Encoder("colour", colour.WIDTH, column=column) for column in photo_columns(schema)]
    if schema.images and names_faces(choice):
        rows = replace(rows, schema=replace(schema, faces=True))
    return with_ngrams(encoded_by(rows, encoders)), notes


def _chosen(choice: str, wanted: list[str]) -> tuple[dict[str, Encoder], list[str]]:
    """A pretrained encoder for the texts and for the photos. One that is named takes whichever it can read."""
    found, notes = {}, []
    if choice not in ("auto", "builtin"):
        found = _named_for_either(choice, wanted)
    for takes in wanted if choice != "builtin" else []:
        if takes in found:
            continue
        name, kind = next((name, kind) for name, kind in PRETRAINED.items() if kind.takes == takes and kind.usual)
        if not kind.installed:
            notes.append(f"A pretrained encoder of {takes} would do better. {how_to_install(kind.extra)}")
            continue
        try:
            found[takes] = _pretrained(name, kind.usual or "")
        except Unreachable as error:
            notes.append(f"Only the built-in features are used. {error}")
    return {takes: found[takes] for takes in wanted if takes in found}, notes


def _named_for_either(source: str, wanted: list[str]) -> dict[str, Encoder]:
    for takes in wanted[:-1]:
        with suppress(InputError):
            return {takes: _named(source, takes)}
    return {wanted[-1]: _named(source, wanted[-1])}


def _named(source: str, takes: str) -> Encoder:
    kinds = {
        name: kind
        for name, kind in PRETRAINED.items()
        if kind.takes == takes and (name == "faces") == names_faces(source)
    }
    if not kinds:
        raise InputError(f"The encoder {source} reads faces, but the data has {takes}.")
    for name, kind in kinds.items():
        if kind.installed and any(locate(source, "", kind.weights, kind.other_files, kind.extra).glob(kind.weights)):
            return _pretrained(name, source)
    if absent := [kind.extra for kind in kinds.values() if not kind.installed]:
        raise MissingExtraError(f"The encoder {source} needs an extra. {how_to_install(absent[0])}")
    raise InputError(f"The encoder {source} has no weights in ONNX or safetensors form, nor dlib's.")


def _pretrained(name: str, source: str) -> Encoder:
    kind = PRETRAINED[name]
    encoder = Encoder(
        name, 0, **identity(source, locate(source, "", kind.weights, kind.other_files, kind.extra), kind.weights)
    )
    try:
        return replace(encoder, width=_vectors(encoder, _PROBES[kind.takes]).shape[1])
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
    """A row that has no photo gets zeros."""
    if not reads_photos(encoder):
        texts = texts_of(rows, encoder.column)
        return count_ngrams(encoder, texts) if encoder.vocabulary else _vectors(encoder, texts)
    vectors = np.zeros((len(rows), encoder.width), np.float32)
    for places, photos in photo_batches(rows, encoder.column):
        vectors[places] = _vectors(encoder, photos)
    return vectors


def reads_photos(encoder: Encoder) -> bool:
    return encoder.kind == "colour" or (encoder.kind in PRETRAINED and PRETRAINED[encoder.kind].takes == "photos")


def _vectors(encoder: Encoder, items: Array) -> Array:
    if encoder.kind == "colour":
        return np.vstack(run(lambda cut: colour.describe_colour(items[cut]), spans(len(items), 16)))
    takes, key = PRETRAINED[encoder.kind].takes, (encoder.kind, encoder.source, encoder.revision, encoder.checksum)
    batch = 2048 if takes == "texts" else 32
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
    encoded = {encoder: vectors for encoder, vectors in rows.encoded.items() if not encoder.vocabulary}
    for column in ngram_columns(rows.schema):
        encoder, counts = learn_ngrams(texts_of(rows, column))
        encoded[replace(encoder, column=column)] = counts
    return replace(rows, encoded=encoded)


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
    terms = learn_ngrams(texts_of(rows, encoder.column))[0].vocabulary
    new = tuple(term for term in terms if term not in encoder.places)
    return replace(encoder, width=encoder.width + len(new), vocabulary=encoder.vocabulary + new) if new else encoder


def same_within(encoders: Sequence[Encoder]) -> float | None:
    """Beside other columns, the distance between photos does not decide alone."""
    alone = (each for each in encoders if each.kind in PRETRAINED and each.column is None)
    return next((PRETRAINED[each.kind].same_within for each in alone), None)


def title(encoder: Encoder) -> str:
    if encoder.kind in BUILT_IN:
        return BUILT_IN[encoder.kind]
    return "dlib's face network" if encoder.kind == "faces" else encoder.source
