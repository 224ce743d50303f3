"""The M-step."""

from collections.abc import Iterable

from numpy.typing import ArrayLike

from mhmm import _core
from mhmm._arguments import floats
from mhmm.model import Model
from mhmm.notes import Action, describe
from mhmm.priors import Priors


class MStep:
    """A function from a model and its `Statistics` to the next model.

    Parameters
    ----------
    fixed
        Any of "start", "transitions", "weights", "means" and "covariances", to leave as they are.
    regularize
        The safeguards that keep the model usable. Without them a collapse raises `CollapseError`.
    priors
        Pseudo-counts.
    covariance
        The new model's kind; by default the old one's.
    added_variance
        A number or (D,), added to each variance.
    variance_floor
        (D,), in place of the floor that the statistics bring from their data.

    Examples
    --------
    >>> model = Model([1], [[1]], [[1]], [[[0]]], [[1]])
    >>> MStep(fixed=["means"])(model, model.statistics([4.0, 6.0])).covariances
    array([[26.]])
    """

    __slots__ = ("_last", "_options", "_priors", "_sized_for", "_updater", "fixed")

    def __init__(
        self,
        *,
        fixed: str | Iterable[str] | None = None,
        regularize: bool = True,
        priors: Priors | None = None,
        covariance: str | None = None,
        added_variance: ArrayLike | None = None,
        variance_floor: ArrayLike | None = None,
    ) -> None:
        if regularize not in (True, False):
            raise TypeError(f"regularize must be True or False, not {regularize!r}")
        if not (priors is None or isinstance(priors, Priors)):
            raise TypeError(f"priors must be an mhmm.Priors, not {type(priors).__name__}")
        self.fixed = () if fixed is None else _names(fixed)
        self._options = (
            self.fixed,
            bool(regularize),
            None if covariance is None else str(covariance),
            None if added_variance is None else floats("added_variance", added_variance),
            None if variance_floor is None else floats("variance_floor", variance_floor),
        )
        self._updater = _core.Updater(*self._options, ())
        self._priors = priors
        self._sized_for: object = None
        self._last: Model | None = None

    def __call__(self, model: Model, statistics: _core.Statistics) -> Model:
        updater = self._updater if self._priors is None else self._with_priors(model, self._priors)
        self._last = model = Model._wrap(updater.update(model._core, statistics))
        return model

    def _with_priors(self, model: Model, priors: Priors) -> _core.Updater:
        core = model._core
        sized_for = (
            (core.n_states, core.n_mix, core.n_features),
            self._options[2] or core.covariance,
        )
        if sized_for != self._sized_for:
            self._updater = _core.Updater(*self._options, priors._arrays(*sized_for))
            self._sized_for = sized_for
        return self._updater

    def log_prior(self, model: Model) -> float:
        """Return the log-density of `model` under the priors, up to a constant."""
        if self._priors is None:
            return 0.0
        return self._with_priors(model, self._priors).log_prior(model._core)

    @property
    def actions(self) -> list[Action]:
        """What the safeguards did in the last call: (kind, state, component, feature) each."""
        return self._updater.notes()

    @property
    def notes(self) -> list[str]:
        """The same in sentences."""
        return [] if self._last is None else describe(self.actions, self._last)


def _names(fixed: str | Iterable[str]) -> tuple[str, ...]:
    if isinstance(fixed, str):
        return (fixed,)
    if not isinstance(fixed, Iterable):
        raise TypeError(f"fixed must be a list of names, such as ['means'], not {fixed!r}")
    return tuple(map(str, fixed))
