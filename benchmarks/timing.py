"""What all the benchmarks share: the timer, a process to time things in, and Markdown tables."""

import argparse
import contextlib
import math
import multiprocessing
import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from multiprocessing.connection import Connection
from typing import Any, Self
from unittest import mock

THREADS = 2
#: Seconds. A first call this long gains too little from a warm-up to be worth repeating.
LONG_CALL = 3.0


def best_seconds(
    call: Callable[[], object], seconds: float = 1.0, *, before: Callable[[], object] | None = None
) -> float:
    """Return the shortest time of `call` in at least `seconds` of runs after a warm-up.

    `before` runs ahead of each call and is not timed.
    """

    def once() -> float:
        if before is not None:
            before()
        begin = time.perf_counter()
        call()
        return time.perf_counter() - begin

    best = once()
    if best < LONG_CALL:
        deadline = time.perf_counter() + seconds
        best = min(best, once())
        while time.perf_counter() < deadline:
            best = min(best, once())
    return best


def peer_environment(threads: int = THREADS) -> dict[str, str]:
    """Return this environment with the thread count set, and OpenBLAS free to pick its kernels."""
    overrides = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
    counts = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
    kept = {name: value for name, value in os.environ.items() if name not in overrides}
    return kept | dict.fromkeys(counts, str(threads))


class NoAnswerError(Exception):
    """A call in a `Worker` raised, crashed or ran out of time."""


class Worker:
    """A fresh interpreter on `THREADS` cores, in `peer_environment()` plus `variables`.

    Libraries read their settings on import and keep thread pools, so each gets its own process.
    It starts with the first call, and again after a crash or a timeout.
    """

    def __init__(self, variables: Mapping[str, str] | None = None) -> None:
        self._environment = peer_environment() | dict(variables or {})
        self._running: tuple[multiprocessing.process.BaseProcess, Connection] | None = None

    def call(self, function: Callable[..., Any], *args: Any, limit: float | None = None) -> Any:
        """Return `function(*args)` of a module-level function, waiting at most `limit` seconds."""
        pipe = self._pipe()
        pipe.send((function, args))
        if not pipe.poll(limit):
            self.close()
            raise NoAnswerError(f"no answer in {limit:.0f} s")
        try:
            result = pipe.recv()
        except EOFError:
            self.close()
            raise NoAnswerError("crashed") from None
        if isinstance(result, NoAnswerError):
            raise result
        return result

    def _pipe(self) -> Connection:
        if self._running is None:
            context = multiprocessing.get_context("spawn")
            ours, theirs = context.Pipe()
            process = context.Process(target=_serve, args=(theirs,), daemon=True)
            with mock.patch.dict(os.environ, self._environment, clear=True):
                process.start()
            theirs.close()
            self._running = process, ours
        return self._running[1]

    def close(self) -> None:
        if self._running is not None:
            process, pipe = self._running
            process.kill()
            process.join()
            pipe.close()
            self._running = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _serve(pipe: Connection) -> None:
    if hasattr(os, "sched_setaffinity"):  # JAX takes its thread count from this alone
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:THREADS])
    with contextlib.suppress(EOFError, KeyboardInterrupt):
        while True:
            function, args = pipe.recv()
            try:
                result = function(*args)
            except Exception as error:
                result = NoAnswerError(f"{type(error).__name__}: {error}".splitlines()[0])
            pipe.send(result)


def command_line(
    description: str | None, what: str, names: Iterable[str], seconds: float
) -> argparse.ArgumentParser:
    """Return a parser with the common options. Its `parts` are the chosen `names`, or none."""
    known = list(names)

    def part(name: str) -> str:
        if name not in known:
            raise argparse.ArgumentTypeError(f"{name!r} is not one of {', '.join(known)}")
        return name

    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("parts", nargs="*", type=part, metavar=what, help=f"{', '.join(known)} (default: all)")
    add("--scale", type=float, default=1.0, help="the share of the frames to use (default: 1)")
    add("--seconds", type=float, default=seconds, help=f"of runs per figure (default: {seconds})")
    return parser


def figure(value: float) -> str:
    """Write a positive number to three significant digits, without an exponent."""
    return f"{value:,.{max(0, 2 - math.floor(math.log10(value)))}f}"


def milliseconds(seconds: float) -> str:
    return figure(1e3 * seconds)


def ratio(value: float) -> str:
    return f"{value:,.{0 if value >= 100 else 1 if value >= 3 else 2}f}x"


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Return a table whose columns also line up as plain text."""
    lines = [[str(cell) for cell in row] for row in (header, *rows)]
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(
        f"| {' | '.join(map(str.ljust, line, widths, strict=True))} |" for line in lines
    )
