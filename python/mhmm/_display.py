"""A model as text and as HTML: the same two tables, cut to what fits a screen."""

import html
import math
from typing import NamedTuple

import numpy as np

from mhmm._arguments import Floats
from mhmm.model import Model

_MAX_ROWS = 16
_MAX_MATRIX = 8
_MAX_NAME = 24
_TEXT_FEATURES = 4
_HTML_FEATURES = 8
_GAP = "..."


class _Table(NamedTuple):
    caption: str
    header: list[str]
    rows: list[list[str]]


def model_text(model: Model) -> str:
    """Return what a terminal shows."""
    lines = [_headline(model)]
    for table in _tables(model, _TEXT_FEATURES):
        rows = [table.header, *table.rows]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines += ["", table.caption]
        lines += [
            "  " + "  ".join(map(str.rjust, row, widths, strict=True)).rstrip() for row in rows
        ]
    return "\n".join(lines)


def model_html(model: Model) -> str:
    """Return what a notebook shows."""
    # The classes keep MathJax 2 and 3 from reading the dollar signs in a name as a formula.
    parts = [f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{_headline(model)}</b></p>']
    for table in _tables(model, _HTML_FEATURES):
        parts.append(f'<table><caption style="text-align:left">{table.caption}</caption>')
        parts.append(f"<thead>{_html_row('th', table.header)}</thead><tbody>")
        parts += [_html_row("td", row) for row in table.rows]
        parts.append("</tbody></table>")
    return "\n".join([*parts, "</div>"])


def _html_row(tag: str, cells: list[str]) -> str:
    return "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in cells) + "</tr>"


def _headline(model: Model) -> str:
    sizes = np.count_nonzero(model.weights, axis=1)
    mix = _counted(int(sizes.max()), "component")
    if sizes.min() < sizes.max():
        mix = f"{sizes.min()} to {mix}"
    return (
        f"Model: {_counted(model.n_states, 'state')} of {mix}, "
        f"{_counted(model.n_features, 'feature')}, {model.covariance} covariance"
    )


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _tables(model: Model, max_features: int) -> list[_Table]:
    emissions = _emission_table(model, max_features)
    return [emissions] if model.n_states == 1 else [_chain_table(model), emissions]


def _shown(count: int) -> list[int | None]:
    """Return the rows to show, with None for those left out."""
    if count <= _MAX_ROWS:
        return list(range(count))
    return [*range(5), None, *range(count - 5, count)]


def _chain_table(model: Model) -> _Table:
    """A small model's whole matrix; for a larger one, each state's stay and likeliest moves."""
    n_states, transitions = model.n_states, model.transitions
    whole = n_states <= _MAX_MATRIX
    factors = {"start": model.start} | ({} if model.end is None else {"end": model.end})
    moves = [f"to {j}" for j in range(n_states)] if whole else ["stay", "likeliest moves"]
    header = ["state", *factors, *moves]
    rows = []
    for i in _shown(n_states):
        if i is None:
            rows.append([_GAP] + [""] * (len(header) - 1))
            continue
        row = transitions[i]
        if whole:
            cells = [probability_text(p) for p in row]
        else:
            targets = [j for j in np.argsort(-row, kind="stable")[:4] if j != i and row[j] > 0]
            likeliest = ", ".join(f"to {j}: {probability_text(row[j])}" for j in targets[:3])
            cells = [probability_text(row[i]), likeliest]
        rows.append([str(i), *(probability_text(factor[i]) for factor in factors.values()), *cells])
    return _Table("Start and transition probabilities", header, rows)


def _emission_table(model: Model, max_features: int) -> _Table:
    """A row per component or, if several states have too many in all, a row per state."""
    n_shown = min(model.n_features, max_features)
    weights, means = model.weights, model.means[..., :n_shown]
    variances = _variances(model)[..., :n_shown]
    present = np.argwhere(weights > 0)
    by_component = model.n_mix > 1 and (model.n_states == 1 or len(present) <= _MAX_ROWS)
    names = model.feature_names or [f"feature {d}" for d in range(n_shown)]
    header = ["state", "component", "weight"] if by_component else ["state"]
    header += [_printable(name) for name in names[:n_shown]]
    rows = []
    for i in _shown(len(present) if by_component else model.n_states):
        if i is None:
            rows.append([_GAP] + [""] * (len(header) - 1))
        elif by_component:
            q, m = present[i]
            cells = map(_mean_and_sd, means[q, m], variances[q, m], strict=True)
            rows.append([str(q), str(m), probability_text(weights[q, m]), *cells])
        else:
            used = weights[i] > 0
            mean = weights[i, used] @ means[i, used]
            variance = weights[i, used] @ (variances[i, used] + (means[i, used] - mean) ** 2)
            rows.append([str(i), *map(_mean_and_sd, mean, variance, strict=True)])
    caption = f"Mean (standard deviation) of each {'component' if by_component else 'state'}"
    if n_shown < model.n_features:
        caption += f", in the first {n_shown} features"
    return _Table(caption, header, rows)


def _variances(model: Model) -> Floats:
    """Return a (Q, M, D) view, whatever the kind."""
    stored = model.covariances
    if stored.ndim == 4:
        return np.diagonal(stored, axis1=2, axis2=3)
    return np.broadcast_to(stored.reshape(*stored.shape[:2], -1), model.means.shape)


def probability_text(value: float) -> str:
    """Return a probability, with more digits near 1, where they set the dwell time."""
    nines = math.floor(-math.log10(1 - value)) if 0.99 < value < 1 else 0
    return f"{value:.{min(max(3, nines + 2), 10)}g}"


def _mean_and_sd(mean: float, variance: float) -> str:
    """The mean gets the digits that its spread makes meaningful, even at 1e8 with unit noise."""
    sd = math.sqrt(variance)
    decimals = 2 - math.floor(math.log10(sd))
    if abs(decimals) <= 5 and abs(mean) < 1e12:
        return f"{mean:z.{max(decimals, 0)}f} ({sd:.{max(decimals, 0)}f})"
    digits = decimals + 1 + math.floor(math.log10(abs(mean))) if mean else 1
    return f"{mean:z.{min(max(digits, 1), 15)}g} ({sd:.3g})"


def _printable(name: str) -> str:
    """A name on one line, with no control codes for the terminal to act on."""
    text = name if name.isprintable() else repr(name)[1:-1]
    return text if len(text) <= _MAX_NAME else text[: _MAX_NAME - len(_GAP)] + _GAP
