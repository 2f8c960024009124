"""A recipe in the making: its keys, a reason for each that calibration set, and its text."""

import copy
import statistics
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import tomli_w

from statorbench.simulator.checks import TIMING
from statorbench.simulator.recipe import Recipe

Keys = dict[str, Any]
SECTIONS = ("machine", "machine.circuit", "supply", "load", "sensors", "simulation", "split")
DIGITS = 5


def between(low: float, high: float) -> Keys:
    return {"min": rounded(min(low, high)), "max": rounded(max(low, high))}


def around(centre: float, share: float) -> Keys:
    return between(centre * (1 - share), centre * (1 + share))


def rounded(value: float, digits: int = DIGITS) -> float:
    return float(f"{value:.{digits}g}")


def ends(value: Any) -> list[float]:
    """Return the numbers of a fixed value, a range or a list."""
    return list(value.values()) if isinstance(value, dict) else value if isinstance(value, list) else [value]


def middle(value: Any) -> Any:
    """Return keys with each range and each list of numbers replaced by its middle."""
    if isinstance(value, dict):
        if value.keys() == {"min", "max"}:
            return (value["min"] + value["max"]) / 2
        return {key: middle(inner) for key, inner in value.items()}
    if isinstance(value, list) and value and isinstance(value[0], int | float):
        return statistics.median_low(value)
    return [middle(inner) for inner in value] if isinstance(value, list) else value


def settled(fault: Keys) -> Keys:
    """Return a fault's keys without its timing, so that it is already there."""
    return {key: value for key, value in fault.items() if key == "kind" or key not in TIMING}


@dataclass
class Draft:
    """Keys are addressed by dotted paths, such as `supply.voltage_v`."""

    keys: Keys
    reasons: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, recipe: Recipe) -> "Draft":
        """Start from what a recipe states. Its supply's kind and its sensors are written out even if default."""
        keys = recipe.model_dump(mode="json", exclude_defaults=True)
        sensors = recipe.sensors.model_dump(mode="json", include={"channels", "sample_rate_hz", "duration_s"})
        shown = {"sensors": sensors, "supply": {"kind": recipe.supply.kind}, "load": {}}
        return cls(keys | {name: table | keys.get(name, {}) for name, table in shown.items()})

    def copy(self) -> "Draft":
        return copy.deepcopy(self)

    def get(self, path: str) -> Any:
        found: Any = self.keys
        for key in path.split("."):
            if (found := found.get(key)) is None:
                break
        return found

    def set(self, path: str, value: Any, reason: str = "") -> None:
        *parents, last = path.split(".")
        table = self.keys
        for key in parents:
            table = table.setdefault(key, {})
        table[last], self.reasons[path] = value, reason

    def assume(self, path: str, value: Any, reason: str) -> None:
        """Set a key unless the user has."""
        if self.get(path) is None:
            self.set(path, value, f"assumed: {reason}")

    def text(self, heading: list[str]) -> str:
        """Return TOML with one key on each line, and each reason beside its key."""
        lines = [f"# {line}".rstrip() for line in heading]
        lines += self._lines("", {key: value for key, value in self.keys.items() if key != "classes"})
        for section in SECTIONS:
            if table := self.get(section):
                lines += ["", f"[{section}]", *self._lines(f"{section}.", table)]
        for index, entry in enumerate(self.keys["classes"]):
            lines += ["", "[[classes]]", f"label = {_inline(entry['label'])}"]
            for number, fault in enumerate(entry.get("fault", ())):
                lines += ["[[classes.fault]]", *self._lines(f"classes.{index}.{number}.", fault)]
        return "\n".join(lines) + "\n"

    def _lines(self, prefix: str, table: Keys) -> Iterator[str]:
        for key, value in table.items():
            path = prefix + key
            if path in SECTIONS:
                continue
            if any(inner.startswith(f"{path}.") for inner in self.reasons):
                yield from (f"{key}.{line}" for line in self._lines(f"{path}.", value))
            else:
                reason, lone = self.reasons.get(path), key in ("phase", "phases") and len(value) == 1
                yield f"{key} = {_inline(value[0] if lone else value)}" + (f"  # {reason}" if reason else "")


def _inline(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_inline(inner)}" for key, inner in value.items()) + " }"
    if isinstance(value, list):
        return f"[{', '.join(map(_inline, value))}]"
    whole = isinstance(value, float) and value.is_integer()
    return tomli_w.dumps({"x": int(value) if whole else value}).removeprefix("x = ").rstrip("\n")
