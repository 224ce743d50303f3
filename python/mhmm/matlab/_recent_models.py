"""Scripts pass the same arrays in a loop, and comparing bytes costs less than factorising them."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from mhmm.matlab._arguments import array
from mhmm.matlab._conversion import to_model
from mhmm.model import Model

_MAX_MODELS = 64
#: A model given by more values than this is not remembered.
_MAX_VALUES = 2**17
#: At most this many of the means pick the slot of a model.
_KEY_VALUES = 64

_NAMES = ("prior", "transmat", "mu", "Sigma", "mixmat")
_FLOAT64 = np.dtype(np.float64)
#: Given equal sizes, this compares bytes with an array without copying it.
_holds: Callable[[bytes, Any], bool] = bytes.startswith


def recent_model(*arguments: Any) -> Model:
    """Return `to_model(*arguments)`, reusing the last one that had the same values."""
    parts = [
        part if type(part) is np.ndarray and part.dtype is _FLOAT64 else array(name, part)
        for name, part in zip(_NAMES, arguments, strict=True)
    ]
    _, transmat, mu, Sigma, _ = parts
    if transmat.size + mu.size + Sigma.size > _MAX_VALUES:
        return to_model(*parts)
    layouts = [(part.shape, part.flags.fnc) for part in parts]
    values = [part.ravel("A") for part in parts]
    slot = _slot(values[2][:: 1 + mu.size // _KEY_VALUES].tobytes())
    entry = slot[0]
    if entry is None or entry[0] != layouts or not all(map(_holds, entry[1], values)):
        entry = slot[0] = layouts, [part.tobytes() for part in values], to_model(*parts)
    return entry[2]


@functools.lru_cache(maxsize=_MAX_MODELS)
def _slot(means: bytes) -> list[tuple[object, list[bytes], Model] | None]:
    """Holds the last model that had these among its means."""
    return [None]
