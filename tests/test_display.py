"""What a model shows in a terminal and in a notebook."""

import xml.etree.ElementTree as ET

import numpy as np
import pytest

from mhmm import Model

SMALL = {
    "start": [1, 0],
    "transitions": [[0.99995, 0.00005], [0.25, 0.75]],
    "weights": [[1], [1]],
    "means": [[[2, 1e8 + 3]], [[-0.0001, 1e8]]],
    "covariances": [[[0.25, 1]], [[4, 100]]],
}


def html_rows(model):
    page = ET.fromstring(model._repr_html_())
    return [[cell.text or "" for cell in row] for row in page.iter("tr")]


def test_a_small_model_shows_all_its_parameters():
    assert repr(Model(**SMALL, feature_names=["x", "far"])).splitlines() == [
        "Model: 2 states of 1 component, 2 features, diag covariance",
        "",
        "Start and transition probabilities",
        "  state  start     to 0   to 1",
        "      0      1  0.99995  5e-05",
        "      1      0     0.25   0.75",
        "",
        "Mean (standard deviation) of each state",
        "  state              x                  far",
        "      0  2.000 (0.500)  100000003.00 (1.00)",
        "      1    0.00 (2.00)   100000000.0 (10.0)",
    ]


@pytest.mark.parametrize("variances", [[[4, 9]], [[[4], [9]]], [[[[4]], [[9]]]]])
def test_a_mixture_shows_its_components_for_any_kind_of_covariance(variances):
    assert html_rows(Model([1], [[1]], [[0.3, 0.7]], [[[1], [5]]], variances)) == [
        ["state", "component", "weight", "feature 0"],
        ["0", "0", "0.3", "1.00 (2.00)"],
        ["0", "1", "0.7", "5.00 (3.00)"],
    ]


def test_extreme_units_keep_their_digits():
    model = Model([1], [[1]], [[1]], [[[1.2345e-20, 0, 7e30]]], [[[1e-44, 1e-40, 1e58]]])
    assert html_rows(model)[1] == ["0", "1.2345e-20 (1e-22)", "0 (1e-20)", "7e+30 (1e+29)"]


def test_a_thousand_states_fit_on_a_screen():
    n = 1000
    ring = 0.75 * np.eye(n) + 0.25 * np.roll(np.eye(n), 1, axis=1)
    means = np.broadcast_to(np.array([[-3.0], [3.0], [1e300]]), (n, 3, 40))
    model = Model(np.eye(n)[0], ring, np.tile([0.5, 0.5, 0], (n, 1)), means, np.full((n, 3), 16))
    lines = repr(model).splitlines()
    assert len(lines) < 32
    assert max(map(len, lines)) <= 80
    assert ["999", "0", "0.75", "to 0: 0.25"] in html_rows(model)
    assert ["999"] + ["0.00 (5.00)"] * 8 in html_rows(model)  # 4 within and 3 between components


def test_end_factors_are_shown():
    assert html_rows(Model(**SMALL, end=[0, 1]))[2] == ["1", "0", "1", "0.25", "0.75"]


def test_feature_names_stay_text():
    model = Model(**SMALL, feature_names=["<b>a</b> & $x$", "\x1b[2J\n" + "long" * 50])
    assert html_rows(model)[3] == ["state", "<b>a</b> & $x$", r"\x1b[2J\nlonglonglong..."]
    assert all(line.isprintable() for line in repr(model).split("\n"))
