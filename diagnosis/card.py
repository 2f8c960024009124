"""The model card: the one JSON that a saved and an exported model both carry."""

import json
from typing import Any

from pydantic import Field, NonNegativeFloat, PositiveFloat

from statorbench.recordings.errors import InputError
from statorbench.recordings.preparation import Preparation
from statorbench.recordings.schema import Strict, validate
from statorbench.recordings.task import Task

FORMAT_VERSION = 1
DECISIONS_A_WINDOW = 4

Span = tuple[float, float]


class Alarm(Strict):
    """An alarm is raised once the probability of a fault has stayed at the threshold for the persistence."""

    threshold: float = Field(default=0.5, gt=0, lt=1)
    persistence_ms: NonNegativeFloat = 0
    interval_ms: PositiveFloat | None = None  # between decisions; left out: a quarter of the window


class Limits(Strict):
    """The signals that a model may be asked about. Left empty, it is asked about all."""

    measures: dict[str, tuple[Span, ...]] = Field(default_factory=dict)  # one span for each class
    frequency_hz: Span | None = None  # as it appears at the model's rate
    offsets: dict[str, float] = Field(default_factory=dict)  # usual in the training data's phases
    # For the classes that unbalance the currents: the V-/V+ up to which the model's word stands.
    supply_unbalance: dict[str, float] = Field(default_factory=dict)
    never_balanced: tuple[str, ...] = ()  # the classes whose currents were clearly unbalanced in every window
    healthy_unbalance: float | None = None  # the I-/I+ up to which a motor may be called healthy


class Card(Strict):
    """What a model is, what it reads, and how its output becomes a verdict."""

    format_version: int = FORMAT_VERSION
    learner: str
    settings: dict[str, Any]
    task: Task
    temperature: PositiveFloat = 1.0  # divides the logits
    limits: Limits = Limits()
    alarm: Alarm = Alarm()
    validation: dict[str, float] = Field(default_factory=dict)  # scores
    preparation: Preparation | None = None  # repeats the split and the windows that it was trained on

    @property
    def healthy(self) -> int | None:
        """The healthy class's place among the labels, if there is one."""
        labels = self.task.labels
        return labels.index(self.task.healthy_label) if self.task.healthy_label in labels else None

    @property
    def source_rate_hz(self) -> float:
        """The rate of the training recordings, before any `sample_time_ms`."""
        return self.task.source_rate_hz or self.task.sample_rate_hz

    @property
    def window_s(self) -> float:
        return self.task.samples / self.task.sample_rate_hz

    @property
    def interval_s(self) -> float:
        """The time between a stream's decisions."""
        stated_ms = self.alarm.interval_ms
        return stated_ms / 1000 if stated_ms else self.window_s / DECISIONS_A_WINDOW


def parse_card(text: str, source: object) -> Card:
    """Return the card in a model's metadata. `source` names the model in errors."""
    try:
        content = json.loads(text)
        version = int(content["format_version"])
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{source} has a damaged model card. Train or export it again.") from None
    if version > FORMAT_VERSION:
        raise InputError(
            f"{source} has format version {version}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade statorbench."
        )
    return validate(Card, content, source)
