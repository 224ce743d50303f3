"""Slow log-domain answers in plain NumPy, and makers of random models and data.

Of a model, only its parameter arrays are read. `x` is one (T, D) sequence, and a `table` holds its
(T, Q) log-densities.
"""

import itertools
from types import SimpleNamespace

import numpy as np

import mhmm

KINDS = ("spherical", "diag", "full", "tied", "tied-state")
TOPOLOGIES = ("dense", "sticky", "sparse", "tiny", "left-right")


def log(values):
    with np.errstate(divide="ignore"):
        return np.log(values)


def log_sum(values, axis=-1):
    top = np.max(values, axis=axis, keepdims=True)
    top = np.where(np.isfinite(top), top, 0)
    return log(np.exp(values - top).sum(axis=axis)) + top.squeeze(axis)


def log_shares(values):
    """Normalise the last axis; where it is all -inf it stays so."""
    top = np.max(values, axis=-1, keepdims=True)
    values = values - np.where(np.isfinite(top), top, 0)
    total = log_sum(values)[..., None]
    return values - np.where(np.isfinite(total), total, 0)


# Densities


def _matrices(model):
    stored = model.covariances
    if stored.ndim == 4:
        return stored
    return stored.reshape(*stored.shape[:2], -1, 1) * np.eye(model.means.shape[2])


def _patterns(x):
    """Yield the rows and the observed features of each pattern of missing values."""
    observed = ~np.isnan(x)
    if observed.all():
        yield np.arange(len(x)), observed[0]
        return
    for seen in np.unique(observed, axis=0):
        yield np.flatnonzero((observed == seen).all(axis=1)), seen


def log_densities(model, x):
    """(T, Q, M), with missing values integrated out."""
    x = np.asarray(x, dtype=float)
    result = np.empty((len(x), *model.weights.shape))
    for rows, seen in _patterns(x):
        offsets = x[rows][:, seen].T - model.means[..., seen, None]  # (Q, M, D, T)
        if model.covariances.ndim == 4:
            matrices = model.covariances[..., seen, :][..., seen]
            solved, log_det = np.linalg.solve(matrices, offsets), np.linalg.slogdet(matrices)[1]
        else:
            variances = np.atleast_3d(model.covariances) * np.ones_like(model.means)
            variances = variances[..., seen]
            solved, log_det = offsets / variances[..., None], np.log(variances).sum(axis=2)
        distances = np.moveaxis((offsets * solved).sum(axis=2), 2, 0)
        result[rows] = -0.5 * (distances + log_det + seen.sum() * np.log(2 * np.pi))
    return result


def state_log_densities(model, x):
    """(T, Q)."""
    return log_sum(log_densities(model, x) + log(model.weights))


# Recursions; `chain` has `start`, `transitions` and `end`


def _neighbours(transitions):
    """Each row's non-zero columns in order, padded with zero ones, and their logs."""
    width = np.count_nonzero(transitions, axis=1).max()
    columns = np.argsort(transitions == 0, axis=1, kind="stable")[:, :width]
    return columns, log(np.take_along_axis(transitions, columns, axis=1))


def _log_end(chain):
    return np.zeros(len(chain.start)) if chain.end is None else log(chain.end)


def forward_backward(chain, table):
    """Return the log-likelihood, frame scores, filter, backward messages and posteriors."""
    sources, log_in = _neighbours(chain.transitions.T)
    targets, log_out = _neighbours(chain.transitions)
    tops = np.where(np.isfinite(table.max(axis=1)), table.max(axis=1), 0)
    table = table - tops[:, None]
    alpha, beta, scores = np.empty_like(table), np.empty_like(table), np.empty(len(table))
    for t, row in enumerate(table):
        joint = row + (log_sum(alpha[t - 1][sources] + log_in) if t else log(chain.start))
        scores[t] = log_sum(joint)
        alpha[t] = joint - scores[t] if np.isfinite(scores[t]) else joint
    beta[-1] = _log_end(chain)
    for t in range(len(table) - 2, -1, -1):
        ahead = log_sum((beta[t + 1] + table[t + 1])[targets] + log_out)
        beta[t] = ahead - ahead.max() if np.isfinite(ahead.max()) else ahead
    pairs = alpha[:-1, :, None] + log_out + (beta + table)[1:, targets]
    pairs = np.exp(log_shares(pairs.reshape(-1, targets.size))).sum(axis=0)
    transitions = np.zeros_like(chain.transitions)
    np.put_along_axis(transitions, targets, pairs.reshape(targets.shape), axis=1)
    return SimpleNamespace(
        log_likelihood=(scores + tops).sum() + log_sum(alpha[-1] + beta[-1]),
        frame_scores=scores + tops,
        filter=np.exp(log_shares(alpha)),
        backward=np.exp(log_shares(beta)),
        posteriors=np.exp(log_shares(alpha + beta)),
        transitions=transitions,  # expected counts
    )


