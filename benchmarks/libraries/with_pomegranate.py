"""pomegranate, on tensors and with its input checks off."""

from typing import Any

import torch
from pomegranate.distributions import Normal
from pomegranate.gmm import GeneralMixtureModel
from pomegranate.hmm import DenseHMM

from benchmarks.workloads import Workload


class Calls:
    def __init__(self, workload: Workload, precision: str) -> None:
        self.shape, self.start = workload.shape, workload.start
        self.dtype = getattr(torch, precision)
        self.data = self._tensor(workload.frames if self.shape.n_states > 1 else workload.flat)
        self.reset()

    def _tensor(self, array: Any) -> Any:
        return torch.tensor(array, dtype=self.dtype)

    def _emission(self, state: int) -> Any:
        weights, means, covariances = (self._tensor(array[state]) for array in self.start[2:])
        components = [
            Normal(mean, covariance, covariance_type=self.shape.covariance, check_data=False)
            for mean, covariance in zip(means, covariances, strict=True)
        ]
        if len(components) == 1:
            return components[0]
        return GeneralMixtureModel(components, priors=weights, check_data=False)

    def reset(self) -> None:
        emissions = [self._emission(state) for state in range(self.shape.n_states)]
        if len(emissions) == 1:
            self.model = emissions[0]
        else:
            self.model = DenseHMM(
                emissions,
                edges=self._tensor(self.start.transitions),
                starts=self._tensor(self.start.start),
                ends=self._tensor([1] * len(emissions)),  # so that they add nothing to a score
                check_data=False,
            )

    def fit(self, n_iter: int) -> Any:
        self.model.max_iter, self.model.tol = n_iter, -torch.inf
        self.model.fit(self.data)
        normals = (part for part in self.model.modules() if isinstance(part, Normal))
        return torch.stack([normal.means for normal in normals])

    def score(self) -> Any:
        return self.model.log_probability(self.data)

    def decode(self) -> Any:
        return self.model.viterbi(self.data)
