"""A fit is always a usable model, and a sound one pays almost nothing for that."""

import numpy as np
import pytest

import mhmm
from fitting.awkward import KINDS, check_usable
from fitting.synthetic import sticky_model, sticky_path, two_regimes, variances
from mhmm import _core


def floor_of(frames):
    return _core.variance_floor(mhmm.Sequences(frames).core)


@pytest.mark.parametrize("n_frames", [300, 50_000])
def test_the_floor_of_quantised_values_is_the_variance_of_rounding(n_frames):
    frames = np.round(np.random.default_rng(0).normal(size=(n_frames, 3)) * 5) * [1, 0.25, 1e-9]
    frames[::5] = np.nan
    np.testing.assert_allclose(floor_of(frames), np.square([1, 0.25, 1e-9]) / 12, rtol=1e-9)


def test_periodic_data_cannot_hide_its_step_from_the_sample():
    assert floor_of(np.arange(1024 * 64.0) % 64) == pytest.approx(1 / 12)


def test_only_a_feature_that_is_constant_throughout_has_no_floor():
    frames = np.ones((50_000, 2))
    frames[12_345, 1] = 3
    np.testing.assert_allclose(floor_of(frames), [0, 4 / 12])


@pytest.mark.parametrize("covariance", ["full", "diag", "spherical"])
def test_a_state_on_one_quantised_value_has_the_floor_and_is_reported(covariance):
    rng = np.random.default_rng(0)
    frames = sticky_path(rng, 400) * np.round(rng.normal(50, 5, 400))
    result = mhmm.fit(frames, 2, covariance=covariance)
    assert variances(result.model)[0] == pytest.approx(1 / 12)
    assert len(result.notes) == 1
    assert result.notes[0].startswith("state 0: the variance")


@pytest.mark.parametrize("covariance", ["full", "diag"])
@pytest.mark.parametrize(("apart", "spread"), [(1e8, 1), (5, 1e-7)])
def test_a_tight_cluster_keeps_its_true_variance(covariance, apart, spread):
    rng = np.random.default_rng(0)
    states = sticky_path(rng, 3000)
    frames = (
        rng.normal(size=(3000, 2)) * np.where(states, spread, 1)[:, None] + apart * states[:, None]
    )
    result = mhmm.fit(frames, 2, covariance=covariance)
    expected = [frames[states == q].var(axis=0) for q in (0, 1)]
    np.testing.assert_allclose(variances(result.model)[:, 0], expected, rtol=1e-6)
    assert not result.notes


@pytest.mark.parametrize(("covariance", "n_few", "needed"), [("diag", 1, 2), ("full", 4, 6)])
def test_too_few_frames_are_shrunk_toward_the_pooled_variances(covariance, n_few, needed):
    rng = np.random.default_rng(0)
    many, few = rng.normal(size=(200, 3)) * [1, 2, 3], 100 + rng.normal(size=(n_few, 3))
    labels = np.repeat([0, 1], [200, n_few])
    result = mhmm.fit(np.vstack([many, few]), 2, covariance=covariance, labels=labels)
    pooled = (200 * many.var(axis=0) + n_few * few.var(axis=0)) / (198 + n_few)
    lack = 1 - n_few / needed
    share = 3 * lack**2 - 2 * lack**3
    expected = (1 - share) * few.var(axis=0) + share * pooled
    np.testing.assert_allclose(variances(result.model)[1, 0], expected)
    assert "state 1: too few frames" in str(result)


def scarce_problem(seed):
    """Return frames, and a shape with only a few of them for each component."""
    rng = np.random.default_rng(seed)
    n_features, n_states = rng.choice([1, 2, 2, 3, 5]), rng.choice([1, 3, 5, 8])
    n_mix = rng.choice([2, 3] if n_states == 1 else [1, 2, 3])
    n_frames = int(n_states * n_mix * rng.uniform(2, 2.5 * n_features + 2)) + 2
    # The spare draws are part of what makes the seeds below hard.
    states = (rng.random(n_frames + 500)[:n_frames] < 0.15).cumsum() % 3
    frames = 3 * rng.normal(size=(3, n_features))[states] + rng.normal(size=(n_frames, n_features))
    return frames, (int(n_states), int(n_mix))


# On the last four, EM is chaotic if every update takes the shrunk covariance.
@pytest.mark.parametrize("seed", [*range(12), 57, 61, 223, 249])
def test_a_fit_on_few_frames_climbs_and_does_not_depend_on_the_units(seed):
    frames, shape = scarce_problem(seed)
    scale = np.geomspace(1e-3, 70, frames.shape[1])
    plain, moved = (mhmm.fit(data, *shape) for data in (frames, (frames + 9) * scale))
    assert np.diff([*plain.history, plain.log_likelihood]).min() > -0.02
    in_same_units = moved.log_likelihood + len(frames) * np.log(scale).sum()
    assert in_same_units == pytest.approx(plain.log_likelihood)


