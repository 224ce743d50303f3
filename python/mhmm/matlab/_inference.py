"""Densities, scores and draws from the toolbox's arrays."""

import math
from typing import Any

import numpy as np

from mhmm import _core
from mhmm._arguments import Floats, Integers, run_options, seed_bits
from mhmm.matlab._arguments import keywords, number, read_data, read_matrix, whole
from mhmm.matlab._conversion import read_means, to_model
from mhmm.matlab._recent_models import recent_model


def mhmm_logprob(
    data: Any,
    prior: Any,
    transmat: Any,
    mu: Any,
    Sigma: Any,
    mixmat: Any = None,
    **options: Any,
) -> tuple[float, Integers]:
    """Return the total log-likelihood, and the indices of the sequences of likelihood zero.

    The arguments are those of `mhmm_em`, and the one option is `threads`.

    Examples
    --------
    >>> loglik, errors = mhmm_logprob([0, 40], 1, 1, 0, 1)
    >>> round(loglik, 4), errors.size
    (-801.8379, 0)
    """
    threads = keywords("mhmm_logprob", options, threads=None)["threads"] if options else None
    model = recent_model(prior, transmat, mu, Sigma, mixmat)
    scores = model.score(read_data(data, model.n_features), threads=threads)
    total = math.fsum(scores.tolist())
    return total, np.flatnonzero(scores == -np.inf) if total == -np.inf else np.empty(0, np.int64)


def mixgauss_prob(
    data: Any, mu: Any, Sigma: Any, mixmat: Any = None, **options: Any
) -> tuple[Floats, Floats]:
    """Return `B` (Q, T), each state's density at each frame, and `B2` (Q, M, T), each component's.

    Parameters
    ----------
    data, mu, Sigma, mixmat
        As in `mhmm_em`. Several sequences are joined end to end.
    **options
        `log=True` gives logs, which do not underflow; `threads`.

    Examples
    --------
    >>> mixgauss_prob([0, 40], 0, 1, log=True)[0].round(2)
    array([[  -0.92, -800.92]])
    """
    chosen = keywords("mixgauss_prob", options, log=False, threads=None)
    staying = np.eye(len(read_means(mu)))
    model = recent_model(staying[0], staying, mu, Sigma, mixmat)
    frames = read_matrix(data, model.n_features)
    B = model.state_log_densities(frames, threads=chosen["threads"])
    B2 = model.log_densities(frames, threads=chosen["threads"])
    if not number("log", chosen["log"]):
        np.exp(B, out=B)
        np.exp(B2, out=B2)
    return B.T, B2.transpose(1, 2, 0)


def mhmm_sample(
    T: Any,
    N: Any,
    prior: Any,
    transmat: Any,
    mu: Any,
    Sigma: Any,
    mixmat: Any = None,
    **options: Any,
) -> tuple[Floats, Integers]:
    """Draw N sequences of T frames, and return `obs` (O, T, N) and their states `hidden` (T, N).

    The model's arguments are those of `mhmm_em`, and the options are `seed` and `threads`.

    Examples
    --------
    >>> obs, hidden = mhmm_sample(4, 1, [1, 0], [[0, 1], [1, 0]], [[0, 5]], 1, seed=0)
    >>> obs.shape, hidden[:, 0]
    ((1, 4, 1), array([0, 1, 0, 1]))
    """
    chosen = keywords("mhmm_sample", options, seed=None, threads=None)
    length, n_sequences = whole("T", T), whole("N", N)
    frames, states, _ = _core.sample(
        to_model(prior, transmat, mu, Sigma, mixmat)._core,
        [length] * n_sequences,
        seed_bits(chosen["seed"]),
        run_options(chosen["threads"], "float64"),
    )
    return frames.reshape(n_sequences, length, -1).T, states.reshape(n_sequences, length).T
