"""The search for a start from which EM reaches the best optimum."""

import dataclasses
from typing import Any

import numpy as np

from mhmm import _core
from mhmm._arguments import Precision, Seed, seed_bits
from mhmm.model import Model
from mhmm.progress import Progress
from mhmm.search.problem import Problem, Session
from mhmm.structure import Structure
from mhmm.training_data import InMemory, TrainingData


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
    data = source.sample(20000, bits)
    floor = source.variance_floor
    if floor is None:
        assert isinstance(source, InMemory)
        floor = _core.variance_floor(source.sequences.core)
    structure = dataclasses.replace(structure, feature_names=source.feature_names or ())
    session = Session(np.random.default_rng(bits), floor, threads, precision, progress)
    return Problem(data, structure, session, **update_options).start().model
