"""pandas, Polars and Arrow tables as data, against the same numbers as arrays."""

import datetime
import decimal
import io
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mhmm
from mhmm import Sequences

NAN = np.nan


def arrow_in_chunks(columns):
    return pa.Table.from_batches(pa.table(columns).to_batches(max_chunksize=2))


LIBRARIES = {
    "pandas": pd.DataFrame,
    "pandas nullable": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "pandas on arrow": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "polars lazy": pl.LazyFrame,
    "arrow": arrow_in_chunks,
    "arrow batch": pa.record_batch,
    "arrow from polars": lambda columns: pa.table(pl.DataFrame(columns)),
}


@pytest.fixture(params=LIBRARIES)
def table(request):
    return lambda **columns: LIBRARIES[request.param](columns)


@pytest.fixture
def model():
    return mhmm.Model(
        [0.6, 0.4],
        [[0.8, 0.2], [0.3, 0.7]],
        [[1], [1]],
        [[[0, 10]], [[2, 14]]],
        [[[1, 4]], [[2, 9]]],
        feature_names=["x", "y"],
    )


def test_columns_are_matched_by_name(table, model):
    shuffled = table(y=[9.5, 15.5, 13.5], note=["a", "b", "c"], z=[1.5] * 3, x=[0.5, 2.5, 1.5])
    frames = np.array([[0.5, 9.5], [2.5, 15.5], [1.5, 13.5]])
    assert_array_equal(model.score(shuffled), model.score(frames))
    assert_array_equal(model.score([shuffled, shuffled]), model.score([frames, frames]))
    assert_array_equal(model.score(Sequences(shuffled)), model.score(frames))
    assert_array_equal(model.stream().push(shuffled), model.stream().push(frames))


def test_a_lacking_column_is_named(table, model):
    with pytest.raises(ValueError, match=r"lacks the features \['y'\].*\['x', 'Y'\]"):
        model.score(table(x=[1.5], Y=[2.5]))


def test_a_fit_remembers_and_reports_its_columns(table):
    x, y = np.random.default_rng(0).normal(size=(2, 60)).tolist()
    result = mhmm.fit(table(id=[7] * 60, height=x, note=["a"] * 60, weight=y), 1)
    assert result.model.feature_names == ("height", "weight")
    assert "height" in str(result)
    assert_allclose(result.model.means.ravel(), [np.mean(x), np.mean(y)])


def test_nulls_of_every_type_are_missing_values(table):
    data = table(
        real=[0.5, None, 2.5],
        whole=[None, 2, 3],
        flag=[True, False, None],
        money=[decimal.Decimal("1.25"), None, decimal.Decimal("2.50")],
        text=["1e2", " ", None],
    )
    expected = [[0.5, NAN, 1, 1.25, 100], [NAN, 2, 0, NAN, NAN], [2.5, 3, NAN, 2.5, NAN]]
    assert_array_equal(Sequences(data).frames, expected)


@pytest.mark.parametrize("repeats", [1, 10_000])
def test_nulls_among_plain_numbers_are_missing_in_small_and_large_tables(table, repeats):
    data = table(whole=[None, 2**24 + 1] * repeats, real=[0.1, None] * repeats)
    expected = [[0.1, NAN], [NAN, 2**24 + 1]] * repeats
    assert_array_equal(Sequences(data, feature_names=["real", "whole"]).frames, expected)


def test_a_named_column_of_nothing_but_nulls_is_missing(table, model):
    assert_array_equal(
        model.score(table(x=[0.5, 1.5], y=[None, None])), model.score([[0.5, NAN], [1.5, NAN]])
    )


