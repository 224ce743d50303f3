"""When `fit` has converged."""

import itertools
import numbers
from collections.abc import Callable, Sequence

from mhmm._core import Statistics
from mhmm.em import MStep, Stop, StoppingRule
from mhmm.model import Model

#: The most that the floors on probabilities can take from a model that did not obey them.
_FLOORS_COST = 0.02
#: An objective that has gone up and down for this many updates, to no new height, has settled.
_CYCLE = 10


def objective_of(maximize: MStep) -> Callable[[Model, Statistics], float]:
    """Return what EM with this M-step climbs."""
    return lambda model, statistics: statistics.log_likelihood + maximize.log_prior(model)


def gain_rule(tol: float, maximize: MStep, *, monotone: bool, precision: str) -> StoppingRule:
    """Stop when an update moves the objective by no more than `tol` a frame, or makes it fall.

    The fit goes on after a fall if the M-step is not `monotone`, or a safeguard acted.
    """
    if not (isinstance(tol, numbers.Real) and tol >= 0):
        raise ValueError(f"tol must be a gain per frame of at least 0, or None, not {tol!r}")
    rounding = 1e-9 if precision == "float64" else 1e-4
    posterior = objective_of(maximize)
    n_frames = 0.0

    def objective(model: Model, statistics: Statistics) -> float:
        nonlocal n_frames
        n_frames = statistics.n_frames
        return posterior(model, statistics)

    def test(objectives: Sequence[float]) -> Stop | None:
        if len(objectives) < 2:
            return None
        gain = objectives[-1] - objectives[-2]
        if abs(gain) <= tol * n_frames:
            return Stop.CONVERGED
        if gain > 0 and _is_cycling(objectives, tol * n_frames):
            return Stop.CONVERGED
        fell = gain < -_FLOORS_COST - rounding * (abs(objectives[-1]) + n_frames)
        return Stop.FELL if fell and monotone and not maximize.actions else None

    return StoppingRule(test, before_update=True, objective=objective)


def _is_cycling(objectives: Sequence[float], least_gain: float) -> bool:
    """A component on the edge of having enough frames is shrunk, widens, and narrows again."""
    if len(objectives) < 2 * _CYCLE:
        return False
    recent = objectives[-2 * _CYCLE :]
    if max(recent[_CYCLE:]) > max(recent[:_CYCLE]) + least_gain:
        return False
    rises = [after > before for before, after in itertools.pairwise(recent)]
    return sum(a != b for a, b in itertools.pairwise(rises)) >= 4
