"""The one type that holds simulated and real recordings."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd
import xxhash
from numpy.typing import NDArray

from statorbench.recordings.files import digest
from statorbench.recordings.header import Header

Signals = NDArray[np.float32]
EVENT_TYPES = {"recording": "int64", "label": "str", "start_s": "float64", "end_s": "float64"}
PIECE_VALUES = 4_000_000


def no_events() -> pd.DataFrame:
    return pd.DataFrame(columns=list(EVENT_TYPES)).astype(EVENT_TYPES)


def events_of(events: pd.DataFrame, first: int, count: int) -> pd.DataFrame:
    """Return the events of `count` consecutive recordings, numbered from the first of them."""
    kept = events[events["recording"].between(first, first + count - 1)]
    return kept.assign(recording=kept["recording"] - first)


@dataclass(frozen=True)
class Piece:
    """A few consecutive recordings.

    `signals` is [recording, channel, time]. `recordings` has a row for each, with `label`, `group`, any
    further columns of numbers or text, and `length` (left out: the full length). `events` has the faults that
    begin or end within a recording; its `recording` counts from this piece's first, and a fault that outlasts
    the recording ends with it.
    """

    signals: Signals
    recordings: pd.DataFrame
    events: pd.DataFrame = field(default_factory=no_events)

    def table(self) -> pd.DataFrame:
        """Return `recordings` with its three standard columns complete."""
        table = self.recordings
        return table.assign(
            label=table["label"].astype(str), group=table["group"].astype(str), length=self.lengths
        )

    @property
    def lengths(self) -> NDArray[np.int64]:
        return np.full(len(self.signals), self.recordings.get("length", self.signals.shape[2]), np.int64)

    def events_from(self, first: int) -> pd.DataFrame:
        """Return `events` as they stand in a dataset in which this piece begins at recording `first`."""
        return self.events.assign(recording=self.events["recording"] + first)[list(EVENT_TYPES)]


class ContentHash:
    """A running hash of a dataset that doesn't depend on how it was cut into pieces."""

    def __init__(self) -> None:
        self._finished = xxhash.xxh3_128()
        self._channels: list[xxhash.xxh3_128] = []
        self._columns: dict[str, xxhash.xxh3_128] = defaultdict(xxhash.xxh3_128)

    def add_signals(self, piece: Piece) -> None:
        for signals, length in zip(piece.signals, piece.lengths, strict=True):
            self._finished.update(b"".join(channel.digest() for channel in self._channels))
            self._channels = [xxhash.xxh3_128() for _ in signals]
            self.extend(signals[:, :length])

    def extend(self, block: Signals) -> None:
        for channel, samples in zip(self._channels, block, strict=True):
            channel.update(np.ascontiguousarray(samples, np.float32).data)

    def add_rows(self, name: str, table: pd.DataFrame, first: int) -> None:
        """Hash each value with its row number. The signals already tell their lengths."""
        rows = np.arange(first, first + len(table))
        for column, values in table.drop(columns="length", errors="ignore").items():
            if pd.api.types.is_numeric_dtype(values):
                content = np.column_stack([rows, values.to_numpy(float)])[values.notna()].tobytes()
            else:
                pairs = zip(rows.tolist(), values.fillna("").tolist(), strict=True)
                content = "".join(f"{row}{text!a}" for row, text in pairs if text).encode()
            if content:
                self._columns[f"{name}/{column}"].update(content)

    def hexdigest(self, header: Header) -> str:
        protocol = header.model_dump(mode="json", exclude={"recipe", "source", "citation", "licence"})
        signals = [part.hexdigest() for part in (self._finished, *self._channels)]
        return digest([protocol, signals, {name: part.hexdigest() for name, part in self._columns.items()}])


@dataclass(frozen=True, eq=False)
class Dataset:
    """Labelled recordings, in memory or in a file.

    `signals` is float32 [recording, channel, time] in physical units, and shorter recordings end in NaN. For a
    file it is an h5py dataset: index it, or walk `pieces()`, to read only a part.
    """

    header: Header
    signals: Any
    recordings: pd.DataFrame
    events: pd.DataFrame = field(default_factory=no_events)
    stored_hash: str | None = None
    lead_in: Any = None  # what came just before each of the first recordings; only the audit reads it

    @classmethod
    def from_pieces(cls, header: Header, pieces: Iterable[Piece]) -> Self:
        """Join pieces in memory."""
        parts = list(pieces)
        firsts = np.cumsum([0, *(len(part.signals) for part in parts)])
        shape = (firsts[-1], len(header.channels), max(part.signals.shape[2] for part in parts))
        signals = np.empty(shape, np.float32)
        events = [no_events()]
        for first, part in zip(firsts, parts, strict=False):
            rows = signals[first : first + len(part.signals)]
            rows[..., : part.signals.shape[2]] = part.signals
            rows[..., part.signals.shape[2] :] = np.nan
            events.append(part.events_from(first).astype(EVENT_TYPES))
        table = pd.concat([part.table() for part in parts], ignore_index=True)
        return cls(header, signals, table, pd.concat(events, ignore_index=True))

    def __len__(self) -> int:
        return len(self.recordings)

    def __repr__(self) -> str:
        channels = " ".join(self.header.channels)
        return f"<Dataset: {len(self)} recordings of {channels} at {self.header.sample_rate_hz:g} Hz>"

    @property
    def labels(self) -> tuple[str, ...]:
        """The classes, in order of first appearance but for the healthy one, which leads."""
        found = pd.unique(pd.concat([self.recordings["label"], self.events["label"]]))
        return tuple(sorted(found, key=lambda label: label != self.header.healthy_label))

    @property
    def content_hash(self) -> str:
        """A hash of the signals, the recordings' columns, the events and the protocol."""
        if self.stored_hash:
            return self.stored_hash
        running = ContentHash()
        running.add_signals(Piece(self.signals, self.recordings))
        running.add_rows("recordings", self.recordings, 0)
        running.add_rows("events", self.events, 0)
        return running.hexdigest(self.header)

    def recording(self, index: int) -> Signals:
        """Return one recording as [channel, time], without padding."""
        return np.asarray(self.signals[index, :, : self.recordings["length"].iat[index]])

    def pieces(self) -> Iterator[Piece]:
        """Yield all recordings in order, about 16 MB at a time."""
        step = max(1, PIECE_VALUES // int(np.prod(self.signals.shape[1:])))
        for first in range(0, len(self), step):
            table = self.recordings.iloc[first : first + step]
            signals = self.signals[first : first + step, :, : table["length"].max()]
            yield Piece(signals, table, events_of(self.events, first, step))

    def select(self, rows: Sequence[int] | NDArray[np.intp]) -> "Dataset":
        """Return the given recordings, in rising order, as a dataset in memory."""
        kept = np.unique(rows)
        events = self.events[self.events["recording"].isin(kept)]
        events = events.assign(recording=np.searchsorted(kept, events["recording"]))
        return Dataset.from_pieces(
            self.header, [Piece(self.signals[kept], self.recordings.iloc[kept], events)]
        )
