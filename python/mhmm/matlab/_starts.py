"""`mixgauss_init`: the toolbox's random starts for a mixture of K components."""

import sys
from typing import Any

import numpy as np

from mhmm._arguments import Floats, Seed, seed_bits
from mhmm._core import Statistics
from mhmm.em import EStep, MStep, run_em
from mhmm.matlab._arguments import (
    covariance_kind,
    keywords,
    read_matrix,
    whole,
    word,
)
from mhmm.model import Model
from mhmm.sequences import Sequences

_KMEANS_ROUNDS = 5


def mixgauss_init(
    K: Any, data: Any, cov_type: Any = "full", method: Any = "kmeans", **options: Any
) -> tuple[Floats, Floats, Floats]:
    """Return a random start: `mu` (O, K), `Sigma` (O, O, K) and `weights` (K,).

    For a hidden Markov model take K = Q * M, and reshape the results with `order="F"`.

    Parameters
    ----------
    K
        The number of components.
    data
        As in `mhmm_em`. The frames with no missing value are pooled.
    cov_type
        As in `mhmm_em`.
    method
        "kmeans" for five rounds of k-means, or "rnd" for K frames and half the data's variances.
    **options
        `seed` and `threads`.

    Examples
    --------
    >>> mu, Sigma, weights = mixgauss_init(2, [0, 1, 10, 11], "diag", seed=0)
    >>> np.sort(mu), Sigma
    (array([[ 0.5, 10.5]]), array([[[0.25, 0.25]]]))
    """
    chosen = keywords("mixgauss_init", options, seed=None, threads=None)
    n_mix, kind, method = whole("K", K), covariance_kind(cov_type), word("method", method)
    if method not in ("kmeans", "rnd"):
        raise ValueError(f"method must be 'kmeans' or 'rnd', not {method!r}")
    frames = complete_frames(read_matrix(data), max(n_mix, 2))
    means = _distinct_frames(frames, n_mix, chosen["seed"])
    if method == "rnd":
        return means.T, half_variances(frames, n_mix), np.full(n_mix, 1 / n_mix)
    sums = _clusters(frames, means, kind, chosen["threads"])
    sizes = np.maximum(sums.counts[:, 0], 1)
    shifts = sums.first[:, 0] / sizes[:, None]
    means = np.where(sums.counts > 0, sums.centres[:, 0] + shifts, means)
    if kind == "spherical":
        matrices = _gaps(means, frames)[:, None, None] * np.eye(frames.shape[1])
    else:
        matrices = _cluster_covariances(sums.second[:, 0], shifts, sizes, kind)
    return means.T, matrices.T, sizes / sizes.sum()


def complete_frames(sequences: Sequences, least: int) -> Floats:
    frames = sequences.frames.astype(np.float64, copy=False)
    if not np.isfinite(frames).all():
        if np.isinf(frames).any():
            raise ValueError("data holds an infinite value")
        frames = frames[~np.isnan(frames).any(axis=1)]
    if len(frames) < least:
        raise ValueError(
            f"data needs at least {least} frames (columns) with no missing value, "
            f"but has {len(frames)}"
        )
    return frames


def _distinct_frames(frames: Floats, n_mix: int, seed: Seed) -> Floats:
    """Components that start equal stay equal, so equal values are avoided where they can be."""
    rng = np.random.default_rng(seed_bits(seed))
    picked = frames[rng.choice(len(frames), n_mix, replace=False)]
    if len(np.unique(picked, axis=0)) < n_mix <= len(values := np.unique(frames, axis=0)):
        return values[rng.choice(len(values), n_mix, replace=False)]
    return picked


def half_variances(frames: Floats, n_mix: int) -> Floats:
    variances = np.where(np.ptp(frames, axis=0) > 0, frames.var(axis=0, ddof=1) / 2, 1)
    return np.repeat(np.diag(variances)[..., None], n_mix, axis=2)


def _clusters(frames: Floats, means: Floats, kind: str, threads: int | None) -> Statistics:
    """K-means is Viterbi training of equal spheres on sequences of one frame."""
    ones = np.ones((len(means), 1))
    radius = np.ptp(means, axis=0).max() or 1
    model = Model(ones[:, 0] / len(ones), np.eye(len(ones)), ones, means[:, None], ones * radius**2)
    points = Sequences(frames[:, None])
    model = run_em(
        model,
        EStep(points, method="viterbi", threads=threads),
        MStep(fixed=("start", "transitions", "weights", "covariances"), regularize=False),
        max_iter=_KMEANS_ROUNDS - 1,
    ).model
    return EStep(points, method="viterbi", covariance=kind, threads=threads)(model)


def _gaps(means: Floats, frames: Floats) -> Floats:
    """(K,) squared distances to the nearest other centre."""
    gaps: Floats
    if len(means) == 1:
        gaps = frames.var(axis=0).mean(keepdims=True)
    else:
        gaps = np.array([np.sort(((means - mean) ** 2).sum(axis=1))[1] for mean in means])
    return np.where(gaps < sys.float_info.epsilon, gaps + 1, gaps)


def _cluster_covariances(second: Floats, shifts: Floats, sizes: Floats, kind: str) -> Floats:
    """(K, O, O), with 1 added to the variances of a flat cluster."""
    identity = np.eye(shifts.shape[1])
    matrices: Floats
    if kind == "diag":
        variances = second / sizes[:, None] - shifts**2
        matrices = (variances + (variances < sys.float_info.epsilon))[..., None] * identity
        return matrices
    matrices = second / sizes[:, None, None] - shifts[..., None] * shifts[:, None]
    if kind != "full":
        matrices[:] = np.average(matrices, axis=0, weights=sizes)
    # Judged by correlations, so that features in very different units do not pass for flat.
    scales = np.sqrt(np.maximum(matrices.diagonal(axis1=1, axis2=2), 0))
    scales[scales <= 1e-7 * np.abs(shifts)] = np.inf
    is_flat = np.linalg.eigvalsh(matrices / scales[..., None] / scales[:, None])[:, 0] < 1e-10
    matrices[is_flat] += identity
    return matrices
