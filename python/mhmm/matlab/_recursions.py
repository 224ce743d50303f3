"""The recursions on given (Q, T) tables of densities."""

from typing import Any

import numpy as np

from mhmm._arguments import Floats, Integers
from mhmm.matlab._arguments import array, full_rank, keywords, number, vector, whole
from mhmm.matlab._conversion import read_weights, to_chain
from mhmm.matlab._probabilities import normalise
from mhmm.recursions import Chain, Smoothing

_USE_LOGS = "if densities underflowed, pass log=True to mixgauss_prob and to this call"
_NO_PATH = f"B is zero along every path that prior and transmat allow; {_USE_LOGS}"


def fwdback(prior: Any, transmat: Any, B: Any, **options: Any) -> tuple[Any, ...]:
    """Run forward-backward on one sequence.

    Parameters
    ----------
    prior, transmat
        (Q,) and (Q, Q) probabilities.
    B
        (Q, T) densities.
    **options
        `obslik2` (Q, M, T) and `mixmat` (Q, M) ask for `gamma2`. `log=True` says that `B` and
        `obslik2` hold logs.

    Returns
    -------
    alpha, beta, gamma
        (Q, T) filtered probabilities, backward messages and smoothed probabilities. Each column
        sums to 1.
    loglik
        The log-likelihood.
    xi
        (Q, Q, T - 1) probabilities of each pair of consecutive states.
    gamma2
        (Q, M, T) responsibilities; returned only if `obslik2` is given.

    Examples
    --------
    >>> alpha, beta, gamma, loglik, xi = fwdback([0.5, 0.5], np.eye(2), [[1, 3], [1, 1]])
    >>> gamma[0].round(2)
    array([0.75, 0.75])
    """
    chosen = keywords("fwdback", options, obslik2=None, mixmat=None, log=False)
    is_log = bool(number("log", chosen["log"]))
    chain = to_chain(prior, transmat)
    table = _log_table("B", B, np.size(prior), is_log)
    scores, alpha, gamma = _smooth(chain, table, _NO_PATH)
    beta, xi = chain.messages(table)
    results = alpha.T, beta.T, gamma.T, float(scores[0]), xi.transpose(1, 2, 0)
    components = array("obslik2", chosen["obslik2"])
    if components.size:
        return *results, _responsibilities(gamma.T, table.T, components, chosen["mixmat"], is_log)
    if array("mixmat", chosen["mixmat"]).size:
        raise ValueError("mixmat needs obslik2, the (Q, M, T) densities of the components")
    return results


def _responsibilities(
    gamma: Floats, log_B: Floats, obslik2: Floats, mixmat: Any, is_log: bool
) -> Floats:
    n_states, n_frames = gamma.shape
    components = full_rank(obslik2, 3)
    if components.ndim > 3 or components.shape[::2] != gamma.shape:
        raise ValueError(
            f"obslik2 must have shape ({n_states}, M, {n_frames}) to fit B, not {obslik2.shape}"
        )
    weights = read_weights(mixmat, n_states, components.shape[1])
    joint = _logs("obslik2", components, is_log) + _logs("mixmat", weights, False)[..., None]
    totals = np.where(log_B > -np.inf, log_B, np.inf)
    shares: Floats = np.exp(joint - totals[:, None])
    return shares * gamma[:, None]


def viterbi_path(prior: Any, transmat: Any, B: Any, **options: Any) -> Integers:
    """Return the (T,) likeliest states given the (Q, T) densities, or with `log=True` their logs.

    Ties go to the lowest index.

    Examples
    --------
    >>> viterbi_path([1, 0], [[0.5, 0.5], [0, 1]], [[0, 0, -9], [-9, -9, 0]], log=True)
    array([0, 0, 1])
    """
    is_log = bool(number("log", keywords("viterbi_path", options, log=False)["log"]))
    chain = to_chain(prior, transmat)
    path: Integers = chain.decode(_log_table("B", B, np.size(prior), is_log)).states
    if path[0] < 0:
        raise ValueError(_NO_PATH)
    return path


