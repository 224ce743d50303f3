"""The methods that `GaussianHMM` and `GMMHMM` have in common."""

import contextlib
import logging
import re
from collections.abc import Iterator
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from mhmm import _adapting, _core
from mhmm._adapting import EditableModel, ExactStep, draw_seed, not_negative, shaped
from mhmm._arguments import Floats, Integers, count, floats, run_options, seed_bits
from mhmm._starts import searched_start, start_from_means, uniform
from mhmm.em import EStep, Iteration, MStep, run_em
from mhmm.hmm._inputs import read, spread
from mhmm.hmm._monitor import ConvergenceMonitor
from mhmm.model import Model
from mhmm.priors import Priors
from mhmm.sequences import Sequences

try:
    from sklearn.base import BaseEstimator
    from sklearn.exceptions import NotFittedError
except ModuleNotFoundError:  # all but `get_params` and `set_params` works without scikit-learn
    BaseEstimator, NotFittedError = object, ValueError

#: By letter of `params` and `init_params`: the field of `Model`, and the attribute.
PARAMETERS = {
    "s": ("start", "startprob_"),
    "t": ("transitions", "transmat_"),
    "w": ("weights", "weights_"),
    "m": ("means", "means_"),
    "c": ("covariances", "covars_"),
}

_log = logging.getLogger("mhmm.hmm")
_OPTIONS = run_options(None, "float64")