def test_labels_dates_and_ids_are_not_features(table):
    day = datetime.date(2024, 3, 1)
    left_out = {
        "label": ["walk", "run", "3"],
        "day": [day] * 3,
        "typed day": ["01.03.2024", "2024-03-02", "3/3/2024"],
        "wait": [datetime.timedelta(1)] * 3,
        "empty": [None] * 3,
        "id": ["007", "008", "009"],
        **{name: [1, 2, 3] for name in ["user_id", "Trial ID", "runId", "index", "Unnamed: 0"]},
    }
    kept = {"humid": [1, 2, 3], "Id": [0.1, 0.2, 0.3], "count": [4, 5, 6]}
    assert Sequences(table(**left_out, **kept)).feature_names == tuple(kept)
    assert Sequences.from_frame(table(**left_out), columns="user_id").frames.sum() == 6
    with pytest.raises(ValueError, match=r"none of the table's columns \['label'"):
        Sequences(table(**left_out))
    with pytest.raises(TypeError, match="'wait' holds Duration"):
        Sequences.from_frame(table(**left_out), columns=["wait"])


@pytest.mark.parametrize(
    ("cells", "bad"),
    [
        (["1.5", "2.5", "oops", "4"], "'oops' in row 2"),
        (["-", "-", "-", "4.5"], "'-' in row 0"),
        (["1,5", "2,5", "3,5", "4,5"], "'1,5' in row 0"),
        (["$1,200.50", "$3", "$4", "$5"], r"'\$1,200.50' in row 0"),
        (["12%", "3%", "4%", "5%"], "'12%' in row 0"),
    ],
)
def test_a_bad_cell_is_an_error_and_does_not_drop_its_column(table, cells, bad):
    with pytest.raises(ValueError, match=f"column 'y' has {bad}"):
        Sequences(table(x=[0.5] * 4, y=cells))


def test_a_bad_cell_is_found_deep_in_a_column_of_python_objects():
    cells = [0.5] * 140_000
    cells[135_001] = "n/a"
    with pytest.raises(ValueError, match="column 'y' has 'n/a' in row 135001"):
        Sequences(pd.DataFrame({"x": 1.0, "y": cells}))


def test_complex_numbers_are_refused():
    with pytest.raises(ValueError, match="column 'z' has 1j in row 0"):
        Sequences(pd.DataFrame({"x": [1.0], "z": [1j]}))


def test_categories_are_labels_unless_named_and_then_give_values_not_codes():
    codes = pa.array(["30", None, "10"]).dictionary_encode()
    arrow = pa.table({"x": [1.0, 2, 3], "level": codes})
    for data in arrow, arrow.to_pandas(), pl.from_arrow(arrow), pa.table(pl.from_arrow(arrow)):
        assert Sequences(data).feature_names == ("x",)
        assert_array_equal(Sequences(data, feature_names=["level"]).frames.ravel(), [30, NAN, 10])


def test_a_saved_pandas_index_is_not_a_feature():
    data = pd.DataFrame({"x": [1.0, 2.0, 3.0]}, index=[5, 3, 9])
    text = data.to_csv()
    for saved in pd.read_csv(io.StringIO(text)), pl.read_csv(text.encode()), pa.table(data):
        assert Sequences(saved).feature_names == ("x",)


def test_float32_stays_float32_only_if_every_column_is():
    narrow = pd.DataFrame(np.ones((3, 2), np.float32), columns=["x", "y"])
    assert Sequences(narrow).frames.dtype == np.float32
    assert Sequences(narrow.assign(y=2**24 + 1)).frames[0, 1] == 2**24 + 1


def test_integer_labels_are_names_and_default_ones_are_also_positions(model):
    frames = model.sample(20, seed=0)[0]
    unlabelled = pd.DataFrame(frames)
    assert_array_equal(model.score(unlabelled), model.score(frames))
    numbered = model.replace(feature_names=Sequences(unlabelled).feature_names)
    assert_array_equal(numbered.score(unlabelled[[1, 0]]), model.score(frames))
    with pytest.raises(ValueError, match="lacks the features"):
        model.score(unlabelled[[1, 0]])
    assert list(unlabelled.columns) == [0, 1]
    long = Sequences.from_frame(pd.DataFrame([[1, 0.5], [2, 0.7]]), by=0, columns=[1])
    assert (long.feature_names, list(long.ids)) == (("1",), [1, 2])


def test_a_series_is_one_feature():
    for series in pd.Series([1, None, 3], dtype="Int64"), pl.Series([1, None, 3]):
        assert_array_equal(Sequences(series).frames, [[1], [NAN], [3]])
    assert_array_equal(Sequences(pa.chunked_array([[1, None], [3]])).frames, [[1], [NAN], [3]])


