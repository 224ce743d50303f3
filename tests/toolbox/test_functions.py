"""Densities, recursions, sampling and conversion in the toolbox's layout."""

import numpy as np
import pytest

import reference
from engine.checks import assert_close
from mhmm import matlab


@pytest.fixture
def model():
    return reference.random_model(np.random.default_rng(0), 3, 2, 4, "full")


@pytest.fixture
def x(model):
    return reference.random_sequences(np.random.default_rng(1), model, [7])[0]


@pytest.mark.parametrize("kind", reference.KINDS)
def test_conversion_keeps_the_parameters(kind):
    model = reference.random_model(np.random.default_rng(0), 3, 2, 4, kind)
    arrays = matlab.from_model(model)
    assert np.array_equal(arrays[2][:, 2, 1], model.means[2, 1])
    assert np.array_equal(arrays[3][:, :, 2, 1], model.full_covariances[2, 1])
    back = matlab.to_model(*arrays)
    assert back.covariance == ("full" if model.covariances.ndim == 4 else "diag")
    assert all(map(np.array_equal, matlab.from_model(back), arrays, strict=True))


def test_shared_covariances_become_tied(model):
    *start, Sigma, mixmat = matlab.from_model(model)
    assert matlab.to_model(*start, Sigma[..., 0], mixmat).covariance == "tied-state"
    assert matlab.to_model(*start, Sigma[..., 0, 0], mixmat).covariance == "tied"


def test_end_factors_are_not_dropped_quietly(model):
    with pytest.raises(ValueError, match="end"):
        matlab.from_model(model.replace(end=[0, 0, 1]))


def test_fortran_ordered_data_is_not_copied():
    cube = np.zeros((3, 20, 2), order="F")
    assert np.shares_memory(matlab.sequences_from_toolbox(cube).frames, cube)
    assert np.shares_memory(next(iter(matlab.sequences_from_toolbox([cube[..., 0]]))), cube)


def test_mixgauss_prob_gives_densities_or_their_logs(model, x):
    emissions, expected = matlab.from_model(model)[2:], reference.infer(model, x)
    logs = matlab.mixgauss_prob(x.T, *emissions, log=True)
    assert_close(logs[0], expected.state_log_densities.T)
    assert_close(logs[1], expected.log_densities.transpose(1, 2, 0))
    for plain, logged in zip(matlab.mixgauss_prob(x.T, *emissions), logs, strict=True):
        assert_close(np.log(plain), logged)


def test_a_slice_of_one_frame_is_a_column(model, x):
    emissions = matlab.from_model(model)[2:]
    B, _ = matlab.mixgauss_prob(x.T, *emissions)
    assert_close(matlab.mixgauss_prob(x.T[:, 2], *emissions)[0], B[:, 2:3])


def test_data_that_is_already_converted_is_taken(model, x):
    cells, arrays = [x[:3].T, x[3:].T], matlab.from_model(model)
    loglik, _ = matlab.mhmm_logprob(matlab.sequences_from_toolbox(cells), *arrays)
    assert loglik == matlab.mhmm_logprob(cells, *arrays)[0]


def test_a_column_of_means_is_one_gaussian():
    B, B2 = matlab.mixgauss_prob(np.zeros((39, 1)), np.zeros(39), 0.01, log=True)
    assert (B.shape, B2.shape) == ((1, 1), (1, 1, 1))
    assert B.item() == pytest.approx(53.96, abs=0.01)


def test_mhmm_logprob_sums_the_sequences_and_lists_the_impossible(model, x):
    arrays = matlab.from_model(model)
    loglik, errors = matlab.mhmm_logprob([x.T, x[:2].T], *arrays, threads=1)
    assert_close(loglik, sum(reference.infer(model, part).log_likelihood for part in (x, x[:2])))
    assert errors.tolist() == []
    loglik, errors = matlab.mhmm_logprob([x.T, 1e200 * x.T], *arrays)
    assert (loglik, errors.tolist()) == (-np.inf, [1])


@pytest.mark.parametrize("which", range(5))
def test_mhmm_logprob_sees_edits_in_place(model, x, which):
    arrays = matlab.from_model(model)
    before = matlab.mhmm_logprob(x.T, *arrays)[0]
    arrays[which][...] = arrays[which][..., ::-1].copy()
    after = matlab.mhmm_logprob(x.T, *arrays)[0]
    assert after != before
    assert_close(after, reference.infer(matlab.to_model(*arrays), x).log_likelihood)


def test_mhmm_logprob_tells_a_matrix_from_its_transpose():
    transmat = np.array([[0.1, 0.9, 0], [0, 0.1, 0.9], [0.9, 0, 0.1]])
    a, b = (
        matlab.mhmm_logprob([0, 5], [1, 0, 0], A, [[0, 5, 9]], 1)[0] for A in (transmat, transmat.T)
    )
    assert a > b + 5


@pytest.mark.parametrize("log", [False, True])
@pytest.mark.parametrize("length", [1, 7])
def test_fwdback_matches_enumeration(model, x, length, log):
    prior, transmat, mu, Sigma, mixmat = matlab.from_model(model)
    B, B2 = matlab.mixgauss_prob(x[:length].T, mu, Sigma, mixmat, log=log)
    results = matlab.fwdback(prior, transmat, B, obslik2=B2, mixmat=mixmat, log=log)
    slow = reference.infer(model, x[:length])
    listed = reference.enumerate_paths(model, slow.state_log_densities)
    expected = (
        slow.filter.T,
        slow.backward.T,
        listed.posteriors.T,
        listed.log_likelihood,
        listed.pairs.transpose(1, 2, 0),
        slow.component_posteriors.transpose(1, 2, 0),
    )
    for actual, wanted in zip(results, expected, strict=True):
        assert_close(actual, wanted)
    assert len(matlab.fwdback(prior, transmat, B, log=log)) == 5


