"""Shards in this process: read one at a time, for each pass over the data."""

import collections
import contextlib
import functools
import operator
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mhmm._arguments import Integers
from mhmm._core import default_threads
from mhmm.sources import parts
from mhmm.sources.index import Cuts, Index, keys_of
from mhmm.sources.parts import Outline, Part
from mhmm.sources.reading import Layout, Reader, read_ahead
from mhmm.sources.shard import Evidence, Place, Shard
from mhmm.sources.spool import CHANGED, Spool

#: Data of up to this many shards is read once and kept. A longer sequence goes through the spool.
HELD_SHARDS = 4
#: Enough to fill the lanes of every thread.
_MANY_SEQUENCES = 256


class _NeedsSpoolError(Exception):
    """The sequences cannot be put together as the data streams past."""


class LocalShards:
    """The shards of a reader. The first pass over them sets `lengths`, `ids` and `outline`."""

    lengths: Integers
    ids: NDArray[Any] | None
    outline: Outline

    def __init__(
        self,
        reader: Reader,
        layout: Layout,
        lengths: Integers | None,
        evidence: Evidence,
        threads: int | None,
    ) -> None:
        self.threads = threads
        self._reader, self._layout, self._cuts, self._evidence = reader, layout, lengths, evidence
        self._spool: Spool | None = None
        self._held: list[Shard] | None = None
        self._surveyed = False

    def survey[T](self, function: Callable[[Part], T], *, keep_ids: bool) -> list[T]:
        """Make the first pass, calling a function on each shard's whole sequences."""
        try:
            with contextlib.closing(self.whole_parts()) as stream:
                return self._survey(_distinct(stream), function, keep_ids)
        except _NeedsSpoolError:
            self._spool = Spool()
        self._spool.fill(self._fragments)
        return self._survey(self.whole_parts(), function, keep_ids)

    def _survey[T](
        self, stream: Iterable[Part], function: Callable[[Part], T], ids: bool
    ) -> list[T]:
        results, lengths, all_ids = [], [], []
        for part in stream:
            results.append(function(part))
            lengths.append(part.lengths)
            if ids and part.ids is not None:
                all_ids.append(part.ids)
            self.outline = part.outline
        self.lengths = np.concatenate(lengths)
        self.ids = np.concatenate(all_ids) if all_ids else None
        self._evidence.check(self.lengths)
        self._surveyed = True
        return results

    def score[T](self, function: Callable[[Part, int | None], T]) -> list[T]:
        """Make the only pass, calling `function(part, threads)` on several shards at once.

        OpenMP's threads spin between calls, on cores that the reader needs. A shard to each thread
        avoids that. A shard of few sequences may be huge, so it runs here, where Ctrl-C reaches it.
        """
        n_threads = self.threads or default_threads()
        n_at_once = min(n_threads, HELD_SHARDS) if self._reader.reads_ahead else 1
        running: collections.deque[Future[T]] = collections.deque()

        def start(part: Part) -> Callable[[], T]:
            if n_at_once == 1 or len(part.lengths) < _MANY_SEQUENCES:
                result = function(part, self.threads)
                return lambda: result
            if len(running) == n_at_once:
                running.popleft().result()
            running.append(pool.submit(function, part, -(-n_threads // n_at_once)))
            return running[-1].result

        with ThreadPoolExecutor(n_at_once, "mhmm-score") as pool:
            return [result() for result in self.survey(start, keep_ids=True)]

    def map[T](self, function: Callable[..., T], *arguments: Any) -> list[T]:
        return [function(shard, *arguments) for shard in self._shards()]

    def sum[T](self, function: Callable[..., T], *arguments: Any) -> T:
        return functools.reduce(operator.add, (function(it, *arguments) for it in self._shards()))

    def close(self) -> None:
        self._held = None
        if self._spool is not None:
            self._spool.close()

    def _shards(self) -> Iterable[Shard]:
        n_values = int(self.lengths.sum()) * self.outline.n_features
        if self._held is None and n_values <= HELD_SHARDS * parts.SHARD_VALUES:
            self._held = list(self._read_shards())
        return self._held or self._read_shards()

    def _read_shards(self) -> Iterator[Shard]:
        end = Place()
        for part in self.whole_parts():
            begin, end = end, end.after(part.lengths)
            yield Shard(part, begin, self._evidence.between(begin, end))

    def whole_parts(self) -> Generator[Part]:
        """Yield the data as parts that hold whole sequences."""
        if self._spool is not None:
            yield from self._spool.parts()
            return
        stream = _whole_sequences(self._fragments())
        if self._reader.reads_ahead and self.threads != 1:
            stream = read_ahead(stream)
        yield from self._as_surveyed(stream) if self._surveyed else stream

    def _as_surveyed(self, stream: Iterable[Part]) -> Iterator[Part]:
        done = 0
        with contextlib.suppress(_NeedsSpoolError):
            for part in stream:
                expected = self.lengths[done : (done := done + len(part.lengths))]
                if not np.array_equal(part.lengths, expected):
                    raise ValueError(f"{part.origin}: {CHANGED}")
                yield part
        if done != len(self.lengths):
            raise ValueError(CHANGED)

    def _fragments(self) -> Iterator[Part]:
        cuts = None if self._cuts is None else Cuts(self._cuts)
        part = None
        for part in parts.conforming(self._reader.parts(self._layout, self.threads)):
            if cuts is not None:
                lengths, numbers = cuts.next(len(part.frames))
                part = part.replace(lengths=lengths, ids=numbers)
            yield part
        if part is None and not self._surveyed and self._spool is None:
            raise ValueError(parts.NO_FRAMES)
        if cuts is not None:
            cuts.finish()


def _whole_sequences(fragments: Iterable[Part]) -> Iterator[Part]:
    """Hold each part's last sequence back, as the next may continue it. Only that one is copied."""
    last = None
    for part in _gathered(fragments):
        if part.ids is None:
            yield part
            continue
        begin, end = 0, len(part.lengths) - 1
        if last is not None:
            if keys_of(np.asarray(last.ids)) == keys_of(part.ids[:1]):
                last, begin = _join([last, part.between(0, 1)]), 1
            if last.frames.size > HELD_SHARDS * parts.SHARD_VALUES:
                raise _NeedsSpoolError
            if begin > end:
                continue
            yield last
        if begin < end:
            yield part.between(begin, end)
        last = part.between(end, end + 1)
    if last is not None:
        yield last


def _gathered(fragments: Iterable[Part]) -> Iterator[Part]:
    """Join parts until they fill a shard or, if their sequences are many, an eighth of one."""
    pending: list[Part] = []
    n_values = n_fragments = 0
    for part in fragments:
        pending.append(part)
        n_values, n_fragments = n_values + part.frames.size, n_fragments + len(part.lengths)
        if n_values * (8 if n_fragments >= _MANY_SEQUENCES else 1) >= parts.SHARD_VALUES:
            whole, pending, n_values, n_fragments = _join(pending), [], 0, 0
            yield whole
    if pending:
        yield _join(pending)


def _join(pending: list[Part]) -> Part:
    part = parts.concatenate(pending)
    if part.ids is None or len(pending) == 1:
        return part
    return parts.join(part, Index().numbers(part.ids))


def _distinct(stream: Iterable[Part]) -> Iterator[Part]:
    """Pass parts on until an id may have come up twice. Hashes take 8 bytes a sequence."""
    hashes = []
    for part in stream:
        if part.ids is not None:
            hashes.append(np.fromiter(map(hash, keys_of(part.ids)), np.int64))
            if len(hashes).bit_count() == 1:  # at powers of two, to keep the sorting linear
                _check_distinct(hashes)
        yield part
    if hashes:
        _check_distinct(hashes)


def _check_distinct(hashes: list[Integers]) -> None:
    together = np.concatenate(hashes)
    together.sort()
    if (together[1:] == together[:-1]).any():
        raise _NeedsSpoolError
