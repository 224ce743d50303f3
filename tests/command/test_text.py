"""Text files as people save them give the numbers of the clean file, or a clear message."""

import gzip
import io
import re
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import mhmm

CLEAN = """id,t,x,y
007,1,0.5,1234.25
007,2,1.5,12.5
007,10,-2.25,7.75
7,1,3.125,2001.5
7,2,0.75,3.5
"""
FRAMES = [
    np.array([[0.5, 1234.25], [1.5, 12.5], [-2.25, 7.75]]),
    np.array([[3.125, 2001.5], [0.75, 3.5]]),
]
HEADER, *ROWS = LINES = CLEAN.splitlines()
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def lines(*rows):
    return "\n".join(rows) + "\n"


SAME = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": GERMAN,
    "decimal commas between tabs": GERMAN.replace(";", "\t"),
    "quoted decimal commas": re.sub(r"(-?\d+)\.(\d+)", r'"\1,\2"', CLEAN),
    "thousands commas": CLEAN.replace("1234.25", '"1,234.25"'),
    "thousands points": GERMAN.replace("1234,25", "1.234,25"),
    "thousands spaces": GERMAN.replace("1234,25", "1\N{NO-BREAK SPACE}234,25"),
    "minus sign": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "byte-order mark": "\N{BYTE ORDER MARK}" + CLEAN.replace("id", '"id"'),
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 3),
    "no last line end": CLEAN.rstrip(),
    "title": "Trial 4, second run\n\n" + CLEAN,
    "padded title": "Trial 4,,,\n,,,\n" + CLEAN,
    "title over decimal commas": "Versuch 4\n" + GERMAN,
    "padded details": "Rate,100,,\nSource,lab,,\n" + CLEAN,
    "comments": "# exported\n# rate: 100\n" + CLEAN,
    "separator line": "sep=;\n" + GERMAN,
    "group names": "Key,,Values,\n" + CLEAN,
    "blank rows": lines("", HEADER, "", ROWS[0], "  ", ",,,", *ROWS[1:], ",,,", ""),
    "index": lines(f",{HEADER}", *(f"{i},{row}" for i, row in enumerate(ROWS))),
    "row names": lines(HEADER, *(f"{i},{row}" for i, row in enumerate(ROWS, 1))),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": lines(HEADER, *(f"{row}," for row in ROWS)),
    "spaces": CLEAN.replace(",", " , "),
    "quotes": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "shuffled": lines(HEADER, *(ROWS[i] for i in (2, 4, 0, 3, 1))),
    "columns reversed": lines(*(",".join(line.split(",")[::-1]) for line in LINES)),
    "remarks": lines(f"{HEADER},remark", *(f'{row},"a; b,\nc"' for row in ROWS)),
    "list in a cell": lines(f"{HEADER},tags", *(f"{row},a;b;c;d;e;f;g" for row in ROWS)),
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_a_file_as_people_save_it_scores_as_the_clean_one(score_text, model, content):
    model.replace(feature_names=None).save("model.json")  # the features must be found, too
    outcome = score_text(content)
    assert outcome.table["id"] == ["007", "7"]
    frames = [f[:, ::-1] for f in FRAMES] if content.startswith("y,x") else FRAMES
    assert_allclose(outcome.numbers(), model.score(frames), rtol=1e-13)


PAIRS = np.array([[0.5, 12.25], [1.5, 3.75], [2.25, 8.5]])
WITHOUT_IDS = {
    "only decimal commas": "x;y\n0,5;12,25\n1,5;3,75\n2,25;8,5\n",
    "only decimal commas and a title": "Titel\nx;y\n0,5;12,25\n1,5;3,75\n2,25;8,5\n",
    "only decimal commas and no header": "0,5;12,25\n1,5;3,75\n2,25;8,5\n",
    "commas in the names": "x, m;y, kg\n0,5;12,25\n1,5;3,75\n2,25;8,5\n",
    "no header": "0.5,12.25\n1.5,3.75\n2.25,8.5\n",
    "title and no header": "Readings\n0.5,12.25\n1.5,3.75\n2.25,8.5\n",
    "padded title": "Readings,\n,\nx,y\n0.5,12.25\n1.5,3.75\n2.25,8.5\n",
    "details": "Source,lab\n\nx,y\n0.5,12.25\n1.5,3.75\n2.25,8.5\n",
    "numpy header": "# x,y\n0.5,12.25\n1.5,3.75\n2.25,8.5\n",
    "pandas without names": ",0,1\n0,0.5,12.25\n1,1.5,3.75\n2,2.25,8.5\n",
    "pandas saved twice": "Unnamed: 0,x,y\n0,0.5,12.25\n1,1.5,3.75\n2,2.25,8.5\n",
    "one column": "x\n0.5\n\n1.5\n2.25\n",
    "one column of decimal commas": "x\n0,5\n1,5\n2,25\n",
    "one column and a title": "Daily readings\nx\n0.5\n1.5\n2.25\n",
    "one column and separators": "x,\n0.5,\n1.5,\n2.25,\n",
    "one column and a separator line": "sep=,\nx\n0.5\n1.5\n2.25\n",
    "one column and no header": "0.5\n1.5\n2.25\n",
}


