"""A numbering of states and components that does not depend on how they were found."""

import dataclasses

import numpy as np

from mhmm._arguments import Floats, Integers
from mhmm.result import FitResult

#: Means that are within this many standard deviations count as equal.
_SAME_MEAN = 1e-3


def in_stable_order(result: FitResult, *, states: bool) -> FitResult:
    """Sort each state's components and, if asked, the states: by their means, then their spread.

    The first feature decides unless it ties. Absent components stay last.
    """
    model = result.model
    weights, means, covariances = model.weights, model.means, model.covariances
    variances = covariances.diagonal(axis1=2, axis2=3) if covariances.ndim == 4 else covariances
    variances = np.broadcast_to(variances.reshape(*weights.shape, -1), means.shape)
    order = np.arange(model.n_states)
    if states:
        averages = (np.einsum("qm,qmd->qd", weights, values) for values in (means, variances))
        order = _order(next(averages), next(averages), np.zeros(model.n_states))
    within = np.array([_order(means[q], variances[q], weights[q] == 0) for q in order])
    old = order[:, None], within
    state_of, component_of = order.argsort().tolist(), within.argsort(axis=1).tolist()
    actions = [
        (kind, q if q < 0 else state_of[q], m if m < 0 else component_of[state_of[q]][m], feature)
        for kind, q, m, feature in result._actions
    ]
    model = model.replace(
        start=model.start[order],
        transitions=model.transitions[np.ix_(order, order)],
        weights=weights[old],
        means=means[old],
        covariances=covariances[old],
    )
    return dataclasses.replace(
        result, model=model, _counts=result._counts[old], _actions=sorted(actions)
    )


def _order(means: Floats, variances: Floats, absent: Floats) -> Integers:
    levels = np.round((means - means.min(axis=0)) / (_SAME_MEAN * np.sqrt(variances.min(axis=0))))
    return np.lexsort([np.log(variances).sum(axis=1), *levels.T[::-1], absent])
