"""The file from which an interrupted fit goes on. It is JSON, and holds no code."""

import dataclasses
import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from mhmm import _core
from mhmm._atomic import replacing
from mhmm.model import Model

FORMAT = "mhmm-checkpoint"
VERSION = 1


class Fingerprinted(Protocol):
    def fingerprint(self) -> str: ...


class Checkpoint:
    """The state of one fit after its latest update.

    Parameters
    ----------
    path
        The file. It is replaced atomically, and only if it is a checkpoint of this same fit.
    describe
        The options that decide the result, by name.
    data
        What the fit runs on. The same frames match wherever they are held, however sharded.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        describe: Mapping[str, object],
        data: Fingerprinted,
    ) -> None:
        if not isinstance(path, str | os.PathLike):
            raise TypeError(f"checkpoint must be the path of a file, not {path!r}")
        self.path = Path(path).expanduser().resolve()
        if not self.path.parent.is_dir():
            raise FileNotFoundError(f"checkpoint: there is no folder {self.path.parent}")
        self._options = {name: _short_text(value) for name, value in describe.items()}
        self._data = data.fingerprint()

    def load(self) -> tuple[Model, list[float], list[float]] | None:
        """Return the model, the history and the objectives; None if there is no file yet."""
        if not self.path.exists() or self.path.stat().st_size == 0:
            return None
        try:
            stored = json.loads(self.path.read_bytes())
            if stored["format"] != FORMAT:
                raise ValueError(f"its format is {stored['format']!r}")
            if not (mismatch := self._mismatch(stored)):
                model = Model._wrap(_core.from_json(stored["model"]))
                history = [float(value) for value in stored["history"]]
                return model, history, [float(value) for value in stored["objectives"]]
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            mismatch = f"is damaged or is not a checkpoint ({type(error).__name__}: {error})"
        raise ValueError(
            f"checkpoint {self.path} {mismatch}; delete it or give another path to start afresh"
        )

    def _mismatch(self, stored: dict[str, Any]) -> str | None:
        if stored["version"] > VERSION:
            return f"has version {stored['version']}, which needs a newer mhmm"
        if stored["data"] != self._data:
            return "belongs to a fit on other data"
        changed = [
            f"{name} was {stored['options'][name]} and is now {value}"
            for name, value in self._options.items()
            if stored["options"].get(name, value) != value  # a later release may add options
        ]
        return f"belongs to a fit with other options: {', '.join(changed)}" if changed else None

    def save(self, model: Model, history: Sequence[float], objectives: Sequence[float]) -> None:
        """Replace the file. A crash at any point leaves the old checkpoint or the new one."""
        stored = {
            "format": FORMAT,
            "version": VERSION,
            "data": self._data,
            "options": self._options,
            "history": list(history),
            "objectives": list(objectives),
            "model": _core.to_json(model._core),
        }
        with replacing(self.path) as draft:
            draft.write_text(json.dumps(stored), encoding="utf-8")


def _short_text(value: object) -> str:
    """Return an option as JSON, or as a digest of that if it is too long to quote."""
    text = json.dumps(value, default=_plain, sort_keys=True)
    return text if len(text) <= 60 else f"#{hashlib.sha256(text.encode()).hexdigest()[:16]}"


def _plain(value: Any) -> Any:
    if isinstance(value, Model):
        return value.__getstate__()
    if isinstance(value, set | frozenset):
        return sorted(value)
    if isinstance(value, np.random.Generator):
        return "a generator"  # it only chooses the start, which the checkpoint is past
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(value, "__array__") or isinstance(value, range):
        return np.asarray(value).tolist()
    raise TypeError(f"checkpoint: cannot record an option of type {type(value).__name__}")
