"""The shape of the model to fit, from `fit`'s arguments."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from mhmm import _core
from mhmm._arguments import Floats, count, floats
from mhmm.model import Model

_MOST_STATES = 16384


@dataclasses.dataclass(frozen=True, eq=False)
class Structure:
    """Everything about a model that training does not learn."""

    #: One count per state.
    n_mix: tuple[int, ...]
    covariance: str
    #: Start in state 0, and stay or step to the next.
    left_right: bool = False
    #: (Q, Q), 0 where a step is forbidden; None for left-right, or if all steps are allowed.
    mask: Floats | None = None
    end: Floats | None = None
    feature_names: tuple[str, ...] = ()

    @classmethod
    def parse(
        cls,
        n_states: int | None,
        n_mix: int | Sequence[int] | None,
        covariance: str | None,
        topology: str | ArrayLike | None,
        end: ArrayLike | None,
    ) -> Self:
        mask = None
        if not (topology is None or isinstance(topology, str)):
            mask = floats("topology", topology)
            n_states = len(np.atleast_1d(mask)) if n_states is None else n_states
        elif topology not in (None, "ergodic", "left-right"):
            raise ValueError(
                f"topology must be 'ergodic', 'left-right' or a (Q, Q) mask, not {topology!r}"
            )
        if n_states is None:
            raise TypeError("fit needs n_states (1 for a plain mixture), or a model as init")
        if count("n_states", n_states) > _MOST_STATES:
            raise ValueError(f"n_states is {n_states}, but the limit is {_MOST_STATES}")
        if mask is not None:
            _check_mask(mask, n_states)
        factors = None if end is None else floats("end", end)
        if factors is not None and factors.shape != (n_states,):
            raise ValueError(f"end must have shape ({n_states},), not {factors.shape}")
        return cls(
            n_mix=_counts(1 if n_mix is None else n_mix, n_states),
            covariance="full" if covariance is None else str(covariance),
            left_right=mask is None and topology == "left-right",
            mask=None if mask is None or mask.all() else mask,
            end=factors,
        )

    @property
    def n_states(self) -> int:
        return len(self.n_mix)

    @property
    def ergodic(self) -> bool:
        return self.mask is None and not self.left_right

    @property
    def states_alike(self) -> bool:
        """Whether any numbering of the states gives the same structure."""
        return self.ergodic and self.end is None and len(set(self.n_mix)) == 1

    @functools.cached_property
    def ordered(self) -> bool:
        """Whether no step leads to an earlier state."""
        return self.left_right or (self.mask is not None and not np.tril(self.mask, -1).any())

    @functools.cached_property
    def core(self) -> _core.Structure:
        core = _core.Structure(
            self.n_states,
            self.n_mix,
            self.covariance,
            None,
            self.mask,
            self.end,
            self.feature_names,
        )
        return core.left_right() if self.left_right else core


def _counts(n_mix: Any, n_states: int) -> tuple[int, ...]:
    if np.ndim(n_mix) == 0:
        return (count("n_mix", n_mix),) * n_states
    if len(n_mix) != n_states:
        raise ValueError(f"n_mix has {len(n_mix)} counts for {n_states} states")
    return tuple(count(f"n_mix[{q}]", m) for q, m in enumerate(n_mix))


def _check_mask(mask: Floats, n_states: int) -> None:
    if mask.shape != (n_states, n_states):
        raise ValueError(f"topology must have shape {(n_states, n_states)}, not {mask.shape}")
    if not (mask >= 0).all():
        raise ValueError("topology must hold 0 or False for a forbidden step, and else be positive")
    if not (allows := mask.any(axis=1)).all():
        raise ValueError(f"row {allows.argmin()} of topology allows no step, not even staying")


def checked_init(
    init: Model,
    n_states: int | None,
    n_mix: int | Sequence[int] | None,
    topology: str | ArrayLike | None,
    end: ArrayLike | None,
) -> Model:
    """Return `init` with `end`, unless the other arguments contradict it."""
    if n_states is not None and count("n_states", n_states) != init.n_states:
        raise ValueError(f"n_states is {n_states}, but init has {init.n_states} states")
    asked = Structure.parse(init.n_states, n_mix, None, topology, end)
    present = tuple(np.count_nonzero(init.weights, axis=1).tolist())
    if n_mix is not None and asked.n_mix not in (present, (init.n_mix,) * init.n_states):
        raise ValueError(f"n_mix is {n_mix}, but init's states have {list(present)} components")
    allowed = asked.mask
    if asked.left_right:
        allowed = np.eye(init.n_states) + np.eye(init.n_states, k=1)
    if (allowed is not None and init.transitions[allowed == 0].any()) or (
        asked.left_right and init.start[1:].any()
    ):
        raise ValueError(
            "init allows steps or starts that topology forbids; init's zeros are the topology, "
            "so put the zeros there"
        )
    return init if end is None else init.replace(end=end)
