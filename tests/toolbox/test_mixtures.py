"""The toolbox's plain mixtures: starts, the M-step and EM."""

import numpy as np
import pytest

from engine.checks import assert_close
from mhmm import matlab


@pytest.fixture
def clusters():
    rng = np.random.default_rng(0)
    return [rng.normal([[0], [0]], 1, (2, 70)), rng.normal([[30], [40]], 2, (2, 30))]


def of_kind(matrix, cov_type):
    identity = np.eye(len(matrix))
    spherical = identity * matrix.trace() / len(matrix)
    return {"full": matrix, "diag": matrix * identity, "spherical": spherical}[cov_type]


@pytest.mark.parametrize("offset", [0, 1e8])
@pytest.mark.parametrize("cov_type", ["full", "diag", "spherical", "tied"])
def test_a_kmeans_start_describes_the_clusters(clusters, cov_type, offset):
    mu, Sigma, weights = matlab.mixgauss_init(2, np.hstack(clusters) + offset, cov_type, seed=0)
    means = np.column_stack([c.mean(axis=1) for c in clusters])
    matrices = np.dstack([np.cov(c, bias=True) for c in clusters])
    expected = {
        "full": matrices,
        "diag": matrices * np.eye(2)[..., None],
        "spherical": np.dstack([np.eye(2) * (np.diff(means) ** 2).sum()] * 2),
        "tied": np.dstack([matrices @ [0.7, 0.3]] * 2),
    }
    order = np.argsort(mu[0])
    assert_close(mu[:, order] - offset, means, tolerance=1e-6)
    assert_close(Sigma[..., order], expected[cov_type], tolerance=1e-6)
    assert_close(weights[order], [0.7, 0.3])


def test_kmeans_makes_five_rounds_from_the_frames_that_rnd_picks():
    data = np.random.default_rng(1).normal(size=(2, 500))
    centres = matlab.mixgauss_init(6, data, "full", "rnd", seed=3)[0]
    for _ in range(5):
        nearest = ((data[:, None] - centres[..., None]) ** 2).sum(axis=0).argmin(axis=0)
        centres = np.column_stack([data[:, nearest == k].mean(axis=1) for k in range(6)])
    assert_close(matlab.mixgauss_init(6, data, seed=3)[0], centres)


def test_flat_clusters_get_one_added():
    line = np.array([[0.1, 0.2, 0.7], [0.3, 0.6, 2.1], [0.1, 0.1, 0.1]])
    matrix = np.cov(line, bias=True)
    assert_close(matlab.mixgauss_init(1, line, "full")[1][..., 0], matrix + np.eye(3))
    expected = np.diag(matrix.diagonal()) + np.diag([0, 0, 1])
    assert_close(matlab.mixgauss_init(1, line, "diag")[1][..., 0], expected)
    assert_close(
        matlab.mixgauss_init(1, line, "spherical")[1][..., 0], of_kind(matrix, "spherical")
    )


@pytest.mark.parametrize("method", ["kmeans", "rnd"])
@pytest.mark.parametrize("cov_type", ["full", "diag", "spherical"])
def test_a_start_is_usable_on_repeated_constant_and_missing_values(cov_type, method):
    data = np.array([[0.1] * 30 + [0.7, np.nan], [0.3] * 32])
    for n_mix in (2, 3):
        mu, Sigma, weights = matlab.mixgauss_init(n_mix, data, cov_type, method, seed=0)
        assert np.isfinite(matlab.mhmm_logprob(data, 1, 1, mu[:, None], Sigma, weights)[0])
        assert n_mix == 3 or sorted(mu[0]) == pytest.approx([0.1, 0.7])


def test_a_random_start_pools_the_sequences():
    cube = np.random.default_rng(2).normal(size=(2, 5, 3))
    mu, Sigma, weights = matlab.mixgauss_init(15, cube, "spherical", "rnd")
    assert sorted(mu.T.tolist()) == sorted(cube.reshape(2, -1).T.tolist())
    assert_close(Sigma[..., 14], np.diag(cube.var(axis=(1, 2), ddof=1) / 2))
    assert_close(weights, np.full(15, 1 / 15))
    with pytest.raises(ValueError, match="at least 16 frames"):
        matlab.mixgauss_init(16, cube)
    with pytest.raises(ValueError, match=r"^method"):
        matlab.mixgauss_init(2, cube, "full", "best")


