"""Any chunking of a stream gives the batch result."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import mhmm
import reference
from engine.checks import assert_close
from reference import KINDS, TOPOLOGIES, random_model, random_sequences

pytestmark = pytest.mark.kernels


def fixed_lag(model, x, lag):
    """Each frame's posterior given the frames up to `lag` after it."""
    endless, table = model.replace(end=None), reference.state_log_densities(model, x)
    prefixes = (table[: t + lag + 1] for t in range(len(x)))
    return np.array(
        [reference.forward_backward(endless, p).posteriors[t] for t, p in enumerate(prefixes)]
    )


@pytest.fixture
def case():
    rng = np.random.default_rng(0)
    model = random_model(rng, 4, 2, 3, "full", "left-right", spread=20, end=True)
    return model, random_sequences(rng, model, [14])[0]


@pytest.mark.parametrize("seed", range(25))
def test_a_stream_matches_the_reference_and_chunking_changes_no_bit(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.choice([1, 2, 5, 19]), rng.integers(1, 4), rng.choice([1, 3, 13])
    kind, topology = KINDS[seed % 5], TOPOLOGIES[seed // 5]
    model = random_model(rng, *sizes, kind, topology, spread=rng.choice([1, 20]), end=True)
    (x,) = random_sequences(rng, model, [14], missing=rng.choice([0, 0.2]))
    lag = int(rng.choice([0, 0, 1, 4, 30]))
    whole, chunked = model.stream(lag), model.stream(lag)
    rows = np.concatenate([whole.push(x), whole.flush()])
    scores = reference.infer(model, x).frame_scores
    assert_close(rows, fixed_lag(model, x, lag))
    assert_close(whole.frame_scores, scores)
    assert_close(whole.log_likelihood, scores.sum())
    assert (whole.n_frames, whole.lag) == (14, lag)
    parts = [chunked.push(part) for part in np.split(x, np.sort(rng.integers(15, size=6)))]
    assert np.array_equal(np.concatenate([*parts, chunked.flush()]), rows)


def test_a_vector_is_one_frame(case):
    model, x = case
    stream = model.stream(2)
    rows = [stream.push(frame) for frame in x]
    assert [row.shape for row in rows[:3]] == [(0, 4), (0, 4), (4,)]
    assert_close(np.array(rows[2:]), fixed_lag(model, x, 2)[:-2])


@pytest.mark.parametrize("form", [np.float32, np.int16, np.asfortranarray, np.ndarray.tolist])
def test_frames_may_have_any_dtype_and_layout(case, form):
    model, x = case
    assert np.array_equal(model.stream().push(form(x.round())), model.stream().push(x.round()))


def test_a_stream_goes_on_after_a_flush(case):
    model, x = case
    stream = model.stream(3)
    stream.push(x[:6])
    assert_close(stream.flush(), fixed_lag(model, x[:6], 3)[3:])
    later = np.concatenate([stream.push(x[6:]), stream.flush()])
    assert_close(later[-8:], fixed_lag(model, x, 3)[-8:])


def test_reset_starts_a_new_sequence(case):
    model, x = case
    stream = model.stream(2)
    first = stream.push(x)
    stream.reset()
    assert (stream.n_frames, stream.log_likelihood) == (0, 0)
    assert np.array_equal(stream.push(x), first)


@pytest.mark.parametrize("cut", [0, 1, 7])
@pytest.mark.parametrize("lag", [0, 3])
def test_a_pickled_stream_resumes_exactly(case, lag, cut):
    model, x = case
    stream = model.stream(lag)
    stream.push(x[:cut])
    assert np.isfinite(stream.state()).all()
    copy = pickle.loads(pickle.dumps(stream))
    assert np.array_equal(copy.push(x[cut:]), stream.push(x[cut:]))
    assert (copy.n_frames, copy.log_likelihood) == (stream.n_frames, stream.log_likelihood)


def test_the_state_does_not_grow(case):
    model, x = case
    stream = model.stream(3)
    stream.push(x)
    size = stream.state().size
    stream.push(np.tile(x, (200, 1)))
    assert stream.state().size == size


@pytest.mark.parametrize("damage", [lambda s: s[:-1], lambda s: s[:0], lambda s: s * np.nan])
def test_a_damaged_state_is_refused(case, damage):
    model, x = case
    stream = model.stream(3)
    stream.push(x)
    with pytest.raises(ValueError, match="state"):
        mhmm.Stream.resume(model, damage(stream.state()))


@pytest.mark.parametrize("frames", [[[0, 0, 0], [0, np.inf, 0]], [0, 0], np.zeros((2, 2, 3))])
def test_a_refused_push_changes_nothing(case, frames):
    model, x = case
    stream = model.stream(1)
    stream.push(x)
    before = stream.state()
    with pytest.raises(ValueError, match="frame"):
        stream.push(frames)
    assert np.array_equal(stream.state(), before)


def test_a_state_of_format_1_still_resumes():
    fixtures = Path(__file__).parents[1] / "fixtures"
    model = mhmm.load(fixtures / "model-v1.json")
    frames = np.arange(16.0).reshape(8, 2) / 4  # the state was saved after five of them
    stream = mhmm.Stream.resume(model, json.loads((fixtures / "stream-v1.json").read_text()))
    rows = np.concatenate([stream.push(frames[5:]), stream.flush()])
    assert_close(rows, fixed_lag(model, frames, 2)[3:])
