"""Batches from any source that can be read again, and from Dask collections."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from mhmm.sequences import is_table
from mhmm.sources.parts import Part
from mhmm.sources.reading import Layout, Reader, Task, read_batch


class Batches(Reader):
    """Data that comes in batches, and names for their columns if they are long tables.

    Parameters
    ----------
    source
        An object that gives the same batches each time it is iterated, a function that returns
        an iterator of them, or a Dask array, DataFrame or bag. A batch is any form of data that
        `mhmm.fit` takes.
    by
        The column or columns of sequence ids. One id is one sequence, whichever batches its rows
        are in. Without it a batch holds whole sequences, except that a (T, D) Dask array or a Dask
        DataFrame is one sequence, as it would be in memory.
    time, columns
        As in `Sequences.from_frame`.

    Examples
    --------
    >>> import numpy as np, mhmm
    >>> def read():
    ...     for day in range(3):
    ...         yield np.full((24, 1), day)
    >>> mhmm.fit(Batches(read), n_states=1).model.means.round(6)
    array([[[1.]]])
    """

    def __init__(
        self,
        source: Any,
        *,
        by: str | Sequence[str] | None = None,
        time: str | None = None,
        columns: Sequence[str] | None = None,
    ) -> None:
        if is_table(source) and not is_dask(source):
            raise TypeError("Batches takes several tables; for one, use Sequences.from_frame")
        if isinstance(source, str) or not (
            callable(source) or isinstance(source, Iterable) or is_dask(source)
        ):
            raise TypeError(f"source must give batches when iterated or called, not be {source!r}")
        self.source = source
        self.layout = Layout(by, time, columns)

    def parts(self, layout: Layout, threads: int | None) -> Iterator[Part]:
        if is_dask(self.source):
            partitions, sequence = _partitions(self.source)
            for i, partition in enumerate(partitions):
                if part := read_batch(partition.compute(), layout, f"partition {i}", sequence):
                    yield part
            return
        batches = self.source if isinstance(self.source, Iterable) else self.source()
        for i, batch in enumerate(batches):
            if part := read_batch(batch, layout, f"batch {i}"):
                # The source may fill the same buffer for its next batch.
                yield part.replace(rows={name: rows.copy() for name, rows in part.rows.items()})

    def tasks(self, layout: Layout, client: Any, n_threads: int) -> list[Task] | None:
        if not is_dask(self.source):
            return None
        partitions, sequence = _partitions(self.source)
        return [
            (read_batch, future, layout, f"partition {i}", sequence)
            for i, future in enumerate(client.compute(partitions))
        ]


def is_dask(data: Any) -> bool:
    return hasattr(type(data), "__dask_graph__")


def _partitions(collection: Any) -> tuple[list[Any], int | None]:
    """Return delayed batches, and 0 if they are fragments of one sequence."""
    if not hasattr(type(collection), "to_delayed"):
        return [collection], None
    if not hasattr(type(collection), "rechunk"):
        return collection.to_delayed(), 0 if hasattr(type(collection), "divisions") else None
    whole_rows = collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1))
    return list(whole_rows.to_delayed().ravel()), 0 if collection.ndim < 3 else None
