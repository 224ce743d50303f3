"""Which frames of large data the search looks at."""

from typing import NamedTuple

import numpy as np

from mhmm._arguments import Floats, Integers

_LEAST_SEQUENCES = 32
_LONGEST_BLOCK = 64
_SURROUNDINGS = 8


class Spans(NamedTuple):
    """Runs of frames in rising order. The runs of one sequence are to be joined as one sequence."""

    #: The first frame of each, counted over all sequences.
    starts: Integers
    sizes: Integers
    #: The sequence that each lies in.
    sequences: Integers

    @property
    def frames(self) -> Integers:
        before = np.cumsum(self.sizes) - self.sizes
        frames: Integers = np.repeat(self.starts - before, self.sizes) + np.arange(self.sizes.sum())
        return frames


def sample_spans(
    lengths: Integers,
    max_frames: int,
    seed: int,
    weights: Floats | None = None,
    extra: Integers | None = None,
) -> Spans:
    """Choose about `max_frames` frames from across the sequences that have a weight.

    Short sequences come whole. A long one gives blocks from all along it, in order, so a
    left-right model still passes through its states. Data that is no larger comes whole.
    The `extra` frames come too, with their surroundings.
    """
    offsets = np.cumsum(lengths) - lengths
    if lengths.sum() <= max_frames:
        return Spans(offsets, lengths, np.arange(len(lengths)))
    random = np.random.default_rng(seed)
    usable = lengths.astype(np.float64) * (1 if weights is None else weights > 0)
    typical = np.average(usable, weights=usable)  # the length of the average frame's sequence
    n_picks = max(_LEAST_SEQUENCES, int(max_frames / typical))
    places = (np.arange(n_picks) + random.random(n_picks)) * (usable.sum() / n_picks)
    picks = np.searchsorted(np.cumsum(usable)[:-1], places, side="right")
    chosen, times = np.unique(picks, return_counts=True)
    quotas = np.maximum(times * max_frames // n_picks, 1)

    whole = lengths[chosen] <= 2 * quotas + _LONGEST_BLOCK
    sizes = np.where(whole, lengths[chosen], np.clip(quotas // 16, 1, _LONGEST_BLOCK))
    n_blocks = np.where(whole, 1, quotas // sizes)
    sequences, sizes = np.repeat(chosen, n_blocks), np.repeat(sizes, n_blocks)
    block = np.arange(len(sizes)) - np.repeat(np.cumsum(n_blocks) - n_blocks, n_blocks)
    stratum = lengths[sequences] // np.repeat(n_blocks, n_blocks)
    begins = block * lengths[sequences] // np.repeat(n_blocks, n_blocks)
    shifts = np.where(block == 0, 0, random.integers(stratum - sizes + 1))
    spans = Spans(offsets[sequences] + begins + shifts, sizes, sequences)
    return spans if extra is None else _with_frames(spans, extra, offsets, lengths)


def _with_frames(spans: Spans, extra: Integers, offsets: Integers, lengths: Integers) -> Spans:
    """A short sequence comes whole, as a part of it may have no path to an end state."""
    owners = np.searchsorted(offsets, extra, side="right") - 1
    first, size = offsets[owners], lengths[owners]
    reach = np.where(size <= 2 * _LONGEST_BLOCK, size, _SURROUNDINGS)
    begins, ends = np.maximum(extra - reach, first), np.minimum(extra + reach + 1, first + size)
    frames = np.union1d(spans.frames, Spans(begins, ends - begins, owners).frames)
    owners = np.searchsorted(offsets, frames, side="right") - 1
    heads = np.flatnonzero((np.diff(frames, prepend=-2) > 1) | (frames == offsets[owners]))
    return Spans(frames[heads], np.diff(heads, append=len(frames)), owners[heads])
