"""Arrays that are memory-mapped or in memory, cut into parts without a copy where possible."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mhmm._arguments import Integers
from mhmm.sequences import Sequences
from mhmm.sources import parts
from mhmm.sources.index import Cuts, shard_bounds
from mhmm.sources.reading import Layout, Reader


class Arrays(Reader):
    """Each (T,) or (T, D) array is one sequence, or is cut by `lengths`; an (N, T, D) one is N."""

    def __init__(
        self,
        arrays: Sequence[NDArray[Any]],
        lengths: Integers | None = None,
        names: tuple[str, ...] | None = None,
    ) -> None:
        for array in arrays:
            with parts.naming(_origin(array)):
                check_array(array, None if arrays[1:] else lengths)
        if lengths is not None and arrays[1:]:
            raise ValueError("lengths cuts one (T, D) array; a list of arrays is already cut")
        self._arrays, self._lengths, self._names = arrays, lengths, names

    def parts(self, layout: Layout, threads: int | None) -> Iterator[parts.Part]:
        if layout.labels is not None:
            raise ValueError(f"labels names the column {layout.labels!r}, but the data is an array")
        for array in self._arrays:
            origin = _origin(array)
            for block, lengths in self._blocks(np.asarray(array)):
                with parts.naming(origin):
                    data = Sequences(block, lengths)
                yield parts.Part(
                    {"frames": data.frames}, data.lengths, None, self._names, (origin,)
                )

    def _blocks(self, array: NDArray[Any]) -> Iterator[tuple[NDArray[Any], Integers | None]]:
        """Yield whole sequences, at least a shard of them at a time so that none is copied."""
        n_blocks = max(array.size // (2 * parts.SHARD_VALUES), 1)
        if array.ndim == 3:
            yield from ((block, None) for block in np.array_split(array, min(n_blocks, len(array))))
        elif self._lengths is None:
            yield array, None
        else:
            row = 0
            for first, last in itertools.pairwise(shard_bounds(self._lengths, n_blocks)):
                lengths = self._lengths[first:last]
                yield array[row : (row := row + int(lengths.sum()))], lengths


def check_array(array: NDArray[Any], lengths: Integers | None) -> None:
    """Refuse an array that is not frames, or that `lengths` does not cut, without reading it."""
    if array.dtype.kind not in "fiub":
        raise TypeError(f"it holds {array.dtype}, not real numbers")
    if not 1 <= array.ndim <= 3 or not array.size:
        raise ValueError(f"its shape is {array.shape}, not (T,), (T, D) or (N, T, D) with frames")
    if lengths is not None:
        if array.ndim == 3:
            raise ValueError(f"lengths cuts a (T, D) array; one of {array.shape} is already cut")
        cuts = Cuts(lengths)
        cuts.next(len(array))
        cuts.finish()


def _origin(array: NDArray[Any]) -> str:
    return str(getattr(array, "filename", None) or "data")
