"""Tables of results, as CSV, TSV or Parquet."""

import contextlib
import csv
import gzip
import io
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO

lazy import pyarrow.parquet as pq

from mhmm._extras import needs_extra
from mhmm.files.destination import writing
from mhmm.files.formats import STANDARD_STREAM, format_of, is_gzipped

with needs_extra("cli"):
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.csv

#: Text that a spreadsheet would run as a formula, unless it is only a signed number.
_FORMULA = r"^(\s*[-=+@]|[\t\r])"
_SIGNED_NUMBER = r"^[-+]\d+(\.\d*)?([eE][-+]?\d+)?$"
#: Spreadsheets split at any of the three separators, depending on their locale.
_NEEDS_QUOTES = r'[,;\t"\r\n]'


def check_format(path: Path) -> None:
    """Refuse the name of a format that `write_table` does not write."""
    if format_of(path) == "array":
        raise ValueError(f"{path}: results are written as .csv, .tsv, .csv.gz or .parquet")


def write_table(columns: Iterable[tuple[str, Any]], path: Path = STANDARD_STREAM) -> None:
    """Write named columns in the format of `path`'s ending. A repeated name gets a number."""
    named: dict[str, Any] = {}
    for name, values in columns:
        free, copies = name, 1
        while free in named:
            copies += 1
            free = f"{name}_{copies}"
        named[free] = values
    table = pa.table(named)
    if path == STANDARD_STREAM:
        sys.stdout.flush()
        _write_text(table, sys.stdout.buffer, ",")
        sys.stdout.buffer.flush()
        return
    with writing(path) as file, contextlib.ExitStack() as stack:
        if format_of(path) == "parquet":
            pq.write_table(table, file)
            return
        sink: Any = file
        if is_gzipped(path):
            sink = stack.enter_context(gzip.GzipFile("", "wb", 6, file, mtime=0))
        is_tsv = path.name.lower().endswith((".tsv", ".tsv.gz"))
        _write_text(table, sink, "\t" if is_tsv else ",")


def _write_text(table: pa.Table, file: BinaryIO, delimiter: str) -> None:
    columns = [_as_cells(column) for column in table.columns]
    names = _as_cells(pa.array(table.column_names))
    header = io.StringIO()
    quoting: Any = csv.QUOTE_ALL if _needs_quotes(names) else csv.QUOTE_MINIMAL
    writer = csv.writer(header, delimiter=delimiter, quoting=quoting, lineterminator="\n")
    writer.writerow(names.to_pylist())
    file.write(header.getvalue().encode())
    # Arrow's "needed" quotes all text, so it is kept for tables with a cell that does need it.
    style = "needed" if any(map(_needs_quotes, columns)) else "none"
    options = pyarrow.csv.WriteOptions(
        include_header=False, batch_size=1 << 16, delimiter=delimiter, quoting_style=style
    )
    pyarrow.csv.write_csv(pa.table(columns, table.column_names), file, options)


def _as_cells(column: Any) -> Any:
    """Return numbers as they are, and anything else as text that no spreadsheet would run."""
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return column
    text = column.cast(pa.large_string())
    suspect = pc.match_substring_regex(text, _FORMULA)
    if not pc.any(suspect).as_py():
        return text
    formula = pc.and_not(suspect, pc.match_substring_regex(text, _SIGNED_NUMBER))
    return pc.if_else(formula, pc.utf8_replace_slice(text, 0, 0, "'"), text)


def _needs_quotes(column: Any) -> bool:
    if not pa.types.is_large_string(column.type):
        return False
    return bool(pc.any(pc.match_substring_regex(pc.unique(column), _NEEDS_QUOTES)).as_py())
