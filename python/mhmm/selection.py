"""Choosing the size and the covariance kind of a model."""

import dataclasses
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple, overload

import numpy as np
from numpy.typing import ArrayLike

from mhmm._arguments import Floats, Integers, count, seed_bits
from mhmm._core import CollapseError
from mhmm.fitting import fit
from mhmm.model import Model
from mhmm.result import FitResult
from mhmm.sequences import Data, Sequences, as_sequences
from mhmm.training_data import checked_weights
lazy from mhmm.sources import is_external


class Candidate(NamedTuple):
    """One fit of the grid."""

    n_states: int
    n_mix: int
    covariance: str
    #: What it is ranked by: BIC or AIC (less is better), or the held-out log-likelihood per frame.
    score: float
    #: The fit to all the data.
    result: FitResult

    @property
    def model(self) -> Model:
        return self.result.model


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Selection(Sequence[Candidate]):
    """The candidates of `select`, best first. Print it for a table.

    Attributes
    ----------
    by
        "bic", "aic" or "cv".
    failures
        For each (n_states, n_mix, covariance) that collapsed under `regularize=False`, why.
    """

    by: str
    candidates: tuple[Candidate, ...]
    failures: dict[tuple[int, int, str], str]

    @property
    def best(self) -> FitResult:
        return self.candidates[0].result

    @property
    def model(self) -> Model:
        """The best model."""
        return self.best.model

    @property
    def rows(self) -> list[dict[str, Any]]:
        """One record per candidate, as `pandas.DataFrame` and `csv.DictWriter` take them."""
        figures = "n_parameters", "log_likelihood", "aic", "bic", "converged"
        return [
            {"n_states": c.n_states, "n_mix": c.n_mix, "covariance": c.covariance}
            | {name: getattr(c.result, name) for name in figures}
            | {self.by: c.score}
            for c in self.candidates
        ]

    def __len__(self) -> int:
        return len(self.candidates)

    @overload
    def __getitem__(self, index: int) -> Candidate: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Candidate]: ...
    def __getitem__(self, index: int | slice) -> Candidate | Sequence[Candidate]:
        return self.candidates[index]

    def __repr__(self) -> str:
        rows = self.rows
        columns = [[name, *(_cell(name, row[name]) for row in rows)] for name in rows[0]]
        padded = [[cell.rjust(max(map(len, column))) for cell in column] for column in columns]
        title = "held-out log-likelihood per frame" if self.by == "cv" else self.by.upper()
        lines = [f"Ranked by {title}, best first", *map("  ".join, zip(*padded, strict=True))]
        lines += [f"{q} x {m} {kind} failed: {why}" for (q, m, kind), why in self.failures.items()]
        return "\n".join(lines)


def _cell(name: str, value: Any) -> str:
    return f"{value:.{4 if name == 'cv' else 2}f}" if isinstance(value, float) else str(value)


