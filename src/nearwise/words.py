"""Counts and lists in messages."""

from collections.abc import Iterable


def listing(names: Iterable[object], limit: int = 8) -> str:
    """Quote names for a message, which must stay short even if there are thousands."""
    quoted = [repr(str(name)) for name in names]
    rest = f" and {len(quoted) - limit:,} more" if len(quoted) > limit else ""
    return ", ".join(quoted[:limit]) + rest


def sentence(clause: str) -> str:
    return f"{clause[:1].upper()}{clause[1:]}."


def counted(number: int, one: str, many: str | None = None) -> str:
    """
    >>> counted(1, "row"), counted(1200, "class", "classes")
    ('1 row', '1,200 classes')
    """
    return f"{number:,} {one if number == 1 else many or one + 's'}"
