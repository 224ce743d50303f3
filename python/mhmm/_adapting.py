"""What the hmmlearn and scikit-learn adapters share: attributes as a `Model`, and arguments."""

import math
from typing import Any

import numpy as np

from mhmm import _core
from mhmm._arguments import Floats, count, floats
from mhmm.model import Model
from mhmm.mstep import MStep

COVARIANCE_TYPES = ("spherical", "diag", "full", "tied")


class EditableModel:
    """A `Model` made from attributes that may be assigned, or edited in place, at any time."""

    _cached: tuple[object, Model] | None = None

    def _watched(self) -> tuple[object, list[Any]]:
        """Return the settings and the arrays that the model depends on."""
        raise NotImplementedError

    def _build(self) -> Model:
        raise NotImplementedError

    def to_model(self) -> Model:
        """Return the current parameters as a `mhmm.Model`, to save, stream, forecast or plot."""
        # Comparing bytes is many times cheaper than checking and factorising them again.
        settings, values = self._watched()
        try:
            arrays = [np.asarray(value, np.float64) for value in values]
        except TypeError, ValueError:
            return self._build()  # which names the attribute
        key = settings, [(array.shape, array.tobytes()) for array in arrays]
        cached = self._cached
        if cached is None or cached[0] != key:
            cached = self._cached = key, self._build()
        return cached[1]

    def __getstate__(self) -> dict[str, Any]:
        state: Any = super().__getstate__()
        return {name: value for name, value in state.items() if name != "_cached"}


class ExactStep:
    """The textbook M-step, until a covariance collapses or falls below `least_variance`.

    That step and all later ones have the safeguards.
    """

    def __init__(self, guarded: MStep, textbook: MStep | None, least_variance: float = 0) -> None:
        self.guarded = guarded
        self._textbook = textbook
        self._least_variance = least_variance

    def __call__(self, model: Model, statistics: _core.Statistics) -> Model:
        if self._textbook is not None:
            try:
                updated = self._textbook(model, statistics)
            except _core.CollapseError:
                pass
            else:
                if not self._least_variance or _variances(updated).min() >= self._least_variance:
                    return updated
            self._textbook = None
        return self.guarded(model, statistics)


def _variances(model: Model) -> Floats:
    stored = model.covariances
    return stored.diagonal(axis1=2, axis2=3) if stored.ndim == 4 else stored


def covariance_type(value: Any) -> str:
    if value not in COVARIANCE_TYPES:
        raise ValueError(f"covariance_type must be one of {COVARIANCE_TYPES}, not {value!r}")
    return str(value)


def covariance_shape(kind: str, n_features: int) -> tuple[int, ...]:
    """Return the shape of one component's covariance."""
    return (n_features,) * {"spherical": 0, "diag": 1}.get(kind, 2)


def shaped(name: str, values: Any, shape: tuple[int, ...]) -> Floats:
    array = floats(name, values)
    if array.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, not {array.shape}")
    return array


def relative_weights(name: str, values: Any, size: int) -> Floats:
    array = shaped(name, values, (size,))
    if not (np.isfinite(array).all() and (array >= 0).all() and array.any()):
        raise ValueError(f"{name} must be finite, not negative, and not all zero")
    return array


def probabilities(name: str, values: Any, size: int) -> Floats:
    array = relative_weights(name, values, size)
    if abs(array.sum() - 1) > 0.002:  # the rounding that `Model` allows
        raise ValueError(f"{name} must sum to 1, not {array.sum():g}")
    return array.copy()


def not_negative(name: str, value: Any) -> float:
    number = floats(name, value)
    if number.ndim or not number >= 0:
        raise ValueError(f"{name} must be a number of at least 0, not {value!r}")
    return float(number)


def draw_seed(random_state: Any) -> int:
    """Return a seed from scikit-learn's `random_state`, where None is NumPy's global generator."""
    if random_state is None or random_state is np.random:
        return int(np.random.randint(2**31 - 1))  # noqa: NPY002
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31 - 1))
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31 - 1))
    return count("random_state", random_state, 0)


def aic(log_likelihood: float, n_parameters: int) -> float:
    return 2 * n_parameters - 2 * log_likelihood


def bic(log_likelihood: float, n_parameters: int, n_frames: int) -> float:
    return n_parameters * math.log(n_frames) - 2 * log_likelihood
