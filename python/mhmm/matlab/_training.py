"""`mhmm_em`: the toolbox's options and stopping rule on the shared EM loop."""

import math
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mhmm._arguments import Floats
from mhmm.em import EStep, Stop, StoppingRule, Trace, run_em
from mhmm.matlab._added_variance import default_cov_prior, m_step
from mhmm.matlab._arguments import array, covariance_kind, keywords, number, read_data, whole
from mhmm.matlab._conversion import from_model, read_means, read_weights, to_model
from mhmm.model import Model
from mhmm.sequences import Sequences

_FLAGS = {
    "adj_prior": "start",
    "adj_trans": "transitions",
    "adj_mix": "weights",
    "adj_mu": "means",
    "adj_Sigma": "covariances",
}
#: A log-likelihood that falls by more than this has decreased.
_ALLOWED_FALL = 1e-3


def mhmm_em(
    data: Any,
    prior: Any,
    transmat: Any,
    mu: Any,
    Sigma: Any,
    mixmat: Any = None,
    **options: Any,
) -> tuple[Floats, Floats, Floats, Floats, Floats, Floats]:
    """Train a hidden Markov model with Gaussian-mixture emissions by EM from a given start.

    Parameters
    ----------
    data
        (O, T), (O, T, N), or a list or object array of (O, T_i). NaN is a missing value.
    prior, transmat
        (Q,) and (Q, Q) probabilities. Their zeros stay zero.
    mu
        (O, Q, M), or (O, Q) if M = 1.
    Sigma
        Covariances: a scalar, (O, O) for all, (O, O, Q) per state or (O, O, Q, M).
    mixmat
        (Q, M) weights. If M = 1 they count as 1, and may be left out.
    **options
        In any letter case. `max_iter` (10) and `thresh` (1e-4, a relative change) end the loop.
        `verbose` (1) prints each iteration. `cov_type` ("full") may be "diag", "spherical",
        "tied" or "tied-state". `adj_prior`, `adj_trans`, `adj_mix`, `adj_mu` and `adj_Sigma` (1)
        say what is updated. `cov_prior` is added to each variance: by default 0.01, or 1% of the
        feature's variance where that is less. `threads` is by default all cores.

    Returns
    -------
    LL
        (n,): the log-likelihood before each update.
    prior, transmat, mu, Sigma, mixmat
        (Q,), (Q, Q), (O, Q, M), (O, O, Q, M) and (Q, M).

    Examples
    --------
    >>> LL, prior, transmat, mu, Sigma, mixmat = mhmm_em([4, 6], 1, 1, 0, 26, max_iter=2)
    iteration 1, loglik = -6.095974
    iteration 2, loglik = -2.837926
    >>> mu.item(), Sigma.item()
    (5.0, 1.01)
    """
    defaults = {"max_iter": 10, "thresh": 1e-4, "verbose": 1, "cov_type": "full"}
    defaults |= dict.fromkeys(_FLAGS, 1)
    chosen = keywords("mhmm_em", options, **defaults, cov_prior=None, threads=None)
    fixed = tuple(field for flag, field in _FLAGS.items() if not number(flag, chosen[flag]))
    n_states, n_mix, _ = read_means(mu).shape
    if n_mix == 1 and n_states == np.size(prior):
        mixmat = np.ones_like(read_weights(mixmat, n_states, 1))
    model = to_model(prior, transmat, mu, Sigma, mixmat)
    trace = train(model, read_data(data, model.n_features), chosen, fixed)
    return np.array(trace.history, dtype=np.float64), *from_model(trace.model)


def train(
    model: Model, sequences: Sequences, options: Mapping[str, Any], fixed: tuple[str, ...] = ()
) -> Trace:
    """Run EM with `max_iter`, `thresh`, `verbose`, `cov_type`, `cov_prior` and `threads`."""
    thresh, verbose = number("thresh", options["thresh"]), number("verbose", options["verbose"])
    unlimited = number("max_iter", options["max_iter"]) == math.inf
    max_iter = sys.maxsize if unlimited else whole("max_iter", options["max_iter"], 0)
    kind: str | None = covariance_kind(options["cov_type"])
    cov_prior = array("cov_prior", options["cov_prior"])
    if "covariances" in fixed:
        kind, cov_prior = None, np.zeros(1)
    elif not cov_prior.size:
        cov_prior = default_cov_prior(sequences, options["threads"])

    def test(history: Sequence[float]) -> Stop | None:
        loglik, previous = history[-1], history[-2] if len(history) > 1 else -math.inf
        if verbose:
            print(f"iteration {len(history)}, loglik = {loglik:f}", flush=True)
        converged, decreased = _convergence(loglik, previous, thresh)
        if decreased:
            print(f"the log-likelihood decreased from {previous:.4f} to {loglik:.4f}", flush=True)
        return Stop.CONVERGED if converged else None

    return run_em(
        model,
        EStep(sequences, covariance=kind or "diag", threads=options["threads"]),
        m_step(model, kind, cov_prior, fixed),
        max_iter=max_iter,
        rule=StoppingRule(test),
    )


def em_converged(loglik: Any, previous: Any, thresh: Any = 1e-4) -> tuple[bool, bool]:
    """Return `(converged, decreased)` for two consecutive log-likelihoods.

    A fall of over 0.001 has decreased, and never converged. Otherwise they have converged if they
    differ by less than `thresh` times their mean size.

    Examples
    --------
    >>> em_converged(-1000.0, -1000.05), em_converged(-1000.05, -1000.0)
    ((True, False), (False, True))
    """
    return _convergence(
        number("loglik", loglik), number("previous", previous), number("thresh", thresh)
    )


def _convergence(loglik: float, previous: float, thresh: float) -> tuple[bool, bool]:
    decreased = loglik - previous < -_ALLOWED_FALL
    size = (abs(loglik) + abs(previous) + sys.float_info.epsilon) / 2
    return not decreased and abs(loglik - previous) / size < thresh, decreased
