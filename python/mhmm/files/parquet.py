"""Columns from Parquet files, by the reader of `mhmm.sources`."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from mhmm._extras import needs_extra
from mhmm.sources.parquet import ParquetFile

with needs_extra("cli"):
    import pyarrow as pa


class ParquetTable:
    """Consecutive files with the same schema, as one `tables.Table`."""

    notes = ()

    def __init__(
        self, paths: Sequence[Path], schema: pa.Schema, n_rows: Sequence[int], threads: int | None
    ) -> None:
        self._threads = threads
        self._types, self.paths, self.n_rows = schema.types, paths, n_rows
        in_folders = ParquetFile.at(paths[0]).partition()
        self.names = schema.names + [name for name in in_folders if name not in schema.names]

    def sample(self, column: int) -> Any:
        if column >= len(self._types):  # a folder's name is no feature
            return None
        kind = self._types[column]
        if not (pa.types.is_integer(kind) or pa.types.is_floating(kind)):
            for _, cells in self.reader([column], None, [])():
                if cells.null_count < len(cells):
                    return cells
        return pa.chunked_array([], kind)

    def reader(
        self, labels: Sequence[int], time: int | None, features: Sequence[int]
    ) -> Callable[[], Iterator[list[Any]]]:
        names = [self.names[i] for i in (*labels, time, *features) if i is not None]

        def batches() -> Iterator[list[Any]]:
            for file, path in enumerate(self.paths):
                for table in ParquetFile.at(path).tables(list(dict.fromkeys(names)), self._threads):
                    numbers = pa.repeat(pa.scalar(file, pa.int32()), len(table))
                    yield [numbers, *map(table.column, names)]

        return batches


def parquet_tables(paths: Sequence[Path], threads: int | None) -> Iterator[ParquetTable]:
    described = ((path, *ParquetFile.at(path).describe()) for path in paths)
    for schema, group in itertools.groupby(described, lambda file: file[1]):
        files, _, n_rows = zip(*group, strict=True)
        yield ParquetTable(files, schema, n_rows, threads)
