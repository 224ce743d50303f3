"""What `fit` needs of data that is not in memory, the same for shards here and on a cluster."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mhmm import _core
from mhmm._arguments import Floats, Integers, Precision
from mhmm.estep import EStep, Method
from mhmm.model import Model
from mhmm.sequences import Sequences
from mhmm.sources.fingerprint import fingerprint
from mhmm.sources.local import LocalShards
from mhmm.sources.shard import Shard
from mhmm.spans import sample_spans
lazy from mhmm.sources.cluster import ClusterShards


class Source:
    """Sharded data, open for passes over it. `open_source` makes one."""

    def __init__(
        self,
        shards: LocalShards | ClusterShards,
        sequence_weights: Floats | None,
        *,
        threads: int | None,
        shard_threads: int | None,
        precision: Precision,
    ) -> None:
        self._shards, self._weights = shards, sequence_weights
        self._threads, self._shard_threads, self._precision = threads, shard_threads, precision
        self.lengths = shards.lengths
        self.n_frames = int(shards.lengths.sum())
        self.n_sequences = len(shards.lengths)
        self.n_features = shards.outline.n_features
        self.feature_names = shards.outline.names

    def e_step(
        self, method: Method = "baum-welch", covariance: str | None = None
    ) -> Callable[[Model], _core.Statistics]:
        """Return the function from a model to its statistics on all the data."""
        options = {
            "method": method,
            "covariance": covariance,
            "threads": self._shard_threads,
            "precision": self._precision,
        }
        return lambda model: self._shards.sum(Shard.statistics, model, options)

    def log_likelihood(self, model: Model) -> float:
        """Return the weighted sum of the sequences' scores, whatever their labels."""
        return self._shards.sum(Shard.log_likelihood, model, self._shard_threads, self._precision)

    def sample(self, max_frames: int, seed: int, extra: Integers | None = None) -> EStep:
        """Return the frames from across the data that the search would take of it in memory."""
        spans = sample_spans(self.lengths, max_frames, seed, self._weights, extra)
        frames, labels = self._gather(spans.starts, spans.sizes)
        owners, firsts = np.unique(spans.sequences, return_index=True)
        return EStep(
            Sequences(frames, np.add.reduceat(spans.sizes, firsts)),
            labels=labels,
            sequence_weights=None if self._weights is None else self._weights[owners],
            threads=self._threads,
            precision=self._precision,
        )

    def scan[T](self, function: Callable[..., T], *arguments: Any) -> list[T]:
        """Return `function(e_step, first_frame, *arguments)` of each shard, in order."""
        options = {"threads": self._shard_threads, "precision": self._precision}
        return self._shards.map(_scan, function, options, arguments)

    @functools.cached_property
    def variance_floor(self) -> Floats:
        """(D,): to the bit what the same data would give in memory."""
        positions = _core.floor_sample(self.n_frames)
        sample = Sequences(self._gather(positions, np.ones_like(positions))[0])
        floor = np.array(_core.floor_of_sample(sample.core, self.n_frames))
        undecided = np.flatnonzero(floor == 0)
        if undecided.size and len(positions) < self.n_frames:
            by_shard = self._shards.map(_least_values, undecided)
            for feature, values in zip(undecided, zip(*by_shard, strict=True), strict=True):
                if (least := _least(np.concatenate(values))).size:
                    floor[feature] = _core.variance_floor(Sequences(least).core)[0]
        return floor

    def fingerprint(self) -> str:
        """Return a digest of the frames, labels and weights."""
        return fingerprint(self._shards.sum(Shard.digest), self.lengths, self._weights)

    def _gather(self, starts: Integers, lengths: Integers) -> tuple[NDArray[Any], Integers | None]:
        """Return the frames and labels of some spans, which rise and stay within sequences."""
        frames, labels = zip(*self._shards.map(Shard.spans, starts, lengths), strict=True)
        return np.concatenate(frames), None if labels[0] is None else np.concatenate(labels)


def _scan[T](
    shard: Shard, function: Callable[..., T], options: dict[str, Any], arguments: tuple[Any, ...]
) -> T:
    return function(shard.e_step(options), shard.place.frame, *arguments)


def _least_values(shard: Shard, features: Integers) -> list[NDArray[Any]]:
    return [_least(shard.sequences.frames[:, feature]) for feature in features]


def _least(values: NDArray[Any]) -> NDArray[Any]:
    return np.unique(values[np.isfinite(values)])[: _core.FLOOR_FALLBACK_VALUES].copy()
