"""What the safeguards did, in words."""

from collections.abc import Iterable

from mhmm.model import Model

#: The kind, state, component and feature of one action; an index that does not apply is -1.
Action = tuple[str, int, int, int]

_MOST_NAMED = 6
_SENTENCES = {
    "constant": "{features}: constant, so given one variance in every state",
    "starved": "{places}: no frames, so the parameters were kept",
    "shrunk": "{places}: too few frames for a covariance, so shrunk toward the pooled variances",
    "floored": "{places}: the variance{of_features} was raised to its floor",
    "collinear": (
        "{places}: the covariance was raised to its floor, as {features} is almost a linear "
        "function of the other features"
    ),
}


def describe(actions: Iterable[Action], model: Model) -> list[str]:
    """Return one sentence for each kind of action and set of features, naming the states."""
    touched: dict[tuple[str, int, int], list[int]] = {}
    for kind, state, component, feature in actions:
        touched.setdefault((kind, state, component), []).append(feature)
    places: dict[tuple[str, tuple[int, ...]], list[str]] = {}
    for (kind, state, component), features in touched.items():
        places.setdefault((kind, tuple(features)), []).append(_place(model, state, component))
    sentences = []
    for (kind, indices), names in places.items():
        labels = model.feature_names or range(model.n_features)
        named = _listed([f"feature {labels[d]!r}" for d in indices if d >= 0])
        sentences.append(
            _SENTENCES[kind].format(
                places=_listed(names), features=named, of_features=named and f" of {named}"
            )
        )
    return sentences


def _place(model: Model, state: int, component: int) -> str:
    if state < 0:
        return "all states"
    if component < 0 or model.n_mix == 1:
        return f"state {state}"
    return f"state {state} component {component}"


def _listed(names: list[str]) -> str:
    if len(names) > _MOST_NAMED + 1:
        return f"{', '.join(names[:_MOST_NAMED])} and {len(names) - _MOST_NAMED} more"
    return ", ".join(names)
