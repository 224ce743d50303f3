"""Inputs on which per-frame scaling loses paths, or sums cancel."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import mhmm
import reference
from engine.checks import assert_close, check_everything, check_inference
from reference import KINDS, TOPOLOGIES, frames_near, random_model, random_sequences

pytestmark = pytest.mark.kernels


def on_a_line(start, transitions, means, **keywords):
    ones = np.ones((len(means), 1))
    return mhmm.Model(start, transitions, ones, np.reshape(means, (-1, 1, 1)), ones, **keywords)


@pytest.mark.parametrize("precision", ["float64", "float32"])
def test_a_state_that_falls_far_behind_can_still_win(precision):
    model = on_a_line([1, 0], [[0.5, 0.5], [0, 1]], [0, 30])
    x = [0, 30, 30, 0, 0, 0, 0, 0]
    assert model.score(x, precision=precision) == pytest.approx([-912.2035], abs=1e-3)
    assert not model.decode(x, precision=precision).states.any()
    assert model.posteriors(x, precision=precision)[:, 0] == pytest.approx(np.ones(8))


@pytest.mark.parametrize("n_frames", [30, 700])
def test_a_state_that_falls_behind_slowly_can_still_win(n_frames):
    model = on_a_line([0.5, 0.5], np.eye(2), [0, np.sqrt(2000 / n_frames)])
    x = np.repeat(model.means[:, 0], [n_frames, n_frames + 1], axis=0)
    check_everything(model, [x, x[::-1]])


@pytest.mark.parametrize("tiny", [1e-30, 1e-150, 1e-300, 1e-320])
def test_tiny_transitions_are_taken_when_the_data_insists(tiny):
    steps = [[1, tiny, 0], [0, 1, tiny], [tiny, 0, 1]]
    model = on_a_line([1, tiny, 0], steps, [0, 40, 80], end=[1, tiny, tiny])
    paths = [[0, 0, 1, 1, 2, 2, 0], [1, 2, 0, 1], [2, 2, 2], [0, 2, 1, 0], [1]]
    check_everything(model, [model.means[path, 0] for path in paths])


def test_a_tiny_weight_counts_when_the_data_insists():
    model = mhmm.Model([1], [[1]], [[1, 1e-300]], [[[0], [50]]], [[1, 1]])
    check_everything(model, [np.array([[0], [50], [38.8], [38.9], [25]])])


@pytest.mark.parametrize("spread", [3, 30])
@pytest.mark.parametrize("topology", ["sparse", "tiny", "left-right"])
@pytest.mark.parametrize("n_states", [2, 5, 12, 50])
def test_sparse_models_on_data_that_contradicts_them(n_states, topology, spread):
    rng = np.random.default_rng(n_states)
    model = random_model(rng, n_states, 2, 3, "diag", topology, spread=spread, end=spread == 3)
    backwards = frames_near(rng, model, np.sort(rng.integers(n_states, size=70))[::-1])
    check_everything(model, [backwards, *random_sequences(rng, model, rng.integers(1, 9, 9))])


@pytest.mark.parametrize("topology", ["sparse", "left-right"])
def test_a_thousand_states(topology):
    rng = np.random.default_rng(0)
    model = random_model(rng, 1000, 1, 2, "diag", topology, spread=5)
    follows = frames_near(rng, model, reference.random_path(rng, model, 60))
    check_everything(model, [follows, *random_sequences(rng, model, [60, 1])])


def test_a_forced_end_far_down_a_left_right_chain():
    rng = np.random.default_rng(0)
    model = random_model(rng, 300, 1, 2, "diag", "left-right", spread=5)
    model = model.replace(end=np.eye(300)[-1])
    check_everything(model, [frames_near(rng, model, np.zeros(n, int)) for n in (300, 320)])


@pytest.mark.parametrize("distance", [40, 1e3, 1e6, 1e12, 1e100])
@pytest.mark.parametrize("kind", ["spherical", "diag", "full"])
def test_far_outliers(kind, distance):
    rng = np.random.default_rng(0)
    model = random_model(rng, 4, 2, 3, kind, "sticky", absent=True)
    sequences = random_sequences(rng, model, [30, 1, 12, 12])
    sequences[0][[0, 11, 12, 29]] *= distance
    sequences[1] *= -distance
    check_everything(model, sequences)


@pytest.mark.parametrize("topology", TOPOLOGIES)
def test_an_outlier_that_only_an_unreachable_state_explains(topology):
    rng = np.random.default_rng(1)
    model = random_model(rng, 4, 1, 2, "diag", topology)
    means = model.means.copy()
    means[3] = 300
    model = model.replace(means=means, start=[1, 0, 0, 0])
    check_everything(model, [frames_near(rng, model, [3, 3, 0, 1, 3, 2, 0])])


@pytest.mark.parametrize("kind", ["diag", "full"])
def test_a_distance_that_overflows_scores_minus_infinity(kind):
    model = random_model(np.random.default_rng(0), 3, 2, 2, kind)
    x = np.array([[[0, 0], [1e200, -1e200], [0, 0]], [[0, 0], [1, 1], [0, 0]]])
    assert_close(model.score(x), [-np.inf, reference.infer(model, x[1]).log_likelihood])


@pytest.mark.parametrize("unit", [1e-100, 1e-6, 1e6, 1e100])
@pytest.mark.parametrize("kind", ["diag", "full"])
def test_extreme_units(kind, unit):
    rng = np.random.default_rng(2)
    model = random_model(rng, 3, 2, 9, kind, spread=0.5)
    sequences = [x * unit for x in random_sequences(rng, model, [20, 2])]
    model = model.replace(means=model.means * unit, covariances=model.covariances * unit**2)
    check_inference(model, sequences)


def assert_right_moments(model, sequences, tolerance=1e-6):
    means, spreads = reference.means_and_covariances(model.statistics(sequences))
    wanted, matrices = reference.means_and_covariances(reference.statistics(model, sequences))
    assert_allclose(means, wanted, rtol=0, atol=tolerance)
    if spreads.ndim == 3:
        matrices = np.diagonal(matrices, axis1=2, axis2=3)
    assert_close(spreads, matrices, "covariances", tolerance)


@pytest.mark.parametrize("missing", [0, 0.1])
@pytest.mark.parametrize("offsets", [(1e8, 1e8), (0, 1e8), (-3e7, 1e3)], ids=str)
@pytest.mark.parametrize("kind", KINDS)
def test_clusters_far_from_zero_or_from_each_other_keep_their_variances(kind, offsets, missing):
    rng = np.random.default_rng(3)
    model = random_model(rng, 2, 2, 3, kind)
    model = model.replace(means=model.means + np.reshape(offsets, (2, 1, 1)))
    sequences = random_sequences(rng, model, [60, 45], missing)
    assert_right_moments(model, sequences)
    check_inference(model, sequences, 1e-6)


@pytest.mark.parametrize("kind", ["diag", "full"])
@pytest.mark.parametrize("variance", [1, 1e16])
def test_a_model_far_from_the_data_still_gets_its_variance(kind, variance):
    x = np.random.default_rng(4).normal(1e8, 1, (500, 2))
    covariances = variance * (np.ones((1, 1, 2)) if kind == "diag" else np.eye(2)[None, None])
    model = mhmm.Model([1], [[1]], [[1]], np.zeros((1, 1, 2)), covariances)
    means, spreads = reference.means_and_covariances(model.statistics(x))
    assert_allclose(means[0, 0], x.mean(axis=0), rtol=0, atol=1e-6)
    expected = x.var(axis=0) if kind == "diag" else np.cov(x.T, bias=True)
    assert_close(spreads[0, 0], expected, "covariance", 1e-6)


def test_broad_components_on_tight_far_clusters_get_their_variances():
    rng = np.random.default_rng(5)
    clusters = rng.normal([0, 1e8], 1, (300, 2))
    model = mhmm.Model([1], [[1]], [[0.5, 0.5]], [[[1e6], [9.9e7]]], [[1e12, 1e12]])
    _, spreads = reference.means_and_covariances(model.statistics(clusters.ravel()))
    assert_close(spreads.ravel(), clusters.var(axis=0), "variances", 1e-6)


@pytest.mark.parametrize("as_states", [False, True])
def test_a_faint_component_gets_its_own_moments(as_states):
    means = [[[0], [20]]]
    model = mhmm.Model([1], [[1]], [[0.5, 0.5]], means, [[1, 1]])
    if as_states:
        model = on_a_line([0.5, 0.5], np.full((2, 2), 0.5), means[0])
    x = np.random.default_rng(6).normal(size=(400, 1))
    expected = reference.statistics(model, [x]).counts
    assert 0 < expected.min() < 1e-40
    assert_allclose(model.statistics(x).counts, expected, rtol=1e-9)
    assert_right_moments(model, [x])


def test_the_callers_floating_point_mode_is_restored():
    rng = np.random.default_rng(0)
    model = random_model(rng)
    model.statistics(random_sequences(rng, model, [50] * 40))
    assert repr(float(np.float64(1e-300) * 1e-20)) == "1e-320"


class TestImpossibleSequences:
    """Two frames cannot reach the only state that may end a sequence."""

    @pytest.fixture(params=[3, 20], ids=["3 states", "20 states"])
    def case(self, request):
        rng = np.random.default_rng(0)
        model = random_model(rng, request.param, topology="left-right")
        model = model.replace(end=np.arange(request.param) == 2)
        return model, random_sequences(rng, model, [5] * 13 + [2, 4])

    def test_they_score_minus_infinity_and_leave_the_others_alone(self, case):
        model, sequences = case
        expected = [reference.infer(model, x).log_likelihood for x in sequences]
        assert expected[13] == -np.inf
        assert_close(model.score(sequences), expected)
        assert_close(mhmm.score_all([model], sequences)[:, 0], expected)

    def test_they_decode_to_minus_one(self, case):
        model, sequences = case
        states, log_prob = model.decode(sequences)
        assert states[13].tolist() == [-1, -1]
        assert log_prob[13] == -np.inf
        assert [path[-1] for path in states] == [2] * 13 + [-1, 2]

    @pytest.mark.parametrize("call", ["posteriors", "component_posteriors", "statistics"])
    def test_calls_that_condition_on_them_name_the_sequence(self, case, call):
        model, sequences = case
        with pytest.raises(ValueError, match=r"sequence\D*13"):
            getattr(model, call)(sequences)

    def test_viterbi_counts_and_sampled_paths_name_the_sequence(self, case):
        model, sequences = case
        with pytest.raises(ValueError, match=r"sequence\D*13"):
            model.statistics(sequences, method="viterbi")
        with pytest.raises(ValueError, match=r"sequence\D*13"):
            model.sample_paths(sequences, 2)

    def test_the_causal_calls_ignore_the_end(self, case):
        model, sequences = case
        expected = reference.infer(model, sequences[13])
        assert_close(model.filter(sequences)[13], expected.filter)
        assert_close(model.frame_scores(sequences)[13], expected.frame_scores)
