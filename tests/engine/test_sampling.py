"""Random draws have the model's distribution, and forecasts its moments."""

import numpy as np
import pytest

import mhmm
import reference
from engine.checks import assert_close
from reference import KINDS, TOPOLOGIES, random_model, random_sequences


def assert_counts_fit(counts, probabilities):
    """Within five standard deviations, and nothing where the probability is 0."""
    expected = counts.sum(axis=-1, keepdims=True) * probabilities
    assert (np.abs(counts - expected) <= 5 * np.sqrt(expected) + 2 * (expected > 0)).all()


def mixture_moments(model, states):
    """The mean and covariance of a frame whose state has the (Q,) probabilities `states`."""
    shares = states[:, None] * model.weights
    mean = np.einsum("qm,qmd->d", shares, model.means)
    offsets = model.means - mean
    spread = model.full_covariances + offsets[..., None] * offsets[..., None, :]
    return mean, np.einsum("qm,qmde->de", shares, spread)


@pytest.mark.parametrize("topology", TOPOLOGIES)
def test_sampled_states_follow_the_chain_and_ignore_the_end(topology):
    model = random_model(np.random.default_rng(0), 4, topology=topology).replace(end=[1, 0, 0, 0])
    paths = np.array(model.sample([10] * 3000, seed=0)[1])
    steps = np.zeros((4, 4))
    np.add.at(steps, (paths[:, :-1], paths[:, 1:]), 1)
    assert_counts_fit(np.bincount(paths[:, 0], minlength=4), model.start)
    assert_counts_fit(steps, model.transitions)


@pytest.mark.parametrize("kind", KINDS)
def test_sampled_frames_have_their_states_moments(kind):
    model = random_model(np.random.default_rng(1), 2, 3, 3, kind, absent=True)
    frames, states = model.sample(100_000, seed=0)
    for state in range(2):
        mean, matrix = mixture_moments(model, np.eye(2)[state])
        drawn = frames[states == state]
        error = np.sqrt(matrix.diagonal().max() / len(drawn))
        assert np.abs(drawn.mean(axis=0) - mean).max() < 5 * error
        assert np.abs(np.cov(drawn.T) - matrix).max() < 8 * error * np.sqrt(matrix.max())


def test_sampled_noise_is_gaussian_and_independent():
    stats = pytest.importorskip("scipy.stats")
    model = mhmm.Model([1], [[1]], [[1]], [[[0]]], [[1]])
    a, b = (x.ravel() for x in model.sample([100_000] * 2, seed=0)[0])
    assert stats.kstest(a, "norm").pvalue > 1e-4
    assert len(np.unique([a, b])) == 200_000
    assert abs(np.corrcoef(a[1:], a[:-1])[0, 1]) < 5 / np.sqrt(len(a))


def test_draws_depend_on_the_seed_alone():
    model = random_model(np.random.default_rng(2))
    lengths = [20_000, 1, *[50] * 100]

    def draws(seed, threads):
        frames = np.concatenate(model.sample(lengths, seed=seed, threads=threads)[0])
        paths = model.sample_paths(frames, 2, lengths=lengths, seed=seed, threads=threads)
        return np.column_stack([frames, paths])

    first = draws(0, 1)
    assert np.array_equal(draws(0, 3), first)
    assert (draws(1, 1) != first).any(axis=0).all()


@pytest.mark.kernels
@pytest.mark.parametrize("spread", [1, 20])
@pytest.mark.parametrize("topology", TOPOLOGIES)
def test_sampled_paths_follow_the_posterior(topology, spread):
    rng = np.random.default_rng(3)
    model = random_model(rng, topology=topology, spread=spread, end=True)
    sequences = random_sequences(rng, model, [5, 1, 3], missing=0.1)
    for x, paths in zip(sequences, model.sample_paths(sequences, 5000, seed=0), strict=True):
        listed = reference.enumerate_paths(model, reference.state_log_densities(model, x))
        numbers = np.ravel_multi_index(tuple(paths), (3,) * len(x))
        assert_counts_fit(np.bincount(numbers, minlength=len(listed.shares)), listed.shares)


@pytest.mark.parametrize("offset", [0, 1e8])
@pytest.mark.parametrize("kind", KINDS)
def test_forecasts_step_the_filter_ahead(kind, offset):
    rng = np.random.default_rng(4)
    model = random_model(rng, 4, 2, 3, kind, "sticky", end=True)
    model = model.replace(means=model.means + offset)
    sequences = random_sequences(rng, model, [9, 1], missing=0.1)
    forecast = model.forecast(sequences, 3)
    for i, x in enumerate(sequences):
        states = reference.infer(model, x).filter[-1]
        for step in range(3):
            states = states @ model.transitions
            expected = (states, *mixture_moments(model, states))
            for name, actual, wanted in zip(forecast._fields, forecast, expected, strict=True):
                assert_close(actual[i, step], wanted, name, 1e-6 if offset else 1e-9)


@pytest.mark.parametrize(
    ("start", "transitions", "expected"),
    [
        ([1, 0], [[0.9, 0.1], [0.3, 0.7]], [0.75, 0.25]),
        ([1, 0], [[0, 1], [1, 0]], [0.5, 0.5]),
        ([0.2, 0.8], np.eye(2), [0.2, 0.8]),
        ([1, 0], [[1, 1e-20], [3e-20, 1]], [0.75, 0.25]),
        ([1, 0, 0], [[0.6, 0.1, 0.3], [0, 1, 0], [0, 0, 1]], [0, 0.25, 0.75]),
    ],
)
def test_stationary_is_the_long_run_share(start, transitions, expected):
    ones = np.ones((len(start), 1))
    assert_close(mhmm.Model(start, transitions, ones, ones[..., None], ones).stationary, expected)
