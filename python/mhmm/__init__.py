"""Fast, exact hidden Markov models with Gaussian-mixture emissions.

Examples
--------
>>> import mhmm
>>> truth = mhmm.Model([1, 0], [[0.9, 0.1], [0.1, 0.9]], [[1], [1]], [[[0]], [[5]]], [[1], [1]])
>>> frames, states = truth.sample(2000, seed=0)
>>> abs(mhmm.fit(frames, n_states=2).model.means.ravel()).round()
array([0., 5.])
"""

import importlib
from types import ModuleType

from mhmm._core import CollapseError, Statistics, default_threads, instruction_set
from mhmm.embedding import get_cmake_dir, get_include
from mhmm.fitting import fit
from mhmm.model import Decoding, Forecast, Model, load, score_all
from mhmm.online import OnlineEM
from mhmm.priors import Priors
from mhmm.recursions import Chain
from mhmm.result import FitResult
from mhmm.selection import Selection, select
from mhmm.sequences import Sequences
from mhmm.stream import Stream

__version__ = "0.1.0"
__all__ = [
    "Chain",
    "CollapseError",
    "Decoding",
    "FitResult",
    "Forecast",
    "Model",
    "OnlineEM",
    "Priors",
    "Selection",
    "Sequences",
    "Statistics",
    "Stream",
    "default_threads",
    "fit",
    "get_cmake_dir",
    "get_include",
    "instruction_set",
    "load",
    "score_all",
    "select",
]


def __getattr__(name: str) -> ModuleType:
    """Import the adapters on first use, so that `import mhmm` needs only NumPy."""
    if name in ("classify", "hmm", "matlab", "mixture", "plot", "sources"):
        return importlib.import_module(f"mhmm.{name}")
    raise AttributeError(f"module 'mhmm' has no attribute {name!r}")
