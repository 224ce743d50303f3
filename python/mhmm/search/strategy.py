"""Which parts of the search run, in which order, on a budget of work."""

import numpy as np

from mhmm._arguments import Integers
from mhmm.search.mixtures import can_group, grouped, regroupings, unfolded
from mhmm.search.moves import grow, improve, members, moves_from, splits_of
from mhmm.search.problem import Problem, Run
from mhmm.search.starts import fresh_starts, race, settle
from mhmm.structure import Structure

#: What one start costs in a race, in iterations.
_START_COST = 16
_MOST_STARTS = 24
#: The work that any search may do, in the units of `Problem.cost`: about a tenth of a second.
_BUDGET = 4e9


def budget_for(problem: Problem) -> float:
    """Return the work to allow: for a costly problem, some iterations for each unit."""
    per_unit = 10 if problem.is_mixture else 40
    return max(_BUDGET, per_unit * min(max(problem.n_units, 5), 25) * problem.cost)


def search(problem: Problem, budget: float, n_starts: int | None = None) -> Run:
    """Return the best run that about `budget` of work finds."""
    if sum(problem.structure.n_mix) == 1:
        return problem.advance(problem.start(), 1, problem.tolerance)
    limit = problem.session.spent + budget
    nested = not problem.is_mixture and max(problem.structure.n_mix) > 1
    # Known states fix the numbering, which growth and moves would not respect.
    free = problem.is_mixture or problem.data.labels is None
    if n_starts is None:
        # With many units a fresh start rarely beats growth, so a larger budget goes to the moves.
        share = 0.2 * budget if nested else 0.4 * min(budget, _BUDGET)
        affordable = int(share / (_START_COST * problem.cost))
        n_starts = min(max(affordable, 2 if problem.is_mixture else 3), _MOST_STARTS)
    if nested and can_group(problem):
        chain = unfolded(problem)
        runs = [grouped(problem, chain, run) for run in fresh_starts(chain, n_starts)]
        runs += fresh_starts(problem, (n_starts + 2) // 3)
    else:
        runs = fresh_starts(problem, n_starts)
    if nested:
        runs.append(_from_single_gaussians(problem, 0.2 * budget))
    elif free and problem.n_units > 2:
        runs.append(grow(problem))
    if free and not (problem.is_mixture or problem.is_symmetric or problem.structure.ordered):
        runs.append(_from_free_states(problem, 0.3 * budget))
    best = race(problem, runs, limit)
    n_moves = 4 + problem.n_units // 4
    if nested and can_group(problem):
        return improve(problem, best, limit, lambda run: regroupings(problem, run, n_moves))
    if nested:
        best = _with_better_mixtures(problem, best, limit)
    if free and problem.n_units > 2:
        return improve(
            problem,
            best,
            limit,
            lambda run: map(problem.start_from, moves_from(problem, run, n_moves)),
        )
    return best


def _from_single_gaussians(problem: Problem, budget: float) -> Run:
    """Return a start whose states were found with one component each."""
    simple = problem.reshaped((1,) * problem.n_units)
    states = simple.units_of(search(simple, budget))
    n_mix = np.array(problem.structure.n_mix)
    if np.ptp(n_mix) and simple.is_symmetric:  # most components where a second gains most
        gains = [split.gain for split in splits_of(problem.reshaped((2,)), states, len(n_mix))]
        states = n_mix.argsort(kind="stable")[problem.best_first(gains)[::-1].argsort()][states]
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
    trial = settle(problem, problem.start(states=states, components=components), limit, best.target)
    return problem.ranked([best, trial])[0]
