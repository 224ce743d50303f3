"""`mhmm fit` and `mhmm select`."""

import sys
from argparse import Namespace
from typing import Any

import mhmm
from mhmm.cli.inputs import Inputs, cluster, open_inputs
from mhmm.cli.messages import say
from mhmm.files.formats import STANDARD_STREAM
from mhmm.sequences import Data
lazy from mhmm.cli.pictures import check_image, save
lazy from mhmm.files.output import check_format, write_table

_DATA_ENDINGS = (".csv", ".tsv", ".gz", ".parquet", ".npy", ".npz", ".mat")


def fit(arguments: Namespace) -> None:
    _check_names(arguments, arguments.output)
    init = [] if arguments.init is None else [mhmm.load(arguments.init)]
    mix = arguments.mix[0] if arguments.mix and len(arguments.mix) == 1 else arguments.mix
    outputs = [arguments.output, arguments.checkpoint, arguments.plot]
    with open_inputs(arguments, init, outputs=outputs) as inputs, cluster(arguments) as client:
        options = _given(
            n_states=arguments.states,
            init=inputs.models[0] if init else None,
            n_mix=mix,
            covariance=arguments.covariance,
            fixed=arguments.fixed,
            checkpoint=arguments.checkpoint,
            client=client,
        )
        result = mhmm.fit(
            _in_order_of_ids(inputs.load_or_stream(once=False)), **options, **_shared(arguments)
        )
    _named(result.model, inputs, arguments, init).save(arguments.output)
    print(result)
    _finish(arguments, "convergence", result, arguments.output)


def select(arguments: Namespace) -> None:
    _check_names(arguments, arguments.save)
    if arguments.output.suffix.lower() == ".json":
        raise ValueError("-o writes the ranking as a table; save the best model with --save")
    check_format(arguments.output)
    with open_inputs(
        arguments, outputs=[arguments.output, arguments.save, arguments.plot]
    ) as inputs:
        data = _in_order_of_ids(inputs.load())
    grid = _given(n_states=arguments.states, n_mix=arguments.mix, covariance=arguments.covariance)
    ranking = mhmm.select(data, by=arguments.criterion, **grid, **_shared(arguments))
    if arguments.save is not None:
        _named(ranking.model, inputs, arguments, []).save(arguments.save)
    rows = ranking.rows
    write_table(((name, [row[name] for row in rows]) for name in rows[0]), arguments.output)
    for (n_states, n_mix, kind), why in ranking.failures.items():
        say(f"mhmm: warning: {n_states} x {n_mix} {kind} is not ranked: {why}")
    _finish(arguments, "selection", ranking, arguments.save)


def _given(**options: Any) -> dict[str, Any]:
    """Leave out what the user did not set, so that the library's defaults hold."""
    return {name: value for name, value in options.items() if value is not None}


def _shared(arguments: Namespace) -> dict[str, Any]:
    return _given(
        topology=arguments.topology,
        method=arguments.method,
        max_iter=arguments.max_iter,
        tol=arguments.tol,
        n_starts=arguments.starts,
        seed=arguments.seed,
        regularize=not arguments.no_regularize,
        threads=arguments.threads,
        precision=arguments.precision,
        progress=False if arguments.quiet else None,
    )


def _check_names(arguments: Namespace, model: Any) -> None:
    """Refuse now what would otherwise fail, or overwrite data, after a long fit."""
    if model is not None and (model == STANDARD_STREAM or model.suffix.lower() in _DATA_ENDINGS):
        raise ValueError(f"{model} is no name for a model, which is a JSON file such as model.json")
    if arguments.plot is not None:
        check_image(arguments.plot)


def _in_order_of_ids(data: Data) -> Data:
    """The search for starts depends on the sequences' order, so the rows' must not set it."""
    if not isinstance(data, mhmm.Sequences) or data.ids is None:
        return data
    keys = [(len(text), text) for text in map(str, data.ids.tolist())]  # 2 comes before 10
    if keys == sorted(keys):
        return data
    pieces = list(data)
    order = sorted(range(len(keys)), key=keys.__getitem__)
    return mhmm.Sequences([pieces[i] for i in order], feature_names=data.feature_names)


def _named(
    model: mhmm.Model, inputs: Inputs, arguments: Namespace, init: list[mhmm.Model]
) -> mhmm.Model:
    """Columns without names give the model their numbers only if --columns picked them."""
    if inputs.has_names or arguments.columns is not None:
        return model.replace(feature_names=inputs.features)
    return model.replace(feature_names=init[0].feature_names if init else None)


def _finish(arguments: Namespace, picture: str, result: Any, saved: Any) -> None:
    sys.stdout.flush()
    if saved is not None and not arguments.quiet:
        say(f"saved {saved}")
    if arguments.plot is not None:
        save(getattr(mhmm.plot, picture)(result), arguments.plot)
