"""Which parts of the search run, in which order, on a budget of work."""

from collections.abc import Iterator

import numpy as np

from mhmm.search.mixtures import (
    can_group,
    grouped_starts,
    regroupings,
    with_better_mixtures,
)
from mhmm.search.moves import grow, improve, moves_from, splits_of
from mhmm.search.problem import Problem, Run
from mhmm.search.starts import divisions, fresh_starts, race
from mhmm.structure import Structure

#: The work that any search may do, in the units of `Problem.cost`: about a tenth of a second.
_BUDGET = 4e9
#: What one start costs in a race, in iterations.
_START_COST = 16
_MOST_STARTS = 24
_MOST_ATTEMPTS = 2
_PROBE_ITERATIONS = 400


def best_run(problem: Problem, n_starts: int | None) -> Run:
    """Search, and on a small problem search again if the winner is on its way to a collapse."""
    per_unit = 15 if problem.is_mixture else 40
    budget = per_unit * min(max(problem.n_units, 5), 25) * problem.cost
    if budget > _BUDGET:
        return search(problem, budget, n_starts)
    runs, ends = [], []
    for _ in range(_MOST_ATTEMPTS):
        runs.append(run := search(problem, _BUDGET, n_starts))
        ends.append(end := _probed(problem, run))
        if not end.has_spike and end.merit > run.merit - problem.nat:
            break
    # The likeliest runs may all lead to the same spike, where a plainer one does not.
    limit = problem.session.spent + _BUDGET
    for kind in divisions(problem):
        if not all(end.has_spike for end in ends) or problem.session.spent > limit:
            break
        runs.append(run := problem.start(*kind))
        ends.append(_probed(problem, run))
    best = problem.ranked(ends)[0]
    return next(run for run, end in zip(runs, ends, strict=True) if end is best)


def _probed(problem: Problem, run: Run) -> Run:
    """Return where EM takes a run. A small component may narrow for hundreds of iterations."""
    n_iter = min(int(_BUDGET / 2 / problem.cost), _PROBE_ITERATIONS)
    return problem.advance(run, n_iter, 1e-7 * problem.n_frames)


def search(problem: Problem, budget: float, n_starts: int | None = None) -> Run:
    """Return the best run that about `budget` of work finds."""
    if sum(problem.structure.n_mix) == 1:
        return problem.advance(problem.start(), 1, problem.tolerance)
    limit = problem.session.spent + budget
    best = race(problem, _starts(problem, budget, n_starts), limit)
    n_moves = 4 + problem.n_units // 4

    def neighbours(run: Run) -> Iterator[Run]:
        return map(problem.start_from, moves_from(problem, run, n_moves))

    if can_group(problem):
        return improve(problem, best, limit, lambda run: regroupings(problem, run, n_moves))
    if problem.is_nested:
        best = with_better_mixtures(problem, best, limit, search)
    if problem.may_renumber and problem.n_units > 2:
        return improve(problem, best, limit, neighbours)
    return best


def _starts(problem: Problem, budget: float, n_starts: int | None) -> list[Run]:
    if n_starts is None:
        # With many units a fresh start rarely beats growth, so a larger budget goes to the moves.
        share = 0.2 * budget if problem.is_nested else 0.4 * min(budget, _BUDGET)
        affordable = int(share / (_START_COST * problem.cost))
        n_starts = min(max(affordable, 2 if problem.is_mixture else 3), _MOST_STARTS)
    if can_group(problem):
        runs = grouped_starts(problem, n_starts) + fresh_starts(problem, (n_starts + 2) // 3)
    else:
        runs = fresh_starts(problem, n_starts)
    if problem.is_nested:
        runs.append(_from_single_gaussians(problem, 0.2 * budget))
    elif problem.may_renumber and problem.n_units > 2:
        runs.append(grow(problem))
    constrained = not (problem.is_mixture or problem.is_symmetric or problem.structure.ordered)
    if constrained and problem.may_renumber:
        runs.append(_from_free_states(problem, 0.3 * budget))
    return runs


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
