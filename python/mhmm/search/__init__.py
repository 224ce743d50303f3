"""The search for a start from which EM reaches the best optimum.

It decides only where to look. Every start comes from `initialize`, and every step from `run_em`.
"""

import dataclasses
from typing import Any

import numpy as np

from mhmm import _core
from mhmm._arguments import Precision, Seed, seed_bits
from mhmm.model import Model
from mhmm.progress import Progress
from mhmm.search.numbering import in_stable_order
from mhmm.search.problem import Problem, Session
from mhmm.search.strategy import search
from mhmm.structure import Structure
from mhmm.training_data import InMemory, TrainingData

#: The search's work, in the units of `Problem.cost`, and its bounds in iterations on the sample.
_BUDGET = 4e9
_LEAST_ITERATIONS = 200
_ITERATIONS_PER_UNIT = 40
#: The share of each row of transitions that is spread evenly before the last run.
_RELEASE = 1e-3


def find_start(
    source: TrainingData,
    structure: Structure,
    update_options: dict[str, Any],
    n_starts: int | None,
    seed: Seed,
    threads: int | None,
    precision: Precision,
    progress: Progress,
) -> Model:
    """Return the model that the run on all the data starts from."""
    bits = seed_bits(seed)
    structure = dataclasses.replace(structure, feature_names=source.feature_names or ())
    data = source.sample(_sample_size(structure, source.n_features), bits)
    floor = source.variance_floor
    if floor is None:
        assert isinstance(source, InMemory)
        floor = _core.variance_floor(source.sequences.core)
    session = Session(np.random.default_rng(bits), floor, threads, precision, progress)
    problem = Problem(data, structure, session, **update_options)
    # A sample may skip frames that a constrained path needs, between its labels or to its end.
    fragile = not structure.ergodic and data.labels is not None
    if n_starts == 1 or (fragile and problem.n_frames < source.n_frames):
        model = problem.start().model
    else:
        n_iter = max(_LEAST_ITERATIONS, _ITERATIONS_PER_UNIT * min(problem.n_units, 25))
        best = search(problem, max(_BUDGET, n_iter * problem.cost), n_starts)
        model = _released(best.model, structure, update_options["fixed"])
    if not problem.has_even_priors:
        return model
    return in_stable_order(model, states=problem.is_symmetric and len(set(structure.n_mix)) == 1)


def _sample_size(structure: Structure, n_features: int) -> int:
    per_component = 200 if structure.covariance in ("spherical", "diag") else 200 + 10 * n_features
    return max(16384, sum(structure.n_mix) * per_component)


def _released(model: Model, structure: Structure, fixed: tuple[str, ...]) -> Model:
    """Lift the start and the rare transitions off their floors, from which EM rises only slowly.

    They were fitted to a sample, or settled before the emissions did.
    """
    if structure.n_states == 1:
        return model
    start, allowed = model.start > 0, model.transitions > 0
    even = allowed / allowed.sum(axis=1, keepdims=True)
    share = 0 if "transitions" in fixed else _RELEASE
    return model.replace(
        start=start / start.sum(), transitions=(1 - share) * model.transitions + share * even
    )
