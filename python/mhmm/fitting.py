"""`fit`: options, a start, the EM loop and the result."""

import dataclasses
import os
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from numpy.typing import ArrayLike

from mhmm._arguments import Precision, Seed, count
from mhmm._core import Statistics
from mhmm.em import Iteration, MStep, StoppingRule, run_em
from mhmm.estep import Method
from mhmm.model import Model
from mhmm.priors import Priors
from mhmm.progress import Progress
from mhmm.result import FitResult
from mhmm.search import find_start
from mhmm.search.numbering import in_stable_order
from mhmm.sequences import Data
from mhmm.stopping import gain_rule
from mhmm.structure import Structure, checked_init
from mhmm.training_data import TrainingData, open_data
lazy from mhmm.checkpoint import Checkpoint

#: A dataclass evaluates its annotations, which would import the module, but not an alias in them.
type _Store = Checkpoint | None


def fit(
    data: Data,
    n_states: int | None = None,
    n_mix: int | Sequence[int] | None = None,
    *,
    lengths: ArrayLike | None = None,
    covariance: str | None = None,
    topology: str | ArrayLike | None = None,
    end: ArrayLike | None = None,
    init: Model | None = None,
    method: Method = "baum-welch",
    n_starts: int | None = None,
    seed: Seed = 0,
    max_iter: int = 1000,
    tol: float | None = 1e-7,
    fixed: str | Iterable[str] | None = None,
    regularize: bool = True,
    priors: Priors | None = None,
    added_variance: ArrayLike | None = None,
    labels: Any = None,
    sequence_weights: ArrayLike | None = None,
    progress: bool | None = None,
    callback: Callable[[Iteration], object] | None = None,
    client: Any = None,
    checkpoint: str | os.PathLike[str] | None = None,
    threads: int | None = None,
    precision: Precision = "float64",
) -> FitResult:
    """Train a hidden Markov model or, with one state, a Gaussian mixture.

    Parameters
    ----------
    data, lengths
        As for `Sequences`; or files, batches or a Dask collection. NaN is a missing value.
    n_states, n_mix
        The number of states, and of components: one count, or one per state; by default 1.
    covariance
        "full" (the default), "diag", "spherical", "tied" (one for all) or "tied-state".
    topology
        "ergodic" (the default), "left-right", or a (Q, Q) mask of the allowed steps.
    end
        (Q,): a fixed factor on the last frame's state.
    init
        A model to start from, with no search. Its zeros are the topology, and it gives the
        defaults of the options above.
    method
        "baum-welch", or "viterbi" to count along the likeliest paths alone.
    n_starts, seed
        The starts that the search tries; by default as many as suit the data. 1 is no search.
    max_iter, tol
        Stop after this many updates, or at a gain per frame of `tol`. None never stops early.
    fixed
        Any of "start", "transitions", "weights", "means" and "covariances", to leave as they start.
    regularize
        The safeguards that keep the model usable. Without them a collapse raises `CollapseError`.
    priors, added_variance
        Pseudo-counts; and a number or (D,) to add to each variance at each update.
    labels
        Known states per frame, in the form of the data; -1 for unknown.
    sequence_weights
        (N,). A weight of 2 equals giving the sequence twice.
    progress
        A bar. By default it shows on long fits at a terminal or in a notebook.
    callback
        Called with an `mhmm.em.Iteration` after each update. A true result stops the fit.
    client, checkpoint
        A Dask client to run the E-steps on; a file to save to and resume from.
    threads, precision
        By default all cores, in float64.

    Examples
    --------
    >>> import numpy as np
    >>> frames = np.repeat([0.0, 5.0, 0.0], 100) + np.random.default_rng(0).normal(size=300)
    >>> result = fit(frames, n_states=2)
    >>> result.converged, result.shares.round(2)
    (True, array([0.67, 0.33]))
    """
    max_iter = count("max_iter", max_iter, 0)
    n_starts = None if n_starts is None else count("n_starts", n_starts)
    if not (callback is None or callable(callback)):
        raise TypeError(f"callback must be a function, not {callback!r}")
    plan = _plan(init, n_states, n_mix, covariance, topology, end, n_starts)
    names = None if init is None else init.feature_names
    with (
        open_data(
            data, lengths, labels, sequence_weights, names, client, threads, precision
        ) as source,
        Progress(progress) as bar,
    ):
        maximize = MStep(
            fixed=fixed,
            regularize=regularize,
            priors=priors,
            covariance=covariance,
            added_variance=added_variance,
            variance_floor=source.variance_floor,
        )
        options = {"priors": priors, "added_variance": added_variance, "fixed": maximize.fixed}
        loop = _Loop(source, maximize, source.e_step(method, covariance), bar, callback)
        if tol is not None:
            monotone = added_variance is None and (
                init is None or covariance in (None, init.covariance)
            )
            loop.rule = gain_rule(tol, maximize, monotone=monotone, precision=precision)
        model = None
        if checkpoint is not None:
            model = loop.resume(
                checkpoint,
                options
                | {"n_states": n_states, "n_mix": n_mix, "covariance": covariance, "init": init}
                | {"topology": topology, "end": end, "method": method, "precision": precision}
                | {"n_starts": n_starts, "seed": seed, "regularize": regularize},
            )
        if model is None and isinstance(plan, Structure):
            model = find_start(source, plan, options, n_starts, seed, threads, precision, bar)
        start = model or plan
        assert isinstance(start, Model)
        if start.feature_names is None and source.feature_names is not None:
            start = start.replace(feature_names=source.feature_names)
        result = loop.run(start, max_iter, marginal=method == "baum-welch" and labels is None)
    if isinstance(plan, Model) or not (priors is None or priors._are_numbers):
        return result
    return in_stable_order(result, states=plan.states_alike and labels is None)


