"""Data that does not fit in memory, and data on a Dask cluster.

`mhmm.fit` and `score` take a `Parquet` or `Batches`, a path, a memory-mapped array, a Dask
collection, or any object that gives batches each time it is iterated.
"""

from mhmm.sources.batches import Batches
from mhmm.sources.opening import Scores, connect, is_external, open_source, score
from mhmm.sources.parquet import Parquet, parquet_files

__all__ = [
    "Batches",
    "Parquet",
    "Scores",
    "connect",
    "is_external",
    "open_source",
    "parquet_files",
    "score",
]
