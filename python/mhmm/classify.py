"""Classification of sequences with one model per class, as a scikit-learn estimator."""

import functools
import json
import os
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mhmm import _core
from mhmm._adapting import draw_seed, probabilities, relative_weights
from mhmm._arguments import Floats, Precision, real_array
from mhmm._atomic import replacing
from mhmm._extras import needs_extra
from mhmm.fitting import fit
from mhmm.model import Model, score_all
from mhmm.sequences import Data, Sequences, as_sequences, is_table

with needs_extra("sklearn"):
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.metrics import accuracy_score
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, column_or_1d

__all__ = ["HMMClassifier"]

_FORMAT, _VERSION = "mhmm-classifier", 1


class HMMClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """One hidden Markov model per class. A sequence goes to the likeliest class.

    `X` is a list of (T_i, D) or (T_i,) arrays, an (N, T, D) array, `Sequences`, or a (T, D) array
    with `lengths`. With one feature, an (N, T) array holds a sequence in each row.

    Parameters
    ----------
    n_states, n_mix, covariance, topology, end, regularize, threads, precision
        As in `mhmm.fit`.
    max_iter, tol, n_starts
        Likewise; None is that function's default.
    class_prior
        "uniform", or a probability for each of the sorted classes. By default, their frequencies.
    random_state
        A seed or a NumPy generator.

    Attributes
    ----------
    classes_, class_prior_
        (C,) sorted labels, and their probabilities.
    models_
        A `Model` for each class.
    results_
        A `FitResult` for each class. They are not saved.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> rising = [np.linspace(0, 9, n) + rng.normal(size=n) for n in (20, 25, 30)]
    >>> X, y = rising + [x[::-1] for x in rising], ["up"] * 3 + ["down"] * 3
    >>> classifier = HMMClassifier(n_states=2, topology="left-right").fit(X, y)
    >>> classifier.predict([np.array([8.0, 7.0, 2.0, 1.0])]).tolist()
    ['down']
    """

    def __init__(
        self,
        n_states: int = 3,
        n_mix: ArrayLike = 1,
        *,
        covariance: str = "full",
        topology: Any = "ergodic",
        end: ArrayLike | None = None,
        class_prior: str | ArrayLike | None = None,
        max_iter: int | None = None,
        tol: float | None = None,
        n_starts: int | None = None,
        regularize: bool = True,
        random_state: Any = 0,
        threads: int | None = None,
        precision: Precision = "float64",
    ) -> None:
        self.n_states = n_states
        self.n_mix = n_mix
        self.covariance = covariance
        self.topology = topology
        self.end = end
        self.class_prior = class_prior
        self.max_iter = max_iter
        self.tol = tol
        self.n_starts = n_starts
        self.regularize = regularize
        self.random_state = random_state
        self.threads = threads
        self.precision = precision

    def fit(
        self,
        X: Data,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        lengths: ArrayLike | None = None,
    ) -> Self:
        """Train on N sequences with (N,) labels. A weight of 2 equals giving a sequence twice."""
        sequences = as_sequences(_cut(X, lengths, by_row=True), lengths)
        labels = column_or_1d(y, warn=True)
        if len(labels) != len(sequences):
            raise ValueError(
                f"y has {len(labels)} labels, but X has {len(sequences)} sequences; give a label "
                "to each sequence, and cut a table with lengths= or Sequences.from_frame"
            )
        check_classification_targets(labels)
        weights = np.ones(len(labels))
        if sample_weight is not None:
            weights = relative_weights("sample_weight", sample_weight, len(labels))
        classes = np.unique(labels[weights > 0])
        members = [np.flatnonzero((labels == label) & (weights > 0)) for label in classes]
        prior = self._prior(np.array([weights[rows].sum() for rows in members]))

        options = {name: value for name, value in self.get_params().items() if value is not None}
        options.pop("class_prior", None)
        options["seed"] = draw_seed(options.pop("random_state", None))
        arrays, results = list(sequences), []
        for label, rows in zip(classes.tolist(), members, strict=True):
            own = Sequences([arrays[row] for row in rows], feature_names=sequences.feature_names)
            own_weights = None if sample_weight is None else weights[rows]
            try:
                results.append(fit(own, sequence_weights=own_weights, **options))
            except ValueError as error:
                raise type(error)(f"while fitting class {label!r}: {error}") from None
        self.results_ = results
        self._store(classes, prior, [result.model for result in results])
        return self

    def _prior(self, totals: Floats) -> Floats:
        if self.class_prior is None:
            return np.asarray(totals / totals.sum())
        if not isinstance(self.class_prior, str):
            return probabilities("class_prior", self.class_prior, len(totals))
        if self.class_prior != "uniform":
            raise ValueError(
                f"class_prior must be None, 'uniform' or probabilities, not {self.class_prior!r}"
            )
        return np.full(len(totals), 1 / len(totals))

    def _store(self, classes: NDArray[Any], prior: Floats, models: list[Model]) -> None:
        self.classes_, self.class_prior_, self.models_ = classes, prior, models
        self.n_features_in_ = models[0].n_features
        self.__dict__.pop("feature_names_in_", None)
        if models[0].feature_names is not None:
            self.feature_names_in_ = np.array(models[0].feature_names, dtype=object)

    def log_likelihoods(self, X: Data, lengths: ArrayLike | None = None) -> Floats:
        """Return the (N, C) log-likelihoods, without the priors, in one pass over the data."""
        if not hasattr(self, "models_"):
            check_is_fitted(self, "models_")
        data = _cut(X, lengths, by_row=self.n_features_in_ == 1)
        return score_all(
            self.models_, data, lengths, threads=self.threads, precision=self.precision
        )

    def predict_joint_log_proba(self, X: Data, lengths: ArrayLike | None = None) -> Floats:
        """Return the (N, C) joint log-probabilities of sequence and class."""
        joint = self.log_likelihoods(X, lengths)
        joint += _logs(np.asarray(self.class_prior_, np.float64).tobytes())
        has_zeros = joint.item(joint.argmin()) == -np.inf  # quicker than `min` on a few values
        if has_zeros and (lost := np.flatnonzero(joint.max(axis=1) == -np.inf)).size:
            raise ValueError(f"sequence {lost[0]} is impossible in every class; is it too short?")
        return joint

    def predict(self, X: Data, lengths: ArrayLike | None = None) -> NDArray[Any]:
        """Return the (N,) likeliest classes."""
        best = self.predict_joint_log_proba(X, lengths).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def predict_log_proba(self, X: Data, lengths: ArrayLike | None = None) -> Floats:
        """Return the (N, C) log-probabilities of the classes."""
        joint = self.predict_joint_log_proba(X, lengths)
        joint -= joint.max(axis=1, keepdims=True)  # or long sequences would lose digits
        joint -= np.logaddexp.reduce(joint, axis=1, keepdims=True)
        return joint

    def predict_proba(self, X: Data, lengths: ArrayLike | None = None) -> Floats:
        """Return the (N, C) probabilities of the classes."""
        return np.exp(self.predict_log_proba(X, lengths))

    def score(
        self,
        X: Data,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        lengths: ArrayLike | None = None,
    ) -> float:
        """Return the share of sequences that get their label."""
        return float(accuracy_score(y, self.predict(X, lengths), sample_weight=sample_weight))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write versioned JSON, exact to the bit. An existing file is replaced atomically."""
        check_is_fitted(self, "models_")
        arguments = {name: np.asarray(value).tolist() for name, value in self.get_params().items()}
        if not isinstance(arguments["random_state"], int):
            arguments["random_state"] = None
        stored = {
            "format": _FORMAT,
            "version": _VERSION,
            "arguments": arguments,
            "classes": self.classes_.tolist(),
            "class_prior": np.asarray(self.class_prior_).tolist(),
            "models": [json.loads(_core.to_json(model._core)) for model in self.models_],
        }
        with replacing(path) as draft:
            draft.write_text(json.dumps(stored) + "\n", encoding="utf-8")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a classifier that `save` wrote. The file is only data: no code in it can run."""
        try:
            return cls._from_stored(json.loads(Path(path).read_bytes()))
        except (KeyError, TypeError, ValueError, RecursionError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise ValueError(f"cannot read a classifier from {os.fspath(path)}: {cause}") from None

    @classmethod
    def _from_stored(cls, stored: Any) -> Self:
        if not isinstance(stored, dict) or stored.get("format") != _FORMAT:
            raise ValueError("HMMClassifier.save did not write it; mhmm.load reads a single model")
        if stored["version"] != _VERSION:
            raise ValueError(f"its format is version {stored['version']}; upgrade mhmm")
        models = [Model._wrap(_core.from_json(json.dumps(model))) for model in stored["models"]]
        classes = np.array(stored["classes"])
        if not models or classes.shape != (len(models),):
            raise ValueError(f"it has {len(models)} models for {classes.size} classes")
        classifier = cls(**stored["arguments"])
        classifier._store(
            classes, probabilities("class_prior", stored["class_prior"], len(models)), models
        )
        return classifier

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        return tags


@functools.lru_cache(maxsize=16)
def _logs(probabilities: bytes) -> Floats:
    """Cached, as silencing the warning about zeros costs as much as scoring a short sequence."""
    with np.errstate(divide="ignore"):
        return np.log(np.frombuffer(probabilities))


def _cut(X: Data, lengths: ArrayLike | None, *, by_row: bool) -> Data:
    """Unpack a column of arrays and, if `by_row`, make each row of a plain matrix a sequence."""
    if type(X) is list and X and type(X[0]) is np.ndarray:
        return X
    if lengths is not None or isinstance(X, Sequences) or is_table(X):
        return X
    if not isinstance(X, list | tuple):
        X = np.asanyarray(X)
        if X.dtype == object and X.ndim == 1:
            X = X.tolist()
    if isinstance(X, list | tuple) and all(isinstance(row, list | tuple) for row in X):
        X = real_array("X", X) if len(set(map(len, X))) == 1 else X
    if by_row and isinstance(X, np.ndarray) and X.ndim == 2 and X.shape[1] > 1:
        return X[..., None]
    return X