def fixed_lag_smoother(
    d: Any, alpha: Any, obslik: Any, obsvec: Any, transmat: Any
) -> tuple[Floats, Floats, Floats, Floats]:
    """Take one more frame, and smooth over the newest w = min(d, n + 1) frames.

    `Model.stream(lag)` does this without underflow, and faster.

    Parameters
    ----------
    d
        The width of the window, at least 2.
    alpha, obslik
        (Q, n): the filtered probabilities and the densities of the last n frames.
    obsvec
        (Q,): the new frame's densities.
    transmat
        (Q, Q).

    Returns
    -------
    alpha, obslik, gamma, xi
        (Q, w) filtered probabilities, densities and smoothed probabilities, and (Q, Q, w - 1)
        probabilities of pairs.

    Examples
    --------
    >>> alpha, obslik, gamma, xi = fixed_lag_smoother(2, [0.5, 0.5], [1, 1], [3, 1], np.eye(2))
    >>> gamma[0].round(2)
    array([0.75, 0.75])
    """
    n_kept, newest = whole("d", d, 2) - 1, vector("obsvec", obsvec)
    filtered, older = full_rank(array("alpha", alpha), 2), full_rank(array("obslik", obslik), 2)
    if filtered.shape != older.shape or older.shape[:-1] != newest.shape or not older.size:
        raise ValueError(
            f"alpha and obslik must both have shape ({len(newest)}, n) to fit obsvec, with n at "
            f"least 1, not {filtered.shape} and {older.shape}"
        )
    oldest = filtered[:, -n_kept:][:, 0]
    if not (oldest.min() >= 0 and 0 < oldest.max() < np.inf):
        raise ValueError(f"alpha must hold probabilities, not the column {oldest}")
    window = np.column_stack([older[:, -n_kept:], newest])
    # The oldest filtered column sums up its own frame and all before it.
    unseen = np.column_stack([np.ones(len(window)), window[:, 1:]])
    table = _logs("obslik and obsvec", unseen, False).T
    chain = to_chain(normalise(oldest)[0], transmat)
    problem = "obsvec is zero in every state that can come next; Model.stream does not underflow"
    _, alpha, gamma = _smooth(chain, table, problem)
    return alpha.T, window, gamma.T, chain.messages(table).pairs.transpose(1, 2, 0)


def _smooth(chain: Chain, table: Floats, if_impossible: str) -> Smoothing:
    """The table is already checked, so all that can be wrong is that no path explains it."""
    try:
        return chain.smooth(table)
    except ValueError:
        raise ValueError(if_impossible) from None


def _log_table(name: str, densities: Any, n_states: int, is_log: bool) -> Floats:
    """Return (T, Q) logs of (Q, T) densities."""
    given = array(name, densities)
    table = given.reshape(1, -1) if n_states == 1 and given.ndim < 2 else full_rank(given, 2)
    if table.shape[:-1] != (n_states,) or not table.size:
        raise ValueError(f"{name} must have shape ({n_states}, T) to fit prior, not {given.shape}")
    logs = np.ascontiguousarray(_logs(name, table, is_log).T)
    if logs.min() == -np.inf and (empty := np.flatnonzero(np.isneginf(logs).all(axis=1))).size:
        remedy = "no state can explain that frame" if is_log else _USE_LOGS
        raise ValueError(f"column {empty[0]} of {name} is all zero; {remedy}")
    return logs


def _logs(name: str, values: Floats, is_log: bool) -> Floats:
    if not values.max() < np.inf:
        raise ValueError(f"{name} must not hold {values.max()}")
    if is_log:
        return values
    if values.min() < 0:
        raise ValueError(f"{name} must not be negative, but holds {values.min()}")
    with np.errstate(divide="ignore"):
        return np.log(values)
