"""What mhmm.hmm does beyond hmmlearn, or otherwise."""

import copy
import itertools
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit

from adapters.cases import CLASSES, KINDS, D, Q, agreement, estimator, pair, regimes
from mhmm import hmm

every_class = pytest.mark.parametrize("name", CLASSES)
every_kind = pytest.mark.parametrize("kind", KINDS)


def fresh(name, n_states=2, **arguments):
    sizes = {"n_mix": 2} if name == "GMMHMM" else {}
    return getattr(hmm, name)(n_states, **{"random_state": 0, **sizes, **arguments})


@every_class
@every_kind
def test_edits_in_place_take_effect(name, kind):
    ours, theirs, X = pair(name, kind)
    ours.score(X)
    ours.covars_[...] *= 2
    theirs.covars_ = 2 * (theirs._covars_ if name == "GaussianHMM" else theirs.covars_)
    assert ours.score(X) == pytest.approx(theirs.score(X), rel=1e-12)
    for attribute in ("startprob_", "transmat_", "means_", "weights_")[: 3 + (name == "GMMHMM")]:
        for model in (ours, theirs):
            values = getattr(model, attribute)
            values[...] = values[..., ::-1].copy()
        assert ours.score(X) == pytest.approx(theirs.score(X), rel=1e-12)


@every_class
@every_kind
def test_fitted_attributes_can_be_copied_to_another_model(name, kind):
    X, states = regimes()
    model = fresh(name, covariance_type=kind).fit(X)
    other = fresh(name, covariance_type=kind)
    for attribute in ("covars_", "startprob_", "transmat_", "means_", "weights_"):
        if hasattr(model, attribute):
            assert getattr(model, attribute).flags.writeable
            setattr(other, attribute, getattr(model, attribute))
    assert other.score(X) == model.score(X)
    assert agreement(model.predict(X), states) > 0.98
    assert name == "GMMHMM" or model.covars_.shape == (2, 2, 2)


def test_the_model_is_rebuilt_only_after_a_change():
    model = estimator(hmm, "GMMHMM", "full")
    first = model.to_model()
    assert model.to_model() is first
    model.means_[0, 0, 0] += 1
    assert model.to_model().means[0, 0, 0] == first.means[0, 0, 0] + 1


@pytest.mark.parametrize(
    ("attribute", "value", "message"),
    [
        ("startprob_", [0.5, 0.5, 0.5], "startprob_.*sum"),
        ("transmat_", np.eye(2), r"transmat_ must have shape \(3, 3\)"),
        ("means_", np.full((Q, D), np.nan), "means_"),
        ("means_", [[1], [1, 2]], "means_"),
        ("means_", np.zeros((Q, D + 1)), "covars_ must have shape"),
        ("covars_", -np.ones((Q, D)), "covars_"),
        ("covars_", np.ones((Q, D, D)), "covars_ must be diagonal"),
        ("covariance_type", "diagonal", "covariance_type"),
        ("algorithm", "best", "algorithm"),
    ],
)
def test_a_bad_attribute_is_named(attribute, value, message):
    model, _, X = pair("GaussianHMM", "diag")

    def assign_and_decode():
        setattr(model, attribute, value)
        model.decode(X)

    model.decode(X)
    with pytest.raises(ValueError, match=message):
        assign_and_decode()


def test_one_tied_matrix_cannot_be_edited_alone():
    model, _, X = pair("GaussianHMM", "tied")
    model.covars_[1] *= 2
    with pytest.raises(ValueError, match="covars_"):
        model.score(X)


@pytest.mark.parametrize(
    "arguments",
    [
        {"n_components": 0},
        {"n_mix": 0},
        {"n_iter": -1},
        {"min_covar": -1},
        {"implementation": "fast"},
        {"covariance_type": "round"},
        {"random_state": -1},
        {"transmat_prior": np.ones((5, 5))},
        {"covars_prior": [[[1, 2]]]},
    ],
)
def test_a_bad_argument_is_named_and_the_last_fit_is_kept(arguments):
    X, _ = regimes()
    model = fresh("GMMHMM").fit(X)
    means, history = model.means_.copy(), list(model.monitor_.history)
    with pytest.raises(ValueError, match=next(iter(arguments))):
        model.set_params(**arguments).fit(X + 1)
    assert_array_equal(model.means_, means)
    assert list(model.monitor_.history) == history


