"""Text and Parquet files as one long table, with a row per frame."""

import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from mhmm import sources
from mhmm._columns import is_feature
from mhmm._extras import needs_extra
from mhmm.files.dataset import Columns
from mhmm.files.formats import format_of
from mhmm.files.options import ReadOptions, find_column, folded, listed, quoted
from mhmm.sequences import Data, Sequences
from mhmm.sources.parts import from_to, naming
lazy from mhmm.files.cells import Workspace
lazy from mhmm.files.parquet import parquet_tables
lazy from mhmm.files.text import text_tables

with needs_extra("cli"):
    import narwhals.stable.v2 as nw
    import pyarrow as pa

#: Columns of ours beside the user's, whose names never have a line break at both ends.
_FILE, _TYPED_TIME = "\nfile\n", "\ntime\n"


class Table(Protocol):
    """Consecutive files with the same columns."""

    @property
    def paths(self) -> Sequence[Path]: ...
    @property
    def names(self) -> Sequence[str]: ...
    @property
    def n_rows(self) -> Sequence[int]: ...
    @property
    def notes(self) -> Sequence[str]: ...

    def sample(self, column: int) -> Any:
        """Return an Arrow column that shows whether this one is a feature; None if it cannot be."""

    def reader(
        self, labels: Sequence[int], time: int | None, features: Sequence[int]
    ) -> Callable[[], Iterator[list[Any]]]:
        """Check the columns, and return a function that reads them in batches of Arrow arrays.

        A batch holds the file's number, the `labels` as typed, the `time` and the `features`.
        """


@contextlib.contextmanager
def open_tables(
    files: Sequence[Path], options: ReadOptions, threads: int | None
) -> Iterator[list[Table]]:
    tables: list[Table] = []
    with contextlib.ExitStack() as stack:
        workspace = None
        for kind, paths in itertools.groupby(files, format_of):
            if kind == "parquet":
                tables += parquet_tables(list(paths), threads)
                continue
            workspace = workspace or stack.enter_context(contextlib.closing(Workspace(threads)))
            tables += text_tables(workspace, list(paths), options)
        yield tables


