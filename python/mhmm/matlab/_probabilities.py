"""Makers of probability vectors and matrices."""

from typing import Any

import numpy as np

from mhmm._arguments import Floats
from mhmm.matlab._arguments import array, number, whole

_MAX_STATES = 16384


def normalise(A: Any) -> tuple[Floats, float]:
    """Return `A` over its sum, and the sum. If that is 0, the entries are left as they are.

    Examples
    --------
    >>> normalise([1, 3])
    (array([0.25, 0.75]), 4.0)
    """
    values = array("A", A)
    total = float(values.sum())
    return values / (total or 1), total


def mk_stochastic(A: Any) -> Floats:
    """Return `A` with its last axis normalised. A row of zeros stays so.

    Examples
    --------
    >>> mk_stochastic([[1, 3], [2, 2]])
    array([[0.25, 0.75],
           [0.5 , 0.5 ]])
    """
    values = np.atleast_1d(array("A", A))
    totals = values.sum(axis=-1, keepdims=True)
    return values / np.where(totals == 0, 1, totals)


def mk_leftright_transmat(Q: Any, p: Any) -> Floats:
    """Return (Q, Q) transitions that stay with probability `p`, or else step to the next state.

    Examples
    --------
    >>> mk_leftright_transmat(2, 0.75)
    array([[0.75, 0.25],
           [0.  , 1.  ]])
    """
    n_states, stay = whole("Q", Q), number("p", p)
    if n_states > _MAX_STATES:
        raise ValueError(f"Q is {n_states}, but a model has at most {_MAX_STATES} states")
    if not 0 <= stay <= 1:
        raise ValueError(f"p must be a probability, not {stay}")
    transmat = np.diag(np.full(n_states - 1, 1 - stay), 1)
    np.fill_diagonal(transmat, stay)
    transmat[-1, -1] = 1
    return transmat
