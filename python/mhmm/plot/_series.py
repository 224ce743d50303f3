"""States and their probabilities over time.

A long series is reduced to about one bin per pixel before matplotlib sees it.
"""

import datetime
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import dates
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.patches import Polygon
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike, NDArray

from mhmm._arguments import Floats, Integers, count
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

_MAX_BINS = 1000
_MAX_LINE = 5000
_MAX_DIVIDERS = 100
_RIBBON = 0.3
_LINE_COLOURS = ("0.1", "navy", "darkred", "darkgreen", "indigo", "saddlebrown")


class _Series(NamedTuple):
    """Whole sequences to run the model on, and the part of them to draw."""

    sequences: Sequences
    drawn: slice
    #: For each frame drawn: its time, or else its number.
    x: NDArray[Any]
    timed: bool


def states(
    model: Fitted,
    data: Data,
    *,
    ax: Axes | None = None,
    features: Features = 0,
    lengths: ArrayLike | None = None,
    sequence: int | None = None,
    span: tuple[int, int] | None = None,
    time: ArrayLike | None = None,
    state_names: Sequence[str] | None = None,
    legend: bool = True,
    threads: int | None = None,
) -> Axes:
    """Draw a series over a background coloured by its Viterbi path.

    Where a pixel holds many frames, the series becomes a band from its least to its greatest value,
    and the states' shares are stacked: in a ribbon above it, if they switch within most pixels.

    Parameters
    ----------
    features
        The features to draw, by name or position. The path comes from all of them.
    sequence
        The position of the one sequence to draw; by default all, end to end.
    span
        (first, past the last) frame to draw. The frames outside still inform the result.
    time
        Numbers or dates for the x axis, one per frame of `data`.
    state_names
        For the legend.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> model = Model([1, 0], [[0.9, 0.1], [0, 1]], [[1], [1]], [[[0]], [[5]]], [[1], [1]])
    >>> states(model, [0.1, -0.3, 4.8, 5.2], ax=Figure().add_subplot()).get_ylabel()
    'feature 0'
    """
    model = as_model(model)
    labels = state_labels(model, state_names)
    series = _series(model, data, lengths, sequence, span, time)
    names = model.feature_names or series.sequences.feature_names
    picked = pick_features(features, names, model.n_features)
    path = model.decode(series.sequences, threads=threads).states[series.drawn]
    bounds = _bins(len(path), model.n_states)
    sizes = np.diff(bounds)
    # Column 0 collects the -1 of impossible sequences, which stay blank.
    cells = np.repeat(np.arange(len(sizes)) * (model.n_states + 1), sizes) + path + 1
    counts = np.bincount(cells, minlength=len(sizes) * (model.n_states + 1))
    shares = counts.reshape(len(sizes), -1)[:, 1:] / sizes[:, None]

    ax = axes(ax, (10, 3.2))
    x, edges = _time_axis(ax, series)
    # Behind the series, stacked shares would seem to say which values belong to which state.
    as_ribbon = (shares.sum(axis=1) - shares.max(axis=1)).mean() > 0.25
    strength, floor = (0.85, 1 - _RIBBON) if as_ribbon else (0.4, 0)
    entries = _stack(ax, edges[bounds], shares, labels, strength, floor)
    frames = series.sequences.frames[series.drawn]
    for (feature, label), colour in zip(picked, itertools.cycle(_LINE_COLOURS)):
        line = _trace(ax, x, frames[:, feature], colour)
        if len(picked) > 1:
            entries.append((line, label))
        else:
            ax.set_ylabel(label, **PLAIN)
    if as_ribbon:
        low, high = ax.get_ylim()
        ax.set_ylim(low, low + (high - low) / floor)
        ax.set_yticks([tick for tick in ax.get_yticks() if low <= tick <= high])
    if legend:
        add_legend(ax, entries)
    return ax


