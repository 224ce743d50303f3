"""Any list of files, as one data set."""

import contextlib
import errno
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Protocol

from mhmm.files.formats import STANDARD_STREAM, format_of
from mhmm.files.options import ReadOptions
from mhmm.sequences import Data, Sequences
from mhmm.sources import parquet_files
lazy from mhmm.files.arrays import ArrayFiles
lazy from mhmm.files.tables import TableFiles, open_tables

#: Named columns of a result.
type Columns = list[tuple[str, Any]]


class Dataset(Protocol):
    """Open files, whose columns are known and whose frames may not have been read yet."""

    paths: Sequence[Path]
    #: Of the first file. Columns without names have their numbers.
    names: Sequence[str]
    n_frames: int
    #: What the user should know of how the files were read.
    notes: list[str]

    def default_features(self) -> list[str]:
        """Return the columns that are features when nothing names them."""

    def load(self, features: Sequence[str], *, with_times: bool = False) -> Sequences:
        """Read the features into memory. `with_times` keeps the times for `frame_keys`."""

    def source(self, features: Sequence[str], *, once: bool) -> Data | None:
        """Return data that is read a part at a time, `once` or many times; None if it cannot be."""

    def sequence_keys(self, ids: Any) -> Columns:
        """Return the columns that name each sequence, given the `ids` of the loaded data."""

    def frame_keys(self) -> Columns:
        """Return the columns that name each frame of the loaded data, in the files' order."""


def list_files(paths: Sequence[Path]) -> list[Path]:
    """Replace each folder by its Parquet files, and refuse a file that is absent or given twice."""
    files = []
    for path in paths:
        if path == STANDARD_STREAM:
            files.append(path)
        elif path.is_dir():
            files += parquet_files(path)
        elif path.exists():
            files.append(path)
        else:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))
    seen = set()
    for file in files:
        if (real := file.resolve()) in seen:
            raise ValueError(f"{file} is given twice")
        seen.add(real)
    return files


@contextlib.contextmanager
def open_dataset(
    files: Sequence[Path], options: ReadOptions, threads: int | None = None
) -> Iterator[Dataset]:
    """Open files that are all arrays or all tables."""
    arrays = [file for file in files if format_of(file) == "array"]
    if not arrays:
        with open_tables(files, options, threads) as tables:
            yield TableFiles(tables, options)
    elif len(arrays) == len(files):
        yield ArrayFiles(files, options)
    else:
        raise ValueError(f"{arrays[0]} holds arrays, which cannot be read together with tables")
