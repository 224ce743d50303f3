"""Parquet files, read a few megabytes at a time."""

import contextlib
import errno
import glob
import os
import re
import urllib.parse
from collections.abc import Generator, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

from mhmm._extras import needs_extra
from mhmm.sources import parts
from mhmm.sources.reading import DaskClient, Layout, Reader, Task, as_names, read_ahead, read_batch

type Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

_SUFFIXES = (".parquet", ".parq", ".pq")
#: With a read buffer, a row group of any size is decoded page by page.
_BUFFER_BYTES = 1 << 18


class Parquet(Reader):
    """A long table in Parquet files, which need not fit in memory.

    Parameters
    ----------
    paths_or_folder
        A file, a folder, a pattern such as "logs/2024-*.parquet", or a list of these.
    by
        The column or columns of sequence ids. One id is one sequence, wherever its rows are in the
        files. Without it each file is one sequence, and its path is its id.
    time, columns
        As in `Sequences.from_frame`. Folders named `column=value` count as columns for `by`
        and `time`.

    Examples
    --------
    >>> data = Parquet("trips/", by="trip", time="t")  # doctest: +SKIP
    >>> mhmm.fit(data, n_states=3)  # doctest: +SKIP
    """

    reads_ahead = True

    def __init__(
        self,
        paths_or_folder: Paths,
        *,
        by: str | Sequence[str] | None = None,
        time: str | None = None,
        columns: Sequence[str] | None = None,
    ) -> None:
        self.files = parquet_files(paths_or_folder)
        self.layout = Layout(by, time, columns)
        self._files = [ParquetFile.at(path) for path in self.files]

    def parts(self, layout: Layout, threads: int | None) -> Iterator[parts.Part]:
        for file in self._files:
            yield from file.read(layout, None, use_threads=threads != 1)

    def tasks(self, layout: Layout, client: DaskClient, n_threads: int) -> list[Task]:
        sizes = [file.row_group_values() for file in self._files]
        limit = min(parts.SHARD_VALUES, sum(map(sum, sizes)) / (4 * n_threads))
        return [
            (_read_row_groups, file, layout, row_groups)
            for file, values in zip(self._files, sizes, strict=True)
            for row_groups in _runs(values, limit)
        ]

    def __repr__(self) -> str:
        return f"<Parquet: {len(self.files)} files from {self.files[0]}>"


def parquet_files(paths_or_folder: Paths) -> list[Path]:
    """Return the files that `Parquet` reads, in order.

    A folder gives the .parquet, .parq and .pq files in and below it, with part-2 before part-10.
    Names that start with "." or "_" are left out, as the tools that write such folders expect.
    """
    given = [paths_or_folder] if isinstance(paths_or_folder, str | os.PathLike) else paths_or_folder
    files = [file for path in given for file in _expand(Path(path).expanduser())]
    if not files:
        raise ValueError("the list of Parquet files is empty")
    return files


def _expand(path: Path) -> list[Path]:
    if path.is_dir():
        if not (files := list(_walk(path))):
            raise FileNotFoundError(f"the folder {path} holds no {' or '.join(_SUFFIXES)} files")
        return files
    if path.exists():
        return [path]
    if matches := sorted(map(Path, glob.glob(str(path), recursive=True)), key=_natural_order):
        return list(dict.fromkeys(file for match in matches for file in _expand(match)))
    raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))


def _walk(folder: Path) -> Iterator[Path]:
    """Unlike `rglob`, this fails on a folder that cannot be listed, and so drops no data."""
    for path in sorted(folder.iterdir(), key=_natural_order):
        if path.name.startswith((".", "_")):
            continue
        if path.is_dir():
            yield from _walk(path)
        elif path.suffix.lower() in _SUFFIXES:
            yield path


def _natural_order(path: Path) -> tuple[list[Any], str]:
    pieces = re.split("([0-9]+)", str(path))
    return [int(piece) if i % 2 else piece for i, piece in enumerate(pieces)], str(path)


