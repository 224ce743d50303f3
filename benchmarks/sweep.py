"""Sweep the sizes of the model and the data, and flag where mhmm is slow for the work it does.

    python -m benchmarks.sweep
    python -m benchmarks.sweep states sharp

A point's cost is its time per counted operation, over that of one reference shape. The count is
rough, so look for jumps between neighbours, and for costs of 2 and more, which get a "!".
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from benchmarks import machine
from benchmarks.libraries import OPERATIONS, TITLES, operation_seconds
from benchmarks.libraries.with_mhmm import Calls
from benchmarks.timing import command_line, figure, markdown_table, ratio
from benchmarks.workloads import Shape, Workload, draw, ragged_lengths

REFERENCE = Shape(8, 4, "diag", 13, 500, 100)
CLIFF = 2.0
#: In multiply-adds: a component's exponential, reading one value, a frame, and a Python call.
EXP, VALUE, FRAME, CALL = 20, 8, 50, 500_000
#: The multiply-adds of an EM iteration that `_sized` aims at: a few milliseconds.
WORK = 200_000_000


def count(shape: Shape, operation: str) -> int:
    """Return a rough number of multiply-adds for one of `OPERATIONS`."""
    rest = EXP * shape.n_states * shape.n_mix + VALUE * shape.n_features + FRAME
    passes = {"em": 3, "score": 1, "viterbi": 3}[operation]  # Viterbi adds, compares and selects
    products = 2 if operation == "em" else 1
    per_frame = products * shape.density_fmas + passes * shape.recursion_fmas + rest
    return shape.n_frames * per_frame + CALL


def as_ragged_list(workload: Workload) -> list[Any]:
    lengths = ragged_lengths(workload.shape.n_frames, workload.shape.n_sequences)
    return [part.copy() for part in np.split(workload.flat, lengths.cumsum()[:-1])]


def with_outliers(workload: Workload) -> Any:
    """Put one frame in a thousand at 100 standard deviations."""
    frames = workload.frames.copy()
    frames.reshape(workload.flat.shape)[::1000] += 100
    return frames


FORMS: dict[str, Callable[[Workload], Any]] = {
    "": lambda workload: workload.frames,
    "ragged list": as_ragged_list,
    "float32 array": lambda workload: workload.frames.astype(np.float32),
    "Fortran order": lambda workload: np.asfortranarray(workload.frames),
    "outliers": with_outliers,
}


class Point(NamedTuple):
    shape: Shape
    #: A key of `FORMS`.
    form: str = ""

    def __str__(self) -> str:
        shape = self.shape
        remarks = [self.form] * bool(self.form) + ["left-right"] * shape.left_right
        if shape.separation != REFERENCE.separation:
            remarks.append(f"{shape.separation:g} sd apart")
        return "; ".join([shape.model_text, shape.data_text, *remarks])


def _sized(shape: Shape) -> Point:
    """Give the shape about `WORK` to do: by its length if it is one sequence, else their number."""
    n_frames = int(np.clip(WORK * shape.n_frames / count(shape, "em"), 4_000, 200_000))
    if shape.n_sequences == 1:
        return Point(shape.replace(length=n_frames))
    return Point(shape.replace(n_sequences=max(2, n_frames // shape.length)))


def _vary(shape: Shape, field: str, values: Iterable[float]) -> list[Point]:
    return [_sized(shape.replace(**{field: value})) for value in values]


def _cut(shape: Shape, n_sequences: int, form: str = "") -> Point:
    return Point(shape.replace(n_sequences=n_sequences, length=100_000 // n_sequences), form)


STATES = (2, 3, 5, 7, 9, 13, 17, 31, 33, 65, 129, 257)
SIZES = (1, 2, 3, 5, 7, 9, 13, 17, 33, 65)
SEPARATIONS = (4, 12, 40, 400)
PLAIN = Shape(5, 1, "diag", 5, 1_000, 101)
SINGLE = PLAIN.replace(n_sequences=1, length=100_000)
AXES = {
    "states": _vary(PLAIN, "n_states", STATES),
    "states-one-sequence": _vary(SINGLE, "n_states", STATES),
    "states-left-right": _vary(PLAIN.replace(left_right=True, length=601), "n_states", STATES),
    "components": _vary(PLAIN, "n_mix", SIZES),
    "mixtures": _vary(SINGLE.replace(n_states=1), "n_mix", (*SIZES, 257)),
    "features": _vary(PLAIN.replace(n_mix=3), "n_features", (*SIZES, 257, 1_001)),
    "features-full": _vary(PLAIN.replace(covariance="full"), "n_features", (*SIZES, 129)),
    "length": _vary(PLAIN, "length", (1, 2, 3, 7, 17, 63, 257, 1_025, 4_099)),
    "sequences": [_cut(REFERENCE, n) for n in (1, 2, 3, 5, 9, 17, 33, 65)],
    "small": [Point(SINGLE.replace(length=t)) for t in (31, 101, 301, 1_001, 3_001, 10_001)],
    "lists": [_cut(PLAIN, n, "ragged list") for n in (33_333, 9_091, 3_031, 991, 33)],
    "forms": [Point(REFERENCE, form) for form in FORMS],
    "sharp": [
        point
        for shape in (REFERENCE, REFERENCE.replace(left_right=True), SINGLE)
        for point in _vary(shape, "separation", SEPARATIONS)
    ],
}


def measure(point: Point, seconds: float) -> dict[str, float]:
    workload = draw(point.shape)
    calls = Calls(workload)
    calls.data = FORMS[point.form](workload)
    return {operation: operation_seconds(calls, operation, seconds) for operation in OPERATIONS}


def main() -> None:
    arguments = command_line(__doc__, "AXIS", AXES, seconds=0.05).parse_args()
    reference = Point(REFERENCE.scaled(arguments.scale))
    unit = {
        operation: seconds / count(reference.shape, operation)
        for operation, seconds in measure(reference, 5 * arguments.seconds).items()
    }
    print(f"Cost against {reference}; in brackets, ns per frame.\n")
    cliffs = []
    for axis in arguments.parts or AXES:
        lines = []
        for full_size in AXES[axis]:
            point = full_size._replace(shape=full_size.shape.scaled(arguments.scale))
            lines.append([str(point)])
            for operation, seconds in measure(point, arguments.seconds).items():
                cost = seconds / count(point.shape, operation) / unit[operation]
                nanoseconds = figure(1e9 * seconds / point.shape.n_frames)
                lines[-1].append(f"{ratio(cost)} ({nanoseconds})" + " !" * (cost >= CLIFF))
                if cost >= CLIFF:
                    cliffs.append((cost, TITLES[operation], str(point)))
        table = markdown_table(["Q x M, D; N x T", *TITLES.values()], lines)
        print(f"## {axis}\n\n{table}\n", flush=True)
    worst = [(ratio(cost), *where) for cost, *where in sorted(set(cliffs), reverse=True)[:15]]
    print(f"## The worst of {len(cliffs)} cliffs\n")
    print(markdown_table(["Cost", "Call", "Shape"], worst), machine.describe(), sep="\n\n")


if __name__ == "__main__":
    main()
