import numpy as np
import pytest
from scipy import stats

import mhmm

START = [0.3, 0.0, 0.7]
TRANSITIONS = [[0.8, 0.2, 0.0], [0.0, 0.5, 0.5], [0.25, 0.125, 0.625]]
MATRIX = np.array([[4.0, -1.5, 0.3], [-1.5, 1.0, 0.0], [0.3, 0.0, 0.5]])


@pytest.fixture
def model():
    """Each component's mean is 100 times its index, so a frame shows where it came from."""
    weights = [[0.25, 0.0, 0.75], [0.0, 1.0, 0.0], [0.5, 0.5, 0.0]]
    means = 100.0 * np.arange(9).reshape(3, 3, 1)
    return mhmm.Model(START, TRANSITIONS, weights, means, np.ones((3, 3)))


def assert_drawn_from(probabilities, rows, columns):
    probabilities = np.atleast_2d(probabilities)
    counts = np.zeros(probabilities.shape)
    np.add.at(counts, (rows, columns), 1)
    expected = counts.sum(axis=1, keepdims=True) * probabilities
    assert np.all(np.abs(counts - expected) <= 4.5 * np.sqrt(expected * (1 - probabilities)))


def test_states_and_components_follow_their_probabilities_and_never_take_a_zero(model):
    frames, states = model.sample(200_000, seed=0)
    assert_drawn_from(TRANSITIONS, states[:-1], states[1:])
    components = np.rint(frames[:, 0] / 100).astype(int)
    np.testing.assert_array_equal(components // 3, states)
    assert_drawn_from(model.weights, states, components % 3)


def test_each_sequence_starts_afresh(model):
    lengths = [1, 2, 7] * 3000 + [5000, 1]
    _, paths = model.sample(lengths, seed=1)
    assert [len(path) for path in paths] == lengths
    assert_drawn_from(START, 0, [path[0] for path in paths])


def test_noise_is_normal_into_the_tails_and_never_repeats():
    standard = mhmm.Model([1], [[1]], [[1]], [[[0]]], [[1]])
    noise = standard.sample(4_000_000, seed=2)[0].ravel()
    edges = np.r_[-np.inf, np.linspace(-4.4, 4.4, 177), np.inf]
    expected = np.diff(stats.norm.cdf(edges)) * noise.size
    assert stats.chisquare(np.histogram(noise, edges)[0], expected).pvalue > 1e-3
    assert abs(np.mean(noise[1:] * noise[:-1])) < 4 / np.sqrt(noise.size)
    assert np.unique(noise[:100_000]).size == 100_000


@pytest.mark.parametrize(
    ("stored", "covariance"),
    [(2.5, 2.5 * np.eye(3)), (np.diag(MATRIX), np.diag(np.diag(MATRIX))), (MATRIX, MATRIX)],
    ids=["spherical", "diag", "full"],
)
def test_frames_have_the_mean_and_covariance_of_their_component(stored, covariance):
    mean = np.array([1e8, -2, 0])
    model = mhmm.Model([1], [[1]], [[0, 1]], [[-mean, mean]], [[9 * stored, stored]])
    white = np.linalg.solve(
        np.linalg.cholesky(covariance), (model.sample(10**5, seed=3)[0] - mean).T
    )
    np.testing.assert_allclose(white.mean(axis=1), 0, atol=0.015)
    np.testing.assert_allclose(np.cov(white), np.eye(3), atol=0.02)


def test_draws_depend_on_the_seed_and_not_on_the_threads(model):
    def draw(seed, threads):
        return np.concatenate(model.sample([9000, 3, 4100], seed=seed, threads=threads)[0])

    np.testing.assert_array_equal(draw(4, 1), draw(4, 3))
    assert not np.any(draw(4, 1) == draw(5, 1))


@pytest.mark.parametrize("n_frames", [10**10, [10**9] * 4, [2**62] * 4])
def test_a_sample_past_the_limit_is_refused(model, n_frames):
    with pytest.raises(ValueError, match=r"n_frames.*(at most|too large)"):
        model.sample(n_frames)
