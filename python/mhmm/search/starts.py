"""Starts of several kinds, and the race that weeds out the poor ones."""

import itertools
from collections.abc import Iterator

from mhmm.search.problem import Problem, Run

#: Divisions of the frames and their windows, the most often useful first.
_ERGODIC = (
    ("levels", 1),
    ("levels", 5),
    ("spreads", 11),
    ("random", 1),
    ("levels", 1),
    ("levels", 13),
    ("random", 1),
    ("spreads", 31),
)
_MIXTURE = (("levels", 1), ("levels", 1), ("spreads", 1), ("random", 1))
_FIRST_HEAT = 3
_MOST_ITERATIONS = 150


def divisions(problem: Problem) -> Iterator[tuple[str, int]]:
    """Yield without end the kinds of start that suit the problem."""
    if problem.is_mixture:
        return itertools.cycle(_MIXTURE)
    if problem.structure.ordered:
        uneven = ("segments", 2)
        return itertools.chain([("segments", 1)], itertools.cycle([uneven, uneven, ("levels", 5)]))
    return itertools.cycle(_ERGODIC)


def fresh_starts(problem: Problem, n_starts: int) -> list[Run]:
    return [problem.start(*kind) for kind in itertools.islice(divisions(problem), n_starts)]


def race(problem: Problem, runs: list[Run], limit: float) -> Run:
    """Return the best run, giving the better half twice the iterations in each heat.

    The winner runs until it settles, or the session has spent `limit`.
    """
    beaten: list[Run] = []
    n_iter = _FIRST_HEAT
    while len(runs) > 1:
        runs = [problem.advance(run, n_iter, problem.tolerance) for run in runs]
        runs = _distinct(problem, problem.ranked(runs))
        n_kept = (len(runs) + 1) // 2
        runs, beaten = runs[:n_kept], runs[n_kept:] + beaten
        n_iter = min(2 * n_iter, _MOST_ITERATIONS)
    best = settle(problem, runs[0], limit)
    for run in beaten:  # a winner that has since collapsed gives way to those it beat
        if best.has_spike and not run.has_spike:
            best = problem.ranked([best, settle(problem, run, limit)])[0]
    return best


def settle(problem: Problem, run: Run, limit: float, target: float = float("-inf")) -> Run:
    """Advance a run until it gains little, as far as the budget allows."""
    affordable = int((limit - problem.session.spent) / problem.cost)
    n_iter = min(max(affordable, 10), _MOST_ITERATIONS)
    return problem.advance(run, n_iter, problem.tolerance, target)


def _distinct(problem: Problem, ranked: list[Run]) -> list[Run]:
    """Drop the runs that have all but certainly joined a better one."""
    kept = ranked[:1]
    for run in ranked[1:]:
        if abs(run.objective - kept[-1].objective) > 0.2 * problem.tolerance * problem.nat:
            kept.append(run)
    return kept
