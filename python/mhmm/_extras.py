"""Optional dependencies, with the install command when one is missing."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wrap the imports that an extra provides."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"this part of mhmm needs {error.name}, which its '{extra}' extra installs: "
            f'run pip install ".[{extra}]" in a clone of mhmm, '
            f"or add [{extra}] to the wheel's name",
            name=error.name,
        ) from error
