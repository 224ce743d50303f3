"""Time the adapters beside the native call that does the same job, and beside their peers.

    python -m benchmarks.adapters
    python -m benchmarks.adapters GMMHMM matlab --seconds 3

The peers run only the jobs that `benchmarks.peers` does not cover.
"""

import functools
import importlib
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.timing import Worker, best_seconds, command_line, figure, markdown_table, ratio
from benchmarks.workloads import ROWS, Shape, Workload, draw

Calls = dict[str, Callable[[], object]]

#: Sides are timed in turn this many times, so that a slow spell of the machine hits both.
ROUNDS = 5
N_CLASSES = 10
#: The points that a mixture's default fit gets.
FIT_POINTS = 10_000
WORDS = Shape(5, 3, "diag", 13, 100, 20, left_right=True)


def hmm_estimator(library: Any, work: Workload) -> Any:
    shape, start = work.shape, work.start
    arguments = {"covariance_type": shape.covariance, "init_params": "", "tol": -np.inf}
    if shape.n_mix == 1:
        model = library.GaussianHMM(shape.n_states, implementation="scaling", **arguments)
        model.means_, model.covars_ = start.means[:, 0], start.covariances[:, 0]
    else:
        model = library.GMMHMM(shape.n_states, shape.n_mix, implementation="scaling", **arguments)
        model.weights_, model.means_, model.covars_ = start[2:]
    model.startprob_, model.transmat_ = start[:2]
    return model


def hmm_calls(side: str, shape: Shape) -> Calls:
    work = draw(shape)
    X, lengths, short = work.flat, work.lengths, work.flat[:20]
    if side == "native":
        import mhmm

        model = work.model()
        return {
            "score": lambda: model.score(X, lengths),
            "decode": lambda: model.decode(X, lengths),
            "predict_proba": lambda: model.posteriors(X, lengths),
            "10 updates": lambda: mhmm.fit(X, lengths=lengths, init=model, max_iter=10, tol=None),
            "score 20 frames": lambda: model.score(short),
            "decode 20 frames": lambda: model.decode(short),
        }
    library = importlib.import_module("mhmm.hmm" if side == "adapter" else "hmmlearn.hmm")
    estimator = hmm_estimator(library, work)
    return {
        "score": lambda: estimator.score(X, lengths),
        "decode": lambda: estimator.decode(X, lengths),
        "predict_proba": lambda: estimator.predict_proba(X, lengths),
        "10 updates": lambda: hmm_estimator(library, work).fit(X, lengths),
        "score 20 frames": lambda: estimator.score(short),
        "decode 20 frames": lambda: estimator.decode(short),
    }


def mixture_calls(side: str, shape: Shape) -> Calls:
    work = draw(shape)
    X, few, short, kind = work.flat, work.flat[:FIT_POINTS], work.flat[:20], shape.covariance
    if side == "native":
        import mhmm

        model = work.model()
        return {
            "score_samples": lambda: model.frame_scores(X),
            "predict_proba": lambda: model.component_posteriors(X),
            "predict": lambda: model.component_posteriors(X).argmax(axis=2),
            "10 updates": lambda: mhmm.fit(X, init=model, max_iter=10, tol=None),
            "default fit": lambda: mhmm.fit(few, 1, shape.n_mix, covariance=kind, tol=1e-3),
            "score 20 points": lambda: model.score(short),
        }
    library = importlib.import_module("mhmm.mixture" if side == "adapter" else "sklearn.mixture")
    warnings.simplefilter("ignore")  # ten updates don't converge
    weights, means, covariances = (array[0] for array in work.start[2:])
    new = functools.partial(library.GaussianMixture, shape.n_mix, covariance_type=kind)
    start = {
        "weights_init": weights,
        "means_init": means,
        "precisions_init": np.linalg.inv(covariances) if kind == "full" else 1 / covariances,
    }
    # scikit-learn cannot keep a start as it is.
    estimator = new(max_iter=int(side == "peer"), **start).fit(few)
    return {
        "score_samples": lambda: estimator.score_samples(X),
        "predict_proba": lambda: estimator.predict_proba(X),
        "predict": lambda: estimator.predict(X),
        "10 updates": lambda: new(max_iter=10, tol=0, **start).fit(X),
        "default fit": lambda: new(random_state=0).fit(few),
        "score 20 points": lambda: estimator.score(short),
    }


