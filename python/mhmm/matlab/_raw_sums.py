"""`mixgauss_Mstep`: the M-step on sums that the caller made."""

from typing import Any

import numpy as np

from mhmm._arguments import Floats
from mhmm._core import Statistics
from mhmm.matlab._added_variance import TOOLBOX_VARIANCE, m_step
from mhmm.matlab._arguments import (
    array,
    covariance_kind,
    full_rank,
    keywords,
)
from mhmm.matlab._conversion import from_model
from mhmm.model import Model


def mixgauss_Mstep(
    w: Any, Y: Any, YY: Any = None, YTY: Any = None, **options: Any
) -> tuple[Floats, Floats]:
    """Return `mu` (O, K) and `Sigma` (O, O, K) from sums weighted by the responsibilities r.

    Sums with axes (Q, M) in place of K give results with those axes.

    Parameters
    ----------
    w, Y, YY, YTY
        The sums of r (K,), r y (O, K), r y y' (O, O, K) and r y'y (K,). "spherical" needs only one
        of the last two, and the other kinds do not read `YTY`.
    **options
        `cov_type` ("full") and `cov_prior` (0.01), as in `mhmm_em`.

    Examples
    --------
    >>> mixgauss_Mstep(2, 4 + 6, 4**2 + 6**2, None)
    (array([[5.]]), array([[[1.01]]]))
    """
    chosen = keywords("mixgauss_Mstep", options, cov_type="full", cov_prior=None)
    kind, cov_prior = covariance_kind(chosen["cov_type"]), array("cov_prior", chosen["cov_prior"])
    first = full_rank(array("Y", Y), 2)
    if first.ndim > 3 or not first.size:
        raise ValueError(f"Y must have shape (O, K) or (O, Q, M), not {first.shape}")
    size, *axes = first.shape
    sums = _raw_statistics(w, full_rank(first, 3), YY, YTY if kind == "spherical" else None)
    n_states, n_mix = sums.counts.shape
    even, staying = np.full((n_states, n_mix), 1 / n_mix), np.eye(n_states)
    # A component with no counts keeps these parameters.
    unseen = Model(staying[0], staying, even, sums.centres, np.full_like(even, TOOLBOX_VARIANCE))
    added = cov_prior if cov_prior.size else TOOLBOX_VARIANCE
    step = m_step(unseen, kind, added, ("start", "transitions", "weights"))
    _, _, mu, Sigma, _ = from_model(step(unseen, sums))
    return mu.reshape(size, *axes), Sigma.reshape(size, size, *axes)


def _raw_statistics(w: Any, Y: Floats, YY: Any, YTY: Any) -> Statistics:
    """Return sums about zero, from the toolbox's; `Y` is (O, Q, M)."""
    size, n_states, n_mix = Y.shape
    counts, first = _sums("w", w, (), Y.shape[1:]), _sums("Y", Y, (size,), Y.shape[1:])
    if counts.min() < 0:
        raise ValueError(f"w must not be negative, but holds {counts.min()}")
    if array("YTY", YTY).size:
        # Only the trace counts. Shared out in this way, it leaves no feature a negative variance.
        squares = np.where(first.any(axis=2, keepdims=True), first**2, 1)
        second = _sums("YTY", YTY, (), Y.shape[1:])[..., None] * squares
        second /= squares.sum(axis=2, keepdims=True)
    else:
        second = _sums("YY", YY, (size, size), Y.shape[1:])
    return Statistics(
        log_likelihood=0,
        n_frames=counts.sum(),
        n_sequences=1,
        start=np.zeros(n_states),
        transitions=np.zeros((n_states, n_states)),
        counts=counts,
        centres=np.zeros((n_states, n_mix, size)),
        first=first,
        second=second,
    )


def _sums(name: str, values: Any, features: tuple[int, ...], components: tuple[int, ...]) -> Floats:
    """Return sums of shape `features + components` with the components' axes first."""
    given, shape = array(name, values), features + components
    if given.squeeze().shape != tuple(n for n in shape if n != 1):
        raise ValueError(f"{name} must have shape {shape} to fit Y, not {given.shape}")
    if not np.isfinite(given).all():
        raise ValueError(f"{name} must be finite")
    return np.moveaxis(given.reshape(shape), (-2, -1), (0, 1))
