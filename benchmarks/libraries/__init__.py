"""One module per library, each with a class `Calls` that makes its public calls on a workload."""

import functools
import importlib
from typing import Any, NamedTuple, Protocol

from benchmarks.timing import best_seconds
from benchmarks.workloads import Shape, Workload

OPERATIONS = ("em", "score", "viterbi")
TITLES = {"em": "EM iteration", "score": "Score", "viterbi": "Viterbi"}
#: An EM iteration is a fit of this many, divided by it.
ITERATIONS = 10


class Calls(Protocol):
    """Making one converts the data to the library's own arrays, and is not timed."""

    def reset(self) -> None:
        """Undo `fit`. It is not timed."""

    def fit(self, n_iter: int) -> Any:
        """Run exactly `n_iter` updates from the start, and return the means."""

    def score(self) -> Any:
        """Return log-likelihoods that sum to that of all the data."""

    def decode(self) -> Any:
        """Return the Viterbi paths."""


def operation_seconds(
    calls: Calls, operation: str, seconds: float, n_iter: int = ITERATIONS
) -> float:
    """Return the best time of one of `OPERATIONS` in `seconds` of runs."""
    if operation == "em":
        fit = functools.partial(calls.fit, n_iter)
        return best_seconds(fit, seconds, before=calls.reset) / n_iter
    calls.reset()
    return best_seconds(calls.score if operation == "score" else calls.decode, seconds)


class Library(NamedTuple):
    """A library at one precision."""

    name: str
    precision: str
    chains: bool = True
    mixtures: bool = False

    def __str__(self) -> str:
        modes = sum(library.name == self.name for library in LIBRARIES)
        return self.name if modes == 1 else f"{self.name} f{self.precision[-2:]}"

    def handles(self, shape: Shape) -> bool:
        return self.mixtures if shape.n_states == 1 else self.chains

    def calls(self, workload: Workload) -> Calls:
        module = importlib.import_module(f"{__name__}.with_{self.name.replace('-', '_')}")
        calls: Calls = module.Calls(workload, self.precision)
        return calls


MHMM = Library("mhmm", "float64", mixtures=True)
LIBRARIES = (
    MHMM,
    Library("hmmlearn", "float64"),
    Library("pomegranate", "float32", mixtures=True),
    Library("dynamax", "float32"),
    Library("dynamax", "float64"),
    Library("scikit-learn", "float32", chains=False, mixtures=True),
    Library("scikit-learn", "float64", chains=False, mixtures=True),
)
