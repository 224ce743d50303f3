"""The recursions on given tables of log-densities."""

import pickle
from types import SimpleNamespace

import numpy as np
import pytest

import mhmm
import reference
from engine.checks import assert_best_path, assert_close
from reference import TOPOLOGIES

pytestmark = pytest.mark.kernels


def random_case(rng, n_states, topology, lengths, scale):
    """A chain, its parameters, and tables with some zero densities beside one possible path."""
    start, transitions = reference.random_chain(rng, n_states, topology)
    end = rng.uniform(0.1, 1, n_states) if rng.random() < 0.5 else None
    plain = SimpleNamespace(start=start, transitions=transitions, end=end)
    tables = []
    for length in lengths:
        table = rng.normal(rng.choice([-2000, 0, 2000]), scale, (length, n_states))
        spared = np.eye(n_states, dtype=bool)[reference.random_path(rng, plain, length)]
        tables.append(np.where(spared | (rng.random(table.shape) < 0.8), table, -np.inf))
    return mhmm.Chain(start, transitions, end=end), plain, tables


@pytest.mark.parametrize("scale", [1, 500])
@pytest.mark.parametrize("topology", TOPOLOGIES)
@pytest.mark.parametrize("n_states", [1, 3, 8, 21])
def test_smoothing_and_decoding_match_the_reference(n_states, topology, scale):
    rng = np.random.default_rng(n_states)
    chain, plain, tables = random_case(rng, n_states, topology, rng.integers(1, 15, 10), scale)
    smoothed, decoded = chain.smooth(tables), chain.decode(tables)
    for i, table in enumerate(tables):
        expected = reference.forward_backward(plain, table)
        for name in ("log_likelihood", "filter", "posteriors"):
            assert_close(getattr(smoothed, name)[i], getattr(expected, name), name)
        assert_best_path(plain, table, decoded.states[i], decoded.log_prob[i])


@pytest.mark.parametrize("scale", [1, 500])
@pytest.mark.parametrize("topology", TOPOLOGIES)
def test_messages_match_enumeration(topology, scale):
    chain, plain, tables = random_case(np.random.default_rng(0), 3, topology, [1, 2, 6], scale)
    for table in tables:
        backward, pairs = chain.messages(table)
        assert_close(backward, reference.forward_backward(plain, table).backward, "backward")
        assert_close(pairs, reference.enumerate_paths(plain, table).pairs, "pairs")


def test_a_frame_of_zero_densities_is_impossible():
    chain = mhmm.Chain([0.5, 0.5], np.full((2, 2), 0.5))
    tables = np.zeros((2, 3, 2))
    tables[1, 1] = -np.inf
    states, log_prob = chain.decode(tables)
    assert states.tolist() == [[0, 0, 0], [-1, -1, -1]]
    assert_close(log_prob, [3 * np.log(0.5), -np.inf])
    with pytest.raises(ValueError, match=r"sequence\D*1"):
        chain.smooth(tables)


@pytest.mark.parametrize("call", ["smooth", "decode", "messages"])
@pytest.mark.parametrize("table", [[[0, np.nan]], [[0, np.inf]], [[0, 0, 0]]], ids=str)
def test_bad_tables_are_refused(call, table):
    with pytest.raises(ValueError, match="log_densities"):
        getattr(mhmm.Chain([1, 0], np.eye(2)), call)(table)


def test_a_chain_pickles():
    chain = mhmm.Chain([0.5, 0.5], [[0.9, 0.1], [0.2, 0.8]], end=[0, 1])
    table = np.log([[0.5, 0.1], [0.4, 0.2], [0.3, 0.1]])
    copy = pickle.loads(pickle.dumps(chain))
    assert np.array_equal(copy.smooth(table).posteriors, chain.smooth(table).posteriors)
