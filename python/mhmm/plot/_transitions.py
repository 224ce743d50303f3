"""The transition matrix as a heat map."""

from collections.abc import Sequence

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, LogNorm

from mhmm._display import probability_text
from mhmm.plot._style import PLAIN, Fitted, as_model, axes, state_labels

_MAX_WRITTEN = 10
_MAX_TICKS = 30
_MAX_CELLS = 250
_FAINTEST = 1e-6


def transitions(
    model: Fitted, *, ax: Axes | None = None, state_names: Sequence[str] | None = None
) -> Axes:
    """Draw the transition matrix, on a log scale so that rare moves show. Zeros stay white.

    Up to 10 states, the probabilities are written in the cells. Past 250, a cell shows the
    greatest probability of a block of states.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from mhmm import Model
    >>> model = Model([1, 0], [[0.9, 0.1], [0, 1]], [[1], [1]], [[[0]], [[5]]], [[1], [1]])
    >>> [text.get_text() for text in transitions(model, ax=Figure().add_subplot()).texts]
    ['0.9', '0.1', '1']
    """
    model = as_model(model)
    n_states, matrix = model.n_states, model.transitions
    labels = state_labels(model, state_names)
    block = -(-n_states // _MAX_CELLS)
    firsts = np.arange(0, n_states, block)
    cells = np.maximum.reduceat(np.maximum.reduceat(matrix, firsts, axis=1), firsts, axis=0)
    scale = LogNorm(float(np.clip(np.quantile(cells[cells > 0], 0.25), _FAINTEST, 0.01)), 1)
    blues = ListedColormap(matplotlib.colormaps["Blues"](np.linspace(0.1, 1, 256)))

    ax = axes(ax, (5.6, 4.6))
    far = len(firsts) * block - 0.5
    image = ax.imshow(
        np.ma.masked_equal(cells, 0),
        cmap=blues,
        norm=scale,
        extent=(-0.5, far, far, -0.5),
        origin="upper",
        interpolation="nearest",
    )
    ax.set(xlim=(-0.5, n_states - 0.5), ylim=(n_states - 0.5, -0.5))
    ax.set(xlabel="to state", ylabel="from state")
    ax.grid(False)
    if n_states <= _MAX_TICKS:
        ticks = labels if state_names is not None else [str(q) for q in range(n_states)]
        size = "medium" if n_states <= _MAX_WRITTEN else "x-small"
        turn = 90 if sum(map(len, ticks)) > 40 else 0
        ax.set_xticks(range(n_states), ticks, fontsize=size, rotation=turn, **PLAIN)
        ax.set_yticks(range(n_states), ticks, fontsize=size, **PLAIN)
    if n_states > _MAX_WRITTEN:
        ax.figure.colorbar(image, ax=ax, label="probability")
        return ax
    for i, j in np.argwhere(matrix > 0).tolist():
        ax.text(
            j,
            i,
            probability_text(matrix[i, j]) if n_states <= 5 else _narrow_text(matrix[i, j]),
            color="white" if scale(matrix[i, j]) > 0.55 else "black",
            fontsize="medium" if n_states <= 5 else "x-small",
            horizontalalignment="center",
            verticalalignment="center",
        )
    return ax


def _narrow_text(probability: float) -> str:
    """At most five characters, which never round to an impossible or a certain move."""
    if probability < 0.001:
        return "<.001"
    return ">.999" if 0.999 < probability < 1 else f"{probability:.3f}".lstrip("0")
