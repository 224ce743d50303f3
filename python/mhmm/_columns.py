"""One column of a table: whether it is a feature, and its values as numbers or times."""

import datetime
import numbers
import re
import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mhmm._extras import needs_extra

with needs_extra("tables"):
    import narwhals.stable.v2 as nw

type Column = nw.Series[Any]

#: How many cells, spread over a column of text, decide whether it is meant to hold numbers.
_SAMPLE = 1000

#: Ids, and the names that table libraries give to a saved row index.
_ID_NAME = re.compile(
    r"(?i:(.*[ _.-])?id)|.*[a-z]I[dD]|(?i:index)|Unnamed: 0(\.\d+)*|__index_level_\d+__|"
)

#: Numbers as programs and people write them: 1e-3, 2,5, 1 200.50, $4, 12%.
NUMBER = re.compile(
    r"[-+\N{MINUS SIGN}$€£]*(\d+([.,'\s]\d{3})*([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?\s?[%€]?"
)


def is_feature(column: Column) -> bool:
    """Whether a column is a feature when the caller names none.

    Text counts if it is meant to hold numbers, so that a bad cell is reported and does not cost
    the whole column. Distinct values are counted: a marker such as "n/a" may fill most rows.
    """
    dtype = column.dtype
    if dtype.is_float():
        return True
    if _ID_NAME.fullmatch(column.name):
        return False
    if dtype.is_numeric() or dtype == nw.Boolean:
        return True
    if dtype not in (nw.String, nw.Object, nw.Unknown) or column.null_count() == len(column):
        return False
    if column.null_count():
        column = column.drop_nulls()
    cells = column.gather_every(-(-len(column) // _SAMPLE)).to_list()
    is_number = {
        text: isinstance(cell, numbers.Number) or bool(NUMBER.fullmatch(text))
        for cell in cells
        if (text := str(cell).strip())
    }
    return bool(is_number) and 2 * sum(is_number.values()) >= len(is_number)


def as_numbers(column: Column, first_row: int = 0) -> NDArray[Any]:
    """Return a feature's values, with NaN for nulls and blanks."""
    dtype = column.dtype
    if dtype.is_float() or dtype.is_integer():
        return column.to_numpy()
    if dtype in (nw.Boolean, nw.Decimal):
        return column.cast(nw.Float64).to_numpy()
    if dtype.is_temporal() or dtype.is_nested():
        raise TypeError(f"column {column.name!r} holds {dtype}, but a feature must hold numbers")
    cells = column.to_numpy().astype(object)
    cells[column.is_null().to_numpy()] = np.nan
    try:
        return cells.astype(np.float64)
    except TypeError, ValueError:
        name = column.name
        return np.array([_number(name, row, cell) for row, cell in enumerate(cells, first_row)])


def as_times(column: Column) -> NDArray[Any]:
    """Return values that sort in time order, which text as such does not: "10" < "9"."""
    dtype = column.dtype
    if dtype.is_temporal():
        return column.to_numpy()
    if dtype.is_numeric():
        return as_numbers(column)
    cells = column.to_numpy()
    try:
        times = _parse_times(cells) if cells.dtype.kind in "OU" else cells
        if (undefined := times != times).any():
            raise ValueError(f"row {undefined.argmax()} has {str(cells[undefined.argmax()])!r}")
    except ValueError as error:
        raise ValueError(
            f"the time column {column.name!r} is neither all numbers nor all dates like "
            f"2024-03-01 12:30 ({error}); convert it to a date or number type"
        ) from None
    return times


def _parse_times(cells: NDArray[Any]) -> NDArray[Any]:
    if all(isinstance(cell, datetime.time) for cell in cells):
        return cells
    try:
        return cells.astype(np.float64)
    except TypeError, ValueError:
        with warnings.catch_warnings(action="ignore"):  # that offsets are converted to UTC
            return cells.astype(str).astype("datetime64")


def check_complete(role: str, column: Column) -> None:
    """Refuse a null, NaN or blank in a column that places the rows."""
    absent = column.is_null().to_numpy()
    if not absent.any():
        if column.dtype.is_float():
            absent = np.isnan(column.to_numpy())
        elif column.dtype == nw.String:
            absent = (column == "").to_numpy()
    if absent.any():
        raise ValueError(
            f"the {role} column {column.name!r} is empty in {absent.sum()} of {len(absent)} rows, "
            f"first in row {absent.argmax()}; fill or drop those rows"
        )


def _number(name: str, row: int, cell: Any) -> float:
    if isinstance(cell, str) and cell.isspace():
        return np.nan
    try:
        return float(cell)
    except TypeError, ValueError:
        raise ValueError(
            f"column {name!r} has {cell!r} in row {row}, which is not a number; correct it, "
            "make it null if it is missing, or leave the column out"
        ) from None
