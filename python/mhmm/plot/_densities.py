"""Fitted densities over a histogram, and ellipses over a scatter plot."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike, NDArray

from mhmm._arguments import Floats, Integers
from mhmm.model import Model
from mhmm.plot._style import (
    MAX_LEGEND,
    PLAIN,
    Features,
    Fitted,
    add_legend,
    as_model,
    axes,
    colours,
    pick_features,
    state_labels,
)
from mhmm.sequences import Data, Sequences, as_sequences

_MAX_POINTS = 5000
_ELLIPSE_SDS = 2


class _Components(NamedTuple):
    """The K components that are present, in the k features drawn."""

    #: (K,): the state or, in a plain mixture, the component that gives the colour.
    groups: Integers
    states: Integers
    weights: Floats
    means: Floats
    covariances: Floats


def densities(
    model: Fitted,
    data: Data = None,
    *,
    ax: Axes | None = None,
    features: Features | None = None,
    lengths: ArrayLike | None = None,
    state_names: Sequence[str] | None = None,
    legend: bool = True,
    threads: int | None = None,
) -> Axes:
    """Draw the emissions in one feature or two, over the data if it is given.

    One feature gives each state's density, scaled by its share of the data, over a histogram.
    Two give each component's ellipse at two standard deviations, over up to 5,000 frames coloured
    by their Viterbi state. In a plain mixture, the components take the place of the states.

    Parameters
    ----------
    features
        One or two, by name or position; by default the first two.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> model = Model([1], [[1]], [[0.3, 0.7]], [[[0], [5]]], [[1, 1]])
    >>> densities(model, model.sample(500, seed=0)[0], ax=Figure().add_subplot()).get_ylabel()
    'density'
    """
    model = as_model(model)
    labels = state_labels(model, state_names)
    if model.n_states == 1:
        labels = [f"component {m}" for m in range(model.n_mix)]
    names, sequences = model.feature_names, None
    if data is not None:
        given = as_sequences(data, lengths, names)
        names, sequences = names or given.feature_names, Sequences(given.frames, given.lengths)
    default = range(min(model.n_features, 2))
    picked = pick_features(default if features is None else features, names, model.n_features)
    positions = [position for position, _ in picked]
    if len(positions) > 2 or len(set(positions)) < len(positions):
        raise ValueError(f"features must be one feature or two different ones, not {features!r}")
    components = _components(model, positions)

    if len(positions) == 1:
        shares = None if sequences is None else _state_shares(model, sequences, threads)
        ax = axes(ax, (7.5, 4.2))
        values = None if sequences is None else sequences.frames[:, positions[0]]
        extra = _curves(ax, components, shares, values)
    else:
        sample = None if sequences is None else _points(model, sequences, positions, threads)
        ax = axes(ax, (7.5, 5.2))
        _ellipses(ax, components, sample)
        extra = []
    ax.set_xlabel(picked[0][1], **PLAIN)
    ax.set_ylabel(picked[1][1] if len(picked) == 2 else "density", **PLAIN)
    groups = np.unique(components.groups)
    if legend and len(groups) <= MAX_LEGEND:
        palette = colours(len(labels))
        add_legend(ax, [(Line2D([], [], color=palette[g]), labels[g]) for g in groups] + extra)
    return ax


def _components(model: Model, features: list[int]) -> _Components:
    states, mixes = np.nonzero(model.weights)
    stored = model.covariances
    if stored.ndim == 4:
        covariances = stored[:, :, features][..., features]
    else:
        variances = stored[..., features] if stored.ndim == 3 else stored[..., None]
        covariances = variances[..., None] * np.eye(len(features))
    return _Components(
        groups=states if model.n_states > 1 else mixes,
        states=states,
        weights=model.weights[states, mixes],
        means=model.means[..., features][states, mixes],
        covariances=covariances[states, mixes],
    )


def _state_shares(model: Model, sequences: Sequences, threads: int | None) -> Floats:
    counts = model.statistics(sequences, threads=threads).counts.sum(axis=1)
    return np.asarray(counts / counts.sum())


def _curves(
    ax: Axes, components: _Components, shares: Floats | None, values: NDArray[Any] | None
) -> list[tuple[Artist, str]]:
    """Draw a curve per group, and return the legend's entry for their sum."""
    weights = components.weights * (1 if shares is None else shares[components.states])
    means, variances = components.means[:, 0], components.covariances[:, 0, 0]
    sds = np.sqrt(variances)
    visible = weights >= 0.01 * weights.max()
    low, high = (means - 3.5 * sds)[visible].min(), (means + 3.5 * sds)[visible].max()
    if values is not None and len(values := values[~np.isnan(values)]):
        least, greatest = np.quantile(values, [0.001, 0.999])
        low, high = min(low, least), max(high, greatest)
        _histogram(ax, values, low, high)
    # Extra points about the narrowest components keep their peaks from falling between points.
    narrow = np.argsort(sds)[:40, None]
    peaks = means[narrow] + sds[narrow] * np.linspace(-4, 4, 33)
    grid = np.unique(np.r_[np.linspace(low, high, 500), peaks.clip(low, high).ravel()])
    even = np.full((1, len(means)), 1 / len(means))
    marginal = Model([1], [[1]], even, means.reshape(1, -1, 1), variances[None])
    curves = np.exp(marginal.log_densities(grid)[:, 0]) * weights
    groups, firsts = np.unique(components.groups, return_index=True)
    by_group = np.add.reduceat(curves, firsts, axis=1)
    for curve, colour in zip(by_group.T, colours(int(groups[-1]) + 1)[groups], strict=True):
        ax.plot(grid, curve, color=colour)
    entries: list[tuple[Artist, str]] = []
    if len(groups) > 1 and (shares is not None or not components.states.any()):
        total = ax.plot(grid, curves.sum(axis=1), "--", color="0.1", linewidth=1)[0]
        entries.append((total, "sum"))
    ax.set_xlim(low, high)
    ax.set_ylim(bottom=0)
    return entries


