"""The tables of `benchmarks.peers`."""

import math
import statistics
from collections.abc import Mapping
from typing import NamedTuple

from benchmarks.comparison import FAR_BEHIND, Timing, Timings
from benchmarks.libraries import ITERATIONS, LIBRARIES, MHMM, OPERATIONS, TITLES, Library
from benchmarks.timing import figure, markdown_table, milliseconds, ratio
from benchmarks.workloads import MAIN_ROWS, Shape

#: Multiples of the fastest peer, by operation.
MEAN_GOAL = {"em": 40, "score": 20, "viterbi": 20}
ROW_GOAL = {"em": 12, "score": 8, "viterbi": 8}
TINY_GOAL = {"em": 3, "score": 2, "viterbi": 2}
MIXTURE_GOAL = {"em": 10, "score": 10}
#: Shares of the multiply-add peak, on the rows where arithmetic dominates.
PEAK_GOAL = dict.fromkeys(("speech", "gesture", "neuro"), 0.7)


class Row(NamedTuple):
    name: str
    shape: Shape
    timings: Timings

    def seconds(self, operation: str, library: Library = MHMM) -> float | None:
        seconds = self.timings.get(operation, {}).get(library, Timing()).seconds
        return seconds if math.isfinite(seconds) else None

    def peers(self, operation: str) -> list[tuple[float, Library]]:
        """Return the peers that answered and their times, the fastest first."""
        times = ((self.seconds(operation, library), library) for library in LIBRARIES)
        return sorted((seconds, key) for seconds, key in times if seconds and key != MHMM)

    def yardstick(self, operation: str) -> tuple[float, Library] | None:
        """Return the fastest peer; on a plain mixture, scikit-learn in its faster precision."""
        peers = self.peers(operation)
        if self.shape.n_states == 1:
            peers = [peer for peer in peers if peer[1].name == "scikit-learn"]
        return peers[0] if peers else None

    def speedup(self, operation: str) -> float | None:
        ours, theirs = self.seconds(operation), self.yardstick(operation)
        return theirs[0] / ours if ours and theirs else None

    @property
    def goals(self) -> Mapping[str, int]:
        if self.name in MAIN_ROWS:
            return ROW_GOAL
        return MIXTURE_GOAL if self.shape.n_states == 1 else TINY_GOAL


def report(rows: list[Row], peak: float) -> str:
    """Return the tables that these timings allow, as Markdown."""
    sections = []
    if any(row.speedup(operation) for row in rows for operation in OPERATIONS):
        sections += [
            "mhmm's speed as a multiple of the fastest peer's (h: hmmlearn, p: pomegranate, "
            "d: dynamax).\nPlain mixtures are set against scikit-learn (s), with any faster peer "
            "in brackets.",
            _speedups(rows),
        ]
    sections += ["Times in ms.", *_times(rows)]
    if any(row.seconds("em") for row in rows):
        sections += [
            f"An EM iteration's share of the multiply-add peak, {figure(peak / 1e9)} GFLOP/s.",
            _peak_shares(rows, peak),
        ]
    return "\n\n".join(sections)


def _verdict(values: Mapping[str, float | None], goals: Mapping[str, int]) -> str:
    short = [TITLES[name] for name, value in values.items() if value and value < goals[name]]
    outcome = f"short in {', '.join(short)}" if short else "met"
    if not short and not all(values[name] for name in goals):
        outcome = "not all timed"
    return f"{', '.join(f'{goal}x' for goal in goals.values())}: {outcome}"


def _speedup_cell(row: Row, operation: str) -> str:
    ours, yardstick = row.seconds(operation), row.yardstick(operation)
    if not ours or not yardstick:
        return ""
    texts = [
        f"{ratio(seconds / ours)} {library.name[0]}"
        for seconds, library in (yardstick, row.peers(operation)[0])
    ]
    return texts[0] if texts[0] == texts[1] else f"{texts[0]} ({texts[1]})"


def _speedups(rows: list[Row]) -> str:
    lines = []
    for row in rows:
        values = {operation: row.speedup(operation) for operation in OPERATIONS}
        cells = [_speedup_cell(row, operation) for operation in OPERATIONS]
        sizes = row.shape.model_text, row.shape.data_text
        lines.append([row.name, *sizes, *cells, _verdict(values, row.goals)])
    main = [row for row in rows if row.name in MAIN_ROWS]
    if len(main) == len(MAIN_ROWS):
        means = {operation: _geometric_mean(main, operation) for operation in OPERATIONS}
        cells = [f"**{ratio(mean)}**" if mean else "" for mean in means.values()]
        verdict = _verdict(means, MEAN_GOAL)
        lines.insert(len(main), ["**geometric mean**", "of the rows above", "", *cells, verdict])
    return markdown_table(["Workload", "Q x M, D", "Sequences", *TITLES.values(), "Goals"], lines)


def _geometric_mean(rows: list[Row], operation: str) -> float | None:
    values = [value for row in rows if (value := row.speedup(operation))]
    return statistics.geometric_mean(values) if len(values) == len(rows) else None


def _times(rows: list[Row]) -> list[str]:
    """Return the table of all the times, and its notes."""
    measured = [(row.name, name, times) for row in rows for name, times in row.timings.items()]
    libraries = [key for key in LIBRARIES if any(key in times for _, _, times in measured)]
    lines, notes = [], []
    for row, operation, times in measured:
        cells = dict.fromkeys(libraries, "")
        for library, timing in times.items():
            if timing.failure:
                cells[library] = "none"
                notes.append(f"- {library}, {row}, {TITLES[operation]}: {timing.failure}.")
            else:
                cells[library] = milliseconds(timing.seconds) + "†" * timing.single
                if timing.single:
                    notes.insert(0, _SINGLE_NOTE)
        lines.append([row, TITLES[operation], *cells.values()])
    table = markdown_table(["Workload", "Call", *map(str, libraries)], lines)
    return [table, "\n".join(dict.fromkeys(notes))] if notes else [table]


_SINGLE_NOTE = (
    f"- † From a fit of one iteration, not {ITERATIONS}, in which it took over {FAR_BEHIND} times "
    "as long as another peer."
)


def _peak_shares(rows: list[Row], peak: float) -> str:
    lines = []
    for row in rows:
        if seconds := row.seconds("em"):
            rate, goal = row.shape.em_flops / seconds, PEAK_GOAL.get(row.name)
            verdict = f"{goal:.0%}: {'met' if rate >= goal * peak else 'short'}" if goal else ""
            lines.append([row.name, figure(rate / 1e9), f"{rate / peak:.0%}", verdict])
    return markdown_table(["Workload", "GFLOP/s", "Share", "Goal"], lines)
