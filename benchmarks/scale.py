"""Fits beyond memory and on a Dask cluster.

python -m benchmarks.scale memory     # needs Linux, and 5 GB in the temporary folder
python -m benchmarks.scale cluster
"""

import argparse
import math
import os
import pickle
import re
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np

import mhmm
from benchmarks import machine
from benchmarks.timing import THREADS, Worker, figure, markdown_table, milliseconds, ratio
from benchmarks.workloads import ROWS, Shape, draw

CAP_BYTES = 1 << 30
N_FILES = 40
FILE_SHAPE = Shape(5, 3, "diag", 13, 1_000, 100)
FILE_ITERATIONS = 3
#: Arithmetic enough per frame that a second of it fits easily in memory.
CLUSTER_SHAPE = Shape(16, 4, "full", 20, 500, 100)


def write_parquet(path: Path, frames: Any, copies: int, first_id: int) -> None:
    """Write noisy copies of (N, T, D) frames as a long table, which will not compress."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    n_sequences, length, n_features = frames.shape
    columns = np.tile(frames.reshape(-1, n_features).T, copies)
    columns += np.random.default_rng(first_id).normal(0, 0.1, columns.shape)
    keys = {
        "id": first_id + np.arange(n_sequences * copies).repeat(length),
        "t": np.tile(np.arange(length), n_sequences * copies),
    }
    pq.write_table(pa.table(keys | {f"x{i}": column for i, column in enumerate(columns)}), path)


def _long_table(files: Any) -> Any:
    return mhmm.sources.Parquet(files, by="id", time="t")


def capped_fit(files: list[Path], options: dict[str, Any]) -> tuple[int, float, float, int]:
    """Return a capped fit's iterations, wall and CPU seconds, and peak resident bytes."""
    import resource

    resource.setrlimit(resource.RLIMIT_DATA, (CAP_BYTES, CAP_BYTES))
    mhmm.sources.score(draw(FILE_SHAPE.scaled(0.01)).model(), _long_table(files[:1]))  # warm up
    wall, cpu = time.perf_counter(), time.process_time()
    result = mhmm.fit(_long_table(files), **options)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    [peak] = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return result.n_iter, wall, cpu, 1024 * int(peak)


