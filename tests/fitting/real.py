"""Public data sets, and the best sound log-likelihoods known for small models of them."""

import numpy as np


def _columns(folder, name, *columns):
    return np.loadtxt(folder / f"{name}.csv", delimiter=",", skiprows=1, usecols=columns)


def known_optima(folder):
    """Return, by name, the frames, the arguments of `fit` and the log-likelihood to reach."""
    faithful = _columns(folder, "faithful", 0, 1)
    speed = _columns(folder, "speed", 1)
    geyser = _columns(folder, "geyser", 0)
    returns = _columns(folder, "sp500_returns", 0)
    tied = {"n_states": 1, "covariance": "tied"}
    cases = {
        "faithful waiting, 2 tied": (faithful[:, 1], tied | {"n_mix": 2}, -1034.002),
        "faithful, 3 tied": (faithful, tied | {"n_mix": 3}, -1126.316),
        "faithful, 2 full": (faithful, {"n_states": 1, "n_mix": 2}, -1130.264),
        "speed, 2 states": (speed, {"n_states": 2}, -88.731),
        "speed as 3 series, 2 states": (
            speed,
            {"n_states": 2, "lengths": [168, 134, 137]},
            -84.342,
        ),
    }
    for q, best in ((2, -1092.399), (3, -1050.326), (4, -1037.763)):
        cases[f"geyser, {q} states"] = geyser, {"n_states": q}, best
    for q, best in ((2, 9052.78), (3, 9120.84)):
        cases[f"S&P 500, {q} states"] = returns, {"n_states": q}, best
        in_percent = best - len(returns) * np.log(100)
        cases[f"S&P 500 in percent, {q} states"] = 100 * returns, {"n_states": q}, in_percent
    return cases


def words(folder, name):
    """Return the training sequences of each class, the test sequences and their classes."""
    with np.load(folder / f"{name}.npz") as stored:
        sequences = np.split(stored["X"], stored["lengths"].cumsum()[:-1])
        classes = np.unique(stored["y"], return_inverse=True)[1]
        is_test = stored["split"] == 1
    training = [
        [sequences[i] for i in np.flatnonzero((classes == c) & ~is_test)]
        for c in np.unique(classes)
    ]
    return training, [sequences[i] for i in np.flatnonzero(is_test)], classes[is_test]
