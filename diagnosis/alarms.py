"""From decisions that flicker to events that last."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from statorbench.diagnosis.card import Card
from statorbench.diagnosis.reasons import Reason
from statorbench.recordings.phasors import Real

UNDETERMINED = "undetermined"
HOLD_WINDOWS = 0.5  # how long a change must last to end an alarm, or to rename it


@dataclass(frozen=True)
class Event:
    """From `time_s` on, the motor's state is `label`. That is when a live stream learns of it."""

    time_s: float
    label: str
    alarm: bool
    probability: float | None = None
    reason: str | None = None


def decisions_in(duration_s: float, interval_s: float) -> int:
    """Return how many decisions in a row span a duration. One alone spans none."""
    return 1 + math.ceil(round(duration_s / interval_s, 6))


def fault_probability(probabilities: NDArray[np.float32], card: Card) -> Real:
    """Return the probability of any fault. Without a healthy class, that is 1."""
    if card.healthy is None:
        return np.ones(len(probabilities))
    return 1 - probabilities[:, card.healthy].astype(np.float64)


def likeliest_fault(probabilities: NDArray[np.floating], card: Card) -> NDArray[np.intp]:
    is_fault = np.arange(probabilities.shape[-1]) != card.healthy
    return np.asarray(np.where(is_fault, probabilities, -1).argmax(axis=-1))


def stretches(high: NDArray[np.bool_]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return the starts and stops of the unbroken stretches of True."""
    edges = np.flatnonzero(np.diff(high, prepend=False, append=False))
    return edges[::2], edges[1::2]


class Timeline:
    """Follows a stream's decisions, and tells each lasting change of state."""

    def __init__(self, card: Card, interval_s: float) -> None:
        self._card = card
        self._persistence = decisions_in(card.alarm.persistence_ms / 1000, interval_s)
        self._hold = decisions_in(HOLD_WINDOWS * card.window_s, interval_s)
        self._alarm = False
        self._state: int | str | None = None  # a class, or the cause of a refusal
        self._candidate: int | str | None = None
        self._high = False
        self._high_for = self._candidate_for = 0

    def push(
        self, time_s: Real, probabilities: NDArray[np.float32], reasons: Sequence[Reason | None]
    ) -> list[Event]:
        card, events = self._card, []
        highs = (fault_probability(probabilities, card) >= card.alarm.threshold).tolist()
        faults = likeliest_fault(probabilities, card).tolist() if any(highs) else []
        for row, (high, reason) in enumerate(zip(highs, reasons, strict=True)):
            high = high and reason is None
            label = faults[row] if high else card.healthy or 0
            candidate = reason.cause if reason else label
            self._high_for = self._high_for + 1 if high == self._high else 1
            self._candidate_for = self._candidate_for + 1 if candidate == self._candidate else 1
            self._high, self._candidate = high, candidate
            if candidate != self._state and self._has_lasted():
                self._state, self._alarm = candidate, high
                time = round(float(time_s[row]), 6)
                if reason:
                    events.append(Event(time, UNDETERMINED, False, reason=reason.text))
                else:
                    probability = round(float(probabilities[row, label]), 4)
                    alarm = high and card.healthy is not None
                    events.append(Event(time, card.task.labels[label], alarm, probability))
        return events

    def _has_lasted(self) -> bool:
        if self._high != self._alarm:
            return self._high_for >= (self._persistence if self._high else self._hold)
        return self._state is None or self._candidate_for >= self._hold


def alarm_spans(
    high: NDArray[np.bool_], persistence: int, hold: int
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return the decisions at which a `Timeline` would raise and end its alarms, for a whole run at once."""
    starts, stops = stretches(high)
    if not len(starts):
        return starts, stops
    # Stretches less than `hold` apart form one burst, whose first long stretch raises its one alarm.
    last = np.append(starts[1:] - stops[:-1] >= hold, True)
    burst = np.cumsum(last) - last
    long = stops - starts >= persistence
    raising, first = np.unique(burst[long], return_index=True)
    return starts[long][first] + persistence - 1, stops[last][raising] + hold - 1
