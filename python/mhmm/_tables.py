"""Frames and sequences from pandas, Polars and Arrow tables."""

import reprlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mhmm._arguments import Integers
from mhmm._columns import as_numbers, as_times, check_complete, is_feature
from mhmm._extras import needs_extra

with needs_extra("tables"):
    import narwhals.stable.v2 as nw

type Table = nw.DataFrame[Any]
type Names = tuple[str, ...]

#: Rows are converted this many at a time, so that no second copy of the table exists.
_SLAB_ROWS = 1 << 18
#: Columns are interleaved this many values at a time, so that the rows written stay in cache.
_BLOCK_VALUES = 1 << 15

_brief = reprlib.Repr()
_brief.maxlist, _brief.maxstring = 20, 80


class _Runs(NamedTuple):
    """Stretches of consecutive rows with the same id."""

    sequence: Integers
    length: Integers


def read_table(table: Any, names: Sequence[str] | None) -> tuple[NDArray[Any], Names | None]:
    """Return the (T, D) frames of the named columns or, by default, of those that are features."""
    frame = _open(table)
    if names is None:
        names = _default_features(frame, ())
        return _frames(frame, names), names
    wanted = _names(names)
    unlabelled = tuple(map(str, range(len(wanted))))
    if tuple(frame.columns) == unlabelled and not set(wanted) & set(unlabelled):
        return _frames(frame, unlabelled), wanted  # an array in all but type
    _check_has(frame, "features", wanted)
    return _frames(frame, wanted), wanted


def read_long_table(
    table: Any, by: str | Sequence[str] | None, time: str | None, columns: Sequence[str] | None
) -> tuple[NDArray[Any], Names, Integers, NDArray[Any] | None, Integers | None]:
    """Return frames, feature names, lengths, ids, and each frame's row if the rows were sorted."""
    keys = () if by is None else _names(by)
    clock: Names = () if time is None else (str(time),)
    frame = _open(table, keys + clock)
    _check_has(frame, "id columns", keys)
    _check_has(frame, "time column", clock)
    names = _default_features(frame, keys + clock) if columns is None else _names(columns)
    _check_has(frame, "features", names)
    if not len(frame):
        raise ValueError("the table has no rows")
    for role, role_names in (("id", keys), ("time", clock)):
        for name in role_names:
            check_complete(role, frame[name])

    runs, ids = _find_runs(frame, keys)
    lengths = np.bincount(runs.sequence, runs.length).astype(np.int64)
    times = as_times(frame[clock[0]]) if clock else None
    rows = None
    if len(lengths) < len(runs.sequence) or not (times is None or _rises(times, lengths).all()):
        rows = _frame_order(np.repeat(runs.sequence, runs.length), times)
        if times is not None:
            _check_distinct(frame[clock[0]], _rises(times[rows], lengths), rows, lengths, ids)
    frames = _frames(frame, names)
    return frames if rows is None else frames.take(rows, axis=0), names, lengths, ids, rows


