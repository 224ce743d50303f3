import tempfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import mhmm
from mhmm import sources
from sources import cases
from sources.cases import IDS, LENGTHS, NAMES, SEQUENCES, START, assert_same_fit, cut, trips, write


@pytest.fixture
def folder(tmp_path):
    return write(tmp_path / "trips", cut(cases.long_table(), 3), row_group_size=200)


@pytest.mark.usefixtures("any_shards")
@pytest.mark.parametrize("table", [cases.long_table, cases.shuffled_table])
@pytest.mark.parametrize("n_files", [1, 11])
def test_any_sharding_gives_the_fit_and_scores_in_memory(tmp_path, in_memory, table, n_files):
    data = trips(write(tmp_path, cut(table(), n_files), row_group_size=97))
    result = cases.fit(data)
    assert_same_fit(result, in_memory)
    assert result.model.feature_names == NAMES
    ids, scores = sources.score(START, data)
    assert list(ids) == IDS
    np.testing.assert_allclose(scores, START.score(SEQUENCES), rtol=1e-12)


@pytest.mark.parametrize("threads", [1, 2, 7])
def test_shards_scored_side_by_side_keep_their_order(tmp_path, monkeypatch, threads):
    monkeypatch.setattr("mhmm.sources.parts.SHARD_VALUES", 6000)
    frames = np.tile(cases.FRAMES, (4, 1))
    columns = {"trip": np.arange(len(frames)) // 2} | dict(zip(NAMES, frames.T, strict=True))
    pq.write_table(pa.table(columns), tmp_path / "pairs.parquet")
    data = sources.Parquet(tmp_path / "pairs.parquet", by="trip")
    ids, scores = sources.score(START, data, threads=threads)
    assert list(ids) == list(range(len(frames) // 2))
    np.testing.assert_allclose(scores, START.score(frames.reshape(-1, 2, 3)), rtol=1e-12)


def test_scores_agree_with_the_log_domain_reference(folder):
    other = START.replace(means=START.means + 1)
    scores = mhmm.score_all([START, other], trips(folder))
    expected = [cases.reference_scores(model) for model in (START, other)]
    np.testing.assert_allclose(scores.T, expected, rtol=1e-10)


def test_a_model_scores_a_source_and_says_that_it_does_not_decode_one(folder):
    np.testing.assert_allclose(START.score(trips(folder)), START.score(SEQUENCES), rtol=1e-12)
    with pytest.raises((TypeError, ValueError), match="can only be fitted and scored"):
        START.decode(trips(folder))


@pytest.mark.parametrize("last_id", [900, 0], ids=["in order", "an id comes back"])
def test_short_sequences_are_joined_at_the_seams(tmp_path, monkeypatch, last_id):
    monkeypatch.setattr("mhmm.sources.parts.SHARD_VALUES", 8000)  # each file is then a shard
    ids = np.append(np.arange(1, 1500) // 2, last_id)
    table = pa.table({"trip": ids} | dict(zip(NAMES, cases.FRAMES.T, strict=True)))
    scores = sources.score(START, sources.Parquet(write(tmp_path, cut(table, 2)), by="trip"))
    np.testing.assert_array_equal(scores.ids, np.unique(ids))
    expected = START.score([cases.FRAMES[ids == each] for each in scores.ids])
    np.testing.assert_allclose(scores.log_likelihood, expected, rtol=1e-12)


@pytest.mark.usefixtures("any_shards")
def test_without_times_rows_count_in_the_order_of_the_files(tmp_path, in_memory):
    table = cases.long_table().sort_by("t").drop_columns("t")
    assert_same_fit(
        cases.fit(sources.Parquet(write(tmp_path, cut(table, 12)), by="trip")), in_memory
    )


def test_without_ids_each_file_is_a_sequence(tmp_path, in_memory, small_shards):
    write(tmp_path, [pa.table(dict(zip(NAMES, x.T, strict=True))) for x in SEQUENCES])
    (tmp_path / "_SUCCESS").touch()
    (tmp_path / ".part-0.parquet").touch()
    assert_same_fit(cases.fit(str(tmp_path)), in_memory)
    ids = sources.score(START, tmp_path / "part-*").ids
    assert list(ids) == [str(tmp_path / f"part-{i}.parquet") for i in range(len(SEQUENCES))]


def test_lengths_cut_the_rows_across_files(folder, in_memory, small_shards):
    data = sources.Parquet(folder, columns=NAMES)
    assert_same_fit(cases.fit(data, lengths=LENGTHS), in_memory)
    for wrong in (LENGTHS[1:], [*LENGTHS, 1]):
        with pytest.raises(ValueError, match="lengths sum to"):
            cases.fit(data, lengths=wrong)
    with pytest.raises(ValueError, match="cannot go with by="):
        cases.fit(trips(folder), lengths=LENGTHS)


def test_ids_may_be_in_the_names_of_folders(tmp_path):
    pq.write_to_dataset(cases.long_table(), tmp_path, partition_cols=["trip"])
    ids, scores = sources.score(START, trips(tmp_path))
    assert list(ids) == sorted(IDS)
    np.testing.assert_allclose(scores, START.score(SEQUENCES)[np.argsort(IDS)], rtol=1e-12)


@pytest.mark.usefixtures("any_shards")
def test_two_id_columns_dates_and_empty_files(tmp_path):
    table = cases.shuffled_table()
    number = table["trip"].cast(pa.int64()).to_numpy()
    table = table.drop_columns("trip").append_column("a", [number // 3])
    table = table.append_column("b", pa.array((number % 3).astype(str)).dictionary_encode())
    table = table.set_column(0, "t", table["t"].cast(pa.timestamp("ms")))
    write(tmp_path, [table[:0], *cut(table, 3)])
    ids, scores = sources.score(START, sources.Parquet(tmp_path, by=["a", "b"], time="t"))
    assert list(ids) == [(int(name) // 3, str(int(name) % 3)) for name in IDS]
    np.testing.assert_allclose(scores, START.score(SEQUENCES), rtol=1e-12)


def test_columns_are_matched_by_name(tmp_path, in_memory):
    first, second = cut(cases.long_table(), 2)
    data = trips(write(tmp_path, [first, second.select([4, 3, 2, 1, 0])]))
    assert_same_fit(cases.fit(data), in_memory)
    orders = [("y", "level", "x"), NAMES]
    scores = sources.score([START.replace(feature_names=names) for names in orders], data)
    expected = [START.score([x[:, order] for x in SEQUENCES]) for order in ([1, 2, 0], [0, 1, 2])]
    np.testing.assert_allclose(scores.log_likelihood.T, expected, rtol=1e-12)


@pytest.mark.usefixtures("any_shards")
def test_labels_from_a_column_and_sequence_weights(tmp_path):
    known = np.arange(len(cases.STATES)) % 5 == 0
    weights = np.linspace(0.5, 3, len(LENGTHS))
    table = cases.long_table().append_column("state", pa.array(cases.STATES, mask=~known))
    data = trips(write(tmp_path, cut(table.sort_by("t"), 3)))
    labels = np.where(known, cases.STATES, -1)
    expected = cases.fit(SEQUENCES, labels=labels, sequence_weights=weights)
    assert_same_fit(cases.fit(data, labels="state", sequence_weights=weights), expected)
    with pytest.raises(ValueError, match="labels must be the name of a column"):
        cases.fit(data, labels=labels)
    with pytest.raises(ValueError, match=r"sequence_weights must have shape \(12,\)"):
        cases.fit(data, labels="state", sequence_weights=[1, 2])


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[: len(content) // 2],
        lambda content: content[:4] + bytes(400) + content[404:],
        lambda content: b"trip,t,x\n",
    ],
    ids=["empty", "truncated", "overwritten", "text"],
)
def test_a_damaged_file_is_named(folder, damage):
    path = folder / "part-1.parquet"
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ValueError, match=r"part-1\.parquet is damaged"):
        cases.fit(trips(folder))


def test_a_missing_file_is_named(folder, tmp_path):
    with pytest.raises(FileNotFoundError, match=r"part-9\.parquet"):
        cases.fit([folder / "part-0.parquet", folder / "part-9.parquet"])
    (tmp_path / "nothing").mkdir()
    with pytest.raises(FileNotFoundError, match="nothing holds no"):
        cases.fit(tmp_path / "nothing")


@pytest.mark.parametrize("change", [lambda p: p.unlink(), lambda p: p.write_bytes(b"PAR1")])
def test_a_file_that_changes_during_a_fit_is_named(folder, monkeypatch, change):
    monkeypatch.setattr(sources.parts, "SHARD_VALUES", 1000)
    with pytest.raises((FileNotFoundError, ValueError), match=r"part-2\.parquet"):
        cases.fit(trips(folder), callback=lambda _: change(folder / "part-2.parquet") and None)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.drop_columns("y"), r"part-1\.parquet has the features \['x', 'level'\]"),
        (lambda t: t.drop_columns("trip"), r"part-1\.parquet: .*'trip'"),
        (lambda t: t.set_column(0, "trip", t[0].cast("int64")), r"ids are numbers in .*part-1"),
        (lambda t: t.set_column(3, "y", [np.full(len(t), np.inf)]), r"part-1.*'y' has an infinite"),
        (lambda t: cases.long_table()[:3], "sequence 000 has two rows at the time 0"),
    ],
)
def test_files_that_do_not_go_together_are_refused(tmp_path, change, message):
    first, second = cut(cases.long_table(), 2)
    with pytest.raises(ValueError, match=message):
        cases.fit(trips(write(tmp_path, [first, change(second)])))


def test_temporary_files_are_removed(tmp_path, monkeypatch, small_shards):
    data = trips(write(tmp_path / "data", [cases.shuffled_table()]))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))

    def interrupt(_):
        assert list(tmp_path.glob("mhmm-*/*"))
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cases.fit(data, callback=interrupt)
    assert not list(tmp_path.glob("mhmm-*"))


def test_a_default_fit_is_the_one_in_memory(folder, small_shards):
    assert_same_fit(mhmm.fit(trips(folder), 3), mhmm.fit(SEQUENCES, 3))
