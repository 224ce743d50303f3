"""What `fit` returns."""

import dataclasses
import functools
import math

import numpy as np

from mhmm import _core
from mhmm._arguments import Floats
from mhmm.em import Stop
from mhmm.model import Model
from mhmm.notes import Action, describe

_MOST_ROWS = 24


@dataclasses.dataclass(repr=False, eq=False)
class FitResult:
    """A fitted model and the course of its training. Print it for a summary.

    Attributes
    ----------
    model
        The model after the last update.
    log_likelihood
        Of the data under `model`: `model.score(data)`, weighted and summed.
    history
        The log-likelihood before each update. With labels it is that of the frames and the labels
        together, and in Viterbi training that of the frames and their likeliest paths.
    stop
        Why the fit ended.
    n_frames, n_sequences
        Of the data, weighted by `sequence_weights`.
    """

    model: Model
    log_likelihood: float
    history: list[float]
    stop: Stop
    n_frames: float
    n_sequences: float
    _counts: Floats
    _actions: list[Action]
    _fixed: tuple[str, ...]
    #: The model whose zeros are the topology. Without safeguards, EM can make further zeros.
    _origin: Model

    @property
    def converged(self) -> bool:
        """False if the iterations ran out, the objective fell or the callback stopped the fit."""
        return self.stop is Stop.CONVERGED

    @property
    def n_iter(self) -> int:
        """The number of updates, not counting those of the search."""
        return len(self.history)

    @functools.cached_property
    def n_parameters(self) -> int:
        """The number of free parameters: not zeros, absent components or fixed parameters."""
        emissions = "means", "covariances"
        chain = "start", "transitions", "weights"
        return _core.n_parameters(self._origin._core, self._fixed + emissions) + _core.n_parameters(
            self.model._core, self._fixed + chain
        )

    @property
    def aic(self) -> float:
        return 2 * self.n_parameters - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        """With n the number of frames."""
        return self.n_parameters * math.log(self.n_frames) - 2 * self.log_likelihood

    @property
    def shares(self) -> Floats:
        """(Q,): each state's share of the frames in the last E-step."""
        shares: Floats = self._counts.sum(axis=1) / self._counts.sum()
        return shares

    @property
    def dwell_times(self) -> Floats:
        """(Q,): the mean length in frames of a stay in each state; inf if it is never left."""
        with np.errstate(divide="ignore"):
            return 1 / (1 - self.model.transitions.diagonal())

    @property
    def notes(self) -> list[str]:
        """What the safeguards did to the model, one sentence for each matter."""
        return describe(self._actions, self.model)

    def summary(self) -> str:
        """Return why the fit stopped, its scores, its states and what the safeguards did."""
        outcome = "Converged" if self.converged else f"Not converged: {self.stop.value}"
        lines = [
            *self._heading(),
            f"{outcome} after {_counted(self.n_iter, 'iteration')}",
            f"Log-likelihood {self.log_likelihood:,.3f} "
            f"({self.log_likelihood / self.n_frames:.4f} a frame)",
            f"AIC {self.aic:,.1f}, BIC {self.bic:,.1f}, "
            f"{_counted(self.n_parameters, 'free parameter')}",
            "",
            *self._table(),
        ]
        if notes := self.notes:
            lines += ["", "Safeguards:", *(f"  {note}" for note in notes)]
        return "\n".join(lines)

    __repr__ = summary

    def _heading(self) -> list[str]:
        model = self.model
        n_mix = np.count_nonzero(model.weights, axis=1)
        components = _counted(int(n_mix.max()), "component")
        if n_mix.min() < n_mix.max():
            components = f"{n_mix.min()} to {components}"
        names = "" if model.feature_names is None else f": {', '.join(model.feature_names)}"
        return [
            f"{_counted(model.n_states, 'state')} x {components}, {model.covariance} covariance",
            f"{_counted(self.n_frames, 'frame')} in {_counted(self.n_sequences, 'sequence')}, "
            f"{_counted(model.n_features, 'feature')}{names}",
        ]

    def _table(self) -> list[str]:
        if self.model.n_states == 1 and self.model.n_mix > 1:
            weights = self.model.weights[0]
            rows = ["component   share", *(f"{m:9}  {w:6.1%}" for m, w in enumerate(weights))]
        else:
            rows = ["state   share  mean dwell"]
            for q, (share, dwell) in enumerate(zip(self.shares, self.dwell_times, strict=True)):
                stay = f"{dwell:,.1f}" if dwell < np.inf else "to the end"
                rows.append(f"{q:5}  {share:6.1%}  {stay:>10}")
        if len(rows) > _MOST_ROWS + 2:
            rows[_MOST_ROWS + 1 :] = [f"  and {len(rows) - _MOST_ROWS - 1} more"]
        return rows


def _counted(number: float, noun: str) -> str:
    text = f"{round(number):,}" if abs(number - round(number)) < 1e-6 else f"{number:,.6g}"
    return f"{text} {noun}{'' if text == '1' else 's'}"
