"""Scripts pass the same arrays in a loop, and comparing bytes costs less than factorising them."""

import functools
from collections.abc import Callable
from typing import Any

from mhmm.matlab._arguments import array
from mhmm.matlab._conversion import to_model
from mhmm.model import Model

_MAX_MODELS = 64
#: A model given by more values than this is not remembered.
_MAX_VALUES = 2**17
#: At most this many of the means pick the slot of a model.
_KEY_VALUES = 64

#: Given equal sizes, this compares bytes with an array without copying it.
_holds: Callable[[bytes, Any], bool] = bytes.startswith


def recent_model(prior: Any, transmat: Any, mu: Any, Sigma: Any, mixmat: Any) -> Model:
    """Return `to_model` of the arguments, reusing the last one that had the same values."""
    prior, transmat = array("prior", prior), array("transmat", transmat)
    mu, Sigma, mixmat = array("mu", mu), array("Sigma", Sigma), array("mixmat", mixmat)
    if transmat.size + mu.size + Sigma.size > _MAX_VALUES:
        return to_model(prior, transmat, mu, Sigma, mixmat)
    # The two large arrays are read in the order of their memory, which the key then records.
    means, matrices = mu.ravel("A"), Sigma.ravel("A")
    key = (
        (prior.shape, transmat.shape, mixmat.shape, mu.shape, Sigma.shape),
        (prior.tobytes(), transmat.tobytes(), mixmat.tobytes(), mu.strides, Sigma.strides),
    )
    slot = _slot(means[:: 1 + mu.size // _KEY_VALUES].tobytes())
    last = slot[0]
    if last is None or not (
        last[0] == key and _holds(last[1], means) and _holds(last[2], matrices)
    ):
        model = to_model(prior, transmat, mu, Sigma, mixmat)
        last = slot[0] = key, means.tobytes(), matrices.tobytes(), model
    return last[3]


@functools.lru_cache(maxsize=_MAX_MODELS)
def _slot(means: bytes) -> list[tuple[object, bytes, bytes, Model] | None]:
    """Holds the last model that had these among its means."""
    return [None]
