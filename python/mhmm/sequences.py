"""The forms that data comes in, and results in the same forms."""

import itertools
import operator
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mhmm import _core
from mhmm._arguments import Integers, count, integers, real_array
lazy from mhmm.sources import is_external

#: An array, a list of arrays, a table or `Sequences`.
type Data = Any

_NATIVE = (np.dtype(np.float64), np.dtype(np.float32))


class Sequences:
    """Frames cut into sequences, checked once and not copied.

    Every call that takes data makes one of these. Make it yourself to reuse it, to name the
    features, or to read a long table with `from_frame`. Don't change the arrays while it is in use.

    Parameters
    ----------
    data
        A (T,), (T, D) or (N, T, D) array, a list of (T_i,) or (T_i, D) arrays, or a table.
    lengths
        Cuts a (T,) or (T, D) array or a table into consecutive sequences.
    feature_names
        One name per feature. A table brings its own, and these then pick its columns.

    Examples
    --------
    >>> data = Sequences(np.zeros((10, 3)), lengths=[4, 6])
    >>> len(data), data.n_frames, data.n_features
    (2, 10, 3)
    """

    __slots__ = ("_arrays", "_cube", "core", "feature_names", "ids", "rows")

    #: The C++ view.
    core: _core.Sequences
    feature_names: tuple[str, ...] | None
    #: From a long table: each sequence's id.
    ids: NDArray[Any] | None
    #: From a long table: the row that each frame came from, or None if they are in order.
    rows: Integers | None
    _arrays: NDArray[Any] | list[NDArray[Any]]
    _cube: bool

    def __init__(
        self,
        data: Data,
        lengths: ArrayLike | None = None,
        *,
        feature_names: Sequence[str] | None = None,
    ) -> None:
        self.ids = self.rows = self.feature_names = None
        self._cube = False
        if type(data) is not np.ndarray:
            if _is_list_of_sequences(data):
                self._hold_list(list(data), lengths)
            elif is_table(data):
                from mhmm._tables import read_table

                frames, feature_names = read_table(data, feature_names)
                self._hold_array(frames, lengths)
            else:
                self._hold_array(real_array("data", data), lengths)
        elif data.dtype == object and _is_list_of_sequences(data.tolist()):
            self._hold_list(data.tolist(), lengths)
        else:
            self._hold_array(data, lengths)
        if feature_names is not None:
            self.feature_names = tuple(feature_names)
            if len(self.feature_names) != self.n_features:
                raise ValueError(
                    f"feature_names has {len(self.feature_names)} names, "
                    f"but the data has {self.n_features} features"
                )

    def _hold_array(self, array: NDArray[Any], lengths: ArrayLike | None) -> None:
        array = _native("data", array)
        if not 1 <= array.ndim <= 3:
            raise ValueError(f"data must have shape (T,), (T, D) or (N, T, D), not {array.shape}")
        if lengths is not None:
            if array.ndim == 3:
                raise ValueError("lengths cuts a (T, D) array; an (N, T, D) array is already cut")
            lengths = integers("lengths", lengths)
        self._arrays = array
        self._cube = array.ndim == 3
        self.core = _core.Sequences(array, lengths)

    def _hold_list(self, arrays: list[Any], lengths: ArrayLike | None) -> None:
        if lengths is not None:
            raise ValueError("lengths cuts one (T, D) array; a list of sequences is already cut")
        core = _core.Sequences.from_list(arrays)
        if core is None:
            if is_table(arrays[0]):
                first = Sequences(arrays[0])
                self.feature_names = first.feature_names
                arrays = [as_sequences(table, None, first.feature_names).frames for table in arrays]
            arrays = [_native(f"data[{i}]", array) for i, array in enumerate(arrays)]
            if len({array.dtype for array in arrays}) > 1:
                arrays = [array.astype(np.float64, copy=False) for array in arrays]
            core = _core.Sequences.from_list(arrays)
            assert core is not None
        self._arrays = arrays
        self.core = core

    @classmethod
    def from_frame(
        cls,
        table: Any,
        *,
        by: str | Sequence[str] | None = None,
        time: str | None = None,
        columns: Sequence[str] | None = None,
    ) -> Self:
        """Read a long pandas, Polars or Arrow table, with one row per frame.

        Parameters
        ----------
        table
            Its rows may come in any order.
        by
            The column of sequence ids. Sequences are numbered in order of first appearance, and
            their ids are kept in `ids`.
        time
            The column that orders each sequence's frames; by default, the rows' order.
        columns
            The features; by default the numeric columns, but for ids, times and indexes.

        Returns
        -------
        Sequences
            Per-frame results for it have one entry per row of the table, in the table's order.

        Examples
        --------
        >>> import pandas as pd
        >>> table = pd.DataFrame({"id": ["a", "b", "a"], "x": [0.1, 2.0, 0.3]})
        >>> Sequences.from_frame(table, by="id").lengths
        array([2, 1])
        """
        from mhmm._tables import read_long_table

        frames, names, lengths, ids, rows = read_long_table(table, by, time, columns)
        sequences = cls(frames, lengths, feature_names=names)
        sequences.ids, sequences.rows = ids, rows
        return sequences

    @property
    def lengths(self) -> Integers:
        """(N,) frames per sequence."""
        return self.core.lengths

    @property
    def n_frames(self) -> int:
        return self.core.n_frames

    @property
    def n_features(self) -> int:
        return self.core.n_features

    @property
    def frames(self) -> NDArray[Any]:
        """(T, D): the sequences end to end. For a list, this is a copy."""
        if isinstance(self._arrays, list):
            return np.concatenate([array.reshape(len(array), -1) for array in self._arrays])
        return self._arrays.reshape(self.n_frames, self.n_features)

    def __len__(self) -> int:
        return self.core.n_sequences

    def __iter__(self) -> Iterator[NDArray[Any]]:
        """Yield each sequence as a (T_i, D) view."""
        if isinstance(self._arrays, list):
            return (array.reshape(len(array), -1) for array in self._arrays)
        return iter(self.split(self.frames))

    def __getitem__(self, index: int) -> NDArray[Any]:
        """Return one sequence as a (T_i, D) view."""
        index = range(len(self))[operator.index(index)]
        if isinstance(self._arrays, list):
            return self._arrays[index].reshape(-1, self.n_features)
        return self.frames[self.core.offset(index) : self.core.offset(index + 1)]

    def __repr__(self) -> str:
        names = "" if self.feature_names is None else f" {list(self.feature_names)}"
        return (
            f"<Sequences: {len(self)} sequences, {self.n_frames} frames, "
            f"{self.n_features} features{names}>"
        )

    def __reduce__(self) -> tuple[Any, ...]:
        flat = not (self._cube or isinstance(self._arrays, list))
        labels = {"feature_names": self.feature_names, "ids": self.ids, "rows": self.rows}
        return type(self), (self._arrays, self.lengths if flat else None), (None, labels)

    def split(self, values: NDArray[Any]) -> list[NDArray[Any]]:
        """Cut per-frame values, in the order of `frames`, into one view per sequence."""
        bounds = itertools.accumulate(self.lengths.tolist(), initial=0)
        return [values[begin:end] for begin, end in itertools.pairwise(bounds)]

    def like_input(self, values: NDArray[Any]) -> Any:
        """Give per-frame values, in the order of `frames`, the form that the data came in."""
        if isinstance(self._arrays, list):
            return self.split(values)
        if self._cube:
            return values.reshape(self._arrays.shape[:2] + values.shape[1:])
        if self.rows is None:
            return values
        by_row = np.empty_like(values)
        by_row[self.rows] = values
        return by_row

    def flat_labels(self, labels: Any) -> Integers:
        """Return one label per frame, in the order of `frames`, from the data's form or flat."""
        if isinstance(labels, list | tuple) and any(np.ndim(part) for part in labels[:1]):
            if len(labels) != len(self):
                raise ValueError(f"labels has {len(labels)} sequences, but data has {len(self)}")
            for i, (part, length) in enumerate(zip(labels, self.lengths.tolist(), strict=True)):
                if len(part) != length:
                    raise ValueError(f"labels[{i}] has {len(part)} entries for {length} frames")
            labels = np.concatenate(labels)
        flat = integers("labels", labels).reshape(-1)
        if len(flat) != self.n_frames:
            raise ValueError(f"labels has {len(flat)} entries for {self.n_frames} frames")
        return flat if self.rows is None else flat[self.rows]

    def with_features(self, names: Sequence[str]) -> Self:
        """Return the same sequences with the named features, in that order."""
        have = self.feature_names or ()
        if missing := [name for name in names if name not in have]:
            raise ValueError(f"the data lacks the features {missing}; it has {list(have)}")
        columns = [have.index(name) for name in names]
        if isinstance(self._arrays, list):
            picked = type(self)([frames[:, columns] for frames in self], feature_names=names)
        elif self._cube:
            picked = type(self)(self._arrays[..., columns], feature_names=names)
        else:
            picked = type(self)(self.frames[:, columns], self.lengths, feature_names=names)
        picked.ids, picked.rows = self.ids, self.rows
        return picked


