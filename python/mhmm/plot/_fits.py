"""The course of one fit, and the ranking of several."""

import itertools

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from mhmm.plot._style import add_legend, axes, colours
from mhmm.result import FitResult
from mhmm.selection import Candidate, Selection

_MAX_MARKED = 50
_MARKERS = "osD^vP"
_SCORES = {
    "bic": "BIC (lower is better)",
    "aic": "AIC (lower is better)",
    "cv": "held-out log-likelihood per frame",
}


def convergence(result: FitResult, *, ax: Axes | None = None) -> Axes:
    """Draw `result.history`, and as a dashed line the fitted model's log-likelihood.

    The history starts where the search ended. With labels, or in Viterbi training, it is a joint
    likelihood and stays below that line.

    Examples
    --------
    >>> import mhmm
    >>> from matplotlib.figure import Figure
    >>> result = mhmm.fit(np.random.default_rng(0).normal(size=99), 2, max_iter=3, tol=None)
    >>> convergence(result, ax=Figure().add_subplot()).get_title()
    'Not converged: the iterations ran out'
    """
    ax = axes(ax, (6.5, 4))
    marker = "o" if result.n_iter <= _MAX_MARKED else ""
    ax.plot(result.history, marker=marker, markersize=4, label="before each update")
    ax.axhline(
        result.log_likelihood, color="0.3", linestyle="--", linewidth=1, label="fitted model"
    )
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    ax.ticklabel_format(axis="y", useOffset=False)
    ax.set(xlabel="updates made", ylabel="log-likelihood")
    ax.set_title("Converged" if result.converged else f"Not converged: {result.stop.value}")
    ax.legend(loc="lower right", frameon=False, fontsize="small")
    return ax


def selection(ranking: Selection, *, ax: Axes | None = None) -> Axes:
    """Draw the scores of `mhmm.select` against the number of states, and ring the best.

    Each component count and covariance kind gets a line. If all the candidates have the same
    number of states, the x axis counts components.

    Examples
    --------
    >>> import mhmm
    >>> from matplotlib.figure import Figure
    >>> ranking = mhmm.select(np.random.default_rng(0).normal(size=99), n_states=[1, 2])
    >>> selection(ranking, ax=Figure().add_subplot()).get_title()
    'Best: 1 x 1 full'
    """
    by_mix = len({c.n_states for c in ranking}) == 1 and len({c.n_mix for c in ranking}) > 1

    def size(candidate: Candidate) -> int:
        return candidate.n_mix if by_mix else candidate.n_states

    def family(candidate: Candidate) -> tuple[str, int]:
        return candidate.covariance, 0 if by_mix else candidate.n_mix

    kinds = sorted({c.covariance for c in ranking})
    mixes = sorted({family(c)[1] for c in ranking})
    ordered = sorted(ranking, key=lambda c: (family(c), size(c)))
    ax = axes(ax, (7.5, 4.2))
    entries: list[tuple[Artist, str]] = []
    for (kind, n_mix), members in itertools.groupby(ordered, family):
        points = np.array([(size(c), c.score) for c in members])
        colour = colours(len(kinds))[kinds.index(kind)] if len(kinds) > 1 else None
        marker = _MARKERS[mixes.index(n_mix) % len(_MARKERS)]
        line = ax.plot(*points.T, color=colour, marker=marker, markersize=5, linewidth=1.2)[0]
        entries.append((line, f"{kind}, n_mix={n_mix}" if len(mixes) > 1 else kind))
    best = ranking[0]
    ax.scatter([size(best)], [best.score], s=220, facecolors="none", edgecolors="0.1", zorder=3)
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    ax.set(xlabel="components per state" if by_mix else "states", ylabel=_SCORES[ranking.by])
    ax.set_title(f"Best: {best.n_states} x {best.n_mix} {best.covariance}")
    add_legend(ax, entries)
    return ax
