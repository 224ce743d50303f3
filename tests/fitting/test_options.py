"""The options of `fit`, its result, and `select`."""

import pickle

import numpy as np
import pytest

import mhmm
from fitting.synthetic import accuracy, sticky_path, takes, two_regimes, variances
from mhmm.em import MStep, Stop
from mhmm.stopping import gain_rule

FRAMES, STATES = two_regimes()
ROUGH = mhmm.Model([0.5, 0.5], np.full((2, 2), 0.5), [[1], [1]], [[[1, 1]], [[3, 3]]], [[4], [4]])


def test_the_history_holds_the_score_before_each_update():
    result = mhmm.fit(FRAMES, init=ROUGH, max_iter=12, tol=None)
    model, expected = ROUGH, []
    for _ in range(12):
        expected.append(model.score(FRAMES)[0])
        model = model.update(model.statistics(FRAMES))
    np.testing.assert_allclose(result.history, expected, rtol=1e-12)
    assert result.log_likelihood == pytest.approx(model.score(FRAMES)[0], rel=1e-12)
    assert not result.converged


def test_tol_is_a_gain_per_frame():
    result = mhmm.fit(FRAMES, init=ROUGH, tol=0.01)
    gains = np.diff([*result.history, result.log_likelihood]) / len(FRAMES)
    assert result.converged
    assert gains[-1] <= 0.01 < gains[:-1].min()


def test_an_unexplained_fall_is_not_convergence():
    assert gain_rule(1e-7, MStep(), monotone=True, precision="float64").test([-5, -6]) is Stop.FELL
    assert gain_rule(1e-7, MStep(), monotone=False, precision="float64").test([-5, -6]) is None


def test_a_cycle_ends_the_fit_but_a_climb_after_a_drop_does_not():
    test = gain_rule(1e-7, MStep(), monotone=False, precision="float64").test
    assert test([-6, -5] * 10) is Stop.CONVERGED
    assert test([0, *np.linspace(-9, -5, 19)]) is None
    assert test(list(np.tile([-6, -5], 10) + 0.01 * np.arange(20))) is None


@pytest.mark.parametrize(
    "options",
    [{}, {"covariance": "full"}, {"fixed": "means"}, {"priors": mhmm.Priors(transitions=3)}],
)
def test_watching_a_fit_changes_no_bit(options):
    options = options | {"init": ROUGH, "max_iter": 7, "tol": None}
    alone, watched = (mhmm.fit(FRAMES, callback=f, **options) for f in (None, lambda _: None))
    assert (alone.history, str(alone)) == (watched.history, str(watched))
    np.testing.assert_array_equal(alone.model.covariances, watched.model.covariances)


@pytest.mark.parametrize("n_mix", [(1, 3), (3, 1)])
def test_each_state_may_have_its_own_number_of_components(n_mix):
    rng = np.random.default_rng(0)
    frames = sticky_path(rng, 900) * rng.choice([10, 16, 22], 900) + rng.normal(size=900)
    model = mhmm.fit(frames, 2, n_mix).model
    assert tuple(np.count_nonzero(model.weights, axis=1)) == n_mix
    np.testing.assert_allclose(model.means[np.argmax(n_mix), :, 0], [10, 16, 22], atol=0.4)


@pytest.mark.parametrize("seed", range(3))
def test_a_mask_keeps_its_zeros_and_finds_the_cycle(seed):
    rng = np.random.default_rng(seed)
    states = (rng.random(2000) < 0.1).cumsum() % 6
    frames = rng.permutation(6)[states] * 3 + rng.normal(size=2000)
    mask = np.eye(6, dtype=bool) | np.roll(np.eye(6, dtype=bool), 1, axis=1)
    model = mhmm.fit(frames, topology=mask, seed=seed).model
    np.testing.assert_array_equal(model.transitions > 0, mask)
    assert accuracy(model, frames, states) > 0.97


