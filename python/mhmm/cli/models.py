"""`mhmm show` and `mhmm sample`, which need a model and no data."""

from argparse import Namespace

import numpy as np

import mhmm
from mhmm.cli.inputs import check_outputs
from mhmm.files.dataset import Columns
lazy from mhmm.files.output import check_format, write_table

#: Values in one sample: 16 GB.
MAX_VALUES = 1 << 31


def show(arguments: Namespace) -> None:
    print(repr(mhmm.load(arguments.path or arguments.model)))


def sample(arguments: Namespace) -> None:
    path = arguments.path or arguments.model
    check_format(arguments.output)
    check_outputs([arguments.output], [path])
    model = mhmm.load(path)
    n_sequences = arguments.sequences or 1
    if n_sequences * arguments.frames * model.n_features > MAX_VALUES:
        raise ValueError(f"a sample holds at most {MAX_VALUES:,} values; draw it in several runs")
    frames, states = model.sample([arguments.frames] * n_sequences, seed=arguments.seed)
    columns: Columns = []
    if arguments.sequences:
        columns.append(("id", np.arange(n_sequences).repeat(arguments.frames)))
    names = model.feature_names or [f"x{i}" for i in range(model.n_features)]
    columns += zip(names, np.concatenate(frames).T, strict=True)
    if arguments.with_states:
        columns.append(("state", np.concatenate(states)))
    write_table(columns, arguments.output)
