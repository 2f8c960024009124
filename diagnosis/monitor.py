"""Diagnosing a stream as it arrives. Files take the same path."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from statorbench.diagnosis.alarms import UNDETERMINED, Event, Timeline
from statorbench.diagnosis.card import Alarm
from statorbench.diagnosis.framing import Framer, Frames, UnreadableError
from statorbench.diagnosis.guards import Guards
from statorbench.diagnosis.predictor import Predictor
from statorbench.diagnosis.reasons import Reason, too_short
from statorbench.diagnosis.survey import Survey
from statorbench.recordings.errors import InputError
from statorbench.recordings.phasors import Real
from statorbench.recordings.schema import validate

if TYPE_CHECKING:
    from statorbench.recordings.readers.source import Source

BATCH = 64  # windows; more would leave the processor's cache


@dataclass(frozen=True)
class Decisions:
    """What the model made of consecutive windows, and the events that they brought."""

    start_s: Real
    probabilities: NDArray[np.float32]  # [window, class]
    reasons: list[Reason | None]  # where there is one, the probabilities mean nothing
    survey: Survey
    events: list[Event]

    @cached_property
    def judged(self) -> NDArray[np.bool_]:
        return np.array([reason is None for reason in self.reasons], bool)

    @classmethod
    def joined(cls, parts: Sequence["Decisions"]) -> "Decisions":
        return cls(
            np.concatenate([part.start_s for part in parts]),
            np.concatenate([part.probabilities for part in parts]),
            [reason for part in parts for reason in part.reasons],
            Survey.joined([part.survey for part in parts]),
            [event for part in parts for event in part.events],
        )


class Monitor:
    """Takes a signal in chunks of [channel, time], of any size, and returns events as they happen.

    `channels` and `sample_rate_hz` describe the signal, and default to the training recordings'. `interval_ms`,
    `threshold` and `persistence_ms` default to the card's alarm. The model gets at most `batch` windows at once.
    """

    def __init__(
        self,
        predictor: Predictor,
        sample_rate_hz: float | None = None,
        channels: Sequence[str] | None = None,
        *,
        interval_ms: float | None = None,
        threshold: float | None = None,
        persistence_ms: float | None = None,
        batch: int = BATCH,
    ) -> None:
        given = {"interval_ms": interval_ms, "threshold": threshold, "persistence_ms": persistence_ms}
        changes = {key: value for key, value in given.items() if value is not None}
        alarm = validate(Alarm, predictor.card.alarm.model_dump() | changes, "alarm")
        card = self.card = predictor.card.model_copy(update={"alarm": alarm})
        self._predictor = predictor
        self._given = tuple(card.task.channels if channels is None else channels)
        self._rate = card.source_rate_hz if sample_rate_hz is None else sample_rate_hz
        self._framer = Framer(card, self._given, self._rate, batch)
        self.channels = self._framer.channels  # those surveyed
        self.interval_s, self.window_s = self._framer.interval_s, self._framer.length_s
        self._guards = Guards(card, self.channels, self._framer.sample_rate_hz)
        self._timeline = Timeline(card, self.interval_s)
        self._samples = 0
        self._finished = False

    @property
    def duration_s(self) -> float:
        """How much signal has arrived."""
        return self._samples / self._rate

    def push(self, chunk: ArrayLike) -> list[Event]:
        """Take the next samples, and return the events that they complete."""
        return [event for decisions in self.decide(chunk) for event in decisions.events]

    def finish(self) -> list[Event]:
        """End the stream, and return the events in the last samples, which a resampling filter holds back."""
        return [event for decisions in self.decide(None) for event in decisions.events]

    def decide(self, chunk: ArrayLike | None) -> list[Decisions]:
        """Do as `push`, or for None as `finish`, but return every window's decision."""
        if self._finished:
            raise InputError("This stream has ended. Make a new Monitor for the next one.")
        if chunk is None:
            self._finished = True
            return self._judge(self._framer.finish())
        signals = np.asarray(chunk, np.float32)
        if signals.ndim != 2 or len(signals) != len(self._given):
            raise InputError(
                f"A signal is [channel, time], with a row for each of {', '.join(self._given)}, "
                f"not of shape {list(signals.shape)}."
            )
        self._samples += signals.shape[1]
        return self._judge(self._framer.push(signals))

    def _judge(self, batches: Iterable[Frames]) -> list[Decisions]:
        made = []
        for frames in batches:
            probabilities = self._predictor.probabilities(frames.windows)
            reasons = self._guards.check(frames, probabilities)
            events = self._timeline.push(frames.start_s + self.window_s, probabilities, reasons)
            made.append(Decisions(frames.start_s, probabilities, reasons, frames.survey, events))
        return made


def watch(predictor: Predictor, source: "Source", **alarm: Any) -> Iterator[Event]:
    """Yield the events of `recordings.read_stream`'s or `read_signals`' source as its blocks arrive."""
    monitor = monitor_for(predictor, source, **alarm)
    for block in source.blocks():
        yield from monitor.push(block)
    yield from monitor.finish()
    if monitor.duration_s < monitor.window_s:
        reason = too_short(monitor.duration_s, monitor.window_s)
        yield Event(monitor.duration_s, UNDETERMINED, False, reason=reason.text)


def monitor_for(predictor: Predictor, source: "Source", **alarm: Any) -> Monitor:
    """Return a monitor of a file or a stream, which is named if the model can't read it."""
    try:
        return Monitor(predictor, source.sample_rate_hz, source.channels, **alarm)
    except UnreadableError as error:
        raise InputError(f"{source.name}: {error}") from None
