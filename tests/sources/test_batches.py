import subprocess
import sys
import tracemalloc

import dask.array
import dask.dataframe
import numpy as np
import polars as pl
import pytest

import mhmm
from mhmm import _core, sources
from sources import cases
from sources.cases import FRAMES, LENGTHS, SEQUENCES, START, assert_same_fit, cut


class Again:
    def __init__(self, batches):
        self.batches = batches

    def __iter__(self):
        return iter(self.batches)


@pytest.mark.usefixtures("any_shards")
@pytest.mark.parametrize(
    "source",
    [
        Again(SEQUENCES),
        Again([SEQUENCES[:5], [], SEQUENCES[5:]]),
        lambda: iter(SEQUENCES),
        sources.Batches(cut(pl.from_arrow(cases.long_table()), 7), by="trip", time="t"),
        sources.Batches(cut(cases.shuffled_table().to_pandas(), 4), by="trip", time="t"),
    ],
    ids=["arrays", "lists", "function", "polars", "shuffled pandas"],
)
def test_batches_give_the_fit_in_memory(source, in_memory):
    assert_same_fit(cases.fit(source), in_memory)


def test_a_source_may_reuse_its_buffer():
    def read():
        buffer = np.empty((100, 3))
        for begin in range(0, len(FRAMES), 100):
            buffer[:] = FRAMES[begin : begin + 100]
            yield buffer

    assert_same_fit(cases.fit(read), cases.fit(FRAMES.reshape(-1, 100, 3)))


def test_a_generator_can_be_scored_but_not_fitted():
    with pytest.raises(TypeError, match="generator can be read only once"):
        cases.fit(x for x in SEQUENCES)
    ids, scores = sources.score(START, (x for x in SEQUENCES))
    assert list(ids) == list(range(len(SEQUENCES)))
    np.testing.assert_allclose(scores, START.score(SEQUENCES), rtol=1e-12)


@pytest.mark.parametrize("later", [[], SEQUENCES[:-1], SEQUENCES[::-1], SEQUENCES * 2])
def test_a_source_that_changes_between_passes_is_refused(later):
    passes = iter([SEQUENCES])
    with pytest.raises(ValueError, match="not the same when it was read again"):
        cases.fit(lambda: next(passes, later))


@pytest.mark.parametrize(
    ("batches", "message"),
    [
        ([], "no frames"),
        ([FRAMES, FRAMES[:, :2]], "batch 1 has 2 features, but batch 0 has 3"),
        ([FRAMES, np.full((2, 3), -np.inf)], "batch 1: column 0 has an infinite value"),
    ],
)
def test_bad_batches_are_named(batches, message):
    with pytest.raises(ValueError, match=message):
        cases.fit(Again(batches))


@pytest.mark.usefixtures("any_shards")
@pytest.mark.parametrize("order", ["C", "F"])
def test_memory_maps(tmp_path, order):
    frames = FRAMES.astype(np.float32, order=order)
    np.save(tmp_path / "flat.npy", frames)
    np.save(tmp_path / "cube.npy", frames.reshape(15, 100, 3))
    mapped = np.load(tmp_path / "flat.npy", mmap_mode="r")
    options = {"lengths": LENGTHS, "labels": np.where(np.arange(1500) % 9, -1, cases.STATES)}
    assert_same_fit(cases.fit(mapped, **options), cases.fit(frames, **options))
    assert_same_fit(cases.fit(mapped), cases.fit(frames))
    both = [tmp_path / "cube.npy", tmp_path / "flat.npy"]
    assert_same_fit(cases.fit(both), cases.fit([*frames.reshape(15, 100, 3), frames]))


def test_dask_collections_run_in_this_process_without_a_client(in_memory):
    array = dask.array.from_array(FRAMES, chunks=(400, 2))
    assert_same_fit(cases.fit(array), cases.fit(FRAMES))
    assert_same_fit(cases.fit(array, lengths=LENGTHS), in_memory)
    table = dask.dataframe.from_pandas(cases.shuffled_table().to_pandas(), npartitions=3)
    assert_same_fit(cases.fit(sources.Batches(table, by="trip", time="t")), in_memory)


def test_the_variance_floor_is_that_of_the_data_in_memory(small_shards):
    rng = np.random.default_rng(1)
    frames = np.zeros((9000, 5))
    frames[:, 0] = rng.normal(size=9000)
    frames[:, 1] = rng.normal(size=9000).round(1)
    frames[[17, 8001], 2] = 0.5, 2.0
    frames[:, 3] = np.nan
    with sources.open_source(Again(np.split(frames, 9))) as source:
        expected = _core.variance_floor(mhmm.Sequences(frames).core)
        np.testing.assert_array_equal(source.variance_floor, expected)
    assert expected[2] > 0


@pytest.mark.parametrize("length", [50, 20_000])
def test_the_sample_comes_from_all_over_the_data(small_shards, length):
    position = np.arange(200_000.0)
    with sources.open_source(Again(position.reshape(-1, length))) as source:
        sample = source.sample(20_000, seed=0).sequences
    assert 10_000 <= sample.n_frames <= 25_000
    assert np.histogram(sample.frames, 4, (0, 200_000))[0].min() > 0
    assert all((np.diff(x[:, 0]) > 0).all() and np.ptp(x) < length for x in sample)


def test_memory_does_not_grow_with_the_data(monkeypatch):
    monkeypatch.setattr(sources.parts, "SHARD_VALUES", 20_000)
    batch = np.nan_to_num(FRAMES)
    tracemalloc.start()
    try:
        cases.fit(Again([batch] * 300), max_iter=1)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 300 * batch.nbytes / 5


def test_data_in_memory_is_not_taken_for_a_source():
    table = cases.long_table()
    held = [FRAMES, SEQUENCES, [], [1.0, 2.0], range(9), mhmm.Sequences(FRAMES), 3.0, None]
    held += [table, table["x"], table.to_pandas(), table.to_pandas()["x"], pl.from_arrow(table)]
    assert not any(map(sources.is_external, held))


def test_importing_loads_only_numpy():
    heavy = "{'pyarrow', 'dask', 'distributed', 'narwhals', 'pandas'}"
    code = f"import sys, mhmm.sources, mhmm.checkpoint; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