def test_sequences_end_in_an_end_state():
    sequences, _ = takes(np.random.default_rng(0), np.array([[0.0], [4], [8]]), 10)
    options = {"topology": "left-right", "end": [0, 0, 0, 1]}
    model = mhmm.fit(sequences, 4, **options).model
    assert {path[-1] for path in model.decode(sequences).states} == {3}
    with pytest.raises(ValueError, match="sequence 10"):
        mhmm.fit([*sequences, sequences[0][:2]], 4, **options)


def test_full_labels_give_the_supervised_estimates():
    result = mhmm.fit(FRAMES, 2, labels=1 - STATES)
    for q in (0, 1):
        own = FRAMES[1 - q == STATES]
        np.testing.assert_allclose(result.model.means[q, 0], own.mean(axis=0))
        np.testing.assert_allclose(result.model.covariances[q, 0], np.cov(own.T, bias=True))
    assert result.log_likelihood == pytest.approx(result.model.score(FRAMES)[0])


@pytest.mark.parametrize("n_mix", [1, 2])
@pytest.mark.parametrize("n_frames", [600, 60_000])
def test_a_few_labels_name_the_states(n_mix, n_frames):
    rng = np.random.default_rng(0)
    states = sticky_path(rng, n_frames, 3)
    frames = np.array([6.0, 12, 0])[states] + rng.normal(size=n_frames)
    labels = np.full(n_frames, -1)
    for q in (0, 1):
        labels[np.flatnonzero(states == q)[50:53]] = q
    model = mhmm.fit(frames, 3, n_mix, labels=labels, tol=1e-4).model
    assert np.mean(model.decode(frames).states == states) > 0.99


def test_a_weight_of_two_is_the_sequence_twice():
    a, b, c = FRAMES[:100], FRAMES[100:], 1000 + FRAMES[:50]
    weighted = mhmm.fit([a, b, c], 2, sequence_weights=[2, 1, 0])
    repeated = mhmm.fit([a, a, b], 2)
    np.testing.assert_allclose(weighted.model.covariances, repeated.model.covariances, rtol=1e-5)
    assert weighted.bic == pytest.approx(repeated.bic)


def test_a_sequence_of_weight_zero_may_be_impossible():
    options = {"topology": "left-right", "end": [0, 0, 1]}
    weighted = mhmm.fit([FRAMES[:2], FRAMES], 3, sequence_weights=[0, 1], **options)
    alone = mhmm.fit(FRAMES, 3, **options)
    assert weighted.log_likelihood == pytest.approx(alone.log_likelihood)


def test_an_impossible_sequence_has_its_own_number_when_the_search_takes_a_sample():
    sequences = [FRAMES[:60]] * 400 + [FRAMES[:4]] * 100
    with pytest.raises(ValueError, match="sequence 400 is impossible"):
        mhmm.fit(sequences, 5, topology="left-right", end=[0, 0, 0, 0, 1])


def test_viterbi_training_ends_at_the_estimates_of_its_own_path():
    frames = FRAMES * [1, 0.1] + np.random.default_rng(0).normal(size=FRAMES.shape)
    result = mhmm.fit(frames, 2, method="viterbi")
    path, log_prob = result.model.decode(frames)
    expected = [frames[path == q].mean(axis=0) for q in (0, 1)]
    np.testing.assert_allclose(result.model.means[:, 0], expected)
    assert result.history[-1] == pytest.approx(log_prob[0])
    assert result.log_likelihood == pytest.approx(result.model.score(frames)[0])


@pytest.mark.parametrize("covariance", ["diag", "full", "tied"])
def test_missing_values_leave_the_fit_close(covariance):
    frames = np.where(np.random.default_rng(0).random(FRAMES.shape) < 0.3, np.nan, FRAMES)
    model = mhmm.fit(frames, 2, covariance=covariance).model
    assert accuracy(model, frames, STATES) > 0.98
    np.testing.assert_allclose(variances(model), 1, atol=0.25)


