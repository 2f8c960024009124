"""Writing recordings as they are read, in bounded memory."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from statorbench.recordings.dataset import EVENT_TYPES, PIECE_VALUES, Piece, Signals
from statorbench.recordings.errors import InputError
from statorbench.recordings.header import Header
from statorbench.recordings.storage import DatasetWriter

Row = dict[str, Any]


class Batches:
    """Writes short recordings many at a time, and long ones block by block."""

    def __init__(self, writer: DatasetWriter, header: Header) -> None:
        self._writer, self._header = writer, header
        self._signals: list[Signals] = []
        self._rows: list[Row] = []
        self._events: list[Row] = []
        self.lengths: set[int] = set()
        self._widest = 0

    def add(self, blocks: Iterator[Signals], row: Row) -> None:
        held, size = [], 0
        for block in blocks:
            held.append(block)
            if (size := size + block.size) >= PIECE_VALUES:
                break
        if max(self._widest, size) * (len(self._rows) + 1) > PIECE_VALUES:
            self.flush()
        self._widest = max(self._widest, size)
        self._signals.append(np.concatenate(held, axis=1))
        length = self._signals[-1].shape[1]
        self._rows.append(row | {"length": length})
        if size >= PIECE_VALUES:
            self.flush()
            for block in blocks:
                self._writer.extend(block)
                length += block.shape[1]
        self.lengths.add(length)
        if event := _event(row, length / self._header.sample_rate_hz):
            # After a flush this is -1: the recording before the next piece's first.
            self._events.append(event | {"recording": len(self._rows) - 1})

    def flush(self) -> None:
        if not self._rows and not self._events:
            return
        samples = max((signals.shape[1] for signals in self._signals), default=1)
        padded = np.full((len(self._rows), len(self._header.channels), samples), np.nan, np.float32)
        for target, signals in zip(padded, self._signals, strict=True):
            target[:, : signals.shape[1]] = signals
        table = pd.DataFrame(self._rows, columns=None if self._rows else ["label", "group", "length"])
        events = pd.DataFrame(self._events, columns=list(EVENT_TYPES))
        self._writer.add(Piece(padded, table, events))
        self._signals, self._rows, self._events, self._widest = [], [], [], 0


def _event(row: Row, duration_s: float) -> Row | None:
    start, end = (row.get(edge, math.nan) for edge in ("start_s", "end_s"))
    if isinstance(start, str) or isinstance(end, str):
        raise InputError("The columns start_s and end_s take numbers of seconds, or nothing.")
    if math.isnan(start) and math.isnan(end):
        return None
    start, end = float(np.nan_to_num(start)), float(np.fmin(end, duration_s))
    if not 0 <= start < end:
        raise InputError(
            f"{row['file']} lasts {duration_s:g} s, so no fault runs from {start:g} to {end:g} s in it."
        )
    return {"label": row["label"], "start_s": start, "end_s": end}
