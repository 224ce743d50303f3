"""Conjugate priors, as pseudo-counts."""

import dataclasses
import math
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from mhmm._arguments import Floats, floats
from mhmm.model import Model


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Priors:
    """Pseudo-counts that each update adds to the data's. Each is a number or an array.

    An array is broadcast to the shape below. With r the responsibilities and n their sum::

        mean       = (sum of r x + mean_count * means) / (n + mean_count)
        covariance = (sum of r (x - mean)(x - mean)' + mean_count (mean - means)(mean - means)'
                      + scatter) / (n + covariance_count)

    Parameters
    ----------
    start, transitions, weights
        (Q,), (Q, Q) and (Q, M) counts: a Dirichlet's parameters less 1. Zeros stay zero.
    means, mean_count
        (Q, M, D) means to pull toward, and (Q, M) frames' worth of pull.
    scatter, covariance_count
        In the shape of the covariances, and (Q, M). A number s means s I, and for full
        covariances a (D,) array is a diagonal. A tied covariance sums those of its components.

    Examples
    --------
    >>> import mhmm
    >>> mhmm.fit([1.0, 2.0, 3.0], 1, priors=Priors(means=0, mean_count=3)).model.means
    array([[[1.]]])
    """

    start: ArrayLike | None = None
    transitions: ArrayLike | None = None
    weights: ArrayLike | None = None
    means: ArrayLike | None = None
    mean_count: ArrayLike | None = None
    scatter: ArrayLike | None = None
    covariance_count: ArrayLike | None = None

    @classmethod
    def from_model(cls, model: Model, strength: float = 16) -> Self:
        """Return priors whose mode is `model`, to adapt it to a little new data (MAP adaptation).

        Each component, each row of transitions and the start count as `strength` frames.
        """
        if not 0 <= strength < math.inf:
            raise ValueError(f"strength must be finite and at least 0, not {strength!r}")
        n_mix = np.count_nonzero(model.weights, axis=1, keepdims=True)
        return cls(
            start=strength * model.start,
            transitions=strength * model.transitions,
            weights=strength * n_mix * model.weights,
            means=model.means,
            mean_count=strength,
            scatter=strength * model.covariances,
            covariance_count=strength,
        )

    def _values(self) -> dict[str, Floats | None]:
        given = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        return {
            name: None if value is None else floats(f"priors.{name}", value)
            for name, value in given.items()
        }

    @property
    def _are_numbers(self) -> bool:
        """Whether the priors treat all states and components alike."""
        return all(value is None or value.size == 1 for value in self._values().values())

    def _arrays(self, sizes: tuple[int, int, int], kind: str) -> list[Floats | None]:
        """Return the fields for a model of (Q, M, D) = `sizes`, in the order of the C++ struct."""
        n_states, _, n_features = sizes
        components = sizes[:2]
        values = self._values()
        scatter = {"spherical": components, "diag": sizes}.get(kind, (*sizes, n_features))
        if len(scatter) == 4 and values["scatter"] is not None and values["scatter"].ndim == 1:
            scatter = sizes
        shapes = (n_states,), (n_states,) * 2, components, sizes, components, scatter, components
        return [
            _spread(name, value, shape)
            for (name, value), shape in zip(values.items(), shapes, strict=True)
        ]


def _spread(name: str, value: Floats | None, shape: tuple[int, ...]) -> Floats | None:
    if value is None or value.ndim == 0:
        return value
    try:
        return np.broadcast_to(value, shape)
    except ValueError:
        raise ValueError(
            f"priors.{name} has shape {value.shape}, but the model needs a number or {shape}"
        ) from None