def test_mixgauss_em_keeps_the_smaller_component():
    rng = np.random.default_rng(0)
    data = np.concatenate([rng.normal(0, 1, 1400), rng.normal(3, 1, 600)])
    mu, Sigma, prior = matlab.mixgauss_em(data, 2, max_iter=100, thresh=1e-7, seed=0)
    order = np.argsort(mu[0])
    found = [prior[order], mu[0, order], Sigma[0, 0, order]]
    assert_close(found, [[0.7, 0.3], [0, 3], [1, 1]], tolerance=0.08)


@pytest.mark.parametrize("cov_type", ["full", "diag", "spherical"])
def test_mixgauss_em_is_mhmm_em_with_one_state(clusters, cov_type, capsys):
    data, start = np.hstack(clusters), np.array([[0, 1, 20], [1, 0, 50]])
    actual = matlab.mixgauss_em(data, 3, MU=start, cov_type=cov_type)
    assert not capsys.readouterr().out
    halves = np.diag(data.var(axis=1, ddof=1) / 2)
    *_, mu, Sigma, mixmat = matlab.mhmm_em(
        data, 1, 1, start[:, None], halves, [1 / 3] * 3, thresh=1e-2, cov_type=cov_type
    )
    for got, wanted in zip(actual, (mu[:, 0], Sigma[:, :, 0], mixmat[0]), strict=True):
        assert_close(got, wanted)


def test_mixgauss_em_takes_cov_prior_and_prunes_without_renormalising(clusters):
    added = np.dstack([[[2, 1], [1, 2]], np.eye(2)])
    options = {"mu": [[0, 30], [0, 40]], "Sigma": 1, "cov_prior": added, "max_iter": 1}
    mu, Sigma, prior = matlab.mixgauss_em(np.hstack(clusters), 2, prune_thresh=0.5, **options)
    assert_close(mu, clusters[0].mean(axis=1, keepdims=True))
    assert_close(Sigma[..., 0], np.cov(clusters[0], bias=True) + added[..., 0])
    assert_close(prior, [0.7])
    with pytest.raises(ValueError, match=r"^cov_prior must hold diagonal"):
        matlab.mixgauss_em(np.hstack(clusters), 2, cov_type="diag", **options)


@pytest.mark.parametrize(
    ("cov_type", "form"), [("full",) * 2, ("diag",) * 2, ("spherical", "full")]
)
def test_one_component_is_the_sample_mean_and_covariance(clusters, cov_type, form):
    mu, Sigma, prior = matlab.mixgauss_em(clusters[1], 1, cov_type=cov_type)
    assert_close(mu, clusters[1].mean(axis=1, keepdims=True))
    assert_close(Sigma, of_kind(np.cov(clusters[1]), form)[..., None])
    assert_close(prior, [1])


@pytest.mark.parametrize("cov_type", ["full", "diag", "spherical"])
def test_the_m_step_from_raw_sums(clusters, cov_type):
    data = np.hstack(clusters)
    shares = np.random.default_rng(3).random((6, 100)) ** 8
    shares[4] = 0
    w, Y, YY = shares.sum(axis=1), data @ shares.T, np.einsum("it,jt,kt->ijk", data, data, shares)
    mu, Sigma = matlab.mixgauss_Mstep(w, Y, YY, YY.trace(), cov_type=cov_type)
    assert_close(mu[:, 1], np.average(data, axis=1, weights=shares[1]))
    matrix = of_kind(np.cov(data, aweights=shares[1], bias=True), cov_type)
    assert_close(Sigma[..., 1], matrix + 0.01 * np.eye(2))
    assert_close(mu[:, 4], [0, 0])
    assert_close(Sigma[..., 4], 0.01 * np.eye(2))

    by_state = [sums.reshape(*sums.shape[:-1], 3, 2) for sums in (w, Y, YY)]
    added = np.dstack([0.5 * np.eye(2)] * 6)
    mu, Sigma = matlab.mixgauss_Mstep(*by_state, [], cov_type=cov_type, cov_prior=added)
    assert (mu.shape, Sigma.shape) == ((2, 3, 2), (2, 2, 3, 2))
    assert_close(Sigma[..., 0, 1], matrix + 0.5 * np.eye(2))


def test_the_m_step_names_sums_that_do_not_fit():
    with pytest.raises(ValueError, match=r"^YY must have shape"):
        matlab.mixgauss_Mstep([1, 1], np.ones((3, 2)), np.ones((3, 3)), None)
    with pytest.raises(ValueError, match=r"^w must not be negative"):
        matlab.mixgauss_Mstep(-1, 1, 1, 1)