def memory(gigabytes: float) -> None:
    workload = draw(FILE_SHAPE)
    copies = math.ceil(gigabytes * 2**30 / N_FILES / workload.frames.nbytes)
    steps = {"max_iter": FILE_ITERATIONS, "tol": None}
    given = {"init": workload.model(), **steps}
    searched = {"n_states": FILE_SHAPE.n_states, "n_mix": FILE_SHAPE.n_mix, "covariance": "diag"}
    rows, measured = [], []
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"part-{i}.parquet") for i in range(N_FILES)]
        for i, path in enumerate(files):
            write_parquet(path, workload.frames, copies, i * copies * FILE_SHAPE.n_sequences)
        tenth = files[: N_FILES // 10]
        runs = (tenth, given), (files, given), (tenth, given), (files, searched | steps)
        for some, options in runs:
            with Worker() as worker:
                n_iter, wall, cpu, peak = worker.call(capped_fit, some, options)
            measured.append(np.array([wall, cpu, peak]))
            size = sum(path.stat().st_size for path in some) / 1e9
            frames = f"{len(some) * copies * FILE_SHAPE.n_frames:,}"
            start = "given" if options is given else "searched"
            rows.append(
                [figure(size), frames, start, n_iter, *map(figure, (wall, cpu, peak / 1e6))]
            )
    header = ["Parquet, GB", "Frames", "Start", "Iterations", "Wall, s", "CPU, s", "Peak, MB"]
    print(
        f"Model {FILE_SHAPE.model_text} features, with the heap capped at {CAP_BYTES >> 30} GiB.\n"
    )
    print(markdown_table(header, rows))
    wall, cpu, peak = map(ratio, measured[1] / np.mean([measured[0], measured[2]], axis=0))
    print(f"\nTen times the data: {wall} the wall time, {cpu} the CPU time, {peak} the memory.")


class Cost(NamedTuple):
    """Of one iteration."""

    wall: float
    #: Of this process: with a cluster, the client and the scheduler.
    own_cpu: float
    all_cpu: float
    #: Everything on the loopback interface, with TCP's headers and Dask's heartbeats.
    n_bytes: float


def iteration_cost(data: Any, n_iter: int, client: Any = None, **options: Any) -> Cost:
    """Return the medians over a fit's iterations after the first."""
    import psutil

    workers = [] if client is None else list(map(psutil.Process, client.run(os.getpid).values()))
    readings = []

    def read(_: object) -> None:
        own = time.process_time()
        others = sum(sum(worker.cpu_times()[:2]) for worker in workers)
        counters = psutil.net_io_counters(pernic=True)
        sent = sum(it.bytes_sent for name, it in counters.items() if name in ("lo", "lo0"))
        readings.append([time.perf_counter(), own, own + others, sent])

    mhmm.fit(data, max_iter=n_iter + 1, tol=None, client=client, callback=read, **options)
    return Cost(*np.median(np.diff(readings, axis=0), axis=0))


def _best(measure: Callable[[], tuple[Cost, Cost]], rounds: int) -> list[Cost]:
    """Take the two in turns, so that a change in the machine's load meets both."""
    return [min(costs) for costs in zip(*(measure() for _ in range(rounds)), strict=True)]


def throughput(client: Any, seconds: float, rounds: int) -> None:
    workload = draw(CLUSTER_SHAPE)
    start = workload.model()
    trial = iteration_cost(workload.frames, 5, init=start, threads=1)
    copies = math.ceil(THREADS * seconds / trial.own_cpu / 4)
    with tempfile.TemporaryDirectory() as folder:
        import pyarrow.parquet as pq

        for i in range(4):
            first_id = i * copies * CLUSTER_SHAPE.n_sequences
            write_parquet(Path(folder, f"part-{i}.parquet"), workload.frames, copies, first_id)
        files = _long_table(folder)
        held = mhmm.Sequences.from_frame(pq.read_table(folder), by="id", time="t")
        threads, workers = _best(
            lambda: (
                iteration_cost(held, 3, init=start, threads=THREADS),
                iteration_cost(files, 3, client, init=start),
            ),
            rounds,
        )
    print(f"Model {CLUSTER_SHAPE.model_text} features, {held.n_frames:,} frames.\n")
    rows = [
        [f"{THREADS} threads, in memory", figure(threads.wall), figure(threads.all_cpu)],
        [f"{THREADS} workers of 1 thread", figure(workers.wall), figure(workers.all_cpu)],
    ]
    print(markdown_table(["One iteration", "Wall, s", "CPU, s"], rows))
    print(
        f"\nThe workers reach {threads.wall / workers.wall:.0%} of the threads' throughput by wall "
        f"time and {threads.all_cpu / workers.all_cpu:.0%} by CPU time, and send "
        f"{figure(workers.n_bytes / 1e3)} kB an iteration for {held.frames.nbytes / 1e6:.0f} MB.\n"
    )


def overhead(client: Any) -> None:
    """Time iterations on so little data that all of the cost is Dask's."""
    rows = []
    for shape in (FILE_SHAPE, ROWS["speech"], CLUSTER_SHAPE):
        workload = draw(shape.replace(n_sequences=100, length=4))
        start = workload.model()
        sizes = [len(pickle.dumps(it)) / 1e3 for it in (start, start.statistics(workload.frames))]
        for n_shards in (THREADS, 100):
            values = math.ceil(workload.frames.size / n_shards)
            with mock.patch("mhmm.sources.cluster.WORKER_SHARD_VALUES", values):
                cost = iteration_cost(workload.frames, 15, client, init=start)
            times = map(milliseconds, (cost.wall, cost.own_cpu))
            sent = figure(cost.n_bytes / 1e3)
            rows.append([shape.model_text, *map(figure, sizes), n_shards, *times, sent])
    header = ["Model, features", "Model, kB", "Statistics, kB", "Shards", "Wall, ms"]
    print(markdown_table([*header, "Client and scheduler CPU, ms", "Sent, kB"], rows))


def cluster(seconds: float, rounds: int) -> None:
    from distributed import Client, LocalCluster

    local = LocalCluster(
        n_workers=THREADS,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    )
    with local, Client(local) as client:
        if rounds:
            throughput(client, seconds, rounds)
        overhead(client)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=["memory", "cluster"])
    parser.add_argument("--gigabytes", type=float, default=4, help="of frames, for memory")
    parser.add_argument("--seconds", type=float, default=2.0, help="an iteration, for cluster")
    parser.add_argument("--rounds", type=int, default=3, help="0 measures only Dask's overhead")
    arguments = parser.parse_args()
    print(machine.describe(["mhmm", "pyarrow", "distributed"]), end="\n\n")
    if arguments.what == "memory":
        memory(arguments.gigabytes)
    else:
        cluster(arguments.seconds, arguments.rounds)


if __name__ == "__main__":
    main()
