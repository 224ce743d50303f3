"""Time `mhmm score` on a large Parquet file, beside the library in memory and a pandas script.

    python -m benchmarks.files [--rows 10000000] [--features 13]

The command is timed as a whole process, start-up included. Reading and scoring in memory is timed
inside a process that has its imports done, and so is the pandas and hmmlearn script, on a part of
the rows. The three must agree on the scores. The command's start-up is its time on one sequence,
and its time on CSV stands beside that of `pandas.read_csv`.
"""

import argparse
import functools
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from benchmarks import machine
from benchmarks.timing import Worker, best_seconds, figure, markdown_table, peer_environment, ratio
from benchmarks.workloads import Floats, Parameters, Shape, draw

LENGTH = 100
#: Rows per row group, and per draw: the file repeats one draw with fresh noise and ids.
GROUP_ROWS = 500_000
PART_ROWS = 50_000
CSV_ROWS = 1_000_000


def warm_seconds(call: Callable[[], object], seconds: float) -> float:
    """A first call may spend seconds on fresh memory, and `best_seconds` would keep that time."""
    call()
    return best_seconds(call, seconds)


def write_files(folder: Path, shape: Shape, n_rows: int) -> Parameters:
    """Write the model, all the rows, and files of the first few."""
    workload = draw(shape)
    names = [f"x{i}" for i in range(shape.n_features)]
    workload.model().replace(feature_names=names).save(folder / "model.json")
    rng = np.random.default_rng(1)
    schema = pa.schema({"id": pa.string(), "t": pa.int64()} | dict.fromkeys(names, pa.float64()))
    with (
        pq.ParquetWriter(folder / "all.parquet", schema) as writer,
        pyarrow.csv.CSVWriter(folder / "part.csv", schema) as text,
    ):
        for first in range(0, n_rows, shape.n_frames):
            rows = np.arange(first, min(first + shape.n_frames, n_rows))
            frames = workload.flat[: len(rows)] + rng.normal(0, 0.1, (len(rows), len(names)))
            ids = pa.array(f"{i:07}" for i in np.unique(rows // LENGTH))
            table = pa.table([ids.take((rows - first) // LENGTH), rows % LENGTH, *frames.T], schema)
            writer.write_table(table)
            text.write_table(table[: max(CSV_ROWS - first, 0)])
            if first == 0:
                pq.write_table(table[:LENGTH], folder / "one.parquet")
                pq.write_table(table[:PART_ROWS], folder / "part.parquet")
    return workload.start


def time_command(folder: Path, name: str, seconds: float) -> tuple[float, Floats]:
    command = [sys.executable, "-m", "mhmm", "score", "-q", "-m", "model.json", name]
    command += ["--by", "id", "--time", "t", "-o", "scores.csv"]
    # An installed package has its bytecode compiled; here the warm-up does that.
    variables = peer_environment() | {"PYTHONPYCACHEPREFIX": str(folder / "bytecode")}
    variables.pop("PYTHONDONTWRITEBYTECODE", None)
    run = functools.partial(subprocess.run, cwd=folder, env=variables, check=True)
    best = warm_seconds(lambda: run(command), seconds)
    return best, pyarrow.csv.read_csv(folder / "scores.csv")["log_likelihood"].to_numpy()


def time_in_memory(folder: Path, seconds: float) -> tuple[float, float, Floats]:
    """Return the times of reading the file into `Sequences` and of scoring them, and the scores."""
    import mhmm

    model = mhmm.load(folder / "model.json")
    held = {}

    def read() -> None:
        held.clear()
        table = pq.read_table(folder / "all.parquet")
        held["data"] = mhmm.Sequences.from_frame(table, by="id", time="t")

    reading = warm_seconds(read, seconds)
    return reading, best_seconds(lambda: model.score(held["data"])), model.score(held["data"])


def time_bare_read(folder: Path, seconds: float) -> float:
    return warm_seconds(lambda: pq.read_table(folder / "all.parquet"), seconds)


def time_script(folder: Path, parameters: Parameters) -> tuple[float, Floats]:
    """The script that a user of hmmlearn would write."""
    import pandas as pd
    from hmmlearn.hmm import GMMHMM

    n_states, n_mix = parameters.weights.shape
    peer = GMMHMM(n_states, n_mix, covariance_type="diag", implementation="scaling")
    peer.startprob_, peer.transmat_, peer.weights_, peer.means_, peer.covars_ = parameters

    def script() -> Floats:
        table = pd.read_parquet(folder / "part.parquet").sort_values(["id", "t"])
        features = [name for name in table.columns if name.startswith("x")]
        scores = table.groupby("id")[features].apply(lambda rows: peer.score(rows.to_numpy()))
        scores.to_csv(folder / "script.csv")
        return scores.to_numpy()

    return best_seconds(script), script()


def time_pandas_csv(folder: Path) -> float:
    import pandas as pd

    return best_seconds(lambda: pd.read_csv(folder / "part.csv", dtype={"id": str}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--features", type=int, default=13)
    parser.add_argument("--seconds", type=float, default=3.0, help="of runs, for each time")
    arguments = parser.parse_args()
    n_rows = arguments.rows // LENGTH * LENGTH
    shape = Shape(8, 4, "diag", arguments.features, min(GROUP_ROWS, n_rows) // LENGTH, LENGTH)
    with tempfile.TemporaryDirectory() as name, Worker() as worker:
        folder = Path(name)
        parameters = write_files(folder, shape, n_rows)
        command, scores = time_command(folder, "all.parquet", arguments.seconds)
        bare = worker.call(time_bare_read, folder, arguments.seconds)
        reading, scoring, expected = worker.call(time_in_memory, folder, arguments.seconds)
        worker.close()
        part, peer_scores = worker.call(time_script, folder, parameters)
        np.testing.assert_allclose(scores, expected, rtol=1e-12)
        np.testing.assert_allclose(scores[: len(peer_scores)], peer_scores, rtol=1e-9)
        script = part * len(scores) / len(peer_scores)
        rows = [
            ("`mhmm score`, the whole process", command),
            ("`read_table`, `from_frame` and `score` in memory", reading + scoring),
            ("`read_table` and `score` alone, with no grouping", bare + scoring),
            (f"pandas and hmmlearn, scaled from {min(PART_ROWS, n_rows):,} rows", script),
        ]
        start_up, _ = time_command(folder, "one.parquet", 1)
        on_csv, csv_scores = time_command(folder, "part.csv", arguments.seconds)
        np.testing.assert_allclose(csv_scores, expected[: len(csv_scores)], rtol=1e-12)
        rows += [
            ("`mhmm score` on one sequence: its start-up", start_up),
            (f"`mhmm score` on {min(CSV_ROWS, n_rows):,} rows of CSV", on_csv),
            ("`pandas.read_csv` alone on that file", worker.call(time_pandas_csv, folder)),
        ]
    print(machine.describe(["mhmm", "pyarrow", "pandas", "hmmlearn"]), end="\n\n")
    print(f"{n_rows:,} rows in sequences of {LENGTH}, with text ids; a {shape.model_text} model\n")
    print(markdown_table(["Way", "Seconds"], [(way, figure(time)) for way, time in rows]))
    print(f"\nThe command takes {ratio(command / (reading + scoring))} the time in memory", end=" ")
    print(f"and {ratio(command / (bare + scoring))} that with no grouping (goal: at most 1.5x).")
    print(f"Less its start-up, that is {ratio((command - start_up) / (bare + scoring))}.")
    print(f"It is {ratio(script / command)} as fast as the script (goal: at least 30x).")


if __name__ == "__main__":
    main()
