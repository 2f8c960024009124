"""What a learner declares about itself. Only the standard library is imported here."""

import importlib
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from statorbench.recordings.errors import InputError

if TYPE_CHECKING:
    from statorbench.recordings.task import Task

Settings = Mapping[str, Any]


@dataclass(frozen=True)
class Option:
    """A setting's default, and what it may be: one of `words`, or a number within `span`, ends included.

    A span of integers admits only whole numbers. With neither words nor span, any value is allowed.
    """

    default: Any
    span: tuple[float, float] | None = None
    words: tuple[str, ...] = ()

    def read(self, value: Any, place: str) -> Any:
        """Return `value` in its one spelling, so that equal settings hash alike."""
        if not self.span and not self.words:
            return value
        if isinstance(value, str) and value.lower() in self.words:
            return value.lower()
        allowed = list(self.words)
        if self.span:
            low, high = self.span
            whole = isinstance(low, int)
            number = isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)
            if number and low <= value <= high and not (whole and value % 1):
                return int(value) if whole else float(value)
            allowed.append(f"a {'whole ' if whole else ''}number from {low:g} to {high:g}")
        raise InputError(f"{place}: should be {' or '.join(allowed)}, not {value!r}.")


@dataclass(frozen=True)
class Learner:
    """An entry of the registry."""

    name: str
    summary: str
    factory: str  # module:function, imported only when the learner is built
    citation: str = ""
    options: Mapping[str, Option] = field(default_factory=dict)
    protocol: Settings = field(default_factory=dict)  # where its own paper departs from the budget `paper`
    network: bool = True  # a torch module for the training loop; otherwise a scikit-learn classifier
    saveable: bool = True
    outside: bool = False  # a user's own
    min_samples: int = 2
    requires: str | None = None  # a package from the extra of this learner's name

    @property
    def settings(self) -> dict[str, Any]:
        """The learner's own settings, with their defaults."""
        return {key: option.default for key, option in self.options.items()}

    @property
    def exportable(self) -> bool:
        return self.network

    @property
    def module(self) -> str:
        return self.factory.partition(":")[0]

    def build(self, task: "Task", settings: Settings | None = None) -> Any:
        """Return a fresh torch module or scikit-learn classifier. Missing settings take their defaults."""
        function: Callable[..., Any] = getattr(
            importlib.import_module(self.module), self.factory.partition(":")[2]
        )
        return function(task, {**self.settings, **(settings or {})})