@every_class
def test_an_unfitted_model_says_what_it_lacks(name):
    model = fresh(name)
    model.transmat_ = np.array([[0.9, 0.1], [0.3, 0.7]])
    with pytest.raises(NotFittedError, match=r"startprob_.*covars_"):
        model.score([[0.0]])
    assert_allclose(model.get_stationary_distribution(), [0.75, 0.25])


def test_converged_is_false_when_the_iterations_run_out():
    model, _, X = pair("GaussianHMM", "diag", n_iter=2)
    assert model.fit(X).monitor_.iter == 2
    assert not model.monitor_.converged
    model.set_params(n_iter=900, tol=1e-5).fit(X)
    assert model.monitor_.converged
    assert abs(model.monitor_.history[-1] - model.monitor_.history[-2]) < 1e-5


@every_class
def test_the_default_fit_does_not_depend_on_units(name):
    X = np.random.default_rng(0).normal(size=(600, 1)) * (1 + 2 * regimes(600)[1][:, None])
    large, small = (fresh(name).fit(X * unit) for unit in (1, 2.0**-12))
    assert_allclose(small.covars_ * 2.0**24, large.covars_, rtol=1e-6)


@every_class
@every_kind
def test_a_constant_feature_and_a_point_mass_give_a_usable_model(name, kind):
    X, states = regimes()
    X = np.column_stack([(X + 20) * states[:, None], np.ones(len(X))])
    model = fresh(name, covariance_type=kind).fit(X)
    assert np.isfinite(model.score(X))
    assert agreement(model.predict(X), states) > 0.99


def test_textbook_updates_give_way_to_the_safeguards_on_a_collapse(caplog):
    X, states = regimes()
    model = fresh("GaussianHMM", covars_prior=0).fit(np.column_stack([X, np.zeros(len(X))]))
    assert agreement(model.predict(np.column_stack([X, np.zeros(len(X))])), states) > 0.98
    assert "feature 2" in caplog.text


@pytest.mark.parametrize("covars_prior", [None, 0])
def test_min_covar_is_a_floor(covars_prior):
    model = fresh("GaussianHMM", min_covar=1.5, covars_prior=covars_prior).fit(regimes()[0])
    assert_allclose(model.covars_.diagonal(0, 1, 2), 1.5, rtol=1e-3)


@pytest.mark.parametrize("skips", [0, 0.1])
def test_a_left_right_chain_gets_emissions_in_its_order(skips):
    rng = np.random.default_rng(0)
    levels, states = rng.normal(0, 3, (5, 6)), np.repeat(np.tile(np.arange(5), 8), 7)
    X = levels[states] + rng.normal(size=(len(states), 6))
    model = fresh("GaussianHMM", 5, init_params="mc")
    chain = np.eye(5) + np.eye(5, k=1) + skips * np.eye(5, k=2)
    model.startprob_, model.transmat_ = np.eye(5)[0], chain / chain.sum(axis=1, keepdims=True)
    assert np.mean(model.fit(X, [35] * 8).predict(X, [35] * 8) == states) > 0.99
    assert_array_equal(model.transmat_ != 0, chain != 0)


@pytest.mark.parametrize("first", [0, 1])
def test_given_means_or_starts_decide_the_numbering_of_the_states(first):
    X, states = regimes()
    by_means, by_start = (fresh("GaussianHMM", init_params="") for _ in range(2))
    by_means.means_ = [[1, 1], [4, 4]] if first == 0 else [[4, 4], [1, 1]]
    by_start.startprob_ = np.eye(2)[first]
    for model in (by_means, by_start):
        assert np.mean(model.fit(X).predict(X) == states ^ first) > 0.98


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
@pytest.mark.parametrize("known", ["transmat_", "covars_", "a ring's startprob_"])
def test_found_means_go_to_the_states_whose_given_parameters_suit_them(order, known):
    truth = hmm.GaussianHMM(3)
    truth.startprob_, truth.means_ = np.eye(3)[1], 15.0 * np.array(order)[:, None]
    truth.covars_ = [[0.2], [1], [4]]
    truth.transmat_ = np.array([[0.95, 0.03, 0.02], [0.1, 0.7, 0.2], [0.4, 0.3, 0.3]])
    names = [known]
    if known not in dir(truth):
        truth.transmat_ = 0.8 * np.eye(3) + 0.2 * np.roll(np.eye(3), 1, axis=1)
        names = ["startprob_", "transmat_"]
    model = fresh("GaussianHMM", 3, init_params="")
    for name in names:
        setattr(model, name, getattr(truth, name))
    assert_allclose(model.fit(truth.sample(600, 0)[0]).means_, truth.means_, atol=1)


