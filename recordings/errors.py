"""The one error that means "mend your input"."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input. The message names the file, the place and the mend."""


def suggest(word: str, known: Iterable[str]) -> str:
    """Return a sentence that offers the nearest of the known names, or else lists them."""
    names = list(known)
    if close := get_close_matches(word.lower(), names, n=1):
        return f"Did you mean {close[0]}?"
    return f"Choose from {', '.join(names)}."


@contextmanager
def located(place: object) -> Iterator[None]:
    """Put `place` before the message of any InputError from the block."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
