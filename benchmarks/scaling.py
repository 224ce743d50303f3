"""Time mhmm against itself: threads, lengths, topology, tying, precision and instruction sets.

    python -m benchmarks.scaling
    python -m benchmarks.scaling threads ragged

The last section measures working memory, and needs Linux.
"""

import functools
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import mhmm
from benchmarks import machine
from benchmarks.libraries import ITERATIONS, OPERATIONS, TITLES, operation_seconds
from benchmarks.libraries.with_mhmm import Calls
from benchmarks.timing import THREADS, Worker, command_line, markdown_table, milliseconds, ratio
from benchmarks.workloads import MAIN_ROWS, ROWS, Shape, draw, ragged_lengths

#: From the lowest up.
INSTRUCTION_SETS = ("baseline", "avx2", "avx512")
MEMORY_FRAMES = 10_000_000
MEMORY_MODELS = (
    ROWS["regime"],
    Shape(8, 4, "diag", 13, 1, 1),
    Shape(64, 1, "diag", 4, 1, 1),
    ROWS["mixture-1d"],
)
TIME_HEADER = ("Workload", *TITLES.values())

Lines = Iterator[list[str]]


class Settings(NamedTuple):
    scale: float
    seconds: float

    def calls(self, shape: Shape, **options: Any) -> Calls:
        calls = Calls(_draw(shape.scaled(self.scale)))
        calls.options |= options
        return calls

    def times(self, calls: Calls) -> list[float]:
        return [operation_seconds(calls, operation, self.seconds) for operation in OPERATIONS]

    def shape_times(self, shape: Shape, **options: Any) -> list[float]:
        return self.times(self.calls(shape, **options))


_draw = functools.lru_cache(maxsize=1)(draw)


def _quotients(above: list[float], below: list[float]) -> list[str]:
    return [
        f"{ratio(a / b)} ({milliseconds(a)} / {milliseconds(b)})"
        for a, b in zip(above, below, strict=True)
    ]


def _one_sequence(shape: Shape) -> Shape:
    return shape.replace(n_sequences=1, length=shape.n_frames)


def threads(settings: Settings) -> Lines:
    """The time on one thread over that on two. Goal: 1.8x."""
    return _speed_ups(settings, THREADS)


def all_cores(settings: Settings) -> Lines:
    """The time on one thread over that on all of this machine's cores."""
    return _speed_ups(settings, None)


def _speed_ups(settings: Settings, n_threads: int | None) -> Lines:
    shapes = {name: ROWS[name] for name in (*MAIN_ROWS, "mixture-diag")}
    shapes |= {f"{name}, one sequence": _one_sequence(ROWS[name]) for name in ("speech", "wide")}
    for name, shape in shapes.items():
        one, many = (settings.shape_times(shape, threads=count) for count in (1, n_threads))
        yield [name, *_quotients(one, many)]


def ragged(settings: Settings) -> Lines:
    """The time on ragged lengths over that on equal ones, for the same frames. Goal: 1.15x."""
    for name in MAIN_ROWS:
        calls = settings.calls(ROWS[name])
        n_sequences, length, n_features = calls.data.shape
        if n_sequences > 1:
            equal = settings.times(calls)
            calls.data = calls.data.reshape(-1, n_features)
            calls.options["lengths"] = ragged_lengths(n_sequences * length, n_sequences)
            yield [name, *_quotients(settings.times(calls), equal)]


def left_right(settings: Settings) -> Lines:
    """The time of a left-right model over that of a dense one, each on its own data. Goal: 1x."""
    for name in MAIN_ROWS:
        sparse = settings.shape_times(ROWS[name].replace(left_right=True))
        yield [name, *_quotients(sparse, settings.shape_times(ROWS[name]))]


def many_states(settings: Settings) -> Lines:
    """The time per state of a left-right model over that at 10 states, 8 features. Goal: 1x."""
    for n_sequences, length in ((16, 4_000), (1, 20_000)):
        per_state = {}
        for q in (10, 100, 1_000):
            shape = Shape(q, 1, "diag", 8, n_sequences, length, left_right=True)
            per_state[q] = [seconds / q for seconds in settings.shape_times(shape)]
            if q > 10:
                name = f"{q:,} states, {shape.scaled(settings.scale).data_text}"
                yield [name, *_quotients(per_state[q], per_state[10])]


def tied(settings: Settings) -> Lines:
    """The time with full covariances over that with tied ones."""
    for name, kinds in (
        ("gesture", ("tied", "tied-state")),
        ("neuro", ("tied",)),
        ("mixture-full", ("tied",)),
    ):
        full = settings.shape_times(ROWS[name])
        for kind in kinds:
            shared = settings.shape_times(ROWS[name].replace(covariance=kind))
            yield [f"{name}, {kind}", *_quotients(full, shared)]


