"""Comparisons of the engine's results with the reference."""

import numpy as np
from numpy.testing import assert_allclose

import reference

PROBABILITIES = ("filter", "posteriors", "component_posteriors")
LOGS = ("log_densities", "state_log_densities", "frame_scores")
SUMS = ("log_likelihood", "n_frames", "n_sequences", "start", "transitions", "counts")


def assert_close(actual, expected, what="", tolerance=1e-9):
    assert np.shape(actual) == np.shape(expected), what
    assert_allclose(actual, expected, tolerance, tolerance, equal_nan=False, err_msg=what)


def assert_best_path(chain, table, path, log_prob, tolerance=1e-11):
    """Paths can tie, so the path is judged by its probability."""
    best = reference.viterbi(chain, table)[1]
    assert path.shape == (len(table),)
    assert path.min() >= 0
    assert_close(log_prob, best, "log_prob", tolerance)
    assert_close(reference.path_log_prob(chain, table, path), best, "the path", tolerance)


def check_inference(model, sequences, tolerance=1e-9, **options):
    """Check every per-sequence and per-frame call on a list of (T, D) arrays."""
    expected = [reference.infer(model, x) for x in sequences]
    for name in LOGS + PROBABILITIES:
        actual = getattr(model, name)(sequences, **options)
        assert [len(part) for part in actual] == [len(x) for x in sequences]
        wanted = np.concatenate([getattr(result, name) for result in expected])
        assert_close(np.concatenate(actual), wanted, name, tolerance)
    scores = [result.log_likelihood for result in expected]
    assert_close(model.score(sequences, **options), scores, "score", tolerance / 100)
    for result, path, log_prob in zip(expected, *model.decode(sequences, **options), strict=True):
        assert_best_path(model, result.state_log_densities, path, log_prob, tolerance / 100)


def assert_same_statistics(actual, expected, tolerance=1e-9):
    """Moments are compared about common centres, relative to each component's largest."""
    for name in SUMS:
        assert_close(getattr(actual, name), getattr(expected, name), name, tolerance)
    first, second = reference.moments_about(actual, expected.centres)
    wanted = expected.second
    if second.ndim < wanted.ndim:
        wanted = np.diagonal(wanted, axis1=2, axis2=3)
    for name, got, want in (("first", first, expected.first), ("second", second, wanted)):
        scale = 1 + np.abs(want).max(axis=tuple(range(2, want.ndim)), keepdims=True)
        assert_close(got / scale, want / scale, name, tolerance)


def check_statistics(model, sequences, tolerance=1e-9, precision="float64", **evidence):
    actual = model.statistics(sequences, precision=precision, **evidence)
    assert actual.second.ndim == max(model.covariances.ndim, 3)
    assert not actual.start[model.start == 0].any()
    assert not actual.transitions[model.transitions == 0].any()
    assert not actual.counts[model.weights == 0].any()
    assert_same_statistics(actual, reference.statistics(model, sequences, **evidence), tolerance)


def check_everything(model, sequences, tolerance=1e-9, **options):
    check_inference(model, sequences, tolerance, **options)
    check_statistics(model, sequences, tolerance, **options)


def all_results(model, data, **options):
    """Every deterministic result of a model on one array of data, by name."""
    results = {name: getattr(model, name)(data, **options) for name in LOGS + PROBABILITIES}
    results["score"] = model.score(data, **options)
    results["states"], results["log_prob"] = model.decode(data, **options)
    for method in ("baum-welch", "viterbi"):
        sums = model.statistics(data, method=method, **options)
        for name in (*SUMS, "centres", "first", "second"):
            results[f"{method} {name}"] = getattr(sums, name)
    return results


def assert_same_bits(actual, expected):
    assert [name for name in expected if not np.array_equal(actual[name], expected[name])] == []
