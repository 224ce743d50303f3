"""The benchmarks' models and data. NumPy draws them, so no library under test has a hand in it."""

import bisect
import dataclasses
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

lazy import mhmm  # so that the peers' processes never load it

type Floats = NDArray[np.float64]

#: The least chance of staying in a state of a dense model.
STICKINESS = 0.9


@dataclasses.dataclass(frozen=True)
class Shape:
    """The sizes and kind of a workload."""

    n_states: int
    n_mix: int
    covariance: str
    n_features: int
    n_sequences: int
    length: int
    left_right: bool = False
    #: The root-mean-square distance between two components' means, in standard deviations.
    #: It does not grow with the number of features, so the components overlap at every size.
    separation: float = 4.0

    def replace(self, **fields: object) -> Shape:
        return dataclasses.replace(self, **fields)  # type: ignore[arg-type]

    def scaled(self, share: float) -> Shape:
        """Keep about this share of the frames: fewer sequences, down to ten, then shorter ones."""
        n_sequences = max(min(self.n_sequences, 10), round(self.n_sequences * share))
        length = round(self.n_frames * share / n_sequences)
        return self.replace(n_sequences=n_sequences, length=max(min(self.length, 50), length))

    @property
    def n_frames(self) -> int:
        return self.n_sequences * self.length

    @property
    def density_fmas(self) -> int:
        """Multiply-adds per frame for all the densities. The moments take as many."""
        d = self.n_features
        each = 2 * d if self.covariance in ("diag", "spherical") else d * (d + 3) // 2
        return self.n_states * self.n_mix * each

    @property
    def recursion_fmas(self) -> int:
        """Multiply-adds per frame for one pass over the transitions."""
        return 2 * self.n_states - 1 if self.left_right else self.n_states**2

    @property
    def em_flops(self) -> int:
        """Densities, moments, and three passes: forward, backward and the transition counts."""
        return 2 * self.n_frames * (2 * self.density_fmas + 3 * self.recursion_fmas)

    @property
    def model_text(self) -> str:
        return f"{self.n_states} x {self.n_mix} {self.covariance}, {self.n_features}"

    @property
    def data_text(self) -> str:
        if self.n_states == 1 and self.n_sequences == 1:
            return f"{self.length:,} points"
        return f"{self.n_sequences:,} x {self.length:,}"


ROWS = {
    "speech": Shape(8, 8, "diag", 39, 1_000, 100),
    "gesture": Shape(8, 3, "full", 12, 500, 200),
    "regime": Shape(3, 1, "full", 2, 1, 1_000_000),
    "neuro": Shape(12, 1, "full", 40, 10, 10_000),
    "wide": Shape(128, 1, "diag", 8, 50, 400),
    "short": Shape(5, 2, "diag", 6, 10_000, 40),
    "tiny": Shape(2, 1, "diag", 1, 1, 500),
    "mixture-diag": Shape(1, 64, "diag", 39, 1, 100_000),
    "mixture-full": Shape(1, 16, "full", 16, 1, 100_000),
    "mixture-1d": Shape(1, 2, "diag", 1, 1, 1_000_000),
}
#: The rows behind the headline's geometric means.
MAIN_ROWS = tuple(ROWS)[:6]


class Parameters(NamedTuple):
    """A model as plain arrays, in the order and shapes of `mhmm.Model`'s arguments."""

    start: Floats
    transitions: Floats
    weights: Floats
    means: Floats
    covariances: Floats


class Workload(NamedTuple):
    shape: Shape
    #: (N, T, D).
    frames: Floats
    #: (N, T): the states behind the frames.
    states: NDArray[np.int64]
    #: The model to score with and to train from: near the one that drew the data, but not it.
    start: Parameters

    @property
    def flat(self) -> Floats:
        """(N * T, D)."""
        return self.frames.reshape(-1, self.shape.n_features)

    @property
    def lengths(self) -> NDArray[np.int64]:
        return np.full(self.shape.n_sequences, self.shape.length)

    def model(self) -> mhmm.Model:
        return mhmm.Model(*self.start, covariance=self.shape.covariance)


