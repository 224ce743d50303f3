"""The cells of text files, in DuckDB."""

import csv
import gzip
import io
import itertools
import re
import sys
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from mhmm._extras import needs_extra
from mhmm.files.formats import STANDARD_STREAM, is_gzipped
from mhmm.files.layout import Layout, find_layout
from mhmm.files.options import ReadOptions

with needs_extra("cli"):
    import duckdb

#: The lines that decide the delimiter and the header.
_HEAD_LINES = 256
#: Small enough to stay in cache.
_BLOCK_CHARACTERS = 1 << 17
#: The comma of a number that stands alone between other delimiters.
_DECIMAL_COMMA = re.compile(
    r"(?<![^;\t|\n])( *[^\w\s,;|]?\d+(?:[^\w,;|\t\n]\d{3})*),(?=\d[^.,;\t|\n]*(?![^;\t|\n]))"
)
_BLANK_LINE = re.compile(r"\n[ \t]+(?=\n|\Z)")


class Body(NamedTuple):
    """The rows below a file's header, copied as UTF-8 with plain line ends."""

    path: Path
    copy: Path
    layout: Layout


class Workspace:
    """A DuckDB that can reach one private folder and nothing else: no extension, URL or other file.

    It reads only copies under names of ours, so no name of the user's is taken for a pattern.
    """

    def __init__(self, threads: int | None = None) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="mhmm-")
        self._folder = Path(self._scratch.name).resolve()
        self._numbers = itertools.count()
        settings: dict[str, Any] = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            "temp_directory": str(self._folder / "spill"),
        }
        self.db = duckdb.connect(config=settings | ({"threads": threads} if threads else {}))
        self.db.execute("SET allowed_directories = ?", [[str(self._folder)]])
        self.db.execute("SET enable_external_access = false")
        self.db.execute("SET GLOBAL TimeZone = 'UTC'")
        self.db.execute("SET enable_progress_bar = false")

    def close(self) -> None:
        self.db.close()
        self._scratch.cleanup()

    def copy_body(self, path: Path, options: ReadOptions) -> Body:
        """Read `path` once, from start to end, so that it may be a pipe."""
        copy = self._folder / f"{next(self._numbers)}.csv"
        with _open_text(path, options.encoding) as file:
            head = list(itertools.islice(file, options.skip, options.skip + _HEAD_LINES))
            head[:1] = [line.removeprefix("\N{BYTE ORDER MARK}") for line in head[:1]]
            layout = find_layout(head, options.delimiter or self._sniff(head, copy), options)
            rest = iter(lambda: file.read(_BLOCK_CHARACTERS) + file.readline(), "")
            with copy.open("w", encoding="utf-8", newline="\n") as out:
                for block in itertools.chain(["".join(head[layout.n_lines_above :])], rest):
                    out.write(_BLANK_LINE.sub("\n", "\n" + block)[1:])
        return Body(path, copy, layout._replace(n_lines_above=layout.n_lines_above + options.skip))

    def _sniff(self, head: Sequence[str], scratch: Path) -> str:
        """Return DuckDB's delimiter. It is shown no decimal commas: it would cut 1,5;2,5 there."""
        shown = _DECIMAL_COMMA.sub(r"\1.", "".join(head))
        scratch.write_text(shown, encoding="utf-8", newline="\n")
        query = """SELECT Delimiter FROM sniff_csv(?, all_varchar = true, null_padding = true,
            strict_mode = false, quote = '"', escape = '"', comment = '') WHERE len(Columns) > 1"""
        with suppress(duckdb.InvalidInputException):  # reading the rows will say what is wrong
            if found := self.db.execute(query, [str(scratch)]).fetchone():
                return str(found[0])
        return "," if "," in "".join(head[:1]) else ";"  # ";" leaves a lone column of 1,5 whole

    def load(self, bodies: Sequence[Body], selected: str, limit: int | None = None) -> str:
        """Make a table of `file` and what is `selected` from the text c0, c1...; return its name.

        The dialect is strict, so a row with a cell too many or too few is an error.
        """
        name, layout = f"cells{next(self._numbers)}", bodies[0].layout
        columns = {f"c{i}": "VARCHAR" for i in range(len(layout.names))}
        query = f"""CREATE TABLE {name} AS SELECT file_index::INTEGER AS file, {selected}
            FROM read_csv(?, delim = ?, columns = {columns}, auto_detect = false, header = false,
            quote = '"', escape = '"', allow_quoted_nulls = false, hive_partitioning = false)
            {"" if limit is None else f"LIMIT {limit}"}"""
        try:
            self.db.execute(query, [[str(body.copy) for body in bodies], layout.delimiter])
        except duckdb.InvalidInputException as error:
            raise _row_error(str(error), bodies) from None
        return name


def line_of(body: Body, row: int) -> int:
    """Return the line of the user's file on which DuckDB's `row`, from 0, ends."""
    with body.copy.open(encoding="utf-8", newline="\n") as file:
        reader = csv.reader(file, delimiter=body.layout.delimiter)
        rows = reader if len(body.layout.names) == 1 else filter(None, reader)
        next(itertools.islice(rows, row, None), None)
        return body.layout.n_lines_above + reader.line_num


@contextmanager
def _open_text(path: Path, encoding: str) -> Iterator[TextIO]:
    """Open a file as text, and put its name in the errors of reading it."""
    opener: Any = gzip.open if is_gzipped(path) else open
    try:
        if path == STANDARD_STREAM:
            yield io.TextIOWrapper(sys.stdin.buffer, encoding)
        else:
            with opener(path, "rt", encoding=encoding) as file:
                yield file
    except UnicodeError:
        raise ValueError(
            f"{path} is not {encoding} text; name its encoding, as in --encoding cp1252 "
            "(Windows) or --encoding utf-16 (Excel's Unicode text)"
        ) from None
    except (ValueError, EOFError, csv.Error, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"{path}: {error}") from None


def _row_error(message: str, bodies: Sequence[Body]) -> ValueError:
    """Put DuckDB's report, which runs to a page and is about the copy, in the user's terms."""
    body = next((body for body in bodies if str(body.copy) in message), bodies[0])
    place = str(body.path)
    if line := re.search(r"Line: (\d+)", message):
        place += f", line {int(line[1]) + body.layout.n_lines_above}"
    if cells := re.search(r"Number of Columns: (\d+) Found: (\d+)", message):
        amount = "more" if int(cells[2]) > int(cells[1]) else "fewer"
        return ValueError(
            f"{place} has {amount} cells than the table's {cells[1]} columns; correct it, or "
            f"give --delimiter if that is not {body.layout.delimiter!r}, "
            "or --skip for lines above the header"
        )
    if "unterminated quote" in message:
        return ValueError(f"{place} has a quotation mark that is not closed at the end of its cell")
    return ValueError(f"{place}: {message.partition('Possible')[0][-200:]}")
