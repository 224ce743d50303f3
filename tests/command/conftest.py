import csv
import io
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import mhmm
from mhmm.cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def table(self):
        """Standard output as columns of text, by name."""
        assert self.status == 0, self.err
        header, *rows = csv.reader(io.StringIO(self.out, newline=""))
        return dict(zip(header, map(list, zip(*rows, strict=True)), strict=True))

    def numbers(self, column="log_likelihood"):
        return np.array(self.table[column], float)

    @property
    def error(self):
        """The one line of a run that failed."""
        assert self.status != 0
        assert self.out == ""
        (line,) = [line for line in self.err.splitlines() if line.startswith("mhmm: error: ")]
        assert self.err.endswith(line + "\n")
        return line


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run the command in an empty folder. The first argument is split at spaces."""
    monkeypatch.chdir(tmp_path)

    def run(line, *more):
        try:
            status = main([*line.split(), *map(str, more)])
        except SystemExit as stop:
            status = stop.code
        return Outcome(status, *capsys.readouterr())

    return run


@pytest.fixture
def model(run):
    """A model of the features x and y, saved as model.json."""
    model = mhmm.Model(
        [0.7, 0.3],
        [[0.9, 0.1], [0.3, 0.7]],
        [[1], [1]],
        [[[0, 10]], [[4, 1500]]],
        [[[1, 100]], [[2, 250_000]]],
        feature_names=["x", "y"],
    )
    model.save("model.json")
    return model


@pytest.fixture
def table(model):
    """Twelve ragged sequences, as a pandas table and as data.csv and data.parquet."""
    import pandas as pd

    lengths = [20 + 3 * i for i in range(12)]
    frames, _ = model.sample(lengths, seed=1)
    table = pd.DataFrame(np.concatenate(frames), columns=["x", "y"])
    table.insert(0, "id", np.repeat([f"{i:03}" for i in range(12)], lengths))
    table.insert(1, "t", np.concatenate([np.arange(n) for n in lengths]))
    table.to_csv("data.csv", index=False)
    table.to_parquet("data.parquet")
    return table


@pytest.fixture
def sequences(table):
    return [rows[["x", "y"]].to_numpy() for _, rows in table.groupby("id")]


@pytest.fixture
def score_text(run, model):
    """Score a file with this content."""

    def score_text(content, options="--by id --time t", *more, name="data.csv"):
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
        return run(f"score -m model.json {options}", *more, "--", name)

    return score_text