class BaseHMM(EditableModel, BaseEstimator):  # type: ignore[misc]
    """Subclasses convert their emissions and priors to and from the shapes of `Model`."""

    #: The letters of the parameters that the subclass has.
    _letters: ClassVar[str]
    #: The number of free parameters after the last fit, and before it.
    _free = (0, 0)
    feature_names_in_: Any

    def _set_arguments(self, arguments: dict[str, Any]) -> None:
        for name in arguments.keys() - {"self"}:
            setattr(self, name, arguments[name])
        self._monitored = {name: arguments[name] for name in ("tol", "n_iter", "verbose")}
        self.monitor_ = ConvergenceMonitor(**self._monitored)

    def _kind(self) -> str:
        """Return `Model`'s name for `covariance_type`."""
        raise NotImplementedError

    def _n_mix(self) -> int:
        raise NotImplementedError

    def _emission(self, letter: str, n_features: int) -> Floats:
        """Return the weights, means or covariances, checked and in the shape of `Model`."""
        raise NotImplementedError

    def _set_emission(self, letter: str, values: Floats) -> None:
        raise NotImplementedError

    def _emission_priors(self, n_features: int) -> dict[str, Any]:
        """Return fields of `Priors`. They include `scatter` only if the caller set that prior."""
        raise NotImplementedError

    def _has(self, letter: str) -> bool:
        return hasattr(self, PARAMETERS[letter][1])

    def _fields(self, letters: str, n_features: int) -> dict[str, Floats]:
        """Return some of the attributes as fields of `Model`."""
        n_states = count("n_components", self.n_components)
        chain_shapes = {"s": (n_states,), "t": (n_states, n_states)}
        fields = {}
        for letter in letters:
            field, name = PARAMETERS[letter]
            if letter in chain_shapes:
                fields[field] = shaped(name, getattr(self, name), chain_shapes[letter])
            else:
                fields[field] = self._emission(letter, n_features)
        return fields

    def _store(self, model: Model, letters: str) -> None:
        for letter in letters:
            field, name = PARAMETERS[letter]
            if letter in "st":
                setattr(self, name, getattr(model, field).copy())
            else:
                self._set_emission(letter, getattr(model, field))

    def _build(self) -> Model:
        self.n_features = (floats("means_", self.means_).shape or (1,))[-1]
        fields: dict[str, Any] = {"weights": uniform(count("n_components", self.n_components), 1)}
        fields |= self._fields(self._letters, self.n_features)
        names = getattr(self, "feature_names_in_", ())
        if len(names) == self.n_features:
            fields["feature_names"] = list(names)
        with attribute_errors():
            return Model(**fields, covariance=self._kind())

    def to_model(self) -> Model:
        """Return the current parameters as a `mhmm.Model`, to save, stream, forecast or plot."""
        try:
            return EditableModel.to_model(self)
        except AttributeError:
            self._require(self._letters)
            raise

    def _require(self, letters: str) -> None:
        if lacking := [PARAMETERS[letter][1] for letter in letters if not self._has(letter)]:
            raise NotFittedError(
                f"this {type(self).__name__} lacks {', '.join(lacking)}: call fit, or assign them"
            )

    def __sklearn_is_fitted__(self) -> bool:
        return all(map(self._has, self._letters))

    def score(self, X: Any, lengths: ArrayLike | None = None) -> float:
        """Return the log-likelihood of (T, D) frames, summed over the sequences in `lengths`."""
        core = self.to_model()._core
        return _total(_core.score(core, read(X, lengths, core.feature_names).core, _OPTIONS))

    def score_samples(self, X: Any, lengths: ArrayLike | None = None) -> tuple[float, Floats]:
        """Return the log-likelihood and the (T, Q) state posteriors."""
        core = self.to_model()._core
        sequences = read(X, lengths, core.feature_names)
        scores, posteriors = _core.score_samples(core, sequences.core, _OPTIONS)
        return _total(scores), sequences.like_input(posteriors)

    def predict_proba(self, X: Any, lengths: ArrayLike | None = None) -> Floats:
        """Return the (T, Q) state posteriors."""
        return self.score_samples(X, lengths)[1]

    def decode(
        self, X: Any, lengths: ArrayLike | None = None, algorithm: str | None = None
    ) -> tuple[float, Integers]:
        """Return a score and the (T,) states.

        "viterbi" gives the likeliest path and its log-probability. "map" gives each frame's
        likeliest state, and the sum of those states' posteriors.
        """
        core = self.to_model()._core
        sequences = read(X, lengths, core.feature_names)
        algorithm = algorithm or self.algorithm
        if algorithm == "viterbi":
            states, scores = _core.decode(core, sequences.core, _OPTIONS)
        elif algorithm == "map":
            posteriors = _core.per_frame(core, sequences.core, "posteriors", _OPTIONS)
            states = posteriors.argmax(axis=1)
            scores = posteriors[np.arange(len(states)), states]
        else:
            raise ValueError(f"algorithm must be 'viterbi' or 'map', not {algorithm!r}")
        return _total(scores), sequences.like_input(states)

    def predict(self, X: Any, lengths: ArrayLike | None = None) -> Integers:
        """Return the (T,) states that `algorithm` decodes."""
        return self.decode(X, lengths)[1]

    def sample(
        self, n_samples: int = 1, random_state: Any = None, currstate: int | None = None
    ) -> tuple[Floats, Integers]:
        """Draw one sequence, from state `currstate` if given: (T, D) frames and (T,) states."""
        model = self.to_model()
        if currstate is not None:
            if count("currstate", currstate, 0) >= model.n_states:
                raise ValueError(f"currstate is {currstate}, but there are {model.n_states} states")
            model = model.replace(start=np.arange(model.n_states) == currstate)
        seed = draw_seed(self.random_state if random_state is None else random_state)
        lengths = [count("n_samples", n_samples)]
        return _core.sample(model._core, lengths, seed_bits(seed), _OPTIONS)[:2]

    def get_stationary_distribution(self) -> Floats:
        """Return the (Q,) long-run share of each state. It needs only `transmat_`."""
        self._require("t")
        chain = self._fields("st" if self._has("s") else "t", 1)
        ones = np.ones((self.n_components, 1))
        start = chain.get("start", uniform(self.n_components))
        return Model(start, chain["transitions"], ones, ones[..., None], ones).stationary

    def aic(self, X: Any, lengths: ArrayLike | None = None) -> float:
        """Return Akaike's criterion, counting free parameters only. Lower is better."""
        return _adapting.aic(self.score(X, lengths), self._n_parameters())

    def bic(self, X: Any, lengths: ArrayLike | None = None) -> float:
        """Return the Bayesian criterion, with the frames as the sample size. Lower is better."""
        sequences = read(X, lengths)
        return _adapting.bic(self.score(sequences), self._n_parameters(), sequences.n_frames)

    def _n_parameters(self) -> int:
        now = _core.n_parameters(self.to_model()._core, self._fixed())
        after, before = self._free
        return before if now == after else now  # a probability that EM took to 0 was free

    def _fixed(self) -> list[str]:
        return [PARAMETERS[letter][0] for letter in self._letters if letter not in self.params]

    def fit(self, X: Any, lengths: ArrayLike | None = None) -> Self:
        """Start the parameters that are in `init_params` or unset, then train those in `params`."""
        sequences = read(X, lengths)
        unset = self._to_initialize()
        if "m" not in unset:  # the columns must be those of the given means
            sequences = read(sequences, None, getattr(self, "feature_names_in_", None))
        kept = "".join(letter for letter in self._letters if letter not in unset)
        given = self._fields(kept, sequences.n_features)
        step = self._m_step(sequences.n_features)
        n_iter = count("n_iter", self.n_iter, 0)
        with attribute_errors():
            start = self._start(sequences, given)
        monitor = self._fresh_monitor()
        changed = "".join(c for c in self._letters if c in unset or c in self.params)

        def report(iteration: Iteration) -> bool:
            if type(monitor) is not ConvergenceMonitor:  # it may look at the estimator
                self._store(iteration.model, changed)
            monitor.report(iteration.log_likelihood)
            return monitor.converged

        max_iter = min(n_iter, monitor.n_iter)
        model = run_em(start, EStep(sequences), step, max_iter=max_iter, callback=report).model
        self._store(model, changed)
        self.n_features, self._cached = sequences.n_features, None
        if sequences.feature_names is not None:
            self.feature_names_in_ = np.array(sequences.feature_names, dtype=object)
        elif "m" in unset:
            self.__dict__.pop("feature_names_in_", None)
        fixed = self._fixed()
        self._free = _core.n_parameters(model._core, fixed), _core.n_parameters(start._core, fixed)
        for note in step.guarded.notes:
            _log.warning("%s", note)
        return self

    def _to_initialize(self) -> str:
        """Return the letters of the parameters that need a start."""
        if self.implementation not in ("log", "scaling"):
            raise ValueError(
                f"implementation must be 'log' or 'scaling', not {self.implementation!r}"
            )
        for letter in self._letters:
            if letter in self.init_params and self._has(letter):
                name = PARAMETERS[letter][1]
                _log.warning("%s will be overwritten, as init_params has %r", name, letter)
        return "".join(c for c in self._letters if c in self.init_params or not self._has(c))

    def _start(self, sequences: Sequences, given: dict[str, Floats]) -> Model:
        if "means" in given:
            return start_from_means(sequences, self._kind(), given)
        sizes = count("n_components", self.n_components), self._n_mix()
        return searched_start(sequences, sizes, self._kind(), given, draw_seed(self.random_state))

    def _m_step(self, n_features: int) -> ExactStep:
        q = count("n_components", self.n_components)
        emissions = self._emission_priors(n_features)
        priors = Priors(
            start=spread("startprob_prior", self.startprob_prior, (q,)) - 1,
            transitions=spread("transmat_prior", self.transmat_prior, (q, q)) - 1,
            **emissions,
        )
        least = 0.0 if self.min_covar is None else not_negative("min_covar", self.min_covar)
        floor = np.full(n_features, least) if least else None
        guarded = MStep(fixed=self._fixed(), priors=priors, variance_floor=floor)
        if "scatter" not in emissions:
            return ExactStep(guarded, None)
        return ExactStep(
            guarded, MStep(fixed=self._fixed(), priors=priors, regularize=False), least
        )

    def _fresh_monitor(self) -> ConvergenceMonitor:
        """Return `monitor_`, emptied, with any of its settings that changed on the estimator."""
        monitor = self.monitor_
        for name, old in self._monitored.items():
            if getattr(self, name) != old:
                setattr(monitor, name, getattr(self, name))
        self._monitored = {name: getattr(self, name) for name in self._monitored}
        monitor.iter = 0
        monitor.history.clear()
        return monitor


@contextlib.contextmanager
def attribute_errors() -> Iterator[None]:
    """Name the attribute in an error about one of `Model`'s arguments."""
    try:
        yield
    except ValueError as error:
        for field, name in PARAMETERS.values():
            if re.match(rf"{field}\b", str(error)):
                raise ValueError(f"{name} is not valid: {error}") from None
        raise


def _total(scores: Floats) -> float:
    return float(scores[0] if len(scores) == 1 else scores.sum())
