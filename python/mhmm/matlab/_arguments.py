"""MATLAB's numbers, vectors, options and data, as typed in Python or as `loadmat` gives them."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mhmm._arguments import Floats, count, real_array
from mhmm.sequences import Sequences

_FLOAT64 = np.dtype(np.float64)
_KINDS_BY_LETTER = {"f": "full", "d": "diag", "s": "spherical"}


def array(name: str, values: Any) -> Floats:
    """Return float64 in whatever layout it came; None is `[]`."""
    if type(values) is np.ndarray and values.dtype is _FLOAT64:
        return values
    if values is None:
        return np.empty((0, 0))
    if hasattr(values, "toarray"):  # a sparse matrix
        values = values.toarray()
    return real_array(name, values).astype(np.float64, copy=False)


def vector(name: str, values: Any) -> Floats:
    """Return a row or a column with one axis."""
    given = array(name, values)
    if not given.size or max(given.shape, default=1) != given.size:
        raise ValueError(f"{name} must be a row or a column, not of shape {given.shape}")
    return given.ravel()


def number(name: str, value: Any) -> float:
    """Return a scalar, which may come as a 1 x 1 matrix."""
    given = array(name, value)
    if given.size != 1 or math.isnan(given.item()):
        raise ValueError(f"{name} must be one number, not {value!r}")
    return float(given.item())


def whole(name: str, value: Any, least: int = 1) -> int:
    """Return a count, which MATLAB stores as a float."""
    given = number(name, value)
    if not given.is_integer():
        raise ValueError(f"{name} must be a whole number, not {given}")
    return count(name, int(given), least)


def word(name: str, value: Any) -> str:
    """Return a string, which may come in an array, in lower case."""
    given = np.asarray(value)
    if given.size != 1 or not isinstance(given.item(), str):
        raise TypeError(f"{name} must be a string, not {value!r}")
    return str(given.item()).lower()


def covariance_kind(cov_type: Any) -> str:
    """Return the `Model`'s name for a `cov_type`."""
    given = word("cov_type", cov_type)
    if given in ("tied", "tied-state"):
        return given
    if given[:1] not in _KINDS_BY_LETTER:
        raise ValueError(
            f"cov_type must be 'full', 'diag', 'spherical', 'tied' or 'tied-state', not {given!r}"
        )
    return _KINDS_BY_LETTER[given[0]]


def keywords(function: str, given: Mapping[str, Any], /, **defaults: Any) -> dict[str, Any]:
    """Return the defaults, overridden by options whose names may be in any letter case."""
    names = {name.lower(): name for name in defaults}
    chosen: dict[str, Any] = {}
    for key, value in given.items():
        name = names.get(key.lower())
        if name is None:
            raise TypeError(f"{function}() has no option {key!r}; it has {', '.join(defaults)}")
        if name in chosen:
            raise TypeError(f"{function}() got the option {name} twice")
        chosen[name] = value
    return defaults | chosen


def full_rank(values: NDArray[Any], rank: int) -> NDArray[Any]:
    """Restore the trailing axes of length 1 that MATLAB drops."""
    return values.reshape(values.shape + (1,) * (rank - values.ndim))


def read_data(data: Any, n_features: int | None = None, name: str = "data") -> Sequences:
    """Return (O, T), (O, T, N) or a cell array of (O, T_i). Fortran order is not copied."""
    if isinstance(data, Sequences):
        return data
    if isinstance(data, np.ndarray):
        if data.dtype != object:
            return Sequences(_frames_first(name, data, n_features, 3))
        cells = data.ravel(order="F").tolist()
    elif _is_cell_array(data, n_features):
        cells = data
    else:
        return Sequences(_frames_first(name, data, n_features, 3))
    if not cells:
        raise ValueError(f"{name} holds no sequences")
    n_features = _frames_first(f"{name}[0]", cells[0], n_features, 2).shape[1]
    return Sequences(
        [
            np.ascontiguousarray(cell.T)
            if type(cell) is np.ndarray and cell.ndim == 2 and len(cell) == n_features and cell.size
            else _frames_first(f"{name}[{i}]", cell, n_features, 2)
            for i, cell in enumerate(cells)
        ]
    )


def _is_cell_array(data: Any, n_features: int | None) -> bool:
    """A list of rows is a matrix, unless one row is a whole sequence."""
    if not isinstance(data, list | tuple) or not data:
        return False
    return real_array("data[0]", data[0]).ndim >= (1 if n_features == 1 else 2)


def _frames_first(name: str, values: Any, n_features: int | None, max_rank: int) -> NDArray[Any]:
    is_plain = type(values) is np.ndarray and values.dtype is _FLOAT64
    matrix = given = values if is_plain else real_array(name, values)
    if given.ndim < 2:  # a row, unless it is the one column that `data[:, t]` gives
        matrix = given.reshape((-1, 1) if given.size == n_features else (1, -1))
    if not matrix.size:
        raise ValueError(f"{name} is empty: it has shape {given.shape}")
    if matrix.ndim > max_rank or n_features not in (None, len(matrix)):
        raise ValueError(
            f"{name} must have shape ({n_features or 'O'}, T), with a row per feature and "
            f"a column per frame, not {given.shape}"
        )
    return matrix.T


def read_matrix(data: Any, n_features: int | None = None, name: str = "data") -> Sequences:
    """Return the frames of any form of data as one sequence."""
    sequences = read_data(data, n_features, name)
    return Sequences(sequences.frames)
