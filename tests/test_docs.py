"""Every Python example, and every shell example on built-in data, in the README and the docs."""

import doctest
import re
import shlex
from pathlib import Path

import pytest

import nearwise
from nearwise.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@pytest.fixture
def examples_folder(tmp_path, monkeypatch, faces, table):
    """The files that examples name."""
    from PIL import Image

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("nearwise.study.splits._TEST_ROWS", 1)  # repeating the folds would only take longer
    for i, (image, person) in enumerate(zip(*faces, strict=True)):
        (folder := tmp_path / "people" / f"person{person}").mkdir(parents=True, exist_ok=True)
        for path in (folder / f"{i}.png", tmp_path / "visitor.png"):
            Image.fromarray((255 * image).astype("uint8")).save(path)
    table[0].assign(grade=table[1]).to_csv("staff.csv", index=False)
    table[0].to_csv("applicants.csv", index=False)


@each_page
def test_examples_run(page, examples_folder):
    names = {}
    for language, code in re.findall(r"```(python|pycon|sh)\n(.*?)```", page.read_text(encoding="utf-8"), re.S):
        if language == "python":
            exec(code, names)
        elif language == "pycon":
            example = doctest.DocTestParser().get_doctest(code, {}, page.name, None, 0)
            example.globs = names
            assert (
                not doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE)
                .run(example, clear_globs=False)
                .failed
            )
        else:
            for words in (shlex.split(line, comments=True) for line in code.splitlines()):
                assert words[:1] != ["nearwise"] or main(words[1:]) == 0, words


@each_page
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists(), target


def test_the_reference_has_every_public_name():
    reference = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    assert [name for name in dir(nearwise) if f"`{name}" not in reference] == []
