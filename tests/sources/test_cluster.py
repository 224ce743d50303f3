"""A real scheduler and two worker processes, on loopback."""

import os
import time

import dask.array
import dask.bag
import dask.dataframe
import distributed
import numpy as np
import pytest

import mhmm
from mhmm import sources
from sources import cases
from sources.cases import FRAMES, IDS, LENGTHS, SEQUENCES, START, assert_same_fit, cut, trips, write


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    cluster = distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        local_directory=tmp_path_factory.mktemp("workers"),
    )
    with cluster, sources.connect(cluster.scheduler_address) as client:
        yield client


@pytest.fixture
def folder(tmp_path):
    return write(tmp_path, cut(cases.long_table(), 3), row_group_size=200)


@pytest.mark.parametrize("table", [cases.long_table, cases.shuffled_table])
@pytest.mark.parametrize("n_files", [1, 7])
def test_files_give_the_fit_and_scores_in_memory(client, tmp_path, in_memory, table, n_files):
    data = trips(write(tmp_path, [table()[:0], *cut(table(), n_files)], row_group_size=400))
    assert_same_fit(cases.fit(data, client=client), in_memory)
    ids, scores = sources.score(START, data, client=client)
    assert list(ids) == IDS
    np.testing.assert_allclose(scores, START.score(SEQUENCES), rtol=1e-12)


def test_many_shards_reduce_in_a_tree_to_the_same_bits_each_time(client, in_memory, monkeypatch):
    monkeypatch.setattr("mhmm.sources.cluster.WORKER_SHARD_VALUES", 120)
    monkeypatch.setattr("mhmm.sources.cluster.FAN_IN", 2)
    first, second = (cases.fit(SEQUENCES, client=client) for _ in range(2))
    assert_same_fit(first, in_memory)
    assert_same_fit(first, second, tolerance=0)


def test_data_in_memory_is_sent_with_its_labels_and_weights(client):
    labels = np.split(np.where(np.arange(1500) % 7, -1, cases.STATES), np.cumsum(LENGTHS)[:-1])
    options = {"labels": labels, "sequence_weights": np.arange(12.0), "method": "viterbi"}
    assert_same_fit(cases.fit(SEQUENCES, client=client, **options), cases.fit(SEQUENCES, **options))
    np.testing.assert_allclose(START.score(SEQUENCES, client=client), START.score(SEQUENCES))
    table = mhmm.Sequences.from_frame(cases.shuffled_table(), by="trip", time="t")
    assert list(sources.score(START, table, client=client).ids) == IDS


def test_dask_collections(client, in_memory):
    array = dask.array.from_array(FRAMES, chunks=(400, 2))
    assert_same_fit(cases.fit(array, client=client), cases.fit(FRAMES))
    assert_same_fit(cases.fit(array, lengths=LENGTHS, client=client), in_memory)
    cube = FRAMES.reshape(15, 100, 3)
    assert_same_fit(cases.fit(dask.array.from_array(cube, 50), client=client), cases.fit(cube))
    assert_same_fit(cases.fit(dask.bag.from_sequence(SEQUENCES, 5), client=client), in_memory)
    table = dask.dataframe.from_pandas(cases.shuffled_table().to_pandas(), npartitions=3)
    table = sources.Batches(table, by="trip", time="t")
    assert_same_fit(cases.fit(table, client=client), in_memory)


def test_a_default_fit_is_the_one_in_memory(client, folder):
    assert_same_fit(mhmm.fit(trips(folder), 3, client=client), mhmm.fit(SEQUENCES, 3))


def test_workers_keep_their_shards_during_a_fit_and_no_longer(client, folder, in_memory):
    holders = []

    def remove_files(_):
        holders.append({worker for worker, keys in client.has_what().items() if keys})
        for path in folder.iterdir():
            path.unlink()

    assert_same_fit(cases.fit(trips(folder), client=client, callback=remove_files), in_memory)
    assert len(holders[-1]) == 2
    deadline = time.monotonic() + 30
    while any(client.has_what().values()):
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_bad_shards_are_named(client, folder):
    path = folder / "part-1.parquet"
    path.write_bytes(b"PAR1" + bytes(400) + path.read_bytes()[404:])
    with pytest.raises(ValueError, match=r"part-1\.parquet is damaged"):
        cases.fit(trips(folder), client=client)
    data = trips(folder)
    path.unlink()
    with pytest.raises(FileNotFoundError, match=r"part-1\.parquet"):
        sources.score(START, data, client=client)


def test_client_must_be_a_client():
    with pytest.raises(TypeError, match=r"client must be a synchronous distributed\.Client"):
        cases.fit(SEQUENCES, client="scheduler")
    for address in ("", " ", "127.0.0.1", "foo://127.0.0.1:1"):
        with pytest.raises(ValueError, match="address must be like tcp://"):
            sources.connect(address)


class DieInNextTask(distributed.WorkerPlugin):
    """Ends one worker process, once, as it starts on its share of an E-step."""

    def __init__(self, address):
        self.address = address

    def setup(self, worker):
        self.doomed = worker.address == self.address

    def transition(self, key, start, finish, **_):
        if self.doomed and finish == "executing" and str(key).startswith("mhmm-map"):
            os._exit(1)


@pytest.mark.parametrize("held_by", ["files", "client"])
def test_killing_a_worker_during_an_iteration_changes_nothing(client, folder, held_by):
    data = trips(folder) if held_by == "files" else SEQUENCES
    undisturbed = cases.fit(data, client=client)
    victim = min(client.nthreads())

    def arm(iteration):
        if iteration.n_iter == 2:
            client.register_plugin(DieInNextTask(victim), name="die")

    disturbed = cases.fit(data, client=client, callback=arm)
    assert victim not in client.nthreads()
    client.wait_for_workers(2, timeout=120)
    assert_same_fit(disturbed, undisturbed, tolerance=0)
