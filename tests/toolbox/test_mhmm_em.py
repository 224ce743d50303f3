"""`mhmm_em`: its options and input forms, and the right result where the original fails."""

import copy
import itertools

import numpy as np
import pytest

import mhmm
import reference
from engine.checks import assert_close
from mhmm import matlab

FLAGS = ("adj_prior", "adj_trans", "adj_mu", "adj_Sigma", "adj_mix")
NAMES = ("prior", "transmat", "mu", "Sigma", "mixmat")


def em(*arguments, **options):
    return matlab.mhmm_em(*arguments, **{"verbose": 0} | options)


def assert_same_fit(actual, expected, tolerance=1e-10):
    for name, got, wanted in zip(("LL", *NAMES), actual, expected, strict=True):
        assert_close(got, wanted, name, tolerance)


def problem(n_states=3, n_mix=2, n_features=2, kind="full", lengths=(30, 1, 45), **keywords):
    rng = np.random.default_rng(0)
    model = reference.random_model(rng, n_states, n_mix, n_features, kind, spread=2)
    sequences = reference.random_sequences(rng, model, lengths, **keywords)
    return [x.T for x in sequences], matlab.from_model(model)


def one_update(data, start, cov_type, added, flags):
    """The toolbox's iteration, written out from the reference's sums."""
    sums = reference.statistics(matlab.to_model(*start), [x.T for x in data])
    means, spreads = reference.means_and_covariances(sums)
    if not flags["adj_mu"]:
        spreads = sums.second / sums.counts[..., None, None]
    identity = np.eye(means.shape[2])
    spreads = spreads + added * identity
    if cov_type == "diag":
        spreads = spreads * identity
    elif cov_type == "spherical":
        spreads = spreads.trace(axis1=2, axis2=3)[..., None, None] * identity / len(identity)
    elif cov_type == "tied":
        spreads[:] = np.average(spreads, axis=(0, 1), weights=sums.counts)
    rows = [v / v.sum(axis=-1, keepdims=True) for v in (sums.start, sums.transitions, sums.counts)]
    new = *rows[:2], means.transpose(2, 0, 1), spreads.transpose(2, 3, 0, 1), rows[2]
    kept = [b if flags[flag] else a for flag, a, b in zip(FLAGS, start, new, strict=True)]
    return [sums.log_likelihood], *kept


@pytest.mark.parametrize("cov_type", ["full", "diag", "spherical", "tied"])
@pytest.mark.parametrize("kind", ["full", "diag"])
def test_an_iteration_with_every_subset_of_the_parameters_clamped(kind, cov_type):
    data, start = problem(kind=kind, missing=0.05)
    for values in itertools.product([0, 1], repeat=5):
        flags = dict(zip(FLAGS, values, strict=True))
        actual = em(data, *start, max_iter=1, cov_type=cov_type, cov_prior=0.3, **flags)
        assert_same_fit(actual, one_update(data, start, cov_type, 0.3, flags))


@pytest.mark.parametrize("missing", [0, 0.1])
@pytest.mark.parametrize("cov_type", ["full", "diag", "spherical"])
def test_cov_prior_is_by_default_a_hundredth_or_one_percent_of_the_variance(cov_type, missing):
    data, (prior, transmat, mu, Sigma, mixmat) = problem(n_features=4, missing=missing)
    units, offsets = np.array([[10], [0.01], [0], [0.1]]), np.array([[0], [0], [0.1], [1e6]])
    data = [x * units + offsets for x in data]
    start = prior, transmat, mu * units[..., None] + offsets[..., None], Sigma, mixmat
    variances = np.nanvar(np.hstack(data), axis=1)
    added = [0.01, variances[1] / 100, 0.01, variances[3] / 100]
    expected = em(data, *start, cov_type=cov_type, max_iter=2, cov_prior=added)
    assert_same_fit(em(data, *start, cov_type=cov_type, max_iter=2), expected)