@pytest.fixture
def one_feature(model):
    model = mhmm.Model(model.start, model.transitions, [[1], [1]], [[[0]], [[4]]], [[1], [2]])
    model.save("model.json")
    return model


@pytest.mark.parametrize("case", WITHOUT_IDS)
def test_a_table_of_numbers_alone_is_one_sequence(score_text, model, one_feature, case):
    scorer = one_feature if case.startswith("one column") else model.replace(feature_names=None)
    scorer.save("model.json")
    outcome = score_text(WITHOUT_IDS[case], "")
    assert outcome.table["sequence"] == ["0"]
    assert_allclose(outcome.numbers(), scorer.score(PAIRS[:, : scorer.n_features]), rtol=1e-13)


def test_names_match_whatever_their_case(score_text, model):
    outcome = score_text(CLEAN.replace(HEADER, "ID,T,X,Y"))
    assert outcome.table["ID"] == ["007", "7"]
    assert_allclose(outcome.numbers(), model.score(FRAMES))


def test_an_exact_name_wins_over_one_in_another_case(score_text, model):
    outcome = score_text(lines(f"X,{HEADER}", *(f"9,{row}" for row in ROWS)))
    assert_allclose(outcome.numbers(), model.score(FRAMES))


def test_names_that_are_numbers_are_a_header_beside_the_id(score_text, model):
    outcome = score_text(CLEAN.replace("x,y", "400,410"), "--by id --time t --columns 400,410")
    assert_allclose(outcome.numbers(), model.score(FRAMES))


@pytest.mark.parametrize("marker", ["", "NA", "n/a", "NaN", "null", " ", '""'])
def test_missing_values_are_marginalised_and_counted(score_text, model, marker):
    outcome = score_text(CLEAN.replace(",0.5,", f",{marker},"))
    frames = [np.where(f == 0.5, np.nan, f) for f in FRAMES]
    assert_allclose(outcome.numbers(), model.score(frames))
    assert "missing values: 1 in 'x'" in outcome.err


def test_a_lone_column_keeps_the_missing_value_that_pandas_quotes(score_text, one_feature):
    outcome = score_text('x\n0.5\n""\n\n4.5\n', "")
    assert_allclose(outcome.numbers(), one_feature.score([0.5, np.nan, 4.5]))