def float32(settings: Settings) -> Lines:
    """The time in float64 over that in float32. Goal: 1.6x where the densities dominate."""
    for name in (*MAIN_ROWS, "mixture-diag", "mixture-full"):
        double, single = (
            settings.shape_times(ROWS[name], precision=kind) for kind in ("float64", "float32")
        )
        yield [name, *_quotients(double, single)]


def float32_error(settings: Settings) -> Lines:
    """The largest differences between float32 and float64, on data with variances near 1."""
    for name in (*MAIN_ROWS, "mixture-diag", "mixture-full"):
        double, single = settings.calls(ROWS[name]), settings.calls(ROWS[name], precision="float32")
        posteriors = [c.model.posteriors(c.data, **c.options) for c in (double, single)]
        errors = (
            single.score() / double.score() - 1,
            posteriors[0] - posteriors[1],
            single.fit(ITERATIONS) - double.fit(ITERATIONS),
        )
        changed = single.decode() != double.decode()
        cells = [f"{np.abs(error).max():.1e}" for error in errors]
        yield [name, *cells, f"{changed.sum():,} of {changed.size:,}"]


def instruction_sets(settings: Settings) -> Lines:
    """The time with the best instruction set over that with a lower one. Goal for AVX2: 0.45x."""
    best = mhmm.instruction_set()
    for name in MAIN_ROWS:
        times = {}
        for isa in INSTRUCTION_SETS[INSTRUCTION_SETS.index(best) :: -1]:
            with Worker({"MHMM_ISA": isa}) as worker:
                times[isa] = worker.call(_times_with, isa, settings, ROWS[name])
            if isa != best:
                yield [f"{name}, {isa}", *_quotients(times[best], times[isa])]


def _times_with(isa: str, settings: Settings, shape: Shape) -> list[float]:
    if mhmm.instruction_set() != isa:
        raise RuntimeError(f"MHMM_ISA={isa} selected {mhmm.instruction_set()}")
    return settings.shape_times(shape)


def memory(settings: Settings) -> Lines:
    """Peak memory beyond the input and the result, in MB. Goal for EM and scoring: 100."""
    n_frames = round(MEMORY_FRAMES * settings.scale)
    for model in MEMORY_MODELS:
        for length in (n_frames, 100):
            shape = model.replace(n_sequences=n_frames // length, length=length)
            cells = []
            for operation in OPERATIONS:
                with Worker() as worker:
                    cells.append(f"{worker.call(_working_bytes, shape, operation) / 1e6:.0f}")
            yield [f"{shape.model_text}; {shape.data_text}", *cells]


def _working_bytes(shape: Shape, operation: str) -> int:
    """Run in a fresh process. The data repeats a short draw, so that drawing sets no peak."""
    workload = draw(shape.replace(n_sequences=1, length=10_000))
    calls = Calls(workload)
    calls.data = np.resize(workload.flat, (shape.n_sequences, shape.length, shape.n_features))
    call = {"em": lambda: calls.fit(1), "score": calls.score, "viterbi": calls.decode}[operation]
    before = _status_bytes("VmRSS")
    result = call()
    return max(0, _status_bytes("VmHWM") - before - int(result.nbytes))


def _status_bytes(field: str) -> int:
    (kilobytes,) = re.findall(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())
    return 1024 * int(kilobytes)


SECTIONS: dict[str, Callable[[Settings], Lines]] = {
    "threads": threads,
    "all-cores": all_cores,
    "ragged": ragged,
    "left-right": left_right,
    "many-states": many_states,
    "tied": tied,
    "float32": float32,
    "float32-error": float32_error,
    "isa": instruction_sets,
    "memory": memory,
}
ERROR_HEADER = (
    "Workload",
    "Score, relative",
    "Posterior",
    f"Mean after {ITERATIONS} iterations",
    "Viterbi states",
)


def main() -> None:
    arguments = command_line(__doc__, "SECTION", SECTIONS, seconds=0.2).parse_args()
    settings = Settings(arguments.scale, arguments.seconds)
    for name in arguments.parts or SECTIONS:
        section = SECTIONS[name]
        header = ERROR_HEADER if section is float32_error else TIME_HEADER
        print(f"## {name}\n\n{section.__doc__}\n")
        print(markdown_table(header, section(settings)), end="\n\n", flush=True)
    print(f"Times in brackets are in ms. {machine.describe()}")


if __name__ == "__main__":
    main()
