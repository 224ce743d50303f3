"""The `mhmm` command. It holds no maths: it reads files, calls the library and writes results."""

import atexit
import contextlib
import gc
import importlib
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from types import FrameType

from mhmm.cli.messages import explain, say
from mhmm.cli.parser import build_parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status.

    Parameters
    ----------
    argv
        The arguments after the program's name. Without them the process is the command: they come
        from `sys.argv`, and SIGTERM ends it as cleanly as Ctrl-C.
    """
    arguments = build_parser().parse_args(argv)
    if argv is None:
        signal.signal(signal.SIGTERM, _terminate)
        _collect_less()
        if getattr(arguments, "scheduler", None) is None:
            sys.meta_path.insert(0, _WithoutUnused())
    try:
        with _plain_warnings(), _signals_as_such():
            command = importlib.import_module(f"mhmm.cli.{arguments.module}")
            getattr(command, arguments.command)(arguments)
            sys.stdout.flush()
    except KeyboardInterrupt:
        say("mhmm: interrupted")
        return 128 + signal.SIGINT
    except BrokenPipeError:  # as in `mhmm decode ... | head`; the flush at exit would fail too
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Exception as error:
        if os.environ.get("MHMM_TRACEBACK"):
            raise
        say(f"mhmm: error: {explain(error)}")
        return 1
    return 0


def _collect_less() -> None:
    """Looking for garbage among the libraries' objects would be a quarter of a short run."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


class _WithoutUnused:
    """Arrow and DuckDB import these if they can, which outlasts most jobs."""

    _NAMES = ("pandas", "pyarrow._azurefs", "pyarrow._gcsfs", "pyarrow._hdfs", "pyarrow._s3fs")

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name in self._NAMES:
            raise ModuleNotFoundError(f"the mhmm command does not use {name}", name=name)


def _terminate(number: int, frame: FrameType | None) -> None:
    """Exit, but not within an import, where libraries swallow an exception or abort on one."""
    while frame is not None and frame.f_code is not main.__code__:
        if frame.f_code.co_filename.startswith("<frozen importlib"):
            again = threading.Timer(0.01, os.kill, (os.getpid(), number))
            again.daemon = True
            again.start()
            return
        frame = frame.f_back
    raise SystemExit(128 + number)


@contextlib.contextmanager
def _signals_as_such() -> Iterator[None]:
    """DuckDB turns a signal that arrives during a query into an error."""
    try:
        yield
    except RuntimeError as error:
        if str(error) == "Query interrupted":
            raise KeyboardInterrupt from None
        raise


@contextlib.contextmanager
def _plain_warnings() -> Iterator[None]:
    def show(message: Warning | str, *args: object, **kwargs: object) -> None:
        say(f"mhmm: warning: {explain(message)}")

    with warnings.catch_warnings():
        warnings.showwarning = show
        yield
