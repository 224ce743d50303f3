"""scikit-learn's `GaussianMixture` on mhmm's engine, where it is a model with one state."""

import math
import warnings
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mhmm import _adapting, _core
from mhmm._adapting import (
    EditableModel,
    ExactStep,
    covariance_shape,
    covariance_type,
    draw_seed,
    not_negative,
    probabilities,
    shaped,
)
from mhmm._arguments import Floats, Integers, count, floats, run_options, seed_bits
from mhmm._extras import needs_extra
from mhmm._starts import searched_start, start_from_means
from mhmm.em import EStep, Iteration, MStep, Stop, StoppingRule, Trace, run_em
from mhmm.model import Model
from mhmm.sequences import Sequences

with needs_extra("sklearn"):
    from sklearn.base import BaseEstimator, DensityMixin
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.utils.validation import check_is_fitted, validate_data

__all__ = ["GaussianMixture"]

_INIT_PARAMS = ("kmeans", "k-means++", "random", "random_from_data")
_OPTIONS = run_options(None, "float64")
#: The default `reg_covar` is scikit-learn's, but at most this share of a feature's variance,
#: which is judged from about this many rows.
_REG_COVAR, _REG_COVAR_SHARE, _REG_COVAR_ROWS = 1e-6, 1e-4, 1000


