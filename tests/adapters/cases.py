"""Matching estimators of mhmm and hmmlearn, with data for them."""

import hmmlearn.hmm
import numpy as np

from mhmm import hmm

KINDS = ("spherical", "diag", "full", "tied")
CLASSES = ("GaussianHMM", "GMMHMM")
Q, M, D = 3, 2, 4
LENGTHS = [90, 1, 150, 59]


def covariances(rng, kind, shape):
    if kind == "spherical":
        return rng.uniform(0.5, 2, shape)
    if kind == "diag":
        return rng.uniform(0.5, 2, (*shape, D))
    factors = rng.normal(size=(*(shape[:-1] if kind == "tied" else shape), D, 2 * D))
    return factors @ factors.swapaxes(-1, -2) / (2 * D) + 0.3 * np.eye(D)


def estimator(library, name, kind, seed=0, **arguments):
    """Return an estimator with every parameter set. The same seed gives the same values."""
    rng = np.random.default_rng(seed)
    shape = (Q, M) if name == "GMMHMM" else (Q,)
    if name == "GMMHMM":
        arguments["n_mix"] = M
    model = getattr(library, name)(Q, **{"covariance_type": kind, "init_params": "", **arguments})
    model.startprob_ = rng.dirichlet(np.full(Q, 5))
    model.transmat_ = 0.6 * np.eye(Q) + 0.4 * rng.dirichlet(np.full(Q, 5), Q)
    model.means_ = rng.normal(0, 1.2, (*shape, D))
    model.covars_ = covariances(rng, kind, shape)
    if name == "GMMHMM":
        model.weights_ = rng.dirichlet(np.full(M, 5), Q)
    return model


def pair(name, kind, **arguments):
    """Return mhmm's estimator, hmmlearn's, and frames that hmmlearn drew from a model like them."""
    ours, theirs = (estimator(lib, name, kind, **arguments) for lib in (hmm, hmmlearn.hmm))
    frames, _ = estimator(hmmlearn.hmm, name, kind).sample(sum(LENGTHS), random_state=1)
    return ours, theirs, 1.1 * frames + 0.2


def regimes(n_frames=400, n_features=2, seed=0):
    """Return unit noise around 0 and 5, and the states, which change every 25 frames."""
    states = np.arange(n_frames) // 25 % 2
    noise = np.random.default_rng(seed).normal(size=(n_frames, n_features))
    return noise + 5 * states[:, None], states


def agreement(states, truth):
    """The share of frames right, under the better naming of two states."""
    return max(np.mean(states == truth), np.mean(states != truth))
