"""What `fit` needs of its data, whether that is in memory, in files or on a cluster."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from mhmm import _core
from mhmm._arguments import Floats, Integers, Precision, floats, run_options
from mhmm.estep import EStep, Method
from mhmm.model import Model
from mhmm.sequences import Data, Sequences, as_sequences, needs_source
from mhmm.spans import sample_spans
lazy from mhmm import sources
lazy from mhmm.sources.fingerprint import fingerprint_in_memory


class TrainingData(Protocol):
    @property
    def n_frames(self) -> int: ...
    @property
    def n_features(self) -> int: ...
    @property
    def feature_names(self) -> tuple[str, ...] | None: ...
    @property
    def variance_floor(self) -> Floats | None:
        """(D,), or None if the statistics bring the floor of all the data."""

    def sample(self, max_frames: int, seed: int, extra: Integers | None = None) -> EStep:
        """Return the frames of `mhmm.spans.sample_spans`, with their labels and weights."""

    def scan[T](self, function: Callable[..., T], *arguments: Any) -> list[T]:
        """Return `function(e_step, first_frame, *arguments)` of each part of the data, in order."""

    def e_step(
        self, method: Method, covariance: str | None
    ) -> Callable[[Model], _core.Statistics]: ...

    def log_likelihood(self, model: Model) -> float:
        """Return the weighted sum of the sequences' scores, whatever their labels."""

    def fingerprint(self) -> str: ...


class InMemory:
    """`Sequences` as `TrainingData`."""

    __slots__ = (
        "_labels",
        "_options",
        "_precision",
        "_threads",
        "_weights",
        "feature_names",
        "sequences",
    )
    variance_floor = None

    def __init__(
        self,
        sequences: Sequences,
        labels: Any,
        weights: ArrayLike | None,
        threads: int | None,
        precision: Precision,
    ) -> None:
        self.sequences = sequences
        self.feature_names = sequences.feature_names
        self._labels = labels
        self._weights = None if weights is None else checked_weights(weights, len(sequences))
        self._threads = threads
        self._precision: Precision = precision
        self._options = run_options(threads, precision)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    @property
    def n_frames(self) -> int:
        return self.sequences.n_frames

    @property
    def n_features(self) -> int:
        return self.sequences.n_features

    def e_step(self, method: Method = "baum-welch", covariance: str | None = None) -> EStep:
        return EStep(
            self.sequences,
            labels=self._labels,
            sequence_weights=self._weights,
            method=method,
            covariance=covariance,
            threads=self._threads,
            precision=self._precision,
        )

    def log_likelihood(self, model: Model) -> float:
        scores = _core.score(model._core, self.sequences.core, self._options)
        if self._weights is not None:
            scores = scores[self._weights > 0] * self._weights[self._weights > 0]
        return float(scores[0] if len(scores) == 1 else scores.sum())

    def sample(self, max_frames: int, seed: int, extra: Integers | None = None) -> EStep:
        whole = self.e_step()
        if self.n_frames <= max_frames:
            return whole
        spans = sample_spans(self.sequences.lengths, max_frames, seed, self._weights, extra)
        return pick_frames(whole, spans.frames, self._threads, self._precision)

    def scan[T](self, function: Callable[..., T], *arguments: Any) -> list[T]:
        return [function(self.e_step(), 0, *arguments)]

    def fingerprint(self) -> str:
        return fingerprint_in_memory(self.e_step())


def pick_frames(data: EStep, frames: Integers, threads: int | None, precision: Precision) -> EStep:
    """Return a copy of some frames, in rising order. Those of one sequence stay one sequence."""
    sequences = data.sequences
    values, owners = _core.gather(sequences.core, frames)
    firsts = np.flatnonzero(np.diff(owners, prepend=-1))
    return EStep(
        Sequences(values, np.diff(firsts, append=len(frames))),
        labels=None if data.labels is None else data.labels[frames],
        sequence_weights=(
            None if data.sequence_weights is None else data.sequence_weights[owners[firsts]]
        ),
        threads=threads,
        precision=precision,
    )


def checked_weights(weights: ArrayLike, n_sequences: int) -> Floats:
    values = floats("sequence_weights", weights)
    if values.shape != (n_sequences,):
        raise ValueError(f"sequence_weights must have shape ({n_sequences},), not {values.shape}")
    if (bad := np.flatnonzero(~((values >= 0) & np.isfinite(values)))).size:
        raise ValueError(
            f"sequence_weights[{bad[0]}] must be finite and not negative, but is {values[bad[0]]}"
        )
    if not values.any():
        raise ValueError("sequence_weights are all 0, so there is nothing to fit")
    return values


def open_data(
    data: Data,
    lengths: ArrayLike | None,
    labels: Any,
    sequence_weights: ArrayLike | None,
    feature_names: tuple[str, ...] | None,
    client: Any,
    threads: int | None,
    precision: Precision,
) -> AbstractContextManager[TrainingData]:
    if needs_source(data, client):
        return sources.open_source(
            data,
            lengths=lengths,
            labels=labels,
            sequence_weights=sequence_weights,
            feature_names=feature_names,
            client=client,
            threads=threads,
            precision=precision,
        )
    sequences = as_sequences(data, lengths, feature_names)
    return InMemory(sequences, labels, sequence_weights, threads, precision)
