"""The E-step's sums with labels, weights and Viterbi counts, and their arithmetic."""

import pickle

import numpy as np
import pytest

import reference
from engine.checks import SUMS, assert_close, assert_same_statistics, check_statistics
from reference import KINDS, TOPOLOGIES, random_model, random_path, random_sequences

pytestmark = pytest.mark.kernels


@pytest.mark.parametrize("seed", range(40))
def test_labels_weights_and_viterbi_counts_match_the_reference(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.choice([1, 2, 3, 7, 20]), rng.integers(1, 4), rng.integers(1, 6)
    kind, topology = KINDS[seed % 5], TOPOLOGIES[seed // 5 % 5]
    model = random_model(rng, *sizes, kind, topology, spread=rng.choice([1, 15]), end=seed % 3 == 0)
    lengths = rng.integers(1, 20, rng.integers(1, 14))
    method = "viterbi" if seed % 2 else "baum-welch"
    missing = 0.2 if seed % 4 == 0 else 0
    known = rng.choice([0.1, 0.5, 1])
    labels = [np.where(rng.random(n) < known, random_path(rng, model, n), -1) for n in lengths]
    check_statistics(
        model,
        random_sequences(rng, model, lengths, missing),
        labels=labels if rng.random() < 0.7 else None,
        sequence_weights=rng.choice([0.25, 1, 3], len(lengths)) if rng.random() < 0.7 else None,
        method=method,
    )


@pytest.fixture(params=["diag", "full"])
def case(request):
    rng = np.random.default_rng(0)
    model = random_model(rng, 3, 2, 3, request.param)
    return model, random_sequences(rng, model, [12, 1, 30, 7])


def test_a_weight_of_two_repeats_a_sequence_and_zero_drops_it(case):
    model, (a, b, c, d) = case
    weighted = model.statistics([a, b, c, d], sequence_weights=[2, 1, 0, 1])
    assert_same_statistics(weighted, model.statistics([a, a, b, d]))


def test_statistics_add_and_scale(case):
    model, sequences = case
    whole = reference.statistics(model, sequences)
    assert_same_statistics(sum(model.statistics(x) for x in sequences), whole)
    doubled = reference.statistics(model, sequences * 2)
    assert_same_statistics(2 * model.statistics(sequences), doubled)


def test_adding_moves_far_apart_shards_to_common_centres():
    rng = np.random.default_rng(1)
    model = random_model(rng, 1, 1, 2, "full")
    shards = [rng.normal(1e8 + shift, 1, (100, 2)) for shift in (0, 3, -2)]
    _, spread = reference.means_and_covariances(sum(model.statistics(x) for x in shards))
    assert_close(spread[0, 0], np.cov(np.concatenate(shards).T, bias=True), "covariance", 1e-6)


def test_statistics_of_other_shapes_do_not_add(case):
    model, sequences = case
    other = random_model(np.random.default_rng(0), 4, 2, 3, model.covariance)
    with pytest.raises(ValueError, match="statistics"):
        model.statistics(sequences) + other.statistics(sequences)


def test_statistics_pickle_exactly(case):
    model, sequences = case
    sums = model.statistics(sequences)
    copy = pickle.loads(pickle.dumps(sums))
    for name in (*SUMS, "centres", "first", "second", "variance_floor"):
        assert np.array_equal(getattr(copy, name), getattr(sums, name)), name


@pytest.mark.parametrize("missing", [0, 0.2])
@pytest.mark.parametrize("target", KINDS)
@pytest.mark.parametrize("kind", ["spherical", "diag", "full", "tied"])
def test_moments_are_summed_for_the_kind_that_the_update_will_give(kind, target, missing):
    rng = np.random.default_rng(2)
    model = random_model(rng, 2, 2, 3, kind)
    sequences = random_sequences(rng, model, [20, 3], missing)
    sums = model.statistics(sequences, covariance=target)
    assert sums.second.ndim == 4 or target in ("spherical", "diag")
    assert_same_statistics(sums, reference.statistics(model, sequences))


def test_labels_that_the_chain_forbids_name_the_sequence():
    rng = np.random.default_rng(3)
    model = random_model(rng, topology="left-right")
    labels = [[0, 1, 2], [0, -1, -1], [0, 1, 0]]
    with pytest.raises(ValueError, match=r"sequence\D*2"):
        model.statistics(random_sequences(rng, model, [3, 3, 3]), labels=labels)
