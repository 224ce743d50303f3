"""mhmm.mixture beside scikit-learn."""

import inspect

import numpy as np
import pandas as pd
import pytest
import sklearn.mixture
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils.estimator_checks import parametrize_with_checks

from adapters.cases import KINDS, D, agreement, covariances, regimes
from mhmm.mixture import GaussianMixture

every_kind = pytest.mark.parametrize("kind", KINDS)
FITTED = ("weights_", "means_", "covariances_", "precisions_", "precisions_cholesky_")


def pair(kind, **arguments):
    """Return both estimators with the same start, and points from three clusters."""
    rng = np.random.default_rng(0)
    centres = rng.normal(0, 2, (3, D))
    X = centres[rng.integers(3, size=400)] + rng.normal(size=(400, D))
    arguments |= {
        "covariance_type": kind,
        "weights_init": [0.2, 0.3, 0.5],
        "means_init": centres + 0.5,
        "precisions_init": covariances(rng, kind, (3,)),
    }
    return GaussianMixture(3, **arguments), sklearn.mixture.GaussianMixture(3, **arguments), X


@parametrize_with_checks([GaussianMixture(), GaussianMixture(2, covariance_type="diag")])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_arguments_and_public_names_are_scikit_learns():
    ours, theirs, X = pair("full")
    wanted, got = (inspect.signature(type(m)).parameters for m in (theirs, ours))
    assert list(got) == list(wanted)
    assert [name for name in got if got[name].default != wanted[name].default] == ["reg_covar"]
    assert {name for name in dir(theirs.fit(X)) if name[0] != "_"} <= set(dir(ours.fit(X)))


@every_kind
@pytest.mark.parametrize("arguments", [{}, {"reg_covar": 0, "tol": 1e-7}, {"reg_covar": 0.1}])
def test_a_fit_from_the_same_start_agrees(kind, arguments):
    ours, theirs, X = pair(kind, **arguments)
    assert_array_equal(ours.fit_predict(X), theirs.fit_predict(X))
    assert (ours.n_iter_, ours.converged_) == (theirs.n_iter_, True)
    for name in (*FITTED, "lower_bound_", "lower_bounds_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), 1e-9, 1e-12, strict=True)
    for method in ("score", "score_samples", "predict_proba", "aic", "bic"):
        got, wanted = (getattr(model, method)(X + 1) for model in (ours, theirs))
        assert_allclose(got, wanted, 1e-9, 1e-12, strict=True)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_warm_starts_agree_step_by_step():
    ours, theirs, X = pair("diag", warm_start=True, max_iter=1)
    for _ in range(8):
        assert ours.fit(X).converged_ == theirs.fit(X).converged_
        assert ours.lower_bound_ == pytest.approx(theirs.lower_bound_, rel=1e-11)
    assert ours.converged_


def test_running_out_of_iterations_warns_unless_none_were_asked_for(capsys):
    ours, _, X = pair("full", max_iter=2, verbose=1, verbose_interval=2)
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        assert not ours.fit(X).converged_
    assert capsys.readouterr().out.count("mean log-likelihood") == 1
    assert_array_equal(ours.set_params(max_iter=0).fit(X).means_, ours.means_init)


@every_kind
@pytest.mark.parametrize("init_params", ["kmeans", "k-means++", "random", "random_from_data"])
def test_every_start_finds_two_clusters(kind, init_params):
    X, truth = regimes()
    mixture = GaussianMixture(2, covariance_type=kind, init_params=init_params, random_state=0)
    assert agreement(mixture.set_params(n_init=10).fit_predict(X), truth) > 0.99


def test_more_starts_never_give_a_worse_fit():
    X = np.random.default_rng(0).uniform(size=(300, 3))
    bounds = [GaussianMixture(6, n_init=n, random_state=0).fit(X).lower_bound_ for n in (1, 3, 9)]
    assert bounds == sorted(bounds)


def test_given_means_keep_their_order():
    X, truth = regimes()
    labels = GaussianMixture(2, means_init=[[4, 4], [1, 1]]).fit_predict(X)
    assert np.mean(labels != truth) > 0.99


def test_the_default_finds_the_optimum_that_scikit_learns_misses(shared_data):
    X = pd.read_csv(shared_data / "faithful.csv")[["eruptions", "waiting"]]
    for seed in range(5):
        mixture = GaussianMixture(3, covariance_type="tied", random_state=seed).fit(X)
        assert mixture.score(X) * len(X) > -1127


@every_kind
def test_small_units_keep_their_variances(kind):
    X, _ = regimes()
    mixture = GaussianMixture(2, covariance_type=kind, random_state=0)
    large, small = (mixture.fit(X * unit).covariances_ / unit**2 for unit in (1, 2.0**-17))
    assert_allclose(small, large, atol=2e-3)


def test_a_collapse_and_missing_values_give_a_usable_model():
    X, truth = regimes(n_features=3)
    X[:, 2], X[::7, 0] = 1, np.nan
    for init_params in ("kmeans", "random"):
        mixture = GaussianMixture(2, reg_covar=0, init_params=init_params, random_state=0, n_init=5)
        assert agreement(mixture.fit_predict(X), truth) > 0.98


@every_kind
def test_attributes_can_be_assigned_and_edited_in_place(kind):
    _, theirs, X = pair(kind)
    ours = GaussianMixture(3, covariance_type=kind)
    with pytest.raises(NotFittedError):
        ours.score(X)
    theirs.fit(X)
    for name in FITTED:
        setattr(ours, name, getattr(theirs, name).copy())
    assert ours.score(X) == pytest.approx(theirs.score(X))
    ours.means_[0] += 1
    theirs.means_[0] += 1
    assert ours.score(X) == pytest.approx(theirs.score(X))


def test_samples_come_sorted_by_component():
    ours, _, X = pair("full", random_state=0)
    points, labels = ours.fit(X).sample(20_000)
    assert (np.diff(labels) >= 0).all()
    assert_allclose(np.bincount(labels) / 20_000, ours.weights_, atol=0.02)
    assert_allclose([points[labels == k].mean(axis=0) for k in range(3)], ours.means_, atol=0.06)


@pytest.mark.parametrize(
    "arguments",
    [
        {"n_components": 0},
        {"n_components": 401},
        {"covariance_type": "tied-state"},
        {"tol": -1},
        {"reg_covar": -1},
        {"max_iter": -1},
        {"n_init": 0},
        {"init_params": "best"},
        {"weights_init": [0.5, 0.5, 0.5]},
        {"means_init": np.zeros((3, D + 1))},
        {"precisions_init": -np.tile(np.eye(D), (3, 1, 1))},
        {"precisions_init": np.tile(np.tri(D), (3, 1, 1))},
    ],
)
def test_a_bad_argument_is_named(arguments):
    ours, _, X = pair("full")
    with pytest.raises(ValueError, match=next(iter(arguments))):
        ours.set_params(**arguments).fit(X)


def test_infinities_and_columns_in_another_order_are_refused():
    table = pd.DataFrame(regimes()[0], columns=["a", "b"])
    with pytest.raises(ValueError, match="same order"):
        GaussianMixture().fit(table).score(table[["b", "a"]])
    with pytest.raises(ValueError, match="inf"):
        GaussianMixture().fit(table.to_numpy()).score(np.array([[0, np.inf]]))
