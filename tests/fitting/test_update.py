"""The M-step against its formulas, written out on the frames."""

import itertools
import pickle

import numpy as np
import pytest
from scipy import stats

import mhmm
import reference
from fitting.awkward import KINDS
from mhmm import _core
from mhmm.em import MStep

FIELDS = ("start", "transitions", "weights", "means", "covariances")


def example(kind, seed=0):
    rng = np.random.default_rng(seed)
    transitions = rng.dirichlet(np.full(3, 5), 3)
    covariances = {"spherical": np.full((3, 2), 2.0), "diag": rng.uniform(1, 3, (3, 2, 2))}.get(
        kind, np.broadcast_to([[2, 0.5], [0.5, 1]], (3, 2, 2, 2))
    )
    weights, means = rng.dirichlet([5, 5], 3), rng.normal(size=(3, 2, 2))
    model = mhmm.Model(transitions[0], transitions, weights, means, covariances, covariance=kind)
    return model, rng.normal(0.5, 1.5, (6, 40, 2))


def by_hand(model, data, kind, fixed=(), priors=None):
    zero = dict.fromkeys((*FIELDS[:4], "mean_count", "scatter", "covariance_count"), 0.0)
    p = zero | (priors or {})
    sums = model.statistics(data)
    x = data.reshape(-1, 2)
    r = model.component_posteriors(data).reshape(len(x), 3, 2)
    n = r.sum(axis=0)
    rows = {"start": sums.start, "transitions": sums.transitions, "weights": n}
    new = {name: (c + p[name]) / (c + p[name]).sum(-1, keepdims=True) for name, c in rows.items()}
    pull = p["mean_count"] * np.broadcast_to(p["means"], model.means.shape)
    new["means"] = (np.einsum("tqm,td->qmd", r, x) + pull) / (n + p["mean_count"])[..., None]
    means = model.means if "means" in fixed else new["means"]
    offsets, apart = x[:, None, None] - means, means - p["means"]
    scatter = np.einsum("tqm,tqmd,tqme->qmde", r, offsets, offsets) + p["scatter"] * np.eye(2)
    scatter += p["mean_count"] * apart[..., :, None] * apart[..., None, :]
    axes = {"tied": (0, 1), "tied-state": (1,)}.get(kind, ())
    count = (n + p["covariance_count"]).sum(axes, keepdims=True)[..., None, None]
    full = np.broadcast_to(scatter.sum(axes, keepdims=True) / count, scatter.shape)
    diagonal = full.diagonal(axis1=2, axis2=3)
    new["covariances"] = {"diag": diagonal, "spherical": diagonal.mean(axis=2)}.get(kind, full)
    return {name: getattr(model, name) if name in fixed else new[name] for name in FIELDS}


def assert_fields(model, expected):
    for name in FIELDS:
        np.testing.assert_allclose(getattr(model, name), expected[name], rtol=1e-10, err_msg=name)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("regularize", [True, False])
def test_every_subset_of_fixed_parameters_gives_the_exact_update(kind, regularize):
    model, data = example(kind)
    for chosen in itertools.product([False, True], repeat=5):
        fixed = list(itertools.compress(FIELDS, chosen))
        updated = model.update(model.statistics(data), fixed=fixed, regularize=regularize)
        assert_fields(updated, by_hand(model, data, kind, fixed))
        assert updated.covariance == kind


@pytest.mark.parametrize(("old", "new"), list(itertools.permutations(KINDS, 2)))
def test_an_update_can_change_the_covariance_kind(old, new):
    model, data = example(old)
    result = mhmm.fit(data, init=model, covariance=new, max_iter=1)
    assert result.model.covariance == new
    assert_fields(result.model, by_hand(model, data, new))


