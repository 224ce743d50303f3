"""Scripts pass the same arrays in a loop, and comparing bytes costs less than factorising them."""

import functools
from typing import Any

import numpy as np

from mhmm.matlab._arguments import array
from mhmm.matlab._conversion import to_model
from mhmm.model import Model

_MAX_MODELS = 64
#: A model given by more values than this is not remembered.
_MAX_VALUES = 2**17

_NAMES = ("prior", "transmat", "mu", "Sigma", "mixmat")
_FLOAT64 = np.dtype(np.float64)


def recent_model(*arguments: Any) -> Model:
    """Return `to_model(*arguments)`, reusing the last one that had the same values."""
    parts = [
        part if type(part) is np.ndarray and part.dtype is _FLOAT64 else array(name, part)
        for name, part in zip(_NAMES, arguments, strict=True)
    ]
    _, transmat, mu, Sigma, _ = parts
    if transmat.size + mu.size + Sigma.size > _MAX_VALUES:
        return to_model(*parts)
    key = [(part.tobytes("A"), part.flags.fnc, part.shape) for part in parts]
    slot = _slot(key[2][0])
    entry = slot[0]
    if entry is None or entry[0] != key:
        entry = slot[0] = key, to_model(*parts)
    return entry[1]


@functools.lru_cache(maxsize=_MAX_MODELS)
def _slot(means: bytes) -> list[tuple[object, Model] | None]:
    """Holds the last model with these means, which are quicker to hash than `Sigma`."""
    return [None]
