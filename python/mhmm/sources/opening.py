"""From what the caller passes to shards, here or on a cluster."""

import contextlib
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mhmm._arguments import Floats, Integers, Precision, integers, run_options
from mhmm._extras import needs_extra
from mhmm.model import Model, score_all
from mhmm.sequences import Sequences, as_sequences, is_table
from mhmm.sources.arrays import Arrays
from mhmm.sources.batches import Batches, is_dask
from mhmm.sources.local import LocalShards
from mhmm.sources.parquet import Parquet
from mhmm.sources.reading import DaskClient, Layout, Reader
from mhmm.sources.shard import Evidence, Place, Shard
from mhmm.sources.source import Source
lazy from mhmm.sources.cluster import ClusterShards

_CONNECT_SECONDS = 10


class Scores(NamedTuple):
    """Each sequence's id, or its number if it has none, and its log-likelihood."""

    ids: NDArray[Any]
    #: (N,) for one model, (N, number of models) for a list.
    log_likelihood: Floats


def is_external(data: Any) -> bool:
    """Whether `data` is to be read part by part, and not taken into memory."""
    if isinstance(data, list | tuple):
        return bool(data) and (_is_path(data[0]) or _is_mapped_file(data[0]))
    if _is_path(data) or isinstance(data, np.memmap | Reader) or is_dask(data):
        return True
    if isinstance(data, Sequences | Sequence | Mapping | Set) or hasattr(type(data), "__array__"):
        return False
    return not is_table(data) and (isinstance(data, Iterable) or callable(data))


@contextlib.contextmanager
def open_source(
    data: Any,
    *,
    lengths: ArrayLike | None = None,
    labels: Any = None,
    sequence_weights: ArrayLike | None = None,
    feature_names: Sequence[str] | None = None,
    client: DaskClient | None = None,
    threads: int | None = None,
    precision: Precision = "float64",
) -> Iterator[Source]:
    """Shard any data for the passes of a fit, and free the shards afterwards.

    The arguments are those of `mhmm.fit`. `feature_names` pick the columns of tables.
    """
    run_options(threads, precision)
    if not is_external(data):
        data, lengths = as_sequences(data, lengths, _tuple(feature_names)), None
        labels = None if labels is None else data.flat_labels(labels)
    reader, layout, cuts = _plan(data, lengths, feature_names, once=False)
    if isinstance(labels, str):
        layout, labels = layout._replace(labels=labels), None
    evidence = Evidence.of(labels, sequence_weights)
    by_row = evidence.labels is not None and evidence.label_lengths is None
    if by_row and (layout.by is not None or layout.time is not None):
        raise ValueError(
            "with by= or time=, labels must be the name of a column, or one array per sequence"
        )
    with contextlib.ExitStack() as stack:
        shards: LocalShards | ClusterShards
        if client is None:
            shards = LocalShards(reader, layout, cuts, evidence, threads)
            stack.callback(shards.close)
            shards.survey(lambda part: None, keep_ids=False)
        else:
            shards = stack.enter_context(_on_cluster(client, reader, layout, cuts, evidence))
        yield Source(
            shards,
            evidence.weights,
            threads=threads,
            shard_threads=threads if client is None else threads or 1,
            precision=precision,
        )


def score(
    models: Model | Iterable[Model],
    source: Any,
    *,
    lengths: ArrayLike | None = None,
    client: DaskClient | None = None,
    threads: int | None = None,
    precision: Precision = "float64",
) -> Scores:
    """Score every sequence of any data, in bounded memory or on a cluster.

    Parameters
    ----------
    models
        One model or several. Their feature names pick the columns of tables.
    source, lengths
        Whatever `mhmm.fit` takes. Without a client, a generator will do too.
    client
        A `distributed.Client`, whose workers then do the work.
    threads
        By default all cores; with a client, one for each task.

    Examples
    --------
    >>> model = Model([1], [[1]], [[1]], [[[0]]], [[1]])
    >>> score(model, (np.zeros(length) for length in (1, 2))).log_likelihood.round(2)
    array([-0.92, -1.84])
    """
    several = [models] if isinstance(models, Model) else list(models)
    if not several or not all(isinstance(model, Model) for model in several):
        raise TypeError("models must be an mhmm.Model or a list of them that is not empty")
    run_options(threads, precision)
    names = _features_of(several)
    options: dict[str, Any] = {"threads": threads, "precision": precision}
    if not is_external(source):
        source, lengths = as_sequences(source, lengths, names), None
    if client is None and isinstance(source, Sequences):
        ids, table = None, score_all(several, source, **options)
    elif client is None:
        local = LocalShards(*_plan(source, lengths, names, once=True), Evidence(), threads)
        with contextlib.closing(local):
            tables = local.score(
                lambda part, n: Shard(part, Place(), Evidence()).scores(
                    several, options | {"threads": n}
                )
            )
        ids, table = local.ids, np.concatenate(tables)
    else:
        with _on_cluster(client, *_plan(source, lengths, names, once=False), Evidence()) as shards:
            tables = shards.map(Shard.scores, several, options | {"threads": threads or 1})
        ids, table = shards.ids, np.concatenate(tables)
    ids = source.ids if isinstance(source, Sequences) else ids
    return Scores(
        np.arange(len(table)) if ids is None else ids,
        table[:, 0] if isinstance(models, Model) else table,
    )


