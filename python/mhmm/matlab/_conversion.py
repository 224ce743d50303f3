"""Between the toolbox's arrays and `Model`."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from mhmm._arguments import Floats
from mhmm.matlab._arguments import array, full_rank, read_data, vector
from mhmm.model import Model
from mhmm.recursions import Chain
from mhmm.sequences import Sequences

_TOOLBOX_NAMES = {
    "start": "prior",
    "transitions": "transmat",
    "weights": "mixmat",
    "means": "mu",
    "covariances": "Sigma",
}
_NAME = re.compile(rf"^({'|'.join(_TOOLBOX_NAMES)})(?:\[([\d, ]+)\])?")


def to_model(prior: Any, transmat: Any, mu: Any, Sigma: Any, mixmat: Any = None) -> Model:
    """Return the toolbox's arrays as a `mhmm.Model`.

    Its covariance kind is the simplest that holds `Sigma`: spherical for a scalar, diagonal for
    diagonal matrices, tied for (O, O), tied by state for (O, O, Q) with M > 1, and otherwise full.

    Examples
    --------
    >>> model = to_model([1, 0], [[0.9, 0.1], [0, 1]], [[0, 5]], 1)
    >>> model.means.shape, model.covariance
    ((2, 1, 1), 'spherical')
    """
    start, steps = _read_chain(prior, transmat)
    means = read_means(mu)
    if len(means) != len(start):
        raise ValueError(
            f"mu must have shape (O, Q, M) with Q = {len(start)}, the length of prior, "
            f"not {array('mu', mu).shape}"
        )
    covariances, kind = _read_covariances(Sigma, *means.shape)
    weights = read_weights(mixmat, means.shape[0], means.shape[1])
    with _toolbox_names():
        return Model(start, steps, weights, means, covariances, covariance=kind)


def from_model(model: Model) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    """Return `(prior, transmat, mu, Sigma, mixmat)`, as new arrays of full rank.

    Examples
    --------
    >>> [part.shape for part in from_model(to_model([1, 0], np.eye(2), [[0, 5]], 1))]
    [(2,), (2, 2), (1, 2, 1), (1, 1, 2, 1), (2, 1)]
    """
    if model.end is not None:
        raise ValueError("the toolbox has no end factors; drop them with model.replace(end=None)")
    mu = model.means.transpose(2, 0, 1).copy("F")
    Sigma = model.full_covariances.transpose(3, 2, 0, 1).copy("F")
    return model.start.copy(), model.transitions.copy(), mu, Sigma, model.weights.copy()


def sequences_from_toolbox(data: Any) -> Sequences:
    """Return (O, T), (O, T, N) or a cell array of (O, T_i) as `mhmm.Sequences`.

    Examples
    --------
    >>> sequences_from_toolbox(np.zeros((3, 20, 2))).lengths
    array([20, 20])
    """
    return read_data(data)


def to_chain(prior: Any, transmat: Any) -> Chain:
    start, steps = _read_chain(prior, transmat)
    with _toolbox_names():
        return Chain(start, steps)


def _read_chain(prior: Any, transmat: Any) -> tuple[Floats, Floats]:
    start, steps = vector("prior", prior), array("transmat", transmat)
    size = len(start)
    if full_rank(steps, 2).shape != (size, size):
        raise ValueError(f"transmat must have shape {size, size} to fit prior, not {steps.shape}")
    return start, steps.reshape(size, size)


def read_means(mu: Any) -> Floats:
    """Return (Q, M, O)."""
    given = array("mu", mu)
    if given.ndim > 3 or not given.size:
        raise ValueError(f"mu must have shape (O, Q, M), not {given.shape}")
    return full_rank(given, 3).transpose(1, 2, 0)


def read_weights(mixmat: Any, n_states: int, n_mix: int) -> Floats:
    """Return (Q, M)."""
    given = array("mixmat", mixmat)
    shape = n_states, n_mix
    if not given.size and n_mix == 1:
        return np.ones(shape)
    if given.shape == shape or (given.ndim < 2 and given.size == n_states * n_mix == max(shape)):
        return given.reshape(shape)
    found = f"not {given.shape}" if given.size else "but it is empty"
    raise ValueError(f"mixmat must have shape (Q, M) = {shape} to fit mu, {found}")


def _read_covariances(Sigma: Any, n_states: int, n_mix: int, size: int) -> tuple[Floats, str]:
    given = array("Sigma", Sigma)
    if given.size == 1:
        return np.full((n_states, n_mix), given.item()), "spherical"
    matrices = full_rank(given, 4)
    if n_states == 1 and matrices.shape[2:] == (n_mix, 1):
        matrices = matrices.swapaxes(2, 3)
    kinds = {(1, 1): "tied", (n_states, 1): "tied-state", (n_states, n_mix): "full"}
    if matrices.shape[:2] != (size, size) or matrices.shape[2:] not in kinds:
        raise ValueError(
            f"Sigma must be a scalar or have shape {size, size}, {size, size, n_states} or "
            f"{size, size, n_states, n_mix} to fit mu, not {given.shape}"
        )
    variances = matrices.diagonal()
    if np.count_nonzero(variances) == np.count_nonzero(matrices):
        return np.broadcast_to(variances, (n_states, n_mix, size)), "diag"
    shape = n_states, n_mix, size, size
    return np.broadcast_to(matrices.transpose(2, 3, 1, 0), shape), kinds[matrices.shape[2:]]


@contextmanager
def _toolbox_names() -> Iterator[None]:
    """Reword the core's errors with the toolbox's names and axis order."""

    def rename(found: re.Match[str]) -> str:
        name, index = _TOOLBOX_NAMES[found[1]], found[2]
        if index and name in ("mu", "Sigma"):
            state, component = (*index.replace(",", " ").split(), "0")[:2]
            return f"{name} of state {state}, component {component}"
        return f"{name}[{index}]" if index else name

    try:
        yield
    except ValueError as error:
        raise ValueError(_NAME.sub(rename, str(error))) from None
