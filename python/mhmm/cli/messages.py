"""Lines for standard error."""

import re
import sys

#: The library's arguments, as its messages spell them, and the options that set them.
_OPTIONS = {
    "n_states": "--states",
    "n_mix": "--mix",
    "n_starts": "--starts",
    "max_iter": "--max-iter",
    "by=": "--by",
    "time=": "--time",
    "columns=": "--columns",
}
#: Quoted text is the user's, and is matched only to be left as it is.
_MENTION = re.compile(rf"""(?<!\w)'[^']*'|"[^"]*"|(?<![^\s(])({"|".join(_OPTIONS)})(?![\w.=])""")


def say(line: str) -> None:
    """Write one line. Control characters, as a file's name may hold, are shown as escapes."""
    shown = "".join(c if c.isprintable() else repr(c)[1:-1] for c in line)
    print(shown, file=sys.stderr, flush=True)


def explain(error: BaseException | str) -> str:
    """Return an error as one line in the command's terms."""
    text = str(error)
    if isinstance(error, OSError) and error.strerror:
        text = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    elif isinstance(error, MemoryError):
        text = "out of memory; fit and score read Parquet and .npy files a part at a time"
    line = " ".join(map(str.strip, text.splitlines())) or type(error).__name__
    return _MENTION.sub(lambda found: _OPTIONS.get(found[1], found[0]), line)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