def posteriors(
    model: Fitted,
    data: Data,
    *,
    ax: Axes | None = None,
    filtered: bool = False,
    lengths: ArrayLike | None = None,
    sequence: int | None = None,
    span: tuple[int, int] | None = None,
    time: ArrayLike | None = None,
    state_names: Sequence[str] | None = None,
    legend: bool = True,
    threads: int | None = None,
) -> Axes:
    """Draw the states' probabilities over time, stacked, and averaged within a pixel.

    With `filtered`, they are given the past only. The other arguments are those of `states`.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> model = Model([1, 0], [[0.9, 0.1], [0, 1]], [[1], [1]], [[[0]], [[5]]], [[1], [1]])
    >>> posteriors(model, [0.1, 2.5, 5.2], ax=Figure().add_subplot()).get_ylabel()
    'posterior probability'
    """
    model = as_model(model)
    labels = state_labels(model, state_names)
    series = _series(model, data, lengths, sequence, span, time)
    infer = model.filter if filtered else model.posteriors
    probabilities = infer(series.sequences, threads=threads)[series.drawn]
    bounds = _bins(len(probabilities), model.n_states)
    shares = np.array([probabilities[a:b].mean(axis=0) for a, b in itertools.pairwise(bounds)])

    ax = axes(ax, (10, 3.2))
    _, edges = _time_axis(ax, series)
    entries = _stack(ax, edges[bounds], shares, labels, 0.85)
    ax.set(ylim=(0, 1), ylabel=f"{'filtered' if filtered else 'posterior'} probability")
    if legend:
        add_legend(ax, entries)
    return ax


def _series(
    model: Model,
    data: Data,
    lengths: ArrayLike | None,
    sequence: int | None,
    span: tuple[int, int] | None,
    time: ArrayLike | None,
) -> _Series:
    given = as_sequences(data, lengths, model.feature_names)
    frames, sizes = given.frames, given.lengths
    times = None if time is None else _frame_times(given, time)
    if sequence is not None:
        if count("sequence", sequence, 0) >= len(given):
            raise ValueError(f"sequence is {sequence}, but the last one is {len(given) - 1}")
        end = sizes[: sequence + 1].sum()
        own = slice(end - sizes[sequence], end)
        frames, sizes = frames[own], sizes[[sequence]]
        times = None if times is None else times[own]
    drawn = slice(None) if span is None else slice(*span)
    x = (np.arange(len(frames)) if times is None else times)[drawn]
    if not len(x):
        raise ValueError(f"span {span} holds none of the {len(frames)} frames")
    if times is not None and not (x[1:] >= x[:-1]).all():
        raise ValueError(
            "time must rise over the frames drawn and have no missing value; "
            "if it restarts with each sequence, pick one with sequence="
        )
    flat = Sequences(frames, sizes, feature_names=given.feature_names)
    return _Series(flat, slice(*drawn.indices(len(frames))), x, times is not None)


def _frame_times(sequences: Sequences, time: Any) -> NDArray[Any]:
    """Return times, given flat or in the form of the data, in the order of the frames."""
    ragged = isinstance(time, list | tuple) and len(time) and np.ndim(time[0])
    times = np.concatenate(time) if ragged else np.asarray(time).reshape(-1)
    if len(times) != sequences.n_frames:
        raise ValueError(f"time has {len(times)} entries for {sequences.n_frames} frames")
    if isinstance(times[0], str):
        raise TypeError(f"time must hold numbers or dates, not text such as {str(times[0])!r}")
    return times if sequences.rows is None else times[sequences.rows]