def _histogram(ax: Axes, values: NDArray[Any], low: float, high: float) -> None:
    """Draw a density histogram. For rounded values, each bin spans a whole number of steps."""
    width = (high - low) / np.clip(2 * np.sqrt(len(values)), 10, 150)
    distinct = np.unique(values[:: -(-len(values) // _MAX_POINTS)]).astype(np.float64)
    if len(distinct) > 2 and (step := np.median(np.diff(distinct))) > width / 10:
        width = step * max(round(width / step), 1)
        centre = distinct[len(distinct) // 2] - step / 2
        low = centre - np.ceil((centre - low) / width) * width
    edges = low + width * np.arange(np.ceil((high - low) / width) + 1)
    heights = np.histogram(values, edges)[0] / (len(values) * width)
    ax.stairs(heights, edges, fill=True, color="0.85")


def _points(
    model: Model, sequences: Sequences, features: list[int], threads: int | None
) -> tuple[NDArray[Any], Integers]:
    """Return a sample of the frames, and the group of each; -1 in an impossible sequence."""
    n_frames = sequences.n_frames
    rows = np.random.default_rng(0).choice(n_frames, min(n_frames, _MAX_POINTS), replace=False)
    frames = sequences.frames[rows]
    if model.n_states == 1:
        groups = model.component_posteriors(frames, threads=threads)[:, 0].argmax(axis=1)
    else:
        groups = model.decode(sequences, threads=threads).states[rows]
    return frames[:, features], groups


def _ellipses(
    ax: Axes, components: _Components, sample: tuple[NDArray[Any], Integers] | None
) -> None:
    palette = colours(components.groups[-1] + 1)
    if sample is not None:
        points, groups = sample
        shades = np.vstack([palette, [0.5, 0.5, 0.5]])[groups]
        size = np.clip(8000 / len(points), 4, 18)
        ax.scatter(points[:, 0], points[:, 1], s=size, c=shades, alpha=0.45, linewidths=0)
    angles = np.linspace(0, 2 * np.pi, 73)
    circle = _ELLIPSE_SDS * np.stack([np.cos(angles), np.sin(angles)])
    outlines = (np.linalg.cholesky(components.covariances) @ circle).transpose(0, 2, 1)
    shades = palette[components.groups]
    lines = LineCollection(
        list(outlines + components.means[:, None]),
        colors=0.85 * shades,
        linewidths=(0.7 + 1.3 * components.weights).tolist(),
    )
    ax.add_collection(lines)
    ax.scatter(components.means[:, 0], components.means[:, 1], s=25, c=0.7 * shades, marker="+")
    ax.autoscale_view()
