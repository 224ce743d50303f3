"""`cov_prior`: what the toolbox adds to each covariance after the division."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mhmm._arguments import Floats
from mhmm._core import CollapseError, Statistics
from mhmm.em import MStep
from mhmm.matlab._arguments import array, full_rank
from mhmm.model import Model
from mhmm.priors import Priors
from mhmm.sequences import Sequences

#: What the toolbox adds on any data.
TOOLBOX_VARIANCE = 0.01
#: A missing value enters the E-step's sums with the model's variance, so one this large shows.
_TELLTALE_VARIANCE = 1e200


def default_cov_prior(sequences: Sequences, threads: int | None) -> Floats:
    """Return (O,): 0.01, or 1% of a feature's variance where that is less but not 0."""
    first_frame = np.nan_to_num(next(iter(sequences))[:1, None])
    sums = Model([1], [[1]], [[1]], first_frame, [[_TELLTALE_VARIANCE]]).statistics(
        sequences, threads=threads
    )
    if sums.second.max() < _TELLTALE_VARIANCE / 2:
        variances = (sums.second / sums.n_frames - (sums.first / sums.n_frames) ** 2).ravel()
    else:
        variances = np.ma.masked_invalid(sequences.frames).var(axis=0, dtype=np.float64).filled(0)
    is_constant = sums.variance_floor == 0
    shares: Floats = np.where(is_constant, 1, np.minimum(variances, 1))
    return TOOLBOX_VARIANCE * shares


def m_step(
    model: Model, kind: str | None, cov_prior: Any, fixed: tuple[str, ...] = ()
) -> Callable[[Model, Statistics], Model]:
    """Return the toolbox's M-step for models of this one's sizes."""
    added = _read_cov_prior(cov_prior, model, kind)
    options: dict[str, Any] = {"fixed": fixed, "regularize": False, "covariance": kind}
    plain = MStep(**options, added_variance=added) if added.ndim == 1 else None

    def maximize(model: Model, sums: Statistics) -> Model:
        # Scatter is divided by the counts, so their product adds `cov_prior` itself.
        step = plain or MStep(**options, priors=Priors(scatter=(added.T * sums.counts.T).T))
        try:
            return step(model, sums)
        except CollapseError as error:
            cause = str(error).partition(";")[0]
            raise CollapseError(f"{cause}; pass a larger cov_prior") from None

    return maximize


def _read_cov_prior(cov_prior: Any, model: Model, kind: str | None) -> Floats:
    """Return (O,) variances, or (Q, M, ...) in the shape of the covariances of `kind`."""
    given = array("cov_prior", cov_prior)
    n_states, n_mix, size = model.means.shape
    if not np.isfinite(given).all():
        raise ValueError("cov_prior must be finite")
    if given.size == 1 or given.shape in ((size,), (size, 1), (1, size)):
        if given.min() < 0:
            raise ValueError(f"cov_prior must not be negative, but holds {given.min()}")
        return np.broadcast_to(given.ravel(), size)
    matrices = full_rank(given, 3)
    n_matrices = matrices.size // size**2
    if matrices.shape[:2] != (size, size) or n_matrices not in (1, n_states * n_mix):
        raise ValueError(
            f"cov_prior must be a number or have shape ({size},), {size, size} or "
            f"{size, size, n_states * n_mix}, not {given.shape}"
        )
    stack = np.broadcast_to(matrices.T.reshape(-1, size, size), (n_mix * n_states, size, size))
    stack = stack.reshape(n_mix, n_states, size, size).swapaxes(0, 1)
    variances = stack.diagonal(axis1=2, axis2=3)
    if variances.min() < 0 or not np.allclose(stack, stack.swapaxes(2, 3), rtol=1e-10, atol=0):
        raise ValueError("cov_prior must hold symmetric matrices with no negative variance")
    if kind not in ("diag", "spherical"):
        return stack
    if np.count_nonzero(variances) != np.count_nonzero(stack):
        raise ValueError(f"cov_prior must hold diagonal matrices when cov_type is {kind!r}")
    return variances if kind == "diag" else np.mean(variances, axis=2)
