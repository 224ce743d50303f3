"""`mhmm plot`, and the pictures of `fit` and `select`."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import mhmm
from mhmm._extras import needs_extra
from mhmm.cli.inputs import Inputs, check_outputs, open_inputs
from mhmm.files.destination import writing
from mhmm.files.options import find_column, listed

with needs_extra("plot"):
    import matplotlib
    from matplotlib import pyplot
    from matplotlib.axes import Axes
    from matplotlib.backend_bases import FigureCanvasBase

matplotlib.use("agg")  # files only: no display is needed or opened

_DPI = 150


def plot(arguments: Namespace) -> None:
    check_image(arguments.output)
    model = mhmm.load(arguments.model)
    kind = arguments.kind or ("states" if arguments.files else "transitions")
    options: dict[str, Any] = {}
    if arguments.sequence is not None and kind not in ("states", "posteriors"):
        raise ValueError("--sequence goes with --kind states or posteriors")
    if arguments.features is not None and kind not in ("states", "densities"):
        raise ValueError("--features goes with --kind states or densities")
    if arguments.files and kind != "transitions":
        keep = [arguments.model]
        with open_inputs(arguments, [model], outputs=[arguments.output], keep=keep) as inputs:
            data = inputs.load()
            if arguments.sequence is not None:
                options["sequence"] = _position(arguments.sequence, inputs, data)
        if inputs.has_names:
            model = inputs.models[0]
        options |= {"data": data, "threads": arguments.threads}
        options["data"].feature_names = model.feature_names
    elif kind in ("states", "posteriors"):
        raise ValueError(f"--kind {kind} needs a data file")
    else:
        check_outputs([arguments.output], [arguments.model, *arguments.files])
    if arguments.features is not None:
        names = model.feature_names or list(map(str, range(model.n_features)))
        options["features"] = [find_column(name, names, "the model") for name in arguments.features]
    save(getattr(mhmm.plot, kind)(model, **options), arguments.output)


def _position(name: str, inputs: Inputs, data: mhmm.Sequences) -> int:
    """Return the position of the sequence whose id, as `mhmm score` writes it, is `name`."""
    keys = [values for _, values in inputs.dataset.sequence_keys(data.ids)]
    ids = [",".join(map(str, key)) for key in zip(*keys, strict=True)]
    if name not in ids:
        raise ValueError(f"there is no sequence {name!r}; the ids are {listed(ids)}")
    return ids.index(name)


def check_image(path: Path) -> None:
    if path.suffix[1:].lower() not in FigureCanvasBase.get_supported_filetypes():
        raise ValueError(f"{path}: a picture's name ends in .png, .svg or .pdf")


def save(axes: Axes, path: Path) -> None:
    figure: Any = axes.figure
    with writing(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=_DPI, bbox_inches="tight")
    pyplot.close(figure)
