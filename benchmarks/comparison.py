"""Check and time several libraries on one workload, each in its own process."""

import math
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from benchmarks.libraries import ITERATIONS, MHMM, Calls, Library, operation_seconds
from benchmarks.timing import NoAnswerError, Worker, milliseconds
from benchmarks.workloads import Workload

#: A peer this many times slower than the fastest one, in a fit of one iteration, is far behind.
#: The margin is wide because such a fit runs once, and may spend most of its time on fresh memory.
FAR_BEHIND = 4
#: A peer within this factor of the fastest one is timed in every round.
CLOSE_BEHIND = 1.5
#: Seconds to import a library, convert the data and compile.
LOAD_LIMIT = 180.0
#: For log-likelihoods, relative. A float32 peer sums up to a million terms in single precision.
TOLERANCE = {"float64": 1e-9, "float32": 5e-3}


class Timing(NamedTuple):
    """The time of one operation, or why there is none."""

    seconds: float = math.inf
    failure: str = ""
    #: An EM iteration timed by a fit of one iteration.
    single: bool = False


#: By operation, then by library.
Timings = dict[str, dict[Library, Timing]]


class Comparison:
    """The libraries on one workload. The first to answer sets the log-likelihood to agree with."""

    def __init__(
        self, workload: Workload, workers: Mapping[Library, Worker], seconds: float, limit: float
    ) -> None:
        self.workload, self.seconds, self.limit = workload, seconds, limit
        self.workers = {key: workers[key] for key in workers if key.handles(workload.shape)}
        self._loaded: set[Library] = set()
        self._reference: tuple[Library, float] | None = None

    def run(self, operations: Iterable[str], rounds: int) -> Timings:
        failures = {library: self._check(library) for library in self.workers}
        timings: Timings = {}
        for operation in operations:
            if operation != "viterbi" or self.workload.shape.n_states > 1:
                timings[operation] = {
                    library: Timing(failure=failure) if failure else self._first(library, operation)
                    for library, failure in failures.items()
                }
        if "em" in timings:
            self._time_whole_fits(timings["em"])
        for _ in range(rounds - 1):
            for operation, times in timings.items():
                self._time_again(operation, times)
        return timings

    def _check(self, library: Library) -> str:
        """Return why the library can't be timed, or nothing."""
        try:
            value = self._call(library, self.limit, _log_likelihood)
        except NoAnswerError as error:
            return str(error)
        if self._reference is None:
            self._reference = library, value
        other, expected = self._reference
        tolerance = max(TOLERANCE[library.precision], TOLERANCE[other.precision])
        if math.isclose(value, expected, rel_tol=tolerance):
            return ""
        return f"its log-likelihood is {value:.12g}, but that of {other} is {expected:.12g}"

    def _first(self, library: Library, operation: str) -> Timing:
        """Time an operation; a peer's EM by a quick fit of one iteration, to rank it."""
        if operation == "em" and library != MHMM:
            return self._time(library, operation, 1, self.seconds / 4)._replace(single=True)
        return self._time(library, operation, ITERATIONS if operation == "em" else 1, self.seconds)

    def _time_whole_fits(self, timings: dict[Library, Timing]) -> None:
        """Time again, by the full method, each peer that is not both slow and far behind."""
        trials = {library: trial.seconds for library, trial in timings.items() if trial.single}
        for library, seconds in trials.items():
            rivals = [trials[other] for other in trials if self._rivals(library, other)]
            if seconds < max(FAR_BEHIND * min(rivals), self.seconds / ITERATIONS):
                whole = self._time(library, "em", ITERATIONS, self.seconds)
                # A long fit runs once, so one disturbance would flatter mhmm. Keep the better time.
                timings[library] = Timing(min(whole.seconds, seconds))

    def _time_again(self, operation: str, timings: dict[Library, Timing]) -> None:
        """Give mhmm and the leading peers another turn each, as a machine's speed drifts."""
        times = {key: it.seconds for key, it in timings.items() if not (it.failure or it.single)}
        for library, seconds in times.items():
            rivals = [times[key] for key in times if key != MHMM and self._rivals(library, key)]
            if library == MHMM or seconds < CLOSE_BEHIND * min(rivals):
                n_iter = ITERATIONS if operation == "em" else 1
                again = self._time(library, operation, n_iter, self.seconds)
                timings[library] = Timing(min(again.seconds, seconds))

    def _rivals(self, library: Library, other: Library) -> bool:
        """On a plain mixture, scikit-learn is the yardstick even if another peer is faster."""
        return self.workload.shape.n_states > 1 or library.name == other.name

    def _time(self, library: Library, operation: str, n_iter: int, seconds: float) -> Timing:
        limit = self.limit * n_iter + seconds
        try:
            timing = Timing(self._call(library, limit, _seconds, operation, seconds, n_iter))
        except NoAnswerError as error:
            timing = Timing(failure=str(error))
        outcome = timing.failure or f"{milliseconds(timing.seconds)} ms"
        what = f"a fit of {n_iter}, per iteration" if operation == "em" else operation
        print(f"  {library}, {what}: {outcome}", file=sys.stderr)
        return timing

    def _call(
        self, library: Library, limit: float, function: Callable[..., Any], *args: Any
    ) -> Any:
        worker = self.workers[library]
        if library not in self._loaded:
            worker.call(_load, library, self.workload, limit=LOAD_LIMIT)
        self._loaded.discard(library)  # a failure may end the process
        result = worker.call(function, *args, limit=limit)
        self._loaded.add(library)
        return result


# The rest runs in the workers.

_calls: Calls


def _load(library: Library, workload: Workload) -> None:
    global _calls
    _calls = library.calls(workload)


def _log_likelihood() -> float:
    return float(np.asarray(_calls.score()).sum(dtype=np.float64))


def _seconds(operation: str, seconds: float, n_iter: int) -> float:
    return operation_seconds(_calls, operation, seconds, n_iter)
