"""A numbering of states and components that does not depend on how they were found."""

import numpy as np

from mhmm._arguments import Floats, Integers
from mhmm.model import Model

#: Means that are within this many standard deviations count as equal.
_SAME_MEAN = 1e-3


def in_stable_order(model: Model, *, states: bool) -> Model:
    """Sort each state's components and, if asked, the states: by their means, then their spread.

    The first feature decides unless it ties. Absent components stay last.
    """
    weights, means, covariances = model.weights, model.means, model.covariances
    variances = covariances.diagonal(axis1=2, axis2=3) if covariances.ndim == 4 else covariances
    variances = np.broadcast_to(variances.reshape(*weights.shape, -1), means.shape)
    if model.n_mix > 1:
        order = np.array(
            [_order(*state) for state in zip(means, variances, weights == 0, strict=True)]
        )
        rows = np.arange(model.n_states)[:, None]
        model = model.replace(
            weights=weights[rows, order],
            means=means[rows, order],
            covariances=covariances[rows, order],
        )
    if not states or model.n_states == 1:
        return model
    state_means, state_variances = (np.einsum("qm,qmd->qd", weights, v) for v in (means, variances))
    return model.reorder(_order(state_means, state_variances, np.zeros(model.n_states)))


def _order(means: Floats, variances: Floats, absent: Floats) -> Integers:
    levels = np.round((means - means.min(axis=0)) / (_SAME_MEAN * np.sqrt(variances.min(axis=0))))
    return np.lexsort([np.log(variances).sum(axis=1), *levels.T[::-1], absent])
