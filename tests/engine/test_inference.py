"""Every call agrees with enumeration of paths and with the log-domain reference."""

import numpy as np
import pytest

import mhmm
import reference
from engine.checks import assert_close, check_everything, check_inference, check_statistics
from reference import KINDS, TOPOLOGIES, random_model, random_sequences

pytestmark = pytest.mark.kernels


@pytest.mark.parametrize("topology", TOPOLOGIES)
@pytest.mark.parametrize("kind", KINDS)
def test_the_engine_and_the_reference_match_enumeration(kind, topology):
    rng = np.random.default_rng([KINDS.index(kind), TOPOLOGIES.index(topology)])
    model = random_model(rng, 3, 2, 2, kind, topology, spread=2, end=rng.random() < 0.5)
    for x in random_sequences(rng, model, [1, 2, 6]):
        slow = reference.infer(model, x)
        listed = reference.enumerate_paths(model, slow.state_log_densities)
        assert_close(slow.log_likelihood, listed.log_likelihood)
        assert_close(slow.posteriors, listed.posteriors)
        assert_close(slow.transitions, listed.pairs.sum(axis=0))
        assert_close(reference.viterbi(model, slow.state_log_densities)[1], listed.best)
        assert_close(model.score(x), [listed.log_likelihood])
        assert_close(model.posteriors(x), listed.posteriors)
        assert_close(model.statistics(x).transitions, listed.pairs.sum(axis=0))
        assert_close(model.decode(x).log_prob, [listed.best])


@pytest.mark.parametrize("kind", KINDS)
def test_the_reference_densities_match_scipy(kind):
    stats = pytest.importorskip("scipy.stats")
    rng = np.random.default_rng(0)
    model = random_model(rng, 2, 2, 3, kind)
    x = np.array([[0.3, -1.0, 2.0], [0.3, np.nan, 2.0], [np.nan] * 3])
    mean, matrix = model.means[1, 0], model.full_covariances[1, 0]
    expected = [
        stats.multivariate_normal.logpdf(x[0], mean, matrix),
        stats.multivariate_normal.logpdf(x[1, ::2], mean[::2], matrix[::2, ::2]),
        0,
    ]
    assert_close(reference.log_densities(model, x)[:, 1, 0], expected)


