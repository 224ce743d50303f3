"""Parquet, NumPy and MATLAB files, and several files at once."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.io
from numpy.testing import assert_allclose

SCORE = "score -m model.json --by id --time t"


def test_csv_keeps_every_bit_of_parquet(run, model, sequences):
    assert run(SCORE, "data.csv").out == run(SCORE, "data.parquet").out
    assert_allclose(run(SCORE, "data.csv").numbers(), model.score(sequences), rtol=1e-14)


def test_an_id_is_one_sequence_across_files_of_any_format(run, model, table, sequences):
    table[:30].to_csv("a.csv", index=False)
    table[30:100].iloc[:, ::-1].to_csv("b.tsv", sep="\t", decimal=",")
    table[100:].to_parquet("c.parquet")
    outcome = run(SCORE, "a.csv", "b.tsv", "c.parquet")
    assert outcome.table["id"] == list(table.id.unique())
    assert_allclose(outcome.numbers(), model.score(sequences))


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_without_ids_each_file_is_a_sequence(run, model, table, sequences, ending):
    names = [f"{name}.{ending}" for name in table.id.unique()]
    for name, (_, rows) in zip(names, table.groupby("id"), strict=True):
        getattr(rows[::-1], f"to_{ending}")(name)
    outcome = run("score -m model.json --time t", *names)
    assert outcome.table["file"] == names
    assert_allclose(outcome.numbers(), model.score(sequences))
    assert (
        run("decode -m model.json", *names[:2]).table["file"] == [names[0]] * 20 + [names[1]] * 23
    )


def test_a_partitioned_folder(run, model, table, sequences):
    table.to_parquet("folder", partition_cols=["id"])
    outcome = run(SCORE, "folder")
    assert outcome.table["id"] == list(table.id.unique())
    assert_allclose(outcome.numbers(), model.score(sequences))


def test_the_index_of_a_parquet_file_is_no_feature(run, model, table):
    model.replace(feature_names=None).save("model.json")
    table.sample(frac=1, random_state=0).assign(note="ok").to_parquet("data.parquet")
    assert "features: 'x', 'y'\n" in run(SCORE, "data.parquet").err


def test_a_bad_cell_in_parquet_is_named(run, table):
    table.astype({"y": str}).replace({str(table.y[5]): "oops"}).to_parquet("data.parquet")
    error = run("fit data.parquet --by id --time t --states 2 -o out.json").error
    assert "data.parquet: column 'y' has 'oops'" in error


def test_a_feature_that_one_file_lacks_is_an_error(run, table):
    table.drop(columns="y").assign(id="other" + table.id).to_csv("less.csv", index=False)
    error = run("fit less.csv data.csv --by id --time t --states 2 -o out.json").error
    assert "less.csv has no column 'y'" in error


@pytest.fixture
def arrays(sequences):
    """Save the sequences, or a cube of their beginnings, in each layout."""
    cube = np.stack([frames[:20] for frames in sequences])
    cell = np.empty((1, len(sequences)), object)
    cell[0] = [frames.T for frames in sequences]
    lengths = list(map(len, sequences))
    np.save("one.npy", sequences[0])
    np.save("fortran.npy", np.asfortranarray(sequences[0]).astype(">f8"))
    np.save("cube.npy", cube)
    np.savez("cube.npz", anything=cube)
    np.savez_compressed("cut.npz", X=np.concatenate(sequences), lengths=lengths, y=lengths)
    np.savez("each.npz", *sequences)
    scipy.io.savemat("one.mat", {"signal": sequences[0].T})
    scipy.io.savemat("cube.mat", {"data": cube.transpose(2, 1, 0), "rate": 100})
    scipy.io.savemat("cell.mat", {"data": cell})
    return {"one": sequences[0], "fortran": sequences[0], "cube": cube}


@pytest.mark.parametrize(
    "name",
    [
        "one.npy",
        "fortran.npy",
        "cube.npy",
        "cube.npz",
        "cut.npz",
        "each.npz",
        "one.mat",
        "cube.mat",
        "cell.mat",
    ],
)
def test_arrays_in_each_layout(run, model, sequences, arrays, name):
    data = arrays.get(Path(name).stem, sequences)
    assert_allclose(run("score -m model.json", name).numbers(), model.score(data))


def test_sequences_of_arrays_are_named_by_file_and_position(run, model, arrays):
    table = run("score -m model.json one.npy cube.mat").table
    assert table["file"] == ["one.npy"] + ["cube.mat"] * 12
    assert table["sequence"] == ["0", *map(str, range(12))]
    frames = run("decode -m model.json each.npz").table
    assert frames["sequence"][19:21] == ["arr_0", "arr_1"]


def test_columns_of_an_array_are_picked_by_number_and_remembered(run, sequences):
    import mhmm

    np.save("wide.npy", np.column_stack([np.zeros(53), sequences[-1]]))
    assert run("fit wide.npy --columns 2,1 --states 1 -o out.json").status == 0
    expected = mhmm.load("out.json").score(sequences[-1][:, ::-1])
    assert_allclose(run("score -m out.json wide.npy").numbers(), expected)


def test_variable_picks_an_array(run, model, sequences):
    np.savez("two.npz", train=sequences[0], labels=np.zeros(20))
    assert (
        "'train', 'labels'; choose the frames with --variable"
        in run("score -m model.json two.npz").error
    )
    outcome = run("score -m model.json two.npz --variable train")
    assert_allclose(outcome.numbers(), model.score(sequences[0]))


BAD = {
    "objects.npy": (lambda p: np.save(p, np.array([[1], [1, 2]], object)), "plain numbers"),
    "complex.npy": (lambda p: np.save(p, np.ones((4, 2), complex)), "complex128"),
    "empty.npy": (lambda p: np.save(p, np.ones((0, 2))), "(0, 2)"),
    "lengths.npz": (lambda p: np.savez(p, X=np.ones((4, 2)), lengths=[2, 3]), "sum to 5"),
    "rows.mat": (lambda p: scipy.io.savemat(p, {"data": np.ones((50, 2))}), "transpose"),
    "empty.parquet": (lambda p: pd.DataFrame({"x": [], "y": []}).to_parquet(p), "no rows"),
    "book.xlsx": (Path.touch, "use CSV or Parquet"),
    "absent.csv": (lambda p: None, "No such file"),
}


@pytest.mark.parametrize("name", BAD)
def test_a_file_that_cannot_be_used_is_named(run, model, name):
    write, message = BAD[name]
    write(Path(name))
    error = run("score -m model.json", name).error
    assert name in error
    assert message in error


@pytest.mark.parametrize("name", ["data.parquet", "cube.npy", "cut.npz", "cell.mat"])
@pytest.mark.parametrize("share", [0, 0.5])
def test_a_truncated_file_is_named(run, arrays, name, share):
    content = Path(name).read_bytes()
    Path(name).write_bytes(content[: int(share * len(content))])
    assert name in run("score -m model.json", name).error


def test_files_that_do_not_go_together(run, arrays):
    np.save("narrow.npy", np.zeros(5))
    assert (
        "narrow.npy has a sequence of 1 features"
        in run("score -m model.json one.npy narrow.npy").error
    )
    assert "has 2 features, but the data has 1" in run("score -m model.json narrow.npy").error
    assert "together with tables" in run("score -m model.json one.npy data.csv").error
    assert "given twice" in run("score -m model.json data.csv ./data.csv").error
    assert "--by" in run("score -m model.json one.npy --by id").error