def test_small_units_are_not_swamped(capsys):
    data = [0.01, -0.01, 0.01, -0.01]
    assert em(data, 1, 1, 0, 1e-4, max_iter=1)[4].item() == pytest.approx(1.01e-4)
    assert em(data, 1, 1, 0, 1e-4, max_iter=1, cov_prior=0)[4].item() == pytest.approx(1e-4)
    LL = em(data, 1, 1, 0, 1e-4, max_iter=2, cov_prior=0.01)[0]
    assert LL.tolist() == pytest.approx([12.74, 5.49], abs=0.01)
    assert "decreased from 12.74" in capsys.readouterr().out


def test_cov_prior_may_be_matrices():
    data, start = problem()
    matrices = np.array([[1, 0.5], [0.5, 2]])[..., None] * np.arange(1, 7)
    bare = em(data, *start, max_iter=1, cov_prior=0)[4]
    for given in (matrices, matrices.reshape(2, 2, 3, 2, order="F")):
        added = em(data, *start, max_iter=1, cov_prior=given)[4] - bare
        assert_close(added, matrices.reshape(bare.shape, order="F"))
    added = em(data, *start, max_iter=1, cov_prior=matrices[..., 0])[4] - bare
    assert_close(added[..., 2, 1], matrices[..., 0])


def test_a_collapse_points_to_cov_prior():
    with pytest.raises(mhmm.CollapseError, match=r"state 0.*cov_prior"):
        em([3, 3, 3], 1, 1, 0, 1, cov_prior=0)


def test_the_defaults_print_ten_iterations(capsys):
    data, start = problem()
    LL = matlab.mhmm_em(data, *start)[0]
    lines = [f"iteration {i + 1}, loglik = {value:.6f}" for i, value in enumerate(LL)]
    assert capsys.readouterr().out.splitlines() == lines
    assert len(lines) == 10


def test_the_loop_ends_after_the_update_of_the_iteration_that_converged():
    data, start = problem()
    fit = em(data, *start, max_iter=np.inf, thresh=1e-3)
    changes = np.abs(np.diff(fit[0])) / (np.abs(fit[0][1:] + fit[0][:-1]) / 2)
    assert changes[-1] < 1e-3 <= changes[:-1].min()
    assert_same_fit(fit, em(data, *start, max_iter=len(fit[0]), thresh=0))
    assert len(em(data, *start, thresh=np.inf)[0]) == 2


def test_no_iterations_return_the_start_at_full_rank():
    LL, prior, transmat, mu, Sigma, mixmat = em(
        [1, 2], [[1], [0]], np.eye(2), [[0, 5]], 2, [], max_iter=0
    )
    assert_same_fit(
        (LL, prior, transmat, mu, Sigma, mixmat),
        ([], [1, 0], np.eye(2), [[[0], [5]]], [[[[2], [2]]]], [[1], [1]]),
    )


def test_options_take_any_letter_case():
    data, start = problem()
    expected = em(data, *start, max_iter=2, cov_type="diag", adj_mix=0)
    assert_same_fit(em(data, *start, MAX_ITER=2.0, Cov_Type="Diagonal", ADJ_MIX=False), expected)
    with pytest.raises(TypeError, match="maxiter"):
        em(data, *start, maxiter=2)
    with pytest.raises(TypeError, match="twice"):
        em(data, *start, max_iter=2, MAX_ITER=3)


def cell_array(items, shape):
    cells = np.empty(len(items), object)
    for i, item in enumerate(items):
        cells[i] = item
    return cells.reshape(shape, order="F")


@pytest.mark.parametrize(
    "form",
    [
        tuple,
        lambda data: [x.tolist() for x in data],
        lambda data: [np.ascontiguousarray(x, np.int16) for x in data],
        lambda data: np.stack(data, axis=2),
        lambda data: np.asfortranarray(np.stack(data, axis=2), np.float32),
        lambda data: cell_array(data, (4,)),
        lambda data: cell_array(data, (4, 1)),
        lambda data: cell_array(data, (2, 2)),
    ],
)
def test_every_form_of_data_gives_the_same_fit(form):
    data, start = problem(lengths=[20] * 4)
    data = [x.round() for x in data]
    assert_same_fit(em(form(data), *start, max_iter=2), em(data, *start, max_iter=2))


