import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import mhmm
from sources import cases
from sources.cases import SEQUENCES, assert_same_fit

TESTS = Path(__file__).parents[1]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.json"


def interrupt_after(n_iter):
    def callback(iteration):
        if iteration.n_iter == n_iter:
            raise KeyboardInterrupt

    return callback


def test_a_killed_process_resumes_to_the_same_bits(path, tmp_path):
    np.save(tmp_path / "frames.npy", cases.FRAMES)
    code = (
        "import os, numpy, mhmm\n"
        "mhmm.fit(numpy.load('frames.npy'), 3, 2, max_iter=9, tol=None, checkpoint='fit.json',\n"
        "         callback=lambda iteration: iteration.n_iter == 5 and os._exit(9))"
    )
    assert subprocess.run([sys.executable, "-c", code], cwd=tmp_path).returncode == 9
    seen = []
    options = {"max_iter": 9, "tol": None}
    resumed = mhmm.fit(cases.FRAMES, 3, 2, checkpoint=path, callback=seen.append, **options)
    assert [iteration.n_iter for iteration in seen] == [6, 7, 8, 9]
    assert_same_fit(resumed, mhmm.fit(cases.FRAMES, 3, 2, **options), tolerance=0)


def test_resuming_after_any_iteration_stops_where_the_whole_fit_does(tmp_path):
    options = {"max_iter": 100, "tol": 1e-2}
    whole = cases.fit(SEQUENCES, **options)
    assert whole.converged
    for n_iter in range(1, whole.n_iter + 1):
        options["checkpoint"] = tmp_path / f"{n_iter}.json"
        with pytest.raises(KeyboardInterrupt):
            cases.fit(SEQUENCES, callback=interrupt_after(n_iter), **options)
        for _ in range(2):
            resumed = cases.fit(SEQUENCES, **options)
            assert resumed.converged
            assert_same_fit(resumed, whole, tolerance=0)


def test_a_fit_goes_on_from_files_with_another_sharding(path, tmp_path, in_memory, small_shards):
    table = cases.shuffled_table()
    data = mhmm.Sequences.from_frame(table, by="trip", time="t")
    with pytest.raises(KeyboardInterrupt):
        cases.fit(data, checkpoint=path, callback=interrupt_after(2))
    files = cases.trips(cases.write(tmp_path, cases.cut(table, 3)))
    seen = []
    assert_same_fit(cases.fit(files, checkpoint=path, callback=seen.append), in_memory)
    assert len(seen) == 2


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([*SEQUENCES[:-1], SEQUENCES[-1][::-1]], {}, "other data"),
        (cases.FRAMES, {}, "other data"),
        (SEQUENCES, {"sequence_weights": np.arange(12)}, "other data"),
        (SEQUENCES, {"labels": cases.STATES}, "other data"),
        (SEQUENCES, {"fixed": ["means"]}, "other options: fixed"),
        (SEQUENCES, {"init": cases.START.reorder([1, 0, 2])}, "other options: init"),
    ],
)
def test_the_checkpoint_of_another_fit_is_refused_and_kept(path, data, options, message):
    cases.fit(SEQUENCES, checkpoint=path)
    before = path.read_bytes()
    with pytest.raises(ValueError, match=message):
        cases.fit(data, checkpoint=path, **options)
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:200], "damaged"),
        (lambda text: "[1, 2]", "not a checkpoint"),
        (lambda text: json.loads(text)["model"], "not a checkpoint"),
        (lambda text: text.replace('"version": 1', '"version": 2', 1), "newer mhmm"),
    ],
)
def test_other_files_are_refused_and_kept(path, change, message):
    cases.fit(SEQUENCES, checkpoint=path)
    path.write_text(content := change(path.read_text()))
    with pytest.raises(ValueError, match=rf"fit\.json .*{message}"):
        cases.fit(SEQUENCES, checkpoint=path)
    assert path.read_text() == content


def test_version_1_still_resumes(path):
    shutil.copy(TESTS / "fixtures" / "checkpoint-v1.json", path)
    start = mhmm.Model([1], [[1]], [[1]], [[[0]]], [[1]])
    seen = []
    options = {"lengths": [1, 3], "max_iter": 2, "tol": None, "callback": seen.append}
    result = mhmm.fit([1.0, 2.0, np.nan, 6.0], init=start, checkpoint=path, **options)
    assert [iteration.n_iter for iteration in seen] == [2]
    assert result.history[0] == pytest.approx(-1.5 * np.log(2 * np.pi) - 41 / 2)
