"""Threads, forks and signals change no result and hang nothing."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import mhmm
from engine.checks import all_results, assert_same_bits
from reference import random_model, random_sequences

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs fork and POSIX signals")

SETUP = """
import os, signal, threading
import numpy as np
import mhmm

def dense_model(n_states):
    even, ones = np.full((n_states, n_states), 1 / n_states), np.ones((n_states, 1))
    return mhmm.Model(even[0], even, ones, np.linspace(0, 1, n_states)[:, None, None], ones)
"""


def run_python(code):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@pytest.mark.kernels
@pytest.mark.parametrize("precision", ["float64", "float32"])
@pytest.mark.parametrize(
    ("sizes", "kind", "topology", "missing"),
    [
        ((5, 3, 7), "diag", "dense", 0),
        ((4, 2, 5), "full", "left-right", 0.01),
        ((40, 1, 2), "tied", "tiny", 0),
        ((1, 9, 3), "spherical", "dense", 0),
    ],
)
def test_the_number_of_threads_changes_no_bit(sizes, kind, topology, missing, precision):
    rng = np.random.default_rng(0)
    model = random_model(rng, *sizes, kind, topology, spread=3)
    lengths = rng.integers(1, 100, 200)
    data = np.concatenate(random_sequences(rng, model, lengths, missing))
    expected = all_results(model, data, lengths=lengths, threads=1, precision=precision)
    for threads in (2, 3, 7):
        actual = all_results(model, data, lengths=lengths, threads=threads, precision=precision)
        assert_same_bits(actual, expected)


def test_python_threads_may_share_models_and_data():
    rng = np.random.default_rng(1)
    models = [random_model(rng, 2 + 3 * i, 2, 3, ("diag", "full")[i % 2]) for i in range(4)]
    frames = rng.normal(size=(30, 60, 3))
    frames[3, 5, 1] = np.nan
    shared = mhmm.Sequences(frames)
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(lambda model: all_results(model, shared), models * 4))
    for model, actual in zip(models * 4, results, strict=True):
        assert_same_bits(actual, all_results(model, frames))


@posix_only
def test_a_forked_child_computes_after_its_parent_used_threads():
    code = """
model, data = dense_model(8), np.random.default_rng(0).normal(size=(400, 500, 1))
expected = model.statistics(data, threads=2).counts
if os.fork() == 0:
    signal.alarm(50)
    os._exit(int(not np.array_equal(model.statistics(data, threads=2).counts, expected)))
print(os.wait()[1])
"""
    assert run_python(SETUP + code) == "0"


@posix_only
@pytest.mark.parametrize("shape", [(3000, 10_000, 1), (30_000_000,)], ids=["many", "one"])
def test_ctrl_c_ends_long_calls_and_leaves_the_model_usable(shape):
    # Left alone, each call would take over 10^14 operations, far longer than the timeout.
    code = f"""
signal.signal(signal.SIGINT, signal.default_int_handler)
model, data = dense_model(2000), mhmm.Sequences(np.zeros({shape}, np.float32))
before = model.score([0.0, 1.0])
for call in (model.score, model.statistics):
    try:
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
        call(data, threads=2)
    except KeyboardInterrupt:
        print(model.score([0.0, 1.0]) == before)
"""
    assert run_python(SETUP + code).split("\n") == ["[ True]"] * 2


@posix_only
def test_ctrl_c_ends_a_long_push_and_leaves_the_stream_as_it_was():
    code = """
signal.signal(signal.SIGINT, signal.default_int_handler)
stream = dense_model(60).stream(lag=50)
stream.push(np.zeros(70))
before = stream.state()
try:
    threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
    stream.push(np.zeros(3_000_000))
except KeyboardInterrupt:
    print(np.array_equal(stream.state(), before))
"""
    assert run_python(SETUP + code) == "True"


def test_python_exits_cleanly_while_a_daemon_thread_is_in_a_call():
    code = """
model, data, busy = dense_model(2), np.zeros(50_000), threading.Event()
def work():
    while True:
        model.posteriors(data, threads=1)
        busy.set()
threading.Thread(target=work, daemon=True).start()
print(busy.wait())
"""
    assert run_python(SETUP + code) == "True"


def test_importing_loads_only_numpy():
    code = """
import sys
import numpy
before = set(sys.modules)
import mhmm, mhmm.matlab
loaded = {name.partition(".")[0] for name in set(sys.modules) - before}
print(*sorted(loaded - sys.stdlib_module_names - {"numpy"}))
"""
    assert run_python(code) == "mhmm"


def test_annotations_load_no_lazy_module():
    code = """
import inspect, sys
import mhmm.sources
inspect.signature(mhmm.sources.score), inspect.signature(mhmm.sources.connect)
print([name for name in ("distributed", "mhmm.checkpoint") if name in sys.modules])
"""
    assert run_python(code) == "[]"
