"""Small data sets whose truth is known."""

import itertools

import numpy as np

import mhmm


def sticky_path(rng, n_frames, n_states=2, stay=0.95):
    steps = np.where(rng.random(n_frames) < stay, 0, rng.integers(1, n_states, n_frames))
    return steps.cumsum() % n_states


def two_regimes(seed=0, n_features=2, n_frames=400):
    """Unit noise around 0 and 5 in each feature, and the states."""
    rng = np.random.default_rng(seed)
    states = sticky_path(rng, n_frames)
    return 5.0 * states[:, None] + rng.normal(size=(n_frames, n_features)), states


def takes(rng, means, n_takes, shortest=5, longest=11):
    """Sequences that pass through the means in order, and their states."""
    paths = [
        np.repeat(np.arange(len(means)), rng.integers(shortest, longest + 1, len(means)))
        for _ in range(n_takes)
    ]
    return [means[path] + rng.normal(size=means[path].shape) for path in paths], paths


def sticky_model(rng, n_states, n_features, gap=1.0, covariance="diag"):
    """Unit variances, and means whose closest pair is `gap` apart."""
    if n_features == 1:
        gaps = rng.uniform(1, 3, n_states)
        means = rng.permutation(gaps.cumsum())[:, None]
    else:
        means = rng.normal(size=(n_states, n_features))
    distances = np.linalg.norm(means[:, None] - means, axis=2)
    means *= gap / distances[np.triu_indices(n_states, 1)].min()
    stay = rng.uniform(0.9, 0.98)
    leave = rng.uniform(0.2, 1, (n_states, n_states)) * (1 - np.eye(n_states))
    variances = np.ones(n_features) if covariance == "diag" else np.eye(n_features)
    return mhmm.Model(
        np.full(n_states, 1 / n_states),
        stay * np.eye(n_states) + (1 - stay) * leave / leave.sum(axis=1, keepdims=True),
        np.ones((n_states, 1)),
        means[:, None],
        np.broadcast_to(variances, (n_states, 1, *variances.shape)),
    )


def accuracy(model, frames, states):
    """The share of frames decoded right, under the best numbering of the states."""
    path = model.decode(frames).states
    orders = itertools.permutations(range(model.n_states))
    return max(np.mean(np.array(order)[path] == states) for order in orders)


def variances(model):
    return model.full_covariances.diagonal(axis1=2, axis2=3)
