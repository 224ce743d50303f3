"""One Gaussian to a state."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mhmm._adapting import covariance_shape, covariance_type, shaped
from mhmm._arguments import Floats, floats
from mhmm._starts import uniform
from mhmm.hmm._base import BaseHMM, attribute_errors
from mhmm.hmm._inputs import same_for_all_features, spread
from mhmm.model import Model


class GaussianHMM(BaseHMM):
    """A hidden Markov model with Gaussian emissions, with hmmlearn's arguments and attributes.

    Parameters
    ----------
    n_components
        The number of states, Q.
    covariance_type
        "spherical", "diag", "full", or "tied" for one matrix that all states share.
    min_covar
        A floor on the variances. By default it comes from the data's scale and resolution.
    startprob_prior, transmat_prior
        Dirichlet parameters; 1 is no prior.
    means_prior, means_weight
        The prior means, and how many frames they count for.
    covars_prior, covars_weight
        Added to a state's sums of squares, and the prior's degrees of freedom. With the default
        None, mhmm's safeguards take the prior's place. Any number gives hmmlearn's updates.
    algorithm
        The decoder: "viterbi" or "map".
    random_state
        A seed or a NumPy generator, for starts and samples.
    n_iter, tol
        Training ends after `n_iter` updates, or when the log-likelihood changes by under `tol`.
    verbose
        Write each iteration to standard error.
    params, init_params
        The parameters to train, and to start afresh: letters for start, transitions, means and
        covariances.
    implementation
        "log" or "scaling". Both run the same exact recursions.

    Attributes
    ----------
    startprob_, transmat_, means_, covars_
        (Q,), (Q, Q), (Q, D) and (Q, D, D). Assign them, or edit them in place.
    monitor_
        The `ConvergenceMonitor`.

    Examples
    --------
    >>> model = GaussianHMM(n_components=2)
    >>> model.startprob_, model.transmat_ = [1, 0], [[0.9, 0.1], [0, 1]]
    >>> model.means_, model.covars_ = [[0], [5]], [[1], [1]]
    >>> model.predict([[0.1], [-0.3], [4.8]])
    array([0, 0, 1])
    """

    _letters = "stmc"
    #: In the shape that was assigned until `covars_` is read, and (Q, D, D) from then on.
    _covars: Floats

    def __init__(
        self,
        n_components: int = 1,
        covariance_type: str = "diag",
        min_covar: float | None = None,
        startprob_prior: ArrayLike = 1.0,
        transmat_prior: ArrayLike = 1.0,
        means_prior: ArrayLike = 0,
        means_weight: ArrayLike = 0,
        covars_prior: ArrayLike | None = None,
        covars_weight: ArrayLike = 1,
        algorithm: str = "viterbi",
        random_state: Any = None,
        n_iter: int = 10,
        tol: float = 1e-2,
        verbose: bool = False,
        params: str = "stmc",
        init_params: str = "stmc",
        implementation: str = "log",
    ) -> None:
        self._set_arguments(locals())

    @property
    def covars_(self) -> Floats:
        """(Q, D, D) matrices. Assign these or the kind's own shape: (Q,), (Q, D) or (D, D)."""
        if not self._has("c"):
            raise AttributeError("covars_ is not set: call fit, or assign it")
        stored = self._covars
        if stored.ndim != 3:
            if self._kind() == "tied":
                self._covars = np.tile(stored, (self.n_components, 1, 1))
            else:
                n_features = stored.shape[1] if stored.ndim == 2 else self._width()
                self._covars = stored.reshape(len(stored), -1, 1) * np.eye(n_features)
        return self._covars

    @covars_.setter
    def covars_(self, values: ArrayLike) -> None:
        stored = floats("covars_", values).copy()
        if self._kind() == "spherical" and stored.shape[1:] == (1,) * (stored.ndim - 1):
            stored = stored.ravel()
        n_features = stored.shape[-1] if stored.ndim > 1 else 1
        covariances = self._covariances(stored, n_features)
        q = len(covariances)
        with attribute_errors():  # `Model` has the checks
            origins = np.zeros((q, 1, n_features))
            kind = self._kind()
            Model(uniform(q), np.eye(q), uniform(q, 1), origins, covariances, covariance=kind)
        self._covars = stored

    @covars_.deleter
    def covars_(self) -> None:
        del self._covars

    def _width(self) -> int:
        return int(np.shape(self.means_)[-1] if self._has("m") else self.n_features)

    def _has(self, letter: str) -> bool:
        return hasattr(self, "_covars") if letter == "c" else super()._has(letter)

    def _kind(self) -> str:
        return covariance_type(self.covariance_type)

    def _n_mix(self) -> int:
        return 1

    def _watched(self) -> tuple[object, list[Any]]:
        covars = self._covars
        if covars.ndim == 3 and self.covariance_type in ("diag", "spherical"):
            covars = covars.diagonal(0, 1, 2)
        settings = self.n_components, self.covariance_type
        return settings, [self.startprob_, self.transmat_, self.means_, covars]

    def _emission(self, letter: str, n_features: int) -> Floats:
        if letter == "m":
            return shaped("means_", self.means_, (self.n_components, n_features))[:, None]
        return self._covariances(self._covars, n_features)

    def _covariances(self, stored: Floats, n_features: int) -> Floats:
        """Return any form of `covars_` in the shape that `Model` has for the kind."""
        kind, q, d = self._kind(), self.n_components, n_features
        if stored.ndim == 3:
            stored = shaped("covars_", stored, (q, d, d))
            if kind in ("full", "tied"):
                return stored[:, None]
            variances = stored.diagonal(0, 1, 2)
            if np.count_nonzero(stored) != np.count_nonzero(variances):
                raise ValueError(f"covars_ must be diagonal matrices for covariance_type {kind!r}")
            stored = variances
        if kind == "tied":
            return np.broadcast_to(shaped("covars_", stored, (d, d)), (q, 1, d, d))
        if kind == "spherical" and stored.ndim == 2:
            stored = same_for_all_features("a spherical covars_", stored)
        return shaped("covars_", stored, (q, *covariance_shape(kind, d)))[:, None]

    def _set_emission(self, letter: str, values: Floats) -> None:
        setattr(self, "means_" if letter == "m" else "_covars", values[:, 0].copy())

    def _emission_priors(self, n_features: int) -> dict[str, Any]:
        kind, q, d = self._kind(), self.n_components, n_features
        priors = {
            "means": spread("means_prior", self.means_prior, (q, d))[:, None],
            "mean_count": _per_state("means_weight", self.means_weight, q, d),
        }
        freedom = _per_state("covars_weight", self.covars_weight, q, d)
        counts = np.maximum(freedom - (d if kind in ("full", "tied") else 1), 0)
        priors["covariance_count"] = counts / q if kind == "tied" else counts
        if self.covars_prior is not None:
            priors["scatter"] = self._scatter(self.covars_prior, d)[:, None]
        return priors

    def _scatter(self, prior: ArrayLike, n_features: int) -> Floats:
        kind, q, d = self._kind(), self.n_components, n_features
        if kind == "spherical":
            return np.asarray(spread("covars_prior", prior, (q, d)).mean(axis=1))
        scatter = spread("covars_prior", prior, (q, *covariance_shape(kind, d)))
        return scatter / q if kind == "tied" else scatter  # the update sums over the states


def _per_state(name: str, values: ArrayLike, n_states: int, n_features: int) -> Floats:
    """Return a prior's weight as (Q, 1)."""
    if np.ndim(values) < 2:
        return spread(name, values, (n_states,))[:, None]
    return same_for_all_features(name, spread(name, values, (n_states, n_features)))[:, None]
