"""The one EM loop. Callers supply the E-step, the M-step and the rule for stopping."""

import enum
from collections.abc import Callable, Sequence
from typing import NamedTuple

from mhmm._core import Statistics
from mhmm.estep import EStep
from mhmm.model import Model
from mhmm.mstep import MStep

__all__ = ["EStep", "Iteration", "MStep", "Stop", "StoppingRule", "Trace", "run_em"]


class Stop(enum.Enum):
    """Why a loop ended."""

    CONVERGED = "converged"
    FELL = "the objective fell"
    MAX_ITER = "the iterations ran out"
    CALLBACK = "the callback stopped it"


class StoppingRule(NamedTuple):
    """When a loop ends before `max_iter`."""

    #: From the objectives so far, the newest last, to a reason to stop or None.
    test: Callable[[Sequence[float]], Stop | None]
    #: Test right after the E-step and skip that update; otherwise update first.
    before_update: bool = False
    #: By default the log-likelihood.
    objective: Callable[[Model, Statistics], float] | None = None


class Iteration(NamedTuple):
    """What a callback sees after each update."""

    #: The number of updates so far.
    n_iter: int
    #: The model after the update.
    model: Model
    #: Of the model before the update.
    log_likelihood: float
    #: The objective before each update so far.
    objectives: Sequence[float]


class Trace(NamedTuple):
    """The outcome of a loop."""

    model: Model
    #: The log-likelihood before each update that this call made.
    history: list[float]
    stop: Stop
    #: Of `model`, if the loop ended between an E-step and its update.
    statistics: Statistics | None


def run_em(
    model: Model,
    expect: Callable[[Model], Statistics],
    maximize: Callable[[Model, Statistics], Model],
    *,
    max_iter: int,
    rule: StoppingRule | None = None,
    callback: Callable[[Iteration], object] | None = None,
    objectives: Sequence[float] = (),
) -> Trace:
    """Alternate E-steps and M-steps until `max_iter` updates are made or something stops them.

    Parameters
    ----------
    callback
        Called after each update. A true result stops the loop.
    objectives
        Those of the updates that led to `model`, to go on from an earlier run. They count
        towards `max_iter`.

    Examples
    --------
    >>> from mhmm import Sequences
    >>> start = Model([1], [[1]], [[1]], [[[0]]], [[1]])
    >>> run_em(start, EStep(Sequences([1.0, 2.0, 3.0])), MStep(), max_iter=1).model.means
    array([[[2.]]])
    """
    seen = list(objectives)
    history: list[float] = []
    while len(seen) < max_iter:
        statistics = expect(model)
        log_likelihood = statistics.log_likelihood
        stop = None
        if rule is None:
            seen.append(log_likelihood)
        else:
            seen.append(rule.objective(model, statistics) if rule.objective else log_likelihood)
            stop = rule.test(seen)
            if stop and rule.before_update:
                return Trace(model, history, stop, statistics)
        model = maximize(model, statistics)
        history.append(log_likelihood)
        if callback and callback(Iteration(len(seen), model, log_likelihood, seen)):
            stop = stop or Stop.CALLBACK
        if stop:
            return Trace(model, history, stop, None)
    return Trace(model, history, Stop.MAX_ITER, None)
