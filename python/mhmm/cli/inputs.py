"""The data and the models that a command names, matched to each other."""

import contextlib
import dataclasses
from argparse import Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mhmm.cli.messages import counted, say
from mhmm.files.dataset import Dataset, list_files, open_dataset
from mhmm.files.destination import check_destination
from mhmm.files.formats import STANDARD_STREAM
from mhmm.files.options import ReadOptions, find_column, folded, listed, positions
from mhmm.model import Model
from mhmm.sequences import Data, Sequences
from mhmm.sources import connect
from mhmm.sources.parts import from_to, naming
from mhmm.sources.reading import refuse_infinities

#: Frames that take more bytes than this, as float64, are read a part at a time where they can be.
IN_MEMORY_BYTES = 1 << 27


class Inputs:
    """Open files, the features to read, and the models under the names of the files' columns."""

    def __init__(self, dataset: Dataset, models: Sequence[Model], arguments: Namespace) -> None:
        self.dataset, self._arguments = dataset, arguments
        self._chosen = None if arguments.columns is None else self._find(arguments.columns)
        self.models = [model.replace(feature_names=self._columns_for(model)) for model in models]
        needed = [name for model in self.models for name in model.feature_names or ()]
        self.features = list(dict.fromkeys(needed)) or self._chosen_or_default()

    @property
    def has_names(self) -> bool:
        return list(self.dataset.names) != positions(len(self.dataset.names))

    def load(self, *, with_times: bool = False) -> Sequences:
        """Read all the data into memory, and say what it is."""
        sequences = self.dataset.load(self.features, with_times=with_times)
        frames, notes = sequences.frames, []
        if not np.isfinite(frames).all():
            with naming(from_to(self.dataset.paths)):
                refuse_infinities(frames, self.features)
            n_missing = zip(self.features, np.isnan(frames).sum(axis=0), strict=True)
            counts = [f"{n:,} in {name!r}" for name, n in n_missing if n]
            notes = [f"missing values: {', '.join(counts[:10])}{'...' if counts[10:] else ''}"]
        self._report(f"in {counted(len(sequences), 'sequence')}", notes)
        return sequences

    def load_or_stream(self, *, once: bool) -> Data:
        """Return a source that is read in parts, for large data or a cluster, or else `load()`."""
        is_large = 8 * self.dataset.n_frames * len(self.features) > IN_MEMORY_BYTES
        if self._arguments.scheduler or (is_large and not self._arguments.in_memory):
            source = self.dataset.source(self.features, once=once)
            if source is not None:
                self._report("to be read a part at a time", [])
                return source
        return self.load()

    def _report(self, how: str, notes: list[str]) -> None:
        if not self._arguments.quiet:
            size = counted(self.dataset.n_frames, "frame")
            say(f"{size} {how}; features: {listed(self.features)}")
            for note in self.dataset.notes + notes:
                say(note)

    def _find(self, names: Sequence[str]) -> list[str]:
        have = self.dataset.names
        found = [have[find_column(name, have, self.dataset.paths[0])] for name in names]
        if len(set(found)) < len(found):
            raise ValueError(f"a column is named twice in {listed(names)}")
        return found

    def _chosen_or_default(self) -> list[str]:
        if self._chosen is None:
            self._chosen = self.dataset.default_features()
        return self._chosen

    def _columns_for(self, model: Model) -> list[str]:
        """A model's names pick its columns. Where they cannot, the columns go in their order."""
        if (names := model.feature_names) is not None:
            offered = self.dataset.names if self._arguments.columns is None else self._chosen or ()
            must_match = self.has_names and self._arguments.columns is None
            if must_match or set(map(folded, names)) <= set(map(folded, offered)):
                return self._find(names)
        columns = self._chosen_or_default()
        if len(columns) != model.n_features:
            raise ValueError(
                f"the model has {counted(model.n_features, 'feature')}, but the data has "
                f"{len(columns)}: {listed(columns)}; name them in the model's order with --columns"
            )
        return columns


@contextlib.contextmanager
def open_inputs(
    arguments: Namespace,
    models: Sequence[Model] = (),
    *,
    outputs: Sequence[Path | None],
    keep: Sequence[Path] = (),
) -> Iterator[Inputs]:
    """Open the files, after checking that writing `outputs` will harm neither them nor `keep`."""
    files = list_files(arguments.files)
    check_outputs(outputs, [*files, *keep])
    fields = dataclasses.fields(ReadOptions)
    options = ReadOptions(**{field.name: getattr(arguments, field.name) for field in fields})
    with open_dataset(files, options, arguments.threads) as dataset:
        yield Inputs(dataset, models, arguments)


def check_outputs(outputs: Sequence[Path | None], inputs: Sequence[Path]) -> None:
    paths = [path for path in outputs if path is not None and path != STANDARD_STREAM]
    for i, path in enumerate(paths):
        check_destination(path, inputs)
        if path.resolve() in (other.resolve() for other in paths[:i]):
            raise ValueError(f"{path} is named for two outputs")


def cluster(arguments: Namespace) -> contextlib.AbstractContextManager[Any]:
    """Return a context that gives a Dask client, or None without --scheduler."""
    return contextlib.nullcontext() if arguments.scheduler is None else connect(arguments.scheduler)
