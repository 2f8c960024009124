"""Reading one recording, from files or from a stream, as checked signals."""

import io
import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice, zip_longest
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from statorbench.recordings.channels import CURRENTS, VOLTAGES
from statorbench.recordings.errors import InputError
from statorbench.recordings.files import StrPath
from statorbench.recordings.readers.clock import SAME_RATE, Clock, find_axes, find_clock
from statorbench.recordings.readers.formats import read_raw
from statorbench.recordings.readers.naming import Channel, choose_channels
from statorbench.recordings.readers.notes import note
from statorbench.recordings.readers.raw import Column, Raw, Values, check_width
from statorbench.recordings.readers.reading import Reading
from statorbench.recordings.readers.sampling import even_blocks
from statorbench.recordings.readers.spellings import is_time, plain, split_unit, standard_name, without_unit
from statorbench.recordings.readers.text import read_live

Block = NDArray[np.float32]
# The rate is measured on this many rows.
FILE_HEAD, STREAM_HEAD = 1 << 16, 64


@dataclass(frozen=True)
class Source:
    """One recording in SI units. `blocks()` yields float32 [channel, time], and checks the rows as they go by."""

    name: str
    channels: tuple[str, ...]
    units: tuple[str, ...]
    sample_rate_hz: float
    blocks: Callable[[], Iterator[Block]]

    def read(self) -> Block:
        """Return the whole recording as [channel, time]."""
        return np.concatenate(list(self.blocks()), axis=1)


def read_signals(
    path: StrPath | Sequence[StrPath],
    reading: Reading | None = None,
    default_channels: Sequence[str] = (),
    default_rate_hz: float | None = None,
) -> Source:
    """Open the recording in a file, or in several files that each hold some of its channels.

    The defaults serve where neither the file nor `reading` tells.
    """
    source, *more = islice(read_recordings(path, reading, default_channels, default_rate_hz), 2)
    if more:
        raise InputError(f"{path} holds many recordings. Make a dataset of them with `statorbench import`.")
    return source


def read_recordings(
    path: StrPath | Sequence[StrPath],
    reading: Reading | None = None,
    default_channels: Sequence[str] = (),
    default_rate_hz: float | None = None,
) -> Iterator[Source]:
    """Like `read_signals`, but yield each recording of a file that may hold many."""
    reading = reading or Reading()
    paths = [path] if isinstance(path, str | os.PathLike) else path
    for raws in zip_longest(*(read_raw(Path(one), reading) for one in paths)):
        if None in raws:
            names = " + ".join(map(str, paths))
            raise InputError(
                f"{names}: these files hold different numbers of recordings, so they can't be joined."
            )
        parts = [_Part.of(raw, FILE_HEAD, reading, default_channels, default_rate_hz) for raw in raws]
        yield _source(parts, reading, default_channels)


def read_stream(
    stream: io.BufferedIOBase,
    reading: Reading | None = None,
    default_channels: Sequence[str] = (),
    default_rate_hz: float | None = None,
    name: str = "standard input",
) -> Source:
    """Open rows of text as they arrive on a binary stream. Each block is the rows that have come so far."""
    reading = reading or Reading()
    part = _Part.of(read_live(stream, name, reading), STREAM_HEAD, reading, default_channels, default_rate_hz)
    return _source([part], reading, default_channels)


@dataclass(frozen=True)
class _Part:
    """One file's share of a recording."""

    raw: Raw
    clock: Clock
    data: dict[int, Column]
    start_s: float | None

    @classmethod
    def of(
        cls, raw: Raw, rows: int, reading: Reading, defaults: Sequence[str], default_hz: float | None
    ) -> "_Part":
        head, raw = raw.peek(rows)
        columns = _mark_time([split_unit(column) for column in raw.columns], reading)
        # Over a few rows, a slow sine passes for time. A name for every column settles that.
        is_all_data = head.shape[1] <= STREAM_HEAD and len(reading.channels or defaults) == len(columns)
        axes = find_axes(columns, head, may_guess=not is_all_data)
        data = {index: column for index, column in enumerate(columns) if index not in axes}
        _report_unread(raw, reading)
        if not data:
            raise InputError(f"{raw.name} holds time, but no signal.")
        check_width(raw.name, len(data))
        clock = find_clock(raw, columns, head, axes, reading, default_hz)
        start_s = None if clock.column is None else float(head[clock.column, 0]) * clock.seconds
        return cls(raw, clock, data, start_s)


