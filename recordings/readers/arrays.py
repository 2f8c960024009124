"""Named arrays, as NumPy, MATLAB and TDMS files hold them, gathered into recordings."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from statorbench.recordings.channels import CURRENTS, VOLTAGES
from statorbench.recordings.errors import InputError, suggest
from statorbench.recordings.readers.notes import note
from statorbench.recordings.readers.raw import Chunk, Column, Raw, Values, check_width
from statorbench.recordings.readers.reading import AXES, Reading
from statorbench.recordings.readers.spellings import is_time, plain, standard_name, without_unit
from statorbench.recordings.readers.units import rate_from

CHUNK_VALUES = 1 << 20
NAME_LISTS = ("channels", "channelnames", "names", "columns")


@dataclass(frozen=True, eq=False)
class Variable:
    """An array, or anything with `len` that slices into one. `path` leads to it through structs or groups."""

    path: tuple[str, ...]
    data: Any
    unit: str = ""
    rate_hz: float | None = None
    times: Any = None  # in seconds, where the variable brings its own

    @property
    def name(self) -> str:
        return self.path[-1] if self.path else ""


def gather_arrays(name: str, variables: Sequence[Variable], reading: Reading) -> Iterator[Raw]:
    """Yield the recordings in arrays of any shape. A scalar may state the rate, and a list of text the names."""
    numeric = [variable for variable in variables if variable.data.dtype.kind in "biufMm"]
    scalars = [variable for variable in numeric if variable.data.size == 1]
    rate = next(filter(None, (rate_from(one.name, float(_floats(one.data).item())) for one in scalars)), None)
    names: Any = next((one.data.ravel() for one in variables if one not in numeric and _lists_names(one)), [])
    arrays = [replace(one, rate_hz=one.rate_hz or rate) for one in numeric if one.data.size > 1]
    arrays = [_arrange(name, one, reading.axes) for one in select(name, arrays, reading.variable)]
    stacks = [one for one in arrays if len(one.data) > 1]
    if len(stacks) > 1:
        listed = ", ".join(one.name for one in stacks)
        raise InputError(f"{name} holds several arrays of recordings: {listed}. Choose one with --variable.")
    if not stacks:
        yield gather(name, [column for one in arrays for column in _columns(name, one, 0, names)], reading)
        return
    times = [column for one in arrays if is_time(one.name) for column in _columns(name, one, 0, [])]
    if others := [one.name for one in arrays if len(one.data) == 1 and not is_time(one.name)]:
        note(name, f"read {stacks[0].name}, and left out {', '.join(others)}.")
    for index in range(len(stacks[0].data)):
        yield gather(f"{name}[{index}]", times + _columns(name, stacks[0], index, names), reading)


def select(name: str, variables: Sequence[Variable], wanted: str | None) -> Sequence[Variable]:
    """Return the variables at or under the wanted name, with any time beside them."""
    if wanted is None:
        return variables
    if not any(wanted in variable.path for variable in variables):
        known = dict.fromkeys(step for variable in variables for step in variable.path)
        raise InputError(f"{name} has no variable or group {wanted!r}. {suggest(wanted, known)}")
    return [one for one in variables if wanted in one.path or (len(one.path) == 1 and is_time(one.name))]


def gather(name: str, vectors: Sequence[Variable], reading: Reading) -> Raw:
    """Return the vectors that share a length and a rate: those asked for, else the standard ones, else the most."""
    bundles = defaultdict(list)
    for vector in vectors:
        bundles[len(vector.data), vector.rate_hz].append(vector)
    asked = (
        {plain(source) for source in reading.channels.values()}
        if isinstance(reading.channels, Mapping)
        else ()
    )

    def worth(bundle: list[Variable]) -> tuple[bool, int, int, int]:
        names = [without_unit(vector.name) for vector in bundle]
        standard = sum(standard_name(name) is not None for name in names)
        size = len(bundle) * len(bundle[0].data)
        return size > 0, sum(plain(name) in asked for name in names), standard, size

    chosen = max(bundles.values(), key=worth, default=[])
    if not chosen or not (length := len(chosen[0].data)):
        raise InputError(f"{name} holds no array of real numbers.")
    check_width(name, sum(not is_time(vector.name) for vector in chosen) - 1)
    others = [vector for bundle in bundles.values() if bundle is not chosen for vector in bundle]
    _report_others(name, [vector for vector in others if len(vector.data)], bool(asked))
    bare = [vector.name for vector in chosen]
    columns = [
        Column("/".join(one.path) if bare.count(one.name) > 1 and one.name else one.name, one.unit)
        for one in chosen
    ]
    data = [vector.data for vector in chosen]
    if timed := [vector.times for vector in chosen if vector.times is not None]:
        if not all(times is timed[0] or np.array_equal(times, timed[0]) for times in timed):
            raise InputError(f"{name}: the signals have different times. Choose one with --variable.")
        columns, data = [Column("time", "s"), *columns], [timed[0], *data]
    columns = [
        replace(column, unit="s") if vector.dtype.kind in "Mm" else column
        for column, vector in zip(columns, data, strict=True)
    ]

    def chunks() -> Iterator[Chunk]:
        step = CHUNK_VALUES // len(data)
        for first in range(0, length, step):
            values = np.stack([_floats(vector[first : first + step]) for vector in data])
            yield Chunk(values, first + 1 + np.arange(values.shape[1]))

    return Raw(name, columns, chunks, chosen[0].rate_hz, [one.name for one in others if not len(one.data)])


def _report_others(name: str, others: Sequence[Variable], picked: bool) -> None:
    if picked or not others:
        return
    names = list(dict.fromkeys(vector.name for vector in others))
    if standard := [other for other in names if standard_name(other) in (*CURRENTS, *VOLTAGES)]:
        raise InputError(
            f"{name}: {standard[0]} differs from the other channels in length or rate. "
            "Pick channels that match, as in --channels ia=NAME,ib=NAME."
        )
    note(name, f"left out {', '.join(names)}, whose length or rate differs. --variable picks another.")


def _lists_names(variable: Variable) -> bool:
    return variable.data.dtype.kind == "U" and plain(variable.name) in NAME_LISTS


def _arrange(name: str, variable: Variable, axes: Sequence[str]) -> Variable:
    """Return a variable as [recording, channel, time]."""
    data = variable.data
    if data.ndim != len(axes) or np.squeeze(data).ndim == 1:
        data = np.squeeze(data)
        if data.ndim > 2:
            raise InputError(
                f"{name}: the array {variable.name} has the shape {data.shape}. Name its axes, "
                "as in --axes recording,time,channel."
            )
        time = len(variable.times) if variable.times is not None else max(data.shape)
        axes = ["time", "channel"][: data.ndim] if len(data) == time else ["channel", "time"][-data.ndim :]
    missing = [axis for axis in AXES if axis not in axes]
    data = data[(..., *[None] * len(missing))].transpose([[*axes, *missing].index(axis) for axis in AXES])
    return replace(variable, data=data)


def _columns(name: str, variable: Variable, recording: int, names: Any) -> list[Variable]:
    rows = variable.data[recording]
    check_width(name, len(rows) - 1)
    if len(rows) == 1:
        return [replace(variable, data=rows[0])]
    if len(names) != len(rows):
        # Simulink's three-phase signals are called Iabc and Vabc.
        phased = len(rows) == 3 and plain(variable.name).endswith("abc")
        stem = variable.name[:-3]
        numbered = [
            f"{variable.name}_{number}" if variable.name else "" for number in range(1, len(rows) + 1)
        ]
        names = [stem + phase for phase in "abc"] if phased else numbered
    return [
        replace(variable, path=(*variable.path[:-1], str(label).strip()), data=row)
        for label, row in zip(names, rows, strict=True)
    ]


def _floats(values: Any) -> Values:
    """Return values as floats, with dates and durations in seconds."""
    if values.dtype.kind == "M":
        values = values - np.datetime64("2020-01-01")
    return np.asarray(values / np.timedelta64(1, "s") if values.dtype.kind == "m" else values, np.float64)