def test_repeated_column_names_are_refused():
    with pytest.raises(ValueError, match="'x' 2 times"):
        Sequences(pd.DataFrame([[1.0, 2.0]], columns=["x", "x"]))
    with pytest.raises(ValueError, match="named twice"):
        Sequences.from_frame(pd.DataFrame({"x": [1.0]}), columns=["x", "x"])


def test_a_large_table_is_read_whole():
    frames = np.random.default_rng(0).normal(size=(140_001, 3))
    assert_array_equal(Sequences(pa.table(dict(zip("abc", frames.T, strict=True)))).frames, frames)


@pytest.mark.parametrize("order", ["grouped", "by time", "shuffled", "reversed"])
def test_results_from_a_long_table_join_back_to_its_rows(table, model, order):
    rng = np.random.default_rng(1)
    parts = dict(zip(["b", "007", "a", "7"], model.sample([5, 1, 12, 3], seed=2)[0], strict=True))
    rows = [(name, t, *x) for name, part in parts.items() for t, x in enumerate(part.tolist())]
    rows = {
        "grouped": rows,
        "by time": sorted(rows, key=lambda row: row[1]),
        "shuffled": [rows[i] for i in rng.permutation(len(rows))],
        "reversed": rows[::-1],
    }[order]
    who, t, x, y = map(list, zip(*rows, strict=True))
    data = Sequences.from_frame(table(y=y, who=who, t=t, x=x), by="who", time="t")

    assert list(data.ids) == list(dict.fromkeys(who))
    assert (data.rows is None) == (order == "grouped")
    assert_allclose(model.score(data), [model.score(parts[name])[0] for name in data.ids])
    expected = [model.posteriors(parts[name])[time] for name, time, *_ in rows]
    assert_allclose(model.posteriors(data), expected)
    assert_array_equal(data.like_input(data.frames), np.column_stack([y, x]))


def test_labels_follow_the_rows_of_a_long_table(model):
    long = pd.DataFrame({"id": [1, 2, 1, 2], "x": [0.0, 10, 1, 20], "y": 0.0})
    data = Sequences.from_frame(long, by="id")
    statistics = model.statistics(data, labels=pd.Series([0, 1, 0, 1]))
    means = model.update(statistics, fixed=["covariances"]).means
    assert_allclose(means[:, 0, 0], [0.5, 15])


def test_without_time_each_sequence_keeps_the_order_of_its_rows(table):
    ids = np.random.default_rng(0).integers(5, size=200)
    data = Sequences.from_frame(table(key=ids.tolist(), x=list(range(200))), by="key")
    for name, frames in zip(data.ids, data, strict=True):
        assert_array_equal(frames.ravel(), np.flatnonzero(ids == name))


def test_several_columns_can_make_up_the_id(table):
    long = table(subject=["a", "a", "b", "a"], trial=[1, 2, 1, 1], x=[0.5, 1.5, 2.5, 3.5])
    data = Sequences.from_frame(long, by=["subject", "trial"])
    assert list(data.ids) == [("a", 1), ("a", 2), ("b", 1)]
    assert [part.ravel().tolist() for part in data] == [[0.5, 3.5], [1.5], [2.5]]


def test_large_integer_ids_and_times_are_not_rounded(table):
    big = 2**62
    long = table(key=[big, big + 1, big], t=[big + 1, big, big], x=[0.5, 1.5, 2.5])
    data = Sequences.from_frame(long, by="key", time="t")
    assert (data.ids.tolist(), data.frames.ravel().tolist()) == ([big, big + 1], [2.5, 0.5, 1.5])


def test_categorical_ids_may_be_coded_differently_in_each_chunk():
    chunks = [pa.array(part).dictionary_encode() for part in (["a", "b"], ["b", "c", "a"])]
    arrow = pa.table({"key": pa.chunked_array(chunks), "x": [0.0, 1, 2, 3, 4]})
    for long in arrow, arrow.to_pandas(), pl.from_arrow(arrow), pa.table(pl.from_arrow(arrow)):
        data = Sequences.from_frame(long, by="key")
        assert (list(data.ids), data.frames.ravel().tolist()) == (list("abc"), [0, 4, 1, 2, 3])


