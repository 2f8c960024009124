"""Recognising the standard channels, time and units in the names of columns."""

import re
from collections.abc import Sequence

from statorbench.recordings.channels import UNITS
from statorbench.recordings.readers.raw import Column
from statorbench.recordings.readers.units import is_convertible

TIME = re.compile(
    r"(rel|relative|elapsed|abs|absolute|sample|date)?(time|timestamp|zeit|temps|tiempo|tempo)(stamp)?\d*"
    r"|t|tout|x|xaxis|xvalue|seconds?|secs?|millis|micros"
)
INDEX = re.compile(r"(sample|row|point)s?(no|nr|number|index)?|index|idx|sequence|seq|no|nr|count(er)?")
QUANTITIES = {
    "i": "i|cur|curr|current|amps?|strom|courant|corriente|corrente",
    "v": "v|u|volts?|voltage|spannung|tension",
}
FILLER = "(?:phase|ph|line|stator|motor)*"
PHASE = "(?P<phase>l?[123]|[abcuvwrst])n?"
PHASED = [
    (kind, re.compile(pattern))
    for kind, quantity in QUANTITIES.items()
    for pattern in (
        f"{FILLER}(?:{quantity})(?:s(?=[abc]))?{FILLER}{PHASE}",
        f"{FILLER}{PHASE}{FILLER}(?=...)(?:{quantity})",
    )
]
PHASE_OF = {
    mark: phase for marks in ("abc", "123", "uvw", "rst") for mark, phase in zip(marks, "abc", strict=True)
}
OTHERS = {
    "i_field": re.compile("if|ifd|ifield|iexc|(field|excitation)current"),
    "speed": re.compile("(rotor|shaft|motor)?speed|rpm|omegam?|wm|drehzahl"),
    "torque": re.compile("(shaft|motor)?torque|drehmoment"),
}
BRACKETED = re.compile(r"(?P<name>.*?)\s*[\[({](?P<unit>[^\[({]*)[\])}]")
SUFFIXED = re.compile(r"(?P<name>.+?)(?:\s+in\s+|\s*[/,]\s*|[ _]+)(?P<unit>[^ _/]+(?:/\w+)?)")
IMPLIED_UNITS = {"rpm": "rpm", "millis": "ms", "micros": "us", "second": "s", "seconds": "s", "sec": "s"}


def plain(name: str) -> str:
    """Return a name without case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", name.casefold())


def split_unit(column: Column) -> Column:
    """Move a unit out of the name, as in Ia [mA], t/ms or speed_rpm."""
    name = column.name.strip()
    if found := BRACKETED.fullmatch(name):
        is_phase = plain(found["name"]) in ("i", "current") and found["unit"] in ("a", "b", "c")
        if not is_phase and (is_convertible(found["unit"]) or _is_known(found["name"])):
            return Column(found["name"], found["unit"])
    elif (
        (found := SUFFIXED.fullmatch(name))
        and is_convertible(found["unit"])
        and (" in " in name or _is_known(found["name"]))
    ):
        return Column(found["name"], found["unit"])
    return Column(name, column.unit or IMPLIED_UNITS.get(plain(name), ""))


def without_unit(name: str) -> str:
    return split_unit(Column(name)).name


def standard_name(name: str) -> str | None:
    """Return the standard channel that a name spells, if any."""
    if found := _phased(name):
        return found[0] + PHASE_OF[found[1]]
    spelled = plain(name)
    exact = (standard for standard in UNITS if plain(standard) == spelled)
    return next(exact, None) or next((key for key, form in OTHERS.items() if form.fullmatch(spelled)), None)


def standard_names(names: Sequence[str]) -> list[str | None]:
    """Return `standard_name` of each, but take R, S and T for phases only together: Is and Ir often aren't."""
    phased = [_phased(name) for name in names]
    return [
        None
        if found and found[1] in "rst" and not all((found[0], mark) in phased for mark in "rst")
        else standard_name(name)
        for name, found in zip(names, phased, strict=True)
    ]


def is_time(name: str) -> bool:
    return bool(TIME.fullmatch(plain(name)))


def is_index(name: str) -> bool:
    return bool(INDEX.fullmatch(plain(name)))


def _phased(name: str) -> tuple[str, str] | None:
    spelled = plain(name)
    return next(
        ((kind, found["phase"][-1]) for kind, form in PHASED if (found := form.fullmatch(spelled))), None
    )


def _is_known(name: str) -> bool:
    return is_time(name) or standard_name(name) is not None
