"""A Gaussian mixture to a state."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mhmm._adapting import covariance_shape, covariance_type, shaped
from mhmm._arguments import Floats, count
from mhmm.hmm._base import PARAMETERS, BaseHMM
from mhmm.hmm._inputs import same_for_all_features, spread


class GMMHMM(BaseHMM):
    """A hidden Markov model with Gaussian-mixture emissions, with hmmlearn's interface.

    The arguments are those of `GaussianHMM`, with the letter "w" for the weights, and:

    Parameters
    ----------
    n_mix
        The number of components in a state, M.
    weights_prior
        Dirichlet parameters; 1 is no prior.
    covars_prior, covars_weight
        For "diag" and "spherical", the shape and scale of an inverse gamma prior. For "full" and
        "tied", the scale matrix and degrees of freedom of an inverse Wishart prior. If both are
        None, mhmm's safeguards take their place.
    covariance_type
        Here "tied" is one matrix for each state.

    Attributes
    ----------
    startprob_, transmat_, weights_, means_
        (Q,), (Q, Q), (Q, M) and (Q, M, D). Assign them, or edit them in place.
    covars_
        Likewise: (Q, M) spherical, (Q, M, D) diagonal, (Q, M, D, D) full or (Q, D, D) tied.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(200, 3))
    >>> GMMHMM(n_components=2, n_mix=2, random_state=0).fit(X).means_.shape
    (2, 2, 3)
    """

    _letters = "stwmc"

    def __init__(
        self,
        n_components: int = 1,
        n_mix: int = 1,
        min_covar: float | None = None,
        startprob_prior: ArrayLike = 1.0,
        transmat_prior: ArrayLike = 1.0,
        weights_prior: ArrayLike = 1.0,
        means_prior: ArrayLike = 0.0,
        means_weight: ArrayLike = 0.0,
        covars_prior: ArrayLike | None = None,
        covars_weight: ArrayLike | None = None,
        algorithm: str = "viterbi",
        covariance_type: str = "diag",
        random_state: Any = None,
        n_iter: int = 10,
        tol: float = 1e-2,
        verbose: bool = False,
        params: str = "stmcw",
        init_params: str = "stmcw",
        implementation: str = "log",
    ) -> None:
        self._set_arguments(locals())

    def _kind(self) -> str:
        kind = covariance_type(self.covariance_type)
        return "tied-state" if kind == "tied" else kind

    def _n_mix(self) -> int:
        return count("n_mix", self.n_mix)

    def _watched(self) -> tuple[object, list[Any]]:
        settings = self.n_components, self.n_mix, self.covariance_type
        return settings, [self.startprob_, self.transmat_, self.weights_, self.means_, self.covars_]

    def _emission(self, letter: str, n_features: int) -> Floats:
        kind, q, m, d = self._kind(), self.n_components, self._n_mix(), n_features
        if letter == "c" and kind == "tied-state":
            return np.broadcast_to(
                shaped("covars_", self.covars_, (q, d, d))[:, None], (q, m, d, d)
            )
        name = PARAMETERS[letter][1]
        each = {"w": (), "m": (d,), "c": covariance_shape(kind, d)}[letter]
        return shaped(name, getattr(self, name), (q, m, *each))

    def _set_emission(self, letter: str, values: Floats) -> None:
        tied = letter == "c" and self.covariance_type == "tied"
        setattr(self, PARAMETERS[letter][1], (values[:, 0] if tied else values).copy())

    def _emission_priors(self, n_features: int) -> dict[str, Any]:
        sizes = self.n_components, self._n_mix()
        priors = {
            "weights": spread("weights_prior", self.weights_prior, sizes) - 1,
            "means": spread("means_prior", self.means_prior, (*sizes, n_features), axis=1),
            "mean_count": spread("means_weight", self.means_weight, sizes),
        }
        if self.covars_prior is None and self.covars_weight is None:
            return priors
        matrices = self._kind() in ("full", "tied-state")
        scatter, counts = (self._wishart if matrices else self._gamma)(n_features)
        return priors | {"scatter": scatter, "covariance_count": counts}

    def _wishart(self, n_features: int) -> tuple[Floats, Floats | float]:
        """Return the inverse Wishart prior as pseudo-counts. An unset half adds nothing."""
        q, m, d = self.n_components, self.n_mix, n_features
        scale = 0 if self.covars_prior is None else self.covars_prior
        freedom = self.covars_weight
        if self.covariance_type == "full":
            scatter = spread("covars_prior", scale, (q, m, d, d), axis=1)
            return scatter, 0 if freedom is None else spread(
                "covars_weight", freedom, (q, m)
            ) + d + 2
        # The update sums over a state's components, so each gets a share.
        scatter = spread("covars_prior", scale, (q, d, d))[:, None].repeat(m, axis=1) / m
        if freedom is None:
            return scatter, 0
        counts = spread("covars_weight", freedom, (q,)) + m + d + 1
        return scatter, counts[:, None].repeat(m, axis=1) / m

    def _gamma(self, n_features: int) -> tuple[Floats, Floats | float]:
        """Return the inverse gamma prior as pseudo-counts. An unset half adds nothing."""
        diagonal = self.covariance_type == "diag"
        shape = (self.n_components, self.n_mix, *covariance_shape(self._kind(), n_features))
        sharing = 1 if diagonal else n_features  # the features that one variance serves
        scale = 0 if self.covars_weight is None else self.covars_weight
        scatter = 2 * spread("covars_weight", scale, shape, axis=1) / sharing
        if self.covars_prior is None:
            return scatter, 0
        alpha = spread("covars_prior", self.covars_prior, shape, axis=1)
        if diagonal:
            alpha = same_for_all_features("covars_prior", alpha)
        return scatter, 1 + 2 * (alpha + 1) / sharing
