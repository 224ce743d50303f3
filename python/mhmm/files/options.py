"""What the user says about the files to read."""

import dataclasses
import reprlib
import unicodedata
from collections.abc import Sequence


@dataclasses.dataclass(frozen=True)
class ReadOptions:
    """The command's reading options, under their own names. None means: find it in the file."""

    by: str | None = None
    time: str | None = None
    #: The array to take from an .npz or .mat file.
    variable: str | None = None
    # The rest are for text.
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8"
    skip: int = 0
    header: bool | None = None
    time_format: str | None = None

    @property
    def roles(self) -> set[str]:
        """The `folded` names of the id and time columns."""
        return {folded(name) for name in (self.by, self.time) if name is not None}


def find_column(name: str, names: Sequence[str], file: object) -> int:
    """Return the position of `name`, or else of the one name that differs only in spelling."""
    found = [i for i, other in enumerate(names) if other == name] or [
        i for i, other in enumerate(names) if folded(other) == folded(name)
    ]
    if not found:
        raise ValueError(f"{file} has no column {name!r}; its columns are {listed(names)}")
    if len(found) > 1:
        raise ValueError(f"{file} has {len(found)} columns named {name!r}; rename all but one")
    return found[0]


def folded(name: str) -> str:
    """Return a name without its case, the spaces around it, or the way that accents are stored."""
    return unicodedata.normalize("NFC", name.strip().casefold())


def positions(n_columns: int) -> list[str]:
    """Return the names of columns that have none: their numbers, from 0."""
    return [str(i) for i in range(n_columns)]


def listed(names: Sequence[str]) -> str:
    """Return names for a message: quoted, and the middle of a long list left out."""
    shown = list(map(quoted, names))
    if len(shown) > 40:
        shown[30:-2] = [f"({len(shown) - 32} more)"]
    return ", ".join(shown)


def quoted(text: str) -> str:
    """Return a user's text for a message: quoted, escaped and not too long."""
    return repr(text) if len(text) <= 80 else reprlib.repr(text)