@pytest.mark.parametrize("covariance", ["full", "diag", "spherical"])
@pytest.mark.parametrize(("variance", "kept"), [(1e-4, False), (0.1, True)])
def test_a_narrow_component_on_one_frame_stays_unless_it_is_a_spike(covariance, variance, kept):
    many = np.random.default_rng(0).normal(size=(200, 2))
    shape = {"full": np.eye(2), "diag": np.ones(2), "spherical": 1}[covariance]
    model = mhmm.Model([1], [[1]], [[0.9, 0.1]], [[[0, 0], [50, 50]]], [[shape, variance * shape]])
    found = variances(model.update(model.statistics(np.vstack([many, [50, 50]]))))[0, 1]
    assert np.all(found == variance) if kept else np.all(found > 0.4)


@pytest.mark.parametrize("n_states", [2, 6, 15])
def test_the_safeguards_cost_a_sound_fit_under_two_hundredths(n_states):
    truth = sticky_model(np.random.default_rng(n_states), n_states, 2, 3.0, "full")
    frames, _ = truth.sample(300 * n_states, seed=0)
    guarded, plain = (mhmm.fit(frames, init=truth, regularize=on) for on in (True, False))
    assert -1e-3 < plain.log_likelihood - guarded.log_likelihood < 0.02
    assert guarded.model.transitions.min() > 1e-9
    assert guarded.model.start.min() > 1e-4


@pytest.mark.parametrize("covariance", KINDS)
def test_the_log_likelihood_never_falls(covariance):
    frames, _ = two_regimes()
    start = mhmm.fit(frames, 3, 2, covariance=covariance, n_starts=1, max_iter=0).model
    result = mhmm.fit(frames, init=start, max_iter=30, tol=None)
    assert np.diff([*result.history, result.log_likelihood]).min() > -1e-9


@pytest.mark.parametrize("covariance", KINDS)
def test_without_safeguards_a_collapse_is_an_error(covariance):
    frames = np.repeat([[0.1, 0.3], [7.0, 1.1]], 20, axis=0)
    with pytest.raises(mhmm.CollapseError, match=r"covariance.* collapsed: .*regularize=True"):
        mhmm.fit(frames, 2, covariance=covariance, regularize=False)


def test_without_safeguards_a_duplicated_column_is_an_error():
    frames, _ = two_regimes(n_features=1)
    with pytest.raises(mhmm.CollapseError, match=r"state 0.*not positive definite"):
        mhmm.fit(frames * [1, 3], 2, regularize=False)


@pytest.mark.parametrize("covariance", KINDS)
@pytest.mark.parametrize("n_frames", [1, 2, 5])
def test_fewer_frames_than_components_still_give_a_model(covariance, n_frames):
    frames = np.random.default_rng(0).normal(size=(n_frames, 3))
    check_usable(mhmm.fit(frames, 3, 2, covariance=covariance), frames)


@pytest.mark.parametrize(
    ("value", "cause"), [(np.inf, "infinite"), (1e200, "rescale it"), (1e-200, "rescale it")]
)
def test_values_that_no_variance_can_hold_are_refused(value, cause):
    with pytest.raises(ValueError, match=f"feature 1 .*{cause}"):
        mhmm.fit(two_regimes()[0] * [1, value], 2)


def test_data_without_values_is_refused():
    with pytest.raises(ValueError, match="no values"):
        mhmm.fit(np.full((10, 2), np.nan), 2)


def test_a_gap_that_fills_a_whole_state_is_not_taken_for_data_without_values():
    frames, _ = two_regimes()
    frames[100:300] = np.nan
    check_usable(mhmm.fit(frames, 5, topology="left-right"), frames, topology="left-right")


def test_notes_follow_the_states_to_their_final_numbers():
    for seed in range(6):
        rng = np.random.default_rng(seed)
        states = sticky_path(rng, 600, 3)
        frames = np.where(states == 1, 50, np.round(rng.normal(50 * states, 4)))
        result = mhmm.fit(frames, 3, seed=seed)
        assert result.notes == ["state 1: the variance of feature 0 was raised to its floor"]
        np.testing.assert_allclose(result.shares, np.bincount(states) / 600, atol=1e-6)


def test_quantised_real_data_does_not_collapse(shared_data):
    frames = np.loadtxt(shared_data / "geyser.csv", delimiter=",", skiprows=1)
    for seed, covariance in enumerate(["diag", "full"] * 2):
        result = mhmm.fit(frames, 3, 2, covariance=covariance, seed=seed)
        assert variances(result.model)[..., 1].min() > 0.99 / 60**2 / 12
