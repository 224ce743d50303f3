"""The examples run as scripts, and find what their synthetic data was made to hold."""

import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def run(monkeypatch):
    def run_example(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        return SimpleNamespace(**runpy.run_path(str(EXAMPLES / name), run_name="__main__"))

    return run_example


def test_words_with_the_same_sounds_are_told_apart(run):
    assert run("word_classification.py").accuracy >= 0.95


def test_market_regimes_are_foreseen_without_looking_ahead(run):
    example = run("market_regimes.py")
    assert example.accuracy > 0.9
    day = 300  # a crash from this day on must not change the outlook for it, or for any before
    changed = example.returns[: example.WARM_UP + 400].copy()
    changed[example.WARM_UP + day :] = -0.1
    outlook = example.turbulence_outlook(changed)
    assert_allclose(outlook[: day + 1], example.outlook[: day + 1], rtol=1e-9)
    assert outlook[day + 1] != example.outlook[day + 1]


def test_planted_faults_raise_alarms_and_little_else_does(run):
    example = run("anomaly_scores.py")
    assert_array_equal(np.isin(list(example.faults), example.alarms), [True, True])
    assert len(example.alarms) <= 7


def test_exam_scores_split_into_the_groups_that_made_them(run):
    example = run("exam_scores.py")
    assert_allclose(example.weights, [0.3, 0.7], atol=0.06)
    assert_allclose(example.means, [82, 58], atol=2)
    assert 72 <= example.cut <= 76  # the true densities cross at 73.5


def test_spoken_digits_are_recognised(run, shared_data):
    assert run("spoken_digits.py", shared_data / "spoken_digits.npz").accuracy >= 0.96
