"""Whole sequences that are worked on together, and what is computed from them."""

import contextlib
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from mhmm._arguments import Floats, Integers, Precision, floats, integers
from mhmm._core import Statistics
from mhmm.estep import EStep
from mhmm.model import Model, score_all
from mhmm.sequences import Sequences
from mhmm.sources.fingerprint import partial_sum
from mhmm.sources.parts import Part, naming, rows_of
from mhmm.training_data import checked_weights


class Place(NamedTuple):
    """A shard's first sequence and first frame in the whole data."""

    sequence: int = 0
    frame: int = 0

    def after(self, lengths: Integers) -> Place:
        return Place(self.sequence + len(lengths), self.frame + int(lengths.sum()))


class Evidence(NamedTuple):
    """The caller's labels, one per frame, and weights, one per sequence."""

    labels: NDArray[Any] | None = None
    weights: Floats | None = None
    #: If the labels came as one array per sequence, the arrays' lengths.
    label_lengths: Integers | None = None

    @classmethod
    def of(cls, labels: Any, sequence_weights: Any) -> Self:
        weights = None if sequence_weights is None else floats("sequence_weights", sequence_weights)
        if labels is None:
            return cls(None, weights)
        if isinstance(labels, list | tuple) and any(np.ndim(part) for part in labels[:1]):
            return cls(np.concatenate(labels), weights, np.array([len(part) for part in labels]))
        return cls(np.asarray(labels).reshape(-1), weights)

    def check(self, lengths: Integers) -> None:
        if self.labels is not None and len(self.labels) != lengths.sum():
            raise ValueError(f"labels has {len(self.labels)} entries for {lengths.sum()} frames")
        if self.label_lengths is not None and not np.array_equal(self.label_lengths, lengths):
            raise ValueError("the arrays in labels do not have the lengths of the sequences")
        if self.weights is not None:
            checked_weights(self.weights, len(lengths))

    def between(self, begin: Place, end: Place) -> Evidence:
        return Evidence(
            None if self.labels is None else self.labels[begin.frame : end.frame],
            None if self.weights is None else self.weights[begin.sequence : end.sequence],
        )


class Shard:
    """Consecutive sequences of the data, with their labels and weights."""

    def __init__(self, part: Part, place: Place, evidence: Evidence) -> None:
        self.place, self.origin, self.weights = place, part.origin, evidence.weights
        with self._naming():
            self.sequences = Sequences(part.frames, part.lengths, feature_names=part.names)
            labels = part.rows.get("labels", evidence.labels)
            self.labels = None if labels is None else integers("labels", labels)

    def _naming(self) -> contextlib.AbstractContextManager[None]:
        first = self.place.sequence
        return naming(f"{self.origin} (counting from sequence {first})" if first else self.origin)

    def e_step(self, options: dict[str, Any]) -> EStep:
        return EStep(self.sequences, labels=self.labels, sequence_weights=self.weights, **options)

    def statistics(self, model: Model, options: dict[str, Any]) -> Statistics:
        with self._naming():
            return self.e_step(options)(model)

    def scores(self, models: Sequence[Model], options: dict[str, Any]) -> Floats:
        with self._naming():
            return score_all(models, self.sequences, **options)

    def log_likelihood(self, model: Model, threads: int | None, precision: Precision) -> float:
        scores = model.score(self.sequences, threads=threads, precision=precision)
        weights = np.ones(len(scores)) if self.weights is None else self.weights
        return float((scores[weights > 0] * weights[weights > 0]).sum())

    def digest(self) -> int:
        return partial_sum(self.sequences.frames, self.labels, self.place.frame)

    def spans(self, starts: Integers, lengths: Integers) -> tuple[NDArray[Any], Integers | None]:
        """Return the frames and labels of those spans of the whole data that start here."""
        starts = starts - self.place.frame
        here = (starts >= 0) & (starts < self.sequences.n_frames)
        rows = rows_of(starts[here], lengths[here])
        return self.sequences.frames[rows], None if self.labels is None else self.labels[rows]

    def __sizeof__(self) -> int:  # Dask places and spills data by it
        return self.sequences.frames.nbytes + (0 if self.labels is None else self.labels.nbytes)