def test_fit_leaves_fixed_attributes_and_the_callers_arrays_alone():
    model, _, X = pair("GMMHMM", "diag", params="mc")
    transitions, means, saved = model.transmat_, model.means_, model.means_.copy()
    model.fit(X)
    assert model.transmat_ is transitions
    assert_array_equal(means, saved)


def test_covariances_are_learnt_about_fixed_means():
    X, states = regimes()
    model = fresh("GaussianHMM", params="stc", init_params="stc", covars_prior=0, n_iter=50)
    model.means_ = np.array([[-1.0, -1.0], [106.0, 106.0]])
    X += 100 * states[:, None]
    expected = [np.mean((X[states == q] - model.means_[q]) ** 2, axis=0) for q in range(2)]
    assert_allclose(model.fit(X).covars_.diagonal(0, 1, 2), expected)


def test_criteria_count_neither_zeros_nor_fixed_parameters():
    model, _, X = pair("GaussianHMM", "diag", params="stm")
    model.startprob_ = [1, 0, 0]
    model.transmat_ = [[0.5, 0.5, 0], [0, 0.5, 0.5], [0, 0, 1]]
    assert model.aic(X) + 2 * model.score(X) == pytest.approx(2 * (2 + Q * D))


def test_a_probability_that_training_takes_to_zero_still_counts():
    X, states = regimes()
    X += 100 * states[:, None]
    model = fresh("GaussianHMM", covars_prior=0).fit(X)
    assert model.startprob_.min() == 0
    assert model.aic(X) + 2 * model.score(X) == pytest.approx(2 * (1 + 2 + 4 + 4))


@every_kind
def test_samples_follow_the_model(kind):
    model = estimator(hmm, "GaussianHMM", kind)
    X, states = model.sample(30_000, random_state=0)
    for state in range(Q):
        assert_allclose(X[states == state].mean(axis=0), model.means_[state], atol=0.08)
        assert_allclose(np.cov(X[states == state].T), model.covars_[state], atol=0.15)
        assert model.sample(3, random_state=0, currstate=state)[1][0] == state


def test_every_form_of_random_state_repeats():
    model = estimator(hmm, "GMMHMM", "diag")
    for make in (int, np.random.RandomState, np.random.default_rng, np.random.seed):
        first, again, other = (model.sample(5, make(seed))[0] for seed in (1, 1, 2))
        assert_array_equal(first, again)
        assert not np.array_equal(first, other)


def test_columns_are_matched_by_name_or_else_by_position():
    X = regimes()[0] * [1, 10]
    model = fresh("GaussianHMM").fit(pd.DataFrame(X, columns=["a", "b"]))
    swapped = pd.DataFrame(X[:, ::-1], columns=["b", "a"])
    for same in (swapped, pd.DataFrame(X, columns=["a", "c"]), pd.DataFrame(X)):
        assert model.score(same) == model.score(X)
    with pytest.raises(ValueError, match="lacks the features"):
        model.score(swapped.rename(columns={"a": "c"}))
    before = model.score(X)
    assert model.set_params(init_params="").fit(swapped).score(X) == pytest.approx(before, abs=0.1)


@every_class
def test_pickles_copies_and_clones(name):
    X, _ = regimes()
    model = fresh(name).fit(X)
    score = model.score(X)
    for twin in (pickle.loads(pickle.dumps(model)), copy.deepcopy(model), clone(model).fit(X)):
        assert twin.get_params() == model.get_params()
        assert twin.score(X) == score
        twin.means_ += 1
        assert twin.score(X) < score == model.score(X)


def test_a_grid_search_finds_two_states():
    grid = GridSearchCV(fresh("GaussianHMM"), {"n_components": [1, 2]}, cv=TimeSeriesSplit(2))
    assert grid.fit(regimes()[0]).best_params_ == {"n_components": 2}


def test_it_works_without_scikit_learn():
    program = """
import pickle, sys
sys.modules.update(dict.fromkeys(["sklearn", "scipy", "narwhals"]))
from mhmm import hmm
X = [[0.1], [-0.2], [0.3], [0.0], [5.1], [4.8], [5.3], [4.9]]
model = pickle.loads(pickle.dumps(hmm.GaussianHMM(2, random_state=0).fit(X)))
print(*sorted(model.means_.ravel().round()))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout.split() == ["0.0", "5.0"], done.stderr
