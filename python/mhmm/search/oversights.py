"""Frames of large data that a sample must not miss: labelled ones, and those of rare states."""

from typing import Any

import numpy as np

from mhmm import _core
from mhmm._arguments import Floats, Integers, run_options
from mhmm.estep import EStep
from mhmm.model import Model
from mhmm.training_data import TrainingData

_PER_LABEL = 16
_MOST_SURPRISES = 64
#: Frames that fall short of the sample's worst by fewer nats than this in all are just its tail.
_WORTH_A_STATE = 100.0


def labelled_frames(source: TrainingData) -> Integers:
    """Return the first few frames that have each label."""
    frames, labels = map(np.concatenate, zip(*source.scan(_first_labelled), strict=True))
    picked: Integers = frames[_first_of_each(labels)]
    return picked


def surprises(source: TrainingData, sample: EStep, model: Model, **options: Any) -> Integers:
    """Return the frames that a model of the sample explains far worse than any in it, if many."""
    bound = _worst(sample, 0, model, options)[1].min()
    found = source.scan(_worst, model, options)
    frames, scores = map(np.concatenate, zip(*found, strict=True))
    lowest = _lowest(scores)
    lowest = lowest[scores[lowest] < bound]
    picked: Integers = frames[lowest]
    return picked if (bound - scores[lowest]).sum() > _WORTH_A_STATE else picked[:0]


def _first_labelled(data: EStep, first_frame: int) -> tuple[Integers, Integers]:
    assert data.labels is not None
    frames = np.flatnonzero((data.labels >= 0) & has_weight(data))
    frames = frames[_first_of_each(data.labels[frames])]
    return first_frame + frames, data.labels[frames]


def _first_of_each(labels: Integers) -> Integers:
    order = labels.argsort(kind="stable")
    place = np.arange(len(order)) - np.searchsorted(labels[order], labels[order])
    return np.sort(order[place < _PER_LABEL])


def _worst(
    data: EStep, first_frame: int, model: Model, options: dict[str, Any]
) -> tuple[Integers, Floats]:
    core_options = run_options(**options)
    scores = _core.per_frame(model._core, data.sequences.core, "frame_scores", core_options)
    if data.sequence_weights is not None:
        scores[~has_weight(data)] = np.inf
    frames = _lowest(scores)
    return first_frame + frames, scores[frames]


def _lowest(scores: Floats) -> Integers:
    """Return the places of the lowest scores in rising order; of equal ones, the first."""
    last = min(_MOST_SURPRISES, len(scores)) - 1
    places = np.flatnonzero(scores <= np.partition(scores, last)[last])
    return np.sort(places[scores[places].argsort(kind="stable")[:_MOST_SURPRISES]])


def has_weight(data: EStep) -> Any:
    """Whether each frame has a weight."""
    weights = data.sequence_weights
    return True if weights is None else np.repeat(weights > 0, data.sequences.lengths)
