"""The base of the records that a model file holds."""

from dataclasses import dataclass, fields


@dataclass(frozen=True, eq=False)
class Record:
    """Its fields are its whole state. What it derives from them for speed is never saved or pickled."""

    def __getstate__(self) -> dict[str, object]:
        return {each.name: getattr(self, each.name) for each in fields(self)}
