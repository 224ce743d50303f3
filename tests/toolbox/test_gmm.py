"""`GMM`: its stopping rule, and the right result where the original fails."""

import numpy as np
import pytest

import mhmm
from engine.checks import assert_close
from mhmm.matlab import GMM

X = [-1, 0, 1, 4, 5, 6]
START = [0.5, 5, 1, 0.5, 0, 1]


def slow_gmm(x, parameter):
    """GMM.m's loop; it also returns the objectives."""
    weights, means, deviations = np.reshape(parameter, (2, 3)).T[..., None]
    objectives = [-np.inf]
    for _ in range(1000):
        joint = weights * np.exp(-(((x - means) / deviations) ** 2) / 2) / deviations
        shares = joint / joint.sum(axis=0)
        objectives.append((shares * np.log(joint / np.sqrt(2 * np.pi))).sum())
        if abs(objectives[-1] - objectives[-2]) <= 1e-3:
            break
        counts = shares.sum(axis=1, keepdims=True)
        weights, means = counts / len(x), (shares @ x)[:, None] / counts
        deviations = np.sqrt((shares * (x - means) ** 2).sum(axis=1, keepdims=True) / counts)
    return np.hstack([weights, means, deviations]).T, objectives


def test_verbose_prints_the_objective_of_the_weights_as_given(capsys):
    start = [3, 4, 2, 7, 1, 1.5]
    groups, objectives = slow_gmm(np.array(X), start)
    assert_close(GMM(2, X, start, 1)[2:], groups)
    lines = capsys.readouterr().out.splitlines()
    assert lines[0] == "1 -inf 4.000 4.000 1.000 2.250"
    assert [line.split()[1] for line in lines] == [f"{value:.3f}" for value in objectives[:-1]]


def test_the_loop_ends_silently_after_1000_updates(capsys):
    x, start = np.random.default_rng(1).normal(size=2000), [0.5, 0.5, 1, 0.5, -0.5, 1]
    groups, objectives = slow_gmm(x, start)
    assert len(objectives) == 1001
    assert_close(GMM(0, x, start)[2:], groups, tolerance=1e-7)
    assert not capsys.readouterr().out


def test_points_far_from_one_group_do_not_end_the_loop():
    groups = GMM(50, [-1, 0, 1, 99, 100, 101], [0.3, 98, 1, 0.7, 2, 1])[2:]
    assert_close(groups, [[0.5, 0.5], [100, 0], [np.sqrt(2 / 3)] * 2])


def test_a_group_of_weight_zero_is_kept_and_the_other_is_fitted():
    P, _, *groups = GMM(5, X, [0, 5, 1, 1, 0, 1])
    assert P == 0
    assert_close(groups, [[0, 1], [5, 2.5], [1, np.std(X)]])


@pytest.mark.parametrize("lone", [[50], [0.1 + 50] * 3])
def test_a_collapse_from_a_given_start_is_an_error(lone):
    with pytest.raises(mhmm.CollapseError, match="collapsed onto one value of X"):
        GMM(0, X + lone, [0.5, 49, 1, 0.5, 2, 2])


def test_posteriors_come_in_the_shape_of_score():
    expected = np.array([0.02299, 0.5, 0.97701])
    for shape in [(3,), (1, 3), (3, 1)]:
        P, F = GMM(np.reshape([2, 2.5, 3], shape), X, START)[:2]
        assert_close([P, F], np.reshape([expected, 1 - expected], (2, *shape)), tolerance=1e-5)
    assert GMM([], X, START)[0].shape == (0,)
    P, F = GMM(100, X, START)[:2]
    assert (np.shape(P), P) == ((), 1)
    assert 0 <= F < 1e-300


def test_x_may_be_a_column_and_have_gaps():
    column = np.array([*X, np.nan])[:, None]
    assert_close(GMM(2, column, START)[2:], GMM(2, X, START)[2:])


def test_a_shift_changes_only_the_means():
    P, _, pri, mu, sigma = GMM(1e8 + 2, np.add(X, 1e8), [0.5, 1e8 + 5, 1, 0.5, 1e8, 1])
    expected = GMM(2, X, START)
    assert_close(P, expected[0], tolerance=1e-6)
    assert_close([pri, mu - 1e8, sigma], expected[2:], tolerance=1e-6)


@pytest.mark.parametrize("sign", [1, -1e-6])
def test_without_a_start_the_higher_group_comes_first(sign):
    rng = np.random.default_rng(0)
    x = np.concatenate([rng.normal(55, 8, 700), rng.normal(85, 5, 300)])
    expected, _ = slow_gmm(x, [0.3, 85, 5, 0.7, 55, 8])
    _, _, pri, mu, sigma = GMM(0, sign * x)
    assert mu[0] > mu[1]
    found = np.array([pri, mu / sign, sigma / abs(sign)])
    assert_close(found[:, :: int(np.sign(sign))], expected, tolerance=1e-3)


def test_without_a_start_a_group_of_equal_values_gets_a_floor():
    x = np.append(np.random.default_rng(0).normal(60, 10, 70).round(), [100] * 30)
    P, _, pri, mu, sigma = GMM([100, 60], x)
    assert_close([P, pri, mu], [[1, 0], [0.3, 0.7], [100, x[:70].mean()]], tolerance=1e-2)
    assert 0 < sigma[0] < 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.inf, X, START), "^score"),
        ((0, [X, X], START), "^X"),
        ((0, [], START), "^X"),
        ((0, [1, 1, np.nan]), "^X needs"),
        ((0, [1, 2, np.inf], START), r"^X\[2\]"),
        ((0, X, START[:5]), "^parameter"),
        ((0, X, [-1, 5, 1, 2, 0, 1]), "weights in parameter"),
        ((0, X, [0, 5, 1, 0, 0, 1]), "weights in parameter"),
        ((0, X, [1, 5, 0, 1, 0, 1]), "deviations in parameter"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        GMM(*arguments)
