"""dynamax, mapped over the sequences and compiled before any timing."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from dynamax import hidden_markov_model as hmm

from benchmarks.workloads import Workload


def _initialized(workload: Workload) -> tuple[Any, Any, Any]:
    """Return the model, its parameters and their properties."""
    shape = workload.shape
    start, transitions, weights, means, covariances = map(jnp.asarray, workload.start)
    diagonal = shape.covariance == "diag"
    emissions = {"emission_means": means}
    if diagonal:
        emissions["emission_scale_diags"] = jnp.sqrt(covariances)
    else:
        emissions["emission_covariances"] = covariances
    if shape.n_mix == 1:
        kind = hmm.DiagonalGaussianHMM if diagonal else hmm.GaussianHMM
        model = kind(shape.n_states, shape.n_features)
        emissions = {name: value[:, 0] for name, value in emissions.items()}
    else:
        kind = hmm.DiagonalGaussianMixtureHMM if diagonal else hmm.GaussianMixtureHMM
        model = kind(shape.n_states, shape.n_mix, shape.n_features)
        emissions["emission_weights"] = weights
    return model, *model.initialize(initial_probs=start, transition_matrix=transitions, **emissions)


class Calls:
    def __init__(self, workload: Workload, precision: str) -> None:
        jax.config.update("jax_enable_x64", precision == "float64")  # type: ignore[no-untyped-call]
        model, self.parameters, properties = _initialized(workload)
        self.data = jnp.asarray(workload.frames)

        def over_sequences(method: Any, parameters: Any, data: Any) -> Any:
            if len(data) == 1:
                return method(parameters, data[0])
            return jax.vmap(method, in_axes=(None, 0))(parameters, data)

        def fit(parameters: Any, data: Any, n_iter: Any) -> Any:
            # Left to itself, fit_em compiles anew on every call. This loop compiles once.
            def update(_: Any, current: Any) -> Any:
                return model.fit_em(current, properties, data, num_iters=1, verbose=False)[0]

            return jax.lax.fori_loop(0, n_iter, update, parameters).emissions.means

        self._fit = self._compiled(fit, 1)
        self._score = self._compiled(partial(over_sequences, model.marginal_log_prob))
        self._decode = self._compiled(partial(over_sequences, model.most_likely_states))

    def _compiled(self, function: Any, *args: Any) -> Any:
        return jax.jit(function).lower(self.parameters, self.data, *args).compile()

    def reset(self) -> None:
        """Parameters are immutable."""

    def fit(self, n_iter: int) -> Any:
        return self._fit(self.parameters, self.data, n_iter).block_until_ready()

    def score(self) -> Any:
        return self._score(self.parameters, self.data).block_until_ready()

    def decode(self) -> Any:
        return self._decode(self.parameters, self.data).block_until_ready()
