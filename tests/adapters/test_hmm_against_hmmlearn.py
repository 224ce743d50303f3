"""The same calls on the same parameters, in mhmm.hmm and in hmmlearn."""

import inspect

import hmmlearn.hmm
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from adapters.cases import CLASSES, KINDS, LENGTHS, D, M, Q, covariances, pair
from mhmm import hmm

every_class = pytest.mark.parametrize("name", CLASSES)
every_kind = pytest.mark.parametrize("kind", KINDS)


def assert_same(ours, theirs, *names):
    for name in names:
        expected = getattr(theirs, name)
        if name == "covars_" and len(expected) == Q * D:  # its fitted spherical ones are repeated
            expected = expected[::D]
        assert getattr(ours, name).shape == expected.shape
        assert_allclose(getattr(ours, name), expected, rtol=1e-9, atol=1e-11, err_msg=name)


@every_class
def test_arguments_have_the_same_order_and_all_but_the_unit_dependent_defaults(name):
    ours, theirs = (inspect.signature(getattr(m, name)).parameters for m in (hmm, hmmlearn.hmm))
    assert list(ours) == list(theirs)
    changed = {key for key in ours if ours[key].default != theirs[key].default}
    assert changed <= {"min_covar", "covars_prior"}


@every_class
def test_every_public_name_is_there(name):
    ours, theirs, X = pair(name, "full", n_iter=1)
    public = {key for key in dir(theirs.fit(X)) if not key.startswith("_")}
    assert public <= set(dir(ours.fit(X)))


@every_class
@every_kind
@pytest.mark.parametrize("lengths", [None, LENGTHS])
def test_scores_posteriors_and_paths_agree(name, kind, lengths):
    ours, theirs, X = pair(name, kind)
    score, posteriors = theirs.score_samples(X, lengths)
    assert ours.score(X, lengths) == pytest.approx(score, rel=1e-12)
    assert ours.score_samples(X, lengths)[0] == pytest.approx(score, rel=1e-12)
    assert_allclose(ours.predict_proba(X, lengths), posteriors, atol=1e-11)
    assert_array_equal(ours.predict(X, lengths), theirs.predict(X, lengths))
    for algorithm in ("viterbi", "map"):
        (got, path), (wanted, best) = (m.decode(X, lengths, algorithm) for m in (ours, theirs))
        assert got == pytest.approx(wanted, rel=1e-12)
        assert_array_equal(path, best)
    assert_allclose(ours.get_stationary_distribution(), theirs.get_stationary_distribution())
    assert_same(ours, theirs, "covars_")


@every_kind
@pytest.mark.parametrize("params", ["stmc", "mc", "st", "tm"])
def test_gaussian_em_steps_agree(kind, params):
    ours, theirs, X = pair("GaussianHMM", kind, covars_prior=0, n_iter=6, tol=0, params=params)
    for model in (ours, theirs):
        model.fit(X, LENGTHS)
    assert_same(ours, theirs, "startprob_", "transmat_", "means_", "covars_")
    assert_allclose(ours.monitor_.history, theirs.monitor_.history, rtol=1e-12)


def test_both_stop_at_the_same_iteration():
    ours, theirs, X = pair("GaussianHMM", "diag", covars_prior=0, n_iter=500)
    assert 2 < ours.fit(X).monitor_.iter == theirs.fit(X).monitor_.iter < 500
    assert ours.monitor_.converged
    assert_same(ours, theirs, "means_")


@every_kind
@pytest.mark.parametrize("arrays", [False, True])
def test_gaussian_em_steps_agree_under_priors(kind, arrays):
    rng = np.random.default_rng(3)
    scatter = covariances(rng, "diag" if kind == "spherical" else kind, (Q,))
    ours, theirs, X = pair(
        "GaussianHMM",
        kind,
        n_iter=3,
        tol=-np.inf,
        startprob_prior=rng.uniform(1, 4, Q) if arrays else 2,
        transmat_prior=rng.uniform(0.5, 9, (Q, Q)) if arrays else 0.5,
        means_prior=rng.normal(size=(Q, D)) if arrays else 1,
        means_weight=3,
        covars_prior=scatter if arrays else 0.7,
        covars_weight=11,
    )
    for model in (ours, theirs):
        model.fit(X, LENGTHS)
    assert_same(ours, theirs, "startprob_", "transmat_", "means_", "covars_")


