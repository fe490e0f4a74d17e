"""Where a training row came from, and the number by which a model knows it."""

from enum import IntEnum

import numpy as np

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


def name_numbers(first_rows: Array) -> Array:
    """From the number of each class's first row."""
    return -2 - 2 * first_rows
