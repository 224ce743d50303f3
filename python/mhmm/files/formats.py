"""A file's format, from the end of its name."""

import re
from pathlib import Path
from typing import Literal

type Format = Literal["text", "parquet", "array"]

#: As the name of a file: standard input, or standard output.
STANDARD_STREAM = Path("-")

_KNOWN: dict[str, Format] = {
    ".parquet": "parquet",
    ".parq": "parquet",
    ".pq": "parquet",
    ".npy": "array",
    ".npz": "array",
    ".mat": "array",
}
_OTHER_FORMATS = re.compile(r"\.(arrow|bz2|feather|h5|hdf5|jsonl?|ods|pickle|pkl|xlsx?|xz|zip|zst)")


def format_of(path: Path) -> Format:
    """Text comes under many names (.csv, .tsv, .txt, .dat, none), so it is the default."""
    suffix = path.suffix.lower()
    if _OTHER_FORMATS.fullmatch(suffix):
        raise ValueError(f"{path}: data cannot be in a {suffix} file; use CSV or Parquet")
    return _KNOWN.get(suffix, "text")


def is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"