def mixture_priors(kind):
    rng = np.random.default_rng(4)
    priors = {
        "weights_prior": [2, 5],
        "means_prior": rng.normal(size=(Q, M, D)),
        "means_weight": [1, 3],
    }
    if kind in ("full", "tied"):
        return priors | {"covars_prior": covariances(rng, kind, (Q, M)), "covars_weight": 3}
    return priors | {"covars_prior": 2, "covars_weight": covariances(rng, kind, (Q, M))}


@every_kind
@pytest.mark.parametrize("params", ["stwm", "stwc"])
def test_mixture_em_steps_agree_under_priors_unless_means_and_covariances_both_move(kind, params):
    priors = mixture_priors(kind)
    ours, theirs, X = pair("GMMHMM", kind, n_iter=3, tol=-np.inf, params=params, **priors)
    for model in (ours, theirs):
        model.fit(X, LENGTHS)
    assert_same(ours, theirs, "startprob_", "transmat_", "weights_", "means_", "covars_")


@every_kind
def test_a_mixture_of_one_trains_as_hmmlearns_gaussian_model(kind):
    """hmmlearn's GMMHMM does not: it sums about the old means, with a wrong spherical divisor."""
    _, theirs, X = pair("GaussianHMM", "full" if kind == "tied" else kind, covars_prior=0, n_iter=2)
    no_prior = {"covars_prior" if kind in ("full", "tied") else "covars_weight": 0}
    ours = hmm.GMMHMM(Q, covariance_type=kind, init_params="", n_iter=2, **no_prior)
    theirs.n_features = D
    variances = theirs.covars_.diagonal(0, 1, 2)
    forms = {"spherical": variances[:, :1], "diag": variances[:, None], "tied": theirs.covars_}
    ours.covars_ = forms.get(kind, theirs.covars_[:, None])
    ours.startprob_, ours.transmat_ = theirs.startprob_, theirs.transmat_
    ours.means_ = theirs.means_[:, None]
    assert ours.fit(X).score(X) == pytest.approx(theirs.fit(X).score(X), rel=1e-11)


@every_kind
def test_criteria_agree_but_for_the_weights_that_hmmlearn_leaves_out(kind):
    for name, uncounted in (("GaussianHMM", 0), ("GMMHMM", (Q - 1) * (M - 1))):
        ours, theirs, X = pair(name, kind)
        theirs.n_features = D
        assert ours.aic(X, LENGTHS) == pytest.approx(theirs.aic(X, LENGTHS) + 2 * uncounted)
        assert ours.bic(X) == pytest.approx(theirs.bic(X) + uncounted * np.log(len(X)))


def test_a_subclass_of_hmmlearns_monitor_decides_when_to_stop_and_sees_each_update():
    seen = []

    class Third(hmmlearn.base.ConvergenceMonitor):
        @property
        def converged(self):
            seen.append(ours.score(X))
            return self.iter == 3

    ours, _, X = pair("GaussianHMM", "diag")
    ours.monitor_ = Third(0, 50, False)
    ours.fit(X)
    assert len(seen) == 3
    assert_allclose(seen[:2], list(ours.monitor_.history)[1:], rtol=1e-12)


def test_verbose_lines_are_the_same(capsys):
    reports = []
    ours, theirs, X = pair("GaussianHMM", "diag", covars_prior=0, n_iter=3, verbose=True)
    for model in (ours, theirs):
        model.fit(X)
        reports.append(np.array([line.split() for line in capsys.readouterr().err.splitlines()]))
    assert_allclose(*(report.astype(float) for report in reports), atol=2e-8)


def test_a_list_of_vectors_is_a_list_of_frames():
    ours, theirs, X = pair("GaussianHMM", "diag")
    for form in (list(X[:5]), X[:5].tolist()):
        assert ours.score(form) == pytest.approx(theirs.score(form))