def test_with_missing_values_the_fit_is_the_maximum_of_the_marginal_likelihood():
    """With only the second feature missing, that has a closed form (Anderson, 1957)."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=300)
    y = np.where(x > 0.3, np.nan, 2 * x + rng.normal(size=300))
    seen = ~np.isnan(y)
    slope, intercept = np.polyfit(x[seen], y[seen], 1)
    noise = np.var(y[seen] - slope * x[seen])
    model = mhmm.fit(np.column_stack([x, y]), 1, tol=1e-14).model
    np.testing.assert_allclose(
        model.means[0, 0], [x.mean(), intercept + slope * x.mean()], atol=1e-5
    )
    expected = x.var() * np.outer([1, slope], [1, slope]) + np.diag([0, noise])
    np.testing.assert_allclose(model.covariances[0, 0], expected, rtol=1e-5)


def test_map_adaptation_moves_only_what_the_new_data_touches():
    trained = mhmm.fit(FRAMES, 2).model
    new = FRAMES[STATES == 0][:10] - 1
    adapted = mhmm.fit(new, init=trained, priors=mhmm.Priors.from_model(trained, 30))
    assert adapted.converged
    expected = (new.sum(axis=0) + 30 * trained.means[0, 0]) / 40
    np.testing.assert_allclose(adapted.model.means[0, 0], expected, rtol=1e-6)
    for name in ("means", "covariances", "transitions"):
        np.testing.assert_allclose(
            getattr(adapted.model, name)[1], getattr(trained, name)[1], rtol=1e-6
        )


def test_priors_for_particular_states_decide_the_numbering():
    priors = mhmm.Priors(means=[[[5.0]], [[0.0]]], mean_count=20)
    np.testing.assert_allclose(
        mhmm.fit(FRAMES, 2, priors=priors).model.means[:, 0, 0], [5, 0], atol=0.2
    )


def test_an_added_variance_is_added_after_the_division():
    model = mhmm.fit(FRAMES, 1, covariance="diag", added_variance=[1, 10]).model
    np.testing.assert_allclose(model.covariances[0, 0], FRAMES.var(axis=0) + np.array([1, 10]))


def test_float32_reaches_the_same_fit():
    result = mhmm.fit(FRAMES, 2, precision="float32")
    assert result.converged
    assert result.log_likelihood == pytest.approx(mhmm.fit(FRAMES, 2).log_likelihood, abs=0.01)


def test_a_callback_sees_each_update_and_may_stop_the_fit():
    seen = []
    result = mhmm.fit(FRAMES, init=ROUGH, callback=lambda i: seen.append(i) or i.n_iter == 2)
    assert [iteration.log_likelihood for iteration in seen] == result.history
    assert (result.n_iter, result.converged) == (2, False)
    assert result.model is seen[-1].model


def test_a_progress_bar_shows_only_when_asked_or_at_a_terminal(capsys):
    mhmm.fit(FRAMES, 2)
    assert capsys.readouterr() == ("", "")
    mhmm.fit(FRAMES, 2, progress=True)
    out, err = capsys.readouterr()
    assert not out
    assert "iterations" in err


def test_the_summary_gives_shares_and_dwell_times_and_survives_pickling():
    result = pickle.loads(pickle.dumps(mhmm.fit(FRAMES, 2)))
    np.testing.assert_allclose(result.shares, np.bincount(STATES) / 400, atol=1e-3)
    n_stays = np.bincount(STATES[:-1][np.diff(STATES) != 0])
    np.testing.assert_allclose(result.dwell_times, np.bincount(STATES[:-1]) / n_stays, rtol=0.01)
    assert f"{result.shares[1]:.1%}" in str(result)
    assert "Converged" in repr(result)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_states": None}, "needs n_states"),
        ({"n_states": 0}, "n_states must be at least 1"),
        ({"n_states": 2.5}, "n_states must be an integer"),
        ({"n_states": 10**9}, "limit"),
        ({"n_mix": 10**9}, "n_mix"),
        ({"n_mix": [1, 2, 3]}, "3 counts for 2 states"),
        ({"n_mix": [1, 0]}, r"n_mix\[1\]"),
        ({"covariance": "diagonal"}, "diagonal"),
        ({"topology": "bakis"}, "topology must be"),
        ({"topology": np.ones((3, 3))}, r"shape \(2, 2\)"),
        ({"topology": [[1, 1], [0, 0]]}, "row 1 of topology"),
        ({"end": [1]}, "end must have shape"),
        ({"end": [1, -1]}, "end"),
        ({"method": "em"}, "method must be"),
        ({"tol": -1}, "tol must be"),
        ({"tol": np.nan}, "tol must be"),
        ({"max_iter": -1}, "max_iter"),
        ({"n_starts": 0}, "n_starts"),
        ({"seed": -1}, "seed"),
        ({"fixed": ["mean"]}, "fixed holds 'mean'"),
        ({"regularize": 1e-3}, "regularize must be True or False"),
        ({"priors": {"start": 1}}, "mhmm.Priors"),
        ({"priors": mhmm.Priors(start=[1, 2, 3])}, r"priors.start has shape \(3,\)"),
        ({"priors": mhmm.Priors(mean_count=1)}, "needs means"),
        ({"priors": mhmm.Priors(scatter=np.nan)}, "scatter"),
        ({"added_variance": -1}, "added_variance"),
        ({"labels": np.full(400, 2)}, r"labels\[0\] is 2"),
        ({"labels": [0, 1]}, "labels has 2 entries"),
        ({"sequence_weights": [-1]}, r"sequence_weights\[0\]"),
        ({"sequence_weights": [0]}, "all 0"),
        ({"callback": 3}, "callback"),
        ({"init": "kmeans"}, "init must be"),
        ({"init": ROUGH, "n_states": 3}, "init has 2 states"),
        ({"init": ROUGH, "n_mix": 2}, "n_mix is 2"),
        ({"init": ROUGH, "n_starts": 5}, "only start"),
        ({"init": ROUGH, "topology": "left-right"}, "zeros are the topology"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        mhmm.fit(FRAMES, **{"n_states": 2} | options)


@pytest.mark.parametrize("by", ["bic", "aic", "cv"])
@pytest.mark.parametrize("lengths", [None, [100] * 4])
def test_select_ranks_the_true_size_above_a_smaller_one(by, lengths):
    ranking = mhmm.select(FRAMES, [1, 2], covariance=["spherical", "full"], by=by, lengths=lengths)
    assert [candidate.n_states for candidate in ranking] == [2, 2, 1, 1]
    assert [row[by] for row in ranking.rows] == [candidate.score for candidate in ranking]
    assert len(repr(ranking).splitlines()) == 6


def test_bic_selects_the_true_model():
    ranking = mhmm.select(
        FRAMES, n_states=range(1, 4), n_mix=[1, 2], covariance=["spherical", "full"]
    )
    assert ranking[0][:3] == (2, 1, "spherical")
    assert ranking.best.bic == pytest.approx(9 * np.log(400) - 2 * ranking.model.score(FRAMES)[0])


def test_cross_validation_scores_each_sequence_under_a_fit_to_the_others():
    parts, weights = np.split(FRAMES, [100, 250]), np.array([1.0, 2.0, 1.0])
    total = 0
    for i, held_out in enumerate(parts):
        model = mhmm.fit(parts, 1, sequence_weights=np.where(np.arange(3) == i, 0, weights)).model
        total += weights[i] * model.score(held_out)[0]
    ranking = mhmm.select(parts, 1, by="cv", sequence_weights=weights)
    assert ranking[0].score == pytest.approx(total / 550)


def test_select_reports_the_fits_that_collapse():
    frames = FRAMES[:, :1] * [1, 2]
    ranking = mhmm.select(frames, 2, covariance=["diag", "full"], regularize=False)
    assert [candidate.covariance for candidate in ranking] == ["diag"]
    assert "2 x 1 full failed" in repr(ranking)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "icl"}, "by must be"),
        ({"n_states": []}, "n_states is empty"),
        ({"by": "cv", "folds": 1}, "folds"),
        ({"by": "cv", "topology": "left-right"}, "several sequences"),
        ({"init": ROUGH}, "init belongs to one fit"),
    ],
)
def test_select_names_a_bad_option(options, message):
    with pytest.raises(ValueError, match=message):
        mhmm.select(FRAMES, **options)