def _plan(
    init: Model | None,
    n_states: int | None,
    n_mix: int | Sequence[int] | None,
    covariance: str | None,
    topology: str | ArrayLike | None,
    end: ArrayLike | None,
    n_starts: int | None,
) -> Model | Structure:
    """Return the model to start from, or the structure to search a start for."""
    if init is None:
        return Structure.parse(n_states, n_mix, covariance, topology, end)
    if not isinstance(init, Model):
        raise TypeError(f"init must be an mhmm.Model, not {type(init).__name__}")
    if n_starts not in (None, 1):
        raise ValueError(f"n_starts is {n_starts}, but init is the only start; leave one out")
    if n_states is None and n_mix is None and topology is None and end is None:
        return init
    return checked_init(init, n_states, n_mix, topology, end)


@dataclasses.dataclass(slots=True)
class _Loop:
    """The EM run on all the data, with its reporting and its checkpoint."""

    source: TrainingData
    maximize: MStep
    expect: Callable[[Model], Statistics]
    bar: Progress
    callback: Callable[[Iteration], object] | None
    rule: StoppingRule | None = None
    store: _Store = None
    history: list[float] = dataclasses.field(default_factory=list)
    objectives: Sequence[float] = ()
    statistics: Statistics | None = None

    def resume(self, path: str | os.PathLike[str], options: dict[str, Any]) -> Model | None:
        """Save to a checkpoint from now on, and return its model if it has one."""
        self.store = Checkpoint(path, options, self.source)
        if (saved := self.store.load()) is None:
            return None
        model, self.history, self.objectives = saved
        return model

    def _update(self, model: Model, statistics: Statistics) -> Model:
        self.statistics = statistics
        if time.monotonic() > self.bar.due:
            self.bar.step("fit", 1, statistics.log_likelihood)
        return self.maximize(model, statistics)

    def _report(self, iteration: Iteration) -> object:
        if self.store is not None:
            self.history.append(iteration.log_likelihood)
            self.store.save(iteration.model, self.history, iteration.objectives)
        return self.callback is not None and self.callback(iteration)

    def run(self, start: Model, max_iter: int, *, marginal: bool) -> FitResult:
        """Train. `marginal` says that the E-step's log-likelihood is that of the frames alone."""
        if self.store is not None and not self.history:
            self.store.save(start, [], [])
        model, history, stop, final = run_em(
            start,
            self.expect,
            self._update,
            max_iter=max_iter,
            rule=self.rule,
            callback=None if self.callback is None and self.store is None else self._report,
            objectives=self.objectives,
        )
        if not history:
            final = final or self.expect(model)
            if self.history:  # a finished fit, resumed: its notes are those of one more update
                self.maximize(model, final)
        last = final or self.statistics
        assert last is not None
        return FitResult(
            model,
            final.log_likelihood if final and marginal else self.source.log_likelihood(model),
            history if self.store is None else self.history,
            stop,
            last.n_frames,
            last.n_sequences,
            last.counts,
            self.maximize.actions,
            self.maximize.fixed,
            start,
        )
