"""Cutting a stream into the windows that a model was trained on.

Everything here is placed by the number of a sample in the stream, so chunks leave no trace.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from statorbench.diagnosis.card import Card
from statorbench.diagnosis.resampling import Downsampler
from statorbench.diagnosis.survey import ALTERNATING, Survey, survey
from statorbench.recordings.dataset import Signals
from statorbench.recordings.degradation import coarsen
from statorbench.recordings.errors import InputError
from statorbench.recordings.phasors import Real

RATE_TOLERANCE = 1e-3  # a rate read from rounded time stamps is this far off
SURVEY_S = 0.2  # at least; two cycles at 10 Hz
OFFSET_SURVEYS = 5  # an offset is their median, so that a fault's decaying DC isn't taken for one


class UnreadableError(InputError):
    """The signal lacks a channel that the model needs, or its rate."""


@dataclass(frozen=True)
class Frames:
    """Consecutive windows, each [channel, time]."""

    start_s: Real
    windows: Signals  # the model's input: its channels and rate, and no clamp's offset
    complete: NDArray[np.bool_]  # where not, missing values were set to zero in `windows`
    signals: Signals  # at the framer's rate, with all its channels
    raw: Signals  # at that rate but unfiltered, with the model's channels
    survey: Survey  # the latest before each window's end
    settled: NDArray[np.bool_]  # whether that survey's frequency can be trusted


class Framer:
    """Takes [channel, time] in chunks, and yields a window for each decision, at most `batch` at a time."""

    def __init__(self, card: Card, channels: Sequence[str], sample_rate_hz: float, batch: int) -> None:
        task = self._task = card.task
        if missing := [name for name in task.channels if name not in channels]:
            raise UnreadableError(
                f"the model needs {', '.join(missing)}, and the signal has {', '.join(channels)}. "
                "Name the columns with --channels, or train with --set channels=... on those that you have."
            )
        if not math.isfinite(sample_rate_hz) or sample_rate_hz < task.sample_rate_hz * (1 - RATE_TOLERANCE):
            raise UnreadableError(
                f"the signal has {sample_rate_hz:g} samples a second, and the model needs {task.sample_rate_hz:g} "
                "or more. Record faster, or train with --set sample_time_ms=... to match."
            )
        # Phases that the model doesn't read still serve as evidence.
        self.channels = (
            *task.channels,
            *(n for n in ALTERNATING if n in channels and n not in task.channels),
        )
        self._rows = [channels.index(name) for name in self.channels]
        faster = sample_rate_hz > card.source_rate_hz * (1 + RATE_TOLERANCE)
        self._downsampler = Downsampler(sample_rate_hz / card.source_rate_hz) if faster else None
        ratio = float(self._downsampler.ratio) if self._downsampler else 1
        self.sample_rate_hz = sample_rate_hz / ratio
        step = self.sample_rate_hz / task.sample_rate_hz
        self._step = round(step) if math.isclose(step, round(step), rel_tol=2 * RATE_TOLERANCE) else step
        self._length = math.ceil((task.samples - 1) * self._step) + 1
        self._hop = max(1, round(card.interval_s * self.sample_rate_hz))
        self._span = max(self._length, round(SURVEY_S * self.sample_rate_hz))
        self._portion = max(1, int(min(batch * self._hop * ratio, max(1e6, ratio))))
        self.interval_s, self.length_s = (n / self.sample_rate_hz for n in (self._hop, self._length))

        self._lowest_hz = (card.limits.frequency_hz or (0, 0))[0]
        self._usual = np.array([card.limits.offsets.get(name, 0) for name in task.channels])
        self._alternates = np.isin(task.channels, ALTERNATING)
        self._signals = self._raw = np.empty((len(self._rows), 0), np.float32)
        self._received = self._framed = self._surveyed = 0
        self._offsets: list[Real] = []
        self._surveys: list[Survey] = []
        self._shifts: list[Real] = []

    def push(self, chunk: Signals) -> Iterator[Frames]:
        for first in range(0, chunk.shape[1], self._portion):
            part = chunk[self._rows, first : first + self._portion]
            yield from self._frame(*(self._downsampler.push(part) if self._downsampler else (part, part)))

    def finish(self) -> Iterator[Frames]:
        if self._downsampler and (rest := self._downsampler.finish()):
            yield from self._frame(*rest)

    def _frame(self, signals: Signals, raw: Signals) -> Iterator[Frames]:
        self._signals = self._extended(self._signals, signals)
        self._raw = self._extended(self._raw, raw) if self._downsampler else self._signals
        self._received += signals.shape[1]
        self._survey()
        count = (self._received - self._length) // self._hop + 1 - self._framed
        if count <= 0:
            return
        first = self._framed * self._hop
        starts = np.arange(first, first + count * self._hop, self._hop)
        self._framed += count
        latest = starts // self._span - (self._surveyed - len(self._surveys))
        surveyed = (Survey.joined(self._surveys) if len(self._surveys) > 1 else self._surveys[0])[latest]
        shifts = np.array(self._shifts, np.float32)[latest]
        self._surveys, self._shifts = self._surveys[-1:], self._shifts[-1:]

        held = self._cut(self._signals, first, count, self._length, self._hop)
        inputs = len(self._task.channels)
        windows = np.subtract(held[:, :inputs], shifts[..., None], order="C")
        complete = np.ones(count, bool)
        if not np.isfinite(self._signals[:inputs]).all():
            complete = np.isfinite(windows).all(axis=(1, 2))
            windows[~complete] = 0
        if self._step != 1:
            coarse = coarsen(windows, self._step, anti_alias=self._task.anti_alias)
            windows = np.ascontiguousarray(coarse[..., : self._task.samples])
        unfiltered = self._cut(self._raw[:inputs], first, count, self._length, self._hop)
        settled = surveyed.resolved | (starts >= self._span) | (self._length == self._span)
        yield Frames(starts / self.sample_rate_hz, windows, complete, held, unfiltered, surveyed, settled)

    def _survey(self) -> None:
        """Survey the first window, then each further span."""
        if self._surveyed == 0 and self._received >= self._length:
            self._note(self._cut(self._signals, 0, 1, self._length, 1))
        count = (self._received - self._length) // self._span + 1 - self._surveyed
        if count > 0:
            start = self._length + (self._surveyed - 1) * self._span
            self._note(self._cut(self._signals, start, count, self._span, self._span))

    def _note(self, stretches: Signals) -> None:
        found = survey(stretches, self._task.channels, self.sample_rate_hz)
        # If all training signals alternate within such a stretch, what doesn't is an offset.
        must_alternate = self._lowest_hz * stretches.shape[2] >= self.sample_rate_hz
        for row in range(len(found)):
            if found.resolved[row] or must_alternate:
                self._offsets = [*self._offsets[1 - OFFSET_SURVEYS :], found.offsets[row, : len(self._usual)]]
            offset = _median(self._offsets) if self._offsets else self._usual
            self._shifts.append((offset - self._usual) * self._alternates)
            self._surveys.append(found[row : row + 1])
        self._surveyed += len(found)

    def _cut(self, held: Signals, start: int, count: int, length: int, hop: int) -> Signals:
        """Return a view of `count` stretches, of which the first begins at that sample of the stream."""
        across, along = held.strides
        offset = (start - self._received + held.shape[1]) * along
        return np.ndarray((count, len(held), length), np.float32, held, offset, (hop * along, across, along))

    def _extended(self, held: Signals, new: Signals) -> Signals:
        return np.ascontiguousarray(np.concatenate([held[:, -self._span :], new], axis=1))


def _median(rows: list[Real]) -> Real:
    """Of two middle rows take the older, which a fault that has just begun hasn't touched."""
    odd = rows if len(rows) % 2 else rows[:-1]
    return np.asarray(np.sort(odd, axis=0)[len(odd) // 2])
