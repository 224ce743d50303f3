"""hmmlearn, with its scaled recursions and without its k-means. It computes in float64 only."""

import logging
from typing import Any

import numpy as np
from hmmlearn import hmm

from benchmarks.workloads import Workload

logging.getLogger("hmmlearn").setLevel(logging.ERROR)


class _StartedGMMHMM(hmm.GMMHMM):  # type: ignore[misc]
    def _init(self, X: Any, lengths: Any = None) -> None:
        """Skip the k-means, which the original runs even when every parameter is given."""


def estimator(workload: Workload, **options: Any) -> Any:
    """Return the workload's start model. With one component, `GaussianHMM` is the faster class."""
    shape, start = workload.shape, workload.start
    options = {
        "n_components": shape.n_states,
        "covariance_type": shape.covariance,
        "implementation": "scaling",
        "init_params": "",
        "tol": -np.inf,
    } | options
    if shape.n_mix == 1:
        model = hmm.GaussianHMM(**options)
        model.means_, model.covars_ = start.means[:, 0], start.covariances[:, 0]
    else:
        model = _StartedGMMHMM(n_mix=shape.n_mix, **options)
        model.weights_, model.means_, model.covars_ = start.weights, start.means, start.covariances
    model.startprob_, model.transmat_ = start.start, start.transitions
    model.n_features = shape.n_features
    return model


class Calls:
    def __init__(self, workload: Workload, precision: str = "float64") -> None:
        self.workload = workload
        self.data = workload.flat, workload.lengths
        self.reset()

    def reset(self) -> None:
        self.model = estimator(self.workload)

    def fit(self, n_iter: int) -> Any:
        self.model.n_iter = self.model.monitor_.n_iter = n_iter
        return self.model.fit(*self.data).means_

    def score(self) -> Any:
        return self.model.score(*self.data)

    def decode(self) -> Any:
        return self.model.decode(*self.data)[1]
