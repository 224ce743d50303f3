"""`mhmm score` and `mhmm decode`."""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

import numpy as np

import mhmm
from mhmm._arguments import Floats
from mhmm.cli.inputs import cluster, open_inputs
from mhmm.files.dataset import Columns
from mhmm.files.output import check_format, write_table


def score(arguments: Namespace) -> None:
    check_format(arguments.output)
    models = [mhmm.load(path) for path in arguments.model]
    running = {"threads": arguments.threads, "precision": arguments.precision}
    with (
        open_inputs(arguments, models, outputs=[arguments.output], keep=arguments.model) as inputs,
        cluster(arguments) as client,
    ):
        data = inputs.load_or_stream(once=True)
        if isinstance(data, mhmm.Sequences) and client is None:
            ids, scores = data.ids, mhmm.score_all(inputs.models, data, **running)
        else:
            ids, scores = mhmm.sources.score(inputs.models, data, client=client, **running)
        keys = inputs.dataset.sequence_keys(ids)
    write_table(keys + _score_columns(arguments.model, scores), arguments.output)


def _score_columns(paths: Sequence[Path], scores: Floats) -> Columns:
    if len(paths) == 1:
        return [("log_likelihood", scores[:, 0])]
    names = [path.stem for path in paths]
    if len(set(names)) < len(names):
        names = list(map(str, paths))
    # No model is the best for a sequence that is impossible under all of them.
    best = np.where(scores.max(axis=1) > -np.inf, scores.argmax(axis=1), len(names))
    return [*zip(names, scores.T, strict=True), ("best", np.array([*names, None], object)[best])]


def decode(arguments: Namespace) -> None:
    check_format(arguments.output)
    models = [mhmm.load(arguments.model)]
    running = {"threads": arguments.threads, "precision": arguments.precision}
    with open_inputs(
        arguments, models, outputs=[arguments.output], keep=[arguments.model]
    ) as inputs:
        data, model = inputs.load(with_times=True), inputs.models[0]
        columns = inputs.dataset.frame_keys()
    if arguments.causal:
        probabilities = model.filter(data, **running)
        states = np.where(probabilities.sum(axis=1) > 0, probabilities.argmax(axis=1), -1)
    else:
        probabilities = model.posteriors(data, **running) if arguments.posteriors else None
        states = model.decode(data, **running).states
    columns.append(("state", states))
    if arguments.posteriors:
        columns += [(f"p{state}", column) for state, column in enumerate(probabilities.T)]
    if arguments.frame_scores:
        columns.append(("frame_score", model.frame_scores(data, **running)))
    write_table(columns, arguments.output)
