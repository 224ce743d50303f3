"""Bad input gets an exception that names the argument."""

import numpy as np
import pytest

import mhmm

GOOD = {
    "start": [0.5, 0.5],
    "transitions": [[0.9, 0.1], [0.2, 0.8]],
    "weights": [[1], [1]],
    "means": [[[0, 0]], [[3, 3]]],
    "covariances": [[[1, 1]], [[2, 2]]],
}
CALLS = [
    "score",
    "decode",
    "posteriors",
    "filter",
    "frame_scores",
    "component_posteriors",
    "log_densities",
    "statistics",
]


def matrices(second):
    return [[np.eye(2)], [second]]


@pytest.fixture
def model():
    return mhmm.Model(**GOOD)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("start", [0.5, 0.4]),
        ("start", [1.5, -0.5]),
        ("start", [np.nan, 1]),
        ("start", 1),
        ("start", ["a", "b"]),
        ("transitions", [[0.9, 0.2], [0.1, 0.8]]),
        ("transitions", [[1, 0], [0, 0]]),
        ("transitions", [[np.inf, 0], [0, 1]]),
        ("transitions", [0.5, 0.5, 0.5, 0.5]),
        ("transitions", [[1, 0], [1]]),
        ("transitions", np.eye(3)),
        ("weights", [[1], [0]]),
        ("weights", [[1, 1]]),
        ("means", [[0, 0], [3, 3]]),
        ("means", np.zeros((2, 2, 2))),
        ("means", [[[0, np.nan]], [[3, 3]]]),
        ("means", [[[0, np.inf]], [[3, 3]]]),
        ("means", [[[0, 1j]], [[3, 3]]]),
        ("covariances", [[[1, 0]], [[2, 2]]]),
        ("covariances", [[1], [-1]]),
        ("covariances", [[1], [np.inf]]),
        ("covariances", [[[1, np.nan]], [[2, 2]]]),
        ("covariances", np.ones((2, 1, 3))),
        ("covariances", np.ones((1, 2, 2))),
        ("covariances", 1),
        ("covariances", matrices([[1, 2], [2, 1]])),
        ("covariances", matrices([[1, 1], [1, 1]])),
        ("covariances", matrices([[1, 0.5], [0, 1]])),
        ("covariance", "round"),
        ("covariance", "full"),
        ("end", [1]),
        ("end", [1, -1]),
        ("end", [1, np.nan]),
        ("end", [0, 0]),
        ("feature_names", ["a"]),
        ("feature_names", ["a", "a"]),
        ("feature_names", "ab"),
    ],
)
def test_bad_parameters_are_named(name, value):
    with pytest.raises((TypeError, ValueError), match=name):
        mhmm.Model(**GOOD | {name: value})


def test_errors_say_where_and_why():
    with pytest.raises(ValueError, match=r"transitions\D*1\D.*0\.7"):
        mhmm.Model(**GOOD | {"transitions": [[1, 0], [0.3, 0.4]]})
    with pytest.raises(ValueError, match=r"covariances\D*1\D.*positive definite"):
        mhmm.Model(**GOOD | {"covariances": matrices([[1, 2], [2, 1]])})


def test_tied_covariances_must_be_equal():
    with pytest.raises(ValueError, match="tied"):
        mhmm.Model(**GOOD | {"covariances": matrices(2 * np.eye(2))}, covariance="tied")


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize(
    "data",
    [
        np.zeros((4, 3)),
        np.zeros(4),
        np.zeros((0, 2)),
        np.zeros((0, 4, 2)),
        np.zeros((2, 0, 2)),
        np.zeros((4, 0)),
        np.zeros((1, 1, 4, 2)),
        np.zeros((4, 2), complex),
        [],
        [np.zeros((4, 2)), np.zeros((0, 2))],
        [np.zeros((4, 2)), np.zeros((4, 3))],
        [np.zeros((4, 2)), np.zeros((1, 4, 2))],
        [np.zeros((4, 2)), None],
        [["a", "b"]],
        {"a": 1.0},
        None,
    ],
)
def test_data_of_the_wrong_form_is_named(model, call, data):
    with pytest.raises((TypeError, ValueError), match="data"):
        getattr(model, call)(data)


def test_only_scoring_takes_a_path(model):
    with pytest.raises(FileNotFoundError, match=r"absent\.parquet"):
        model.score("absent.parquet")
    with pytest.raises(TypeError, match="data"):
        model.decode("absent.parquet")


@pytest.mark.kernels
@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("beside", [0, np.nan])
def test_an_infinite_value_is_located(model, call, dtype, beside):
    data = np.zeros((30, 50, 2), dtype)
    data[17, 43] = beside, -np.inf
    with pytest.raises(ValueError, match=r"(?=.*inf)(?=.*17)(?=.*43)"):
        getattr(model, call)(data)


@pytest.mark.parametrize(
    "lengths", [[2, 2], [3, 3], [5, 0], [6, -1], [2.5, 2.5], [], [[2, 3]], [2**62] * 4 + [5]]
)
def test_bad_lengths_are_named(model, lengths):
    with pytest.raises(ValueError, match="lengths"):
        model.score(np.zeros((5, 2)), lengths)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("labels", [0, 1]),
        ("labels", [0, 1, 2]),
        ("labels", [0, 1, -2]),
        ("labels", [0, 1, 0.5]),
        ("sequence_weights", [1]),
        ("sequence_weights", [1, -1]),
        ("sequence_weights", [1, np.nan]),
        ("sequence_weights", [1, np.inf]),
        ("method", "gibbs"),
        ("covariance", "round"),
        ("threads", 0),
        ("threads", 1.5),
        ("precision", "float16"),
    ],
)
def test_bad_options_are_named(model, name, value):
    with pytest.raises((TypeError, ValueError), match=name):
        model.statistics(np.zeros((3, 2)), [1, 2], **{name: value})


def test_score_all_refuses_models_that_do_not_fit(model):
    narrow = mhmm.Model([1], [[1]], [[1]], [[[0]]], [[1]])
    with pytest.raises(ValueError, match="feature"):
        mhmm.score_all([model, narrow], np.zeros((3, 2)))
    with pytest.raises(ValueError, match="models"):
        mhmm.score_all([], np.zeros((3, 2)))


@pytest.mark.parametrize(
    ("cause", "call"),
    [
        ("features", lambda m: mhmm.Model([1], [[1]], [[1]], np.zeros((1, 1, 65537)), [[1]])),
        ("lag", lambda m: m.stream(2**40)),
        ("lag", lambda m: m.stream(-1)),
        ("frames", lambda m: m.sample(2**60)),
        ("frames", lambda m: m.sample(0)),
        ("steps", lambda m: m.forecast(np.zeros((3, 2)), 2**60)),
        (r"paths|\bn\b", lambda m: m.sample_paths(np.zeros((32, 2)), 2**60)),
        ("order", lambda m: m.reorder([0, 0])),
    ],
)
def test_sizes_past_the_limits_are_refused(model, cause, call):
    with pytest.raises(ValueError, match=cause):
        call(model)
