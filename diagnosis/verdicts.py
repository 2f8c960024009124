"""One verdict on a whole recording."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from statorbench.diagnosis.alarms import (
    UNDETERMINED,
    Event,
    decisions_in,
    fault_probability,
    likeliest_fault,
    stretches,
)
from statorbench.diagnosis.card import Card
from statorbench.diagnosis.evidence import Evidence, gather_evidence
from statorbench.diagnosis.levels import LEVEL, Levels
from statorbench.diagnosis.monitor import Decisions, Monitor, monitor_for
from statorbench.diagnosis.predictor import Predictor
from statorbench.diagnosis.reasons import OPEN_PHASE, STOPPED, UNBALANCE, Reason, too_short, too_unbalanced
from statorbench.recordings.channels import CURRENTS
from statorbench.recordings.files import StrPath

if TYPE_CHECKING:
    from statorbench.recordings import Reading

MOST_REFUSED = 0.25  # of the windows, for a motor to be called healthy on the rest
NOTABLE_UNBALANCE = 0.005


@dataclass(frozen=True)
class Diagnosis:
    """`verdict` is a label, or "undetermined" with a `reason` and its `cause` in one word."""

    card: Card = field(repr=False)
    file: str
    verdict: str
    probability: float | None = None  # the mean over the windows that the verdict rests on
    reason: str | None = None
    cause: str | None = None
    evidence: Evidence | None = None
    notes: list[str] = field(default_factory=list)
    channels: tuple[str, ...] = field(default=(), repr=False)  # of the decisions' survey
    decisions: Decisions | None = field(default=None, repr=False)

    @property
    def events(self) -> list[Event]:
        return self.decisions.events if self.decisions else []

    @property
    def windows(self) -> list[dict[str, Any]]:
        """Each window's `start_s`, `label` and `probability`. A refused one has probability 0, and a `cause`."""
        if self.decisions is None:
            return []
        made, labels = self.decisions, self.card.task.labels
        return [
            {"start_s": round(start, 6), "label": UNDETERMINED, "probability": 0.0, "cause": reason.cause}
            if reason
            else {
                "start_s": round(start, 6),
                "label": labels[row.argmax()],
                "probability": round(float(row.max()), 4),
            }
            for start, row, reason in zip(
                made.start_s.tolist(), made.probabilities, made.reasons, strict=True
            )
        ]

    def as_json(self) -> dict[str, Any]:
        """Return what `diagnose --json` prints for this file."""
        return {
            **{
                key: getattr(self, key)
                for key in ("file", "verdict", "probability", "reason", "cause", "notes")
            },
            "evidence": self.evidence and asdict(self.evidence),
            "events": [asdict(event) for event in self.events],
            "windows": self.windows,
        }


def diagnose(
    predictor: Predictor,
    signals: StrPath | ArrayLike,
    sample_rate_hz: float | None = None,
    channels: Sequence[str] | None = None,
    *,
    reading: "Reading | None" = None,
    **alarm: Any,
) -> Diagnosis:
    """Diagnose an instrument's file, or an array of [channel, time] in physical units.

    `sample_rate_hz` and `channels` describe an array, as for `Monitor`. For a file they serve as a
    short `reading`. `alarm` takes `Monitor`'s `interval_ms`, `threshold` and `persistence_ms`.
    """
    if not isinstance(signals, str | os.PathLike):
        return _conclude(Monitor(predictor, sample_rate_hz, channels, **alarm), [signals], "")
    from statorbench.recordings import Reading, read_signals

    reading = reading or Reading(sample_rate_hz=sample_rate_hz, channels=tuple(channels or ()))
    source = read_signals(signals, reading, predictor.card.task.channels)
    return _conclude(monitor_for(predictor, source, **alarm), source.blocks(), os.fspath(signals))


def _conclude(monitor: Monitor, blocks: Iterable[ArrayLike], name: str) -> Diagnosis:
    card = monitor.card
    parts = [part for block in blocks for part in monitor.decide(block)] + monitor.decide(None)
    if not parts:
        short = too_short(monitor.duration_s, monitor.window_s)
        return Diagnosis(card, name, UNDETERMINED, reason=short.text, cause=short.cause)
    made = Decisions.joined(parts)
    label, basis = _weigh(made, monitor)
    refusal = _refusal(made, basis, is_fault=label != card.healthy)
    if not refusal and label == card.healthy:
        refusal = _sign_of_a_fault(made, monitor)
    if refusal:
        basis = _refused_for(made, refusal.cause)
    stopped = refusal is not None and refusal.cause == STOPPED
    evidence = None if stopped else gather_evidence(made.survey[basis], monitor.channels)
    if not refusal and label == card.healthy and evidence:
        refusal = _contradiction(evidence, card)
    if refusal:
        why = (refusal.text, refusal.cause)
        return Diagnosis(card, name, UNDETERMINED, None, *why, evidence, [], monitor.channels, made)
    probability = round(float(made.probabilities[basis, label].mean()), 4)
    notes = _notes(made, card, label, evidence)
    verdict = card.task.labels[label]
    return Diagnosis(card, name, verdict, probability, None, None, evidence, notes, monitor.channels, made)


