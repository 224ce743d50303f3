"""Long sequences are cut into pieces, which must not show whether or not the chain forgets."""

from types import SimpleNamespace

import numpy as np
import pytest

import mhmm
import reference
from engine.checks import (
    SUMS,
    all_results,
    assert_close,
    assert_same_bits,
    assert_same_statistics,
)

# The NumPy reference is too slow here, so hmmlearn's compiled log-domain recursions stand in.
peer = pytest.importorskip("hmmlearn._hmmc")
pytestmark = pytest.mark.kernels

# Its sums are never rescaled, so its own rounding grows with the length.
TOLERANCE = 1e-6


def mixing(n_states, leave):
    return np.eye(n_states) * (1 - leave) + leave / n_states


def stepping(n_states, leave):
    steps = np.eye(n_states) * (1 - leave) + np.eye(n_states, k=1) * leave
    steps[-1, -1] = 1
    return steps


#: Transitions, the distance between neighbouring means, and the length.
CHAINS = {
    "quick to forget": (mixing(3, 0.1), 2, 300_000),
    "sticky": (mixing(3, 1e-4), 1, 60_001),
    "sticky with close means": (mixing(2, 1e-6), 0.02, 100_000),
    "tiny transitions": (mixing(3, 1e-300), 1, 40_000),
    "identical states": (mixing(3, 1e-5), 0, 50_000),
    "periodic": (np.roll(np.eye(3), 1, axis=1), 0.01, 30_001),
    "periodic blocks": (np.kron([[0, 1], [1, 0]], mixing(2, 0.3)), 0.02, 30_000),
    "reducible": (np.kron(np.eye(2), mixing(2, 0.2)), 0.02, 40_000),
    "left-right": (stepping(5, 1e-3), 1, 30_000),
    "many states": (mixing(19, 0.05), 1, 20_000),
    "one state": (np.eye(1), 0, 50_000),
}


