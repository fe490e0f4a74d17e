"""The examples, the links and the reference of the README and the manual.

Blocks marked `python`, `pycon` and `sh` run, in order, on small generated files. Other blocks are only shown.
"""

import doctest
import re
import shlex
import shutil
import sys
from contextlib import chdir, redirect_stdout
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import nearwise
from nearwise.cli import main
from nearwise.study import splits

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/**/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.S | re.M)


def write_texts(texts, labels, new_texts, new_labels):
    pd.DataFrame({"text": texts[:60], "label": labels[:60]}).to_csv("tickets.csv", index=False)
    pd.DataFrame({"text": new_texts, "label": new_labels}).to_csv("checked.csv", index=False)
    more = [f"please close my {thing} for good" for thing in ("account", "profile", "plan")]
    pd.DataFrame({"text": more, "label": "terminate_account"}).to_csv("more.csv", index=False)
    for name in ("inbox.csv", "backlog.csv", "new.csv"):
        pd.DataFrame({"text": new_texts[:20]}).to_csv(name, index=False)


def write_images(images, people):
    for number, (image, person) in enumerate(zip(images, people, strict=True)):
        picture = Image.fromarray((255 * image).astype("uint8"))
        folders = ["newcomers"] if person == 5 else ["people", "photos"] if number % 8 < 4 else ["new-photos"]
        for folder in folders:
            (path := Path(folder, f"person{person:03}")).mkdir(parents=True, exist_ok=True)
            picture.save(path / f"{number}.png")
    Path("door").mkdir()
    picture.save("door/a.png")
    picture.save("visitor.png")
    # The guide fits this one with dlib, in a block that does not run.
    nearwise.save(nearwise.fit_model(nearwise.read_dataset("people"), encoder="builtin"), "people.nw")


def write_tables():
    rng, level = np.random.default_rng(0), np.arange(75) % 3
    table = pd.DataFrame({"TSH": level + 0.2 * rng.normal(size=75), "sex": rng.choice(["F", "M"], 75)})
    table["diagnosis"] = np.array(["negative", "compensated", "primary"])[level]
    for name in ("thyroid.csv", "staff.csv"):
        table[:45].to_csv(name, index=False)
    table[45:].to_csv("batch2.csv", index=False)
    for name in ("new-samples.csv", "applicants.csv"):
        table[45:].drop(columns="diagnosis").to_csv(name, index=False)
    for name in ("glass", "sonar", "vehicle"):
        rows = "".join(f"{rng.normal(i % 2):.3f},{rng.normal():.3f},{'ab'[i % 2]}\n" for i in range(30))
        header = f"@relation {name}\n@attribute x real\n@attribute y real\n@attribute class {{a,b}}\n@data\n"
        Path(f"{name}.arff").write_text(header + rows, encoding="utf-8")


@pytest.fixture(scope="module")
def example_files(tmp_path_factory, faces, tickets):
    """The files that examples name."""
    folder = tmp_path_factory.mktemp("examples")
    with chdir(folder):
        write_texts(*tickets)
        write_images(*faces)
        write_tables()
    return folder


@pytest.fixture
def examples_folder(example_files, tmp_path, monkeypatch):
    """A fresh copy of them, and no pretrained encoder, so that nothing is fetched."""
    monkeypatch.chdir(shutil.copytree(example_files, tmp_path / "examples"))
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setenv("NEARWISE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("nearwise.features.encoders.table.Pretrained.installed", False)
    usable = splits._usable
    monkeypatch.setattr(splits, "_usable", lambda *given: usable(*given)[:2])  # more folds would only take longer
    yield
    for module in Path.cwd().glob("*.py"):
        sys.modules.pop(module.stem, None)


def run_command(line):
    words = shlex.split(line, comments=True)
    if words[:1] == ["nearwise"]:
        words, target = (words[:-2], words[-1]) if words[-2] == ">" else (words, "output.txt")
        with Path(target).open("w", encoding="utf-8") as file, redirect_stdout(file):
            assert main(words[1:]) == 0, line


@each_page
def test_examples_run(page, examples_folder):
    names = {}
    for language, code in BLOCK.findall(page.read_text(encoding="utf-8")):
        if language == "python" and (module := re.match(r"# (\w+\.py)\n", code)):
            Path(module[1]).write_text(code, encoding="utf-8")
        elif language == "python":
            exec(code, names)
        elif language == "pycon":
            example = doctest.DocTestParser().get_doctest(code, {}, page.name, None, 0)
            example.globs = names
            runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE)
            assert not runner.run(example, clear_globs=False).failed
        elif language == "sh":
            for line in code.replace("\\\n", " ").splitlines():
                run_command(line)


def prose(page):
    return BLOCK.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_somewhere(page):
    broken = []
    for file, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]+))?\)", prose(page)):
        target = page.parent / file if file else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{file}#{anchor}")
    assert broken == []


def test_the_reference_has_every_public_name():
    api, overview = (prose(ROOT / "docs" / name) for name in ("api.md", "reference.md"))
    assert sorted(re.findall(r"^::: nearwise\.(\w+)$", api, re.M)) == sorted(nearwise.__all__)
    assert [name for name in nearwise.__all__ if not re.search(rf"`{name}\b", overview)] == []