def classifier_calls(side: str, shape: Shape) -> Calls:
    """The peer is what its users write: a GMMHMM per class, and a loop over them."""
    classes = [draw(shape, seed) for seed in range(N_CLASSES)]
    X = [frames for work in classes for frames in work.frames]
    y = np.repeat(np.arange(N_CLASSES), shape.n_sequences)
    if side == "peer":
        from hmmlearn import hmm

        peers = [hmm_estimator(hmm, work) for work in classes]
        return {"predict 20 frames": lambda: np.argmax([peer.score(X[0]) for peer in peers])}
    import mhmm

    sizes = shape.n_states, shape.n_mix
    options = {"covariance": shape.covariance, "topology": "left-right"}
    models = [work.model() for work in classes]
    if side == "native":
        return {
            "default fit": lambda: [mhmm.fit(list(w.frames), *sizes, **options) for w in classes],
            "predict": lambda: mhmm.score_all(models, X).argmax(axis=1),
            "predict 20 frames": lambda: mhmm.score_all(models, X[:1]).argmax(axis=1),
        }
    estimator = mhmm.classify.HMMClassifier(1, covariance=shape.covariance).fit(X, y)
    estimator.models_ = models
    return {
        "default fit": lambda: mhmm.classify.HMMClassifier(*sizes, **options).fit(X, y),
        "predict": lambda: estimator.predict(X),
        "predict 20 frames": lambda: estimator.predict(X[:1]),
    }


def toolbox_calls(side: str, shape: Shape) -> Calls:
    """The data is column-major, as `loadmat` gives it."""
    import mhmm

    work = draw(shape)
    model, short = work.model(), work.flat[:20]
    if side == "native":
        return {
            "score": lambda: model.score(work.frames),
            "10 updates": lambda: mhmm.fit(work.frames, init=model, max_iter=10, tol=None),
            "score 20 frames": lambda: model.score(short),
        }
    toolbox, data, arrays = mhmm.matlab, work.frames.T, mhmm.matlab.from_model(model)
    options = {"cov_type": shape.covariance, "thresh": 0, "verbose": 0}
    return {
        "score": lambda: toolbox.mhmm_logprob(data, *arrays),
        "10 updates": lambda: toolbox.mhmm_em(data, *arrays, **options),
        "score 20 frames": lambda: toolbox.mhmm_logprob(short.T, *arrays),
    }


GROUPS = {
    "GMMHMM": (hmm_calls, ROWS["speech"]),
    "GaussianHMM": (hmm_calls, ROWS["speech"].replace(n_mix=1)),
    "GaussianMixture-diag": (mixture_calls, ROWS["mixture-diag"]),
    "GaussianMixture-full": (mixture_calls, ROWS["mixture-full"]),
    "HMMClassifier": (classifier_calls, WORDS),
    "matlab": (toolbox_calls, ROWS["speech"]),
}


@functools.cache
def calls(group: str, scale: float, side: str) -> Calls:
    make, shape = GROUPS[group]
    return make(side, shape.scaled(scale))


def job_names(group: str, scale: float) -> list[str]:
    return list(calls(group, scale, "adapter"))


def has_peer(group: str, job: str) -> bool:
    """The toolbox does not run here, and hmmlearn's default fit is in `benchmarks.quality`."""
    is_mixture_fit = job == "default fit" and GROUPS[group][0] is mixture_calls
    return is_mixture_fit or (" 20 " in job and group != "matlab")


def time_job(group: str, scale: float, job: str, seconds: float, *sides: str) -> list[float]:
    rounds = ROUNDS if job != "default fit" else 1
    times = [
        [best_seconds(calls(group, scale, side)[job], seconds / rounds) for side in sides]
        for _ in range(rounds)
    ]
    return np.min(times, axis=0).tolist()


def duration(seconds: float) -> str:
    return f"{figure(1e6 * seconds)} µs" if seconds < 1e-3 else f"{figure(1e3 * seconds)} ms"


def main() -> None:
    arguments = command_line(__doc__, "GROUP", GROUPS, seconds=0.5).parse_args()
    rows = []
    for group in arguments.parts or GROUPS:
        with Worker() as ours, Worker() as theirs:
            for job in ours.call(job_names, group, arguments.scale):
                timed = time_job, group, arguments.scale, job, arguments.seconds
                native, adapter = ours.call(*timed, "native", "adapter")
                beside_peer = ["", ""]
                if has_peer(group, job):
                    (peer,) = theirs.call(*timed, "peer")
                    beside_peer = [duration(peer), ratio(peer / adapter)]
                times = duration(native), duration(adapter), f"{adapter / native - 1:+.0%}"
                rows.append([group, GROUPS[group][1].model_text, job, *times, *beside_peer])
    header = ["Adapter", "Model", "Job", "Native", "Adapter", "Overhead", "Peer", "Speed-up"]
    print(markdown_table(header, rows))


if __name__ == "__main__":
    main()
