"""Checks and conversions of the arguments that many calls share."""

import functools
import operator
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from mhmm import _core

type Floats = NDArray[np.float64]
type Integers = NDArray[np.int64]
type Precision = Literal["float64", "float32"]
#: What `_core.per_frame` can work out.
type PerFrame = Literal[
    "frame_scores",
    "filter",
    "posteriors",
    "component_posteriors",
    "log_densities",
    "state_log_densities",
]
#: An alias is evaluated only on demand, so naming this one does not import numpy.random.
type Random = np.random.Generator
type Seed = int | Random | None

MAX_THREADS = 4096


def count(name: str, value: Any, least: int = 1) -> int:
    """Return `value` as an int of at least `least`."""
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {value!r}") from None
    if number < least:
        raise ValueError(f"{name} must be at least {least}, not {number}")
    if number >= 2**62:
        raise ValueError(f"{name} is {number}, which is too large")
    return number


def real_array(name: str, values: Any) -> NDArray[Any]:
    """Return `values` as an array of real numbers, with NaN where they are masked or None."""
    if isinstance(values, np.ma.MaskedArray):
        values = np.ma.filled(values.astype(np.float64), np.nan)
    elif getattr(getattr(values, "dtype", None), "na_value", None) is not None:
        values = values.to_numpy(na_value=np.nan)  # a nullable pandas column
    try:
        array = np.asarray(values)
        if array.dtype == object:
            array = array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} is not an array of numbers: {error}") from None
    if array.dtype.kind not in "fiub":
        raise TypeError(f"{name} must hold real numbers, not {array.dtype}")
    return array


def floats(name: str, values: Any) -> Floats:
    """Return `values` as C-contiguous float64."""
    return np.asarray(real_array(name, values), dtype=np.float64, order="C")


def integers(name: str, values: Any) -> Integers:
    """Return `values`, which may be whole numbers of a float dtype, as C-contiguous int64."""
    array = real_array(name, values)
    if array.dtype.kind == "f":
        broken = np.flatnonzero(~(np.abs(array) < 2**62) | (array != np.floor(array)))
        if broken.size:
            raise ValueError(f"{name}[{broken[0]}] is {array.flat[broken[0]]}, not a whole number")
    return np.asarray(array, dtype=np.int64, order="C")


def seed_bits(seed: Seed) -> int:
    """Return the 64 bits that seed the C++ generator; None draws fresh ones."""
    if not (seed is None or isinstance(seed, np.random.Generator)):
        seed = count("seed", seed, 0)
    return int(np.random.default_rng(seed).integers(2**64, dtype=np.uint64))


@functools.lru_cache(maxsize=64)
def run_options(threads: int | None, precision: str) -> _core.Options:
    """Return the core's form of `threads=` and `precision=`."""
    if precision not in ("float64", "float32"):
        raise ValueError(f"precision must be 'float64' or 'float32', not {precision!r}")
    n_threads = 0 if threads is None else min(count("threads", threads), MAX_THREADS)
    return _core.Options(n_threads, precision == "float32")
