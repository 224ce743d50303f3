"""Sequences whose rows lie far apart, put together in temporary files."""

import itertools
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mhmm.sources import parts
from mhmm.sources.index import Index, route, shard_bounds
from mhmm.sources.parts import Part

CHANGED = (
    "the data was not the same when it was read again; "
    "a source must give the same batches, in the same order, each time"
)


class Spool:
    """One pass counts the sequences' frames, and a second deals the rows out to a file per shard.

    Shards are then memory-mapped, so one sequence may be larger than memory.
    """

    def __init__(self) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="mhmm-", ignore_cleanup_errors=True)
        self._dtypes: dict[str, np.dtype[Any]] = {}

    def fill(self, read: Callable[[], Iterator[Part]]) -> None:
        index = Index()
        for part in read():
            index.add(part.lengths, part.ids)
            for name, rows in part.rows.items():
                self._dtypes[name] = np.result_type(rows, self._dtypes.get(name, rows.dtype))
            self._outline = part.outline
        self._lengths, self._ids = index.lengths, index.ids
        if self._ids is None:
            raise ValueError(CHANGED)
        n_values = int(self._lengths.sum()) * self._outline.n_features
        self._bounds = shard_bounds(self._lengths, -(-n_values // parts.SHARD_VALUES))
        self._origins: dict[int, tuple[str, ...]] = {}
        self._deal(read(), index)
        for shard in range(len(self._bounds) - 1):
            self._sort(shard, self._ids)

    def _deal(self, fragments: Iterator[Part], index: Index) -> None:
        dealt = np.zeros_like(self._lengths)
        for part in fragments:
            numbers = index.numbers(np.asarray(part.ids))
            if numbers.max() >= len(dealt):
                raise ValueError(f"{part.origin}: {CHANGED}")
            np.add.at(dealt, numbers, part.lengths)
            for shard, picked in route(part.lengths, numbers, self._bounds):
                self._origins[shard] = (self._origins.get(shard, part.origins)[0], part.origins[-1])
                self._append(shard, "fragments", np.column_stack([picked.lengths, picked.numbers]))
                for name, rows in part.take(*picked).rows.items():
                    self._append(shard, name, rows.astype(self._dtypes[name], copy=False))
        if not np.array_equal(dealt, self._lengths):
            raise ValueError(CHANGED)

    def _sort(self, shard: int, ids: NDArray[Any]) -> None:
        lengths, numbers = np.fromfile(self._path(shard, "fragments"), np.int64).reshape(-1, 2).T
        rows = {name: self._map(shard, name) for name in self._dtypes}
        part = Part(rows, lengths, ids[numbers], None, self._origins[shard])
        joined = parts.join(part, numbers).rows
        moved = {k: v for k, v in joined.items() if not np.may_share_memory(v, rows[k])}
        del rows, part, joined  # Windows does not remove a file that is mapped
        for name, values in moved.items():
            self._path(shard, name).unlink()
            if name != "times":
                self._append(shard, name, values)

    def parts(self) -> Iterator[Part]:
        for shard, (first, last) in enumerate(itertools.pairwise(self._bounds)):
            rows = {name: self._map(shard, name) for name in self._dtypes if name != "times"}
            ids = None if self._ids is None else self._ids[first:last]
            yield Part(
                rows, self._lengths[first:last], ids, self._outline.names, self._origins[shard]
            )

    def close(self) -> None:
        self._folder.cleanup()

    def _path(self, shard: int, name: str) -> Path:
        return Path(self._folder.name, f"{shard}.{name}")

    def _append(self, shard: int, name: str, values: NDArray[Any]) -> None:
        try:
            with self._path(shard, name).open("ab") as file:
                file.write(np.ascontiguousarray(values).view(np.uint8).data)
        except OSError as error:
            raise OSError(
                error.errno,
                f"putting the sequences together needs room for a copy of the data in "
                f"{tempfile.gettempdir()}; set TMPDIR to use another folder ({error.strerror})",
            ) from None

    def _map(self, shard: int, name: str) -> NDArray[Any]:
        values = np.asarray(np.memmap(self._path(shard, name), self._dtypes[name], "r"))
        return values.reshape(-1, self._outline.n_features) if name == "frames" else values
