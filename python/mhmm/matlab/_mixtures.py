"""`mixgauss_em`: a plain mixture is the model with one state."""

from typing import Any

import numpy as np

from mhmm._arguments import Floats
from mhmm.matlab._arguments import (
    array,
    covariance_kind,
    keywords,
    number,
    read_matrix,
    whole,
)
from mhmm.matlab._conversion import from_model, to_model
from mhmm.matlab._starts import complete_frames, half_variances, mixgauss_init
from mhmm.matlab._training import train
from mhmm.model import Model
from mhmm.sequences import Sequences


def mixgauss_em(Y: Any, K: Any, **options: Any) -> tuple[Floats, Floats, Floats]:
    """Fit a mixture by EM, and return `mu` (O, K), `Sigma` (O, O, K) and `prior` (K,).

    Parameters
    ----------
    Y
        (O, T) data.
    K
        The number of components. One gives the sample mean and covariance (divisor T - 1).
    **options
        In any letter case. `max_iter` (10), `thresh` (1e-2), `verbose` (0), `cov_type`,
        `cov_prior` and `threads` are as in `mhmm_em`. `mu` and `Sigma` give a start, or else
        `method` and `seed` go to `mixgauss_init`. Components lighter than `prune_thresh` (0) are
        dropped at the end, without renormalising.

    Examples
    --------
    >>> mu, Sigma, prior = mixgauss_em([0, 1, 2, 10], 2, mu=[[0, 9]], Sigma=1)
    >>> mu.round(2), prior.round(2)
    (array([[ 1., 10.]]), array([0.75, 0.25]))
    """
    defaults = {"max_iter": 10, "thresh": 1e-2, "verbose": 0, "cov_type": "full", "cov_prior": None}
    starts = {"method": "kmeans", "mu": None, "Sigma": None, "seed": None}
    chosen = keywords("mixgauss_em", options, **defaults, **starts, prune_thresh=0, threads=None)
    n_mix, sequences = whole("K", K), read_matrix(Y, name="Y")
    least_weight = number("prune_thresh", chosen["prune_thresh"])
    if n_mix == 1:
        frames = complete_frames(sequences, 2)
        matrix = np.atleast_2d(np.cov(frames.T))
        if covariance_kind(chosen["cov_type"]) == "diag":
            matrix = np.diag(matrix.diagonal())
        return frames.mean(axis=0)[:, None], matrix[..., None], np.ones(1)
    model = train(_mixture_start(sequences, n_mix, chosen), sequences, chosen).model
    _, _, mu, Sigma, weights = from_model(model)
    kept = weights[0] >= least_weight
    return mu[:, 0, kept], Sigma[:, :, 0, kept], weights[0, kept]


def _mixture_start(sequences: Sequences, n_mix: int, options: dict[str, Any]) -> Model:
    mu, Sigma = array("mu", options["mu"]), array("Sigma", options["Sigma"])
    shape = sequences.n_features, n_mix
    if not mu.size:
        mu, matrices, weights = mixgauss_init(
            n_mix,
            sequences.frames.T,
            options["cov_type"],
            options["method"],
            seed=options["seed"],
            threads=options["threads"],
        )
        return to_model(1, 1, mu[:, None], Sigma if Sigma.size else matrices, weights)
    if np.atleast_2d(mu).shape != shape:
        raise ValueError(f"mu must have shape (O, K) = {shape}, not {mu.shape}")
    if not Sigma.size:
        Sigma = half_variances(complete_frames(sequences, 2), n_mix)
    return to_model(1, 1, mu.reshape(-1, 1, n_mix), Sigma, np.full(n_mix, 1 / n_mix))
