"""The adapters' starts: the fields of a `Model` that the caller gave, and `fit` for the rest."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from mhmm import _core
from mhmm._arguments import Floats, Integers
from mhmm.fitting import fit
from mhmm.model import Model
from mhmm.sequences import Sequences

_LEAST_PROBABILITY = 1e-9
_MOST_TRIALS = 2000


def uniform(*shape: int) -> Floats:
    """Return rows of equal probabilities."""
    return np.full(shape, 1 / shape[-1])


def start_from_means(sequences: Sequences, kind: str, given: Mapping[str, Floats]) -> Model:
    """Complete a model's fields with equal probabilities and the covariance of all the data.

    A searched start would be of no use here, as it numbers its components in its own order.
    """
    n_states, n_mix, _ = given["means"].shape
    fields = {
        "start": uniform(n_states),
        "transitions": uniform(n_states, n_states),
        "weights": uniform(n_states, n_mix),
        **given,
    }
    if "covariances" not in fields:
        pooled = fit(sequences, 1, covariance=kind, n_starts=1).model.covariances
        fields["covariances"] = np.broadcast_to(pooled, (n_states, n_mix, *pooled.shape[2:]))
    return Model(
        fields["start"],
        fields["transitions"],
        fields["weights"],
        fields["means"],
        fields["covariances"],
        covariance=kind,
    )


def searched_start(
    sequences: Sequences,
    sizes: tuple[int, int],
    kind: str,
    given: Mapping[str, Floats],
    seed: int,
    n_starts: int | None = None,
) -> Model:
    """Return the start that `fit` chooses for (Q, M) = `sizes`, with the given fields put in."""
    topology = _topology(given)
    model = fit(
        sequences,
        *sizes,
        covariance=kind,
        topology=topology,
        seed=seed,
        max_iter=0,
        n_starts=n_starts,
    ).model
    if not given:
        return model
    if model.n_states > 1 and not (isinstance(topology, str) and topology == "left-right"):
        model = model.reorder(_suited_order(model, sequences, given))
    return model.replace(**given)


def _suited_order(model: Model, sequences: Sequences, given: Mapping[str, Floats]) -> Integers:
    """Return the numbering of the states under which the given fields explain the data best.

    The search numbers them alike for every seed, so restarts would not mend a wrong pairing.
    """
    fields = {name: given[name] for name in ("start", "transitions") if name in given}
    # With zeros, two numberings could both be impossible, and neither the better.
    fields = {name: rows + _LEAST_PROBABILITY for name, rows in fields.items()}
    if "covariances" in given and model.n_mix == 1:
        fields["covariances"] = given["covariances"]
    order = np.arange(model.n_states)
    if all((values == values.flat[0]).all() for values in fields.values()):
        return order
    sums, trial = model.statistics(sequences), model.replace(**fields)

    def merit(order: Integers) -> float:
        moved = trial.reorder(order.argsort())
        paired = model.replace(**{name: getattr(moved, name) for name in fields})
        return _core.expected_log_likelihood(paired._core, sums)

    # Each round takes the best move. With many states there are too many to try again and again.
    moves = [order, *itertools.islice(_moves(model.n_states), _MOST_TRIALS - 1)]
    for _ in range(_MOST_TRIALS // len(moves)):
        best = max((order[move] for move in moves), key=merit)
        if (best == order).all():
            break
        order = best
    return order


def _moves(n_states: int) -> Iterator[Integers]:
    """Yield the rotations of the states, then the swaps of two."""
    states = np.arange(n_states)
    yield from (np.roll(states, shift) for shift in range(1, n_states))
    for i, j in itertools.combinations(range(n_states), 2):
        yield np.where(states == i, j, np.where(states == j, i, states))


def _topology(given: Mapping[str, Floats]) -> Any:
    if "transitions" not in given or given["transitions"].all():
        return "ergodic"
    allowed = given["transitions"] != 0
    if "start" in given and not given["start"][1:].any() and not np.tril(allowed, -1).any():
        return "left-right"  # with skips or without, the states come in order
    return allowed | ~allowed.any(axis=1, keepdims=True)  # `Model` reports a row of zeros later
