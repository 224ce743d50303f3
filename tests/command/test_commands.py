"""Each command against the library called directly."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mhmm

DATA = "data.csv --by id --time t"


def test_fit_saves_the_library_s_fit_and_says_what_it_read(run, sequences):
    outcome = run(f"fit {DATA} --states 2 --mix 2 --covariance diag -o out.json")
    expected = mhmm.fit(sequences, 2, 2, covariance="diag")
    fitted = mhmm.load("out.json")
    assert fitted.feature_names == ("x", "y")
    assert_array_equal(fitted.means, expected.model.means)
    assert "438 frames in 12 sequences; features: 'x', 'y'" in outcome.err
    assert outcome.out.splitlines()[0] == str(expected).splitlines()[0]


def test_fit_passes_its_options_on(run, model, sequences):
    options = "--max-iter 2 --fixed means,start --method viterbi --no-regularize --threads 1 -q"
    assert run(f"fit {DATA} --init model.json {options} -o model.json").err == ""
    expected = mhmm.fit(
        sequences,
        init=model,
        max_iter=2,
        fixed=("means", "start"),
        method="viterbi",
        regularize=False,
    )
    assert_allclose(mhmm.load("model.json").covariances, expected.model.covariances, rtol=1e-12)
    assert_array_equal(mhmm.load("model.json").means, model.means)


def test_fit_with_a_topology_and_a_count_per_state(run, table):
    run(f"fit {DATA} --states 3 --mix 1,2,1 --topology left-right --max-iter 3 -o out.json")
    fitted = mhmm.load("out.json")
    assert_array_equal(fitted.transitions > 0, np.eye(3) + np.eye(3, k=1))
    assert_array_equal(np.count_nonzero(fitted.weights, axis=1), [1, 2, 1])


def test_shuffled_rows_give_the_same_model_to_the_bit(run, table):
    table.sample(frac=1, random_state=0).to_csv("shuffled.csv", sep=";", decimal=",")
    for name in ("data", "shuffled"):
        run(f"fit {name}.csv --by id --time t --states 3 -o {name}.json")
    assert Path("data.json").read_text() == Path("shuffled.json").read_text()


def test_fit_reaches_a_published_likelihood(run, shared_data):
    speed = shared_data / "speed.csv"
    assert "'corr' (such as 'cor')" in run("fit --by series --states 1 -o out.json", speed).err
    run("fit --columns rt --states 2 -o out.json", speed)
    assert_allclose(run("score -m out.json", speed).numbers(), -88.73, atol=0.05)


def test_score_with_several_models_names_the_best(run, model, table, sequences):
    other = mhmm.fit([frames[:, 1:] for frames in sequences], 1).model
    other.replace(feature_names=["y"]).save("only-y.json")
    outcome = run(f"score -m model.json -m only-y.json {DATA}")
    assert list(outcome.table) == ["id", "model", "only-y", "best"]
    expected = np.array([model.score(sequences), other.score([f[:, 1:] for f in sequences])])
    assert_allclose([outcome.numbers("model"), outcome.numbers("only-y")], expected)
    assert outcome.table["best"] == [("model", "only-y")[i] for i in expected.argmax(axis=0)]


def test_no_model_is_best_for_an_impossible_sequence(run, model):
    Path("other").mkdir()
    for path in ("model.json", "other/model.json"):
        model.replace(start=[1, 0], end=[0, 1]).save(path)
    Path("one.csv").write_text("x,y\n0.5,1\n")
    table = run("score -m model.json -m other/model.json one.csv").table
    assert list(table.values()) == [["0"], ["-inf"], ["-inf"], [""]]
    assert str(Path("other/model.json")) in table


def test_columns_with_other_names_go_to_the_model_in_order(run, model, table, sequences):
    table.rename(columns={"x": "a, b", "y": "c"}).to_csv("data.csv", index=False)
    outcome = run(f"score -m model.json {DATA} --columns", '"a, b",c')
    assert_allclose(outcome.numbers(), model.score(sequences))
    by_name = run("score -m model.json data.parquet --by id --columns y,x")
    assert_allclose(by_name.numbers(), model.score(sequences))


@pytest.mark.parametrize("name", ["data.csv", "data.parquet"])
def test_decode_keeps_the_order_of_the_rows(run, model, table, sequences, name):
    order = np.random.default_rng(0).permutation(len(table))
    getattr(table.iloc[order], f"to_{Path(name).suffix[1:]}")(name)
    outcome = run("decode -m model.json --by id --time t --posteriors --frame-scores", name)
    assert list(outcome.table) == ["id", "t", "state", "p0", "p1", "frame_score"]
    assert outcome.table["id"] == list(table.id[order])
    assert_array_equal(outcome.numbers("t"), table.t[order])
    assert_array_equal(
        outcome.numbers("state"), np.concatenate(model.decode(sequences).states)[order]
    )
    assert_allclose(outcome.numbers("p1"), np.concatenate(model.posteriors(sequences))[order, 1])
    assert_allclose(
        outcome.numbers("frame_score"), np.concatenate(model.frame_scores(sequences))[order]
    )


def test_causal_decoding_filters(run, model, sequences):
    outcome = run(f"decode -m model.json {DATA} --causal --posteriors")
    filtered = np.concatenate(model.filter(sequences))
    assert_allclose(outcome.numbers("p0"), filtered[:, 0])
    assert_array_equal(outcome.numbers("state"), filtered.argmax(axis=1))


def test_sample_writes_what_the_other_commands_read(run, model):
    run("sample model.json --frames 30 --sequences 4 --with-states --seed 5 -o drawn.csv")
    frames, states = model.sample([30] * 4, seed=5)
    assert_array_equal(pd.read_csv("drawn.csv").state, np.concatenate(states))
    assert_allclose(run("score -m model.json drawn.csv --by id").numbers(), model.score(frames))
    assert list(run("sample -m model.json").table) == ["x", "y"]
    assert "at most" in run("sample model.json --frames 1000000000000").error


def test_select_ranks_and_saves_the_best(run, sequences):
    outcome = run(
        f"select {DATA} --states 1-3 --covariance diag,full --save best.json --plot r.svg"
    )
    assert len(outcome.table["n_states"]) == 6
    assert (outcome.table["n_states"][0], outcome.table["covariance"][0]) == ("2", "diag")
    assert (np.diff(outcome.numbers("bic")) >= 0).all()
    best = mhmm.load("best.json")
    assert_allclose(best.score(sequences).sum(), outcome.numbers()[0])
    assert "<svg" in Path("r.svg").read_text()


def test_show_prints_the_model(run, model):
    assert run("show model.json").out == f"{model!r}\n"
    Path("model.json").write_text(Path("model.json").read_text()[:50])
    assert "model.json" in run("show model.json").error


@pytest.mark.parametrize(
    "line",
    [
        "plot -m model.json -o out.png",
        f"plot -m model.json {DATA} --sequence 007 --features y -o out.png",
        f"plot -m model.json {DATA} --kind posteriors -o out.png",
        "plot -m model.json --kind densities -o out.png",
        f"fit {DATA} --init model.json -o out.json --plot out.png",
    ],
)
def test_pictures_are_written(run, table, line):
    import matplotlib.pyplot as plt

    assert run(line).status == 0
    assert plt.imread("out.png").std() > 0.05
    assert not plt.get_fignums()


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        (f"fit {DATA} -o out.json", 2, "--states --init is required"),
        (f"fit {DATA} --states 0 -o out.json", 2, "'0' is not a whole number of at least 1"),
        (f"select {DATA} --states 5-2", 2, "'5-2' is not a rising range"),
        (f"fit {DATA} --states 2 --fixed mean -o out.json", 1, "'mean'"),
        (f"fit {DATA} --states 2 --columns x,id -o out.json", 1, "both --by and a feature"),
        (f"fit {DATA} --states 2 --columns x,X -o out.json", 1, "named twice"),
        (f"fit {DATA} --states 2 -o data.parquet", 1, "no name for a model"),
        (f"fit {DATA} --states 2 -o out.json --checkpoint out.json", 1, "two outputs"),
        (f"fit {DATA} --states 2 -o nowhere/out.json", 1, "folder does not exist"),
        (f"score -m absent.json {DATA}", 1, "absent.json"),
        ("score -m model.json data.csv --time t", 1, "--by"),
        (f"plot -m model.json {DATA} --sequence 7 -o out.png", 1, "no sequence '7'"),
        ("plot -m model.json -o out.txt", 1, ".png"),
    ],
)
def test_wrong_use_gets_one_line(run, table, line, status, message):
    outcome = run(line)
    assert message in outcome.error
    assert outcome.status == status
    assert not Path("out.json").exists()


@pytest.mark.parametrize(
    ("line", "unwanted"),
    [
        ("show model.json", "duckdb pyarrow scipy matplotlib"),
        ("score -m model.json data.parquet --by id", "duckdb pandas scipy matplotlib dask"),
        (f"score -m model.json {DATA}", "pandas scipy matplotlib dask"),
    ],
)
def test_the_process_imports_only_what_it_needs(table, line, unwanted):
    code = "import sys, mhmm.cli; assert not mhmm.cli.main(); "
    code += "print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", code, *line.split()], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert not set(done.stdout.splitlines()[-1].split()) & set(unwanted.split())