REFUSED = {
    "word": (CLEAN.replace("1.5,", "about 1.5,", 1), "line 3: column 'x' has 'about 1.5'"),
    "first cell": (CLEAN.replace("0.5", "#DIV/0!"), "line 2: column 'x' has '#DIV/0!'"),
    "line after blanks": ("T\n\n" + CLEAN.replace("\n7,2,0.75", "\n\n \n7,2,?"), "line 10: column"),
    "word among commas": (GERMAN.replace("3,5", "x"), "line 6: column 'y' has 'x'"),
    "two marks": (CLEAN.replace("3.5", '"3,5"'), "line 6: column 'y' has '3,5'"),
    "infinity": (CLEAN.replace("3.5", "inf"), "column 'y' has 'inf'"),
    "units": (lines(HEADER, "-,0,m,kg", *ROWS), "line 2: column 'x' has 'm'"),
    "total": (CLEAN + "Total,16,3.625,3259.5\n", "line 7: column 'id' has 'Total'"),
    "long row": (CLEAN.replace("12.5", "12,5"), "line 3 has more cells than the table's 4"),
    "short row": (CLEAN.replace(",12.5", ""), "line 3 has fewer cells"),
    "unquoted decimal commas": (CLEAN.replace(".", ","), "line 2 has more cells"),
    "open quote": (CLEAN.replace("12.5", '"12.5'), "line 3 has a quotation mark"),
    "no id": (CLEAN.replace("7,2,0.75", ",2,0.75"), "line 6: column 'id' is empty"),
    "no time": (CLEAN.replace("7,2,0.75", "7,,0.75"), "line 6: column 't' has no time"),
    "bad time": (CLEAN.replace("7,2,0.75", "7,soon,0.75"), "line 6: column 't' has 'soon'"),
    "same time": (CLEAN.replace("7,2,0.75", "7,1,0.75"), "'t' = 1 in sequence 7"),
    "no column": (
        CLEAN.replace("x,y", "x,z"),
        "no column 'y'; its columns are 'id', 't', 'x', 'z'",
    ),
    "name twice": (lines(f"x,{HEADER}", *(f"9,{row}" for row in ROWS)), "2 columns named 'x'"),
    "spaces": ("0.5 1.5\n2.5 3.5\n", "--delimiter space"),
    "header only": (HEADER, "has no rows"),
    "empty": ("", "it is empty"),
    "encoding": (CLEAN.replace("007", "Zoë").encode("cp1252"), "--encoding cp1252"),
}


@pytest.mark.parametrize(("content", "message"), REFUSED.values(), ids=REFUSED)
def test_a_fault_gets_one_line_with_the_file_and_the_cause(score_text, content, message):
    error = score_text(content).error
    assert message in error
    assert "data.csv" in error


@pytest.mark.parametrize(("row", "problem"), [("1,oops", "has 'oops'"), ("1,2,3", "has more")])
def test_a_fault_far_down_is_not_dropped(run, row, problem):
    Path("data.csv").write_text(lines("x,y", *["0.5,1.5", "2,3"] * 15_000, row, "1,1"))
    assert re.search(f"line 30002.* {problem}", run("fit data.csv --states 2 -o out.json").error)


@pytest.mark.parametrize(
    ("usual", "value", "late", "late_value"),
    [
        ("1.5", 1.5, "1,234.5", 1234.5),
        ("1.5", 1.5, "NA", np.nan),
        ("1,5", 1.5, "1.234", 1234),
        ("15", 15, "2.5", 2.5),
        ("15", 15, "2,5", 2.5),
        ("15", 15, "1.234", 1234),  # as the comma in x settles it
        ("", np.nan, "2.5", 2.5),
    ],
)
def test_a_cell_far_down_has_its_say_on_the_column(
    score_text, model, usual, value, late, late_value
):
    model.replace(feature_names=None).save("model.json")
    outcome = score_text(lines("x;y", *[f"0,5;{usual}"] * 3000, ";", f"1;{late}"), "")
    frames = np.array([[0.5, value]] * 3000 + [[1, late_value]])
    assert_allclose(outcome.numbers(), model.score(frames), rtol=1e-13)


@pytest.mark.parametrize(
    ("content", "options", "y"),
    [
        ('x,y\n1,"1,234"\n2,12\n', "--decimal point", 1234),
        ('x,y\n1,"1,234"\n2,12\n', "--decimal comma", 1.234),
        ('x,y\n1.0,"1,234"\n2,12\n', "", 1234),
        ("x;y\n1,0;1,234\n2;12\n", "", 1.234),
        ("x;y\n1,0;1.234\n2;12\n", "", 1234),
        ("x;y;unused\n1;1.234;0,5\n2;12;1\n", "", 1234),
        ("x,y\n1,1.234\n2,12\n", "", 1.234),
        ('x,y\n1,"1,234"\n2,12\n', "", None),
        ("x;y\n1;1.234\n2;12\n", "", None),
    ],
)
def test_a_thousand_or_a_fraction_is_settled_or_asked(score_text, model, content, options, y):
    outcome = score_text(content, options)
    if y is None:
        assert re.search("line 2: column 'y' has '1.234'.*--decimal", outcome.error)
    else:
        assert_allclose(outcome.numbers(), model.score(np.array([[1, y], [2, 12]])))


def test_a_first_row_of_0_and_1_is_asked_about(score_text, model):
    content = "0,1\n0.5,12.25\n"
    assert "--no-header" in score_text(content, "").error
    assert_allclose(score_text(content, "--header").numbers(), model.score(PAIRS[:1]))
    assert_allclose(
        score_text(content, "--no-header").numbers(), model.score([[0, 1], [0.5, 12.25]])
    )


