"""Growth by splitting, and split-and-merge moves. Both work on a division of the frames."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from mhmm import _core
from mhmm._arguments import Integers
from mhmm.search.problem import Problem, Run
from mhmm.search.starts import settle

#: A round of moves tries this many of the cheapest merges with as many of the best splits.
_SHORTLIST = 3
#: A move is not tried if it stands to lose this many nats, plus a twentieth of a unit's frames.
_HOPELESS = 100


class Split(NamedTuple):
    """How one unit would best become two."""

    gain: float
    #: The frames that go to the second.
    moved: Integers


def split_of(problem: Problem, frames: Integers) -> Split:
    """Fit two units to some frames alone, which costs little as they are few."""
    if len(frames) < 2:
        return Split(-math.inf, frames[:0])
    pair = problem.with_units(2, frames)
    kinds = [("levels", 1), ("spreads", 1)]
    if pair.structure.ordered and not pair.is_mixture:
        kinds = [("segments", 1), ("segments", 2), ("segments", 2)]
    elif not pair.is_mixture:
        kinds = [("levels", 1), ("levels", 7), ("spreads", 11)]
    runs = [pair.advance(pair.start(*kind), 2, 0.1) for kind in kinds]
    best = pair.advance(pair.ranked(runs)[0], 6, 0.1)
    single = pair.with_units(1)
    whole = single.advance(single.start(), 5, 0.1)
    gain = best.target - whole.merit
    return Split(gain, frames[pair.units_of(best) == 1])


def splits_of(problem: Problem, units: Integers, n_units: int) -> list[Split]:
    return [split_of(problem, frames) for frames in members(units, n_units)]


def members(units: Integers, n_units: int) -> list[Integers]:
    """Return each unit's frames, in order."""
    ends = np.bincount(units, minlength=n_units).cumsum()
    return np.split(units.argsort(kind="stable"), ends[:-1])


def grow(problem: Problem) -> Run:
    """Return a start grown from one unit, by splitting those that gain most."""
    units = np.zeros(problem.n_frames, np.int64)
    n_units = 1
    while True:
        splits = splits_of(problem, units, n_units)
        gains = np.array([split.gain for split in splits])
        n_worthy = max(np.count_nonzero(gains >= gains.max() / 8), (n_units + 3) // 4)
        chosen = problem.best_first(gains)[: min(n_worthy, problem.n_units - n_units)]
        # The second half of a unit takes the number after it, which keeps an order in time.
        units += np.searchsorted(np.sort(chosen), units)
        for unit in chosen:
            units[splits[unit].moved] += 1
        n_units += len(chosen)
        if n_units == problem.n_units:
            return problem.start_from(units)
        smaller = problem.with_units(n_units)
        units = smaller.units_of(smaller.advance(smaller.start_from(units), 4, 1.0))


def improve(
    problem: Problem, best: Run, limit: float, neighbours: Callable[[Run], Iterator[Run]]
) -> Run:
    """Move to the first neighbour of the best run that beats it, until none does."""
    margin = 5 * problem.tolerance * problem.nat
    while problem.session.spent < limit:
        for start in neighbours(best):
            trial = settle(problem, start, limit, best.target)
            if (best.has_spike, trial.merit) > (trial.has_spike, best.merit + margin):
                best = trial
                break
            if problem.session.spent >= limit:
                return best
        else:
            break
    return best


def moves_from(problem: Problem, run: Run, n_moves: int) -> Iterator[Integers]:
    """Yield divisions of the frames that free one unit and split another, most promising first."""
    units = problem.units_of(run)
    splits = splits_of(problem, units, problem.n_units)
    by_gain = problem.best_first([split.gain for split in splits]).tolist()
    merges = _merges(problem, run, units)
    moves = [
        (splits[unit].gain - cost, kept, freed, unit, splits[unit])
        for cost, kept, freed in merges
        for unit in [unit for unit in by_gain if unit not in (kept, freed)][:_SHORTLIST]
    ]
    for cost, kept, freed in merges[:2]:  # a pair may also be divided in a better way
        if kept >= 0:
            again = split_of(problem, np.flatnonzero((units == kept) | (units == freed)))
            moves.append((again.gain - cost - 5 * problem.nat, kept, freed, kept, again))
    moves = [moves[i] for i in problem.best_first([move[0] for move in moves])]
    least = -problem.nat * (_HOPELESS + 0.05 * problem.n_frames / problem.n_units)
    for promise, kept, freed, unit, split in moves[:n_moves]:
        if promise == -math.inf or (promise < least and not run.has_spike):
            return
        moved = np.where(units == freed, kept, units)
        if problem.structure.ordered and not problem.is_mixture:
            moved += (moved > unit).astype(np.int64) - (moved > freed)
            moved[split.moved] += 1
        else:
            moved[split.moved] = freed
        yield moved


def _merges(problem: Problem, run: Run, units: Integers) -> list[tuple[float, int, int]]:
    """Return (cost, kept, freed) for the cheapest ways to free a unit. -1 scatters its frames."""
    assert run.statistics is not None
    costs = _core.merge_costs(run.statistics, problem.session.variance_floor)
    ordered = problem.structure.ordered and not problem.is_mixture
    kept, freed = np.triu_indices(problem.n_units, 1)
    if ordered:
        kept, freed = np.arange(problem.n_units - 1), np.arange(1, problem.n_units)
    cheapest = problem.best_first(-costs[kept, freed])[:_SHORTLIST]
    merges = [(costs[kept[i], freed[i]], int(kept[i]), int(freed[i])) for i in cheapest]
    if not ordered:
        # A unit of stray frames, or a spike, is like no other one, yet the rest can share it out.
        sizes = np.bincount(units, minlength=problem.n_units)
        cost = 0.0 if run.has_spike else 0.3 * problem.nat * sizes.min()
        merges.append((cost, -1, int(sizes.argmin())))
    return [merges[i] for i in problem.best_first([-merge[0] for merge in merges])]
