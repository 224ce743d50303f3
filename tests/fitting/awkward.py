"""Seeded fits on awkward data, and what each of them must satisfy."""

import numpy as np

import mhmm

KINDS = ("full", "diag", "spherical", "tied", "tied-state")


def _at(rng, x, share):
    return rng.random(len(x)) < share


#: Each turns a column x, given all the columns, into a worse one.
COLUMN_FAULTS = {
    "constant": lambda rng, x, _: np.full_like(x, rng.choice([0, 0.1, -7, 1e9])),
    "duplicated": lambda rng, _, frames: frames[:, 0],
    "summed": lambda rng, _, frames: frames.sum(axis=1),
    "quantised": lambda rng, x, _: np.round(x / (step := rng.choice([0.1, 1, 4]))) * step,
    "binary": lambda rng, x, _: 1.0 * (x > np.quantile(x, rng.uniform(0.5, 0.99))),
    "heavy-tailed": lambda rng, x, _: x + rng.standard_t(rng.choice([0.7, 1, 2]), len(x)),
    "skewed": lambda rng, x, _: np.exp(np.clip(x, -30, 30)),
    "outliers": lambda rng, x, _: np.where(_at(rng, x, 0.01), 10 ** rng.uniform(1, 9), x),
    "zero-inflated": lambda rng, x, _: np.where(_at(rng, x, rng.choice([0.02, 0.5, 0.99])), 0, x),
    "saturated": lambda rng, x, _: np.minimum(x, np.quantile(x, 0.8)),
    "stuck": lambda rng, x, _: np.repeat(x[::10], 10)[: len(x)],
    "trending": lambda rng, x, _: np.arange(len(x), dtype=float),
}


def draw(seed):
    """Return the frames, and the arguments of `fit`."""
    rng = np.random.default_rng(seed)
    n_frames = int(
        rng.choice(
            [1, 2, 3, 5, 10, 30, 100, 300, 1500], p=[0.03] * 4 + [0.12, 0.2, 0.3, 0.22, 0.04]
        )
    )
    n_features = int(rng.choice([1, 2, 3, 5, 13], p=[0.25, 0.3, 0.2, 0.2, 0.05]))
    states = (rng.random(n_frames) < 0.1).cumsum() % 3
    frames = 3 * rng.normal(size=(3, n_features))[states] + rng.normal(size=(n_frames, n_features))
    for d in np.flatnonzero(rng.random(n_features) < 0.7):
        frames[:, d] = COLUMN_FAULTS[rng.choice(list(COLUMN_FAULTS))](rng, frames[:, d], frames)
    if rng.random() < 0.15:
        frames += 10 ** rng.uniform(3, 12)
    if rng.random() < 0.3:
        frames *= 10 ** (
            rng.choice([12, 100, 200], p=[0.7, 0.25, 0.05]) * rng.uniform(-1, 1, n_features)
        )
    elif rng.random() < 0.2:
        frames = frames.astype(np.float32)
    if rng.random() < 0.3:
        _make_gaps(rng, frames)
    n_cuts = min(rng.choice([0, 0, 3, 20]), n_frames - 1)
    cuts = np.sort(rng.choice(np.arange(1, n_frames), n_cuts, replace=False))
    return frames, {
        "lengths": np.diff(cuts, prepend=0, append=n_frames),
        "n_states": int(rng.choice([1, 2, 3, 5], p=[0.2, 0.4, 0.3, 0.1])),
        "n_mix": int(rng.choice([1, 2, 4], p=[0.6, 0.3, 0.1])),
        "covariance": str(rng.choice(KINDS, p=[0.4, 0.3, 0.1, 0.1, 0.1])),
        "topology": "left-right" if rng.random() < 0.25 else "ergodic",
        "method": "viterbi" if rng.random() < 0.1 else "baum-welch",
        "seed": seed,
    }


def _make_gaps(rng, frames):
    frames[rng.random(frames.shape) < rng.choice([0, 0.05, 0.5])] = np.nan
    begin = rng.integers(len(frames))
    frames[begin : begin + rng.integers(len(frames) // 4 + 1)] = np.nan
    if rng.random() < 0.1:
        frames[:, -1] = np.nan


def outcome(seed):
    """Return "fitted" or "refused"; anything else raises."""
    frames, options = draw(seed)
    before = frames.copy()
    try:
        result = mhmm.fit(frames, **options)
    except ValueError as error:
        if "rescale it" in str(error) and _is_out_of_range(frames):
            return "refused"
        if "no values" in str(error) and np.isnan(frames).all():
            return "refused"
        raise
    np.testing.assert_array_equal(frames, before)
    check_usable(result, frames, options["lengths"], options["topology"])
    return "fitted"


def _is_out_of_range(frames):
    columns = (np.unique(column[~np.isnan(column)]).astype(float) for column in frames.T)
    return any(len(x) and (abs(x).max() > 1e140 or 0 < np.ptp(x) < 1e-130) for x in columns)


def check_usable(result, frames, lengths=None, topology="ergodic"):
    model = result.model
    for rows in (model.start, model.transitions, model.weights):
        np.testing.assert_allclose(rows.sum(axis=-1), 1, rtol=1e-12)
    if topology == "ergodic":
        assert model.start.all()
        assert model.transitions.all()
    assert model.weights.all()
    assert np.isfinite(model.means).all()
    np.linalg.cholesky(model.full_covariances)
    assert np.isfinite(result.history).all()
    total = model.score(frames, lengths).sum()
    assert np.isfinite(total)
    np.testing.assert_allclose(result.log_likelihood, total, rtol=1e-7, atol=1e-6)
    np.testing.assert_allclose(model.posteriors(frames, lengths).sum(axis=1), 1, rtol=1e-8)
    assert model.decode(frames, lengths).states.min() >= 0
    assert np.isfinite(model.sample(5, seed=0)[0]).all()
    assert "nan" not in str(result).replace("covariance", "")
