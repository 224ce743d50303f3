"""scikit-learn's `GaussianMixture`. Given every parameter, it runs no k-means."""

import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from benchmarks.workloads import Workload

warnings.filterwarnings("ignore", category=ConvergenceWarning)


class Calls:
    def __init__(self, workload: Workload, precision: str) -> None:
        self.kind = workload.shape.covariance
        self.data = workload.flat.astype(precision)
        weights, means, covariances = (array[0] for array in workload.start[2:])
        precisions = 1 / covariances if self.kind == "diag" else np.linalg.inv(covariances)
        factors = np.sqrt(precisions) if self.kind == "diag" else np.linalg.cholesky(precisions)
        self.weights, self.means, self.precisions, factors = (
            array.astype(precision) for array in (weights, means, precisions, factors)
        )
        self.model = GaussianMixture(len(weights), covariance_type=self.kind)
        self.model.weights_, self.model.means_ = self.weights, self.means
        self.model.precisions_cholesky_ = factors

    def reset(self) -> None:
        """`fit` makes its own estimator."""

    def fit(self, n_iter: int) -> Any:
        mixture = GaussianMixture(
            len(self.weights),
            covariance_type=self.kind,
            tol=0,
            max_iter=n_iter,
            weights_init=self.weights,
            means_init=self.means,
            precisions_init=self.precisions,
        )
        return mixture.fit(self.data).means_

    def score(self) -> Any:
        return self.model.score(self.data) * len(self.data)

    def decode(self) -> Any:
        return self.model.predict(self.data)
