"""Time the other features on a small and a large workload, beside hmmlearn where it has them.

    python -m benchmarks.features
    python -m benchmarks.features stream matlab --sizes small

Each time is also given in units of `Model.score` on the same data.
"""

import functools
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from hmmlearn import hmm

import mhmm
from benchmarks import machine
from benchmarks.libraries import ITERATIONS, with_hmmlearn
from benchmarks.timing import (
    NoAnswerError,
    Worker,
    best_seconds,
    command_line,
    figure,
    markdown_table,
    milliseconds,
    ratio,
)
from benchmarks.workloads import Shape, Workload, draw

SIZES = {"small": Shape(3, 2, "diag", 2, 1, 500), "large": Shape(8, 4, "diag", 13, 500, 200)}


class Case(NamedTuple):
    name: str
    ours: Callable[[], object]
    theirs: Callable[[], object] | None = None
    #: Whether the call takes all the data, so that it compares with scoring.
    whole: bool = True


Cases = Iterator[Case]


def _train(workload: Workload, data: Any = None, **options: Any) -> Callable[[], object]:
    data = workload.frames if data is None else data
    model = workload.model()
    return lambda: mhmm.fit(data, init=model, max_iter=ITERATIONS, tol=None, **options)


def _train_hmmlearn(workload: Workload) -> object:
    model = with_hmmlearn.estimator(workload, n_iter=ITERATIONS)
    return model.fit(workload.flat, workload.lengths)


def _default_hmmlearn(workload: Workload, n_states: int, n_mix: int) -> Any:
    """Its k-means, then at most ten iterations; mhmm tries several starts and converges."""
    options = {"covariance_type": "diag", "implementation": "scaling", "random_state": 0}
    if n_mix == 1:
        model = hmm.GaussianHMM(n_states, **options)
    else:
        model = hmm.GMMHMM(n_states, n_mix, **options)
    return model.fit(workload.flat, workload.lengths)


def fit(workload: Workload) -> Cases:
    q, m = workload.shape.n_states, workload.shape.n_mix
    yield Case(
        "default fit (hmmlearn stops at 10 iterations)",
        lambda: mhmm.fit(workload.frames, q, m, covariance="diag"),
        lambda: _default_hmmlearn(workload, q, m),
    )
    yield Case("10 iterations", _train(workload), lambda: _train_hmmlearn(workload))
    yield Case("10 iterations of Viterbi training", _train(workload, method="viterbi"))
    weights = np.linspace(0.5, 2, workload.shape.n_sequences)
    yield Case("10 iterations with sequence weights", _train(workload, sequence_weights=weights))


def select(workload: Workload) -> Cases:
    sizes = [workload.shape.n_states + step for step in (-1, 0, 1)]
    data = workload.flat, workload.lengths
    yield Case(
        "select among 3 sizes (hmmlearn: 10 iterations each)",
        lambda: mhmm.select(workload.frames, n_states=sizes, n_mix=[1], covariance=["diag"]),
        lambda: [_default_hmmlearn(workload, q, 1).bic(*data) for q in sizes],
    )


def missing(workload: Workload) -> Cases:
    draws = np.random.default_rng(0).random(workload.frames.shape)
    holes = {"no values": draws < 0, "10% of values": draws < 0.1}
    holes["10% of frames"] = draws[..., :1] < 0.1
    for kind in ("diag", "full"):
        complete = draw(workload.shape.replace(covariance=kind))
        for name, mask in holes.items():
            data, what = np.where(mask, np.nan, complete.frames), f"{kind}, {name} missing"
            yield Case(f"score, {what}", functools.partial(complete.model().score, data))
            yield Case(f"10 iterations, {what}", _train(complete, data))


def labels(workload: Workload) -> Cases:
    known = np.random.default_rng(0).random(workload.states.shape) < 0.1
    some = np.where(known, workload.states, -1)
    yield Case("10 iterations, all frames labelled", _train(workload, labels=workload.states))
    yield Case("10 iterations, 10% labelled", _train(workload, labels=some))


def posteriors(workload: Workload) -> Cases:
    model, theirs, data = workload.model(), with_hmmlearn.estimator(workload), workload.frames
    flat = workload.flat, workload.lengths
    yield Case("posteriors", lambda: model.posteriors(data), lambda: theirs.predict_proba(*flat))
    for name in ("filter", "frame_scores", "component_posteriors", "log_densities"):
        yield Case(name, functools.partial(getattr(model, name), data))
    yield Case("forecast, 10 steps", lambda: model.forecast(data, 10))
    yield Case(
        "score_all, 10 models",
        lambda: mhmm.score_all([model] * 10, data),
        lambda: [theirs.score(*flat) for _ in range(10)],
    )


