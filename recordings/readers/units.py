"""Units as files spell them, and the names under which files state their rate."""

import math
import re

PREFIXES = {"": 1.0, "k": 1e3, "m": 1e-3, "u": 1e-6, "μ": 1e-6, "n": 1e-9}
PREFIXES |= {"kilo": 1e3, "milli": 1e-3, "micro": 1e-6, "nano": 1e-9}
SPELLINGS = {
    "A": ("a", "amp", "amps", "ampere", "amperes"),
    "V": ("v", "volt", "volts"),
    "s": ("s", "sec", "secs", "second", "seconds"),
    "N m": ("nm", "n-m", "n.m", "n*m", "n·m"),
}
# Case is ignored: no motor has megavolts, so MV is mV written in capitals.
CONVERSIONS = {
    prefix + spelling: (unit, factor)
    for unit, spellings in SPELLINGS.items()
    for spelling in spellings
    for prefix, factor in PREFIXES.items()
}
CONVERSIONS |= dict.fromkeys(("rpm", "r/min", "rev/min", "1/min", "u/min", "min-1"), ("rad/s", math.pi / 30))
CONVERSIONS |= {"rad/s": ("rad/s", 1.0), "rad/sec": ("rad/s", 1.0), "min": ("s", 60.0)}
OTHER_UNITS = {
    "w",
    "kw",
    "hz",
    "g",
    "n",
    "%",
    "-",
    "°",
    "°c",
    "degc",
    "deg",
    "rad",
    "m/s^2",
    "pu",
    "var",
    "db",
}
BRACKETS = "[](){}<> "

INTERVAL_KEY = (
    r"(?:sampl(?:e|ing)|time|t|x)[ _-]?(?:interval|step|inc(?:rement)?)|sampl(?:e|ing)[ _-]?(?:period|time)"
    r"|interval|increment|delta[ _-]?[xt]|dt|ts|hresolution"
)
RATE_KEY = r"(?:sampl(?:e|ing)|scan)[ _-]?(?:rate|freq(?:uency)?)|rate|fs|abtastrate"
RATE_UNIT = re.compile(r"([kKMG]?)(?i:hz|(?:s|sa|samples)/s(?:ec)?|sps)")


def convert(unit: str) -> tuple[str, float]:
    """Return the SI unit and the factor that leads to it. An unknown unit stays as it is."""
    return CONVERSIONS.get(_plain(unit), (unit.strip(BRACKETS), 1.0))


def is_convertible(text: str) -> bool:
    return _plain(text) in CONVERSIONS


def is_unit(text: str) -> bool:
    return is_convertible(text) or _plain(text) in OTHER_UNITS or text[:1] + text[-1:] in ("[]", "()")


def rate_from(key: str, value: float, unit: str = "") -> float | None:
    """Return the rate in Hz that a setting such as Fs or Sample Interval states, or None for any other."""
    found = re.fullmatch(rf"(?:({INTERVAL_KEY})|{RATE_KEY})(?:[ _](\w+))?", key, re.IGNORECASE)
    if not found or not 0 < value < math.inf:
        return None
    unit = unit or found[2] or ""
    if per_second := RATE_UNIT.fullmatch(unit):
        return value * {"": 1, "K": 1e3, "M": 1e6, "G": 1e9}[per_second[1].upper()]
    base, factor = convert(unit)
    if base == "s" or (found[1] and not unit):
        return float(f"{1 / (value * factor):.12g}")
    return None if unit else value


def _plain(unit: str) -> str:
    return unit.strip(BRACKETS).replace(" ", "").casefold()