def select(
    data: Data,
    n_states: int | Iterable[int] = (1, 2, 3, 4, 5),
    n_mix: int | Iterable[int] = 1,
    covariance: str | Iterable[str] = "full",
    *,
    by: Literal["bic", "aic", "cv"] = "bic",
    folds: int = 5,
    lengths: ArrayLike | None = None,
    **options: Any,
) -> Selection:
    """Fit every combination of state count, component count and covariance kind, and rank them.

    Parameters
    ----------
    by
        "bic" or "aic", which count only free parameters, or "cv": the log-likelihood per frame
        of held-out sequences. A single sequence is held out in consecutive stretches.
    folds
        For "cv". With fewer sequences than this, each is held out in turn.
    **options
        Those of `fit`, for every candidate.

    Examples
    --------
    >>> frames = np.repeat([0.0, 5.0, 0.0], 100) + np.random.default_rng(0).normal(size=300)
    >>> select(frames, n_states=[1, 2, 3]).model.n_states
    2
    """
    if by not in ("bic", "aic", "cv"):
        raise ValueError(f"by must be 'bic', 'aic' or 'cv', not {by!r}")
    if refused := [name for name in ("init", "checkpoint") if options.get(name) is not None]:
        raise ValueError(f"{refused[0]} belongs to one fit, so select does not take it")
    grid = itertools.product(
        [count("n_states", q) for q in _choices("n_states", n_states)],
        [count("n_mix", m) for m in _choices("n_mix", n_mix)],
        _choices("covariance", covariance),
    )
    if not is_external(data):
        data, lengths = as_sequences(data, lengths), None
    elif by == "cv":
        raise ValueError("by='cv' needs the data in memory; use 'bic' or 'aic', or load a part")
    validation = _Validation(data, count("folds", folds, 2), options) if by == "cv" else None
    candidates, failures = [], {}
    for q, m, kind in grid:
        try:
            result = fit(data, q, m, covariance=kind, lengths=lengths, **options)
            score = validation.score(q, m, kind) if validation else getattr(result, by)
        except CollapseError as error:
            failures[q, m, kind] = str(error)
        else:
            candidates.append(Candidate(q, m, kind, score, result))
    if not candidates:
        raise CollapseError(f"every fit failed; the first: {next(iter(failures.values()))}")
    candidates.sort(key=lambda c: (-c.score if by == "cv" else c.score, c.result.n_parameters))
    return Selection(by, tuple(candidates), failures)


def _choices(name: str, values: Any) -> list[Any]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        return [values]
    if not (distinct := list(dict.fromkeys(values))):
        raise ValueError(f"{name} is empty, so there is nothing to select from")
    return distinct


class _Validation:
    """The same folds for every candidate."""

    def __init__(self, sequences: Sequences, n_folds: int, options: dict[str, Any]) -> None:
        self._options = dict(options)
        labels = self._options.pop("labels", None)
        weights = self._options.pop("sequence_weights", None)
        self._weights: Floats = (
            np.ones(len(sequences)) if weights is None else checked_weights(weights, len(sequences))
        )
        self._parts = list(sequences)
        self._labels = None if labels is None else sequences.split(sequences.flat_labels(labels))
        if len(sequences) == 1:
            self._cut(n_folds)
        used = np.flatnonzero(self._weights)
        if len(used) < 2:
            raise ValueError("by='cv' needs at least 2 sequences with a weight above 0")
        order = np.random.default_rng(seed_bits(options.get("seed", 0))).permutation(used)
        self._folds: list[Integers] = np.array_split(order, min(n_folds, len(order)))

    def _cut(self, n_folds: int) -> None:
        topology = self._options.get("topology")
        ordered = isinstance(topology, str) and topology == "left-right"
        if ordered or self._options.get("end") is not None or len(self._parts[0]) < n_folds:
            raise ValueError(
                "by='cv' needs several sequences, or one that can be cut into folds: "
                "with at least that many frames, and with no left-right topology or end"
            )
        self._parts = np.array_split(self._parts[0], n_folds)
        self._labels = self._labels and np.array_split(self._labels[0], n_folds)
        self._weights = np.repeat(self._weights, n_folds)

    def _splits(self) -> Iterator[tuple[Integers, Integers]]:
        for i, held_out in enumerate(self._folds):
            yield np.sort(np.concatenate(self._folds[:i] + self._folds[i + 1 :])), held_out

    def score(self, n_states: int, n_mix: int, covariance: str) -> float:
        """Return the held-out log-likelihood per frame."""
        totals = []
        run = {
            name: self._options[name] for name in ("threads", "precision") if name in self._options
        }
        for kept, held_out in self._splits():
            model = fit(
                [self._parts[i] for i in kept],
                n_states,
                n_mix,
                covariance=covariance,
                labels=self._labels and [self._labels[i] for i in kept],
                sequence_weights=self._weights[kept],
                **self._options,
            ).model
            scores = model.score([self._parts[i] for i in held_out], **run)
            totals.append(scores @ self._weights[held_out])
        return math.fsum(totals) / float(self._weights @ [len(part) for part in self._parts])
