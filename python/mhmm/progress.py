"""A progress bar for long fits."""

import contextlib
import math
import sys
import time
from typing import Any, Self

from mhmm._extras import needs_extra

#: A fit that ends sooner shows no bar, unless one was asked for.
_QUIET_SECONDS = 1.0


class Progress:
    """Counts EM iterations on standard error, through tqdm.

    With `show=None` it appears after a second, at a terminal or in a notebook, if tqdm is there.
    """

    __slots__ = ("_bar", "due")

    def __init__(self, show: bool | None) -> None:
        self._bar: Any = None
        #: Before this `time.monotonic`, `step` has nothing to do.
        self.due = time.monotonic() + _QUIET_SECONDS if show is None else math.inf
        if show:
            self._open()

    def _open(self) -> None:
        with needs_extra("progress"):
            from tqdm import tqdm  # type: ignore[import-untyped, unused-ignore]
        self._bar = tqdm(desc="fit", unit=" iterations", leave=False)
        self.due = -math.inf

    def step(self, stage: str, n_iter: int, log_likelihood: float) -> None:
        if self._bar is not None:
            self._bar.set_description(stage, refresh=False)
            self._bar.set_postfix_str(f"log-likelihood {log_likelihood:,.2f}", refresh=False)
            self._bar.update(n_iter)
        elif time.monotonic() > self.due:
            self.due = math.inf
            if "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty()):
                with contextlib.suppress(ModuleNotFoundError):
                    self._open()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()
