"""What the pictures share: axes, colours, names and the legend."""

from collections.abc import Sequence
from typing import Any, Protocol

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import hsv_to_rgb

from mhmm._arguments import Floats, count
from mhmm.model import Model
from mhmm.result import FitResult


class Estimator(Protocol):
    """An estimator of `mhmm.hmm` or `mhmm.mixture`."""

    def to_model(self) -> Model: ...


#: A model, or something that holds one.
type Fitted = Model | FitResult | Estimator

#: One feature or several, by name or position.
type Features = int | str | Sequence[int | str]

#: Text properties under which "$" and "_" in a user's name are only characters.
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}

#: More colours than this cannot be told apart, so they get no legend.
MAX_LEGEND = 20


def as_model(model: Fitted) -> Model:
    if isinstance(model, Model):
        return model
    if isinstance(model, FitResult):
        return model.model
    if not hasattr(model, "to_model"):
        raise TypeError(
            "model must be an mhmm.Model, a result of mhmm.fit or an estimator of mhmm.hmm or "
            f"mhmm.mixture, not {type(model).__module__}.{type(model).__name__}"
        )
    return model.to_model()


def axes(ax: Axes | None, size: tuple[float, float]) -> Axes:
    """Return `ax`, or the axes of a new pyplot figure."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.figure(figsize=size, layout="compressed").add_subplot()


def colours(n: int) -> Floats:
    """Return (n, 3) colours. Colour i does not depend on n, and neighbours differ clearly."""
    first = matplotlib.colormaps["tab10"](np.arange(10))[:, :3]
    second = matplotlib.colormaps["tab20b"]([0, 10, 4, 17, 6, 12, 2, 8, 14, 16])[:, :3]
    hues = np.arange(max(n - 20, 0)) * 0.381966 % 1  # the golden angle
    further = hsv_to_rgb(np.column_stack([hues, np.full((len(hues), 2), (0.65, 0.8))]))
    return np.concatenate([first, second, further])[:n]


def state_labels(model: Model, state_names: Sequence[str] | None) -> list[str]:
    if state_names is None:
        return [f"state {q}" for q in range(model.n_states)]
    if len(state_names) != model.n_states:
        raise ValueError(f"state_names has {len(state_names)} names for {model.n_states} states")
    return [str(name) for name in state_names]


def pick_features(
    features: Features, names: Sequence[str] | None, n_features: int
) -> list[tuple[int, str]]:
    """Return each feature's position and label."""
    picked = []
    for feature in [features] if isinstance(features, str | int | np.integer) else features:
        if isinstance(feature, str):
            if feature not in (names or ()):
                known = f"they are {list(names)}" if names else "they have no names, only positions"
                raise ValueError(f"{feature!r} is not one of the features; {known}")
            position = list(names or ()).index(feature)
        elif (position := count("features", feature, 0)) >= n_features:
            raise ValueError(f"features has {position}, but the last feature is {n_features - 1}")
        picked.append((position, names[position] if names else f"feature {position}"))
    if not picked:
        raise ValueError("features is empty")
    return picked


def add_legend(ax: Axes, entries: Sequence[tuple[Artist, str]]) -> None:
    """Put a legend to the right of the axes, where it hides nothing."""
    if not entries:
        return
    legend = ax.legend(
        [handle for handle, _ in entries],
        ["-"] * len(entries),  # matplotlib may drop a label that starts with "_"
        loc="upper left",
        bbox_to_anchor=(1.01, 1),
        borderaxespad=0,
        frameon=False,
        fontsize="small",
        ncols=-(-len(entries) // 12),
        columnspacing=1,
        handlelength=1.4,
    )
    for text, (_, label) in zip(legend.get_texts(), entries, strict=True):
        text.set(text=label, **PLAIN)
