"""Numbers that a recipe fixes or leaves to chance, and how they are drawn."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator

from statorbench.recordings.schema import Strict

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]


class Range(Strict):
    """A number drawn uniformly."""

    min: float
    max: float


Drawn = float | Range | tuple[float, ...]


def within(low: float, high: float = math.inf, *, open_ends: bool = False, whole: bool = False) -> Any:
    """Return a validator for a fixed number, a range or a list of choices, all between `low` and `high`."""

    def check(value: Any) -> Any:
        if isinstance(value, Range):
            value = value.model_dump()
        if isinstance(value, dict) and set(value) != {"min", "max"}:
            raise ValueError("write a range as { min = 1, max = 2 }")
        numbers = list(value.values()) if isinstance(value, dict) else value
        if not isinstance(numbers, list | tuple):
            numbers = [numbers]
        if not numbers:
            raise ValueError("a list needs at least one choice")
        for number in numbers:
            if isinstance(number, bool) or not isinstance(number, int | float | np.integer | np.floating):
                raise ValueError(f"{number!r} is not a number, a range {{ min = 1, max = 2 }} or a list")
            if not math.isfinite(number) or (whole and number != int(number)):
                raise ValueError(f"{number} is not a {'whole' if whole else 'finite'} number")
            if number < low or (open_ends and number == low):
                raise ValueError(f"{number} must be {'more than' if open_ends else 'at least'} {low:g}")
            if number > high or (open_ends and number == high):
                raise ValueError(f"{number} must be {'less than' if open_ends else 'at most'} {high:g}")
        if isinstance(value, dict) and value["min"] > value["max"]:
            raise ValueError(f"min {value['min']} is more than max {value['max']}")
        return value

    return BeforeValidator(check)


Number = Annotated[Drawn, within(-1e9, 1e9)]
Positive = Annotated[Drawn, within(0, 1e9, open_ends=True)]
NonNegative = Annotated[Drawn, within(0, 1e7)]
Count = Annotated[Drawn, within(1, 1e6, whole=True)]


def lowest(value: Drawn) -> float:
    return value.min if isinstance(value, Range) else float(np.min(value))


def highest(value: Drawn) -> float:
    return value.max if isinstance(value, Range) else float(np.max(value))


@dataclass(frozen=True)
class Draws:
    """Draws values for some recordings, and keeps them in `columns`.

    A value is a hash of the seed, its name and the recording's number. So it doesn't depend on the order of
    the work, on the number of recordings, or on what else the recipe draws.
    """

    seed: int
    numbers: Integers
    columns: dict[str, NDArray[Any]] = field(default_factory=dict)

    def numbered(self, numbers: Integers) -> Self:
        """Return draws that fill the same columns, and are equal wherever `numbers` are."""
        return replace(self, numbers=numbers)

    def bits(self, name: str) -> NDArray[np.uint64]:
        """Return 64 random bits for each recording (SplitMix64)."""
        key = int.from_bytes(hashlib.sha256(f"{self.seed} {name}".encode()).digest()[:8], "little")
        z = self.numbers.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(key)
        z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        return np.asarray(z ^ (z >> np.uint64(31)))

    def uniform(self, name: str) -> Floats:
        """Return numbers in [0, 1) that are not kept."""
        return np.asarray((self.bits(name) >> np.uint64(11)) * 2.0**-53)

    def choice(self, name: str, options: Sequence[Any]) -> NDArray[Any]:
        self.columns[name] = np.array(options)[(self.uniform(name) * len(options)).astype(int)]
        return self.columns[name]

    def number(self, name: str, value: Drawn, *, whole: bool = False, keep: bool = False) -> Floats:
        """Return `value` for each recording. A fixed one becomes a column only with `keep`."""
        if isinstance(value, tuple):
            return self.choice(name, value)
        if isinstance(value, Range):
            offset = self.uniform(name) * (value.max - value.min + whole)
            drawn = value.min + (np.floor(offset) if whole else offset)
        else:
            drawn = np.full(len(self.numbers), float(value))
        if keep or isinstance(value, Range):
            self.columns[name] = drawn
        return drawn

    def scatter(self, name: str, values: Floats, spread: Floats) -> Floats:
        """Return `values`, each moved by up to the share `spread` either way."""
        if not spread.any():
            return values
        self.columns[name] = values * (1 + spread * (2 * self.uniform(f"{name} spread") - 1))
        return self.columns[name]
