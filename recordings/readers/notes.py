"""Telling the user what was assumed or left out."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

logger = logging.getLogger(__name__)


def note(source: object, text: str) -> None:
    logger.warning("%s: %s", source, text, extra={"text": text})


@contextmanager
def each_note_once() -> Iterator[None]:
    """Show a note that holds for many files with the first of them, and count the rest."""
    seen: Counter[str] = Counter()

    def is_new(record: logging.LogRecord) -> bool:
        text = record.__dict__["text"]
        seen[text] += 1
        return seen[text] == 1

    logger.addFilter(is_new)
    try:
        yield
    finally:
        logger.removeFilter(is_new)
    for text, count in seen.items():
        if count > 1:
            note(f"{count - 1} more likewise", text)
