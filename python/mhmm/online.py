"""Stepwise EM: a model that follows new data."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mhmm._arguments import Precision
from mhmm._core import Statistics
from mhmm.em import MStep
from mhmm.estep import Method
from mhmm.model import Model
from mhmm.sequences import Data

#: By default the first model counts as a full memory of batches, but as no more than this many.
_MOST_INITIAL_BATCHES = 10


class OnlineEM:
    """Updates a model batch by batch, from running statistics in which old data fades.

    Each update multiplies the statistics by `1 - forget`, adds those of the new batch under the
    current model, and makes one M-step. Memory is constant, and the object can be pickled.

    Parameters
    ----------
    model
        Where to start. Its zeros are the topology.
    forget
        The share of the past that each update drops: the model remembers about `1 / forget`
        batches. 0 keeps everything; 1 makes a plain EM step on each batch.
    initial_frames
        How many frames `model` counts as, so that one odd batch cannot undo its training. By
        default `1 / forget` times the first batch, and at most 10 times. 0 gives it no weight.
    method, threads, precision
        As in `mhmm.fit`.
    **update_options
        Those of `Model.update`: `fixed`, `regularize`, `priors` and the rest.

    Attributes
    ----------
    model
        The current model.
    log_likelihood
        Of the last batch, under the model from before it; NaN before the first.
    statistics
        The running statistics; None before the first batch.
    n_updates
        The number of batches so far.

    Examples
    --------
    >>> online = OnlineEM(Model([1], [[1]], [[1]], [[[0]]], [[1]]), forget=0.5)
    >>> for _ in range(20):
    ...     model = online.update([2.0, 3.0, 4.0])
    >>> online.model.means.round(2)
    array([[[3.]]])
    """

    def __init__(
        self,
        model: Model,
        forget: float = 0.1,
        *,
        initial_frames: float | None = None,
        method: Method = "baum-welch",
        threads: int | None = None,
        precision: Precision = "float64",
        **update_options: Any,
    ) -> None:
        if not isinstance(model, Model):
            raise TypeError(f"model must be an mhmm.Model, not {type(model).__name__}")
        if not 0 <= forget <= 1:
            raise ValueError(f"forget must be between 0 and 1, not {forget!r}")
        if initial_frames is not None and not 0 <= initial_frames < math.inf:
            raise ValueError(f"initial_frames must be finite and at least 0, not {initial_frames}")
        MStep(**update_options)  # refuses bad options now, not at the first batch
        self.model = model
        self.forget = float(forget)
        self.log_likelihood = math.nan
        self.statistics: Statistics | None = None
        self.n_updates = 0
        self._initial_frames = initial_frames
        self._update_options = update_options
        self._expect_options = {
            "method": method,
            "threads": threads,
            "precision": precision,
            "covariance": update_options.get("covariance"),
        }

    def update(
        self,
        data: Data,
        lengths: ArrayLike | None = None,
        *,
        labels: Any = None,
        sequence_weights: ArrayLike | None = None,
    ) -> Model:
        """Learn from a batch of whole sequences and return the new model.

        A batch that raises an error changes nothing.
        """
        batch = self.model.statistics(
            data, lengths, labels=labels, sequence_weights=sequence_weights, **self._expect_options
        )
        past = self._first_memory(batch) if self.statistics is None else self.statistics
        total = batch if past is None or self.forget == 1 else past * (1 - self.forget) + batch
        self.model = self.model.update(total, **self._update_options)
        self.statistics = total
        self.log_likelihood = batch.log_likelihood
        self.n_updates += 1
        return self.model

    def _first_memory(self, batch: Statistics) -> Statistics | None:
        """Return statistics whose M-step gives the model back, shared equally among its states."""
        model, n_frames = self.model, self._initial_frames
        if n_frames is None:
            n_frames = batch.n_frames / max(self.forget, 1 / _MOST_INITIAL_BATCHES)
        if n_frames == 0 or batch.n_frames == 0:
            return None
        n_sequences = batch.n_sequences * n_frames / batch.n_frames
        counts = model.weights * n_frames / model.n_states
        second = model.full_covariances * counts[..., None, None]
        return Statistics(
            log_likelihood=0.0,
            n_frames=n_frames,
            n_sequences=n_sequences,
            start=model.start * n_sequences,
            transitions=model.transitions * n_frames / model.n_states,
            counts=counts,
            centres=model.means,
            first=np.zeros_like(model.means),
            second=second if batch.second.ndim == 4 else second.diagonal(axis1=2, axis2=3),
            variance_floor=batch.variance_floor,
        )

    def __repr__(self) -> str:
        return f"<OnlineEM: forget={self.forget}, {self.n_updates} updates>"