def draw(shape: Shape, seed: int = 0) -> Workload:
    """Draw a model of this shape, data from it, and a start for EM."""
    rng = np.random.default_rng(seed)
    mixtures = (shape.n_states, shape.n_mix)
    truth = Parameters(
        *_chain(shape, rng),
        rng.dirichlet(np.full(shape.n_mix, 10.0), shape.n_states),
        _means(shape, rng),
        _covariances(shape, rng),
    )
    states = _states(shape, truth, rng)
    frames = _frames(truth, states.ravel(), rng).reshape(*states.shape, -1)
    start = Parameters(
        *_chain(shape, rng),
        np.full(mixtures, 1 / shape.n_mix),
        truth.means + rng.normal(0, 0.5 / np.sqrt(shape.n_features), truth.means.shape),
        0.8 * truth.covariances + 0.4 * _covariances(shape, rng),
    )
    return Workload(shape, frames, states, start)


def _chain(shape: Shape, rng: np.random.Generator) -> tuple[Floats, Floats]:
    q = shape.n_states
    if shape.left_right:
        step = np.full(q, min(0.5, q / shape.length))  # a sequence gets about to the last state
        step[-1] = 0
        return np.eye(q)[0], np.diag(1 - step) + np.diag(step[:-1], 1)
    jumps = rng.dirichlet(np.full(q, 2.0), q)
    return np.full(q, 1 / q), STICKINESS * np.eye(q) + (1 - STICKINESS) * jumps


def _means(shape: Shape, rng: np.random.Generator) -> Floats:
    means = rng.standard_normal((shape.n_states * shape.n_mix, shape.n_features))
    if len(means) > 1:
        means *= shape.separation / np.sqrt(2 * means.var(axis=0, ddof=1).sum())
    return means.reshape(shape.n_states, shape.n_mix, -1)


def _covariances(shape: Shape, rng: np.random.Generator) -> Floats:
    """Variances near 1 and, in full matrices, mild correlations."""
    q, m, d = shape.n_states, shape.n_mix, shape.n_features
    if shape.covariance in ("spherical", "diag"):
        return rng.uniform(0.7, 1.3, (q, m, d) if shape.covariance == "diag" else (q, m))
    distinct = {"full": (q, m), "tied-state": (q, 1), "tied": (1, 1)}[shape.covariance]
    factors = rng.standard_normal((*distinct, d, d))
    products = factors @ factors.swapaxes(-1, -2)
    matrices = 0.75 * np.eye(d) + 0.125 / d * (products + products.swapaxes(-1, -2))
    return np.broadcast_to(matrices, (q, m, d, d)).copy()


def _states(shape: Shape, truth: Parameters, rng: np.random.Generator) -> NDArray[np.int64]:
    # Row -1 is the start. Dropping the last column keeps rounding from giving a state too many.
    limits = np.vstack([truth.transitions, truth.start]).cumsum(axis=1)[:, :-1].tolist()
    states = []
    for draws in rng.random((shape.n_sequences, shape.length)).tolist():
        state = -1
        states.append([state := bisect.bisect(limits[state], u) for u in draws])
    return np.array(states, dtype=np.int64)


def _frames(truth: Parameters, states: NDArray[np.int64], rng: np.random.Generator) -> Floats:
    _, n_mix, n_features = truth.means.shape
    limits = truth.weights.cumsum(axis=1)[states, :-1]
    components = states * n_mix + (rng.random((len(states), 1)) > limits).sum(axis=1)
    frames = rng.standard_normal((len(states), n_features))
    for component in np.unique(components):
        index, rows = divmod(component, n_mix), np.flatnonzero(components == component)
        covariance = truth.covariances[index]
        if covariance.ndim == 2:
            frames[rows] = truth.means[index] + frames[rows] @ np.linalg.cholesky(covariance).T
        else:
            frames[rows] = truth.means[index] + frames[rows] * np.sqrt(covariance)
    return frames


def ragged_lengths(n_frames: int, n_sequences: int, seed: int = 0) -> NDArray[np.int64]:
    """Return lengths that sum to `n_frames`, from about a fifth of their mean to 1.8 times it."""
    shares = np.random.default_rng(seed).uniform(0.2, 1.8, n_sequences).cumsum()
    ends = np.rint(shares / shares[-1] * (n_frames - n_sequences))
    return np.array(np.diff(ends, prepend=0) + 1, dtype=np.int64)
