"""The adapters' starts: the fields of a `Model` that the caller gave, and `fit` for the rest."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mhmm._arguments import Floats
from mhmm.fitting import fit
from mhmm.model import Model
from mhmm.sequences import Sequences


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
    **options: Any,
) -> Model:
    """Return the start that `fit` chooses for (Q, M) = `sizes`, with the given fields put in."""
    topology = _topology(given)
    model = fit(
        sequences, *sizes, covariance=kind, topology=topology, seed=seed, max_iter=0, **options
    ).model
    if "start" in given and np.ptp(given["start"]) and "transitions" not in given:
        # Number the states so that those that begin the most sequences are the likeliest starts.
        rank = given["start"].argsort(kind="stable").argsort()
        model = model.reorder(model.statistics(sequences).start.argsort(kind="stable")[rank])
    return model.replace(**given) if given else model


def _topology(given: Mapping[str, Floats]) -> Any:
    if "transitions" not in given or given["transitions"].all():
        return "ergodic"
    allowed = given["transitions"] != 0
    if "start" in given and not given["start"][1:].any() and not np.tril(allowed, -1).any():
        return "left-right"  # with skips or without, the states come in order
    return allowed | ~allowed.any(axis=1, keepdims=True)  # `Model` reports a row of zeros later
