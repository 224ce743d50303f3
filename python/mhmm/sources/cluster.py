"""Shards that the workers of a Dask cluster hold. Only functions and their results travel."""

import contextlib
import functools
import itertools
import operator
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mhmm._arguments import Integers
from mhmm._extras import needs_extra
from mhmm.sources import parts
from mhmm.sources.index import Cuts, Fragments, Index, route, shard_bounds
from mhmm.sources.local import LocalShards
from mhmm.sources.parts import Outline, Part
from mhmm.sources.reading import Layout, Reader, Task
from mhmm.sources.shard import Evidence, Place, Shard

with needs_extra("dask"):
    from distributed import Client


#: How many results one task of the reduction adds up.
FAN_IN = 8
#: 128 MB as float64: few tasks an iteration, yet small enough for a worker to spill.
WORKER_SHARD_VALUES = 1 << 24
_WORKER_WAIT_SECONDS = 30
#: How often one pass may lose shards that this process sent before it gives up.
_RESENDS = 3


class ClusterShards:
    """Shards of about equal size, the same number for each worker thread.

    Dask reads again whatever a lost worker had read itself. Data that only this process can read
    has no such recipe, so it is sent again from here.
    """

    lengths: Integers
    ids: NDArray[Any] | None
    outline: Outline

    def __init__(self, client: Any, evidence: Evidence) -> None:
        if not isinstance(client, Client) or client.asynchronous:
            raise TypeError(f"client must be a synchronous distributed.Client, not {client!r}")
        self._client: Any = client
        self._evidence = evidence
        self._local: LocalShards | None = None
        self._shards: list[Any] = []

    def load(self, reader: Reader, layout: Layout, lengths: Integers | None) -> None:
        tasks = reader.tasks(layout, self._client, len(self._slots()))
        if tasks is not None:
            self._read_on_workers(tasks, lengths)
            return
        local = self._local = LocalShards(reader, layout, lengths, self._evidence, None)
        local.survey(lambda part: None, keep_ids=True)
        self.lengths, self.ids, self.outline = local.lengths, local.ids, local.outline
        self._divide()
        self._shards = [None] * (len(self._bounds) - 1)
        self._send(local, set(range(len(self._shards))))

    def map[T](self, function: Callable[..., T], *arguments: Any) -> list[T]:
        return self._run(functools.partial(_apply, function, arguments), add=False)

    def sum[T](self, function: Callable[..., T], *arguments: Any) -> T:
        """Add the results in a tree that is fixed by the shards' order, wherever they are."""
        return _add(*self._run(functools.partial(_apply, function, arguments), add=True))

    def close(self) -> None:
        for shard in filter(None, self._shards):
            shard.release()
        self._shards = []
        if self._local is not None:
            self._local.close()

    def _run[T](self, call: Callable[[Shard], T], *, add: bool) -> list[T]:
        for attempt in itertools.count():
            try:
                level = self._client.map(call, self._shards, key="mhmm-map", pure=False)
                while add and len(level) > FAN_IN:
                    groups = (level[i : i + FAN_IN] for i in range(0, len(level), FAN_IN))
                    level = [self._client.submit(_add, *group, pure=False) for group in groups]
                return list(self._client.gather(level))
            except CancelledError:
                if self._local is None or attempt == _RESENDS or not (lost := self._lost()):
                    raise
                self._send(self._local, lost)
        raise AssertionError

    def _lost(self) -> set[int]:
        held = {key for keys in self._client.has_what().values() for key in keys}
        return {i for i, shard in enumerate(self._shards) if shard.key not in held}

    def _slots(self) -> list[str]:
        """Return each worker's address, once for each of its threads."""
        if not (threads := self._client.nthreads()):
            with contextlib.suppress(TimeoutError):
                self._client.wait_for_workers(1, timeout=_WORKER_WAIT_SECONDS)
        if not (threads := threads or self._client.nthreads()):
            raise TimeoutError(
                f"the scheduler at {self._client.scheduler.address} has had no workers for "
                f"{_WORKER_WAIT_SECONDS} s; start one with `dask worker`, or wait for them first"
            )
        return [worker for worker in sorted(threads) for _ in range(threads[worker])]

    def _divide(self) -> None:
        self._evidence.check(self.lengths)
        n_slots = len(self._slots())
        n_values = int(self.lengths.sum()) * self.outline.n_features
        each = -(-n_values // (n_slots * WORKER_SHARD_VALUES))
        self._bounds = shard_bounds(self.lengths, n_slots * each)
        frames = np.concatenate([[0], np.cumsum(self.lengths)])[self._bounds]
        self._places = list(map(Place, self._bounds.tolist(), frames.tolist(), strict=True))

    def _context(self, shard: int) -> tuple[Place, Evidence]:
        begin, end = self._places[shard : shard + 2]
        return begin, self._evidence.between(begin, end)

    def _spread(self, n_tasks: int) -> list[dict[str, Any]]:
        """Give each worker consecutive tasks, so that most rows stay where they were read."""
        slots = self._slots()
        workers = (slots[i * len(slots) // n_tasks] for i in range(n_tasks))
        return [{"workers": [it], "allow_other_workers": True, "pure": False} for it in workers]

    def _read_on_workers(self, tasks: Sequence[Task], lengths: Integers | None) -> None:
        submit = self._client.submit
        places = self._spread(len(tasks))
        pieces = [submit(*task, **place) for task, place in zip(tasks, places, strict=True)]
        summaries = self._client.gather(self._client.map(_summarize, pieces, pure=False))
        numbered = self._number(summaries, lengths)
        self._divide()
        takes: list[list[Any]] = [[] for _ in self._bounds[1:]]
        for piece, fragments in numbered.items():
            for shard, picked in route(*fragments, self._bounds):
                ids = None if self.ids is None else self.ids[picked.numbers]
                take = functools.partial(_take, picked, ids, self.outline.names)
                takes[shard].append(submit(take, pieces[piece], pure=False))
        self._shards = [
            submit(functools.partial(_assemble, *self._context(shard)), *takes[shard], **place)
            for shard, place in enumerate(self._spread(len(takes)))
        ]

    def _number(
        self, summaries: Sequence[Any], lengths: Integers | None
    ) -> dict[int, tuple[Integers, Integers]]:
        """Return the lengths and sequence numbers of the fragments of each piece that has any."""
        index = Index()
        numbered: dict[int, tuple[Integers, Integers]] = {}
        cuts = None if lengths is None else Cuts(lengths)
        for piece, summary in enumerate(summaries):
            if summary is None:
                continue
            outline, sizes, ids = summary
            if not numbered:
                self.outline = outline
            self.outline.check(outline)
            if cuts is not None:
                sizes, ids = cuts.next(int(sizes.sum()))
            numbered[piece] = sizes, index.add(sizes, ids)
        if not numbered:
            raise ValueError(parts.NO_FRAMES)
        if cuts is not None:
            cuts.finish()
        self.lengths, self.ids = index.lengths, index.ids
        return numbered

    def _send(self, local: LocalShards, wanted: set[int]) -> None:
        for shard, group in itertools.groupby(self._dealt(local), operator.itemgetter(0)):
            if shard in wanted:
                data = Shard(parts.concatenate([part for _, part in group]), *self._context(shard))
                workers = self._spread(len(self._shards))[shard]["workers"]
                [self._shards[shard]] = self._client.scatter([data], workers=workers, hash=False)

    def _dealt(self, local: LocalShards) -> Iterator[tuple[int, Part]]:
        done = 0
        for part in local.whole_parts():
            numbers = np.arange(done, done := done + len(part.lengths))
            for shard, picked in route(part.lengths, numbers, self._bounds):
                yield shard, part.take(picked.starts, picked.lengths, None)


def _summarize(part: Part | None) -> tuple[Outline, Integers, NDArray[Any] | None] | None:
    return None if part is None else (part.outline, part.lengths, part.ids)


def _take(
    picked: Fragments, ids: NDArray[Any] | None, names: tuple[str, ...] | None, part: Part
) -> tuple[Part, Integers]:
    return part.take(picked.starts, picked.lengths, ids).in_column_order(names), picked.numbers


def _assemble(place: Place, evidence: Evidence, *taken: tuple[Part, Integers]) -> Shard:
    fragments, numbers = zip(*taken, strict=True)
    return Shard(parts.join(parts.concatenate(fragments), np.concatenate(numbers)), place, evidence)


def _apply[T](function: Callable[..., T], arguments: tuple[Any, ...], shard: Shard) -> T:
    return function(shard, *arguments)


def _add[T](*terms: T) -> T:
    return functools.reduce(operator.add, terms)
