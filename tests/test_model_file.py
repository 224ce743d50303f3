import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import mhmm

FIXTURE = Path(__file__).parent / "fixtures" / "model-v1.json"
TEXT = FIXTURE.read_text(encoding="utf-8")
ARRAYS = ("start", "transitions", "end", "weights", "means", "covariances")
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


@pytest.fixture
def model():
    return mhmm.load(FIXTURE)


def assert_holds(model, fields):
    for name in ARRAYS:
        expected = np.asarray(fields[name], dtype=float)
        assert getattr(model, name).shape == expected.shape
        assert getattr(model, name).tobytes() == expected.tobytes(), name
    assert model.covariance == fields["covariance"]
    assert list(model.feature_names) == fields["feature_names"]


def awkward_model(kind, seed):
    rng = np.random.default_rng(seed)
    q, m, d = rng.integers(1, 8, 3)
    shared = {"tied": (1, 1), "tied-state": (q, 1)}.get(kind, (q, m))
    roots = rng.normal(size=(*shared, d, d + 2)) * 10.0 ** rng.uniform(-60, 60, (d, 1))
    matrices = np.broadcast_to(roots @ roots.swapaxes(2, 3), (q, m, d, d))
    covariances = {"spherical": matrices[..., 0, 0], "diag": matrices.diagonal(0, 2, 3)}
    means = rng.normal(size=(q, m, d)) * 10.0 ** rng.uniform(-320, 60, (q, m, d))
    return mhmm.Model(
        rng.dirichlet(np.ones(q)) * 1.001,
        rng.dirichlet(np.full(q, 0.01), q),
        rng.dirichlet(np.ones(m), q).round(4),
        means,
        covariances.get(kind, matrices),
        covariance=kind,
        end=rng.random(q),
        feature_names=[f'{i},"\\\n\0é😀' for i in range(d)],
    )


def test_version_1_still_opens(model):
    assert_holds(model, json.loads(TEXT))


@pytest.mark.parametrize("kind", ["spherical", "diag", "full", "tied", "tied-state"])
def test_a_round_trip_keeps_every_bit(kind, path):
    for seed in range(20):
        saved = awkward_model(kind, seed)
        saved.save(path)
        fields = json.loads(path.read_bytes())
        assert fields["covariance"] == kind
        assert_holds(saved, fields)
        assert_holds(mhmm.load(path), fields)


def test_optional_fields_stay_absent(model, path):
    model.replace(end=None, feature_names=None).save(path)
    loaded = mhmm.load(path)
    assert loaded.end is None
    assert loaded.feature_names is None


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + TEXT.replace("\n", "\r\n"),
        json.dumps(json.loads(TEXT), sort_keys=True),
        TEXT.replace("1.0", "1").replace('"n_mix": 2', '"n_mix": 2.0'),
    ],
    ids=["BOM and CRLF", "sorted and escaped", "numbers retyped"],
)
def test_a_file_that_other_tools_resaved_gives_the_same_model(text, path):
    path.write_bytes(text.encode())
    assert_holds(mhmm.load(path), json.loads(TEXT))


def changed(**fields):
    return json.dumps(json.loads(TEXT) | fields).encode()


BAD_FILES = {
    "truncated": b"",
    "not JSON in UTF-8": TEXT.encode("utf-16"),
    "line 8": TEXT.encode().replace(b"speed", b"\xe9" * 10_000),
    "expected end of input": TEXT.encode() * 2,
    "is a JSON object": b"[" * 1_000_000,
    "nested too deeply": b'{"means":' + b"[" * 1_000_000,
    "too deeply for a model": b'{"a":' * 1_000_000,
    "too many fields": json.dumps(dict.fromkeys(range(1000), 0)).encode(),
    "not an mhmm model": b'{"version": 7}',
    "version 2, from a newer mhmm": changed(version=2, means={"new": [[1], {"a": None}]}),
    '"start" appears twice': TEXT.replace('"end"', '"start"').encode(),
    '"ends" is unknown': changed(ends=[0, 1]),
    '"start" is missing': TEXT.replace('"start"', '"Start"').encode(),
    "overflows": TEXT.replace("1e-300", "1e999").encode(),
    "n_states must be a whole number": changed(n_states=-1),
    "n_mix must be a whole number": changed(n_mix=2**64),
    "16384": changed(n_states=10**9),
    "start has shape (3), but must have (2)": changed(start=[1, 0, 0]),
    "transitions must hold only numbers, in rows": changed(transitions=[[1, 0, 0], [1]]),
    "weights must hold only numbers": changed(weights=[[1, 0], 1]),
    "start must hold only numbers": changed(start=["0.5", 0.5]),
    "end must hold only numbers": changed(end=[None, 1]),
    "feature_names must hold only text": changed(feature_names=[1, 2]),
    "banana": changed(covariance="banana" * 10_000),
    "transitions": changed(transitions=[[0.5, 0.1], [0, 1]]),
    "positive definite": changed(covariances=np.broadcast_to([[1, 2], [2, 1]], [2] * 4).tolist()),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_file_gets_a_short_message_with_its_name_and_the_cause(cause, path):
    path.write_bytes(BAD_FILES[cause])
    with pytest.raises(ValueError, match=f"model.json.*{re.escape(cause)}") as caught:
        mhmm.load(path)
    assert len(str(caught.value)) < len(str(path)) + 300


def test_a_file_cut_anywhere_is_refused(path):
    whole = TEXT.encode().rstrip()
    for size in range(0, len(whole), 3):
        path.write_bytes(whole[:size])
        with pytest.raises(ValueError, match="truncated"):
            mhmm.load(path)


@posix_only
def test_a_huge_file_is_refused_unread(path):
    path.touch()
    os.truncate(path, 5 * 2**30)
    with pytest.raises(ValueError, match="at most 4 GiB"):
        mhmm.load(path)


def test_failures_of_the_system_are_os_errors(model, tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        mhmm.load(tmp_path / "absent.json")
    with pytest.raises(FileNotFoundError, match="absent"):
        model.save(tmp_path / "absent" / "model.json")
    for call in (mhmm.load, model.save):
        with pytest.raises(OSError, match=tmp_path.name):
            call(tmp_path)


@posix_only
def test_a_write_that_fails_midway_leaves_the_old_file_and_nothing_else(path):
    path.write_text("old")
    program = """
import resource, sys, mhmm
model = mhmm.load(sys.argv[1])
resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
model.save(sys.argv[2])
"""
    command = [sys.executable, "-c", program, FIXTURE, path]
    assert "File too large" in subprocess.run(command, capture_output=True, text=True).stderr
    assert path.read_text() == "old"
    assert list(path.parent.iterdir()) == [path]


@posix_only
def test_saving_keeps_links_and_permissions(model, path):
    path.touch(mode=0o600)
    link = path.with_name("lätest.json")
    link.symlink_to(path.name)
    model.save(link)
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o600
    assert json.loads(path.read_bytes()) == json.loads(TEXT)


@posix_only
def test_a_pipe_is_written_to_and_not_replaced(model, path):
    os.mkfifo(path)
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        model.save(path)
        assert json.load(pipe) == json.loads(TEXT)
    assert path.is_fifo()
