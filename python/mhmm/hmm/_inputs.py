"""hmmlearn's conventions for data and for the shapes of priors."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mhmm._arguments import Floats, floats, real_array
from mhmm.sequences import Sequences, as_sequences, is_table


def read(X: Any, lengths: ArrayLike | None, names: Any = None) -> Sequences:
    """Return `X` as sequences, with named columns in the order of `names`."""
    if lengths is not None:
        lengths = np.atleast_1d(lengths)
    if type(X) is np.ndarray:
        return Sequences(X, lengths)
    if is_table(X):  # every column is a feature
        columns = list(X.column_names if hasattr(type(X), "column_names") else X.columns)
        named = all(isinstance(column, str) for column in columns)
        distinct = len(set(columns)) == len(columns)
        X = Sequences(
            real_array("X", X), lengths, feature_names=columns if named and distinct else None
        )
        lengths = None
    elif isinstance(X, list | tuple) and X and np.ndim(X[0]) < 2:  # a list of frames
        X = real_array("X", X)
    sequences = as_sequences(X, lengths)
    have = sequences.feature_names
    if names is None or have is None or _same_positions(list(names), have):
        return sequences
    return sequences.with_features(list(names))


def _same_positions(wanted: list[str], have: tuple[str, ...]) -> bool:
    """Whether the columns were at most renamed, and none moved."""
    return len(wanted) == len(have) and all(
        new == old or new not in wanted for old, new in zip(wanted, have, strict=True)
    )


def spread(name: str, values: ArrayLike, shape: tuple[int, ...], axis: int = 0) -> Floats:
    """Broadcast a prior. A vector that doesn't fit the last axis has an entry along `axis`."""
    array = floats(name, values)
    if array.shape == shape[axis : axis + 1] and array.shape != shape[-1:]:
        array = array.reshape(-1, *[1] * (len(shape) - axis - 1))
    try:
        return np.broadcast_to(array, shape)
    except ValueError:
        raise ValueError(f"{name} has shape {array.shape}, which doesn't fit {shape}") from None


def same_for_all_features(name: str, values: Floats) -> Floats:
    """Drop the last axis of a prior's weight, which is one number for a whole component."""
    if (values != values[..., :1]).any():
        raise ValueError(f"{name} must be the same for all the features of a component")
    return values[..., 0]
