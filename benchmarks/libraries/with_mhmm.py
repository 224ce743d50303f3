"""mhmm, with its input checks and its default safeguards on."""

from typing import Any

import mhmm
from benchmarks.timing import THREADS
from benchmarks.workloads import Workload


class Calls:
    def __init__(self, workload: Workload, precision: str = "float64") -> None:
        self.model = workload.model()
        #: Any form of data will do.
        self.data: Any = workload.frames
        #: For all three calls.
        self.options: dict[str, Any] = {"threads": THREADS, "precision": precision}

    def reset(self) -> None:
        """Models are immutable."""

    def fit(self, n_iter: int) -> Any:
        result = mhmm.fit(self.data, init=self.model, max_iter=n_iter, tol=None, **self.options)
        return result.model.means

    def score(self) -> Any:
        return self.model.score(self.data, **self.options)

    def decode(self) -> Any:
        return self.model.decode(self.data, **self.options).states