def sampling(workload: Workload) -> Cases:
    model, theirs, n = workload.model(), with_hmmlearn.estimator(workload), workload.shape.n_frames
    yield Case("sample", lambda: model.sample(n, seed=0), lambda: theirs.sample(n, random_state=0))
    yield Case("sample_paths, 10 paths", lambda: model.sample_paths(workload.frames, 10, seed=0))


def stream(workload: Workload) -> Cases:
    for lag in (0, 20):
        live = workload.model().stream(lag)
        # A thousand pushes keep the timer's own cost out, and their ms are one push's µs.
        frames = list(np.resize(workload.flat, (1_000, workload.shape.n_features)))
        pushes = functools.partial(_push_each, live, frames)
        yield Case(f"1,000 pushes of one frame, lag {lag}", pushes, whole=False)
        yield Case(
            f"one push of all frames, lag {lag}", functools.partial(live.push, workload.flat)
        )


def _push_each(live: mhmm.Stream, frames: list[Any]) -> None:
    for frame in frames:
        live.push(frame)


def matlab(workload: Workload) -> Cases:
    toolbox, model, shape = mhmm.matlab, workload.model(), workload.shape
    data, columns = workload.frames.T, workload.flat.T  # column-major, as `loadmat` gives them
    chain = model.start, model.transitions
    mixtures = model.means.transpose(2, 0, 1), model.full_covariances.transpose(2, 3, 0, 1)
    parameters = *chain, *mixtures, model.weights
    options = {"max_iter": ITERATIONS, "thresh": 0, "verbose": 0, "cov_type": "diag"}
    theirs = with_hmmlearn.estimator(workload)
    yield Case(
        "mhmm_em, 10 iterations",
        lambda: toolbox.mhmm_em(data, *parameters, **options),
        lambda: _train_hmmlearn(workload),
    )
    yield Case(
        "mhmm_logprob",
        lambda: toolbox.mhmm_logprob(data, *parameters),
        lambda: theirs.score(workload.flat, workload.lengths),
    )
    yield Case("mixgauss_prob", lambda: toolbox.mixgauss_prob(columns, *mixtures, model.weights))
    densities = toolbox.mixgauss_prob(columns, *mixtures, model.weights)[0]
    yield Case("fwdback", lambda: toolbox.fwdback(*chain, densities))
    yield Case("viterbi_path", lambda: toolbox.viterbi_path(*chain, densities))
    yield Case(
        "mhmm_sample", lambda: toolbox.mhmm_sample(shape.length, shape.n_sequences, *parameters)
    )
    points = draw(Shape(1, 2, "diag", 1, 1, shape.n_frames)).frames.ravel()
    start = 0.5, points.max() / 2, 1, 0.5, points.min() / 2, 1
    yield Case("GMM, on as many points", lambda: toolbox.GMM(0, points, start), whole=False)


GROUPS = {
    group.__name__: group
    for group in (fit, select, missing, labels, posteriors, sampling, stream, matlab)
}


def _score_seconds(shape: Shape, seconds: float) -> float:
    workload = draw(shape)
    return best_seconds(functools.partial(workload.model().score, workload.frames), seconds)


def _measure(group: str, shape: Shape, seconds: float, peer: bool) -> list[list[str]]:
    unit, lines = _score_seconds(shape, seconds), []
    for case in GROUPS[group](draw(shape)):
        ours = best_seconds(case.ours, seconds)
        line = [case.name, milliseconds(ours), figure(ours / unit) if case.whole else "", "", ""]
        if peer and case.theirs:
            theirs = best_seconds(case.theirs, seconds)
            line[-2:] = milliseconds(theirs), ratio(theirs / ours)
        lines.append(line)
    return lines


def main() -> None:
    parser = command_line(__doc__, "GROUP", GROUPS, seconds=0.3)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=SIZES, help="default: both")
    parser.add_argument("--alone", action="store_true", help="leave hmmlearn out")
    arguments = parser.parse_args()
    header = ["Call", "mhmm, ms", "In scores", "hmmlearn, ms", "Speed-up"]
    failed = False
    with Worker() as worker:
        for size in arguments.sizes:
            shape, lines = SIZES[size].scaled(arguments.scale), []
            for group in arguments.parts or GROUPS:
                try:
                    lines += worker.call(
                        _measure, group, shape, arguments.seconds, not arguments.alone
                    )
                except NoAnswerError as error:
                    print(f"{group}, {size}: {error}", file=sys.stderr)
                    failed = True
            print(f"## {size}: {shape.model_text}; {shape.data_text}\n")
            print(markdown_table(header, lines), end="\n\n", flush=True)
    print(machine.describe(["mhmm", "hmmlearn"]))
    sys.exit(failed)


if __name__ == "__main__":
    main()
