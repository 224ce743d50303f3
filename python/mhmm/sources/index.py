"""Which sequence each fragment belongs to, and which shard each sequence goes to."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mhmm._arguments import Integers
from mhmm.sources.parts import starts_of


class Index:
    """Numbers sequences in order of first appearance, and counts their frames."""

    def __init__(self) -> None:
        self._numbers: dict[Any, int] = {}
        self._new_ids: list[NDArray[Any]] = []
        self._lengths: Integers = np.zeros(0, np.int64)
        self._count = 0

    def add(self, lengths: Integers, ids: NDArray[Any] | None) -> Integers:
        """Count some fragments and return their sequences' numbers."""
        numbers = self._count + np.arange(len(lengths)) if ids is None else self.numbers(ids)
        if ids is not None:
            distinct, first = np.unique(numbers, return_index=True)
            self._new_ids.append(ids[first[distinct >= self._count]])
        self._count = max(self._count, int(numbers.max()) + 1)
        if self._count > len(self._lengths):
            self._lengths = np.pad(self._lengths, (0, self._count))
        np.add.at(self._lengths, numbers, lengths)
        return numbers

    def numbers(self, ids: NDArray[Any]) -> Integers:
        known = self._numbers
        return np.array([known.setdefault(key, len(known)) for key in keys_of(ids)], np.int64)

    @property
    def lengths(self) -> Integers:
        return self._lengths[: self._count]

    @property
    def ids(self) -> NDArray[Any] | None:
        return np.concatenate(self._new_ids) if self._new_ids else None


def keys_of(ids: NDArray[Any]) -> list[Any]:
    """Return ids as hashable values. Times are keyed alike whatever their unit."""
    keys: list[Any] = list(ids) if ids.dtype.kind in "mM" else ids.tolist()
    return keys


class Cuts:
    """The caller's `lengths`, laid over consecutive runs of rows."""

    def __init__(self, lengths: Integers) -> None:
        if lengths.ndim != 1 or not lengths.size or lengths.min() < 1:
            raise ValueError("lengths must be a list of numbers that are each at least 1")
        self._ends = np.cumsum(lengths)
        self._row = 0

    def next(self, n_rows: int) -> tuple[Integers, Integers]:
        """Return the lengths and the sequence numbers of the fragments in the next rows."""
        begin, self._row = self._row, self._row + n_rows
        if self._row > self._ends[-1]:
            raise ValueError(f"lengths sum to {self._ends[-1]}, but the data has more frames")
        first, last = np.searchsorted(self._ends, [begin, self._row - 1], side="right")
        lengths = np.diff(self._ends[first:last], prepend=begin, append=self._row)
        return lengths, np.arange(first, last + 1)

    def finish(self) -> None:
        if self._row != self._ends[-1]:
            raise ValueError(
                f"lengths sum to {self._ends[-1]}, but the data has {self._row} frames"
            )


def shard_bounds(lengths: Integers, n_shards: int) -> Integers:
    """Return each shard's first sequence, then N, for at most `n_shards` of about equal frames."""
    middles = np.cumsum(lengths) - lengths / 2
    inner = np.searchsorted(middles, lengths.sum() * np.arange(1, n_shards) / n_shards)
    return np.unique(np.concatenate([[0], inner, [len(lengths)]]))


class Fragments(NamedTuple):
    """Some fragments of a part: their first rows, lengths and sequence numbers."""

    starts: Integers
    lengths: Integers
    numbers: Integers


def route(
    lengths: Integers, numbers: Integers, bounds: Integers
) -> Iterator[tuple[int, Fragments]]:
    """Yield each shard that a part's fragments go to, with those fragments."""
    shard = np.searchsorted(bounds, numbers, side="right") - 1
    order = np.argsort(shard, kind="stable")
    starts = starts_of(lengths)
    for group in np.split(order, np.flatnonzero(np.diff(shard[order])) + 1):
        yield int(shard[group[0]]), Fragments(starts[group], lengths[group], numbers[group])