def _bins(n_frames: int, n_states: int = 1) -> Integers:
    """Return the bounds of near-equal bins: single frames if there are few."""
    n_bins = min(n_frames, max(min(_MAX_BINS, 100 * _MAX_BINS // n_states), 100))
    return np.arange(n_bins + 1) * n_frames // n_bins


def _time_axis(ax: Axes, series: _Series) -> tuple[Floats, Floats]:
    """Set up the x axis, and return the frames' positions and the edges between them."""
    if isinstance(series.x[0], np.datetime64 | datetime.date):
        zone = getattr(series.x[0], "tzinfo", None)
        ax.xaxis_date(zone)
        formatter = dates.ConciseDateFormatter(ax.xaxis.get_major_locator(), zone)  # type: ignore[no-untyped-call]
        ax.xaxis.set_major_formatter(formatter)
        x = dates.date2num(series.x)  # type: ignore[no-untyped-call]
    elif series.x.dtype.kind == "m":
        x = series.x / np.timedelta64(1, "s")
        ax.set_xlabel("seconds")
    else:
        x = series.x.astype(np.float64)
    if not series.timed:
        ax.set_xlabel("frame")
        ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    margin = (x[-1] - x[0]) / max(len(x) - 1, 1) / 2 or 0.5
    edges = np.concatenate([[x[0] - margin], (x[1:] + x[:-1]) / 2, [x[-1] + margin]])
    ax.set_xlim(edges[0], edges[-1])
    starts = np.cumsum(series.sequences.lengths)[:-1] - series.drawn.start
    starts = starts[(starts > 0) & (starts < len(x))]
    if len(starts) <= _MAX_DIVIDERS:
        for start in starts:
            ax.axvline(edges[start], color="0.2", linewidth=0.8, linestyle=":")
    return x, edges


def _stack(
    ax: Axes, edges: Floats, shares: Floats, labels: list[str], strength: float, floor: float = 0
) -> list[tuple[Artist, str]]:
    """Fill the axes' height above `floor` with (bins, Q) shares; return the legend's entries."""
    shares = shares * (1 - floor)
    tops = floor + np.cumsum(shares, axis=1)
    tints = 1 - strength * (1 - colours(len(labels)))
    x = np.repeat(edges, 2)[1:-1]
    entries: list[tuple[Artist, str]] = []
    for state in np.flatnonzero(shares.any(axis=0)):
        top = np.repeat(tops[:, state], 2)
        bottom = top - np.repeat(shares[:, state], 2)
        outline = np.column_stack([np.r_[x, x[::-1]], np.r_[top, bottom[::-1]]])
        band = Polygon(
            outline,
            facecolor=tints[state],
            linewidth=0,
            antialiased=False,
            transform=ax.get_xaxis_transform(),
            label=labels[state],
            zorder=0,
        )
        ax.add_artist(band)  # not add_patch: the background has no say in the y limits
        entries.append((band, labels[state]))
    return entries if len(entries) <= MAX_LEGEND else []


def _trace(ax: Axes, x: Floats, values: NDArray[Any], colour: str) -> Artist:
    """Draw one feature: as a line or, if it is long, as each bin's range and mean."""
    seen = ~np.isnan(values)
    if len(values) <= _MAX_LINE:
        padded = np.r_[False, seen, False]
        alone = seen & ~padded[:-2] & ~padded[2:]  # a line does not show a point between gaps
        width = 1.0 if len(values) <= _MAX_BINS else 0.5
        return ax.plot(x, values, ".-", markevery=alone, color=colour, linewidth=width)[0]
    bounds = _bins(len(values))
    firsts, middles = bounds[:-1], x[(bounds[:-1] + bounds[1:]) // 2]
    least, greatest = np.fmin.reduceat(values, firsts), np.fmax.reduceat(values, firsts)
    ax.fill_between(middles, least, greatest, color=colour, alpha=0.3, linewidth=0.4)
    sums = np.add.reduceat(np.where(seen, values, 0), firsts, dtype=np.float64)
    n_seen = np.add.reduceat(seen, firsts, dtype=np.int64)
    means = np.divide(sums, n_seen, out=np.full(len(sums), np.nan), where=n_seen > 0)
    return ax.plot(middles, means, color=colour, linewidth=0.5)[0]
