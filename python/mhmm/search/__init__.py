"""The search for a start from which EM reaches the best optimum.

It decides only where to look. Every start comes from `initialize`, and every step from `run_em`.
"""

import dataclasses
from typing import Any

import numpy as np

from mhmm import _core
from mhmm._arguments import Floats, Integers, Precision, Seed, seed_bits
from mhmm.em import EStep
from mhmm.model import Model
from mhmm.progress import Progress
from mhmm.search.oversights import has_weight, labelled_frames, surprises
from mhmm.search.problem import Problem, Run, Session
from mhmm.search.strategy import best_run
from mhmm.structure import Structure
from mhmm.training_data import InMemory, TrainingData, pick_frames

#: Fits of two samples are compared on all the data after this many updates.
_TRIAL_ITERATIONS = 3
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
    size = _sample_size(structure, source.n_features)
    data = source.sample(size, bits)
    sampled = data.sequences.n_frames < source.n_frames
    labelled: Integers = np.zeros(0, np.int64)
    if sampled and data.labels is not None:
        labelled = labelled_frames(source)
        data = source.sample(size, bits, labelled)
    session = Session(
        np.random.default_rng(bits), _floor(source, data), threads, precision, progress
    )

    def best_for(sample: EStep) -> Model:
        weighted = has_weight(sample)
        renumbered = sampled or not np.all(weighted)
        if not np.all(weighted):
            sample = pick_frames(sample, np.flatnonzero(weighted), threads, precision)
        problem = Problem(sample, structure, session, **update_options)
        # A sample may skip frames that a constrained path needs between its labels.
        if n_starts == 1 or (sampled and labelled.size and not structure.ergodic):
            return problem.start().model
        try:
            best = best_run(problem, n_starts)
        except ValueError:
            if renumbered:  # the error from all the data has the caller's number for a sequence
                source.e_step("baum-welch", None)(problem.start().model)
            raise
        return _released(best.model, structure, update_options["fixed"])

    model = best_for(data)
    if not sampled or n_starts == 1 or sum(structure.n_mix) == 1:
        return model
    missed = surprises(source, data, model, threads=threads, precision=precision)
    if not missed.size:
        return model
    # The second sample has too many surprises, so only all the data can tell which fit is better.
    rival = best_for(source.sample(size, bits, np.concatenate([labelled, missed])))
    problem = Problem(data, structure, session, **update_options)
    expect = source.e_step("baum-welch", None)
    runs = [
        problem.advance(Run(it), _TRIAL_ITERATIONS, 0.1, expect=expect) for it in (model, rival)
    ]
    return problem.ranked(runs)[0].model


def _floor(source: TrainingData, sample: EStep) -> Floats:
    floor = source.variance_floor
    if floor is None:
        assert isinstance(source, InMemory)
        floor = _core.variance_floor(source.sequences.core)
    if not floor.any() and np.isnan(sample.sequences.frames).all():
        raise ValueError("data has no values to fit: the frames hold only NaN")
    return floor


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
