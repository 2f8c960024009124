"""From rows to evenly spaced samples. Gaps and missing values are named, or on request bridged."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from statorbench.recordings.errors import InputError
from statorbench.recordings.readers.clock import HALF_DAY_S, Clock
from statorbench.recordings.readers.notes import note
from statorbench.recordings.readers.raw import Chunk, Raw, Values

# Oscilloscopes write 9.9e37 where they have no value.
LARGEST_VALUE = 1e37
BLOCK_SAMPLES = 1 << 18
MOST_BRIDGED = 10_000_000


def even_blocks(raw: Raw, clock: Clock, wanted: Sequence[int], *, interpolate: bool) -> Iterator[Values]:
    """Yield the wanted columns as [column, time]."""
    names = [raw.columns[index].name or f"column {index + 1}" for index in wanted]
    chunks = _complete(raw.name, _timed(raw, clock, wanted), ["time", *names], skip=interpolate)
    return _interpolated(raw.name, chunks, clock) if interpolate else _checked(raw, chunks, clock)


def _timed(raw: Raw, clock: Clock, wanted: Sequence[int]) -> Iterator[Chunk]:
    """Yield time, or else the sample's number, above the wanted columns."""
    count = 0
    for chunk in raw.chunks():
        values = chunk.values[[clock.column or 0, *wanted]]
        if clock.column is None:
            values[0] = np.arange(count, count + len(chunk.rows))
        count += len(chunk.rows)
        yield replace(chunk, values=values)


def _complete(name: str, chunks: Iterable[Chunk], names: Sequence[str], *, skip: bool) -> Iterator[Chunk]:
    """Yield the rows that have all their numbers. Others may only lead or trail, unless `skip` is set."""
    holes = _Holes(name, names)
    begun = False
    for chunk in chunks:
        present = np.abs(chunk.values) < LARGEST_VALUE
        whole = np.asarray(present.all(axis=0))
        edges = [0, *(np.flatnonzero(np.diff(whole)) + 1), len(whole)]
        for span in map(slice, edges, edges[1:]):
            if not whole[span.start]:
                holes.add(chunk.rows[span], present[:, span])
                continue
            if holes.count and not skip:
                holes.settle(allowed=not begun and not holes.partial)
            begun = True
            yield Chunk(chunk.values[:, span], chunk.rows[span])
    if holes.count:
        # A logger that is stopped leaves half a row.
        holes.settle(allowed=begun and (skip or holes.partial <= 1))


class _Holes:
    """Rows that lack numbers."""

    def __init__(self, source: str, names: Sequence[str]) -> None:
        self._source, self._names = source, names
        self._first = (0, "")
        self.count = self.partial = 0

    def add(self, rows: NDArray[np.int64], present: NDArray[np.bool_]) -> None:
        if not self.count:
            self._first = int(rows[0]), self._names[int(present[:, 0].argmin())]
        self.count += len(rows)
        self.partial += int(present[1:].any(axis=0).sum())

    def settle(self, *, allowed: bool) -> None:
        row, column = self._first
        if not allowed:
            raise InputError(
                f"{self._source}, row {row}: the value of {column} is missing or not a number. Mend it, "
                "leave that channel out with --channels, or bridge such holes with --interpolate."
            )
        note(self._source, f"left out {self.count} row(s) with missing values, the first being row {row}.")
        self.count = self.partial = 0


def _elapsed(chunks: Iterable[Chunk], clock: Clock) -> Iterator[tuple[Chunk, Values, Values]]:
    """Yield each chunk with its time since the start, and the step that leads to each row."""
    last, total = None, -clock.step
    for chunk in chunks:
        times = chunk.values[0]
        steps = np.diff(times, prepend=times[0] if last is None else last)
        if clock.wraps:
            steps -= HALF_DAY_S * np.round(steps / HALF_DAY_S)
        if last is None:
            steps[0] = clock.step
        elapsed = np.cumsum(np.r_[total, steps])[1:]
        last, total = times[-1], elapsed[-1]
        yield chunk, elapsed, steps


def _checked(raw: Raw, chunks: Iterable[Chunk], clock: Clock) -> Iterator[Values]:
    count, is_even = 0, True
    for chunk, elapsed, steps in _elapsed(chunks, clock):
        due = clock.step * np.arange(count, count + len(steps))
        count += len(steps)
        stray = np.abs(steps - clock.step) > clock.tolerance
        adrift = np.abs(elapsed - due) > 2 * clock.tolerance + clock.drift * due
        if is_even and (stray.any() or adrift.any()):
            is_even, at = False, int(stray.argmax() if stray.any() else adrift.argmax())
            _report_uneven(raw, clock, int(chunk.rows[at]), float(steps[at]), drifts=not stray.any())
        yield chunk.values[1:]


def _report_uneven(raw: Raw, clock: Clock, row: int, step: float, *, drifts: bool) -> None:
    steps = f"steps by {step * clock.seconds:.4g} s, where {clock.step * clock.seconds:.4g} s is usual"
    cause = "time has drifted off an even grid" if drifts else f"time is uneven: it {steps}"
    if not clock.binding:
        note(f"{raw.name}, row {row}", f"{cause}. With --sample-rate, the rows count as evenly spaced.")
        return
    raise InputError(
        f"{raw.name}, row {row}: {cause}. If the samples are evenly spaced all the same, give --sample-rate "
        f"{raw.stated_rate_hz or clock.rate_hz:g}. If the times are right, give --interpolate."
    )


def _interpolated(name: str, chunks: Iterable[Chunk], clock: Clock) -> Iterator[Values]:
    count, longest, where = 0, 0.0, 0
    carried: Values | None = None
    per_unit = clock.rate_hz * clock.seconds
    for chunk, elapsed, steps in _elapsed(chunks, clock):
        if (bad := (steps < 0) | (steps * per_unit > MOST_BRIDGED)).any():
            raise InputError(
                f"{name}, row {chunk.rows[bad.argmax()]}: time runs backwards or leaps, which can't be bridged. "
                "Split the file there."
            )
        if steps.max() > longest:
            longest, where = float(steps.max()), int(chunk.rows[steps.argmax()])
        known = np.vstack([elapsed * per_unit, chunk.values[1:]])
        known = known if carried is None else np.hstack([carried, known])
        carried = known[:, -1:]
        stop = int(known[0, -1] + 1e-6) + 1
        for first in range(count, stop, BLOCK_SAMPLES):
            grid = np.arange(first, min(first + BLOCK_SAMPLES, stop))
            yield np.stack([np.interp(grid, known[0], column) for column in known[1:]])
        count = stop
    if longest > 1.5 * clock.step:
        step_s = longest * per_unit / clock.rate_hz
        note(
            name,
            f"interpolated to {clock.rate_hz:g} Hz. The longest step, {step_s:.4g} s, ends in row {where}.",
        )