@pytest.mark.parametrize("seed", range(60))
def test_random_models_match_the_reference(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, 10), rng.choice([1, 1, 2, 3, 5]), rng.choice([1, 2, 3, 5, 7, 13])
    model = random_model(
        rng,
        *sizes,
        KINDS[seed % 5],
        TOPOLOGIES[seed // 5 % 5],
        spread=rng.choice([0.3, 2, 20]),
        absent=seed % 3 == 0,
        end=seed % 4 == 0,
    )
    check_everything(model, random_sequences(rng, model, rng.integers(1, 25, rng.integers(1, 12))))


@pytest.mark.parametrize("topology", TOPOLOGIES)
@pytest.mark.parametrize("n_states", [9, 16, 17, 33, 65, 140])
def test_many_states(n_states, topology):
    rng = np.random.default_rng(n_states)
    model = random_model(rng, n_states, 1 + n_states % 2, 3, "diag", topology, spread=3)
    check_everything(model, random_sequences(rng, model, [40]))
    check_everything(model, random_sequences(rng, model, rng.integers(1, 8, 11)))


@pytest.mark.parametrize("kind", ["spherical", "diag", "full", "tied"])
@pytest.mark.parametrize("n_features", [1, 4, 8, 9, 17, 39, 70])
def test_many_features(n_features, kind):
    rng = np.random.default_rng(n_features)
    model = random_model(rng, 3, 3, n_features, kind, spread=n_features**-0.5)
    check_everything(model, random_sequences(rng, model, [35, 1, 6]))


@pytest.mark.parametrize("kind", ["diag", "full"])
def test_600_features_whose_densities_underflow(kind):
    rng = np.random.default_rng(0)
    model = random_model(rng, 2, 1, 600, kind, spread=0.05)
    check_everything(model, random_sequences(rng, model, [10]))


@pytest.mark.parametrize("kind", ["diag", "full", "tied"])
@pytest.mark.parametrize("n_mix", [1, 7, 37])
def test_plain_mixtures(n_mix, kind):
    rng = np.random.default_rng(n_mix)
    model = random_model(rng, 1, n_mix, 3, kind, spread=3, absent=True)
    check_everything(model, random_sequences(rng, model, [150, 1, 2]))


@pytest.mark.parametrize("n_sequences", [1, 2, 7, 8, 9, 31, 33, 100])
def test_ragged_sequences(n_sequences):
    rng = np.random.default_rng(n_sequences)
    model = random_model(rng, 5, 2, 3, end=True)
    lengths = rng.integers(1, 12, n_sequences)
    lengths[rng.integers(n_sequences)] = 300
    check_everything(model, random_sequences(rng, model, lengths))


@pytest.mark.parametrize("n_states", [1, 3, 20])
def test_sequences_of_one_frame(n_states):
    rng = np.random.default_rng(0)
    model = random_model(rng, n_states, end=True)
    check_everything(model, random_sequences(rng, model, [1] * 37))


@pytest.mark.parametrize("missing", [0.02, 0.4, 1.0])
@pytest.mark.parametrize("kind", KINDS)
def test_missing_values_are_integrated_out(kind, missing):
    rng = np.random.default_rng(1)
    model = random_model(rng, 3, 3, 5, kind, absent=True)
    check_everything(model, random_sequences(rng, model, [70, 1, 9, 3], missing))


@pytest.mark.parametrize("kind", ["diag", "full"])
def test_missing_values_among_many_features(kind):
    rng = np.random.default_rng(2)
    model = random_model(rng, 2, 2, 70, kind, spread=0.2)
    x, y = random_sequences(rng, model, [6, 40])
    x[rng.random(x.shape) < 0.1] = y[5:, 66] = y[20:, 2] = np.nan
    check_everything(model, [x, y])


@pytest.mark.parametrize("far", [0, 1e4])
@pytest.mark.parametrize("kind", ["spherical", "diag", "full", "tied"])
def test_complete_partial_and_empty_frames_mix_in_the_sums(kind, far):
    """The components overlap, so their queues fill up while a chunk is being summed."""
    rng = np.random.default_rng(5)
    model = random_model(rng, 3, 2, 4, kind, spread=0.5)
    model = model.replace(means=model.means + far * np.eye(3)[2][:, None, None])
    frames = np.stack(random_sequences(rng, model, [90] * 17, 0.1))
    frames[rng.random(frames.shape[:2]) < 0.2] = np.nan
    frames[:, 60:, 1] = np.nan
    check_statistics(model, list(frames), sequence_weights=rng.uniform(0.5, 2, len(frames)))


def test_one_missing_value_at_the_very_end_is_found():
    rng = np.random.default_rng(3)
    model = random_model(rng, 3, 2, 3, "full")
    sequences = random_sequences(rng, model, [20] * 20)
    sequences[-1][-1, -1] = np.nan
    check_everything(model, sequences)


def test_score_all_scores_models_of_different_shapes():
    rng = np.random.default_rng(4)
    models = [
        random_model(rng, 1 + 3 * i, 1 + i % 3, 3, kind, TOPOLOGIES[i], end=i == 2)
        for i, kind in enumerate(KINDS)
    ]
    sequences = random_sequences(rng, models[1], rng.integers(1, 12, 19), missing=0.01)
    expected = [[reference.infer(m, x).log_likelihood for m in models] for x in sequences]
    assert_close(mhmm.score_all(models, sequences), expected)


@pytest.mark.parametrize("n_states", [2, 5, 40])
@pytest.mark.parametrize("n_sequences", [1, 20])
def test_viterbi_ties_go_to_the_lowest_state(n_states, n_sequences):
    even = np.full((n_states, n_states), 1 / n_states)
    ones = np.ones((n_states, 1))
    model = mhmm.Model(even[0], even, ones, ones[..., None], ones)
    frames = np.random.default_rng(0).normal(size=(n_sequences, 30, 1))
    assert not model.decode(frames).states.any()


@pytest.mark.parametrize("topology", TOPOLOGIES)
@pytest.mark.parametrize("kind", KINDS)
def test_float32_precision_is_close(kind, topology):
    rng = np.random.default_rng(5)
    model = random_model(rng, 5, 3, 7, kind, topology, absent=True, end=True)
    sequences = random_sequences(rng, model, rng.integers(1, 15, 19), missing=0.005)
    check_everything(model, sequences, 1e-3, precision="float32")


def test_float32_precision_survives_an_offset():
    rng = np.random.default_rng(6)
    model = random_model(rng, 3, 2, 3)
    model = model.replace(means=model.means + 1e8)
    check_inference(model, random_sequences(rng, model, [50, 3]), 1e-3, precision="float32")
