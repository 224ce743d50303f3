"""How good default fits are: python -m benchmarks.quality [PART ...] [--data FOLDER]

optima   20 seeds on public data sets, against the best known log-likelihoods
sticky   random sticky models, against EM started from the truth
words    accuracy on spoken digits and Japanese vowels
time     the ten digit models beside hmmlearn's single start
sizes    default fits and selections, small and large, beside hmmlearn's single start
awkward  10,000 fits on generated awkward data
"""

import argparse
import collections
import statistics
import time
from pathlib import Path

import numpy as np
from tests.fitting import awkward, real, synthetic

import mhmm
from benchmarks.timing import Worker, best_seconds, figure, markdown_table, ratio


def optima(arguments: argparse.Namespace) -> str:
    rows = []
    for name, (frames, options, best) in real.known_optima(arguments.data).items():
        found = [mhmm.fit(frames, seed=seed, **options).log_likelihood for seed in range(20)]
        n_reached = sum(value >= best - 0.05 for value in found)
        rows.append([name, f"{best:.3f}", f"{min(found):.3f}", f"{max(found):.3f}", n_reached])
    return markdown_table(["model", "known", "worst seed", "best seed", "of 20 within 0.05"], rows)


def sticky_shortfall(n_states: int, seed: int) -> float:
    """Return how far a default fit ends below EM from the truth."""
    rng = np.random.default_rng([n_states, seed])
    n_features, gap = rng.choice([1, 2, 3, 5]), rng.choice([1, 1, 1.5, 2, 3])
    truth = synthetic.sticky_model(rng, n_states, n_features, gap, "full")
    frames, _ = truth.sample(400 * n_states, seed=rng)
    reference = mhmm.fit(frames, init=truth).log_likelihood
    return reference - mhmm.fit(frames, n_states).log_likelihood


def sticky(arguments: argparse.Namespace) -> str:
    rows = []
    n_trials = max(1, round(40 * arguments.scale))
    for n_states in (2, 3, 5, 8, 10, 15, 20):
        gaps = [sticky_shortfall(n_states, 1000 + trial) for trial in range(n_trials)]
        rows.append([n_states, n_trials, sum(gap <= 2 for gap in gaps), f"{max(gaps):.2f}"])
    return markdown_table(["states", "models", "within 2 nats", "worst shortfall"], rows)


def words(arguments: argparse.Namespace) -> str:
    rows = []
    for name, sizes in (("spoken_digits", (5, 3)), ("japanese_vowels", (3, 2))):
        training, test, classes = real.words(arguments.data, name)
        for topology in ("ergodic", "left-right"):
            scores = []
            for seed in range(5):
                models = [
                    mhmm.fit(own, *sizes, covariance="diag", topology=topology, seed=seed).model
                    for own in training
                ]
                scores.append(100 * np.mean(mhmm.score_all(models, test).argmax(axis=1) == classes))
            by_seed = ", ".join(f"{score:.2f}" for score in scores)
            rows.append([name, topology, by_seed, f"{statistics.median(scores):.2f}"])
    return markdown_table(["data", "topology", "accuracy % by seed", "median"], rows)


def _digit_seconds(folder: Path, library: str) -> float:
    training, _, _ = real.words(folder, "spoken_digits")
    if library == "mhmm":
        return best_seconds(lambda: [mhmm.fit(own, 5, 3, covariance="diag") for own in training])
    from hmmlearn.hmm import GMMHMM

    begin = time.perf_counter()
    for own in training:
        GMMHMM(5, n_mix=3, random_state=0).fit(np.concatenate(own), [len(x) for x in own])
    return time.perf_counter() - begin


def digit_time(arguments: argparse.Namespace) -> str:
    seconds = []
    for library in ("mhmm", "hmmlearn"):
        with Worker() as worker:
            seconds.append(worker.call(_digit_seconds, arguments.data, library))
    row = [*(f"{value:.2f}" for value in seconds), ratio(seconds[1] / seconds[0])]
    return markdown_table(["mhmm with its search, s", "hmmlearn, 10 iterations, s", "ratio"], [row])


#: States, features, frames and covariance kind, and the state counts to choose from.
_SIZES = (
    (2, 1, 500, "diag", [2]),
    (5, 5, 10_000, "full", [5]),
    (4, 3, 1_000_000, "full", [4]),
    (100, 5, 10_000, "diag", [100]),
    (3, 500, 5_000, "diag", [3]),
    (3, 2, 2_000, "full", [1, 2, 3, 4, 5]),
)


def _size_trial(size: int, library: str) -> tuple[float, float]:
    """Return the seconds, and the log-likelihood per frame above that of the true model."""
    n_states, n_features, n_frames, kind, choices = _SIZES[size]
    truth = synthetic.sticky_model(np.random.default_rng(0), n_states, n_features, 3.0)
    frames, _ = truth.sample(n_frames, seed=0)
    found = []
    if library == "mhmm":
        seconds = best_seconds(lambda: found.append(mhmm.select(frames, choices, 1, kind)), 0.2)
        score = found[0].best.log_likelihood
    else:
        from hmmlearn.hmm import GaussianHMM

        def select() -> None:
            models = [GaussianHMM(q, kind, random_state=0).fit(frames) for q in choices]
            found.append(min(models, key=lambda m: m.bic(frames)) if choices[1:] else models[0])

        seconds = best_seconds(select, 0.2)
        score = found[0].score(frames)
    return seconds, (score - truth.score(frames)[0]) / n_frames


def sizes(arguments: argparse.Namespace) -> str:
    trials = []
    for library in ("mhmm", "hmmlearn"):
        with Worker() as worker:
            trials.append([worker.call(_size_trial, i, library) for i in range(len(_SIZES))])
    rows = []
    for (_, n_features, n_frames, kind, choices), ours, theirs in zip(_SIZES, *trials, strict=True):
        states = f"{choices[0]} to {choices[-1]}" if choices[1:] else choices[0]
        times = figure(ours[0]), figure(theirs[0]), ratio(theirs[0] / ours[0])
        scores = f"{ours[1]:+.3f}", f"{theirs[1]:+.3f}"
        rows.append([states, f"{n_features} {kind}", f"{n_frames:,}", *times, *scores])
    header = ["states", "features", "frames", "mhmm, s", "hmmlearn, s", "ratio"]
    return markdown_table([*header, "mhmm less truth", "hmmlearn less truth"], rows)


def awkward_fits(arguments: argparse.Namespace) -> str:
    counts = collections.Counter({"fitted": 0, "refused": 0, "faulty": 0})
    for seed in range(round(10_000 * arguments.scale)):
        try:
            counts[awkward.outcome(seed)] += 1
        except Exception as error:
            counts["faulty"] += 1
            print(f"seed {seed}: {error!r}", flush=True)
    return markdown_table(list(counts), [list(counts.values())])


PARTS = {
    "optima": optima,
    "sticky": sticky,
    "words": words,
    "time": digit_time,
    "sizes": sizes,
    "awkward": awkward_fits,
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help="default: all that can run")
    parser.add_argument("--data", type=Path, help="the data sets, for optima, words and time")
    parser.add_argument("--scale", type=float, default=1.0, help="the share of the trials to run")
    arguments = parser.parse_args()
    possible = list(PARTS) if arguments.data else ["sticky", "sizes", "awkward"]
    if others := set(arguments.parts) - set(possible):
        parser.error(f"{others.pop()} is not one of {', '.join(possible)}; some parts need --data")
    for name in arguments.parts or possible:
        print(f"\n{name}\n\n{PARTS[name](arguments)}", flush=True)


if __name__ == "__main__":
    main()
