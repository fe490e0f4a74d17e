"""Options that several commands share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Group, Parameter

from nearwise.cli import output
from nearwise.errors import InputError

if TYPE_CHECKING:
    from nearwise.data.dataset import Dataset

Json = Annotated[bool, Parameter(help="Print one JSON object instead of tables.")]
Scaling = Annotated[str, Parameter(help="auto, none, standard, tfidf or cells; for images, gradients or eigenfaces.")]
Goal = Annotated[str, Parameter(help="accuracy, or balanced so that each class counts the same.")]
EncoderName = Annotated[
    str, Parameter(help="For texts and images: auto, builtin, a hub name, or a folder of weights such as dlib's.")
]
Approximate = Annotated[bool, Parameter(help="Look for neighbours in nearby cells only. Needs faiss.")]
Output = Annotated[Path, Parameter(name=["--output", "-o"], help="The file to write.")]


@Parameter(name="*", group=Group("Reading", sort_key=1))
@dataclass(kw_only=True, frozen=True)
class Reading:
    label: Annotated[
        str | None,
        Parameter(help="The label's column (a name, or a number from 1), its array, or FILE or FILE:COLUMN."),
    ] = None
    ignore: Annotated[
        tuple[str, ...], Parameter(help="A column to leave out. Repeat for more.", show_default=False)
    ] = ()
    nominal: Annotated[
        tuple[str, ...], Parameter(help="A column of numbers that are categories.", show_default=False)
    ] = ()
    text: Annotated[tuple[str, ...], Parameter(help="A column that is free text.", show_default=False)] = ()
    groups: Annotated[str | None, Parameter(help="A column whose groups stay on one side of each split.")] = None
    encoding: Annotated[str | None, Parameter(help="The text's encoding, if it is misjudged.")] = None
    transpose: Annotated[bool, Parameter(help="The file has a row for each feature, such as a gene.")] = False

    def inputs(self, *paths: str) -> list[Path]:
        """The files that reading these opens."""
        from nearwise.io.read import label_file

        beside = (label_file(self.label, Path(path).parent) for path in paths)
        return [*map(Path, paths), *(found[0] for found in beside if found)]

    def read(self, path: str, labelled: bool = True, encoder: str = "auto") -> "Dataset":
        from nearwise.features.encoders.table import names_faces
        from nearwise.io.read import read_dataset

        with output.progress():
            data = read_dataset(path, labelled=labelled, faces=names_faces(encoder), **vars(self))
        output.note(data.summary)
        return data


@Parameter(name="*", group=Group("Resources", sort_key=2))
@dataclass(kw_only=True, frozen=True)
class Resources:
    threads: Annotated[int | None, Parameter(help="By default, one for each core.")] = None
    memory: Annotated[str | None, Parameter(help="The budget for working memory. By default 2GB.")] = None
    device: Annotated[str | None, Parameter(help="cpu, or a GPU such as cuda. Needs PyTorch.")] = None
    scheduler: Annotated[str | None, Parameter(help="The address of a Dask scheduler.")] = None

    @contextmanager
    def use(self) -> Iterator[None]:
        from nearwise.cli.warmup import compile_once
        from nearwise.pairwise.compiled import before_first_loop
        from nearwise.pairwise.config import config

        with config(**vars(self)), before_first_loop(compile_once):
            yield


READING, RESOURCES = Reading(), Resources()  # the defaults


def check_target(path: Path, *sources: str | Path) -> None:
    """Refuse, before any work, a file that cannot be written or that is an input."""
    if path.is_dir() or not path.resolve().parent.is_dir():
        raise InputError(f"Cannot write {path}: {'it is a folder' if path.is_dir() else 'its folder does not exist'}.")
    if path.exists() and any(Path(source).exists() and path.samefile(source) for source in sources):
        raise InputError(f"{path} is also an input. Choose another name.")


def check_model_target(path: Path, *sources: str | Path) -> None:
    """A model replaces only another model."""
    from nearwise.io.modelfile import is_model_file

    check_target(path, *sources)
    if path.is_file() and path.stat().st_size and not is_model_file(path):
        raise InputError(f"{path} exists and is no model file, so it would be lost. Choose a name such as model.nw.")
