"""Find, align and embed faces with dlib's detector, its five-point aligner and its ResNet."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from nearwise.errors import InputError, import_extra
from nearwise.types import Array

if TYPE_CHECKING:
    from dlib import fhog_object_detector

NETWORK, ALIGNER = "dlib_face_recognition_resnet_model_v1.dat", "shape_predictor_5_face_landmarks.dat"
_SMALL = 300  # a picture of no more pixels a side may be a tight crop
_MARGIN = 0.3


class Box(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int


@cache
def _detector() -> "fhog_object_detector":
    return import_extra("dlib", "faces").get_frontal_face_detector()


def find_faces(photo: Array) -> list[Box]:
    """The largest first. A face needs about 40 pixels, or 80 in a picture of more than 700 a side."""
    if max(photo.shape) > _SMALL:
        found = _boxes(_detector()(photo, int(max(photo.shape) <= 700)), 0)
        return sorted(found, key=lambda box: box.left - box.right)
    # The detector needs room around a face, and a crop is likely to hold one even if it is unsure.
    room = max(photo.shape) // 4
    padded = np.pad(photo, ((room, room), (room, room), (0, 0)), "edge")
    for enlarged in range(min(photo.shape[:2]) < 100, 3 if min(photo.shape[:2]) < 100 else 2):
        if found := _boxes(_detector().run(padded, enlarged, -0.3)[0], room):
            return found[:1] if enlarged == 0 else sorted(found, key=lambda box: box.left - box.right)
    return []


def _boxes(rectangles: list, offset: int) -> list[Box]:
    return [Box(*(side - offset for side in (r.left(), r.top(), r.right(), r.bottom()))) for r in rectangles]


def cut_out_faces(photo: Array) -> list[tuple[Array, Box]]:
    """Each face with such a margin that the encoder finds it again, and hardly another."""
    found = []
    for box in find_faces(photo):
        room = round(_MARGIN * (box.right - box.left))
        rows, columns = np.arange(box.top - room, box.bottom + room), np.arange(box.left - room, box.right + room)
        found.append((photo.take(rows, 0, mode="clip").take(columns, 1, mode="clip"), box))
    return found


def face_encoder(folder: Path) -> Callable[[Array], Array]:
    dlib = import_extra("dlib", "faces")
    if not (folder / ALIGNER).is_file():
        raise InputError(f"{folder} must hold {ALIGNER} too.")
    aligner, network = (
        dlib.shape_predictor(str(folder / ALIGNER)),
        dlib.face_recognition_model_v1(str(folder / NETWORK)),
    )

    def vector(photo: Array) -> Array:
        height, width = photo.shape[:2]
        whole = Box(width // 8, height // 8, 7 * width // 8, 7 * height // 8)
        box = dlib.rectangle(*[*find_faces(photo), whole][0])
        return np.array(network.compute_face_descriptor(photo, aligner(photo, box)), np.float32)

    return lambda photos: np.array([vector(np.ascontiguousarray(photo)) for photo in photos])
