"""Starts and moves for states that are mixtures."""

from collections.abc import Iterator

import numpy as np

from mhmm import _core
from mhmm._arguments import Integers
from mhmm.search.moves import moves_from
from mhmm.search.problem import Problem, Run

#: With more components than this, a chain over all of them costs more than it finds.
_MOST_GROUPED = 96
_CHAIN_ITERATIONS = 8


def can_group(problem: Problem) -> bool:
    return problem.is_symmetric and sum(problem.structure.n_mix) <= _MOST_GROUPED


def unfolded(problem: Problem) -> Problem:
    """Return the problem in which each component is a state of its own."""
    return problem.reshaped((1,) * sum(problem.structure.n_mix))


def grouped(problem: Problem, chain: Problem, run: Run, n_iter: int = _CHAIN_ITERATIONS) -> Run:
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
    chain = unfolded(problem)
    run = chain.advance(chain.start_from(_components_of(problem, best)), 3, chain.tolerance)
    yield grouped(problem, chain, run, 1)
    for units in moves_from(chain, run, n_moves):
        yield grouped(problem, chain, chain.start_from(units), 3)


def _components_of(problem: Problem, run: Run) -> Integers:
    """Draw each frame's component, numbered over all the states."""
    present = np.flatnonzero(run.model.weights)
    return np.searchsorted(present[:-1], problem.draw_components(run))
