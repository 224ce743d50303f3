"""`GMM`: two one-dimensional Gaussians, with GMM.m's stopping rule on the shared EM loop."""

import contextlib
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from mhmm import _core
from mhmm._arguments import Floats
from mhmm.em import EStep, MStep, Stop, StoppingRule, run_em
from mhmm.fitting import fit
from mhmm.matlab._arguments import array, keywords, number, vector
from mhmm.model import Model
from mhmm.sequences import Sequences

_MAX_ITER = 1000
#: The loop ends when the expected complete-data log-likelihood changes by no more than this.
_TOLERANCE = 1e-3


def GMM(
    score: Any, X: Any, parameter: Any = None, verbose: Any = 0, **options: Any
) -> tuple[Any, Any, Floats, Floats, Floats]:
    """Split the values `X` into two Gaussian groups, and say which one each `score` belongs to.

    Parameters
    ----------
    score
        A number or an array of any shape.
    X
        A row or a column. NaN is a missing value.
    parameter
        The start (w1, mu1, sigma1, w2, mu2, sigma2), with weights in any scale and standard
        deviations. By default one is found, and the group of the higher mean comes first.
    verbose
        Print each iteration's number, previous objective, means and variances.
    **options
        `threads`.

    Returns
    -------
    P, F
        The probabilities of the first and the second group, in the shape of `score`.
    pri, mu, sigma
        (2,) weights, means and standard deviations.

    Raises
    ------
    mhmm.CollapseError
        If, from the given start, a group shrinks onto one value.

    Examples
    --------
    >>> P, F, pri, mu, sigma = GMM([2, 2.5, 3], [-1, 0, 1, 4, 5, 6], [0.5, 5, 1, 0.5, 0, 1])
    >>> P.round(3)
    array([0.023, 0.5  , 0.977])
    """
    chosen = keywords("GMM", options, verbose=verbose, threads=None)
    threads, loud = chosen["threads"], bool(number("verbose", chosen["verbose"]))
    scores, values = array("score", score), vector("X", X)
    if np.isinf(scores).any():
        raise ValueError("score holds an infinite value")
    if not np.isfinite(values).all():
        if np.isinf(values).any():
            raise ValueError(f"X[{np.isinf(values).argmax()}] is infinite")
        values = values[~np.isnan(values)]
    if not values.size or values.min() == values.max():
        raise ValueError("X needs at least two different values to be split into two groups")
    expect = EStep(Sequences(values), threads=threads)
    if array("parameter", parameter).size:
        model = _train(expect, *_given_start(parameter), loud)
    else:
        model = _higher_first(fit(expect.sequences, 1, 2, covariance="diag", threads=threads).model)
        # Where a group is one repeated value, the start has the variance floor that it needs.
        with contextlib.suppress(_core.CollapseError):
            model = _higher_first(_train(expect, model, 1, loud))
    shares = np.empty((0, 2))
    if scores.size:
        shares = model.component_posteriors(scores.ravel(), threads=threads)[:, 0]
    P, F = shares.T.reshape(2, *scores.shape)
    return P, F, model.weights.flatten(), model.means.flatten(), np.sqrt(model.covariances.ravel())


def _mixture(weights: Floats, means: Floats, variances: Floats) -> Model:
    return Model([1], [[1]], [weights], means.reshape(1, 2, 1), variances.reshape(1, 2, 1))


def _given_start(parameter: Any) -> tuple[Model, float]:
    """Return the start, and the sum of its weights as given."""
    given = vector("parameter", parameter)
    if given.size != 6 or not np.isfinite(given).all():
        raise ValueError(
            f"parameter must be six finite numbers (w1, mu1, sigma1, w2, mu2, sigma2), not {given}"
        )
    weights, means, deviations = given.reshape(2, 3).T
    if weights.min() < 0 or not weights.any():
        raise ValueError(f"the weights in parameter must not be negative or both 0: {weights}")
    if deviations.min() <= 0:
        raise ValueError(f"the standard deviations in parameter must be positive: {deviations}")
    return _mixture(weights / weights.sum(), means, deviations**2), weights.sum()


def _higher_first(model: Model) -> Model:
    order = np.argsort(-model.means.ravel(), kind="stable")
    return _mixture(*(part[0, order] for part in (model.weights, model.means, model.covariances)))


def _train(expect: EStep, start: Model, weight_sum: float, verbose: bool) -> Model:
    current = start

    def objective(model: Model, sums: _core.Statistics) -> float:
        nonlocal current
        current = model
        # GMM.m takes its first objective from the weights as they were given.
        scale = sums.n_frames * math.log(weight_sum) if model is start else 0
        return _core.expected_log_likelihood(model._core, sums) + scale

    def test(objectives: Sequence[float]) -> Stop | None:
        previous = objectives[-2] if len(objectives) > 1 else -math.inf
        if verbose:
            groups = np.column_stack([current.means.ravel(), current.covariances.ravel()])
            print(len(objectives), *(f"{x:.3f}" for x in (previous, *groups.flat)), flush=True)
        return None if abs(objectives[-1] - previous) > _TOLERANCE else Stop.CONVERGED

    rule = StoppingRule(test, before_update=True, objective=objective)
    try:
        return run_em(start, expect, MStep(regularize=False), max_iter=_MAX_ITER, rule=rule).model
    except _core.CollapseError:
        mean = current.means.flat[current.covariances.argmin()]
        raise _core.CollapseError(
            f"a group collapsed onto one value of X, where the likelihood has no maximum (the "
            f"narrower one was at {mean:g}); give another parameter, or leave it out"
        ) from None
