"""Finding a recording's time column and its rate."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from statorbench.recordings.errors import InputError
from statorbench.recordings.readers.notes import note
from statorbench.recordings.readers.raw import TIME_OF_DAY, Column, Raw, Values
from statorbench.recordings.readers.reading import Reading
from statorbench.recordings.readers.spellings import is_index, is_time, plain, standard_name
from statorbench.recordings.readers.units import convert

HALF_DAY_S = 43_200
# Rates that differ by less than this share are the same.
SAME_RATE = 0.002
# A longer step in a time column without a unit is more likely ms or µs than s.
LONGEST_PLAIN_STEP_S = 0.02
# Spreadsheets count days since 1900. These, from 1990 to 2100, can't be told from seconds.
SPREADSHEET_DAYS = range(32_874, 73_051)


@dataclass(frozen=True)
class Clock:
    """A rate, and what to expect of the column that counts time or samples, in that column's own unit."""

    rate_hz: float
    column: int | None = None
    step: float = 1.0
    tolerance: float = 0.5  # of one step
    drift: float = SAME_RATE  # the share by which `step` may be wrong
    wraps: bool = False
    seconds: float = 1.0  # for each unit of the column
    binding: bool = True  # whether uneven time is an error; it isn't once the user has stated the rate


def find_axes(columns: Sequence[Column], head: Values, *, may_guess: bool) -> list[int]:
    """Return the columns that count time or samples, the best first."""
    axes: list[int] = []
    for index, (column, values) in enumerate(zip(columns, head, strict=True)):
        unit = convert(column.unit)[0]
        is_named = is_time(column.name) or is_index(column.name)
        # A column called T may be a temperature or a phase, and one called X an acceleration.
        is_sure = unit == TIME_OF_DAY or (is_named and (unit == "s" or plain(column.name).startswith("time")))
        leads = index == len(axes) < len(columns) - 1 and unit in ("", "s") and not standard_name(column.name)
        # ID numbers the rows more often than it is the d-axis current.
        is_row_id = plain(column.name) == "id" and not unit and _counts(column, values) and _is_ramp(values)
        if (
            is_sure
            or is_row_id
            or ((is_named or unit == "s") and (_rises(values) or _is_ramp(-values)))
            or (may_guess and leads and _is_ramp(values))
        ):
            axes.append(index)
        elif axes and _rises(values) and np.array_equal(values, head[axes[0]]):
            axes.append(index)  # each channel has its own copy of the time
    return sorted(axes, key=lambda index: (_counts(columns[index], head[index]), not _rises(head[index])))


def find_clock(
    raw: Raw,
    columns: Sequence[Column],
    head: Values,
    axes: Sequence[int],
    reading: Reading,
    default_hz: float | None,
) -> Clock:
    """Settle the rate: the user's, else the time column's, else the one that the file states."""
    given, stated = reading.sample_rate_hz, raw.stated_rate_hz
    fallback = stated or (None if given else default_hz)
    times = _finite(head[axes[0]]) if axes else np.empty(0)
    if len(times) < 2:
        rate = _choose(raw.name, reading, fallback, "it has no time column")
        if not (given or stated):
            note(
                raw.name,
                f"it has no time column, so its rate is taken as {rate:g} Hz. --sample-rate sets it.",
            )
        return Clock(rate, seconds=1 / (stated or rate))
    column = columns[axes[0]]
    wraps = column.unit == TIME_OF_DAY
    step, tolerance, error = _measure(np.unwrap(times, period=HALF_DAY_S).astype(float) if wraps else times)
    if step < 0:
        raise InputError(f"{raw.name}: time runs backwards. Sort the rows by rising time.")
    if step == 0:
        rate = _choose(raw.name, reading, stated, "its time column doesn't advance enough to tell")
        return Clock(rate, seconds=1 / (stated or rate))
    _check_same_steps(raw.name, [head[index] for index in axes if columns[index] == column])
    if seconds := _seconds(column, times[0], step, stated):
        if not (is_time(column.name) or is_index(column.name) or column.unit):
            note(raw.name, f"column {axes[0] + 1} rises evenly, and is taken as time.")
        own: float | None = _reconcile(raw.name, 1 / (step * seconds), error, stated)
    else:
        own = fallback if _counts(column, times) else stated
    rate = _choose(raw.name, reading, own, f"its time column has no unit, and steps by {step:g}")
    seconds = seconds or 1 / ((own or rate) * step)
    drift = max(SAME_RATE, 2 * (error or 0))
    return Clock(rate, axes[0], step, tolerance, drift, wraps, seconds, binding=not given)


