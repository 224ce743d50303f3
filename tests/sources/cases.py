"""One small data set, the ways to store it, and what a fit of it must equal."""

import itertools

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import mhmm
import reference

NAMES = ("x", "y", "level")
LENGTHS = [40, 1, 310, 25, 25, 7, 520, 90, 2, 180, 64, 236]
IDS = [f"{7 * i % 12:03}" for i in range(len(LENGTHS))]
FIELDS = ("start", "transitions", "weights", "means", "covariances")


def _draw():
    """The last feature is whole numbers that one state holds constant, so the floor binds."""
    rng = np.random.default_rng(6)
    model = reference.random_model(rng, 3, 2, 3, "full", spread=2.0)
    means = model.means.copy()
    means[..., 2] = [[0], [8], [16]]
    model = model.replace(means=means)
    states = reference.random_path(rng, model, sum(LENGTHS))
    frames = reference.frames_near(rng, model, states)
    frames[:, 2] = np.where(states == 0, 0, frames[:, 2].round())
    frames[rng.integers(len(frames), size=30), 0] = np.nan
    return model, frames, states


START, FRAMES, STATES = _draw()
SEQUENCES = np.split(FRAMES, np.cumsum(LENGTHS)[:-1])


def long_table():
    columns = {
        "trip": np.repeat(IDS, LENGTHS),
        "t": np.concatenate([np.arange(n) for n in LENGTHS]),
    }
    return pa.table(columns | dict(zip(NAMES, FRAMES.T, strict=True)))


def shuffled_table():
    """Any order of rows in which the ids still first appear in the same order."""
    firsts = np.cumsum(LENGTHS) - LENGTHS + np.array(LENGTHS) // 2
    others = np.random.default_rng(0).permutation(np.setdiff1d(np.arange(len(FRAMES)), firsts))
    return long_table().take(np.concatenate([firsts, others]))


def cut(table, n_pieces):
    bounds = np.linspace(0, len(table), n_pieces + 1).astype(int)
    return [table[begin:end] for begin, end in itertools.pairwise(bounds)]


def write(folder, tables, **options):
    folder.mkdir(exist_ok=True, parents=True)
    for i, table in enumerate(tables):
        pq.write_table(table, folder / f"part-{i}.parquet", **options)
    return folder


def trips(folder):
    return mhmm.sources.Parquet(folder, by="trip", time="t")


def fit(data, **options):
    return mhmm.fit(data, **{"init": START, "max_iter": 4, "tol": None} | options)


def assert_same_fit(result, expected, tolerance=1e-9):
    np.testing.assert_allclose(result.history, expected.history, rtol=tolerance)
    np.testing.assert_allclose(result.log_likelihood, expected.log_likelihood, rtol=tolerance)
    for field in FIELDS:
        ours, theirs = getattr(result.model, field), getattr(expected.model, field)
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance, err_msg=field)


def reference_scores(model):
    return [reference.infer(model, x).log_likelihood for x in SEQUENCES]
