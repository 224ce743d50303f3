"""NumPy files, and MATLAB files in the layout of the HMM toolbox."""

import zipfile
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mhmm._arguments import Integers, integers
from mhmm._extras import needs_extra
from mhmm.files.dataset import Columns
from mhmm.files.options import ReadOptions, listed, positions
from mhmm.sequences import Data, Sequences
from mhmm.sources.arrays import check_array
lazy from mhmm.matlab import sequences_from_toolbox

#: The names under which a file of several arrays usually has its frames.
_USUAL_NAMES = ("X", "x", "data", "frames", "obs")


class _Block(NamedTuple):
    """Sequences in one array: (T, D), which `lengths` cuts, or (N, T, D)."""

    array: NDArray[Any]
    lengths: Integers


class _File(NamedTuple):
    blocks: list[_Block]
    #: Of its sequences, if they have any.
    names: list[str] | None = None

    @property
    def ids(self) -> list[Any]:
        return self.names or list(range(sum(len(block.lengths) for block in self.blocks)))


class ArrayFiles:
    """A `Dataset` of arrays. An .npy file is memory-mapped."""

    def __init__(self, paths: Sequence[Path], options: ReadOptions) -> None:
        if options.by is not None or options.time is not None:
            raise ValueError(f"--by and --time name columns of a table, but {paths[0]} is not one")
        self.paths = paths
        self.notes: list[str] = []
        self._files = [_read(path, options.variable) for path in paths]
        self._blocks = [block for file in self._files for block in file.blocks]
        n_features = self._blocks[0].array.shape[-1]
        for path, file in zip(paths, self._files, strict=True):
            if others := {block.array.shape[-1] for block in file.blocks} - {n_features}:
                raise ValueError(
                    f"{path} has a sequence of {others.pop()} features, "
                    f"but the first in {paths[0]} has {n_features}"
                )
        self.names: Sequence[str] = positions(n_features)
        self._lengths = np.concatenate([block.lengths for block in self._blocks])
        self.n_frames = int(self._lengths.sum())

    def default_features(self) -> list[str]:
        return list(self.names)

    def load(self, features: Sequence[str], *, with_times: bool = False) -> Sequences:
        columns: Any = slice(None) if features == self.names else list(map(int, features))
        parts = [b.array[..., columns].reshape(-1, len(features)) for b in self._blocks]
        frames = np.concatenate(parts) if parts[1:] else np.asarray(parts[0])
        return Sequences(frames, self._lengths, feature_names=features)

    def source(self, features: Sequence[str], *, once: bool) -> Data | None:
        if features != self.names or not all(isinstance(b.array, np.memmap) for b in self._blocks):
            return None
        return [b.array for b in self._blocks] if self._blocks[1:] else self._blocks[0].array

    def sequence_keys(self, ids: Any) -> Columns:
        per_file = [file.ids for file in self._files]
        keys: Columns = []
        if self.paths[1:]:
            names = np.array(list(map(str, self.paths)), object)
            keys.append(("file", names.repeat(list(map(len, per_file)))))
        if not keys or len(self._lengths) > len(self.paths):
            kind = str if any(file.names for file in self._files) else int
            keys.append(("sequence", [kind(name) for names in per_file for name in names]))
        return keys

    def frame_keys(self) -> Columns:
        if len(self._lengths) == 1:
            return []
        keys = [(name, np.asarray(values)) for name, values in self.sequence_keys(None)]
        return [
            (name, (v.astype(object) if v.dtype.kind == "U" else v).repeat(self._lengths))
            for name, v in keys
        ]


def _read(path: Path, variable: str | None) -> _File:
    try:
        if path.suffix.lower() == ".mat":
            return _read_matlab(path, variable)
        if path.suffix.lower() == ".npy":
            return _File([_block(np.lib.format.open_memmap(path, "r"))])
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as stored:
            return _read_archive(stored, variable)
    except (EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"{path} is damaged: {error}") from None
    except (TypeError, ValueError) as error:
        if "pickle" in str(error) or "Python objects" in str(error):
            raise ValueError(
                f"{path} is not a NumPy file of plain numbers; for sequences of different lengths, "
                "save numpy.savez(file, X=frames, lengths=lengths)"
            ) from None
        raise ValueError(f"{path}: {error}") from None


def _read_archive(arrays: Mapping[str, Any], variable: str | None) -> _File:
    """Read frames with their `lengths`, or else an array per sequence."""
    names = [name for name in arrays if name != "lengths"]
    if variable is None and len(names) > 1 and {"lengths", *_USUAL_NAMES}.isdisjoint(arrays):
        blocks = [_block(arrays[name]) for name in names]
        if any(b.array.ndim == 3 or b.array.shape[1] != blocks[0].array.shape[1] for b in blocks):
            raise ValueError(f"it holds {listed(names)}; choose the frames with --variable")
        return _File(blocks, names)
    return _File([_block(arrays[_choose(names, variable)], arrays.get("lengths"))])


def _read_matlab(path: Path, variable: str | None) -> _File:
    with needs_extra("cli"):
        import scipy.io

    with path.open("rb") as file:
        try:
            stored = scipy.io.loadmat(file)
        except NotImplementedError:
            raise ValueError("it is in MATLAB's v7.3 format; save it with -v7") from None
        except Exception as error:  # SciPy raises many kinds for a damaged file
            raise ValueError(f"it is not a MATLAB file in the -v7 format ({error})") from None
    data = stored[_choose([name for name in stored if not name.startswith("__")], variable)]
    sequences = sequences_from_toolbox(data)
    if sequences.n_features > sequences.n_frames > 0 and data.dtype != object:
        raise ValueError(
            f"its {' x '.join(map(str, data.shape))} array has more features than frames; "
            "the toolbox's layout has a column per frame, so transpose it"
        )
    return _File([_block(sequences.frames, sequences.lengths)])


def _choose(names: Sequence[str], variable: str | None) -> str:
    if variable is not None:
        if variable not in names:
            raise ValueError(f"it has no array {variable!r}; it holds {listed(names)}")
        return variable
    usual = names if len(names) == 1 else [name for name in names if name in _USUAL_NAMES]
    if len(usual) != 1 or {"x", "y"} <= set(names):
        raise ValueError(
            f"it holds {listed(names) or 'nothing'}; choose the frames with --variable"
        )
    return usual[0]


def _block(array: NDArray[Any], lengths: Any = None) -> _Block:
    cuts = None if lengths is None else integers("lengths", lengths).ravel()
    check_array(array, cuts)
    if array.ndim == 3:
        return _Block(array, np.full(len(array), array.shape[1]))
    frames = array[:, None] if array.ndim == 1 else array
    return _Block(frames, np.array([len(array)]) if cuts is None else cuts)
