"""Starts and moves for states that are mixtures."""

from collections.abc import Callable, Iterator

import numpy as np

from mhmm import _core
from mhmm._arguments import Integers
from mhmm.search.moves import members, moves_from
from mhmm.search.problem import Problem, Run
from mhmm.search.starts import fresh_starts, settle

#: With more components than this, a chain over all of them costs more than it finds.
_MOST_GROUPED = 96
_CHAIN_ITERATIONS = 8


def can_group(problem: Problem) -> bool:
    small = sum(problem.structure.n_mix) <= _MOST_GROUPED
    return problem.is_nested and problem.is_symmetric and small


def grouped_starts(problem: Problem, n_starts: int) -> list[Run]:
    chain = _unfolded(problem)
    return [
        _grouped(problem, chain, run, _CHAIN_ITERATIONS) for run in fresh_starts(chain, n_starts)
    ]


def _unfolded(problem: Problem) -> Problem:
    """Return the problem in which each component is a state of its own."""
    return problem.reshaped((1,) * sum(problem.structure.n_mix))


def _grouped(problem: Problem, chain: Problem, run: Run, n_iter: int) -> Run:
    """Return a start whose states are groups of the unfolded chain's states.

    Components belong in one state when they follow and precede the same others, however far apart
    their means are. No clustering of the frames sees that.
    """
    run = chain.advance(run, n_iter, 10 * chain.tolerance)
    assert run.statistics is not None
    n_mix = problem.structure.n_mix
    groups = np.array(_core.group_states(run.statistics, n_mix, problem.session.seed()))
    places = np.tril(groups[:, None] == groups, -1).sum(axis=1)
    units = chain.units_of(run)
    return problem.start(states=groups[units], components=places[units])


def regroupings(problem: Problem, best: Run, n_moves: int) -> Iterator[Run]:
    """Yield starts that deal the components anew: as they are, then after a split and a merge."""
    chain = _unfolded(problem)
    run = chain.advance(chain.start_from(_components_of(problem, best)), 3, chain.tolerance)
    yield _grouped(problem, chain, run, 1)
    for units in moves_from(chain, run, n_moves):
        yield _grouped(problem, chain, chain.start_from(units), 3)


def with_better_mixtures(
    problem: Problem, best: Run, limit: float, search: Callable[[Problem, float], Run]
) -> Run:
    """Search each state's mixture on that state's frames, and keep the result if it gains."""
    states = problem.units_of(best)
    components = np.zeros_like(states)
    budget = 0.4 * (limit - problem.session.spent) / problem.n_units
    for n_mix, frames in zip(
        problem.structure.n_mix, members(states, problem.n_units), strict=True
    ):
        if n_mix > 1 and len(frames):
            mixture = problem.reshaped((n_mix,), frames)
            components[frames] = mixture.units_of(search(mixture, budget))
    trial = settle(problem, problem.start(states=states, components=components), limit, best.target)
    return problem.ranked([best, trial])[0]


def _components_of(problem: Problem, run: Run) -> Integers:
    """Draw each frame's component, numbered over all the states."""
    present = np.flatnonzero(run.model.weights)
    return np.searchsorted(present[:-1], problem.draw_components(run))
