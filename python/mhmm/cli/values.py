"""The values of options, from text. argparse reports their errors."""

import codecs
import csv
import math
import re
from argparse import ArgumentTypeError

COVARIANCES = ("full", "diag", "spherical", "tied", "tied-state")
_MAX_RANGE = 10_000


def whole(text: str, least: int = 0) -> int:
    if not re.fullmatch(r"\d[\d_]*", text.strip()) or int(text) < least:
        raise ArgumentTypeError(f"{text!r} is not a whole number of at least {least}")
    return int(text)


def positive(text: str) -> int:
    return whole(text, 1)


def counts(text: str) -> list[int]:
    """Read 2,3,8 or 2-5 or both."""
    numbers: list[int] = []
    for item in text.split(","):
        first, dash, last = item.partition("-")
        span = range(positive(first), positive(last if dash else first) + 1)
        if not span or span.stop - span.start > _MAX_RANGE:
            raise ArgumentTypeError(f"{item!r} is not a rising range of up to {_MAX_RANGE} numbers")
        numbers += span
    return numbers


def tolerance(text: str) -> float:
    try:
        if 0 <= (value := float(text)) < math.inf:
            return value
    except ValueError:
        pass
    raise ArgumentTypeError(f"{text!r} is not a number of at least 0")


def names(text: str) -> list[str]:
    """Read a list as a row of CSV, so that a name with a comma can be quoted."""
    found = [name.strip() for row in csv.reader([text], skipinitialspace=True) for name in row]
    if not found or not all(found):
        raise ArgumentTypeError(f"{text!r} is not a list of names with commas between them")
    return found


def covariances(text: str) -> list[str]:
    if unknown := [kind for kind in names(text) if kind not in COVARIANCES]:
        raise ArgumentTypeError(f"{unknown[0]!r} is not one of {', '.join(COVARIANCES)}")
    return names(text)


def delimiter(text: str) -> str:
    character = {"tab": "\t", r"\t": "\t", "space": " "}.get(text, text)
    if len(character) != 1 or character in '"\r\n':
        raise ArgumentTypeError(f"{text!r} is not one character, 'tab' or 'space'")
    return character


def decimal_mark(text: str) -> str:
    mark = {"point": ".", "comma": ","}.get(text, text)
    if mark not in (".", ","):
        raise ArgumentTypeError(f"{text!r} is not 'point' or 'comma'")
    return mark


def encoding(text: str) -> str:
    try:
        return codecs.lookup(text).name
    except LookupError:
        raise ArgumentTypeError(f"{text!r} is not an encoding that Python knows") from None
