"""A file's columns as they stand, before time, names and units are settled."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from statorbench.recordings.errors import InputError

Values = NDArray[np.float64]
MOST_CHANNELS = 256
# The unit of a column of timestamps, which holds the time of day in seconds.
TIME_OF_DAY = "time of day"


@dataclass(frozen=True)
class Column:
    name: str = ""
    unit: str = ""


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows as [column, row], NaN where there is no number, and the file's own number for each row."""

    values: Values
    rows: NDArray[np.int64]


@dataclass(frozen=True)
class Raw:
    """One recording in one file. `unread` names the columns that hold no numbers."""

    name: str
    columns: Sequence[Column]
    chunks: Callable[[], Iterator[Chunk]]
    stated_rate_hz: float | None = None
    unread: Sequence[str] = ()

    def peek(self, rows: int) -> tuple[Values, "Raw"]:
        """Return the first rows, and this recording with those rows put back."""
        rest, taken = self.chunks(), []
        for chunk in rest:
            taken.append(chunk)
            if sum(len(chunk.rows) for chunk in taken) >= rows:
                break
        if not taken:
            raise InputError(f"{self.name} holds no samples.")
        begun = [chain(taken, rest)]
        head = np.concatenate([chunk.values[:, :rows] for chunk in taken], axis=1)[:, :rows]
        return head, replace(self, chunks=lambda: begun.pop() if begun else self.chunks())


def check_width(name: str, channels: int) -> None:
    if channels > MOST_CHANNELS:
        raise InputError(
            f"{name} has {channels} or more channels, and the limit is {MOST_CHANNELS}. "
            "Export fewer, with a column for each channel and a row for each sample."
        )
