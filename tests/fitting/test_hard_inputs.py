"""Inputs on which EM commonly ends in NaN, a spike or a poor optimum."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import mhmm
from fitting import awkward
from fitting.awkward import KINDS, check_usable
from fitting.synthetic import accuracy, sticky_path, takes, two_regimes, variances


def model_at(means, variance=1.0):
    means = np.array(means, float)
    n_states, n_mix = means.shape
    return mhmm.Model(
        np.full(n_states, 1 / n_states),
        np.full((n_states, n_states), 1 / n_states),
        np.full(means.shape, 1 / n_mix),
        means[..., None],
        np.full(means.shape, variance),
    )


def daily_returns(seed):
    """Four correlated series, calm or volatile, with zeros on 1% of the days."""
    rng = np.random.default_rng(seed)
    states = sticky_path(rng, 1500, stay=0.98)
    returns = rng.multivariate_normal(np.zeros(4), 0.5 + 0.5 * np.eye(4), 1500)
    returns *= np.where(states, 0.02, 0.008)[:, None]
    returns[rng.random(1500) < 0.01] = 0
    return returns


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("off", [0.0, 0.1, -1e6])
def test_an_off_state_of_one_exact_value_is_kept(seed, off):
    rng = np.random.default_rng(seed)
    states = sticky_path(rng, 400)
    frames = off + states * rng.normal(100, 10, 400)
    result = mhmm.fit(frames, 2, 2 + seed % 2, seed=seed)
    check_usable(result, frames)
    assert accuracy(result.model, frames, states) == 1


def test_a_rare_state_beside_a_point_mass_keeps_its_variance():
    frames = np.zeros(100_000)
    frames[50_000:50_060] = on = np.random.default_rng(0).normal(100, 0.1, 60)
    model = mhmm.fit(frames, 2).model
    np.testing.assert_allclose(variances(model)[1], on.var(), rtol=1e-6)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("covariance", ["full", "diag"])
def test_holiday_zeros_do_not_become_a_state(seed, covariance):
    model = mhmm.fit(daily_returns(seed), 2, covariance=covariance, seed=seed).model
    spreads = np.sort(np.sqrt(variances(model)).mean(axis=(1, 2)))
    np.testing.assert_allclose(spreads, [0.008, 0.02], rtol=0.15)


@pytest.mark.parametrize("seed", range(10))
def test_a_spare_state_does_not_narrow_onto_holiday_zeros(seed):
    model = mhmm.fit(daily_returns(seed), 3, seed=seed).model
    assert np.linalg.eigvalsh(model.covariances).min() > 1e-8


@pytest.mark.parametrize("covariance", ["full", "diag", "tied", "tied-state"])
@pytest.mark.parametrize(("value", "gaps"), [(0.0, False), (0.1, True), (1e15, False)])
def test_a_constant_feature_changes_no_path_and_is_named(covariance, value, gaps):
    frames, _ = two_regimes()
    table = pd.DataFrame({"a": frames[:, 0], "level": value, "b": frames[:, 1]})
    if gaps:
        table.loc[::7, "level"] = np.nan
    result = mhmm.fit(table, 2, 2, covariance=covariance)
    without = mhmm.fit(frames, 2, 2, covariance=covariance).model
    np.testing.assert_array_equal(result.model.decode(table).states, without.decode(frames).states)
    assert sum("feature 'level': constant" in note for note in result.notes) == 1
    assert np.ptp(variances(result.model)[..., 1]) == 0


@pytest.mark.parametrize("covariance", ["full", "tied"])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("mix", [(1, 1), (1, 0), (-1e3, 1e-2)])
def test_a_column_that_follows_from_the_others_leaves_a_usable_model(covariance, dtype, mix):
    frames, states = two_regimes()
    frames = np.column_stack([frames, frames @ mix]).astype(dtype)
    result = mhmm.fit(frames, 2, 2, covariance=covariance)
    check_usable(result, frames)
    assert accuracy(result.model, frames, states) > 0.99
    assert "linear function" in str(result)


def test_a_state_seen_only_in_the_last_frame_has_a_row_of_transitions():
    frames, states = two_regimes()
    frames[-1], states[-1] = 80, 2
    result = mhmm.fit(frames, 3)
    check_usable(result, frames)
    assert accuracy(result.model, frames, states) > 0.99


@pytest.mark.parametrize("regularize", [True, False])
def test_a_state_far_from_all_data_keeps_its_parameters(regularize):
    frames, _ = two_regimes(n_features=1)
    result = mhmm.fit(frames, init=model_at([[0], [4], [500]], 2.0), regularize=regularize)
    np.testing.assert_allclose(result.model.means.ravel(), [0, 5, 500], atol=0.2)
    assert result.model.covariances[2] == 2
    assert result.notes == ["state 2: no frames, so the parameters were kept"]


@pytest.mark.parametrize("distance", [7, 9, 14, 30])
def test_a_component_that_barely_reaches_the_data_stays_finite(distance):
    frames, states = two_regimes(n_features=1)
    result = mhmm.fit(frames, init=model_at([[0, -distance], [5, 6]]))
    check_usable(result, frames)
    assert accuracy(result.model, frames, states) > 0.98


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("covariance", ["diag", "full"])
@pytest.mark.parametrize("topology", ["ergodic", "left-right"])
def test_a_model_too_large_for_its_data_still_scores_new_data(seed, covariance, topology):
    rng = np.random.default_rng(seed)
    sequences, _ = takes(rng, 2 * rng.normal(size=(5, 13)), 20)
    result = mhmm.fit(sequences[:10], 5, 4, covariance=covariance, topology=topology, seed=seed)
    new = sequences[10:]
    held_out = result.model.score(new).sum() / sum(map(len, new))
    loss = result.log_likelihood / result.n_frames - held_out
    assert loss < 25


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("covariance", ["diag", "full"])
@pytest.mark.parametrize("n_takes", [1, 3, 20])
def test_left_right_states_follow_the_segments(seed, covariance, n_takes):
    rng = np.random.default_rng(seed)
    sequences, paths = takes(rng, 2 * rng.normal(size=(5, 13)), n_takes)
    model = mhmm.fit(sequences, 5, covariance=covariance, topology="left-right", seed=seed).model
    assert np.mean(np.concatenate(model.decode(sequences).states) == np.concatenate(paths)) > 0.99


@pytest.mark.parametrize("unit", [1e-3, 1e-60, 1e60])
def test_calm_and_volatile_noise_is_found_in_any_unit(unit):
    rng = np.random.default_rng(0)
    frames = rng.normal(size=1000) * (1 + 2 * sticky_path(rng, 1000, stay=0.98))
    spreads = np.sqrt(variances(mhmm.fit(frames, 2).model).ravel())
    np.testing.assert_allclose(np.sort(spreads), [1, 3], rtol=0.1)
    scaled = np.sqrt(variances(mhmm.fit(frames * unit, 2).model).ravel())
    np.testing.assert_allclose(scaled / unit, spreads, rtol=1e-6)


@pytest.mark.parametrize("covariance", KINDS)
@pytest.mark.parametrize(("offset", "dtype"), [(1e5, np.float32), (1e8, np.float64)])
def test_a_large_offset_leaves_the_variances_alone(covariance, offset, dtype):
    frames, _ = two_regimes()
    expected = mhmm.fit(frames, 2, covariance=covariance).model.covariances
    model = mhmm.fit((frames + offset).astype(dtype), 2, covariance=covariance).model
    np.testing.assert_allclose(model.covariances, expected, atol=0.003)


@pytest.mark.parametrize("distance", [50, 1e4])
def test_one_far_frame_leaves_a_finite_fit_and_an_exact_score(distance):
    frames, _ = two_regimes()
    frames[200] += distance
    check_usable(mhmm.fit(frames, 2), frames)
    chain = model_at([[0], [5]])  # even transitions make the frames independent
    logs = stats.norm.logpdf(frames[:, :1], [0, 5])
    assert chain.score(frames[:, 0]) == pytest.approx(special.logsumexp(logs, 1, 0.5).sum(), 1e-12)


@pytest.mark.parametrize("covariance", ["diag", "spherical"])
def test_hundreds_of_features_can_be_fitted(covariance):
    frames, states = two_regimes(n_features=600, n_frames=200)
    result = mhmm.fit(frames, 2, covariance=covariance)
    check_usable(result, frames)
    assert accuracy(result.model, frames, states) == 1
    model, path = result.model, result.model.decode(frames).states
    emissions = stats.norm.logpdf(frames, model.means[path, 0], np.sqrt(variances(model))[path, 0])
    steps = np.log(model.transitions[path[:-1], path[1:]]).sum() + np.log(model.start[path[0]])
    assert result.log_likelihood == pytest.approx(emissions.sum() + steps, 1e-12)


def test_every_seed_finds_two_regimes():
    for seed in range(30):
        frames, states = two_regimes(seed, n_features=1)
        assert accuracy(mhmm.fit(frames, 2, seed=seed).model, frames, states) > 0.98


def test_new_data_may_start_in_the_other_state():
    frames, states = two_regimes(n_features=4)
    model = mhmm.fit(frames, 2).model
    other = frames[states != states[0]][:5]
    assert model.replace(start=[0.5, 0.5]).score(other) - model.score(other) < 10
    assert (model.decode(other).states == 1 - states[0]).all()


def test_an_absent_component_stays_absent_and_does_not_count():
    frames, _ = two_regimes(n_features=1)
    init = model_at([[-1, 1], [5, 9]]).replace(weights=[[0.5, 0.5], [1, 0]])
    result = mhmm.fit(frames, init=init)
    assert result.model.weights[1, 1] == 0
    assert result.n_parameters == 1 + 2 + 1 + 3 + 3
    assert result.aic == pytest.approx(20 - 2 * result.log_likelihood)
    assert result.bic == pytest.approx(10 * np.log(400) - 2 * result.log_likelihood)


def test_the_wrong_number_of_features_is_an_error_with_both_counts():
    frames, _ = two_regimes(n_features=3)
    with pytest.raises(ValueError, match=r"1\b.*\b3|3\b.*\b1"):
        mhmm.fit(frames[:, 0], init=mhmm.fit(frames, 2).model)


@pytest.mark.parametrize(
    ("lengths", "named"),
    [([-20, 120], r"lengths\[0\]"), ([100, 0], r"lengths\[1\]"), ([50, 40], "90")],
)
def test_bad_lengths_are_named(lengths, named):
    with pytest.raises(ValueError, match=named):
        mhmm.fit(np.arange(100.0), 2, lengths=lengths)


def test_columns_are_matched_to_init_by_name():
    table = pd.DataFrame(two_regimes()[0] * [1, 100], columns=["a", "b"])
    first = mhmm.fit(table, 2)
    assert "2 features: a, b" in str(first)
    again = mhmm.fit(table[["b", "a"]], init=first.model)
    assert again.log_likelihood == pytest.approx(first.log_likelihood)


@pytest.mark.parametrize("init", [None, model_at([[1], [2]])])
def test_running_out_of_iterations_is_not_convergence(init):
    result = mhmm.fit(two_regimes(n_features=1)[0], 2, init=init, max_iter=2)
    assert (result.converged, result.n_iter) == (False, 2)
    assert "Not converged: the iterations ran out" in str(result)


@pytest.mark.parametrize("first", range(0, 120, 20))
def test_awkward_data_gives_a_usable_model_or_a_clear_error(first):
    outcomes = [awkward.outcome(seed) for seed in range(first, first + 20)]
    assert outcomes.count("fitted") >= 18
