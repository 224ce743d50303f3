"""cases/*.mat hold synthetic inputs, and what the original functions returned in GNU Octave 7.3."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from mhmm import matlab

loadmat = pytest.importorskip("scipy.io").loadmat
pytestmark = pytest.mark.kernels

CASES = Path(__file__).parent / "cases"
PARAMETERS = ("prior", "transmat", "mu", "Sigma", "mixmat")


def cases(prefix):
    return pytest.mark.parametrize("path", sorted(CASES.glob(f"{prefix}_*")), ids=lambda p: p.stem)


def assert_matches(actual, expected):
    assert_allclose(actual, expected, rtol=1e-8, atol=1e-10, equal_nan=False)


def padded(values, rank):
    return values.reshape(values.shape + (1,) * (rank - values.ndim))


def test_every_case_is_there():
    assert len(list(CASES.glob("*.mat"))) == 29


@cases("mhmm_em")
def test_mhmm_em_matches_the_original(path):
    case = loadmat(path)
    options = {name: case["options"][0, 0][name] for name in case["options"].dtype.names}
    start = [case[f"{name}0"] for name in PARAMETERS]
    LL, prior, transmat, mu, Sigma, mixmat = matlab.mhmm_em(
        case["data"], *start, **options, cov_prior=0.01
    )
    size, (n_states, n_mix) = len(case["mu"]), case["mixmat"].shape
    assert LL.shape == (case["LL"].size,)
    assert (prior.shape, mixmat.shape) == ((n_states,), (n_states, n_mix))
    assert (mu.shape, Sigma.shape) == ((size, n_states, n_mix), (size, size, n_states, n_mix))
    assert_matches(LL, case["LL"].ravel())
    assert_matches(prior, case["prior"].ravel())
    assert_matches(transmat, case["transmat"])
    assert_matches(mixmat, case["mixmat"])
    present = case["mixmat"] > 0
    assert_matches(mu[:, present], padded(case["mu"], 3)[:, present])
    expected = np.broadcast_to(padded(case["Sigma"], 4), Sigma.shape)
    assert_matches(Sigma[..., present], expected[..., present])


@cases("mhmm_em")
def test_inference_matches_the_original(path):
    case = loadmat(path)
    data, (prior, transmat, *emissions) = case["data"], (case[name] for name in PARAMETERS)
    loglik, errors = matlab.mhmm_logprob(data, prior, transmat, *emissions)
    assert_matches(loglik, case["loglik"].item())
    assert errors.size == 0
    first = data.flat[0] if data.dtype == object else padded(data, 3)[..., 0]
    B, _ = matlab.mixgauss_prob(first, *emissions)
    assert_allclose(B, case["B"], rtol=1e-8)
    assert_matches(matlab.fwdback(prior, transmat, B)[2], case["gamma"])
    assert (matlab.viterbi_path(prior, transmat, B) + 1).tolist() == case["path"].ravel().tolist()


@cases("gmm")
def test_gmm_matches_the_original(path):
    case = loadmat(path)
    P, F, *groups = matlab.GMM(case["score"], case["X"], case["parameter"])
    assert P.shape == F.shape == case["score"].shape
    assert_matches([P, F], [case["P"], case["F"]])
    assert_matches(groups, [case[name].ravel() for name in ("pri", "mu", "sigma")])