def _refused_for(made: Decisions, cause: str) -> NDArray[np.bool_]:
    return np.array([reason is not None and reason.cause == cause for reason in made.reasons])


def _lasting(marked: NDArray[np.bool_], monitor: Monitor) -> list[tuple[int, int]]:
    """A jolt, such as a load step, stays in the windows for one window's length; a fault stays longer."""
    least = decisions_in(max(monitor.window_s, monitor.card.alarm.persistence_ms / 1000), monitor.interval_s)
    return [(first, stop) for first, stop in zip(*stretches(marked), strict=True) if stop - first >= least]


def _weigh(made: Decisions, monitor: Monitor) -> tuple[int, NDArray[np.bool_]]:
    """Return the likeliest class, and the windows that it rests on. A fault that came and went still counts."""
    card, basis = monitor.card, made.judged | _refused_for(made, UNBALANCE)
    high = basis & (fault_probability(made.probabilities, card) >= card.alarm.threshold)
    if lasting := _lasting(high, monitor):
        basis = np.zeros(len(high), bool)
        for first, stop in lasting:
            basis[first:stop] = True
    total = made.probabilities[basis].sum(axis=0)
    # Faults share their probability among many classes, so weigh them together against the healthy one.
    if card.healthy is not None and not lasting and total[card.healthy] >= total.sum() / 2:
        return card.healthy, basis
    return int(likeliest_fault(total, card)), basis


def _refusal(made: Decisions, basis: NDArray[np.bool_], *, is_fault: bool) -> Reason | None:
    """Return the commonest reason, if the refused windows outweigh the rest."""
    support = int((basis if is_fault else made.judged).sum())
    # Idle stretches speak against no verdict, and unbalanced currents against no fault.
    harmless = ((STOPPED, UNBALANCE) if is_fault else (STOPPED,)) if basis.any() else ()
    counts = Counter(reason for reason in made.reasons if reason and reason.cause not in harmless)
    refused = counts.total()
    if support and refused <= (support if is_fault else MOST_REFUSED * (support + refused)):
        ends_refused = made.events and made.events[-1].label == UNDETERMINED
        last = made.reasons[-1]
        return last if ends_refused and not is_fault and last and last.cause != STOPPED else None
    cause = Counter(reason.cause for reason in counts.elements()).most_common(1)[0][0]
    return next(reason for reason, _ in counts.most_common() if reason.cause == cause)


def _sign_of_a_fault(made: Decisions, monitor: Monitor) -> Reason | None:
    """A fault that the model doesn't know counts as its own do: even if it cleared, or tripped the motor."""
    last = next(reason for reason in reversed(made.reasons) if not reason or reason.cause != STOPPED)
    if last and last.cause == UNBALANCE:
        return last
    for cause in (OPEN_PHASE, UNBALANCE):
        if lasting := _lasting(_refused_for(made, cause), monitor):
            return made.reasons[lasting[0][0]]
    return None


def _contradiction(evidence: Evidence, card: Card) -> Reason | None:
    """Bursts of unbalance, each too brief for the guards, can still fill most of a file."""
    unbalance, limit = evidence.current_unbalance, card.limits.healthy_unbalance
    return too_unbalanced(unbalance, card) if unbalance and limit and unbalance > limit else None


def _notes(made: Decisions, card: Card, label: int, evidence: Evidence | None) -> list[str]:
    notes = []
    if refused := int((~made.judged).sum()):
        causes = ", ".join(dict.fromkeys(reason.cause for reason in made.reasons if reason))
        notes.append(f"{refused} of {len(made.reasons)} windows were not judged ({causes}).")
    if label == card.healthy and any(event.alarm for event in made.events):
        notes.append(
            "A brief alarm was raised. A load step can do that, and so can a fault that comes and goes."
        )
    if not set(CURRENTS) & set(card.task.channels):
        notes.append(
            "The model has no channel named ia, ib or ic, so swapped or reversed clamps go unnoticed."
        )
    if evidence is None or evidence.voltage_unbalance is None:
        notes.append("Without the three voltages, an unbalanced supply can't be told apart from a fault.")
    elif evidence.voltage_unbalance > NOTABLE_UNBALANCE:
        notes.append(
            f"The supply is unbalanced (V-/V+ is {evidence.voltage_unbalance:.1%}), which adds to I-/I+. It can "
            "hide a small fault, or change a fault's apparent size."
        )
    currents = [rms for name, rms in evidence.rms.items() if name in CURRENTS] if evidence else []
    if currents and LEVEL in card.limits.measures:
        levels, level = Levels(card), float(np.sqrt(np.mean(np.square(currents))))
        if levels.stray(level, label):
            notes.append(levels.describe(level, label))
    return notes
