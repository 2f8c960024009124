"""Why a window was refused, in words that name the mend."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from statorbench.diagnosis.card import Card
from statorbench.diagnosis.measures import GROUPS, measure, three_phases
from statorbench.recordings.dataset import Signals

STOPPED = "stopped"
UNBALANCE = "unbalance"
OPEN_PHASE = "open-phase"
CLEARLY_TURNING = 0.5


@dataclass(frozen=True)
class Reason:
    """`cause` is one word for programs, and `text` a sentence for people."""

    cause: str
    text: str


MISSING = Reason("missing", "The signal has missing or infinite values.")
NO_ANSWER = Reason("unfamiliar", "The model's output for this signal is not a number.")


def too_short(duration_s: float, window_s: float) -> Reason:
    return Reason(
        "too-short",
        f"The record is too short: it lasts {duration_s:.4g} s, and the model needs {window_s:.4g} s.",
    )


def clipped(channels: Iterable[str]) -> Reason:
    return Reason(
        "clipping", f"The sensor clips on {', '.join(channels)}: its crests are flat. Use a wider range."
    )


def other_frequency(frequency_hz: float, card: Card) -> Reason:
    low, high = card.limits.frequency_hz or (0, 0)
    return Reason(
        "frequency",
        f"The fundamental is {frequency_hz:.3g} Hz, and the training data shows {low:.3g} to {high:.3g} Hz. "
        "Check --sample-rate, or train a model for this frequency.",
    )


def unbalanced_supply(cause: str, unbalance: float) -> Reason:
    effect = (
        "That explains the currents' unbalance without a fault, though it could hide a small one."
        if cause == "supply"
        else "It doesn't explain all of the currents' unbalance, and it hides a fault's phase."
    )
    return Reason(
        cause,
        f"The supply is unbalanced (V-/V+ is {unbalance:.2%}) beyond what the model can discount. {effect} "
        "Balance the supply, or train with voltages and such unbalance.",
    )


def too_unbalanced(unbalance: float, card: Card) -> Reason:
    limit = card.limits.healthy_unbalance
    return Reason(
        UNBALANCE,
        f"The model finds none of its faults, but I-/I+ is {unbalance:.1%}, and it knows no healthy motor above "
        f"{limit:.1%}. Check --scale and the supply. If both are right, suspect a fault that it wasn't trained on.",
    )


def misled_by_level(description: str) -> Reason:
    return Reason("level", f"{description} They are balanced, so the level alone may have misled the model.")


def outside(name: str, window: Signals, card: Card) -> Reason:
    """Explain a window of [channel, time] whose measure `name` fits no class."""
    task = card.task
    subject, kind = name.rsplit(".", 1)
    values = {key: float(value[0]) for key, value in measure(window[None], task).items()}
    names = GROUPS.get(subject, (subject,))
    if subject == "power":
        return Reason(
            "wiring",
            "The angle between the voltages and the currents is far from any in the training data. Check that "
            "each clamp is on its voltage's phase, and points towards the motor.",
        )
    unit = next(unit for channel, unit in zip(task.channels, task.units, strict=True) if channel in names)
    if kind in ("quietest", "level"):
        return _level(subject, values, unit, card)
    if kind == "rotation":
        return reversed_rotation(subject)
    three = three_phases(window[None].astype(np.float64), task, names)
    assert three is not None
    phases = three[0]
    rms = np.sqrt((phases**2).mean(axis=1))
    listed = ", ".join(f"{channel} {value:.3g}" for channel, value in zip(names, rms, strict=True))
    if kind == "balance" and values[name] < card.limits.measures[name][0][0]:
        return Reason(
            OPEN_PHASE,
            f"The {subject} are more unequal than any in the training data ({listed} {unit} rms): an open phase, "
            "a loose sensor, or one channel's --scale.",
        )
    flipped = (phases.sum(axis=0) - 2 * phases).std(axis=1)
    if kind == "residual" and flipped.min() < phases.sum(axis=0).std() / 2:
        channel = names[flipped.argmin()]
        return Reason(
            "reversed-sensor",
            f"The sensor of {channel} seems reversed: the {subject} sum to zero only with its sign changed. "
            f"Turn it round, or use --scale {channel}=-1.",
        )
    return Reason(
        "unfamiliar",
        f"The {subject} ({listed} {unit} rms) don't add up as any in the training data do: a reversed or wrongly "
        "scaled sensor, or a fault that the model doesn't know.",
    )


def reversed_rotation(subject: str) -> Reason:
    _, second, third = GROUPS[subject]
    return Reason(
        "rotation",
        f"The {subject} turn the other way than in the training data, so a fault would be put in the wrong "
        f"phase. Exchange the names {second} and {third} with --channels, and read the verdict by the new names. "
        "With two clamps, one of them may be reversed instead.",
    )


def _level(subject: str, values: dict[str, float], unit: str, card: Card) -> Reason:
    level = values[f"{subject}.level"]
    low, high = card.limits.measures[f"{subject}.level"][card.healthy or 0]
    what = f"The {subject} are" if subject in GROUPS else f"{subject} is"
    accepted = f"the model expects {low:.3g} to {high:.3g} {unit}"
    if low <= level <= high:
        return Reason(
            STOPPED, f"The {subject} die away within the window: the motor is starting or stopping."
        )
    if level < low and abs(values.get(f"{subject}.rotation", 0)) < CLEARLY_TURNING:
        return Reason(STOPPED, f"{what} only {level:.3g} {unit} rms, and {accepted}: the motor is off.")
    return Reason(
        "level",
        f"{what} {level:.3g} {unit} rms, far from the training data: {accepted}. Check the units and --scale, "
        "and that the model is this motor's.",
    )
