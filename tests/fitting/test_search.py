"""The search finds the optimum, in any units and with any number of threads."""

import numpy as np
import pytest

import mhmm
from fitting import real
from fitting.awkward import KINDS
from fitting.synthetic import accuracy, sticky_model, sticky_path, takes, two_regimes
from mhmm.spans import sample_spans


def test_the_known_optima_of_public_data_are_reached(shared_data):
    for name, (frames, options, best) in real.known_optima(shared_data).items():
        for seed in range(2):
            assert mhmm.fit(frames, seed=seed, **options).log_likelihood > best - 0.05, name


@pytest.mark.parametrize(("n_states", "n_features"), [(3, 1), (6, 2), (10, 1), (12, 3)])
def test_sticky_models_are_fitted_as_well_as_from_the_truth(n_states, n_features):
    truth = sticky_model(np.random.default_rng(n_states), n_states, n_features, covariance="full")
    frames, _ = truth.sample(400 * n_states, seed=0)
    found = mhmm.fit(frames, n_states).log_likelihood
    assert found > mhmm.fit(frames, init=truth).log_likelihood - 2


def test_states_that_differ_only_in_correlation_are_found():
    rng = np.random.default_rng(0)
    states = sticky_path(rng, 1500, stay=0.98)
    frames = rng.normal(size=(1500, 3))
    frames[:, 2] = np.where(states, 0.8, -0.8) * frames[:, 0] + 0.6 * frames[:, 2]
    assert accuracy(mhmm.fit(frames, 2).model, frames, states) > 0.95


def test_a_mixture_of_very_unequal_clusters_is_found():
    rng = np.random.default_rng(0)
    centres = 6.0 * np.array(list(np.ndindex(3, 4)))
    frames = np.repeat(centres, np.geomspace(25, 1000, 12).astype(int), axis=0)
    model = mhmm.fit(frames + rng.normal(size=frames.shape), 1, 12, covariance="diag").model
    assert np.linalg.norm(model.means[0][:, None] - centres, axis=2).min(axis=0).max() < 0.8


@pytest.mark.parametrize("n_mix", [3, (2, 4)])
def test_states_whose_components_interleave_are_found(n_mix):
    rng = np.random.default_rng(0)
    states = sticky_path(rng, 1500, stay=0.9)
    levels = [[0, 10, 20], [5, 15, 25]] if n_mix == 3 else [[5, 20], [0, 10, 15, 25]]
    frames = np.array([rng.normal(rng.choice(levels[q])) for q in states])
    assert accuracy(mhmm.fit(frames, 2, n_mix).model, frames, states) > 0.98


@pytest.mark.parametrize("seed", range(3))
def test_a_rare_state_that_the_sample_misses_is_found(seed):
    rng = np.random.default_rng(seed)
    states = sticky_path(rng, 200_000)
    states[123_456:123_516] = 3
    frames = 5 * states + rng.normal(size=len(states))
    model = mhmm.fit(frames, 3, seed=seed).model
    np.testing.assert_allclose(model.means.ravel(), [0, 5, 15], atol=0.4)


def test_extra_frames_join_the_sample_with_their_surroundings():
    lengths = np.array([50_000, 20, 50_000])
    plain = sample_spans(lengths, 1000, 0).frames
    spans = sample_spans(lengths, 1000, 0, extra=np.array([49_999, 50_003]))
    assert spans.frames.tolist() == sorted({*plain, *range(49_991, 50_020)})
    owners = np.searchsorted(lengths.cumsum(), spans.frames, side="right")
    np.testing.assert_array_equal(owners, np.repeat(spans.sequences, spans.sizes))


def test_uneven_segments_of_one_sequence_are_found():
    rng = np.random.default_rng(0)
    states = np.repeat(np.arange(6), [15, 20, 600, 15, 30, 300])
    frames = np.array([0, 4, 1, 5, 9, 2.0])[states] + rng.normal(size=len(states))
    model = mhmm.fit(frames, 6, topology="left-right").model
    assert np.mean(model.decode(frames).states == states) > 0.99


@pytest.mark.parametrize("topology", ["ergodic", "left-right"])
def test_large_data_is_searched_on_a_sample_and_fitted_on_all(topology):
    rng = np.random.default_rng(0)
    means = np.array([[0.0, 0], [2, 0], [2.5, 3]])
    sequences, _ = takes(rng, means, 3, 8000, 15000)
    result = mhmm.fit(sequences, 3, topology=topology)
    np.testing.assert_allclose(result.model.means[:, 0], means, atol=0.03)
    assert result.n_frames == sum(map(len, sequences))


@pytest.mark.parametrize("lengths", [[10**6], [40] * 9000, [3000] * 200, [1] * 50_000 + [10**5]])
def test_the_sample_has_about_the_size_asked_and_comes_from_all_over(lengths):
    lengths = np.array(lengths)
    spans = sample_spans(lengths, 10_000, seed=0)
    frames = spans.frames
    assert 5000 < len(frames) < 20_000
    assert (np.diff(frames) > 0).all()
    assert frames[0] < 0.1 * lengths.sum() < 0.9 * lengths.sum() < frames[-1]
    owners = np.searchsorted(lengths.cumsum(), frames, side="right")
    np.testing.assert_array_equal(owners, np.repeat(spans.sequences, spans.sizes))


@pytest.mark.parametrize("covariance", KINDS)
@pytest.mark.parametrize(("n_states", "n_mix"), [(3, 1), (2, 2), (1, 3)])
@pytest.mark.parametrize("quantised", [False, True])
def test_units_change_nothing_but_the_units(covariance, n_states, n_mix, quantised):
    frames, _ = two_regimes(n_frames=300)
    frames = np.round(2 * frames) if quantised else frames
    scale = np.array([1e-5, 1e-5 if covariance == "spherical" else 3e4])
    shift = np.array([1e-3, -7e5 * scale[1] / 3e4])
    plain = mhmm.fit(frames, n_states, n_mix, covariance=covariance)
    moved = mhmm.fit(frames * scale + shift, n_states, n_mix, covariance=covariance)
    assert moved.log_likelihood + 300 * np.log(scale).sum() == pytest.approx(plain.log_likelihood)
    np.testing.assert_allclose((moved.model.means - shift) / scale, plain.model.means, atol=1e-6)
    np.testing.assert_allclose(moved.model.transitions, plain.model.transitions, atol=1e-6)


def test_a_seed_gives_the_same_bits_for_any_number_of_threads():
    frames, _ = two_regimes(n_frames=20_000)
    one, three = (mhmm.fit(frames, 2, seed=5, threads=n) for n in (1, 3))
    assert one.history == three.history
    np.testing.assert_array_equal(one.model.covariances, three.model.covariances)


def test_states_and_components_are_numbered_by_their_means():
    rng = np.random.default_rng(0)
    levels = 20 * sticky_path(rng, 900, 3) + 6 * rng.integers(2, size=900)
    frames = np.column_stack([np.full(900, 0.1), levels + rng.normal(size=900)])
    for seed in range(4):
        means = mhmm.fit(frames, 3, 2, seed=seed).model.means[..., 1]
        np.testing.assert_allclose(means, [[0, 6], [20, 26], [40, 46]], atol=0.4)


def test_no_iterations_return_the_start_that_the_fit_would_use():
    frames, _ = two_regimes()
    for n_starts in (None, 1, 3):
        start = mhmm.fit(frames, 3, n_starts=n_starts, max_iter=0)
        assert (start.n_iter, start.converged) == (0, False)
        first = mhmm.fit(frames, 3, n_starts=n_starts).history[0]
        assert start.log_likelihood == pytest.approx(first, rel=1e-12)