def _seconds(column: Column, start: float, step: float, stated_hz: float | None) -> float | None:
    """Return how many seconds one unit of a time column is, if that can be told."""
    unit, factor = convert(column.unit)
    if unit in ("s", TIME_OF_DAY):
        return factor
    for factor in (1, 1e-3, 1e-6, 1e-9):
        if stated_hz and math.isclose(step * factor * stated_hz, 1, rel_tol=0.01):
            return factor
    return 1.0 if step <= LONGEST_PLAIN_STEP_S and int(start) not in SPREADSHEET_DAYS else None


def _reconcile(name: str, measured: float, error: float | None, stated: float | None) -> float:
    if stated and math.isclose(measured, stated, rel_tol=max(SAME_RATE, error or 0)):
        return stated
    rate = _round_rate(measured, error or SAME_RATE)
    if stated:
        note(name, f"the header states {stated:g} Hz, but the time column gives {rate:g} Hz, which counts.")
    return rate


def _choose(name: str, reading: Reading, own: float | None, why_not: str) -> float:
    given = reading.sample_rate_hz
    if given and own and not math.isclose(given, own, rel_tol=SAME_RATE):
        action = "interpolated, with no filter, to" if reading.interpolate else "its rows are taken to be at"
        note(name, f"the file gives {own:g} Hz, but {action} {given:g} Hz.")
    if rate := given or own:
        return float(rate)
    raise InputError(f"{name} doesn't tell its sample rate: {why_not}. Give it with --sample-rate HZ.")


def _measure(times: Values) -> tuple[float, float, float | None]:
    """Return the usual step, how far one step may stray from it, and the share by which it may be wrong.

    That share is None where time is uneven.
    """
    steps = np.diff(times)
    usual = float(np.median(steps))
    tolerance = usual / 2
    if steps.min() == 0 and (steps == 0).mean() > 0.1:
        # Times with too few digits repeat, and then tick.
        ticks = steps[steps > 0]
        if len(ticks) < 10:
            return 0, 0, 0
        usual, tolerance = float(steps.mean()), 1.01 * float(np.median(ticks))
    elif not (even := np.abs(steps - usual) <= tolerance).all():
        return float(steps[even].mean()) if even.any() else usual, tolerance, None
    offsets = np.arange(len(times)) - (len(times) - 1) / 2
    centred = times - times[0] - (times - times[0]).mean()
    step = float(offsets @ centred / (offsets @ offsets))
    scatter = float(np.abs(centred - step * offsets).max())
    is_even = step > 0 and scatter <= 2 * tolerance
    return step, tolerance, 2 * scatter / (step * len(times)) + 1e-12 if is_even else None


def _round_rate(rate: float, error: float) -> float:
    """Return the rate with the fewest digits, in itself or in its step, that the rounded times allow."""
    for digits in range(1, 13):
        for candidate in (float(f"{rate:.{digits}g}"), 1 / float(f"{1 / rate:.{digits}g}")):
            if abs(candidate - rate) <= min(error, 0.01) * rate:
                return float(f"{candidate:.12g}")
    return rate


def _check_same_steps(name: str, axes: Sequence[Values]) -> None:
    steps = [float(np.median(np.diff(times))) for times in map(_finite, axes) if len(times) > 1]
    if not np.allclose(steps, steps[0], rtol=0.01, atol=0):
        raise InputError(
            f"{name}: the channels have time columns of different rates. Export them at one rate."
        )


def _finite(values: Values) -> Values:
    return np.extract(np.isfinite(values), values)


def _rises(values: Values) -> bool:
    steps = np.diff(_finite(values))
    return bool(len(steps) and (steps >= 0).mean() >= 0.9 and steps.max() > 0)


def _is_ramp(values: Values) -> bool:
    """Tell whether values rise in equal steps, but for rounding and a few gaps."""
    steps = np.diff(_finite(values))
    if len(steps) < 2 or (steps < 0).mean() > 0.01:
        return False
    usual = np.median(steps)
    slack = 0.5 if len(steps) > 200 else 0.11
    return bool(usual > 0 and (np.abs(steps - usual) <= slack * usual).mean() >= 0.9)


def _counts(column: Column, values: Values) -> bool:
    """Tell whether a column numbers the samples."""
    steps = np.diff(_finite(values))
    return convert(column.unit)[0] not in ("s", TIME_OF_DAY) and len(steps) > 0 and np.median(steps) == 1