class ParquetFile(NamedTuple):
    """One file, as it was when it was listed. Every error names it."""

    #: As the caller gave it.
    name: str
    path: Path
    size: int
    modified: int

    @classmethod
    def at(cls, path: Path) -> Self:
        status = path.stat()
        return cls(str(path), path.absolute(), status.st_size, status.st_mtime_ns)

    @contextlib.contextmanager
    def _open(self) -> Iterator[Any]:
        with needs_extra("cli"):
            import pyarrow as pa
            import pyarrow.parquet as pq

        try:
            with pa.OSFile(str(self.path)) as file:
                yield pq.ParquetFile(
                    file,
                    buffer_size=_BUFFER_BYTES,
                    pre_buffer=False,
                    page_checksum_verification=True,
                )
        except FileNotFoundError, PermissionError, MemoryError:
            raise
        except (pa.ArrowException, OSError) as error:
            cause = " ".join(str(error).split())
            raise ValueError(f"{self.name} is damaged or is not a Parquet file: {cause}") from None

    def describe(self) -> tuple[Any, int]:
        """Return the Arrow schema and the number of rows."""
        with self._open() as file:
            return file.schema_arrow, file.metadata.num_rows

    def row_group_values(self) -> list[int]:
        with self._open() as file:
            return [n_rows * file.metadata.num_columns for n_rows in _row_group_rows(file)]

    def tables(self, columns: list[str], threads: int | None) -> Iterator[Any]:
        """Yield some columns, which may be those of `partition`, as tables of bounded size."""
        with self._open() as file:
            yield from self._tables(file, columns, None, use_threads=threads != 1)

    def _tables(
        self, file: Any, columns: list[str], row_groups: list[int] | None, *, use_threads: bool
    ) -> Generator[Any]:
        import pyarrow as pa

        have = set(file.schema_arrow.names)
        stored = [name for name in columns if name in have]
        constants = {k: v for k, v in self.partition().items() if k in columns and k not in have}
        n_rows = max(parts.SHARD_VALUES // (2 * max(len(columns), 1)), 1)
        for batch in file.iter_batches(n_rows, row_groups, stored, use_threads):
            table = pa.Table.from_batches([batch])
            for name, value in constants.items():
                table = table.append_column(name, pa.repeat(value, len(batch)))
            yield table

    def read(
        self, layout: Layout, row_groups: list[int] | None, *, use_threads: bool
    ) -> Iterator[parts.Part]:
        """Yield the parts in the whole file or, on a worker, in some row groups."""
        now = self.at(self.path)
        # A worker may read a copy of the file, which has another time.
        if now.size != self.size or (row_groups is None and now.modified != self.modified):
            raise ValueError(f"{self.name} has changed since it was listed")
        with self._open() as file:
            wanted = {*layout.roles, *as_names(layout.columns)}
            columns = file.schema_arrow.names
            columns += [name for name in self.partition() if name in wanted - {*columns}]
            # If a column is absent all are read, so that the error can list them.
            if layout.columns is not None and wanted <= {*columns}:
                columns = [name for name in columns if name in wanted]
            row = sum(_row_group_rows(file)[: row_groups[0]]) if row_groups else 0
            tables = self._tables(file, columns, row_groups, use_threads=use_threads)
            with contextlib.closing(read_ahead(tables) if use_threads else tables) as tables:
                for table in tables:
                    origin = f"{self.name} (counting from its row {row})" if row else self.name
                    if part := read_batch(table, layout, origin, self.name):
                        yield part.replace(origins=(self.name,))
                    row += len(table)

    def partition(self) -> dict[str, str]:
        """Return the columns that folders named `column=value` give to every row."""
        pairs = (folder.partition("=") for folder in self.path.parent.parts)
        values = {key: urllib.parse.unquote(value) for key, equals, value in pairs if equals}
        return {k: "" if v == "__HIVE_DEFAULT_PARTITION__" else v for k, v in values.items()}


def _row_group_rows(file: Any) -> list[int]:
    about = file.metadata
    return [about.row_group(group).num_rows for group in range(about.num_row_groups)]


def _read_row_groups(file: ParquetFile, layout: Layout, row_groups: list[int]) -> parts.Part | None:
    read = list(file.read(layout, row_groups, use_threads=False))
    return parts.concatenate(list(parts.conforming(read))) if read else None


def _runs(sizes: list[int], limit: float) -> Iterator[list[int]]:
    """Group consecutive indices, ending each group once its sizes reach the limit."""
    run, total = [], 0
    for index, size in enumerate(sizes):
        run.append(index)
        total += size
        if total >= limit or index == len(sizes) - 1:
            yield run
            run, total = [], 0