def _mark_time(columns: list[Column], reading: Reading) -> list[Column]:
    """Apply a `time` among the names that the user gave."""
    asked = reading.channels
    if isinstance(asked, Mapping):
        marked = {plain(without_unit(own)) for name, own in asked.items() if is_time(name)}
        marks = [plain(column.name) in marked for column in columns]
    else:
        marks = [is_time(name) for name in asked] if len(asked) == len(columns) else [False] * len(columns)
    return [
        replace(column, name="time") if mark else column for column, mark in zip(columns, marks, strict=True)
    ]


def _report_unread(raw: Raw, reading: Reading) -> None:
    if not raw.unread or (reading.channels and isinstance(reading.channels, Mapping)):
        return
    for name in raw.unread:
        if not reading.channels and standard_name(without_unit(name)) in (*CURRENTS, *VOLTAGES):
            raise InputError(
                f"{raw.name}: {name} holds no plain numbers. Mend it, or name the others with --channels."
            )
    note(raw.name, f"left out {', '.join(raw.unread)}: no numbers there.")


def _source(parts: Sequence[_Part], reading: Reading, defaults: Sequence[str]) -> Source:
    name = " + ".join(part.raw.name for part in parts)
    _check_aligned(name, parts)
    origins = [(number, index) for number, part in enumerate(parts) for index in part.data]
    columns = [parts[number].data[index] for number, index in origins]
    # Files of one channel each, whose columns' names don't tell them apart, are named after the files.
    if len(parts) == len(columns) > len({column.name for column in columns} - {""}) and len(parts) > 1:
        columns = [
            replace(column, name=Path(part.raw.name).stem)
            for column, part in zip(columns, parts, strict=True)
        ]
    channels = choose_channels(name, columns, reading, defaults)
    if not channels:
        raise InputError("--channels skips every column. Name at least one.")
    used = sorted(channel.column for channel in channels if channel.column is not None)
    wanted = [
        [origins[column][1] for column in used if origins[column][0] == number]
        for number in range(len(parts))
    ]

    def blocks() -> Iterator[Block]:
        streams = [
            even_blocks(part.raw, part.clock, indices, interpolate=reading.interpolate)
            for part, indices in zip(parts, wanted, strict=True)
            if indices
        ]
        for values in streams[0] if len(streams) == 1 else _side_by_side(name, streams):
            yield _scaled(name, dict(zip(used, values, strict=True)), channels)

    names, units = zip(*((channel.name, channel.unit) for channel in channels), strict=True)
    return Source(name, names, units, parts[0].clock.rate_hz, blocks)


def _scaled(name: str, columns: Mapping[int, Values], channels: Sequence[Channel]) -> Block:
    block = np.empty((len(channels), len(next(iter(columns.values())))), np.float32)
    try:
        with np.errstate(over="raise"):
            for row, channel in zip(block, channels, strict=True):
                row[:] = 0 if channel.column is None else channel.factor * columns[channel.column]
    except FloatingPointError:
        raise InputError(f"{name}: scaled values exceed what float32 holds. Check --scale.") from None
    for row, channel in zip(block, channels, strict=True):
        if channel.column is None:
            row[:] = -block[[other.name in CURRENTS for other in channels]].sum(axis=0)
    return block


def _check_aligned(name: str, parts: Sequence[_Part]) -> None:
    rate = parts[0].clock.rate_hz
    if not all(math.isclose(part.clock.rate_hz, rate, rel_tol=SAME_RATE) for part in parts):
        raise InputError(f"{name}: these files have different rates, so they aren't one recording.")
    starts = [part.start_s for part in parts if part.start_s is not None]
    if starts and (max(starts) - min(starts)) * rate > 0.5:
        raise InputError(f"{name}: these files start at different times, so they aren't one recording.")


def _side_by_side(name: str, streams: Sequence[Iterator[Values]]) -> Iterator[Values]:
    none = np.empty((0, 0))
    held = [none] * len(streams)
    while True:
        held = [
            block if block.size else next(stream, none) for block, stream in zip(held, streams, strict=True)
        ]
        if not (samples := min(block.shape[1] for block in held)):
            break
        yield np.concatenate([block[:, :samples] for block in held])
        held = [block[:, samples:] for block in held]
    if any(block.size for block in held):
        raise InputError(f"{name}: these files have different lengths, so they aren't one recording.")
