import os
from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mhmm._arguments import PerFrame

_Floats = NDArray[np.float64]
_Integers = NDArray[np.int64]

class CollapseError(ValueError): ...

def default_threads() -> int: ...
def instruction_set() -> str: ...

class Options:
    def __init__(self, threads: int, float32: bool) -> None: ...

class Sequences:
    def __init__(self, frames: NDArray[Any], lengths: _Integers | None) -> None: ...
    @staticmethod
    def from_list(arrays: list[Any]) -> Sequences | None: ...
    n_sequences: int
    n_frames: int
    n_features: int
    lengths: _Integers
    def offset(self, index: int) -> int: ...

class Model:
    def __init__(
        self,
        start: _Floats,
        transitions: _Floats,
        weights: _Floats,
        means: _Floats,
        covariances: _Floats,
        covariance: str | None,
        end: _Floats | None,
        feature_names: Sequence[str],
    ) -> None: ...
    n_states: int
    n_mix: int
    n_features: int
    covariance: str
    start: _Floats
    transitions: _Floats
    weights: _Floats
    means: _Floats
    covariances: _Floats
    end: _Floats | None
    feature_names: tuple[str, ...] | None

def save(model: Model, path: str | os.PathLike[str]) -> None: ...
def load(path: str | os.PathLike[str]) -> Model: ...
def to_json(model: Model) -> str: ...
def from_json(text: str) -> Model: ...

# Inference

def score(model: Model, data: Sequences, options: Options) -> _Floats: ...
def score_all(models: list[Model], data: Sequences, options: Options) -> _Floats: ...
def decode(model: Model, data: Sequences, options: Options) -> tuple[_Integers, _Floats]: ...
def per_frame(model: Model, data: Sequences, what: PerFrame, options: Options) -> _Floats: ...
def score_samples(model: Model, data: Sequences, options: Options) -> tuple[_Floats, _Floats]: ...
def sample(
    model: Model, lengths: Sequence[int], seed: int, options: Options
) -> tuple[_Floats, _Integers, _Integers]: ...
def sample_paths(
    model: Model, data: Sequences, n_paths: int, seed: int, options: Options
) -> _Integers: ...
def forecast(
    model: Model, data: Sequences, steps: int, options: Options
) -> tuple[_Floats, _Floats, _Floats]: ...
def stationary(model: Model) -> _Floats: ...

class Chain:
    def __init__(self, start: _Floats, transitions: _Floats, end: _Floats | None) -> None: ...
    def smooth(self, table: Sequences, options: Options) -> tuple[_Floats, _Floats, _Floats]: ...
    def decode(self, table: Sequences, options: Options) -> tuple[_Integers, _Floats]: ...
    def messages(self, table: _Floats) -> tuple[_Floats, _Floats]: ...

class Stream:
    def __init__(self, model: Model, lag: int) -> None: ...
    @staticmethod
    def resume(model: Model, state: _Floats) -> Stream: ...
    def push(self, frames: _Floats) -> _Floats: ...
    def flush(self) -> _Floats: ...
    def reset(self) -> None: ...
    def state(self) -> _Floats: ...
    lag: int
    n_frames: int
    log_likelihood: float
    frame_scores: _Floats

# The E-step

class Statistics:
    def __init__(
        self,
        *,
        log_likelihood: float,
        n_frames: float,
        n_sequences: float,
        start: ArrayLike,
        transitions: ArrayLike,
        counts: ArrayLike,
        centres: ArrayLike,
        first: ArrayLike,
        second: ArrayLike,
        variance_floor: ArrayLike = ...,
    ) -> None: ...
    log_likelihood: float
    n_frames: float
    n_sequences: float
    start: _Floats
    transitions: _Floats
    counts: _Floats
    centres: _Floats
    first: _Floats
    second: _Floats
    variance_floor: _Floats
    def __add__(self, other: Statistics) -> Self: ...
    def __radd__(self, other: Literal[0]) -> Self: ...
    def __mul__(self, factor: float) -> Self: ...
    def __rmul__(self, factor: float) -> Self: ...

def statistics(
    model: Model,
    data: Sequences,
    labels: _Integers | None,
    sequence_weights: _Floats | None,
    viterbi: bool,
    covariance: str | None,
    options: Options,
) -> Statistics: ...

# The M-step and starts

def n_parameters(model: Model, fixed: Sequence[str]) -> int: ...
def expected_log_likelihood(model: Model, statistics: Statistics) -> float: ...
def variance_floor(data: Sequences) -> _Floats: ...
def floor_sample(n_frames: int) -> _Integers: ...
def floor_of_sample(sample: Sequences, n_frames: int) -> _Floats: ...

FLOOR_FALLBACK_VALUES: int

class Updater:
    def __init__(
        self,
        fixed: Sequence[str],
        regularize: bool,
        covariance: str | None,
        added_variance: _Floats | None,
        variance_floor: _Floats | None,
        priors: Sequence[_Floats | None],
    ) -> None: ...
    def update(self, model: Model, statistics: Statistics) -> Model: ...
    def notes(self) -> list[tuple[str, int, int, int]]: ...
    def log_prior(self, model: Model) -> float: ...

class Structure:
    def __init__(
        self,
        n_states: int,
        n_mix: Sequence[int],
        covariance: str,
        start: _Floats | None,
        transitions: _Floats | None,
        end: _Floats | None,
        feature_names: Sequence[str],
    ) -> None: ...
    def left_right(self) -> Structure: ...

def initialize(
    data: Sequences,
    structure: Structure,
    division: str,
    window: int,
    seed: int,
    labels: _Integers | None,
    components: _Integers | None,
    sequence_weights: _Floats | None,
    variance_floor: _Floats | None,
    options: Options,
) -> Model: ...
def gather(data: Sequences, frames: _Integers) -> tuple[_Floats, _Integers]: ...
def merge_costs(statistics: Statistics, variance_floor: _Floats) -> _Floats: ...
def group_states(statistics: Statistics, sizes: Sequence[int], seed: int) -> list[int]: ...