class GaussianMixture(EditableModel, DensityMixin, BaseEstimator):  # type: ignore[misc]
    """A Gaussian mixture with scikit-learn's arguments, attributes and methods.

    Parameters
    ----------
    n_components
        The number of components, M.
    covariance_type
        "full", "tied", "diag" or "spherical".
    tol, max_iter
        EM ends when the mean log-likelihood changes by under `tol`, or after `max_iter` updates.
    reg_covar
        Added to each variance. By default it is 1e-6, or less for a feature in small units, and
        a fit from a start that mhmm chose has mhmm's safeguards.
    n_init
        The number of starts, of which the likeliest result is kept.
    init_params
        "k-means++" is a plain start. "kmeans" takes the first start from mhmm's search, and any
        others as "k-means++" does. "random" and "random_from_data" put the means on random rows.
    weights_init, means_init, precisions_init
        Parts of the start, in the shapes of the attributes.
    random_state
        A seed or a NumPy generator, for starts and samples.
    warm_start
        Go on from the last fit.
    verbose, verbose_interval
        Print progress, at every so many iterations.

    Attributes
    ----------
    weights_, means_, covariances_
        (M,), (M, D), and (M, D, D) full, (D, D) tied, (M, D) diagonal or (M,) spherical. These are
        the model: assign them, or edit them in place.
    precisions_, precisions_cholesky_
        The inverses of the fitted covariances, and their upper triangular factors.
    converged_, n_iter_, lower_bound_, lower_bounds_
        Of the best start. The bounds are the mean log-likelihoods before each update.

    Examples
    --------
    >>> X = [[0.1], [-0.2], [0.3], [0.0], [5.1], [4.8], [5.3], [4.9]]
    >>> mixture = GaussianMixture(2, random_state=0).fit(X)
    >>> mixture.means_[mixture.predict([[0.0], [5.0]]), 0].round()
    array([0., 5.])
    """

    def __init__(
        self,
        n_components: int = 1,
        *,
        covariance_type: str = "full",
        tol: float = 1e-3,
        reg_covar: float | None = None,
        max_iter: int = 100,
        n_init: int = 1,
        init_params: str = "kmeans",
        weights_init: ArrayLike | None = None,
        means_init: ArrayLike | None = None,
        precisions_init: ArrayLike | None = None,
        random_state: Any = None,
        warm_start: bool = False,
        verbose: int = 0,
        verbose_interval: int = 10,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.tol = tol
        self.reg_covar = reg_covar
        self.max_iter = max_iter
        self.n_init = n_init
        self.init_params = init_params
        self.weights_init = weights_init
        self.means_init = means_init
        self.precisions_init = precisions_init
        self.random_state = random_state
        self.warm_start = warm_start
        self.verbose = verbose
        self.verbose_interval = verbose_interval

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Train on (N, D) points, in which NaN is a missing value."""
        if self.init_params not in _INIT_PARAMS:
            raise ValueError(f"init_params must be one of {_INIT_PARAMS}, not {self.init_params!r}")
        warm = self.warm_start and hasattr(self, "converged_")
        points = self._validate(X, reset=not warm, ensure_min_samples=2)
        if len(points) < count("n_components", self.n_components):
            raise ValueError(f"n_components is {self.n_components}, but X has {len(points)} rows")
        sequences = Sequences(points)
        if warm:
            best = self._run(self.to_model(), sequences, [self.lower_bound_])
        else:
            seeds = draw_seed(self.random_state) + np.arange(count("n_init", self.n_init))
            starts = (self._start(sequences, int(seed), seed == seeds[0]) for seed in seeds)
            runs = (self._run(start, sequences, []) for start in starts)
            best = max(runs, key=lambda run: run.history[-1:])
        self._store(best, len(points))
        if not self.converged_ and self.max_iter:
            message = f"EM was still gaining after max_iter={self.max_iter} updates"
            warnings.warn(f"{message}; raise max_iter or tol", ConvergenceWarning, stacklevel=2)
        return self

    def _start(self, sequences: Sequences, seed: int, is_first: bool) -> Model:
        kind, m, d = covariance_type(self.covariance_type), self.n_components, sequences.n_features
        given = {}
        if self.weights_init is not None:
            given["weights"] = probabilities("weights_init", self.weights_init, m)[None]
        if self.precisions_init is not None:
            precisions = self._stacked("precisions_init", self.precisions_init, d)
            given["covariances"] = _invert("precisions_init", precisions)[1]
        if self.means_init is not None:
            given["means"] = shaped("means_init", self.means_init, (m, d))[None]
        elif self.init_params.startswith("random"):
            given["means"] = _random_rows(sequences.frames, m, seed)[None]
        else:
            n_starts = None if self.init_params == "kmeans" and is_first else 1
            return searched_start(sequences, (1, m), kind, given, seed, n_starts)
        return start_from_means(sequences, kind, given)

    def _run(self, start: Model, sequences: Sequences, earlier: list[float]) -> Trace:
        """Run EM under scikit-learn's stopping rule; `earlier` holds a warm start's last bound."""
        tol, n_points = not_negative("tol", self.tol), sequences.n_frames
        interval = count("verbose_interval", self.verbose_interval)

        def settled(totals: Sequence[float]) -> Stop | None:
            bounds = [-math.inf, *earlier, *(total / n_points for total in totals[-2:])]
            return Stop.CONVERGED if abs(bounds[-1] - bounds[-2]) < tol else None

        def show(iteration: Iteration) -> None:
            if iteration.n_iter % interval == 0:
                bound = iteration.log_likelihood / n_points
                print(f"  update {iteration.n_iter}: mean log-likelihood {bound:.5f}")

        trace = run_em(
            start,
            EStep(sequences),
            self._m_step(sequences.frames),
            max_iter=count("max_iter", self.max_iter, 0),
            rule=StoppingRule(settled),
            callback=show if self.verbose else None,
        )
        if self.verbose:
            print(f"After {len(trace.history)} updates: {trace.stop.value}")
        return trace

    def _m_step(self, points: NDArray[Any]) -> ExactStep:
        inits = self.weights_init, self.means_init, self.precisions_init
        exact = self.reg_covar is not None or all(init is not None for init in inits)
        if self.reg_covar is None:
            added = _default_reg_covar(points)
        else:
            added = np.full(points.shape[1], not_negative("reg_covar", self.reg_covar))
        textbook = MStep(regularize=False, added_variance=added) if exact else None
        return ExactStep(MStep(added_variance=added), textbook)

    def _store(self, trace: Trace, n_points: int) -> None:
        model = trace.model
        one = (0, 0) if model.covariance == "tied" else 0
        factors, precisions = _invert("covariances_", model.covariances)
        self.weights_, self.means_ = model.weights[0].copy(), model.means[0].copy()
        self.covariances_ = model.covariances[one].copy()
        self.precisions_, self.precisions_cholesky_ = precisions[one], factors[one]
        self.converged_ = trace.stop is Stop.CONVERGED
        self.n_iter_ = len(trace.history)
        self.lower_bounds_ = [total / n_points for total in trace.history]
        self.lower_bound_: float = self.lower_bounds_[-1] if trace.history else -math.inf
        self._cached = None  # the feature names may be new
        self.to_model()  # so that later calls leave the estimator as it is

    def _stacked(self, name: str, values: Any, n_features: int) -> Floats:
        """Return covariances or precisions in the shape of `Model`."""
        kind = covariance_type(self.covariance_type)
        each = covariance_shape(kind, n_features)
        shape = (self.n_components, *each)
        return np.broadcast_to(shaped(name, values, each if kind == "tied" else shape), (1, *shape))

    def _watched(self) -> tuple[object, list[Any]]:
        try:
            arrays = [self.weights_, self.means_, self.covariances_]
        except AttributeError:
            check_is_fitted(self, ["weights_", "means_", "covariances_"])
            raise
        return (self.n_components, self.covariance_type), arrays

    def _build(self) -> Model:
        m = count("n_components", self.n_components)
        d = (floats("means_", self.means_).shape or (1,))[-1]
        return Model(
            [1],
            [[1]],
            shaped("weights_", self.weights_, (m,))[None],
            shaped("means_", self.means_, (m, d))[None],
            self._stacked("covariances_", self.covariances_, d),
            covariance=self.covariance_type,
            feature_names=getattr(self, "feature_names_in_", None),
        )

    def _validate(self, X: Any, **options: Any) -> Any:
        dtypes = [np.float64, np.float32]
        return validate_data(self, X, dtype=dtypes, ensure_all_finite=False, **options)

    def _prepare(self, X: Any) -> tuple[_core.Model, _core.Sequences]:
        """Return the model and the points. A plain array that fits skips the slow checks."""
        core = self.to_model()._core
        plain = type(X) is np.ndarray and X.dtype.kind == "f" and X.shape[1:] == (core.n_features,)
        if not (plain and len(X)) or core.feature_names is not None:
            X = self._validate(X, reset=False)
        return core, Sequences(X).core

    def score_samples(self, X: ArrayLike) -> Floats:
        """Return the (N,) log-densities."""
        return _core.per_frame(*self._prepare(X), "frame_scores", _OPTIONS)

    def score(self, X: ArrayLike, y: object = None) -> float:
        """Return the mean log-density."""
        total, n_points = self._total(X)
        return total / n_points

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Return the (N, M) responsibilities."""
        return _core.per_frame(*self._prepare(X), "component_posteriors", _OPTIONS)[:, 0]

    def predict(self, X: ArrayLike) -> Integers:
        """Return each point's likeliest component."""
        return np.asarray(self.predict_proba(X).argmax(axis=1))

    def fit_predict(self, X: ArrayLike, y: object = None) -> Integers:
        """Train, and return each point's likeliest component."""
        return self.fit(X).predict(X)

    def sample(self, n_samples: int = 1) -> tuple[Floats, Integers]:
        """Draw (N, D) points and their (N,) components, sorted by component."""
        core, lengths = self.to_model()._core, [count("n_samples", n_samples)]
        seed = seed_bits(draw_seed(self.random_state))
        points, _, components = _core.sample(core, lengths, seed, _OPTIONS)
        order = components.astype(np.min_scalar_type(core.n_mix)).argsort(kind="stable")
        return points.take(order, axis=0), components[order]

    def aic(self, X: ArrayLike) -> float:
        """Return Akaike's criterion. Lower is better."""
        return _adapting.aic(self._total(X)[0], self.to_model().n_parameters)

    def bic(self, X: ArrayLike) -> float:
        """Return the Bayesian criterion. Lower is better."""
        total, n_points = self._total(X)
        return _adapting.bic(total, self.to_model().n_parameters, n_points)

    def _total(self, X: ArrayLike) -> tuple[float, int]:
        core, points = self._prepare(X)
        return float(_core.score(core, points, _OPTIONS)[0]), points.n_frames

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _invert(name: str, stacked: Floats) -> tuple[Floats, Floats]:
    """Return the upper triangular U with U U' the inverse of each variance or matrix, and U U'."""
    if stacked.ndim < 4:
        if not (stacked > 0).all():
            raise ValueError(f"{name} must be positive")
        return stacked**-0.5, 1 / stacked
    if not np.allclose(stacked, stacked.swapaxes(2, 3), atol=1e-8 * np.abs(stacked).max()):
        raise ValueError(f"{name} must be symmetric")
    try:
        factors = np.triu(np.linalg.inv(np.linalg.cholesky(stacked).swapaxes(2, 3)))
    except np.linalg.LinAlgError:
        raise ValueError(f"{name} must be positive definite") from None
    return factors, factors @ factors.swapaxes(2, 3)


def _default_reg_covar(points: NDArray[Any]) -> Floats:
    rows = np.ma.masked_invalid(points[:: 1 + len(points) // _REG_COVAR_ROWS].astype(np.float64))
    varies = np.ma.ptp(rows, axis=0).filled(0) > 0
    capped = np.minimum(_REG_COVAR, _REG_COVAR_SHARE * rows.var(axis=0).filled(0))
    reg_covar: Floats = np.where(varies, capped, _REG_COVAR)
    return reg_covar


def _random_rows(points: NDArray[Any], n_rows: int, seed: int) -> Floats:
    """Return distinct rows, with each gap filled from its feature's mean."""
    rows = points[np.random.default_rng(seed).choice(len(points), n_rows, replace=False)]
    if np.isnan(rows).any():
        rows = np.where(np.isnan(rows), np.ma.masked_invalid(points).mean(axis=0).filled(0), rows)
    return rows.astype(np.float64)
