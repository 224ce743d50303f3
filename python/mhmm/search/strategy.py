"""Which parts of the search run, in which order, on a budget of work."""

import numpy as np

from mhmm._arguments import Integers
from mhmm.search.moves import grow, improve, members, splits_of
from mhmm.search.problem import Problem, Run
from mhmm.search.starts import fresh_starts, race, settle
from mhmm.structure import Structure

#: What one start costs in a race, in iterations.
_START_COST = 16
_MOST_STARTS = 24


def search(problem: Problem, budget: float, n_starts: int | None = None) -> Run:
    """Return the best run that about `budget` of work finds."""
    if sum(problem.structure.n_mix) == 1:
        return problem.advance(problem.start(), 1, problem.tolerance)
    limit = problem.session.spent + budget
    nested = not problem.is_mixture and max(problem.structure.n_mix) > 1
    # Known states fix the numbering, which growth and moves would not respect.
    free = problem.is_mixture or problem.data.labels is None
    if n_starts is None:
        affordable = int((0.2 if nested else 0.4) * budget / (_START_COST * problem.cost))
        n_starts = min(max(affordable, 2 if problem.is_mixture else 3), _MOST_STARTS)
    runs = fresh_starts(problem, n_starts)
    if nested:
        runs.append(_from_single_gaussians(problem, 0.2 * budget))
    elif free and problem.n_units > 2:
        runs.append(grow(problem))
    if free and not (problem.is_mixture or problem.is_symmetric or problem.structure.ordered):
        runs.append(_from_free_states(problem, 0.3 * budget))
    best = race(problem, runs, limit)
    if nested:
        best = _with_better_mixtures(problem, best, limit)
    if free and problem.n_units > 2:
        best = improve(problem, best, limit, patience=4 + problem.n_units // 4)
    return best


def _from_single_gaussians(problem: Problem, budget: float) -> Run:
    """Return a start whose states were found with one component each."""
    simple = problem.reshaped((1,) * problem.n_units)
    states = simple.units_of(search(simple, budget))
    n_mix = np.array(problem.structure.n_mix)
    if np.ptp(n_mix) and simple.is_symmetric:  # most components where a second gains most
        gains = [split.gain for split in splits_of(problem.reshaped((2,)), states, len(n_mix))]
        states = n_mix.argsort(kind="stable")[np.argsort(gains).argsort()][states]
    return problem.start(states=states)


def _from_free_states(problem: Problem, budget: float) -> Run:
    """Return a start whose states were found with no mask or end, then numbered to suit those."""
    structure = Structure((1,) * problem.n_units, problem.structure.covariance)
    free = Problem(problem.data, structure, problem.session)
    return problem.start("groups", states=free.units_of(search(free, budget)))


def _with_better_mixtures(problem: Problem, best: Run, limit: float) -> Run:
    """Search each state's mixture on that state's frames, and keep the result if it gains."""
    states = problem.units_of(best)
    components: Integers = np.zeros_like(states)
    budget = 0.4 * (limit - problem.session.spent) / problem.n_units
    for n_mix, frames in zip(
        problem.structure.n_mix, members(states, problem.n_units), strict=True
    ):
        if n_mix > 1 and len(frames):
            mixture = problem.reshaped((n_mix,), frames)
            components[frames] = mixture.units_of(search(mixture, budget))
    target = float("-inf") if best.has_spike else best.objective
    trial = settle(problem, problem.start(states=states, components=components), limit, target)
    return max(best, trial, key=lambda run: run.rank)
