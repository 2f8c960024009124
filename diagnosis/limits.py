"""The guards' limits, from the windows that a model was trained on.

The margins are wide. They must pass a real motor shown to a model of its simulated twin, and need only stop
signals that are of another kind.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from statorbench.diagnosis.card import Card, Limits, Span
from statorbench.diagnosis.measures import CLIPPING, clipping, measure, three_phases
from statorbench.diagnosis.survey import ALTERNATING, Survey, sequences, survey
from statorbench.recordings.channels import CURRENTS, VOLTAGES
from statorbench.recordings.phasors import Real, Sequences
from statorbench.recordings.windows import Windows

BATCH = 512
LEVEL_FACTOR = 3
VOLTAGE_FACTOR = 1.5  # upwards; less than sqrt(3), by which line voltages exceed phase voltages
BALANCE_FACTOR = 2
SHARE_MARGIN = 0.2
POWER_MARGIN = 0.35
STILL = 0.1  # a rotation below this has no sure direction
LEAST_UNBALANCE = 0.0005  # a smaller V-/V+ is lost in the probes' noise
BALANCED = 0.02  # I-/I+ is below this
SOUND_UNBALANCE = 0.06  # of I-/I+: a sound motor on the mains may show this, whatever training saw
UNBALANCE_FACTOR = 1.5
UNBOUNDED = 1e30


def learn_limits(card: Card, parts: Sequence[Windows]) -> Limits:
    """Return limits that all of `parts` keep with room to spare."""
    task = card.task
    targets = np.concatenate([part.targets for part in parts])
    batches = [part.signals[first : first + BATCH] for part in parts for first in range(0, len(part), BATCH)]
    surveys = [survey(batch, task.channels, task.sample_rate_hz) for batch in batches]
    measured = [
        measure(batch, task)
        | {CLIPPING: 1.0 * clipping(batch, task, seen.frequency_hz, task.sample_rate_hz).any(axis=1)}
        for batch, seen in zip(batches, surveys, strict=True)
    ]
    spans = {}
    for name in measured[0]:
        values = np.concatenate([batch[name] for batch in measured])
        spans[name] = tuple(_span(name, values[targets == k], values) for k in range(len(task.labels)))
    surveyed = Survey.joined(surveys)
    if not set(task.channels) & set(ALTERNATING):
        return Limits(measures=spans)
    usual = np.median(surveyed.offsets[surveyed.resolved], axis=0) if surveyed.resolved.mean() > 0.5 else None
    unbalance = _current_unbalance(card, surveyed)
    return Limits(
        measures=spans,
        frequency_hz=(surveyed.frequency_hz.min() * surveyed.resolved.all(), surveyed.frequency_hz.max()),
        offsets={
            name: 0 if usual is None else usual[row]
            for row, name in enumerate(task.channels)
            if name in ALTERNATING
        },
        supply_unbalance=_supply_unbalance(card, surveyed, targets),
        never_balanced=_never_balanced(card, unbalance, targets),
        healthy_unbalance=_healthy_unbalance(unbalance[targets == card.healthy]),
    )


def _span(name: str, own: Real, everyone: Real) -> Span:
    """Return what one class may show of a measure, given that class's values and all classes'."""
    subject, kind = name.rsplit(".", 1)
    match subject, kind:
        case _, "quietest":
            return own.min() / LEVEL_FACTOR, UNBOUNDED
        case "currents", "level":
            return own.min() / LEVEL_FACTOR, own.max() * LEVEL_FACTOR
        case "voltages", "level":
            return own.min() / LEVEL_FACTOR, own.max() * VOLTAGE_FACTOR
        case _, "level":
            return everyone.min() / LEVEL_FACTOR, everyone.max() * LEVEL_FACTOR
        case _, "balance":
            # The upper limit keeps a healthy current read ten times too large from passing as a short.
            return max(0, everyone.min() / BALANCE_FACTOR - 0.01), own.max() + SHARE_MARGIN
        case _, "residual":
            return 0, own.max() + SHARE_MARGIN
        case _, "rotation":
            # Noise draws it towards zero, so the usual direction is left open.
            low = -2 if np.median(own) < -STILL else min(0, 1.5 * own.min()) - STILL
            return low, 2 if np.median(own) > STILL else max(0, 1.5 * own.max()) + STILL
        case "power", _:
            return own.min() - POWER_MARGIN, own.max() + POWER_MARGIN
        case _:  # clipping
            return 0, own.max()


def _current_unbalance(card: Card, surveyed: Survey) -> Real:
    """Return each window's I-/I+, or NaN where it can't be told."""
    three = three_phases(surveyed.phasors, card.task, CURRENTS)
    unbalance = np.nan if three is None else np.abs(Sequences.of(three).unbalance)
    return np.where(surveyed.resolved, unbalance, np.nan)


def _healthy_unbalance(unbalance: Real) -> float | None:
    told = unbalance[np.isfinite(unbalance)]
    return max(SOUND_UNBALANCE, UNBALANCE_FACTOR * float(told.max())) if told.size else None


def _never_balanced(card: Card, unbalance: Real, targets: NDArray[np.int64]) -> tuple[str, ...]:
    if card.healthy is None:
        return ()
    # In short, aliased or noisy windows even a sound motor seems unbalanced, and nothing can be told.
    if not np.median(unbalance[targets == card.healthy]) < BALANCED:
        return ()
    labels = enumerate(card.task.labels)
    return tuple(label for k, label in labels if (unbalance[targets == k] > 2 * BALANCED).all())


def _supply_unbalance(card: Card, surveyed: Survey, targets: NDArray[np.int64]) -> dict[str, float]:
    current = sequences(surveyed.phasors, card.task.channels, CURRENTS)
    voltage = sequences(surveyed.phasors, card.task.channels, VOLTAGES)
    if current is None or card.healthy is None:
        return {}
    unbalance = np.abs(current.unbalance)
    sound = np.median(unbalance[targets == card.healthy])
    seen = np.zeros(len(targets)) if voltage is None else np.abs(voltage.unbalance)
    return {
        label: seen[targets == k].max() + LEAST_UNBALANCE
        for k, label in enumerate(card.task.labels)
        if np.median(unbalance[targets == k]) > 1.05 * sound
    }