def with_times(times):
    """PAIRS, last row first."""
    rows = [f'"{time}",{x},{y}' for time, (x, y) in zip(times, PAIRS, strict=True)]
    return lines("t,x,y", *rows[::-1])


@pytest.mark.parametrize(
    "times",
    [
        ("9", "10", "100"),
        ("-0,5", "0,25", "10"),
        ("1700000000000000001", "1700000000000000002", "1700000000000000003"),
        ("2023-12-31", "2024-01-02", "2024-01-02 09:30:00.5"),
        ("2024-01-01T12:00:00+09:00", "2024-01-01T05:00:00Z", "2024-01-01T01:00:00-08:00"),
        ("2023-12", "2024-01", "2024-02"),
        ("9:05", "10:00:01.5", "26:00"),
        ("31.12.2023", "02.01.2024", "01.02.2024 10:00"),
        ("12/31/2023", "1/2/2024 11:00 AM", "1/2/2024 1:00 PM"),
        ("01/01/2024", "01/02/2024", "01/03/2024"),
        ("31 Dec 2023", "2 Jan 2024", "1 Feb 2024"),
    ],
    ids=lambda times: times[0],
)
def test_times_order_the_rows_as_times(score_text, model, times):
    assert_allclose(score_text(with_times(times), "--time t").numbers(), model.score(PAIRS))


def test_day_and_month_that_change_the_order_are_asked_about(score_text, model):
    content = with_times(("02/01/2024", "01/02/2024", "01/03/2024"))
    assert "--time-format" in score_text(content, "--time t").error
    outcome = score_text(content, "--time t --time-format %d/%m/%Y")
    assert_allclose(outcome.numbers(), model.score(PAIRS))
    assert "does not fit" in score_text(content, "--time t --time-format %Y-%m-%d").error


@pytest.mark.parametrize(
    ("content", "options", "name"),
    [
        (gzip.compress(CLEAN.encode()), "", "data.csv.gz"),
        (gzip.compress(SAME["tabs"].encode()), "", "DATA.TSV.GZ"),
        (SAME["tabs"].encode("utf-16"), "--encoding utf-16", "data.txt"),
        (CLEAN.replace(",", " "), "--delimiter space", "data"),
        (f"{HEADER}\n1,1,1,1\n{CLEAN}", "--skip 2", "data.csv"),
    ],
    ids=["gzip", "capitals", "utf-16", "spaces", "skip"],
)
def test_other_forms_of_text(score_text, model, content, options, name):
    outcome = score_text(content, f"--by id --time t {options}", name=name)
    assert_allclose(outcome.numbers(), model.score(FRAMES))


def test_a_cut_gzip_file_is_an_error(score_text):
    assert (
        "data.csv.gz: " in score_text(gzip.compress(CLEAN.encode())[:-9], name="data.csv.gz").error
    )


def test_standard_input(run, model, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(GERMAN.encode())))
    assert_allclose(run("score -m model.json --by id --time t -").numbers(), model.score(FRAMES))


@pytest.mark.parametrize("name", ["d[1].csv", "d{1,2} it's.csv", "id=9.csv"])
def test_a_name_is_not_a_pattern(score_text, model, name):
    Path("d1.csv").write_text(lines(HEADER, "other,1,0,0"))
    assert score_text(CLEAN, name=name).table["id"] == ["007", "7"]


def test_duckdb_reaches_no_other_file_and_loads_no_extension(tmp_path):
    import duckdb

    from mhmm.files.cells import Workspace

    (tmp_path / "other.csv").write_text(CLEAN)
    workspace = Workspace()
    with pytest.raises(duckdb.PermissionException):
        workspace.db.execute("SELECT * FROM read_csv(?)", [str(tmp_path / "other.csv")])
    for setting in ("autoinstall_known_extensions", "autoload_known_extensions"):
        assert workspace.db.execute("SELECT current_setting(?)", [setting]).fetchall() == [(False,)]
    workspace.close()


@pytest.mark.parametrize("content", [CLEAN, CLEAN.replace("0.5", "?")], ids=["good", "bad"])
def test_no_copy_is_left_behind(score_text, tmp_path, monkeypatch, content):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    score_text(content)
    assert not list(scratch.iterdir())