def _open(table: Any, from_index: Names = ()) -> Table:
    """Wrap a table with its labels as strings. `from_index` may be levels of a pandas index."""
    if nw.dependencies.is_pandas_dataframe(table):
        if levels := [n for n in table.index.names if n in from_index and n not in table.columns]:
            table = table.reset_index(levels)
        if table.columns.inferred_type != "string":
            table = table.set_axis([str(label) for label in table.columns], axis=1)
    frame = nw.from_native(table, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    elif not isinstance(frame, nw.DataFrame):
        if not hasattr(table, "__arrow_c_stream__"):
            raise TypeError(f"expected a pandas, Polars or Arrow table, not {type(table).__name__}")
        frame = nw.from_arrow(table, backend="pyarrow")
    return _without_views(frame) if frame.implementation.is_pyarrow() else frame


def _without_views(frame: Table) -> Table:
    """Arrow cannot select rows of its string views, which is what Polars exports."""
    arrow, table = nw.dependencies.get_pyarrow(), frame.to_native()
    for position, dtype in enumerate(table.schema.types):
        coded = arrow.types.is_dictionary(dtype)
        if arrow.types.is_string_view(dtype.value_type if coded else dtype):
            plain = arrow.large_string()
            text = table[position].cast(arrow.dictionary("int32", plain) if coded else plain)
            table = table.set_column(position, table.column_names[position], text)
            frame = nw.from_native(table)
    return frame


def _names(labels: Any) -> Names:
    """Return one label or several as strings."""
    names = (str(labels),) if np.isscalar(labels) else tuple(map(str, labels))
    if len(set(names)) < len(names):
        raise ValueError(f"a column is named twice in {_brief.repr(list(names))}")
    return names


def _check_has(frame: Table, role: str, names: Names) -> None:
    have = set(frame.columns)
    if lacking := [name for name in names if name not in have]:
        raise ValueError(
            f"the table lacks the {role} {_brief.repr(lacking)}; "
            f"its columns are {_brief.repr(frame.columns)}"
        )


def _default_features(frame: Table, taken: Names) -> Names:
    names = tuple(n for n in frame.columns if n not in taken and is_feature(frame.get_column(n)))
    if not names:
        raise ValueError(
            f"none of the table's columns {_brief.repr(frame.columns)} is a feature: ids, dates, "
            "categories and text are left out unless Sequences.from_frame's columns= names them"
        )
    return names


def _frames(frame: Table, names: Names) -> NDArray[Any]:
    """Return the columns as C-contiguous rows: float32 if they all are, otherwise float64."""
    if not names:
        raise ValueError("the list of feature columns is empty")
    schema = frame.schema
    dtype = np.float32 if all(isinstance(schema[n], nw.Float32) for n in names) else np.float64
    if len(frame) * len(schema) <= _BLOCK_VALUES and all(
        kind.is_float() or kind.is_integer() for kind in schema.values()
    ):  # for a small table, fetching the columns one by one would be most of the cost
        positions = {name: position for position, name in enumerate(schema)}
        return frame.to_numpy().take([positions[n] for n in names], axis=1).astype(dtype)
    columns = [frame.get_column(name) for name in names]
    frames = np.empty((len(frame), len(names)), dtype)
    for begin in range(0, len(frames), _SLAB_ROWS):
        rows = slice(begin, begin + _SLAB_ROWS)
        slab = columns if len(frames) <= _SLAB_ROWS else [column[rows] for column in columns]
        _interleave([as_numbers(column, begin) for column in slab], frames[rows])
    return frames


def _interleave(columns: list[NDArray[Any]], frames: NDArray[Any]) -> None:
    step = max(_BLOCK_VALUES // len(columns), 256)
    for begin in range(0, len(frames), step):
        block = frames[begin : begin + step]
        for feature, column in enumerate(columns):
            block[:, feature] = column[begin : begin + step]


def _find_runs(frame: Table, keys: Names) -> tuple[_Runs, NDArray[Any] | None]:
    """Return the runs of rows with one id, and the distinct ids in order of first appearance."""
    if not keys:
        return _Runs(np.zeros(1, np.int64), np.array([len(frame)])), None
    # Only the first row of each run of equal ids is hashed, and most tables have few runs.
    is_head = np.zeros(len(frame), bool)
    is_head[0] = True
    for key in keys:
        is_head[1:] |= (frame[key][1:] != frame[key][:-1]).to_numpy().astype(bool, copy=False)
    head_rows = np.flatnonzero(is_head)
    heads = frame[:, list(keys)].filter(nw.new_series("", is_head, backend=frame.implementation))
    if heads.implementation.is_pyarrow():  # it cannot group chunks whose dictionaries differ
        heads = nw.from_native(heads.to_native().unify_dictionaries())
    first_run = np.arange(len(heads))
    if heads[keys[0]].n_unique() < len(heads):  # an id may come back after another
        run = nw.generate_temporary_column_name(8, keys)
        first_run = heads.with_row_index(run).select(nw.col(run).min().over(*keys))[run].to_numpy()
    is_new = first_run == np.arange(len(heads))
    sequence = (np.cumsum(is_new) - 1)[first_run]
    distinct = heads[np.flatnonzero(is_new)]
    if len(keys) == 1:
        ids = distinct[keys[0]].to_numpy()
        ids = ids.astype(object) if ids.dtype.kind == "U" else ids  # as from the other libraries
    else:
        ids = np.fromiter(distinct.iter_rows(), object, len(distinct))
    return _Runs(sequence, np.diff(head_rows, append=len(frame))), ids


def _rises(times: NDArray[Any], lengths: Integers) -> NDArray[np.bool_]:
    """For each frame but the last, whether the next is later or starts another sequence."""
    rises = times[1:] > times[:-1]
    rises[np.cumsum(lengths[:-1]) - 1] = True
    return rises


def _frame_order(sequence: Integers, times: NDArray[Any] | None) -> Integers:
    """Return the rows by sequence, then by time."""
    if times is None or (times[1:] >= times[:-1]).all():
        return _stable_order(sequence)
    by_time = np.argsort(times.view(np.int64) if times.dtype.kind in "mM" else times)
    return by_time[_stable_order(sequence[by_time])]


def _stable_order(sequence: Integers) -> Integers:
    """A stable argsort, as a much faster plain sort of (sequence, position) pairs."""
    n_rows = len(sequence)
    pairs = sequence * n_rows + np.arange(n_rows)  # fits int64 up to three billion rows
    pairs.sort()
    return pairs % n_rows


def _check_distinct(
    column: nw.Series[Any],
    rises: NDArray[np.bool_],
    rows: Integers,
    lengths: Integers,
    ids: NDArray[Any] | None,
) -> None:
    """Refuse two frames of one sequence at the same time: their order would be arbitrary."""
    if rises.all():
        return
    at = int(rises.argmin())
    first, second = sorted(rows[at : at + 2].tolist())
    clash = f"rows {first} and {second} both have {column.name!r} = {column[first]}"
    if ids is None:
        raise ValueError(f"{clash}; if the table holds several sequences, name their ids with by=")
    name = ids[np.searchsorted(np.cumsum(lengths), at, side="right")]
    raise ValueError(f"{clash} in sequence {name}; drop one, or leave out time= to use row order")
