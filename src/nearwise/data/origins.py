"""Where a training row came from, and the number by which a model knows it."""

import re
from enum import IntEnum

import numpy as np

from nearwise.data.rows import Rows
from nearwise.types import Array


class Origin(IntEnum):
    """Only the user's own labelled rows are ever tested. The others only train."""

    GIVEN = 0
    UNLABELLED = 1  # its label is a guess
    CLASS_NAME = 2
    SHIFTED = 3  # an image, moved a little to the side


# A given row's number is its place among all the rows that the user ever gave, so no update changes it.
# Added rows have negative numbers: odd ones for unlabelled rows, and even ones for names.


def unlabelled_numbers(count: int) -> Array:
    return -1 - 2 * np.arange(count)


def as_words(name: object) -> str:
    return re.sub(r"[_\W]+|(?<=[a-z])(?=[A-Z])", " ", str(name)).strip().lower()


def is_class_name(rows: Rows, labels: Array) -> Array:
    """Whether each row's text only spells its label."""
    pairs = zip(rows.described()["text"], labels.astype(str), strict=True)
    return np.array([len(text) <= 2 * len(label) and as_words(text) == as_words(label) for text, label in pairs])


def name_numbers(first_rows: Array) -> Array:
    """From the number of each class's first row."""
    return -2 - 2 * first_rows
