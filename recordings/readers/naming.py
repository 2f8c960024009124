"""Which columns become which channels, and by what factor."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from statorbench.recordings.channels import CURRENTS, UNITS
from statorbench.recordings.errors import InputError, suggest
from statorbench.recordings.readers.notes import note
from statorbench.recordings.readers.raw import Column
from statorbench.recordings.readers.reading import Reading
from statorbench.recordings.readers.spellings import (
    is_time,
    plain,
    standard_name,
    standard_names,
    without_unit,
)
from statorbench.recordings.readers.units import convert

SKIP = ("-", "_")


@dataclass(frozen=True)
class Channel:
    """A data column times a factor or, where `column` is None, the current that the other two imply."""

    name: str
    unit: str
    column: int | None
    factor: float = 1.0


def choose_channels(
    source: str, columns: Sequence[Column], reading: Reading, defaults: Sequence[str] = ()
) -> list[Channel]:
    """Return the channels: the standard ones in their standard order, then the others as they stand."""
    asked = reading.channels
    if not asked and len(defaults) == len(columns) and not any(column.name for column in columns):
        note(source, f"the columns have no names, and are taken as {', '.join(defaults)}.")
        asked = defaults
    columns = [replace(column, name=column.name or f"ch{number}") for number, column in enumerate(columns, 1)]
    names = _asked_names(source, columns, asked) if asked else _own_names(columns)
    for name, count in Counter(names.values()).items():
        if count > 1:
            twins = " and ".join(repr(columns[index].name) for index in names if names[index] == name)
            raise InputError(f"{source}: {twins} would each be {name}. Name the columns with --channels.")
    scale = _scale(source, names, columns, reading.scale)
    channels = [
        _channel(source, name, index, columns[index], scale.get(name)) for index, name in names.items()
    ]
    if len(missing := [name for name in CURRENTS if name not in names.values()]) == 1:
        note(source, f"{missing[0]} is derived from the other two currents, as holds for a three-wire motor.")
        channels.append(Channel(missing[0], "A", None))
    order = list(UNITS)
    return sorted(channels, key=lambda one: order.index(one.name) if one.name in order else len(order))


def _own_names(columns: Sequence[Column]) -> dict[int, str]:
    names = [column.name for column in columns]
    numbered = [
        f"{name} {repeats + 1}" if (repeats := names[:index].count(name)) else name
        for index, name in enumerate(names)
    ]
    return {index: standard or numbered[index] for index, standard in enumerate(standard_names(names))}


def _asked_names(
    source: str, columns: Sequence[Column], asked: Sequence[str] | Mapping[str, str]
) -> dict[int, str]:
    if isinstance(asked, Mapping):
        picks = {name: own for name, own in asked.items() if not is_time(name)}
    elif len(listed := [name for name in asked if not is_time(name)]) == len(columns):
        names = {index: name for index, name in enumerate(_tidy(listed)) if name not in SKIP}
        own_names = standard_names([column.name for column in columns])
        if moved := [index for index in names if own_names[index] not in (None, names[index])]:
            note(source, f"--channels takes the column {columns[moved[0]].name!r} as {names[moved[0]]}.")
        return names
    elif all(_find(columns, name) is not None for name in listed):
        picks = {name: name for name in listed}
    else:
        raise InputError(
            f"{source} has {len(columns)} data column(s) ({', '.join(column.name for column in columns)}), and "
            f"--channels names {len(listed)}. Skip a column with -, or pick by name, as in ia={columns[0].name}."
        )
    names = {}
    for name, own in zip(_tidy(list(picks)), picks.values(), strict=True):
        if (index := _find(columns, own)) is None:
            known = [column.name for column in columns]
            raise InputError(f"{source} has no data column {own!r}. It has {', '.join(known)}.")
        if index in names:
            raise InputError(f"--channels picks the column {own!r} twice.")
        names[index] = name
    return names


def _find(columns: Sequence[Column], wanted: str) -> int | None:
    """Return the one column of that name, by ever looser spelling."""
    names, wanted = [column.name for column in columns], without_unit(wanted)
    spellings = [
        (names, wanted),
        ([plain(name) for name in names], plain(wanted)),
        (_tidy(names), standard_name(wanted) or wanted),
    ]
    return next((known.index(name) for known, name in spellings if known.count(name) == 1), None)


def _tidy(names: Sequence[str]) -> list[str]:
    """Return each name's standard spelling, or else the name itself."""
    return [standard or name for standard, name in zip(standard_names(names), names, strict=True)]


def _scale(
    source: str, names: Mapping[int, str], columns: Sequence[Column], scale: Mapping[str, float]
) -> dict[str, float]:
    known = {plain(columns[index].name): name for index, name in names.items()}
    known |= {plain(name): name for name in names.values()}
    for key in scale:
        if plain(key) not in known:
            raise InputError(f"--scale: {source} has no channel {key!r}. {suggest(key, names.values())}")
    return {known[plain(key)]: factor for key, factor in scale.items()}


def _channel(source: str, name: str, index: int, column: Column, scale: float | None) -> Channel:
    unit, factor = convert(column.unit)
    standard = UNITS.get(name, unit)
    if unit not in ("", standard) and scale is None:
        note(
            source,
            f"{name} is recorded in {unit}, and taken as 1 {standard} for each. --scale {name}=K changes that.",
        )
    return Channel(name, standard, index, factor * (scale or 1))
