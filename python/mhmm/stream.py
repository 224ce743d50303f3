"""Filtering and fixed-lag smoothing of a live sequence."""

from typing import Any

import numpy as np

from mhmm import _core
from mhmm._arguments import Floats, count, floats
from mhmm.model import Model
from mhmm.sequences import as_sequences, is_table


class Stream:
    """State probabilities for frames as they arrive, in constant memory.

    Any chunking of the frames gives the same result. Pickle a stream, or keep `state()`, to resume.

    Examples
    --------
    >>> model = Model([1, 0], [[0.9, 0.1], [0, 1]], [[1], [1]], [[[0]], [[5]]], [[1], [1]])
    >>> stream = model.stream()
    >>> stream.push([[0.2], [5.1]]).round(3)
    array([[1., 0.],
           [0., 1.]])
    """

    __slots__ = ("_core", "model")

    def __init__(self, model: Model, lag: int = 0) -> None:
        self.model = model
        self._core = _core.Stream(model._core, count("lag", lag, 0))

    @classmethod
    def resume(cls, model: Model, state: Any) -> Stream:
        """Go on from the `state()` of a stream on the same model."""
        stream = object.__new__(cls)
        stream.model = model
        stream._core = _core.Stream.resume(model._core, floats("state", state))
        return stream

    def push(self, frames: Any) -> Floats:
        """Take (n, D) frames, and return a row of Q probabilities for each frame now `lag` old.

        One (D,) frame gives one (Q,) row or, while fewer than `lag` frames came before, (0, Q).
        """
        if type(frames) is not np.ndarray or frames.dtype.kind != "f":
            names = self.model.feature_names
            if is_table(frames):
                frames = as_sequences(frames, None, names).frames
            elif names and hasattr(frames, "keys") and all(name in frames for name in names):
                frames = [frames[name] for name in names]  # a dict, or one row of a pandas table
            frames = floats("frames", frames)
        return self._core.push(frames)

    def flush(self) -> Floats:
        """Return the rows still held back, given all frames so far. The stream can go on."""
        return self._core.flush()

    def reset(self) -> None:
        """Start a new sequence."""
        self._core.reset()

    def state(self) -> Floats:
        """Return everything that `resume` needs, as finite numbers."""
        return self._core.state()

    @property
    def lag(self) -> int:
        return self._core.lag

    @property
    def n_frames(self) -> int:
        """The number of frames pushed."""
        return self._core.n_frames

    @property
    def log_likelihood(self) -> float:
        """Of all the frames pushed."""
        return self._core.log_likelihood

    @property
    def frame_scores(self) -> Floats:
        """log p(frame | earlier frames) for the frames of the last push."""
        return self._core.frame_scores

    def __reduce__(self) -> tuple[Any, ...]:
        return Stream.resume, (self.model, self.state())
