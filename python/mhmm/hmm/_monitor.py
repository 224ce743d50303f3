"""The record of a fit, which also decides when it ends."""

import math
import sys
from collections import deque


class ConvergenceMonitor:
    """An estimator's `monitor_`. For another stopping rule, override `converged`.

    Attributes
    ----------
    history
        The log-likelihood before each update.
    iter
        The number of updates made.
    """

    def __init__(self, tol: float, n_iter: int, verbose: bool) -> None:
        self.tol = tol
        self.n_iter = n_iter
        self.verbose = verbose
        self.history: deque[float] = deque()
        self.iter = 0

    def report(self, log_prob: float) -> None:
        """Record an iteration; if verbose, write its number, value and gain to standard error."""
        self.history.append(log_prob)
        self.iter += 1
        if self.verbose:
            print(f"{self.iter:10d} {log_prob:16.8f} {self._gain():+16.8f}", file=sys.stderr)

    @property
    def converged(self) -> bool:
        """Whether the last change was below `tol`. Running out of iterations doesn't count."""
        return abs(self._gain()) < self.tol

    def _gain(self) -> float:
        return self.history[-1] - self.history[-2] if len(self.history) > 1 else math.nan

    def __repr__(self) -> str:
        fields = vars(self) | {"history": list(self.history)}
        listed = ", ".join(f"{name}={value!r}" for name, value in fields.items())
        return f"{type(self).__name__}({listed})"
