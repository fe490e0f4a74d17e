"""Each public name is documented in full, as numpydoc's own validation sees it."""

import inspect
import re

import pytest
from numpydoc.docscrape import NumpyDocString
from numpydoc.validate import validate

import nearwise

# A summary may share the line of the quotes, and may stand alone; "See Also" is optional.
MATTERS_OF_TASTE = {"GL01", "ES01", "SA01"}
METHODS = "fit predict predict_proba predict_set answer familiarity explain score correct update forget".split()  # noqa: SIM905


def complaints(name, forgiven):
    return [f"{code}: {words}" for code, words in validate(f"nearwise.{name}")["errors"] if code not in forgiven]


@pytest.mark.parametrize("name", nearwise.__all__)
def test_a_public_name_passes_numpydoc(name):
    assert not complaints(name, MATTERS_OF_TASTE)


@pytest.mark.parametrize("name", METHODS)
def test_a_method_of_the_model_passes_numpydoc(name):
    assert not complaints(f"Model.{name}", MATTERS_OF_TASTE | {"EX01"})


@pytest.mark.parametrize("name", [name for name in nearwise.__all__ if name != "InputError"])
def test_defaults_and_attributes_are_stated(name):
    public = getattr(nearwise, name)
    text = NumpyDocString(inspect.getdoc(public))
    types = {each.strip(): line.type for line in text["Parameters"] for each in line.name.split(",")}
    for parameter in inspect.signature(public).parameters.values():
        if parameter.default is not parameter.empty:
            assert re.search("default|optional", types.get(parameter.name, "")), parameter.name
    assert text["Attributes"] or not hasattr(public, "fit")
