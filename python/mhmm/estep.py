"""The E-step on data in memory."""

from typing import Any, Literal

from numpy.typing import ArrayLike

from mhmm import _core
from mhmm._arguments import Precision, floats, run_options
from mhmm.model import Model
from mhmm.sequences import Sequences

type Method = Literal["baum-welch", "viterbi"]


class EStep:
    """A function from a model to its `Statistics` on some data, with the options checked once.

    Parameters
    ----------
    sequences
        The data.
    labels
        Known states per frame, in the form of the data; -1 for unknown.
    sequence_weights
        (N,). A weight of 2 equals giving the sequence twice.
    method
        "viterbi" counts along the likeliest path alone.
    covariance
        The kind that the update will give, if it is not the model's.

    Examples
    --------
    >>> model = Model([1], [[1]], [[1]], [[[0]]], [[1]])
    >>> EStep(Sequences([1.0, 2.0, 3.0]))(model).counts
    array([[3.]])
    """

    __slots__ = ("_covariance", "_options", "_viterbi", "labels", "sequence_weights", "sequences")

    def __init__(
        self,
        sequences: Sequences,
        *,
        labels: Any = None,
        sequence_weights: ArrayLike | None = None,
        method: Method = "baum-welch",
        covariance: str | None = None,
        threads: int | None = None,
        precision: Precision = "float64",
    ) -> None:
        if method not in ("baum-welch", "viterbi"):
            raise ValueError(f"method must be 'baum-welch' or 'viterbi', not {method!r}")
        self.sequences = sequences
        self.labels = None if labels is None else sequences.flat_labels(labels)
        self.sequence_weights = (
            None if sequence_weights is None else floats("sequence_weights", sequence_weights)
        )
        self._viterbi = method == "viterbi"
        self._covariance = covariance
        self._options = run_options(threads, precision)

    def __call__(self, model: Model) -> _core.Statistics:
        return _core.statistics(
            model._core,
            self.sequences.core,
            self.labels,
            self.sequence_weights,
            self._viterbi,
            self._covariance,
            self._options,
        )
