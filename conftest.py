"""No test, doctests included, needs the network or the user's cache, unless it is marked `pretrained`."""

from dataclasses import replace

import pytest

from nearwise.features.encoders.table import PRETRAINED


@pytest.fixture(autouse=True)
def without_pretrained_encoders(request, monkeypatch, tmp_path_factory):
    monkeypatch.setenv("NEARWISE_CACHE", str(tmp_path_factory.getbasetemp() / "cache"))
    if not request.node.get_closest_marker("pretrained"):
        for name, kind in PRETRAINED.items():
            monkeypatch.setitem(PRETRAINED, name, replace(kind, modules=("an_absent_module",)))
