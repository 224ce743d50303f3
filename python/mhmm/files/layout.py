"""Which of a text file's first rows is the header.

DuckDB's own answer cannot be used: it takes a title that a spreadsheet has padded with separators
for the header, and skips good rows above a bad one.
"""

import csv
import statistics
from collections.abc import Sequence
from typing import NamedTuple

from mhmm._columns import NUMBER
from mhmm.files.casts import MISSING
from mhmm.files.options import ReadOptions, folded, positions


class Layout(NamedTuple):
    delimiter: str
    #: The header's cells or, without one, the columns' numbers.
    names: tuple[str, ...]
    has_header: bool
    #: The lines before the first row of data, and how many of them are titles or comments.
    n_lines_above: int
    n_titles: int


class _Row(NamedTuple):
    cells: list[str]
    #: Its lines are [begin, end), from 0.
    begin: int
    end: int

    def has_number(self, column: int) -> bool:
        return column < len(self.cells) and bool(NUMBER.fullmatch(self.cells[column]))

    def has_word(self, column: int) -> bool:
        is_filled = column < len(self.cells) and self.cells[column].lower() not in MISSING
        return is_filled and not self.has_number(column)


def find_layout(lines: Sequence[str], delimiter: str, options: ReadOptions) -> Layout:
    """Return the layout of a file that begins with `lines`."""
    rows = _rows(lines, delimiter)
    if not rows:
        raise ValueError("it is empty")
    body = rows[len(rows) // 2 :]
    width = statistics.mode(len(row.cells) for row in body)
    words = rows[-1].cells[0].split()
    if width == 1 and rows[-1].has_word(0) and all(map(NUMBER.fullmatch, words)):
        raise ValueError("its numbers have spaces between them; give --delimiter space")
    header = None if options.header is False else _header(rows, width, options)
    if header is None:
        n_titles = next(i for i, row in enumerate(rows) if _begins_data(row, width))
        return Layout(delimiter, tuple(positions(width)), False, rows[n_titles].begin, n_titles)
    names = _names(rows[header].cells, rows[header + 1 :], width)
    return Layout(delimiter, names, True, rows[header].end, header)


def _rows(lines: Sequence[str], delimiter: str) -> list[_Row]:
    """Return the rows that are not blank."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != " ")
    rows, begin = [], 0
    for cells in reader:
        if any(stripped := [cell.strip() for cell in cells]):
            rows.append(_Row(stripped, begin, reader.line_num))
        begin = reader.line_num
    return rows


def _header(rows: Sequence[_Row], width: int, options: ReadOptions) -> int | None:
    """Return which row names the columns: of those above the numbers, the one that names most."""
    if options.header:
        return 0
    known = {name for name in options.roles if name and not name.isdigit()}
    for i, row in enumerate(rows):
        if known and len(row.cells) >= width - 1 and known <= set(map(folded, row.cells)):
            return i
    body = rows[len(rows) // 2 :]
    numeric = [
        column
        for column in range(width)
        if (n := sum(row.has_number(column) for row in body))
        and n >= sum(row.has_word(column) for row in body)
    ] or list(range(width))
    first_data = next(
        (i for i, row in enumerate(rows) if all(map(row.has_number, numeric))), len(rows)
    )
    is_lone = not any(cell for row in body for cell in row.cells[1:])

    def merit(i: int) -> tuple[int, ...]:
        row = rows[i]
        touches_next = i + 1 == len(rows) or rows[i + 1].begin == row.end
        is_phrase = is_lone and any(mark in row.cells[0] for mark in " =")
        n_filled = sum(map(bool, row.cells[1:width]))
        return sum(map(row.has_word, numeric)), n_filled, touches_next, not is_phrase

    best = max(range(first_data), key=merit, default=None)
    if best is not None and merit(best)[0] and (is_lone or any(rows[best].cells[1:])):
        return best
    top = next(i for i, row in enumerate(rows) if _begins_data(row, width))
    return top if _counts_columns(rows[top].cells, rows[top + 1 :]) else None


def _begins_data(row: _Row, width: int) -> bool:
    """Whether a row at the top of a file with no header is data, and not a title."""
    is_title = row.has_word(0) and not any(row.cells[1:]) and width > 1
    return len(row.cells) == width or not (is_title or row.cells[0].startswith("#"))


def _counts_columns(cells: list[str], below: Sequence[_Row]) -> bool:
    """Whether a row of numbers is 0, 1, 2..., which pandas writes for columns with no names."""
    if len(cells) > 1 and cells == ["", *positions(len(cells) - 1)]:
        return True
    if cells != positions(len(cells)):
        return False
    if len(cells) > 2:
        return True
    if all(cell.lstrip("-").isdigit() for row in below for cell in row.cells if cell):
        return False
    raise ValueError(
        f"its first row, {','.join(cells)}, may be column numbers or data; "
        "say which with --header or --no-header"
    )


def _names(cells: list[str], below: Sequence[_Row], width: int) -> tuple[str, ...]:
    """Return one name per column."""
    names = [cells[0].removeprefix("# "), *cells[1:]]  # as numpy.savetxt writes a header
    while len(names) > width and not names[-1]:
        names.pop()
    if len(names) == width - 1 and any(row.cells[-1] for row in below):
        labels = [row.cells[0] for row in below]  # R gives the column of row names no cell
        if labels == positions(len(below) + 1)[1:] or all(row.has_word(0) for row in below):
            names.insert(0, "")
    return tuple(names)
