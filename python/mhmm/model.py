"""The model type. Its maths is in C++; this file gives it Python's forms of data."""

import os
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from mhmm import _core
from mhmm._arguments import (
    Floats,
    PerFrame,
    Precision,
    Seed,
    count,
    floats,
    integers,
    run_options,
    seed_bits,
)
from mhmm._core import Model as CoreModel
from mhmm._core import Statistics
from mhmm.sequences import Data, as_sequences, needs_source, sample_lengths
lazy from mhmm import sources
lazy from mhmm._display import model_html, model_text
lazy from mhmm.estep import EStep
lazy from mhmm.mstep import MStep
lazy from mhmm.stream import Stream

_FIELDS = ("start", "transitions", "weights", "means", "covariances")
_KEYWORD_FIELDS = ("covariance", "end", "feature_names")


class Decoding(NamedTuple):
    """The likeliest paths, in the form of the data, and their (N,) joint log-probabilities."""

    states: Any
    log_prob: Floats


class Forecast(NamedTuple):
    """State probabilities (N, steps, Q), means (N, steps, D) and covariances (N, steps, D, D)."""

    states: Floats
    mean: Floats
    covariance: Floats


class Model:
    """A hidden Markov model with Gaussian-mixture emissions; a plain mixture has one state.

    It is immutable, and its arguments are its attributes. Calls on data take `lengths` to cut one
    array into sequences, `threads` (by default all cores) and `precision`. Per-frame results come
    in the form of the data: flat, (N, T, ...) or a list.

    Parameters
    ----------
    start, transitions
        (Q,) and (Q, Q) probabilities.
    weights
        (Q, M). A weight of 0 is an absent component.
    means
        (Q, M, D).
    covariances
        (Q, M) spherical, (Q, M, D) diagonal, or (Q, M, D, D) full or tied.
    covariance
        "spherical", "diag", "full", "tied" or "tied-state"; by default read off the shape.
    end
        (Q,): a factor on the last frame's state, in calls on whole sequences.
    feature_names
        With them, the columns of tables are matched by name.

    Examples
    --------
    >>> model = Model([1, 0], [[0.9, 0.1], [0, 1]], [[1], [1]], [[[0]], [[5]]], [[1], [1]])
    >>> model.decode([0.1, -0.3, 4.8, 5.2]).states
    array([0, 0, 1, 1])
    """

    __slots__ = ("_core",)
    _core: _core.Model

    def __init__(
        self,
        start: ArrayLike,
        transitions: ArrayLike,
        weights: ArrayLike,
        means: ArrayLike,
        covariances: ArrayLike,
        *,
        covariance: str | None = None,
        end: ArrayLike | None = None,
        feature_names: Iterable[str] | None = None,
    ) -> None:
        names = [] if feature_names is None else list(feature_names)
        if isinstance(feature_names, str) or not all(isinstance(name, str) for name in names):
            raise TypeError(f"feature_names must be a list of strings, not {feature_names!r}")
        self._core = _core.Model(
            floats("start", start),
            floats("transitions", transitions),
            floats("weights", weights),
            floats("means", means),
            floats("covariances", covariances),
            None if covariance is None else str(covariance),
            None if end is None else floats("end", end),
            names,
        )

    @classmethod
    def _wrap(cls, core: CoreModel) -> Self:
        model = object.__new__(cls)
        model._core = core
        return model

    @property
    def start(self) -> Floats:
        return self._core.start

    @property
    def transitions(self) -> Floats:
        return self._core.transitions

    @property
    def weights(self) -> Floats:
        return self._core.weights

    @property
    def means(self) -> Floats:
        return self._core.means

    @property
    def covariances(self) -> Floats:
        return self._core.covariances

    @property
    def covariance(self) -> str:
        return self._core.covariance

    @property
    def end(self) -> Floats | None:
        return self._core.end

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        return self._core.feature_names

    @property
    def n_states(self) -> int:
        return self._core.n_states

    @property
    def n_mix(self) -> int:
        return self._core.n_mix

    @property
    def n_features(self) -> int:
        return self._core.n_features

    @property
    def n_parameters(self) -> int:
        """The number of free parameters: zeros and absent components don't count."""
        return _core.n_parameters(self._core, ())

    @property
    def stationary(self) -> Floats:
        """(Q,): the long-run share of each state."""
        return _core.stationary(self._core)

    @property
    def full_covariances(self) -> Floats:
        """(Q, M, D, D) matrices, whatever the kind."""
        stored = self.covariances
        if stored.ndim == 4:
            return stored
        return stored.reshape(*stored.shape[:2], -1, 1) * np.eye(self.n_features)

    def score(
        self,
        data: Data,
        lengths: ArrayLike | None = None,
        *,
        threads: int | None = None,
        precision: Precision = "float64",
        client: Any = None,
    ) -> Floats:
        """Return the (N,) log-likelihoods; -inf for an impossible sequence.

        It also takes files, batches and a Dask `client`: see `mhmm.sources.score`.
        """
        if needs_source(data, client):
            options: dict[str, Any] = {"client": client, "threads": threads, "precision": precision}
            return score_all([self], data, lengths, **options)[:, 0]
        core = self._core
        sequences = as_sequences(data, lengths, core.feature_names)
        return _core.score(core, sequences.core, run_options(threads, precision))

    def decode(
        self,
        data: Data,
        lengths: ArrayLike | None = None,
        *,
        threads: int | None = None,
        precision: Precision = "float64",
    ) -> Decoding:
        """Return the Viterbi paths. An impossible sequence gets -1 for every state."""
        core = self._core
        sequences = as_sequences(data, lengths, core.feature_names)
        states, log_prob = _core.decode(core, sequences.core, run_options(threads, precision))
        return Decoding(sequences.like_input(states), log_prob)

    def _per_frame(
        self,
        what: PerFrame,
        data: Data,
        lengths: ArrayLike | None,
        *,
        threads: int | None = None,
        precision: Precision = "float64",
    ) -> Any:
        sequences = as_sequences(data, lengths, self.feature_names)
        options = run_options(threads, precision)
        return sequences.like_input(_core.per_frame(self._core, sequences.core, what, options))

    def posteriors(self, data: Data, lengths: ArrayLike | None = None, **options: Any) -> Any:
        """Return (Q,) state probabilities per frame, given the whole sequence."""
        return self._per_frame("posteriors", data, lengths, **options)

    def filter(self, data: Data, lengths: ArrayLike | None = None, **options: Any) -> Any:
        """Return (Q,) state probabilities per frame, given that frame and the earlier ones."""
        return self._per_frame("filter", data, lengths, **options)

    def frame_scores(self, data: Data, lengths: ArrayLike | None = None, **options: Any) -> Any:
        """Return log p(frame | earlier frames) per frame. Low values are anomalies."""
        return self._per_frame("frame_scores", data, lengths, **options)

    def component_posteriors(
        self, data: Data, lengths: ArrayLike | None = None, **options: Any
    ) -> Any:
        """Return (Q, M) responsibilities per frame, given the whole sequence."""
        return self._per_frame("component_posteriors", data, lengths, **options)

    def log_densities(self, data: Data, lengths: ArrayLike | None = None, **options: Any) -> Any:
        """Return the (Q, M) components' log-densities per frame, without their weights."""
        return self._per_frame("log_densities", data, lengths, **options)

    def state_log_densities(
        self, data: Data, lengths: ArrayLike | None = None, **options: Any
    ) -> Any:
        """Return the log-density of each of the (Q,) states' mixtures per frame."""
        return self._per_frame("state_log_densities", data, lengths, **options)

    def sample(
        self, n_frames: int | Sequence[int], *, seed: Seed = None, threads: int | None = None
    ) -> tuple[Any, Any]:
        """Draw (T, D) frames and their (T,) states. A list of lengths gives two lists."""
        lengths = sample_lengths(n_frames)
        options = run_options(threads, "float64")
        frames, states, _ = _core.sample(self._core, lengths, seed_bits(seed), options)
        if np.ndim(n_frames) == 0:
            return frames, states
        sequences = as_sequences(frames, lengths)
        return sequences.split(frames), sequences.split(states)

    def sample_paths(
        self,
        data: Data,
        n: int,
        *,
        lengths: ArrayLike | None = None,
        seed: Seed = None,
        threads: int | None = None,
    ) -> Any:
        """Draw `n` state paths from the posterior: (n,) states per frame, a column per path."""
        sequences = as_sequences(data, lengths, self.feature_names)
        options = run_options(threads, "float64")
        return sequences.like_input(
            _core.sample_paths(self._core, sequences.core, count("n", n), seed_bits(seed), options)
        )

    def forecast(
        self,
        data: Data,
        steps: int,
        *,
        lengths: ArrayLike | None = None,
        threads: int | None = None,
    ) -> Forecast:
        """Return the distribution of each sequence's next `steps` frames."""
        sequences = as_sequences(data, lengths, self.feature_names)
        options = run_options(threads, "float64")
        return Forecast(*_core.forecast(self._core, sequences.core, count("steps", steps), options))

    def stream(self, lag: int = 0) -> Stream:
        """Return a `Stream` that filters frames as they come, or smooths `lag` frames behind."""
        return Stream(self, lag)

    def statistics(
        self, data: Data, lengths: ArrayLike | None = None, **options: Any
    ) -> Statistics:
        """Return the E-step's sums, which add with `+`. It takes the options of `mhmm.em.EStep`."""
        return EStep(as_sequences(data, lengths, self.feature_names), **options)(self)

    def update(self, statistics: Statistics, **options: Any) -> Model:
        """Return the model after an M-step. It takes the options of `mhmm.em.MStep`."""
        return MStep(**options)(self, statistics)

    def replace(self, **fields: Any) -> Self:
        """Return a copy with some arguments changed. New covariances may have another shape."""
        arguments = {name: getattr(self, name) for name in _FIELDS + _KEYWORD_FIELDS}
        if np.ndim(fields.get("covariances", self.covariances)) != self.covariances.ndim:
            arguments["covariance"] = None
        return type(self)(**(arguments | fields))

    def reorder(self, order: ArrayLike) -> Self:
        """Return a copy whose state i is this model's state `order[i]`."""
        old = integers("order", order)
        if old.ndim != 1 or sorted(old.tolist()) != list(range(self.n_states)):
            raise ValueError(f"order must hold each of 0 to {self.n_states - 1} once, not {old}")
        fields = {name: getattr(self, name)[old] for name in _FIELDS}
        fields["transitions"] = fields["transitions"][:, old]
        return self.replace(**fields, end=None if self.end is None else self.end[old])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write versioned JSON, exact to the bit. An existing file is replaced atomically."""
        _core.save(self._core, path)

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _FIELDS + _KEYWORD_FIELDS}

    def __setstate__(self, arguments: dict[str, Any]) -> None:
        Model.__init__(self, **arguments)

    def __repr__(self) -> str:
        return model_text(self)

    def _repr_html_(self) -> str:
        return model_html(self)


def load(path: str | os.PathLike[str]) -> Model:
    """Read a model that `Model.save` or the C++ `mhmm::save` wrote."""
    return Model._wrap(_core.load(path))


def score_all(
    models: Iterable[Model],
    data: Data,
    lengths: ArrayLike | None = None,
    *,
    threads: int | None = None,
    precision: Precision = "float64",
    client: Any = None,
) -> Floats:
    """Return the (N, number of models) log-likelihoods, in one pass over the data.

    Examples
    --------
    >>> low, high = (Model([1], [[1]], [[1]], [[[mean]]], [[1]]) for mean in (0, 5))
    >>> score_all([low, high], [np.zeros(3), np.full(4, 5.0)]).argmax(axis=1)
    array([0, 1])
    """
    if needs_source(data, client):
        return sources.score(
            models, data, lengths=lengths, client=client, threads=threads, precision=precision
        ).log_likelihood
    cores = [model._core for model in models]
    names = {core.feature_names for core in cores}
    if len(names) > 1:  # each model picks its own columns
        columns = [
            Model._wrap(core).score(data, lengths, threads=threads, precision=precision)
            for core in cores
        ]
        return np.column_stack(columns)
    sequences = as_sequences(data, lengths, next(iter(names), None))
    return _core.score_all(cores, sequences.core, run_options(threads, precision))
