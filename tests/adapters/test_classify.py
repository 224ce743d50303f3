"""One model per class."""

import json
import pickle
from pathlib import Path

import hmmlearn.hmm
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score

import mhmm
from mhmm.classify import HMMClassifier

FIXTURE = Path(__file__).parents[1] / "fixtures" / "classifier-v1.json"


def words(n=18, length=None, noise=1.0, seed=0):
    """Return sequences whose classes differ only in the order of their levels."""
    rng = np.random.default_rng(seed)
    levels = {"up": [0, 3, 6], "down": [6, 3, 0], "peak": [0, 6, 3]}
    y = np.array(["up", "down", "peak"] * (n // 3))
    paths = [np.repeat(levels[label], length or rng.integers(3, 8, 3)) for label in y]
    return [path[:, None] + rng.normal(0, noise, (len(path), 2)) for path in paths], y


def classifier(**arguments):
    return HMMClassifier(**{"covariance": "diag", "topology": "left-right", **arguments})


def test_probabilities_are_bayes_rule_on_hmmlearns_scores():
    X, y = words(noise=6)
    fitted = classifier().fit(X[:-2], y[:-2])
    assert fitted.classes_.tolist() == ["down", "peak", "up"]
    assert_allclose(fitted.class_prior_, np.array([5, 5, 6]) / 16)
    scores = np.empty((len(X), 3))
    for column, model in zip(scores.T, fitted.models_, strict=True):
        peer = hmmlearn.hmm.GaussianHMM(3)
        peer.startprob_, peer.transmat_ = model.start.copy(), model.transitions.copy()
        peer.means_, peer.covars_ = model.means[:, 0], model.covariances[:, 0]
        column[:] = [peer.score(x) for x in X]
    assert_allclose(fitted.log_likelihoods(X), scores, rtol=1e-12)
    expected = softmax(scores + np.log(fitted.class_prior_), axis=1)
    assert_allclose(fitted.predict_proba(X), expected, atol=1e-12)
    assert_array_equal(fitted.predict(X), fitted.classes_[expected.argmax(axis=1)])


def test_given_priors_are_used():
    X, y = words()
    assert set(classifier(class_prior=[0, 1, 0]).fit(X, y).predict(X)) == {"peak"}
    assert_allclose(classifier(class_prior="uniform").fit(X[:4], y[:4]).class_prior_, 1 / 3)


def test_ragged_lists_go_through_cross_validation_and_grid_search():
    X, y = words()
    assert cross_val_score(classifier(), X, y, cv=3).min() == 1
    grid = GridSearchCV(classifier(), {"n_states": [1, 3]}, cv=2, scoring="neg_log_loss").fit(X, y)
    assert grid.best_params_ == {"n_states": 3}
    assert grid.score(*words(seed=1)) > -0.01


def test_sequences_go_through_cross_validation():
    rng, y = np.random.default_rng(0), np.arange(12) % 2
    X = [rng.normal(label, 1, (9 + i, 2)) for i, label in enumerate(y)]
    listed, joined = (
        cross_val_score(HMMClassifier(1), data, y, cv=2, scoring="neg_log_loss")
        for data in (X, mhmm.Sequences(np.concatenate(X), 9 + np.arange(12)))
    )
    assert_array_equal(joined, listed)


def test_every_form_of_data_gives_the_same_result():
    X, y = words(length=4)
    expected = classifier().fit(X, y).log_likelihoods(X)
    for form in (np.array(X), np.array(X).tolist(), pd.Series(X), mhmm.Sequences(X)):
        assert_allclose(classifier().fit(form, y).log_likelihoods(form), expected)
    flat, lengths = np.concatenate(X), [12] * len(X)
    fitted = classifier().fit(flat, y, lengths=lengths)
    assert_allclose(fitted.log_likelihoods(flat, lengths), expected)
    assert_allclose(fitted.log_likelihoods(X[0]), expected[:1])
    assert fitted.score(flat, y, lengths=lengths) == 1


def test_a_matrix_holds_one_series_in_each_row():
    X, y = words(length=4, noise=0.3)
    rows = np.array(X)[..., 0]
    fitted = classifier().fit(rows, y)
    for form in (rows, rows.tolist(), list(rows)):
        assert_array_equal(fitted.predict(form), y)
    for one in (rows[0], rows[:1], rows[0, :, None], rows[0, :, None].tolist()):
        assert_array_equal(fitted.predict(one), y[:1])


def test_tables_are_matched_by_name():
    X, y = words()
    tables = [pd.DataFrame(x * [1, 100], columns=["a", "b"]) for x in X]
    fitted = classifier().fit(tables, y)
    assert fitted.feature_names_in_.tolist() == ["a", "b"]
    assert fitted.score([table[["b", "a"]] for table in tables], y) == 1


def test_a_weight_of_two_is_two_copies_and_zero_is_none():
    X, y = words()
    weights = np.resize([2, 1, 0, 1, 3], len(y))
    rows = np.repeat(np.arange(len(y)), weights)
    weighted = classifier(n_states=1).fit(X, y, sample_weight=weights)
    repeated = classifier(n_states=1).fit([X[row] for row in rows], y[rows])
    assert_allclose(weighted.predict_joint_log_proba(X), repeated.predict_joint_log_proba(X))


def test_a_sequence_that_no_class_can_produce_is_an_error():
    X, y = words()
    with pytest.raises(ValueError, match="sequence 1 is impossible"):
        classifier(end=[0, 0, 1]).fit(X, y).predict([X[0], X[1][:2]])


@pytest.mark.parametrize(
    ("arguments", "change", "message"),
    [
        ({}, {"y": ["a", "b"]}, "2 labels, but X has 18"),
        ({}, {"y": np.linspace(0, 1, 18)}, "continuous"),
        ({}, {"sample_weight": -np.ones(18)}, "sample_weight"),
        ({"class_prior": [0.5, 0.5]}, {}, "class_prior"),
        ({"class_prior": [1, 1, 1]}, {}, "class_prior must sum to 1"),
        ({"class_prior": "equal"}, {}, "class_prior"),
        ({"n_states": 0}, {}, "class 'down'.*n_states"),
    ],
)
def test_bad_input_is_named_and_leaves_it_unfitted(arguments, change, message):
    X, y = words()
    unfitted = classifier(**arguments)
    with pytest.raises(ValueError, match=message):
        unfitted.fit(**{"X": X, "y": y, **change})
    with pytest.raises(NotFittedError):
        unfitted.predict(X)


@pytest.mark.parametrize("names", [["007", "é,\n", "7"], [3, -1, 2**60], [True, False, True]])
def test_a_saved_classifier_is_exact_and_keeps_its_labels(tmp_path, names):
    X, _ = words()
    mask = np.triu(np.ones((3, 3), bool))
    fitted = classifier(topology=mask, random_state=np.random.RandomState(0)).fit(X, names * 6)
    fitted.save(tmp_path / "words.json")
    for twin in (HMMClassifier.load(tmp_path / "words.json"), pickle.loads(pickle.dumps(fitted))):
        assert_array_equal(twin.predict_log_proba(X), fitted.predict_log_proba(X))
        assert_array_equal(twin.predict(X), fitted.predict(X), strict=True)
        assert_array_equal(twin.topology, mask)


def test_a_failed_save_leaves_the_old_file(tmp_path):
    X, y = words()
    path = tmp_path / "words.json"
    path.write_text("old")
    fitted = classifier().fit(X, y)
    fitted.classes_ = fitted.classes_.astype(bytes)
    with pytest.raises(TypeError, match="bytes"):
        fitted.save(path)
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_a_version_1_file_opens():
    assert HMMClassifier.load(FIXTURE).score(*words(seed=1)) == 1


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda stored: json.dumps(stored)[:200], "words.json"),
        (lambda stored: json.dumps(stored["models"][0]), "mhmm.load reads"),
        (lambda stored: json.dumps(stored | {"version": 2}), "version 2"),
        (lambda stored: json.dumps(stored | {"classes": ["a"]}), "3 models for 1 classes"),
        (lambda stored: json.dumps(stored | {"class_prior": [2, 0, -1]}), "class_prior"),
        (
            lambda stored: json.dumps({k: stored[k] for k in ("format", "version")}),
            "lacks 'models'",
        ),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, damage, message):
    path = tmp_path / "words.json"
    path.write_text(damage(json.loads(FIXTURE.read_text())))
    with pytest.raises(ValueError, match=message):
        HMMClassifier.load(path)