def test_a_list_of_rows_is_a_matrix_unless_there_is_one_feature():
    (x,), start = problem(lengths=[30])
    assert_same_fit(em(x.tolist(), *start, max_iter=2), em(x, *start, max_iter=2))
    data, start = problem(n_features=1)
    assert_same_fit(em([x[0] for x in data], *start, max_iter=2), em(data, *start, max_iter=2))


def test_every_form_of_sigma_gives_the_same_fit():
    data, (*start, Sigma, mixmat) = problem()
    forms = {
        "scalar": (2, 2 * np.eye(2)[..., None, None]),
        "shared": (Sigma[..., 0, 0], Sigma[..., :1, :1]),
        "per state": (Sigma[..., 0], Sigma[..., :1]),
        "per state with its last axis": (Sigma[..., :1], Sigma[..., :1]),
    }
    for short, padded in forms.values():
        full = np.broadcast_to(padded, Sigma.shape)
        for adj_Sigma in (0, 1):
            options = {"max_iter": 2, "adj_Sigma": adj_Sigma}
            expected = em(data, *start, full, mixmat, **options)
            assert_same_fit(em(data, *start, short, mixmat, **options), expected)


def test_with_one_state_the_slices_of_sigma_are_its_components():
    data, (*start, Sigma, mixmat) = problem(n_states=1, n_mix=3)
    expected = em(data, *start, Sigma, mixmat, max_iter=2)
    assert_same_fit(em(data, *start, Sigma[:, :, 0], mixmat[0], max_iter=2), expected)


def test_with_one_component_mixmat_counts_as_one():
    data, (*start, mixmat) = problem(n_mix=1)
    expected = em(data, *start, mixmat, max_iter=2)
    for given in (None, [], np.zeros((0, 0)), [[0.2], [0.3], [0.5]]):
        assert_same_fit(em(data, *start, given, max_iter=2), expected)


def test_a_sparse_transmat_is_read():
    sparse = pytest.importorskip("scipy.sparse")
    data, (prior, transmat, *rest) = problem()
    expected = em(data, prior, transmat, *rest, max_iter=1)
    assert_same_fit(em(data, prior, sparse.csc_matrix(transmat), *rest, max_iter=1), expected)


def test_the_arguments_are_neither_changed_nor_shared():
    data, start = problem()
    before = copy.deepcopy([*data, *start])
    for result in em(data, *start, adj_mu=0, adj_trans=0, max_iter=1):
        result[...] = 0
    assert all(map(np.array_equal, [*data, *start], before, strict=True))


def test_densities_do_not_underflow_or_overflow():
    assert em([0, 40], 1, 1, 0, 1, max_iter=1)[0] == pytest.approx([-801.8379], abs=1e-4)
    for size, variance, expected in [(39, 0.01, 53.96), (60, 1e6, -469.60), (600, 10, -1242.14)]:
        Sigma = np.dstack([variance * np.eye(size)] * 2)[:, :, None]
        LL = em(np.zeros((size, 1)), 1, 1, np.zeros((size, 1, 2)), Sigma, [0.5, 0.5], max_iter=1)[0]
        assert LL.tolist() == pytest.approx([expected], abs=0.01)


def test_a_path_that_falls_far_behind_is_not_lost():
    data = [0, 30, 30, 0, 0, 0, 0, 0]
    LL, _, _, mu, _, _ = em(data, [1, 0], [[0.5, 0.5], [0, 1]], [[0, 30]], 1, max_iter=1)
    assert LL.tolist() == pytest.approx([-912.2035], abs=1e-4)
    assert mu[0, 0, 0] == pytest.approx(7.5)


def test_a_covariance_is_taken_about_the_clamped_mean():
    assert em([4, 6], 1, 1, 0, 26, adj_mu=0)[4].item() == pytest.approx(26.01)


@pytest.mark.parametrize("cov_type", ["full", "diag", "spherical"])
def test_a_shift_changes_only_the_means(cov_type):
    data, (prior, transmat, mu, *rest) = problem()
    expected = em(data, prior, transmat, mu, *rest, cov_type=cov_type, max_iter=3)
    shifted = em(
        [x + 1e8 for x in data], prior, transmat, mu + 1e8, *rest, cov_type=cov_type, max_iter=3
    )
    shifted[3][...] -= 1e8
    assert_same_fit(shifted, expected, 1e-6)