PRIORS = {
    "start": 2.0,
    "transitions": np.arange(9.0).reshape(3, 3),
    "weights": np.array([1.0, 4.0]),
    "means": np.array([3.0, -1.0]),
    "mean_count": 5.0,
    "scatter": 7.0,
    "covariance_count": 3.0,
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("fixed", [(), ("means",)])
def test_priors_add_their_pseudo_counts(kind, fixed):
    model, data = example(kind)
    updated = model.update(model.statistics(data), priors=mhmm.Priors(**PRIORS), fixed=fixed)
    assert_fields(updated, by_hand(model, data, kind, fixed, PRIORS))


@pytest.mark.parametrize("kind", KINDS)
def test_the_update_maximises_the_expected_log_posterior(kind):
    model, data = example(kind)
    sums, step = model.statistics(data), MStep(priors=mhmm.Priors(**PRIORS))
    best = step(model, sums)

    def value(candidate):
        return _core.expected_log_likelihood(candidate._core, sums) + step.log_prior(candidate)

    for name, share in itertools.product(FIELDS, [-0.01, 0.01]):
        moved = (1 - share) * getattr(best, name) + share * getattr(model, name)
        assert value(best.replace(**{name: moved})) < value(best)


@pytest.mark.parametrize("kind", KINDS)
def test_the_expected_log_likelihood_is_the_weighted_sum_of_logs(kind):
    model, data = example(kind)
    other, _ = example(kind, seed=1)
    sums, r = model.statistics(data), model.component_posteriors(data)
    expected = sums.start @ np.log(other.start) + np.sum(
        sums.transitions * np.log(other.transitions)
    )
    for q, m in np.ndindex(3, 2):
        logs = stats.multivariate_normal(other.means[q, m], other.full_covariances[q, m]).logpdf(
            data
        )
        expected += np.sum(r[..., q, m] * (logs + np.log(other.weights[q, m])))
    assert _core.expected_log_likelihood(other._core, sums) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(
    ("kind", "n_covariance"),
    [("spherical", 6), ("diag", 12), ("full", 18), ("tied", 3), ("tied-state", 9)],
)
def test_only_free_parameters_count(kind, n_covariance):
    model, data = example(kind)
    assert model.n_parameters == 2 + 6 + 3 + 12 + n_covariance
    chain = model.replace(start=[1, 0, 0], transitions=[[0.5, 0.5, 0], [0, 0.5, 0.5], [0, 0, 1]])
    assert mhmm.fit(data, init=chain, fixed="means", max_iter=1).n_parameters == 5 + n_covariance


@pytest.mark.parametrize("kind", ["diag", "full"])
@pytest.mark.parametrize("offset", [0, 1e8])
def test_statistics_about_different_centres_add_without_cancellation(kind, offset):
    rng = np.random.default_rng(0)
    parts = [offset + rng.normal(size=(n, 2)) for n in (30, 50, 20)]
    unit = np.ones(2) if kind == "diag" else np.eye(2)
    models = [mhmm.Model([1], [[1]], [[1]], [[[offset + m, offset]]], [[unit]]) for m in (0, 1, -2)]
    total = sum(
        pickle.loads(pickle.dumps(m.statistics(x))) for m, x in zip(models, parts, strict=True)
    )
    means, covariances = reference.means_and_covariances(models[0].statistics(parts))
    updated = models[0].update(total)
    np.testing.assert_allclose(updated.means, means, rtol=1e-12)
    np.testing.assert_allclose(updated.covariances, covariances, rtol=1e-7)
    np.testing.assert_allclose(models[0].update(3 * total).covariances, updated.covariances)
    assert (3 * total).n_frames == 300


def test_shards_that_are_each_constant_add_up_to_a_feature_that_varies():
    model = mhmm.Model([1], [[1]], [[1]], [[[0]]], [[1]])
    total = model.statistics([2.0, 2.0]) + model.statistics([8.0, 8.0])
    assert model.update(total).covariances == pytest.approx(9)


def test_statistics_that_do_not_suit_the_model_are_refused():
    model, data = example("diag")
    single = mhmm.Model([1], [[1]], [[1]], [[[0, 0]]], [[1]])
    with pytest.raises(ValueError, match="statistics are for 1 states"):
        model.update(single.statistics(data))
    with pytest.raises(ValueError, match="different shapes"):
        model.statistics(data) + single.statistics(data)
    with pytest.raises(ValueError, match="needs full second moments"):
        model.update(model.statistics(data), covariance="full")
