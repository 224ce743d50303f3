"""The file that a command writes: whole and new, or as it was."""

import contextlib
import errno
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from mhmm._atomic import replacing


@contextlib.contextmanager
def writing(path: Path) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path`. A device or a pipe is written directly."""
    is_special = path.exists() and not path.is_file()
    place = contextlib.nullcontext(path) if is_special else replacing(path)
    with place as draft, draft.open("wb") as file:
        yield file


def check_destination(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse, before any work is done, a `path` that cannot be written or is among `inputs`."""
    folder = path.resolve().parent
    if path.is_dir():
        raise IsADirectoryError(errno.EISDIR, "is a folder; name a file to write", str(path))
    if path.exists():
        if not path.is_file():
            return
        if any(other.exists() and path.samefile(other) for other in inputs):
            raise ValueError(f"{path} is an input of this command; write to another file")
        if not os.access(path, os.W_OK):
            raise PermissionError(errno.EACCES, "is read-only", str(path))
    if not folder.is_dir():
        raise FileNotFoundError(errno.ENOENT, "its folder does not exist", str(path))
    if not os.access(folder, os.W_OK):
        raise PermissionError(errno.EACCES, "its folder is read-only", str(path))