def test_rows_and_components_with_no_counts_are_kept():
    data, (_, _, mu, Sigma, mixmat) = problem(lengths=[1] * 30)
    transmat, mixmat[0] = matlab.mk_leftright_transmat(3, 0.7), [1, 0]
    fit = em(data, [0.5, 0.5, 0], transmat, mu, Sigma, mixmat, max_iter=2)
    unseen = np.array([[0, 1], [0, 0], [1, 1]], bool)
    assert fit[1][2] == 0
    assert_close(fit[2], transmat)
    assert_close(fit[3][:, unseen], mu[:, unseen])
    assert_close(fit[4][..., unseen], Sigma[..., unseen])
    assert_close(fit[5][[0, 2]], mixmat[[0, 2]])


def with_matrix(matrix):
    Sigma = np.tile(np.eye(2)[..., None, None], (3, 2))
    Sigma[..., 2, 1] = matrix
    return Sigma


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("data", np.zeros((30, 2)), r"data must have shape \(2, T\).*\(30, 2\)"),
        ("data", [np.zeros((2, 5)), np.zeros((5, 2))], r"data\[1\] must have shape"),
        ("data", [np.zeros((2, 5)), np.zeros((2, 0))], r"data\[1\] is empty"),
        ("data", [], "data is empty"),
        ("data", np.zeros((2, 3, 4, 5)), "data must have shape"),
        ("data", [[0, 1], [np.inf, 1]], "inf"),
        ("prior", [2, 2, 2], "^prior.*sum"),
        ("prior", np.eye(3), "^prior must be a row or a column"),
        ("prior", [0.5, 0.5], "^transmat must have shape"),
        ("transmat", [[1, 0, 0], [0, 0.5, 0], [0, 0, 1]], r"^transmat\D*1\D.*sum"),
        ("mu", np.zeros((2, 6)), "^mu must have shape"),
        ("mu", np.full((2, 3, 2), np.nan), "^mu"),
        ("Sigma", -1, "^Sigma"),
        ("Sigma", [1, 1], "^Sigma must be a scalar or"),
        ("Sigma", np.dstack([np.eye(2)] * 6), "^Sigma must be a scalar or"),
        ("Sigma", with_matrix([[1, 2], [2, 1]]), "^Sigma of state 2, component 1.*positive def"),
        ("Sigma", with_matrix([[1, 1], [1, 1]]), "^Sigma of state 2, component 1.*positive def"),
        ("Sigma", with_matrix([[1, 0], [0, 0]]), "^Sigma of state 2, component 1"),
        ("mixmat", None, "^mixmat must have shape"),
        ("mixmat", np.full((2, 3), 1 / 3), "^mixmat must have shape"),
        ("mixmat", [[1, 0], [0, 1], [1, 1]], r"^mixmat\D*2\D.*sum"),
        ("max_iter", -1, "^max_iter"),
        ("max_iter", 2.5, "^max_iter"),
        ("thresh", np.nan, "^thresh"),
        ("cov_type", "isotropic", "^cov_type"),
        ("cov_prior", -1, "^cov_prior"),
        ("cov_prior", [1, 2, 3], "^cov_prior"),
        ("adj_mu", [1, 0], "^adj_mu"),
    ],
)
def test_bad_input_is_named_as_the_caller_knows_it(name, value, message):
    data, start = problem()
    with pytest.raises(ValueError, match=message):
        em(**dict(zip(NAMES, start, strict=True), data=data) | {name: value})


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ((-5, -np.inf), (False, False)),
        ((-1000, -1000.09), (True, False)),
        ((-1000, -1000.11), (False, False)),
        ((-1000.0009, -1000), (True, False)),
        ((-1000.0011, -1000), (False, True)),
        ((-1000, -1005, 1e-2), (True, False)),
        ((0, 0), (True, False)),
    ],
)
def test_em_converged(arguments, expected):
    assert matlab.em_converged(*arguments) == expected