def test_a_state_of_zero_density_has_no_responsibility():
    B2 = np.array([[[2], [6]], [[0], [0]]])
    results = matlab.fwdback(
        [0.5, 0.5], np.eye(2), [[4], [0]], obslik2=B2, mixmat=np.full((2, 2), 0.5)
    )
    assert_close(results[5], [[[0.25], [0.75]], [[0], [0]]])


def test_a_path_that_falls_far_behind_is_not_lost():
    chain = [1, 0], [[0.5, 0.5], [0, 1]]
    B = matlab.mixgauss_prob([0, 30, 30, 0, 0, 0, 0, 0], [[0, 30]], 1)[0]
    _, _, gamma, loglik, _ = matlab.fwdback(*chain, B)
    assert loglik == pytest.approx(-912.2035, abs=1e-4)
    assert_close(gamma[0], np.ones(8))
    assert not matlab.viterbi_path(*chain, B).any()


def test_densities_that_underflow_point_to_logs():
    chain, data = ([0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]]), [5, 5, 5, 5, 100, 5, 5, 5]
    for call in (matlab.fwdback, matlab.viterbi_path):
        with pytest.raises(ValueError, match=r"column 4 of B.*log=True"):
            call(*chain, matlab.mixgauss_prob(data, [[0, 5]], 1)[0])
    logs = matlab.mixgauss_prob(data, [[0, 5]], 1, log=True)[0]
    assert matlab.viterbi_path(*chain, logs, LOG=True).tolist() == [1] * 8


@pytest.mark.parametrize("call", [matlab.fwdback, matlab.viterbi_path])
@pytest.mark.parametrize(
    ("B", "message"),
    [
        (np.ones((3, 2)), "^B must have shape"),
        ([[1, -2], [1, 1]], "^B must not be negative"),
        ([[1, np.nan], [1, 1]], "^B must not hold nan"),
        ([[1, 0], [0, 1]], "^B is zero along every path"),
    ],
)
def test_bad_densities_are_named(call, B, message):
    with pytest.raises(ValueError, match=message):
        call([0.5, 0.5], np.eye(2), B)


@pytest.mark.parametrize("d", [2, 4, 50])
def test_fixed_lag_smoothing_equals_forward_backward_on_all_frames_so_far(model, x, d):
    table = reference.state_log_densities(model, x)
    B = np.exp(table).T
    alpha, obslik = matlab.normalise(model.start * B[:, 0])[0], B[:, 0]
    for t in range(1, len(x)):
        alpha, obslik, gamma, xi = matlab.fixed_lag_smoother(
            d, alpha, obslik, B[:, t], model.transitions
        )
        listed, width = reference.enumerate_paths(model, table[: t + 1]), min(d, t + 1)
        assert_close(alpha, reference.forward_backward(model, table[: t + 1]).filter[-width:].T)
        assert np.array_equal(obslik, B[:, : t + 1][:, -width:])
        assert_close(gamma, listed.posteriors[-width:].T)
        assert_close(xi, listed.pairs[1 - width :].transpose(1, 2, 0))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((1, [1, 0], [1, 1], [1, 1]), "^d must be at least 2"),
        ((2, [1, 0], np.ones((2, 2)), [1, 1]), "^alpha and obslik"),
        ((2, [0, 0], [1, 1], [1, 1]), "^alpha"),
        ((2, [1, 0], [1, 1], [0, 0]), "^obsvec.*stream"),
        ((2, [1, 0], [1, 1], [0, 1]), "^obsvec.*stream"),
    ],
)
def test_fixed_lag_smoother_names_bad_input(arguments, message):
    with pytest.raises(ValueError, match=message):
        matlab.fixed_lag_smoother(*arguments, np.eye(2))


def test_mhmm_sample_puts_features_first_and_sequences_last():
    mu = np.array([[0, 100], [0, -100], [7, 7]])
    arguments = 20, 6, [1, 0], matlab.mk_leftright_transmat(2, 0.8), mu, np.eye(3)
    obs, hidden = matlab.mhmm_sample(*arguments, seed=0)
    assert (obs.shape, hidden.shape) == ((3, 20, 6), (20, 6))
    assert not hidden[0].any()
    assert np.diff(hidden, axis=0).min() == 0 < hidden.max()
    assert (obs - mu[:, hidden]).std() == pytest.approx(1, abs=0.15)
    assert np.array_equal(matlab.mhmm_sample(*arguments, seed=0)[0], obs)


def test_the_makers_of_probabilities():
    assert_close(matlab.mk_leftright_transmat(3, 0.6), [[0.6, 0.4, 0], [0, 0.6, 0.4], [0, 0, 1]])
    assert_close(matlab.mk_leftright_transmat(1, 0.6), [[1]])
    assert_close(matlab.mk_stochastic([[[1, 3], [0, 0]]]), [[[0.25, 0.75], [0, 0]]])
    assert_close(matlab.normalise([[1, 3], [4, 0]])[0], [[0.125, 0.375], [0.5, 0]])
    zeros, total = matlab.normalise([0, 0])
    assert (zeros.tolist(), total) == ([0, 0], 0)
    with pytest.raises(ValueError, match=r"^p must"):
        matlab.mk_leftright_transmat(3, 1.5)
    with pytest.raises(ValueError, match=r"^Q is"):
        matlab.mk_leftright_transmat(10**9, 0.5)