def viterbi(chain, table):
    """Return the likeliest path and its log-probability. Ties go to the lowest index."""
    sources, log_in = _neighbours(chain.transitions.T)
    best, pointers = log(chain.start) + table[0], []
    for row in table[1:]:
        candidates = best[sources] + log_in
        pointers.append(sources[np.arange(len(row)), candidates.argmax(axis=1)])
        best = candidates.max(axis=1) + row
    best = best + _log_end(chain)
    path = [best.argmax()]
    for pointer in reversed(pointers):
        path.append(pointer[path[-1]])
    return np.array(path[::-1]), best.max()


def path_log_prob(chain, table, paths):
    """The joint log-probability of the frames and each of the (..., T) paths."""
    return (
        log(chain.start)[paths[..., 0]]
        + log(chain.transitions)[paths[..., :-1], paths[..., 1:]].sum(axis=-1)
        + table[np.arange(len(table)), paths].sum(axis=-1)
        + _log_end(chain)[paths[..., -1]]
    )


def enumerate_paths(chain, table):
    """Answer by listing all Q**T paths, with no recursion."""
    n_frames, n_states = table.shape
    paths = np.array(list(itertools.product(range(n_states), repeat=n_frames)))
    joint = path_log_prob(chain, table, paths)
    shares = np.exp(log_shares(joint))
    visits = np.eye(n_states)[paths]
    return SimpleNamespace(
        paths=paths,
        shares=shares,
        log_likelihood=log_sum(joint),
        best=joint.max(),
        posteriors=np.einsum("p,pti->ti", shares, visits),
        pairs=np.einsum("p,pti,ptj->tij", shares, visits[:, :-1], visits[:, 1:]),
    )


def infer(model, x, labels=None, hard=False):
    """`forward_backward` on frames, with their densities and responsibilities.

    `labels` fixes states, and `hard` fixes all of them to the Viterbi path.
    """
    components = log_densities(model, x)
    weighted = components + log(model.weights)
    table = log_sum(weighted)
    states = np.arange(table.shape[1])
    if labels is not None:
        labels = np.asarray(labels)[:, None]
        table = np.where((labels < 0) | (labels == states), table, -np.inf)
    if hard:
        table = np.where(viterbi(model, table)[0][:, None] == states, table, -np.inf)
    result = forward_backward(model, table)
    result.log_densities, result.state_log_densities = components, table
    result.component_posteriors = result.posteriors[..., None] * np.exp(log_shares(weighted))
    return result


# Statistics


def _moments(model, x, shares):
    """Sums about the model's means, with each missing value's conditional mean and covariance."""
    matrices = _matrices(model)
    first, second = np.zeros_like(model.means), np.zeros_like(matrices)
    for rows, seen in _patterns(x):
        weights = np.moveaxis(shares[rows], 0, 2)[:, :, None]  # (Q, M, 1, T)
        offsets = x[rows][:, seen].T - model.means[..., seen, None]
        if not seen.all():
            cross = matrices[..., seen, :]
            gain = np.linalg.solve(cross[..., seen], cross).swapaxes(2, 3)
            gain[..., seen, :] = np.eye(seen.sum())
            offsets = gain @ offsets
            second += weights.sum(axis=3, keepdims=True) * (matrices - gain @ cross)
        first += (weights * offsets).sum(axis=3)
        second += (weights * offsets) @ offsets.swapaxes(2, 3)
    return first, second


def statistics(model, sequences, labels=None, sequence_weights=None, method="baum-welch"):
    """The fields of `mhmm.Statistics`, centred on the model's means, with `second` as matrices."""
    totals = {}
    for i, x in enumerate(sequences):
        x = np.asarray(x, dtype=float)
        result = infer(model, x, None if labels is None else labels[i], method == "viterbi")
        first, second = _moments(model, x, result.component_posteriors)
        sums = {
            "log_likelihood": result.log_likelihood,
            "n_frames": len(x),
            "n_sequences": 1,
            "start": result.posteriors[0],
            "transitions": result.transitions,
            "counts": result.component_posteriors.sum(axis=0),
            "first": first,
            "second": second,
        }
        weight = 1 if sequence_weights is None else sequence_weights[i]
        totals = {name: totals.get(name, 0) + weight * value for name, value in sums.items()}
    return SimpleNamespace(**totals, centres=model.means)


