"""What is written: its formats, text that stays text, and files that stay whole."""

import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pandas as pd
import pyarrow.csv
import pytest
from numpy.testing import assert_array_equal

SCORE = "score -m model.json data.csv --by id --time t"
posix = pytest.mark.skipif(os.name != "posix", reason="uses signals, links or pipes")


@pytest.mark.parametrize("name", ["out.csv", "out.tsv", "out.csv.gz", "out.parquet"])
def test_each_format_keeps_ids_and_every_digit(run, table, name):
    expected = run(SCORE).numbers()
    assert run(SCORE, "-o", name).out == ""
    if name.endswith("parquet"):
        written = pd.read_parquet(name)
    else:
        sep = "\t" if "tsv" in name else ","
        written = pd.read_csv(name, sep=sep, dtype=str)
    assert list(written.id) == list(table.id.unique())
    assert_array_equal(list(map(float, written.log_likelihood)), expected)


def test_plain_ids_are_written_bare(run, table):
    assert run(SCORE).out.startswith("id,log_likelihood\n000,-")


def test_awkward_names_and_ids_stay_text(run, model):
    by, x = '=id"); DROP TABLE cells; --', "it's {x} $1 ?"
    safe = [
        "007",
        "7",
        "7.0",
        "-5",
        "NA",
        "a,b",
        "a;b",
        'say "x"',
        "two\nlines",
        "#1",
        "Zoë",
        "'q'",
    ]
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)"]
    model.replace(feature_names=[x, "y"]).save("model.json")
    pd.DataFrame({by: safe + formulas, x: 0.5, "y": 1.5}).to_csv("data.csv", index=False)
    for command in ("score", "decode"):
        line = f"{command} -m model.json data.csv"
        assert run(line, f"--by={by}").table[f"'{by}"] == safe + [f"'{text}" for text in formulas]
        run(line, f"--by={by}", "-o", "out.parquet")
        assert list(pd.read_parquet("out.parquet")[by]) == safe + formulas


def test_an_id_column_keeps_a_name_that_a_result_would_have(run, table):
    table.rename(columns={"id": "state"}).to_csv("data.csv", index=False)
    written = run("decode -m model.json data.csv --by state").table
    assert written["state"] == list(table.id)
    assert set(written["state_2"]) == {"0", "1"}


@pytest.mark.parametrize(
    ("failure", "status"), [(OSError(28, "Disk full"), 1), (KeyboardInterrupt, 130)]
)
def test_a_failure_while_writing_leaves_the_old_file(run, table, monkeypatch, failure, status):
    def write_a_part(table, file, options):
        file.write(b"000,")
        raise failure

    Path("out.csv").write_text("old")
    before = set(os.listdir())
    monkeypatch.setattr(pyarrow.csv, "write_csv", write_a_part)
    assert run(SCORE, "-o", "out.csv").status == status
    assert Path("out.csv").read_text() == "old"
    assert set(os.listdir()) == before


@pytest.mark.parametrize("name", ["data.csv", "./data.csv", "model.json"])
def test_an_input_is_not_overwritten(run, table, name):
    before = Path(name).read_bytes()
    assert name.removeprefix("./") in run(SCORE, "-o", name).error
    assert Path(name).read_bytes() == before


@posix
def test_a_link_and_a_private_mode_survive(run, table):
    Path("private.csv").touch(0o600)
    Path("link.csv").symlink_to("private.csv")
    run(SCORE, "-o", "link.csv")
    assert Path("link.csv").is_symlink()
    assert Path("private.csv").read_text() == run(SCORE).out
    assert Path("private.csv").stat().st_mode & 0o777 == 0o600


@posix
def test_a_named_pipe_is_written_and_not_replaced(run, table):
    os.mkfifo("pipe")
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)) as pipe:
        run(SCORE, "-o", "pipe")
        assert pipe.read() == run(SCORE).out


def start(line, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-m", "mhmm", *line.split()], **pipes, **options)


@posix
def test_a_closed_pipe_ends_the_command_quietly(model):
    with start("sample model.json --frames 100000") as process:
        assert process.stdout.readline() == b"x,y\n"
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 141


@posix
def test_a_terminated_fit_leaves_the_old_model_and_no_other_file(model, tmp_path):
    pd.DataFrame(model.sample(20_000, seed=0)[0], columns=["x", "y"]).to_csv("data.csv")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    line = "fit data.csv --states 40 --mix 4 --tol 0 --max-iter 1000000 -o model.json"
    with start(line, env=os.environ | {"TMPDIR": str(tmp_path)}) as process:
        assert b"20,000 frames" in process.stderr.readline()
        process.terminate()
        assert b"Traceback" not in process.stderr.read()
    assert process.returncode == 128 + signal.SIGTERM
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@posix
def test_a_module_that_is_loading_cannot_swallow_a_termination(tmp_path):
    (tmp_path / "deaf.py").write_text("""
import contextlib, signal
with contextlib.suppress(BaseException):
    signal.raise_signal(signal.SIGTERM)
""")
    code = """
import time, mhmm.cli.models
mhmm.cli.models.show = lambda arguments: (__import__("deaf"), time.sleep(10))
mhmm.cli.main()
"""
    process = subprocess.run([sys.executable, "-c", code, "show", "model.json"], cwd=tmp_path)
    assert process.returncode == 128 + signal.SIGTERM


def test_ctrl_c_during_a_query_is_an_interruption(run, table, monkeypatch):
    def endless(self, *arguments):
        threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]).start()
        self.db.execute("SELECT max(hash(i)) FROM range(1000000000000) t(i)").fetchall()

    monkeypatch.setattr("mhmm.files.cells.Workspace.load", endless)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        outcome = run("score -m model.json data.csv --threads 1")
    finally:
        signal.signal(signal.SIGINT, previous)
    assert (outcome.status, outcome.err) == (130, "mhmm: interrupted\n")
