"""A digest of data that is the same however the data is sharded.

Each value is mixed with its position in the whole, and the results are summed, so shards can be
digested apart. It tells data sets apart; it is no defence against forgery.
"""

import hashlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mhmm._arguments import Floats, Integers
from mhmm.estep import EStep

_BLOCK = 1 << 14  # values at a time, to stay in cache
_ODD = np.uint64(0x9E3779B97F4A7C15)


def partial_sum(frames: NDArray[Any], labels: Integers | None, first_frame: int) -> int:
    """Return the share of (T, D) frames that start at `first_frame` of the whole."""
    total = _mixed_sum(frames.reshape(-1), first_frame * frames.shape[1])
    return total if labels is None else total + 3 * _mixed_sum(labels, first_frame)


def fingerprint(total: int, lengths: Integers, sequence_weights: Floats | None) -> str:
    """Return the digest, from the sum of all the shards' `partial_sum`."""
    digest = hashlib.sha256((total % 2**64).to_bytes(8, "little"))
    digest.update(lengths.astype("<i8").tobytes())
    if sequence_weights is not None:
        digest.update(sequence_weights.astype("<f8").tobytes())
    return digest.hexdigest()[:32]


def fingerprint_in_memory(data: EStep) -> str:
    total = partial_sum(data.sequences.frames, data.labels, 0)
    return fingerprint(total, data.sequences.lengths, data.sequence_weights)


def _mixed_sum(values: NDArray[Any], position: int) -> int:
    total = 0
    for begin in range(0, len(values), _BLOCK):
        block = values[begin : begin + _BLOCK].astype(np.float64)
        block[np.isnan(block)] = np.nan  # one bit pattern for every missing value
        bits = block.view(np.uint64)
        bits += np.arange(position + begin, position + begin + len(bits), dtype=np.uint64) * _ODD
        bits ^= bits >> np.uint64(32)
        bits *= _ODD
        bits ^= bits >> np.uint64(29)
        total += int(bits.sum())
    return total
