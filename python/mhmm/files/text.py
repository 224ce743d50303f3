"""Typed columns from the cells of text files."""

import functools
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from mhmm._extras import needs_extra
from mhmm.files import casts
from mhmm.files.cells import Body, Workspace, line_of
from mhmm.files.options import ReadOptions, folded, quoted

with needs_extra("cli"):
    import duckdb
    import pyarrow as pa

#: The cells that show whether a column is a feature, and the rows that show its decimal mark.
_SAMPLE_ROWS, _HEAD_ROWS = 1000, 2000
_TOTALS = re.compile(r"(grand )?totals?:?|sum|mean|average", re.IGNORECASE)


class _Cell(NamedTuple):
    rowid: int
    text: str


class TextTable:
    """Consecutive files with the same delimiter and header, as one `tables.Table`.

    Keeping text and going over it costs several times as much as reading numbers. So a column whose
    first rows leave no doubt about its numbers is cast as it is read; the others are kept as text.
    """

    def __init__(self, workspace: Workspace, bodies: Sequence[Body], options: ReadOptions) -> None:
        self._db, self._bodies, self._options = workspace.db, bodies, options
        self._layout = layout = bodies[0].layout
        self._numbers = functools.cache(self._find_numbers)
        self.paths = [body.path for body in bodies]
        self.names = layout.names
        self._head = workspace.load(bodies, "*", _HEAD_ROWS)
        #: The columns that hold numbers, not text, with the decimal marks that fit them.
        self._marks = self._marks_in_head()
        self._table = self._load(workspace)
        if faulty := self._columns_with_infinity():  # their text will tell what they hold
            self._query(f"DROP TABLE {self._table}")
            self._marks = {i: marks for i, marks in self._marks.items() if i not in faulty}
            self._table = self._load(workspace)
        self._first_rowid = {file: first for file, first, _, _ in self._extents()}
        self.notes = self._describe(n_blank=self._drop_blank_rows())
        extents = self._extents()
        n_rows = {file: n for file, _, _, n in extents}
        self.n_rows = [n_rows.get(file, 0) for file in range(len(bodies))]
        self._refuse_totals([last for _, _, last, n in extents if n > 1])

    def sample(self, column: int) -> Any:
        cell, table = f"c{column}", self._head if column in self._marks else self._table
        query = f"SELECT trim({cell}) FROM {table} WHERE NOT {casts.is_missing(cell)}"
        return pa.table(self._db.sql(f"{query} LIMIT {_SAMPLE_ROWS}")).column(0)

    def reader(
        self, labels: Sequence[int], time: int | None, features: Sequence[int]
    ) -> Callable[[], Iterator[list[Any]]]:
        for column in labels:
            self._refuse_blank(column)
        selected = ["file", *(f"trim(c{column})" for column in labels)]
        selected += [] if time is None else [self._as_time(time)]
        selected += map(self._as_number, features)
        named = ", ".join(f"{sql} AS v{i}" for i, sql in enumerate(selected))
        query = f"SELECT {named} FROM {self._table}"

        def batches() -> Iterator[list[Any]]:
            with self._db.cursor() as cursor:
                cursor.execute("SET VARIABLE time_format = ?", [self._options.time_format])
                for batch in pa.RecordBatchReader.from_stream(cursor.sql(query)):
                    yield batch.columns

        return batches

    def _marks_in_head(self) -> dict[int, str]:
        """Return the columns that begin with plain numbers, which no other mark reads otherwise."""

        def fits(reading: str) -> str:
            return f"NOT bool_or({casts.is_unread('cell', reading)})"

        plain = {marks: fits(casts.plain_number("cell", marks)) for marks in (".,", ".", ",")}
        cells = ", ".join(f"c{i}" for i in range(len(self.names)))
        found = self._query(
            f"""SELECT i, CASE WHEN {plain[".,"]} THEN '.,'
                WHEN {plain["."]} AND NOT ({fits(casts.number("cell", ","))}) THEN '.'
                WHEN {plain[","]} AND NOT ({fits(casts.number("cell", "."))}) THEN ',' END
            FROM (SELECT unnest([{cells}]) AS cell, unnest(range({len(self.names)})) AS i
                FROM {self._head})
            GROUP BY i HAVING count(*) < {_HEAD_ROWS}
                OR count_if(NOT {casts.is_missing("cell")}) >= {_SAMPLE_ROWS}"""
        )
        decimal, roles = self._options.decimal or "", self._options.roles
        return {
            i: marks
            for i, marks in found
            if marks and decimal in marks and folded(self.names[i]) not in roles
        }

    def _load(self, workspace: Workspace) -> str:
        cells = [f"c{i}" for i in range(len(self.names))]
        # In a lone column, pandas writes a missing value as "" to tell it from a blank line.
        filled = [f"trim({cell}) <> ''" for cell in cells] if cells[1:] else ["c0 IS NOT NULL"]
        is_blank = f"CASE {' '.join(f'WHEN {each} THEN false' for each in filled)} ELSE true END"
        for i, marks in self._marks.items():
            cells[i] = f"{casts.plain_or_infinity(cells[i], marks)} AS {cells[i]}"
        selected = f"{is_blank} AS is_blank, c0 AS label, {', '.join(cells)}"
        return workspace.load(self._bodies, selected)

    def _columns_with_infinity(self) -> set[int]:
        tests = "".join(f", bool_or(isinf(c{i}))" for i in self._marks)
        [(_, *found)] = self._query(f"SELECT count(*){tests} FROM {self._table}")
        return set(itertools.compress(self._marks, found))

    def _extents(self) -> list[tuple[int, int, int, int]]:
        """Return each file's number, its first and last rowid, and how many rows it has."""
        query = f"SELECT file, min(rowid), max(rowid), count(*) FROM {self._table} GROUP BY file"
        return self._query(query)

    def _drop_blank_rows(self) -> int:
        return int(self._query(f"DELETE FROM {self._table} WHERE is_blank")[0][0])

    def _describe(self, n_blank: int) -> list[str]:
        notes = []
        if n_titles := sum(body.layout.n_titles for body in self._bodies):
            notes.append(f"rows skipped above the table: {n_titles}")
        if not self._layout.has_header:
            notes.append("no header, so the columns are numbered from 0")
        if n_blank:
            notes.append(f"rows skipped as blank: {n_blank}")
        return notes

    def _query(self, query: str) -> list[Any]:
        return self._db.execute(query).fetchall()

    def _first(self, column: int, condition: str) -> _Cell | None:
        """Return the column's first cell in a row that meets the condition."""
        found = self._query(f"SELECT rowid, c{column} FROM {self._table} WHERE {condition} LIMIT 1")
        return _Cell(*found[0]) if found else None

    def _place(self, rowid: int) -> str:
        file = self._query(f"SELECT file FROM {self._table} WHERE rowid = {rowid}")[0][0]
        body = self._bodies[file]
        return f"{body.path}, line {line_of(body, rowid - self._first_rowid[file])}"

    def _error(self, column: int, cell: _Cell, problem: str) -> ValueError:
        return ValueError(
            f"{self._place(cell.rowid)}: column {quoted(self.names[column])} has "
            f"{quoted(cell.text.strip())}, {problem}"
        )

    def _refuse_blank(self, column: int) -> None:
        if cell := self._first(column, f"coalesce(trim(c{column}), '') = ''"):
            raise ValueError(
                f"{self._place(cell.rowid)}: column {quoted(self.names[column])} is empty, "
                "so the row has no place in a sequence"
            )

    def _refuse_totals(self, last_rowids: Sequence[int]) -> None:
        """A sum below a table would pass for one more frame. It is alone with its label."""
        rowids = [rowid - back for rowid in last_rowids for back in (0, 1)]
        query = f"SELECT rowid, label FROM {self._table} WHERE rowid IN (SELECT unnest(?))"
        labels = dict(self._db.execute(query, [rowids]).fetchall())
        for rowid in last_rowids:
            label = labels[rowid] or ""
            if _TOTALS.fullmatch(label.strip()) and label != labels.get(rowid - 1):
                raise self._error(0, _Cell(rowid, label), "like a row of totals; delete that row")

    def _fits(self, column: int, reading: str) -> bool:
        return self._first(column, casts.is_unread(f"c{column}", reading)) is None

    def _find_numbers(self, column: int) -> dict[str, str]:
        """Return, for each decimal mark with which all of a column's cells are numbers, the SQL."""
        if column in self._marks:
            return dict.fromkeys(self._options.decimal or self._marks[column], f"c{column}")
        found = {}
        for mark in self._options.decimal or ".,":
            readings = casts.plain_number(f"c{column}", mark), casts.number(f"c{column}", mark)
            if fitting := next((each for each in readings if self._fits(column, each)), None):
                found[mark] = fitting
        return found

    def _as_number(self, column: int) -> str:
        readings = self._numbers(column)
        if not readings:
            tried = [casts.number(f"c{column}", mark) for mark in self._options.decimal or ".,"]
            bad = self._least_unread(column, tried)
            remedy = "empty it if it is missing, or leave the column out with --columns"
            if bad.rowid in self._first_rowid.values():
                remedy += " (if this line is the header, --skip those above it)"
            raise self._error(column, bad, f"which is not a finite number; correct it, {remedy}")
        differ = len(set(readings.values())) == 2
        if differ and (cell := self._first(column, "<>".join(readings.values()))):
            return readings[self._shared_mark(column, cell)]
        return next(iter(readings.values()))

    def _shared_mark(self, column: int, cell: _Cell) -> str:
        """Return the mark for a column of cells like 1,234, as the other columns settle it."""
        others = [i for i, name in enumerate(self.names) if name != self._options.by]
        settled = {
            mark for found in map(self._numbers, others) if len(found) == 1 for mark in found
        }
        if len(settled) == 1:
            return settled.pop()
        if "." in cell.text and (self._layout.delimiter != ";" or len(self.names) == 1):
            return "."
        raise self._error(
            column,
            cell,
            "which may have a decimal mark or a thousands separator; "
            "say which is the decimal mark with --decimal point or --decimal comma",
        )

    def _least_unread(self, column: int, readings: Sequence[str]) -> _Cell:
        """Return the first cell that fails under the reading that fits the column best."""
        conditions = [casts.is_unread(f"c{column}", reading) for reading in readings]
        counts = ", ".join(f"count(*) FILTER ({condition})" for condition in conditions)
        failures = self._query(f"SELECT {counts} FROM {self._table}")[0]
        cell = self._first(column, conditions[failures.index(min(failures))])
        assert cell is not None
        return cell

    def _as_time(self, column: int) -> str:
        name = f"c{column}"
        if cell := self._first(column, casts.is_missing(name)):
            problem = f"column {quoted(self.names[column])} has no time"
            raise ValueError(f"{self._place(cell.rowid)}: {problem}")
        if self._options.time_format is not None:
            return self._as_formatted_time(column)
        plain = [casts.whole_number(name), casts.iso_time(name), casts.time_of_day(name)]
        for reading in plain:
            if self._fits(column, reading):
                return reading
        if self._numbers(column):
            return self._as_number(column)
        local = casts.local_times(name)
        fitting = [each for each in local if self._fits(column, each)]
        if not fitting:
            numbers = [casts.number(name, mark) for mark in ".,"]
            cell = self._least_unread(column, plain + numbers + local)
            problem = "which is not a number or a time like the others; correct it, or give"
            raise self._error(column, cell, f"{problem} --time-format, as in '%d.%m.%Y %H:%M'")
        for other in fitting[1:]:
            self._refuse_two_orders(column, fitting[0], other)
        return fitting[0]

    def _as_formatted_time(self, column: int) -> str:
        reading = casts.formatted_time(f"c{column}")
        self._db.execute("SET VARIABLE time_format = ?", [self._options.time_format])
        try:
            cell = self._first(column, casts.is_unread(f"c{column}", reading))
        except duckdb.InvalidInputException as error:
            raise ValueError(f"--time-format: {error}") from None
        if cell:
            raise self._error(column, cell, "which does not fit --time-format")
        return reading

    def _refuse_two_orders(self, column: int, one: str, other: str) -> None:
        """Dates like 01/02/2024 are ambiguous only if the readings put the rows in two orders."""
        if found := self._query(
            f"""SELECT rowid, c{column} FROM {self._table}
            QUALIFY {other} < lag({other}) OVER (ORDER BY {one}) ORDER BY rowid LIMIT 1"""
        ):
            raise self._error(
                column,
                _Cell(*found[0]),
                "in which the day and the month cannot be told apart; "
                "give their order, as in --time-format %d/%m/%Y",
            )


def text_tables(
    workspace: Workspace, paths: Sequence[Path], options: ReadOptions
) -> Iterator[TextTable]:
    """Files that look alike are read in one query, which thousands of small ones need."""
    bodies = (workspace.copy_body(path, options) for path in paths)
    for _, group in itertools.groupby(bodies, lambda b: (b.layout.delimiter, b.layout.names)):
        yield TextTable(workspace, list(group), options)
