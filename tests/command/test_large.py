"""Data read a part at a time, on a cluster, or from a checkpoint gives the results of memory."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import mhmm
import mhmm.checkpoint
import mhmm.cli.inputs
import mhmm.sources.parts

CASES = {
    "parquet": "data.parquet --by id --time t",
    "shuffled folder": "folder --by id --time t",
    "a file each": "folder",
    "text": "data.csv --by id --time t",
    "text with no ids": "data.csv",
    "array": "cube.npy",
    "arrays": "cube.npy one.npy",
}


@pytest.fixture
def files(table, sequences):
    Path("folder").mkdir()
    shuffled = table.sample(frac=1, random_state=0)
    for i in range(3):
        shuffled[i::3].to_parquet(f"folder/part-{i}.parquet", row_group_size=50)
    np.save("cube.npy", np.stack([frames[:20] for frames in sequences]))
    np.save("one.npy", sequences[-1])


def results(run, data):
    """Return the scores, the model after three updates, and what both runs said."""
    scores = run(f"score -m model.json {data}")
    fit = run(f"fit {data} --init model.json --max-iter 3 -o out.json")
    assert fit.status == 0, fit.err
    return scores, mhmm.load("out.json"), scores.err + fit.err


def assert_same(ours, expected):
    assert list(ours[0].table.items())[:-1] == list(expected[0].table.items())[:-1]
    assert_allclose(ours[0].numbers(), expected[0].numbers(), rtol=1e-12)
    assert ours[1].feature_names == expected[1].feature_names == ("x", "y")
    for field in ("start", "transitions", "means", "covariances"):
        assert_allclose(getattr(ours[1], field), getattr(expected[1], field), rtol=1e-9)


@pytest.mark.parametrize("data", CASES.values(), ids=CASES)
def test_parts_give_the_results_of_memory(run, files, monkeypatch, data):
    monkeypatch.setattr(mhmm.cli.inputs, "IN_MEMORY_BYTES", 0)
    monkeypatch.setattr(mhmm.sources.parts, "SHARD_VALUES", 400)
    whole, parts = results(run, f"{data} --in-memory"), results(run, data)
    assert "a part at a time" not in whole[2]
    assert parts[2].count("a part at a time") == (1 if "csv" in data else 2)
    assert_same(parts, whole)


def test_a_search_in_parts_finds_the_same_optimum(run, files, monkeypatch, sequences):
    monkeypatch.setattr(mhmm.cli.inputs, "IN_MEMORY_BYTES", 0)
    run("fit folder --by id --time t --states 2 -o out.json")
    likelihood = mhmm.load("out.json").score(sequences).sum()
    assert_allclose(likelihood, mhmm.fit(sequences, 2).log_likelihood, atol=0.01)


def test_an_interrupted_fit_goes_on_from_its_checkpoint(run, table, monkeypatch):
    line = "fit data.csv --by id --time t --states 3 --starts 1 --tol 0 --max-iter 6 -o"
    run(line, "whole.json")
    save, saved = mhmm.checkpoint.Checkpoint.save, []

    def save_and_stop_once(self, model, history, objectives):
        save(self, model, history, objectives)
        saved.append(len(history))
        if len(saved) == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(mhmm.checkpoint.Checkpoint, "save", save_and_stop_once)
    assert run(line, "resumed.json", "--checkpoint", "state").status == 130
    assert not Path("resumed.json").exists()
    assert run(line, "resumed.json", "--checkpoint", "state").status == 0
    assert saved == sorted(saved)
    assert Path("resumed.json").read_text() == Path("whole.json").read_text()


@pytest.fixture(scope="module")
def scheduler():
    """The address of a scheduler on loopback, with a worker in this process."""
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=1,
        threads_per_worker=2,
        processes=False,
        protocol="tcp",
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
    ) as cluster:
        yield cluster.scheduler_address


@pytest.mark.parametrize("case", ["shuffled folder", "a file each", "text", "arrays"])
def test_a_cluster_gives_the_results_of_memory(run, files, scheduler, case):
    data = CASES[case]
    assert_same(results(run, f"{data} --scheduler {scheduler}"), results(run, data))


def test_a_damaged_shard_is_named(run, files, scheduler):
    shard = Path("folder/part-1.parquet")
    content = shard.read_bytes()
    shard.write_bytes(content[:4] + bytes(2000) + content[2004:])  # the footer stays readable
    outcome = run(f"score -m model.json folder --by id --time t --scheduler {scheduler}")
    assert "part-1.parquet" in outcome.error