def test_ids_and_times_may_be_levels_of_a_pandas_index():
    days = pd.to_datetime(["2024-01-02", "2024-01-01", "2024-01-01"])
    long = pd.DataFrame({"firm": ["a", "b", "a"], "day": days, "x": [0.0, 1, 2]})
    for indexed in long.set_index(["firm", "day"]), long.set_index("day"), long.set_axis([4, 4, 0]):
        data = Sequences.from_frame(indexed, by="firm", time="day")
        assert data.frames.ravel().tolist() == [2, 0, 1]


@pytest.mark.parametrize(
    "times",
    [
        [10.5, -1.5, 9.5],
        ["10", "8", "9"],
        ["2024-03-01 10:00", "2023-12-31", "2024-03-01T09:00:00"],
        ["2024-10-27T02:10+01:00", "2024-10-27T02:20+02:00", "2024-10-27T02:50+02:00"],
        [datetime.date(year, 1, 1) for year in (2024, 1960, 2000)],
        [datetime.datetime(2024, 1, 1, hour, tzinfo=datetime.UTC) for hour in (9, 1, 5)],
        [datetime.timedelta(hours) for hours in (9, -1, 5)],
        [datetime.time(hour) for hour in (10, 8, 9)],
    ],
    ids=lambda times: str(times[0]),
)
def test_times_of_any_type_sort_as_times(table, times):
    data = Sequences.from_frame(table(t=times, x=[2.5, 0.5, 1.5]), time="t")
    assert (data.ids, data.frames.ravel().tolist()) == (None, [0.5, 1.5, 2.5])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"key": ["a", None, "a"]}, "id column 'key' is empty in 1 of 3 rows, first in row 1"),
        ({"key": ["a", "b", ""]}, "id column 'key' is empty .* row 2"),
        ({"key": [1.5, NAN, 1.5]}, "id column 'key' is empty .* row 1"),
        ({"t": [0, 1, None]}, "time column 't' is empty .* row 2"),
        ({"t": [NAN, 1.5, 2.5]}, "time column 't' is empty .* row 0"),
        ({"t": ["1", "nan", "2"]}, "time column 't' .*row 1 has 'nan'"),
        ({"t": ["1/2/2024", "2/1/2024", "3/1/2024"]}, "time column 't' .*1/2/2024"),
        ({"t": [4, 4, 4]}, "rows 0 and 2 both have 't' = 4 in sequence a"),
        ({"key": ["a", "b", "b"], "t": [4, 4, 4]}, "rows 1 and 2 .* in sequence b"),
    ],
)
def test_rows_that_cannot_be_placed_are_refused(table, change, message):
    columns = {"key": ["a", "b", "a"], "t": [0, 1, 2], "x": [0.5, 1.5, 2.5]} | change
    with pytest.raises(ValueError, match=message):
        Sequences.from_frame(table(**columns), by="key", time="t")


def test_wrong_arguments_are_named():
    long = pd.DataFrame({"key": ["a", "b"], "t": [0, 0], "x": [0.5, 1.5]})
    with pytest.raises(ValueError, match=r"lacks the id columns \['id'\]"):
        Sequences.from_frame(long, by="id")
    with pytest.raises(ValueError, match=r"lacks the time column \['time'\]"):
        Sequences.from_frame(long, time="time")
    with pytest.raises(ValueError, match="name their ids with by="):
        Sequences.from_frame(long, time="t")
    with pytest.raises(ValueError, match="no rows"):
        Sequences.from_frame(long[:0], by="key")
    with pytest.raises(TypeError, match="table, not ndarray"):
        Sequences.from_frame(np.zeros((2, 2)))


def test_a_missing_extra_gives_its_install_command():
    script = """if True:
        import sys, mhmm
        sys.modules["narwhals"] = None
        mhmm.Sequences.from_frame(None)
    """
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert 'pip install ".[tables]"' in run.stderr
