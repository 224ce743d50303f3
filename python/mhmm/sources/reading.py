"""What every kind of source offers, and how one batch becomes a `Part`."""

import abc
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, NoReturn, Self

import numpy as np
from numpy.typing import NDArray
lazy from distributed import Client

from mhmm.sequences import Sequences, as_sequences, is_table
from mhmm.sources.parts import Part, naming
lazy from mhmm._columns import as_numbers, as_times
lazy from mhmm._tables import _open

#: An alias, so that a signature that names it can be read without Dask.
type DaskClient = Client

#: A function that reads a part on a worker, followed by its arguments, which may be futures.
type Task = tuple[Callable[..., Part | None], *tuple[Any, ...]]


class Layout(NamedTuple):
    """The roles of a table's columns."""

    by: str | Sequence[str] | None = None
    time: str | None = None
    columns: Sequence[str] | None = None
    labels: str | None = None

    @property
    def roles(self) -> tuple[str, ...]:
        """The columns that are not features."""
        return as_names(self.by) + as_names(self.time) + as_names(self.labels)

    def for_features(self, names: Sequence[str] | None) -> Self:
        """Return the layout that reads the features of a model."""
        if names is None:
            return self
        chosen = as_names(self.columns)
        if chosen and (lacking := [name for name in names if name not in chosen]):
            raise ValueError(f"the model needs the features {lacking}; columns is {list(chosen)}")
        return self._replace(columns=tuple(names))


def as_names(labels: Any) -> tuple[str, ...]:
    if labels is None:
        return ()
    return (str(labels),) if np.isscalar(labels) else tuple(map(str, labels))


class Reader(abc.ABC):
    """A source of parts."""

    layout = Layout()
    #: Whether the next shard may be read on another thread while this one is in use.
    reads_ahead = False

    @abc.abstractmethod
    def parts(self, layout: Layout, threads: int | None) -> Iterator[Part]:
        """Read all the data in this process, in the same order each time."""

    def tasks(self, layout: Layout, client: DaskClient, n_threads: int) -> list[Task] | None:
        """Return tasks with which workers read the data, or None if only this process can."""
        return None

    def __array__(self, *args: object, **kwargs: object) -> NoReturn:
        raise TypeError(
            f"a {type(self).__name__} source can only be fitted and scored; "
            "for other calls, load a part of it with Sequences.from_frame"
        )


def read_ahead[T](stream: Iterator[T]) -> Generator[T]:
    """Yield each item while another thread gets the next. Closing this waits for that thread."""
    with ThreadPoolExecutor(1, "mhmm-read") as pool:
        coming = pool.submit(next, stream, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, stream, None)
            yield item


def read_batch(batch: Any, layout: Layout, origin: str, sequence: Any = None) -> Part | None:
    """Return any form of data as a part, or None if it is empty.

    Unless the layout names ids, a batch with a `sequence` is a fragment of the one with that id.
    """
    if hasattr(batch, "__len__") and len(batch) == 0:
        return None
    with naming(origin):
        rows: dict[str, Any] = {}
        if layout.roles:
            sequences, rows = _read_long_table(batch, layout)
        else:
            columns = None if layout.columns is None else as_names(layout.columns)
            sequences = as_sequences(batch, None, columns)
        frames = sequences.frames
        refuse_infinities(frames, sequences.feature_names)
    ids = sequences.ids
    if ids is None and sequence is not None:
        ids = np.full(len(sequences), sequence, object if isinstance(sequence, str) else None)
    return Part(
        {"frames": frames} | rows, sequences.lengths, ids, sequences.feature_names, (origin,)
    )


def refuse_infinities(frames: NDArray[Any], names: Sequence[str] | None) -> None:
    """The engine refuses them too, but knows neither the file nor the column's name."""
    if np.isinf(frames).any():
        feature = int(np.isinf(frames).any(axis=0).argmax())
        name = names[feature] if names else feature
        raise ValueError(f"column {name!r} has an infinite value; use NaN if it is missing")


def _read_long_table(table: Any, layout: Layout) -> tuple[Sequences, dict[str, Any]]:
    """Return a table's sequences, and the times and labels of their frames."""
    if not is_table(table):
        raise TypeError(f"{list(layout.roles)} name columns, but this is {type(table).__name__}")
    sequences = Sequences.from_frame(table, by=layout.by, time=layout.time, columns=layout.columns)
    frame = _open(table, layout.roles)
    rows = {}
    if layout.time is not None:
        rows["times"] = as_times(frame[str(layout.time)])
    if layout.labels is not None:
        if layout.labels not in frame.columns:
            raise ValueError(f"labels names the column {layout.labels!r}, which the table lacks")
        rows["labels"] = np.nan_to_num(as_numbers(frame[layout.labels]), nan=-1)
        names = [name for name in sequences.feature_names or () if name != layout.labels]
        sequences = sequences.with_features(names)
    if sequences.rows is not None:
        rows = {name: values[sequences.rows] for name, values in rows.items()}
    return sequences, rows