def moments_about(sums, centres):
    """Return `first` and `second` of some statistics, moved to other (Q, M, D) centres."""
    shift = sums.centres - centres
    first = sums.first + sums.counts[..., None] * shift
    if sums.second.ndim == 3:
        return first, sums.second + shift * (sums.first + first)
    outer = shift[..., :, None] * sums.first[..., None, :] + first[..., None] * shift[..., None, :]
    return first, sums.second + outer


def means_and_covariances(sums):
    """Each component's weighted mean, and its covariance (or variances) about that mean."""
    counts = sums.counts[..., None]
    shift = sums.first / counts
    if sums.second.ndim == 3:
        return sums.centres + shift, sums.second / counts - shift**2
    spread = sums.second / counts[..., None] - shift[..., :, None] * shift[..., None, :]
    return sums.centres + shift, spread


# Random models and data


def _rows(values):
    return values / values.sum(axis=-1, keepdims=True)


def random_chain(rng, n_states, topology="dense"):
    """Return start and transition probabilities of one of `TOPOLOGIES`."""
    start, steps = rng.uniform(0.1, 1, n_states), rng.uniform(0.1, 1, (n_states, n_states))
    stay = np.eye(n_states)
    if topology == "sticky":
        steps += 10 * n_states * stay
    elif topology == "left-right":
        start, steps = stay[0], steps * (stay + np.eye(n_states, k=1))
    elif topology in ("sparse", "tiny"):
        kept = (rng.random(steps.shape) < 1.5 / n_states) | (rng.permutation(stay) > 0)
        others = [0] if topology == "sparse" else [0, 1e-300, 1e-150, 1e-20]
        steps = np.where(kept, steps, rng.choice(others, steps.shape))
        start = np.where(rng.permutation(kept[0]), start, rng.choice(others, n_states))
    return _rows(start), _rows(steps)


def random_covariances(rng, n_states, n_mix, n_features, covariance):
    shape = (n_states, n_mix, n_features, n_features)
    if covariance in ("spherical", "diag"):
        return rng.uniform(0.3, 2, shape[: 2 if covariance == "spherical" else 3])
    free = {"full": (n_states, n_mix), "tied-state": (n_states, 1), "tied": (1, 1)}[covariance]
    roots = rng.normal(size=free + shape[2:]) / np.sqrt(n_features)
    matrices = roots @ roots.swapaxes(2, 3) + 0.3 * np.eye(n_features)
    return np.broadcast_to((matrices + matrices.swapaxes(2, 3)) / 2, shape).copy()


def random_model(
    rng,
    n_states=3,
    n_mix=2,
    n_features=2,
    covariance="diag",
    topology="dense",
    *,
    spread=1.0,
    absent=False,
    end=False,
):
    """`spread` is the sd of the means, in units of about one component's sd."""
    weights = rng.uniform(0.1, 1, (n_states, n_mix))
    if absent:
        weights *= (rng.random(weights.shape) < 0.5) | (weights == weights.max(axis=1)[:, None])
    return mhmm.Model(
        *random_chain(rng, n_states, topology),
        _rows(weights),
        spread * rng.normal(size=(n_states, n_mix, n_features)),
        random_covariances(rng, n_states, n_mix, n_features, covariance),
        covariance=covariance,
        end=rng.uniform(0.01, 1, n_states) if end else None,
    )


def random_path(rng, chain, length):
    """A path of the chain."""
    path = [rng.choice(len(chain.start), p=chain.start)]
    bounds = np.cumsum(chain.transitions, axis=1)
    for draw in rng.random(length - 1):
        path.append(bounds[path[-1]].searchsorted(draw * bounds[path[-1], -1], side="right"))
    return np.array(path)


def frames_near(rng, model, states, missing=0.0):
    """Unit noise about a component of each of `states`, with a share of the values NaN."""
    means = model.means[states, rng.integers(model.means.shape[1], size=len(states))]
    return np.where(rng.random(means.shape) < missing, np.nan, rng.normal(means))


def random_sequences(rng, model, lengths, missing=0.0):
    """Sequences that visit the states at random, and so contradict any sparse model."""
    return [
        frames_near(rng, model, rng.integers(len(model.start), size=n), missing) for n in lengths
    ]
