import pickle

import numpy as np
import pytest

import mhmm
import reference
from sources import cases


def two_states(high):
    transitions = [[0.95, 0.05], [0.1, 0.9]]
    return mhmm.Model([0.5, 0.5], transitions, [[1], [1]], [[[0]], [[high]]], [[1], [1]])


def test_one_state_gives_exponentially_weighted_moments():
    batches = [np.random.default_rng(i).normal(i, 1 + i, 10 + i) for i in range(6)]
    start = mhmm.Model([1], [[1]], [[1]], [[[0]]], [[1]])
    online = mhmm.OnlineEM(start, forget=0.25, initial_frames=0, regularize=False)
    for batch in batches:
        online.update(batch)
    values = np.concatenate(batches)
    weights = np.repeat(0.75 ** np.arange(6)[::-1], list(map(len, batches)))
    assert online.model.means.item() == pytest.approx(np.average(values, weights=weights))
    assert online.model.covariances.item() == pytest.approx(
        np.cov(values, aweights=weights, ddof=0)
    )
    assert online.n_updates == 6


def test_forgetting_everything_is_plain_em(in_memory):
    online = mhmm.OnlineEM(cases.START, forget=1)
    for expected in in_memory.history:
        online.update(cases.SEQUENCES)
        assert online.log_likelihood == pytest.approx(expected, rel=1e-12)
    np.testing.assert_allclose(online.model.means, in_memory.model.means, atol=1e-9)


def test_it_follows_a_drift_that_a_model_with_no_forgetting_lags_behind():
    following, remembering = (mhmm.OnlineEM(two_states(4), forget) for forget in (0.2, 0))
    for seed, high in enumerate(np.linspace(4, 10, 100)):
        frames, _ = two_states(high).sample(500, seed=seed)
        following.update(frames)
        remembering.update(frames)
    np.testing.assert_allclose(following.model.means.ravel(), [0, 10], atol=0.4)
    np.testing.assert_allclose(following.model.transitions, two_states(10).transitions, atol=0.03)
    assert remembering.model.means[1].item() < 8


def test_one_odd_frame_does_not_undo_the_model():
    model = mhmm.OnlineEM(two_states(6), forget=0.01).update([0.5])
    np.testing.assert_allclose(model.means.ravel(), [0, 6], atol=0.2)
    np.testing.assert_allclose(model.covariances, 1, atol=0.2)
    np.testing.assert_allclose(model.transitions, two_states(6).transitions, atol=0.01)


@pytest.mark.parametrize("kind", ["spherical", "diag", "full", "tied", "tied-state"])
def test_a_heavy_first_model_stays_as_it_is(kind):
    start = reference.random_model(np.random.default_rng(2), 3, 2, 3, kind, absent=True)
    model = mhmm.OnlineEM(start, initial_frames=1e12).update(start.sample(200, seed=0)[0])
    assert model.covariance == kind
    for field in ("start", "transitions", "weights", "means", "covariances"):
        np.testing.assert_allclose(getattr(model, field), getattr(start, field), atol=1e-6)


def test_pickling_and_bad_batches_change_nothing():
    online = mhmm.OnlineEM(cases.START, forget=0.3, fixed=["start"])
    online.update(cases.SEQUENCES[:6])
    copy = pickle.loads(pickle.dumps(online))
    with pytest.raises(ValueError, match="features"):
        online.update(np.zeros((5, 2)))
    ours, theirs = (it.update(cases.SEQUENCES[6:]) for it in (online, copy))
    np.testing.assert_array_equal(ours.covariances, theirs.covariances)
    np.testing.assert_array_equal(ours.start, cases.START.start)


@pytest.mark.parametrize("forget", [-0.1, 1.5, np.nan])
def test_forget_is_a_share(forget):
    with pytest.raises(ValueError, match="forget must be between 0 and 1"):
        mhmm.OnlineEM(cases.START, forget)