def long_case(name):
    transitions, gap, length = CHAINS[name]
    rng, n_states = np.random.default_rng(0), len(transitions)
    start = np.arange(1.0, n_states + 1) if name != "left-right" else np.eye(n_states)[0]
    means, ones = gap * np.arange(n_states).reshape(-1, 1, 1), np.ones((n_states, 1))
    end = rng.uniform(0.1, 1, n_states)
    model = mhmm.Model(start / start.sum(), transitions, ones, means, ones, end=end)
    states = np.repeat(rng.integers(n_states, size=length // 900 + 1), 900)[:length]
    return model, reference.frames_near(rng, model, states)


def slow_answers(model, x, labels=None):
    table = reference.state_log_densities(model, x)
    if labels is not None:
        table[(labels[:, None] >= 0) & (labels[:, None] != np.arange(model.n_states))] = -np.inf
    tops = table.max(axis=1)
    ended = table - tops[:, None]
    chain = model.start, model.transitions
    alpha = peer.forward_log(*chain, ended)[1]
    causal = np.exp(reference.log_shares(alpha))
    frame_scores = np.diff(reference.log_sum(alpha), prepend=0) + tops
    ended[-1] += np.log(model.end)
    alpha[-1] += np.log(model.end)
    beta = peer.backward_log(*chain, ended)
    pairs = np.exp(peer.compute_log_xi_sum(alpha, model.transitions, beta, ended))
    return SimpleNamespace(
        table=table,
        log_likelihood=reference.log_sum(alpha[-1]) + tops.sum(),
        best=peer.viterbi(*chain, ended)[0] + tops.sum(),
        filter=causal,
        frame_scores=frame_scores,
        posteriors=np.exp(reference.log_shares(alpha + beta)),
        transitions=pairs,
    )


def assert_right_statistics(model, x, slow, **evidence):
    shares, offsets = slow.posteriors, np.nan_to_num(x - model.means.ravel())
    expected = SimpleNamespace(
        log_likelihood=slow.log_likelihood,
        n_frames=len(x),
        n_sequences=1,
        start=shares[0],
        transitions=slow.transitions,
        counts=shares.sum(axis=0)[:, None],
        centres=model.means,
        first=(shares * offsets).sum(axis=0)[:, None, None],
        second=(shares * (offsets**2 + np.isnan(x))).sum(axis=0)[:, None, None],
    )
    assert_same_statistics(model.statistics(x, **evidence), expected, TOLERANCE)


def check_long(model, x):
    slow = slow_answers(model, x)
    assert_close(model.score(x), [slow.log_likelihood], "score", 1e-11)
    for name in ("filter", "frame_scores", "posteriors"):
        assert_close(getattr(model, name)(x), getattr(slow, name), name, TOLERANCE)
    path, log_prob = model.decode(x)
    assert_close(log_prob, [slow.best], "log_prob", 1e-11)
    assert_close(reference.path_log_prob(model, slow.table, path), slow.best, "the path", 1e-11)
    assert_right_statistics(model, x, slow)


@pytest.mark.parametrize("name", CHAINS)
def test_one_long_sequence(name):
    check_long(*long_case(name))


def test_a_long_gap_in_which_the_chain_forgets_nothing():
    model, x = long_case("sticky")
    x[20_000:45_000] = np.nan
    check_long(model, x)


def test_outliers_in_a_long_sequence():
    model, x = long_case("sticky")
    x[::1024] = 400
    x[1023::2048] = -400
    check_long(model, x)


def test_labels_in_a_long_sequence():
    model, x = long_case("sticky")
    rng = np.random.default_rng(1)
    labels = np.where(rng.random(len(x)) < 0.01, rng.integers(3, size=len(x)), -1)
    assert_right_statistics(model, x, slow_answers(model, x, labels), labels=labels)


def test_viterbi_counts_follow_the_path_across_pieces():
    model, x = long_case("many states")
    path = model.decode(x).states
    expected = np.zeros((19, 19))
    np.add.at(expected, (path[:-1], path[1:]), 1)
    assert_close(model.statistics(x, method="viterbi").transitions, expected)


@pytest.mark.parametrize("name", ["sticky", "reducible"])
def test_long_and_short_sequences_together_equal_each_alone(name):
    model, x = long_case(name)
    lengths, weights = [3, 21_000, 1, 500, len(x) - 21_504], [1, 2, 3, 4, 0.5]
    parts = np.split(x, np.cumsum(lengths)[:-1])
    assert_close(model.score(x, lengths), [model.score(part)[0] for part in parts])
    assert_close(model.posteriors(x, lengths), np.concatenate([*map(model.posteriors, parts)]))
    together = model.statistics(x, lengths, sequence_weights=weights)
    alone = sum(w * model.statistics(part) for w, part in zip(weights, parts, strict=True))
    for field in SUMS:
        assert_close(getattr(together, field), getattr(alone, field), field)


@pytest.mark.parametrize("name", ["sticky", "reducible", "left-right", "many states", "one state"])
def test_the_number_of_threads_changes_no_bit(name):
    model, x = long_case(name)
    expected = all_results(model, x, threads=1)
    for threads in (2, 3, 7):
        assert_same_bits(all_results(model, x, threads=threads), expected)


def test_a_long_table_of_log_densities():
    model, x = long_case("sticky")
    slow = slow_answers(model, x)
    chain = mhmm.Chain(model.start, model.transitions, end=model.end)
    assert_close(chain.smooth(slow.table).posteriors, slow.posteriors, "posteriors", TOLERANCE)
    assert_close(chain.decode(slow.table).log_prob, [slow.best], "log_prob", 1e-11)


def test_float32_precision_does_not_drift():
    model, x = long_case("quick to forget")
    exact, rough = model.statistics(x), model.statistics(x, precision="float32")
    assert_same_statistics(rough, exact, 1e-3)
    assert_close(model.score(x, precision="float32"), model.score(x), "score", 1e-6)
