"""Time mhmm beside hmmlearn, pomegranate, dynamax and scikit-learn, and print Markdown tables.

    python -m benchmarks.peers --chart docs/performance.svg
    python -m benchmarks.peers speech wide --libraries mhmm

docs/performance.md gives the method. Progress goes to standard error.
"""

import argparse
import contextlib
import json
import sys
from pathlib import Path

from benchmarks import machine
from benchmarks.comparison import Comparison, Timing
from benchmarks.libraries import LIBRARIES, OPERATIONS
from benchmarks.report import Row, report
from benchmarks.timing import Worker, command_line
from benchmarks.workloads import ROWS, draw

NAMES = list(dict.fromkeys(library.name for library in LIBRARIES))
BACK_ENDS = {"pomegranate": "torch", "dynamax": "jax"}


def parse_arguments() -> argparse.Namespace:
    parser = command_line(__doc__, "ROW", ROWS, seconds=1.0)
    add = parser.add_argument
    add("--libraries", nargs="+", choices=NAMES, default=NAMES, help="default: all")
    add("--operations", nargs="+", choices=OPERATIONS, default=OPERATIONS, help="default: all")
    add("--rounds", type=int, default=4, help="turns for mhmm and the leading peers (default: 4)")
    add("--limit", type=float, default=15.0, help="seconds per call or iteration (default: 15)")
    add("--chart", type=Path, metavar="FILE", help="draw the speed-ups as .svg or .png")
    add("--save", type=Path, metavar="FILE", help="write the times as JSON")
    add("--reuse", type=Path, metavar="FILE", help="take the other libraries' times from --save")
    return parser.parse_args()


def measure(arguments: argparse.Namespace) -> list[Row]:
    rows = []
    with contextlib.ExitStack() as stack:
        chosen = [library for library in LIBRARIES if library.name in arguments.libraries]
        workers = {library: stack.enter_context(Worker()) for library in chosen}
        for name in ROWS:
            if name in (arguments.parts or ROWS):
                print(name, file=sys.stderr)
                shape = ROWS[name].scaled(arguments.scale)
                comparison = Comparison(draw(shape), workers, arguments.seconds, arguments.limit)
                timings = comparison.run(arguments.operations, arguments.rounds)
                rows.append(Row(name, shape, timings))
    return rows


def save(rows: list[Row], path: Path) -> None:
    """Key the times by shape, so that they can't be reused at another scale."""
    times = {
        repr(row.shape): {
            operation: {str(library): timing for library, timing in timings.items()}
            for operation, timings in row.timings.items()
        }
        for row in rows
    }
    path.write_text(json.dumps(times, indent=1))


def reuse(rows: list[Row], path: Path) -> None:
    saved = json.loads(path.read_text())
    libraries = {str(library): library for library in LIBRARIES}
    for row in rows:
        for operation, timings in row.timings.items():
            for name, timing in saved.get(repr(row.shape), {}).get(operation, {}).items():
                timings.setdefault(libraries[name], Timing(*timing))


def main() -> None:
    arguments = parse_arguments()
    back_ends = [BACK_ENDS[name] for name in arguments.libraries if name in BACK_ENDS]
    description = machine.describe([*arguments.libraries, *back_ends])
    peak = machine.fma_peak()
    rows = measure(arguments)
    if arguments.reuse:
        reuse(rows, arguments.reuse)
        description += " The other libraries' times are from an earlier run."
    if arguments.scale != 1:
        description += f" The data is at {arguments.scale:g} of its full size."
    print(report(rows, peak), description, sep="\n\n")
    if arguments.save:
        save(rows, arguments.save)
    if arguments.chart:
        from benchmarks.chart import save_chart

        save_chart(rows, arguments.chart)


if __name__ == "__main__":
    main()