class TableFiles:
    """A `Dataset` of tables. An id is one sequence in all the files; without ids, a file is."""

    def __init__(self, tables: Sequence[Table], options: ReadOptions) -> None:
        self.paths: Sequence[Path] = [path for table in tables for path in table.paths]
        self._n_rows = [n for table in tables for n in table.n_rows]
        self.n_frames = sum(self._n_rows)
        if 0 in self._n_rows and not (options.by and self.n_frames):
            raise ValueError(f"{self.paths[self._n_rows.index(0)]} has no rows of data")
        self._tables = [table for table in tables if any(table.n_rows)]
        self.names = self._tables[0].names
        self.notes = list(dict.fromkeys(note for table in tables for note in table.notes))
        self._by, self._time = (
            None if name is None else self.names[_find(self._tables[0], name)]
            for name in (options.by, options.time)
        )
        if self._by is not None and self._by == self._time:
            raise ValueError(f"--by and --time both name the column {quoted(self._by)}")
        self._roles = options.roles
        self._key = self._by if self._by is not None or len(self.paths) == 1 else _FILE
        self._loaded: pa.Table | None = None

    def default_features(self) -> list[str]:
        """A feature of any file is a feature of all, so that no file loses a column quietly."""
        features: list[str] = []
        left_out: dict[str, str] = {}
        for table in self._tables:
            known = self._roles | set(map(folded, features))
            for i, name in enumerate(table.names):
                if folded(name) in known or (sample := table.sample(i)) is None:
                    continue
                cells = nw.from_native(sample, series_only=True)
                if is_feature(cells.alias(name)):
                    features.append(name)
                elif name or len(cells):
                    left_out.setdefault(name, _example(cells))
        others = [f"{quoted(name)}{why}" for name, why in left_out.items() if name not in features]
        if not features:
            raise ValueError(
                f"{self.paths[0]} has no column of numbers to use as a feature; "
                f"it has {', '.join(others[:10]) or listed(self.names)}"
            )
        if others:
            more = f" and {len(others) - 10} more" if len(others) > 10 else ""
            self.notes.append(f"columns left out: {', '.join(others[:10])}{more}")
        return features

    def load(self, features: Sequence[str], *, with_times: bool = False) -> Sequences:
        parts = list(self._reader(features, with_times)())
        try:
            table = pa.concat_tables(parts, promote_options="permissive")
        except pa.ArrowException as error:
            raise ValueError(f"the files' columns differ in type: {error}") from None
        self._loaded = table.select([n for n in table.column_names if n in self._key_names])
        with naming(from_to(self.paths)):
            return Sequences.from_frame(table, by=self._key, time=self._time, columns=features)

    def source(self, features: Sequence[str], *, once: bool) -> Data | None:
        self._check_features(features)
        if self._is_all("parquet"):
            return sources.Parquet(self.paths, by=self._by, time=self._time, columns=features)
        if not once:  # text is too slow to convert again in every iteration
            return None
        key = _FILE if self._key is None else self._key
        batches = self._reader(features, with_times=False)
        return sources.Batches(batches, by=key, time=self._time, columns=features)

    def sequence_keys(self, ids: Any) -> Columns:
        if self._by is not None:
            return [(self._by, ids)]
        return [("file", list(map(str, self.paths)))] if self.paths[1:] else [("sequence", [0])]

    def frame_keys(self) -> Columns:
        assert self._loaded is not None
        keys: Columns = []
        if self._by is not None:
            keys.append((self._by, self._loaded[self._by]))
        elif self.paths[1:]:
            numbers = np.repeat(np.arange(len(self.paths)), self._n_rows)
            keys.append(("file", pa.array(map(str, self.paths)).take(numbers)))
        if self._time is not None:
            keys.append((self._time, self._loaded[_TYPED_TIME]))
        return keys

    @property
    def _key_names(self) -> tuple[str | None, ...]:
        return self._by, _TYPED_TIME

    def _is_all(self, kind: str) -> bool:
        return all(format_of(path) == kind for path in self.paths)

    def _check_features(self, features: Sequence[str]) -> None:
        if self._by in features:
            raise ValueError(
                f"the column {quoted(str(self._by))} cannot be both --by and a feature"
            )

    def _reader(
        self, features: Sequence[str], with_times: bool
    ) -> Callable[[], Iterator[pa.Table]]:
        """Return a function that yields all the rows, under the first file's names."""
        self._check_features(features)
        labels = {} if self._by is None else {self._by: self._by}
        clock = [] if self._time is None else [self._time]
        if with_times and clock:
            labels[_TYPED_TIME] = clock[0]
        names = [_FILE, *labels, *clock, *features]
        readers = [
            table.reader(
                [_find(table, name) for name in labels.values()],
                _find(table, clock[0]) if clock else None,
                [_find(table, name) for name in features],
            )
            for table in self._tables
        ]
        labels_to_text = not (self._is_all("parquet") or self._is_all("text"))

        def batches() -> Iterator[pa.Table]:
            first_file = 0
            for table, read in zip(self._tables, readers, strict=True):
                for arrays in read():
                    columns = dict(zip(names, arrays, strict=True))
                    columns[_FILE] = np.asarray(columns[_FILE]) + first_file
                    if labels_to_text:
                        columns |= {name: columns[name].cast(pa.string()) for name in labels}
                    yield pa.table(columns)
                first_file += len(table.paths)

        return batches


def _find(table: Table, name: str) -> int:
    return find_column(name, table.names, table.paths[0])


def _example(cells: nw.Series[Any]) -> str:
    """Return a column's first text, to show why it is no feature."""
    if cells.dtype != nw.String:
        return ""
    return f" (such as {quoted(cells.drop_nulls()[0])})" if len(cells) else " (empty)"
