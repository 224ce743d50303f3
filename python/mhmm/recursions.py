"""The recursions on a given table of log-densities, for emissions of any kind."""

import functools
from typing import Any, NamedTuple

from numpy.typing import ArrayLike

from mhmm import _core
from mhmm._arguments import Floats, floats, run_options
from mhmm.model import Decoding
from mhmm.sequences import Data, as_sequences


class Smoothing(NamedTuple):
    """(N,) log-likelihoods, and (Q,) state probabilities per frame in the form of the table."""

    log_likelihood: Floats
    filter: Any
    posteriors: Any


class Messages(NamedTuple):
    """The backward messages (T, Q), each summing to 1, and the pair posteriors (T - 1, Q, Q)."""

    backward: Floats
    pairs: Floats


class Chain:
    """A Markov chain whose calls take (T, Q) log-densities, in any form that data may have.

    Examples
    --------
    >>> chain = Chain([0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]])
    >>> chain.decode([[0, -9], [0, -9], [-9, 0]]).states
    array([0, 0, 1])
    """

    def __init__(
        self, start: ArrayLike, transitions: ArrayLike, *, end: ArrayLike | None = None
    ) -> None:
        self._arguments: dict[str, Any] = {
            "start": floats("start", start).copy(),
            "transitions": floats("transitions", transitions).copy(),
            "end": None if end is None else floats("end", end).copy(),
        }
        self._core = _core.Chain(*self._arguments.values())

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(type(self), **self._arguments), ()

    def smooth(
        self, log_densities: Data, lengths: ArrayLike | None = None, *, threads: int | None = None
    ) -> Smoothing:
        """Run forward-backward."""
        table = as_sequences(log_densities, lengths)
        scores, filtered, smoothed = self._core.smooth(table.core, run_options(threads, "float64"))
        return Smoothing(scores, table.like_input(filtered), table.like_input(smoothed))

    def decode(
        self, log_densities: Data, lengths: ArrayLike | None = None, *, threads: int | None = None
    ) -> Decoding:
        """Find the Viterbi paths."""
        table = as_sequences(log_densities, lengths)
        states, log_prob = self._core.decode(table.core, run_options(threads, "float64"))
        return Decoding(table.like_input(states), log_prob)

    def messages(self, log_densities: ArrayLike) -> Messages:
        """Return what `smooth` sums away, for one sequence."""
        return Messages(*self._core.messages(floats("log_densities", log_densities)))
