"""Data as it is read, in which a sequence may be in fragments, and how to put those together."""

import contextlib
import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from mhmm._arguments import Integers

#: Values in a shard: 32 MB as float64, enough to fill the kernels' lanes and threads.
SHARD_VALUES = 1 << 22

NO_FRAMES = "the data has no frames"


class Outline(NamedTuple):
    """What parts must share to belong to one data set."""

    n_features: int
    names: tuple[str, ...] | None
    #: What the ids and the times are, in words.
    ids: str
    times: str
    origin: str

    def check(self, other: Self) -> None:
        """Refuse a part that does not go with this one. Named features may come in any order."""
        if self.n_features != other.n_features or set(self.names or ()) != set(other.names or ()):
            ours, theirs = (
                f"the features {list(it.names)}" if it.names else f"{it.n_features} features"
                for it in (self, other)
            )
            raise ValueError(f"{other.origin} has {theirs}, but {self.origin} has {ours}")
        for role, ours, theirs in ("ids", self.ids, other.ids), ("times", self.times, other.times):
            if ours != theirs:
                raise ValueError(
                    f"the {role} are {theirs} in {other.origin}, but {ours} in {self.origin}"
                )


@dataclasses.dataclass(frozen=True)
class Part:
    """Fragments of sequences, end to end, each in time order."""

    #: "frames" (T, D) and, from a table that has them, "times" and "labels" (T,).
    rows: dict[str, NDArray[Any]]
    lengths: Integers
    #: Fragments with the same id are one sequence. Without ids, each is a whole one.
    ids: NDArray[Any] | None
    names: tuple[str, ...] | None
    #: The files or batches that it came from, for messages.
    origins: tuple[str, ...]

    @property
    def frames(self) -> NDArray[Any]:
        return self.rows["frames"]

    @property
    def origin(self) -> str:
        return from_to(self.origins)

    @property
    def outline(self) -> Outline:
        kinds = _kind(self.ids), _kind(self.rows.get("times"))
        return Outline(self.frames.shape[1], self.names, *kinds, self.origin)

    def replace(self, **fields: Any) -> Self:
        return dataclasses.replace(self, **fields)

    def in_column_order(self, names: tuple[str, ...] | None) -> Self:
        if names is None or self.names is None or names == self.names:
            return self
        frames = self.frames.take([self.names.index(name) for name in names], axis=1)
        return self.replace(rows=self.rows | {"frames": frames}, names=names)

    def take(self, starts: Integers, lengths: Integers, ids: NDArray[Any] | None) -> Self:
        """Return the fragments at these rows: a view if they are adjacent."""
        if np.array_equal(starts[1:], (starts + lengths)[:-1]):
            span = slice(starts[0], starts[-1] + lengths[-1])
            rows = {name: values[span] for name, values in self.rows.items()}
        else:
            picked = rows_of(starts, lengths)
            rows = {name: values.take(picked, axis=0) for name, values in self.rows.items()}
        return self.replace(rows=rows, lengths=lengths, ids=ids)

    def between(self, begin: int, end: int) -> Self:
        """Return a view of consecutive fragments."""
        span = slice(begin, end)
        ids = None if self.ids is None else self.ids[span]
        return self.take(starts_of(self.lengths)[span], self.lengths[span], ids)

    def __sizeof__(self) -> int:  # Dask places and spills data by it
        return self.lengths.nbytes + sum(values.nbytes for values in self.rows.values())


def from_to(origins: Sequence[object]) -> str:
    """Name a run of files or batches by its first and its last."""
    first, last = origins[0], origins[-1]
    return str(first) if first == last else f"{first} to {last}"


@contextlib.contextmanager
def naming(origin: str) -> Iterator[None]:
    """Say where the data was when an error arose from it."""
    try:
        yield
    except (ValueError, TypeError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"{origin}: {error}") from None


def starts_of(lengths: Integers) -> Integers:
    return np.cumsum(lengths) - lengths


def rows_of(starts: Integers, lengths: Integers) -> Integers:
    """Return the rows of these fragments, end to end."""
    return np.repeat(starts - starts_of(lengths), lengths) + np.arange(lengths.sum())


def concatenate(parts: Sequence[Part]) -> Part:
    first = parts[0]
    if len(parts) == 1:
        return first
    return Part(
        {name: np.concatenate([part.rows[name] for part in parts]) for name in first.rows},
        np.concatenate([part.lengths for part in parts]),
        None if first.ids is None else np.concatenate([np.asarray(part.ids) for part in parts]),
        first.names,
        (first.origins[0], parts[-1].origins[-1]),
    )


def join(part: Part, numbers: Integers) -> Part:
    """Make one sequence of the fragments with each number, in the order of the numbers."""
    if (numbers[1:] > numbers[:-1]).all():
        return part
    by_number = np.argsort(numbers, kind="stable")
    heads = np.flatnonzero(np.diff(numbers[by_number], prepend=-1))
    lengths = part.lengths[by_number]
    starts = starts_of(part.lengths)[by_number]
    times = part.rows.get("times")
    seams = np.setdiff1d(np.arange(len(numbers)), heads, assume_unique=True)
    if times is None or (times[starts[seams]] > times[(starts + lengths - 1)[seams - 1]]).all():
        rows = part.take(starts, lengths, None).rows
    else:
        order = _time_order(part, times, np.repeat(numbers, part.lengths))
        rows = {name: values.take(order, axis=0) for name, values in part.rows.items()}
    ids = None if part.ids is None else part.ids[by_number[heads]]
    return part.replace(rows=rows, lengths=np.add.reduceat(lengths, heads), ids=ids)


def _time_order(part: Part, times: NDArray[Any], sequence: Integers) -> Integers:
    order = np.lexsort((times, sequence))
    times, sequence = times[order], sequence[order]
    repeats = np.flatnonzero((times[1:] == times[:-1]) & (sequence[1:] == sequence[:-1]))
    if repeats.size:
        fragment = np.searchsorted(np.cumsum(part.lengths), order[repeats[0]], side="right")
        raise ValueError(
            f"{part.origin}: sequence {np.asarray(part.ids)[fragment]} has two rows at the time "
            f"{times[repeats[0]]}; if the files or batches use the same id for different "
            "sequences, add a column that tells them apart to by="
        )
    return order


def conforming(parts: Iterable[Part]) -> Iterator[Part]:
    """Pass on parts that go with the first, with their features in its order."""
    first = None
    for part in parts:
        first = first or part.outline
        first.check(part.outline)
        yield part.in_column_order(first.names)


def _kind(values: NDArray[Any] | None) -> str:
    if values is None:
        return "absent"
    if values.dtype.kind in "mM":
        return "dates" if values.dtype.kind == "M" else "durations"
    return "numbers" if values.dtype.kind in "biuf" else "text"
