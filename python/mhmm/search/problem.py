"""A structure to fit to some frames, and short EM runs on it that share a budget."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from mhmm import _core
from mhmm._arguments import Floats, Integers, Precision, Random, run_options
from mhmm.em import EStep, MStep, Stop, StoppingRule, run_em
from mhmm.model import Model
from mhmm.progress import Progress
from mhmm.search.soundness import at_floor, has_spike, optimism
from mhmm.sequences import Sequences
from mhmm.stopping import objective_of
from mhmm.structure import Structure
from mhmm.training_data import pick_frames

#: A run is given up if this many more gains like its last would not reach its target.
_HOPEFUL_GAINS = 12
#: Log-likelihoods within this many nats are equal.
_SAME = 1e-3
#: A mixture's posteriors are worked out this many at a time.
_MOST_POSTERIORS = 2**21
#: What a call costs whatever its size, in the units of `Problem.cost`.
_CALL_COST = 4e5


@dataclasses.dataclass
class Session:
    """What the problems of one search share. Work is counted, not timed, so that fits repeat."""

    random: Random
    variance_floor: Floats
    threads: int | None
    precision: Precision
    progress: Progress
    spent: float = 0.0

    def seed(self) -> int:
        return int(self.random.integers(2**63))


class Run(NamedTuple):
    """A model on its way up."""

    model: Model
    objective: float = -math.inf
    #: Of `model`, once the run has begun.
    statistics: _core.Statistics | None = None
    #: Of the last update.
    gain: float = math.inf
    has_spike: bool = False
    #: The part of the objective that is owed to fitting a few frames too well.
    optimism: float = 0.0

    @property
    def merit(self) -> float:
        return self.objective - self.optimism

    @property
    def target(self) -> float:
        """The objective that another run needs to beat this one."""
        return -math.inf if self.has_spike else self.merit


class Problem:
    """Frames and a structure. Its units are the states or, if there is one, its components."""

    def __init__(
        self, data: EStep, structure: Structure, session: Session, **update_options: Any
    ) -> None:
        self.data = data
        self.structure = structure
        self.session = session
        self.options = run_options(session.threads, session.precision)
        self._maximize = MStep(variance_floor=session.variance_floor, **update_options)
        self._objective = objective_of(self._maximize) if update_options.get("priors") else None
        sequences = data.sequences
        self.n_frames = sequences.n_frames
        #: Of one iteration, in about the time of a vectorised multiplication each.
        self.cost = _cost(structure, self.n_frames, sequences.n_features)
        #: The mean weight of a frame. Thresholds in log-likelihood are multiples of it.
        self.nat = 1.0
        if data.sequence_weights is not None:
            self.nat = float(np.average(data.sequence_weights, weights=sequences.lengths))
        self.is_mixture = structure.n_states == 1
        #: Whether there are several states, and mixtures within them.
        self.is_nested = not self.is_mixture and max(structure.n_mix) > 1
        #: Known states fix the numbering, which growth and moves would not respect.
        self.may_renumber = self.is_mixture or data.labels is None
        self.n_units = structure.n_mix[0] if self.is_mixture else structure.n_states
        #: A run has settled when an update gains fewer nats than this.
        self.tolerance = max(0.005, 1e-5 * self.n_frames)

    @property
    def is_symmetric(self) -> bool:
        """Whether no label, mask or end tells one state from another."""
        return self.structure.ergodic and self.structure.end is None and self.data.labels is None

    def reshaped(self, n_mix: tuple[int, ...], frames: Integers | None = None) -> Self:
        """Return the plain problem of other sizes, on all the frames or on some."""
        structure, session = self.structure, self.session
        if frames is None and len(n_mix) == structure.n_states:
            return type(self)(self.data, dataclasses.replace(structure, n_mix=n_mix), session)
        data = self.data
        if frames is not None:
            data = pick_frames(data, frames, session.threads, session.precision)
            data.labels = None
        return type(self)(data, Structure(n_mix, structure.covariance, structure.ordered), session)

    def with_units(self, n_units: int, frames: Integers | None = None) -> Self:
        """Return the problem with another number of units, each like this one's first."""
        if self.is_mixture:
            return self.reshaped((n_units,), frames)
        return self.reshaped(self.structure.n_mix[:1] * n_units, frames)

    def start(
        self,
        division: str = "automatic",
        window: int = 1,
        *,
        states: Integers | None = None,
        components: Integers | None = None,
    ) -> Run:
        """Return a new start. Frames with -1 for a state or component are given one."""
        data, session = self.data, self.session
        session.spent += (3 if states is None and components is None else 2) * self.cost
        core = _core.initialize(
            data.sequences.core,
            self.structure.core,
            division,
            window,
            session.seed(),
            data.labels if states is None else states,
            components,
            data.sequence_weights,
            session.variance_floor,
            self.options,
        )
        return Run(Model._wrap(core))

    def start_from(self, units: Integers) -> Run:
        return self.start(components=units) if self.is_mixture else self.start(states=units)

    def units_of(self, run: Run) -> Integers:
        """Draw each frame's unit from the posterior, so that overlapping ones keep their shape."""
        if self.is_mixture:
            return self.draw_components(run)
        self.session.spent += 2 * self.cost
        model, sequences = run.model._core, self.data.sequences.core
        path = _core.sample_paths(model, sequences, 1, self.session.seed(), self.options)[:, 0]
        known = self.data.labels
        return path if known is None else np.where(known < 0, path, known)

    def draw_components(self, run: Run) -> Integers:
        """Draw each frame's component from the posterior, as state * M + m."""
        self.session.spent += 2 * self.cost
        parts = [self.data.sequences]
        n_parts = self.n_frames * self.n_units // _MOST_POSTERIORS + 1
        if self.is_mixture and n_parts > 1:
            parts = [Sequences(part) for part in np.array_split(parts[0].frames, n_parts)]
        drawn = []
        for part in parts:
            chances = _core.per_frame(
                run.model._core, part.core, "component_posteriors", self.options
            )
            totals = chances.reshape(part.n_frames, -1)[:, :-1].cumsum(axis=1)
            drawn.append((totals < self.session.random.random((part.n_frames, 1))).sum(axis=1))
        return np.concatenate(drawn)

    def best_first(self, values: ArrayLike) -> Integers:
        """Return the order of log-likelihoods, where those that differ by rounding keep theirs.

        Rounding depends on the data's units, so it must not choose the search's way.
        """
        nats = np.maximum(np.divide(values, self.nat), -1e300)
        order: Integers = np.round((nats.max() - nats) / _SAME).argsort(kind="stable")
        return order

    def ranked(self, runs: Sequence[Run]) -> list[Run]:
        """Return the runs, best first, and those with a spike last."""
        ordered = [runs[i] for i in self.best_first([run.merit for run in runs])]
        return sorted(ordered, key=lambda run: run.has_spike)

    def advance(
        self,
        run: Run,
        n_iter: int,
        tol: float,
        target: float = -math.inf,
        *,
        expect: Callable[[Model], _core.Statistics] | None = None,
    ) -> Run:
        """Make up to `n_iter` updates, until one gains under `tol` or `target` is out of reach.

        `expect` is the E-step on other frames than the problem's.
        """
        tol *= self.nat
        if abs(run.gain) <= tol:
            return run
        model, seen = run.model, []
        if run.statistics is not None:
            model, seen = self._maximize(model, run.statistics), [run.objective]
        last: Sequence[float] = ()

        def test(objectives: Sequence[float]) -> Stop | None:
            nonlocal last
            last = objectives
            if len(objectives) < 2:
                return None
            gain = abs(objectives[-1] - objectives[-2])
            hopeless = len(objectives) > 3 and objectives[-1] + _HOPEFUL_GAINS * gain < target
            return Stop.CONVERGED if gain <= tol or hopeless or len(objectives) > n_iter else None

        rule = StoppingRule(test, before_update=True, objective=self._objective)
        model, history, _, statistics = run_em(
            model,
            expect or self.data,
            self._maximize,
            max_iter=n_iter + 1,
            rule=rule,
            objectives=seen,
        )
        assert statistics is not None
        self.session.spent += (len(history) + 1) * self.cost
        self.session.progress.step("search", len(history) + 1, statistics.log_likelihood)
        counts = statistics.counts / self.nat
        held = at_floor(self._maximize.actions, counts.shape)
        return Run(
            model,
            last[-1],
            statistics,
            last[-1] - last[-2],
            has_spike(model, counts, held, self.session.variance_floor),
            self.nat * optimism(model, counts, held),
        )


def _cost(structure: Structure, n_frames: int, n_features: int) -> float:
    full = structure.covariance not in ("spherical", "diag")
    n_states, n_components = structure.n_states, sum(structure.n_mix)
    gaussian = n_features * (n_features + 3 if full else 4)
    steps = 6 * n_states if structure.left_right else 3 * n_states**2
    update = 40 * n_components * gaussian + (4 * n_components * n_features**3 if full else 0)
    return _CALL_COST + update + n_frames * (n_components * (gaussian + 40) + steps + 100)