def connect(address: str) -> DaskClient:
    """Return a client of the Dask scheduler at an address such as "tcp://127.0.0.1:8786"."""
    with needs_extra("dask"):
        from distributed import Client
        from distributed.comm.addressing import get_address_host_port

    try:  # given no address, Dask would start a cluster, or look for one in its settings
        get_address_host_port(address)
    except ValueError:
        raise ValueError(
            f"the scheduler's address must be like tcp://127.0.0.1:8786, not {address!r}"
        ) from None
    try:
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except OSError:
        raise ConnectionError(
            f"no Dask scheduler answered at {address} within {_CONNECT_SECONDS} s"
        ) from None


@contextlib.contextmanager
def _on_cluster(
    client: DaskClient, reader: Reader, layout: Layout, cuts: Integers | None, evidence: Evidence
) -> Iterator[ClusterShards]:
    with contextlib.closing(ClusterShards(client, evidence)) as shards:
        shards.load(reader, layout, cuts)
        yield shards


def _plan(
    data: Any, lengths: ArrayLike | None, names: Sequence[str] | None, *, once: bool
) -> tuple[Reader, Layout, Integers | None]:
    """Return the reader of the data, its columns, and the lengths that are to cut its rows."""
    cuts = None if lengths is None else integers("lengths", lengths)
    if isinstance(data, Sequences):
        return Arrays([data.frames], data.lengths, data.feature_names), Layout(), None
    if arrays := _mapped_arrays(data):
        return Arrays(arrays, cuts), Layout(), None
    if _is_path(data) or isinstance(data, list | tuple):
        data = Parquet(data)
    reader = data if isinstance(data, Reader) else Batches(data)
    if isinstance(reader, Batches) and isinstance(reader.source, Iterator) and not once:
        raise TypeError(
            f"the data is read more than once, but a {type(reader.source).__name__} can be read "
            "only once; pass the function that makes it, or an object that can be iterated again"
        )
    if cuts is not None and reader.layout.roles:
        raise ValueError("lengths cuts rows in the order they come; it cannot go with by= or time=")
    return reader, reader.layout.for_features(names), cuts


def _mapped_arrays(data: Any) -> list[NDArray[Any]]:
    """Return the arrays of memory maps or .npy files; none for anything else."""
    items = data if isinstance(data, list | tuple) else [data]
    is_npy = _is_path(items[0]) and os.fspath(items[0]).lower().endswith(".npy")
    if not (is_npy or isinstance(items[0], np.memmap)):
        return []
    return [_map_file(item) if _is_path(item) else np.asanyarray(item) for item in items]


def _map_file(path: str | os.PathLike[str]) -> NDArray[Any]:
    try:
        return np.lib.format.open_memmap(os.path.expanduser(path), "r")
    except ValueError as error:
        raise ValueError(f"{path} is damaged or is not a .npy file of numbers: {error}") from None


def _is_path(data: Any) -> bool:
    return isinstance(data, str | os.PathLike)


def _is_mapped_file(item: Any) -> bool:
    """A list of slices of one map is a list of sequences like any other, and is not copied."""
    return isinstance(item, np.memmap) and not isinstance(item.base, np.ndarray)


def _tuple(names: Sequence[str] | None) -> tuple[str, ...] | None:
    return None if names is None else tuple(names)


def _features_of(models: Sequence[Model]) -> tuple[str, ...] | None:
    """Return all the columns that the models name, or None if one of them names none."""
    if any(model.feature_names is None for model in models):
        return None
    return tuple(dict.fromkeys(name for model in models for name in model.feature_names or ()))