def as_sequences(
    data: Data, lengths: ArrayLike | None = None, feature_names: tuple[str, ...] | None = None
) -> Sequences:
    """Return any form of data as `Sequences`, matching named columns to `feature_names`."""
    if type(data) is np.ndarray:
        return Sequences(data, lengths)
    if isinstance(data, Sequences):
        if lengths is not None:
            raise ValueError("lengths cuts one (T, D) array; Sequences are already cut")
        if feature_names is None or data.feature_names in (None, feature_names):
            return data
        return data.with_features(feature_names)
    if feature_names is not None:
        if is_table(data):
            return Sequences(data, lengths, feature_names=feature_names)
        if isinstance(data, list | tuple) and data and is_table(data[0]):
            arrays = [as_sequences(table, None, feature_names).frames for table in data]
            return Sequences(arrays, lengths, feature_names=feature_names)
    return Sequences(data, lengths)


def sample_lengths(n_frames: int | Sequence[int]) -> list[int]:
    """Return the lengths of the sequences to draw."""
    if np.ndim(n_frames) == 0:
        return [count("n_frames", n_frames)]
    return [count(f"n_frames[{i}]", n) for i, n in enumerate(np.asarray(n_frames).tolist())]


def is_table(data: Any) -> bool:
    """Whether `data` has named columns, without importing a table library."""
    return hasattr(type(data), "columns") or hasattr(type(data), "column_names")


def needs_source(data: Any, client: Any) -> bool:
    """Whether the work goes through `mhmm.sources`: on a cluster, or a part at a time."""
    if client is not None or type(data) in (np.ndarray, Sequences):
        return client is not None
    return is_external(data)


def _is_list_of_sequences(data: Any) -> bool:
    """Nested lists of plain numbers are one array, unless they are ragged."""
    if not isinstance(data, list | tuple) or not data:
        return False
    if isinstance(data[0], list | tuple):
        return any(hasattr(item, "__len__") and len(item) != len(data[0]) for item in data)
    return is_table(data[0]) or np.ndim(data[0]) > 0


def _native(name: str, array: Any) -> NDArray[Any]:
    """Return aligned, C-contiguous float32 or float64, copying only if it is neither."""
    if type(array) is np.ndarray and array.dtype in _NATIVE and array.flags.carray:
        return array
    real = real_array(name, array)
    dtype = real.dtype if real.dtype in _NATIVE else np.float64
    return np.require(real, dtype, ["C", "A", "E"])
