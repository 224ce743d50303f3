"""How far a fit's likelihood can be trusted when the search compares it with others."""

import math
from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from mhmm._arguments import Floats
from mhmm.model import Model
from mhmm.notes import Action

#: A point mass with less than this share of the frames is a spike.
_SPIKE_SHARE = 0.05

type Held = dict[int, NDArray[np.bool_]]


def at_floor(actions: list[Action], shape: tuple[int, ...]) -> Held:
    """Return, by feature, (Q, M) flags for the components that its floor holds.

    Feature -1 stands for a spherical variance, and for a direction across the features.
    """
    held: Held = defaultdict(lambda: np.zeros(shape, bool))
    for kind, state, component, feature in actions:
        if kind in ("floored", "collinear") and state >= 0:
            flags = held[feature if kind == "floored" else -1]
            flags[state, slice(None) if component < 0 else component] = True
    return held


def has_spike(model: Model, counts: Floats, held: Held, floor: Floats) -> bool:
    """Whether components at a floor sit on a value that few frames have."""
    least = _SPIKE_SHARE * counts.sum()
    for feature, flags in held.items():
        # A floor that holds every component is a property of the data, such as a copied column.
        if counts[flags].min() >= least or flags[counts > 1e-6].all():
            continue
        features = slice(None) if feature < 0 else [feature]
        means = model.means[flags][:, features]
        for mean in means[counts[flags] < least]:
            alike = (np.square(means - mean) <= floor[features]).all(axis=1)
            if counts[flags][alike].sum() < least:
                return True
    return False


def optimism(model: Model, counts: Floats, held: Held) -> float:
    """Return the nats that small components gain on their own frames and would lose on others."""
    present = model.weights > 0
    # The small-sample term of Akaike's criterion for one mean and variance, less a nat. It is 0
    # from nine frames on, so fits with more everywhere are ranked by their likelihood alone.
    total = np.maximum(6 / np.maximum(counts[present] - 3, 1) - 1, 0).sum()
    if held and model.n_states > 1:
        # A state that is a point mass has no use for more components, and they take stray frames
        # from other states. They must earn the price that BIC puts on a diagonal Gaussian.
        point_mass = np.any(list(held.values()), axis=0)
        strays = point_mass.any(axis=1, keepdims=True) & ~point_mass & present
        n_strays = np.count_nonzero(strays & (counts < _SPIKE_SHARE * counts.sum()))
        total += n_strays * (model.n_features + 0.5) * math.log1p(counts.sum())
    return float(total)
